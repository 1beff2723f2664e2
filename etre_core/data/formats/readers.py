"""Read JSON Lines, and choose any other file's reader by the end of its name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from etre_core.data.documents import Document, Found, checked, sound
from etre_core.data.formats.brat import read_brat
from etre_core.data.formats.links import check_slips
from etre_core.data.formats.maven import is_maven, read_maven
from etre_core.data.formats.spreadsheet import read_spreadsheet
from etre_core.data.formats.timeml import read_linked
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


def read_documents(path: str | Path, *, check_labels: bool = True) -> list[Document]:
    """A JSON Lines file in our format. `check_labels` refuses a label that looks like a slip: see `check_slips`."""
    found: dict[str, Found] = {}
    for place, values in sound(json_lines(read_bytes(with_home(path)), str(path))):
        document = checked(Document, values, place)
        if document.id in found:
            raise InputError(f"{place}: the document id {document.id!r} is used twice")
        found[document.id] = Found(place, document)
    if check_labels:
        check_slips(found.values())
    return [one.document for one in found.values()]


def read_file(path: Path, name: str, skipped: Counter[str], *, labelled: bool) -> Iterator[Found | InputError]:
    """A file of any other suffix must be JSON Lines. `name` is for documents that the file does not name."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".tml", ".xml"):
            yield Found(str(path), read_linked(path, name, skipped, dated=not labelled))
        elif suffix == ".ann":
            yield Found(str(path), read_brat(path, name, skipped))
        elif suffix in (".csv", ".tsv"):
            yield from read_spreadsheet(path, name, skipped, labelled=labelled)
        else:
            yield from read_lines(read_bytes(path), str(path), skipped, labelled=labelled)
    except InputError as error:
        yield error


def read_lines(content: bytes, path: str, skipped: Counter[str], *, labelled: bool) -> Iterator[Found | InputError]:
    """JSON Lines, in our format or in MAVEN-ERE's."""
    for line in json_lines(content, path):
        try:
            yield line if isinstance(line, InputError) else _document(*line, skipped, labelled)
        except InputError as error:
            yield error


def json_lines(content: bytes, path: str) -> Iterator[tuple[str, dict[str, Any]] | InputError]:
    """Each line's place and object."""
    if not re.search(rb"^(?:\xef\xbb\xbf)?[ \t]*\{[ \t]*\S", content, re.MULTILINE) and decode(content, path).strip():
        raise OtherFormat(path, "not JSON Lines, which has a whole JSON object on each line")
    advice = "(each line must hold one whole document, as a JSON object)"
    for number, line in enumerate(content.splitlines(), start=1):
        place = f"{path}, line {number}"
        try:
            if (text := decode(line, place)).strip():
                value = from_json(text)
                yield (place, value) if isinstance(value, dict) else InputError(f"{place}: not an object {advice}")
        except InputError as error:
            yield error
        except ValueError as error:
            yield InputError(f"{place}: Invalid JSON: {str(error).replace('at line 1 column', 'at column')} {advice}")


def _document(place: str, values: dict[str, Any], skipped: Counter[str], labelled: bool) -> Found:
    if is_maven(values):
        return Found(place, read_maven(values, place, skipped))
    if labelled and "text" not in values:
        raise OtherFormat(place, f"there is no key 'text', only {', '.join(map(repr, values)):.100}")
    for ours, foreign in _FOREIGN_KEYS.items():
        theirs = [key for key in foreign if _holds_entries(values.get(key))]
        if "source" in values and "target" in values:  # a pair on each line
            theirs.append("target")
        if labelled and theirs and ours not in values:
            raise OtherFormat(place, f"it has {theirs[0]!r} and no {ours!r}, as another format does")
    return Found(place, checked(Document, values, place))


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
