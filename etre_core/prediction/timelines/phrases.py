"""The words that stand for each event, and which events get a line in the printed list."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from etre_core.data.documents import Document
from etre_core.prediction.timelines.clauses import Span, clause_around, sentence_around
from etre_core.prediction.timelines.mentions import Mention
from etre_core.prediction.timelines.times.words import UNIT

BEFORE, AFTER = 12, 10  # words of a phrase on each side of its event, at most
LEADS = re.compile(r"(?:[\s\"“*•#>+-]+|(?:and|but|so|that|as)\s+)*")
ENDS = re.compile(r"(?:[\s!?\"”]|(?<!\.\w)\.)$")
DANGLES = re.compile(r">+|an?|the|his|her|its|their|and|or|of|in|on|at|to|by|for|from|with|as|that|soon|shortly|just")
COUNT = re.compile(rf"\b{UNIT}s?[\s>]+$")
AUXILIARY = re.compile(r"ha[sd]|have|was|were|is|are|did|been")
PRONOUN = re.compile(r"it|its|s?he|her|hi[sm]|they|their|them|we|wh(?:o|ich|ere|en)", re.IGNORECASE)  # a tagger's slip
NO_SUBJECT = re.compile(r"(?:\s*(?:ha[sd]|have|w(?:as|ere|ill|ould)|is|are|did|been|also|then|later|not|\w+ly)\b)*\s*")


def phrase_of(document: Document, mention: Mention) -> Span:
    """Where the text has the event's clause. One without a subject reaches back to it, if that is near."""
    text, event, (first, last) = document.text, mention.event, mention.clause
    opening, _ = sentence_around(document, event.start)
    if NO_SUBJECT.fullmatch(text, first, event.start):
        if len(text[opening : event.start].split()) <= BEFORE:
            first = opening
        elif text.endswith(" and", 0, first):
            first = clause_around(document, first - 6, first - 5)[0]
    if text.startswith(("before", "after"), last) and COUNT.search(text, max(0, last - 16), last):
        last = clause_around(document, last, last + 1)[1]  # "five days before admission" is not cut
    words_before = [word.start() for word in re.compile(r"\S+").finditer(text, first, event.start)]
    first = words_before[-BEFORE:][0] if words_before else event.start
    first = LEADS.match(text, first, event.start).end()  # type: ignore[union-attr]
    words_after = list(re.compile(r"\S+").finditer(text, event.end, last))[:AFTER]
    while words_after and DANGLES.fullmatch(words_after[-1][0]):
        words_after.pop()
    last = words_after[-1].end() if words_after else event.end
    while last > event.end and ENDS.search(text, max(0, last - 3), last):
        last -= 1
    return first, last


def listed(document: Document, mentions: Sequence[Mention], dates: Mapping[int, str]) -> set[int]:
    """One event of each clause: its first finite verb, if it has one. Another gets a line only for a date of its own.

    A noun that is a clause by itself gets one if it is dated, or if no earlier line has that word.
    """
    by_clause = defaultdict[tuple[Span, bool], list[int]](list)
    for number, mention in enumerate(mentions):
        if not PRONOUN.fullmatch(document.text, mention.event.start, mention.event.end):
            by_clause[mention.clause, mention.kind == "saying"].append(number)
    chosen, words = set[int](), set[str]()
    for numbers in by_clause.values():
        ranked = sorted(numbers, key=lambda number: _rank(document, mentions[number]))
        head = mentions[ranked[0]]
        is_repeat = head.is_noun and _stem(document, head) in words and ranked[0] not in dates
        seen = {dates.get(ranked[0]), None}
        for number in ranked:
            if dates.get(number) not in seen or (number == ranked[0] and not is_repeat):
                chosen.add(number)
                seen.add(dates.get(number))
            words.add(_stem(document, mentions[number]))
    return chosen


def _rank(document: Document, mention: Mention) -> tuple[bool, bool, bool]:
    word = document.text[mention.event.start : mention.event.end]
    is_subject = word.istitle() and not word.endswith("ed")  # "Work began"
    return mention.is_noun, mention.is_infinitive, is_subject or bool(AUXILIARY.fullmatch(word))


def on_one_line(words: str) -> str:
    """Without the line breaks, and the marks of a quoted mail that follow them."""
    return re.sub(r"\s+", " ", re.sub(r"\n[> ]+", " ", words))


def _stem(document: Document, mention: Mention) -> str:
    return document.text[mention.event.start : mention.event.end].lower()[:6]
