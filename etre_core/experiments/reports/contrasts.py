"""The gap between two rows of a table, with its interval, and what it says of the paper's gap."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from etre_core.data.corpora.catalog import CORPORA
from etre_core.errors import InputError
from etre_core.experiments.blocks import comparable
from etre_core.experiments.declarations import Table
from etre_core.experiments.reports.published import quotes_for
from etre_core.intervals import Gap, Spread, gap, paired_gap, spread

__all__ = ["contrast", "scored_counts"]

ENDS = ["gap", "low", "high"]
UNTUNED = [f"{end}_untuned" for end in ENDS]  # without the documents that settings were chosen on
SIZES = ["documents", "repeats"]
GAP_COLUMNS = ["row", "over", "corpus", "column", *ENDS, "interval", *SIZES, "runs"]
CONTRAST_COLUMNS = [
    "contrast",
    "corpus",
    "design",
    "main",
    "paper",
    *ENDS,
    "verdict",
    *UNTUNED,
    *SIZES,
    "title",
    "runs",
]
NO_LUCK = Spread(0, 1)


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
    for run in own.to_dict("records"):
        for split in run["scored"]:
            for document, counts in run["result"].record["confusions"][split].items():
                if document not in without:
                    repeats[run["seed"]][run["fold"], document] = counts
    if len({tuple(repeat) for repeat in repeats.values()}) > 1:
        raise InputError("contrast: every seed needs the same folds")
    folds = [fold for fold, _ in next(iter(repeats.values()), ())]
    return torch.tensor([list(repeat.values()) for repeat in repeats.values()]), folds


def contrast(
    runs: pd.DataFrame, first: str, second: str, *, without: Collection[str] = (), rule: str | None = None
) -> Gap | None:
    """One row's F1 minus another's. None until both have run. The arguments are those of `scored_counts`.

    The interval is paired if the two rows' runs were comparable in every block. Its ends are NaN with one seed.
    """
    ours, theirs = (scored_counts(runs, arm, without=without) for arm in (first, second))
    if not (ours and theirs):
        return None
    record = runs["result"].dropna().iloc[0].record
    labels, rule = record["labels"], rule or record["rule"]
    if _are_paired(runs, first, second):
        return paired_gap(ours[0], theirs[0], labels, rule, folds=ours[1])
    pooled = spread([ours[0], theirs[0]], labels, rule)  # a row with one seed is taken to vary as the other does
    return gap(ours[0], theirs[0], labels, rule, spreads=(pooled, pooled))


def gap_table(table: Table, runs: pd.DataFrame) -> pd.DataFrame:
    """A line for each contrast that the table names, and for each row against its baseline, as far as they have run."""
    lines = []
    for (corpus, column), own in runs.groupby(["corpus", "column"], sort=False):
        rows = list(own["arm"].unique())
        baseline = table.baseline or rows[0]
        pairs = dict.fromkeys([*table.main, *table.contrasts, *((row, baseline) for row in rows if row != baseline)])
        finished = own if table.repeated else own.dropna(subset="result")
        for row, over in pairs:
            if line := _measured(finished, row, over):
                lines.append(_with_any_interval(line, finished, row, over) | {"corpus": corpus, "column": column})
    return pd.DataFrame(lines, columns=GAP_COLUMNS)


def contrast_table(tables: Mapping[str, Table], runs: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """The contrasts that these tables name, each with its verdict. `runs` are their lines of `experiment.blocks`."""
    tuned_on = defaultdict(set)  # by corpus, the documents that settings were chosen on
    for run in runs.dropna(subset="result").to_dict("records"):
        if tables[run["design"]].tuning:
            tuned_on[run["corpus"]].update(run["result"].record["confusions"]["dev"])
    lines = []
    for (name, corpus, column), own in runs.groupby(["design", "corpus", "column"], sort=False):
        table = tables[name]
        quoted = quotes_for(name, table, published)
        here = (quoted["corpus"] == CORPORA[corpus].like) & (quoted["column"] == column) & (quoted["metric"] == "f1")
        paper = quoted[here].set_index("row")["paper"].to_dict()
        for line in _judged(table, own, paper, tuned_on[corpus]):
            line["contrast"] += f" ({column})" if column else ""
            lines.append(line | {"design": name, "title": table.title, "corpus": corpus})
    frame = pd.DataFrame(lines, columns=CONTRAST_COLUMNS)
    return frame.astype({"main": bool, "documents": "Int64", "repeats": "Int64"})


def _judged(
    table: Table, runs: pd.DataFrame, paper: Mapping[str, float], tuned_on: Collection[str]
) -> Iterator[dict[str, Any]]:
    for row, over in (*table.main, *table.contrasts):
        claimed = round(paper[row] - paper[over], 2) if row in paper and over in paper else None
        line = {"contrast": f"{row} over {over}", "main": (row, over) in table.main, "paper": claimed}
        measured = _measured(runs, row, over)
        if not measured:
            yield line | {"verdict": "not run", "runs": ""}
            continue
        if claimed is not None:
            line["verdict"] = Gap(*(measured[end] for end in ENDS)).replication(claimed)
        if untuned := _measured(runs, row, over, tuned_on):
            line |= {f"{end}_untuned": untuned[end] for end in ENDS}
        yield line | measured


def _measured(runs: pd.DataFrame, row: str, over: str, without: Collection[str] = ()) -> dict[str, Any] | None:
    """None unless both rows have run, and were scored on the same two or more documents."""
    both = runs[runs["arm"].isin([row, over])]
    if both["arm"].nunique() < 2 or both["result"].isna().any():
        return None
    ours, theirs = (_documents(both[both["arm"] == arm]) for arm in (row, over))
    if ours != theirs or len(ours - set(without)) < 2:
        return None
    found, counts = contrast(both, row, over, without=without), scored_counts(both, row, without=without)
    assert found and counts
    line = {"row": row, "over": over, "gap": found.points, "low": found.low, "high": found.high}
    return line | {"documents": len(counts[1]), "repeats": len(counts[0]), "runs": " ".join(both["run"])}


def _with_any_interval(line: dict[str, Any], runs: pd.DataFrame, row: str, over: str) -> dict[str, Any]:
    """Name the kind of the interval. Between single runs it can only cover the luck of the documents."""
    if pd.notna(line["low"]):
        return line | {"interval": "paired" if _are_paired(runs, row, over) else "unpaired"}
    ours, theirs = scored_counts(runs, row), scored_counts(runs, over)
    assert ours and theirs
    record = runs["result"].dropna().iloc[0].record
    found = gap(ours[0], theirs[0], record["labels"], record["rule"], spreads=(NO_LUCK, NO_LUCK))
    return line | {"low": found.low, "high": found.high, "interval": "documents alone"}


def _documents(runs: pd.DataFrame) -> set[str]:
    confusions = (run.result.record["confusions"][split] for run in runs.itertuples() for split in run.scored)
    return set().union(*confusions)


def _are_paired(runs: pd.DataFrame, first: str, second: str) -> bool:
    blocks = runs[runs["arm"].isin([first, second])].groupby(["fold", "seed"])["result"]
    return all(len(block) == 2 and comparable([result.record for result in block]) for _, block in blocks)
