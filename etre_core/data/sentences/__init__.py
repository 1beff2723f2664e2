"""A rule splitter for English. It errs towards long sentences, so that few labelled pairs fall far apart."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from etre_core.data.sentences.layout import SYMBOL, lines_of
from etre_core.support.files import digest

# Pairs grow with the square of a sentence's events, and two sentences should fit into an encoder's 512 tokens.
MAX_SENTENCE, PIECE, MAX_EVENTS = 1_000, 500, 50  # characters, characters, events

_ABBREVIATIONS = re.compile(
    r"(?:Mr|Mrs|Ms|Messrs|Dr|Prof|Sen|Sens|Rep|Reps|Gov|Gen|Lt|Col|Maj|Capt|Sgt|Adm|Cmdr|Rev|St|Mt|Ft|Jr|Sr"
    r"|Inc|Corp|Co|Cos|Ltd|Bros|No|Nos|vs|Ave|Blvd|Jan|Feb|Mar|Apr|Aug|Sep|Sept|Oct|Nov|Dec"
    r"|Ala|Ariz|Calif|Colo|Conn|Del|Fla|Ga|Ill|Ind|Kan|Ky|La|Mass|Md|Mich|Minn|Mo|Neb|Okla|Ore|Pa|Tenn|Va|Vt|Wash|Wis"
    r"|(?:[A-Za-z]\.)*[A-Za-z])\."  # initials, U.S., p.m.
)
# These end a sentence only before a capital.
_SHORTENED = re.compile(
    r"(?:mr|mrs|ms|dr|prof|sen|gov|gen|lt|col|capt|sgt|rev|st|mt|jr|sr|inc|corp|co|ltd|bros|ave|blvd|rd|dept|govt|univ"
    r"|jan|feb|apr|jun|jul|aug|sep|sept|oct|nov|dec|etc|al|cf|viz|ca|approx|appt|assoc|est|esp|incl|excl|misc|resp|avg"
    r"|figs?|eqs?|pp|vol|ch|sec|ref|tel|ft|yds?|sq|lbs?|oz|hrs?|mins?|yrs?|max|tbsp|tsp|ph\.d)\.",
    re.IGNORECASE,
)
_OPENING, _CLOSING = "\"'`“‘([{", "\"'”’)]}"
_CITATION = (
    r"\[\[\d+\]\]\([^\s)]{0,200}\)|\[[^\[\]]{1,30}\](?::\s?\d[\d–-]{0,8})?| \[\^?\d[\d, –-]{0,20}\]|[⁰¹²³⁴-⁹†‡]"
    rf"|(?<=[a-z]{{3}}\.)\d[\d,–-]{{0,8}}(?!\S)| ?{SYMBOL}"
)
# A word, with the citation marks or emoji after its stop: dawn.[1], dawn. [2, 3], dawn.[citation needed], dawn.²
_WORD = re.compile(rf"(?P<word>\S*?[.!?][\"'”’)]*+)(?:{_CITATION})++(?![^\sA-Z])|\S+")
_PRONOUNS = re.compile(r"(?:the|i|it|he|she|we|they|then)\b")


def sentence_starts(text: str, event_starts: Sequence[int] = ()) -> list[int]:
    """The offset at which each sentence starts. The first is always 0. `event_starts` are in order."""
    if digest(text) in _built_in_texts():
        return _news_starts(text)
    starts = _starts(text)
    starts = [cut for start, end in pairwise([*starts, len(text)]) for cut in _cut_by_length(text, start, end)]
    return [cut for start, end in pairwise([*starts, len(text)]) for cut in _cut_by_events(event_starts, start, end)]


@cache
def _built_in_texts() -> frozenset[str]:
    """Runs are named by their corpus's sentences, so these texts keep theirs, whichever file they are read from."""
    return frozenset(Path(__file__).with_name("built-in-texts.txt").read_text().split())


def _news_starts(text: str) -> list[int]:
    """The simple rule for the built-in texts: a stop, and then a capital."""
    starts = [0]
    for word, after in pairwise(re.finditer(r"\S+", text)):
        first = after[0].lstrip(_OPENING)[:1]
        if _stops(word[0]) and (first.isupper() or first.isdigit()):
            starts.append(after.start())
    return starts


def _stops(word: str) -> bool:
    bare = word.lstrip(_OPENING)
    return bare.rstrip(_CLOSING).endswith((".", "!", "?")) and not _ABBREVIATIONS.fullmatch(bare)


def _starts(text: str) -> list[int]:
    starts: list[int] = []
    previous, lower_case = "", False
    for opening, first, last, apart in lines_of(text):
        for number, found in enumerate(_WORD.finditer(text, first, last)):
            word = (found["word"] or found[0]).strip("*_")  # without Markdown's emphasis
            if (apart and number == 0) or _ends_between(previous, word, lower_case):
                starts.append(found.start() if number else opening)
                lower_case = word.lstrip(_OPENING).islower()
            previous = word
    return [0, *starts[1:]]


def _ends_between(word: str, after: str, lower_case: bool) -> bool:
    """`lower_case` tells that the sentence began without a capital, so that the next one may too."""
    word = word.replace("…", "...")
    if not _stops(word):
        return False
    bare, after = word.lstrip(_OPENING), after.lstrip(_OPENING)
    if after[:1].isupper():
        return True
    if _SHORTENED.fullmatch(bare) or not after[:1].isalnum():
        return False
    if after[0].isdigit():
        return bare != "no."
    if bare[-1] in _CLOSING:  # "Is it far?" she asked.
        return lower_case and bare.rstrip(_CLOSING).endswith(".")
    if "." in bare[-3:-1]:  # a non-U.S. bank; well... no
        return False
    # Among capitals, a short word with a stop is more likely an abbreviation, and Yahoo! is a name.
    return lower_case or (bare[-1] == "." and (len(bare) > 5 or bool(_PRONOUNS.match(after))))


def _cut_by_length(text: str, start: int, end: int) -> Iterator[int]:
    """A piece ends after its last comma or the like, if that lies in its second half, or else after its last space."""
    yield start
    if len(" ".join(text[start:end].split())) <= MAX_SENTENCE:
        return
    end = start + len(text[start:end].rstrip())
    while end - start > PIECE:
        half = text[start + PIECE // 2 : start + PIECE]
        gaps = list(re.finditer(r"[,;:]\s", half)) or list(re.finditer(r"\s", half))
        start += PIECE // 2 + gaps[-1].end() if gaps else PIECE
        while text[start].isspace():
            start += 1
        yield start


def _cut_by_events(event_starts: Sequence[int], start: int, end: int) -> list[int]:
    """Cut a sentence with over MAX_EVENTS events into pieces with half as many."""
    inside = event_starts[bisect_left(event_starts, start) : bisect_left(event_starts, end)]
    return sorted({start, *(inside[MAX_EVENTS // 2 :: MAX_EVENTS // 2] if len(inside) > MAX_EVENTS else ())})
