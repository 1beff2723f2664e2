"""What a time expression means, as a value of TimeML such as 2019-03, T14:30 or P2D. dateutil and dateparser parse it.

A part that is not known stays X, as in XXXX-03-03. An expression that cannot be read has the empty value.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

from dateutil.parser import parse

from etre_core.prediction.timelines.expressions import CLOCK, COUNT, MONTH, NUMERIC, PART, SEASON, UNIT, WEEKDAY, YEAR

__all__: list[str] = []

PARTS = {"morning": "TMO", "afternoon": "TAF", "evening": "TEV", "night": "TNI"}
SEASONS = {"spring": "SP", "summer": "SU", "autumn": "FA", "fall": "FA", "winter": "WI"}
QUARTERS = {"first": "Q1", "second": "Q2", "third": "Q3", "fourth": "Q4"}
REFERENCES = {
    r"now|current(ly)?": "PRESENT_REF",
    r"recent.*|(the )?past": "PAST_REF",
    "(the )?future|soon": "FUTURE_REF",
}
FROM_TODAY = (
    rf"\w+ {UNIT}s? ago|(?<!the )\b(?:last|this|next) (?:week|month|year)\b"
    r"|(?:the day \w+ )?(?:yesterday|tomorrow)|today"
)
# The months and hours that each covers, for ordering. Winter lies in two years, so it stands for either.
COVERS = {"SP": ("03", "06"), "SU": ("06", "09"), "FA": ("09", "12"), "WI": ("", "")}
COVERS |= {"Q1": ("01", "03"), "Q2": ("04", "06"), "Q3": ("07", "09"), "Q4": ("10", "12")}
COVERS |= {"MO": ("00", "11"), "AF": ("12", "17"), "EV": ("17", "23"), "NI": ("", "")}


def value_of(words: str, today: date | None = None, *, ahead: bool | None = None, day_first: bool | None = None) -> str:
    """`today` is the day of writing. `ahead` says that "Tuesday" or "March" is the coming one, and not the past one.

    With None, a month is the nearer one. `day_first` says how to read 03/04/2020, which otherwise gives its year alone.
    """
    words, hour = " ".join(re.sub(r"(?<=\d)T(?=\d)", " ", words).lower().split()), ""
    words = words.replace("tonight", "today night").replace("last night", "yesterday night")
    words = re.sub(rf"this (?={PART})", "today ", words)
    if clock := re.search(rf"(?<![\w.]){CLOCK}", words):
        said = {"noon": "12:00", "midday": "12:00"}.get(clock[0], re.sub(r"(?<=\d)\.(?=\d)", ":", clock[0]))
        hour = "T24:00" if said == "midnight" else parse(said).strftime("T%H:%M" + ":%S" * (said.count(":") > 1))
        words = words.replace(clock[0], "")
    elif part := re.search(rf"\b{PART}\b", words):
        hour = PARTS[part[0]]
    with suppress(ValueError, OverflowError):  # such as 31 June
        day = _day(words, today, ahead, day_first)
        return day + hour if re.fullmatch(r".{4}-.{2,3}-\d+", day) or (clock and not day) else day
    return ""


def _day(words: str, today: date | None, ahead: bool | None, day_first: bool | None) -> str:
    if decade := re.search(r"\b(\d{3})0'?s", words):
        return decade[1]
    if numeric := re.search(NUMERIC, words):
        readings = {first: parse(numeric[0], dayfirst=first).date().isoformat() for first in (True, False)}
        known = day_first is not None or len(set(readings.values())) == 1
        return readings[bool(day_first)] if known else readings[True][:4]
    if full := re.search(rf"{YEAR}[-/]\d\d[-/]\d\d", words):
        return parse(full[0]).date().isoformat()
    relative = _from_today(found[0], today) if today and (found := re.search(FROM_TODAY, words)) else ""
    year = written[0] if (written := re.search(rf"\b{YEAR}\b(?! {UNIT})", words)) else relative[:4]
    if not (today or year) and re.search(r"\b(last|next) ", words):
        return _duration(words) if words.startswith("the ") else ""
    if within := _within_a_year(words):
        if year or not today:
            return f"{year or 'XXXX'}-{within}"
        return _nearest([f"{today.year + step:04}-{within}" for step in (-1, 0, 1)], today, words, ahead)
    if weekday := re.search(WEEKDAY, words, re.IGNORECASE):
        coming = parse(weekday[0], default=datetime.combine(today or date(2001, 1, 1), datetime.min.time())).date()
        days = [(coming + timedelta(weeks=step)).isoformat() for step in (-1, 0, 1)]
        return _nearest(days, today, words, ahead) if today else f"XXXX-WXX-{coming.isoweekday()}"
    if written or relative or re.search(r"\b(ago|earlier|later)$", words):  # the last two count from another time
        return year if written else relative
    return _duration(words) or next((value for key, value in REFERENCES.items() if re.fullmatch(key, words)), "")


def _within_a_year(words: str) -> str:
    """Such as 03, 03-14, SU or Q3."""
    if found := re.search(
        rf"(?:\b\d\d?(?:\w\w)?(?: of |[ -]))?\b{MONTH}(?![a-z])(?: ?(?:the )?\d\d?(?!\d))?", words, re.I
    ):
        day = parse(found[0].replace("the ", "") + " 2000", default=datetime(2000, 1, 1))  # a leap year
        return day.strftime("%m-%d" if re.search(r"\d", found[0]) else "%m")
    if found := re.search(rf"\b({SEASON})\b|\b(first|second|third|fourth)[ -]quarter", words):
        return (SEASONS | QUARTERS)[found[1] or found[2]]
    return ""


def _nearest(values: Sequence[str], today: date, words: str, ahead: bool | None) -> str:
    """Of three values in a row, the one that the words mean."""
    now, bounds = today.isoformat(), {value: stretch(value) for value in values}
    past = [value for value in values if bounds[value][1] < now]
    coming = [value for value in values if bounds[value][0] > now]
    present = [value for value in values if value not in (*past, *coming)]
    if "last " in words or "next " in words:
        return past[-1] if "last " in words else coming[0]
    if ahead is None and not re.search(WEEKDAY, words, re.IGNORECASE):
        first = bounds[coming[0]][0] + "01"
        ahead = 12 * (int(first[:4]) - today.year) + int(first[5:7]) - today.month < 5
    return [*present, *coming][0] if ahead else [*past, *present][-1]


@lru_cache(4096)
def _from_today(words: str, today: date) -> str:
    found = _parser(today).get_date_data(words)
    if found.date_obj is None or re.search("hour|minute|second", words):  # the hour of writing is not known
        return ""
    style = {"day": "{:%m-%d}", "month": "{:%m}", "year": ""}.get(found.period)
    if style is None:
        return "{:04}-W{:02}".format(*found.date_obj.isocalendar())
    return f"{found.date_obj.year:04}-{style.format(found.date_obj)}".rstrip("-")


@lru_cache(8)
def _parser(today: date) -> Any:
    from dateparser.date import DateDataParser  # slow to import

    settings = {"RELATIVE_BASE": datetime.combine(today, datetime.min.time()), "PARSERS": ["relative-time"]}
    return DateDataParser(languages=["en"], settings=settings)


def _duration(words: str) -> str:
    if not (found := re.search(rf"(?:\b({COUNT})[ -])?\b({UNIT})(s?)\b", words)) or not (found[1] or found[3]):
        return ""
    before = found[1] and _parser(date(2001, 1, 1)).get_date_data(f"{found[1]} days ago").date_obj
    count, unit = (datetime(2001, 1, 1) - before).days if before else "X", found[2]
    return f"P{'T' * (unit in ('second', 'minute', 'hour'))}{count}{'DE' if unit == 'decade' else unit[0].upper()}"


def stretch(value: str) -> tuple[str, str]:
    """The first and the last moment of a date or a clock time, as strings that sort as time does."""
    if week := re.fullmatch(r"(\d{4})-W(\d\d)", value):
        first, last = (date.fromisocalendar(int(week[1]), int(week[2]), day).isoformat() for day in (1, 7))
    elif value[-2:] in COVERS:
        first, last = (value[:-2] + end for end in COVERS[value[-2:]])
    else:
        first = last = value
    return first, last + "~"  # after every digit
