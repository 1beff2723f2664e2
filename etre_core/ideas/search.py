"""The bookkeeping of notebook 09: which runs stand in which entry of beyond.csv, and how two recipes compare."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from etre_core.errors import InputError
from etre_core.experiments import Experiment, Result, score_cells
from etre_core.experiments.blocks import machine_of, this_machine
from etre_core.experiments.grids import matches
from etre_core.intervals import Gap, paired_gap
from etre_core.models import RelationModel
from etre_core.support import cache

Recipe = Mapping[str, Any]  # arguments of `experiment.run`. With `members`, its `fit` first takes their models.
CROSS_VALIDATED = ("screening", "ladder", "plateau")  # the columns that hold no test score


@dataclass
class Search:
    experiment: Experiment
    cells: dict[tuple[str, str, str], list[Result]] = field(default_factory=dict)  # by row, corpus and column

    def measure(self, row: str, corpus: str, column: str, recipe: Recipe, places: Sequence[Recipe]) -> list[Result]:
        """The recipe's run in each place, such as a fold or a seed. It is empty unless all of them have run."""
        found = [self._run(f"beyond/{corpus}/{row}/{column}", recipe, {"corpus": corpus, **place}) for place in places]
        self.cells[row, corpus, column] = [result for result in found if result] if all(found) else []
        return self.cells[row, corpus, column]

    def side_by_side(
        self, recipes: Mapping[str, Recipe], corpus: str, column: str, places: Sequence[Recipe]
    ) -> dict[str, list[Result]]:
        """`measure` for each row. One place is finished before the next, since its runs must share a machine."""
        stored, here = self.stored_only(), this_machine(self.experiment.settings(corpus=corpus))
        for place in places:
            found = {row: stored.measure(row, corpus, column, recipe, [place]) for row, recipe in recipes.items()}
            wants = self.experiment.grids.wants
            to_do = [row for row in found if not found[row] and wants("beyond", corpus, row, column)]
            results = [result for own in found.values() for result in own]
            machines = {machine_of(result.record) for result in results}
            if len(machines | ({here} if to_do and self.experiment.trains else set())) > 1:
                raise InputError(
                    f"the runs {', '.join(result.name for result in results)} must share a machine and a precision "
                    "with all that they are compared with; move their records out of runs/, to train them all here"
                )
            for row in to_do:
                self.measure(row, corpus, column, recipes[row], [place])
        return {row: stored.measure(row, corpus, column, recipe, places) for row, recipe in recipes.items()}

    def stored_only(self) -> "Search":
        """It fills the same cells, and trains nothing."""
        experiment = copy.copy(self.experiment)
        experiment.trains = False
        return Search(experiment, self.cells)

    def _run(self, cell: str, recipe: Recipe, place: Recipe) -> Result | None:
        arguments = {**recipe, **place}
        if "members" in arguments:
            found = [self._run(cell, member, place) for member in arguments.pop("members")]
            if len(members := [member for member in found if member]) < len(found):
                return None
            arguments["options"] = {"members": [member.name for member in members]}
            arguments["fit"] = lambda task, settings, **_: recipe["fit"]([*map(_model, members)], task, settings)
        return self.experiment.run(cell=cell, **arguments)

    def lines(self) -> pd.DataFrame:
        """Of beyond.csv. By now every entry is known, so a pattern in `cells` that matches none is refused."""
        for pattern in (pattern for pattern in self.experiment.plan["cells"] if pattern.startswith("beyond/")):
            if not any(matches(("beyond", corpus, row, column), [pattern]) for row, corpus, column in self.cells):
                raise InputError(f"cells: {pattern!r} matches no cell so far; a pattern is beyond/corpus/row/column")
        return pd.concat(
            score_cells({cell: found}, "cv" if cell[2] in CROSS_VALIDATED else "test")
            for cell, found in self.cells.items()
        )


def _model(member: Result) -> RelationModel:
    model, kept = member.model(), cache.load(member.name)
    if not kept or kept.checksum != member.record["checksum"]:
        raise InputError(f"the weights of {member.name} came out otherwise than in its record; delete that record")
    return model


def repeated_folds(folds: int, repeats: int) -> list[Recipe]:
    """Each run has its own seed, as the paired interval needs, and keeps its last epoch, as its fold is scored."""
    return [
        {"folds": folds, "fold": fold, "seed": 1000 * (1 + fold) + repeat, "choose_on_dev": False}
        for repeat in range(1, repeats + 1)
        for fold in range(folds)
    ]


def fold_counts(results: Sequence[Result]) -> tuple[Tensor, list[int]]:
    """The (repeats, documents, C, C) counts of runs in the order of `repeated_folds`, and each document's fold."""
    own = [result.confusions("dev") for result in results]
    folds = [fold for fold in range(results[0].record["settings"]["folds"]) for _ in own[fold]]
    return torch.cat(own).unflatten(0, (-1, len(folds))), folds


def paired_gain(results: Sequence[Result], before: Sequence[Result]) -> Gap | None:
    """None until both have run."""
    if not (results and before):
        return None
    (ours, folds), record = fold_counts(results), results[0].record
    return paired_gap(ours, fold_counts(before)[0], record["labels"], record["rule"], folds=folds)


def f1(results: Sequence[Result], split: str) -> pd.Series:
    return pd.Series([result.f1(split) for result in results], dtype=float)


def minutes(results: Sequence[Result]) -> float:
    return fmean(result.record["seconds"] / 60 for result in results) if results else float("nan")


def mean_and_sd(values: pd.Series) -> str:
    return "not run" if values.empty else f"{values.mean():.1f}" + f" ± {values.std():.1f}" * (len(values) > 1)


def with_interval(found: Gap) -> str:
    ends = "one seed" if pd.isna(found.low) else f"{found.low:+.1f} to {found.high:+.1f}"
    return f"{found.points:+.1f} ({ends})"
