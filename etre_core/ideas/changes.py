"""The changes to fine-tuning that the first search tries. docs/beyond.md says what each one does."""

import copy
import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from etre_core.consistency import allowed_triples, triangles
from etre_core.data.batches import Batch
from etre_core.data.corpora.catalog import CORPORA, load_corpus
from etre_core.data.documents import Pair, pairs_of
from etre_core.ideas.ensembles import silver_pool
from etre_core.ideas.students import certain_of_each_label
from etre_core.inference import predict
from etre_core.losses import weighted_cross_entropy
from etre_core.methods.baseline import baseline
from etre_core.methods.han import decode_consistently
from etre_core.methods.uast import uast
from etre_core.metrics import confusion_matrix, score
from etre_core.models import MeanHead, RelationModel
from etre_core.relations import INVERSE, VAGUE, inverse_ids
from etre_core.settings import Settings
from etre_core.training import Curve, Task, Trained, move_average, shuffled, train

Step = tuple[int, Batch]  # whose head learns from it, and a batch


def fit(
    task: Task,
    settings: Settings,
    *,
    first: bool = False,
    products: bool = False,
    silver: bool = False,
    vague: bool = False,
    consistent: bool = False,
    **options: Any,
) -> Trained:
    """Without options it is the library's baseline, step for step. The other `options` are those of `learn`."""
    started = time.perf_counter()
    if first:
        corpus = load_corpus(settings.corpus, settings.matres_split, settings.split_seed)
        scored = ids(pairs_of([*corpus.dev, *(corpus.train if settings.folds else [])]))
        once = settings.replace(seed=0, epochs=1, folds=None, fold=0, labelled=1, templates=None)
        weights = taught_elsewhere(once, scored)
    waited = time.perf_counter() - started  # for work that runs share, which stays out of a run's cost
    model = RelationModel(settings, task.labels)
    if first:
        model.encoder.load_state_dict(weights)
    if products:
        sizes = 2 * model.encoder.config.hidden_size, settings.hidden, len(task.labels), settings.dropout
        model.head = ProductHead(*sizes).to(model.device)
    curve = learn(model, task, settings, **options)
    if silver:
        curve += self_trained(model, task, settings)

    def decode(pairs: Sequence[Pair], probabilities: Tensor) -> Tensor:
        if vague:
            probabilities = with_vague_factor(model, task, pairs, probabilities)
        return decode_consistently(pairs, probabilities, task.labels) if consistent else probabilities.argmax(dim=1)

    return Trained(model, curve, {"waited": waited}, decode)


