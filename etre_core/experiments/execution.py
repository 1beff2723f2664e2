"""Check a run, train it with its teacher or its keys, and store its record."""

import copy
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

from torch import Tensor

from etre_core import training
from etre_core.data import CORPORA, Corpus, pairs_of
from etre_core.data.shares import Candidates, corpus_for, labelled_pairs, pool_candidates
from etre_core.errors import InputError
from etre_core.experiments.runs import Run, check_reading
from etre_core.experiments.store import FORMAT, Record, Store
from etre_core.geometry import summarise, without_points
from etre_core.inference import predict
from etre_core.methods.last_layers import add_questions
from etre_core.methods.own import build
from etre_core.methods.passes import with_shared_passes
from etre_core.methods.registry import named_by_user
from etre_core.models import RelationModel
from etre_core.prediction.evaluation import scored, warn_of_start
from etre_core.settings import Settings
from etre_core.support import cache, checkpoints
from etre_core.support.files import digest
from etre_core.support.measuring import describe, peak_mb
from etre_core.support.progress import say
from etre_core.support.provenance import provenance
from etre_core.training import Task, Trained

# Runs that agree on these can be checked on one model.
SHAPE = (
    "corpus encoder revision start max_layers frozen_layers reuse_frozen frozen_encoder adapters lean "
    "contexts sentences max_tokens dropout device precision"
)

# A run's weights, and its model too if only a user's `fit` knows how to build it.
Held = tuple[cache.Entry, RelationModel | None]
latest: dict[str, Held] = {}  # the last run that was trained here, so that asking for its model costs nothing


def load_task(settings: Settings) -> tuple[Corpus, Task]:
    corpus = corpus_for(settings)
    return corpus, Task(corpus.labels, corpus.rule, labelled_pairs(corpus, settings), pairs_of(corpus.dev))


def check_runs(runs: Iterable[Run], *, on_cpu: bool = False) -> None:
    """Find every mistake that can be found before the first run trains, not hours in.

    `on_cpu` is for runs that train in other processes, and leaves the GPUs to those.
    """
    hardware = {"device": "cpu", "precision": "fp32"} if on_cpu else {}
    groups = defaultdict(list)
    for run in runs:
        groups[tuple(getattr(run.settings, key) for key in SHAPE.split())].append(run)
    for group in groups.values():
        corpus, task = load_task(group[0].settings)
        model = RelationModel(group[0].settings.replace(**hardware), corpus.labels)
        model.rows(task.dev)
        for run in group:
            corpus, task = load_task(run.settings)
            if run.method.pool:
                pool_candidates(corpus, run.settings)
            run.method.check(model, task, run.settings)


def ensure(run: Run, store: Store) -> Record:
    """The run's record, from the store or by training. Keys and teachers are cached, and other weights with `keep`."""
    with store.lock(run.name):
        if record := store.read(run.name):
            return record
        for member in run.members:
            if weights_of(member).checksum != ensure(member, store)["checksum"]:
                raise InputError(f"{member.name} was trained again, and its weights differ; delete its record")
        record, product = execute(run)
        _shorten(record, run)
        # The record goes first, since the weights may take the disk's last room. Whoever sees it waits for them.
        with cache.lock(run.name):
            store.write(record)
            checkpoints.discard(run.name)
            if run.keep or run.method.is_parent:
                cache.save(run.name, product)
        return record


def _shorten(record: Record, run: Run) -> None:
    """A table with hundreds of runs may keep their counts alone."""
    if not run.diagnostics:
        record["details"] = {}
    if not run.predictions:
        record["test_predictions"] = []
        del record["dev_predictions"]
        for key, value in record["details"].items():
            if key.endswith("_geometry"):
                record["details"][key] = without_points(value)


def weights_of(run: Run) -> cache.Entry:
    """A run's weights, or Encoder K's keys. If the cache lacks them the run is trained again, and its record stays."""

    def rebuild() -> cache.Entry:
        if run.name not in latest:
            say(f"The cache lacks {run.name}, so it is trained again.")
            execute(run)
        return latest[run.name][0]

    product = cache.load_or_build(run.name, rebuild)
    checkpoints.discard(run.name)
    return product


def model_of(run: Run, held: Held | None = None) -> RelationModel:
    """A copy of the run's model: from what is `held`, or from the cache, or trained again."""
    if run.method.keys:
        raise InputError("Encoder K's weights are not kept, only its keys; call methods.encoder_k for a model")
    check_reading(run.name, run.settings.model_dump(), run.data)
    if "fit" not in run.parts:
        return _restore(run, held[0] if held else weights_of(run))
    if not held and run.name not in latest:
        say(f"Only its own function can build {run.name}, so it is trained again.")
        execute(run)
        checkpoints.discard(run.name)
    _, model = held or latest[run.name]
    assert model
    return copy.deepcopy(model).eval()


