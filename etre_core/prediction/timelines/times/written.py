"""What a piece of a time expression says, and no more. `dates`, `clocks` and `steps` list the kinds of pieces."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import lru_cache

# What a step counts from: the day of writing, the time that the text has reached, or whichever the text is about.
TODAY, CONTEXT, EITHER = "today", "context", "either"
NEVER = "(?!)"  # as a kind's `after`: it is a time only beside another piece
LINE = r"(?:^|\n)[^\w\n]*"  # the start of a line, or of an item in a list

Match = re.Match[str]


@dataclass(frozen=True)
class Step:
    count: int | None  # None for "several" or "nearly two"
    unit: str
    origin: str


@dataclass(frozen=True)
class Written:
    """What the words say. Whatever they leave out is None."""

    year: int | None = None  # negative before Christ
    short_year: int | None = None  # the 98 of '98
    era: str | None = None
    month: int | None = None
    day: int | None = None
    period: str | None = None  # a unit that starts in that year or month: a decade, a season, a quarter
    weekday: int | None = None
    part: int | None = None  # of a day, by its first hour
    clock: time | None = None
    has_seconds: bool | None = None
    either_half: bool | None = None  # 5:15 may be in the afternoon
    zone: timedelta | None = None
    step: Step | None = None  # "yesterday", "two years later". Any finer parts lie within where it leads.
    side: Step | None = None  # of "last March" or "the following Monday"
    offset: Step | None = None  # "two days before", which counts from the rest of the expression, or from its `anchor`
    anchor: str | None = None  # the word after "two days before"
    duration: Step | None = None
    number: int | None = None  # a bare one, which only the other end of a range explains
    unread: bool | None = None

    @property
    def names_day(self) -> bool:
        return bool(self.day or self.weekday is not None or (self.step and self.step.unit == "day"))

    @property
    def speaks_of_present(self) -> bool:
        """As "yesterday", "last March" and a bare "Tuesday" do."""
        is_bare_weekday = self.weekday is not None and not (self.day or self.side or self.step)
        return is_bare_weekday or any(step and step.origin == TODAY for step in (self.step, self.side))

    @property
    def unit(self) -> str:
        """Of its date, without the hour."""
        return self.period or ("day" if self.day else "month" if self.month else "year")


UNREAD = Written(unread=True)  # a time that is not understood


@dataclass(frozen=True)
class Kind:
    """A kind of piece. Case does not count in its patterns, except within (?-i:...)."""

    pattern: str
    read: Callable[[Match], Written]
    after: str = ""  # if given, a piece that stands alone is a time only after these words


@lru_cache(4096)
def parsed(words: str, order: str = "YMD", *, needs_day: bool = False) -> datetime | None:
    """What dateparser reads, with the figures of a date in this order."""
    import dateparser  # slow to import

    settings = {"DATE_ORDER": order, "STRICT_PARSING": needs_day, "PARSERS": ["absolute-time"]}
    return dateparser.parse(words, languages=["en"], settings=settings)
