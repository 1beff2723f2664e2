"""Find whole time expressions: pieces that stand together are joined, and so are the two ends of a range."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import time
from functools import cache
from itertools import pairwise
from typing import Any

from etre_core.data.documents import Document
from etre_core.prediction.timelines.clauses import Span
from etre_core.prediction.timelines.times import clocks, dates, steps
from etre_core.prediction.timelines.times import words as w
from etre_core.prediction.timelines.times.dates import FIGURES, in_figures
from etre_core.prediction.timelines.times.written import NEVER, Kind, Written

STARTS = r"(?:(?<![\w$£€#/%])(?<!\d[.,:])|(?<=\dT)|(?<=/\d{4}:))"
ENDS = r"(?:(?<=\d[T:])(?=\d)|(?![\w%°/]|[.,:]\d(?!\d?(?: (?-i:[A-Z])|\n|$))))"  # a footnote's number may follow a stop
NUMBER = Kind(r"(?:the )?(\d\d?)(?:st|nd|rd|th)?", lambda found: Written(number=int(found[1])), NEVER)
GLUE = re.compile(r"|,? (?:(?:at|on|of|in)(?: the)? |(?:at )?(?:about|around|approximately) )?|,|'s |, ?the ", re.I)
TO = re.compile(r" ?[-–—] ?| (?:to|until|till|through|and|or) |, ", re.IGNORECASE)
# What follows a number that counts things, and what stands before a day that is no particular one.
COUNTED = re.compile(
    r"[ -](?:(?!(?:was|has|is|his|as|its|this|thus|across|towards|perhaps|\w+ss|\w+is|\w+us)\b)[a-z]+s|[a-z]?[mgl]"
    r"|people|men|women|children|feet|sheep|percent|per|ft|kg|lb|rpm|mph|million|billion"
    r"|more|other|new|of the \d+|of \d+)\b"
)
AFTER_YEAR = re.compile(r"$|[,.;)]| (?:the|he|she|they|and|at|when)\b")  # one of three digits needs this
ANY_DAY = re.compile(
    r"(?:\b(?:every|each|one|a|per|any|first|second|third|fourth|final|last|Good|Easter|Palm|Black|Bloody|Super|Ash"
    r"|USA|eve of|week of|anniversary of|(?:quarter|half|ten|five|twenty|minutes) (?:past|to))) $",
    re.IGNORECASE,
)
# "A week on Friday" and "Friday week" are not this Friday. "Jailed for a week on Friday" is.
WEEKS_BEFORE = re.compile(r"(?<!for )(?<!to )\b(?:a|one|two|three) (?:weeks?|fortnight)(?: on)? $", re.IGNORECASE)
WEEKS_AFTER = re.compile(r" (?:week|fortnight|after next|before last)\b(?![-'])")
OVER_THE_NEXT = re.compile(r"\b(?:over|within|for) the (?:next|following) ", re.IGNORECASE)  # a length of time
MODIFIER = re.compile(
    r"\b(?:(?:the )?(?:end|start|beginning|middle) of |(?:the )?(?:earl(?:y|ier)|later?|mid)[ -](?:in )?|fiscal )$",
    re.I,
)
TIME_WORD = re.compile(  # which a span needs that only the model has found
    rf"{w.UNIT}|{w.PART}|{w.SEASON}|\d|now|current|recent|past|future|soon|quarter|time|period|easter|christmas", re.I
)
BUSINESS = re.compile(r"\b(?:profit|loss|earn|revenue|sales|income|growth|econom|share|compan)|[$£€%]", re.IGNORECASE)


@dataclass(frozen=True)
class Expression:
    start: int
    end: int
    written: Written
    is_time: bool = True  # False for a piece that is a time only beside another
    ends_range: bool = False  # which the expression before it opens


def find_expressions(document: Document, tagged: Sequence[Span] = ()) -> list[Expression]:
    """In the order of the text, and none overlaps another. `tagged` are the spans that a model takes for times."""
    text, places = _flattened(document)
    is_tagged = bytearray(len(document.text))
    for start, end in tagged:
        is_tagged[start:end] = b"\1" * (end - start)
    pieces = _pieces(text, bytes(is_tagged[place] for place in places))
    wholes = [whole for whole in _with_ranges(text, _joined(text, pieces)) if whole.is_time]
    ends = [0, *(whole.end for whole in wholes)]
    wholes = [_grown(text, _unless_vague(text, whole), end) for whole, end in zip(wholes, ends, strict=False)]
    found = [replace(whole, start=places[whole.start], end=places[whole.end - 1] + 1) for whole in wholes]
    taken = bytearray(len(document.text))
    for whole in found:
        taken[whole.start : whole.end] = b"\1" * (whole.end - whole.start)
    for start, end in tagged:
        if not any(taken[start:end]) and TIME_WORD.search(document.text, start, end):
            found.append(Expression(start, end, Written(unread=True)))
    return sorted(found, key=lambda expression: expression.start)


def _flattened(document: Document) -> tuple[str, list[int]]:
    """The text with one character for each run of white space, and the offset of each character in the document.

    A line may break inside a date, so only a break that ends a sentence stays one.
    """
    characters, places, boundaries = [], [], set(document.boundaries)
    for found in re.finditer(r"(\s+)|.", document.text):
        is_break = "\n" in found[0] and not boundaries.isdisjoint(range(found.start(), found.end() + 1))
        characters.append("\n" if is_break else " " if found[1] else found[0])
        places.append(found.start())
    return "".join(characters).translate(str.maketrans("’‘‑", "''-")), places


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def _pieces(text: str, is_tagged: bytes) -> Iterator[Expression]:
    orders = _orders_of_figures(text)
    kinds = [
        Kind(FIGURES, lambda found: in_figures(found[0], orders)),
        *clocks.KINDS,
        *dates.KINDS,
        *steps.KINDS,
        NUMBER,
    ]
    if clocks.IN_FOUR_DIGITS.search(text):
        kinds.insert(0, clocks.BARE)
    patterns = [(kind, _compiled(f"{STARTS}(?:{kind.pattern}){ENDS}")) for kind in kinds]
    matches = [(found, kind) for kind, pattern in patterns for found in pattern.finditer(text)]
    done = 0
    for found, kind in sorted(matches, key=lambda match: (match[0].start(), -match[0].end())):
        if found.start() < done:
            continue
        start, done = found.span()
        written, before = kind.read(found), max(0, start - 30)
        is_time = not kind.after or bool(_compiled(rf"(?:{kind.after})\Z").search(text, before, start))
        if written.year and found[0].isdigit():
            is_time = _is_year(text, found, is_time, bool(is_tagged[start]))
        if written.month and not written.day and is_tagged[done - 1]:
            is_time = True
        if written.period in ("quarter", "half"):  # and not a game's
            is_time = bool(BUSINESS.search(text, max(0, start - 200), done + 200))
        yield Expression(start, done, written, is_time)


def _orders_of_figures(text: str) -> tuple[str, ...]:
    """A date such as 03/04/2020 is read as the document's other such dates are, if they leave no doubt."""
    numbers = [re.findall(r"\d+", found[0]) for found in _compiled(f"{STARTS}(?:{FIGURES}){ENDS}").finditer(text)]
    orders = {"DMY" if int(a) > 12 else "MDY" for a, b, *_ in numbers if (int(a) > 12) != (int(b) > 12)}
    return tuple(orders) if len(orders) == 1 else ("DMY", "MDY")


