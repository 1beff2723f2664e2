"""Complete each time expression, in one pass through the text, from the day of writing or from an earlier time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise

from etre_core.prediction.timelines.clauses import sentence_around
from etre_core.prediction.timelines.times.moments import MIDNIGHT, Moment, is_finer
from etre_core.prediction.timelines.times.roles import Time
from etre_core.prediction.timelines.times.story import Context, Story
from etre_core.prediction.timelines.times.written import CONTEXT, EITHER, TODAY, Step, Written

# Chosen on the training and dev documents of WikiWars and TimeBank.
MONTHS_BACK = 5  # a story may go back by so many months. After a longer drop, the month is the next year's.
HOURS_ON = 8  # a clock time is the next day's if that brings it within so many hours of the one before
NINE_WEEKS, YEAR = 63, 366  # in days
NIGHT = 20  # the first hour of that part of the day
LAST_YEAR = 2199


def complete(times: Sequence[Time], today: date | None) -> None:
    """Give each time its moment. `today` is the day of writing, until a mail's header or a heading takes its place."""
    order = list(times)
    for number, (first, second) in enumerate(pairwise(times)):
        # In "At 5 pm he left on 3 May", the day must be read before the hour.
        is_bare_clock = first.written.clock and not first.written.names_day
        is_bare_day = second.written.names_day and not second.written.clock and not second.ends_range
        if is_bare_clock and is_bare_day and second.start < first.clause_end:
            order[number], order[number + 1] = order[number + 1], order[number]

    story = Story(times, today)
    for time in order:
        context = Context(story, time)
        with suppress(ValueError, OverflowError):  # such as 31 June
            time.moment = _moment(time.written, context)
        if time.moment:
            time.is_stated = _is_stated(time.written, time.moment)
            time.is_perfect |= context.is_within(0, context.flashback)  # it belongs to that, whatever its tense
        story.add(time)


def _is_stated(written: Written, moment: Moment) -> bool:
    """Whether completing has added nothing to what is written."""
    if written.offset or (written.clock and written.either_half and written.clock.hour != moment.start.hour):
        return False
    if written.year or written.short_year is not None:
        return True
    if written.month or written.day:
        left_out = "year" if written.month else "month"
    else:
        left_out = "day" if written.weekday is None else "week"
    return moment.unknown == left_out and not written.step


def _moment(written: Written, context: Context) -> Moment | None:
    if written.duration and context.time.is_ahead and context.time.lead == "in":  # "it will open in six weeks"
        written = Written(step=written.duration)
    moment, offset = _date(written, context), written.offset
    if moment and offset:
        moment = _stepped(moment, offset, keeps_day=offset.origin == TODAY or offset.unit == "week")
    if moment and moment.has_day:
        moment = _with_hour(moment, written, context.time.is_perfect)
    return moment if moment and moment.year <= LAST_YEAR else None


def _date(written: Written, context: Context) -> Moment | None:
    """All but the hour. The coarsest part that is written decides what has to be completed."""
    if (year := _year(written, context)) is not None:
        return Moment.of(year, written.month or 1, written.day or 1, written.unit)
    if written.step and not (written.month and is_finer(written.step.unit, "year")):
        return _from_step(written, written.step, context)
    if written.month:
        return _from_month(written, context)
    if written.day:
        return _from_day(written.day, context)
    if written.weekday is not None:
        return _from_weekday(written.weekday, written.side, context)
    if written.anchor:
        return _from_anchor(written.anchor, context)
    return context.day_of_clock() if written.clock else None


def _year(written: Written, context: Context) -> int | None:
    """The written year, in the century or the era of the story if it leaves those out."""
    near = context.date.year if context.date and not context.date.unknown else None
    if written.short_year is not None:
        latest = context.today.year + 5 if context.today else 2050
        years = range(1000 + written.short_year, latest + 1, 100)
        return min(years, key=lambda year: abs(year - (near or latest)))
    if written.year and not written.era and near and near < 0 and abs(written.year + near) < 100:
        return -written.year  # "in 218", after "221 BC"
    return written.year


