"""Is a gap between two systems real? Its interval takes in both the choice of scored documents and the seeds.

TB-Dense's test set is nine documents, and a seed moves a score by a point or two. Resampling documents alone would
mistake the second kind of luck for a gain. Part of the luck belongs to one document under one seed. It shows in the
variance over the documents and in that over the seeds, so it is measured too, and counted once:

    V = V_documents + V_seeds - V_both
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from math import isnan

import torch
from scipy.stats import t as student
from torch import Tensor

from etre_core.errors import InputError
from etre_core.metrics import f1_of

__all__ = ["Gap", "Spread", "gap", "paired_gap", "spread"]

Counts = Tensor | Sequence[Tensor]  # one run's (D, C, C) confusion counts, or several seeds', as a list or stacked
Rule = str | Callable[[Tensor], Tensor]  # a scoring rule, or any measure that gives (...) for (..., C, C) counts
Part = tuple[float, float]  # a variance, and its degrees of freedom


@dataclass(frozen=True)
class Gap:
    """A difference in F1 points, with its interval. Without any measure of the seeds' spread the ends are NaN."""

    points: float
    low: float
    high: float
    p: float = field(default=float("nan"), compare=False)  # two-sided, from the same t as the interval

    def __str__(self) -> str:
        if isnan(self.low):
            return f"{self.points:+z.1f}"
        return f"{self.points:+z.1f} ({_signed(self.low)} to {_signed(self.high)})"

    def verdict(self, claimed: float) -> str:
        """Supported if the interval lies on the side of zero that `claimed` is on, contradicted if on the other."""
        if self.low > 0 or self.high < 0:
            return "supported" if (self.points > 0) == (claimed > 0) else "contradicted"
        return "undecided"

    def replication(self, claimed: float) -> str:
        """What the interval says of a paper's gain of `claimed` points, which is above 0."""
        if not claimed > 0:
            raise InputError(f"claimed: a verdict needs the paper's gain, which is above 0, got {claimed}")
        if self.high < 0:
            return "harmful"
        if self.low > 0:
            return "real but smaller" if self.high < claimed else "replicated"
        return "no gain of that size" if self.high < claimed else "too small to test here"


def _signed(end: float) -> str:
    """With as many decimals as show which side of zero an interval's end is on, since the verdict turns on that."""
    decimals = next((count for count in range(1, 5) if round(end, count)), 1)
    return f"{end:+.{decimals}f}"


@dataclass(frozen=True)
class Spread:
    """How one run's F1 varies with its seed."""

    variance: float
    freedom: int
    both: float = 0.0  # the part of it that is each document's own luck under each seed
    both_freedom: int = 1


def spread(systems: Sequence[Counts], labels: Sequence[str], rule: Rule) -> Spread | None:
    """Pooled over those of the systems that have several seeds, if any has. `gap` can borrow it."""
    found = [_spread(runs, labels, rule) for system in systems if len(runs := _by_seed(system, len(labels))) > 1]
    if not (freedom := sum(own.freedom for own in found)):
        return None
    variance, both = (sum(getattr(own, key) * own.freedom for own in found) / freedom for key in ("variance", "both"))
    return Spread(variance, freedom, both, sum(own.both_freedom for own in found))


def gap(
    first: Counts,
    second: Counts,
    labels: Sequence[str],
    rule: Rule,
    *,
    borrowed: Sequence[float] = (),
    spreads: tuple[Spread | None, Spread | None] = (None, None),
    level: float = 0.95,
) -> Gap:
    """The mean F1 of `first` minus that of `second`, with a t-interval. Their seeds are taken as independent.

    Both are counts on the same D documents. A system with one seed takes its spread from its place in `spreads`, or
    else from `borrowed`, the F1 of a like system over several seeds. F1 alone does not show V_both, so with
    `borrowed` the interval errs on the wide side.
    """
    systems = _same_documents(first, second, len(labels))
    scores, without = zip(*(_with_and_without(system, labels, rule) for system in systems), strict=True)
    points, plain = float(scores[0].mean() - scores[1].mean()), None
    if len(borrowed) > 1:
        plain = Spread(float(torch.tensor(borrowed, dtype=torch.float64).var()), len(borrowed) - 1)
    shares: dict[int, tuple[Spread, float]] = {}  # a spread that serves both systems is still one estimate
    for system, lent in zip(systems, spreads, strict=True):
        if not (own := _spread(system, labels, rule) if len(system) > 1 else lent or plain):
            return Gap(points, float("nan"), float("nan"))
        shares[id(own)] = own, shares.get(id(own), (own, 0))[1] + 1 / len(system)
    seeds = [(own.variance * share, own.freedom) for own, share in shares.values()]
    both = [(own.both * share, own.both_freedom) for own, share in shares.values()]
    return _interval(points, _jackknife(without[0].mean(dim=0) - without[1].mean(dim=0)), seeds, both, level)


