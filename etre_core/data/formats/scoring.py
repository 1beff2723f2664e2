"""Score predictions against gold documents."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate

from etre_core.data.corpora.catalog import CORPORA, documents_to_score
from etre_core.data.documents import Document
from etre_core.data.formats.answers import Item, Key, Stray, read_answers
from etre_core.data.formats.labels import hint
from etre_core.errors import InputError
from etre_core.metrics import confusion_matrix, label_scores, score
from etre_core.relations import INTERVAL_LABELS, INVERSE, VAGUE

NO_ANSWER = ""  # a class of its own. Unlike VAGUE, it lowers precision under every rule, so silence never pays.


def score_files(
    gold: str | Path,
    predicted: Path,
    rule: str | None = None,
    *,
    lenient: bool = False,
    split: str | None = None,
    matres_split: str = "tempacl",
) -> dict[str, Any]:
    """Every gold pair needs a readable answer, unless `lenient` counts it as wrong. Further answers are ignored."""
    name = f"./{gold}" if str(gold) in CORPORA and Path(gold).is_file() else str(gold)
    truth, guesses, remarks = answers_to(
        documents_to_score(name, split, matres_split), name, predicted, lenient=lenient
    )
    return scores_of(list(truth.values()), guesses, rule or rule_of(name)) | remarks


def answers_to(
    documents: Sequence[Document], name: str, predicted: Path, *, lenient: bool, flag: str = "--missing wrong"
) -> tuple[dict[Key, str], list[str], dict[str, Any]]:
    """The gold labels, a file's answer to each, and what was amiss in it. `flag` is how a user asks for `lenient`."""
    truth = gold_labels(documents, name)
    answers, strays, faults = _gather(read_answers(predicted, documents))
    known = {*INTERVAL_LABELS, *truth.values()}
    guesses, lacking, unreadable = [], list[Key](), 0
    for key in truth:
        given = answers.get(key) or _turned(key, answers, known)
        if not given:
            lacking.append(key)
        elif fault := _fault(given, known, own_labels=len(known) > len(INTERVAL_LABELS) and not lenient):
            unreadable, given = unreadable + 1, {}
            faults.append(f"{fault} for {_named(key)}")
        guesses.append(next(iter(given), NO_ANSWER))
    if faults and not lenient:
        raise InputError(f"{faults[0]}; {flag} counts what cannot be read as wrong")
    clue = "".join(f" {stray.place} is about {stray.about}, which the gold labels lack." for stray in strays[:1])
    if lacking and not lenient:
        raise InputError(
            f"{predicted}: no prediction for {_named(lacking[0])} ({len(lacking)} of {len(truth)} gold pairs have "
            f"none); {flag} counts them as wrong.{clue}"
        )
    notes = [f"No answer for {len(lacking)} of {len(truth)} gold pairs, which count as wrong.{clue}"] * bool(lacking)
    notes += [f"Unreadable answers: {len(faults)}, whose pairs count as wrong. The first: {f}" for f in faults[:1]]
    if both := sum(key in answers and not _turned(key, answers, known).keys() <= answers[key].keys() for key in truth):
        notes.append(f"Pairs with another answer the other way round: {both}. The one in the gold order counts.")
    if others := sorted(set(guesses) - known - {NO_ANSWER}):
        notes.append(f"Labels that no gold pair has, and that count as wrong: {', '.join(others):.200}.")
    return truth, guesses, {"missing": len(lacking), "unreadable": unreadable, "notes": notes}


def rule_of(name: str) -> str:
    return CORPORA[name].rule if name in CORPORA else "all"


def gold_labels(documents: Sequence[Document], name: str) -> dict[Key, str]:
    truth = {(d.id, link.source, link.target): link.label or "" for d in documents for link in d.relations}
    if not truth:
        raise InputError(f"{name}: there is no relation to score")
    if unlabelled := [key for key, label in truth.items() if not label]:
        raise InputError(f"{name}: {_named(unlabelled[0])} has no label")
    return truth


def scores_of(gold: Sequence[str], predicted: Sequence[str], rule: str) -> dict[str, Any]:
    """The rule's scores, and under `labels` those of each label against the rest."""
    kept = [pair for pair in zip(gold, predicted, strict=True) if rule != "drop-vague" or pair[0] != VAGUE]
    found = {label for pair in kept for label in pair}
    names = [*(label for label in INTERVAL_LABELS if label in found), *sorted(found - set(INTERVAL_LABELS))]
    ids = torch.tensor([[names.index(label) for label in pair] for pair in kept], dtype=torch.long).view(-1, 2)
    confusion, counts = confusion_matrix(ids[:, 0], ids[:, 1], len(names)), Counter(label for label, _ in kept)
    each = {label: values | {"pairs": counts[label]} for label, values in label_scores(confusion, names).items()}
    each.pop(NO_ANSWER, None)
    overall = score(confusion, names, rule) if kept else dict.fromkeys(("precision", "recall", "f1"), 0.0)
    return {"rule": rule, "pairs": len(kept), **overall, "labels": each}


def as_text(scores: dict[str, Any]) -> str:
    line = "precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f} ({pairs} pairs, rule: {rule})".format(**scores)
    rows = [(label, *values.values()) for label, values in scores["labels"].items()]
    table = tabulate(rows, ["label", "precision", "recall", "F1", "gold pairs"], floatfmt=".2f")
    return "\n".join([line, *scores["notes"], "", table])


def _gather(items: Iterable[Item]) -> tuple[dict[Key, dict[str, str]], list[Stray], list[str]]:
    """Each pair's labels, with the place of each; the strays; and the faults of what could not be read."""
    answers, strays, faults = dict[Key, dict[str, str]](), [], []
    for item in items:
        if isinstance(item, InputError):
            faults.append(str(item))
        elif isinstance(item, Stray):
            strays.append(item)
        elif item.label:
            answers.setdefault(item.key, {})[item.label] = item.place
    return answers, strays, faults


def _turned(key: Key, answers: dict[Key, dict[str, str]], known: set[str]) -> dict[str, str]:
    """The inverse of the answers for the pair the other way round. A label of the user's own has none."""
    given = answers.get((key[0], key[2], key[1]), {})
    return {INVERSE.get(label, label): at for label, at in given.items() if label in INVERSE or label not in known}


def _fault(given: dict[str, str], known: set[str], *, own_labels: bool) -> str | None:
    """With labels of the user's own, one that the gold pairs lack may still be of their set, and is simply wrong."""
    (label, place), *others = given.items()
    if others:
        return f"{others[0][1]}: both {label!r:.60} and {others[0][0]!r:.60} are given"
    return None if label in known or own_labels else f"{place}: the unknown label {label!r:.60}{hint(label)}"


def _named(key: Key) -> str:
    return "document {!r}, pair {!r} to {!r}".format(*key)
