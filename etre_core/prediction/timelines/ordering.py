"""One order for a whole document, from uncertain answers about pairs and from the dates that are certain."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from etre_core.prediction.timelines.dating import Scale

__all__: list[str] = []

DATED = 5.0  # the weight of a pair that dates decide, where the model's answer has at most 1
RIDGE = 0.01
TOSS_UP = 0.05  # two neighbours share a position if neither order is likelier than the other by this much


@dataclass(frozen=True)
class Answers:
    """About pairs of events, which are numbered in the order of the text. What is left to 1 says nothing of order."""

    pairs: NDArray[np.int64]  # (P, 2), the lower number first
    before: NDArray[np.float64]  # (P,): the probability that the first starts earlier
    after: NDArray[np.float64]  # (P,)


def place(events: int, answers: Answers, scales: Sequence[Scale]) -> tuple[list[int], list[float]]:
    """Each event's position, from 1, and its confidence."""
    if events == 0:
        return [], []
    answers, weights = _with_dates(answers, scales)
    order = _obeying(scales, _scores(events, answers, weights))
    first, second = answers.pairs.T
    lead = answers.before - answers.after
    close = np.abs((rank := np.argsort(order))[first] - rank[second]) < 20
    told_apart = set(map(tuple, answers.pairs[close & (np.abs(lead) >= TOSS_UP)].tolist()))
    positions, group = np.zeros(events, dtype=int), list[int]()
    for event in order:
        apart = any((min(event, o), max(event, o)) in told_apart or _dates_order(scales, o, event) for o in group[-19:])
        positions[event] = positions[group[-1]] + apart if group else 1
        group = [event] if apart else [*group, event]
    # The chance that a pair stands as it is shown. One that shares a position, or that was left vague, counts a half.
    agreement = 0.5 + 0.5 * lead * np.sign(positions[second] - positions[first])
    total, count = (np.bincount(answers.pairs.ravel(), w, events) for w in (agreement.repeat(2), None))
    return positions.tolist(), np.where(count > 0, total / np.maximum(count, 1), 0.5).tolist()


def _dates_order(scales: Sequence[Scale], first: int, second: int) -> bool:
    return any(first in scale and second in scale and scale[first][1] < scale[second][0] for scale in scales)


def _with_dates(answers: Answers, scales: Sequence[Scale]) -> tuple[Answers, NDArray[np.float64]]:
    """Dates overrule the model. Each dated event is also paired with the next in time, however far off in the text."""
    chain = [sorted(pair) for scale in scales for pair in pairwise(sorted(scale, key=scale.__getitem__))]
    everything = np.concatenate([answers.pairs, np.array(chain, dtype=np.int64).reshape(-1, 2)])
    _, kept = np.unique(everything[:, 0] << 32 | everything[:, 1], return_index=True)
    pairs, padding = everything[kept], np.zeros(len(chain))
    before, after = (np.concatenate([side, padding])[kept] for side in (answers.before, answers.after))
    weights = np.ones(len(pairs))
    for scale in scales:
        ranks = {moment: rank for rank, moment in enumerate(sorted({m for bounds in scale.values() for m in bounds}))}
        bounds = np.full((pairs.max() + 1, 2), np.nan)
        bounds[list(scale)] = [[ranks[moment] for moment in own] for own in scale.values()]
        here = slice(*np.searchsorted(pairs[:, 0], [min(scale), max(scale) + 1]))
        first, second = bounds[pairs[here, 0]], bounds[pairs[here, 1]]
        earlier, later = first[:, 1] < second[:, 0], second[:, 1] < first[:, 0]
        for values, decided in ((before, earlier), (after, later), (weights, DATED)):
            values[here] = np.where(earlier | later, decided, values[here])
    return Answers(pairs, before, after), weights


def _scores(events: int, answers: Answers, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bradley and Terry's (1952) model: the s for which P(i is before j) = σ(s_j - s_i) fits the answers best."""
    first, second = answers.pairs.T
    before, after = weights * answers.before, weights * answers.after

    def loss(scores: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        gap = scores[second] - scores[first]
        slope = (before + after) * expit(gap) - before
        value = RIDGE * scores @ scores / 2 - (before + after) @ log_expit(gap) + after @ gap
        return value, RIDGE * scores + np.bincount(second, slope, events) - np.bincount(first, slope, events)

    return minimize(loss, np.zeros(events), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x


def _obeying(scales: Sequence[Scale], scores: NDArray[np.float64]) -> list[int]:
    """By score, but no event goes before one that is dated earlier. Where two scales conflict, the scores decide."""
    graph = nx.DiGraph()
    graph.add_nodes_from(range(len(scores)))
    for number, scale in enumerate(scales):  # an event waits for its first moment, and its last moment waits for it
        nx.add_path(graph, [(number, moment) for moment in sorted({m for bounds in scale.values() for m in bounds})])
        for event, (first, last) in scale.items():
            nx.add_path(graph, [(number, first), event, (number, last)])
    knots = nx.condensation(graph)
    events = {
        knot: sorted((scores[node], node) for node in nodes if isinstance(node, int))
        for knot, nodes in knots.nodes(data="members")
    }
    order = nx.lexicographical_topological_sort(knots, key=lambda knot: events[knot][:1])
    return [event for knot in order for _, event in events[knot]]
