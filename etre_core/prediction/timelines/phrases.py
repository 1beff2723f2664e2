"""A few words for each event, and whether the text says that it happened. These are rules, and no parser."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

from etre_core.data.documents import Document, Event
from etre_core.prediction.timelines.expressions import Span

__all__: list[str] = []

BEFORE, AFTER = 7, 6  # words of a phrase on each side of its event, at most
JOINS = (
    "after|before|when|while|because|although|though|until|since|once|whereupon|which|who|where|but|so that|if|unless"
)
MARKS = r"(?<!\d)[,:]|[,:](?!\d)|[;()\[\]—–|]|\s-+\s|(?<=[ap]\.m\.)\s+(?=(?-i:[A-Z][a-z]))(?!\w+day)"
BREAK = re.compile(rf"{MARKS}|\b(?:{JOINS})\b|(?P<weak>\b(?:and|that|as)\b)", re.IGNORECASE)
LEADS = r"(?:and|but|so|then|later|earlier|afterwards|that|as|also|shortly|soon|just|only|to|of|in|on|at|by)"
ARTICLE = "an?|the|his|her|its|their"
DANGLES = rf"(?:{ARTICLE}|next|last|and|or|of|in|on|at|to|by|for|from|with|as|that|shortly|soon|just|only|about)"
AUXILIARY = r"(?:ha[sd]|have|w(?:as|ere|ill|ould)|is|are|did|does|been|also|then|later|first|not|\w+ly)"
SAYING = re.compile(
    r"(?:sa(?:id|ys?|ying)|according|told|tells?|adding|(?P<verb>added|adds|stated|noted|reported))\b", re.I
)
NEGATED = re.compile(
    r"(?:\bnot|n['’]t|\bnever|\bcannot|\bno(?: longer)?|\bwithout|\bnobody|\b(?:fail|refus)\w+ to)(?: \w+){0,2} $"
)
POSSIBLE = re.compile(
    r"\b(?:may|might|could|can|should|would|perhaps|possibly"
    r"|(?:hop|plan|want|intend|aim|threaten)\w* to)(?: \w+){0,2} $"
)


def clause_around(document: Document, start: int, end: int) -> Span:
    """Up to the nearest marks or conjunctions. "And", "that" and "as" count only with an event on each side."""
    number = bisect_right(document.boundaries, start) - 1
    first, last = document.boundaries[number : number + 2]
    breaks = [found for found in BREAK.finditer(document.text, first, last) if not start - 1 < found.start() < end]
    strong = [first, *(found.start() for found in breaks if not found["weak"]), last]
    events = document.event_starts
    for found in breaks:
        place = bisect_right(strong, found.start())
        around = [bisect_left(events, offset) for offset in (strong[place - 1], found.start(), strong[place])]
        if not found["weak"] or around[0] < around[1] < around[2]:
            if found.start() >= end:
                return first, found.start()
            first = found.end()
    return first, max(last, end)


def phrase_of(document: Document, event: Event, times: Sequence[Span]) -> str:
    """The event's clause, without the `times`. A clause that has no subject borrows one from before it."""
    text, (first, last) = document.text, clause_around(document, event.start, event.end)

    def words(start: int, end: int) -> list[str]:
        kept = list(text[start:end])
        for span in (span for span in times if span[0] < end and span[1] > start):
            lead = re.search(r"\b(?:in|on|at|during)\s+$", text[start : max(start, span[0])], re.IGNORECASE)
            low, high = lead.start() if lead else max(0, span[0] - start), min(end, span[1]) - start
            kept[low:high] = " " * (high - low)
        return "".join(kept).split()

    starts = document.event_starts
    for start in starts[bisect_left(starts, first) : bisect_left(starts, event.start)]:
        if verb := SAYING.match(text, start):  # what was said is a clause of its own
            first = min(verb.end(), event.start)
    left = _without(LEADS, words(first, event.start)[-BEFORE:], 0)
    right = _without(DANGLES, words(event.end, last)[:AFTER], -1)
    if left and re.fullmatch(ARTICLE, left[-1], re.IGNORECASE):  # a noun
        left, right = left[-1:], right if right[:1] == ["of"] else []
    elif kind_of(document, event) == "saying" and left:
        right = []
    elif all(re.fullmatch(AUXILIARY, word) for word in left):
        left = [*_subject(document, first, words), *left]
    glue = [" " * text[offset : offset + 1].isspace() for offset in (event.start - 1, event.end)]
    phrase = " ".join(left) + glue[0] + " ".join(text[event.start : event.end].split()) + glue[1] + " ".join(right)
    return re.sub(r"""^[\s"“*•#>-]+|(?<!\.\w)[\s.!?"”]+$""", "", phrase) or text[event.start : event.end]


def _without(pattern: str, words: list[str], side: int) -> list[str]:
    while words and re.fullmatch(pattern, words[side], re.IGNORECASE):
        words.pop(side)
    return words


def _subject(document: Document, offset: int, words: Callable[[int, int], list[str]]) -> list[str]:
    """What stands before the first event of the nearest earlier clause that has such words, and then "…"."""
    opening = document.boundaries[bisect_right(document.boundaries, offset) - 1]
    events = document.event_starts
    if re.search(r"\b(which|that)$", document.text[max(opening, offset - 6) : offset]):  # its subject may be any noun
        return []
    for start in reversed(events[bisect_left(events, opening) : bisect_left(events, offset)]):
        first, _ = clause_around(document, start, start + 1)
        if events[bisect_left(events, first)] == start:
            subject = _without(AUXILIARY, _without(LEADS, words(first, start), 0), -1)
            if 0 < len(subject) <= 4 and not re.fullmatch(DANGLES, subject[-1], re.IGNORECASE):
                return [*subject, "…"]
    return []


def kind_of(document: Document, event: Event) -> str:
    """`negated`, `possible`, `saying` for a bare "said" or "according", and otherwise `event`."""
    text, (first, last) = document.text, clause_around(document, event.start, event.end)
    before, word = " ".join(f"{text[first : event.start]}.".split())[:-1], text[event.start : event.end]
    if NEGATED.search(before.lower()) and not text.startswith("until", last) and "not only" not in before:
        return "negated"
    if POSSIBLE.search(before[:1].lower() + before[1:]) or re.search(
        r"\b(if|unless)$", text[max(0, first - 7) : first].lower()
    ):
        return "possible"
    saying = SAYING.fullmatch(word)
    return "saying" if saying and (not saying["verb"] or not text[event.end : last].strip(' .!?"”\n')) else "event"
