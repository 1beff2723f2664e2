"""Carry on from the last finished epoch. Inside `resumable`, the training loop saves its state and finds it again.

Every epoch has its own seed, so a resumed run ends with the very weights of an undisturbed one.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from torch import Tensor, nn
from torch.optim import Optimizer

from etre_core.support import cache
from etre_core.support.files import digest
from etre_core.support.progress import say


@dataclass
class Resumable:
    """What the trainings of one run share."""

    name: str
    interval: float  # the least time between two checkpoints, in seconds
    unknown: bool  # the method is a user's, which may train any number of models under one stage's name
    seconds_restored: float = 0.0
    warned: bool = False  # that a checkpoint could not be written
    calls: Counter[str] = field(default_factory=Counter)  # how often each training has been started


_active: ContextVar[Resumable | None] = ContextVar("resumable", default=None)


@contextmanager
def resumable(name: str | None, start: str, interval: float, *, unknown: bool = False) -> Iterator[Resumable]:
    """`name` is the run's, or None for no checkpoints. `start` is a checksum of its teacher or its keys."""
    run = Resumable(f"{name}-checkpoint-{start[:12]}", interval, unknown)
    token = _active.set(run if name else None)
    try:
        yield run
    finally:
        _active.reset(token)


def discard(name: str) -> None:
    cache.remove(f"{name}-checkpoint")


def learnt(model: nn.Module) -> dict[str, Tensor]:
    """Its `state_dict` without the pre-trained weights that have never changed, which loading gives again."""
    fixed = set[Tensor]().union(*_pretrained(model))
    state = model.state_dict(keep_vars=True)
    return {name: weight.detach() for name, weight in state.items() if weight.requires_grad or weight not in fixed}


def load_learnt(model: nn.Module, weights: dict[str, Tensor]) -> None:
    """Load what `learnt` gave. It is an error if one of those weights is missing."""
    state, required = model.state_dict(keep_vars=True), learnt(model)
    model.load_state_dict({name: weight for name, weight in state.items() if name not in required} | weights)
    mark_learnt(model, [state[name] for name in weights])


def mark_learnt(model: nn.Module, weights: Sequence[Tensor]) -> None:
    """These weights of the model may have changed, so they count as learnt even if they are frozen later."""
    for fixed in _pretrained(model):
        fixed.difference_update(weights)


def _pretrained(model: nn.Module) -> list[set[Tensor]]:
    """For each `RelationModel` in it, the weights that were frozen from the start."""
    return [vars(part).get("_pretrained", set()) for part in model.modules()]


def checkpoint_name(stage: str, model: nn.Module, arguments: object, *, complete: bool) -> str | None:
    """The name in the cache for one call of the training loop, or None if it gets no checkpoints.

    The library's methods give each call a stage of its own. A user's call is known by its arguments and its first
    weights, and gets checkpoints only if they would be `complete`, holding all that changes in training.
    """
    run = _active.get()
    if run is None or (run.unknown and not complete):
        return None
    if not run.unknown:
        return f"{run.name}-{stage.replace(' ', '-')}"
    call = digest([stage, repr(arguments), cache.entry(model.state_dict()).checksum])
    run.calls[call] += 1
    return f"{run.name}-{call}-{run.calls[call]}"


class TrainingState:
    """All that one call of the training loop carries from epoch to epoch. `name` is its checkpoint's, if it has one.

    A checkpoint has a part for each module's learnt weights, for the optimizer's moments of each weight, and for the
    best epoch's weights. Its tensors are named "part/key".
    """

    def __init__(self, name: str | None, modules: Sequence[nn.Module], optimizer: Optimizer) -> None:
        self.name, self.modules, self.optimizer = name, modules, optimizer
        self.curve: list[dict[str, float]] = []
        self.best_weights: dict[str, Tensor] = {}
        self._run, self._saved_at = _active.get(), time.monotonic()

    def save(self) -> None:
        """Write the checkpoint, unless the last one is recent: that of roberta-base takes 1.7 GB."""
        run = self._run
        if not (run and self.name) or time.monotonic() - self._saved_at < run.interval:
            return
        parts = {f"module {number}": learnt(module) for number, module in enumerate(self.modules)}
        parts |= {f"moments {number}": moments for number, moments in self.optimizer.state_dict()["state"].items()}
        parts["best"] = self.best_weights
        tensors = {f"{part}/{key}": tensor for part, values in parts.items() for key, tensor in values.items()}
        error = cache.try_saving(self.name, cache.entry(tensors, curve=self.curve))
        if error and not run.warned:  # later epochs try again in silence, since there may be room by then
            cache.say_unsaved("a checkpoint", error, "training goes on without it")
            run.warned = True
        self._saved_at = time.monotonic()

    def restore(self) -> None:
        """Load the checkpoint into the modules, the optimizer and this object, if there is one."""
        if not (self._run and self.name and (saved := cache.load(self.name))):
            return
        parts = defaultdict[str, dict[str, Tensor]](dict)
        for name, tensor in saved.tensors.items():
            part, key = name.split("/", 1)
            parts[part][key] = tensor
        for number, module in enumerate(self.modules):
            load_learnt(module, parts[f"module {number}"])
        moments = {int(part.split()[1]): values for part, values in parts.items() if part.startswith("moments")}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.curve, self.best_weights = saved.facts["curve"], parts["best"]
        self._run.seconds_restored += sum(point["seconds"] for point in self.curve)
        say(f"  carrying on after epoch {len(self.curve)}")
