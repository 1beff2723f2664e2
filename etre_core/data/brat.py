"""Read brat's standoff format: the text in `name.txt`, and its spans and links in `name.ann`."""

import re
from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from etre_core.data.documents import Document, Relation, checked
from etre_core.data.links import fitting, merged
from etre_core.data.offsets import likely_cause
from etre_core.errors import InputError
from etre_core.files import read_text

__all__: list[str] = []

_SPAN = re.compile(r"(T\S+)\s+(\S+) +(\d+ +\d+(?:;\d+ +\d+)*)(?:\s+(.*))?")
_EVENT = re.compile(r"(E\S+)\s+\S+:(\S+).*")
_LINK = re.compile(r"R\S+\s+(\S+)\s+(\S+):(\S+)\s+(\S+):(\S+)")
_EQUIVALENCE = re.compile(r"\*\s+(\S+)\s+(.+)")
_OTHER = re.compile(r"(?:[AMN]\d|#).*|")  # attributes, references, notes and blank lines
_TIME = re.compile(r"timex.*|(?:doc|section)?_?(?:time|date)|dct|duration", re.IGNORECASE)


class _Span(NamedTuple):
    place: str
    kind: str
    parts: list[tuple[int, int]]
    words: str

    def fits(self, text: str) -> bool:
        return not self.words or " ".join(text[start:end] for start, end in self.parts).split() == self.words.split()


def read_brat(path: Path, name: str, skipped: Counter[str]) -> Document:
    """Events are the triggers of E lines, and the spans of a type that is named so or has a temporal link."""
    spans, triggers, links = _parse(path)
    text = _text_of(path, list(spans.values()))
    relations = []
    for kind, *ends in links:
        source, target = (triggers.get(end, end) for end in ends)
        if not {source, target} <= spans.keys():
            skipped["links to an unknown id"] += 1
        elif any(_TIME.fullmatch(spans[end].kind) for end in (source, target)):
            skipped["links to times"] += 1
        elif label := fitting(kind, skipped):
            relations.append(Relation(source=source, target=target, label=label))
    linked = {*triggers.values(), *(end for link in relations for end in (link.source, link.target))}
    kinds = {span.kind for key, span in spans.items() if key in linked or "event" in span.kind.lower()}
    skipped.update(f"spans of the type {span.kind}" for span in spans.values() if span.kind not in kinds)
    events = [  # one in several parts reaches from the first to the last
        {"id": key, "start": min(span.parts)[0], "end": max(span.parts)[1]}
        for key, span in spans.items()
        if span.kind in kinds
    ]
    values = {"id": name, "text": text, "events": events, "relations": merged(relations, skipped)}
    return checked(Document, values, str(path))


def _parse(path: Path) -> tuple[dict[str, _Span], dict[str, str], list[tuple[str, str, str]]]:
    spans, triggers, links = dict[str, _Span](), dict[str, str](), list[tuple[str, str, str]]()
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", read_text(path))), start=1):
        place = f"{path}, line {number}"
        if (key := line.split()[0] if line else "") in spans or key in triggers:
            raise InputError(f"{place}: the id {key!r} is used twice")
        if found := _SPAN.fullmatch(line):
            parts = [(int(start), int(end)) for start, end in map(str.split, found[3].split(";"))]
            spans[found[1]] = _Span(place, found[2], parts, found[4] or "")
        elif found := _EVENT.fullmatch(line):
            triggers[found[1]] = found[2]
        elif found := _LINK.fullmatch(line):
            backwards = (found[2].lower(), found[4].lower()) == ("arg2", "arg1")
            links.append((found[1], found[5], found[3]) if backwards else (found[1], found[3], found[5]))
        elif found := _EQUIVALENCE.fullmatch(line):
            links += [(found[1], *ends) for ends in combinations(found[2].split(), 2)]
        elif not _OTHER.fullmatch(line):
            raise InputError(f"{place}: {line!r:.60} is no span, event or relation of brat's")
    return spans, triggers, links


def _text_of(path: Path, spans: list[_Span]) -> str:
    text = read_text(path.with_suffix(".txt"))
    # Git and editors change line ends after the offsets are counted. The spans' words show which were counted.
    for version in (text, text.replace("\r\n", "\n"), text.replace("\n", "\r\n")):
        if all(span.fits(version) for span in spans):
            return version
    span = next(span for span in spans if not span.fits(text))
    start, end = span.parts[0]
    cause = likely_cause(text, start, end, span.words) or f"{path.stem}.txt may have been edited since"
    raise InputError(f"{span.place}: {start} to {end} covers {text[start:end]!r:.60}, not {span.words!r:.60}; {cause}")
