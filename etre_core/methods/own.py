"""A method of one's own: the baseline with another model, head or loss, or else a whole function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from etre_core.data.batches import Batch
from etre_core.errors import InputError
from etre_core.methods.baseline import baseline
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.support.devices import send
from etre_core.training import Task, Trained


def build(
    settings: Settings,
    labels: Sequence[str],
    model: Callable[..., RelationModel] | None = None,
    head: Callable[..., nn.Module] | None = None,
) -> RelationModel:
    """An untrained model. `model` is a subclass of `RelationModel`, and `head` takes the arguments of `MeanHead`."""
    built = (model or RelationModel)(settings, labels)
    if head:
        torch.manual_seed(settings.seed)
        built.head = head(built.encoder.config.hidden_size, settings.hidden, len(labels), settings.dropout)
    return built.to(built.device)


def own(
    task: Task,
    settings: Settings,
    *,
    options: Mapping[str, Any],
    fit: Callable[..., Trained] | None = None,
    loss: Callable[..., Tensor] | None = None,
    **parts: Any,
) -> Trained:
    """`loss(logits, targets, **options)` gives a value for each pair, or their mean. `parts` are those of `build`."""
    if fit:
        if not isinstance(trained := fit(task, settings, **options), Trained):
            raise InputError(f"fit: it must return a Trained, as baseline does, and gave a {type(trained).__name__}")
        return trained
    model = build(settings, task.labels, **parts)
    if loss is None:
        return baseline(task, settings, model)
    targets = model.targets(task.train)

    def objective(batch: Batch, _progress: float) -> dict[str, Tensor]:
        logits = model(batch)
        values = loss(logits, send(targets[batch.index], model.device), **options)
        if not isinstance(values, Tensor) or values.shape not in ((), (len(logits),)):
            raise InputError("loss: it must return a tensor with a value for each pair, or their mean")
        return {"loss": values.mean() * len(logits) / settings.batch_size}  # so pairs count alike in uneven batches

    return baseline(task, settings, model, objective)
