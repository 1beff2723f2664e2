"""The structured model of Han et al. (2019). Stage 1 is the base model; this is stage 2.

The layers above the frozen encoder learn a structured hinge loss, a document a step. Inference, in training and at
test time, is the integer program of `consistency.py`. Only labelled pairs are used.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.consistency import best_consistent, triangles
from etre_core.data import Pair
from etre_core.data.batches import Batch
from etre_core.inference import predict
from etre_core.losses import hinge_loss
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.training import Task, Trained, train

__all__ = ["decode_consistently", "han"]


def han(model: RelationModel, task: Task, settings: Settings) -> Trained:
    """Continue the base model in place. The result decodes each document consistently."""
    model.encoder.requires_grad_(False)
    targets = model.targets(task.train)

    def document_batch(places: Tensor) -> Batch:
        batch = model.batch(model.rows([task.train[place] for place in places.tolist()]))
        return replace(batch, index=places[batch.index])

    whole_documents = [document_batch(places) for places in _by_document(task.train)]

    def objective(batch: Batch, _progress: float) -> dict[str, Tensor]:
        model.encoder.eval()  # frozen, so without dropout too
        scores, gold = model(batch).cpu().log_softmax(dim=1), targets[batch.index]
        cost = 1 - F.one_hot(gold, len(task.labels))  # Hamming
        rival = best_consistent(
            scores + cost, _edges(task.train, batch.index), task.labels, nodes=settings.solver_nodes
        )
        return {"loss": hinge_loss(scores, gold, rival)}

    decode = partial(decode_consistently, labels=task.labels, nodes=settings.solver_nodes)

    def dev_f1() -> float:
        return task.dev_f1(model, decode(task.dev, predict(model, task.dev)))

    curve = train(
        model,
        lambda rng: rng.sample(whole_documents, len(whole_documents)),
        objective,
        settings.as_student(),
        epochs=settings.student_epochs,
        dev_f1=dev_f1,
        stage="structured",
    )
    return Trained(model, curve, {"triangles": count_triangles(task.train)}, decode)


def decode_consistently(
    pairs: Sequence[Pair], probabilities: Tensor, labels: tuple[str, ...], *, nodes: int = 200
) -> Tensor:
    """Each document's most probable consistent labelling. probabilities: (N, C). Returns (N,) class ids."""
    predicted, scores = torch.empty(len(pairs), dtype=torch.long), probabilities.clamp_min(1e-30).log()
    for places in _by_document(pairs):
        predicted[places] = best_consistent(scores[places], _edges(pairs, places), labels, nodes=nodes)
    return predicted


def count_triangles(pairs: Sequence[Pair]) -> int:
    return sum(len(triangles(_edges(pairs, places))) for places in _by_document(pairs))


def _by_document(pairs: Sequence[Pair]) -> list[Tensor]:
    places = defaultdict(list)
    for place, pair in enumerate(pairs):
        places[pair.document.id].append(place)
    return [torch.tensor(group) for group in places.values()]


def _edges(pairs: Sequence[Pair], places: Tensor) -> list[tuple[str, str]]:
    return [(pairs[place].source.id, pairs[place].target.id) for place in places.tolist()]
