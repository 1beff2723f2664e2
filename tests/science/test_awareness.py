"""Temporal awareness and macro-F1, against cases worked by hand and against brute force."""

from itertools import combinations, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from etre_core.awareness import TemporalGraph, awareness, awareness_counts
from etre_core.metrics import confusion_matrix, macro_f1
from etre_core.relations import INTERVAL_LABELS, POINT_LABELS

SIGNS = {"<": "BEFORE", ">": "AFTER", "=": "SIMULTANEOUS", "i": "INCLUDES", "?": "VAGUE", "o": "OVERLAP"}


def links(text):
    return [(source, target, SIGNS[sign]) for source, sign, target in text.split()]


@pytest.mark.parametrize(
    ("gold", "system", "precision", "recall"),
    [
        ("a<b b<c", "a<b b<c a<c", (2, 2), (2, 2)),  # a link that follows earns nothing,
        ("a<b b<c", "a<c a<b b<c", (2, 2), (2, 2)),  # wherever it stands
        ("a<b b<c", "a<c", (1, 1), (0, 2)),
        ("a<c", "a<b b<c", (0, 2), (1, 1)),
        ("a<b b<c a<c", "b>a b>c a?c", (1, 2), (1, 2)),
        ("a<b b?c", "a<b b<c", (1, 2), (1, 1)),
        ("a<b bic", "a<c", (1, 1), (0, 2)),  # what lies within b comes after a,
        ("a<c bic", "a<b", (0, 1), (0, 2)),  # but b may have begun earlier
        ("a=b b<c", "a<c b=a", (2, 2), (2, 2)),
        ("a<b b<c a<c", "a<b b<c c<a", (2, 3), (2, 2)),  # a contradiction is scored,
        ("c<d a<d", "a<b b<c c<a c<d", (1, 4), (2, 2)),  # and what follows from the earlier links stands
        ("a<b b<c c<a", "a<b b<c c<a", (3, 3), (3, 3)),
        ("aob boc", "aob aoc", (1, 2), (1, 2)),
        ("a?b", "a?b", (0, 0), (0, 0)),
    ],
)
def test_counts_worked_by_hand(gold, system, precision, recall):
    assert awareness_counts(links(gold), links(system)).tolist() == [list(precision), list(recall)]


def test_the_score_is_the_harmonic_mean_and_zero_without_links():
    scores = awareness(torch.tensor([[[1, 2], [3, 4]], [[0, 0], [0, 0]]]))
    assert {name: values.tolist() for name, values in scores.items()} == {
        "precision": [50, 0],
        "recall": [75, 0],
        "f1": [60, 0],
    }


def holds(label, a, b):
    inside = {"INCLUDES": a[0] < b[0] and b[1] < a[1], "IS_INCLUDED": b[0] < a[0] and a[1] < b[1]}
    return ({"BEFORE": a[1] < b[0], "AFTER": b[1] < a[0], "SIMULTANEOUS": a == b} | inside)[label]


def test_the_closure_of_two_links_is_what_holds_in_every_placing_of_three_intervals():
    placings, labels = list(product(combinations(range(6), 2), repeat=3)), INTERVAL_LABELS[:5]
    for first, second in product(labels, repeat=2):
        possible = [(a, c) for a, b, c in placings if holds(first, a, b) and holds(second, b, c)]
        graph = TemporalGraph([("a", "b", first), ("b", "c", second)])
        for third in labels:
            assert (("a", "c", third) in graph) == all(holds(third, a, c) for a, c in possible), (first, second, third)


@given(st.lists(st.sampled_from(list(combinations(range(8), 2))), min_size=2, max_size=6), st.randoms())
def test_the_reduction_gives_all_the_links_back_and_none_of_it_can_be_spared(intervals, rng):
    pairs = combinations(enumerate(intervals), 2)
    true = [(i, j, label) for (i, a), (j, b) in pairs for label in INTERVAL_LABELS[:5] if holds(label, a, b)]
    rng.shuffle(true)
    reduced = TemporalGraph(true).reduced
    assert all(link in TemporalGraph(reduced) for link in true)
    assert not any(link in TemporalGraph(set(reduced) - {link}) for link in reduced)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_macro_f1_is_scikit_learns(pairs):
    gold, predicted = torch.tensor(pairs).T
    confusion = confusion_matrix(gold, predicted, 4)
    expected = f1_score(gold, predicted, average="macro", zero_division=0)
    assert macro_f1(confusion, POINT_LABELS, "all") == pytest.approx(100 * expected)
    if definite := sorted({*gold.tolist(), *predicted.tolist()} - {3}):
        expected = f1_score(gold, predicted, labels=definite, average="macro", zero_division=0)
        assert macro_f1(confusion, POINT_LABELS, "vague-negative") == pytest.approx(100 * expected)
