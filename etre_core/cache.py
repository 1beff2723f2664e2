"""Weights, keys, MC passes and checkpoints: too large for git, checked when read, and rebuilt if need be."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from etre_core.files import cache_folder, replacing
from etre_core.progress import say

__all__: list[str] = []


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
    with replacing(_path(name)) as scratch:
        save_file(value.tensors, scratch, {"facts": json.dumps(value.facts), "checksum": value.checksum})


def load_or_build(name: str, build: Callable[[], Entry]) -> Entry:
    _path(name).parent.mkdir(parents=True, exist_ok=True)
    with FileLock(_path(name).with_suffix(".lock")):
        if found := load(name):
            return found
        built = build()
        save(name, built)
        return built


def load(name: str) -> Entry | None:
    if not _path(name).exists():
        return None
    try:
        with safe_open(_path(name), "pt") as file:
            metadata = file.metadata()
            found = entry({key: file.get_tensor(key) for key in file.keys()}, **json.loads(metadata["facts"]))  # noqa: SIM118
        if found.checksum == metadata["checksum"]:
            return found
    except (SafetensorError, KeyError, TypeError, ValueError):
        pass
    say(f"The cache file {_path(name).name} is damaged, and is being rebuilt.")
    return None


def remove(prefix: str) -> None:
    """Delete the entries whose names start so, with what a killed process left half written of them."""
    for pattern in (f"{prefix}*", f".{prefix}*"):
        for path in _path(prefix).parent.glob(pattern):
            path.unlink(missing_ok=True)


def _path(name: str) -> Path:
    return cache_folder() / "runs" / f"{name}.safetensors"
