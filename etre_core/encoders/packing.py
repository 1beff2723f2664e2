"""Run the layers of a BERT-like encoder on rows laid end to end. Only attention sees any padding.

The top layer can also be run for the events' tokens alone, since the mean-pooled head reads no others.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.data.batches import Batch
from etre_core.encoders.lean import by_onednn
from etre_core.encoders.padded import PaddedRunner
from etre_core.support.devices import send

ARCHITECTURES = ("bert", "camembert", "roberta", "xlm-roberta")  # they differ in their embeddings alone


def can_pack(encoder: Any) -> bool:
    return encoder.config.model_type in ARCHITECTURES and not encoder.config.is_decoder


def rounded(size: int) -> int:
    """Round up, by an eighth at most if it is large. oneDNN compiles and keeps a kernel for each shape it meets."""
    step = max(8, 2 ** (size.bit_length() - 4))
    return math.ceil(size / step) * step


def true_places(mask: Tensor, device: torch.device) -> Tensor:
    """Where the flattened mask is true: F T T F T gives 1 2 4. For oneDNN, zeros follow up to a rounded length."""
    places = mask.flatten().nonzero()[:, 0]
    if by_onednn(device):
        places = F.pad(places, (0, rounded(len(places)) - len(places)))
    return send(places, device)


def ranks(mask: Tensor) -> Tensor:
    """The reverse: each place's number among the true ones. F T T F T gives 0 0 1 1 2, where an F's is of no use."""
    return (mask.flatten().cumsum(dim=0) - 1).clamp_min(0)


class Packing:
    """Moves the (R, L) chosen tokens of a batch between three layouts.

    | layout | shape | holds |
    | --- | --- | --- |
    | padded | (R, L, H) | every token, as transformers has them |
    | packed | (T, H) | the chosen tokens, end to end |
    | grid | (R, heads, W, H / heads) | for attention: each row's chosen tokens at its start |

    T and W may be rounded up. The spare places hold copies of other tokens, and no result depends on them.
    The places are found on the CPU, since counting on a GPU would wait for it.
    """

    def __init__(self, chosen: Tensor, device: torch.device) -> None:
        counts = chosen.sum(dim=1)  # (R,)
        self.chosen, self.tokens = chosen, int(counts.sum())
        self.in_grid = torch.arange(rounded(int(counts.max()))) < counts[:, None]  # (R, W)
        # Each of these indexes the second layout of its name, flattened, and gives the first.
        self.packed_from_padded = true_places(chosen, device)
        self.packed_from_grid = true_places(self.in_grid, device)
        self.grid_from_packed = send(ranks(self.in_grid), device)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.packed_from_padded)

    def unpack(self, packed: Tensor) -> Tensor:
        """With zeros for the tokens that were not chosen."""
        places, zeros = self.packed_from_padded[: self.tokens], packed.new_zeros(self.chosen.numel(), packed.shape[1])
        return zeros.index_copy(0, places, packed[: self.tokens]).unflatten(0, self.chosen.shape)

    def to_grid(self, packed: Tensor, heads: int) -> Tensor:
        return packed.index_select(0, self.grid_from_packed).view(*self.in_grid.shape, heads, -1).transpose(1, 2)

    def from_grid(self, grid: Tensor) -> Tensor:
        return grid.transpose(1, 2).reshape(self.in_grid.numel(), -1).index_select(0, self.packed_from_grid)


class PackedRunner(PaddedRunner):
    """Gives the same states, with zeros for the padding."""

    def all_layers(self, batch: Batch) -> list[Tensor]:
        embedded = self._embed(batch)
        return [embedded, *self._run(batch, slice(None), embedded, each=True)]

    def last_layer(self, batch: Batch, events_only: bool) -> Tensor:
        return self.upper_layers(batch, 0, self._embed(batch), events_only)

    def lower_layers(self, batch: Batch, depth: int) -> Tensor:
        return self._run(batch, slice(depth), self._embed(batch))[-1]

    def upper_layers(self, batch: Batch, depth: int, lower: Tensor, events_only: bool) -> Tensor:
        return self._run(batch, slice(depth, None), lower, events_only)[-1]

    def _embed(self, batch: Batch) -> Tensor:
        return self.encoder.embeddings(send(batch.tokens, self.device))

    def _run(
        self, batch: Batch, part: slice, states: Tensor, events_only: bool = False, each: bool = False
    ) -> list[Tensor]:
        """Pass `states` through these layers. Returns the last one's output, or with `each` every one's."""
        layers, real = self.encoder.encoder.layer[part], batch.real()
        keys, outputs = Packing(real, self.device), []
        packed = keys.pack(states)
        mask = send(torch.where(keys.in_grid, 0.0, -torch.inf), self.device)[:, None, None]  # (R, 1, 1, W)
        for layer in layers:
            # All tokens give keys and values. The layer's output is computed for those that give queries.
            queries, residual = keys, packed
            if events_only and layer is layers[-1]:
                queries = Packing(batch.events(), self.device)
                residual = packed.index_select(0, send(ranks(real), self.device)[queries.packed_from_padded])
            attention = layer.attention.self
            heads = attention.num_attention_heads
            key = keys.to_grid(attention.key(packed), heads)
            value = keys.to_grid(attention.value(packed), heads)
            query = queries.to_grid(attention.query(residual), heads)
            if attention.training or query.dtype != torch.float32:  # the fused kernel lacks dropout and is slow in bf16
                scores = (query * attention.scaling @ key.mT).add_(mask.to(key.dtype))  # (R, heads, W, W)
                attended = attention.dropout(scores.softmax(dim=3)) @ value
            else:
                attended = F.scaled_dot_product_attention(query, key, value, mask)
            packed = layer.attention.output(queries.from_grid(attended), residual)
            packed = layer.output(layer.intermediate(packed), packed)
            if each or layer is layers[-1]:
                outputs.append(queries.unpack(packed))
        return outputs
