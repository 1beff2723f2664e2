"""Two further students for UAST's teacher. Neither did better on dev than one without its idea."""

import copy
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from etre_core.data.batches import Batch
from etre_core.data.documents import Pair
from etre_core.data.shares import pool_for
from etre_core.experiments import Experiment
from etre_core.inference import normalised_pairs
from etre_core.losses import (
    KeyQueue,
    final_loss,
    negatives_mask,
    patient_loss,
    self_training_weights,
    weighted_cross_entropy,
)
from etre_core.methods.encoder_k import compute_keys, encoder_k
from etre_core.methods.tempacl import contrasted_layers
from etre_core.methods.uast import mc_dropout
from etre_core.models import RelationModel
from etre_core.samplers import SAMPLERS, weighting
from etre_core.settings import Settings
from etre_core.training import Curve, Task, Trained, shuffled, train
from etre_core.uncertainty import Estimate, estimate


def certain_of_each_label(pool: Estimate, size: int, _generator: torch.Generator) -> Tensor:
    """The pairs with the lowest BALD within each label. The lowest of all would starve the harder labels."""
    standing = torch.empty(len(pool.bald))  # within its label, from 0 for the most certain to 1
    for label in pool.label.unique():
        bald = pool.bald[pool.label == label]
        standing[pool.label == label] = (bald.argsort(stable=True).argsort() + 0.5) / len(bald)
    return standing.argsort(stable=True)[:size]


def joint_round(
    model: RelationModel, task: Task, pool: Sequence[Pair], keys: Tensor, settings: Settings, number: int
) -> Curve:
    """A round of UAST with the loss alpha · (UAST's Eq. 9) + beta · (TempACL's Eq. 3 on the labelled pairs).

    It needs every layer's states, so it runs the frozen layers anew, with their dropout. Its control is beta = 0.
    """
    scored = estimate(mc_dropout(model, pool, settings.passes, seed=settings.seed + number))
    generator = torch.Generator().manual_seed(settings.seed + number)
    chosen = SAMPLERS[settings.selection](scored, round(settings.selected * len(pool)), generator)
    pairs, labelled = [*task.train, *(pool[place] for place in chosen)], len(task.train)
    targets = torch.cat([model.targets(task.train), scored.label[chosen]])
    weigh = weighting(settings.weighting, floor=settings.variance_floor)
    weights = self_training_weights(labelled, weigh(scored[chosen]))
    layers = [j for j in contrasted_layers("last-four", model.depth) if j > settings.frozen_layers]
    keys, size = keys[:, [j - 1 for j in layers]].to(model.device), settings.batch_size
    queue = KeyQueue(min(settings.queue, labelled), *keys.shape[1:]).to(model.device)

    def objective(batch: Batch, _progress: float) -> dict[str, Tensor]:
        states, known = model.states(batch), batch.index < labelled
        logits, index = model.head(states[-1], batch), batch.index[known]
        eq_9 = weighted_cross_entropy(logits, targets[batch.index], weights[batch.index], size=size)
        queries = normalised_pairs(states, batch, layers)[known]
        mask = negatives_mask(targets[index].to(model.device), queue.labels)
        eq_3 = patient_loss(queries, keys[index], queue.keys, tau=settings.tau, mask=mask)
        in_batch = size * labelled / len(pairs)  # labelled pairs, on average
        return {"loss": final_loss(eq_9, eq_3, alpha=settings.alpha, beta=settings.beta, size=in_batch)}

    def push(batch: Batch) -> None:
        index = batch.index[batch.index < labelled]
        queue.push(keys[index], targets[index])

    return train(
        model,
        shuffled(model, model.rows(pairs), size, math.ceil(len(pairs) / size)),
        objective,
        settings,
        epochs=settings.student_epochs,
        dev_f1=lambda: task.dev_f1(model),
        after_step=push,
        stage=f"round {number + 1}",
    )


def both_papers(experiment: Experiment) -> Callable[[Task, Settings], Trained]:
    """A `fit` that continues UAST's own teacher. Encoder K sees the labelled share alone, and serves all seeds."""
    known_keys: dict[str, Tensor] = {}

    def fit(task: Task, settings: Settings) -> Trained:
        seed = experiment.plan["seeds"][0]
        own = settings.replace(seed=seed, key_seed=None, frozen_layers=0, sentences=2, head="mean", beta=0)
        if (name := own.model_dump_json()) not in known_keys:
            known_keys[name] = compute_keys(encoder_k(task, own).model, task, own)
        teacher = experiment.run(**settings.replace(method="baseline").model_dump())
        assert teacher
        model, curve, students = teacher.model(), Curve(), dict[float, RelationModel]()
        to_beat = task.dev_f1(model)
        details = {"teacher_dev_f1": to_beat}  # it differs from the record's if the teacher was rebuilt elsewhere
        for number in range(settings.rounds):
            points = joint_round(model, task, pool_for(settings), known_keys[name], settings, number)
            curve, reached = curve + points, max(point["dev_f1"] for point in points)
            students.setdefault(reached, copy.deepcopy(model))
            if reached <= to_beat:
                break
            to_beat = reached
        return Trained(students[max(students)], curve, details)

    return fit
