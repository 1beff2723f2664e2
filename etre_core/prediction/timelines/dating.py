"""Give each event its time: one of its own clause, or else one that it shares with its sentence or a neighbour."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from etre_core.data.documents import Document
from etre_core.prediction.timelines.clauses import clause_around, sentence_around
from etre_core.prediction.timelines.mentions import Mention
from etre_core.prediction.timelines.reading import Reading
from etre_core.prediction.timelines.times.completing import Time, complete
from etre_core.prediction.timelines.times.finding import Expression, find_expressions
from etre_core.prediction.timelines.times.headings import Surroundings
from etre_core.prediction.timelines.times.moments import Moment
from etre_core.prediction.timelines.times.roles import role_of

STATED, INFERRED, MODEL, USER = "stated", "inferred", "model", "user"
# The least probability that an event lies within a time, by where the time stands. Chosen on TDG's and TimeBank's dev.
IN_CLAUSE, IN_STORY, ELSEWHERE = 0.2, 0.25, 0.7
PAIRED = 2.0  # above any probability: "respectively" says so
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
    in_clause = _by_clause(document, mentions, expressions)
    spans = [(expression.start, expression.end) for expression in expressions]
    chances = reading.own_times([mention.event for mention in mentions], spans) if reading else None
    if chances is None:
        chances = {(event, number): 1.0 for number, events in enumerate(in_clause) for event in events}

    roles = []
    for number, expression in enumerate(expressions):
        owner = _owner(mentions, in_clause[number], {e: chances.get((e, number), 0) for e in in_clause[number]})
        roles.append(role := role_of(document, expression, owner, today is None))
        if len(in_clause[number]) == 1 and (role.opens_line or role.lead in ("on", "at", "from", "between")):
            chances[in_clause[number][0], number] = max(IN_CLAUSE, chances.get((in_clause[number][0], number), 0))
    chances |= _respectively(document, mentions, expressions)
    times = complete(document, expressions, roles, today)

    offered = defaultdict[int, dict[int, float]](dict)
    for (event, number), chance in chances.items():
        offered[event][number] = chance
    datings = {}
    for event, mention in enumerate(mentions):
        own = {number for number in offered[event] if event in in_clause[number]}
        if dating := _dating(document, mention, times, offered[event], own):
            datings[event] = dating
    return times, _under_headings(document, mentions, times) | datings


def _by_clause(document: Document, mentions: Sequence[Mention], expressions: Sequence[Expression]) -> list[range]:
    """For each time, the events of its clause. "In 2019, ..." has none, and takes those of the next with a verb."""
    starts, found = [mention.event.start for mention in mentions], []
    for expression in expressions:
        first, last = clause_around(document, expression.start, expression.end)
        low, high = bisect_left(starts, first), bisect_left(starts, last)
        in_brackets = document.text.startswith("(", first - 1) or document.text.startswith(")", last)
        opening, closing = (bisect_left(starts, offset) for offset in sentence_around(document, expression.start))
        if not in_brackets and (low == high or all(mention.is_noun for mention in mentions[opening:high])):
            following = mentions[high:closing]
            host = next((mention for mention in following if not mention.is_noun), following[0] if following else None)
            if host and (low == high or expression.written.offset):
                low, high = (bisect_left(starts, offset) for offset in host.clause)
        found.append(range(low, high))
    return found


def _respectively(
    document: Document, mentions: Sequence[Mention], expressions: Sequence[Expression]
) -> dict[tuple[int, int], float]:
    """ "A opened and B closed in 1994 and 1996, respectively" pairs its verbs with its times, or else dates none."""
    chances: dict[tuple[int, int], float] = {}
    starts = [expression.start for expression in expressions]
    for found in re.finditer(r"\brespectively\b", document.text):
        first, last = sentence_around(document, found.start())
        times = range(bisect_left(starts, first), bisect_left(starts, last))
        events = range(bisect_left(document.event_starts, first), bisect_left(document.event_starts, last))
        verbs = [event for event in events if not mentions[event].is_noun]
        if len(times) > 1:
            chances |= {(event, time): 0.0 for event in events for time in times}
        if len(times) == len(verbs) > 1:
            chances |= dict.fromkeys(zip(verbs, times, strict=True), PAIRED)
    return chances


def _owner(mentions: Sequence[Mention], events: range, chances: Mapping[int, float]) -> Mention | None:
    """The event whose tense tells which Tuesday is meant."""
    ranks = {event: (chances[event] >= IN_CLAUSE, not mentions[event].is_noun, chances[event]) for event in events}
    return mentions[max(ranks, key=ranks.__getitem__)] if ranks else None


def _dating(
    document: Document, mention: Mention, times: Sequence[Time], chances: Mapping[int, float], own: set[int]
) -> Dating | None:
    def is_likely(number: int) -> bool:
        return chances[number] >= (IN_CLAUSE if number in own else _least_to_borrow(document, mention, times[number]))

    likely = sorted(filter(is_likely, chances), key=lambda number: (number not in own, -chances[number]))
    # A time of its own clause is never passed over for another, even if it is a limit or cannot be read.
    blocking = [number for number in own if not _is_length(document, times[number])]
    if blocking:
        likely = [number for number in likely if number in own]
    elif likely:  # nor is one that stands nearer
        likely = [number for number in likely if times[number].sentence == times[likely[0]].sentence]
    usable = [number - times[number].expression.ends_range for number in likely]
    usable = [number for number in usable if _can_date(document, mention, times[number])]
    usable = [number for number in usable if not _dates_anchor(document, mention, times, number)]
    if not usable:
        return None
    chosen = min(usable, key=lambda number: _distance(mention, times[number])) if blocking else usable[0]
    for number in usable:  # "On Monday it failed at 17:00" has the hour
        if _is_within(times[number].moment, times[chosen].moment):
            chosen = number
    is_own = bool(blocking) or chances.get(chosen) == PAIRED
    return _of_time(document, times, chosen, is_own)


def _is_length(document: Document, time: Time) -> bool:
    """ "For two days" says how long an event took, and "within two days" says when it was."""
    opening = document.text[time.expression.start : time.expression.end].lower()
    return time.expression.written.duration is not None and not opening.startswith("within")


def _distance(mention: Mention, time: Time) -> tuple[bool, int]:
    """A time within the event's clause is nearer than any before that clause."""
    start, end = time.expression.start, time.expression.end
    return end <= mention.clause[0], max(start - mention.event.end, mention.event.start - end)


