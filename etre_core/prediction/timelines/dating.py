"""Give each event its time: one of its own clause, or else one that it shares with its sentence or a neighbour."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise, product

from etre_core.data import Document
from etre_core.prediction.timelines.clauses import clause_around, events_in, sentence_around
from etre_core.prediction.timelines.mentions import Mention
from etre_core.prediction.timelines.reading import Reading
from etre_core.prediction.timelines.times.completing import complete
from etre_core.prediction.timelines.times.finding import Expression, find_expressions
from etre_core.prediction.timelines.times.moments import Moment
from etre_core.prediction.timelines.times.roles import Time

STATED, INFERRED, MODEL, USER = "stated", "inferred", "model", "user"
# The least probability that an event lies within a time, by where the time stands. Chosen on TDG's and TimeBank's dev.
IN_CLAUSE, IN_STORY, ELSEWHERE = 0.2, 0.25, 0.7
PAIRED = 2.0  # above any probability. Only a time that "respectively" pairs with an event has it.
# Words between an event and a time, which show that the event was at another time or is of another clause.
ANOTHER_TIME = re.compile(r"\b(?:after|before|since|until|because|later|earlier|previously|eventually)\b", re.I)
ANOTHER_CLAUSE = re.compile(rf"{ANOTHER_TIME.pattern}|\b(?:which|who|that|then|I|he|she|they|we)\b")


@dataclass(frozen=True)
class Dating:
    """When an event was, and how that is known."""

    moment: Moment
    basis: str
    words: str = ""  # that it comes from
    until: Moment | None = None  # the end of a range
    is_anywhere: bool = False  # within that range, as after "between"
    is_borrowed: bool = False  # from outside the event's clause


def date_events(
    document: Document, mentions: Sequence[Mention], today: date | None, reading: Reading | None
) -> tuple[list[Time], dict[int, Dating]]:
    """All the document's times, and the datings by the event's number."""
    expressions = find_expressions(document, reading.tagged_times() if reading else ())
    in_clause = [_events_of(document, mentions, expression) for expression in expressions]
    spans = [(expression.start, expression.end) for expression in expressions]
    # That an event lies within a time, by the numbers of the two.
    probabilities = reading.own_times([mention.event for mention in mentions], spans) if reading else None
    if probabilities is None:
        probabilities = {(event, number): 1.0 for number, events in enumerate(in_clause) for event in events}

    times = []
    for number, events in enumerate(in_clause):
        of_clause = {event: probabilities.get((event, number), 0) for event in events}
        time = Time(document, expressions[number], _owner(mentions, of_clause), today is None)
        times.append(time)
        if len(events) == 1 and (time.opens_line or time.lead in ("on", "at", "from", "between")):
            probabilities[events[0], number] = max(IN_CLAUSE, *of_clause.values())  # too plain for the model to refuse
    for first, second in pairwise(times):
        second.preceding = first
        first.range_end = second if second.ends_range else None
    probabilities |= _respectively(document, mentions, times)
    complete(times, today)

    # For each event, the times of its own clause and the others, with their probabilities, the highest first.
    own, others = defaultdict[int, dict](dict), defaultdict[int, dict](dict)
    for (event, number), probability in sorted(probabilities.items(), key=lambda item: -item[1]):
        offered = own if event in in_clause[number] else others
        offered[event][times[number]] = probability
    datings = _under_headings(document, mentions, times)
    for event, mention in enumerate(mentions):
        if dating := _dating(mention, own[event], others[event]):
            datings[event] = dating
    return times, datings


def _events_of(document: Document, mentions: Sequence[Mention], expression: Expression) -> range:
    """The events of the time's clause. "In 2019, ..." has none, and takes those of the next clause with a verb."""
    first, last = clause_around(document, expression.start, expression.end)
    events = events_in(document, first, last)
    if document.text.startswith("(", first - 1) or document.text.startswith(")", last):
        return events
    sentence = events_in(document, *sentence_around(document, expression.start))
    so_far, following = mentions[sentence.start : events.stop], mentions[events.stop : sentence.stop]
    # "Two days after the attack, ..." has an event, but only the one that it counts from.
    only_counts_from = expression.written.offset and all(mention.is_noun for mention in so_far)
    if following and (not events or only_counts_from):
        verbs = (mention for mention in following if not mention.is_noun)
        return events_in(document, *next(verbs, following[0]).clause)
    return events


def _respectively(
    document: Document, mentions: Sequence[Mention], times: Sequence[Time]
) -> dict[tuple[int, int], float]:
    """Pair the verbs of "A opened and B closed in 1994 and 1996, respectively" with its times, or else date none."""
    probabilities: dict[tuple[int, int], float] = {}
    for found in re.finditer(r"\brespectively\b", document.text):
        first, last = sentence_around(document, found.start())
        numbers = [number for number, time in enumerate(times) if first <= time.start < last]
        events = events_in(document, first, last)
        verbs = [event for event in events if not mentions[event].is_noun]
        if len(numbers) > 1:
            probabilities |= dict.fromkeys(product(events, numbers), 0)
        if len(numbers) == len(verbs) > 1:
            probabilities |= dict.fromkeys(zip(verbs, numbers, strict=True), PAIRED)
    return probabilities


def _owner(mentions: Sequence[Mention], probabilities: Mapping[int, float]) -> Mention | None:
    """The event whose tense tells which Tuesday is meant: a likely one, a verb if possible."""
    ranks = {mentions[event]: (p >= IN_CLAUSE, not mentions[event].is_noun, p) for event, p in probabilities.items()}
    return max(ranks, key=ranks.__getitem__, default=None)


