"""A teacher's MC passes are computed once for all its students, whatever their pool's size, sampler or weights."""

import time
from collections.abc import Callable

import torch

from etre_core.data.shares import Candidates
from etre_core.inference import predict
from etre_core.methods.diagnostics import diagnose, shares_context
from etre_core.methods.uast import mc_dropout, selection_size
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.support import cache
from etre_core.support.progress import say
from etre_core.training import Task, Trained


def with_shared_passes(
    student: Callable[..., Trained],
    teacher: RelationModel,
    task: Task,
    candidates: Candidates,
    settings: Settings,
    name: str,
) -> Trained:
    """Call `student` with the passes that the cache has under `name`. The hidden labels come in afterwards."""
    started, pool = time.perf_counter(), candidates.pool  # the pool is the first part of the candidates

    def measure() -> cache.Entry:
        say(f"  {settings.passes} passes with dropout over {len(candidates.pairs)} pairs")
        passes = mc_dropout(teacher, candidates.pairs, settings.passes, seed=settings.seed)
        seconds = round(time.perf_counter() - started, 1)
        return cache.entry({"passes": passes, "plain": predict(teacher, candidates.pairs)}, seconds=seconds)

    known = cache.load_or_build(name, measure)
    waited = time.perf_counter() - started
    passes, plain = known.tensors["passes"][:, : len(pool)], known.tensors["plain"][: len(pool)]
    trained = student(passes=passes)
    trained.details |= {"pool_pairs": len(pool), "passes_seconds": known.facts["seconds"], "waited": waited}
    if settings.pool == "same":  # the other corpus's labels mean something else
        gold = torch.tensor([task.labels.index(label) for label in candidates.hidden[: len(pool)]])
        seen, size = shares_context(pool, task.train), selection_size(pool, settings)
        trained.details["diagnostics"] = diagnose(passes, plain, gold, seen, size, settings)
    return trained
