"""Low-rank adapters (Hu et al., 2022), from PEFT: a matrix W stays as it is, and W + 2BA takes its place."""

from typing import Any

from torch import nn

from etre_core.encoders.loading import layer_stack
from etre_core.errors import InputError


def add_adapters(encoder: Any, rank: int, frozen_layers: int) -> None:
    """To every matrix of the layers above the frozen ones. Nothing else of the encoder trains afterwards."""
    from peft import LoraConfig, inject_adapter_in_model  # slow to import, and most runs do without

    free = set(layer_stack(encoder)[1][frozen_layers:].modules())
    names = [name for name, part in encoder.named_modules() if part in free and isinstance(part, nn.Linear)]
    if not names:
        raise InputError("adapters: they need a layer of its own that is not frozen, with linear maps in it")
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names), encoder)
    for name in names:
        encoder.get_submodule(name).cast_input_dtype_enabled = False  # or bf16 would go to fp32 and back


def merge_adapters(encoder: Any) -> None:
    """Add each update to its matrix, so that predicting costs no more than without adapters."""
    for part in encoder.modules():
        if hasattr(part, "lora_A") and not part.merged:
            part.merge()
