"""How good and how fast the timelines of `news` are, for notebook 10. The scores are counts, with no corpus text."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from etre_core.data import Document, read_tdg
from etre_core.data.documents import checked
from etre_core.encoders.cards import NEWS, model_folder, read_card
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.batch.processes import in_new_process
from etre_core.experiments.store import Record, Store
from etre_core.experiments.studies.example_model import ExampleModel
from etre_core.experiments.studies.timeline_measures import measure_scores
from etre_core.experiments.tables import Tables
from etre_core.prediction import Predictor, load_model
from etre_core.prediction.timelines.days import as_day
from etre_core.support.files import digest
from etre_core.support.measuring import describe, peak_mb

VERSION = 2  # of the timeline's rules; part of the records' names
WORDS = (5_000, 50_000)
KEYS = ("text", "id", "date", "events", "relations")  # of a text that a notebook gives


def documents_from(texts: object) -> list[Document]:
    """A notebook's `texts`. One without an `id` is named by its number."""
    if not isinstance(texts, Sequence):
        raise InputError(f"texts: should be a text or a list of texts, got {texts!r:.60}")
    documents = []
    for number, text in enumerate(texts, 1):
        place = f"texts, item {number}"
        if not isinstance(text, str | Mapping):
            raise InputError(f"{place}: should be a string, or a dictionary with the key 'text', got {text!r:.60}")
        given = {"text": text} if isinstance(text, str) else text
        values = {"id": str(number), **given}
        if unknown := [key for key in values if key not in KEYS]:
            advice = did_you_mean(unknown[0], KEYS) or f"; the keys are {', '.join(KEYS)}"
            raise InputError(f"{place}: unknown key {unknown[0]!r}{advice}")
        date = values.get("date")
        if not isinstance(date, str | None):
            raise InputError(f"{place}: date should be a string such as '2024-03-15', got {date!r:.60}")
        if date:
            as_day(date, f"{place}, date")
        documents.append(checked(Document, values, place))
    return documents


def timeline_records(tables: Tables, documents: Sequence[Document], private: Store | None) -> dict[str, Record | None]:
    """The records `texts`, `scores` and `lengths`: from the store, or measured now if the profile asks for that.

    They are of the model `news`. A synthetic profile uses its example model instead, and reads no real corpus.
    A user's own texts always go through `news`, and their record goes to the `private` store.
    """
    example, real = ExampleModel(tables), not tables.profile.synthetic
    may_measure = tables.trains and tables.wants("saved_model", example.corpus)

    def study(kind: str, folder: Path | None, store: Store, measure: Callable[[], Record]) -> Record | None:
        model = read_card(folder)["files"] if folder else example.name
        name = f"timelines-{digest([VERSION, model])}-{kind}"
        return tables.store.study(name, None) or store.study(name, measure if may_measure else None)

    def load(folder: Path | None) -> Predictor:
        return load_model(folder, device=example.device) if folder else example.predictor

    for_scores = NEWS if real else None  # a model's folder, or None for the example model
    for_texts = model_folder("news") if private else for_scores
    texts = digest([document.model_dump() for document in documents])
    # First, while this process has nothing on a GPU that would keep the timing's own processes off it.
    lengths = study("lengths", NEWS, tables.store, lambda: _time_lengths(example.device)) if real else None
    return {
        "texts": study(texts, for_texts, private or tables.store, lambda: _timelines(load(for_texts), documents)),
        "scores": study("scores", for_scores, tables.store, lambda: measure_scores(load(for_scores), real)),
        "lengths": lengths,
    }


def _timelines(predictor: Predictor, documents: Sequence[Document]) -> Record:
    return {"documents": [predictor.timeline(d).document.model_dump(exclude_unset=True) for d in documents]}


def _time_lengths(device: str) -> Record:
    return {"lengths": [in_new_process(_time_timeline, device, words) for words in WORDS]}


def _time_timeline(device: str, words: int) -> dict[str, Any]:
    """Time the timeline of one document of at least so many words: TDG's articles, laid end to end."""
    predictor, text = load_model(NEWS, device=device), ""
    for document in read_tdg()["train"]:
        if len(text.split()) < words:
            text += f"{document.text}\n\n"
    predictor.timeline("It rained yesterday before it snowed.", date="2020-01-01")  # warms up
    started = time.perf_counter()
    timeline = predictor.timeline(text, date="2020-01-01")
    return {
        "words": len(text.split()),
        "events": len(timeline.events),
        "seconds": time.perf_counter() - started,
        "peak_mb": peak_mb(predictor.model.device),
        "hardware": describe(predictor.model.device),
    }
