"""The words that stand for each event, and which events get a line in the printed list."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from etre_core.data import Document
from etre_core.prediction.timelines.clauses import Span, clause_around, sentence_around
from etre_core.prediction.timelines.mentions import Mention
from etre_core.prediction.timelines.times.words import UNIT

WORDS_BEFORE, WORDS_AFTER = 12, 10  # in a phrase, on each side of its event, at most
WORD = re.compile(r"\S+")
# What a phrase drops: bullets and "and" at its start, and at its end a stop, but not that of "U.S.", and "of the".
LEADS = re.compile(r"(?:[\s\"“*•#>+-]+|(?:and|but|so|that|as)\s+)*")
ENDS = re.compile(r"(?:[\s!?\"”]|(?<!\.\w)\.)$")
DANGLES = re.compile(r">+|an?|the|his|her|its|their|and|or|of|in|on|at|to|by|for|from|with|as|that|soon|shortly|just")
COUNT = re.compile(rf"\b{UNIT}s?[\s>]+$")  # "days ", before "after"
AUXILIARY = re.compile(r"ha[sd]|have|was|were|is|are|did|been")
PRONOUN = re.compile(r"it|its|s?he|her|hi[sm]|they|their|them|we|wh(?:o|ich|ere|en)", re.IGNORECASE)  # a tagger's slip
# All that stands before the verb in "and had also left".
NO_SUBJECT = re.compile(r"(?:\s*(?:ha[sd]|have|w(?:as|ere|ill|ould)|is|are|did|been|also|then|later|not|\w+ly)\b)*\s*")


def phrase_of(document: Document, mention: Mention) -> Span:
    """The span of the event's clause, trimmed. A clause without a subject reaches back to it, if that is near."""
    text, start, end = document.text, mention.event.start, mention.event.end
    first, last = mention.clause
    if NO_SUBJECT.fullmatch(text, first, start):
        sentence_start, _ = sentence_around(document, start)
        if len(text[sentence_start:start].split()) <= WORDS_BEFORE:
            first = sentence_start
        elif text.endswith(" and", 0, first):
            first, _ = clause_around(document, first - 6, first - 5)  # the clause before "and"
    if text.startswith(("before", "after"), last) and COUNT.search(text, max(0, last - 16), last):
        _, last = clause_around(document, last, last + 1)  # "five days before admission" is not cut

    before = list(WORD.finditer(text, first, start))[-WORDS_BEFORE:]
    first = before[0].start() if before else start
    first = LEADS.match(text, first, start).end()  # type: ignore[union-attr]
    after = list(WORD.finditer(text, end, last))[:WORDS_AFTER]
    while after and DANGLES.fullmatch(after[-1][0]):
        after.pop()
    last = after[-1].end() if after else end
    while last > end and ENDS.search(text, max(0, last - 3), last):
        last -= 1
    return first, last


def listed(mentions: Sequence[Mention], dates: Mapping[int, str]) -> set[int]:
    """The events that get a line in the list: the main one of each clause, and any other with a date of its own.

    The main one is the first finite verb, if there is one. If it is a noun without a date, it gets a line only if no
    earlier event has its stem.
    """
    stems = [mention.word.lower()[:6] for mention in mentions]
    by_clause = defaultdict(list)
    for number, mention in enumerate(mentions):
        if not PRONOUN.fullmatch(mention.word):
            by_clause[mention.clause, mention.kind == "saying"].append(number)
    chosen, earlier_stems = set(), set[str]()
    for numbers in by_clause.values():
        main, *others = sorted(numbers, key=lambda number: _rank(mentions[number]))
        if main in dates or not mentions[main].is_noun or stems[main] not in earlier_stems:
            chosen.add(main)
        shown_dates = {dates.get(main)}
        for number in others:
            if number in dates and dates[number] not in shown_dates:
                chosen.add(number)
                shown_dates.add(dates[number])
        earlier_stems.update(stems[number] for number in numbers)
    return chosen


def _rank(mention: Mention) -> tuple[bool, bool, bool]:
    """The lowest is a clause's main event."""
    word = mention.word
    is_subject = word.istitle() and not word.endswith("ed")  # "Work began"
    return mention.is_noun, mention.is_infinitive, is_subject or bool(AUXILIARY.fullmatch(word))


def on_one_line(words: str) -> str:
    """Without the line breaks, and the marks of a quoted mail that follow them."""
    return re.sub(r"\s+", " ", re.sub(r"\n[> ]+", " ", words))
