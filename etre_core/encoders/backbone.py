"""The one object that turns a batch into hidden states. `load_backbone` chooses it when a model is built.

| class | computes |
| --- | --- |
| `Backbone` | every layer, for every batch |
| `ReusingBackbone` | the frozen lower layers once for each row (`reuse_frozen`) |
| `StoredBackbone` | the whole encoder once for each row, for all runs (`frozen_encoder`) |

Each runs the layers on padded rows, or with `lean` on packed ones. States come back in fp32, whatever the precision.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from etre_core.data.batches import Batch, collate
from etre_core.data.contexts import Row
from etre_core.encoders.adapters import add_adapters
from etre_core.encoders.lean import make_lean
from etre_core.encoders.loading import encoder_commit, freeze, load_encoder, refusing
from etre_core.encoders.packing import PackedRunner, can_pack
from etre_core.encoders.padded import PaddedRunner
from etre_core.encoders.states import KeptStates, Tokens
from etre_core.errors import InputError
from etre_core.settings import Settings
from etre_core.support import cache
from etre_core.support.devices import choose_device, choose_precision, configure, send
from etre_core.support.files import cache_folder, digest, encoder_identity
from etre_core.support.hardware import keep_few_kernels


class Backbone:
    """A pre-trained encoder with its tokenizer. It is no module, so it adds nothing to a model's `state_dict`."""

    caching = True  # until `stop_caching`
    reused_layers = 0  # the lower layers whose output is cached
    training = True  # the model's mode. A method may set the encoder's apart.

    def __init__(self, settings: Settings, share_tokenizer: bool = False) -> None:
        self.settings, self.device = settings, choose_device(settings.device)
        configure(self.device)
        keep_few_kernels()
        # Loading draws the weights that an encoder's files lack, and stored states must serve every seed.
        torch.manual_seed(0 if settings.frozen_encoder else settings.seed)
        # MPS's fused attention refuses dropout, which training and MC dropout need.
        options = {} if self.device.type in ("cpu", "cuda") else {"attn_implementation": "eager"}
        base = settings
        if settings.start:  # the papers' methods do without saved models
            from etre_core.encoders.cards import with_starting_encoder

            base = with_starting_encoder(settings)
        encoder, self.tokenizer = load_encoder(base, share_tokenizer, **options)
        self.encoder, self.depth = encoder.to(self.device), encoder.config.num_hidden_layers
        self.revision, self.known_tokens = encoder_commit(base), len(self.tokenizer)
        self.packed = settings.lean and can_pack(encoder)
        if settings.lean:
            make_lean(encoder)
        # A short batch with padding, on which the encoder is tried.
        self.probe = self.batch([Row(tuple(self.tokenizer.encode(text))) for text in ("It rained.", "It")])
        self._choose_precision()
        freeze(encoder, settings.frozen_layers, settings.frozen_words)
        if settings.adapters:
            torch.manual_seed(settings.seed)
            add_adapters(encoder, settings.adapters, settings.frozen_layers)

    @property
    def runner(self) -> PaddedRunner:
        return (PackedRunner if self.packed else PaddedRunner)(self.encoder, self.device)

    def batch(self, rows: Sequence[Row]) -> Batch:
        return collate(rows, self.tokenizer.pad_token_id or 0)

    def states(self, batch: Batch) -> list[Tensor]:
        """The embeddings, and then each layer's output: (R, L, H). No cache is used."""
        with self._autocast():
            return [states.float() for states in self.runner.all_layers(batch)]

    def last_states(self, batch: Batch, events_only: bool = False) -> Tensor:
        with self._autocast():
            return self.runner.last_layer(batch, events_only).float()

    def event_states(self, batch: Batch) -> tuple[Tensor, Batch]:
        """The last states of the events' tokens at least, and the batch whose spans point into them."""
        return self.last_states(batch, events_only=True), batch

    def cached_states(self, batch: Batch, layers: list[int]) -> list[Tensor] | None:
        """These layers' states, if the cache saves work on them."""
        return None

    def train(self, mode: bool) -> None:
        self.training = mode

    def clear_cache(self) -> None:
        """Forget the frozen layers' states, and free their memory."""

    def stop_caching(self) -> None:
        """Compute all states anew from now on, and keep none."""
        self.clear_cache()
        self.caching, self.reused_layers = False, 0

    @torch.no_grad()
    def add_tokens(self, tokens: Sequence[str]) -> None:
        known = self.tokenizer.get_vocab()
        pieces = {
            token: self.tokenizer.encode(token, add_special_tokens=False) for token in tokens if token not in known
        }
        self.tokenizer.add_tokens(list(pieces), special_tokens=True)  # which keeps their case
        if len(self.tokenizer) > self.encoder.get_input_embeddings().num_embeddings:
            self.encoder.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        words = self.encoder.get_input_embeddings().weight
        for token, ids in pieces.items():
            words[self.tokenizer.convert_tokens_to_ids(token)] = words[ids].mean(dim=0)

    def thaw_new_tokens(self) -> list[Tensor]:
        """Let tokens that were added to frozen word embeddings learn. Returns that matrix, if there are any."""
        known = self.known_tokens
        frozen = self.settings.frozen_words or self.settings.frozen_layers or self.settings.adapters
        if len(self.tokenizer) == known or not frozen:
            return []

        def zero_old_rows(words: Any) -> None:
            words.grad[:known] = 0

        self.stop_caching()  # the frozen layers' input changes at each step
        words = self.encoder.get_input_embeddings().weight.requires_grad_()
        # At each training, since a copy of a model has no hooks. A second one changes nothing.
        words.register_post_accumulate_grad_hook(zero_old_rows)
        return [words]

    @torch.no_grad()
    def check(self, states: Callable[[Batch], list[Tensor]]) -> None:
        """Find out now, and not in training, whether `states` gives a finite state for each token."""
        last = states(self.probe)[-1]
        if last.shape != (*self.probe.tokens.shape, self.encoder.config.hidden_size):
            raise ValueError("it does not give one state of its hidden size for each token")
        if not last.isfinite().all():
            raise ValueError("its states are not finite")

    def _choose_precision(self) -> None:
        """Try fp32, and then bf16 if it is wanted. Where bf16 fails, `auto` stays with fp32."""
        name, wish = self.settings.encoder, self.settings.precision
        self.precision = "fp32"
        with refusing(f"encoder: {name!r} cannot read a padded batch"):
            self.check(self.states)
        self.precision = choose_precision(wish, self.device)
        if self.precision == "bf16":
            try:
                with refusing(f"precision: set it to fp32, as {name!r} fails in bf16"):
                    self.check(self.states)
            except InputError:
                if wish != "auto":
                    raise
                self.precision = "fp32"

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")


