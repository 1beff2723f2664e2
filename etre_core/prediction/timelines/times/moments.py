"""A stretch of time that may be known only in part, and its value in TimeML's notation."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta

from dateutil.relativedelta import relativedelta

# datetime has no years before Christ, so every year is moved by this many. The calendar repeats after 400.
SHIFT = 7600
LENGTHS = {  # of the units, from the longest to the shortest
    "century": relativedelta(years=100),
    "decade": relativedelta(years=10),
    "year": relativedelta(years=1),
    "half": relativedelta(months=6),
    "season": relativedelta(months=4),  # by the calendar or by the sun
    "quarter": relativedelta(months=3),
    "month": relativedelta(months=1),
    "week": relativedelta(weeks=1),
    "day": relativedelta(days=1),
    "part": relativedelta(hours=12),
    "hour": relativedelta(hours=1),
    "minute": relativedelta(minutes=1),
    "second": relativedelta(seconds=1),
}
SEASONS = {3: "SP", 6: "SU", 9: "FA", 12: "WI"}  # by their first month
PERIODS = {name: (month, "season") for month, name in SEASONS.items()}  # with their first month and their unit
PERIODS |= {f"Q{n + 1}": (3 * n + 1, "quarter") for n in range(4)} | {"H1": (1, "half"), "H2": (7, "half")}
PARTS = {0: "MO", 12: "AF", 17: "EV", 20: "NI"}  # of a day, by their first hour
MIDNIGHT = time.max  # which ends its day, and is written 24:00


def is_finer(unit: str, other: str) -> bool:
    return list(LENGTHS).index(unit) > list(LENGTHS).index(other)


@dataclass(frozen=True)
class Moment:
    """One `unit` of time from `start`.

    Where the text does not give the year, the month, the week or the day, `start` holds a made-up one and `unknown`
    names it. Such a moment has a `calendar` other than 0, and compares only with those that were counted from it.
    """

    start: datetime
    unit: str
    unknown: str = ""
    calendar: int = 0
    zone: timedelta | None = None  # from UTC, if the text names one

    @staticmethod
    def of(year: int, month: int = 1, day: int = 1, unit: str = "day") -> "Moment":
        """146 BC is the year -146."""
        return Moment(datetime(year + SHIFT + (year < 0), month, day), unit)

    @property
    def year(self) -> int:
        year = self.start.year - SHIFT
        return year if year > 0 else year - 1

    @property
    def is_dated(self) -> bool:
        """Whether nothing is made up, or only the year."""
        return self.unknown in ("", "year")

    @property
    def is_winter(self) -> bool:
        return self.unit == "season" and self.start.month == 12

    @property
    def has_day(self) -> bool:
        return is_finer(self.unit, "week")

    @property
    def has_clock(self) -> bool:
        return is_finer(self.unit, "part")

    @property
    def bounds(self) -> tuple[datetime, datetime]:
        """Its start, and the first instant after it. "The winter of 1914" may lie at either end of that year."""
        first = self.start.replace(month=1) if self.is_winter else self.start
        last = self.start + LENGTHS[self.unit]
        if self.unit == "part":  # which ends with its day
            last = min(last, first.replace(hour=0) + LENGTHS["day"])
        return first, last

    def holds(self, other: "Moment") -> bool:
        (first, last), (other_first, other_last) = self.bounds, other.bounds
        return self.calendar == other.calendar and first <= other_first and other_last <= last

    def moved(self, count: int, unit: str) -> "Moment":
        return replace(self, start=self.start + count * LENGTHS[unit])

    def widened(self, unit: str) -> "Moment":
        """The day, the week, the month or the longer unit in which it starts."""
        start = self.start.replace(hour=0, minute=0, second=0, microsecond=0)
        if unit == "week":
            start -= timedelta(days=start.weekday())
        elif unit != "day":
            months = 12 * LENGTHS[unit].years + LENGTHS[unit].months
            year, month = divmod((12 * start.year + start.month - 1) // months * months, 12)
            start = datetime(year, month + 1, 1)
        return replace(self, start=start, unit=unit, zone=None)

    @property
    def value(self) -> str:
        """Such as 2019-03, BC0146, XXXX-03-03 or T14:30. It is empty if all of it is made up."""
        if not self.has_day:
            return self._period()
        day = {  # by what is unknown
            "": f"{self._digits()}-{self.start:%m-%d}",
            "year": f"XXXX-{self.start:%m-%d}",
            "month": f"XXXX-XX-{self.start:%d}",
            "week": f"XXXX-WXX-{self.start.isoweekday()}",
            "day": "",
        }[self.unknown]
        if self.unit == "part":
            return f"{day}T{PARTS[self.start.hour]}" if day else ""
        if self.start.time() == MIDNIGHT:
            return f"{day}T24:00"
        return day + {"day": "", "minute": f"T{self.start:%H:%M}", "second": f"T{self.start:%H:%M:%S}"}[self.unit]

    def _digits(self) -> str:
        """Of the year."""
        if self.unknown:
            return "XXXX"
        return f"{self.year:04}" if self.year > 0 else f"BC{-self.year:04}"

    def _period(self) -> str:
        """The value of a week or a longer unit."""
        year, month = self._digits(), self.start.month
        if not self.is_dated or (self.unknown and self.unit in ("century", "decade", "year", "week")):
            return ""
        if self.unit == "week":
            thursday = self.moved(3, "day")  # whose year is the week's
            return f"{thursday._digits()}-W{self.start.isocalendar().week:02}"
        return {
            "century": year[:-2],
            "decade": year[:-1],
            "year": year,
            "half": f"{year}-H{(month + 5) // 6}",
            "season": f"{year}-{SEASONS.get(month)}",
            "quarter": f"{year}-Q{(month + 2) // 3}",
            "month": f"{year}-{month:02}",
        }[self.unit]

    @property
    def shown(self) -> str:
        """For the column `date`: X for each missing digit, and no bare weekday or part of a day."""
        value = re.sub(r"T[A-Z]{2}$|XXXX-WXX-\d", "", self.value).removeprefix("T")
        return value and value + {"century": "XX", "decade": "X"}.get(self.unit, "")


def moment_of(value: str) -> Moment | None:
    """The moment that has this `value`, or is `shown` so. None unless it has a year."""
    found = re.fullmatch(r"(BC)?(\d{2,4})X{0,2}(?:-([A-Z\d]{2,3})(?:-(\d\d)(?:T([\d:]{5,8}))?)?)?(?:T[A-Z]{2})?", value)
    if not found:
        return None
    era, digits, within, day, clock = found.groups()
    year = -int(digits.ljust(4, "9")) if era else int(digits.ljust(4, "0"))
    try:
        if within is None:
            return Moment.of(year, unit={2: "century", 3: "decade", 4: "year"}[len(digits)])
        if within.startswith("W") and within not in PERIODS:
            return Moment.of(year, 1, 4).widened("week").moved(int(within[1:]) - 1, "week")
        month, unit = PERIODS.get(within) or (int(within), "day" if day else "month")
        moment = Moment.of(year, month, int(day or 1), unit)
        if clock:
            start = datetime.combine(moment.start, MIDNIGHT if clock == "24:00" else time.fromisoformat(clock))
            return Moment(start, "second" if len(clock) > 5 else "minute")
    except ValueError:
        return None
    return moment