def _from_step(written: Written, step: Step, context: Context) -> Moment | None:
    """For "two days later", and for a finer part within where the step leads, as in "in June last year"."""
    # "A week later" is a day, and "the next week" is a week.
    is_counted = step.origin == CONTEXT and step.unit == "week" and context.time.words.endswith(("later", "earlier"))
    origin = _origin_of_step(step, context)
    moment = origin and _stepped(origin, step, keeps_day=is_counted and written.weekday is None)
    if moment is None:
        return None
    if written.month:
        return _in_year_of(moment, written)
    if written.day and moment.unit == "month":
        return _on_day(moment, written.day)
    if written.weekday is not None and moment.unit == "week":
        return None if moment.unknown else moment.moved(written.weekday, "day").widened("day")
    return moment


def _origin_of_step(step: Step, context: Context) -> Moment | None:
    needs_hour = is_finer(step.unit, "day")
    if step.origin == TODAY or (step.origin == EITHER and context.is_about_present()):
        return None if needs_hour else context.today
    if needs_hour:
        reference = context.story.reference
        is_limit = reference and reference.lead in ("before", "after", "by")  # "after midnight" gives no hour
        return None if is_limit else context.recent_day
    if step.unit in ("day", "week"):
        return context.recent_day or context.made_up("day")
    # As a firm compares its results.
    if re.fullmatch("an? year earlier", context.time.words) and context.is_about_present():
        return context.today
    return context.recent_date()


def _from_month(written: Written, context: Context) -> Moment | None:
    """For "9 June" or "last summer", which lack their year."""
    is_near_today = written.side.origin == TODAY if written.side else context.is_about_present()
    moment = _month_near_today(written, context) if is_near_today else _month_in_story(written, context)
    if moment and not moment.unknown and written.weekday not in (None, moment.start.weekday()):
        return _without_year(written, context)  # the written weekday shows that the year is wrong
    return moment


def _month_near_today(written: Written, context: Context) -> Moment | None:
    today, time, side = context.today, context.time, written.side
    if today is None:
        return None
    options = _in_years_around(today, written)
    if side and side.count:
        return _beside(options, today, side.count)
    moment = _by_tense(options, today, time.is_ahead)
    if side or time.is_ahead or context.is_near_today(moment, NINE_WEEKS):
        return moment
    follows_old_year = context.is_within(1, context.dated) and not context.is_near_today(context.date, 2 * YEAR)
    may_be_old = follows_old_year or context.story.is_history or time.is_beginning
    return _without_year(written, context) if may_be_old else moment


def _month_in_story(written: Written, context: Context) -> Moment | None:
    origin, time, side = context.date, context.time, written.side
    follows_birth = context.dated and context.dated.is_beginning and not side  # which may be years back
    is_in_doubt = follows_birth or context.follows_aside()
    if is_in_doubt or not origin or not origin.is_dated or origin.unit in ("decade", "century"):
        return _without_year(written, context)
    options = _in_years_around(origin, written)
    if side and side.count:
        return _beside(options, origin, side.count)
    if side and origin.is_winter:  # which lies in two years
        return _without_year(written, context)
    if side or origin.unit == "year":
        return _in_year_of(origin, written)

    if time.is_perfect or time.lead == "since":
        months_back = 9
    else:  # a story goes back only within its year
        months_back = 0 if time.ends_range else min(MONTHS_BACK, origin.start.month - 1)
    moment = _first_from(options, origin.widened("month").moved(-months_back, "month"))
    is_guess = moment and moment.year > origin.year and not (origin.unknown or time.ends_range)
    if is_guess and context.next_year() == origin.year:  # the story has not left its year after all
        return _in_year_of(origin, written)
    return moment


