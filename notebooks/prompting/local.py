"""A transformers model on this machine: its answers, and the training of its adapters."""

import random
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

from etre_core.encoders.loading import quietly, refusing
from etre_core.errors import InputError
from etre_core.experiments.language_models import LanguageModel
from etre_core.support.devices import choose_device, choose_precision
from etre_core.support.files import with_home
from etre_core.support.progress import bar, say

ANSWER_TOKENS = 12  # enough for any label. After a change to this or to GREEDY, raise `records.VERSION`.
# These go over a model's own settings, whose penalty for repeating would fall on the labels in the prompt.
GREEDY = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "no_repeat_ngram_size": 0, "min_length": 0}
NO_TARGET = -100  # cross-entropy skips these places


def read_config(about: LanguageModel) -> Any:
    """It is quick, so it also serves to find a mistake before any long work."""
    with refusing(f"language_models: cannot load {about.name!r}"):
        config = AutoConfig.from_pretrained(str(with_home(about.name)), trust_remote_code=False)
    if type(config) in MODEL_FOR_MASKED_LM_MAPPING and not config.is_encoder_decoder:
        raise InputError(f"language_models: {about.name} is an encoder, and cannot write an answer")
    if about.tuning and config.is_encoder_decoder:
        raise InputError(f"language_models: {about.name}: tuning needs a decoder, such as GPT-2 or Llama")
    return config


class Local:
    def __init__(self, about: LanguageModel, device: str, precision: str) -> None:
        self.about = about
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device)
        place, dtype = str(with_home(about.name)), torch.bfloat16 if self.precision == "bf16" else torch.float32
        self.config = read_config(about)
        kind = AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else AutoModelForCausalLM
        with refusing(f"language_models: cannot load {about.name!r}"):
            self.model: Any = kind.from_pretrained(place, dtype=dtype, trust_remote_code=False)
            self.tokenizer: Any = AutoTokenizer.from_pretrained(place, trust_remote_code=False)
        self.model.to(self.device)
        self.pad = self.tokenizer.pad_token_id or self.tokenizer.eos_token_id or 0  # it is masked, so any will do

    def encode(self, prompts: Sequence[str]) -> list[list[int]]:
        """A chat model reads each prompt as a user's message."""
        if self.tokenizer.chat_template:
            chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
            rows = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True, enable_thinking=False)[
                "input_ids"
            ]
        else:
            rows = self.tokenizer(list(prompts), verbose=False)["input_ids"]
        needed = max(map(len, rows)) + ANSWER_TOKENS
        limit = getattr(self.config, "max_position_embeddings", needed)
        if needed > limit:
            raise InputError(f"language_models: {self.about.name} reads {limit} tokens, and a prompt needs {needed}")
        return rows

    def padded(self, rows: Sequence[Sequence[int]], value: int) -> Tensor:
        """A decoder goes on from its last token, so its padding comes first."""
        side = "right" if self.config.is_encoder_decoder else "left"
        tensors = [torch.tensor(row) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=value, padding_side=side).to(self.device)

    def batch(self, rows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        ones = [[1] * len(row) for row in rows]
        return {"input_ids": self.padded(rows, self.pad), "attention_mask": self.padded(ones, 0)}

    def answers(self, prompts: Sequence[str]) -> list[str]:
        """By greedy decoding. Prompts of like length share a batch."""
        rows, answers = self.encode(prompts), [""] * len(prompts)
        by_length = sorted(range(len(rows)), key=lambda number: len(rows[number]))
        self.model.eval()
        for numbers in bar(in_batches(by_length, self.about.batch_size), self.about.name):
            batch = self.batch([rows[number] for number in numbers])
            with quietly():  # of the model's own settings for sampling, which are not used
                tokens = self.model.generate(**batch, **GREEDY, max_new_tokens=ANSWER_TOKENS, pad_token_id=self.pad)
            if not self.config.is_encoder_decoder:  # a decoder's output starts with its input
                tokens = tokens[:, batch["input_ids"].shape[1] :]
            for number, own in zip(numbers, tokens, strict=True):
                answers[number] = self.tokenizer.decode(own, skip_special_tokens=True)
        return answers


def in_batches(numbers: list[int], size: int) -> list[list[int]]:
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def answer_loss(local: Local, prompts: Sequence[list[int]], answers: Sequence[list[int]]) -> Tensor:
    """The mean cross-entropy of the answers' tokens. The prompts' own tokens are read, and not learnt."""
    batch = local.batch([prompt + answer for prompt, answer in zip(prompts, answers, strict=True)])
    positions = (batch["attention_mask"].cumsum(dim=1) - 1).clamp_min(0)  # they start after the padding
    targets = local.padded(answers, NO_TARGET)  # (B, A)
    logits = local.model(**batch, position_ids=positions, logits_to_keep=targets.shape[1] + 1).logits
    logits = logits[:, :-1].float()  # (B, A, vocabulary): each token is predicted from the one before it
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=NO_TARGET)


def tune(local: Local, prompts: Sequence[str], answers: Sequence[str], seed: int) -> list[float]:
    """Give a decoder low-rank adapters (LoRA), and train them to give these answers. Returns each step's loss."""
    tuning, tokenizer = local.about.tuning, local.tokenizer
    assert tuning
    prompt_rows = local.encode(prompts)
    space = "" if tokenizer.chat_template else " "
    answer_rows = [[*tokenizer.encode(space + a, add_special_tokens=False), tokenizer.eos_token_id] for a in answers]

    torch.manual_seed(seed)
    transposed = local.config.model_type == "gpt2"  # as it stores its matrices
    adapters = LoraConfig(r=tuning.rank, lora_alpha=tuning.rank, target_modules="all-linear", fan_in_fan_out=transposed)
    local.model = get_peft_model(local.model, adapters).train()
    weights = [weight for weight in local.model.parameters() if weight.requires_grad]

    rng, batches = random.Random(seed), []
    for _ in range(tuning.epochs):
        batches += in_batches(rng.sample(range(len(prompts)), len(prompts)), local.about.batch_size)
    optimizer = torch.optim.AdamW(weights, lr=tuning.lr)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    losses = []
    for numbers in bar(batches, local.about.name):
        loss = answer_loss(local, [prompt_rows[n] for n in numbers], [answer_rows[n] for n in numbers])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(round(loss.item(), 4))
    local.model = local.model.merge_and_unload()
    say(f"  {len(batches)} steps, from a loss of {losses[0]:.2f} to {losses[-1]:.2f}")
    return losses
