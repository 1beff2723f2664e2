"""Which pseudo-labelled pairs a student learns from (UAST Eq. 6 and 7), and how much each counts (Eq. 9).

A sampler or a weighting of one's own is any function with the signature of `Sampler` or `Weighting`.
"""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from etre_core.errors import InputError
from etre_core.uncertainty import Estimate

__all__ = [
    "SAMPLERS",
    "Sampler",
    "Weighting",
    "easy_by_class",
    "easy_probabilities",
    "hard_probabilities",
    "sample",
    "uncertainty_weights",
    "weighting",
]

Sampler = Callable[[Estimate, int, Generator], Tensor]  # (pool, size, generator) -> (size,) places in the pool
Weighting = Callable[[Estimate], Tensor]  # the selected pairs -> (S,) weights


def easy_probabilities(bald: Tensor) -> Tensor:
    """Eq. 6: p ∝ 1 - BALD. Our choice: BALD can exceed 1, so 1 - BALD is clipped at 0. (N,) gives (N,)."""
    return _normalised((1 - bald).clamp_min(0))


def hard_probabilities(bald: Tensor) -> Tensor:
    """Eq. 7: p ∝ BALD. (N,) gives (N,)."""
    return _normalised(bald)


def sample(probabilities: Tensor, size: int, generator: Generator) -> Tensor:
    """Draw `size` places without replacement. Those with probability 0 come last, in random order. Returns (size,)."""
    if not 1 <= size <= len(probabilities):
        raise InputError(f"cannot select {size} of {len(probabilities)} pairs")
    return torch.multinomial(probabilities.cpu().double().clamp_min(1e-200), size, generator=generator)


def easy_by_class(pool: Estimate, size: int, generator: Generator) -> Tensor:
    """UST's sampling (Mukherjee and Awadallah, 2020): Eq. 6 within each predicted class, equally many from each.

    A class with too few pairs is drawn with replacement. Our choice: one that is never predicted gets no share.
    """
    classes = pool.label.unique()
    chosen = []
    for number, label in enumerate(classes):
        members = (pool.label == label).nonzero().squeeze(1)
        share = len(range(number, size, len(classes)))  # the first classes take the remainder
        probabilities = easy_probabilities(pool.bald[members])
        if share > len(members):
            chosen.append(members[torch.multinomial(probabilities, share, replacement=True, generator=generator)])
        elif share:
            chosen.append(members[sample(probabilities, share, generator)])
    return torch.cat(chosen)


def uncertainty_weights(variance: Tensor, *, floor: float = 1e-8) -> Tensor:
    """Eq. 9's factor, log(1 / Var(y)). Our choice: the floor keeps it finite at zero variance. (S,) gives (S,)."""
    return -variance.clamp_min(floor).log()


# The rows of the paper's Table 4, and UST's sampling.
SAMPLERS: dict[str, Sampler] = {
    "random": lambda pool, size, generator: sample(torch.ones_like(pool.bald), size, generator),
    "probability": lambda pool, size, _: pool.probability.argsort(descending=True, stable=True)[:size],
    "hard": lambda pool, size, generator: sample(hard_probabilities(pool.bald), size, generator),
    "easy": lambda pool, size, generator: sample(easy_probabilities(pool.bald), size, generator),
    "easy-by-class": easy_by_class,
}


def weighting(name: str, *, floor: float = 1e-8) -> Weighting:
    """The rows of the paper's Table 5, and our `scaled`: Eq. 9's weights with mean 1, to keep the terms' balance."""

    def uncertainty(selected: Estimate) -> Tensor:
        return uncertainty_weights(selected.variance, floor=floor)

    weightings: dict[str, Weighting] = {
        "mean": lambda selected: torch.ones_like(selected.probability),
        "probability": lambda selected: selected.probability,
        "uncertainty": uncertainty,
        "scaled": lambda selected: uncertainty(selected) / uncertainty(selected).mean(),
    }
    if name not in weightings:
        raise InputError(f"unknown weighting {name!r}; choose from {', '.join(weightings)}")
    return weightings[name]


def _normalised(scores: Tensor) -> Tensor:
    """Scores as probabilities; uniform when all are zero."""
    return scores / scores.sum() if scores.sum() > 0 else torch.full_like(scores, 1 / len(scores))