def _without_year(written: Written, context: Context) -> Moment:
    return _in_year_of(context.made_up("year"), written)


def _from_day(day: int, context: Context) -> Moment | None:
    """For "the 8th", which lacks its month."""
    origin = context.date if context.date and is_finer(context.date.unit, "quarter") else None
    is_near_today = origin is None and context.is_about_present()
    if is_near_today:
        origin = context.today
    if origin is None or origin.unknown in ("week", "day"):
        origin = context.made_up("month").widened("month")
    months = _around(origin, "month") if origin.has_day else [origin]
    options = [option for month in months if (option := _on_day(month, day))]
    if is_near_today:
        return _by_tense(options, origin, context.time.is_ahead)
    return _first_from(options, origin.moved(-27 if context.time.is_perfect else -10, "day"))


def _from_weekday(weekday: int, side: Step | None, context: Context) -> Moment | None:
    """For "Tuesday" or "last Friday", which lack their week."""
    time = context.time
    is_in_story = side.origin != TODAY if side else _is_weekday_of_story(context)
    origin = context.recent_day if is_in_story else context.today
    if not side and not is_in_story and _is_long_past(context):
        origin = None
    if origin is None and side and side.origin == TODAY:
        return None
    if origin is None or origin.unknown not in ("", "week"):
        return context.made_up("week").moved(weekday, "day")
    day = origin.widened("day")
    in_week = day.moved(weekday - day.start.weekday(), "day")
    options = _around(in_week, "week")
    if side and side.count:
        return _beside(options, origin, side.count)
    if not is_in_story:
        return in_week if in_week.holds(origin) else _beside(options, origin, 1 if time.is_ahead else -1)
    if time.is_perfect:
        days_back = 6
    elif time.is_ahead or time.is_heading or time.ends_range:
        days_back = 0
    else:
        days_back = 2
    return _first_from(options, day.moved(-days_back, "day"))


def _is_weekday_of_story(context: Context) -> bool:
    """Whether a bare weekday goes on from the story's day, and not from the day of writing."""
    reference, recent = context.reference, context.recent_day
    follows_weekday = reference and reference.written.weekday is not None
    if context.follows_heading or (context.time.ends_range and follows_weekday):  # "from Monday to Friday"
        return True
    if not (reference and recent) or reference.dates_depth is not None:
        return False
    # "On Monday, 3 May 1915 it sailed. On Friday it sank."
    return bool(follows_weekday or recent.unknown == "week") and not context.is_near_today(recent, NINE_WEEKS)


def _is_long_past(context: Context) -> bool:
    """Whether the text is a history, or has just told of a day decades ago. Its "Tuesday" is then not this week's."""
    reference, recent, story = context.reference, context.recent_day, context.story
    if story.is_history or not (reference and recent):
        return story.is_history
    is_long_ago = not recent.unknown and not context.is_near_today(recent, 30 * YEAR)
    return is_long_ago and story.present_times < 3 and not reference.is_beginning and reference.dates_depth is None


def _from_anchor(anchor: str, context: Context) -> Moment | None:
    """For "five days before admission": the time of the one recent sentence that has a word like "admitted"."""
    if len(anchor) <= 4:
        return None
    stem = re.escape(anchor[: max(4, len(anchor) - 5)])
    document, found = context.time.document, []
    for earlier in context.story.times[-8:]:
        start, end = sentence_around(document, earlier.start)
        sentence = document.text[start : min(end, context.time.start)]
        if earlier.moment and not earlier.written.anchor and re.search(rf"\b{stem}", sentence):
            found.append(earlier.moment)
    return found[0] if len(found) == 1 else None


