"""Run the layers of a BERT-like encoder on rows laid end to end. Only attention sees any padding.

The top layer can also be run for some tokens alone, since the mean-pooled head reads none but the events'.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.encoders.lean import by_onednn

ARCHITECTURES = ("bert", "camembert", "roberta", "xlm-roberta")  # they differ in their embeddings alone


def can_pack(encoder: Any) -> bool:
    return encoder.config.model_type in ARCHITECTURES and not encoder.config.is_decoder


def rounded(size: int) -> int:
    """Up, by an eighth at most if it is large. oneDNN compiles and keeps a kernel for each shape that it meets."""
    step = max(8, 2 ** (size.bit_length() - 4))
    return -(-size // step) * step


class Packing:
    """Moves the chosen tokens of an (R, L) batch between three layouts. Places that are left over hold copies."""

    def __init__(self, chosen: Tensor) -> None:
        self.chosen, counts = chosen, chosen.sum(dim=1)
        self.tokens, width = int(counts.sum()), rounded(int(counts.max()))
        self.used = torch.arange(width, device=chosen.device) < counts[:, None]  # (R, W)
        self._grid = (self.used.flatten().cumsum(dim=0) - 1).clamp_min(0)
        self._line, self.places = (self._filled(part.flatten().nonzero()[:, 0]) for part in (self.used, chosen))

    def _filled(self, places: Tensor) -> Tensor:
        return F.pad(places, (0, rounded(self.tokens) - self.tokens)) if by_onednn(places) else places

    def pack(self, states: Tensor) -> Tensor:
        """(R, L, H) to (T, H)."""
        return states.flatten(0, 1).index_select(0, self.places)

    def unpack(self, line: Tensor) -> Tensor:
        """(T, H) to (R, L, H), with zeros for the tokens that were not chosen."""
        empty = line.new_zeros(self.chosen.numel(), line.shape[1])
        return empty.index_copy(0, self.places[: self.tokens], line[: self.tokens]).unflatten(0, self.chosen.shape)

    def to_heads(self, line: Tensor, heads: int) -> Tensor:
        """(T, H) to (R, heads, W, H / heads)."""
        return line.index_select(0, self._grid).view(*self.used.shape, heads, -1).transpose(1, 2)

    def from_heads(self, grid: Tensor) -> Tensor:
        return grid.transpose(1, 2).reshape(self.used.numel(), -1).index_select(0, self._line)


def through(
    layers: Sequence[Any], states: Tensor, real: Tensor, wanted: Tensor | None = None, *, each: bool = False
) -> list[Tensor]:
    """The last layer's (R, L, H) output, or with `each` every layer's. The last has the `wanted` tokens alone.

    states: (R, L, H), the first layer's input. real, wanted: (R, L), of which `real` is false for padding.
    """
    keys, outputs = Packing(real), []
    line, mask = keys.pack(states), torch.where(keys.used, 0.0, -torch.inf)[:, None, None]
    for number, layer in enumerate(layers, 1):
        queries, asking = keys, line
        if wanted is not None and number == len(layers):
            queries = Packing(wanted)
            asking = line.index_select(0, (real.flatten().cumsum(dim=0) - 1)[queries.places])
        attention = layer.attention.self
        heads = attention.num_attention_heads
        key, value = (keys.to_heads(project(line), heads) for project in (attention.key, attention.value))
        query = queries.to_heads(attention.query(asking), heads)
        if attention.training or query.dtype != torch.float32:  # the fused kernel has no dropout, and is slow in bf16
            scores = (query * attention.scaling @ key.mT).add_(mask.to(key.dtype))  # (R, heads, W, W)
            attended = attention.dropout(scores.softmax(dim=3)) @ value
        else:
            attended = F.scaled_dot_product_attention(query, key, value, mask)
        line = layer.attention.output(queries.from_heads(attended), asking)
        line = layer.output(layer.intermediate(line), line)
        if each or number == len(layers):
            outputs.append(queries.unpack(line))
    return outputs
