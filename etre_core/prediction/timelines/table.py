"""A timeline's table: a line for each event, with its position, its phrase, its date and what placed it."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from operator import itemgetter
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from etre_core.data import Document, Event
from etre_core.errors import InputError
from etre_core.prediction.timelines.clauses import sentence_around
from etre_core.prediction.timelines.confidence import confidences
from etre_core.prediction.timelines.dating import INFERRED, MODEL, STATED, USER, Dating, date_events
from etre_core.prediction.timelines.fixes import Fix, resolve
from etre_core.prediction.timelines.mentions import Mention, mentions_of
from etre_core.prediction.timelines.ordering import CERTAIN, Answers, Fixed, Placing, Stretch, constraints, place
from etre_core.prediction.timelines.phrases import listed, on_one_line, phrase_of
from etre_core.prediction.timelines.reading import Reading
from etre_core.prediction.timelines.times.moments import is_finer
from etre_core.prediction.timelines.times.roles import Time
from etre_core.relations import START_POINTS

Line = dict[str, Any]

EVENT_COLUMNS = ["document", "event", "start", "end", "position", "phrase", "date", "confidence", "kind", "time"]
EVENT_COLUMNS += ["basis", "until", "sentence", "listed"]
TIME_COLUMNS = ["start", "end", "words", "value"]
REFERENCES = {"PRESENT_REF": "now|current(ly)?", "PAST_REF": "recent.*|(the )?past", "FUTURE_REF": "(the )?future|soon"}
# The weight of a pair that dates decide, where the model's answer has at most 1. A bare weekday is weak evidence.
COMPLETED, WEAK = 20.0, 3.0


class Analysis(NamedTuple):
    """All that is found out about a document's events, which are numbered in the order of the text."""

    mentions: list[Mention]
    times: list[Time]
    datings: dict[int, Dating]
    placing: Placing
    fixed: set[int]  # those that the user has put before another


def analyse(
    document: Document, today: date | None, reading: Reading | None = None, fixes: Sequence[Fix] = ()
) -> Analysis:
    """Date and order the events. Without a model's `reading`, the document's own relations order them."""
    events = sorted(document.events, key=lambda event: (event.start, event.end))
    given, fixed = resolve(fixes, document, events)
    mentions = mentions_of(document, events, reading)
    times, datings = date_events(document, mentions, today, reading)
    for event, moment in given.items():
        datings.pop(event, None)
        if moment:
            datings[event] = Dating(moment, USER)
    _drop_contradicted(datings, fixed, events, document.id)
    answers = reading.answers(events) if reading else _of_relations(document, events)
    placing = place(len(events), answers, _stretches(datings), fixed)
    return Analysis(mentions, times, datings, placing, {earlier for earlier, _ in fixed})


def _stretches(datings: Mapping[int, Dating], *, all_certain: bool = False) -> dict[int, Stretch]:
    """The dates in seconds, with their weights. A clock time with a zone is moved into the document's first zone."""
    zones = [dating.moment.zone for _, dating in sorted(datings.items()) if dating.moment.zone is not None]
    stretches = {}
    for event, dating in datings.items():
        moment = dating.moment
        first, last = moment.bounds
        if dating.is_anywhere and dating.until:
            last = max(last, dating.until.bounds[1])
        shift = timedelta() if moment.zone is None else zones[0] - moment.zone
        is_certain = all_certain or (dating.basis != INFERRED and not moment.calendar)
        weight = CERTAIN if is_certain else WEAK if moment.unknown == "week" else COMPLETED
        start, end = ((instant - datetime.min + shift).total_seconds() for instant in (first, last))
        stretches[event] = Stretch(moment.calendar, start, end, weight)
    return stretches


