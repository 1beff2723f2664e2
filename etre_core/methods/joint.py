"""One model from several corpora. They share the encoder and the head, and each question has a last layer of its own.

All the questions about a passage are answered from one pass of the encoder, so more labels on a text cost little.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from etre_core.data import Document, Pair
from etre_core.data.batches import Batch
from etre_core.data.contexts import lie_apart
from etre_core.data.passages import mixed_steps
from etre_core.data.questions import PLAIN, extra_documents, questions_of
from etre_core.losses import weighted_cross_entropy
from etre_core.methods.baseline import baseline
from etre_core.methods.last_layers import add_questions, all_logits
from etre_core.models import RelationModel
from etre_core.relations import POINT_LABELS, START_POINTS
from etre_core.settings import Settings
from etre_core.support.devices import send
from etre_core.support.progress import say
from etre_core.training import Task, Trained, train

__all__ = ["joint"]

OWN = ""  # the question of the scored corpus
FAR = "far"  # the question of two events that no row holds together


def joint(task: Task, settings: Settings) -> Trained:
    """`epochs` on all the corpora, and then `last_epochs` on the scored one alone."""
    model, documents = RelationModel(settings, task.labels), extra_documents(settings)
    counts = {name: len(own) for name, own in documents.items()}
    say("  documents of other corpora: " + ", ".join(f"{name} {count}" for name, count in counts.items()))
    asked = [(OWN, pair, 1.0) for pair in task.train]  # each pair with its question's name, and its weight
    for name, own in documents.items():
        asked += _with_questions(name, own, task.labels, settings)
    names, pairs, weights = zip(*asked, strict=True)

    seen = defaultdict[str, set[str]](set)
    for name, pair, _ in asked:
        seen[name].add(str(pair.label))
    add_questions(model, {name: sorted(labels) for name, labels in seen.items() if name != OWN})
    labels = {OWN: model.labels, **model.questions}
    question = torch.tensor([list(labels).index(name) for name in names])
    target = torch.tensor([labels[name].index(pair.label) for name, pair, _ in asked])
    weight, size = torch.tensor(weights), settings.batch_size

    def objective(step: list[Batch], _progress: float) -> dict[str, Tensor]:
        losses = []
        for batch in step:
            logits = all_logits(model, batch)
            for number in question[batch.index].unique().tolist():
                (asking,) = torch.where(question[batch.index] == number)
                index, answers = batch.index[asking], logits[number][send(asking, model.device)]
                losses.append(weighted_cross_entropy(answers, target[index], weight[index], size=size))
        return {"loss": torch.stack(losses).sum()}

    steps = round(sum(weights) / size)
    batches = mixed_steps(pairs, [name == FAR for name in names], steps, model.rows, model.batch)
    dev_f1 = partial(task.dev_f1, model)
    curve = train(model, batches, objective, settings, epochs=settings.epochs, dev_f1=dev_f1, stage="joint")
    if settings.last_epochs:
        last_size = min(size, max(8, len(task.train) // 50))  # so that a small corpus gets enough steps
        last = settings.replace(epochs=settings.last_epochs, batch_size=last_size, student_rate=settings.last_rate)
        curve += baseline(task, last.as_student(), model).curve  # with both learning rates times `last_rate`
    return Trained(model, curve, {"extra_documents": counts})


def _with_questions(
    corpus: str, documents: Sequence[Document], own_labels: Sequence[str], settings: Settings
) -> Iterator[tuple[str, Pair, float]]:
    """Each pair of a corpus, with the question that it answers and its weight."""
    for question in questions_of(corpus, documents):
        for pair in question.pairs:
            if not lie_apart(pair, settings.contexts, settings.sentences):
                # The generated sentences leave no doubt, so their labels hold under any corpus's guidelines.
                name = OWN if question.name == PLAIN and pair.label in own_labels else question.name
                yield name, pair, question.weight
            elif question.relation and (label := START_POINTS.get(str(pair.label), pair.label)) in POINT_LABELS:
                yield FAR, replace(pair, label=label), question.weight
