"""Find whole time expressions: pieces that stand together are joined, and so are the two ends of a range."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import time
from itertools import pairwise
from typing import Any

from etre_core.data import Document
from etre_core.prediction.timelines.clauses import Span
from etre_core.prediction.timelines.times import clocks, dates, steps
from etre_core.prediction.timelines.times import words as w
from etre_core.prediction.timelines.times.written import NEVER, UNREAD, Kind, Match, Written

# The edges of a piece, which is no part of a word, an amount or a longer number.
STARTS = r"(?:(?<![\w$£€#/%])(?<!\d[.,:])|(?<=\dT)|(?<=/\d{4}:))"  # a clock may follow "08T" or "/2021:"
ENDS = r"(?:(?<=\d[T:])(?=\d)|(?![\w%°/]|[.,:]\d(?!\d?(?: (?-i:[A-Z])|\n|$))))"  # a footnote's number may follow a stop
NUMBER = Kind(r"(?:the )?(\d\d?)(?:st|nd|rd|th)?", lambda found: Written(number=int(found[1])), NEVER)
# What may stand between two pieces of one time, and between two times of a range or a list.
GLUE = r"|,? (?:(?:at|on|of|in)(?: the)? |(?:at )?(?:about|around|approximately) )?|,|'s |, ?the "  # ", at about "
LINK = r" ?[-–—] ?| (?:to|until|till|through|and|or) |, "
DASHES, IN_LIST = ("-", "–"), (",", "and", "or")
COUNTED = re.compile(  # what follows a number that counts things: " homes", " kg", " of the 20"
    r"[ -](?:(?!(?:was|has|is|his|as|its|this|thus|across|towards|perhaps|\w+ss|\w+is|\w+us)\b)[a-z]+s|[a-z]?[mgl]"
    r"|people|men|women|children|feet|sheep|percent|per|ft|kg|lb|rpm|mph|million|billion"
    r"|more|other|new|of the \d+|of \d+)\b"
)
PEOPLE = re.compile(r" (?:people|men|troops|soldiers)\b")
AFTER_YEAR = re.compile(r"$|[,.;)]| (?:the|he|she|they|and|at|when)\b")  # a year of three digits needs this
ANY_DAY = (  # what stands before a day that is no particular one
    r"\b(?:every|each|one|a|per|any|first|second|third|fourth|final|last|Good|Easter|Palm|Black|Bloody|Super|Ash"
    r"|USA|eve of|week of|anniversary of|(?:quarter|half|ten|five|twenty|minutes) (?:past|to)) "
)
# "A week on Friday" and "Friday week" are not this Friday. "Jailed for a week on Friday" is.
WEEKS_BEFORE = r"(?<!for )(?<!to )\b(?:a|one|two|three) (?:weeks?|fortnight)(?: on)? "
WEEKS_AFTER = r" (?:week|fortnight|after next|before last)\b(?![-'])"
# "2019. " before "3 May", and "-2019" or " 3rd, 2019" after "May"
YEAR_BEFORE, YEAR_AFTER = r"\d{4}[./ -]", rf"[./-]\d{{4}}|\.? \d\d?\w*,? {w.YEAR}"
OVER_THE_NEXT = re.compile(r"\b(?:over|within|for) the (?:next|following) ", re.I)  # a length of time
MODIFIER = re.compile(  # which belongs to the expression, and leaves its value as it is
    r"\b(?:(?:the )?(?:end|start|beginning|middle) of |(?:the )?(?:earl(?:y|ier)|later?|mid)[ -](?:in )?|fiscal )$",
    re.I,
)
TIME_WORD = re.compile(  # a span that only the model has found needs one of these
    rf"{w.UNIT}|{w.PART}|{w.SEASON}|\d|now|current|recent|past|future|soon|quarter|time|period|easter|christmas", re.I
)
BUSINESS = re.compile(r"\b(?:profit|loss|earn|revenue|sales|income|growth|econom|share|compan)|[$£€%]", re.I)


@dataclass
class Expression:
    start: int
    end: int
    written: Written
    is_time: bool = True  # False for a piece that is a time only beside another
    ends_range: bool = False  # which the expression before it opens


def find_expressions(document: Document, tagged: Sequence[Span] = ()) -> list[Expression]:
    """In the order of the text, and none overlaps another. `tagged` are the spans that a model takes for times."""
    text, offsets = _flattened(document)
    in_tagged = {offset for span in tagged for offset in range(*span)}
    wholes = _joined(text, _pieces(text, [offset in in_tagged for offset in offsets]))
    _complete_ranges(text, wholes)

    found, previous_end = [], 0
    for whole in wholes:
        if whole.is_time:
            written = _unless_vague(text, whole)
            modifier = MODIFIER.search(text, max(previous_end, whole.start - 25), whole.start)
            start = modifier.start() if modifier and not written.duration else whole.start
            found.append(Expression(offsets[start], offsets[whole.end - 1] + 1, written, ends_range=whole.ends_range))
            previous_end = whole.end

    taken = {offset for expression in found for offset in range(expression.start, expression.end)}
    for start, end in tagged:
        if taken.isdisjoint(range(start, end)) and TIME_WORD.search(document.text, start, end):
            found.append(Expression(start, end, UNREAD))
    return sorted(found, key=lambda expression: expression.start)


def _flattened(document: Document) -> tuple[str, list[int]]:
    """The text with one character for each run of white space, and the offset of each character in the document.

    A line may break inside a date, so only a break that ends a sentence stays one.
    """
    characters, offsets, boundaries = [], [], set(document.boundaries)
    for found in re.finditer(r"(\s+)|.", document.text):
        if "\n" in found[0] and boundaries.intersection(range(found.start(), found.end() + 1)):
            characters.append("\n")
        else:
            characters.append(" " if found[1] else found[0])
        offsets.append(found.start())
    return "".join(characters).translate(str.maketrans("’‘‑", "''-")), offsets


def _follows(pattern: str, text: str, start: int) -> bool:
    """Whether the words just before `start` match the pattern, in any case."""
    return bool(re.compile(rf"(?:{pattern})\Z", re.I).search(text, max(0, start - 30), start))


def _matches(pattern: str, text: str) -> Iterator[Match]:
    return re.finditer(f"{STARTS}(?:{pattern}){ENDS}", text, re.I)


def _pieces(text: str, is_tagged: Sequence[bool]) -> Iterator[Expression]:
    """Of the pieces that start at one place, the longest wins, and then the first that is listed."""
    orders = _orders_of_figures(text)
    figures = Kind(dates.FIGURES, lambda found: dates.in_figures(found[0], orders))
    kinds = [figures, *clocks.KINDS, *dates.KINDS, *steps.KINDS, NUMBER]
    if clocks.IN_FOUR_DIGITS.search(text):
        kinds.insert(0, clocks.BARE)
    matches = [(found, kind) for kind in kinds for found in _matches(kind.pattern, text)]
    end = 0
    for found, kind in sorted(matches, key=lambda match: (match[0].start(), -match[0].end())):
        if found.start() < end:  # it overlaps the piece before it
            continue
        start, end = found.span()
        written = kind.read(found)
        is_time = _follows(kind.after, text, start)
        if written.year and found[0].isdigit():
            is_time = _is_year(text, start, end, is_time, is_tagged[start])
        elif written.period in ("quarter", "half"):  # a firm's, and not a game's
            is_time = bool(BUSINESS.search(text, max(0, start - 200), end + 200))
        elif written.month and not written.day and is_tagged[end - 1]:
            is_time = True
        yield Expression(start, end, written, is_time)


def _orders_of_figures(text: str) -> Sequence[str]:
    """A date such as 03/04/2020 is read as the document's other such dates are, if they leave no doubt."""
    orders = set()
    for found in _matches(dates.FIGURES, text):
        first, second, *_ = map(int, re.findall(r"\d+", found[0]))
        if (first > 12) != (second > 12):
            orders.add("DMY" if first > 12 else "MDY")
    return sorted(orders) or ["DMY", "MDY"]


