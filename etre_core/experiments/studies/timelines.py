"""How good and how fast the timelines of `news` are, for notebook 10. The scores are counts, with no corpus text."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from etre_core.data import Document, read_tdg
from etre_core.data.documents import checked
from etre_core.encoders.cards import NEWS, model_folder, read_card
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.batch.processes import in_new_process
from etre_core.experiments.grids import Grids
from etre_core.experiments.store import Record, Store
from etre_core.experiments.studies.showcase import Showcase
from etre_core.experiments.studies.timeline_measures import measure_scores
from etre_core.prediction import Predictor, load_model
from etre_core.prediction.timelines.days import as_day
from etre_core.support.files import digest
from etre_core.support.hardware import describe, peak_mb

VERSION = 2  # of the timeline's rules; part of the records' names
WORDS = (5_000, 50_000)
KEYS = ("text", "id", "date", "events", "relations")  # of a text that a notebook gives

Text = str | Mapping[str, Any]


def documents_from(texts: object) -> list[Document]:
    """A notebook's `texts`. One without an `id` is named by its number."""
    if not isinstance(texts, Sequence):
        raise InputError(f"texts: should be a text or a list of texts, got {texts!r:.60}")
    documents = []
    for number, text in enumerate(texts, 1):
        place = f"texts, item {number}"
        if not isinstance(text, str | Mapping):
            raise InputError(f"{place}: should be a string, or a dictionary with the key 'text', got {text!r:.60}")
        values = {"id": str(number)} | ({"text": text} if isinstance(text, str) else dict(text))
        if unknown := [key for key in values if key not in KEYS]:
            advice = did_you_mean(unknown[0], KEYS) or f"; the keys are {', '.join(KEYS)}"
            raise InputError(f"{place}: unknown key {unknown[0]!r}{advice}")
        if not isinstance(values.get("date"), str | None):
            raise InputError(f"{place}: date should be a string such as '2024-03-15', got {values['date']!r:.60}")
        if values.get("date"):
            as_day(values["date"], f"{place}, date")
        documents.append(checked(Document, values, place))
    return documents


def timeline_records(grids: Grids, documents: Sequence[Document], private: Store | None) -> dict[str, Record | None]:
    """One's own texts come with a `private` store, and always go through `news`.

    For the rest, a synthetic profile has a small model of its own, and reads no real corpus.
    """
    showcase, real = Showcase(grids), not grids.profile.synthetic
    load = cache(partial(load_model, device=showcase.device))

    def record(kind: str, measure: Callable[[Predictor], Record], folder: Path | None, store: Store) -> Record | None:
        name = f"timelines-{digest([VERSION, read_card(folder)['files'] if folder else showcase.name])}-{kind}"

        def measured() -> Record:
            return measure(load(folder) if folder else showcase.model)

        return grids.store.study(name, None) or store.study(name, measured if showcase.wanted else None)

    def of_texts(model: Predictor) -> Record:
        return {"documents": [model.timeline(d).document.model_dump(exclude_unset=True) for d in documents]}

    scored = NEWS if real else None
    texts = digest([document.model_dump() for document in documents])
    return {
        "texts": record(texts, of_texts, model_folder("news") if private else scored, private or grids.store),
        "scores": record("scores", partial(measure_scores, real=real), scored, grids.store),
        "lengths": record("lengths", lambda _: measure_lengths(showcase.device), NEWS, grids.store) if real else None,
    }


def measure_lengths(device: str) -> Record:
    """Each length in a process of its own. The text is TDG's articles, laid end to end as one document."""
    return {"lengths": [in_new_process(_timed, device, words) for words in WORDS]}


def _timed(device: str, words: int) -> dict[str, Any]:
    predictor, text = load_model(NEWS, device=device), ""
    for document in read_tdg()["train"]:
        text += f"{document.text}\n\n" * (len(text.split()) < words)
    predictor.timeline("It rained yesterday before it snowed.", date="2020-01-01")  # warms up
    started = time.perf_counter()
    timeline = predictor.timeline(text, date="2020-01-01")
    facts = {"words": len(text.split()), "events": len(timeline.events), "seconds": time.perf_counter() - started}
    return facts | {"peak_mb": peak_mb(predictor.model.device), "hardware": describe(predictor.model.device)}
