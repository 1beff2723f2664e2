"""Three other ways to arrive at VAGUE. Each model starts from the very weights of the one with a plain pair head."""

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.data.batches import Batch
from etre_core.models import RelationModel, pair_states
from etre_core.relations import VAGUE, inverse_ids
from etre_core.settings import Settings


def disagreement(logits: Tensor, vague: int) -> Tensor:
    """log P, where P(c) = p(c)² and P(VAGUE) = 1 - Σ p(c)². p is the softmax over the other labels.

    logits: (P, C), of which the column `vague` is not read. Returns (P, C).
    """
    log_p = torch.cat([logits[:, :vague], logits[:, vague + 1 :]], dim=1).log_softmax(dim=1)
    differ = ~torch.eye(log_p.shape[1], dtype=torch.bool, device=logits.device)
    # The sum of p(a) p(b) over unlike labels stays above 0 where 1 - Σ p(c)² would round to it.
    log_vague = (log_p[:, :, None] + log_p[:, None])[:, differ].logsumexp(dim=1, keepdim=True)
    return torch.cat([2 * log_p[:, :vague], log_vague, 2 * log_p[:, vague:]], dim=1)


def with_vague_events(logits: Tensor, events: Tensor, vague: int) -> Tensor:
    """log P, where P(c) = a p(c) and P(VAGUE) = a p(VAGUE) + 1 - a, with a = (1 - v1)(1 - v2).

    logits: (P, C), whose softmax is p. events: (P, 2), whose sigmoids are v1 and v2. Returns (P, C).
    """
    (log_v1, log_v2), (not_v1, not_v2) = F.logsigmoid(events).unbind(dim=1), F.logsigmoid(-events).unbind(dim=1)
    log_p = logits.log_softmax(dim=1) + (not_v1 + not_v2)[:, None]
    log_vague = torch.stack([log_p[:, vague], log_v1, not_v1 + log_v2]).logsumexp(dim=0)  # 1 - a = v1 + (1 - v1) v2
    return torch.cat([log_p[:, :vague], log_vague[:, None], log_p[:, vague + 1 :]], dim=1)


def of_other_pairs(p: Tensor, events: Tensor, inverse: Sequence[int]) -> Tensor:
    """For each event of each pair, the mean of p over the event's other pairs, read with that event as their source.

    p: (P, C). events: (P, 2), a number for each event. Returns (P, 2, C), with zeros where there is no other pair.
    """
    seen, events = torch.stack([p, p[:, list(inverse)]], dim=1).flatten(0, 1), events.flatten()  # (2P, C), (2P,)
    pair = torch.arange(len(p), device=p.device).repeat_interleave(2)
    others = ((events[:, None] == events) & (pair[:, None] != pair)).to(p.dtype)
    return (others @ seen / others.sum(dim=1, keepdim=True).clamp_min(1)).unflatten(0, (-1, 2))


class TwoAnnotators(RelationModel):
    """Two annotators each draw a definite label, and the pair is VAGUE if they differ."""

    def forward(self, batch: Batch) -> Tensor:
        return disagreement(self.head(self.last_states(batch, events_only=True), batch), self.labels.index(VAGUE))


class VagueEvents(RelationModel):
    """An event that has no place in time, such as a hypothetical one, makes all its pairs VAGUE."""

    def __init__(self, settings: Settings, labels: Sequence[str]) -> None:
        super().__init__(settings, labels)
        self.unplaced = nn.Linear(self.encoder.config.hidden_size, 1)
        nn.init.constant_(self.unplaced.bias, -2)  # one event in eight; at 0, three pairs in four would start as VAGUE

    def forward(self, batch: Batch) -> Tensor:
        states = self.last_states(batch, events_only=True)
        events = self.unplaced(pair_states(states, batch).unflatten(1, (2, -1)))[..., 0]
        return with_vague_events(self.head(states, batch), events, self.labels.index(VAGUE))


class SecondStep(RelationModel):
    """A small network corrects a pair's logits, from what the head says of its events' other pairs in the same row."""

    def __init__(self, settings: Settings, labels: Sequence[str]) -> None:
        super().__init__(settings, labels)
        sizes = 3 * len(labels), settings.hidden, len(labels)
        self.correct = nn.Sequential(nn.Linear(*sizes[:2]), nn.GELU(), nn.Linear(*sizes[1:]))
        for weight in cast(nn.Linear, self.correct[-1]).parameters():
            nn.init.zeros_(weight)

    def forward(self, batch: Batch) -> Tensor:
        logits = self.head(self.last_states(batch, events_only=True), batch)
        p, first_tokens = logits.softmax(dim=1), batch.spans[:, :, 0].to(logits.device)
        others = of_other_pairs(p, first_tokens, inverse_ids(self.labels))
        return logits + self.correct(torch.cat([p, others.flatten(1)], dim=1))
