"""Read another system's predictions, and tie each to the gold events that it speaks of."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from etre_core.data.documents import Document, checked
from etre_core.data.formats.maven import is_maven, read_maven
from etre_core.data.formats.readers import SUFFIXES, json_lines, read_file, report_unread, without_brat_texts
from etre_core.data.formats.spreadsheet import Row, offset_in, rows_of
from etre_core.errors import InputError, OtherFormat
from etre_core.relations import standard
from etre_core.support.files import files_in, read_bytes

Key = tuple[str, str, str]  # the gold ids of a document, a source and a target


class _Loose(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, from_attributes=True)


class _Event(_Loose):
    id: str
    start: int | None = None
    end: int | None = None
    text: Any = None


class _Link(_Loose):
    source: str
    target: str
    label: Any = None


class _Document(_Loose):
    """Unlike a Document, it needs no text or events, and one bad link does not spoil the others."""

    id: str
    text: str | None = None
    events: list[_Event] | None = None
    relations: list[Any] | None = None


@dataclass(frozen=True)
class Answer:
    place: str
    key: Key
    label: str | None


@dataclass(frozen=True)
class Stray:
    """An answer about a document or an event that the gold file lacks. It may explain why a pair has none."""

    place: str
    about: str


Item = Answer | Stray | InputError


class _Gold:
    """The gold documents, by what a prediction may know of them."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.by_id = {document.id: document for document in documents}
        self.by_text, self.by_whole = defaultdict[str, list[Document]](list), defaultdict[str, list[Document]](list)
        for document in documents:
            self.by_text[document.text.rstrip()].append(document)  # a file's last line end moves no offset
            self.by_whole[document.whole].append(document)

    def documents(self, name: str, text: str | None, place: str) -> list[Document]:
        """Those with this text, or without one those of this name. A name whose text differs is refused."""
        named = self.by_whole.get(name) or ([self.by_id[name]] if name in self.by_id else [])
        if text is None:
            return named
        same = self.by_text.get(text.rstrip(), [])
        if same or not named:
            return [document for document in same if name in (document.id, document.whole)] or same
        at = len(os.path.commonprefix([text, named[0].text]))
        raise InputError(
            f"{place}: the text of document {name!r} differs from the gold one at character {at}: "
            f"{text[at : at + 20]!r} against {named[0].text[at : at + 20]!r}"
        )


def read_answers(path: Path, documents: Sequence[Document]) -> Iterator[Item]:
    """An entry that cannot be read gives an error, and the others follow."""
    gold, files = _Gold(documents), without_brat_texts(files_in(path))
    readable = [file for file in files if file.suffix.lower() in SUFFIXES or file == path]
    report_unread(path, [file for file in files if file not in readable], "files of other formats")
    for file in readable:
        try:
            yield from _of_file(file, gold)
        except OtherFormat as error:
            if len(readable) == 1:
                raise
            yield error


def _of_file(file: Path, gold: _Gold) -> Iterator[Item]:
    if file.suffix.lower() in (".csv", ".tsv"):
        for row in rows_of(file, ("source", "target", "label")):
            yield from [row] if isinstance(row, InputError) else _of_row(f"{file}, line {row[0]}", row[1], gold)
    elif file.suffix.lower() in (".tml", ".xml", ".ann"):
        for found in read_file(file, file.stem, Counter(), labelled=False):
            yield from [found] if isinstance(found, InputError) else _of_document(found.place, found.document, gold)
    else:
        for line in json_lines(read_bytes(file), str(file)):
            yield from [line] if isinstance(line, InputError) else _of_line(*line, gold)


def _of_line(place: str, values: dict[str, Any], gold: _Gold) -> Iterator[Item]:
    if "relations" not in values and {"source", "target"} <= values.keys():  # a row of the CSV, as JSON
        row = {"label": ""} | {name: str(cell) for name, cell in values.items() if cell is not None}
        return _of_row(place, {"document": "", "source": "", "target": ""} | row, gold)
    return _of_document(place, read_maven(values, place, Counter()) if is_maven(values) else values, gold)