def _least_to_borrow(document: Document, mention: Mention, time: Time) -> float:
    """It is safest for an event to take a day from another clause where the story plainly goes on from that day."""
    text, event, expression = document.text, mention.event, time.expression
    if mention.kind in ("negated", "possible") or (mention.is_perfect and not time.role.is_perfect):
        return PAIRED
    if ANOTHER_TIME.search(text, max(0, mention.clause[0] - 8), event.start):  # "after the quake killed 60"
        return PAIRED
    if event.start < expression.start:  # "it fell after the war began in 1914"
        return PAIRED if ANOTHER_CLAUSE.search(text, event.start, expression.start) else ELSEWHERE
    if time.role.in_brackets:
        return PAIRED
    is_day = time.moment and time.moment.has_day and not time.role.is_aside
    is_plain = not (mention.is_noun or mention.is_infinitive) and bool(mention.is_ahead) == bool(time.role.is_ahead)
    return IN_STORY if is_day and is_plain else ELSEWHERE


def _can_date(document: Document, mention: Mention, time: Time) -> bool:
    if time.role.modifies_noun:  # "the 1998 treaty was repealed"
        return mention.is_noun and 0 < mention.event.start - time.expression.end < 40
    if time.expression.written.anchor and 0 < mention.event.start - time.expression.end < 8:  # what it counts from
        return False
    return time.moment is not None and not time.role.is_limit


def _dates_anchor(document: Document, mention: Mention, times: Sequence[Time], number: int) -> bool:
    """In "it was due 30 days after the invoice of 1 March", the date is the invoice's."""
    if number == 0:
        return False
    offset, expression = times[number - 1].expression, times[number].expression
    is_one_phrase = re.fullmatch(r"[\w\s'’-]{1,40}", document.text[offset.end : expression.start])
    return bool(offset.written.anchor and is_one_phrase and mention.event.start < offset.start)


def _is_within(inner: Moment | None, outer: Moment | None) -> bool:
    return bool(inner and outer and inner.unit != outer.unit and outer.holds(inner))


def _of_time(document: Document, times: Sequence[Time], number: int, is_own: bool) -> Dating | None:
    time = times[number]
    if time.moment is None:
        return None
    has_end = number + 1 < len(times) and times[number + 1].expression.ends_range
    end = times[number + has_end]
    moment = time.moment
    if not is_own and moment.has_clock:  # a neighbour shares the day, and not the minute
        moment = moment.widened("day")
    if not is_own and not moment.shown:
        return None
    words = " ".join(document.text[time.expression.start : end.expression.end].split())
    basis = STATED if is_own and time.is_stated else INFERRED
    is_anywhere = has_end and (time.role.lead == "between" or not is_own)
    return Dating(moment, basis, words, end.moment if has_end else None, is_anywhere, not is_own)


def _under_headings(document: Document, mentions: Sequence[Mention], times: Sequence[Time]) -> dict[int, Dating]:
    """What is plainly told below a dated heading lies within that date, until the story goes to a time outside it."""
    datings, starts = {}, document.event_starts
    for number, heading in enumerate(times):
        if not heading.role.is_heading or not (dating := _of_time(document, times, number, is_own=False)):
            continue
        end, skipped = len(document.text), set()
        for time in times[number + 1 :]:
            is_within = time.moment and dating.moment.holds(time.moment)
            if not time.role.is_heading and (is_within or time.expression.written.duration):
                continue
            skipped.add(time.sentence)
            if time.role.is_heading or not (time.role.is_limit or time.role.is_aside or time.role.is_perfect):
                end = time.expression.start
                break
        level = Surroundings(document.text, heading.expression).before.count("#") or 6
        if title := re.compile(rf"\n#{{1,{level}}} ").search(document.text, heading.expression.end, end):
            end = title.start()
        for event in range(bisect_right(starts, heading.expression.start), bisect_left(starts, end)):
            if _is_plain(mentions[event]) and document.sentence_of(mentions[event].event) not in skipped:
                datings[event] = dating
    return datings


def _is_plain(mention: Mention) -> bool:
    is_verb = not (mention.is_noun or mention.is_infinitive)
    return is_verb and mention.kind == "event" and not (mention.is_perfect or mention.is_ahead)
