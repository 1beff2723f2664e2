"""Weights, keys, MC passes and checkpoints: too large for git, checked when read, and rebuilt if need be.

Since all of it can be rebuilt, a full or read-only cache costs time and never stops a run.
"""

import glob
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from etre_core.support.files import cache_folder, replacing
from etre_core.support.progress import say


@dataclass(frozen=True)
class Entry:
    tensors: dict[str, Tensor]
    facts: dict[str, Any]  # such as the scores of these very weights
    checksum: str


def entry(tensors: dict[str, Tensor], **facts: Any) -> Entry:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in sorted(tensors.items())}
    checksum = hashlib.sha256()
    for name, tensor in tensors.items():
        checksum.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        checksum.update(tensor.flatten().view(torch.uint8).numpy().data)
    return Entry(tensors, facts, checksum.hexdigest())


def save(name: str, value: Entry) -> None:
    if error := try_saving(name, value):
        say_unsaved(name, error)


def try_saving(name: str, value: Entry) -> Exception | None:
    """Returns the error if the cache cannot take the entry."""
    try:
        with replacing(_path(name)) as scratch:
            save_file(value.tensors, scratch, {"facts": json.dumps(value.facts), "checksum": value.checksum})
    except (OSError, SafetensorError) as error:  # safetensors reports a full disk with an error of its own
        return error
    return None


def say_unsaved(what: str, error: Exception, outcome: str = "it is computed again when it is needed") -> None:
    cause = getattr(error, "strerror", None) or error
    say(f"  The cache {cache_folder()} cannot take {what} ({cause}), so {outcome}. Make room, or set ETRE_CACHE.")


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Held while an entry is made, so that others wait for it. A cache that takes no lock file is used without."""
    with ExitStack() as stack:
        with suppress(OSError):
            _path(name).parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(_path(name).with_suffix(".lock")))
        yield


def load_or_build(name: str, build: Callable[[], Entry]) -> Entry:
    with lock(name):
        if found := load(name):
            return found
        built = build()
        save(name, built)
        return built


def load(name: str) -> Entry | None:
    """None if the entry is missing, damaged or unreadable."""
    path, fault = _path(name), "is damaged"
    try:
        if not path.exists():
            return None
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            found = entry({key: file.get_tensor(key) for key in file.keys()}, **json.loads(metadata["facts"]))  # noqa: SIM118
        if found.checksum == metadata["checksum"]:
            return found
    except OSError:  # such as another user's file in a shared cache
        fault = "cannot be read"
    except (SafetensorError, KeyError, TypeError, ValueError):
        pass
    say(f"The cache file {path.name} {fault}, and is being rebuilt.")
    return None


def remove(prefix: str) -> None:
    """Delete the entries whose names start so, with what a killed process left half written of them."""
    for start in (prefix, f".{prefix}"):
        with suppress(OSError):  # what has to stay takes room, and does no other harm
            for path in _path(prefix).parent.glob(f"{glob.escape(start)}*"):
                path.unlink(missing_ok=True)


def _path(name: str) -> Path:
    return cache_folder() / "runs" / f"{name}.safetensors"
