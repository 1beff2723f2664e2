"""`etre evaluate`: a saved model's score on a corpus, with what a reader must know to trust it."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from etre_core.data.corpora.catalog import CORPORA, Corpus, documents_to_score, load_corpus
from etre_core.data.documents import Document, pairs_of
from etre_core.data.formats.scoring import gold_labels, rule_of, scores_of
from etre_core.data.shares import corpus_for
from etre_core.encoders.cards import model_folder, read_card
from etre_core.errors import InputError
from etre_core.metrics import confusion_matrix, score
from etre_core.prediction.predictor import Predictor
from etre_core.relations import INVERSE, START_POINTS, standard
from etre_core.settings import ANY_SHARES, validated
from etre_core.support.progress import say

__all__ = ["evaluate"]

USES = {
    "train": "was trained on {} documents that it is scored on, so this score is too high",
    "dev": "had its epoch chosen on {} documents that it is scored on, so this score may be too high",
    "other": "learnt from {} documents that it is scored on, as part of another corpus, so this score is too high",
    "unlabelled": "was trained on the text of {} documents that it is scored on, without their labels",
}


def evaluate(
    predictor: Predictor,
    source: str | Path,
    *,
    rule: str | None = None,
    split: str | None = None,
    matres_split: str = "tempacl",
) -> dict[str, Any]:
    """The scores of `etre score`, with the corpus's own events and pairs given to the model.

    `mapping` and `overlap` tell of label sets that differ and of documents that the model has seen; `notes` in words.
    """
    name, seen = str(source), _seen(predictor.card)
    held_out = _held_out(predictor.card, name, split or "test", seen)
    documents = [d for d in held_out or documents_to_score(name, split, matres_split) if d.relations]
    gold, rule = list(gold_labels(documents, name).values()), rule or rule_of(name)
    scores_of(gold, gold, rule)  # refuses an unknown rule before the long work
    theirs = CORPORA[name].labels if name in CORPORA else {*gold, *(INVERSE.get(label, label) for label in gold)}
    mapping, notes = _mapping(predictor.model.labels, theirs, name)

    said = [str(link.label) for document in predictor.predict(documents) for link in document.relations]
    scores = scores_of(_renamed(gold, mapping["gold"]), _renamed(said, mapping["model"]), rule)
    if START_POINTS.keys() & {*mapping["gold"], *mapping["model"]}:
        notes.append(f"Without that mapping, F1 is {scores_of(gold, list(map(standard, said)), rule)['f1']:.2f}.")

    overlap = {use: sum(d.text_hash in seen[use] for d in documents) for use in seen} if seen else None
    if overlap is None:
        notes.append("It is unknown whether the model was trained on these documents: it does not list its own.")
    for use, count in (overlap or {}).items():
        notes += [f"The model {USES[use].format(f'{count} of the {len(documents)}')}."] * bool(count)
    facts = {"documents": len(documents), "mapping": mapping, "overlap": overlap}
    return scores | {"missing": 0, "unreadable": 0, **facts, "notes": [f"Documents scored: {len(documents)}.", *notes]}


def scored(corpus: Corpus, predictions: Callable[[str], Tensor]) -> dict[str, Any]:
    """A run's scores, confusions and predictions. `predictions` gives a split's (N,) class ids."""
    classes, scores, confusions, names = len(corpus.labels), {}, {}, {}
    for split in ("dev", "test"):
        documents = corpus.splits[split]
        pairs, sizes = pairs_of(documents), [len(document.relations) for document in documents]
        gold, predicted = torch.tensor([corpus.labels.index(pair.label) for pair in pairs]), predictions(split)
        matrices = [
            confusion_matrix(g, p, classes) for g, p in zip(gold.split(sizes), predicted.split(sizes), strict=True)
        ]
        scores[split] = score(torch.stack(matrices).sum(dim=0), corpus.labels, corpus.rule)
        confusions[split] = {document.id: matrix.tolist() for document, matrix in zip(documents, matrices, strict=True)}
        names[f"{split}_predictions"] = [corpus.labels[label] for label in predicted.tolist()]
    return {"scores": scores, "confusions": confusions, **names}


def hashes_of(corpus: Corpus, unlabelled: Iterable[Document] = ()) -> dict[str, list[str]]:
    """For a model's card. The tagger learns from all training documents, whatever share of their pairs is labelled."""
    uses = {"train": corpus.train, "dev": corpus.dev, "unlabelled": unlabelled}
    return {use: sorted({document.text_hash for document in documents}) for use, documents in uses.items()}


