"""The chance that a line is in its place, which means that it is not among the fewest lines that would have to move.

So two lines that are both in their places are in the right order.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.special import expit

from etre_core.prediction.timelines.ordering import CERTAIN, Floats, Placing

# Of a logistic regression on `doubts`, and then its intercept. Notebook 10 fits them on dev documents of five corpora.
WEIGHTS = (-1.04, 0.84, -1.11)
HIGHEST, HIGHEST_STATED = 0.95, 0.99  # the model may be sure and wrong, and even a stated date may be another event's
FLOOR = 0.02  # under the logarithm
TRUST_STATED, TRUST_INFERRED = 0.99, 0.9  # the share of the dates in a pair that they decide, beside the model
VAGUE_SHARE = 0.1  # of an answer that gives no order, which counts as doubt


def doubts(placing: Placing) -> Floats:
    """(N, 2), as logarithms: how many of an event's pairs are expected to be out of order, and how many it has."""
    positions, (pairs, before, after), decided = placing
    trust = np.select([abs(decided) == CERTAIN, decided != 0], [TRUST_STATED, TRUST_INFERRED])
    before = trust * (decided > 0) + (1 - trust) * before
    after = trust * (decided < 0) + (1 - trust) * after
    first, second = positions[pairs.T]
    wrong = before * (first >= second) + after * (first <= second) + VAGUE_SHARE * (1 - before - after)
    events, size = pairs.ravel(), len(positions)
    expected, count = np.bincount(events, wrong.repeat(2), size), np.bincount(events, minlength=size)
    return np.log(np.column_stack([expected + FLOOR, count.clip(min=1)]))


def confidences(placing: Placing, stated: list[int]) -> Floats:
    """(N,). `stated` are the events whose dates the text or the user gives. An event that nothing orders has 0.5."""
    positions, (pairs, before, after), decided = placing
    events = np.arange(len(positions))
    chances = expit(doubts(placing) @ WEIGHTS[:-1] + WEIGHTS[-1])
    highest = np.where(np.isin(events, stated), HIGHEST_STATED, HIGHEST)
    is_ordered = np.isin(events, pairs[(before != after) | (decided != 0)])
    return np.where(is_ordered | (len(events) == 1), chances.clip(max=highest), 0.5)


def misplaced(wrong_pairs: Iterable[tuple[str, str]]) -> set[str]:
    """Greedily remove the event with the most wrong pairs, until no pair is wrong. Returns the removed events."""
    left, found = list(wrong_pairs), set[str]()
    while left:
        [(worst, _)] = Counter(event for pair in left for event in pair).most_common(1)
        found.add(worst)
        left = [pair for pair in left if worst not in pair]
    return found
