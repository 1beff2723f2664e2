"""Which runs fill which cell of which table. The grids are data, so the runner lists them without a notebook."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from statistics import fmean
from typing import Any

from etre_core.errors import InputError
from etre_core.experiments.profiles import Plan, Profile
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Store

__all__: list[str] = []

Changes = dict[str, Any]

MORE_ROUNDS = "UAST, up to"  # how that row's name begins
UAST_METHODS = {
    "PLM+BiLSTM": "baseline",
    "Han et al.": "han",
    "Mean-Teacher": "mean-teacher",
    "Self-Training": "self-training",
    "UAST": "uast",
    "Control": "control",
}
SELECTIONS = {"Random": "random", "Probability": "probability", "Hard": "hard", "Easy": "easy"}
WEIGHTINGS = {
    "Mean": "mean",
    "Probability": "probability",
    "Uncertainty": "uncertainty",
    "Uncertainty, scaled": "scaled",
}
STRATEGIES = {"Last one": "last-one", "Last four": "last-four", "Skip": "skip", "Every": "every"}
VARIANTS: dict[str, Changes] = {
    "TempACL": {},
    **{row: {"layers": layers} for row, layers in STRATEGIES.items()},
    "TCL": {"label_aware": False},
}
SCORED_LOOPS = ("exact", "wide", "ours")
FAR_APART: Changes = {"sentences": 12, "epochs": 2}  # long rows, so that many of TDDMan's pairs still share one

# The cells that each notebook needs.
NOTEBOOKS = {
    "02_baselines": ["baselines"],
    "03_uast": ["uast_1", "uast_2", "uast_3"],
    "04_tempacl": ["tempacl_beta/*/TempACL", "tempacl_3"],
    "05_uast_ablations": ["uast_4", "uast_5", "uast_6"],
    "06_tempacl_ablations": ["tempacl_beta", "tempacl_4", "tempacl_5"],
    "07_key_samples": ["encoder_k", "tempacl_beta/*/TempACL", "tempacl_3/*/Baseline"],
    "08_speed": ["speed_scores"],
    "09_beyond": ["tempacl_beta/*/TempACL", "baselines/*/Baseline", "uast_1/*/UAST/30%", "uast_1/*/Control/30%"],
    "10_your_text": ["tddman"],
    "11_summary": ["tempacl_beta", "uast_?", "tempacl_?"],
}

# These cells get every seed, and so does any other with the same runs. Another corpus stands for one of these two.
HEADLINE = {
    "tbdense": [
        *("baselines", "tempacl_3/*/TempACL", "speed_scores"),
        *(f"uast_1/*/{row}/30%" for row in ("PLM+BiLSTM", "Control", "Self-Training", "UAST")),
    ],
    "matres": ["baselines/*/Baseline", "tempacl_3/*/TempACL", "uast_1/*/PLM+BiLSTM/30%"],
}


def speed_ladder(plan: Plan) -> dict[str, Changes]:
    """The benchmark's loops, as changes to the mean-pooled baseline. Each adds one step to the one before."""
    plain = {"frozen_words": False, "frozen_layers": 0, "reuse_frozen": False, "sentences": 2}
    wide = plain | {"contexts": "wide", "frozen_words": True}
    ours = wide | plan.fast_settings
    return {
        "conventional": plain | {"contexts": "pair", "precision": "fp32"},
        "tuned": plain | {"contexts": "pair"},
        "exact": plain | {"contexts": "exact"},
        "wide": wide,
        "frozen": ours | {"sentences": 2, "reuse_frozen": False},
        "long": ours | {"reuse_frozen": False},
        "ours": ours,
    }


@dataclass(frozen=True)
class Cell:
    table: str
    corpus: str
    row: str
    column: str
    runs: tuple[Run, ...]  # one a seed
    search: tuple[Run, ...] = ()  # the runs whose dev scores chose its beta

    @property
    def address(self) -> str:
        return "/".join((self.table, self.corpus, self.row, self.column)).rstrip("/")

    def matches(self, patterns: Sequence[str]) -> bool:
        """A pattern is table/corpus/row/column with shell wildcards, and may stop after any part."""
        address = (self.table, self.corpus, self.row, self.column)
        return any(
            len(parts) <= len(address) and all(map(fnmatchcase, address, parts))
            for parts in (pattern.split("/") for pattern in patterns)
        )


