"""A timeline's table: a line for each event, with its position, its phrase and its date."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from etre_core.data.documents import Document, Event
from etre_core.prediction.timelines.dating import by_clause, moments, own_time, read_times, scales, shown
from etre_core.prediction.timelines.expressions import find_times
from etre_core.prediction.timelines.ordering import Answers, place
from etre_core.prediction.timelines.phrases import kind_of, phrase_of
from etre_core.prediction.timelines.reading import Reading
from etre_core.relations import START_POINTS

__all__: list[str] = []

EVENT_COLUMNS = ["document", "event", "start", "end", "position", "phrase", "date", "confidence", "kind", "time"]
TIME_COLUMNS = ["start", "end", "words", "value"]


def tables(document: Document, today: date | None, reading: Reading | None = None) -> dict[str, list[dict[str, Any]]]:
    """The lines of `events` and of `times`. Without a model's `reading`, the document's own relations order it."""
    text, events = document.text, sorted(document.events, key=lambda event: (event.start, event.end))
    times = read_times(document, find_times(text, reading.tagged_times() if reading else ()), today)
    usable, kinds = moments(text, times), [kind_of(document, event) for event in events]
    found = reading.own_times(events, usable) if reading else by_clause(document, events, usable)
    own = {number: own_time(candidates) for number, candidates in found.items()}
    answers = reading.answers(events) if reading else _of_relations(document, events)
    positions, confidences = place(len(events), answers, scales(text, times, own))
    lines, starts = [], [time.start for time in usable]
    for number, event in enumerate(events):
        nearby = usable[max(0, (middle := bisect_left(starts, event.start)) - 4) : middle + 4]
        time = own.get(number)
        hidden = [(t.start, t.end) for t in nearby if t in found.get(number, ())]
        when = shown(time.value) if time else ""
        values = [document.id, event.id, event.start, event.end, positions[number], phrase_of(document, event, hidden)]
        values += [when, round(confidences[number], 3), kinds[number], text[time.start : time.end] if time else ""]
        lines.append(dict(zip(EVENT_COLUMNS, values, strict=True)))
    of_times = [dict(zip(TIME_COLUMNS, (t.start, t.end, text[t.start : t.end], t.value), strict=True)) for t in times]
    return {"events": sorted(lines, key=lambda line: line["position"]), "times": of_times}


def _of_relations(document: Document, events: Sequence[Event]) -> Answers:
    numbers, lines = {event.id: number for number, event in enumerate(events)}, []
    for link in document.relations:
        label = START_POINTS.get(str(link.label), link.label)
        source, target = numbers[link.source], numbers[link.target]
        sides = [
            (link.probability if link.probability is not None else 1) * (label == side) for side in ("BEFORE", "AFTER")
        ]
        lines.append([source, target, *sides] if source < target else [target, source, *sides[::-1]])
    values = np.array(lines, dtype=float).reshape(-1, 4)
    return Answers(values[:, :2].astype(np.int64), values[:, 2], values[:, 3])
