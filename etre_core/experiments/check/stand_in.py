"""A randomly initialised encoder, so that a check needs no download."""

import re
from pathlib import Path

import torch

from etre_core.data.synthetic.demo import stories
from etre_core.encoders.hub import encoder_files
from etre_core.encoders.loading import quietly
from etre_core.settings import Settings

ROBERTA_BASE = {"vocab_size": 50_265, "hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
SMALL = {"vocab_size": 1000, "hidden_size": 64, "intermediate_size": 256, "num_attention_heads": 2}


def save_random_encoder(folder: Path, small: bool) -> None:
    """It has 12 layers, and a token for each word of the synthetic stories."""
    from transformers import BertTokenizer, RobertaConfig, RobertaModel

    words = sorted(set(re.findall(r"\w+|\S", " ".join(story.text for story in stories(100, 0)).lower())))
    tokens = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *words]  # RoBERTa pads with token 1
    shape = {"num_hidden_layers": 12, "max_position_embeddings": 514} | (SMALL if small else ROBERTA_BASE)
    config = RobertaConfig.from_dict(shape)
    torch.manual_seed(0)
    with quietly():
        RobertaModel(config).save_pretrained(folder)
        BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)


def has_encoder(settings: Settings) -> bool:
    """Whether its weights are on this machine already."""
    return any(path.suffix in (".safetensors", ".bin") for path in encoder_files(settings.encoder, settings.revision))
