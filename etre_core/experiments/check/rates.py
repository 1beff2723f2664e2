"""Time a model on rows of random tokens, alone and beside copies of itself."""

import math
import multiprocessing
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from statistics import fmean
from threading import Barrier

import numpy as np
import torch

from etre_core.data.contexts import Row
from etre_core.experiments.batch.jobs import take_slot, threads_for
from etre_core.experiments.batch.processes import Child
from etre_core.experiments.check.work import Work
from etre_core.inference import over_rows
from etre_core.methods.baseline import cross_entropy
from etre_core.models import RelationModel
from etre_core.relations import INTERVAL_LABELS
from etre_core.settings import Settings
from etre_core.support import cache, checkpoints
from etre_core.support.measuring import peak_mb
from etre_core.training import Curve, train

ROW_TOKENS = 64  # about a pair's context in the public corpora
SECONDS = 0.5  # the least time that a measurement takes
SECONDS_TOGETHER = 3  # and one of several jobs, which must overlap for most of it


@dataclass(frozen=True)
class Rates:
    """In seconds."""

    start: float  # to build the model, and to take the checksum of its weights
    step: dict[int, float]  # of training, by the batch's tokens
    predicted: float  # a token
    passed: float
    peak_mb: int

    def seconds_a_step(self, tokens: float) -> float:
        return float(np.interp(tokens, list(self.step), list(self.step.values())))

    def seconds(self, work: Work) -> float:
        training = work.steps * self.seconds_a_step(work.trained / work.steps) if work.steps else 0
        return self.start + training + work.predicted * self.predicted + work.passed * self.passed


def measure(settings: Settings, step_tokens: Sequence[float]) -> Rates:
    """Steps are timed at up to three sizes, which span `step_tokens`."""
    started = time.perf_counter()
    model = RelationModel(settings, INTERVAL_LABELS)
    cache.entry(checkpoints.learnt(model))
    start = time.perf_counter() - started

    sizes = sorted({math.ceil(tokens / ROW_TOKENS) for tokens in np.geomspace(min(step_tokens), max(step_tokens), 3)})
    step = {rows * ROW_TOKENS: _seconds_a_step(model, rows) for rows in sizes}
    return Rates(start, step, _seconds_a_token(model.eval()), _seconds_a_token(model.train()), peak_mb(model.device))


def _random_rows(model: RelationModel, count: int) -> list[Row]:
    tokens = torch.randint(5, len(model.tokenizer), (count, ROW_TOKENS))  # the first few are special
    rows = [Row(tuple(row), [number], [((1, 2), (3, 4))]) for number, row in enumerate(tokens.tolist())]
    rows[-1].tokens = rows[-1].tokens[:-1]  # without any padding, transformers takes a faster kernel
    return rows


def _seconds_a_step(model: RelationModel, rows: int, start_together: Barrier | None = None) -> float:
    """Train on one batch, in short epochs. The first only warms up."""
    steps = 1 if model.device.type == "cpu" else 10  # an epoch's end waits for a GPU
    epoch = [model.batch(_random_rows(model, rows))] * steps
    objective = cross_entropy(model, torch.zeros(rows, dtype=torch.long), rows)

    def enough(curve: Curve) -> bool:
        if start_together and len(curve) == 1:
            start_together.wait()
        return sum(point["seconds"] for point in curve[1:]) >= (SECONDS_TOGETHER if start_together else SECONDS)

    curve = train(model, lambda _: epoch, objective, model.settings, epochs=10_000, dev_f1=None, enough=enough)
    return fmean(point["seconds"] for point in curve[1:]) / steps


def _seconds_a_token(model: RelationModel) -> float:
    """Of a forward pass without gradients. In training mode the frozen layers' states are reused, as in MC dropout."""
    rows = _random_rows(model, 16 if model.device.type == "cpu" else 256)  # one batch
    over_rows(model, rows, model)  # warms up
    started, passes = time.perf_counter(), 0
    while time.perf_counter() - started < SECONDS:
        if not model.training:
            model.backbone.clear_cache()
        over_rows(model, rows, model)
        passes += 1
    return (time.perf_counter() - started) / (passes * len(rows) * ROW_TOKENS)


def steps_a_second(settings: Settings, tokens: float, jobs: int) -> float:
    """Of so many jobs together, placed as `etre run --jobs` places them."""
    barrier = multiprocessing.get_context("forkserver").Barrier(jobs)
    rows, threads = math.ceil(tokens / ROW_TOKENS), threads_for(jobs)
    children = [Child(_train_in_slot, settings, rows, slot, threads, barrier) for slot in range(jobs)]
    try:
        waiting, total = list(children), 0.0
        while waiting:  # the first failure ends them all, since the others would wait for it
            for child in [child for child in waiting if child.done()]:
                total += 1 / child.result()
                waiting.remove(child)
            time.sleep(0.05)
    finally:
        for child in children:
            child.cancel()
    return total


def _train_in_slot(settings: Settings, rows: int, slot: int, threads: int, barrier: Barrier) -> float:
    take_slot(settings.device, slot, threads)
    with redirect_stdout(StringIO()):
        return _seconds_a_step(RelationModel(settings, INTERVAL_LABELS), rows, barrier)
