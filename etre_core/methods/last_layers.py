"""A model that learns from several corpora answers several questions, each with its own labels.

They share all of the head but its last layer. `model.questions` has the labels of each question beside the model's
own, and `model.last_layers` has their layers, in the same order.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from etre_core.data.batches import Batch
from etre_core.models import Head, RelationModel, overrides


def add_questions(model: RelationModel, questions: Mapping[str, Sequence[str]]) -> None:
    """Add a last layer for each question. `questions` gives their labels by name."""
    head: Any = model.head
    for name, labels in questions.items():
        model.questions[name] = tuple(labels)
        model.last_layers.append(nn.Linear(head.classifier[-1].in_features, len(labels)).to(model.device))


def all_logits(model: RelationModel, batch: Batch) -> list[Tensor]:
    """The logits of the model's own question, and then of each of the others: (P, its labels)."""
    head: Any = model.head
    states = model.last_states(batch, events_only=not overrides(head, Head, "read"))
    shared = head.classifier[:-1](head.read(states, batch))
    return [layer(shared) for layer in (head.classifier[-1], *model.last_layers)]


def question_logits(model: RelationModel, features: Tensor, question: str | None) -> Tensor:
    """The logits of one question, or with None of the model's own. `features` are what the head's `read` gives."""
    head: Any = model.head
    last = model.last_layers[list(model.questions).index(question)] if question else head.classifier[-1]
    return last(head.classifier[:-1](features))
