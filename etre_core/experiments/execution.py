"""Train one run: fetch its teacher or its keys, call its method, and store its record."""

import time
from collections.abc import Callable

import torch

from etre_core.data.corpora import CORPORA, Corpus
from etre_core.data.documents import pairs_of
from etre_core.data.shares import Candidates, corpus_for, labelled_pairs, pool_candidates
from etre_core.errors import InputError
from etre_core.experiments.readings import check_reading
from etre_core.experiments.records import make_record
from etre_core.experiments.runs import VERSIONS, Run
from etre_core.experiments.store import Record, Store
from etre_core.geometry import summarise
from etre_core.inference import predict
from etre_core.methods.baseline import baseline
from etre_core.methods.cert import cert
from etre_core.methods.diagnostics import diagnose, shares_context
from etre_core.methods.encoder_k import compute_keys, encoder_k
from etre_core.methods.han import count_triangles, han
from etre_core.methods.mean_teacher import mean_teacher
from etre_core.methods.tempacl import tempacl
from etre_core.methods.uast import control, mc_dropout, selection_size, self_training, uast
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.support import cache, checkpoints
from etre_core.support.files import digest
from etre_core.support.progress import say
from etre_core.training import Task, Trained

__all__: list[str] = []


def load_task(settings: Settings) -> tuple[Corpus, Task]:
    corpus = corpus_for(settings)
    return corpus, Task(corpus.labels, corpus.rule, labelled_pairs(corpus, settings), pairs_of(corpus.dev))


def ensure(run: Run, store: Store) -> Record:
    """The run's record, from the store or by training."""
    with store.lock(run.name):
        if record := store.read(run.name):
            return record
        record, product = execute(run)
        # The record goes first, since the weights may take the disk's last room. Whoever sees it waits for them.
        with cache.lock(run.name):
            store.write(record)
            checkpoints.discard(run.name)
            # Keys and teachers are needed again. Other weights are kept only when they are asked for.
            if run.settings.method == "encoder-k" or (run.settings.method, run.settings.head) == ("baseline", "bilstm"):
                cache.save(run.name, product)
        return record


def product_of(run: Run) -> cache.Entry:
    """A run's weights, or Encoder K's keys. If the cache lacks them the run is trained again, and its record stays."""

    def rebuild() -> cache.Entry:
        say(f"The cache lacks {run.name}, so it is trained again.")
        return execute(run)[1]

    product = cache.load_or_build(run.name, rebuild)
    checkpoints.discard(run.name)
    return product


def model_of(run: Run) -> RelationModel:
    """A stored run's model. Only a user's own method knows how to build its model, so that is trained again."""
    if run.settings.method == "encoder-k":
        raise InputError("Encoder K's weights are not kept, only its keys; call methods.encoder_k for a model")
    check_reading(run.name, run.settings.model_dump(), run.data)
    if run.settings.method == "own":
        return _train(run, *load_task(run.settings), None).model.eval()
    return restore(run.settings, CORPORA[run.settings.corpus].labels, product_of(run))


def restore(settings: Settings, labels: tuple[str, ...], weights: cache.Entry) -> RelationModel:
    model = RelationModel(settings, labels)
    model.load_state_dict(weights.tensors)
    return model.eval()


