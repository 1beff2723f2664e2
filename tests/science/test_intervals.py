import math

import numpy as np
import pytest
import scipy
import torch

from etre_core.errors import InputError
from etre_core.intervals import Gap, Spread, gap, paired_gap, spread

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


def test_an_end_near_zero_shows_its_side():
    assert str(Gap(-1.06, -2.14, -0.005)) == "-1.1 (-2.1 to -0.01)"
    assert str(Gap(-0.01, 0, 0.0004)) == "+0.0 (+0.0 to +0.0004)"
    assert str(Gap(2, math.nan, math.nan)) == "+2.0"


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


def test_the_luck_of_one_document_under_one_seed_counts_once():
    # Two-way analysis of variance, by hand: rows have mean square 1200, columns 1600 and the residuals 300.
    # The mean's variance is (1200 + 1600 - 300) / 9, where counting the residuals twice gives 2800 / 9.
    rows, columns = np.array([-20, 0, 20])[:, None], np.array([-40, 20, 20]) * 2 / 3
    right = 50 + rows + columns + 10 * np.array([[1, -1, 0], [1, -1, 0], [-2, 2, 0]])
    first, none = system((30 * right).round().astype(int), 3000), system([[1500] * 3] * 3, 3000)
    freedom = 2500**2 / (1200**2 / 2 + 1600**2 / 2 + 300**2 / 4)
    half = scipy.stats.t.ppf(0.975, freedom) * math.sqrt(2500 / 9)
    assert gap(first, none, LABELS, "all").high == pytest.approx(half, rel=1e-6)
    assert paired_gap(first, none, LABELS, "all").high == pytest.approx(half, rel=1e-6)


def test_pairing_removes_the_luck_that_both_systems_share():
    second = system([[40, 40], [50, 50], [60, 60]], 100)
    first = system([[42, 42], [53, 53], [64, 64]], 100)  # gaps of 2, 3 and 4
    assert paired_gap(first, second, LABELS, "all").high == pytest.approx(3 + 4.3027 / 3**0.5, abs=0.01)
    assert gap(first, second, LABELS, "all").high > 20
    assert math.isnan(paired_gap(first[0], second[0], LABELS, "all").low)
    with pytest.raises(InputError, match="same repeats"):
        paired_gap(first, second[:2], LABELS, "all")
    with pytest.raises(InputError, match="a fold for each of the 2"):
        paired_gap(first, second, LABELS, "all", folds=[0])


def test_each_fold_adds_its_own_degrees_of_freedom():
    # Each fold moves the whole gap by -1, 0 and 1: twice a variance of 1 over 3 repeats, with 4 degrees of freedom.
    first, second = system([[52] * 4, [54] * 4, [56] * 4], 100), system([[50] * 4] * 3, 100)
    found = paired_gap(first, second, LABELS, "all", folds=[0, 0, 1, 1])
    assert found.high == pytest.approx(4 + 2.7764 * math.sqrt(2 / 3), abs=0.01)


def test_each_system_with_one_seed_borrows_the_spread_of_its_own_kind():
    students = [system([[58] * 2, [60] * 2, [62] * 2], 100), system([[50] * 2, [54] * 2, [58] * 2], 100)]
    assert spread([*students, system([[9, 9]], 100)], LABELS, "all") == Spread(pytest.approx(10), 4, 0, 4)
    assert spread([system([[9, 9]], 100)], LABELS, "all") is None
    found = gap(system([[60, 60]], 100), system([[50, 50]], 100), LABELS, "all", spreads=(Spread(8, 2), Spread(1, 2)))
    assert found.high == pytest.approx(10 + scipy.stats.t.ppf(0.975, 81 / (64 / 2 + 1 / 2)) * 3)


def test_a_replications_verdict_speaks_to_the_papers_number():
    ends = {(3, 6): "replicated", (6, 8): "replicated", (1, 4): "real but smaller", (-1, 4): "no gain of that size"}
    ends |= {(-3, -1): "harmful", (-1, 6): "too small to test here", (math.nan, math.nan): "too small to test here"}
    assert {interval: Gap(sum(interval) / 2, *interval).replication(5) for interval in ends} == ends
    with pytest.raises(InputError, match="above 0"):
        Gap(1, 0, 2).replication(-0.5)


@pytest.mark.parametrize("noise", [(0.03, 0.005, 0.02), (0.005, 0.02, 0.02), (0.005, 0.005, 0.05)])
def test_a_paired_interval_over_folds_raises_about_five_percent_of_false_alarms(noise):
    rng, sizes, folds = np.random.default_rng(0), np.tile(SIZES, 4), np.repeat(range(4), 9)
    called, second = 0, system((0.6 * np.tile(sizes, (3, 1))).round().astype(int), sizes)
    for _ in range(400):
        by_document, by_block, by_both = (rng.normal(0, sd, (3, 36)) for sd in noise)
        first = system(((0.6 + by_document[0] + by_block[:, folds] + by_both) * sizes).round().astype(int), sizes)
        called += paired_gap(first, second, LABELS, "all", folds=list(folds)).verdict(1) != "undecided"
    assert 0.02 <= called / 400 <= 0.08