class ReusingBackbone(Backbone):
    """Caches the frozen layers' output for later epochs and MC passes, so those layers lose their dropout."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.kept = KeptStates()
        if settings.frozen_layers < self.depth:
            self.reused_layers = settings.frozen_layers
            self._check_split()

    def last_states(self, batch: Batch, events_only: bool = False) -> Tensor:
        # Padded rows predict without the cache, as in the stored runs: a row's rounding depends on its batch.
        if not (self.reused_layers and (self.training or self.packed)):
            return super().last_states(batch, events_only)
        with self._autocast():
            return self.runner.upper_layers(batch, self.reused_layers, self._lower(batch), events_only).float()

    def cached_states(self, batch: Batch, layers: list[int]) -> list[Tensor] | None:
        if not (self.reused_layers and self.packed and layers == [self.reused_layers, self.depth]):
            return None
        with self._autocast():
            return [self._lower(batch).float(), self.last_states(batch)]

    def clear_cache(self) -> None:
        self.kept.clear()

    @torch.no_grad()
    def _lower(self, batch: Batch) -> Tensor:
        """The frozen layers' output, without dropout: (R, L, H)."""

        def compute(new: list[int]) -> Tensor:
            new_rows = replace(batch, tokens=batch.tokens[new], lengths=batch.lengths[new])
            was_training = self.encoder.training
            self.encoder.eval()
            states = self.runner.lower_layers(new_rows, self.reused_layers)
            self.encoder.train(was_training)
            return states

        return self.kept.of(batch, compute)

    @torch.no_grad()
    def _check_split(self) -> None:
        """Splitting an encoder assumes that one tensor passes from layer to layer, so try that it does."""
        inputs, depth = self.runner.inputs(self.probe), self.reused_layers
        with refusing(f"reuse_frozen: set it to false, as this encoder cannot be split after layer {depth}"):
            whole = self.encoder.eval()(**inputs).last_hidden_state
            split = self.runner.upper_layers(self.probe, depth, self._lower(self.probe), events_only=False)
        real = inputs["attention_mask"].bool()  # the padding's states are not kept
        if not torch.allclose(whole[real], split[real], atol=1e-4):
            raise InputError(
                f"reuse_frozen: this encoder gives other states when split after layer {depth}; set it to false"
            )
        self.kept.clear()


