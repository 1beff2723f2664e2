"""The base models of both papers, and a head of our own. Each reads a pair from the hidden states of unmarked text."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from etre_core.data.batches import Batch, collate
from etre_core.data.contexts import Row, Span, encode, encode_texts
from etre_core.data.documents import Pair
from etre_core.encoders.adapters import add_adapters
from etre_core.encoders.cards import starting_weights, with_starting_encoder
from etre_core.encoders.frozen import FrozenStates
from etre_core.encoders.lean import make_lean
from etre_core.encoders.loading import encoder_commit, freeze, load_encoder, refusing, token_limit
from etre_core.encoders.packing import can_pack, through
from etre_core.encoders.states import StoredStates
from etre_core.errors import InputError
from etre_core.settings import Settings
from etre_core.support.files import encoder_identity
from etre_core.support.hardware import choose_device, choose_precision, keep_few_kernels

__all__ = ["BiLSTMHead", "Head", "MeanHead", "PairHead", "RelationModel", "pair_states"]


def pair_states(states: Tensor, batch: Batch) -> Tensor:
    """e1 ⊕ e2, where an event is the mean of its subwords' states. states: (R, L, H). Returns (P, 2H)."""
    spans, tokens = batch.spans.to(states.device), states.flatten(0, 1)  # (P, 2, 2), (R * L, H)
    places = torch.arange(len(tokens), device=states.device)
    inside = ((spans[..., :1] <= places) & (places < spans[..., 1:])).to(states.dtype)  # (P, 2, R * L)
    return (inside @ tokens / inside.sum(dim=2, keepdim=True)).flatten(1)


class Head(nn.Module):
    """`read` gives a line for each pair, from which `classifier` gives its logits."""

    classifier: nn.Sequential

    def read(self, states: Tensor, batch: Batch) -> Tensor:
        return self.combine(pair_states(states, batch))

    def combine(self, events: Tensor) -> Tensor:
        return events

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        return self.classifier(self.read(states, batch))  # (P, C)


class MeanHead(Head):
    """TempACL's baseline (its Section 3): the pair's states, then two linear layers with tanh between them."""

    def __init__(self, width: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(2 * width, hidden), nn.Tanh(), nn.Linear(hidden, classes)
        )


class PairHead(Head):
    """Ours. Each event is projected to `hidden` numbers, u and v, and two layers read u ⊕ v ⊕ u ⊙ v ⊕ |u - v|."""

    def __init__(self, width: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, hidden))
        self.classifier = nn.Sequential(nn.Linear(4 * hidden, hidden), nn.GELU(), nn.Linear(hidden, classes))

    def combine(self, events: Tensor) -> Tensor:
        u, v = self.project(events.unflatten(1, (2, -1))).unbind(dim=1)
        return torch.cat([u, v, u * v, (u - v).abs()], dim=1)


class BiLSTMHead(Head):
    """UAST's PLM+BiLSTM (its Section 2.1): a BiLSTM over the tokens, then a linear layer on the pair's states."""

    def __init__(self, width: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, hidden, batch_first=True, bidirectional=True)
        self.classifier = nn.Sequential(nn.Dropout(dropout), nn.Linear(4 * hidden, classes))

    def read(self, states: Tensor, batch: Batch) -> Tensor:
        # Packed, so that the backward direction starts at each row's last token and not in its padding.
        packed = pack_padded_sequence(states, batch.lengths, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)  # (R, L, 2 * hidden)
        return pair_states(states, batch)


HEADS = {"mean": MeanHead, "pair": PairHead, "bilstm": BiLSTMHead}


