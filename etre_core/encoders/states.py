"""A cache of an encoder's states by row of tokens, in memory and in a temporary file."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from etre_core.data.batches import Batch

MAX_BYTES = 2**25  # in memory: 11,000 tokens of roberta-base
MAX_GPU_BYTES = 2**30  # in a GPU's memory, since each row that goes to the file waits for the GPU
MAX_FILE_BYTES = 2**32  # in a temporary file. Rows past that, or past the disk's room, are computed each time.

Tokens = tuple[int, ...]


class KeptStates:
    """States by row of tokens. The first rows stay in memory, and the rest in a file that has no name."""

    def __init__(self, *, in_memory: int | None = None) -> None:
        """With `in_memory`, so many bytes are kept, and none in a file."""
        self._memory_limit = in_memory
        self._file_limit = 0 if in_memory else MAX_FILE_BYTES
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
            memory_limit = self._memory_limit or (MAX_BYTES if kept.device.type == "cpu" else MAX_GPU_BYTES)
            if self._bytes + kept.nbytes <= memory_limit:
                self.known[row], self._bytes = kept, self._bytes + kept.nbytes
            elif self._file_bytes + kept.nbytes <= self._file_limit:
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
        return vars(KeptStates())  # a copy of a model starts without states


def _as_bytes(states: Tensor) -> memoryview:
    return states.flatten().view(torch.uint8).numpy().data
