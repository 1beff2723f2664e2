"""Read another system's predictions, and tie each to the gold events that it speaks of."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from etre_core.data.documents import Document, checked
from etre_core.data.formats.maven import is_maven, read_maven
from etre_core.data.formats.readers import (
    SUFFIXES,
    json_lines,
    json_object,
    read_file,
    report_unread,
    without_brat_texts,
)
from etre_core.data.formats.spreadsheet import Row, offset_in, rows_of
from etre_core.errors import InputError, OtherFormat
from etre_core.relations import standard
from etre_core.support.files import files_in, read_bytes

Key = tuple[str, str, str]  # the gold ids of a document, a source and a target


class _Loose(BaseModel, coerce_numbers_to_str=True, from_attributes=True):
    """Unknown keys are ignored."""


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


class Answers:
    """What a file or a folder of predictions says about the gold documents. A bad entry does not stop the reading."""

    def __init__(self, path: Path, gold: Sequence[Document]) -> None:
        self.labels: dict[Key, dict[str, str]] = defaultdict(dict)  # each pair's labels, with the place of each
        self.faults: list[str | InputError] = []  # what could not be read
        self.strays: list[str] = []  # answers about what the gold documents lack. They may explain a missing answer.
        self._by_text, passages = defaultdict(list), defaultdict(list)
        for document in gold:
            self._by_text[document.text.rstrip()].append(document)  # a file's last line end moves no offset
            passages[document.whole].append(document)
        self._by_name = {document.id: [document] for document in gold} | passages

        files = without_brat_texts(files_in(path))
        readable = [file for file in files if file.suffix.lower() in SUFFIXES or file == path]
        report_unread(path, [file for file in files if file not in readable], "files of other formats")
        for file in readable:
            try:
                self._read_file(file)
            except OtherFormat as error:
                if len(readable) == 1:
                    raise
                self.faults.append(error)

    def _read_file(self, file: Path) -> None:
        suffix = file.suffix.lower()
        if suffix in (".csv", ".tsv"):
            for number, row in rows_of(file, ("source", "target", "label"), self.faults.append):
                self._read_row(f"{file}, line {number}", row)
        elif suffix in (".tml", ".xml", ".ann"):
            [found] = read_file(file, file.stem, Counter(), labelled=False)
            if isinstance(found, InputError):
                self.faults.append(found)
            else:
                self._read_document(found.place, found.document)
        else:
            for place, line in json_lines(read_bytes(file), str(file)):
                try:
                    values = json_object(line, place)
                except InputError as error:
                    self.faults.append(error)
                    continue
                if "relations" not in values and "source" in values and "target" in values:  # a row of the CSV
                    cells = {name: str(cell) for name, cell in values.items() if cell is not None}
                    self._read_row(place, dict.fromkeys(("document", "source", "target", "label"), "") | cells)
                else:
                    self._read_document(place, read_maven(values, place, Counter()) if is_maven(values) else values)

    def _read_document(self, place: str, values: object) -> None:
        try:
            predicted = checked(_Document, values, place)
            spans = _spans_of(predicted, place)
        except InputError as error:
            self.faults.append(error)
            return
        links = []
        for number, link in enumerate(predicted.relations or (), start=1):
            try:
                links.append(checked(_Link, link, f"{place}, relation {number}"))
            except InputError as error:
                self.faults.append(error)
        documents = self._gold_documents(predicted.id, predicted.text, place)
        # Where the name leaves a choice, the very id decides. Among copies of a text under other names, nothing does.
        documents = [d for d in documents if d.id == predicted.id] or documents
        if len(documents) != 1:
            self.strays.append(f"{place} is about the document {predicted.id!r}")
            return
        [document], ids_at = documents, defaultdict(list)
        for event in document.events:
            ids_at[event.start, event.end].append(event.id)
        # Ids count only where there are no offsets, or to tell apart gold events with the same words.
        meant = {name: [name] if name in ids_at[span] else ids_at[span] for name, span in spans.items()}
        meant = meant or {event.id: [event.id] for event in document.events}
        for link in links:
            for name in (link.source, link.target):
                if not meant.get(name):
                    which = "at {} to {}".format(*spans[name]) if name in spans else repr(name)
                    self.strays.append(f"{place} is about the event {which}")
            for source, target in product(meant.get(link.source, ()), meant.get(link.target, ())):
                self._add((document.id, source, target), link.label, place)

    def _read_row(self, place: str, row: Row) -> None:
        if "document" not in row and "text" not in row:
            cause = "there is no column 'document'; the header must name document, source, target, label"
            raise OtherFormat(place, cause)
        name, source, target = row.get("document", ""), row["source"], row["target"]
        documents = self._gold_documents(name if name in self._by_name else _as_id(name), row.get("text"), place)
        keys: list[Key] = []
        try:
            for document in documents:
                keys += product([document.id], _meant(document, row, "source"), _meant(document, row, "target"))
        except InputError as error:
            self.faults.append(f"{place}: {error}")
            return
        keys = [key for key in keys if key == (row.get("document"), source, target)] or keys
        if len(keys) > 1:  # words may occur twice, and still make one gold pair
            linked = {(d.id, link.source, link.target) for d in documents for link in d.relations}
            keys = [key for key in keys if key in linked or reverse(key) in linked]
        if len(keys) > 1:
            advice = "give the events' ids, or the columns text, source_start and target_start"
            self.faults.append(f"{place}: {source!r} and {target!r} fit {len(keys)} gold pairs; {advice}")
        elif keys:
            self._add(keys[0], row["label"], place)
        else:
            about = f"the pair {source!r} to {target!r}" if documents else f"the document {name!r}"
            self.strays.append(f"{place} is about {about}")

    def _add(self, key: Key, given: object, place: str) -> None:
        if given is not None and (label := standard(str(given))):
            self.labels[key][label] = place

    def _gold_documents(self, name: str, text: str | None, place: str) -> list[Document]:
        """Those with this text, or without one those of this name. A name whose text differs is refused."""
        named = self._by_name.get(name, [])
        if not text:
            return named
        same = self._by_text[text.rstrip()]
        if same or not named:
            return [document for document in same if name in (document.id, document.whole)] or same
        at = len(os.path.commonprefix([text, named[0].text]))
        raise InputError(
            f"{place}: the text of document {name!r} differs from the gold one at character {at}: "
            f"{text[at : at + 20]!r} against {named[0].text[at : at + 20]!r}"
        )


def reverse(key: Key) -> Key:
    document, source, target = key
    return document, target, source


def _spans_of(predicted: _Document, place: str) -> dict[str, Any]:
    """Each event's start and end, by its id. It is empty if the prediction gives no offsets."""
    events = predicted.events or []
    spans = {event.id: (event.start, event.end) for event in events}
    if any(None in span for span in spans.values()):
        # Beside a text, or with an offset or words of its own, an event's id need not be the gold one's.
        if predicted.text or any(event.start is not None or event.text for event in events):
            raise InputError(f"{place}: each of its events needs a start and an end; or leave out `events`")
        spans = {}
    if twice := [name for name, count in Counter(event.id for event in events).items() if count > 1]:
        raise InputError(f"{place}: the event id {twice[0]!r} is used twice")
    return spans


def _meant(document: Document, row: Row, side: str) -> list[str]:
    """The gold events that a cell names, by id or by their words."""
    named = [event for event in document.events if event.id in (row[side], _as_id(row[side]))]
    named = named or [event for event in document.events if document.text[event.start : event.end] == row[side]]
    return [event.id for event in named if offset_in(row, side) in (None, event.start)]


def _as_id(cell: str) -> str:
    """A spreadsheet may write the id 3 as 3.0."""
    return re.sub(r"^(\d+)\.0+$", r"\1", cell)
