"""TempACL's equations, its queue and its measures, on tensors."""

import math
from collections import deque

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from etre_core.errors import InputError
from etre_core.geometry import alignment, silhouette, summarise, uniformity
from etre_core.losses import KeyQueue, contrastive_loss, final_loss, negatives_mask, patient_loss


def units(seed, *shape):
    return F.normalize(torch.randn(*shape, generator=torch.Generator().manual_seed(seed)), dim=-1)


def slow_eq_3(queries, keys, labels, queued, queued_labels, tau):
    total, layers = 0.0, queries.shape[1]
    for j in range(layers):
        for i, label in enumerate(labels):
            positive = math.exp(queries[i, j] @ keys[i, j] / tau)
            others = [key[j] for key, other in zip(queued, queued_labels, strict=True) if other != label]
            total -= (
                math.log(positive / (positive + sum(math.exp(queries[i, j] @ key / tau) for key in others))) / layers
            )
    return total


@given(
    labels=st.lists(st.integers(0, 2), min_size=1, max_size=5),
    pushes=st.lists(st.lists(st.integers(0, 2), max_size=9), max_size=4),
    size=st.integers(1, 12),
)
def test_the_patient_loss_on_a_queue_equals_a_slow_loop_on_a_deque(labels, pushes, size):
    queue, reference = KeyQueue(size, 2, 4), deque(maxlen=size)
    for seed, pushed in enumerate(pushes):
        queue.push(keys := units(seed, len(pushed), 2, 4), torch.tensor(pushed, dtype=torch.long))
        reference.extend(zip(keys, pushed, strict=True))
    queries, keys = units(10, len(labels), 2, 4), units(11, len(labels), 2, 4)
    found = patient_loss(queries, keys, queue.keys, tau=0.1, mask=negatives_mask(torch.tensor(labels), queue.labels))
    expected = slow_eq_3(queries, keys, labels, [key for key, _ in reference], [label for _, label in reference], 0.1)
    assert found.item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("pushes", "held"),
    [([], []), ([2], [0, 1]), ([3, 3], [2, 3, 4, 5]), ([1, 9], [6, 7, 8, 9]), ([9, 1], [6, 7, 8, 9])],
    ids=["empty", "partly filled", "wrapped round", "smaller than a batch", "and then pushed again"],
)
def test_the_queue_holds_the_latest_keys_with_their_labels(pushes, held):
    queue = KeyQueue(4, 1)
    for numbers in torch.arange(sum(pushes)).split(pushes) if pushes else ():
        queue.push(numbers[:, None].float(), numbers)
    assert queue.keys[:, 0].tolist() == queue.labels.tolist()
    assert sorted(queue.labels.tolist()) == held


def test_eq_1_gives_the_value_worked_by_hand():
    query, queued = torch.tensor([[1.0, 0]]), torch.tensor([[0.0, 1], [-1, 0]])
    assert contrastive_loss(query, query, queued, tau=0.5).item() == pytest.approx(
        math.log(1 + math.e**-2 + math.e**-4)
    )


def test_eq_2_equals_eq_1_only_when_no_queued_key_shares_the_label():
    queries, keys, queued = units(0, 2, 4), units(1, 2, 4), units(2, 3, 4)
    aware = contrastive_loss(
        queries, keys, queued, tau=1, mask=negatives_mask(torch.tensor([0, 1]), torch.tensor([1, 2, 2]))
    )
    traditional = contrastive_loss(queries, keys, queued, tau=1)
    assert aware[0] == traditional[0] and aware[1] < traditional[1]


@pytest.mark.parametrize("queued", [0, 5], ids=["empty", "all of the query's label"])
def test_without_negatives_the_loss_and_its_gradient_are_zero(queued):
    queries, mask = units(0, 2, 4).requires_grad_(), negatives_mask(torch.ones(2), torch.ones(queued))
    loss = contrastive_loss(queries, units(1, 2, 4), units(2, queued, 4), tau=1e-3, mask=mask).sum()
    loss.backward()
    assert loss == 0 and (queries.grad == 0).all()


def test_the_loss_stays_in_fp32_under_autocast():
    arguments = units(0, 2, 64), units(1, 2, 64), units(2, 9, 64)
    with torch.autocast("cpu", torch.bfloat16):
        inside = contrastive_loss(*arguments, tau=0.1)
    assert torch.equal(inside, contrastive_loss(*arguments, tau=0.1))


@pytest.mark.parametrize("tau", [0, -1, math.nan])
def test_a_temperature_that_is_not_positive_is_refused(tau):
    with pytest.raises(InputError, match="tau"):
        contrastive_loss(units(0, 1, 2), units(0, 1, 2), units(0, 1, 2), tau=tau)


@pytest.mark.parametrize("size", [6, 24, 48])
def test_eq_4_keeps_its_balance_at_any_batch_size(size):
    found = final_loss(torch.tensor(1.0), torch.tensor(2.0 * size), alpha=0.7, beta=0.01, size=size)
    assert found.item() == pytest.approx(0.7 + 0.01 * 24 * 2)


def test_the_measures_of_geometry_are_those_worked_by_hand():
    square, labels = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]]), torch.tensor([0, 0, 1, 1])
    assert alignment(square, labels) == pytest.approx(2)
    assert uniformity(square) == pytest.approx(math.log((4 * math.exp(-4) + 2 * math.exp(-8)) / 6))
    assert silhouette(square, labels) == pytest.approx((1.5 - 1) / 1.5)


def test_a_summary_caps_each_label_shuffles_and_keeps_points_with_their_labels():
    labels = torch.tensor([0] * 30 + [2] * 5)
    points = F.normalize(torch.eye(4)[labels] + units(0, 35, 4) / 10)[:, None]
    summary = summarise(points, labels, per_label=10)
    assert sorted(summary["labels"]) == [0] * 10 + [2] * 5 != summary["labels"]
    assert len({(label, x > 0) for label, x in zip(summary["labels"], summary["layers"][0]["x"], strict=True)}) == 2