def _is_year(text: str, number: re.Match[str], has_lead: bool, is_tagged: bool) -> bool:
    """Whether a number that stands alone is a year. "In 1994 workers struck" needs the model's word for it."""
    if COUNTED.match(text, number.end()):
        return is_tagged and bool(
            re.search(r"\b(?:in|the|its) $", text[max(0, number.start() - 5) : number.start()], re.I)
        )
    if len(number[0]) == 3:
        opens_sentence = text.endswith("In ", 0, number.start()) and re.match(" [A-Z][a-z]", text[number.end() :][:3])
        return has_lead and bool(opens_sentence or AFTER_YEAR.match(text, number.end()))
    if re.search(dates.OWNER + "$", text[max(0, number.start() - 7) : number.start()], re.IGNORECASE):
        return bool(re.match(r"[ -]\w|–", text[number.end() : number.end() + 2]))  # "the 1998 treaty", not "the 1500"
    if is_tagged and re.search(r"(?:[,:.)] |post-|pre-)$", text[max(0, number.start() - 5) : number.start()]):
        return True
    is_round = int(number[0]) % 50 == 0
    is_amount = re.search(
        r"\b(?:of|to|by|for|about|around|and|from) $", text[max(0, number.start() - 8) : number.start()]
    )
    return has_lead and (is_tagged or not is_amount or not is_round)


