"""Find every mistake that can be found before the first run trains, not hours in."""

from collections.abc import Iterable
from itertools import chain

from etre_core.data.augmentation import load_translator
from etre_core.data.shares import pool_candidates
from etre_core.errors import InputError
from etre_core.experiments.execution import load_task
from etre_core.experiments.runs import Run
from etre_core.methods.encoder_k import augmented_rows
from etre_core.methods.tempacl import contrasted_layers
from etre_core.methods.uast import mc_dropout
from etre_core.models import RelationModel
from etre_core.settings import Pool

__all__: list[str] = []

# Runs that agree on these can be checked on one model.
SHAPE = "corpus encoder max_layers frozen_layers reuse_frozen contexts sentences max_tokens dropout device".split()  # noqa: SIM905


def check_runs(runs: Iterable[Run]) -> None:
    groups: dict[tuple[object, ...], list[Run]] = {}
    for run in runs:
        groups.setdefault(tuple(getattr(run.settings, key) for key in SHAPE), []).append(run)

    translators: list[str] = []
    for group in groups.values():
        corpus, task = load_task(group[0].settings)
        model = RelationModel(group[0].settings, corpus.labels)
        model.rows(task.dev)
        for settings in (run.settings for run in group):
            corpus, task = load_task(settings)
            if settings.uses(Pool):
                pool_candidates(corpus, settings)
            if settings.method == "uast":
                mc_dropout(model, task.dev[:1], 2, seed=0)
            if settings.method == "encoder-k":
                augmented_rows(model, task, settings)
            if settings.method == "tempacl":
                contrasted_layers(settings.layers, model.depth, settings.frozen_layers)
            if settings.method == "cert":
                if settings.frozen_layers >= model.depth:
                    raise InputError("frozen_layers: CERT trains the encoder, so one layer at least must be free")
                translators += chain.from_iterable(settings.back_translation)
    for name in dict.fromkeys(translators):
        load_translator(name)
