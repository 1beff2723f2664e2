"""Which line breaks end a sentence: those of paragraphs, lists, headings, tables and mail, but not of wrapped prose."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest

_BREAKS = r"\n\r\f\v\x85\u2028\u2029"
_LINE = re.compile(
    rf"(?P<indent>(?P<quotes>(?:[ \t]*>)*+)[^\S{_BREAKS}]*)(?P<text>[^{_BREAKS}]*)(?:\r\n|[{_BREAKS}]|\Z)"
)
# Bullets, arrows, ticks, emoji, and the private signs of word processors.
SYMBOL = "[•‣·→■-◿☀-➿⭐\uf0a7\uf0b7\U0001f300-\U0001faff]\ufe0f?"
_BULLET = re.compile(
    SYMBOL + r"\s*|-(?=[^\W\d])"
    r"|(?:[-*+]{1,3}|[–—o]|\(?(?:\d{1,3}(?:\.\d+)*|[a-zA-Z]|[ivx]{2,4}|[IVX]{2,4})[.)]|\[\d+\])\s+"
)
_HEADING = re.compile(r"#{1,6}\s|==.*==$|\|")  # or a row of a Markdown table
_FIELD = re.compile(  # the start of a line in a mail's header, a chat, a log or a chronology
    r"\[?(?:[A-Z][a-z]{2} +\d\d? )?\d\d?:\d\d|\[?\d{1,4}[-/.]\d\d?[-/.]\d\d|\d{4} ?[-–—:] |[\w-]+(?: [A-Z][\w-]*)?:\s"
)
_STOP = re.compile(r"[^\W\d][.!?]\W*?(?:\s|$)|[.!?]$")
_SHORTENED = re.compile(r"\b(?:[A-Z][a-z]{0,3}|p|pp|no)\.$")  # such as Dec. or Dr., before a number or an initial
_UNFINISHED = re.compile(
    r"(?:[,&(/–—-]|\b(?:a|an|the|of|to|and|or|but|with|by|for|from|at|in|on|as|that|than|said|(?:Mr|Mrs|Ms|Dr)\.))$"
)
# With a capital, and before a word without one, these are no part of a name.
_OPENER = re.compile(r"(?:The|An|This|These|There|It|He|She|We|They|In|On|At|After|Before|When|Then)\s+[a-z]")


@dataclass
class _Line:
    start: int
    depth: int  # of quotation, in mail
    indent: int
    text: str  # without quote marks and white space at its ends
    wrapped: bool = False  # it is so long that the next word would not have fitted

    @property
    def capital(self) -> bool:
        first = next(filter(str.isalnum, self.text))
        return first.isupper() or first.isdigit()


def lines_of(text: str) -> Iterator[tuple[int, int, int, bool]]:
    """For each line with words: where it starts, where its words start and end, and whether a sentence starts there.

    A line's words leave out its quote marks and its bullet or number.
    """
    lines = [
        _Line(found.start(), found["quotes"].count(">"), len(found["indent"]), found["text"].rstrip())
        for found in _LINE.finditer(text)
    ]
    # A paragraph ends at a line without words, such as a blank one or a rule, and where the depth changes.
    for (has_words, _), group in groupby(lines, lambda line: (any(map(str.isalnum, line.text)), line.depth)):
        if has_words:
            paragraph = list(group)
            for line, apart in zip(paragraph, _starts_sentence(paragraph), strict=True):
                first = line.start + line.indent
                bullet = _BULLET.match(line.text) if apart else None
                opening = line.start if line.depth else first
                yield opening, first + (bullet.end() if bullet else 0), first + len(line.text), apart


def _starts_sentence(lines: list[_Line]) -> Iterator[bool]:
    """For each line of a paragraph, whether it starts a sentence."""
    width = max(len(re.sub(r"\S{30,}", "", line.text)) for line in lines)  # a web address runs over any margin
    for above, line in pairwise(lines):
        # The slack is for fonts whose letters differ in width.
        above.wrapped = len(f"{above.text} {line.text.split()[0]}") > 0.75 * width
    notes, items, alone = _are_notes(lines), _list_items(lines), _headings_and_rows(lines)

    yield True
    for number, (above, line) in enumerate(pairwise(lines), start=1):
        are_fields = _FIELD.match(above.text) and _FIELD.match(line.text)
        has_opener = bool(_OPENER.match(line.text))
        if items[number] or alone[number - 1] or alone[number] or are_fields or (notes and len(lines) > 3):
            yield True
        elif _UNFINISHED.search(above.text) and (above.wrapped or not has_opener):
            yield False
        elif above.wrapped:  # or a title as wide as its text
            yield notes or (above.text[-1].isalnum() and has_opener)
        else:
            yield notes or line.capital


def _are_notes(lines: list[_Line]) -> bool:
    """Notes have a line for each item. They lack stops, and their lines are ragged or all start with a capital."""
    stops = [_STOP.search(line.text) for line in lines]
    if all(line.capital for line in lines):
        return not stops[-1] or (len(lines) > 3 and not any(stops[:-1]))
    ragged = not all(line.wrapped for line in lines[:-1])
    return ragged and not any(stops) and not any(_UNFINISHED.search(line.text) for line in lines[:3])


def _headings_and_rows(lines: list[_Line]) -> list[bool]:
    """Whether each line stands alone. Prose may hold a tab or a wide gap, so a row needs a neighbour like it."""
    alone = [bool(_HEADING.match(line.text)) for line in lines]
    texts = [" " * line.indent + ("" if _BULLET.match(line.text) else line.text) for line in lines]
    for number, (upper, lower) in enumerate(pairwise(texts)):
        if _same_columns(upper, lower):
            alone[number] = alone[number + 1] = True
    return alone


def _same_columns(one: str, other: str) -> bool:
    """Whether both lines are rows of a table: with tabs or bars, as CSV, or with wide gaps in the same places."""
    if any(mark in one.lstrip() and mark in other.lstrip() for mark in "\t|│"):
        return True
    commas, commas_below = (len(re.findall(r",(?!\d{3}\b)|;", text)) for text in (one, other))  # not those of 1,200
    if commas == commas_below > 1 and not re.search(r"[,;] ", one + other):
        return True
    gaps, gaps_below = (list(re.finditer(r"(?<=[^\s.!?]) {2,}", text)) for text in (one, other))
    if not gaps or len(gaps) != len(gaps_below):
        return False
    facing = zip(gaps, gaps_below, strict=True)
    # Justified prose has lines of one length with many words, whose narrow gaps can overlap by chance.
    if abs(len(one) - len(other)) < 2 and len(one.split()) > 4 and all(len(gap[0]) < 5 for gap in gaps):
        return len(gaps) > 2 and all(gap.end() == below.end() for gap, below in facing)
    return all(gap.start() <= below.end() and below.start() <= gap.end() for gap, below in facing)


def _list_items(lines: list[_Line]) -> list[bool]:
    """For each line, whether it starts an item of a list.

    Wrapping can put a dash, a number or an initial first, so in mid-sentence a bullet needs another like it.
    """
    kinds = [_kind_of_bullet(line.text) for line in lines]
    items, listed, before = [], set(), "."
    for line, kind, next_kind in zip_longest(lines, kinds, kinds[1:]):
        after_stop = before[-1] in ".!?:" and not (kind in ("0.", "a.") and _SHORTENED.search(before))
        if kind and (after_stop or kind == next_kind or re.match(SYMBOL, kind)):
            listed.add(kind)
        items.append(kind in listed)
        before = line.text if line.wrapped else "."  # a short line ends as a stop does
    return items


def _kind_of_bullet(text: str) -> str | None:
    """Such as `-`, `0.` or `a)`."""
    if not (bullet := _BULLET.match(text)):
        return None
    mark = re.sub(r"([-*+])+", r"\1", bullet[0].strip().lstrip("("))
    return re.sub(r"[a-zA-Z]+", "a", re.sub(r"[\d.]*\d", "0", mark))
