"""One order for a whole document, from uncertain answers about pairs, from dates, and from what a user has fixed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

Floats = NDArray[np.float64]

RIDGE = 0.01
ROUNDS = 4  # of moving single events
TOSS_UP = 0.05  # two neighbours share a position if neither order is likelier than the other by this much
CERTAIN = 1000.0  # the weight of a date that decides


@dataclass(frozen=True)
class Answers:
    """About pairs of events, which are numbered in the order of the text. What is left to 1 says nothing of order."""

    pairs: NDArray[np.int64]  # (P, 2), the lower number first
    before: Floats  # (P,): the probability that the first starts earlier
    after: Floats  # (P,)


@dataclass(frozen=True)
class Stretch:
    """An event starts from `first` to just before `last`, in seconds. Only stretches of one calendar compare."""

    calendar: int
    first: float
    last: float
    weight: float  # of a pair that it decides, where the model's answer has at most 1


@dataclass(frozen=True)
class Placing:
    positions: NDArray[np.int64]  # (N,), from 1
    answers: Answers  # the model's, and those of the pairs that only dates or fixes join
    decided: Floats  # (P,): the weight with which dates put the first of a pair earlier; negative for later


def place(
    events: int, answers: Answers, dates: Mapping[int, Stretch], fixed: Sequence[tuple[int, int]] = ()
) -> Placing:
    """`fixed` are pairs (earlier, later). They and the CERTAIN dates always hold, and must not form a cycle."""
    answers = _with_pairs(answers, [*_neighbours_in_time(dates), *fixed])
    decided = _by_dates(events, answers, dates)
    for earlier, later in fixed:
        decided[(answers.pairs == sorted((earlier, later))).all(axis=1)] = CERTAIN * np.sign(later - earlier)
    before = np.where(decided != 0, decided.clip(min=0), answers.before)
    after = np.where(decided != 0, -decided.clip(max=0), answers.after)
    rules = constraints(events, dates, fixed)
    scores = _scores(events, answers.pairs, before.clip(max=5), after.clip(max=5))
    scores = _improved(np.argsort(_obeying(rules, scores)).astype(float), answers.pairs, before - after)
    return Placing(_positions(_obeying(rules, scores), answers.pairs, before - after, dates), answers, decided)


def _neighbours_in_time(dates: Mapping[int, Stretch]) -> list[tuple[int, int]]:
    """Each dated event is paired with the next in time, however far off in the text."""
    in_time = sorted(dates, key=lambda event: (dates[event].calendar, dates[event].first))
    return [(a, b) for a, b in pairwise(in_time) if dates[a].calendar == dates[b].calendar]


def _with_pairs(answers: Answers, more: Sequence[tuple[int, int]]) -> Answers:
    everything = np.concatenate([answers.pairs, np.sort(np.array(more, dtype=np.int64).reshape(-1, 2))])
    _, kept = np.unique(everything[:, 0] << 32 | everything[:, 1], return_index=True)
    before, after = (np.concatenate([side, np.zeros(len(more))])[kept] for side in (answers.before, answers.after))
    return Answers(everything[kept], before, after)


def _by_dates(events: int, answers: Answers, dates: Mapping[int, Stretch]) -> Floats:
    table = np.full((4, events), np.nan)
    for event, stretch in dates.items():
        table[:, event] = stretch.calendar, stretch.first, stretch.last, stretch.weight
    calendar, first, last, weight = table
    a, b = answers.pairs.T
    side = (last[a] <= first[b]).astype(float) - (last[b] <= first[a])
    return np.where(calendar[a] == calendar[b], side * np.minimum(weight[a], weight[b]), 0)


def _scores(events: int, pairs: NDArray[np.int64], before: Floats, after: Floats) -> Floats:
    """Bradley and Terry's (1952) model: the s for which P(i is before j) = σ(s_j - s_i) fits the answers best."""
    first, second = pairs.T

    def loss(scores: Floats) -> tuple[float, Floats]:
        gap = scores[second] - scores[first]
        slope = (before + after) * expit(gap) - before
        value = RIDGE * scores @ scores / 2 - (before + after) @ log_expit(gap) + after @ gap
        return value, RIDGE * scores + np.bincount(second, slope, events) - np.bincount(first, slope, events)

    return minimize(loss, np.zeros(events), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x


def _improved(places: Floats, pairs: NDArray[np.int64], lead: Floats) -> Floats:
    """Move each event in turn to where the most of its pairs are in order, by the weight `lead` of each."""
    own, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    gain = np.concatenate([-lead, lead])  # of going after the other event
    groups = np.split(np.argsort(own, kind="stable"), np.cumsum(np.bincount(own, minlength=len(places))))[:-1]
    for _ in range(ROUNDS):
        for event, group in enumerate(groups):
            group = group[np.argsort(places[other[group]])]
            theirs = places[other[group]]
            gains = np.concatenate([[0], np.cumsum(gain[group])])  # after none of them, after one, and so on
            best = gains.argmax()
            if gains[best] > gains[np.searchsorted(theirs, places[event])] + TOSS_UP:
                places[event] = np.concatenate([theirs[:1] - 1, theirs, theirs[-1:] + 1])[best : best + 2].mean()
        places = np.argsort(np.argsort(places, kind="stable")).astype(float)
    return places


def constraints(events: int, dates: Mapping[int, Stretch], fixed: Sequence[tuple[int, int]]) -> nx.DiGraph:
    """A path leads from each event to those that must follow it. The other nodes are instants."""
    graph, instants = nx.DiGraph(), defaultdict[int, set[float]](set)
    graph.add_nodes_from(range(events))
    graph.add_edges_from(fixed)
    for event, stretch in dates.items():
        if stretch.weight == CERTAIN:
            nx.add_path(graph, [(stretch.calendar, stretch.first), event, (stretch.calendar, stretch.last)])
            instants[stretch.calendar] |= {stretch.first, stretch.last}
    for calendar, own in instants.items():
        nx.add_path(graph, [(calendar, instant) for instant in sorted(own)])
    return graph


def _obeying(rules: nx.DiGraph, scores: Floats) -> list[int]:
    """By score, but each event waits for those that must precede it."""
    nodes = nx.lexicographical_topological_sort(
        rules, key=lambda node: scores[node] if isinstance(node, int) else -np.inf
    )
    return [node for node in nodes if isinstance(node, int)]


def _positions(
    order: Sequence[int], pairs: NDArray[np.int64], lead: Floats, dates: Mapping[int, Stretch]
) -> NDArray[np.int64]:
    """An event shares the position of those just before it, unless something tells it from one of them."""
    rank = np.argsort(order)
    ranks = np.sort(rank[pairs[np.abs(lead) >= TOSS_UP]], axis=1)
    last_told_from = np.full(len(order), -1)
    np.maximum.at(last_told_from, ranks[:, 1], ranks[:, 0])
    positions, position, opened, ends = np.zeros(len(order), dtype=np.int64), 1, 0, dict[int, float]()
    for here, event in enumerate(order):
        date = dates.get(event)
        if last_told_from[here] >= opened or (date and ends.get(date.calendar, np.inf) <= date.first):
            position, opened, ends = position + 1, here, {}
        if date:
            ends[date.calendar] = min(date.last, ends.get(date.calendar, np.inf))
        positions[event] = position
    return positions
