"""Notice events whose offsets miss their words, and guess why."""

import re
from collections.abc import Callable, Iterable

from etre_core.data.documents import Event, Found
from etre_core.errors import InputError
from etre_core.support.progress import say


def _in_units(encoding: str, size: int) -> Callable[[str, int], int]:
    return lambda text, offset: len(text.encode(encoding)[: size * offset].decode(encoding, "ignore"))


def _with_crlf(text: str, offset: int) -> int:
    return offset + re.sub("\r\n", "\0", text)[:offset].count("\0")


def _without_crlf(text: str, offset: int) -> int:
    return offset - text.replace("\n", "\0\n")[:offset].count("\0")


_SHIFTS = {
    "the end seems to be included, and it must be excluded": (0, 1),
    "the offsets seem to count from 1, and they must count from 0": (-1, -1),
    "the offsets seem to count from 1 with the end included, and they must count from 0 without it": (-1, 0),
}
_RECOUNTS = {
    "the offsets seem to count bytes, and they must count characters": _in_units("utf-8", 1),
    "the offsets seem to count UTF-16 units, and they must count characters": _in_units("utf-16-le", 2),
    "the offsets seem to count a CRLF line end as one character, and it is two": _with_crlf,
    "the offsets seem to count CRLF line ends, which the text no longer has": _without_crlf,
}


def likely_cause(text: str, start: int, end: int, words: str | None = None) -> str | None:
    """The miscount whose undoing gives these words, or whole words if they are unknown."""
    spans = {cause: (start + left, end + right) for cause, (left, right) in _SHIFTS.items()}
    spans |= {cause: (recount(text, start), recount(text, end)) for cause, recount in _RECOUNTS.items()}
    for cause, (left, right) in spans.items():
        found = text[left:right] if left >= 0 and right <= len(text) else ""
        if found == words if words else found[:1].isalnum() and found[-1].isalnum() and not _cuts(text, left, right):
            return cause
    return None


def check_offsets(found: Iterable[Found], *, refuse: bool) -> None:
    """Report events that cut a word, or miss the words of their own key `text`.

    A part of a word may be meant. So with `refuse` it is an error only if a miscount explains it, and either
    the event has its words or most events are affected.
    """
    events = [(one.place, one.document.text, event) for one in found for event in one.document.events]
    suspects = [(place, text, event) for place, text, event in events if _is_suspect(text, event)]
    if not suspects:
        return
    causes = [(*one, likely_cause(one[1], one[2].start, one[2].end, _words(one[2]))) for one in suspects[:20]]
    place, text, event, cause = next((one for one in causes if one[3]), causes[0])
    words, whole = _words(event), re.finditer(r"\w+", text)
    around = " ".join(word.group() for word in whole if word.start() < event.end and event.start < word.end())
    message = (
        f"{place}, event {event.id!r}: {event.start} to {event.end} covers {text[event.start : event.end]!r:.60}, "
        + (f"not {words!r:.60}" if words else f"a part of {around!r:.60}")
        + (f"; {cause}" if cause else "")
        + f" ({len(suspects)} of {len(events)} events miss their words)"
    )
    if refuse and cause and (words or 2 * len(suspects) > len(events) > 1):
        raise InputError(message)
    say(message)


def _words(event: Event) -> str | None:
    words = (event.model_extra or {}).get("text")
    return words if isinstance(words, str) else None


def _is_suspect(text: str, event: Event) -> bool:
    if words := _words(event):
        return words.casefold().split() != text[event.start : event.end].casefold().split()
    return _cuts(text, event.start, event.end)


def _cuts(text: str, start: int, end: int) -> bool:
    """Only letters with a case count, since Chinese and its like have no spaces between words."""
    edges = (text[offset - 1 : offset + 1] for offset in (start, end) if 0 < offset < len(text))
    return any(all(letter.lower() != letter.upper() for letter in edge) for edge in edges)
