"""Ways of saying when. Each kind gives some times in rising order, marked as in `in [May 1990]`."""

from collections.abc import Sequence
from datetime import date, timedelta
from random import Random
from typing import TypeVar

T = TypeVar("T")
Times = list[str]

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
UNITS = ("minute", "hour", "day", "week", "month", "year")
DAY_PARTS = ("at dawn", "in the morning", "at noon", "in the afternoon", "in the evening", "late at night")
FROM_NOW = (
    "ten years ago",
    "three years ago",
    "last year",
    "last month",
    "last week",
    "two days ago",
    "yesterday",
    "this morning",
    "an hour ago",
)


def span(rng: Random) -> str:
    """Such as "two days"."""
    unit, count = rng.choice(UNITS), rng.randint(2, 12)
    one = "an hour" if unit == "hour" else f"a {unit}"
    return rng.choice([one, f"{NUMBERS[count]} {unit}s", f"{count} {unit}s", f"a few {unit}s"])


def _rising(rng: Random, count: int, values: Sequence[T], within: int = 0) -> list[T]:
    """Draw different values, in their order, from a stretch of the length `within` if there is room."""
    width = min(len(values), max(within or len(values), count))
    start = rng.randint(0, len(values) - width)
    return [values[start + place] for place in sorted(rng.sample(range(width), min(count, width)))]


def _years(rng: Random, count: int) -> list[int]:
    return _rising(rng, count, range(rng.choice([1800, 1900, 1950, 1980]), 2027), rng.choice([12, 30, 70]))


def years(rng: Random, count: int) -> Times:
    return [f"in [{year}]" for year in _years(rng, count)]


def decades(rng: Random, count: int) -> Times:
    return [f"in [the {decade}0s]" for decade in _rising(rng, count, range(191, 202))]


def seasons(rng: Random, count: int) -> Times:
    names = ("spring", "summer", "autumn", "winter")
    return [f"in [the {rng.choice(names)} of {year}]" for year in _years(rng, count)]


def months(rng: Random, count: int) -> Times:
    return [f"in [{month}]" for month in _rising(rng, count, MONTHS, 6)]  # a longer gap may cross a new year


def months_of_years(rng: Random, count: int) -> Times:
    numbers = _rising(rng, count, range(12 * 1940, 12 * 2027), rng.choice([12, 60, 300]))
    return [f"in [{MONTHS[number % 12]} {number // 12}]" for number in numbers]


def _written(day: date, style: str) -> str:
    ending = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    return style.format(d=day.day, th=ending, m=MONTHS[day.month - 1], y=day.year, iso=day)


def days(rng: Random, count: int) -> Times:
    style = rng.choice(["on [{d} {m}]", "on [{m} {d}]", "on [{m} {d}{th}]", "on [the {d}{th} of {m}]"])
    numbers = _rising(rng, count, range(365), rng.choice([25, 170]))
    return [_written(date(2001, 1, 1) + timedelta(number), style) for number in numbers]


def dates(rng: Random, count: int) -> Times:
    style = rng.choice(["on [{d} {m} {y}]", "on [{m} {d}, {y}]", "on [{iso}]"])
    numbers = _rising(rng, count, range(31_000), rng.choice([40, 365, 3_000, 15_000]))
    return [_written(date(1940, 1, 1) + timedelta(number), style) for number in numbers]


def mixed_dates(rng: Random, count: int) -> Times:
    styles = ["in [{y}]", "in [{m} {y}]", "on [{d} {m} {y}]", "on [{m} {d}, {y}]", "in [early {y}]"]
    return [
        _written(date(year, rng.randint(1, 12), rng.randint(1, 28)), rng.choice(styles)) for year in _years(rng, count)
    ]


def weekdays(rng: Random, count: int) -> Times:
    parts = rng.choice([[""], [""], ["", " morning", " afternoon", " night"]])
    return [f"on [{day}{rng.choice(parts)}]" for day in _rising(rng, min(count, 4), WEEKDAYS, 4)]


def clock_24(rng: Random, count: int) -> Times:
    style, step = rng.choice(["at [{:02}:{:02}]", "at [{:02}:{:02}]", "at [{}:{:02}]"]), rng.choice([1, 5, 15])
    minutes = _rising(rng, count, range(300, 1440, step), rng.choice([240, 720, 720]) // step)
    return [style.format(*divmod(minute, 60)) for minute in minutes]


def clock_12(rng: Random, count: int) -> Times:
    am, pm = rng.choice([(" a.m.", " p.m."), (" am", " pm"), ("am", "pm"), (" AM", " PM")])
    step, times = rng.choice([5, 30, 60]), []
    for minutes in _rising(rng, count, range(300, 1440, step), 780 // step):
        hour, minute = divmod(minutes, 60)
        past = f":{minute:02}" if minute else ""
        times.append(f"at [{hour % 12 or 12}{past}{am if hour < 12 else pm}]")
    return times


def day_parts(rng: Random, count: int) -> Times:
    return [f"[{part}]" for part in _rising(rng, count, DAY_PARTS)]


def from_now(rng: Random, count: int) -> Times:
    return [f"[{time}]" for time in _rising(rng, count, FROM_NOW)]


def numbered(rng: Random, count: int) -> Times:
    style, most = rng.choice([("on [day {}]", 15), ("in [week {}]", 13), ("at [the age of {}]", 80)])
    return [style.format(number) for number in _rising(rng, count, range(1, most))]


# As with the forms, the kinds under `dev` and `test` are never trained on.
KINDS = {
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
