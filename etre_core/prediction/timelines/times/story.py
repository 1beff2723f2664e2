"""Follow the time that a text has reached, and tell each expression which earlier time it goes on from."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from itertools import count

from etre_core.prediction.timelines.times.moments import Moment, is_finer
from etre_core.prediction.timelines.times.roles import Time
from etre_core.prediction.timelines.times.words import CARDINALS
from etre_core.prediction.timelines.times.written import CONTEXT

# Chosen on the training and dev documents of WikiWars and TimeBank.
SENTENCES_BACK = 3  # "the next day" and "at noon" count from a day that was named so many sentences ago, at most
SENTENCES_FAR_BACK = 9  # the same for a year, and for a day with a clock time, since a log keeps to its day
YEARS_TO_ONE_PRESENT = 5  # a history has more earlier years than this for each "yesterday" or bare "Tuesday"
LOOKS_BACK = "earlier$|before|ago$|previous|prior|preceding"
WHILE_PASSES = (  # words after which the story's year is no longer known
    r"\b(?:later|eventually|subsequently|[Aa]fter a (?:long|lengthy)|During the|for \w+ (?:years|decades)"
    rf"|[Aa]t (?:the )?age|[Ww]hen (?:he|she|I) was (?:\d+|{'|'.join(CARDINALS)}))\b"
)
NIGHT_PASSES = r"\b(?:overnight|(?:all|spent the|through the) night|slept)\b"
MADE_UP = Moment.of(2000, 1, 3)  # a Monday, in a leap year


class Story:
    """The times that have been read so far, and where they have left the text's main story."""

    def __init__(self, times: Sequence[Time], today: date | None) -> None:
        self.times: list[Time] = []  # in the order of reading
        # By the depth of quotation in a mail.
        self.days_of_writing = {0: Moment.of(today.year, today.month, today.day)} if today else {}
        self.reference: Time | None = None  # the last time of the main story
        self.dated: Time | None = None  # the last of those that has a month or a year
        self.heading: Time | None = None  # the last heading, from which the next one goes on
        self.latest: Moment | None = None  # the furthest that the main story has come
        self.calendars = count(1)

        self.present_times = sum(time.written.speaks_of_present for time in times if not time.is_quoted)
        self.years = {time.start: time.written.year for time in times if time.written.year and not time.is_aside}
        old_years = sum(year < today.year - 1 for year in self.years.values()) if today else 0
        self.is_history = old_years > YEARS_TO_ONE_PRESENT * self.present_times
        self.is_surely_history = self.is_history and old_years >= 3

    def add(self, time: Time) -> None:
        """Keep the time, and move the story on to it unless it is a digression."""
        self.times.append(time)
        moment, written, reference = time.moment, time.written, self.reference
        reached = reference.moment if reference else None
        if moment and time.dates_depth is not None and moment.has_day and moment.is_dated:
            self.days_of_writing[time.dates_depth] = moment.widened("day")

        # A history does not go on from "today", and no story goes on from "two years earlier".
        looks_away = self.is_history if written.speaks_of_present else re.search(LOOKS_BACK, time.words)
        is_flashback = time.is_perfect and reached and not _is_later(moment, reached)
        if looks_away or is_flashback or (time.is_aside and moment):
            return
        if moment:
            if reached and moment.holds(reached) and not moment.has_day:  # "in 1944", after "6 June 1944"
                return
            self.reference = time
            if moment.is_dated:
                self.dated = time
            if time.is_heading:
                self.heading = time
            if not _is_later(self.latest, moment):
                self.latest = moment
        elif reference and reached:
            # An unknown while has passed, so nothing finer may be counted from the reference.
            step = written.step or written.offset or written.duration
            unit = step.unit if step else "day"
            if not is_finer(unit, "year") and not written.duration:
                self.reference = self.dated = None
            elif not is_finer(unit, "day") and reached.has_day:
                self.reference = copy(reference)
                self.reference.moment = reached.widened("month")


