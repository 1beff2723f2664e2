"""What a user corrects in a timeline: an event's date, or that it comes before another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from etre_core.data.documents import Document, Event, sound
from etre_core.data.formats.spreadsheet import rows_of
from etre_core.errors import InputError, did_you_mean
from etre_core.prediction.timelines.times.completing import complete
from etre_core.prediction.timelines.times.finding import find_expressions
from etre_core.prediction.timelines.times.moments import Moment, moment_of
from etre_core.prediction.timelines.times.roles import Time
from etre_core.support.files import with_home

KEYS = ("document", "event", "date", "before")
NO_DATE = "none"


@dataclass(frozen=True)
class Fix:
    place: str  # for messages
    document: str  # empty for any
    event: str  # an id, or the event's word
    before: str
    sets_date: bool
    moment: Moment | None  # None takes the event's date away


Fixes = str | Path | Iterable[Mapping[str, object] | Fix]


def read_fixes(given: Fixes) -> list[Fix]:
    """Read and check the fixes in a CSV file, or in dictionaries with the same keys."""
    if isinstance(given, str | Path):
        path = with_home(given)
        rows = sound(rows_of(path, ["event"]))
        return [_fix(f"{path}, line {line}", _without_notes(row)) for line, row in rows]
    items = [given] if isinstance(given, Mapping) else given
    return [item if isinstance(item, Fix) else _fix(f"fixes, item {n}", item) for n, item in enumerate(items, 1)]


def _without_notes(row: Mapping[str, str]) -> dict[str, str]:
    """Drop the columns that are the user's own. One that looks like a mistyped key stays, to be refused."""
    return {key: cell for key, cell in row.items() if key in (*KEYS, "after") or did_you_mean(key, KEYS)}


def _fix(place: str, values: object) -> Fix:
    if not isinstance(values, Mapping):
        raise InputError(
            f"{place}: should be a dictionary such as {{'event': 'e2', 'date': '2019'}}, got {values!r:.60}"
        )
    filled = {key: str(value).strip() for key, value in values.items() if value not in (None, "")}
    if unknown := [key for key in filled if key not in KEYS]:
        advice = did_you_mean(str(unknown[0]), KEYS) or f"; the keys are {', '.join(KEYS)}"
        raise InputError(f"{place}: unknown key {unknown[0]!r}{advice}")
    document, event, date, before = (filled.get(key, "") for key in KEYS)
    if not event or not (date or before):
        raise InputError(f"{place}: a fix needs an event, and its date or the event that it comes before")
    moment = _moment(date)
    if date and date.lower() != NO_DATE and not moment:
        raise InputError(
            f"{place}: the date {date!r:.60} should be such as 2019, 2019-03, 2019-03-14T09:30 or {NO_DATE}"
        )
    return Fix(place, document, event, before, bool(date), moment)


def _moment(date: str) -> Moment | None:
    """Read a date as the column `date` writes it, or as a text would. None unless it is all one time, with its year."""
    if len(date) > 3 and (moment := moment_of(date)):  # "19" and "193" would be a century and a decade
        return moment
    document = Document(id="date", text=date)
    times = [Time(document, expression, None, False) for expression in find_expressions(document)]
    complete(times, None)
    if not times or times[0].words != date.lower() or not (moment := times[0].moment):
        return None
    # Of 03/04/1985, which may be either of two days, only the year is read.
    is_ambiguous = moment.unit == "year" and not date.isalnum() and " " not in date
    return None if moment.unknown or is_ambiguous else moment


def resolve(
    fixes: Iterable[Fix], document: Document, events: Sequence[Event]
) -> tuple[dict[int, Moment | None], list[tuple[int, int]]]:
    """This document's dates and pairs (earlier, later), by the events' numbers."""
    numbers = {event.id: number for number, event in enumerate(events)}
    words = {event.id: document.text[event.start : event.end] for event in events}

    def number_of(name: str, place: str) -> int:
        place += f": document {document.id!r}"
        ids = [name] if name in numbers else [key for key in words if words[key] == name]
        if not ids:
            raise InputError(f"{place} has no event {name!r}{did_you_mean(name, words.values())}")
        if len(ids) > 1:
            raise InputError(f"{place} has several events {name!r}; name one of {', '.join(ids[:10])}")
        return numbers[ids[0]]

    dates: dict[int, Moment | None] = {}
    pairs = []
    for fix in fixes:
        if fix.document in ("", document.id):
            number = number_of(fix.event, fix.place)
            if fix.sets_date and dates.setdefault(number, fix.moment) != fix.moment:
                raise InputError(f"{fix.place}: an earlier fix gives {fix.event!r} another date")
            if fix.before:
                pairs.append((number, number_of(fix.before, fix.place)))
    return dates, pairs
