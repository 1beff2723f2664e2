"""The setting `lean`: the same model, without the costs that torch adds to each step on a CPU.

The sums come in another order and the dropout masks from another generator, so a run differs as with another seed.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from etre_core.support.hardware import is_amd_with_avx512

ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
ONEDNN_BF16 = ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # with AVX2 alone, torch emulates it

_prepared: WeakKeyDictionary[nn.Module, tuple[object, Any]] = WeakKeyDictionary()  # no part of a copy or a state_dict
_next = WeakIdKeyDictionary()  # by weight: its version, and the cast that its last step has left

PIECE = 2**18  # weights; with their gradient and moments they fit into the processor's cache


def by_onednn(values: Tensor) -> bool:
    """In fp32 torch calls MKL, which has half of oneDNN's speed on AMD's processors with AVX-512.

    On the others MKL is as fast or faster, most of all in the backward pass, where oneDNN copies a transposed matrix.
    """
    return ONEDNN and values.is_cpu and (torch.is_autocast_enabled("cpu") or is_amd_with_avx512())


def make_lean(encoder: nn.Module) -> None:
    """In place. The weights keep their names, so that a saved encoder loads without this file."""
    for module in encoder.modules():
        module.__class__ = {nn.Linear: Linear, nn.Dropout: Dropout}.get(type(module), type(module))


def use_int8(encoder: nn.Module) -> None:
    """For prediction by a lean encoder."""
    for module in encoder.modules():
        if isinstance(module, Linear):
            module.int8 = True


class Dropout(nn.Dropout):
    """Draws 16 random bits for each value, in bulk. Torch draws 64, one value at a time, and takes 8 times as long."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and values.is_cpu):
            return super().forward(values)
        generator, size = np.random.SFC64(int(torch.randint(2**62, ()))), values.numel()  # so torch's seed decides
        kept = generator.random_raw(-(-size // 4)).view(np.uint16)[:size] >= round(self.p * 2**16)
        return values * torch.from_numpy(kept.view(np.uint8)).to(values.dtype).view_as(values).div_(1 - self.p)


class Linear(nn.Linear):
    """Casts its matrix once for as long as that stays the same, where autocast does so for each batch."""

    int8 = False

    def forward(self, values: Tensor) -> Tensor:
        if not (self.int8 or by_onednn(values)):
            return super().forward(values)
        kind = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else values.dtype
        lines, learning = values.flatten(end_dim=-2), torch.is_grad_enabled()
        with torch.autocast("cpu", enabled=False):
            if learning:
                result = _Product.apply(lines.to(kind), self.weight, self.bias, self._matrix(kind, "plain"))
            elif self.int8:
                result = _times_in_int8(lines.float(), self.bias, *self._matrix(torch.int8, "blocked"))
            else:
                result = product(lines.to(kind), self._matrix(kind, "blocked"), self.bias)
        return result.unflatten(0, values.shape[:-1])

    def _matrix(self, kind: torch.dtype, layout: str) -> Any:
        """`blocked` is the layout that oneDNN multiplies by fastest, and serves no backward pass."""
        weight, (version, cast) = self.weight.detach(), _next.pop(self.weight, (None, None))
        if kind == weight.dtype or (layout == "plain" and self.weight.requires_grad):
            _prepared.pop(self, None)  # it is about to change
            return cast if version == weight._version and cast.dtype == kind else weight.to(kind)
        state = kind, layout, weight.data_ptr(), weight._version
        if _prepared.get(self, [None])[0] != state:
            low = _quantised(weight) if kind == torch.int8 else weight.to(kind)
            blocked = layout == "blocked" and kind != torch.int8 and ONEDNN_BF16
            _prepared[self] = state, torch.ops.mkldnn._reorder_linear_weight(low, 512) if blocked else low
        return _prepared[self][1]


class _Product(torch.autograd.Function):
    """lines @ weight.T + bias, computed with `matrix`, which is the weight in the precision of the lines."""

    @staticmethod
    def forward(context: Any, lines: Tensor, weight: Tensor, bias: Tensor | None, matrix: Tensor) -> Tensor:
        context.save_for_backward(lines if weight.requires_grad else None, matrix)
        return product(lines, matrix, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (lines, matrix), needed = context.saved_tensors, context.needs_input_grad
        return (
            product(gradient, matrix.T) if needed[0] else None,
            product(gradient.T, lines.T) if needed[1] else None,
            gradient.sum(dim=0) if needed[2] else None,
            None,
        )


def product(lines: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    bias = None if bias is None else bias.to(lines.dtype)
    if lines.dtype == torch.float32 or matrix.is_mkldnn:
        return torch.ops.mkldnn._linear_pointwise(lines, matrix, bias, "none", [], "")
    return F.linear(lines, matrix, bias)


def _quantised(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Each line in whole numbers, with its scale. They have 7 bits, since AVX2 adds two products in 16."""
    scales = weight.abs().amax(dim=1).clamp_min(1e-12) / 63
    return torch.ops.onednn.qlinear_prepack((weight / scales[:, None]).round().to(torch.int8), None), scales


def _times_in_int8(lines: Tensor, bias: Tensor | None, matrix: Tensor, scales: Tensor) -> Tensor:
    """Each token has its own scale, so that its states do not depend on the rest of its batch."""
    steps = lines.abs().amax(dim=1, keepdim=True).clamp_min(1e-12) / 127
    whole = (lines / steps).add_(128.5).to(torch.uint8)
    operands = whole, 1.0, 128, matrix, scales, torch.zeros(len(scales), dtype=torch.long), None
    result = torch.ops.onednn.qlinear_pointwise(*operands, 1.0, 0, torch.float32, "none", [], "").mul_(steps)
    return result if bias is None else result.add_(bias)


@contextmanager
def narrow_gradients(weights: Sequence[Tensor]) -> Iterator[None]:
    """Leave a matrix's gradient in bf16 if it was computed so. Only `step_in_turn` can take it."""
    for weight in weights:
        weight.grad_dtype = None
    try:
        yield
    finally:
        for weight in weights:
            weight.grad, weight.grad_dtype = None, weight.dtype


@torch.no_grad()
def step_in_turn(optimizer: torch.optim.AdamW, factor: float) -> None:
    """Scale the gradients and step. A large matrix does both at once, so that it is fetched from memory once."""
    stepped = [(w, group) for group in optimizer.param_groups for w in group["params"] if w.grad is not None]
    casts = {}
    for weight, group in stepped:
        if weight.numel() >= PIECE and optimizer.state.get(weight):  # the optimizer's own first step makes the state
            casts[weight] = _step_large(weight, optimizer.state[weight], group, factor)
        else:
            weight.grad = weight.grad.float().mul_(factor)
    optimizer.step()
    optimizer.zero_grad()
    torch.autograd.graph.increment_version([weight for weight, _ in stepped])  # which a fused step leaves out
    _next.update({weight: (weight._version, cast) for weight, cast in casts.items() if cast is not None})


def _step_large(weight: Any, state: dict[str, Tensor], group: dict[str, Any], factor: float) -> Tensor | None:
    """A gradient in bf16 is widened piece by piece, and its memory takes the new weight's cast, which is returned."""
    gradient, weight.grad = weight.grad.contiguous(), None
    rates = {key: group[key] for key in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
    adamw = partial(torch._fused_adamw_, beta1=group["betas"][0], beta2=group["betas"][1], **rates)
    state["step"] += 1
    tensors = weight, gradient, state["exp_avg"], state["exp_avg_sq"]
    if gradient.dtype == weight.dtype:
        adamw(*([tensor] for tensor in tensors), [], [state["step"]], grad_scale=1 / torch.tensor(float(factor)))
        return None
    for piece, own, mean, square in zip(*(tensor.view(-1).split(PIECE) for tensor in tensors), strict=True):
        adamw([piece], [own.float().mul_(factor)], [mean], [square], [], [state["step"]])
        own.copy_(piece)
    return gradient
