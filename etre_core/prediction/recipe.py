"""`etre train`: one model by any method, with settings that suit two cores."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from etre_core import training
from etre_core.data import CORPORA, Corpus
from etre_core.data.documents import Document, Pair, as_lines, in_text_order, pairs_of
from etre_core.data.leaks import without_copies
from etre_core.data.questions import PLAIN, extra_documents
from etre_core.data.shares import corpus_for, labelled_pairs, pool_candidates
from etre_core.encoders.adapters import merge_adapters
from etre_core.encoders.cards import files_read, starting_from, with_starting_encoder
from etre_core.encoders.loading import encoder_depth
from etre_core.errors import InputError
from etre_core.inference import predict
from etre_core.methods.checks import check_layers
from etre_core.methods.han import decode_consistently
from etre_core.methods.registry import METHODS, Method, method_named, named_by_user, other_inputs
from etre_core.metrics import confusion_matrix, score
from etre_core.models import RelationModel
from etre_core.prediction.evaluation import hashes_of, learnt_before, warn_of_start
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.saved import check_destination, check_room, save_model
from etre_core.prediction.tagger import WORD, span_scores, train_tagger
from etre_core.prediction.texts import as_documents, read_texts, with_nearby_pairs
from etre_core.settings import ANY_SHARES, Settings, validated
from etre_core.support import checkpoints
from etre_core.support.files import digest, encoder_identity, with_home
from etre_core.support.hardware import return_freed_memory
from etre_core.support.measuring import describe
from etre_core.support.progress import say
from etre_core.support.provenance import provenance
from etre_core.training import Task, Trained

VERSION = 3  # of what this file chooses

ALWAYS = {"share_long": True}
# Notebook 08's fast settings where the method allows, and every layer free where it contrasts them.
COMMON = {"contexts": "wide", "frozen_words": True, "dropout": 0, "lean": True}
FAST = {"sentences": 4, "reuse_frozen": True, "lr": 1e-4}
CONTRASTIVE = {"lr": 5e-5, "key_epochs": 4, "key_steps": 40, "key_batch_size": 12, "key_lr": 5e-5}
TEN_LAYERS = {"max_layers": 10, "frozen_layers": 7}  # of twelve, which notebook 08 finds to score no better
ADAPTERS = {"lr": 1e-3}
JOINT = {"head": "pair", "hidden": 192, "epochs": 2, "batch_size": 48, "last_epochs": 2}
CONTINUED = {"lr": 3e-4, "head_lr": 3e-4}  # for a saved model's adapters
FROZEN = {"hidden": 128, "dropout": 0.1, "head_lr": 1e-3, "epochs": 4}
LARGE = 8_000  # training pairs, from which two epochs do


def train_model(
    source: str | Path,
    method: str = "baseline",
    texts: str | Path | Sequence[str | Document] | None = None,
    *,
    out: str | Path | None = None,
    **changes: Any,
) -> Predictor:
    """Train on a built-in corpus or one's own. `texts` is unlabelled text, or its path. `changes` are settings.

    With `out`, the model is saved in that folder, which is checked first. A call that was cut short carries on.
    """
    given = ALWAYS | changes | {"corpus": str(source), "method": method}
    if isinstance(start := changes.get("start"), str | Path):
        given = starting_from(start) | given | {"start": str(start)}
    asked = validated(given | ANY_SHARES, "settings")  # the shares are checked once the pool is known
    chosen = method_named(method)
    _check_method(asked, chosen, has_texts=texts is not None)
    if out is not None:
        out = with_home(out)
        check_destination(out, files_read(asked))
    if isinstance(texts, str | Path):
        texts = read_texts(texts)

    corpus, started = corpus_for(asked), time.perf_counter()
    labels = corpus.labels
    train = in_text_order(labelled_pairs(corpus, asked), labels)
    task = Task(labels, corpus.rule, train, dev=in_text_order(pairs_of(corpus.dev), labels))
    documents = []
    if texts is not None:
        documents = _unlabelled_documents(texts, corpus)
        given |= ANY_SHARES
    settings = validated(_recipe(asked, len(train)) | given, "settings")
    pool = pool_candidates(corpus, settings).pool if chosen.pool and not documents else []
    later = [*task.dev, *pairs_of(corpus.test), *pool, *pairs_of(map(with_nearby_pairs, documents))]
    _check_untrained(task, settings, later, out)
    warn_of_start(settings.start, corpus)
    counts = Counter(pair.label for pair in train)
    say(f"{len(train)} training pairs: " + ", ".join(f"{label} {counts[label]}" for label in labels))

    name = _checkpoint_name(settings, corpus)
    with checkpoints.resumable(name, "", settings.checkpoint_seconds) as first:
        parent = _train_parent(task, chosen.parent(settings)) if chosen.parent else None
    # The teacher's checkpoints serve whichever texts its student is given.
    with checkpoints.resumable(name, digest(as_lines(documents)), settings.checkpoint_seconds) as second:
        if documents and isinstance(parent, RelationModel):
            pool = _pool_in(documents, parent, corpus, settings.seed)
        trained = chosen.train(parent, task, in_text_order(pool, labels), settings)
    seconds = time.perf_counter() - started + first.seconds_restored + second.seconds_restored
    predictor = as_predictor(trained, settings, corpus, pool, seconds, recipe=VERSION)
    if out is not None:
        save_model(predictor, out)
    checkpoints.discard(name)
    return predictor


def default_settings(corpus: str | Path, **changes: Any) -> Settings:
    """The settings with which `etre train` would train on this corpus, given these changes."""
    given = ALWAYS | changes | {"corpus": str(corpus)}
    asked = validated(given, "settings")
    pairs = labelled_pairs(corpus_for(asked), asked)
    return validated(_recipe(asked, len(pairs)) | given, "settings")


def as_predictor(
    trained: Trained, settings: Settings, corpus: Corpus, pool: Sequence[Pair], seconds: float, **versions: object
) -> Predictor:
    """Give a trained model its event tagger and its card. The scores are measured here, as it will predict."""
    say("  the event tagger")
    model, started = trained.model, time.perf_counter()
    merge_adapters(model.encoder)
    return_freed_memory()
    effort = 3 if method_named(settings.method).extra else 1  # which is little beside the training on many corpora
    tagger = train_tagger(model, corpus.train, settings.seed, effort)
    unlabelled = {pair.document.id: pair.document for pair in pool}.values()
    card = {
        "data": CORPORA[settings.corpus].title,
        "labels": list(corpus.labels),
        "rule": corpus.rule,
        "settings": {"method": settings.method} | settings.relevant(),
        "scores": {split: _scores(model, settings, corpus, split) for split in ("dev", "test")},
        "event_scores": {"test": span_scores(tagger, model, corpus.test)},
        "documents": hashes_of(corpus, unlabelled) | _other_documents(settings),
        "curve": trained.curve,
        "seconds": round(seconds + time.perf_counter() - started, 1),
        "hardware": describe(model.device) | {"precision": model.precision},
    }
    model.backbone.stop_caching()  # the states of a user's texts are not worth keeping, least of all on disk
    return Predictor(model, tagger, card | provenance(**versions))


def _other_documents(settings: Settings) -> dict[str, list[str]]:
    """The hashes of what a model has learnt from beside its corpus, but for generated sentences."""
    hashes = learnt_before(settings.start)
    if method_named(settings.method).extra:
        hashes |= {d.text_hash for name, own in extra_documents(settings).items() if name != PLAIN for d in own}
    return {"other": sorted(hashes)} if hashes else {}


def _check_method(asked: Settings, method: Method, has_texts: bool) -> None:
    name = asked.method
    if method.keys:
        raise InputError(f"method: {name} reads the label in its input, so it cannot predict; use tempacl")
    if named_by_user(name):
        raise InputError(f"method: {name} stands for Python code, which only `experiment.run` takes")
    if method.pool_labels:
        raise InputError(f"method: {name} is a control for experiments; to learn from more labels, raise labelled")
    if "extra" in asked.model_fields_set and not method.extra:
        raise InputError(f"--with, or extra: the method {name} learns from one corpus alone; use the method joint")
    if has_texts and not method.pool:
        others = ", ".join(other for other, about in METHODS.items() if about.pool and not about.pool_labels)
        raise InputError(f"--unlabelled: the method {name} has no use for it; choose from {others}")
    if method.pool and not has_texts and asked.labelled == 1:
        raise InputError(f"method: {name} needs text from --unlabelled, or a share such as --set labelled=0.3")


def _recipe(asked: Settings, pairs: int) -> dict[str, Any]:
    """The settings that the user has not given, for so many training pairs: see docs/your-text.md."""
    method = method_named(asked.method)
    recipe = COMMON | ({"epochs": 2, "student_epochs": 1} if pairs >= LARGE else {"epochs": 4})
    adapters = (CONTINUED if asked.start else ADAPTERS) if asked.adapters else {}
    if method.contrastive:
        return recipe | CONTRASTIVE | adapters
    depth = encoder_depth(with_starting_encoder(asked))
    recipe |= FAST | adapters
    recipe["frozen_layers"] = depth * 2 // 3
    recipe["batch_size"] = min(48, max(8, pairs // 50))  # a small corpus needs smaller batches, to get enough steps
    if depth == 12 and asked.model_fields_set.isdisjoint(TEN_LAYERS):
        recipe |= TEN_LAYERS
    if asked.frozen_encoder:
        recipe |= FROZEN
    return recipe | JOINT if method.extra else recipe


def _unlabelled_documents(texts: Sequence[str | Document], corpus: Corpus) -> list[Document]:
    """Leave out empty texts and copies of the dev and test documents, and check that the rest can make a pool."""
    held_out = [*corpus.dev, *corpus.test]
    hashes = {document.text_hash for document in held_out}
    documents = without_copies(as_documents(texts, "--unlabelled, "), held_out)
    documents = [document for document in documents if document.text.strip() and document.text_hash not in hashes]
    if not documents:
        raise InputError("--unlabelled: it holds no text, apart from the corpus's dev and test documents")
    if not any(with_nearby_pairs(d).relations if d.events else len(WORD.findall(d.text)) > 1 for d in documents):
        raise InputError("--unlabelled: it holds no two events that could make a pair")
    return documents


def _check_untrained(task: Task, settings: Settings, later: Sequence[Pair], out: str | Path | None) -> None:
    """Try on an untrained model what would otherwise fail only after training. `later` are the pairs read then."""
    model = RelationModel(settings, task.labels)
    if out is not None:
        check_room(Path(out), model)
    parent = method_named(settings.method).parent
    for stage in [parent(settings), settings] if parent else [settings]:
        method_named(stage.method).check(model, task, stage)
    check_layers(model, task, "the event tagger")
    model.rows(later)


def _checkpoint_name(settings: Settings, corpus: Corpus) -> str:
    """A hash of all that affects the weights."""
    encoder, method = encoder_identity(settings.encoder), settings.method
    chosen = settings.relevant() | other_inputs(settings)
    return f"model-{digest([VERSION, training.VERSION, method, chosen, encoder, corpus.fingerprint()])}"


def _train_parent(task: Task, settings: Settings) -> RelationModel | Tensor:
    """A student's teacher, or Encoder K's keys."""
    method = method_named(settings.method)
    trained = method.train(None, task, [], settings)
    if method.keys:
        return method.keys(trained.model, task, settings)
    say(f"  the teacher's dev F1 was {max(point.get('dev_f1', 0) for point in trained.curve):.2f}")
    return trained.model


def _pool_in(documents: Sequence[Document], teacher: RelationModel, corpus: Corpus, seed: int) -> list[Pair]:
    """All nearby pairs, without labels. A tagger on the teacher's states finds the events."""
    finder = Predictor(teacher, train_tagger(teacher, corpus.train, seed), {})
    pool = [replace(pair, label=None) for pair in pairs_of(map(finder.with_pairs, documents))]
    teacher.backbone.clear_cache()  # of a large pool, which would leave no room for the student's rows
    say(f"  {len(pool)} unlabelled pairs in {len(documents)} documents")
    return pool


def _scores(model: RelationModel, settings: Settings, corpus: Corpus, split: str) -> dict[str, float]:
    labels = corpus.labels
    pairs = in_text_order(pairs_of(corpus.splits[split]), labels)
    probabilities = predict(model, pairs)
    predicted = probabilities.argmax(dim=1)
    if method_named(settings.method).consistent:
        predicted = decode_consistently(pairs, probabilities, labels, nodes=settings.solver_nodes)
    return score(confusion_matrix(model.targets(pairs), predicted, len(labels)), labels, corpus.rule)