def model_at_hand(run: Run, held: Held | None, scores: Record) -> RelationModel | None:
    """The run's model, if the very weights that scored so are in memory or in the cache. It trains nothing."""
    held = held or latest.get(run.name)
    if not held and "fit" not in run.parts and (weights := cache.load(run.name)):
        held = weights, None
    return model_of(run, held) if held and held[0].facts["scores"] == scores and not run.method.keys else None


def _restore(run: Run, weights: cache.Entry) -> RelationModel:
    classes = {key: part for key, part in run.parts.items() if key in ("model", "head")}
    # The frozen weights are not kept, and come from the very commit that the others were trained on.
    settings = run.settings.replace(revision=weights.facts.get("revision") or run.settings.revision)
    model = build(settings, CORPORA[run.settings.corpus].labels, **classes)
    add_questions(model, dict(weights.facts.get("questions", [])))
    checkpoints.load_learnt(model, weights.tensors)
    return model.eval()


def execute(run: Run) -> tuple[Record, cache.Entry]:
    """Train and score a run. Returns its record and its weights or keys, and stores neither."""
    settings, method = run.settings, run.method
    check_reading(run.name, settings.model_dump(), run.data)  # the files may have changed since it was named
    corpus, task = load_task(settings)
    warn_of_start(settings.start, corpus)
    parent = weights_of(run.parent) if run.parent else None
    latest.clear()
    started = time.perf_counter()
    start = parent.checksum if parent else ""  # a checkpoint serves only a run that starts from the same
    if run.custom:  # code that was mended after an interruption starts afresh
        start = digest([start, run.custom.code])
    name = run.name if run.storable else None
    with checkpoints.resumable(
        name, start, settings.checkpoint_seconds, unknown=named_by_user(settings.method)
    ) as resumed:
        trained = _train(run, corpus, task, parent)
    model, details, tensors = trained.model, dict(trained.details), checkpoints.learnt(trained.model)
    if method.keys:
        say(f"  the keys of {len(task.train)} pairs")
        tensors = {"keys": method.keys(model, task, settings)}
        details["key_geometry"] = summarise(tensors["keys"], model.targets(task.train))
    seconds = time.perf_counter() - started + resumed.seconds_restored - details.pop("waited", 0)

    def predictions(split: str) -> Tensor:  # the test set is first looked at here, when every choice has been made
        pairs = pairs_of(corpus.splits[split])
        return trained.decode(pairs, predict(model, pairs))

    counts = Counter(pair.label for pair in task.train)
    record = {
        "format": FORMAT,
        "run": run.name,
        "settings": settings.model_dump(include={"method", "corpus", "matres_split"}) | settings.relevant(),
        "custom": run.custom and run.custom.identity(),
        **({"code": run.custom.code} if run.custom else {}),
        **({"design": run.owner} if run.owner else {}),
        # A parent that was rebuilt on another processor is not quite the recorded one, so name the one that was used.
        "parent": parent.facts | {"checksum": parent.checksum} if parent else None,
        "data": {"fingerprints": run.data, "label_counts": [counts[label] for label in corpus.labels]},
        "labels": list(corpus.labels),
        "rule": corpus.rule,
        **scored(corpus, predictions),
        "curve": trained.curve,
        "details": details | method.report(model, corpus, settings),
        "seconds": round(seconds, 1),
        "hardware": describe(model.device) | {"precision": model.precision, "process_peak_mb": peak_mb(model.device)},
        **provenance(method=method.version, training=training.VERSION, encoder_revision=model.revision),
    }
    remark = " without its templates" if method.keys else ""
    say(f"  dev F1 {record['scores']['dev']['f1']:.2f}{remark}, {seconds:.0f} s")
    facts = {"run": run.name, "scores": record["scores"]}
    if model.revision:
        facts["revision"] = model.revision
    if model.questions:
        facts["questions"] = [[name, list(own)] for name, own in model.questions.items()]
    product = cache.entry(tensors, **facts)
    model.backbone.clear_cache()
    record["checksum"] = product.checksum
    latest.clear()  # of a run that this one asked for
    latest[run.name] = product, model if "fit" in run.parts else None
    return record, product


def _train(run: Run, corpus: Corpus, task: Task, parent: cache.Entry | None) -> Trained:
    settings, method, custom = run.settings, run.method, run.custom
    extras: dict[str, Any] = dict(run.parts)
    if custom and custom.options is not None:
        members = {"members": [model_of(member) for member in run.members]} if run.members else {}
        extras["options"] = custom.options | members
    start = parent and (parent.tensors["keys"] if "keys" in parent.tensors else _restore(run, parent))
    candidates = pool_candidates(corpus, settings) if method.pool else Candidates([], [], 0)
    if not (method.passes and parent):
        pool = candidates.with_labels if method.pool_labels else candidates.pool
        return method.train(start, task, pool, settings, **extras)
    assert isinstance(start, RelationModel)
    key = digest([parent.checksum, method.version, run.data, settings.pool, settings.keep_leak, settings.passes])
    student = partial(method.train, start, task, candidates.pool, settings, **extras)
    return with_shared_passes(student, start, task, candidates, settings, f"{parent.facts['run']}-passes-{key}")
