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
WEIGHTS = (-1.0, -1.0, 0.0, 2.0)
HIGHEST, HIGHEST_INFERRED = 0.99, 0.95  # a date may be another event's, and one that is inferred may be wrong
FLOOR = 0.02  # under the logarithm
TRUST = {True: 0.99, False: 0.9}  # in a pair that dates decide, by whether both are certain


def doubts(placing: Placing) -> Floats:
    """(N, 3): how many of an event's pairs are expected to be out of order, the worst one's chance, and their mean."""
    positions, answers, decided = placing.positions, placing.answers, placing.decided
    first, second = answers.pairs.T
    trust = np.where(np.abs(decided) == CERTAIN, TRUST[True], TRUST[False])
    by_dates = np.sign(decided) * trust + (1 - trust) * (answers.before - answers.after)
    lead = np.where(decided != 0, by_dates, answers.before - answers.after)
    wrong = (0.5 - 0.5 * lead * np.sign(positions[second] - positions[first])).repeat(2)
    events = answers.pairs.ravel()
    total, count = np.bincount(events, wrong, len(positions)), np.bincount(events, minlength=len(positions))
    worst = np.zeros(len(positions))
    np.maximum.at(worst, events, wrong)
    return np.stack([np.log(total + FLOOR), worst, total / np.maximum(count, 1)], axis=1)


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
