"""CERT's two views of a sentence: word-level noise, or back-translation."""

import random
from collections.abc import Sequence
from typing import Any

import torch

from etre_core.encoders.hub import NO_KERNELS, commit_of, pretrained
from etre_core.encoders.loading import loading
from etre_core.support.progress import bar


def swap_and_delete(sentence: str, rate: float, rng: random.Random) -> str:
    """Swap the share `rate` of the words with others, then delete each word with that chance. One always stays."""
    words = sentence.split()
    for _ in range(round(rate * len(words))):
        i, j = rng.randrange(len(words)), rng.randrange(len(words))
        words[i], words[j] = words[j], words[i]
    return " ".join([word for word in words if rng.random() >= rate] or words[:1])


def load_translator(name: str, trust_code: bool) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    with loading(f"translation model {name!r} of back_translation"):
        source = name, commit_of(name, None), trust_code
        return pretrained(AutoModelForSeq2SeqLM, *source, **NO_KERNELS).eval(), pretrained(AutoTokenizer, *source)


def translate(sentences: Sequence[str], route: Sequence[str], device: torch.device, trust_code: bool) -> list[str]:
    """Pass the sentences through each model of the route in turn, decoding greedily."""
    for name in route:
        model, tokenizer = load_translator(name, trust_code)
        model.to(device)
        translated: list[str] = []
        for start in bar(range(0, len(sentences), 16), "translating"):
            text = tokenizer(list(sentences[start : start + 16]), padding=True, truncation=True, return_tensors="pt")
            tokens, mask = text["input_ids"].to(device), text["attention_mask"].to(device)
            limit = min(2 * tokens.shape[1], tokenizer.model_max_length)
            output = model.generate(tokens, attention_mask=mask, num_beams=1, do_sample=False, max_length=limit)
            translated += tokenizer.batch_decode(output, skip_special_tokens=True)
        sentences = translated
    return list(sentences)
