"""Ways of saying when, for the generated sentences."""

from collections.abc import Sequence
from datetime import date, timedelta
from random import Random
from typing import TypeVar

T = TypeVar("T")

# As with the forms, the kinds under `dev` and `test` are never trained on.
KINDS = {
    "train": [
        "years",
        "months",
        "months of years",
        "days of months",
        "full dates",
        "mixed dates",
        "weekdays",
        "24-hour clock",
        "12-hour clock",
        "parts of a day",
        "counted from now",
        "numbered days and ages",
    ],
    "dev": ["decades"],
    "test": ["seasons of years"],
}

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
SEASONS = ("spring", "summer", "autumn", "winter")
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


def draw_times(kind: str, count: int, rng: Random) -> list[str]:
    """So many times of one kind, in rising order, marked as in `in [May 1990]`."""

    def rising(values: Sequence[T], within: int = 0) -> list[T]:
        """Draw different values, in their order, from a stretch of the length `within` if there is room."""
        width = min(len(values), max(within or len(values), count))
        start = rng.randint(0, len(values) - width)
        return [values[start + place] for place in sorted(rng.sample(range(width), count))]

    def years() -> list[int]:
        return rising(range(rng.choice([1800, 1900, 1950, 1980]), 2027), rng.choice([12, 30, 70]))

    match kind:
        case "years":
            return [f"in [{year}]" for year in years()]
        case "decades":
            return [f"in [the {decade}0s]" for decade in rising(range(191, 202))]
        case "seasons of years":
            return [f"in [the {rng.choice(SEASONS)} of {year}]" for year in years()]
        case "months":
            return [f"in [{month}]" for month in rising(MONTHS, 6)]  # a longer gap may cross a new year
        case "months of years":
            months = rising(range(12 * 1940, 12 * 2027), rng.choice([12, 60, 300]))
            return [f"in [{MONTHS[month % 12]} {month // 12}]" for month in months]
        case "days of months":
            style = rng.choice(["on [{d} {m}]", "on [{m} {d}]", "on [{m} {d}{th}]", "on [the {d}{th} of {m}]"])
            days = rising(range(365), rng.choice([25, 170]))
            return [_date(date(2001, 1, 1) + timedelta(day), style) for day in days]
        case "full dates":
            style = rng.choice(["on [{d} {m} {y}]", "on [{m} {d}, {y}]", "on [{iso}]"])
            days = rising(range(31_000), rng.choice([40, 365, 3_000, 15_000]))
            return [_date(date(1940, 1, 1) + timedelta(day), style) for day in days]
        case "mixed dates":
            styles = ["in [{y}]", "in [{m} {y}]", "on [{d} {m} {y}]", "on [{m} {d}, {y}]", "in [early {y}]"]
            return [_date(date(year, rng.randint(1, 12), rng.randint(1, 28)), rng.choice(styles)) for year in years()]
        case "weekdays":
            parts = rng.choice([[""], [""], ["", " morning", " afternoon", " night"]])
            return [f"on [{day}{rng.choice(parts)}]" for day in rising(WEEKDAYS, 4)]
        case "24-hour clock":
            style = rng.choice(["at [{:02}:{:02}]", "at [{:02}:{:02}]", "at [{}:{:02}]"])
            step = rng.choice([1, 5, 15])
            minutes = rising(range(300, 1440, step), rng.choice([240, 720, 720]) // step)
            return [style.format(*divmod(minute, 60)) for minute in minutes]
        case "12-hour clock":
            am, pm = rng.choice([(" a.m.", " p.m."), (" am", " pm"), ("am", "pm"), (" AM", " PM")])
            step, times = rng.choice([5, 30, 60]), []
            for minute in rising(range(300, 1440, step), 780 // step):
                hour, past = minute // 60, f":{minute % 60:02}".removesuffix(":00")
                times.append(f"at [{hour % 12 or 12}{past}{am if hour < 12 else pm}]")
            return times
        case "parts of a day":
            return [f"[{part}]" for part in rising(DAY_PARTS)]
        case "counted from now":
            return [f"[{time}]" for time in rising(FROM_NOW)]
        case _:  # numbered days and ages
            style, most = rng.choice([("on [day {}]", 15), ("in [week {}]", 13), ("at [the age of {}]", 80)])
            return [style.format(number) for number in rising(range(1, most))]


def _date(day: date, style: str) -> str:
    ending = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    return style.format(d=day.day, th=ending, m=MONTHS[day.month - 1], y=day.year, iso=day)
