"""The gap between two rows of a table, with its interval, and what it says of the paper's gap."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from math import nan
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from etre_core.data import CORPORA
from etre_core.errors import InputError
from etre_core.experiments.blocks import comparable
from etre_core.experiments.declarations import Table
from etre_core.experiments.reports.published import quotes_for
from etre_core.intervals import Gap, Rule, Spread, gap, paired_gap, spread

__all__ = ["contrast", "scored_counts"]

TOO_FEW = "too few seeds"
ENDS = ["gap", "low", "high"]
UNTUNED = [f"{end}_untuned" for end in ENDS]  # without the documents that settings were chosen on
COLUMNS = ["contrast", "corpus", "design", "main", "paper", *ENDS, "verdict", *UNTUNED]
COLUMNS += ["documents", "repeats", "title", "runs", "interval"]


class Measured(NamedTuple):
    gap: Gap
    interval: str  # its kind: paired, unpaired, or documents alone
    documents: int
    repeats: int
    runs: str
    fewest_seeds: int  # of the two rows

    @property
    def over_seeds(self) -> Gap:
        """The gap, without an interval that leaves out the luck of the seed. No verdict may rest on such a one."""
        return Gap(self.gap.points, nan, nan) if self.interval == "documents alone" else self.gap

    def verdict(self, claimed: float) -> str:
        """Empty unless the paper claims a gain."""
        if not claimed > 0:
            return ""
        return self.gap.replication(claimed) if self.fewest_seeds > 1 else TOO_FEW


def scored_counts(runs: pd.DataFrame, arm: str, *, without: Collection[str] = ()) -> tuple[Tensor, list[str]] | None:
    """A row's (repeats, documents, C, C) confusion counts, and each document's fold. None until all have run.

    `runs` are the lines of `experiment.blocks` for one table, corpus and column. `without` names documents to skip.
    """
    if len(runs.groupby(["design", "corpus", "column"])) != 1:
        raise InputError("contrast: it needs the runs of one table, on one corpus and in one column")
    own = runs[runs["arm"] == arm]
    if own.empty:
        raise InputError(f"contrast: there is no row {arm!r}; choose from {', '.join(runs['arm'].unique())}")
    if own["result"].isna().any():
        return None
    repeats: dict[int, dict[tuple[str, str], Any]] = defaultdict(dict)  # by seed, then by fold and document
    for run in own.itertuples():
        for split in run.scored:
            for document, counts in run.result.record["confusions"][split].items():
                if document not in without:
                    repeats[run.seed][run.fold, document] = counts
    if len({tuple(repeat) for repeat in repeats.values()}) > 1:
        raise InputError("contrast: every seed needs the same folds")
    folds = [fold for fold, _ in next(iter(repeats.values()))]
    return torch.tensor([list(repeat.values()) for repeat in repeats.values()]), folds


def contrast(
    runs: pd.DataFrame, first: str, second: str, *, without: Collection[str] = (), rule: str | None = None
) -> Gap | None:
    """One row's F1 minus another's. None until both have run. The arguments are those of `scored_counts`.

    The interval is paired if the two rows' runs were comparable in every block. Its ends are NaN with one seed.
    """
    measured = _measure(runs, first, second, without, rule)
    return measured.over_seeds if measured else None


def unpaired_gap(first: Tensor, second: Tensor, labels: Sequence[str], rule: Rule) -> tuple[Gap, bool]:
    """The gap, and whether its interval covers the luck of the seed, as it does if either system has several seeds."""
    pooled = spread([first, second], labels, rule)  # a system with one seed is taken to vary as the other does
    lent = pooled or Spread(0, 1)
    return gap(first, second, labels, rule, spreads=(lent, lent)), pooled is not None


def gap_table(table: Table, runs: pd.DataFrame, quoted: pd.DataFrame, *, repeated: bool) -> pd.DataFrame:
    """A line for each contrast that the table names, and for each row against its baseline, as far as they have run.

    A named one is judged against the `quoted` figures. `repeated` rows have no gap until all their runs are finished.
    """
    lines = []
    for (corpus, column), own in runs.groupby(["corpus", "column"], sort=False):
        rows = list(own["arm"].unique())
        baseline = table.baseline or rows[0]
        named = [*table.main, *table.contrasts]
        others = [(row, baseline) for row in rows if row != baseline and (baseline, row) not in named]
        pairs = dict.fromkeys([*named, *others])
        finished = own if repeated else own.dropna(subset="result")
        for row, over in pairs:
            if measured := _measure_if_possible(finished, row, over):
                claimed = _claimed(quoted, corpus, column, row, over) if (row, over) in named else nan
                judged = claimed, measured.verdict(claimed)
                lines.append((row, over, corpus, column, *_ends(measured.gap), *judged, *measured[1:]))
    columns = ["row", "over", "corpus", "column", *ENDS, "paper", "verdict", *Measured._fields[1:]]
    return pd.DataFrame(lines, columns=columns)


def contrast_table(tables: Mapping[str, Table], runs: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """The contrasts that these tables name, each with its verdict. `runs` are their lines of `experiment.blocks`."""
    lines = []
    tuning = runs[runs["design"].isin([name for name in tables if tables[name].tuning])]
    for (name, corpus, column), own in runs.groupby(["design", "corpus", "column"], sort=False):
        table, tuned_on = tables[name], _documents(tuning[tuning["corpus"] == corpus])
        quoted = quotes_for(name, table, published)
        for row, over in (*table.main, *table.contrasts):
            claimed = _claimed(quoted, corpus, column, row, over)
            line = {"design": name, "title": table.title, "corpus": corpus, "main": table.is_main(row, over, column)}
            line |= {"contrast": f"{row} over {over} {column}".rstrip(), "paper": claimed}
            lines.append(line | _judged(own, row, over, claimed, tuned_on))
    return pd.DataFrame(lines, columns=COLUMNS).astype({"main": bool, "documents": "Int64", "repeats": "Int64"})


def _claimed(quoted: pd.DataFrame, corpus: str, column: str, row: str, over: str) -> float:
    """The paper's gap between two rows, or NaN."""
    here = (quoted["corpus"] == CORPORA[corpus].like) & (quoted["column"] == column) & (quoted["metric"] == "f1")
    paper = quoted[here].set_index("row")["paper"]
    return round(paper.get(row, nan) - paper.get(over, nan), 2)


