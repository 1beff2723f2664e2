"""UAST's uncertainty estimation (its Eq. 1 to 5), as plain functions of T passes with dropout on.

Throughout, `passes` is (T, N, C): each pass's class probabilities for N pairs. Results are float64, on the CPU,
because a variance or a BALD is a small difference of large terms.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.errors import InputError

__all__ = ["Estimate", "bald", "entropy", "estimate", "expectation", "variance", "vote"]


def vote(passes: Tensor) -> Tensor:
    """Eq. 1: the class that most passes give. Our choice: a tie goes to the higher mean probability. Returns (N,)."""
    votes = F.one_hot(_precise(passes).argmax(dim=2), passes.shape[2]).sum(dim=0)  # (N, C)
    return (votes + expectation(passes) / 2).argmax(dim=1)  # half a probability never outweighs a vote


def variance(passes: Tensor) -> Tensor:
    """Eq. 2: mean(p²) - E(y)² for each class, computed about the mean so that it is never negative. Returns (N, C)."""
    return (_precise(passes) - expectation(passes)).square().mean(dim=0)


def expectation(passes: Tensor) -> Tensor:
    """Eq. 3: the mean probabilities. Returns (N, C)."""
    return _precise(passes).mean(dim=0)


def entropy(probabilities: Tensor) -> Tensor:
    """The H of Eq. 4: -Σ p log p over the last dimension, in nats, with 0 log 0 = 0."""
    return torch.special.entr(probabilities).sum(dim=-1)


def bald(passes: Tensor) -> Tensor:
    """Eq. 4 and 5: the entropy of the mean less the mean of the entropies, from 0 to log C. Returns (N,)."""
    return (entropy(expectation(passes)) - entropy(_precise(passes)).mean(dim=0)).clamp_min(0)


@dataclass(frozen=True)
class Estimate:
    """What a sampler or a weighting is told about the pool. Each field is (N,)."""

    label: Tensor  # the pseudo-label, by Eq. 1
    probability: Tensor  # Eq. 3, for the pseudo-label's class
    variance: Tensor  # Eq. 2, for the pseudo-label's class
    bald: Tensor  # Eq. 5

    def __getitem__(self, places: Tensor) -> "Estimate":
        return Estimate(self.label[places], self.probability[places], self.variance[places], self.bald[places])


def estimate(passes: Tensor) -> Estimate:
    label = vote(passes)
    if len(passes) < 2:
        raise InputError(f"passes: uncertainty needs at least two passes, got {len(passes)}")
    pairs = torch.arange(len(label))
    return Estimate(label, expectation(passes)[pairs, label], variance(passes)[pairs, label], bald(passes))


def _precise(passes: Tensor) -> Tensor:
    if passes.ndim != 3 or 0 in passes.shape:
        raise InputError(f"passes: expected a shape of (passes, pairs, classes), none empty, got {tuple(passes.shape)}")
    return passes.cpu().double()  # in this order: Apple's MPS has no float64
