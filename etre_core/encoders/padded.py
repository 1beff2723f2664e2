"""Run an encoder, or some of its layers, as transformers does: on padded rows. It works for any architecture."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.data.batches import Batch
from etre_core.encoders.loading import layer_stack
from etre_core.support.devices import send


@dataclass
class PaddedRunner:
    """Each result is (R, L, H). `events_only` allows a runner to leave the other tokens' states at zero."""

    encoder: Any  # a transformers model
    device: torch.device

    def inputs(self, batch: Batch) -> dict[str, Tensor]:
        return {"input_ids": send(batch.tokens, self.device), "attention_mask": send(batch.real().long(), self.device)}

    def all_layers(self, batch: Batch) -> list[Tensor]:
        """The embeddings, and then each layer's output."""
        output = self.encoder(**self.inputs(batch), output_hidden_states=True)
        return [*output.hidden_states[:-1], output.last_hidden_state]

    def last_layer(self, batch: Batch, events_only: bool) -> Tensor:
        return self.all_layers(batch)[-1]

    def lower_layers(self, batch: Batch, depth: int) -> Tensor:
        """The output of the first `depth` layers."""
        outputs = []

        def record(_layer: nn.Module, _arguments: Any, output: Any) -> None:
            outputs.append(output[0] if isinstance(output, tuple) else output)

        with self._only(slice(depth)) as layers, layers[-1].register_forward_hook(record):
            self.encoder(**self.inputs(batch))
        return outputs[0]

    def upper_layers(self, batch: Batch, depth: int, lower: Tensor, events_only: bool) -> Tensor:
        """The last layer's output, given that of the first `depth` layers."""

        def replace_input(_layer: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
            added = arguments[0].shape[1] - lower.shape[1]  # Longformer pads the rows further, to whole windows
            return F.pad(lower, (0, 0, 0, added)), *arguments[1:]

        with self._only(slice(depth, None)) as layers, layers[0].register_forward_pre_hook(replace_input):
            return self.encoder(**self.inputs(batch)).last_hidden_state

    @contextmanager
    def _only(self, part: slice) -> Iterator[Any]:
        """Take the other layers out for a moment, which works without knowing the encoder's architecture."""
        name, stack = layer_stack(self.encoder)
        self.encoder.set_submodule(name, layers := stack[part])
        try:
            yield layers
        finally:
            self.encoder.set_submodule(name, stack)