def _dating(mention: Mention, own: dict[Time, float], others: dict[Time, float]) -> Dating | None:
    """Choose among the times of the event's own clause, and the others. In each, the likeliest comes first."""
    likely = [time for time in own if own[time] >= IN_CLAUSE]
    # A time of its own clause is never passed over for another, even if it is a limit or cannot be read.
    has_own = not all(map(_is_length, own))
    if not has_own:
        likely += [time for time in others if others[time] >= _least_to_borrow(mention, time)]
        # Nor is the likeliest passed over for one of another sentence.
        likely = [time for time in likely if time.sentence == likely[0].sentence]
    firsts = [time.preceding if time.ends_range else time for time in likely]  # a range is known by its first end
    usable = [time for time in firsts if time and _can_date(mention, time)]
    if not usable:
        return None
    chosen = min(usable, key=lambda time: _distance(mention, time)) if has_own else usable[0]
    for time in usable:  # "On Monday it failed at 17:00" has the hour
        inner, outer = time.moment, chosen.moment
        if inner and outer and inner.unit != outer.unit and outer.holds(inner):
            chosen = time
    return _of_time(chosen, is_own=has_own or (own | others).get(chosen) == PAIRED)


def _is_length(time: Time) -> bool:
    """Whether it says how long an event took, as "for two days" does. "Within two days" says when it was."""
    return time.written.duration is not None and not time.words.startswith("within")


def _distance(mention: Mention, time: Time) -> tuple[bool, int]:
    """A time within the event's clause is nearer than any before that clause."""
    return time.end <= mention.clause[0], max(time.start - mention.event.end, mention.event.start - time.end)


def _least_to_borrow(mention: Mention, time: Time) -> float:
    """The probability that an event needs to take a time from another clause. PAIRED means that none is enough."""
    text, event_start = time.document.text, mention.event.start
    if mention.kind in ("negated", "possible") or (mention.is_perfect and not time.is_perfect):
        return PAIRED
    if ANOTHER_TIME.search(text, max(0, mention.clause[0] - 8), event_start):  # "after the quake killed 60"
        return PAIRED
    if event_start < time.start:  # "it fell after the war began in 1914"
        return PAIRED if ANOTHER_CLAUSE.search(text, event_start, time.start) else ELSEWHERE
    if time.in_brackets:
        return PAIRED
    # It is safest where a verb plainly goes on from a day of the story.
    is_day = time.moment and time.moment.has_day and not time.is_aside
    is_plain = not (mention.is_noun or mention.is_infinitive) and bool(mention.is_ahead) == bool(time.is_ahead)
    return IN_STORY if is_day and is_plain else ELSEWHERE


def _can_date(mention: Mention, time: Time) -> bool:
    """Whether the time says when this event was, and not when something beside it was."""
    previous = time.preceding
    if previous and previous.written.anchor and mention.event.start < previous.start:
        between = time.document.text[previous.end : time.start]
        if re.fullmatch(r"[\w\s'’-]{1,40}", between):  # "it was due 30 days after the invoice of 1 March"
            return False
    gap = mention.event.start - time.end
    if time.modifies_noun:  # "the 1998 treaty was repealed"
        return mention.is_noun and 0 < gap < 40
    if time.written.anchor and 0 < gap < 8:  # the event is what it counts from
        return False
    return time.moment is not None and not time.is_limit


def _of_time(time: Time, *, is_own: bool) -> Dating | None:
    """The dating that a time gives, with the end of its range if it opens one."""
    moment, last = time.moment, time.range_end
    if moment and not is_own and moment.has_clock:  # a neighbour shares the day, and not the minute
        moment = moment.widened("day")
    if not moment or not (is_own or moment.shown):
        return None
    return Dating(
        moment,
        basis=STATED if is_own and time.is_stated else INFERRED,
        words=" ".join(time.document.text[time.start : (last or time).end].split()),
        until=last.moment if last else None,
        is_anywhere=bool(last) and (time.lead == "between" or not is_own),
        is_borrowed=not is_own,
    )


def _under_headings(document: Document, mentions: Sequence[Mention], times: Sequence[Time]) -> dict[int, Dating]:
    """What is plainly told below a dated heading lies within that date, until the story goes to a time outside it."""
    text, datings = document.text, {}
    for number, heading in enumerate(times):
        if not heading.is_heading or not (dating := _of_time(heading, is_own=False)):
            continue
        end, skipped = len(text), set()  # the end of the section, and its sentences that speak of other times
        for time in times[number + 1 :]:
            is_within = time.moment and dating.moment.holds(time.moment)
            if not time.is_heading and (is_within or time.written.duration):
                continue
            skipped.add(time.sentence)
            if time.is_heading or not (time.is_limit or time.is_aside or time.is_perfect):
                end = time.start
                break
        # In Markdown, the next title of its level or above ends the section too.
        level = heading.before.count("#") or 6
        if title := re.compile(rf"\n#{{1,{level}}} ").search(text, heading.end, end):
            end = title.start()
        for event in events_in(document, heading.start + 1, end):
            mention = mentions[event]
            is_plain = not (mention.is_noun or mention.is_infinitive or mention.is_perfect or mention.is_ahead)
            if is_plain and mention.kind == "event" and document.sentence_of(mention.event) not in skipped:
                datings[event] = dating
    return datings
