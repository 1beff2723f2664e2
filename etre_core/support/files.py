"""Reading text, writing files whole or not at all, and where the cache lives."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from uuid import uuid4

import pooch

from etre_core.errors import InputError


def cache_folder() -> Path:
    """Where corpora, weights and keys are kept: `ETRE_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("ETRE_CACHE") or pooch.os_cache("etre")).expanduser()


def with_home(path: str | Path) -> Path:
    """With `~` expanded. `Path.expanduser` would fail on a name such as `~draft.txt`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def project_above(start: Path) -> Path | None:
    """The nearest folder with `params/` and `notebooks/`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / "params").is_dir() and (folder / "notebooks").is_dir():
            return folder
    return None


def find_root(*starts: Path) -> Path:
    """The project above a start, the working folder, or this package."""
    for start in (*starts, Path.cwd(), Path(__file__)):
        if root := project_above(start):
            return root
    raise InputError(f"{Path.cwd()}: not inside a project, which is a folder with params/ and notebooks/")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    return decode(read_bytes(path), str(path))


def decode(content: bytes, place: str) -> str:
    """Line ends stay as they are, because offsets count them."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{place}, byte {error.start}: not UTF-8 text; save the file as UTF-8") from None


def files_in(path: Path) -> list[Path]:
    """The file itself, or all files in and below a folder, in order, without hidden ones."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    found = [file for file in sorted(path.rglob("*")) if not file.is_dir()]
    return [file for file in found if not any(part.startswith(".") for part in file.relative_to(path).parts)]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def file_name(name: str) -> str:
    """A name that may hold a corpus's path, as the name of one file."""
    return name.replace("/", "_")


def digest(value: object) -> str:
    """A short, stable name for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def has_checksum(path: Path, checksum: str | None) -> bool:
    return path.is_file() and pooch.file_hash(str(path)) == checksum


def encoder_identity(encoder: str) -> object:
    """A name stands for itself; a folder for the files in it, wherever it lies."""
    if not Path(encoder).is_dir():
        return encoder
    files = [path for path in Path(encoder).iterdir() if path.is_file() and not path.name.startswith(".")]
    return {path.name: _checksum(path.resolve(), path.stat().st_mtime_ns) for path in files}


@cache
def _checksum(path: Path, _modified: int) -> str:
    return pooch.file_hash(str(path))
