"""The measurements. Each is called in a new process, so that its peak memory and its allocator's state are its own."""

import random
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from etre_core.data import CORPORA, pairs_of
from etre_core.data.batches import Batch
from etre_core.data.contexts import Row
from etre_core.data.synthetic.demo import stories
from etre_core.encoders.lean import product
from etre_core.encoders.loading import layer_stack
from etre_core.inference import over_rows
from etre_core.methods.baseline import cross_entropy
from etre_core.methods.uast import mc_dropout
from etre_core.models import RelationModel
from etre_core.relations import INTERVAL_LABELS
from etre_core.settings import Settings
from etre_core.support.hardware import has_onednn
from etre_core.support.measuring import describe, peak_mb, synchronised_clock
from etre_core.training import shuffled, train

Batches = list[list[Row]]  # where they are timed, the first only warms up

# Torch's operators, by a part of their names. The first that fits counts.
WORK = {
    "attention": ("bmm", "softmax", "attention"),
    "matrix products": ("mm", "linear_pointwise"),
    "casts and copies": ("to_copy", "copy_", "clone", "reorder", "index", "cat"),
    "dropout masks": ("bernoulli", "dropout"),
    "clipping": ("dot", "vector_norm", "foreach_mul"),
    "optimizer": ("adamw",),
    "activations and norms": ("gelu", "layer_norm"),
}


def time_loop(settings: Settings, batches: dict[str, Batches], targets: Tensor, trainer: bool) -> dict[str, Any]:
    """For each task: the seconds for its batches, the peak memory so far, and the layers' arithmetic for a token.

    The tasks are `predict`, `train`, and `whole`, which is training too. They run in that order, since each needs
    more memory than the one before. With `trainer`, the transformers `Trainer` runs them.
    """
    from etre_core.experiments.studies.trainer import trainer_seconds  # imports transformers

    model = RelationModel(settings, CORPORA[settings.corpus].labels)
    measured = {}
    for task in sorted(batches):
        # With reused states, the first epoch computes them for all the others.
        epochs = settings.epochs if model.backbone.reused_layers and task != "predict" else 1
        if trainer:
            seconds = trainer_seconds(model, batches[task], targets, task)
        elif task == "predict":
            seconds = _predict(model, batches[task])
        else:
            first, *later = _train(model, batches[task], targets, settings, min(epochs, 2))
            seconds = (first + (epochs - 1) * sum(later)) / epochs
        flops = _flops_per_token(model, task, epochs)
        measured[task] = {"seconds": seconds, "peak_mb": peak_mb(model.device), "flops_per_token": flops}
    return measured


def _train(
    model: RelationModel,
    batches: Batches,
    targets: Tensor,
    settings: Settings,
    epochs: int,
    warm: Callable[[], None] = lambda: None,
) -> list[float]:
    """Train for an epoch of the first batch, call `warm`, and return the seconds of `epochs` epochs of the rest."""
    schedule = iter([batches[:1]] + [batches[1:]] * epochs)
    steps = count()

    def next_epoch(_rng: random.Random) -> list[Batch]:
        return [model.batch(rows) for rows in next(schedule)]

    def after_step(_batch: Batch) -> None:
        if next(steps) == 0:
            warm()
            model.backbone.clear_cache()  # so that the warm-up does none of the timed work

    objective = cross_entropy(model, targets, settings.batch_size)
    curve = train(model, next_epoch, objective, settings, epochs=1 + epochs, dev_f1=None, after_step=after_step)
    return [point["seconds"] for point in curve[1:]]


def _predict(model: RelationModel, batches: Batches) -> float:
    """The seconds for all the batches but the first."""
    times = []
    for rows in batches:
        numbers = count()  # `over_rows` wants the pairs numbered from 0
        renumbered = [Row(row.tokens, [next(numbers) for _ in row.index], row.spans) for row in rows]
        over_rows(model.eval(), renumbered, model)
        times.append(time.perf_counter())
    return times[-1] - times[0]


