"""Cut a sentence into clauses. These are rules, and no parser."""

import re
from bisect import bisect_left, bisect_right

from etre_core.data import Document

Span = tuple[int, int]

JOINS = "when|while|because|although|though|whereupon|which|who|whose|where|but|so that|if|unless|whether|by the time"
MARKS = r"(?:(?<=\d)|(?<=\d[a-z]{2})|(?<=day))\r?\n(?=(?-i:[A-Z]))"  # the end of a heading
# Punctuation, but not that of "1,000", "9:30" or "May 3, 2019"; and the space in "at 9 p.m. The".
MARKS += r"|(?<!\d)[,:]|[,:](?!\d| \d{4}\b)|[;()\[\]—|]|\s[-–]+\s|(?<=[ap]\.m\.)\s+(?=(?-i:[A-Z][a-z]))(?!\w+day)"
# The weak ones part two clauses only with an event on each side: a conjunction such as "and", the space before a new
# subject, as in "on arriving he left", and that after "said".
WEAK = (
    r"\b(?:and|that|as|so|after|before|until|since|once|than)\b"
    r"|(?<!after|efore|until|since| once| that|. and)\s(?=(?:he|she|they|we|I|then|it (?:ha[sd]|w\w+|is))\b)"
    r"|(?<=\bsaid|\bsays)\s(?!(?:on|in|at|last|this|late\w*|earl\w+|\w+day)\b)"
)
BREAK = re.compile(rf"{MARKS}|\b(?:{JOINS})\b|(?P<weak>{WEAK})", re.IGNORECASE)


def sentence_at(document: Document, offset: int) -> int:
    return bisect_right(document.boundaries, offset) - 1


def sentence_around(document: Document, offset: int) -> Span:
    number = sentence_at(document, offset)
    return document.boundaries[number], document.boundaries[number + 1]


def events_in(document: Document, start: int, end: int) -> range:
    """The numbers of the events that start in this stretch, counted in the order of the text."""
    return range(bisect_left(document.event_starts, start), bisect_left(document.event_starts, end))


def clause_around(document: Document, start: int, end: int) -> Span:
    """Up to the nearest marks or conjunctions, which it leaves out."""
    first, last = sentence_around(document, start)
    breaks = [found for found in BREAK.finditer(document.text, first, last) if not start <= found.start() < end]
    strong = [first, *(found.start() for found in breaks if not found["weak"]), last]
    for found in breaks:
        here = found.start()
        place = bisect_right(strong, here)
        parts_events = events_in(document, strong[place - 1], here) and events_in(document, here, strong[place])
        if parts_events or not found["weak"]:
            if here >= end:
                return first, here
            first = found.end()
    return first, max(last, end)