def _fields(written: Written) -> dict[str, Any]:
    return {name: value for name, value in vars(written).items() if value is not None}


def _joined(text: str, pieces: Iterator[Expression]) -> list[Expression]:
    wholes: list[Expression] = []
    for piece in pieces:
        if wholes and GLUE.fullmatch(text, wholes[-1].end, piece.start) and _may_join(text, wholes[-1], piece):
            first = wholes.pop()
            both = replace(first.written, **_fields(piece.written))
            is_time = first.is_time or piece.is_time or both.number is None
            piece = Expression(first.start, piece.end, both, is_time)
        wholes.append(piece)
    return wholes


def _may_join(text: str, first: Expression, second: Expression) -> bool:
    """Whether the two can name one time: no part is given twice, and none is missing between two others."""
    ours, theirs = _fields(first.written), _fields(second.written)
    both, glue = ours | theirs, text[first.end : second.start]
    if ours.keys() & theirs.keys() or both.keys() & {"duration", "unread"} or theirs.keys() & {"offset", "number"}:
        return False
    if "year" in theirs and "month" not in theirs and "era" not in theirs:  # a bare number
        is_year = theirs["year"] > 999 or AFTER_YEAR.match(text, second.end)
        if not is_year or re.match(r" (?:people|men|troops|soldiers)\b", text[second.end :][:12]) or "at" in glue:
            return False
    if ours.keys() == {"year"} and not (first.is_time and ours["year"] > 999 and glue.startswith(",")):
        return False
    if "number" in ours:  # the "5, 2019" of "March 3-5, 2019"
        return theirs.keys() <= {"year"} and len(ours) == 1 and glue in (" ", ", ")
    if ours.keys() <= {"offset", "anchor"}:
        return glue == " "
    unit = both["step"].unit if "step" in both else ""
    has_year, has_day = both.keys() & {"year", "short_year"}, both.keys() & {"day", "weekday"} or unit == "day"
    if has_year and unit not in ("", "day"):  # "in 44 BC. Ten years later"
        return False
    if has_year and (both.get("period") in ("decade", "century") or "month" not in both or "side" in both):
        return False
    if both.keys() & {"clock", "part"} and not has_day and (unit or "month" in both):
        return unit == "week" and "month" not in both and "clock" in both
    if "weekday" in both and "day" not in both and ("month" in both or unit not in ("", "week", "day")):
        return False
    return "day" in both or unit in ("", "year") or "month" not in both


def _with_ranges(text: str, wholes: list[Expression]) -> list[Expression]:
    """Each end of "4 to 19 August 2015" gets the parts that only the other writes. So does each of a list."""
    wholes, links = list(wholes), {}
    for number, (first, second) in enumerate(pairwise(wholes)):
        if between := TO.fullmatch(text, first.end, second.start):
            links[number] = between[0].strip().lower()
    for number, link in reversed(links.items()):
        first, second = wholes[number : number + 2]
        is_between = text[max(0, first.start - 8) : first.start].lower() == "between "
        is_range = link not in ("and", "or", ",") or (is_between and link == "and")
        if link == "," and links.get(number + 1) not in (",", "and", "or"):
            continue
        if (second.written.number or not second.is_time) and COUNTED.match(text, second.end):
            continue
        is_years = (
            link in "-–"
            and first.written.year
            and 0 < (second.written.year or 0) - max(1000, first.written.year or 0) < 120
        )
        if (first.is_time or second.is_time or (is_years and not COUNTED.match(text, second.end))) and (
            ends := _ends(first.written, second.written, link)
        ):
            wholes[number] = replace(first, written=ends[0], is_time=True)
            wholes[number + 1] = replace(second, written=ends[1], is_time=True, ends_range=is_range)
    return wholes


