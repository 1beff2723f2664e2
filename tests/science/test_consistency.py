from itertools import combinations, permutations, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from etre_core.consistency import allowed_triples, best_consistent, triangles
from etre_core.losses import hinge_loss
from etre_core.relations import INTERVAL_LABELS, INVERSE, POINT_LABELS

B, A, I, II, S, V = INTERVAL_LABELS  # noqa: E741
# Allen's composition table, written out for our labels. Pairs that it does not list allow anything.
COMPOSITION = {
    **{(B, B): {B}, (B, I): {B}, (B, II): {B, II}, (A, A): {A}, (A, I): {A}, (A, II): {A, II}},
    **{(I, B): {B, I}, (I, A): {A, I}, (I, I): {I}, (I, II): {I, II, S}, (II, B): {B}, (II, A): {A}, (II, II): {II}},
    **{pair: {label} for label in (B, A, I, II, S) for pair in ((S, label), (label, S))},
}


def consistent(labelling, edges, labels):
    """An independent check, on every ordered triple of events."""
    links = dict(zip(edges, labelling, strict=True))
    if any(links.get((b, a), INVERSE[label]) != INVERSE[label] for (a, b), label in links.items()):
        return False
    links |= {(b, a): INVERSE[label] for (a, b), label in links.items()}
    escape = {V} if labels == INTERVAL_LABELS else set()
    return all(
        links[a, c] in COMPOSITION.get((links[a, b], links[b, c]), set(labels)) | escape
        for a, b, c in permutations(range(4), 3)
        if {(a, b), (b, c), (a, c)} <= links.keys()
    )


@pytest.mark.parametrize("labels", [INTERVAL_LABELS, POINT_LABELS])
def test_the_derived_table_is_allens(labels):
    for triple in product(range(len(labels)), repeat=3):
        names = [labels[label] for label in triple]
        assert allowed_triples(labels)[triple] == consistent(names, [(0, 1), (1, 2), (0, 2)], labels), names


@given(
    labels=st.sampled_from([INTERVAL_LABELS, POINT_LABELS]),
    edges=st.lists(st.sampled_from(list(permutations(range(4), 2))), min_size=4, max_size=5, unique=True),
    seed=st.integers(0, 999),
)
def test_the_integer_program_agrees_with_brute_force(labels, edges, seed):
    scores = torch.randn(len(edges), len(labels), generator=torch.Generator().manual_seed(seed))
    table = scores.tolist()
    ranked = sorted(product(range(len(labels)), repeat=len(edges)), key=lambda y: -sum(map(list.__getitem__, table, y)))
    best = next(y for y in ranked if consistent([labels[label] for label in y], edges, labels))
    assert best_consistent(scores, edges, labels).tolist() == list(best)


def test_the_weakest_link_of_a_cycle_gives_way():
    scores = torch.tensor([[5.0, 0, 0, 0], [5.0, 0, 0, 0], [0, 1.0, 0, 0.5]])
    assert best_consistent(scores, [("a", "b"), ("b", "c"), ("a", "c")], POINT_LABELS).tolist() == [0, 0, 0]


def test_a_single_node_still_gives_a_consistent_labelling():
    edges, scores = list(combinations(range(4), 2)), torch.randn(6, 4, generator=torch.Generator().manual_seed(1))
    assert not consistent([POINT_LABELS[label] for label in scores.argmax(dim=1)], edges, POINT_LABELS)
    assert consistent(
        [POINT_LABELS[label] for label in best_consistent(scores, edges, POINT_LABELS, nodes=1)], edges, POINT_LABELS
    )


def test_each_triangle_is_found_once():
    assert len(triangles(list(combinations(range(6), 2)))) == len(triangles(list(permutations(range(6), 2)))) == 20


def test_the_hinge_is_the_one_worked_by_hand():
    scores, gold = torch.tensor([[2.0, 1.5], [3.0, 0.0]]), torch.tensor([0, 0])
    assert hinge_loss(scores, gold, torch.tensor([1, 0])).item() == 0.25
    assert hinge_loss(scores, gold, torch.tensor([0, 1])).item() == 0