@dataclass(frozen=True)
class Grids:
    profile: Profile
    store: Store

    def cells(self) -> list[Cell]:
        """Every cell. On real data that is both corpora's, so that a table can say which cells were not run."""
        plan, synthetic = self.profile.plan, self.profile.synthetic
        papers = ["demo", "demo4"] if synthetic else ["tbdense", "matres"]
        corpora = papers if not synthetic and set(plan.corpus) <= set(papers) else plan.corpus
        grids = (self._uast, self._tempacl, self._speed)
        cells = [cell for corpus in corpora for grid in grids for cell in grid(corpus)]
        for table, corpus in zip(("uast_2", "uast_3"), papers, strict=True):
            cells.append(self._cell("uast", table, corpus, "PLM+BiLSTM", ""))
            for row in ("UAST", "Control"):
                cells.append(
                    self._cell("uast", table, corpus, row, "", method=UAST_METHODS[row], pool="other", unlabelled=1)
                )
        cells.append(Cell("saved_model", "matres" if "matres" in plan.corpus else plan.corpus[0], "", "", ()))
        cells.append(
            self._cell("tempacl", "tddman", "tddman", "Baseline", "", **speed_ladder(plan)["ours"] | FAR_APART)
        )
        headline = {cell.runs[0].name for cell in cells if cell.matches(HEADLINE[stands_for(cell.corpus)])}

        def seeded(cell: Cell) -> Cell:
            whole = cell.table == "encoder_k" or not cell.runs or cell.runs[0].name in headline
            # The values of a search are compared on the same seeds.
            return cell if whole and cell.table != "tempacl_beta" else replace(cell, runs=cell.runs[: plan.other_seeds])

        return [seeded(cell) for cell in cells]

    def planned(self, cell: Cell) -> bool:
        """Whether this profile trains the cell."""
        plan = self.profile.plan
        if cell.table == "tddman":  # TB-Dense's documents, with other pairs
            return cell.matches(plan.cells) and "tbdense" in plan.corpus
        return cell.matches(plan.cells) and (self.profile.synthetic or cell.corpus in plan.corpus)

    def _uast(self, corpus: str) -> Iterator[Cell]:
        plan = self.profile.plan
        yield self._cell("uast", "baselines", corpus, "PLM+BiLSTM", "")
        for share in plan.labelled:
            column, student = percent(share), {"method": "uast", "labelled": share}
            for row, method in UAST_METHODS.items():
                yield self._cell("uast", "uast_1", corpus, row, column, method=method, labelled=share)
            if plan.more_rounds and (stands_for(corpus), share) == ("tbdense", min(plan.labelled)):
                row = f"{MORE_ROUNDS} {plan.more_rounds} rounds"
                yield self._cell("uast", "uast_1", corpus, row, column, **student, rounds=plan.more_rounds)
            for row, selection in SELECTIONS.items():
                yield self._cell(
                    "uast", "uast_4", corpus, row, column, **student, selection=selection, weighting="mean"
                )
            for row, weighting in WEIGHTINGS.items():
                yield self._cell("uast", "uast_5", corpus, row, column, **student, weighting=weighting)
        share = max(plan.labelled)
        fitting = [size for size in plan.pool_sizes if share + size <= 1 + 1e-9]
        for size in fitting or plan.pool_sizes:  # if none fits, Settings says why
            for column in ("UAST", "Self-Training"):
                changes = {"method": UAST_METHODS[column], "labelled": share, "unlabelled": size}
                yield self._cell("uast", "uast_6", corpus, percent(size), column, **changes)

    def _tempacl(self, corpus: str) -> Iterator[Cell]:
        plan = self.profile.plan

        def cell(table: str, row: str, column: str = "", **changes: Any) -> Cell:
            return self._cell("tempacl", table, corpus, row, column, **changes)

        def search(variant: str) -> dict[float, Cell]:
            changes = {"method": "tempacl"} | VARIANTS[variant]
            return {beta: cell("tempacl_beta", variant, f"{beta:g}", **changes, beta=beta) for beta in plan.beta}

        searches = {variant: search(variant) for variant in (VARIANTS if plan.beta_search == "each" else ["TempACL"])}
        chosen = {variant: self._best_on_dev(cells) for variant, cells in searches.items()}

        def tuned(table: str, row: str, variant: str) -> Cell:
            searched = variant if variant in searches else "TempACL"
            runs = tuple(run for tried in searches[searched].values() for run in tried.runs[: plan.other_seeds])
            return replace(cell(table, row, method="tempacl", **VARIANTS[variant], beta=chosen[searched]), search=runs)

        yield cell("baselines", "Baseline")
        keys = {run.parent.name: run.parent for run in searches["TempACL"][plan.beta[0]].runs if run.parent}
        yield Cell("encoder_k", corpus, "Encoder K", "", tuple(keys.values()))
        yield from (found for cells in searches.values() for found in cells.values())
        yield from (cell("tempacl_3", "CERT", method="cert"), cell("tempacl_3", "Baseline"))
        yield tuned("tempacl_3", "TempACL", "TempACL")
        yield from (tuned("tempacl_4", row, row) for row in STRATEGIES)
        yield from (
            tuned("tempacl_5", "LACL", "TempACL"),
            tuned("tempacl_5", "TCL", "TCL"),
            cell("tempacl_5", "Baseline"),
        )

    def _speed(self, corpus: str) -> Iterator[Cell]:
        yield Cell("speed", corpus, "", "", ())  # the timings, which are no runs
        if stands_for(corpus) == "tbdense":
            ladder = speed_ladder(self.profile.plan)
            yield from (self._cell("tempacl", "speed_scores", corpus, row, "", **ladder[row]) for row in SCORED_LOOPS)

    def _best_on_dev(self, cells: dict[float, Cell]) -> float:
        """Of the values whose seeds have all run, the one with the best mean dev F1."""

        def dev_f1(value: float) -> float:
            with suppress(InputError):  # a damaged record stops only those who ask for a cell that it decides
                records = [self.store.read(run.name) for run in cells[value].runs[: self.profile.plan.other_seeds]]
                if all(records):
                    return fmean(record["scores"]["dev"]["f1"] for record in records if record)
            return -1

        return max(cells, key=dev_f1)

    def _cell(self, paper: str, table: str, corpus: str, row: str, column: str, /, **changes: Any) -> Cell:
        settings = (
            self.profile.resolve(paper, corpus=corpus, seed=seed, **changes) for seed in self.profile.plan.seeds
        )
        return Cell(table, corpus, row, column, tuple(map(Run, settings)))


def stands_for(corpus: str) -> str:
    """Which of the papers' corpora this one stands for."""
    return "matres" if corpus in ("matres", "demo4") else "tbdense"


def percent(share: float) -> str:
    return f"{100 * share:g}%"
