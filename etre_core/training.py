"""The one training loop. A method supplies its batches and its loss; the rest is the same for all."""

import math
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from etre_core.data import Pair
from etre_core.data.batches import Batch, deal
from etre_core.data.contexts import Row
from etre_core.inference import predict
from etre_core.metrics import confusion_matrix, score
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.support.checkpoints import TrainingState, checkpoint_name, learnt, load_learnt, mark_learnt
from etre_core.support.devices import repeatable
from etre_core.support.hardware import keep_freed_memory
from etre_core.support.progress import bar, say

__all__ = ["Task", "Trained", "move_average", "shuffled", "train"]

VERSION = 1  # of the code that all methods share; part of every run's name
GPU_STEPS = 100  # between two readings of the losses, each of which waits for the GPU

B = TypeVar("B")  # a Batch, or CERT's two

Curve = list[dict[str, float]]  # a point per epoch
Batches = Callable[[random.Random], Sequence[B]]  # deals one epoch; each call gives equally many batches
Objective = Callable[[B, float], dict[str, Tensor]]  # (batch, share of training done) -> "loss", and parts to log


@dataclass(frozen=True)
class Task:
    """All the labelled data that a method is given. The test set is not among it."""

    labels: tuple[str, ...]
    rule: str
    train: Sequence[Pair]
    dev: Sequence[Pair]

    def dev_f1(self, model: RelationModel, predicted: Tensor | None = None) -> float:
        if predicted is None:
            predicted = predict(model, self.dev).argmax(dim=1)
        confusion = confusion_matrix(model.targets(self.dev), predicted, len(self.labels))
        return score(confusion, self.labels, self.rule)["f1"]


@dataclass
class Trained:
    """What a method returns."""

    model: RelationModel
    curve: Curve
    # For the run's record, but for "waited": seconds of work that runs share, which are taken off the run's time.
    details: dict[str, Any] = field(default_factory=dict)
    decode: Callable[[Sequence[Pair], Tensor], Tensor] = lambda pairs, probabilities: probabilities.argmax(dim=1)


def train(
    model: nn.Module,
    batches: Batches[B],
    objective: Objective[B],
    settings: Settings,
    *,
    epochs: int,
    dev_f1: Callable[[], float] | None,
    after_step: Callable[[B], None] | None = None,
    evaluated: nn.Module | None = None,
    stage: str = "",
    carried: Sequence[nn.Module] = (),
    measure: Callable[[], dict[str, float]] = dict,
    enough: Callable[[Curve], bool] = lambda _: False,
) -> Curve:
    """Train `model` in place, and leave `evaluated` (by default the model) at its best epoch by `dev_f1`.

    Without `dev_f1` or `choose_on_dev`, the last epoch stays. `stage` tells apart the random streams of one run's
    several trainings. `carried` is whatever else changes in training, such as a queue, so that a checkpoint can hold
    it. `measure` adds to each epoch's point, and training ends early once the curve so far is `enough`.
    """
    keep_freed_memory()
    evaluated = model if evaluated is None else evaluated
    optimizer = adamw(model, settings)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    mark_learnt(model, weights)
    # `after_step` may change anything, so a checkpoint is complete only if the caller has named it in `carried`.
    checkpoint = checkpoint_name(stage, model, [settings, epochs], complete=bool(carried) or not after_step)
    state = TrainingState(checkpoint, list(dict.fromkeys([model, evaluated, *carried])), optimizer)
    state.restore()

    for epoch in range(len(state.curve), epochs):
        if enough(state.curve):
            break
        started = time.perf_counter()
        # Each epoch has its own seed, so it does not depend on what evaluation or loading has drawn before it.
        rng = random.Random(f"{settings.seed}/{stage}/{epoch}")
        torch.manual_seed(rng.getrandbits(63))
        dealt = batches(rng)
        log = LossLog(epoch + 1, len(dealt))
        model.train()
        with repeatable(weights[0].device, settings.deterministic):
            for step, batch in enumerate(bar(dealt, f"epoch {epoch + 1}")):
                progress = (epoch + (step + 0.5) / len(dealt)) / epochs
                for group in optimizer.param_groups:
                    group["lr"] = group["peak"] * schedule(progress, settings.warmup)
                losses = objective(batch, progress)
                losses["loss"].backward()
                if settings.clip:
                    clip_gradients(weights, settings.clip)
                optimizer.step()
                optimizer.zero_grad()
                if after_step:
                    after_step(batch)
                log.add(losses)

        point = {"epoch": epoch + 1, "steps": len(dealt), "seconds": time.perf_counter() - started, **log.means}
        point |= measure()
        if dev_f1 and (settings.choose_on_dev or epoch + 1 == epochs):
            point["dev_f1"] = dev_f1()
            if settings.choose_on_dev and all(point["dev_f1"] > earlier["dev_f1"] for earlier in state.curve):
                state.best_weights.clear()  # or two copies would be held at once
                state.best_weights = snapshot(evaluated)
        state.curve.append(point)
        state.save()
        scored = f", dev F1 {point['dev_f1']:.2f}" if "dev_f1" in point else ""
        name = f"{stage} epoch {epoch + 1} of {epochs}".strip()
        say(f"  {name}: loss {point['loss']:.3f}{scored}, {point['seconds']:.0f} s")

    if state.best_weights:
        load_learnt(evaluated, state.best_weights)
    return state.curve


