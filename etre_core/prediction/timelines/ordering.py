"""One order for a whole document, from uncertain answers about pairs, from dates, and from what a user has fixed."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

RIDGE = 0.01  # the L2 penalty on the scores
ROUNDS = 4  # of moving single events
TOSS_UP = 0.05  # two neighbours share a position if neither order is likelier than the other by this much
CERTAIN = 1000.0  # the weight of a date that decides


class Answers(NamedTuple):
    """The order of pairs of events, which are numbered as in the text. 1 - before - after says nothing of order."""

    pairs: Ints  # (P, 2), the lower number first
    before: Floats  # (P,): the probability that the first starts earlier
    after: Floats  # (P,)


class Stretch(NamedTuple):
    """An event starts from `first` to just before `last`, in seconds. Only stretches of one calendar compare."""

    calendar: int
    first: float
    last: float
    weight: float  # of a pair that it decides, where the model's answer has at most 1


class Placing(NamedTuple):
    positions: Ints  # (N,), from 1
    answers: Answers  # the model's, and those of the pairs that only dates or fixes join
    decided: Floats  # (P,): the weight with which dates put the first of a pair earlier; negative for later


Dates = Mapping[int, Stretch]  # by the event's number
Fixed = Sequence[tuple[int, int]]  # pairs (earlier, later)
# For each event: the events that it is paired with, and by how much the weights favour putting it after each.
Partners = list[tuple[Ints, Floats]]


def place(events: int, answers: Answers, dates: Dates, fixed: Fixed = ()) -> Placing:
    """Give each event a position. The `fixed` pairs and the CERTAIN dates always hold, and must not form a cycle."""
    pairs, before, after = answers = _with_pairs(answers, [*_neighbours_in_time(dates), *fixed])
    decided = _by_dates(events, pairs, dates)
    for earlier, later in fixed:
        decided[(pairs == sorted((earlier, later))).all(axis=1)] = CERTAIN * np.sign(later - earlier)
    # What is decided takes the place of the model's answer.
    before = np.where(decided, decided.clip(min=0), before)
    after = np.where(decided, -decided.clip(max=0), after)
    partners, rules = _partners(events, pairs, before - after), constraints(events, dates, fixed)
    scores = _bradley_terry(events, pairs, before.clip(max=5), after.clip(max=5))
    ranks = _move_single_events(_sorted_within(rules, scores), partners)
    return Placing(_positions(_sorted_within(rules, ranks), partners, dates), answers, decided)


def _neighbours_in_time(dates: Dates) -> Fixed:
    """Each dated event is paired with the next in time, however far off in the text."""
    in_time = sorted(dates, key=lambda event: (dates[event].calendar, dates[event].first))
    return [(a, b) for a, b in pairwise(in_time) if dates[a].calendar == dates[b].calendar]


def _with_pairs(answers: Answers, more: Fixed) -> Answers:
    """Add the pairs that have no answer yet, with probabilities of 0, and sort all the pairs."""
    pairs = np.vstack([answers.pairs, *map(sorted, more)])
    _, kept = np.unique(pairs @ [2**32, 1], return_index=True)  # one number for a pair is much faster than axis=0
    zeros = np.zeros(len(more))
    return Answers(pairs[kept], np.append(answers.before, zeros)[kept], np.append(answers.after, zeros)[kept])


def _by_dates(events: int, pairs: Ints, dates: Dates) -> Floats:
    """`Placing.decided`, before the fixes."""
    table = np.full((events, 4), np.nan)
    for event, stretch in dates.items():
        table[event] = stretch
    calendar, first, last, weight = table.T
    a, b = pairs.T
    sign = (last[a] <= first[b]).astype(float) - (last[b] <= first[a])
    return np.where(calendar[a] == calendar[b], sign * np.minimum(weight[a], weight[b]), 0)


def _bradley_terry(events: int, pairs: Ints, before: Floats, after: Floats) -> Floats:
    """Bradley and Terry's (1952) model: the s for which P(i is before j) = σ(s_j - s_i) fits the answers best."""
    first, second = pairs.T
    total = before + after

    def loss_and_gradient(scores: Floats) -> tuple[float, Floats]:
        gap = scores[second] - scores[first]
        loss = RIDGE * scores @ scores / 2 - total @ log_expit(gap) + after @ gap
        slope = total * expit(gap) - before
        return loss, RIDGE * scores + np.bincount(second, slope, events) - np.bincount(first, slope, events)

    return minimize(loss_and_gradient, np.zeros(events), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x


def _partners(events: int, pairs: Ints, margins: Floats) -> Partners:
    """A pair's margin is the weight of BEFORE less that of AFTER."""
    own, others = np.concatenate([pairs, pairs[:, ::-1]]).T  # each pair from both sides
    gains = np.concatenate([-margins, margins])
    ends = np.bincount(own, minlength=events).cumsum()
    return [(others[group], gains[group]) for group in np.split(own.argsort(kind="stable"), ends)[:-1]]


def _move_single_events(order: list[int], partners: Partners) -> Floats:
    """Move each event in turn to where the most of its pairs are in order, by weight. Returns the events' ranks."""
    ranks = np.argsort(order).astype(float)
    for _ in range(ROUNDS):
        for event, (others, gains) in enumerate(partners):
            by_rank = ranks[others].argsort()
            theirs = ranks[others[by_rank]]
            totals = np.append(0, gains[by_rank].cumsum())  # after none of them, after one, and so on
            best, now = totals.argmax(), theirs.searchsorted(ranks[event])
            if totals[best] > totals[now] + TOSS_UP:
                bounds = [theirs[0] - 1, *theirs, theirs[-1] + 1]
                ranks[event] = (bounds[best] + bounds[best + 1]) / 2
        ranks = ranks.argsort(kind="stable").argsort().astype(float)
    return ranks


def constraints(events: int, dates: Dates, fixed: Fixed) -> nx.DiGraph:
    """A path leads from each event to those that must follow it. The other nodes are instants: (calendar, seconds)."""
    graph = nx.empty_graph(events, nx.DiGraph)
    graph.add_edges_from(fixed)
    for event, (calendar, first, last, weight) in dates.items():
        if weight == CERTAIN:
            nx.add_path(graph, [(calendar, first), event, (calendar, last)])
    instants = sorted(node for node in graph if isinstance(node, tuple))
    graph.add_edges_from((a, b) for a, b in pairwise(instants) if a[0] == b[0])
    return graph


def _sorted_within(rules: nx.DiGraph, scores: Floats) -> list[int]:
    """The events by score, but each waits for those that must precede it."""
    nodes = nx.lexicographical_topological_sort(
        rules, key=lambda node: scores[node] if isinstance(node, int) else -np.inf
    )
    return [node for node in nodes if isinstance(node, int)]


def _positions(order: list[int], partners: Partners, dates: Dates) -> Ints:
    """An event shares the position of those just before it, unless an answer or a date puts it apart from one."""
    positions, position = np.zeros(len(order), int), 1
    ends: dict[int, float] = {}  # by calendar: the earliest end of the dates at this position
    for event in order:
        (others, gains), date = partners[event], dates.get(event)
        apart = others[abs(gains) >= TOSS_UP]
        if position in positions[apart] or (date and ends.get(date.calendar, np.inf) <= date.first):
            position, ends = position + 1, {}
        if date:
            ends[date.calendar] = min(date.last, ends.get(date.calendar, np.inf))
        positions[event] = position
    return positions
