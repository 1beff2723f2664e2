"""A student's batches for one round, with Eq. 8 or 9 as its objective. The setting `like_batches` picks the way."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from etre_core.data import Pair
from etre_core.data.batches import Batch, deal
from etre_core.losses import self_training_weights
from etre_core.methods.baseline import cross_entropy
from etre_core.models import RelationModel
from etre_core.training import Batches, Objective, Task, shuffled

POOL_BATCHES = 4  # a step's pool pairs fill at most so many batches, or a large pool would fill the memory


@dataclass(frozen=True)
class PseudoLabelled:
    """The S_u of Eq. 9."""

    pairs: list[Pair]
    targets: Tensor  # (S,)
    weights: Tensor  # (S,)


def mixed_batches(
    model: RelationModel, task: Task, added: PseudoLabelled | None, size: int, batch_size: int
) -> tuple[Batches[Batch], Objective[Batch]]:
    """Labelled and selected pairs share their rows. The more pairs a method selects, the fewer rows a batch holds."""
    steps = math.ceil((len(task.train) + size) / batch_size)  # an epoch, the same for UAST and its control
    pairs, targets, weights = list(task.train), model.targets(task.train), None
    if added:
        pairs, targets = pairs + added.pairs, torch.cat([targets, added.targets])
        weights = self_training_weights(len(task.train), added.weights)
    return shuffled(model, model.rows(pairs), batch_size, steps), cross_entropy(model, targets, batch_size, weights)


def teacher_like_batches(
    model: RelationModel, task: Task, added: PseudoLabelled | None, pool: Sequence[Pair], batch_size: int
) -> tuple[Batches[Batch], Objective[Batch]]:
    """A step holds a batch of labelled pairs, as the teacher's did, and a batch of the whole pool.

    With one seed every method gets the very same batches. A pool pair that was not selected has weight 0.
    """
    labelled, rows, targets = len(task.train), model.rows(task.train), model.targets(task.train)
    if not added:
        return shuffled(model, rows, batch_size), cross_entropy(model, targets, batch_size)
    pool = pool or added.pairs
    pool_rows = [replace(row, index=[labelled + place for place in row.index]) for row in model.rows(pool)]
    seen = min(len(pool), POOL_BATCHES * labelled)  # pool pairs in an epoch

    def batches(rng: random.Random) -> list[Batch]:
        grouped = model.contexts != "pair"
        of_labelled = deal(rows, batch_size, rng, grouped=grouped)
        of_pool = deal(pool_rows, seen / len(of_labelled), rng, len(of_labelled), grouped=grouped)
        return [model.batch(first + second) for first, second in zip(of_labelled, of_pool, strict=True)]

    place_of = {id(pair): place for place, pair in enumerate(pool)}
    places = torch.tensor([place_of[id(pair)] for pair in added.pairs])
    pseudo = torch.zeros(len(pool), dtype=torch.long).index_put((places,), added.targets)
    weights = torch.zeros(len(pool)).index_add(0, places, added.weights.float())
    weights *= labelled / (len(places) * seen / len(pool))  # both terms of Eq. 9 are means
    targets, weights = torch.cat([targets, pseudo]), torch.cat([torch.ones(labelled), weights])
    return batches, cross_entropy(model, targets, batch_size, weights)
