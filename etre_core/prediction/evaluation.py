"""`etre evaluate`: a saved model's score on a corpus, with what a reader must know to trust it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from etre_core.data import Document, pairs_of
from etre_core.data.corpora.catalog import CORPORA, Corpus, documents_to_score, load_corpus
from etre_core.data.formats.graphs import Answered
from etre_core.data.formats.scoring import all_scores, gold_labels, rule_of, scores_of
from etre_core.data.shares import corpus_for
from etre_core.encoders.cards import model_folder, read_card
from etre_core.errors import InputError
from etre_core.metrics import confusion_matrix, score
from etre_core.prediction.predictor import Predictor
from etre_core.relations import INVERSE, START_POINTS, standard
from etre_core.settings import ANY_SHARES, validated
from etre_core.support.progress import say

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
    documents = held_out or documents_to_score(name, split, matres_split)
    documents = [document for document in documents if document.relations]
    truth = gold_labels(documents, name)
    is_own = held_out or (name in CORPORA and CORPORA[name].title == predictor.card["data"])
    gold, rule = list(truth.values()), rule or (predictor.card["rule"] if is_own else rule_of(name))
    scores_of(gold, gold, rule)  # refuses an unknown rule before the long work
    theirs = CORPORA[name].labels if name in CORPORA else {*gold, *(INVERSE.get(label, label) for label in gold)}
    mapping, notes = _mapping(predictor.model.labels, theirs, name)

    predicted = [str(pair.label) for pair in pairs_of(predictor.predict(documents))]
    renamed = _renamed(gold, mapping["gold"]), _renamed(predicted, mapping["model"])
    scores = all_scores(Answered(*(dict(zip(truth, labels, strict=True)) for labels in renamed)), rule)
    if START_POINTS.keys() & {*mapping["gold"], *mapping["model"]}:
        unmapped = scores_of(gold, list(map(standard, predicted)), rule)
        notes.append(f"Without that mapping, F1 is {unmapped['f1']:.2f}.")

    overlap = {use: sum(document.text_hash in hashes for document in documents) for use, hashes in seen.items()}
    for use, count in overlap.items():
        if count:
            notes.append(f"The model {USES[use].format(f'{count} of the {len(documents)}')}.")
    if not seen:
        notes.append("It is unknown whether the model was trained on these documents: it does not list its own.")
    return scores | {
        "missing": 0,
        "unreadable": 0,
        "documents": len(documents),
        "mapping": mapping,
        "overlap": overlap or None,
        "notes": [f"Documents scored: {len(documents)}.", *notes],
    }


def scored(corpus: Corpus, predictions: Callable[[str], Tensor]) -> dict[str, Any]:
    """A run's scores, confusions and predictions. `predictions` gives a split's (N,) class ids."""
    labels = corpus.labels
    record: dict[str, Any] = {"scores": {}, "confusions": {}}
    for split in ("dev", "test"):
        documents, predicted = corpus.splits[split], predictions(split)
        matrices = {}
        for document, part in zip(documents, predicted.split([len(d.relations) for d in documents]), strict=True):
            gold = part.new_tensor([labels.index(link.label) for link in document.relations])
            matrices[document.id] = confusion_matrix(gold, part, len(labels)).tolist()
        record["scores"][split] = score(torch.tensor(list(matrices.values())).sum(dim=0), labels, corpus.rule)
        record["confusions"][split] = matrices
        record[f"{split}_predictions"] = [labels[label] for label in predicted.tolist()]
    return record


def hashes_of(corpus: Corpus, unlabelled: Iterable[Document] = ()) -> dict[str, list[str]]:
    """For a model's card. The tagger learns from all training documents, whatever share of their pairs is labelled."""
    uses = {"train": corpus.train, "dev": corpus.dev, "unlabelled": unlabelled}
    return {use: sorted({document.text_hash for document in documents}) for use, documents in uses.items()}


def learnt_before(start: str | None) -> set[str]:
    """The hashes of the documents whose labels the model that training starts from has learnt."""
    seen = read_card(model_folder(start)).get("documents", {}) if start else {}
    return {*seen.get("train", ()), *seen.get("other", ())}


def warn_of_start(start: str | None, corpus: Corpus) -> None:
    """Say so if the model that training starts from has learnt from the dev or test documents."""
    seen = learnt_before(start)
    for split in ("dev", "test"):
        if count := sum(document.text_hash in seen for document in corpus.splits[split]):
            say(f"{start} has learnt from {count} of the {split} documents, so the {split} score will be too high")


def _renamed(labels: Iterable[str], names: dict[str, str]) -> list[str]:
    return [names.get(label, label) for label in labels]


def _seen(card: dict[str, Any]) -> dict[str, list[str]]:
    """The hashes of the documents that a model has seen, by their use. Empty if that is unknown."""
    if "documents" in card:
        return card["documents"]
    for name, about in CORPORA.items():  # an older card has no hashes, but may have the title of a built-in corpus
        if about.title == card["data"] and list(about.labels) == card["labels"]:
            with suppress(InputError):  # the corpus cannot be fetched
                return hashes_of(corpus_for(validated(card["settings"] | {"corpus": name} | ANY_SHARES, "model")))
    return {}


def _held_out(card: dict[str, Any], name: str, split: str, seen: dict[str, list[str]]) -> Sequence[Document]:
    """If this is the model's own corpus, the split as training had it, even where the files give no splits."""
    if name not in CORPORA and Path(name).resolve().name == card["data"]:
        with suppress(InputError):
            corpus = load_corpus(name, split_seed=card["settings"]["split_seed"])
            hashes = {document.text_hash for document in (*corpus.train, *corpus.dev)}
            if not seen or hashes == {*seen["train"], *seen["dev"]}:
                return corpus.splits[split]
    return ()


def _mapping(labels: Sequence[str], gold: Iterable[str], name: str) -> tuple[dict[str, dict[str, str]], list[str]]:
    """How to rename the model's labels and the gold ones, and notes on that.

    If only one side has INCLUDES or IS_INCLUDED, they are mapped to start points.
    """
    mapping = {"model": {label: standard(label) for label in labels if standard(label) != label}, "gold": {}}
    notes = [f"The model's label {old} is read as {new}." for old, new in mapping["model"].items()]
    ours, theirs = set(map(standard, labels)), set(gold)
    if not ours & theirs:
        raise InputError(
            f"{name}: the model's labels are {', '.join(sorted(ours))}, and the corpus has none of them, "
            f"but {', '.join(sorted(theirs))}"
        )
    if ours == theirs:
        return mapping, notes
    note = "The label sets differ."
    for side, own, other in (("model", labels, theirs), ("gold", sorted(theirs), ours)):
        starts = {label: START_POINTS[standard(label)] for label in own if standard(label) in START_POINTS}
        if starts and "BEFORE" in other and other.isdisjoint(START_POINTS):
            mapping[side] |= starts
            note += (
                f" Start points are compared: the {side} labels INCLUDES and IS_INCLUDED are mapped to BEFORE and "
                "AFTER, so the score is not comparable with one on the labels as they are."
            )
    ours, theirs = set(_renamed(labels, mapping["model"])), set(_renamed(theirs, mapping["gold"]))
    if only := ", ".join(sorted(theirs - ours)):
        note += f" The model cannot say {only}: nothing is mapped to that, and such pairs are wrong."
    if only := ", ".join(sorted(ours - theirs)):
        note += f" The corpus has no {only}: that is mapped to nothing, and such answers are wrong."
    return mapping, [*notes, note]