def _is_year(text: str, start: int, end: int, has_lead: bool, is_tagged: bool) -> bool:
    """Whether a number that stands alone is a year. It `has_lead` after a word such as "in"."""
    number, after = int(text[start:end]), text[end : end + 3]
    if COUNTED.match(text, end):  # "in 1994 workers struck" needs the model's word for it
        return is_tagged and _follows(r"\b(?:in|the|its) ", text, start)
    if number < 1000:
        opens_sentence = text.endswith("In ", 0, start) and re.match(" [A-Z][a-z]", after)
        return has_lead and bool(opens_sentence or AFTER_YEAR.match(text, end))
    if _follows(dates.OWNER, text, start):  # "the 1998 treaty", not "the 1500"
        return bool(re.match(r"[ -]\w|–", after))
    if is_tagged:
        return has_lead or _follows("[,:.)] |(?-i:post-|pre-)", text, start)
    is_round_amount = number % 50 == 0 and _follows(r"\b(?-i:of|to|by|for|about|around|and|from) ", text, start)
    return has_lead and not is_round_amount


def _parts(written: Written) -> dict[str, Any]:
    """The fields that are written."""
    return {name: value for name, value in vars(written).items() if value is not None}


def _joined(text: str, pieces: Iterator[Expression]) -> list[Expression]:
    wholes: list[Expression] = []
    for piece in pieces:
        if wholes and _may_join(text, wholes[-1], piece):
            whole = wholes[-1]
            whole.end = piece.end
            whole.written = replace(whole.written, **_parts(piece.written))
            whole.is_time = piece.is_time or whole.written.number is None
        else:
            wholes.append(piece)
    return wholes


