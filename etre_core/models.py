"""The base models of both papers, and a head of our own. Each reads a pair from the hidden states of unmarked text."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from etre_core.data import Pair
from etre_core.data.batches import Batch
from etre_core.data.contexts import Row, Span, encode, encode_texts
from etre_core.encoders.backbone import load_backbone
from etre_core.encoders.loading import refusing, token_limit
from etre_core.settings import Settings
from etre_core.support.devices import send

__all__ = ["BiLSTMHead", "Head", "MeanHead", "PairHead", "RelationModel", "pair_states"]


def pair_states(states: Tensor, batch: Batch) -> Tensor:
    """e1 ⊕ e2, where an event is the mean of its subwords' states. states: (R, L, H). Returns (P, 2H)."""
    spans, tokens = send(batch.spans, states.device), states.flatten(0, 1)  # (P, 2, 2), (R * L, H)
    places = torch.arange(len(tokens), device=states.device)
    inside = ((spans[..., :1] <= places) & (places < spans[..., 1:])).to(states.dtype)  # (P, 2, R * L)
    return (inside @ tokens / inside.sum(dim=2, keepdim=True)).flatten(1)


class Head(nn.Module):
    """`read` gives a vector for each pair, from which `classifier` gives its logits."""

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


def overrides(module: nn.Module, base: type, *methods: str) -> bool:
    """Whether its class overrides one of these methods of `base`. A shortcut must not skip a user's method."""
    return any(getattr(type(module), name, None) is not getattr(base, name) for name in methods)


class RelationModel(nn.Module):
    """A pre-trained encoder and a head. The `backbone` runs the encoder, with its freezing, caches and precision."""

    head: nn.Module
    encoder: Any  # a transformers model

    def __init__(self, settings: Settings, labels: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.labels = settings, tuple(labels)
        self.contexts, self.sentences = settings.contexts, settings.sentences
        # A subclass's `__init__` may change the tokenizer, so it gets one of its own.
        backbone = load_backbone(settings, share_tokenizer=not overrides(self, RelationModel, "__init__"))
        self.backbone, self.encoder, self.tokenizer = backbone, backbone.encoder, backbone.tokenizer
        self.device, self.precision = backbone.device, backbone.precision
        self.depth, self.revision = backbone.depth, backbone.revision
        self.max_tokens = min(settings.max_tokens, token_limit(self.encoder, self.tokenizer))
        if overrides(self, RelationModel, "states"):
            # It cannot be tried yet if it needs attributes that the subclass sets after this call.
            with refusing("model: its `states` cannot read a padded batch"), suppress(AttributeError):
                backbone.check(self.states)

        torch.manual_seed(settings.seed)  # so that the head does not depend on what loading has drawn
        width = self.encoder.config.hidden_size
        self.head = HEADS[settings.head](width, settings.hidden, len(labels), settings.dropout)
        self.questions: dict[str, tuple[str, ...]] = {}  # see methods/last_layers.py
        self.last_layers = nn.ModuleList()
        if settings.start:  # the papers' methods do without saved models
            from etre_core.encoders.cards import starting_weights

            self.load_state_dict(starting_weights(settings, self.labels, self.state_dict()))
        self.to(self.device)
        self._pretrained = {weight for weight in self.parameters() if not weight.requires_grad}  # see `learnt`

    def forward(self, batch: Batch) -> Tensor:
        """Logits: (P, C). This is `head(last_states(batch), batch)`, with less work if the head reads only events."""
        if overrides(self.head, Head, "read", "forward"):  # it may read any token
            return self.head(self.last_states(batch), batch)
        if overrides(self, RelationModel, "states", "last_states"):
            return self.head(self.last_states(batch, events_only=True), batch)
        return self.head(*self.backbone.event_states(batch))

    def states(self, batch: Batch) -> list[Tensor]:
        """Item j is layer j's output, (R, L, H); item 0 is the embeddings."""
        return self.backbone.states(batch)

    def last_states(self, batch: Batch, *, events_only: bool = False) -> Tensor:
        """`states(batch)[-1]`, with less work. With `events_only`, the other tokens' states may be left at zero."""
        if overrides(self, RelationModel, "states"):
            return self.states(batch)[-1]
        return self.backbone.last_states(batch, events_only)

    def rows(self, pairs: Sequence[Pair], suffixes: Sequence[str] | None = None) -> list[Row]:
        """The pairs' contexts as rows of tokens. Pairs with the same context share a row."""
        share_long = self.settings.share_long
        return encode(pairs, self.tokenizer, self.contexts, self.max_tokens, suffixes, self.sentences, share_long)

    def rows_from(self, texts: Sequence[tuple[str, Span, Span]]) -> list[Row]:
        """For an input format of one's own: each pair's text, with the characters of its source and of its target."""
        return encode_texts(texts, self.tokenizer, self.max_tokens)

    def batch(self, rows: Sequence[Row]) -> Batch:
        return self.backbone.batch(rows)

    def targets(self, pairs: Sequence[Pair]) -> Tensor:
        """The pairs' labels as class ids: (N,)."""
        return torch.tensor([self.labels.index(pair.label) for pair in pairs], dtype=torch.long)

    def add_tokens(self, tokens: Sequence[str]) -> None:
        """Each new token starts as the mean of the pieces that it was split into until now."""
        self.backbone.add_tokens(tokens)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.train(mode)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        """A user's code may replace one of these, and the backbone must follow."""
        super().__setattr__(name, value)
        if name in ("encoder", "tokenizer", "precision"):
            setattr(self.backbone, name, value)
            self.backbone.clear_cache()
            self.backbone.train(self.training)  # at which a frozen encoder looks up its stored states anew