def execute(run: Run) -> tuple[Record, cache.Entry]:
    settings = run.settings
    check_reading(run.name, settings.model_dump(), run.data)  # the files may have changed since it was named
    corpus, task = load_task(settings)
    parent = product_of(run.parent) if run.parent else None
    started = time.perf_counter()
    # A user's method may train several models in turn, whose checkpoints could not be told apart.
    name = run.name if run.storable and settings.method != "own" else None
    with checkpoints.resumable(name, parent.checksum if parent else "", settings.checkpoint_seconds) as resumed:
        trained = _train(run, corpus, task, parent)
    tensors = trained.model.state_dict()
    if settings.method == "encoder-k":
        say(f"  the keys of {len(task.train)} pairs")
        tensors = {"keys": compute_keys(trained.model, task, settings)}
        trained.details["key_geometry"] = summarise(tensors["keys"], trained.model.targets(task.train))
    waited = trained.details.pop("waited", 0)  # for MC passes, which students share
    seconds = time.perf_counter() - started + resumed.seconds_restored - waited
    # A parent that was rebuilt on another processor is not quite the recorded one, so name the one that was used.
    used = parent.facts | {"checksum": parent.checksum} if parent else None
    record = make_record(run, corpus, task, trained, seconds, used)
    caveat = " without its templates" if settings.method == "encoder-k" else ""
    say(f"  dev F1 {record['scores']['dev']['f1']:.2f}{caveat}, {seconds:.0f} s")
    return record, cache.entry(tensors, run=run.name, scores=record["scores"])


def _train(run: Run, corpus: Corpus, task: Task, parent: cache.Entry | None) -> Trained:
    settings = run.settings
    if run.custom and run.custom.fit:
        return run.custom.fit(task, settings, **run.custom.options)
    if parent is None:
        methods: dict[str, Callable[[Task, Settings], Trained]] = {
            "baseline": baseline,
            "cert": cert,
            "encoder-k": encoder_k,
        }
        return methods[settings.method](task, settings)
    if settings.method == "tempacl":
        return tempacl(parent.tensors["keys"], task, settings)
    return _student(run, corpus, task, parent)


def _student(run: Run, corpus: Corpus, task: Task, weights: cache.Entry) -> Trained:
    settings = run.settings
    teacher = restore(settings, corpus.labels, weights)
    if settings.method == "han":
        trained = han(teacher, task, settings)
        trained.details["triangles_with_all_labels"] = count_triangles(pairs_of(corpus.train))
        return trained
    candidates = pool_candidates(corpus, settings)
    pool = candidates.pool
    if settings.method != "uast":
        methods = {"self-training": self_training, "control": control, "mean-teacher": mean_teacher}
        return methods[settings.method](teacher, task, pool, settings)

    started = time.perf_counter()
    known = _teacher_passes(run, teacher, weights.checksum, candidates)
    waited = time.perf_counter() - started
    passes, plain = known.tensors["passes"][:, : len(pool)], known.tensors["plain"][: len(pool)]
    select, weigh = (run.custom.select, run.custom.weigh) if run.custom else (None, None)
    trained = uast(teacher, task, pool, settings, passes=passes, select=select, weigh=weigh)
    trained.details |= {"pool_pairs": len(pool), "passes_seconds": known.facts["seconds"], "waited": waited}
    if settings.pool == "same":  # the other corpus's labels mean something else
        gold = torch.tensor([corpus.labels.index(label) for label in candidates.hidden[: len(pool)]])
        seen, size = shares_context(pool, task.train), selection_size(pool, settings)
        trained.details["diagnostics"] = diagnose(passes, plain, gold, seen, size, settings)
    return trained


def _teacher_passes(run: Run, teacher: RelationModel, checksum: str, candidates: Candidates) -> cache.Entry:
    """Computed once for all the students of one teacher, whatever their pool's size, sampler or weights."""
    settings = run.settings

    def build() -> cache.Entry:
        say(f"  {settings.passes} passes with dropout over {len(candidates.pairs)} pairs")
        started = time.perf_counter()
        passes = mc_dropout(teacher, candidates.pairs, settings.passes, seed=settings.seed)
        seconds = round(time.perf_counter() - started, 1)
        return cache.entry({"passes": passes, "plain": predict(teacher, candidates.pairs)}, seconds=seconds)

    assert run.parent
    key = digest([checksum, VERSIONS["uast"], run.data, settings.pool, settings.keep_leak, settings.passes])
    return cache.load_or_build(f"{run.parent.name}-passes-{key}", build)
