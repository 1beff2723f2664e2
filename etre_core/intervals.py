"""Is a gap between two systems real? Its interval takes in both the choice of test documents and the seeds.

TB-Dense's test set is nine documents, and a seed moves a score by about a point. Resampling documents alone would
mistake the second kind of luck for a gain.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from scipy.stats import t as student
from torch import Tensor

from etre_core.errors import InputError
from etre_core.metrics import score

__all__ = ["Gap", "gap"]


@dataclass(frozen=True)
class Gap:
    """A difference in F1 points, with its interval. Without any measure of the seeds' spread the ends are NaN."""

    points: float
    low: float
    high: float
    p: float = field(default=float("nan"), compare=False)  # two-sided, from the same t as the interval

    def verdict(self, claimed: float) -> str:
        """Supported if the interval lies on the side of zero that `claimed` is on, contradicted if on the other."""
        if self.low > 0 or self.high < 0:
            return "supported" if (self.points > 0) == (claimed > 0) else "contradicted"
        return "undecided"


def gap(
    first: Tensor | Sequence[Tensor],
    second: Tensor | Sequence[Tensor],
    labels: Sequence[str],
    rule: str,
    *,
    borrowed: Sequence[float] = (),
    level: float = 0.95,
) -> Gap:
    """The mean F1 of `first` minus that of `second`, with a t-interval.

    first, second: confusion counts on the same D documents: one run's `confusions()`, which are (D, C, C), or those of
    several seeds, as a list or stacked. A system with one seed takes its spread from `borrowed`, the F1 of a like
    system over several seeds. The variance is the sum of the jackknife's over the documents and each system's over
    its seeds, with the degrees of freedom of Welch and Satterthwaite.
    """
    first, second = _by_seed(first, len(labels)), _by_seed(second, len(labels))
    documents = first.shape[1]
    if first.shape[1:] != second.shape[1:] or documents < 2:
        raise InputError(f"a gap needs the same two or more documents, got {tuple(first.shape)}, {tuple(second.shape)}")

    def f1(counts: Tensor) -> Tensor:  # (..., C, C) gives (...)
        scores = [score(matrix, labels, rule)["f1"] for matrix in counts.flatten(end_dim=-3)]
        return torch.tensor(scores, dtype=torch.float64).view(counts.shape[:-2])

    by_seed = [f1(system.sum(dim=1)) for system in (first, second)]
    points = float(by_seed[0].mean() - by_seed[1].mean())
    without = [f1(system.sum(dim=1, keepdim=True) - system).mean(dim=0) for system in (first, second)]  # (D,) each
    parts = [((documents - 1) * float((without[0] - without[1]).var(correction=0)), documents - 1)]
    parts += [(float(scores.var()) / len(scores), len(scores) - 1) for scores in by_seed if len(scores) > 1]
    if single := sum(len(scores) == 1 for scores in by_seed):
        if len(borrowed) < 2:
            return Gap(points, float("nan"), float("nan"))
        parts.append((single * float(torch.tensor(borrowed, dtype=torch.float64).var()), len(borrowed) - 1))
    variance = sum(part for part, _ in parts)
    if variance == 0:
        return Gap(points, points, points, float(points == 0))
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    half = float(student.ppf((1 + level) / 2, freedom)) * variance**0.5
    return Gap(points, points - half, points + half, 2 * float(student.sf(abs(points) / variance**0.5, freedom)))


def _by_seed(counts: Tensor | Sequence[Tensor], classes: int) -> Tensor:
    """(seeds, D, C, C)."""
    runs = [counts] if isinstance(counts, Tensor) and counts.ndim == 3 else list(counts)
    shapes = {tuple(getattr(run, "shape", ())) for run in runs}
    if len(shapes) != 1 or min(shapes)[1:] != (classes, classes):
        raise InputError(f"a gap needs each run's counts as (documents, {classes}, {classes}), got {sorted(shapes)}")
    return torch.stack(runs)