class StoredBackbone(Backbone):
    """A wholly frozen encoder. Each row's last states have a file in the cache, which all runs share."""

    _warned = False  # that a file could not be written
    _folder: str | None = None  # in the cache
    _latest: tuple[Batch, Tensor, Batch] | None = None  # the last argument of `event_states`, and its result

    def __init__(self, settings: Settings, share_tokenizer: bool) -> None:
        super().__init__(settings, share_tokenizer)
        self.encoder.requires_grad_(False)
        self._files = encoder_identity(settings.encoder), self.revision

    def last_states(self, batch: Batch, events_only: bool = False) -> Tensor:
        if not self.caching:
            return super().last_states(batch, events_only)
        return send(pad_sequence(self._rows(batch), batch_first=True), self.device)

    def event_states(self, batch: Batch) -> tuple[Tensor, Batch]:
        """The events' tokens alone, as one row: (1, E, H)."""
        if not self.caching:
            return super().event_states(batch)
        if not self._latest or self._latest[0] is not batch:  # MC dropout asks for the same one many times
            events = batch.events()  # (R, L)
            places = events.nonzero()[:, 1].split(events.sum(dim=1).tolist())  # by row
            states = torch.cat([row[own] for row, own in zip(self._rows(batch), places, strict=True)])
            self._latest = batch, send(states[None], self.device), batch.cut_to(events)
        return self._latest[1:]

    def cached_states(self, batch: Batch, layers: list[int]) -> list[Tensor] | None:
        return [self.last_states(batch)] if self.caching and layers == [self.depth] else None

    def train(self, mode: bool) -> None:
        self.encoder.eval()
        self._folder = self._latest = None  # a user's code may have changed the weights or the precision

    def add_tokens(self, tokens: Sequence[str]) -> None:
        raise InputError("frozen_encoder: set it to false, since new tokens need an encoder that trains")

    def _rows(self, batch: Batch) -> list[Tensor]:
        """Each row's (its length, H) states, from this process's memory or else from its file."""
        if not self._folder:  # named by a sample of the weights too, so that other weights' states do not mix in
            sample = torch.cat([weight.detach().flatten()[-8:] for weight in self.encoder.parameters()])
            identity = [self._files, self.depth, self.precision, self.settings.lean, self.device.type]
            self._folder = f"states/{digest([identity, sample.tolist()])}"
        memory, rows = _memory(cache_folder() / self._folder), batch.rows()
        new = [row for row in dict.fromkeys(rows) if row not in memory.known]
        read = memory.keep(new, map(self._load_or_compute, new))
        return [read[row] if row in read else memory.known[row] for row in rows]

    @torch.no_grad()
    def _load_or_compute(self, row: Tokens) -> Tensor:
        """Each row is computed alone, so that its states do not depend on which run came first."""
        name = f"{self._folder}/{digest(row)}"
        found = cache.load(name)
        if not found or found.facts["tokens"] != list(row):
            found = cache.entry({"states": self.states(self.batch([Row(row)]))[-1][0]}, tokens=row)
            if (error := cache.try_saving(name, found)) and not self._warned:
                cache.say_unsaved("the encoder's states", error, "each process computes them again")
                self._warned = True
        return found.tensors["states"]


@lru_cache(1)
def _memory(_folder: Path) -> KeptStates:
    """What this process has read of one encoder's files."""
    return KeptStates(in_memory=2**30)


def load_backbone(settings: Settings, *, share_tokenizer: bool) -> Backbone:
    """With `share_tokenizer`, a frozen encoder may take an earlier model's tokenizer, since it takes no new tokens."""
    if settings.frozen_encoder:
        return StoredBackbone(settings, share_tokenizer)
    if settings.reuse_frozen and settings.frozen_layers:
        return ReusingBackbone(settings)
    return Backbone(settings)
