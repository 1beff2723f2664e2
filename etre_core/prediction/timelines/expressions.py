"""Find time expressions by their patterns, and join them with those that a model's tagger has found."""

import re
from collections.abc import Iterable

__all__: list[str] = []

Span = tuple[int, int]

MONTH = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)(?:\.(?= ?\d)|(?=[ -]\d))?)"
)
WEEKDAY = r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
SEASON = r"(?:spring|summer|autumn|fall|winter)"
PART = r"(?:morning|afternoon|evening|night)"
UNIT = r"(?:second|minute|hour|day|week|month|year|decade)"
COUNT = (
    r"(?:\d{1,4}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|fifteen|twenty|thirty|forty|fifty)"
)
YEAR, DAY = r"(?:1[0-9]|20)\d\d", r"[0-3]?\d(?:st|nd|rd|th)?"
HALF = r"[ap](?:\.m\.?|m\b)"
CLOCK = (
    rf"(?:(?:1[0-2]|0?[1-9])(?:[:.][0-5]\d){{0,2}} ?{HALF}|(?:[01]?\d|2[0-3])(?::[0-5]\d){{1,2}}|noon|midday|midnight)"
)
NUMERIC = rf"\d\d?([/.-])\d\d?\1{YEAR}"
EARLY = r"(?:(?:early|late|earlier|later) |mid-)?"
SAYS_WHEN = r"(?:in|since|until|till|from|to|by|of|before|after|during|between|and|around|year|born)"

# The longest of those that start at one place wins. A word in capitals must be so written.
PATTERNS = [
    rf"{YEAR}[-/][01]\d[-/][0-3]\d(?:T{CLOCK}Z?)?",
    NUMERIC,
    rf"(?:{WEEKDAY},? )?(?:(?:the )?{DAY}(?: of |[ -]){MONTH}|{MONTH} ?(?:the )?{DAY}(?![:.,]?\d))(?:(?:,? |-){YEAR})?",
    rf"{EARLY}(?:{MONTH}|(?:the )?{SEASON}),? (?:of )?(?:{YEAR}|(?:last|this|next) year)",
    rf"{EARLY}(?:last|this|next) (?:(?-i:{MONTH})|{WEEKDAY}|{SEASON}|{PART}|weekend|week|month|year)",
    rf"(?:(?<=\bin )|(?<=\bsince )|(?<=\buntil )|(?=early|late|mid-)){EARLY}(?-i:{MONTH})(?! (?-i:[A-Z]))",
    rf"{EARLY}(?:{WEEKDAY}|yesterday|today|tomorrow)(?: {PART})?|tonight",
    rf"(?:the )?{EARLY}{YEAR[:-2]}0'?s",
    rf"(?:early |late |mid-){YEAR}",
    rf"{COUNT} {UNIT}s? (?:ago|earlier|later)",
    rf"(?:the (?:next|following|previous|same)|that) (?:{PART}|day|week|month|year)|the (?:day|night) (?:before|after)",
    rf"{CLOCK}(?: (?-i:[A-Z]{{1,2}}[SDM]T|UTC))?",
]
# Four digits are a year after such a word or at the head of a line, unless they count something.
LONE_YEAR = rf"(?:\b{SAYS_WHEN} |^[^\w\n]*|\()({YEAR})(?! (?:hours|hrs|people|men|times|feet|percent|[a-z]?[mgl])\b)"
ENDS = r"(?![\w%]|[.,:]\d)"
COMPILED = [re.compile(rf"(?<![\w$£€#/])(?<!\d[.,:])(?:{pattern}){ENDS}", re.IGNORECASE) for pattern in PATTERNS]


def find_times(text: str, tagged: Iterable[Span] = ()) -> list[Span]:
    """In the order of the text, and none overlaps another. A tagged span stands where no pattern's overlaps it."""
    flat = re.sub(r"\s+", " ", text)  # a line may break inside a date
    places = [match.start() for match in re.finditer(r"\s+|\S", text)]
    found = [(places[m.start()], places[m.end() - 1] + 1) for pattern in COMPILED for m in pattern.finditer(flat)]
    found += [match.span(1) for match in re.finditer(LONE_YEAR + ENDS, text, re.IGNORECASE | re.MULTILINE)]
    taken, spans = bytearray(len(text)), []
    for start, end in [*sorted(found, key=lambda span: (span[0] - span[1], span)), *tagged]:
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            spans.append((start, end))
    return sorted(spans)
