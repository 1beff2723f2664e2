"""The losses of both papers and of their comparisons, as plain functions of tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.errors import InputError
from etre_core.support.devices import send

__all__ = [
    "KeyQueue",
    "consistency_loss",
    "contrastive_loss",
    "final_loss",
    "hinge_loss",
    "negatives_mask",
    "patient_loss",
    "self_training_weights",
    "weighted_cross_entropy",
]

PAPER_BATCH = 24  # TempACL's N


def weighted_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None, *, size: float) -> Tensor:
    """-Σ w log p(target) / size. logits: (P, C). targets, weights: (P,).

    Batches come out uneven. With their nominal size as `size`, a pair counts the same in whichever batch it lands.
    """
    losses = F.cross_entropy(logits, send(targets, logits.device), reduction="none")
    if weights is not None:
        losses = losses * send(weights.to(losses.dtype), losses.device)
    return losses.sum() / size


def self_training_weights(labelled: int, pseudo_weights: Tensor) -> Tensor:
    """UAST Eq. 8 and 9, the labelled mean plus the weighted pseudo-labelled mean, as one mean over both sets.

    pseudo_weights: (S,). Returns (M + S,) weights for `weighted_cross_entropy`, the M labelled pairs first.
    """
    total = labelled + len(pseudo_weights)
    return torch.cat([torch.full((labelled,), total / labelled), pseudo_weights.float() * total / len(pseudo_weights)])


def consistency_loss(logits: Tensor, average_logits: Tensor) -> Tensor:
    """Mean Teacher (Tarvainen and Valpola, 2017): each pair's squared error between the two softmaxes. Returns (P,)."""
    return (logits.softmax(dim=1) - average_logits.detach().softmax(dim=1)).square().sum(dim=1)


def hinge_loss(scores: Tensor, gold: Tensor, rival: Tensor) -> Tensor:
    """Han et al.'s (2019) structured hinge for one document: max(0, Hamming + S(rival) - S(gold)) / P.

    scores: (P, C). gold, rival: (P,) class ids; the rival is the best consistent labelling under score plus cost.
    """
    margin = (rival != gold) + scores.gather(1, rival[:, None])[:, 0] - scores.gather(1, gold[:, None])[:, 0]
    return margin.mean().clamp_min(0)


def negatives_mask(labels: Tensor, queued_labels: Tensor) -> Tensor:
    """TempACL's K'⁻: true where a queued key's label differs from the query's. (P,) and (Q,) give (P, Q)."""
    return labels[:, None] != queued_labels[None, :]


def contrastive_loss(
    queries: Tensor, keys: Tensor, queued: Tensor, *, tau: float, mask: Tensor | None = None
) -> Tensor:
    """Each query's -log [exp(q·k⁺/τ) / (exp(q·k⁺/τ) + Σ exp(q·k⁻/τ))], in fp32.

    This is TempACL's Eq. 1, and with the `negatives_mask` as `mask`, the terms of its label-aware Eq. 2.
    queries, keys: (P, D), L2-normalised; key i is query i's positive. queued: (Q, D). mask: (P, Q). Returns (P,).
    """
    if not tau > 0:
        raise InputError(f"tau must be above 0, got {tau}")
    with torch.autocast(queries.device.type, enabled=False):
        positive = (queries.float() * keys.float()).sum(dim=1, keepdim=True)  # (P, 1)
        negative = queries.float() @ queued.float().T  # (P, Q)
    if mask is not None:
        negative = negative.masked_fill(~mask, -torch.inf)  # the paper writes -10⁶, to the same effect
    return -(torch.cat([positive, negative], dim=1) / tau).log_softmax(dim=1)[:, 0]


def patient_loss(queries: Tensor, keys: Tensor, queued: Tensor, *, tau: float, mask: Tensor | None = None) -> Tensor:
    """TempACL Eq. 3: the contrastive loss, summed over the pairs and averaged over the J layers.

    queries, keys: (P, J, D). queued: (Q, J, D). mask: (P, Q). Returns a scalar.
    """
    layers = range(queries.shape[1])
    losses = [contrastive_loss(queries[:, j], keys[:, j], queued[:, j], tau=tau, mask=mask).sum() for j in layers]
    return torch.stack(losses).mean()


def final_loss(
    cross_entropy: Tensor, patient: Tensor, *, alpha: float, beta: float, size: float = PAPER_BATCH
) -> Tensor:
    """TempACL Eq. 4: α L_CE + β L_PCL.

    L_CE is a mean and L_PCL a sum, which the paper takes over 24 pairs. Our choice: rescale a sum over `size` pairs
    to one over 24, so that β means the same at any batch size.
    """
    return alpha * cross_entropy + beta * patient * PAPER_BATCH / size


class KeyQueue(nn.Module):
    """The last `size` keys and their labels, first in, first out (He et al., 2020).

    A key has the given `shape`. With (J, D), this is TempACL's queue for each of J layers.
    """

    _keys: Tensor
    _labels: Tensor
    _pushed: Tensor

    def __init__(self, size: int, *shape: int) -> None:
        super().__init__()
        if size < 1:
            raise InputError(f"a queue must hold at least one key, got a size of {size}")
        self.register_buffer("_keys", torch.empty(size, *shape))
        self.register_buffer("_labels", torch.empty(size, dtype=torch.long))
        self.register_buffer("_pushed", torch.tensor(0))
        self._count = 0  # the same number, which can be read without waiting for a GPU
        self.register_load_state_dict_post_hook(KeyQueue._recount)

    @property
    def keys(self) -> Tensor:
        """The filled slots alone, so that an empty one is no negative: (Q, *shape)."""
        return self._keys[: self._count]

    @property
    def labels(self) -> Tensor:
        return self._labels[: self._count]

    @torch.no_grad()
    def push(self, keys: Tensor, labels: Tensor | None = None) -> None:
        """Add keys over the oldest ones. Call it after `backward()`, which still needs the queue as it was."""
        size, device = len(self._keys), self._keys.device
        labels = torch.full((len(keys),), -1) if labels is None else labels
        slots = (self._count + torch.arange(len(keys), device=device))[-size:] % size
        self._keys[slots] = send(keys[-size:], device).to(self._keys.dtype)
        self._labels[slots] = send(labels[-size:], device).long()
        self._pushed += len(keys)
        self._count += len(keys)

    def _recount(self, _incompatible_keys: object) -> None:
        self._count = int(self._pushed)