def _ends(first: Written, second: Written, link: str) -> tuple[Written, Written] | None:
    """None unless the two are of one kind."""
    if first.number is not None and second.day:
        first = replace(first, day=first.number, month=second.month, number=None)
    elif first.number is not None and second.clock and 0 < first.number <= 12:
        is_afternoon = first.number % 12 + 12 <= second.clock.hour
        first = Written(clock=time(first.number % 12 + 12 * is_afternoon), clock_unit="minute")
    elif second.number is not None and first.day and first.day < second.number <= 31 and link != ",":
        second = replace(second, day=second.number, month=first.month, number=None)
    elif second.number is not None and first.year and not first.month and link in "-–":
        second = Written(year=first.year + (second.number - first.year) % 100)
    if not _finest(first) or _finest(first) != _finest(second) and not (first.month and second.month):
        return None
    if first.year and second.year and second.era == "BC" and not first.era:
        first = replace(first, year=-first.year, era="BC")
    if first.month and second.month and second.year and not first.year and not first.step:
        year = second.year - (first.month > second.month)
        first = replace(first, year=year, era=second.era)
    if first.clock and second.clock and first.either_half and second.clock.hour >= first.clock.hour + 12:
        first = replace(first, clock=first.clock.replace(hour=first.clock.hour + 12), either_half=False)
    if first.clock and second.clock and not first.names_day:
        first = replace(second, clock=first.clock, clock_unit=first.clock_unit, zone=first.zone or second.zone)
    return first, second


def _finest(written: Written) -> str:
    if written.number is not None or written.offset:
        return ""
    is_year = written.year or written.short_year or (written.step and written.step.unit == "year")
    units = {"clock": written.clock, "day": written.names_day, "month": written.month, "year": is_year}
    return next((unit for unit, is_written in units.items() if is_written), "")


def _grown(text: str, whole: Expression, limit: int) -> Expression:
    """With words such as "early" or "the end of", which leave its value as it is."""
    modifier = MODIFIER.search(text, max(limit, whole.start - 25), whole.start)
    return replace(whole, start=modifier.start()) if modifier and not whole.written.duration else whole


def _touches_figures(text: str, whole: Expression) -> bool:
    """Whether it is part of a date in a spelling that no piece reads, so that its year may be written after all."""
    before, after = text[max(0, whole.start - 5) : whole.start], text[whole.end : whole.end + 16]
    return bool(re.search(r"\d{4}[./ -]$", before) or re.match(rf"[./-]\d{{4}}|\.? \d\d?\w*,? {w.YEAR}", after))


def _unless_vague(text: str, whole: Expression) -> Expression:
    """ "Every Monday" and "the week of 3 May" name no day, and "the next day or two" no time."""
    written = whole.written
    is_vague = ANY_DAY.search(text, max(0, whole.start - 20), whole.start) and _finest(written) in ("day", "clock")
    if is_vague and not (written.day and text[whole.start - 3 : whole.start] != "of "):
        written = Written(year=written.year, era=written.era) if written.year else Written(unread=True)
    if (
        written.month
        and not (written.year or whole.ends_range)
        and written.short_year is None
        and _touches_figures(text, whole)
    ):
        written = Written(unread=True)
    weeks_before = WEEKS_BEFORE.search(text, max(0, whole.start - 25), whole.start)
    is_other_week = weeks_before or WEEKS_AFTER.match(text, whole.end)
    if text.endswith("eve of ", 0, whole.start) or (is_other_week and written.names_day and not written.day):
        written = Written(unread=True)
    if written.step and OVER_THE_NEXT.search(text, max(0, whole.start - 8), whole.start + 14):
        written = Written(step=replace(written.step, count=None))
    if written.step and re.match(rf" or (?:so|two)\b| (?:{w.UNIT}s? )?and a half", text[whole.end :][:20]):
        written = Written(unread=True)
    return replace(whole, written=written)
