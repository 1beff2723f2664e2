"""Mean Teacher (Tarvainen and Valpola, 2017): agree with a moving average of one's own weights."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from etre_core.data import Pair
from etre_core.data.batches import Batch
from etre_core.losses import consistency_loss, weighted_cross_entropy
from etre_core.methods.uast import pool_size
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.training import Task, Trained, move_average, shuffled, train

__all__ = ["mean_teacher"]


def ramp(progress: float, length: float) -> float:
    """The original's ramp-up, exp(-5 (1 - x)²), where x goes from 0 to 1 over the share `length` of training."""
    return math.exp(-5 * (1 - min(progress / length, 1)) ** 2)


def mean_teacher(model: RelationModel, task: Task, pool: Sequence[Pair], settings: Settings) -> Trained:
    """Our choice: it continues the base model, for the epochs of all of UAST's rounds. The average is returned."""
    average = copy.deepcopy(model).requires_grad_(False)
    labelled, unlabelled, size = len(task.train), pool_size(pool), settings.batch_size
    # The cross-entropy is a mean over the labelled pairs: a pool pair's stand-in target has weight 0.
    targets = torch.cat([model.targets(task.train), torch.zeros(unlabelled, dtype=torch.long)])
    weights = torch.cat([torch.full((labelled,), (labelled + unlabelled) / labelled), torch.zeros(unlabelled)])

    def objective(batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = model(batch)
        with torch.no_grad():
            average_logits = average.train()(batch)  # dropout is the noise, on both sides
        supervised = weighted_cross_entropy(logits, targets[batch.index], weights[batch.index], size=size)
        consistency = consistency_loss(logits, average_logits).sum() / size
        loss = supervised + settings.consistency * ramp(progress, settings.rampup) * consistency
        return {"loss": loss, "cross_entropy": supervised, "consistency": consistency}

    curve = train(
        model,
        shuffled(model, model.rows([*task.train, *pool]), size),
        objective,
        settings.as_student(),
        epochs=settings.rounds * settings.student_epochs,
        dev_f1=lambda: task.dev_f1(average),
        after_step=lambda _: move_average(average, model, settings.average_decay),
        evaluated=average,
        stage="mean teacher",
    )
    return Trained(average, curve)
