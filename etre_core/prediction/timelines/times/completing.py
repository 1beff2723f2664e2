"""Complete each time expression, in one pass through the text, from the day of writing or from an earlier time."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import count, pairwise
from operator import itemgetter

from etre_core.data.documents import Document
from etre_core.prediction.timelines.clauses import clause_around
from etre_core.prediction.timelines.times.finding import Expression
from etre_core.prediction.timelines.times.moments import MIDNIGHT, Moment, is_finer
from etre_core.prediction.timelines.times.roles import Role
from etre_core.prediction.timelines.times.words import CARDINALS
from etre_core.prediction.timelines.times.written import CONTEXT, EITHER, TODAY, Step, Written

# Chosen on the training and dev documents of WikiWars and TimeBank.
MONTHS_BACK = 5  # a story may go back by so many months. After a longer drop, the month is the next year's.
SENTENCES_BACK = 3  # "the next day" and "at noon" count from a day that was named so many sentences ago, at most
YEARS_TO_ONE_PRESENT = 5  # a history has more earlier years than this for each "yesterday" or bare "Tuesday"
WEEKS, YEAR = timedelta(weeks=9), timedelta(days=366)
NIGHT = timedelta(hours=8)  # a clock time is the next day's if that brings it within so long of the one before
MOVES_ON = re.compile(  # by an unknown while
    r"\b(?:later|eventually|subsequently|[Aa]fter a (?:long|lengthy)|During the|for \w+ (?:years|decades)"
    rf"|[Aa]t (?:the )?age|[Ww]hen (?:he|she|I) was (?:\d+|{'|'.join(CARDINALS)}))\b"
)
NIGHT_PASSES = re.compile(r"\b(?:overnight|(?:all|spent the|through the) night|slept)\b")
LAST_YEAR = 2199
MADE_UP = Moment.of(2000, 1, 3)  # a Monday, in a leap year


@dataclass(frozen=True)
class Time:
    expression: Expression
    role: Role
    moment: Moment | None
    is_stated: bool  # the expression writes all that is known of the moment
    sentence: int


def complete(
    document: Document, expressions: Sequence[Expression], roles: Sequence[Role], today: date | None
) -> list[Time]:
    """`today` is the day of writing. A mail's header or a diary's heading takes its place for what follows."""
    reader = _Reader(document, expressions, roles, today)
    order = list(range(len(expressions)))
    for number, (first, second) in enumerate(pairwise(expressions)):
        if order[number] == number and _waits_for_day(document, first, second):
            order[number : number + 2] = number + 1, number
    for number in order:
        reader.read(expressions[number], roles[number])
    return sorted(reader.times, key=lambda time: time.expression.start)


def _waits_for_day(document: Document, first: Expression, second: Expression) -> bool:
    """As in "At 5 pm he left on 3 May", where the day must be read before the hour."""
    if not first.written.clock or first.written.names_day or second.written.clock or not second.written.names_day:
        return False
    return not second.ends_range and clause_around(document, first.start, first.end)[1] > second.start


class _Reader:
    """Follows the time that the text has reached."""

    def __init__(
        self, document: Document, expressions: Sequence[Expression], roles: Sequence[Role], today: date | None
    ) -> None:
        self.document, self.times = document, list[Time]()
        self.days_of_writing = {0: Moment.of_day(today)} if today else {}  # by the depth of quotation in a mail
        self.reference: Time | None = None  # the last time of the main story
        self.dated: Time | None = None  # the last of those that has a month or a year
        self.heading: Time | None = None  # the last one, from which the next heading goes on
        self.latest: Moment | None = None  # of the main story's days
        self.calendars = count(1)
        self.present = sum(
            _speaks_of_present(e.written) for e, role in zip(expressions, roles, strict=True) if not role.is_quoted
        )
        in_story = [e for e, role in zip(expressions, roles, strict=True) if not role.is_aside]
        self.years = [(e.start, e.written.year) for e in in_story if e.written.year]  # each with its place
        self.old_years = sum(year < today.year - 1 for _, year in self.years) if today else 0
        self.is_history = self.old_years > YEARS_TO_ONE_PRESENT * self.present

    def read(self, expression: Expression, role: Role) -> None:
        written = expression.written
        self.expression, self.role, self.today = expression, role, self.days_of_writing.get(role.depth)
        self.sentence = bisect_right(self.document.boundaries, expression.start) - 1
        if self.is_history and role.is_quoted:  # the speaker's day is not the writer's
            self.today = self._recent_day() if self.reference and self.reference.sentence == self.sentence else None
        try:
            moment = self._moment(written)
        except (ValueError, OverflowError):  # such as 31 June
            moment = None
        moment = moment if moment and moment.year <= LAST_YEAR else None
        if moment and (flashback := self._flashback_before_step()) and flashback.sentence == self.sentence:
            role = replace(role, is_perfect=True)  # it belongs to the flashback, whatever its tense
        is_stated = moment is not None and _is_stated(written, moment)
        self.times.append(own := Time(expression, role, moment, is_stated, self.sentence))
        if moment and role.dates_depth is not None and moment.has_day and moment.unknown in ("", "year"):
            self.days_of_writing[role.dates_depth] = moment.widened("day")
        self._move_on(own)

    def _move_on(self, own: Time) -> None:
        written, reference = own.expression.written, self.reference
        looks_back = bool(re.search("earlier$|before|ago$|previous|prior|preceding", self._words()))
        is_present = _speaks_of_present(written)
        if (own.role.is_aside and own.moment) or (self.is_history if is_present else looks_back):
            return
        if own.role.is_perfect and reference and not _is_later(own.moment, reference.moment):
            return
        if own.moment:
            if not (reference and reference.moment and own.moment.holds(reference.moment)) or own.moment.has_day:
                self.reference = own
                self.dated = own if own.moment.unknown in ("", "year") else self.dated
                self.heading = own if own.role.is_heading else self.heading
                self.latest = self.latest if _is_later(self.latest, own.moment) else own.moment
        elif reference and reference.moment:
            # An unknown while has passed, so nothing finer may be counted from the reference.
            step = written.step or written.offset or written.duration
            unit = step.unit if step else "day"
            if not is_finer(unit, "year") and not written.duration:
                self.reference = self.dated = None
            elif not is_finer(unit, "day") and reference.moment.has_day:
                self.reference = replace(reference, moment=reference.moment.widened("month"))

    def _context(self, *, for_day: bool = False) -> Time | None:
        """The reference, or else the time just before, if this one goes on from it within a range or a flashback."""
        if self.role.is_heading and self.heading and not self.expression.ends_range:
            return self.heading
        if self.times and (last := self.times[-1]).moment:
            in_flashback = self.role.is_perfect and last.role.is_perfect and self.sentence - last.sentence <= 1
            if self.expression.ends_range or in_flashback:
                return last
        if flashback := self._flashback_before_step():  # in a new sentence, the step may count from either
            return flashback if flashback.sentence == self.sentence else None
        return self.reference if for_day else self.dated

    def _flashback_before_step(self) -> Time | None:
        """The 1866 of "She had married in 1866; he died three years later", if the story has stayed elsewhere."""
        step = self.expression.written.step
        if not (step and step.origin == CONTEXT and self.times):
            return None
        last = self.times[-1]
        last_step = last.expression.written.step
        if last_step and (last_step.count or 0) <= 0:  # "six years earlier" keeps to the story's time
            return None
        is_flashback = last.role.is_perfect and not last.role.is_aside and last is not self.reference
        is_near = self.sentence - last.sentence <= 1
        return last if last.moment and is_flashback and is_near else None

    def _recent_day(self) -> Moment | None:
        context = self._context(for_day=True)
        if not (context and context.moment and context.moment.has_day):
            return None
        reach = 3 * SENTENCES_BACK if context.moment.has_clock else SENTENCES_BACK  # a log keeps to its day
        return context.moment if context.role.is_heading or self.sentence - context.sentence <= reach else None

    def _day_of_clock(self) -> Moment:
        """The story's day, but not one to which an earlier paragraph went back."""
        context, day = self._context(for_day=True), self._recent_day()
        if context and day and not day.has_clock and not context.role.is_heading and _is_later(self.latest, day):
            day = None if re.search(r"\n\s*\n", self._since(context)) else day
        if context and not context.role.is_heading and NIGHT_PASSES.search(self._since(context)[-2000:]):
            day = day if day and day.has_clock else None  # a clock that runs on tells the day by itself
        return day or self._made_up("day")

    def _since(self, earlier: Time) -> str:
        return self.document.text[earlier.expression.end : self.expression.start]

    def _has_moved_on_from(self, earlier: Time) -> bool:
        is_far = self.sentence - earlier.sentence > 3 * SENTENCES_BACK and not earlier.role.is_heading
        return is_far or bool(MOVES_ON.search(self._since(earlier)[-2000:]))

    def _follows_aside(self) -> bool:
        """Whether its sentence has just named a later year in passing, which may be the one that it goes on from."""
        last = self.times[-1] if self.times else None
        if not (last and last.role.is_aside and last.sentence == self.sentence and last.expression.written.year):
            return False
        return self.dated is not None and _is_later(last.moment, self.dated.moment)

    def _made_up(self, unknown: str) -> Moment:
        return replace(MADE_UP, unknown=unknown, calendar=next(self.calendars))

    def _moment(self, written: Written) -> Moment | None:
        if written.duration and self.role.is_ahead and self.role.lead == "in":  # "it will open in six weeks"
            written = Written(step=written.duration)
        moment = self._date(written)
        if moment and written.offset:
            moment = _stepped(
                moment, written.offset, keeps_day=written.offset.origin == TODAY or written.offset.unit == "week"
            )
        if moment and moment.has_day and (written.clock or written.part is not None):
            return self._with_hour(moment, written)
        return moment

    def _date(self, written: Written) -> Moment | None:
        """All but the hour."""
        unit = written.period or ("day" if written.day else "month" if written.month else "year")
        if (year := self._year(written)) is not None:
            return Moment.of(year, written.month or 1, written.day or 1, unit)
        if written.step and not (written.month and is_finer(written.step.unit, "year")):
            return self._within_step(written, written.step, unit)
        if written.month:
            return self._in_some_year(written, unit)
        if written.day:
            return self._in_some_month(written.day)
        if written.weekday is not None:
            return self._in_some_week(written.weekday, written.side)
        if written.anchor:
            return self._of_anchor(written.anchor)
        if written.clock:
            return self._day_of_clock()
        return None

    def _year(self, written: Written) -> int | None:
        context = self._context()
        near = context.moment.year if context and context.moment and not context.moment.unknown else None
        if written.short_year is not None:
            latest = self.today.year + 5 if self.today else 2050
            years = range(1000 + written.short_year, latest + 1, 100)
            return min(years, key=lambda year: abs(year - (near or latest)))
        if written.year and not written.era and near and near < 0 and abs(written.year + near) < 100:
            return -written.year  # "in 218", after "221 BC"
        return written.year

    def _within_step(self, written: Written, step: Step, unit: str) -> Moment | None:
        context = self._context()
        if step.origin == TODAY or (step.origin == EITHER and self._is_about_present()):
            origin = self.today if not is_finer(step.unit, "day") else None  # the hour of writing is not known
        elif is_finer(step.unit, "month"):
            origin = self._recent_day() or (self._made_up("day") if step.unit in ("day", "week") else None)
            if is_finer(step.unit, "day") and self.reference and self.reference.role.lead in ("before", "after", "by"):
                origin = None  # "after midnight" gives no hour to count from
        else:
            has_moved_on = self._follows_aside() or (context and self._has_moved_on_from(context))
            origin = context.moment if context and not has_moved_on else None
            if re.fullmatch("an? year earlier", self._words()) and self._is_about_present():  # as results compare
                origin = self.today
        is_counted = step.origin == CONTEXT and step.unit == "week" and self._words().endswith(("later", "earlier"))
        frame = origin and _stepped(origin, step, keeps_day=is_counted and written.weekday is None)
        if frame is None:
            return None
        if written.month:
            return _in_year_of(frame, written, unit)
        if written.day and frame.unit == "month":
            return replace(frame, start=frame.start.replace(day=written.day), unit="day")
        if written.weekday is not None and frame.unit == "week":
            return replace(frame.moved(written.weekday, "day"), unit="day") if not frame.unknown else None
        return frame

    def _words(self) -> str:
        return self.document.text[self.expression.start : self.expression.end].lower()

    def _is_about_present(self) -> bool:
        """Whether a date without its year lies near the day of writing, and not near the time of the story."""
        context = self._context()
        if self.today is None or self.expression.ends_range or (self.role.is_heading and self.heading):
            return False
        if context is None or context.role.is_beginning:
            return not self.is_history or self.old_years < 3
        distance, written = self.sentence - context.sentence, context.expression.written
        if written.year and distance == 0:
            return False
        if self.role.is_ahead:
            return not self.is_history or self.old_years < 3
        is_narrating = written.month and distance <= 1 and not _is_near(context.moment, self.today, YEAR)
        return not self.is_history and not is_narrating and (self.present > 0 or not context.is_stated)

    def _in_some_year(self, written: Written, unit: str) -> Moment | None:
        side = written.side
        if side.origin == TODAY if side else self._is_about_present():
            chosen = self._near_today(written, unit)
        else:
            chosen = self._in_story(written, unit)
        if chosen and not chosen.unknown and written.weekday not in (None, chosen.start.weekday()):
            return self._without_year(written, unit)
        return chosen

    def _without_year(self, written: Written, unit: str) -> Moment:
        return _in_year_of(self._made_up("year"), written, unit)

    def _near_today(self, written: Written, unit: str) -> Moment | None:
        if self.today is None:
            return None
        options, context = _in_years_around(self.today, written, unit), self._context()
        if written.side and written.side.count:
            return _beside(options, self.today, written.side.count)
        chosen = self._by_tense(options, self.today)
        # A year that the text has just named may be meant as well, unless the date is only weeks from today.
        has_rival = (
            self.is_history
            or self.role.is_beginning
            or (
                context and self.sentence - context.sentence <= 1 and not _is_near(context.moment, self.today, 2 * YEAR)
            )
        )
        if has_rival and not (written.side or self.role.is_ahead or _is_near(chosen, self.today, WEEKS)):
            return self._without_year(written, unit)
        return chosen

    def _in_story(self, written: Written, unit: str) -> Moment | None:
        context, side = self._context(), written.side
        origin = context.moment if context and (side or not context.role.is_beginning) else None
        if (
            origin is None
            or origin.unknown not in ("", "year")
            or is_finer("year", origin.unit)
            or self._follows_aside()
        ):
            return self._without_year(written, unit)
        options = _in_years_around(origin, written, unit)
        if side and side.count:
            return _beside(options, origin, side.count)
        if side and origin.unit == "season" and origin.start.month == 12:  # a winter lies in two years
            return self._without_year(written, unit)
        if side or origin.unit == "year":
            return _in_year_of(origin, written, unit)
        if self.role.is_perfect or self.role.lead == "since":
            back = 9
        else:  # a story goes back only within its year
            back = 0 if self.expression.ends_range else min(MONTHS_BACK, origin.start.month - 1)
        earliest = origin.widened("month").moved(-back, "month").start
        chosen = next((option for option in options if option.start >= earliest), None)
        is_guess = chosen and chosen.year > origin.year and not (origin.unknown or self.expression.ends_range)
        if is_guess and self._next_year() == origin.year:  # the story has not left its year after all
            return _in_year_of(origin, written, unit)
        return chosen

    def _next_year(self) -> int | None:
        """The next one that the main story states."""
        place = bisect_right(self.years, self.expression.start, key=itemgetter(0))
        return self.years[place][1] if place < len(self.years) else None

    def _by_tense(self, options: Sequence[Moment], today: Moment) -> Moment | None:
        """The one that holds today, or else the next or the last. Without a tense, the nearest."""
        if self.role.is_ahead is None or any(option.unit == "quarter" for option in options):
            return min(options, key=lambda option: abs(option.start - today.start), default=None)
        holding = [option for option in options if option.start <= today.start < option.bounds[1]]
        return holding[0] if holding else _beside(options, today, 1 if self.role.is_ahead else -1)

    def _in_some_month(self, day: int) -> Moment | None:
        context = self._context()
        origin = context.moment if context and context.moment and is_finer(context.moment.unit, "quarter") else None
        from_today = origin is None and self._is_about_present()
        origin = self.today if from_today else origin
        if origin is None or origin.unknown in ("week", "day"):
            origin = self._made_up("month").widened("month")
        months = [origin.widened("month").moved(step, "month") for step in ((-1, 0, 1) if origin.has_day else (0,))]
        options = [option for month in months if (option := _on_day(month, day))]
        if from_today:
            return self._by_tense(options, origin)
        earliest = origin.start - timedelta(days=27 if self.role.is_perfect else 10)
        return next((option for option in options if option.start >= earliest), None)

    def _in_some_week(self, weekday: int, side: Step | None) -> Moment | None:
        if side and side.origin == TODAY and not self.today:
            return None
        origin, is_in_story = self._origin_of_weekday(side)
        if origin is None or origin.unknown not in ("", "week"):
            return self._made_up("week").moved(weekday, "day")
        in_week = origin.widened("day").moved(weekday - origin.start.weekday(), "day")
        options = [in_week.moved(weeks, "week") for weeks in (-1, 0, 1)]
        if side and side.count:
            return _beside(options, origin, side.count)
        if not is_in_story:
            return in_week if in_week.holds(origin) else _beside(options, origin, 1 if self.role.is_ahead else -1)
        back = (
            6
            if self.role.is_perfect
            else 0
            if self.role.is_ahead or self.role.is_heading or self.expression.ends_range
            else 2
        )
        return next(option for option in options if option.start >= origin.widened("day").moved(-back, "day").start)

    def _origin_of_weekday(self, side: Step | None) -> tuple[Moment | None, bool]:
        """The day near which a weekday lies, and whether that is the story's and not the day of writing."""
        context, recent = self._context(for_day=True), self._recent_day()
        if side and side.origin == TODAY:
            return self.today, False
        if self.role.is_heading and self.heading:
            return recent, True
        if side or (self.expression.ends_range and context and context.expression.written.weekday is not None):
            return recent, True
        if context and recent and context.role.dates_depth is None:
            is_far = not (self.today and _is_near(recent, self.today, WEEKS))
            if is_far and (recent.unknown == "week" or context.expression.written.weekday is not None):
                return recent, True
            is_long_ago = self.today and not recent.unknown and not _is_near(recent, self.today, 30 * YEAR)
            if is_long_ago and self.present < 3 and not context.role.is_beginning:
                return None, True
        return None if self.is_history else self.today, False

    def _of_anchor(self, anchor: str) -> Moment | None:
        """For "five days before admission": the time of the one recent sentence that has a word like "admitted"."""
        text, bounds, found = self.document.text, self.document.boundaries, []
        for earlier in self.times[-8:]:
            sentence = text[bounds[earlier.sentence] : min(bounds[earlier.sentence + 1], self.expression.start)]
            stem = re.escape(anchor[: max(4, len(anchor) - 5)])
            if len(anchor) > 4 and not earlier.expression.written.anchor and re.search(rf"\b{stem}", sentence):
                found.append(earlier.moment)
        dated = [moment for moment in found if moment]
        return dated[0] if len(dated) == 1 else None

    def _with_hour(self, day: Moment, written: Written) -> Moment:
        """`day` has an hour only if it is the time that this one goes on from."""
        midnight = day.widened("day")
        if written.clock is None:
            return replace(midnight.moved(written.part or 0, "hour"), unit="part")
        start = datetime.combine(midnight.start, written.clock)
        part = written.part if written.part is not None else day.start.hour if day.unit == "part" else None
        if written.either_half and part is not None:
            start += timedelta(hours=12 * (part >= 12 and not (part == 20 and start.hour < 5)))
        elif written.either_half and day.has_clock and not self.role.is_perfect:
            start += timedelta(hours=12 * (start < day.start <= start + timedelta(hours=12) <= day.start + NIGHT))
        if written.part == 20 and start.hour < 5:  # "Friday night at 2 am"
            start += timedelta(days=1)
        elif day.unit != "day" and day.start < start + timedelta(days=1) <= day.start + NIGHT:
            start += timedelta(days=0 if self.role.is_perfect else 1)
        elif day.has_clock and day.start - NIGHT <= start - timedelta(days=1) < day.start and self.role.is_perfect:
            start -= timedelta(days=1)
        return replace(midnight, start=start, unit=written.clock_unit or "minute", zone=written.zone)


