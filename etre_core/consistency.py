"""Symmetry and transitivity, and the integer program that finds a document's best consistent labelling.

A labelling gives a class id to each edge, and an edge is a (source, target) pair of event ids.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import combinations, product

import numpy as np
import torch
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import dok_array, eye_array, kron
from torch import Tensor

from etre_core.relations import INTERVAL_LABELS, INVERSE, POINT_LABELS, VAGUE, inverse_ids, relation

__all__ = ["allowed_triples", "best_consistent", "triangles", "violations"]

Edge = tuple[Hashable, Hashable]
Side = tuple[int, bool]  # an edge's place in the list, and whether the triangle reads it backwards
Triangle = tuple[Side, Side, Side]  # a→b, b→c, a→c


@cache
def allowed_triples(labels: tuple[str, ...]) -> np.ndarray:
    """(C, C, C): true where a→b, b→c and a→c may have these labels. Found by placing three events in every way.

    With INCLUDES the events are intervals, and any side may be VAGUE: TB-Dense's annotators wrote it even where the
    other two sides settle the matter. Without, they are points, and VAGUE may not stand where they settle it.
    A label of the user's own allows anything.
    """
    complete = INTERVAL_LABELS if "INCLUDES" in labels else POINT_LABELS
    padded = np.pad(_allowed_among(complete), (0, 1), constant_values=True)
    places = [complete.index(label) if label in complete else -1 for label in labels]
    return padded[np.ix_(places, places, places)]


def _allowed_among(labels: tuple[str, ...]) -> np.ndarray:
    intervals = "INCLUDES" in labels
    places = list(combinations(range(6), 2)) if intervals else [(t, t) for t in range(3)]
    allowed = np.zeros((len(labels),) * 3, dtype=bool)
    for a, b, c in product(places, repeat=3):
        allowed[tuple(labels.index(relation(x, y)) for x, y in ((a, b), (b, c), (a, c)))] = True
    possible, vague = allowed.copy(), labels.index(VAGUE)
    for triple in product(range(len(labels)), repeat=3):
        if vague in triple:
            completions = possible[tuple(slice(None) if label == vague else label for label in triple)]
            allowed[triple] = intervals or completions.sum() > 1
    return allowed


def triangles(edges: Sequence[Edge]) -> list[Triangle]:
    """Every three events that are all linked to each other, in either direction."""
    sides: dict[Hashable, dict[Hashable, Side]] = defaultdict(dict)
    for place, (source, target) in enumerate(edges):
        sides[source].setdefault(target, (place, False))
        sides[target].setdefault(source, (place, True))
    rank = {event: number for number, event in enumerate(sides)}
    return [
        (sides[a][b], sides[b][c], sides[a][c])
        for a in sides
        for b, c in combinations(sorted((e for e in sides[a] if rank[e] > rank[a]), key=rank.__getitem__), 2)
        if c in sides[b]
    ]


def violations(labelling: Sequence[int], candidates: Sequence[Triangle], labels: tuple[str, ...]) -> list[Triangle]:
    """Those of the triangles that break transitivity."""
    allowed, read = allowed_triples(labels), _readings(labels)
    return [t for t in candidates if not allowed[tuple(read[backwards][labelling[place]] for place, backwards in t)]]


def best_consistent(scores: Tensor, edges: Sequence[Edge], labels: tuple[str, ...], *, nodes: int = 200) -> Tensor:
    """The consistent labelling with the highest total score. scores: (P, C), a line per edge. Returns (P,).

    Only violated triangles become constraints, and the program is solved again until none is left. The solver is
    limited by `nodes` and not by the clock, so the same scores give the same answer. At that limit the answer is
    still consistent, but may not be the best; only a label set without VAGUE may be left as the scores have it.
    """
    gains = scores.detach().cpu().double().numpy()
    (pairs, classes), candidates = gains.shape, triangles(edges)
    # x[p * C + c] is 1 when edge p has class c.
    constraints = [LinearConstraint(kron(eye_array(pairs), np.ones((1, classes))), 1, 1), *_symmetry(edges, labels)]
    labelling = gains.argmax(axis=1)
    broken = violations(labelling.tolist(), candidates, labels)
    unsolved = len(constraints) > 1  # symmetry is not checked, so with such pairs the program is solved at least once
    while broken or unsolved:
        if broken:
            constraints.append(_transitivity(broken, pairs, labels))
        options = {"node_limit": nodes, "mip_rel_gap": 0}
        x = milp(-gains.ravel(), constraints=constraints, integrality=1, bounds=Bounds(0, 1), options=options).x
        if x is None:  # no solution within the limit; all VAGUE is always consistent
            return torch.full((pairs,), labels.index(VAGUE)) if VAGUE in labels else scores.argmax(dim=1).cpu()
        labelling = x.reshape(pairs, classes).argmax(axis=1)
        broken, unsolved = violations(labelling.tolist(), candidates, labels), False
    return torch.from_numpy(labelling)


def _readings(labels: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """Each class id as it reads forwards, and backwards."""
    return list(range(len(labels))), inverse_ids(labels)


def _symmetry(edges: Sequence[Edge], labels: tuple[str, ...]) -> list[LinearConstraint]:
    """x[a→b, r] = x[b→a, inverse of r], for the pairs that are listed both ways."""
    places, classes = {edge: place for place, edge in enumerate(edges)}, len(labels)
    twins = [(p, places[b, a]) for (a, b), p in places.items() if places.get((b, a), -1) > p]
    matrix = dok_array((len(twins) * classes, len(edges) * classes))
    for row, ((p, q), (r, inverse)) in enumerate(product(twins, enumerate(inverse_ids(labels)))):
        if labels[r] in INVERSE:
            matrix[row, p * classes + r], matrix[row, q * classes + inverse] = 1, -1
    return [LinearConstraint(matrix, 0, 0)] if twins else []


def _transitivity(broken: Sequence[Triangle], pairs: int, labels: tuple[str, ...]) -> LinearConstraint:
    """x[a→b, r1] + x[b→c, r2] - Σ x[a→c, r3] ≤ 1, where r3 runs over the labels that r1 and r2 allow."""
    allowed, read, classes = allowed_triples(labels), _readings(labels), len(labels)
    binding = np.argwhere(~allowed.all(axis=2))
    matrix = dok_array((len(broken) * len(binding), pairs * classes))
    for row, (triangle, (r1, r2)) in enumerate(product(broken, binding)):
        ab, bc, ac = ([place * classes + label for label in read[backwards]] for place, backwards in triangle)
        matrix[row, ab[r1]] = matrix[row, bc[r2]] = 1
        for r3 in np.flatnonzero(allowed[r1, r2]):
            matrix[row, ac[r3]] = -1
    return LinearConstraint(matrix, ub=1)
