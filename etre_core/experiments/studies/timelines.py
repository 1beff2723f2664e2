"""How good and how fast the timelines of `news` are, for notebook 10. The scores are counts, with no corpus text."""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

from etre_core.data import Document, pairs_of, read_omnitemp, read_stories, read_tdg, read_timebank
from etre_core.data.documents import checked
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.grids import Grids
from etre_core.experiments.store import Record, Store
from etre_core.experiments.studies.showcase import Showcase
from etre_core.prediction import Predictor, load_model
from etre_core.support.cards import NEWS, read_card
from etre_core.support.files import digest
from etre_core.support.hardware import describe, peak_mb
from etre_core.support.processes import in_new_process
from etre_core.support.progress import say

__all__: list[str] = []

VERSION = 1  # of the timeline's rules; part of the records' names
CONFIDENCES = (0.0, 0.6, 0.7, 0.8, 0.9)  # where the bins begin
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
        documents.append(checked(Document, values, place))
    return documents


def timeline_records(grids: Grids, documents: Sequence[Document], private: Store | None) -> dict[str, Record | None]:
    """A synthetic profile has a small model of its own in the place of `news`, and reads no real corpus."""
    showcase, real = Showcase(grids), not grids.profile.synthetic
    name = digest([VERSION, read_card(NEWS)["files"] if real else showcase.name])
    model = cache(lambda: load_model(NEWS, device=showcase.device) if real else showcase.model)

    def record(kind: str, measure: Callable[[], Record], store: Store = grids.store) -> Record | None:
        study = f"timelines-{name}-{kind}"
        return grids.store.study(study, None) or store.study(study, measure if showcase.wanted else None)

    def of_texts() -> Record:
        return {"documents": [model().timeline(d).document.model_dump(exclude_unset=True) for d in documents]}

    return {
        "texts": record(digest([d.model_dump() for d in documents]), of_texts, private or grids.store),
        "scores": record("scores", lambda: measure_scores(model(), real)),
        "lengths": record("lengths", partial(measure_lengths, showcase.device)) if real else None,
    }


def measure_scores(predictor: Predictor, real: bool) -> Record:
    corpora = {"OmniTemp": read_omnitemp(), "TDG": read_tdg()} if real else {}
    corpora["stories"], orders, times = read_stories(), [], []
    for split in ("dev", "test") if real else ("dev",):
        say(f"timelines of the {split} documents")
        for corpus, splits in corpora.items():
            orders.append({"corpus": corpus, "split": split} | order_counts(predictor, splits[split]))
        if real:
            times.append({"split": split} | time_counts(predictor, read_timebank()[split]))
    return {"orders": orders, "times": times, "settings": predictor.card["settings"]}


def order_counts(predictor: Predictor, documents: Sequence[Document]) -> dict[str, Any]:
    """Of the pairs labelled BEFORE or AFTER, with the events given. A pair that shares a place is not in order."""
    counts, bins = Counter[str](), [[0, 0] for _ in CONFIDENCES]
    for document in documents:
        timeline = predictor.timeline(document.model_copy(update={"relations": ()}))
        position, confidence = (dict(timeline.events[["event", key]].values) for key in ("position", "confidence"))
        step = {event.id: number for number, event in enumerate(chain(*timeline.steps))}  # within one, as in the text
        ways = {"text": {event.id: event.start for event in document.events}, "steps": step, "timeline": position}
        for pair in (pair for pair in pairs_of([document]) if pair.label in ("BEFORE", "AFTER")):
            earlier, later = (pair.source.id, pair.target.id)[:: 1 if pair.label == "BEFORE" else -1]
            counts.update({way: int(place[earlier] < place[later]) for way, place in ways.items()})
            counts.update(pairs=1, shared=int(position[earlier] == position[later]))
            own = bins[bisect_right(CONFIDENCES, min(confidence[earlier], confidence[later])) - 1]
            own[:] = own[0] + 1, own[1] + int(position[earlier] < position[later])
    by_confidence = [
        {"from": low, "pairs": n, "right": right} for low, (n, right) in zip(CONFIDENCES, bins, strict=True)
    ]
    return {"documents": len(documents), **counts, "by_confidence": by_confidence}


def time_counts(predictor: Predictor, documents: Sequence[Document]) -> dict[str, int]:
    """As TempEval-3 counts: a span is `exact` or `overlaps`, and a `value` is right on an overlapping span."""
    counts = Counter[str]()
    for document in documents:
        gold = list((document.model_extra or {})["times"])
        found = predictor.timeline(document.model_copy(update={"relations": ()})).times.to_dict("records")
        counts.update(gold=len(gold), found=len(found))
        for ours in found:
            if theirs := next((t for t in gold if t["start"] < ours["end"] and ours["start"] < t["end"]), None):
                gold.remove(theirs)
                exact = all(ours[end] == theirs[end] for end in ("start", "end"))
                counts.update(overlaps=1, exact=int(exact), value=int(ours["value"] == theirs["value"]))
    return dict(counts)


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
