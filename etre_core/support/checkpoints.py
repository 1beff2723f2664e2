"""Carry on from the last finished epoch. Inside `resumable`, the training loop saves its state and finds it again.

Every epoch has its own seed, so a resumed run ends with the very weights of an undisturbed one.
"""

import time
from collections import Counter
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
    name: str
    interval: float
    unknown: bool  # the method is a user's, which may train any number of models under one stage's name
    seconds_restored: float = 0.0
    warned: bool = False  # that a checkpoint could not be written
    started: Counter[str] = field(default_factory=Counter)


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
    """Its `state_dict` without the weights that were frozen from the start, which loading gives again."""
    fixed = {prefix + name for prefix, names in _pretrained(model) for name in names}
    state = model.state_dict(keep_vars=True)
    return {name: weight.detach() for name, weight in state.items() if weight.requires_grad or name not in fixed}


def load_learnt(model: nn.Module, weights: dict[str, Tensor]) -> None:
    """Load what `learnt` gave. A frozen weight that is among them counts as learnt from then on."""
    state, kept = model.state_dict(), learnt(model)
    model.load_state_dict({name: weight for name, weight in state.items() if name not in kept} | weights)
    for prefix, names in _pretrained(model):
        names -= {name for name in names if prefix + name in weights}


def _pretrained(model: nn.Module) -> Iterator[tuple[str, set[str]]]:
    """For each `RelationModel` in it: the prefix of its weights, and the names of those frozen from the start."""
    for path, part in model.named_modules(remove_duplicate=False):
        yield (f"{path}." if path else ""), vars(part).get("_pretrained", set())


@dataclass
class TrainingState:
    """All that one call of the training loop carries from epoch to epoch."""

    stage: str
    modules: Sequence[nn.Module]
    optimizer: Optimizer
    arguments: object  # the call's other ones
    whole: bool  # false if something may change in training that `modules` do not hold
    curve: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    _file: str | None = None
    _saved_at: float = field(default_factory=time.monotonic)

    def save(self) -> None:
        # A checkpoint of roberta-base is 1.7 GB, too much to write after every short epoch.
        if (run := _active.get()) is None or not self._file or time.monotonic() - self._saved_at < run.interval:
            return
        parts = {f"module {number}": learnt(module) for number, module in enumerate(self.modules)}
        parts |= {f"moments {number}": moments for number, moments in self.optimizer.state_dict()["state"].items()}
        parts["best"] = self.best_weights
        tensors = {f"{part}/{key}": tensor for part, values in parts.items() for key, tensor in values.items()}
        # Later epochs try again in silence, since there may be room by then.
        if (error := cache.try_saving(self._file, cache.entry(tensors, curve=self.curve))) and not run.warned:
            cache.say_unsaved("a checkpoint", error, "training goes on without it")
            run.warned = True
        self._saved_at = time.monotonic()

    def restore(self) -> None:
        if (run := _active.get()) is None or (run.unknown and not self.whole):
            return
        self._file = self._name(run)
        if (saved := cache.load(self._file)) is None:
            return
        parts: dict[str, dict[str, Tensor]] = {}
        for name, tensor in saved.tensors.items():
            part, _, key = name.partition("/")
            parts.setdefault(part, {})[key] = tensor
        for number, module in enumerate(self.modules):
            load_learnt(module, parts.get(f"module {number}", {}))
        moments = {int(part.split()[1]): values for part, values in parts.items() if part.startswith("moments")}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.curve, self.best_weights = saved.facts["curve"], parts.get("best", {})
        run.seconds_restored += sum(point["seconds"] for point in self.curve)
        say(f"  carrying on after epoch {len(self.curve)}")

    def _name(self, run: Resumable) -> str:
        if not run.unknown:
            return f"{run.name}-{self.stage.replace(' ', '-')}"
        call = digest([self.stage, repr(self.arguments), cache.entry(self.modules[0].state_dict()).checksum])
        run.started[call] += 1
        return f"{run.name}-{call}-{run.started[call]}"
