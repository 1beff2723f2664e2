"""The chance that a line is in its place, which means that it is not among the fewest lines that would have to move.

So two lines that are both in their places are in the right order.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.special import expit

from etre_core.prediction.timelines.ordering import CERTAIN, Floats, Placing

__all__: list[str] = []

# Of a logistic regression on `doubts`, and then its intercept. Notebook 10 fits them on dev documents of five genres.
WEIGHTS = (-1.13, 0.9, -0.3)
HIGHEST, HIGHEST_INFERRED = 0.99, 0.95  # a date may be another event's, and one that is inferred may be wrong
FLOOR = 0.02  # under the logarithm
TRUST_STATED, TRUST_INFERRED = 0.99, 0.9  # the share of the dates in a pair that they decide, beside the model
VAGUE_SHARE = 0.1  # of an answer that gives no order, which counts as doubt


def doubts(placing: Placing) -> Floats:
    """(N, 2), as logarithms: how many of an event's pairs are expected to be out of order, and how many it has."""
    positions, answers, decided = placing.positions, placing.answers, placing.decided
    trust = np.select([np.abs(decided) == CERTAIN, decided != 0], [TRUST_STATED, TRUST_INFERRED])
    before = trust * (decided > 0) + (1 - trust) * answers.before
    after = trust * (decided < 0) + (1 - trust) * answers.after
    first, second = positions[answers.pairs.T]
    wrong = before * (first >= second) + after * (first <= second) + VAGUE_SHARE * (1 - before - after)
    events, size = answers.pairs.ravel(), len(positions)
    expected, count = np.bincount(events, wrong.repeat(2), size), np.bincount(events, minlength=size)
    return np.log(np.stack([expected + FLOOR, np.maximum(count, 1)], axis=1))


def confidences(placing: Placing, inferred: list[int]) -> Floats:
    """`inferred` are the events with such a date. An event that nothing orders against any other has 0.5."""
    *slopes, intercept = WEIGHTS
    chances = expit(doubts(placing) @ slopes + intercept).clip(max=HIGHEST)
    chances[inferred] = chances[inferred].clip(max=HIGHEST_INFERRED)
    answers = placing.answers
    says_something = (answers.before != answers.after) | (placing.decided != 0)
    is_placed = np.isin(np.arange(len(chances)), answers.pairs[says_something])
    return np.where(is_placed | (len(chances) == 1), chances, 0.5)


def misplaced(wrong_pairs: Iterable[tuple[str, str]]) -> set[str]:
    """Few events without which no pair is out of order: the one with the most wrong pairs, and so on."""
    left, found = list(wrong_pairs), set[str]()
    while left:
        [(worst, _)] = Counter(event for pair in left for event in pair).most_common(1)
        found.add(worst)
        left = [pair for pair in left if worst not in pair]
    return found