def _flops_per_token(model: RelationModel, task: str, epochs: int) -> float:
    """Two for each weight of the layers' matrices in a forward pass, and again for each gradient that passes it.

    The tokens that the top layer skips are counted, so this is the work of the plain model.
    """
    flops = 0.0
    for layer in layer_stack(model.encoder)[1]:
        learns = task != "predict" and any(weight.requires_grad for weight in layer.parameters())
        for weight in [module.weight for module in layer.modules() if isinstance(module, nn.Linear)]:
            if learns:
                flops += weight.numel() * (6 if weight.requires_grad else 4)
            else:  # a forward pass, which all the epochs share
                flops += weight.numel() * 2 / epochs
    return flops


class Stopwatch(TorchDispatchMode):
    """Seconds by operator. Torch's profiler keeps each event, which grows the heap and counts as time in copies."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device, self.seconds = device, defaultdict[str, float](float)

    def __torch_dispatch__(self, operator: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        started = synchronised_clock(self.device)
        result = operator(*arguments, **keywords or {})
        self.seconds[operator.__name__] += synchronised_clock(self.device) - started
        return result


def profile_training(settings: Settings, batches: Batches, targets: Tensor) -> dict[str, float]:
    """The share of the operators' time in each kind of work, in percent."""
    model = RelationModel(settings, CORPORA[settings.corpus].labels)
    epochs = settings.epochs if model.backbone.reused_layers else 1
    with Stopwatch(model.device) as watch:
        _train(model, batches, targets, settings, epochs, watch.seconds.clear)
    spent = dict.fromkeys([*WORK, "other"], 0.0)
    for name, seconds in watch.seconds.items():
        kinds = (kind for kind, parts in WORK.items() if any(part in name for part in parts))
        spent[next(kinds, "other")] += seconds
    return {kind: 100 * seconds / sum(spent.values()) for kind, seconds in spent.items()}


def machine(settings: Settings) -> dict[str, Any]:
    """The hardware, with its best rate for one large matrix product of a transformer's shape."""
    model = RelationModel(settings, INTERVAL_LABELS)  # the precision depends on the encoder too
    device, precision = model.device, model.precision
    kind = torch.bfloat16 if precision == "bf16" else torch.float32
    tokens, weights = (torch.randn(rows, 768, device=device, dtype=kind) for rows in (2048, 3072))
    times = []
    ways = [F.linear, product] if has_onednn() and device.type == "cpu" else [F.linear]
    for multiply in ways * 12:
        started = synchronised_clock(device)
        multiply(tokens, weights)
        times.append(synchronised_clock(device) - started)
    return describe(device) | {"precision": precision, "gflops": 2 * 2048 * 768 * 3072 / min(times) / 1e9}


def time_size(settings: Settings, documents: int) -> list[dict[str, Any]]:
    """Time two passes of MC dropout, and then an epoch, on so many synthetic stories, starting from their text."""
    model, pairs = RelationModel(settings, INTERVAL_LABELS), pairs_of(stories(documents, 0, points=False))

    def train_an_epoch() -> None:
        batches = shuffled(model, model.rows(pairs), settings.batch_size)
        objective = cross_entropy(model, model.targets(pairs), settings.batch_size)
        train(model, batches, objective, settings, epochs=1, dev_f1=None)

    def timed(task: str, work: Callable[[], object]) -> dict[str, Any]:
        started = time.perf_counter()
        work()
        cost = {"seconds": time.perf_counter() - started, "peak_mb": peak_mb(model.device)}
        return {"task": task, "documents": documents, "pairs": len(pairs)} | cost

    mc_dropout(model, pairs[:1], 2, seed=0)  # warms up
    return [timed("MC dropout", lambda: mc_dropout(model, pairs, 2, seed=0)), timed("train", train_an_epoch)]
