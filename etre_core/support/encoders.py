"""Load any Hugging Face encoder, by name or from a folder, and freeze parts of it.

Importing transformers takes seconds, so it waits for the first load: rendering stored runs never needs it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from etre_core.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

__all__: list[str] = []

fetched: set[tuple[str, str | None]] = set()  # asking the hub about these again would take most of each load's time
_tokenizers: dict[tuple[str, str | None], PreTrainedTokenizerBase] = {}


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' bars and notices: unused pre-training heads are no news."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def refusing(complaint: str) -> Iterator[None]:
    """Run transformers' code quietly, and turn a failure into one line: the complaint, then the cause."""
    try:
        with quietly():
            yield
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # the hub, safetensors, tokenizers and each architecture have errors of their own
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(f"{complaint}: {cause}") from None


def loading(what: str) -> AbstractContextManager[None]:
    return refusing(f"cannot load the {what}")


def encoder_depth(name: str, max_layers: int | None, revision: str | None = None) -> int:
    from transformers import AutoConfig

    with loading(f"encoder {name!r}"):
        depth = AutoConfig.from_pretrained(name, revision=revision).num_hidden_layers
    return min(depth, max_layers or depth)


def load_encoder(
    name: str, max_layers: int | None = None, revision: str | None = None, *, shared: bool = False, **options: Any
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """With `shared`, the caller will not change the tokenizer, so that of an earlier call may serve."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    source: dict[str, Any] = {"revision": revision, "local_files_only": (name, revision) in fetched}
    with loading(f"encoder {name!r}"):
        config = AutoConfig.from_pretrained(name, **source)
        if max_layers and max_layers < config.num_hidden_layers:
            _keep_layers(config, max_layers)
        encoder = AutoModel.from_pretrained(name, config=config, dtype=torch.float32, **source, **options)
        commit = getattr(config, "_commit_hash", None) if shared else None  # a folder has none, and may change
        tokenizer = _tokenizers.get((name, commit)) or AutoTokenizer.from_pretrained(name, **source)
    if commit:
        _tokenizers[name, commit] = tokenizer
    fetched.add((name, revision))
    if config.is_encoder_decoder:
        raise InputError(f"encoder: {name!r} is an encoder-decoder model, and an encoder alone is needed")
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"encoder: {name!r} has no fast tokenizer with a vocabulary, which locating events needs")
    return encoder, tokenizer


def _keep_layers(config: Any, layers: int) -> None:
    """Some settings are lists with an item for each layer, such as ModernBERT's kinds of attention. Cut those too."""
    for key, value in config.to_dict().items():
        # DeBERTa's `pos_att_type` lists terms of the attention, and is that long only by chance.
        if isinstance(value, list | tuple) and len(value) == config.num_hidden_layers and key != "pos_att_type":
            setattr(config, key, value[:layers])
    config.num_hidden_layers = layers


def token_limit(encoder: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> int:
    positions = getattr(encoder.config, "max_position_embeddings", -1)  # XLNet has no limit, and says -1
    # RoBERTa keeps its first two positions for padding.
    return min(tokenizer.model_max_length, positions - 2 if positions > 0 else 10**9)


def freeze(encoder: PreTrainedModel, layers: int, words: bool) -> None:
    """Freeze the word embeddings, or the first `layers` layers with all that lies below them."""
    if words:
        encoder.get_input_embeddings().requires_grad_(False)
    if layers == 0:
        return
    _, stack = layer_stack(encoder)
    if layers > len(stack):
        raise InputError(
            f"frozen_layers: cannot freeze {layers} layers of an encoder with {len(stack)} separate ones; "
            f"set it to {len(stack)}" + (" or less" if stack else "")
        )
    encoder.requires_grad_(False)
    stack[layers:].requires_grad_(True)


def layer_stack(encoder: Any) -> tuple[str, nn.ModuleList]:
    """The list of the encoder's layers, with its name. It is empty if they share their weights, as ALBERT's do."""
    lists = ((name, module) for name, module in encoder.named_modules() if isinstance(module, nn.ModuleList))
    return next((found for found in lists if len(found[1]) == encoder.config.num_hidden_layers), ("", nn.ModuleList()))