def learnt_before(start: str | None) -> set[str]:
    """The hashes of the documents whose labels the model that training starts from has learnt."""
    seen = read_card(model_folder(start)).get("documents", {}) if start else {}
    return {*seen.get("train", ()), *seen.get("other", ())}


def warn_of_start(start: str | None, corpus: Corpus) -> None:
    """What a saved model has learnt cannot be taken out of it."""
    seen = learnt_before(start)
    for split in ("dev", "test") if seen else ():
        if count := sum(document.text_hash in seen for document in corpus.splits[split]):
            say(f"{start} has learnt from {count} of the {split} documents, so the {split} score will be too high")


def _renamed(labels: Sequence[str], names: dict[str, str]) -> list[str]:
    return [names.get(label, label) for label in labels]


def _seen(card: dict[str, Any]) -> dict[str, set[str]] | None:
    """An older card has no hashes, but may have the title of a built-in corpus."""
    hashes = card.get("documents")
    for name, about in CORPORA.items():
        if hashes is None and (about.title, list(about.labels)) == (card["data"], card["labels"]):
            with contextlib.suppress(InputError):  # the corpus cannot be fetched
                hashes = hashes_of(corpus_for(validated(card["settings"] | {"corpus": name} | ANY_SHARES, "model")))
    return hashes and {use: set(values) for use, values in hashes.items()}


def _held_out(card: dict[str, Any], name: str, split: str, seen: dict[str, set[str]] | None) -> Sequence[Document]:
    """If this is the model's own corpus, the split as training had it, even where the files give no splits."""
    if name not in CORPORA and Path(name).resolve().name == card["data"]:
        with contextlib.suppress(InputError):
            corpus = load_corpus(name, split_seed=card["settings"]["split_seed"])
            known = {document.text_hash for document in (*corpus.train, *corpus.dev)}
            return corpus.splits[split] if seen is None or known == seen["train"] | seen["dev"] else ()
    return ()


def _mapping(labels: Sequence[str], gold: Iterable[str], name: str) -> tuple[dict[str, dict[str, str]], list[str]]:
    """How to rename the model's labels and the gold ones. If one side has no inclusions, start points are compared."""
    mapping = {"model": {label: standard(label) for label in labels if standard(label) != label}, "gold": {}}
    sides = {"model": set(map(standard, labels)), "gold": set(gold)}
    if not sides["model"] & sides["gold"]:
        lists = (", ".join(sorted(side)) for side in sides.values())
        raise InputError("{}: the model's labels are {}, and the corpus has none of them, but {}".format(name, *lists))
    notes = [f"The model's label {old} is read as {new}." for old, new in mapping["model"].items()]
    if sides["model"] != sides["gold"]:
        notes.append("The label sets differ.")
    for side, other in (("model", "gold"), ("gold", "model")):
        if START_POINTS.keys() & sides[side] and not START_POINTS.keys() & sides[other] and "BEFORE" in sides[other]:
            renamed = {label: standard(label) for label in (labels if side == "model" else sorted(sides[side]))}
            mapping[side] |= {label: START_POINTS[new] for label, new in renamed.items() if new in START_POINTS}
            sides[side] = {START_POINTS.get(label, label) for label in sides[side]}
            notes[-1] += (
                f" Start points are compared: the {side} labels INCLUDES and IS_INCLUDED are mapped to BEFORE and "
                "AFTER, so the score is not comparable with one on the labels as they are."
            )
    if only := sorted(sides["gold"] - sides["model"]):
        notes[-1] += f" The model cannot say {', '.join(only)}: nothing is mapped to that, and such pairs are wrong."
    if only := sorted(sides["model"] - sides["gold"]):
        notes[-1] += f" The corpus has no {', '.join(only)}: that is mapped to nothing, and such answers are wrong."
    return mapping, notes
