"""The setting `lean`: faster `Dropout` and `Linear` layers for a CPU. docs/speed.md has what each gains.

The sums come in another order and the dropout masks from another generator, so a run differs as with another seed.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.support.hardware import has_onednn, is_amd_with_avx512

# By layer: its weight's version, its matrix in int8, and the scales. oneDNN's matrices cannot be copied with a model.
_int8_weights: WeakKeyDictionary[nn.Module, tuple[int, Tensor, Tensor]] = WeakKeyDictionary()


def make_lean(encoder: nn.Module) -> None:
    """Swap the layers' classes in place. The weights keep their names, so a saved encoder loads without this file."""
    for module in encoder.modules():
        module.__class__ = {nn.Linear: Linear, nn.Dropout: Dropout}.get(type(module), type(module))


def use_int8(encoder: nn.Module) -> None:
    """Let a lean encoder predict in int8."""
    for module in encoder.modules():
        if isinstance(module, Linear):
            module.int8 = True


def has_int8() -> bool:
    """Whether int8 runs here. Its two operators are private to torch, so a later release may lack them."""
    return has_onednn() and all(hasattr(torch.ops.onednn, name) for name in ("qlinear_prepack", "qlinear_pointwise"))


def by_onednn(device: torch.device) -> bool:
    """Whether oneDNN multiplies on this device: in bf16 always, and in fp32 on AMD's processors with AVX-512.

    There it has twice the speed of MKL, which torch calls in fp32. On other processors MKL is as fast or faster.
    """
    return device.type == "cpu" and has_onednn() and (torch.is_autocast_enabled("cpu") or is_amd_with_avx512())


class Dropout(nn.Dropout):
    """Draws 16 random bits for each value, in bulk. Torch draws 64, one value at a time, and takes 8 times as long."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and values.is_cpu):
            return super().forward(values)
        generator, size = np.random.SFC64(int(torch.randint(2**62, ()))), values.numel()  # so torch's seed decides
        bits = generator.random_raw((size + 3) // 4).view(np.uint16)[:size]
        kept = torch.from_numpy((bits >= round(self.p * 2**16)).view(np.uint8))
        return values * kept.to(values.dtype).view_as(values).div_(1 - self.p)


class Linear(nn.Linear):
    """Multiplies in fp32 through oneDNN where that is faster, or in int8 after `use_int8`."""

    int8 = False

    def forward(self, values: Tensor) -> Tensor:
        if self.int8 and not torch.is_grad_enabled():
            return self._in_int8(values.flatten(end_dim=-2)).unflatten(0, values.shape[:-1])
        _int8_weights.pop(self, None)  # a step may follow, and fused AdamW does not raise a weight's version
        if torch.is_autocast_enabled("cpu") or not by_onednn(values.device):
            return super().forward(values)
        return _Product.apply(values.flatten(end_dim=-2), self.weight, self.bias).unflatten(0, values.shape[:-1])

    def _in_int8(self, rows: Tensor) -> Tensor:
        """Each token has its own scale, so that its states do not depend on the rest of its batch."""
        if self not in _int8_weights or _int8_weights[self][0] != self.weight._version:
            scales = self.weight.abs().amax(dim=1).clamp_min(1e-12) / 63  # 7 bits, since AVX2 adds two products in 16
            matrix = (self.weight / scales[:, None]).round().to(torch.int8)
            _int8_weights[self] = self.weight._version, torch.ops.onednn.qlinear_prepack(matrix, None), scales
        _, matrix, scales = _int8_weights[self]
        steps = rows.abs().amax(dim=1, keepdim=True).clamp_min(1e-12) / 127
        whole = (rows / steps).add_(128.5).to(torch.uint8)
        operands = whole, 1.0, 128, matrix, scales, torch.zeros(len(scales), dtype=torch.long), None
        result = torch.ops.onednn.qlinear_pointwise(*operands, 1.0, 0, torch.float32, "none", [], "").mul_(steps)
        return result if self.bias is None else result.add_(self.bias)


def product(rows: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows @ matrix.T + bias. In fp32 it calls oneDNN, if this release of torch has that private operator."""
    if rows.dtype == torch.float32 and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return torch.ops.mkldnn._linear_pointwise(rows, matrix, bias, "none", [], "")
    return F.linear(rows, matrix, bias)


class _Product(torch.autograd.Function):
    """`product` with a backward pass, which oneDNN's operator lacks."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows if weight.requires_grad else None, weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), needed = context.saved_tensors, context.needs_input_grad
        return (
            product(gradient, weight.T) if needed[0] else None,
            product(gradient.T, rows.T) if needed[1] else None,
            gradient.sum(dim=0) if needed[2] else None,
        )
