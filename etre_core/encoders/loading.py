"""Load any Hugging Face encoder, by name or from a folder, and freeze parts of it.

Importing transformers takes seconds, so it waits for the first load: rendering stored runs never needs it.
"""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import torch
from torch import nn

from etre_core.encoders.hub import NO_KERNELS, commit_of, lacks_vocabulary, pretrained
from etre_core.errors import InputError
from etre_core.settings import Settings
from etre_core.support.files import digest

_pretrained_once = cache(pretrained)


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


def _loading(settings: Settings) -> AbstractContextManager[None]:
    return refusing(f"cannot load the encoder {settings.encoder!r}")


def encoder_commit(settings: Settings) -> str | None:
    """None for a folder."""
    with _loading(settings):
        return commit_of(settings.encoder, settings.revision)


def encoder_depth(settings: Settings) -> int:
    return _config(settings).num_hidden_layers


def load_encoder(settings: Settings, share_tokenizer: bool = False, /, **options: Any) -> tuple[Any, Any]:
    """The transformers model and its tokenizer. A caller that will not change it may share an earlier tokenizer."""
    from transformers import AutoModel, AutoTokenizer

    name, commit, config = settings.encoder, encoder_commit(settings), _config(settings)
    if config.is_encoder_decoder:
        raise InputError(f"encoder: {name!r} is an encoder-decoder model, and an encoder alone is needed")
    source = name, commit, settings.trust_code
    load_tokenizer = _pretrained_once if share_tokenizer and commit else pretrained  # a folder may change
    with _loading(settings):
        encoder = pretrained(AutoModel, *source, config=config, dtype=torch.float32, **NO_KERNELS, **options)
        tokenizer = load_tokenizer(AutoTokenizer, *source)
    if not tokenizer.is_fast or lacks_vocabulary(tokenizer):
        raise InputError(f"encoder: {name!r} has no fast tokenizer with a vocabulary, which locating events needs")
    return encoder, tokenizer


def encoder_checksum(settings: Settings) -> str:
    """Of the pre-trained weights and the vocabulary, so it is the same for every copy, however that was saved."""
    with torch.random.fork_rng(devices=[]):
        encoder, tokenizer = load_encoder(settings)
    # No head reads the pooler, and loading draws it at random if the files lack it, as roberta-base's do.
    weights = [weight for name, weight in encoder.named_parameters() if not name.startswith("pooler.")]
    checksums = sorted(hashlib.sha256(weight.detach().contiguous().numpy().data).hexdigest() for weight in weights)
    return digest([checksums, tokenizer.get_vocab()])


def _config(settings: Settings) -> Any:
    """The encoder's configuration, cut to `max_layers`."""
    from transformers import AutoConfig

    commit = encoder_commit(settings)
    with _loading(settings):
        config = pretrained(AutoConfig, settings.encoder, commit, settings.trust_code)
        depth = config.num_hidden_layers
        if settings.max_layers and settings.max_layers < depth:
            _keep_layers(config, settings.max_layers)
    return config


def _keep_layers(config: Any, layers: int) -> None:
    """Some settings are lists with an item for each layer, such as ModernBERT's kinds of attention. Cut those too."""
    for key, value in config.to_dict().items():
        # DeBERTa's `pos_att_type` lists terms of the attention, and is that long only by chance.
        if isinstance(value, list | tuple) and len(value) == config.num_hidden_layers and key != "pos_att_type":
            setattr(config, key, value[:layers])
    config.num_hidden_layers = layers


def token_limit(encoder: Any, tokenizer: Any) -> int:
    positions = getattr(encoder.config, "max_position_embeddings", -1)  # XLNet has no limit, and says -1
    # RoBERTa keeps its first two positions for padding.
    return min(tokenizer.model_max_length, positions - 2 if positions > 0 else 10**9)


def freeze(encoder: Any, layers: int, words: bool) -> None:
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
    for name, module in encoder.named_modules():
        if isinstance(module, nn.ModuleList) and len(module) == encoder.config.num_hidden_layers:
            return name, module
    return "", nn.ModuleList()
