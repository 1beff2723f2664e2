"""TempACL's joint training (Sun and Li, 2022, Section 5.2): Encoder Q learns the labels, and is pulled to K's keys."""

from collections.abc import Sequence

from torch import Tensor

from etre_core.data.batches import Batch
from etre_core.errors import InputError
from etre_core.inference import normalised_pairs
from etre_core.losses import KeyQueue, final_loss, negatives_mask, patient_loss, weighted_cross_entropy
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.support.devices import send
from etre_core.training import Task, Trained, shuffled, train

__all__ = ["contrasted_layers", "tempacl"]


def contrasted_layers(strategy: str | Sequence[int], depth: int, frozen: int = 0) -> list[int]:
    """The set J of Eq. 3. Layers count from 1, without the embeddings."""
    every = list(range(1, depth + 1))
    strategies = {"last-one": every[-1:], "last-four": every[-4:], "skip": every[::-2][::-1], "every": every}
    if isinstance(strategy, str) and strategy not in strategies:
        raise InputError(f"layers: unknown strategy {strategy!r}; choose from {', '.join(strategies)}")
    layers = strategies[strategy] if isinstance(strategy, str) else sorted(set(strategy))
    for layer in layers:
        if layer not in every:
            raise InputError(f"layers: the encoder has no layer {layer}, only 1 to {depth}")
        if layer <= frozen:
            raise InputError(
                f"layers: layer {layer} is frozen (frozen_layers is {frozen}), so its loss would do nothing"
            )
    return layers


def tempacl(keys: Tensor, task: Task, settings: Settings) -> Trained:
    """keys: (N, depth, 2H), from `compute_keys`. K itself takes no part, so it cannot change."""
    model = RelationModel(settings, task.labels)
    layers = contrasted_layers(settings.layers, model.depth, settings.frozen_layers)
    if keys.shape != (expected := (len(task.train), model.depth, 2 * model.encoder.config.hidden_size)):
        raise InputError(f"keys: expected a shape of {expected}, got {tuple(keys.shape)}")
    keys = keys[:, [layer - 1 for layer in layers]]  # (N, J, 2H)
    targets, size = model.targets(task.train), settings.batch_size
    queue = KeyQueue(settings.queue, *keys.shape[1:]).to(model.device)

    def objective(batch: Batch, _progress: float) -> dict[str, Tensor]:
        states, labels = model.states(batch), send(targets[batch.index], model.device)
        cross_entropy = weighted_cross_entropy(model.head(states[-1], batch), labels, None, size=size)
        queries, positives = normalised_pairs(states, batch, layers), send(keys[batch.index], model.device)
        mask = negatives_mask(labels, queue.labels) if settings.label_aware else None  # Eq. 2, or Eq. 1
        patient = patient_loss(queries, positives, queue.keys, tau=settings.tau, mask=mask)  # Eq. 3
        loss = final_loss(cross_entropy, patient, alpha=settings.alpha, beta=settings.beta, size=size)  # Eq. 4
        return {"loss": loss, "cross_entropy": cross_entropy, "contrastive": patient / size}

    curve = train(
        model,
        shuffled(model, model.rows(task.train), size),
        objective,
        settings,
        epochs=settings.epochs,
        dev_f1=lambda: task.dev_f1(model),
        after_step=lambda batch: queue.push(keys[batch.index], targets[batch.index]),
        carried=[queue],
    )
    return Trained(model, curve, {"layers": layers})