def paired_gap(
    first: Counts,
    second: Counts,
    labels: Sequence[str],
    rule: Rule,
    *,
    folds: Sequence[Hashable] | None = None,
    level: float = 0.95,
) -> Gap:
    """As `gap`, for R repeats in which both systems shared their luck: a labelled set, a teacher, their batches.

    first, second: (R, D, C, C). `folds` gives each document's fold. Each fold has runs of its own, and so its own luck.
    """
    systems = torch.stack(_same_documents(first, second, len(labels), paired=True)).double()  # (2, R, D, C, C)
    repeats, documents = systems.shape[1:3]
    folds = [0] * documents if folds is None else folds
    if len(folds) != documents:
        raise InputError(f"folds: it needs a fold for each of the {documents} documents, got {len(folds)}")
    scores, without = (ours - theirs for ours, theirs in _with_and_without(systems, labels, rule))  # (R,), (R, D)
    if repeats < 2:
        return Gap(float(scores.mean()), float("nan"), float("nan"))
    seeds = []
    for fold in dict.fromkeys(folds):  # how the gap moves with this fold's repeat, while the others stay at their mean
        inside = torch.tensor([own == fold for own in folds])[:, None, None]
        f1 = _score(torch.where(inside, systems, systems.mean(dim=1, keepdim=True)).sum(dim=2), labels, rule)
        seeds.append((float((f1[0] - f1[1]).var()) / repeats, repeats - 1.0))
    both = _both(without) / repeats, (repeats - 1.0) * (documents - 1)
    return _interval(float(scores.mean()), _jackknife(without.mean(dim=0)), seeds, [both], level)


def _interval(points: float, documents: Part, seeds: Sequence[Part], both: Sequence[Part], level: float) -> Gap:
    """The degrees of freedom are those of Welch and Satterthwaite."""
    over_seeds, shared = (sum(variance for variance, _ in parts) for parts in (seeds, both))
    if shared <= min(documents[0], over_seeds):
        variance, parts = documents[0] + over_seeds - shared, [documents, *seeds, *both]
    else:  # by chance, what is counted twice came out larger than one of the sums that hold it
        variance, parts = max((documents[0], [documents]), (over_seeds, list(seeds)))
    if variance < 1e-18:
        return Gap(points, points, points, float(points == 0))
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    half = float(student.ppf((1 + level) / 2, freedom)) * variance**0.5
    return Gap(points, points - half, points + half, 2 * float(student.sf(abs(points) / variance**0.5, freedom)))


def _score(counts: Tensor, labels: Sequence[str], rule: Rule) -> Tensor:
    return rule(counts) if callable(rule) else f1_of(counts, labels, rule)


def _with_and_without(counts: Tensor, labels: Sequence[str], rule: Rule) -> tuple[Tensor, Tensor]:
    """(..., D, C, C) gives the F1 of all the documents, (...), and of all but each one, (..., D)."""
    total = counts.sum(dim=-3, keepdim=True)
    return _score(total, labels, rule)[..., 0], _score(total - counts, labels, rule)


def _jackknife(without: Tensor) -> Part:
    """V_documents, from the (D,) values that leave out one document each."""
    return (len(without) - 1) * float(without.var(correction=0)), len(without) - 1


def _both(without: Tensor) -> float:
    """V_both for one run: the jackknife's variance of how a seed departs from the mean. without: (R, D)."""
    return sum(_jackknife(own)[0] for own in without - without.mean(dim=0)) / (len(without) - 1)


def _spread(runs: Tensor, labels: Sequence[str], rule: Rule) -> Spread:
    scores, without = _with_and_without(runs, labels, rule)
    return Spread(float(scores.var()), len(runs) - 1, _both(without), (len(runs) - 1) * max(1, runs.shape[1] - 1))


def _same_documents(first: Counts, second: Counts, classes: int, *, paired: bool = False) -> list[Tensor]:
    first, second = _by_seed(first, classes), _by_seed(second, classes)
    if first.shape[1:] != second.shape[1:] or first.shape[1] < 2:
        raise InputError(f"a gap needs the same two or more documents, got {tuple(first.shape)}, {tuple(second.shape)}")
    if paired and len(first) != len(second):
        raise InputError(f"a paired gap needs the same repeats of both systems, got {len(first)} and {len(second)}")
    return [first, second]


def _by_seed(counts: Counts, classes: int) -> Tensor:
    """(seeds, D, C, C)."""
    runs = [counts] if isinstance(counts, Tensor) and counts.ndim == 3 else list(counts)
    shapes = {tuple(getattr(run, "shape", ())) for run in runs}
    if len(shapes) != 1 or min(shapes)[1:] != (classes, classes):
        raise InputError(f"a gap needs each run's counts as (documents, {classes}, {classes}), got {sorted(shapes)}")
    return torch.stack(runs)
