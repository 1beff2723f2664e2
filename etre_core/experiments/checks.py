"""Find every mistake that can be found before the first run trains, not hours in."""

from collections.abc import Iterable

from etre_core.data.shares import pool_candidates
from etre_core.experiments.execution import load_task
from etre_core.experiments.runs import Run
from etre_core.methods.checks import check_method
from etre_core.models import RelationModel
from etre_core.settings import Pool

__all__: list[str] = []

# Runs that agree on these can be checked on one model.
SHAPE = (
    *("corpus", "encoder", "max_layers", "frozen_layers", "reuse_frozen", "contexts", "sentences", "max_tokens"),
    *("dropout", "device", "precision"),
)


def check_runs(runs: Iterable[Run]) -> None:
    groups: dict[tuple[object, ...], list[Run]] = {}
    for run in runs:
        groups.setdefault(tuple(getattr(run.settings, key) for key in SHAPE), []).append(run)

    for group in groups.values():
        corpus, task = load_task(group[0].settings)
        model = RelationModel(group[0].settings, corpus.labels)
        model.rows(task.dev)
        for settings in (run.settings for run in group):
            corpus, task = load_task(settings)
            if settings.uses(Pool):
                pool_candidates(corpus, settings)
            check_method(model, task, settings)
