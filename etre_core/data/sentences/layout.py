"""Which line breaks end a sentence: those of paragraphs, lists, headings, tables and mail, but not of wrapped prose."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

_LINE = re.compile(r"(?P<quotes>(?:[ \t]*>)*+)(?P<rest>[^\n\r\f\v\x85\u2028\u2029]*)(?:\r\n|.|\Z)", re.DOTALL)
# Bullets, arrows, ticks, emoji, and the private signs of word processors.
SYMBOL = "[•‣·→■-◿☀-➿⭐\uf0a7\uf0b7\U0001f300-\U0001faff]\ufe0f?"
_BULLET = re.compile(
    SYMBOL + r"\s*|-(?=[^\W\d])"
    r"|(?:[-*+]{1,3}|[–—o]|\(?(?:\d{1,3}(?:\.\d+)*|[a-zA-Z]|[ivx]{2,4}|[IVX]{2,4})[.)]|\[\d+\])\s+"
)
_HEADING = re.compile(r"#{1,6}\s|==.*==$")
_FIELD = re.compile(  # the start of a line in a mail's header, a chat, a log or a chronology
    r"\[?(?:[A-Z][a-z]{2} +\d\d? )?\d\d?:\d\d|\[?\d{1,4}[-/.]\d\d?[-/.]\d\d|\d{4} ?[-–—:] |[\w-]+(?: [A-Z][\w-]*)?:\s"
)
_STOP = re.compile(r"[^\W\d][.!?]\W*?(?:\s|$)")
_SHORTENED = re.compile(r"\b(?:[A-Z][a-z]{0,3}|p|pp|no)\.$")  # such as Dec. or Dr., before a number or an initial
_UNFINISHED = re.compile(
    r"(?:[,&(/–—-]|\b(?:a|an|the|of|to|and|or|but|with|by|for|from|at|in|on|as|that|than|said|(?:Mr|Mrs|Ms|Dr)\.))$"
)
# With a capital, and before a word without one, these are no part of a name.
_OPENER = re.compile(r"(?:The|An|This|These|There|It|He|She|We|They|In|On|At|After|Before|When|Then)\s+[a-z]")


@dataclass(frozen=True)
class _Line:
    start: int
    depth: int  # of quotation, in mail
    indent: int
    text: str  # without quote marks and white space at its ends

    @property
    def capital(self) -> bool:
        first = next(filter(str.isalnum, self.text))
        return first.isupper() or first.isdigit()


def lines_of(text: str) -> Iterator[tuple[int, int, int, bool]]:
    """For each line with words: where it starts, where its words start and end, and whether a sentence starts there.

    A line's words leave out its quote marks and its bullet or number.
    """
    lines = []
    for found in _LINE.finditer(text):
        words = found["rest"].lstrip()
        indent = found.end("rest") - len(words) - found.start()
        lines.append(_Line(found.start(), found["quotes"].count(">"), indent, words.rstrip()))
    # A paragraph ends at a line without words, such as a blank one or a rule, and where the depth changes.
    for (has_words, _), group in groupby(lines, lambda line: (any(map(str.isalnum, line.text)), line.depth)):
        if has_words:
            paragraph = list(group)
            for line, apart in zip(paragraph, _starts_anew(paragraph), strict=True):
                first = line.start + line.indent
                bullet = _BULLET.match(line.text) if apart else None
                opening = line.start if line.depth else first
                yield opening, first + (bullet.end() if bullet else 0), first + len(line.text), apart


def _starts_anew(lines: Sequence[_Line]) -> Iterator[bool]:
    """For each line of a paragraph, whether it starts a sentence."""
    # Where prose is wrapped, the next word would not have fitted. The slack is for fonts whose letters differ in width.
    width = max(len(re.sub(r"\S{30,}", "", line.text)) for line in lines)  # a web address runs over any margin
    full = [len(a.text) + 1 + len(b.text.split(maxsplit=1)[0]) > 0.75 * width for a, b in pairwise(lines)]
    notes = _are_notes(lines, all(full))
    items = _items(lines, full)
    apart = _headings_and_rows(lines)
    yield True
    for number, (line, after) in enumerate(pairwise(lines)):
        fields = _FIELD.match(line.text) and _FIELD.match(after.text)
        if items[number + 1] or apart[number] or apart[number + 1] or fields or (notes and len(lines) > 3):
            yield True
        elif _UNFINISHED.search(line.text[-8:]) and (full[number] or not _OPENER.match(after.text)):
            yield False
        elif full[number]:
            yield notes or (line.text[-1].isalnum() and bool(_OPENER.match(after.text)))
        else:
            yield notes or after.capital


def _are_notes(lines: Sequence[_Line], all_full: bool) -> bool:
    """Notes have a line for each item. They lack stops, and their lines are ragged or all start with a capital."""
    stops = [bool(_STOP.search(line.text)) or line.text[-1] in ".!?" for line in lines]
    if all(line.capital for line in lines):
        return not stops[-1] or (len(lines) > 3 and not any(stops[:-1]))
    return not any(stops) and not all_full and not any(_UNFINISHED.search(line.text[-8:]) for line in lines[:3])


def _headings_and_rows(lines: Sequence[_Line]) -> list[bool]:
    """Prose may hold a tab or a wide gap, so a table's row needs a neighbour with the same columns."""
    texts = [" " * line.indent + ("" if _BULLET.match(line.text) else line.text) for line in lines]
    alike = [False, *(_same_columns(a, b) for a, b in pairwise(texts)), False]
    return [
        any(alike[n : n + 2]) or bool(_HEADING.match(line.text)) or line.text[0] == "|" for n, line in enumerate(lines)
    ]


