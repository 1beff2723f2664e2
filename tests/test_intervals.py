import math

import numpy as np
import pytest
import torch

from etre_core.errors import InputError
from etre_core.intervals import Gap, gap

LABELS = ("BEFORE", "AFTER")
SIZES = np.array([380, 280, 225, 150, 120, 100, 80, 52, 40])  # invented, and as uneven as TB-Dense's test documents


def system(right, sizes):
    """(seeds, documents) numbers of right answers, as confusion counts."""
    right = torch.as_tensor(right)
    counts = torch.zeros(*right.shape, 2, 2, dtype=torch.long)
    counts[..., 0, 0], counts[..., 0, 1] = right, torch.as_tensor(sizes) - right
    return counts


def test_with_equal_documents_and_no_seed_noise_it_is_the_paired_t_interval():
    # The gaps are 10, 20 and 60: mean 30, sd √700, and t(2) = 4.3027.
    found = gap(system([[60, 70, 90]] * 2, 100), system([[50, 50, 30]] * 2, 100), LABELS, "all")
    half = 4.3027 * math.sqrt(700 / 3)
    assert (found.points, found.low, found.high) == pytest.approx((30, 30 - half, 30 + half), abs=0.01)


def test_with_no_document_noise_it_is_welchs_interval():
    # Each side has variance 4 over 3 seeds, so there are 4 degrees of freedom: t = 2.7764.
    found = gap(system([[60] * 2, [62] * 2, [64] * 2], 100), system([[50] * 2, [52] * 2, [54] * 2], 100), LABELS, "all")
    assert found.high == pytest.approx(10 + 2.7764 * math.sqrt(8 / 3), abs=0.01)


def test_single_seeds_borrow_a_spread_or_have_no_interval():
    first, second = system([[60, 60]], 100), system([[50, 50]], 100)
    assert gap(first, second, LABELS, "all", borrowed=[49, 50, 51]).high == pytest.approx(
        10 + 4.3027 * 2**0.5, abs=0.01
    )
    assert math.isnan((alone := gap(first, second, LABELS, "all")).low) and alone.verdict(1) == "undecided"
    with pytest.raises(InputError, match="same two or more documents"):
        gap(first, system([[50, 50, 50]], 100), LABELS, "all")


def test_a_gap_takes_one_run_a_list_of_runs_or_a_stack_and_nothing_else():
    first, second = system([[60, 70, 90], [62, 70, 80]], 100), system([[50, 50, 30]], 100)
    stacked = gap(first, second, LABELS, "all", borrowed=[1, 2])
    assert gap(list(first), second[0], LABELS, "all", borrowed=[1, 2]) == stacked
    with pytest.raises(InputError, match=r"as \(documents, 2, 2\)"):
        gap(first[0].sum(dim=0), second[0].sum(dim=0), LABELS, "all")


def test_the_verdict_follows_the_side_of_zero():
    gaps = [Gap(2, 1, 3), Gap(-2, -3, -1), Gap(2, -1, 5)]
    assert [found.verdict(4) for found in gaps] == ["supported", "contradicted", "undecided"]
    assert [found.verdict(-4) for found in gaps] == ["contradicted", "supported", "undecided"]


def alarms(seeds, effect, trials, borrow=True):
    """How often a gap is called real. Documents differ, suit one system more than another, and seeds shift them all."""
    rng, called = np.random.default_rng(0), 0

    def draw(level, count):
        accuracy = level + rng.normal(0, 0.02, 9) + rng.normal(0, 0.012, (count, 1)) + rng.normal(0, 0.01, (count, 9))
        return system((accuracy * SIZES).round().astype(int), SIZES)

    for _ in range(trials):
        level = rng.normal(0.62, 0.05, 9)
        spread = 100 * draw(level, 3)[..., 0, 0].sum(dim=1) / SIZES.sum() if borrow else torch.zeros(3)
        found = gap(draw(level + effect, seeds), draw(level, seeds), LABELS, "all", borrowed=spread.tolist())
        called += found.verdict(1) != "undecided"
    return called / trials


@pytest.mark.parametrize("seeds", [1, 3])
def test_about_five_percent_of_null_gaps_are_called_real(seeds):
    assert 0.02 <= alarms(seeds, effect=0, trials=400) <= 0.08


def test_documents_alone_raise_too_many_alarms_and_a_large_gap_is_still_found():
    assert alarms(1, effect=0, trials=200, borrow=False) > 0.12
    assert alarms(3, effect=0.07, trials=50) > 0.9
