"""Several trained models as one, and one student that learns their answers on unlabelled text."""

import random
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.data import CORPORA, Pair, load_corpus, pairs_of, read_silver
from etre_core.inference import predict
from etre_core.losses import self_training_weights
from etre_core.methods.baseline import cross_entropy
from etre_core.models import RelationModel
from etre_core.prediction import nearby_pairs
from etre_core.settings import Settings
from etre_core.training import Task, Trained, shuffled, train


def silver_pool(settings: Settings) -> list[Pair]:
    """The nearby pairs of 100 of the 400 silver documents, which the run's seed draws."""
    synthetic = CORPORA[settings.corpus].synthetic
    texts = load_corpus("demo4").train if synthetic else random.Random(settings.seed).sample(read_silver(), 100)
    return pairs_of(document.model_copy(update={"relations": nearby_pairs(document)}) for document in texts)


def mean_probabilities(models: Sequence[RelationModel], pairs: Sequence[Pair]) -> Tensor:
    """(N, C)."""
    return torch.stack([predict(model, pairs) for model in models]).mean(dim=0)


def ensemble(_task: Task, _settings: Settings, members: Sequence[RelationModel]) -> Trained:
    """The label with the highest mean probability. The run's own model is the first member alone."""

    def decode(pairs: Sequence[Pair], of_first: Tensor) -> Tensor:
        return sum((predict(model, pairs) for model in members[1:]), of_first).argmax(dim=1)

    return Trained(members[0], [], decode=decode)


def distilled(task: Task, settings: Settings, members: Sequence[RelationModel]) -> Trained:
    """The first member trains on, with the gold labels and with the members' mean probabilities for the pool."""
    student, pool = members[0], silver_pool(settings)
    gold = F.one_hot(student.targets(task.train), len(task.labels))
    targets = torch.cat([gold, mean_probabilities(members, pool)])
    weights = self_training_weights(len(gold), torch.ones(len(pool)))  # so the pool counts as much as the gold labels
    objective = cross_entropy(student, targets, settings.batch_size, weights)
    batches = shuffled(student, student.rows([*task.train, *pool]), settings.batch_size)
    curve = train(
        student, batches, objective, settings.as_student(), epochs=settings.student_epochs, dev_f1=None, stage="student"
    )
    return Trained(student, curve)
