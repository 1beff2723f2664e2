"""Notice events whose offsets miss their words, and guess why."""

import re
from collections.abc import Iterable

from etre_core.data.documents import Event, Found
from etre_core.errors import InputError
from etre_core.support.progress import say


def likely_cause(text: str, start: int, end: int, words: str) -> str | None:
    """The miscount whose undoing gives these words, or whole words if they are unknown."""
    span = start, end
    corrected = {
        "the end seems to be included, and it must be excluded": [start, end + 1],
        "the offsets seem to count from 1, and they must count from 0": [start - 1, end - 1],
        "the offsets seem to count from 1 with the end included, and they must count from 0 without it": [
            start - 1,
            end,
        ],
        "the offsets seem to count bytes, and they must count characters": [
            len(text.encode()[:offset].decode(errors="ignore")) for offset in span
        ],
        "the offsets seem to count UTF-16 units, and they must count characters": [
            len(text.encode("utf-16-le")[: 2 * offset].decode("utf-16-le", "ignore")) for offset in span
        ],
        "the offsets seem to count a CRLF line end as one character, and it is two": [
            offset + text.replace("\r\n", "\0")[:offset].count("\0") for offset in span
        ],
        "the offsets seem to count CRLF line ends, which the text no longer has": [
            offset - text.replace("\n", "\0\n")[:offset].count("\0") for offset in span
        ],
    }
    for cause, (left, right) in corrected.items():
        found = text[left:right] if left >= 0 and right <= len(text) else ""
        is_whole = found[:1].isalnum() and found[-1].isalnum() and not _cuts(text, left, right)
        if (words and found == words) or (not words and is_whole):
            return cause
    return None


def check_offsets(found: Iterable[Found], *, refuse: bool) -> None:
    """Report events that cut a word, or miss the words of their own key `text`.

    A part of a word may be meant. So with `refuse` it is an error only if a miscount explains it, and either
    the event has its words or most events are affected.
    """
    events = [(place, document.text, event) for place, document, _ in found for event in document.events]
    suspects = [(place, text, event) for place, text, event in events if _is_suspect(text, event)]
    if not suspects:
        return
    causes = [likely_cause(text, event.start, event.end, _words(event)) for _, text, event in suspects[:20]]
    cause = next(filter(None, causes), None)
    place, text, event = suspects[causes.index(cause)]  # the first that a miscount explains, or else the very first
    start, end, words = event.start, event.end, _words(event)
    around = " ".join(word[0] for word in re.finditer(r"\w+", text) if word.start() < end and start < word.end())
    message = (
        f"{place}, event {event.id!r}: {start} to {end} covers {text[start:end]!r:.60}, "
        + (f"not {words!r:.60}" if words else f"a part of {around!r:.60}")
        + (f"; {cause}" if cause else "")
        + f" ({len(suspects)} of {len(events)} events miss their words)"
    )
    if refuse and cause and (words or 2 * len(suspects) > len(events) > 1):
        raise InputError(message)
    say(message)


def _words(event: Event) -> str:
    words = getattr(event, "text", "")
    return words if isinstance(words, str) else ""


def _is_suspect(text: str, event: Event) -> bool:
    if words := _words(event):
        return words.casefold().split() != text[event.start : event.end].casefold().split()
    return _cuts(text, event.start, event.end)


def _cuts(text: str, start: int, end: int) -> bool:
    """Only letters with a case count, since Chinese and its like have no spaces between words."""
    edges = (text[offset - 1 : offset + 1] for offset in (start, end) if 0 < offset < len(text))
    return any(all(letter.lower() != letter.upper() for letter in edge) for edge in edges)
