"""Give each event its own time, and say which of those times can be compared."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from etre_core.data.documents import Document, Event
from etre_core.prediction.timelines.expressions import NUMERIC, PART, Span
from etre_core.prediction.timelines.phrases import clause_around
from etre_core.prediction.timelines.values import stretch, value_of

__all__: list[str] = []

Scale = dict[int, tuple[str, str]]  # events whose times can be compared, by their number: the first and last moment

DATE = re.compile(r"(\d{3}$|\d{4}|XXXX-(?!W))")  # with or without its year
WHOLE_DAY = re.compile(r".{4}-\d\d-\d\d$")
AHEAD = re.compile(r"\b(will|shall|won't|\w+'ll|would|(due|set|going|scheduled|expected|plans?|is|are) (to|for))\b")
TIMELESS = re.compile(r"\b(is|are|be|ha(s|ve) until|\w+able|due)\b|^\W*(\w+\W*){,4}$")  # its tense does not tell
ONLY_A_LIMIT = re.compile(r"\b(before|after|since|until|till|by|to|than|ahead of|between \S+ and)\s+$", re.IGNORECASE)
BETWEEN = re.compile(r",?\s*+(at|on|of|in the|at about)?\s*+")  # two parts of one time, such as a date and its hour


@dataclass(frozen=True)
class Time:
    start: int
    end: int
    value: str


def read_times(document: Document, spans: Sequence[Span], today: date | None) -> list[Time]:
    """A date in figures is read as the document's other such dates are, if they leave no doubt."""
    text, times = document.text, []
    figures = [tuple(map(int, re.split(r"\D", found[0])[:2])) for found in re.finditer(NUMERIC, text)]
    orders = {first > 12 for first, second in figures if (first > 12) != (second > 12)}
    day_first = orders.pop() if len(orders) == 1 else None
    for start, end in spans:
        first, last = clause_around(document, start, end)
        clause = text[first : last if text[first:start].count(" ") > 1 else _end_of(document, start)]
        ahead = True if AHEAD.search(clause) else None if TIMELESS.search(clause) else False
        times.append(Time(start, end, value_of(text[start:end], today, ahead=ahead, day_first=day_first)))
    return times


def _end_of(document: Document, offset: int) -> int:
    return document.boundaries[bisect_right(document.boundaries, offset)]


def moments(text: str, times: Sequence[Time]) -> list[Time]:
    """The dates and clock times that may be an event's own. A day and an hour that stand together become one."""
    found: list[Time] = []
    for time in (time for time in times if DATE.match(time.value) or time.value.startswith(("T", "XXXX"))):
        if found and BETWEEN.fullmatch(text, found[-1].end, time.start) and (both := _joined([found[-1], time])):
            found[-1] = Time(found[-1].start, time.end, both)
        else:
            found.append(time)
    return [time for time in found if not ONLY_A_LIMIT.search(text[max(0, time.start - 25) : time.start])]


def _joined(times: Iterable[Time]) -> str:
    """The value of a day with an hour. Empty unless there is one of each."""
    values = [time.value for time in times]
    days = [value.partition("T")[0] for value in values if re.match(r".{4}-.{2,3}-\d", value) and ":" not in value]
    hours = [value for value in values if value.startswith("T")]
    return days[0] + hours[0] if days and hours else ""


def by_clause(document: Document, events: Sequence[Event], times: Sequence[Time]) -> dict[int, list[Time]]:
    """Without a model for it: a time is that of the events in its clause, or else of those in the next one."""
    starts, own = [event.start for event in events], defaultdict[int, list[Time]](list)
    for time in times:
        first, last = clause_around(document, time.start, time.end)
        following = bisect_left(starts, time.end)
        if bisect_left(starts, first) == bisect_left(starts, last) and following < len(events):
            if events[following].start >= _end_of(document, time.start):
                continue
            first, last = clause_around(document, events[following].start, events[following].end)
        for number in range(bisect_left(starts, first), bisect_left(starts, last)):
            own[number].append(time)
    return own


def own_time(times: Sequence[Time]) -> Time:
    """Of an event's times, the likeliest first: a day with its hour if it has both, or else the first."""
    hour = next((time for time in times if time.value.startswith("T")), None)
    return Time(hour.start, hour.end, both) if hour and (both := _joined(times)) else times[0]


def scales(text: str, times: Sequence[Time], own: Mapping[int, Time]) -> list[Scale]:
    """Full dates compare with each other. So do dates without a year, and clock times, but only within one stretch of
    the text that names no other year, or no other day.
    """
    found = defaultdict[object, Scale](dict)
    days, years = (_changes(text, times, unit) for unit in ("day", "year"))
    for number, time in sorted(own.items(), key=lambda item: item[1].start):
        day, _, hour = time.value.partition("T")
        if day[:1].isdigit():
            found["calendar"][number] = stretch(time.value)
        elif DATE.match(day):
            _add(found["year", bisect_right(years, time.start)], number, stretch(time.value[5:]), "03", "11")
        if hour[:1].isdigit():
            here = bisect_left(days, time.end)
            _add(found["day", here], number, stretch(hour), "05", "18")
    return [scale for scale in found.values() if len(scale) > 1]


def _changes(text: str, times: Sequence[Time], unit: str) -> list[int]:
    """Where the text turns to another day, or to another year."""
    places, current = [], None
    for time in times:
        words, day = text[time.start : time.end].lower(), time.value.partition("T")[0]
        if unit == "year":
            named = day[:4] if day[:1].isdigit() else words if "year" in words and "same" not in words else None
        else:
            vague = re.search(rf"day|week|{PART}", words) and not re.search("that|same|this", words)
            named = day if re.match(r".{4}-.{2,3}-\d", day) else str(time.start) if vague else None
        if named is not None and named != current:
            places.append(time.start)
            current = named
    return places


def _add(scale: Scale, number: int, bounds: tuple[str, str], early: str, late: str) -> None:
    """Times go round. 00:10 is the next day's if 23:50 was told before it, as January is the next year's."""
    latest = max((first for first, _ in scale.values()), default="0")
    turn = int(latest[0]) if latest[1:] >= late or not bounds[0] >= late else max(0, int(latest[0]) - 1)
    turn += latest[1:] >= late and bounds[0] < early and turn < 9
    scale[number] = f"{turn}{bounds[0]}", f"{turn}{bounds[1]}"


def shown(value: str) -> str:
    """As ISO 8601 writes it, with X for what is not known. A bare weekday is left out, as is a part of a day."""
    value = re.sub(r"T(MO|AF|EV|NI)$|XXXX-WXX-\d", "", value)
    return value + "X" if len(value) == 3 and value.isdigit() else value.removeprefix("T")
