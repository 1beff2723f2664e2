"""Run the frozen layers once for each row, and not once in each epoch and each pass of MC dropout.

Their output can be reused only if it is always the same, so these layers lose their dropout.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.data.batches import Batch
from etre_core.encoders.loading import layer_stack, refusing
from etre_core.encoders.packing import through
from etre_core.encoders.states import KeptStates
from etre_core.errors import InputError


class FrozenStates(KeptStates):
    """The output of an encoder's first `depth` layers."""

    def __init__(self, encoder: Any, depth: int, packed: bool = False) -> None:
        super().__init__()
        self.encoder, self.depth, self.packed = encoder, depth, packed

    def states(self, batch: Batch, inputs: dict[str, Tensor]) -> Tensor:
        """(R, L, H)."""
        return self.of(batch, lambda new: self._frozen({name: values[new] for name, values in inputs.items()}))

    def last_states(self, batch: Batch, inputs: dict[str, Tensor], wanted: Tensor | None = None) -> Tensor:
        """The encoder's last hidden states, (R, L, H), of which only the trained layers' share is computed anew."""
        frozen = self.states(batch, inputs)
        if self.packed:
            layers = self.encoder.encoder.layer[self.depth :]
            return through(layers, frozen, inputs["attention_mask"].bool(), wanted)[-1]

        def swap(_layer: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
            added = arguments[0].shape[1] - frozen.shape[1]  # Longformer pads the rows further, to whole windows
            return F.pad(frozen, (0, 0, 0, added)) if added else frozen, *arguments[1:]

        with self._only(slice(self.depth, None)) as layers, layers[0].register_forward_pre_hook(swap):
            return self.encoder(**inputs).last_hidden_state

    @torch.no_grad()
    def check(self, batch: Batch, inputs: dict[str, Tensor]) -> None:
        """Splitting an encoder assumes that one tensor passes from layer to layer, so try that it does."""
        with refusing(f"reuse_frozen: set it to false, as this encoder cannot be split after layer {self.depth}"):
            whole, split = self.encoder.eval()(**inputs).last_hidden_state, self.last_states(batch, inputs)
        read = inputs["attention_mask"].bool()  # the padding's states are not kept
        if not torch.allclose(whole[read], split[read], atol=1e-4):
            raise InputError(
                f"reuse_frozen: this encoder gives other states when split after layer {self.depth}; set it to false"
            )
        self.clear()

    @torch.no_grad()
    def _frozen(self, inputs: dict[str, Tensor]) -> Tensor:
        outputs: list[Any] = []
        training = self.encoder.training
        with self._only(slice(self.depth)) as layers:
            self.encoder.eval()
            if self.packed:
                outputs = through(layers, self.encoder.embeddings(inputs["input_ids"]), inputs["attention_mask"].bool())
            else:
                with layers[-1].register_forward_hook(lambda _, __, output: outputs.append(output)):
                    self.encoder(**inputs)
        self.encoder.train(training)
        return outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0]

    @contextmanager
    def _only(self, part: slice) -> Iterator[Any]:
        """Take the other layers out for a moment, which works without knowing the encoder's architecture."""
        name, stack = layer_stack(self.encoder)
        self.encoder.set_submodule(name, layers := stack[part])
        try:
            yield layers
        finally:
            self.encoder.set_submodule(name, stack)
