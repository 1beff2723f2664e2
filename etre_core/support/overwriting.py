"""The one rule for what a command may replace.

It may replace its own earlier output, or the one file that `--out` names, and never an input. Each writer says how it
knows its own output: a model by its card, for example, and a file of documents by the ledger in its folder.
"""

import json
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import pooch
from pydantic import TypeAdapter, ValidationError

from etre_core.errors import InputError
from etre_core.support.files import files_in, has_checksum, write_text

LEDGER = ".etre-output.json"  # by name, each file that was written in its folder: its kind, checksum and source
_ENTRIES = TypeAdapter(dict[str, dict[str, str]])


def check_replaceable(targets: Iterable[Path], *, is_own: Callable[[Path], bool], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before anything is written, to replace or delete a target that the rule protects."""
    read = {_identity(path): path for path in inputs if path.is_file()}
    for target in filter(os.path.lexists, targets):
        if target.exists() and (same := read.get(_identity(target))):
            cause = "it is an input" if same == target else f"it is the input {same}"
            raise InputError(f"{target}: {cause}, which would be lost; write somewhere else")
        if not is_own(target):
            raise InputError(
                f"{target}: it exists, and etre cannot tell that it is its own output; move it, or write somewhere else"
            )


def named_by_out(_target: Path) -> bool:
    """For `is_own`: whoever names the very file to write has given it up."""
    return True


def is_among(file: Path, others: Iterable[Path]) -> bool:
    return file.exists() and any(other.exists() and file.samefile(other) for other in others)


def _identity(path: Path) -> tuple[int, int]:
    """The same for all the names of a file, hard and symbolic links included."""
    status = path.stat()
    return status.st_dev, status.st_ino


def everything_in(folder: Path) -> list[Path]:
    """All that deleting a folder would delete: hidden files and links too, but not what a link leads to."""
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


def has_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def lies_in(path: Path, folder: Path) -> bool:
    return folder.is_dir() and path.resolve().is_relative_to(folder.resolve())


def add_to_ledger(path: Path, kind: str, source: Path | None) -> None:
    """Note that etre has written this file. Its source is noted only if that is a folder which holds the file."""
    entry = {"kind": kind, "checksum": pooch.file_hash(str(path))}
    if source and lies_in(path, source):
        entry["source"] = os.path.relpath(source.resolve(), path.parent.resolve())
    kept = {name: earlier for name, earlier in _ledger(path.parent).items() if (path.parent / name).exists()}
    write_text(path.parent / LEDGER, json.dumps(kept | {path.name: entry}, indent=1) + "\n")


def is_in_ledger(path: Path, kind: str) -> bool:
    """Whether etre wrote this file as such output, and nobody has changed it since."""
    entry = _ledger(path.parent).get(path.name, {})
    return entry.get("kind") == kind and has_checksum(path, entry.get("checksum"))


def source_files(path: Path, suffixes: Collection[str]) -> list[Path]:
    """As `files_in`, without what etre made from this folder and wrote into it.

    Such output is kept if it is all that a reader of these suffixes would find.
    """
    files = files_in(path)
    sources = [file for file in files if not _is_made_from(path, file)]
    return sources if any(file.suffix.lower() in suffixes for file in sources) else files


def _is_made_from(folder: Path, file: Path) -> bool:
    entry = _ledger(file.parent).get(file.name, {})
    if "source" not in entry or not lies_in(file.parent / entry["source"], folder):
        return False
    return has_checksum(file, entry.get("checksum"))


def _ledger(folder: Path) -> dict[str, dict[str, str]]:
    try:
        return _ENTRIES.validate_json((folder / LEDGER).read_bytes())
    except (OSError, ValidationError):  # then no file is known to be ours
        return {}
