"""Choose a file's reader by the end of its name."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from etre_core.data.documents import Document, Found, checked, json_lines
from etre_core.data.formats.brat import read_brat
from etre_core.data.formats.maven import is_maven, read_maven
from etre_core.data.formats.spreadsheet import read_spreadsheet
from etre_core.data.formats.timeml import read_linked
from etre_core.errors import InputError, OtherFormat
from etre_core.support.files import files_in, read_bytes
from etre_core.support.overwriting import source_files
from etre_core.support.progress import say

SUFFIXES = (".jsonl", ".csv", ".tsv", ".tml", ".xml", ".ann")
# Where other tools keep their spans and links. A corpus that has these in place of our keys would be read as empty.
_FOREIGN_KEYS = {
    "events": ("spans", "entities", "triggers", "annotations", "label", "labels", "event_mentions", "allMentions"),
    "relations": ("links", "tlinks", "pairs", "edges", "temporal_relations"),
}


def read_file(path: Path, name: str, skipped: Counter[str], *, labelled: bool) -> Iterator[Found | InputError]:
    """A file of any other suffix must be JSON Lines. `name` is for documents that the file does not name."""
    try:
        if path.suffix.lower() in (".tml", ".xml"):
            yield Found(str(path), read_linked(path, name, skipped, dated=not labelled))
        elif path.suffix.lower() == ".ann":
            yield Found(str(path), read_brat(path, name, skipped))
        elif path.suffix.lower() in (".csv", ".tsv"):
            yield from read_spreadsheet(path, name, skipped, labelled=labelled)
        else:
            yield from read_lines(read_bytes(path), str(path), skipped, labelled=labelled)
    except InputError as error:
        yield error


def read_lines(content: bytes, path: str, skipped: Counter[str], *, labelled: bool) -> Iterator[Found | InputError]:
    for line in json_lines(content, path):
        try:
            yield line if isinstance(line, InputError) else Found(line[0], _document(*line, skipped, labelled))
        except InputError as error:
            yield error


def _document(place: str, values: dict[str, Any], skipped: Counter[str], labelled: bool) -> Document:
    if is_maven(values):
        return read_maven(values, place, skipped)
    if labelled and "text" not in values:
        raise OtherFormat(place, f"there is no key 'text', only {', '.join(map(repr, values)):.100}")
    for ours in (key for key in _FOREIGN_KEYS if labelled and key not in values):
        theirs = [key for key in _FOREIGN_KEYS[ours] if _holds_entries(values.get(key))]
        if theirs or {"source", "target"} <= values.keys():
            raise OtherFormat(place, f"it has {(theirs or ['target'])[0]!r} and no {ours!r}, as another format does")
    return checked(Document, values, place)


def _holds_entries(value: object) -> bool:
    entries = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(isinstance(entry, list | dict) for entry in entries)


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
