"""Keep an encoder's states by row of tokens: for one model, or on disk for all runs."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from etre_core.data.batches import Batch
from etre_core.support import cache
from etre_core.support.files import cache_folder, digest

MAX_BYTES = 2**25  # in memory: 11,000 tokens of roberta-base
MAX_FILE_BYTES = 2**32  # in a temporary file. Rows past that, or past the disk's room, are computed each time.

Tokens = tuple[int, ...]


class KeptStates:
    """States by row of tokens. The first rows stay in memory, and the rest in a file that has no name."""

    def __init__(self, *, in_memory: int | None = None) -> None:
        """With `in_memory`, so many bytes are kept, and none in a file."""
        self._limits = (MAX_BYTES, MAX_FILE_BYTES) if in_memory is None else (in_memory, 0)
        self._file: BinaryIO | None = None
        self.clear()

    def clear(self) -> None:
        if self._file:
            self._file.close()
        self.known: dict[Tokens, Tensor] = {}
        self._filed: dict[Tokens, tuple[int, torch.Size, torch.dtype, torch.device]] = {}
        self._file, self._bytes, self._file_bytes = None, 0, 0

    def of(self, batch: Batch, compute: Callable[[list[int]], Iterable[Tensor]]) -> Tensor:
        """(R, L, H). `compute` gives the states of the rows at these places, which are not kept."""
        rows = batch.rows()
        found = {row: self._read(row) for row in rows if row in self.known or row in self._filed}
        if new := [place for place, row in enumerate(rows) if row not in found]:
            found |= self.keep([rows[place] for place in new], compute(new))
        return pad_sequence([found[row] for row in rows], batch_first=True)

    def keep(self, rows: Sequence[Tokens], states: Iterable[Tensor]) -> dict[Tokens, Tensor]:
        """As many as there is room for. Returns them all, without their padding."""
        cut = {row: padded[: len(row)].clone() for row, padded in zip(rows, states, strict=True)}
        for row, kept in cut.items():
            if self._bytes + kept.nbytes <= self._limits[0]:
                self.known[row], self._bytes = kept, self._bytes + kept.nbytes
            elif self._file_bytes + kept.nbytes <= self._limits[1]:
                with suppress(OSError):
                    self._write(row, kept)
        return cut

    def _write(self, row: Tokens, states: Tensor) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        if os.pwrite(self._file.fileno(), _as_bytes(states.cpu()), self._file_bytes) == states.nbytes:
            self._filed[row] = self._file_bytes, states.shape, states.dtype, states.device
            self._file_bytes += states.nbytes

    def _read(self, row: Tokens) -> Tensor:
        if row in self.known:
            return self.known[row]
        assert self._file
        start, shape, kind, device = self._filed[row]
        os.preadv(self._file.fileno(), [_as_bytes(states := torch.empty(shape, dtype=kind))], start)
        return states.to(device)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | vars(KeptStates()) | {"_limits": self._limits}  # a copy of a model starts without states


def _as_bytes(states: Tensor) -> memoryview:
    return states.flatten().view(torch.uint8).numpy().data


class StoredStates:
    """A wholly frozen encoder's last states, with a file in the cache for each row. All runs share them."""

    def __init__(self, identity: object) -> None:
        self.identity, self.folder, self._warned = identity, "", False
        self._latest: tuple[Batch, Tensor, Batch] | None = None

    def follow(self, encoder: nn.Module) -> None:
        """A user's code may have loaded other weights, whose states must not mix with the encoder's own."""
        sample = torch.cat([weight.detach().flatten()[-8:] for weight in encoder.parameters()])
        self.folder, self._latest = f"states/{digest([self.identity, sample.tolist()])}", None

    def of(self, batch: Batch, compute: Callable[[Tokens], Tensor]) -> Tensor:
        """(R, L, H). Each row is computed alone, so that its states do not depend on which run came first."""
        return pad_sequence(self._rows(batch, compute), batch_first=True)

    def of_events(self, batch: Batch, compute: Callable[[Tokens], Tensor]) -> tuple[Tensor, Batch]:
        """The events' tokens alone, as one row: its (1, E, H) states, and the batch that points into it."""
        if not self._latest or self._latest[0] is not batch:  # MC dropout asks for the same one many times
            rows, places = self._rows(batch, compute), (events := batch.events()).nonzero()[:, 1]
            by_row = zip(rows, places.split(events.sum(dim=1).tolist()), strict=True)
            self._latest = batch, torch.cat([row[own] for row, own in by_row])[None], batch.cut_to(events)
        return self._latest[1:]

    def _rows(self, batch: Batch, compute: Callable[[Tokens], Tensor]) -> list[Tensor]:
        memory, rows = _memory(cache_folder() / self.folder), batch.rows()
        new = [row for row in dict.fromkeys(rows) if row not in memory.known]
        read = memory.keep(new, [self._row(row, compute) for row in new])
        return [read[row] if row in read else memory.known[row] for row in rows]

    def _row(self, row: Tokens, compute: Callable[[Tokens], Tensor]) -> Tensor:
        name = f"{self.folder}/{digest(row)}"
        if (found := cache.load(name)) is None or found.facts["tokens"] != list(row):
            found = cache.entry({"states": compute(row)}, tokens=row)
            if (error := cache.try_saving(name, found)) and not self._warned:
                cache.say_unsaved("the encoder's states", error, "each process computes them again")
                self._warned = True
        return found.tensors["states"]


@lru_cache(1)
def _memory(_folder: Path) -> KeptStates:
    """What this process has read of one encoder's files."""
    return KeptStates(in_memory=2**30)
