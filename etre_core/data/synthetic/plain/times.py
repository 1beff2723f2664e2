"""Ways of saying when. Each kind gives some times in rising order, as a preposition and the words after it."""

from collections.abc import Callable
from datetime import date, timedelta
from random import Random

Times = list[tuple[str, str]]

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
UNITS = ("minute", "hour", "day", "week", "month", "year")
DAY_PARTS = ("at dawn", "in the morning", "at noon", "in the afternoon", "in the evening", "late at night")
FROM_NOW = (
    *("ten years ago", "three years ago", "last year", "last month", "last week", "two days ago", "yesterday"),
    *("this morning", "an hour ago"),
)


def span(rng: Random) -> str:
    """Such as "two days"."""
    unit, count = rng.choice(UNITS), rng.randint(2, 12)
    one = "an hour" if unit == "hour" else f"a {unit}"
    return rng.choice([one, f"{NUMBERS[count]} {unit}s", f"{count} {unit}s", f"a few {unit}s"])


def _rising(rng: Random, count: int, low: int, high: int, within: int | None = None) -> list[int]:
    """Different numbers from `low` up to `high`, in a stretch of that length if there is room."""
    width = min(high - low, max(within or high, count))
    start = rng.randint(low, high - width)
    return sorted(rng.sample(range(start, start + width), min(count, width)))


def _years(rng: Random, count: int) -> list[int]:
    return _rising(rng, count, rng.choice([1800, 1900, 1950, 1980]), 2027, rng.choice([12, 30, 70]))


def years(rng: Random, count: int) -> Times:
    return [("in", str(year)) for year in _years(rng, count)]


def decades(rng: Random, count: int) -> Times:
    return [("in", f"the {decade}0s") for decade in _rising(rng, count, 191, 202)]


def seasons(rng: Random, count: int) -> Times:
    names = ("spring", "summer", "autumn", "winter")
    return [("in", f"the {rng.choice(names)} of {year}") for year in _years(rng, count)]


def months(rng: Random, count: int) -> Times:
    return [("in", MONTHS[month]) for month in _rising(rng, count, 0, 12, 6)]  # a longer gap may cross a new year


def months_of_years(rng: Random, count: int) -> Times:
    numbers = _rising(rng, count, 12 * 1940, 12 * 2027, rng.choice([12, 60, 300]))
    return [("in", f"{MONTHS[number % 12]} {number // 12}") for number in numbers]


def _written(day: date, style: str) -> str:
    ending = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    return style.format(d=day.day, th=ending, m=MONTHS[day.month - 1], y=day.year, iso=day.isoformat())


def days(rng: Random, count: int) -> Times:
    style = rng.choice(["{d} {m}", "{m} {d}", "{m} {d}{th}", "the {d}{th} of {m}"])
    numbers = _rising(rng, count, 0, 365, rng.choice([25, 170]))
    return [("on", _written(date(2001, 1, 1) + timedelta(number), style)) for number in numbers]


def dates(rng: Random, count: int) -> Times:
    style = rng.choice(["{d} {m} {y}", "{m} {d}, {y}", "{iso}"])
    numbers = _rising(rng, count, 0, 31_000, rng.choice([40, 365, 3_000, 15_000]))
    return [("on", _written(date(1940, 1, 1) + timedelta(number), style)) for number in numbers]


def mixed_dates(rng: Random, count: int) -> Times:
    styles = [("in", "{y}"), ("in", "{m} {y}"), ("on", "{d} {m} {y}"), ("on", "{m} {d}, {y}"), ("in", "early {y}")]
    drawn = [(date(year, rng.randint(1, 12), rng.randint(1, 28)), *rng.choice(styles)) for year in _years(rng, count)]
    return [(preposition, _written(day, style)) for day, preposition, style in drawn]


def weekdays(rng: Random, count: int) -> Times:
    parts = rng.choice([[""], [""], ["", " morning", " afternoon", " night"]])
    return [("on", WEEKDAYS[day] + rng.choice(parts)) for day in _rising(rng, min(count, 4), 0, 7, 4)]


def clock_24(rng: Random, count: int) -> Times:
    style, step = rng.choice(["{:02}:{:02}", "{:02}:{:02}", "{}:{:02}"]), rng.choice([1, 5, 15])
    numbers = _rising(rng, count, 300 // step, 1440 // step, rng.choice([240, 720, 720]) // step)
    return [("at", style.format(*divmod(number * step, 60))) for number in numbers]


def clock_12(rng: Random, count: int) -> Times:
    halves = rng.choice([(" a.m.", " p.m."), (" am", " pm"), ("am", "pm"), (" AM", " PM")])
    step = rng.choice([5, 30, 60])
    times = (divmod(number * step, 60) for number in _rising(rng, count, 300 // step, 1440 // step, 780 // step))
    return [("at", f"{(h - 1) % 12 + 1}{f':{m:02}' * bool(m)}{halves[h >= 12]}") for h, m in times]


def day_parts(rng: Random, count: int) -> Times:
    return [("", DAY_PARTS[part]) for part in _rising(rng, count, 0, len(DAY_PARTS))]


def from_now(rng: Random, count: int) -> Times:
    return [("", FROM_NOW[place]) for place in _rising(rng, count, 0, len(FROM_NOW))]


def numbered(rng: Random, count: int) -> Times:
    preposition, words, most = rng.choice([("on", "day", 15), ("in", "week", 13), ("at", "the age of", 80)])
    return [(preposition, f"{words} {number}") for number in _rising(rng, count, 1, most)]


# As with the forms, the kinds under `dev` and `test` are never trained on.
KINDS: dict[str, dict[str, Callable[[Random, int], Times]]] = {
    "train": {
        "years": years,
        "months": months,
        "months of years": months_of_years,
        "days of months": days,
        "full dates": dates,
        "mixed dates": mixed_dates,
        "weekdays": weekdays,
        "24-hour clock": clock_24,
        "12-hour clock": clock_12,
        "parts of a day": day_parts,
        "counted from now": from_now,
        "numbered days and ages": numbered,
    },
    "dev": {"decades": decades},
    "test": {"seasons of years": seasons},
}