def _speaks_of_present(written: Written) -> bool:
    is_bare_weekday = written.weekday is not None and not (written.day or written.side or written.step)
    return is_bare_weekday or any(step and step.origin == TODAY for step in (written.step, written.side))


def _is_later(moment: Moment | None, other: Moment | None) -> bool:
    return bool(moment and other and moment.calendar == other.calendar and moment.start > other.start)


def _is_stated(written: Written, moment: Moment) -> bool:
    if written.offset or (written.clock and written.either_half and written.clock.hour != moment.start.hour):
        return False
    if written.year or written.short_year is not None:
        return True
    given = "year" if written.month else "month" if written.day else "day" if written.weekday is None else "week"
    return moment.unknown == given and not written.step


def _stepped(origin: Moment, step: Step, *, keeps_day: bool) -> Moment | None:
    """Two years from a day give a year. None if the origin is too coarse to count from."""
    if step.unit == "hour" and step.count and step.count % 24 == 0 and not origin.has_clock:
        step = replace(step, count=step.count // 24, unit="day")
    if step.count is None or is_finer(step.unit, origin.unit) and not (step.unit == "hour" and origin.has_clock):
        return None
    if step.unit != "day" and origin.unknown not in ("", "year") and not is_finer(step.unit, "month"):
        return None
    moved = origin.moved(step.count, step.unit)
    if is_finer(step.unit, "day"):
        if origin.start.time() == MIDNIGHT:  # which is kept as a microsecond before 24:00
            return replace(moved, start=moved.start + timedelta(microseconds=1))
        return moved
    return moved.widened("day" if keeps_day and origin.has_day else step.unit)


def _is_near(moment: Moment | None, today: Moment, within: timedelta) -> bool:
    return bool(moment and abs(moment.start - today.start) < within)


def _in_year_of(origin: Moment, written: Written, unit: str) -> Moment:
    return replace(
        origin, start=datetime(origin.start.year, written.month or 1, written.day or 1), unit=unit, zone=None
    )


def _in_years_around(origin: Moment, written: Written, unit: str) -> list[Moment]:
    """The written month or day in the origin's year and in the two beside it, where they have that day."""
    month = _in_year_of(origin, replace(written, day=None), unit)
    options = [month.moved(years, "year") for years in (-1, 0, 1)]
    return [day for option in options if (day := _on_day(option, written.day))] if written.day else options


def _on_day(month: Moment, day: int) -> Moment | None:
    moment = replace(month.widened("month").moved(day - 1, "day"), unit="day")
    return moment if moment.start.month == month.start.month else None


def _beside(options: Sequence[Moment], origin: Moment, side: int) -> Moment | None:
    """The first option after the origin, or with a negative `side` the last before it."""
    if side > 0:
        return next((option for option in options if option.start > origin.start), None)
    return next((option for option in reversed(options) if option.bounds[1] <= origin.start), None)