def _may_join(text: str, first: Expression, second: Expression) -> bool:
    """Whether two pieces name one time: they stand together, and no part is given twice."""
    glue = text[first.end : second.start]
    left, right = set(_parts(first.written)), set(_parts(second.written))  # the names of their parts
    if left & right or not re.fullmatch(GLUE, glue, re.I):
        return False
    # A duration and what is not understood stand alone. An offset and a bare number only open an expression.
    if (left | right) & {"duration", "unread"} or right & {"offset", "number"}:
        return False
    parts = _parts(first.written) | _parts(second.written)
    if "year" in right and not right & {"month", "era"}:  # "3 May 1500", but not "3 May at 1500" or "3 May 1500 men"
        is_year = parts["year"] > 999 or AFTER_YEAR.match(text, second.end)
        if not is_year or "at" in glue or PEOPLE.match(text, second.end):
            return False
    if left == {"year"} and not (first.is_time and parts["year"] > 999 and glue.startswith(",")):  # "in 1915, on 3 May"
        return False
    if "number" in left:  # the "5, 2019" of "March 3-5, 2019"
        return left == {"number"} and right <= {"year"} and glue in (" ", ", ")
    if left <= {"offset", "anchor"}:  # "two days before" and "3 May"
        return glue == " "
    return _is_one_time(parts)


def _is_one_time(parts: dict[str, Any]) -> bool:
    """Whether the parts fit together, with none missing between two others."""
    names = set(parts)
    unit = parts["step"].unit if "step" in names else ""
    if names & {"year", "short_year"}:
        if unit not in ("", "day") or "side" in names:  # "in 44 BC, ten years later"
            return False
        if "month" not in names or parts.get("period") in ("decade", "century"):
            return False
    has_day = names & {"day", "weekday"} or unit == "day"
    if names & {"clock", "part"} and not has_day and (unit or "month" in names):
        return unit == "week" and "month" not in names and "clock" in names  # "a week later at noon"
    if "day" in names:
        return True
    if "weekday" in names:  # "Tuesday last week"
        return "month" not in names and unit in ("", "week", "day")
    return "month" not in names or unit in ("", "year")  # "June last year"


