"""Scores, all in percent and all computed from a confusion matrix, so that a run record is enough to redo them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from etre_core.errors import InputError
from etre_core.relations import VAGUE

__all__ = ["RULES", "confusion_matrix", "label_scores", "score"]

RULES = ("all", "vague-negative", "drop-vague")


def confusion_matrix(gold: Tensor, predicted: Tensor, classes: int) -> Tensor:
    """Counts with gold down the rows and predictions across. gold, predicted: (N,) class ids. Returns (C, C)."""
    return torch.bincount(gold * classes + predicted, minlength=classes**2).view(classes, classes)


def score(confusion: Tensor, labels: Sequence[str], rule: str) -> dict[str, float]:
    """Micro-averaged precision, recall and F1 of a (C, C) confusion matrix whose classes are `labels`.

    all:            every label counts, so all three equal accuracy (TB-Dense).
    vague-negative: precision over predictions that are not VAGUE, recall over gold pairs that are not VAGUE (MATRES).
    drop-vague:     gold VAGUE pairs are removed first, then as vague-negative.
    """
    return _percentages(*_totals(confusion, labels, rule))


def f1_of(confusions: Tensor, labels: Sequence[str], rule: str) -> Tensor:
    """The F1 of `score` for many matrices at once, whose counts may be means: (..., C, C) gives (...)."""
    correct, predicted, gold = _totals(confusions.double(), labels, rule)
    return 200 * correct / (predicted + gold).clamp_min(1e-9)


def macro_f1(confusions: Tensor, labels: Sequence[str], rule: str, unscored: Sequence[str] = ()) -> Tensor:
    """The mean F1 of the labels that occur and that count, but for the `unscored`: (..., C, C) gives (...)."""
    correct, predicted, gold = _by_label(confusions.double(), labels, rule)
    scored = torch.tensor([label not in unscored for label in labels]) & (predicted + gold > 0)
    each = 200 * correct / (predicted + gold).clamp_min(1e-9)
    return (each * scored).sum(dim=-1) / scored.sum(dim=-1).clamp_min(1)


def _totals(confusion: Tensor, labels: Sequence[str], rule: str) -> tuple[Tensor, Tensor, Tensor]:
    correct, predicted, gold = (counts.sum(dim=-1) for counts in _by_label(confusion, labels, rule))
    return correct, predicted, gold


def _by_label(confusion: Tensor, labels: Sequence[str], rule: str) -> tuple[Tensor, Tensor, Tensor]:
    """Each label's correct, predicted and gold pairs: (..., C). They are 0 for a label that the rule does not count."""
    if rule not in RULES:
        raise InputError(f"unknown scoring rule {rule!r}; choose from {', '.join(RULES)}")
    counts = torch.tensor([rule == "all" or label != VAGUE for label in labels])  # (C,)
    if rule == "drop-vague":
        confusion = confusion * counts[:, None]
    by_label = confusion.diagonal(dim1=-2, dim2=-1), confusion.sum(dim=-2), confusion.sum(dim=-1)
    correct, predicted, gold = (totals * counts for totals in by_label)
    return correct, predicted, gold


def label_scores(confusion: Tensor, labels: Sequence[str]) -> dict[str, dict[str, float]]:
    """Precision, recall and F1 of each label against the rest."""
    return {
        label: _percentages(confusion[c, c], confusion[:, c].sum(), confusion[c].sum())
        for c, label in enumerate(labels)
    }


def _percentages(correct: Tensor, predicted: Tensor, gold: Tensor) -> dict[str, float]:
    return {
        "precision": 100 * int(correct) / max(int(predicted), 1),
        "recall": 100 * int(correct) / max(int(gold), 1),
        "f1": 200 * int(correct) / max(int(predicted + gold), 1),
    }
