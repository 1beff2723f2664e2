"""Run the layers of a BERT-like encoder on rows laid end to end. Only attention sees any padding.

The top layer can also be run for the events' tokens alone, since the mean-pooled head reads no others.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.data.batches import Batch
from etre_core.encoders.lean import by_onednn
from etre_core.encoders.padded import PaddedRunner

ARCHITECTURES = ("bert", "camembert", "roberta", "xlm-roberta")  # they differ in their embeddings alone


def can_pack(encoder: Any) -> bool:
    return encoder.config.model_type in ARCHITECTURES and not encoder.config.is_decoder


def rounded(size: int) -> int:
    """Round up, by an eighth at most if it is large. oneDNN compiles and keeps a kernel for each shape it meets."""
    step = max(8, 2 ** (size.bit_length() - 4))
    return -(-size // step) * step


class Packing:
    """Moves the chosen tokens of a batch between three layouts. Places that are left over hold copies.

    They are padded (R, L, H), packed (T, H), and attention's (R, heads, W, H / heads), where W is the most in a row.
    """

    def __init__(self, chosen: Tensor) -> None:
        self.chosen, counts = chosen, chosen.sum(dim=1)
        self.tokens, width = int(counts.sum()), rounded(int(counts.max()))
        self.used = torch.arange(width, device=chosen.device) < counts[:, None]  # (R, W)
        self.places = self._places_of(chosen)  # (T,), among the R * L
        self._from_grid = self._places_of(self.used)  # (T,), among the R * W
        self._to_grid = (self.used.flatten().cumsum(dim=0) - 1).clamp_min(0)  # (R * W,), among the T

    def _places_of(self, mask: Tensor) -> Tensor:
        places = mask.flatten().nonzero()[:, 0]
        return F.pad(places, (0, rounded(self.tokens) - self.tokens)) if by_onednn(places) else places

    def pack(self, states: Tensor) -> Tensor:
        return states.flatten(0, 1).index_select(0, self.places)

    def unpack(self, packed: Tensor) -> Tensor:
        """With zeros for the tokens that were not chosen."""
        empty = packed.new_zeros(self.chosen.numel(), packed.shape[1])
        return empty.index_copy(0, self.places[: self.tokens], packed[: self.tokens]).unflatten(0, self.chosen.shape)

    def to_heads(self, packed: Tensor, heads: int) -> Tensor:
        return packed.index_select(0, self._to_grid).view(*self.used.shape, heads, -1).transpose(1, 2)

    def from_heads(self, grid: Tensor) -> Tensor:
        return grid.transpose(1, 2).reshape(self.used.numel(), -1).index_select(0, self._from_grid)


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
        return self.encoder.embeddings(batch.tokens.to(self.device))

    def _run(
        self, batch: Batch, part: slice, states: Tensor, events_only: bool = False, each: bool = False
    ) -> list[Tensor]:
        """Pass `states` through these layers. Returns the last one's output, or with `each` every one's."""
        layers, real = self.encoder.encoder.layer[part], self.inputs(batch)["attention_mask"].bool()
        keys, outputs = Packing(real), []
        packed, mask = keys.pack(states), torch.where(keys.used, 0.0, -torch.inf)[:, None, None]
        for layer in layers:
            queries, residual = keys, packed
            if events_only and layer is layers[-1]:
                queries = Packing(batch.events().to(self.device))
                residual = packed.index_select(0, (real.flatten().cumsum(dim=0) - 1)[queries.places])
            attention = layer.attention.self
            heads = attention.num_attention_heads
            key, value = (keys.to_heads(project(packed), heads) for project in (attention.key, attention.value))
            query = queries.to_heads(attention.query(residual), heads)
            if attention.training or query.dtype != torch.float32:  # the fused kernel lacks dropout and is slow in bf16
                scores = (query * attention.scaling @ key.mT).add_(mask.to(key.dtype))  # (R, heads, W, W)
                attended = attention.dropout(scores.softmax(dim=3)) @ value
            else:
                attended = F.scaled_dot_product_attention(query, key, value, mask)
            packed = layer.attention.output(queries.from_heads(attended), residual)
            packed = layer.output(layer.intermediate(packed), packed)
            if each or layer is layers[-1]:
                outputs.append(queries.unpack(packed))
        return outputs