def _drop_contradicted(datings: dict[int, Dating], fixed: Fixed, events: Sequence[Event], name: str) -> None:
    """Delete dates of the text until none contradicts the user's pairs: first those of the events that were moved."""
    moved = [earlier for earlier, _ in fixed]
    while fixed:
        rules = constraints(len(events), _stretches(datings, all_certain=True), fixed)
        if nx.is_directed_acyclic_graph(rules):
            return
        cycle = [node for node, _ in nx.find_cycle(rules) if isinstance(node, int)]
        dated_by_text = [event for event in cycle if event in datings and datings[event].basis != USER]
        if not dated_by_text:
            ids = ", ".join(events[event].id for event in cycle)
            raise InputError(f"fixes: those of document {name!r} contradict each other about {ids}")
        del datings[max(dated_by_text, key=moved.count)]


def _of_relations(document: Document, events: Sequence[Event]) -> Answers:
    numbers, rows = {event.id: number for number, event in enumerate(events)}, []
    for link in document.relations:
        label = START_POINTS.get(str(link.label), link.label)
        probability = 1 if link.probability is None else link.probability
        before, after = probability * (label == "BEFORE"), probability * (label == "AFTER")
        source, target = numbers[link.source], numbers[link.target]
        rows.append([source, target, before, after] if source < target else [target, source, after, before])
    table = np.reshape(rows, (-1, 4))
    return Answers(table[:, :2].astype(int), *table.T[2:])


def tables(document: Document, analysis: Analysis) -> dict[str, list[Line]]:
    """The lines of `events` and of `times`. An event's line also has `mark`: where its word starts in its phrase."""
    text, lines = document.text, []
    mentions, times, datings, placing, fixed = analysis
    own_dates = {event: d.moment.shown for event, d in datings.items() if not d.is_borrowed and d.moment.shown}
    by_user = fixed | {event for event, dating in datings.items() if dating.basis == USER}
    in_list = listed(mentions, own_dates) | by_user
    chances = confidences(placing, [event for event, dating in datings.items() if dating.basis != INFERRED])
    for number, mention in enumerate(mentions):
        event, dating = mention.event, datings.get(number)
        first, last = phrase_of(document, mention)
        line = {
            "document": document.id,
            "event": event.id,
            "start": event.start,
            "end": event.end,
            "position": int(placing.positions[number]),
            "phrase": on_one_line(text[first:last]),
            "mark": len(on_one_line(text[first : event.start])),
            "date": dating.moment.shown if dating else "",
            "confidence": round(float(chances[number]), 3),
            "kind": mention.kind,
            "time": dating.words if dating else "",
            "basis": USER if number in by_user else dating.basis if dating else MODEL,
            "until": dating.until.shown if dating and dating.until else "",
            "sentence": _sentence(document, event.start),
            "listed": number in in_list,
        }
        lines.append(line)
    lines.sort(key=itemgetter("position"))
    rows = [{"start": t.start, "end": t.end, "words": text[t.start : t.end], "value": _value(t)} for t in times]
    return {"events": lines, "times": rows}


def _sentence(document: Document, offset: int) -> str:
    return on_one_line(document.text[slice(*sentence_around(document, offset))]).strip()


def _value(time: Time) -> str:
    """In TimeML's notation: that of its moment, of a duration, such as P3Y, or of a word such as "now"."""
    if time.moment:
        return time.moment.value
    if duration := time.written.duration:
        unit = "CE" if duration.unit == "century" else duration.unit[0].upper()
        return f"{'PT' if is_finer(duration.unit, 'day') else 'P'}{duration.count or 'X'}{unit}"
    return next((value for value, pattern in REFERENCES.items() if re.fullmatch(pattern, time.words)), "")


def with_all_columns(document: Document, line: Line) -> Line:
    """Complete a line that an earlier release has stored in a document without the last four columns."""
    if "basis" in line:
        return line
    mark = line["phrase"].find(document.text[line["start"] : line["end"]])
    basis = MODEL if not line["date"] else STATED if line["date"][:4] in line["time"] else INFERRED
    return line | {
        "basis": basis,
        "until": "",
        "sentence": _sentence(document, line["start"]),
        "listed": True,
        "mark": mark,
    }