def _same_columns(one: str, other: str) -> bool:
    """Whether both lines are rows of a table: with tabs or bars, as CSV, or with wide gaps in the same places."""
    if any(mark in one.lstrip() and mark in other.lstrip() for mark in "\t|│"):
        return True
    marks = [len(re.findall(r",(?!\d{3}\b)|;", text)) for text in (one, other)]  # not those of 1,200
    if marks[0] == marks[1] > 1 and not re.search(r"[,;] ", one + other):
        return True
    gaps, below = ([gap.span() for gap in re.finditer(r"(?<=[^\s.!?]) {2,}", text)] for text in (one, other))
    if not gaps or len(gaps) != len(below):
        return False
    facing = list(zip(gaps, below, strict=True))
    # Justified prose has lines of one length with many words, whose narrow gaps can overlap by chance.
    if abs(len(one) - len(other)) < 2 and len(one.split()) > 4 and all(end - start < 5 for start, end in gaps):
        return len(gaps) > 2 and all(b == d for (_, b), (_, d) in facing)
    return all(a <= d and c <= b for (a, b), (c, d) in facing)


def _items(lines: Sequence[_Line], full: Sequence[bool]) -> list[bool]:
    """Wrapping can put a dash, a number or an initial first, so in mid-sentence a bullet needs another like it."""
    kinds = [_kind_of_bullet(line.text) for line in lines]
    items, listed = [], set()
    for number, (kind, following) in enumerate(pairwise([*kinds, None])):
        before = lines[number - 1].text[-8:] if number and full[number - 1] else "."  # the end of a wrapped line
        at_end = before[-1] in ".!?:" and not (kind in ("0.", "a.") and _SHORTENED.search(before))
        if kind and (at_end or kind == following or re.match(SYMBOL, kind)):
            listed.add(kind)
        items.append(kind in listed)
    return items


def _kind_of_bullet(text: str) -> str | None:
    """Such as `-`, `0.` or `a)`."""
    if not (bullet := _BULLET.match(text)):
        return None
    mark = re.sub(r"([-*+])+", r"\1", bullet[0].strip().lstrip("("))
    return re.sub(r"[a-zA-Z]+", "a", re.sub(r"[\d.]*\d", "0", mark))