def _judged(runs: pd.DataFrame, row: str, over: str, claimed: float, tuned_on: Collection[str]) -> dict[str, Any]:
    measured = _measure_if_possible(runs, row, over)
    if not measured:
        return {"verdict": "not run", "runs": ""}
    line = measured._asdict() | dict(zip(ENDS, _ends(measured.over_seeds), strict=True))
    line["verdict"] = measured.verdict(claimed)
    if untuned := _measure_if_possible(runs, row, over, tuned_on):
        line |= zip(UNTUNED, _ends(untuned.over_seeds), strict=True)
    return line


def _measure(
    runs: pd.DataFrame, row: str, over: str, without: Collection[str], rule: str | None = None
) -> Measured | None:
    runs = _in_common_folds(runs, row, over)
    first, second = scored_counts(runs, row, without=without), scored_counts(runs, over, without=without)
    if not (first and second):
        return None
    (ours, folds), (theirs, _) = first, second
    both = runs[runs["arm"].isin([row, over])]
    record = both["result"].iloc[0].record
    if not rule and len({result.record["rule"] for result in both["result"]}) > 1:
        raise InputError(f"contrast: the rows {row!r} and {over!r} are scored by different rules")
    labels, rule = record["labels"], rule or record["rule"]
    blocks = [[result.record for result in block] for _, block in both.groupby(["fold", "seed"])["result"]]
    if len(ours) > 1 and all(len(block) == 2 and comparable(block) for block in blocks):
        found, interval = paired_gap(ours, theirs, labels, rule, folds=folds), "paired"
    else:
        found, covers_seeds = unpaired_gap(ours, theirs, labels, rule)
        interval = "unpaired" if covers_seeds else "documents alone"
    return Measured(found, interval, len(folds), len(ours), " ".join(both["run"]), min(len(ours), len(theirs)))


def _measure_if_possible(runs: pd.DataFrame, row: str, over: str, without: Collection[str] = ()) -> Measured | None:
    """None also unless both rows were scored on the same two or more documents."""
    runs = _in_common_folds(runs, row, over)
    ours, theirs = _documents(runs[runs["arm"] == row]), _documents(runs[runs["arm"] == over])
    return _measure(runs, row, over, without) if ours == theirs and len(ours - set(without)) > 1 else None


def _in_common_folds(runs: pd.DataFrame, row: str, over: str) -> pd.DataFrame:
    """A profile may give folds to some rows alone. Two rows are compared on the folds that both have, if any."""
    ours, theirs = (set(runs.loc[runs["arm"] == arm, "fold"]) for arm in (row, over))
    return runs[runs["fold"].isin(ours & theirs)] if ours & theirs else runs


def _documents(runs: pd.DataFrame) -> set[str]:
    """Those that the finished runs are scored on."""
    finished = runs.dropna(subset="result").itertuples()
    return {name for run in finished for split in run.scored for name in run.result.record["confusions"][split]}


def _ends(found: Gap) -> tuple[float, float, float]:
    return found.points, found.low, found.high
