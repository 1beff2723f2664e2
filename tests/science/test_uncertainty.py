"""UAST's equations, on tensors."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from etre_core.errors import InputError
from etre_core.losses import consistency_loss, self_training_weights, weighted_cross_entropy
from etre_core.methods.diagnostics import calibration, diagnose
from etre_core.samplers import SAMPLERS, easy_probabilities, hard_probabilities, sample, uncertainty_weights, weighting
from etre_core.settings import Settings
from etre_core.uncertainty import Estimate, bald, estimate, expectation, variance, vote


def one_pair(*passes):
    return torch.tensor(passes, dtype=torch.float64)[:, None]


def test_eq_1_counts_votes_and_not_probability():
    assert vote(one_pair([0.51, 0.49], [0.51, 0.49], [0.0, 1.0])).tolist() == [0]


def test_eq_1_gives_a_tie_to_the_higher_mean_among_the_tied():
    assert vote(one_pair([0.5, 0.1, 0.4], [0.0, 0.55, 0.45])).tolist() == [1]


def test_eq_2_3_and_5_give_the_values_worked_by_hand():
    passes = one_pair([0.9, 0.1], [0.5, 0.5])
    assert expectation(passes)[0].tolist() == pytest.approx([0.7, 0.3])
    assert variance(passes)[0].tolist() == pytest.approx([0.04, 0.04])
    assert bald(passes).item() == pytest.approx(0.610864 - (0.325083 + 0.693147) / 2, abs=1e-6)
    assert bald(one_pair([1, 0], [0, 1])).item() == pytest.approx(math.log(2))


@given(seed=st.integers(0, 999), scale=st.sampled_from([0.01, 1, 500]))
def test_the_estimate_agrees_with_numpy_and_scipy(seed, scale):
    passes = (scale * torch.randn(5, 7, 6, generator=torch.Generator().manual_seed(seed))).double().softmax(dim=2)
    p, found = passes.numpy(), estimate(passes)
    own = p[:, np.arange(7), found.label]
    np.testing.assert_allclose(found.probability, own.mean(axis=0))
    np.testing.assert_allclose(found.variance, (own**2).mean(axis=0) - own.mean(axis=0) ** 2, atol=1e-12)
    np.testing.assert_allclose(
        found.bald, entropy(p.mean(axis=0), axis=1) - entropy(p, axis=2).mean(axis=0), atol=1e-12
    )


def test_eq_6_and_7_give_the_values_worked_by_hand():
    scores = torch.tensor([0.2, 0.6, 1.2])
    assert easy_probabilities(scores).tolist() == pytest.approx([2 / 3, 1 / 3, 0])
    assert hard_probabilities(scores).tolist() == pytest.approx([0.1, 0.3, 0.6])


POOL = Estimate(
    torch.zeros(3), torch.tensor([0.5, 0.9, 0.7]), torch.tensor([0.1, 0.01, 0.001]), torch.tensor([0.1, 0.3, 0.6])
)


@pytest.mark.parametrize(
    ("name", "p"), [("easy", [0.45, 0.35, 0.2]), ("hard", [0.1, 0.3, 0.6]), ("random", [1 / 3] * 3)]
)
def test_the_samplers_frequencies_follow_eq_6_and_7_without_replacement(name, p):
    generator = torch.Generator().manual_seed(0)
    draws = torch.stack([SAMPLERS[name](POOL, 2, generator) for _ in range(4000)])
    included = [p[i] + sum(p[j] * p[i] / (1 - p[j]) for j in range(3) if j != i) for i in range(3)]
    assert (draws[:, 0] != draws[:, 1]).all()
    assert (draws[:, 0].bincount() / 4000).tolist() == pytest.approx(p, abs=0.025)
    assert (draws.flatten().bincount() / 4000).tolist() == pytest.approx(included, abs=0.025)


def test_probability_selection_takes_the_top_scorers():
    assert SAMPLERS["probability"](POOL, 2, None).tolist() == [1, 2]


def test_usts_sampling_draws_equally_from_each_predicted_class_and_repeats_a_short_ones_pairs():
    label = torch.tensor([0, 0, 0, 0, 0, 0, 3, 3])
    pool = Estimate(label, torch.ones(8), torch.ones(8), torch.tensor([0, 0, 0, 0, 1, 1, 0.1, 0.7]))
    generator = torch.Generator().manual_seed(0)
    draws = torch.stack([SAMPLERS["easy-by-class"](pool, 7, generator) for _ in range(1000)])
    assert (draws[:, :4].sort().values == torch.arange(4)).all()  # without replacement, and never where BALD is 1
    shares = draws[:, 4:].flatten().bincount() / 3000
    assert shares.tolist() == pytest.approx([0] * 6 + [0.75, 0.25], abs=0.025)  # 0.9 to 0.3
    assert len(SAMPLERS["easy-by-class"](pool, 1, generator)) == 1


def test_pairs_of_probability_zero_are_drawn_last():
    drawn = sample(torch.tensor([0, 0, 1.0, 0]), 3, torch.Generator().manual_seed(0)).tolist()
    assert drawn[0] == 2 and len(set(drawn)) == 3


def test_each_weighting_gives_the_values_worked_by_hand():
    ten = math.log(10)
    expected = {
        "mean": [1, 1, 1],
        "probability": [0.5, 0.9, 0.7],
        "uncertainty": [ten, 2 * ten, 3 * ten],
        "scaled": [0.5, 1, 1.5],
    }
    for name, weights in expected.items():
        assert weighting(name)(POOL).tolist() == pytest.approx(weights)


def test_zero_variance_and_zero_bald_give_no_nan():
    still = estimate(torch.eye(3).expand(4, 3, 3))
    assert uncertainty_weights(still.variance).tolist() == pytest.approx([8 * math.log(10)] * 3)
    assert hard_probabilities(still.bald).tolist() == pytest.approx([1 / 3] * 3)
    assert easy_probabilities(torch.tensor([1.5, 1.0])).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("shape", [(1, 4, 3), (3, 0, 3), (4, 3)])
def test_one_pass_or_an_empty_pool_is_refused(shape):
    with pytest.raises(InputError, match="passes"):
        estimate(torch.ones(shape) / 3)


def test_eq_9_is_the_labelled_mean_plus_the_weighted_pseudo_labelled_mean():
    p = torch.tensor([0.5, 0.25, 0.1, 0.8, 0.4])
    logits, weights = torch.stack([p, 1 - p], dim=1).log(), self_training_weights(3, torch.tensor([4.0, 6.0]))
    expected = -math.log(0.5 * 0.25 * 0.1) / 3 - (4 * math.log(0.8) + 6 * math.log(0.4)) / 2
    assert weighted_cross_entropy(logits, torch.zeros(5).long(), weights, size=5).item() == pytest.approx(expected)


def test_the_consistency_loss_is_a_squared_error_that_leaves_the_average_alone():
    ours, average = (torch.tensor([p]).log().requires_grad_() for p in ([0.8, 0.2], [0.5, 0.5]))
    loss = consistency_loss(ours, average)
    loss.backward()
    assert loss.item() == pytest.approx(0.18) and average.grad is None


def test_the_calibration_error_is_the_one_worked_by_hand():
    probabilities = torch.tensor([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [1.0, 0.0]])
    found = calibration(probabilities, torch.tensor([0, 1, 1, 0]))
    assert found["error"] == pytest.approx((35 + 3 * 30) / 4)


def test_the_diagnostics_find_that_the_torn_pairs_are_the_wrong_ones():
    first = torch.tensor([[0.9, 0.9, 0.9, 0.95], [0.91, 0.92, 0.3, 0.2]])
    passes = torch.stack([first, 1 - first], dim=2)
    found = diagnose(passes, passes[0], torch.tensor([0, 0, 1, 1]), torch.tensor([1, 0, 0, 0]).bool(), 2, Settings())
    accuracy = {pick["sampler"]: pick["accuracy"] for pick in found["samplers"]}
    assert (accuracy["lowest BALD"], accuracy["whole pool"]) == (100, 50)
    assert [b["accuracy"] for b in found["accuracy_by_bald"] if b["contexts"] == "unseen"] == [100, 0, 0]
    assert min(found["weight_percentiles"]["right"]) > max(found["weight_percentiles"]["wrong"])