def _of_document(place: str, values: object, gold: _Gold) -> Iterator[Item]:
    try:
        predicted = checked(_Document, values, place)
    except InputError as error:
        yield error
        return
    events = predicted.events or []
    spans = {event.id: (event.start, event.end) for event in events}
    # Beside a text, or with an offset or words of its own, an event's id need not be the gold one's.
    if any(None in span for span in spans.values()):
        if predicted.text or any(event.start is not None or event.text for event in events):
            yield InputError(f"{place}: each of its events needs a start and an end; or leave out `events`")
            return
        spans = {}
    if twice := [name for name, count in Counter(event.id for event in events).items() if count > 1]:
        yield InputError(f"{place}: the event id {twice[0]!r} is used twice")
        return
    links = []
    for number, link in enumerate(predicted.relations or (), start=1):
        try:
            links.append(checked(_Link, link, f"{place}, relation {number}"))
        except InputError as error:
            yield error
    documents = gold.documents(predicted.id, predicted.text or None, place)
    # Where the name leaves a choice, the very id decides. Among copies of a text under other names, nothing does.
    documents = [d for d in documents if d.id == predicted.id] or documents
    if len(documents) != 1:
        yield Stray(place, f"the document {predicted.id!r}")
        return
    [document], at = documents, defaultdict[object, list[str]](list)
    for event in document.events:
        at[event.start, event.end].append(event.id)
    # Ids count only where there are no offsets, or to tell apart gold events with the same words.
    meant = {name: [name] if name in at[span] else at[span] for name, span in spans.items()}
    meant = meant or {event.id: [event.id] for event in document.events}
    for link in links:
        for end in (end for end in (link.source, link.target) if not meant.get(end)):
            yield Stray(place, "the event at {} to {}".format(*spans[end]) if end in spans else f"the event {end!r}")
        for source, target in product(meant.get(link.source, ()), meant.get(link.target, ())):
            yield Answer(place, (document.id, source, target), _label(link.label))


def _of_row(place: str, row: Row, gold: _Gold) -> Iterator[Item]:
    if "document" not in row and "text" not in row:
        raise OtherFormat(place, "there is no column 'document'; the header must name document, source, target, label")
    keys, name = list[Key](), row.get("document", "")
    documents = gold.documents(name if name in gold.by_id else _whole(name), row.get("text") or None, place)
    try:
        for document in documents:
            ends = product(_meant(document, row, "source"), _meant(document, row, "target"))
            keys += [(document.id, source, target) for source, target in ends]
    except InputError as error:
        yield InputError(f"{place}: {error}")
        return
    keys = [key for key in keys if key == (row.get("document"), row["source"], row["target"])] or keys
    if len(keys) > 1:  # words may occur twice, and still make one gold pair
        linked = {(d.id, frozenset((link.source, link.target))) for d in documents for link in d.relations}
        keys = [key for key in keys if (key[0], frozenset(key[1:])) in linked]
    if len(keys) > 1:
        advice = "give the events' ids, or the columns text, source_start and target_start"
        yield InputError(f"{place}: {row['source']!r} and {row['target']!r} fit {len(keys)} gold pairs; {advice}")
    elif keys:
        yield Answer(place, keys[0], _label(row["label"]))
    else:
        yield Stray(
            place, f"the pair {row['source']!r} to {row['target']!r}" if documents else f"the document {name!r}"
        )


def _meant(document: Document, row: Row, side: str) -> list[str]:
    """The gold events that a cell names, by id or by their words."""
    named = [event for event in document.events if event.id in (row[side], _whole(row[side]))]
    named = named or [event for event in document.events if document.text[event.start : event.end] == row[side]]
    return [event.id for event in named if offset_in(row, side) in (None, event.start)]


def _whole(cell: str) -> str:
    """A spreadsheet may write the id 3 as 3.0."""
    return re.sub(r"^(\d+)\.0+$", r"\1", cell)


def _label(given: object) -> str | None:
    return None if given is None else standard(str(given)) or None
