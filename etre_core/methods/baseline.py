"""Supervised fine-tuning: UAST's PLM+BiLSTM and its teacher, and TempACL's baseline."""

from torch import Tensor

from etre_core.data.batches import Batch
from etre_core.losses import weighted_cross_entropy
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.training import Objective, Task, Trained, shuffled, train

__all__ = ["baseline"]


def baseline(
    task: Task, settings: Settings, model: RelationModel | None = None, objective: Objective[Batch] | None = None
) -> Trained:
    """Fine-tune a new model, or the given one, with cross-entropy or the given objective."""
    model = RelationModel(settings, task.labels) if model is None else model
    batches = shuffled(model, model.rows(task.train), settings.batch_size)
    objective = objective or cross_entropy(model, model.targets(task.train), settings.batch_size)
    curve = train(model, batches, objective, settings, epochs=settings.epochs, dev_f1=lambda: task.dev_f1(model))
    return Trained(model, curve)


def cross_entropy(
    model: RelationModel, targets: Tensor, batch_size: int, weights: Tensor | None = None
) -> Objective[Batch]:
    """The objective of a model that learns these (N,) targets, with these (N,) weights."""

    def objective(batch: Batch, _progress: float) -> dict[str, Tensor]:
        batch_weights = None if weights is None else weights[batch.index]
        return {"loss": weighted_cross_entropy(model(batch), targets[batch.index], batch_weights, size=batch_size)}

    return objective
