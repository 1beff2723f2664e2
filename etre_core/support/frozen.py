"""Run the frozen layers once for each row, and not once in each epoch and each pass of MC dropout.

Their output can be reused only if it is always the same, so these layers lose their dropout.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from etre_core.data.batches import Batch
from etre_core.errors import InputError
from etre_core.support.encoders import layer_stack, refusing

__all__: list[str] = []

MAX_BYTES = 2**30  # 350,000 tokens of roberta-base. Rows past that are computed each time, so memory stays flat.


class FrozenStates:
    """The output of an encoder's first `depth` layers, by row of tokens."""

    def __init__(self, encoder: nn.Module, depth: int) -> None:
        self.encoder, self.depth = encoder, depth
        self.known: dict[tuple[int, ...], Tensor] = {}
        self.bytes = 0

    def last_states(self, batch: Batch, inputs: dict[str, Tensor]) -> Tensor:
        """The encoder's last hidden states, (R, L, H), of which only the trained layers' share is computed anew."""
        rows = [tuple(row[:n]) for row, n in zip(batch.tokens.tolist(), batch.lengths.tolist(), strict=True)]
        found = {row: self.known[row] for row in rows if row in self.known}
        if new := [place for place, row in enumerate(rows) if row not in found]:
            computed = self._frozen({name: values[new] for name, values in inputs.items()})
            for place, states in zip(new, computed, strict=True):
                found[rows[place]] = kept = states[: len(rows[place])].clone()
                if self.bytes + kept.nbytes <= MAX_BYTES:
                    self.known[rows[place]], self.bytes = kept, self.bytes + kept.nbytes
        frozen = pad_sequence([found[row] for row in rows], batch_first=True)  # (R, L, H)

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

    def clear(self) -> None:
        self.known, self.bytes = {}, 0

    @torch.no_grad()
    def _frozen(self, inputs: dict[str, Tensor]) -> Tensor:
        outputs: list[Any] = []
        training = self.encoder.training
        with (
            self._only(slice(self.depth)) as layers,
            layers[-1].register_forward_hook(lambda _, __, output: outputs.append(output)),
        ):
            self.encoder.eval()(**inputs)
        self.encoder.train(training)
        return outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0]

    @contextmanager
    def _only(self, part: slice) -> Iterator[nn.ModuleList]:
        """Take the other layers out for a moment, which works without knowing the encoder's architecture."""
        name, stack = layer_stack(self.encoder)
        self.encoder.set_submodule(name, layers := stack[part])
        try:
            yield layers
        finally:
            self.encoder.set_submodule(name, stack)
