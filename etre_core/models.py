"""The base models of both papers. Each reads a pair from the hidden states of unmarked text."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from etre_core.data.batches import Batch, collate
from etre_core.data.contexts import Row, Span, encode, encode_texts
from etre_core.data.documents import Pair
from etre_core.errors import InputError
from etre_core.settings import Settings
from etre_core.support.encoders import freeze, load_encoder, refusing, token_limit
from etre_core.support.frozen import FrozenStates
from etre_core.support.hardware import choose_device, choose_precision

__all__ = ["BiLSTMHead", "MeanHead", "RelationModel", "pair_states"]


def pair_states(states: Tensor, batch: Batch) -> Tensor:
    """e1 ⊕ e2, where an event is the mean of its subwords' states. states: (R, L, H). Returns (P, 2H)."""
    spans, tokens = batch.spans.to(states.device), states.flatten(0, 1)  # (P, 2, 2), (R * L, H)
    places = torch.arange(len(tokens), device=states.device)
    inside = ((spans[..., :1] <= places) & (places < spans[..., 1:])).to(states.dtype)  # (P, 2, R * L)
    return (inside @ tokens / inside.sum(dim=2, keepdim=True)).flatten(1)


class MeanHead(nn.Module):
    """TempACL's baseline (its Section 3): the pair's states, then two linear layers with tanh between them."""

    def __init__(self, width: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(2 * width, hidden), nn.Tanh(), nn.Linear(hidden, classes)
        )

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        return self.classifier(pair_states(states, batch))  # (P, C)


class BiLSTMHead(nn.Module):
    """UAST's PLM+BiLSTM (its Section 2.1): a BiLSTM over the tokens, then a linear layer on the pair's states."""

    def __init__(self, width: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, hidden, batch_first=True, bidirectional=True)
        self.classifier = nn.Sequential(nn.Dropout(dropout), nn.Linear(4 * hidden, classes))

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        # Packed, so that the backward direction starts at each row's last token and not in its padding.
        packed = pack_padded_sequence(states, batch.lengths, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)  # (R, L, 2 * hidden)
        return self.classifier(pair_states(states, batch))  # (P, C)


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
        torch.manual_seed(settings.seed)
        # MPS's fused attention refuses dropout, which training and MC dropout need.
        options = {} if self.device.type in ("cpu", "cuda") else {"attn_implementation": "eager"}
        self.encoder, self.tokenizer = load_encoder(settings.encoder, settings.max_layers, **options)
        self.known_tokens = len(self.tokenizer)
        self.to(self.device)
        probe = self.batch([Row(tuple(self.tokenizer(text)["input_ids"])) for text in ("It rained.", "It")])
        self._try_encoder(probe, settings)
        freeze(self.encoder, settings.frozen_layers, settings.frozen_words)
        self.depth: int = self.encoder.config.num_hidden_layers
        self.max_tokens = min(settings.max_tokens, token_limit(self.encoder, self.tokenizer))
        torch.manual_seed(settings.seed)  # again, so that the head does not depend on what loading has drawn
        head = BiLSTMHead if settings.head == "bilstm" else MeanHead
        self.head = head(self.encoder.config.hidden_size, settings.hidden, len(labels), settings.dropout)
        self.to(self.device)
        self.frozen = None
        if settings.reuse_frozen and 0 < settings.frozen_layers < self.depth:
            self.frozen = FrozenStates(self.encoder, settings.frozen_layers)
            self.frozen.check(probe, self._inputs(probe))

    def rows(self, pairs: Sequence[Pair], suffixes: Sequence[str] | None = None) -> list[Row]:
        return encode(pairs, self.tokenizer, self.contexts, self.max_tokens, suffixes, self.sentences, self.share_long)

    def rows_from(self, texts: Sequence[tuple[str, Span, Span]]) -> list[Row]:
        """For an input format of one's own: each pair's text, with the characters of its source and of its target."""
        return encode_texts(texts, self.tokenizer, self.max_tokens)

    @torch.no_grad()
    def add_tokens(self, tokens: Sequence[str]) -> None:
        """Each new token starts as the mean of the pieces that it was split into until now."""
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
        if len(self.tokenizer) == self.known_tokens or not (self.settings.frozen_words or self.settings.frozen_layers):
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
            output = self.encoder(**self._inputs(batch), output_hidden_states=True)
        return [states.float() for states in (*output.hidden_states[:-1], output.last_hidden_state)]

    def forward(self, batch: Batch) -> Tensor:
        """Logits: (P, C)."""
        if not (self.frozen and self.training):  # rows that are only predicted would just fill the memory
            return self.head(self.states(batch)[-1], batch)
        with self._autocast():
            states = self.frozen.last_states(batch, self._inputs(batch))
        return self.head(states.float(), batch)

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
