"""Read brat's standoff format: the text in `name.txt`, and its spans and links in `name.ann`."""

import re
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from etre_core.data.documents import Document, Event, Link, build_document
from etre_core.data.formats.links import OF_TIMEML, Skipped, merged, our_label
from etre_core.data.formats.offsets import likely_cause
from etre_core.errors import InputError
from etre_core.relations import standard
from etre_core.support.files import read_text

_SPAN = re.compile(r"T\S+\s+(\S+) +(\d+ +\d+(?:;\d+ +\d+)*)(?:\s+(.*))?")
_EVENT = re.compile(r"E\S+\s+\S+:(\S+)(.*)")
_LINK = re.compile(r"R\S+\s+(\S+)\s+\S+:(\S+)\s+(\S+):(\S+)")
_EQUIVALENCE = re.compile(r"\*\s+(\S+)\s+(.+)")
_OTHER = re.compile(r"(?:[AMN]\d|#).*|")  # attributes, references, notes and blank lines
_TIME = re.compile(r"(?!.*event)(?:(?:doc|section)?_?(?:time|date)|temporal_?expr|duration|dct).*", re.IGNORECASE)


class _Span(NamedTuple):
    place: str
    kind: str
    parts: list[tuple[int, int]]
    words: str

    def as_event(self, name: str, offset: int = 0) -> Event:
        """A span in several parts reaches from the first to the last. `offset` is where its document starts."""
        return Event(id=name, start=min(self.parts)[0] - offset, end=max(self.parts)[1] - offset)

    def fits(self, text: str) -> bool:
        return not self.words or " ".join(text[start:end] for start, end in self.parts).split() == self.words.split()


def read_brat(path: Path, name: str, skipped: Skipped) -> Document:
    """Events are the triggers of E lines, and the spans of a type that is named so or has a temporal link."""
    spans, triggers, links = parse_annotations(path, skipped)
    text = _text_of(path, list(spans.values()))
    links = [(triggers.get(source, source), triggers.get(target, target), kind) for source, target, kind in links]
    times = {key for key, span in spans.items() if _TIME.fullmatch(span.kind)}
    # People and places are identical too, so that label alone makes nothing an event.
    temporal = OF_TIMEML.keys() - {"IDENTITY"}
    linked = {end for *ends, kind in links if standard(kind) in temporal for end in ends}
    surely_events = linked.union(triggers.values()) - times
    kinds = {span.kind for key, span in spans.items() if key in surely_events or "event" in span.kind.lower()}
    relations = []
    for source, target, kind in links:
        if not {source, target} <= spans.keys():
            skipped["links to an unknown id"] += 1
        elif {source, target} & times:
            skipped["links to times"] += 1
        elif label := our_label(kind, skipped):
            if {spans[source].kind, spans[target].kind} <= kinds:
                relations.append((source, target, label))
            else:
                skipped["links between spans that are no events"] += 1
    skipped.update(f"spans of the type {span.kind}" for span in spans.values() if span.kind not in kinds)
    events = [span.as_event(key) for key, span in spans.items() if span.kind in kinds]
    return build_document(name, text, events, merged(relations, skipped), str(path))


def parse_annotations(path: Path, skipped: Skipped) -> tuple[dict[str, _Span], dict[str, str], list[Link]]:
    """The spans by their id, the span of each E line, and the links."""
    spans, triggers, links = {}, {}, []
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", read_text(path))), start=1):
        place = f"{path}, line {number}"
        key = line.split()[0] if line else ""
        if key in spans or key in triggers:
            raise InputError(f"{place}: the id {key!r} is used twice")
        if found := _SPAN.fullmatch(line):
            kind, offsets, words = found.groups("")
            parts = [(int(start), int(end)) for start, end in map(str.split, offsets.split(";"))]
            spans[key] = _Span(place, kind, parts, words)
        elif found := _EVENT.fullmatch(line):
            triggers[key], arguments = found.groups()
            skipped.update(f"event arguments {argument.partition(':')[0]}" for argument in arguments.split())
        elif found := _LINK.fullmatch(line):
            kind, first, role, second = found.groups()
            links.append((second, first, kind) if role.lower() in ("arg1", "source", "from") else (first, second, kind))
        elif found := _EQUIVALENCE.fullmatch(line):
            kind, members = found.groups()
            links += [(*ends, kind) for ends in combinations(members.split(), 2)]
        elif not _OTHER.fullmatch(line):
            raise InputError(f"{place}: {line!r:.60} is no span, event or relation of brat's")
    return spans, triggers, links


def _text_of(path: Path, spans: list[_Span]) -> str:
    text = read_text(path.with_suffix(".txt"))
    # Git and editors change line ends and the BOM later. The spans' words show which version the offsets count.
    for version in (text, text.replace("\r\n", "\n"), text.replace("\n", "\r\n"), "\ufeff" + text):
        if all(span.fits(version) for span in spans):
            return version
    span = next(span for span in spans if not span.fits(text))
    start, end = span.parts[0]
    cause = likely_cause(text, start, end, span.words) or f"{path.stem}.txt may have been edited since"
    raise InputError(f"{span.place}: {start} to {end} covers {text[start:end]!r:.60}, not {span.words!r:.60}; {cause}")