def _complete_ranges(text: str, wholes: Sequence[Expression]) -> None:
    """Give each end of "4 to 19 August 2015" the parts that only the other writes, and each item of a list too."""
    link = ""
    for first, second in reversed(list(pairwise(wholes))):  # backwards, because the last item writes the most
        between, next_link = text[first.end : second.start], link
        link = between.strip().lower() if re.fullmatch(LINK, between, re.I) else ""
        if not link or (link == "," and next_link not in IN_LIST):
            continue
        if (second.written.number or not second.is_time) and COUNTED.match(text, second.end):
            continue
        start_year, end_year = first.written.year, second.written.year
        are_years = link in DASHES and start_year and end_year and 0 < end_year - max(1000, start_year) < 120
        if (first.is_time or second.is_time or are_years) and (ends := _ends(first.written, second.written, link)):
            first.written, second.written = ends
            first.is_time = second.is_time = True
            second.ends_range = link not in IN_LIST or (link == "and" and _follows("between ", text, first.start))


def _ends(first: Written, second: Written, link: str) -> tuple[Written, Written] | None:
    """The two with each other's parts. None unless they are of one kind."""
    if (number := first.number) is not None:
        if second.day:  # "3 to 5 March"
            first = replace(first, day=number, month=second.month, number=None)
        elif second.clock and 0 < number <= 12:  # "2 to 4 pm"
            hour = number % 12
            first = Written(clock=time(hour + 12 if hour + 12 <= second.clock.hour else hour))
    elif (number := second.number) is not None:
        if first.day and first.day < number <= 31 and link != ",":  # "March 3 to 5"
            second = replace(second, day=number, month=first.month, number=None)
        elif first.year and not first.month and link in DASHES:  # "1914-18"
            second = Written(year=first.year + (number - first.year) % 100)

    have_months = first.month and second.month
    if not _finest(first) or not (have_months or _finest(first) == _finest(second)):
        return None
    if first.year and second.year and second.era == "BC" and not first.era:  # "264 to 241 BC"
        first = replace(first, year=-first.year, era="BC")
    if first.month and second.month and second.year and not first.year and not first.step:  # "May to June 2020"
        year = second.year - 1 if first.month > second.month else second.year
        first = replace(first, year=year, era=second.era)
    if first.clock and second.clock:
        if first.either_half and (hour := first.clock.hour + 12) <= second.clock.hour:  # "2:30 to 4 pm"
            first = replace(first, clock=first.clock.replace(hour=hour), either_half=False)
        if not first.names_day:  # "2 pm to 4 pm on Monday"
            first = replace(second, clock=first.clock, has_seconds=first.has_seconds, zone=first.zone or second.zone)
    return first, second


def _finest(written: Written) -> str:
    """The finest part that is written, or "" if it could not be an end of a range."""
    if written.number is not None or written.offset:
        return ""
    if written.clock:
        return "clock"
    if written.names_day:
        return "day"
    if written.month:
        return "month"
    return "year" if written.year or written.short_year or (written.step and written.step.unit == "year") else ""


def _unless_vague(text: str, whole: Expression) -> Written:
    """What it writes, less what the words around it take back, as in "every Monday" or "the next day or two"."""
    written, start = whole.written, whole.start
    after = text[whole.end : whole.end + 20]
    if text.endswith("eve of ", 0, start):
        return UNREAD
    # "Each 3 May" is still that day, and "the week of 3 May" is not.
    may_be_any_day = _finest(written) in ("day", "clock") and (not written.day or text.endswith("of ", 0, start))
    if may_be_any_day and _follows(ANY_DAY, text, start):
        return Written(year=written.year, era=written.era) if written.year else UNREAD
    # A month's year may be written after all, in a spelling that no piece reads.
    lacks_year = written.month and not written.year and written.short_year is None and not whole.ends_range
    if lacks_year and (_follows(YEAR_BEFORE, text, start) or re.match(YEAR_AFTER, after[:16])):
        return UNREAD
    if written.names_day and not written.day and (_follows(WEEKS_BEFORE, text, start) or re.match(WEEKS_AFTER, after)):
        return UNREAD
    if written.step and re.match(rf" or (?:so|two)\b| (?:{w.UNIT}s? )?and a half", after):
        return UNREAD
    if written.step and OVER_THE_NEXT.search(text, max(0, start - 8), start + 14):
        return Written(step=replace(written.step, count=None))
    return written