def _with_hour(day: Moment, written: Written, is_perfect: bool) -> Moment:
    """Add the written clock time or part of the day. If `day` has an hour, it is the one that this goes on from."""
    midnight, part = day.widened("day"), written.part
    if written.clock is None:
        return day if part is None else replace(midnight.moved(part, "hour"), unit="part")
    start = datetime.combine(midnight.start, written.clock)
    moment = replace(midnight, start=start, unit="second" if written.has_seconds else "minute", zone=written.zone)

    if part is None and day.unit == "part":
        part = day.start.hour
    if written.either_half:
        if part is None:  # 5:15 after 12:30
            is_pm = not is_perfect and day.has_clock and 0 <= _hours_between(day, moment) + 12 <= HOURS_ON
        else:
            is_pm = part >= 12 and not (part == NIGHT and start.hour < 5)
        if is_pm:
            moment = moment.moved(12, "hour")

    if written.part == NIGHT and moment.start.hour < 5:  # "Friday night at 2 am"
        return moment.moved(1, "day")
    hours = _hours_between(day, moment)
    if not is_perfect and hours + 24 <= HOURS_ON:  # 00:10 after 23:50
        return moment.moved(1, "day")
    if is_perfect and day.has_clock and 0 < 24 - hours <= HOURS_ON:  # "at 23:40 it had slowed", after 00:10
        return moment.moved(-1, "day")
    return moment


def _hours_between(first: Moment, second: Moment) -> float:
    return (second.start - first.start) / timedelta(hours=1)


def _stepped(origin: Moment, step: Step, *, keeps_day: bool) -> Moment | None:
    """Where the step leads, in its own unit: two years from a day give a year. None if the origin is too vague."""
    count, unit = step.count, step.unit
    if unit == "hour" and count and count % 24 == 0 and not origin.has_clock:
        count, unit = count // 24, "day"
    if count is None or is_finer(unit, origin.unit) or not (origin.is_dated or is_finer(unit, "month")):
        return None
    moved = origin.moved(count, unit)
    if not is_finer(unit, "day"):
        return moved.widened("day" if keeps_day and origin.has_day else unit)
    if origin.start.time() == MIDNIGHT:  # which is kept as a microsecond before 24:00
        return replace(moved, start=moved.start + timedelta(microseconds=1))
    return moved


def _in_year_of(origin: Moment, written: Written) -> Moment:
    start = datetime(origin.start.year, written.month or 1, written.day or 1)
    return replace(origin, start=start, unit=written.unit, zone=None)


def _in_years_around(origin: Moment, written: Written) -> list[Moment]:
    """The written month or day in the origin's year and in the two beside it, where they have that day."""
    months = _around(_in_year_of(origin, replace(written, day=None)), "year")
    return [day for month in months if (day := _on_day(month, written.day))] if written.day else months


def _around(moment: Moment, unit: str) -> list[Moment]:
    """The moment one unit earlier, itself, and one unit later."""
    return [moment.moved(count, unit) for count in (-1, 0, 1)]


def _on_day(month: Moment, day: int) -> Moment | None:
    """None if the month is too short."""
    moment = month.widened("month").moved(day - 1, "day").widened("day")
    return moment if moment.start.month == month.start.month else None


def _first_from(options: Sequence[Moment], earliest: Moment) -> Moment | None:
    return next((option for option in options if option.start >= earliest.start), None)


def _beside(options: Sequence[Moment], origin: Moment, side: int) -> Moment | None:
    """The first option after the origin, or with a negative `side` the last before it."""
    if side > 0:
        return next((option for option in options if option.start > origin.start), None)
    return next((option for option in reversed(options) if option.bounds[1] <= origin.start), None)


def _by_tense(options: Sequence[Moment], today: Moment, is_ahead: bool | None) -> Moment | None:
    """The option that holds today, or else the next or the last. Without a tense, or of quarters, the nearest."""
    if is_ahead is None or any(option.unit == "quarter" for option in options):
        return min(options, key=lambda option: abs(option.start - today.start), default=None)
    holding = [option for option in options if option.start <= today.start < option.bounds[1]]
    return holding[0] if holding else _beside(options, today, 1 if is_ahead else -1)
