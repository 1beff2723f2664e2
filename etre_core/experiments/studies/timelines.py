"""How good and how fast a model's timelines are, for notebook 10. The records hold counts, and no corpus text."""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Any

from etre_core.data import Document, pairs_of, read_omnitemp, read_tdg, read_timebank
from etre_core.prediction import Predictor, Timeline, load_model
from etre_core.support.hardware import describe, peak_mb
from etre_core.support.processes import in_new_process
from etre_core.support.progress import say

__all__: list[str] = []

VERSION = 1  # of the timeline's rules; part of the records' names
CONFIDENCES = (0.0, 0.6, 0.7, 0.8, 0.9)  # where the bins begin
WORDS = (5_000, 50_000)


def measure_scores(predictor: Predictor) -> dict[str, Any]:
    omnitemp, tdg, timebank = read_omnitemp(), read_tdg(), read_timebank()
    orders, times = [], []
    for split in ("dev", "test"):
        say(f"timelines of the {split} documents")
        for corpus, documents in (("OmniTemp", omnitemp[split]), ("TDG", tdg[split])):
            orders.append({"corpus": corpus, "split": split} | order_counts(predictor, documents))
        times.append({"split": split} | time_counts(predictor, timebank[split]))
    return {"orders": orders, "times": times}


def order_counts(predictor: Predictor, documents: Sequence[Document]) -> dict[str, Any]:
    """Of the pairs labelled BEFORE or AFTER, with the events given. A pair that shares a place is not in order."""
    counts, bins = Counter[str](), [[0, 0] for _ in CONFIDENCES]
    for document in documents:
        timeline = predictor.timeline(document.model_copy(update={"relations": ()}))
        position, confidence = (dict(timeline.events[["event", key]].values) for key in ("position", "confidence"))
        step = {event.id: number for number, events in enumerate(timeline.steps) for event in events}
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


def measure_lengths(model: str, device: str) -> dict[str, Any]:
    """Each length in a process of its own. The text is TDG's articles, laid end to end as one document."""
    return {"lengths": [in_new_process(_timed, model, device, words) for words in WORDS]}


def _timed(model: str, device: str, words: int) -> dict[str, Any]:
    predictor, text = load_model(model, device=device), ""
    for document in read_tdg()["train"]:
        text += f"{document.text}\n\n" * (len(text.split()) < words)
    predictor.timeline("It rained yesterday before it snowed.", date="2020-01-01")  # warms up
    started = time.perf_counter()
    timeline: Timeline = predictor.timeline(text, date="2020-01-01")
    facts = {"words": len(text.split()), "events": len(timeline.events), "seconds": time.perf_counter() - started}
    return facts | {"peak_mb": peak_mb(predictor.model.device), "hardware": describe(predictor.model.device)}
