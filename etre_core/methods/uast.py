"""UAST (Cao et al., 2021), plain Self-Training, and the two controls that show what a pool is worth.

All four continue the teacher in place, in rounds. They differ in what a round adds to the labelled pairs.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from etre_core.data import Pair
from etre_core.data.batches import Batch
from etre_core.errors import InputError
from etre_core.inference import over_rows, predict
from etre_core.methods.student_batches import PseudoLabelled, mixed_batches, teacher_like_batches
from etre_core.models import RelationModel
from etre_core.samplers import SAMPLERS, Sampler, Weighting, weighting
from etre_core.settings import Settings
from etre_core.support.checkpoints import load_learnt
from etre_core.support.progress import say
from etre_core.training import Curve, Task, Trained, snapshot, train
from etre_core.uncertainty import estimate

__all__ = ["control", "gold_pool", "mc_dropout", "self_training", "train_in_rounds", "uast"]


def mc_dropout(model: RelationModel, pairs: Sequence[Pair], passes: int, *, seed: int) -> Tensor:
    """Section 2.2: class probabilities from T passes with dropout on and no gradients. Returns (T, N, C)."""
    if passes < 2 or not pairs:
        raise InputError(f"MC dropout needs at least two passes and one pair, got {passes} and {len(pairs)}")

    def all_passes(batch: Batch) -> Tensor:
        logits = [model(batch) for _ in range(passes)]
        model.backbone.clear_cache()  # it has served this batch's passes; a large pool must not fill the memory
        if all(torch.equal(logits[0], other) for other in logits[1:]):
            raise InputError("the passes of MC dropout are all the same: neither the encoder nor the head has dropout")
        return torch.stack(logits, dim=1)  # (P, T, C)

    torch.manual_seed(seed)
    try:
        return over_rows(model.train(), model.rows(pairs), all_passes).softmax(dim=2).transpose(0, 1)
    finally:
        model.eval()


def uast(
    teacher: RelationModel,
    task: Task,
    pool: Sequence[Pair],
    settings: Settings,
    *,
    passes: Tensor | None = None,
    select: Sampler | None = None,
    weigh: Weighting | None = None,
) -> Trained:
    """Score the pool, select from it, weight the selection, learn; and again. `passes` are the teacher's, if known."""
    select = select or SAMPLERS[settings.selection]
    weigh = weigh or weighting(settings.weighting, floor=settings.variance_floor)
    size, generator = selection_size(pool, settings), torch.Generator().manual_seed(settings.seed)

    def pseudo_label(number: int) -> PseudoLabelled:
        known = passes if number == 0 else None
        if known is None:
            say(f"  {settings.passes} passes with dropout over {len(pool)} pairs")
            known = mc_dropout(teacher, pool, settings.passes, seed=settings.seed + number)
        scored = estimate(known)  # Eq. 1 to 5
        chosen = _checked_places(select(scored, size, generator), len(pool))  # Eq. 6 or 7
        weights = settings.weight_scale * _checked_weights(weigh(scored[chosen]), len(chosen))  # Eq. 9
        return PseudoLabelled([pool[place] for place in chosen.tolist()], scored.label[chosen], weights)

    return train_in_rounds(teacher, task, settings, size, pseudo_label, pool)


def self_training(teacher: RelationModel, task: Task, pool: Sequence[Pair], settings: Settings) -> Trained:
    """Eq. 8: the whole pool, labelled by one pass without dropout, with equal weights."""

    def pseudo_label(_number: int) -> PseudoLabelled:
        return PseudoLabelled(list(pool), predict(teacher, pool).argmax(dim=1), torch.ones(len(pool)))

    return train_in_rounds(teacher, task, settings, pool_size(pool), pseudo_label, pool)


def control(teacher: RelationModel, task: Task, pool: Sequence[Pair], settings: Settings) -> Trained:
    """Not in the paper: the teacher trained on for as many steps as UAST's student, on the labelled pairs alone."""
    return train_in_rounds(teacher, task, settings, selection_size(pool, settings), None)


def gold_pool(teacher: RelationModel, task: Task, pool: Sequence[Pair], settings: Settings) -> Trained:
    """Not in the paper: Self-Training with the pool's true labels. It shows how much any pseudo-labels could give."""
    right = PseudoLabelled(list(pool), teacher.targets(pool), torch.ones(len(pool)))
    return train_in_rounds(teacher, task, settings, pool_size(pool), lambda _: right, pool)


def pool_size(pool: Sequence[Pair]) -> int:
    if not pool:
        raise InputError("the pool of unlabelled pairs is empty")
    return len(pool)


def selection_size(pool: Sequence[Pair], settings: Settings) -> int:
    return max(1, round(settings.selected * pool_size(pool)))


def train_in_rounds(
    model: RelationModel,
    task: Task,
    settings: Settings,
    size: int,
    pseudo_label: Callable[[int], PseudoLabelled] | None,
    pool: Sequence[Pair] = (),
) -> Trained:
    """Each student becomes the next teacher, until dev stops improving. The best student is returned.

    It is returned even if the first teacher was better, so that a failed round shows in the tables. The control never
    stops early, so that it has no fewer steps than any student. Without `choose_on_dev`, nothing stops early, and the
    last student is returned.
    """
    curve: Curve = []
    choose = settings.choose_on_dev
    to_beat = task.dev_f1(model) if choose and settings.rounds > 1 else 0.0  # decides whether a second round follows
    best_f1, best_weights = -1.0, {}
    for number in range(settings.rounds):
        added = pseudo_label(number) if pseudo_label else None
        if settings.like_batches:
            batches, objective = teacher_like_batches(model, task, added, pool, settings.batch_size)
        else:
            batches, objective = mixed_batches(model, task, added, size, settings.batch_size)
        points = train(
            model,
            batches,
            objective,
            settings.as_student(),
            epochs=settings.student_epochs,
            dev_f1=lambda: task.dev_f1(model),
            stage=f"round {number + 1}",
        )
        curve += [point | {"round": number + 1} for point in points]
        reached = max(point.get("dev_f1", 0) for point in points)
        if choose and reached > best_f1:
            best_f1, best_weights = reached, snapshot(model)
        if choose and pseudo_label and reached <= to_beat:
            break
        to_beat = reached
    if choose:
        load_learnt(model, best_weights)
    return Trained(model, curve)


def _checked_places(places: Tensor, pool: int) -> Tensor:
    places = torch.as_tensor(places).cpu()
    whole = places.ndim == 1 and len(places) > 0 and places.dtype in (torch.int32, torch.int64)
    if not whole or places.min() < 0 or places.max() >= pool:
        raise InputError(f"select: a sampler must return a vector of places in the pool, from 0 to {pool - 1}")
    return places


def _checked_weights(weights: Tensor, selected: int) -> Tensor:
    weights = torch.as_tensor(weights).cpu()
    if weights.shape != (selected,) or not (weights.isfinite() & (weights >= 0)).all():
        raise InputError(f"weigh: a weighting must return {selected} finite weights, none below 0")
    return weights
