"""Which line breaks end a sentence: those of paragraphs, lists, headings, tables and mail, but not of wrapped prose."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

__all__: list[str] = []

_LINE = re.compile(r"(?P<quotes>(?:[ \t]*>)*+)(?P<rest>[^\n\r\f\v\x85\u2028\u2029]*)(?:\r\n|.|\Z)", re.DOTALL)
_SYMBOLS = "•‣◦▪▫■□●○►▶➢➤→✓✔☐☑·\uf0b7\uf0a7"  # the last two are a word processor's bullets
_BULLET = re.compile(
    f"[{_SYMBOLS}]" r"\s*|(?:[-*+–—]|\(?(?:\d{1,3}(?:\.\d+)*|[a-zA-Z]|[ivx]{2,4}|[IVX]{2,4})[.)]|\[\d+\])\s+"
)
_APART = re.compile(r"#{1,6}\s|\||.*?\S(?: *+\t| {3}| \| )")  # a Markdown heading, or a table's row
_FIELD = re.compile(r"\[?\d{1,2}:\d\d|\[?\d{4}-\d\d-\d\d|[A-Z][\w-]*(?: [A-Z][\w-]*)?:\s")  # of a mail, a chat or a log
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
                first, bullet = line.start + line.indent, _BULLET.match(line.text) if apart else None
                opening = line.start if line.depth else first
                yield opening, first + (bullet.end() if bullet else 0), first + len(line.text), apart


def _starts_anew(lines: Sequence[_Line]) -> Iterator[bool]:
    # Where prose is wrapped, the next word would not have fitted. The slack is for fonts whose letters differ in width.
    width = max((len(line.text) for line in lines if " " in line.text), default=0)
    full = [len(a.text) + 1 + len(b.text.split(maxsplit=1)[0]) > 0.75 * width for a, b in pairwise(lines)]
    # Notes with a line for each item: there are no stops, and the lines are ragged or all start with a capital.
    notes = not _STOP.search(lines[-1].text) and (
        all(line.capital for line in lines) or (not all(full) and not any(_STOP.search(line.text) for line in lines))
    )
    items = _items(lines, full)
    yield True
    for (line, after), is_full, is_item in zip(pairwise(lines), full, items[1:], strict=True):
        if is_item or _stands_apart(line) or _stands_apart(after):
            yield True
        elif _UNFINISHED.search(line.text[-8:]) and (is_full or not _OPENER.match(after.text)):
            yield False
        elif notes or (_FIELD.match(line.text) and _FIELD.match(after.text)):
            yield True
        else:
            yield line.text[-1].isalnum() and bool(_OPENER.match(after.text)) if is_full else after.capital


def _items(lines: Sequence[_Line], full: Sequence[bool]) -> list[bool]:
    """Wrapping can put a dash, a number or an initial first, so in mid-sentence a bullet needs another like it."""
    kinds = [_kind_of_bullet(line.text) for line in lines]
    items, listed = [], set()
    for number, (kind, following) in enumerate(pairwise([*kinds, None])):
        before = lines[number - 1].text[-8:] if number and full[number - 1] else "."  # the end of a wrapped line
        at_end = before[-1] in ".!?:" and not (kind in ("0.", "a.") and _SHORTENED.search(before))
        if kind and (at_end or kind == following or kind in _SYMBOLS):
            listed.add(kind)
        items.append(kind in listed)
    return items


def _stands_apart(line: _Line) -> bool:
    bullet = _BULLET.match(line.text)
    return bool(_APART.match(line.text, bullet.end() if bullet else 0))


def _kind_of_bullet(text: str) -> str | None:
    """Such as `-`, `0.` or `a)`."""
    bullet = _BULLET.match(text)
    return bullet and re.sub(r"[a-zA-Z]+", "a", re.sub(r"[\d.]*\d", "0", bullet.group().strip().lstrip("(")))
