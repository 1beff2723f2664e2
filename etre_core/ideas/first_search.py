"""The first search: each idea alone, with one run for each fold. It is too noisy to tell a point's gain from none."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from etre_core.experiments import Result
from etre_core.ideas.changes import fit
from etre_core.ideas.search import Recipe, Search, f1, mean_and_sd
from etre_core.ideas.students import both_papers, certain_of_each_label
from etre_core.settings import Settings

OPTIONS: dict[str, Recipe] = {
    "Silver pool": {"silver": True},
    "Other corpus first": {"first": True},
    "A head for each corpus": {"heads": True},
    "Products and differences": {"products": True},
    "Reversed pairs": {"reverse": True},
    "Logic loss": {"logic": 1.0},
    "Consistent decoding": {"consistent": True},
    "Weight averaging": {"average": 0.97},
    "Layer-wise rates": {"decay": 0.7},
    "VAGUE threshold": {"vague": True},
    "Wider head": {"hidden": 256},
    "Twice the epochs": {"longer": 2},
}


@dataclass
class FirstSearch:
    """Its stored runs are always shown. The others are trained only if `cells` names a row, as `beyond/*/*` does."""

    search: Search
    fast: Recipe  # the settings that each idea changes
    epochs: dict[str, int]  # of a finalist, by corpus
    lines: list[dict[str, Any]] = field(default_factory=list)  # of its one table

    def __post_init__(self) -> None:
        if not any(re.match("beyond/.+/", pattern) for pattern in self.search.experiment.plan["cells"]):
            self.search = self.search.stored_only()
        self.experiment = experiment = self.search.experiment
        self.plan, self.corpus = experiment.plan, experiment.corpora[0]
        self.start = experiment.settings(corpus=self.corpus, **self.fast)
        self.seeds = [{"seed": seed} for seed in self.plan["seeds"]]

    def run(self, winner_as: tuple[str, str]) -> str | None:
        """Returns the best idea, if all have run. It becomes a finalist, with this row and column."""
        recipes = {"Affordable recipe": self.fast}
        recipes |= {"Large recipe": {**self.fast, **large}} if (large := self.plan["large_settings"]) else {}
        for row, recipe in recipes.items():
            self._finalist(row, "finalist", recipe, few=row == "Affordable recipe")
        if best := self._screen():
            self._finalist(*winner_as, best[1], few=True)
        self._students()
        return best and best[0]

    def _screen(self) -> tuple[str, Recipe] | None:
        folds, start = self.plan["beyond_folds"], self.start
        places = [{"folds": folds, "fold": fold, "seed": fold + 1} for fold in range(folds)]
        ideas = OPTIONS | {
            "Longer context": {"sentences": 2 * start.sentences},
            "Fewer frozen layers": {"frozen_layers": start.frozen_layers * 3 // 4},
        }
        recipes: dict[tuple[str, str], Recipe] = {("Baseline", "ladder"): {}, ("Fast settings", "ladder"): self.fast}
        recipes |= {(idea, "screening"): {**self.fast, **changes} for idea, changes in ideas.items()}
        if large := self.plan["large_settings"]:
            recipes["+ Stronger encoder", "ladder"] = {**self.fast, **large}
        found = {
            row: self.search.measure(row, self.corpus, column, _as_run(recipe), places)
            for (row, column), recipe in recipes.items()
        }
        for row in sorted(list(found)[1:], key=lambda row: -f1(found[row], "dev").sum()):
            over = "Baseline" if row == "Fast settings" else "Fast settings"
            self._line(row.removeprefix("+ "), found[row], over, found[over], "folds")
        if not all(found.values()):
            return None
        best = max(recipes, key=lambda cell: f1(found[cell[0]], "dev").mean())
        return best[0].removeprefix("+ "), recipes[best]

    def _finalist(self, row: str, column: str, recipe: Recipe, *, few: bool) -> None:
        """With fewer labels the batches shrink in proportion, which keeps the number of steps."""

        def on(corpus: str, share: float) -> list[Result]:
            size = math.ceil(share * self.start.batch_size)
            own = _as_run({**recipe, "labelled": share, "epochs": self.epochs[corpus], "batch_size": size})
            return self.search.measure(row, corpus, column if share == 1 else f"{share:.0%}", own, self.seeds)

        whole = {corpus: on(corpus, 1.0) for corpus in self.experiment.corpora}[self.corpus]
        for share in (0.3, 0.1) if few else ():
            self._line(f"{row}, {share:.0%} of the labels", on(self.corpus, share), "all labels", whole, "test")

    def _students(self) -> None:
        experiment, corpus = self.experiment, self.corpus
        tried = experiment.table("tempacl_beta").measured("dev")
        tried = tried[(tried["corpus"] == corpus) & (tried["row"] == "TempACL")]
        beta = float(tried.nlargest(1, "mean")["column"].item()) if len(tried) else self.plan["beta"][0]
        tempacl = experiment.settings(method="tempacl", corpus=corpus).model_dump()
        joint = {key: tempacl[key] for key in tempacl if re.match("key_|templates|alpha|tau|queue", key)}
        joint |= {"fit": both_papers(experiment), "name": "both-papers", "version": 1, "paper": "uast"}
        students: dict[str, Recipe] = {
            "PLM+BiLSTM": {"paper": "uast"},
            "Control": {"method": "control"},
            "UAST": {"method": "uast"},
            "Both papers, beta 0": joint | {"beta": 0},
            "Both papers": joint | {"beta": beta},
            "Certain of each label": {
                "select": certain_of_each_label,
                "weighting": "mean",
                "name": "mix",
                "version": 1,
            },
        }
        found = {
            row: self.search.measure(row, corpus, "30%", {**recipe, "labelled": 0.3}, self.seeds)
            for row, recipe in students.items()
        }
        for row, over in (("Both papers", "Both papers, beta 0"), ("Certain of each label", "Control")):
            self._line(f"{row}, 30% of the labels", found[row], over, found[over], "dev")

    def _line(self, idea: str, results: list[Result], over: str, before: list[Result], scored: str) -> None:
        ours, theirs = (f1(own, scored.replace("folds", "dev")) for own in (results, before))
        gains = (ours - theirs).dropna()
        ahead = f"{(gains > 0).sum()} of {len(gains)}" if len(gains) else None
        line = {"idea": idea, "scored on": scored, "F1": mean_and_sd(ours), "gain": gains.mean()}
        self.lines.append(line | {"over": over, "runs ahead": ahead})

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(self.lines, key=lambda line: ["folds", "dev", "test"].index(line["scored on"])))


def _as_run(recipe: Recipe) -> Recipe:
    """What is no setting is an option of `fit`."""
    changes = {key: value for key, value in recipe.items() if key in Settings.model_fields}
    options = {key: value for key, value in recipe.items() if key not in changes}
    return changes | {"fit": fit, "options": options, "name": "beyond", "version": 1}