class RelationModel(nn.Module):
    """A pre-trained encoder, its tokenizer, and a head that is initialised from `settings.seed`."""

    precision: str
    head: nn.Module
    encoder: Any  # a transformers model

    def __init__(self, settings: Settings, labels: Sequence[str]) -> None:
        super().__init__()
        self.labels, self.contexts, self.sentences = tuple(labels), settings.contexts, settings.sentences
        self.share_long, self.settings = settings.share_long, settings
        self.device = choose_device(settings.device)
        keep_few_kernels()
        # Loading draws the weights that an encoder's files lack, and stored states must serve every seed.
        torch.manual_seed(0 if settings.frozen_encoder else settings.seed)
        # MPS's fused attention refuses dropout, which training and MC dropout need.
        options: dict[str, Any] = {} if self.device.type in ("cpu", "cuda") else {"attn_implementation": "eager"}
        shared = settings.frozen_encoder and type(self) is RelationModel  # which takes no new tokens
        base = with_starting_encoder(settings)
        self.encoder, self.tokenizer = load_encoder(base, shared=shared, **options)
        self.revision = encoder_commit(base)
        self.packed = settings.lean and can_pack(self.encoder)
        if settings.lean:
            make_lean(self.encoder)
        self.known_tokens = len(self.tokenizer)
        self.to(self.device)
        probe = self.batch([Row(tuple(self.tokenizer(text)["input_ids"])) for text in ("It rained.", "It")])
        self._try_encoder(probe, settings)
        freeze(self.encoder, settings.frozen_layers, settings.frozen_words)
        if settings.adapters:
            torch.manual_seed(settings.seed)
            add_adapters(self.encoder, settings.adapters, settings.frozen_layers)
        self.depth: int = self.encoder.config.num_hidden_layers
        self.max_tokens = min(settings.max_tokens, token_limit(self.encoder, self.tokenizer))
        torch.manual_seed(settings.seed)  # again, so that the head does not depend on what loading has drawn
        self.head = HEADS[settings.head](
            self.encoder.config.hidden_size, settings.hidden, len(labels), settings.dropout
        )
        self.questions: dict[str, tuple[str, ...]] = {}  # beside its own: their labels
        self.last_layers = nn.ModuleList()  # one for each of those
        if settings.start:
            self.load_state_dict(starting_weights(settings, self.labels, self.state_dict()))
        self.to(self.device)
        self.frozen: FrozenStates | None = None
        self.stored: StoredStates | None = None
        if settings.frozen_encoder:
            self.encoder.requires_grad_(False)
            files = encoder_identity(settings.encoder), self.revision
            self.stored = StoredStates([files, self.depth, self.precision, settings.lean, self.device.type])
            self.stored.follow(self.encoder)
        elif settings.reuse_frozen and 0 < settings.frozen_layers < self.depth:
            self.frozen = FrozenStates(self.encoder, settings.frozen_layers, self.packed)
            self.frozen.check(probe, self._inputs(probe))
        self._pretrained = {name for name, weight in self.named_parameters() if not weight.requires_grad}

    def rows(self, pairs: Sequence[Pair], suffixes: Sequence[str] | None = None) -> list[Row]:
        return encode(pairs, self.tokenizer, self.contexts, self.max_tokens, suffixes, self.sentences, self.share_long)

    def rows_from(self, texts: Sequence[tuple[str, Span, Span]]) -> list[Row]:
        """For an input format of one's own: each pair's text, with the characters of its source and of its target."""
        return encode_texts(texts, self.tokenizer, self.max_tokens)

    @torch.no_grad()
    def add_tokens(self, tokens: Sequence[str]) -> None:
        """Each new token starts as the mean of the pieces that it was split into until now."""
        if self.settings.frozen_encoder:
            raise InputError("frozen_encoder: set it to false, since new tokens need an encoder that trains")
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

    def thaw_new_tokens(self) -> dict[Tensor, int]:
        """Tokens added to frozen words must still learn. Returns their matrix, with its number of frozen lines."""
        frozen = self.settings.frozen_words or self.settings.frozen_layers or self.settings.adapters
        if len(self.tokenizer) == self.known_tokens or not frozen:
            return {}
        self.frozen = None  # the frozen layers' input changes at each step
        return {self.encoder.get_input_embeddings().weight.requires_grad_(): self.known_tokens}

    def batch(self, rows: Sequence[Row]) -> Batch:
        return collate(rows, self.tokenizer.pad_token_id or 0)

    def targets(self, pairs: Sequence[Pair]) -> Tensor:
        """The pairs' labels as class ids: (N,)."""
        return torch.tensor([self.labels.index(pair.label) for pair in pairs], dtype=torch.long)

    def states(self, batch: Batch) -> list[Tensor]:
        """Item j is layer j's output, (R, L, H); item 0 is the embeddings. Only the encoder runs in bf16."""
        with self._autocast():
            if self.packed:
                return [states.float() for states in self._packed(batch, each=True)]
            output = self.encoder(**self._inputs(batch), output_hidden_states=True)
        return [states.float() for states in (*output.hidden_states[:-1], output.last_hidden_state)]

    def last_states(self, batch: Batch, *, events_only: bool = False) -> Tensor:
        """(R, L, H), by the shortest way. With `events_only`, the other tokens' states may be left at zero."""
        plain = type(self).states is RelationModel.states  # a subclass's own `states` must not be passed over
        if self.stored and plain:
            return self.stored.of(batch, self._alone).to(self.device)
        wanted = batch.events().to(self.device) if events_only and self.packed else None
        if self.frozen and (plain if self.packed else self.training):
            with self._autocast():
                return self.frozen.last_states(batch, self._inputs(batch), wanted).float()
        if self.packed and plain:
            with self._autocast():
                return self._packed(batch, wanted)[-1].float()
        return self.states(batch)[-1]

    def with_last(self, batch: Batch, layer: int) -> tuple[Tensor, Tensor]:
        """That layer's states and the last one's. Kept states save work if it is the highest frozen layer."""
        if self.packed and self.frozen and self.frozen.depth == layer and type(self) is RelationModel:
            with self._autocast():
                return self.frozen.states(batch, self._inputs(batch)).float(), self.last_states(batch)
        states = self.states(batch)
        return states[layer], states[-1]

    def forward(self, batch: Batch) -> Tensor:
        """Logits: (P, C)."""
        events_only = type(self.head) in (MeanHead, PairHead)
        if self.stored and events_only and type(self) is RelationModel:
            states, events = self.stored.of_events(batch, self._alone)
            return self.head(states.to(self.device), events)
        return self.head(self.last_states(batch, events_only=events_only), batch)

    def add_questions(self, questions: Mapping[str, Sequence[str]]) -> None:
        """By name, with their labels. Each shares all of the head but its last layer."""
        for name, labels in questions.items():
            self.questions[name] = tuple(labels)
            self.last_layers.append(nn.Linear(cast(Any, self.head).classifier[-1].in_features, len(labels)))
        self.last_layers.to(self.device)

    def answer(self, batch: Batch) -> list[Tensor]:
        """The logits of the model's own question, and then of each of the others: (P, its labels)."""
        head = cast(Head, self.head)
        states = self.last_states(batch, events_only=type(head) in (MeanHead, PairHead))
        shared = head.classifier[:-1](head.read(states, batch))
        return [layer(shared) for layer in (head.classifier[-1], *self.last_layers)]

    def logits(self, lines: Tensor, question: str | None = None) -> Tensor:
        """Of one question, by default the model's own. `lines` are what the head has read."""
        layers = cast(Head, self.head).classifier
        last = self.last_layers[list(self.questions).index(question)] if question else layers[-1]
        return last(layers[:-1](lines))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.settings.frozen_encoder:
            self.encoder.eval()
        if self.stored:
            self.stored.follow(self.encoder)
        return self

    def _packed(self, batch: Batch, wanted: Tensor | None = None, *, each: bool = False) -> list[Tensor]:
        tokens, real = self._inputs(batch).values()
        embedded = self.encoder.embeddings(tokens)
        return [embedded, *through(self.encoder.encoder.layer, embedded, real.bool(), wanted, each=each)]

    @torch.no_grad()
    def _alone(self, tokens: tuple[int, ...]) -> Tensor:
        return self.states(self.batch([Row(tokens)]))[-1][0]

    def _try_encoder(self, probe: Batch, settings: Settings) -> None:
        """Find out now, and not in training, whether the encoder runs. Where bf16 fails, `auto` stays with fp32."""
        self._try_precision("fp32", probe, f"encoder: {settings.encoder!r} cannot read a padded batch")
        if choose_precision(settings.precision, self.device) == "bf16":
            try:
                self._try_precision("bf16", probe, f"precision: set it to fp32, as {settings.encoder!r} fails in bf16")
            except InputError:
                if settings.precision != "auto":
                    raise
                self.precision = "fp32"

    @torch.no_grad()
    def _try_precision(self, precision: str, probe: Batch, complaint: str) -> None:
        self.precision = precision
        with refusing(complaint):
            states = self.states(probe)[-1]
            if states.shape != (*probe.tokens.shape, self.encoder.config.hidden_size):
                raise ValueError("it does not give one state of its hidden size for each token")
            if not states.isfinite().all():
                raise ValueError("its states are not finite")

    def _inputs(self, batch: Batch) -> dict[str, Tensor]:
        mask = torch.arange(batch.tokens.shape[1]) < batch.lengths[:, None]
        return {"input_ids": batch.tokens.to(self.device), "attention_mask": mask.long().to(self.device)}

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")
