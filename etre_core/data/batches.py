"""Deal rows into batches. A training batch is sized in pairs and holds rows of like length, to spare padding."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.data.contexts import Row

__all__ = ["Batch", "collate"]


@dataclass(frozen=True)
class Batch:
    """R rows of at most L tokens, with P pairs. It holds no label: a method looks its own up by `index`."""

    tokens: Tensor  # (R, L)
    lengths: Tensor  # (R,)
    spans: Tensor  # (P, 2, 2): source and target, start and end, as places among the R * L tokens
    index: Tensor  # (P,)

    def rows(self) -> list[tuple[int, ...]]:
        """Each row's tokens, without its padding."""
        return [tuple(row[:n]) for row, n in zip(self.tokens.tolist(), self.lengths.tolist(), strict=True)]

    def real(self) -> Tensor:
        """(R, L): whether a token is no padding."""
        return torch.arange(self.tokens.shape[1]) < self.lengths[:, None]

    def events(self) -> Tensor:
        """(R, L): whether a token is part of an event of these pairs."""
        places, spans = torch.arange(self.tokens.numel()), self.spans.flatten(0, 1)
        return ((spans[:, :1] <= places) & (places < spans[:, 1:])).any(dim=0).view_as(self.tokens)

    def cut_to(self, chosen: Tensor) -> "Batch":
        """One row of the (R, L) chosen tokens, among which all the events must be."""
        before = F.pad(chosen.flatten().cumsum(dim=0), (1, 0))  # how many chosen tokens come before each place
        return Batch(self.tokens[chosen][None], before[-1:], before[self.spans], self.index)


def collate(rows: Sequence[Row], pad: int) -> Batch:
    width = max(len(row.tokens) for row in rows)
    return Batch(
        tokens=torch.from_numpy(np.array([row.tokens + (pad,) * (width - len(row.tokens)) for row in rows])),
        lengths=torch.tensor([len(row.tokens) for row in rows]),
        spans=torch.cat([torch.tensor(row.spans).view(-1, 2, 2) + r * width for r, row in enumerate(rows)]).long(),
        index=torch.tensor([index for row in rows for index in row.index]),
    )


def deal(
    rows: Sequence[Row], batch_size: float, rng: random.Random, steps: int | None = None, *, grouped: bool = True
) -> list[list[Row]]:
    """One epoch in random order: every row once, or exactly `steps` batches, with rows left out or repeated to fit."""
    if steps is None:
        steps = min(len(rows), math.ceil(_pairs(rows) / batch_size))
    else:
        rows = _draw(rows, steps, batch_size, rng)
    # The jitter gives a row new neighbours in each epoch. Long rows hold the most pairs, so they are placed first.
    waiting = sorted(rows, key=lambda row: (len(row.tokens) if grouped else 1) * rng.uniform(0.9, 1.1))
    batches, pairs_left = [], _pairs(waiting)
    for steps_left in range(steps, 0, -1):
        batch = [waiting.pop()]
        while len(waiting) >= steps_left and _pairs(batch) + len(waiting[-1].index) / 2 <= pairs_left / steps_left:
            batch.append(waiting.pop())
        batches.append(batch)
        pairs_left -= _pairs(batch)
    rng.shuffle(batches)
    return batches


def by_length(rows: Sequence[Row], device: torch.device) -> Iterator[list[Row]]:
    """Batches for prediction, longest first, of equally many tokens, so that memory stays flat."""
    tokens = 1024 if device.type == "cpu" else 16_384  # a CPU gains nothing from more, and a GPU would idle with fewer
    ordered = sorted(rows, key=lambda row: -len(row.tokens))
    start = 0
    while start < len(ordered):
        batch = ordered[start : start + max(1, tokens // len(ordered[start].tokens))]
        while device.type != "cpu" and len(batch) > 1 and _pairs(batch) > 1024:
            del batch[len(batch) * 3 // 4 :]  # `pair_states` takes memory for each pair times each token
        yield batch
        start += len(batch)


def _pairs(rows: Sequence[Row]) -> int:
    return sum(len(row.index) for row in rows)


def _draw(rows: Sequence[Row], steps: int, batch_size: float, rng: random.Random) -> list[Row]:
    """Go through the rows in random order, again and again, until there are enough for so many batches."""
    drawn: list[Row] = []
    pairs = 0
    while True:
        for row in rng.sample(rows, len(rows)):
            if pairs >= steps * batch_size and len(drawn) >= steps:
                return drawn
            drawn.append(row)
            pairs += len(row.index)