class Context:
    """What the story so far offers to complete one expression from."""

    def __init__(self, story: Story, time: Time) -> None:
        self.story, self.time = story, time
        self.follows_heading = time.is_heading and story.heading is not None  # as a diary's next entry does
        self.previous = story.times[-1] if story.times else None
        self.flashback = self._flashback()
        self.reference = self._goes_on_from(story.reference)  # the time that gives a missing day or week
        self.dated = self._goes_on_from(story.dated)  # the time that gives a missing month or year
        self.date = self.dated.moment if self.dated else None
        self.recent_day = self._recent_day()
        self.today = story.days_of_writing.get(time.depth)
        if story.is_history and time.is_quoted:  # the speaker's day is not the writer's
            self.today = self.recent_day if self.is_within(0, story.reference) else None

    def is_within(self, sentences: int, earlier: Time | None) -> bool:
        """Whether the earlier time stands at most so many sentences back. 0 is this sentence."""
        return earlier is not None and self.time.sentence - earlier.sentence <= sentences

    def is_near_today(self, moment: Moment | None, days: int) -> bool:
        return bool(moment and self.today and abs(moment.start - self.today.start).days < days)

    def made_up(self, unknown: str) -> Moment:
        """A day in a calendar of its own, for a time whose year, month, week or day is not known."""
        return replace(MADE_UP, unknown=unknown, calendar=next(self.story.calendars))

    def _flashback(self) -> Time | None:
        """For the step in "She had married in 1866; he died three years later", the 1866."""
        step, previous = self.time.written.step, self.previous
        if not (step and step.origin == CONTEXT and previous and previous.moment):
            return None
        previous_step = previous.written.step
        if previous_step and (previous_step.count or 0) <= 0:  # "six years earlier" keeps to the story's time
            return None
        is_flashback = previous.is_perfect and not previous.is_aside and previous is not self.story.reference
        return previous if is_flashback and self.is_within(1, previous) else None

    def _goes_on_from(self, of_story: Time | None) -> Time | None:
        """The story's time, unless the expression continues a row of headings, a range or a flashback."""
        previous, ends_range = self.previous, self.time.ends_range
        if self.follows_heading and not ends_range:
            return self.story.heading
        if previous and previous.moment:
            in_flashback = self.time.is_perfect and previous.is_perfect and self.is_within(1, previous)
            if ends_range or in_flashback:
                return previous
        if self.flashback:  # in a new sentence, the step may count from either
            return self.flashback if self.is_within(0, self.flashback) else None
        return of_story

    def _recent_day(self) -> Moment | None:
        """The reference's moment, if it has a day and stands near enough to count from."""
        reference = self.reference
        if not (reference and reference.moment and reference.moment.has_day):
            return None
        reach = SENTENCES_FAR_BACK if reference.moment.has_clock else SENTENCES_BACK
        return reference.moment if reference.is_heading or self.is_within(reach, reference) else None

    def _text_since(self, earlier: Time) -> str:
        return self.time.document.text[earlier.end : self.time.start]

    def day_of_clock(self) -> Moment:
        """The recent day, but not if a night has passed since, or if an earlier paragraph only went back to it."""
        reference, day = self.reference, self.recent_day
        # A clock that runs on tells the day by itself, and so does a heading.
        if reference and day and not day.has_clock and not reference.is_heading:
            since = self._text_since(reference)
            went_back = _is_later(self.story.latest, day) and re.search(r"\n\s*\n", since)
            if went_back or re.search(NIGHT_PASSES, since[-2000:]):
                day = None
        return day or self.made_up("day")

    def recent_date(self) -> Moment | None:
        """What "two years later" counts from: the date, unless the story may have left it."""
        dated = self.dated
        if not dated or self.follows_aside() or re.search(WHILE_PASSES, self._text_since(dated)[-2000:]):
            return None
        return self.date if dated.is_heading or self.is_within(SENTENCES_FAR_BACK, dated) else None

    def follows_aside(self) -> bool:
        """Whether the sentence has just named a later year in passing, which the expression may go on from."""
        aside, dated = self.previous, self.story.dated
        if not (aside and dated and aside.is_aside and aside.written.year):
            return False
        return self.is_within(0, aside) and _is_later(aside.moment, dated.moment)

    def next_year(self) -> int | None:
        """The next one that the main story states."""
        return next((year for start, year in self.story.years.items() if start > self.time.start), None)

    def is_about_present(self) -> bool:
        """Whether a date without its year lies near the day of writing, and not near the time of the story."""
        story, dated = self.story, self.dated
        if self.today is None or self.time.ends_range or self.follows_heading:
            return False
        if dated is None or dated.is_beginning:  # the story has no year to offer
            return not story.is_surely_history
        if dated.written.year and self.is_within(0, dated):  # "In 1994 it opened in May"
            return False
        if self.time.is_ahead:  # "It will open in May"
            return not story.is_surely_history
        follows_old_month = dated.written.month and self.is_within(1, dated) and not self.is_near_today(self.date, 366)
        if story.is_history or follows_old_month:  # "It closed in March 1994. In May it burnt."
            return False
        # News names other years in passing, so a "yesterday" anywhere decides. So does a year that was only inferred.
        return story.present_times > 0 or not dated.is_stated


def _is_later(moment: Moment | None, other: Moment | None) -> bool:
    return bool(moment and other and moment.calendar == other.calendar and moment.start > other.start)
