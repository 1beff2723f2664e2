"""Score predictions against gold documents."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate

from etre_core.awareness import awareness
from etre_core.data.corpora.catalog import CORPORA, documents_to_score
from etre_core.data.documents import Document
from etre_core.data.formats.answers import Answers, Key, reverse
from etre_core.data.formats.graphs import NO_ANSWER, Answered, broken_share
from etre_core.data.formats.links import hint
from etre_core.errors import InputError
from etre_core.metrics import label_scores, macro_f1, score
from etre_core.relations import INTERVAL_LABELS, INVERSE, VAGUE


def score_files(
    gold: str | Path,
    predicted: Path,
    rule: str | None = None,
    *,
    lenient: bool = False,
    split: str | None = None,
    matres_split: str = "tempacl",
) -> dict[str, Any]:
    """Every gold pair needs a readable answer, unless `lenient` counts it as wrong. Awareness takes in further ones."""
    name = f"./{gold}" if str(gold) in CORPORA and Path(gold).is_file() else str(gold)
    documents = documents_to_score(name, split, matres_split)
    answered, remarks = answers_to(documents, name, predicted, lenient=lenient)
    return all_scores(answered, rule or rule_of(name)) | remarks


def answers_to(
    documents: Sequence[Document], name: str, predicted: Path, *, lenient: bool, flag: str = "--missing wrong"
) -> tuple[Answered, dict[str, Any]]:
    """A file's answers to the gold pairs, and what was amiss in it. `flag` is how a user asks for `lenient`."""
    truth = gold_labels(documents, name)
    answers = Answers(predicted, documents)
    known = {*INTERVAL_LABELS, *truth.values()}
    # With labels of the user's own, one that the gold pairs lack may still be of their set, and is simply wrong.
    any_label_goes = len(known) > len(INTERVAL_LABELS) and not lenient
    inverse = INVERSE | {label: label for label in (CORPORA[name].symmetric if name in CORPORA else ())}
    guesses, missing, unreadable, conflicts = dict.fromkeys(truth, NO_ANSWER), [], [], 0
    for key in truth:
        # An answer the other way round counts with its inverse label. A label of the user's own has none.
        inverted = {
            inverse.get(label, label): place
            for label, place in answers.labels[reverse(key)].items()
            if label in inverse or label not in known
        }
        given = answers.labels[key] or inverted
        conflicts += not inverted.keys() <= given.keys()
        labels, places = list(given), list(given.values())
        if not labels:
            missing.append(key)
        elif len(labels) > 1:
            unreadable.append(f"{places[1]}: both {labels[0]!r:.60} and {labels[1]!r:.60} are given for {_named(key)}")
        elif labels[0] in known or any_label_goes:
            guesses[key] = labels[0]
        else:
            unreadable.append(f"{places[0]}: the unknown label {labels[0]!r:.60}{hint(labels[0])} for {_named(key)}")

    faults = [*answers.faults, *unreadable]
    clue = f" {answers.strays[0]}, which the gold labels lack." if answers.strays else ""
    if faults and not lenient:
        raise InputError(f"{faults[0]}; {flag} counts what cannot be read as wrong")
    if missing and not lenient:
        raise InputError(
            f"{predicted}: no prediction for {_named(missing[0])} ({len(missing)} of {len(truth)} gold pairs have "
            f"none); {flag} counts them as wrong.{clue}"
        )
    notes = []
    if missing:
        notes.append(f"No answer for {len(missing)} of {len(truth)} gold pairs, which count as wrong.{clue}")
    if faults:
        notes.append(f"Unreadable answers: {len(faults)}, whose pairs count as wrong. The first: {faults[0]}")
    if conflicts:
        notes.append(f"Pairs with another answer the other way round: {conflicts}. The one in the gold order counts.")
    if others := sorted(set(guesses.values()) - known - {NO_ANSWER}):
        notes.append(f"Labels that no gold pair has, and that count as wrong: {', '.join(others):.200}.")
    further = {
        key: label
        for key, given in answers.labels.items()
        for label in given
        if key not in truth and reverse(key) not in truth and key[1] != key[2] and len(given) == 1 and label in known
    }
    remarks = {"missing": len(missing), "unreadable": len(unreadable), "notes": notes}
    return Answered(truth, guesses, further), remarks


def rule_of(name: str) -> str:
    return CORPORA[name].rule if name in CORPORA else "all"


def gold_labels(documents: Sequence[Document], name: str) -> dict[Key, str]:
    truth = {(d.id, link.source, link.target): link.label or "" for d in documents for link in d.relations}
    if not truth:
        raise InputError(f"{name}: there is no relation to score")
    if unlabelled := [key for key, label in truth.items() if not label]:
        raise InputError(f"{name}: {_named(unlabelled[0])} has no label")
    return truth


def all_scores(answered: Answered, rule: str) -> dict[str, Any]:
    """Those of the pairs, and those of the graphs, which no rule affects."""
    scores = scores_of(list(answered.gold.values()), list(answered.answers.values()), rule)
    aware = awareness(answered.awareness_counts().sum(dim=0))
    broken, triangles = counts = answered.triangle_counts().sum(dim=0)
    return scores | {
        "awareness": {name: float(value) for name, value in aware.items()},
        "transitivity": {"triangles": int(triangles), "broken": int(broken), "share": float(broken_share(counts))},
    }


def scores_of(gold: Sequence[str], predicted: Sequence[str], rule: str) -> dict[str, Any]:
    """The rule's scores, and under `labels` those of each label against the rest."""
    kept = [pair for pair in zip(gold, predicted, strict=True) if rule != "drop-vague" or pair[0] != VAGUE]
    counts, sizes = Counter(kept), Counter(label for label, _ in kept)
    found = set().union(*kept)
    names = [*INTERVAL_LABELS, *sorted(found.difference(INTERVAL_LABELS))]
    confusion = torch.tensor([[counts[row, column] for column in names] for row in names])
    scores = label_scores(confusion, names)
    each = {label: scores[label] | {"pairs": sizes[label]} for label in names if label in found - {NO_ANSWER}}
    macro = float(macro_f1(confusion, names, rule, unscored=[NO_ANSWER]))
    return {"rule": rule, "pairs": len(kept), **score(confusion, names, rule), "macro_f1": macro, "labels": each}


def as_text(scores: dict[str, Any]) -> str:
    line = "precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f} ({pairs} pairs, rule: {rule})".format(**scores)
    rows = [(label, *values.values()) for label, values in scores["labels"].items()]
    table = tabulate(rows, ["label", "precision", "recall", "F1", "gold pairs"], floatfmt=".2f")
    more = [
        f"macro-F1 {scores['macro_f1']:.2f}",
        "temporal awareness: precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f}".format(**scores["awareness"]),
        "triangles that break transitivity: {broken} of {triangles} ({share:.2f}%)".format(**scores["transitivity"]),
    ]
    return "\n".join([line, *scores["notes"], "", table, "", *more])


def _named(key: Key) -> str:
    return "document {!r}, pair {!r} to {!r}".format(*key)
