"""Read JSON Lines, and choose any other file's reader by the end of its name."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from etre_core.data.documents import Document, Found, build_document, checked
from etre_core.data.formats.brat import read_brat
from etre_core.data.formats.links import Skipped, check_slips
from etre_core.data.formats.maven import is_maven, read_maven
from etre_core.data.formats.spreadsheet import read_spreadsheet
from etre_core.data.formats.timeml import TimeML
from etre_core.errors import InputError, OtherFormat
from etre_core.support.files import decode, files_in, read_bytes, with_home
from etre_core.support.overwriting import source_files
from etre_core.support.progress import say

SUFFIXES = (".jsonl", ".csv", ".tsv", ".tml", ".xml", ".ann")
# Where other tools keep their spans and links. A corpus that has these in place of our keys would be read as empty.
_FOREIGN_KEYS = {
    "events": ("spans", "entities", "triggers", "annotations", "label", "labels", "event_mentions", "allMentions"),
    "relations": ("links", "tlinks", "pairs", "edges", "temporal_relations"),
}


def read_documents(path: str | Path) -> list[Document]:
    """A JSON Lines file in our format. A label that is surely a slip is refused: see `check_slips`."""
    found: dict[str, Found] = {}
    for place, line in json_lines(read_bytes(with_home(path)), str(path)):
        document = checked(Document, json_object(line, place), place)
        if document.id in found:
            raise InputError(f"{place}: the document id {document.id!r} is used twice")
        found[document.id] = Found(place, document)
    check_slips(found.values())
    return [one.document for one in found.values()]


def read_file(path: Path, name: str, skipped: Skipped, *, labelled: bool) -> Iterator[Found | InputError]:
    """Each document of a file, or in its place the error that spoils it, so that a caller may read on.

    A file of an unknown suffix must be JSON Lines. `name` is for documents that the file does not name.
    """
    suffix, place = path.suffix.lower(), str(path)
    try:
        if suffix in (".tml", ".xml"):
            timeml = TimeML(path)
            links = timeml.event_links(skipped)
            keys = {} if labelled else timeml.date
            yield Found(place, build_document(name, timeml.text, timeml.events, links, place, **keys))
        elif suffix == ".ann":
            yield Found(place, read_brat(path, name, skipped))
        elif suffix in (".csv", ".tsv"):
            yield from read_spreadsheet(path, name, skipped, labelled=labelled)
        else:
            yield from read_lines(read_bytes(path), place, skipped, labelled=labelled)
    except InputError as error:
        yield error


def read_lines(content: bytes, path: str, skipped: Skipped, *, labelled: bool) -> Iterator[Found | InputError]:
    """JSON Lines, in our format or in MAVEN-ERE's."""
    for place, line in json_lines(content, path):
        try:
            values = json_object(line, place)
            if is_maven(values):
                yield Found(place, read_maven(values, place, skipped))
            else:
                if labelled:
                    _refuse_other_formats(values, place)
                yield Found(place, checked(Document, values, place))
        except InputError as error:
            yield error


def json_lines(content: bytes, path: str) -> Iterator[tuple[str, bytes]]:
    """Each line that is not blank, with its place."""
    if not re.search(rb"^(?:\xef\xbb\xbf)?[ \t]*\{[ \t]*\S", content, re.MULTILINE) and decode(content, path).strip():
        raise OtherFormat(path, "not JSON Lines, which has a whole JSON object on each line")
    for number, line in enumerate(content.splitlines(), start=1):
        if line.decode("utf-8-sig", "replace").strip():
            yield f"{path}, line {number}", line


def json_object(line: bytes, place: str) -> dict[str, Any]:
    text, cause = decode(line, place), "not an object"
    try:
        if isinstance(values := from_json(text), dict):
            return values
    except ValueError as error:
        cause = f"Invalid JSON: {error}".replace("at line 1 column", "at column")
    raise InputError(f"{place}: {cause} (each line must hold one whole document, as a JSON object)")


def _refuse_other_formats(values: dict[str, Any], place: str) -> None:
    if "text" not in values:
        raise OtherFormat(place, f"there is no key 'text', only {', '.join(map(repr, values)):.100}")
    for ours, foreign in _FOREIGN_KEYS.items():
        theirs = [key for key in foreign if _holds_entries(values.get(key))]
        if "source" in values and "target" in values:  # a pair on each line
            theirs.append("target")
        if theirs and ours not in values:
            raise OtherFormat(place, f"it has {theirs[0]!r} and no {ours!r}, as another format does")


def _holds_entries(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list) and any(isinstance(entry, list | dict) for entry in value)


def files_to_read(path: Path, suffixes: Sequence[str]) -> list[Path]:
    """`source_files`, with a line on what is left out."""
    files = source_files(path, suffixes)
    report_unread(path, sorted(set(files_in(path)) - set(files)), "what etre made from this folder")
    return files


def without_brat_texts(files: Sequence[Path]) -> list[Path]:
    """A text with an `.ann` file beside it is read through that."""
    texts = {file.with_suffix(".txt") for file in files if file.suffix.lower() == ".ann"}
    return [file for file in files if file not in texts]


def report_unread(folder: Path, files: Sequence[Path], reason: str) -> None:
    if files:
        names = ", ".join(file.relative_to(folder).as_posix() for file in files[:20])
        say(f"{folder}: skipped {reason}: {names}" + (f" and {len(files) - 20} more" if len(files) > 20 else ""))
