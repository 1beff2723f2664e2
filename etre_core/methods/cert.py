"""CERT (Fang et al., 2020): MoCo on two views of the training sentences, without labels, then plain fine-tuning."""

import copy
import random
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.data import Pair
from etre_core.data.batches import Batch
from etre_core.data.contexts import Row
from etre_core.encoders.hub import NO_KERNELS, commit_of, pretrained
from etre_core.encoders.loading import refusing
from etre_core.losses import KeyQueue, contrastive_loss
from etre_core.methods.baseline import baseline
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.support.devices import send
from etre_core.support.progress import bar
from etre_core.training import Curve, Task, Trained, move_average, train

__all__ = ["cert"]

PROJECTED = 128  # MoCo's


class SentenceEncoder(nn.Module):
    """The mean of a sentence's states, projected by two layers and L2-normalised."""

    def __init__(self, model: RelationModel) -> None:
        super().__init__()
        width = model.encoder.config.hidden_size
        self.model = model
        self.projection = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, PROJECTED))
        self.to(model.device)

    def forward(self, batch: Batch) -> Tensor:
        states = self.model.states(batch)[-1]  # (R, L, H)
        inside = send(batch.real(), states.device).to(states.dtype)[..., None]  # (R, L, 1)
        return F.normalize(self.projection((states * inside).sum(dim=1) / inside.sum(dim=1)), dim=1)


def cert(task: Task, settings: Settings) -> Trained:
    """Pre-train the encoder with MoCo, then fine-tune it as the baseline does."""
    model = RelationModel(settings, task.labels)
    pretraining = moco(model, sentences_of(task.train), settings)
    return Trained(model, baseline(task, settings, model).curve, {"pretraining": pretraining})


def sentences_of(pairs: Sequence[Pair]) -> list[str]:
    """The distinct sentences of the pairs' documents."""
    documents = {pair.document.id: pair.document for pair in pairs}.values()
    sentences = (" ".join(d.text[start:end].split()) for d in documents for start, end in pairwise(d.boundaries))
    return list(dict.fromkeys(sentences))


def moco(model: RelationModel, sentences: Sequence[str], settings: Settings) -> Curve:
    """Train the model's encoder in place to tell a sentence's other view from the views of other sentences."""
    query_encoder = SentenceEncoder(model)
    key_encoder = copy.deepcopy(query_encoder).requires_grad_(False).eval()
    queue = KeyQueue(settings.cert_queue, PROJECTED).to(model.device)
    translated = [translate(sentences, route, model.device, settings.trust_code) for route in settings.back_translation]
    latest_keys = torch.empty(0)

    def view(number: int, side: int, rng: random.Random) -> Row:
        if translated:  # with one route, the second view is the sentence itself
            text = [*translated, sentences][side][number]
        else:
            text = swap_and_delete(sentences[number], settings.cert_noise, rng)
        return Row(tuple(model.tokenizer(text, truncation=True, max_length=model.max_tokens)["input_ids"]), [number])

    def batches(rng: random.Random) -> list[tuple[Batch, ...]]:
        order, size = rng.sample(range(len(sentences)), len(sentences)), settings.cert_batch_size
        groups = [order[start : start + size] for start in range(0, len(order), size)]
        return [tuple(model.batch([view(n, side, rng) for n in group]) for side in (0, 1)) for group in groups]

    def objective(views: tuple[Batch, ...], _progress: float) -> dict[str, Tensor]:
        nonlocal latest_keys
        latest_keys = key_encoder(views[1])
        # With so few sentences the queue can hold a sentence's own key from the last epoch, which is no negative.
        mask = send(views[0].index, model.device)[:, None] != queue.labels
        losses = contrastive_loss(query_encoder(views[0]), latest_keys, queue.keys, tau=settings.cert_tau, mask=mask)
        return {"loss": losses.mean()}

    def after_step(views: tuple[Batch, ...]) -> None:
        move_average(key_encoder, query_encoder, settings.cert_momentum)
        queue.push(latest_keys, views[1].index)

    return train(
        query_encoder,
        batches,
        objective,
        settings,
        epochs=settings.cert_epochs,
        dev_f1=None,
        after_step=after_step,
        stage="MoCo",
        carried=[key_encoder, queue],
    )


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

    with refusing(f"cannot load the translation model {name!r} of back_translation"):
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