def learn(
    model: RelationModel,
    task: Task,
    settings: Settings,
    *,
    heads: bool = False,
    reverse: bool = False,
    logic: float = 0,
    average: float = 0,
    decay: float = 1,
    longer: int = 1,
) -> Curve:
    own = [*task.train, *(backwards(task) if reverse else [])]
    learners = [(model, own), *(other_heads(model, task, settings) if heads else [])]
    sizes = [round(settings.batch_size * len(own) / len(task.train))] + [settings.batch_size] * (len(learners) - 1)
    dealers = [shuffled(m, m.rows(pairs), size) for (m, pairs), size in zip(learners, sizes, strict=True)]
    targets = [m.targets(pairs) for m, pairs in learners]
    kept, steps = copy.deepcopy(model) if average else model, count(1)
    take_back = slower_below(model, decay) if decay < 1 else lambda: None

    def batches(rng: random.Random) -> list[Step]:
        first, *others = ([(number, batch) for batch in deal(rng)] for number, deal in enumerate(dealers))
        dealt = first + [step for other in others for step in other[: len(first) // 2]]
        return rng.sample(dealt, len(dealt)) if others else dealt

    def objective(step: Step, _progress: float) -> dict[str, Tensor]:
        number, batch = step
        logits = learners[number][0](batch)
        loss = weighted_cross_entropy(logits, targets[number][batch.index], None, size=sizes[number])
        return {"loss": loss + logic * logic_loss(logits, batch, task.labels) if logic and number == 0 else loss}

    def after_step(_step: Step) -> None:
        take_back()
        if average:  # a plain mean at first, so that a short run keeps nothing of the untrained head
            move_average(kept, model, min(average, 1 - 1 / next(steps)))

    everything, epochs = nn.ModuleList(learner for learner, _ in learners), longer * settings.epochs
    dev_f1 = None if settings.folds else lambda: task.dev_f1(kept)
    curve = train(
        everything, batches, objective, settings, epochs=epochs, dev_f1=dev_f1, after_step=after_step, evaluated=kept
    )
    model.load_state_dict(kept.state_dict())
    return curve


def ids(pairs: Sequence[Pair]) -> frozenset[str]:
    return frozenset(pair.document.id for pair in pairs)


def other_task(name: str, settings: Settings, without: frozenset[str]) -> Task:
    """MATRES trains on TB-Dense's dev and test documents, and TDDMan on a fold's, so whatever is scored is removed."""
    other = load_corpus(name, settings.matres_split)
    without |= {document.id for document in load_corpus(settings.corpus, split_seed=settings.split_seed).test}
    pairs = pairs_of(document for document in other.train if document.id not in without)
    return Task(other.labels, other.rule, pairs, pairs[:1])  # nothing is chosen on its dev set


@cache
def taught_elsewhere(settings: Settings, without: frozenset[str]) -> dict[str, Tensor]:
    """An encoder's weights after one epoch on the other corpus."""
    return baseline(other_task(CORPORA[settings.corpus].other, settings, without), settings).model.encoder.state_dict()


def other_heads(model: RelationModel, task: Task, settings: Settings) -> Iterator[tuple[RelationModel, list[Pair]]]:
    """A model for each other corpus, all on this model's encoder, with its training pairs."""
    about = CORPORA[settings.corpus]
    for name in [about.other] + ["tddman"] * (not about.synthetic):
        other = other_task(name, settings, ids(task.dev))
        sharing = RelationModel(settings, other.labels)
        sharing.encoder, sharing.frozen = model.encoder, model.frozen
        yield sharing, list(other.train)


class ProductHead(MeanHead):
    def combine(self, events: Tensor) -> Tensor:
        e1, e2 = events.chunk(2, dim=1)
        return torch.cat([e1, e2, e1 * e2, (e1 - e2).abs()], dim=1)


def backwards(task: Task) -> list[Pair]:
    turned = (Pair(pair.document, pair.target, pair.source, INVERSE.get(str(pair.label))) for pair in task.train)
    return [pair for pair in turned if pair.label in task.labels]


def logic_loss(logits: Tensor, batch: Batch, labels: Sequence[str]) -> Tensor:
    """The mean over the batch's triangles of -log Σ p12(a) p23(b) p13(c), summed over the (a, b, c) that can be.

    An event is known by its first token, so no triangle spans two rows.
    """
    sides = torch.tensor(triangles([tuple(edge) for edge in batch.spans[:, :, 0].tolist()]), dtype=torch.long)
    if len(sides) == 0:
        return logits.new_zeros(())
    p = logits.softmax(dim=1)
    both_ways = torch.stack([p, p[:, inverse_ids(labels)]], dim=1)
    p12, p23, p13 = both_ways[sides[..., 0], sides[..., 1]].unbind(dim=1)  # (triangles, C) each
    allowed = torch.tensor(allowed_triples(labels)).to(p)
    return -torch.einsum("ta,tb,tc,abc->t", p12, p23, p13, allowed).clamp_min(1e-12).log().mean()


def slower_below(model: RelationModel, decay: float) -> Callable[[], None]:
    """Adam's step is in proportion to the learning rate, so taking part of each step back lowers that rate."""
    named = [(re.search(r"\.(\d+)\.", name), w) for name, w in model.encoder.named_parameters() if w.requires_grad]
    layers = [(w, w.detach().clone(), decay ** (model.depth - 1 - int(number[1]))) for number, w in named if number]

    @torch.no_grad()
    def after_step() -> None:
        for weight, before, factor in layers:
            weight.copy_(before.lerp_(weight, factor))

    return after_step


def with_vague_factor(model: RelationModel, task: Task, pairs: Sequence[Pair], probabilities: Tensor) -> Tensor:
    """A dev document gets the factor that the other dev documents choose, so the idea does not flatter its score."""
    known, gold = predict(model, task.dev), model.targets(task.dev)
    is_vague = torch.tensor([label == VAGUE for label in task.labels])
    candidates = [torch.where(is_vague, 2 ** (step / 2), 1.0) for step in sorted(range(-6, 7), key=abs)]

    @cache
    def best_without(document: str) -> Tensor:
        rest = torch.tensor([pair.document.id != document for pair in task.dev])
        counts = (confusion_matrix(gold[rest], (known[rest] * c).argmax(dim=1), len(c)) for c in candidates)
        return candidates[torch.tensor([score(c, task.labels, task.rule)["f1"] for c in counts]).argmax()]

    return probabilities * torch.stack([best_without(pair.document.id) for pair in pairs])


def self_trained(model: RelationModel, task: Task, settings: Settings) -> Curve:
    """One round on the silver pool's most certain pairs of each label, up to three for each labelled pair."""
    pool, one_round = silver_pool(settings), {"passes": 5, "rounds": 1, "student_epochs": 1, "weighting": "mean"}
    student = settings.replace(**one_round, selected=min(0.5, 3 * len(task.train) / len(pool)))
    return uast(model, task, pool, student, select=certain_of_each_label).curve