class LossLog:
    """An epoch's mean losses. It stops the training if the loss is not finite."""

    def __init__(self, epoch: int, steps: int) -> None:
        self.epoch, self.steps, self.steps_read = epoch, steps, 0
        self.means = Counter[str]()
        self.unread: list[dict[str, Tensor]] = []

    def add(self, losses: dict[str, Tensor]) -> None:
        self.unread.append({name: loss.detach() for name, loss in losses.items()})
        is_last = self.steps_read + len(self.unread) == self.steps
        if is_last or losses["loss"].device.type == "cpu" or len(self.unread) == GPU_STEPS:
            self._read()

    def _read(self) -> None:
        for losses in self.unread:  # only the first of these waits
            self.steps_read += 1
            values = {name: loss.item() for name, loss in losses.items()}
            if not math.isfinite(values["loss"]):
                place = f"epoch {self.epoch}, step {self.steps_read}"
                raise FloatingPointError(f"the loss is not finite at {place}; try a lower lr")
            self.means.update({name: value / self.steps for name, value in values.items()})
        self.unread.clear()


def adamw(model: nn.Module, settings: Settings) -> torch.optim.AdamW:
    """The encoder and the head each have a peak learning rate.

    Frozen word embeddings with added tokens learn without weight decay, which would reach the old tokens' rows too.
    """
    backbones = [part.backbone for part in model.modules() if isinstance(part, RelationModel)]
    thawed = dict.fromkeys(words for backbone in backbones for words in backbone.thaw_new_tokens())
    trainable = {name: w for name, w in model.named_parameters() if w.requires_grad and w not in thawed}
    groups: list[dict[str, Any]] = [
        {"params": [weight for name, weight in trainable.items() if "encoder." in name], "peak": settings.lr},
        {"params": [weight for name, weight in trainable.items() if "encoder." not in name], "peak": settings.head_lr},
        {"params": list(thawed), "peak": settings.lr, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)


def schedule(progress: float, warmup: float) -> float:
    """The learning rate's factor: linearly up over the share `warmup` of training, then linearly down to 0."""
    return progress / warmup if progress < warmup else (1 - progress) / (1 - warmup)


def clip_gradients(weights: Sequence[Tensor], limit: float) -> None:
    """As torch's `clip_grad_norm_`, whose norm takes up to four times as long as a dot product on a CPU."""
    gradients = [weight.grad.flatten() for weight in weights if weight.grad is not None]
    norm = torch.stack([gradient @ gradient for gradient in gradients]).sum().sqrt()
    nn.utils.clip_grads_with_norm_(weights, limit, norm)


def shuffled(model: RelationModel, rows: Sequence[Row], batch_size: int, steps: int | None = None) -> Batches[Batch]:
    """The usual batches: see `deal`. Rows are grouped by length, except in `pair`, which is the plain reference."""
    grouped = model.contexts != "pair"
    return lambda rng: [model.batch(group) for group in deal(rows, batch_size, rng, steps, grouped=grouped)]


def snapshot(model: nn.Module) -> dict[str, Tensor]:
    """A copy, on the CPU, of the weights that the model has learnt."""
    return {name: weight.to("cpu", copy=True) for name, weight in learnt(model).items()}


@torch.no_grad()
def move_average(average: nn.Module, model: nn.Module, decay: float) -> None:
    """average ← decay · average + (1 - decay) · model, for Mean Teacher and for MoCo's key encoder."""
    for old, new in zip(average.parameters(), model.parameters(), strict=True):
        if new.requires_grad:
            old.lerp_(new, 1 - decay)
