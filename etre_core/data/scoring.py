"""Score one file of documents against another."""

from pathlib import Path

import torch

from etre_core.data.documents import read_documents
from etre_core.errors import InputError
from etre_core.metrics import confusion_matrix, score
from etre_core.relations import INTERVAL_LABELS

__all__: list[str] = []


def score_files(gold: Path, predicted: Path, rule: str) -> dict[str, str | float]:
    """Pairs match by document and event ids. Every gold pair needs a prediction; further predictions are ignored."""
    truth, guesses = _labels(gold, check=True), _labels(predicted, check=False)
    if not truth:
        raise InputError(f"{gold}: there is no relation to score")
    own_labels = not set(truth.values()) <= {None, *INTERVAL_LABELS}
    for key in truth:
        where = "document {!r}, pair {!r} to {!r}".format(*key)
        if truth[key] is None:
            raise InputError(f"{gold}: {where} has no label")
        if guesses.get(key) is None:
            missing = sum(guesses.get(other) is None for other in truth)
            raise InputError(f"{predicted}: no prediction for {where} ({missing} of {len(truth)} gold pairs have none)")
        if guesses[key] not in INTERVAL_LABELS and not own_labels:
            raise InputError(f"{predicted}: {where} has the unknown label {guesses[key]!r}")
    names = sorted({str(labels[key]) for labels in (truth, guesses) for key in truth})
    ids = [torch.tensor([names.index(str(labels[key])) for key in truth]) for labels in (truth, guesses)]
    confusion = confusion_matrix(ids[0], ids[1], len(names))
    pairs = sum(rule != "drop-vague" or label != "VAGUE" for label in truth.values())
    return {"rule": rule, "pairs": pairs, **score(confusion, names, rule)}


def _labels(path: Path, *, check: bool) -> dict[tuple[str, str, str], str | None]:
    documents = read_documents(path, check_labels=check)
    return {(d.id, link.source, link.target): link.label for d in documents for link in d.relations}
