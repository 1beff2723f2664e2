"""The words that stand for each event, and which events get a line in the printed list."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from etre_core.data.documents import Document
from etre_core.prediction.timelines.clauses import Span, clause_around, sentence_around
from etre_core.prediction.timelines.mentions import Mention

__all__: list[str] = []

BEFORE, AFTER = 12, 10  # words of a phrase on each side of its event, at most
LEADS = re.compile(r"(?:[\s\"“*•#>+-]+|(?:and|but|so|that|as)\s+)*")
ENDS = re.compile(r"(?:[\s!?\"”]|(?<!\.\w)\.)$")
DANGLES = re.compile(r"an?|the|his|her|its|their|and|or|of|in|on|at|to|by|for|from|with|as|that|soon|shortly|just")
NO_SUBJECT = re.compile(r"(?:\s*(?:ha[sd]|have|w(?:as|ere|ill|ould)|is|are|did|been|also|then|later|not|\w+ly)\b)*\s*")


def phrase_of(document: Document, mention: Mention) -> Span:
    """Where the text has the event's clause. One without a subject reaches back into the clause before."""
    text, event, (first, last) = document.text, mention.event, mention.clause
    opening, _ = sentence_around(document, event.start)
    if NO_SUBJECT.fullmatch(text, first, event.start) and re.search(r"\w.*\w", text[opening:first]):
        earlier = [word.start() for word in re.compile(r"\w+").finditer(text, opening, first)]
        reach = earlier[-2] if len(earlier) > 1 and re.search(r"\w\s*$", text[opening:first]) else earlier[-1]
        first = min(first, clause_around(document, reach, reach + 1)[0])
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
        by_clause[mention.clause, mention.kind == "saying"].append(number)
    chosen, words = set[int](), set[str]()
    for numbers in by_clause.values():
        ranked = sorted(numbers, key=lambda number: (mentions[number].is_noun, mentions[number].is_infinitive))
        head = mentions[ranked[0]]
        is_repeat = head.is_noun and _stem(document, head) in words and ranked[0] not in dates
        seen = {dates.get(ranked[0]), None}
        for number in ranked:
            if dates.get(number) not in seen or (number == ranked[0] and not is_repeat):
                chosen.add(number)
                seen.add(dates.get(number))
            words.add(_stem(document, mentions[number]))
    return chosen


def _stem(document: Document, mention: Mention) -> str:
    return document.text[mention.event.start : mention.event.end].lower()[:6]
