"""A design's contrasts: the gap between two of its arms, and what it says of the paper's gap."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from etre_core.data.corpora.catalog import CORPORA
from etre_core.errors import InputError
from etre_core.experiments.declarations import Design
from etre_core.intervals import Gap, paired_gap

__all__ = ["contrast", "scored_counts"]

ENDS = ["gap", "low", "high"]
UNTUNED = [f"{end}_untuned" for end in ENDS]  # without the documents that settings were chosen on
COLUMNS = [
    "contrast",
    "corpus",
    "design",
    "main",
    "paper",
    *ENDS,
    "verdict",
    *UNTUNED,
    "documents",
    "repeats",
    "title",
    "runs",
]


def contrast(
    runs: pd.DataFrame, first: str, second: str, *, without: Collection[str] = (), rule: str | None = None
) -> Gap | None:
    """One arm's F1 minus another's, paired by block. None until every block has run.

    `runs` are the lines of `experiment.blocks` for one design and corpus. `without` names documents to leave out.
    """
    ours, theirs = (scored_counts(runs, arm, without=without) for arm in (first, second))
    if not (ours and theirs):
        return None
    record = runs["result"].iloc[0].record
    return paired_gap(ours[0], theirs[0], record["labels"], rule or record["rule"], folds=ours[1])


def scored_counts(runs: pd.DataFrame, arm: str, *, without: Collection[str] = ()) -> tuple[Tensor, list[str]] | None:
    """An arm's (repeats, documents, C, C) confusion counts, and each document's fold. None until all have run."""
    if len(runs.groupby(["design", "corpus"])) != 1:
        raise InputError("contrast: it needs the runs of one design on one corpus")
    if (own := runs[runs["arm"] == arm]).empty:
        raise InputError(f"contrast: there is no arm {arm!r}; choose from {', '.join(runs['arm'].unique())}")
    if own["result"].isna().any():
        return None
    repeats: dict[int, dict[tuple[str, str], list[list[int]]]] = {}
    for run in own.to_dict("records"):
        for split in run["scored"]:
            counts = run["result"].record["confusions"][split]
            repeats.setdefault(run["seed"], {}).update(
                {(run["fold"], d): counts[d] for d in counts if d not in without}
            )
    if len({tuple(found) for found in repeats.values()}) > 1:
        raise InputError("contrast: every seed needs the same folds")
    folds = [fold for fold, _ in next(iter(repeats.values()))]
    return torch.tensor([list(found.values()) for found in repeats.values()]), folds


def contrast_table(designs: Mapping[str, Design], runs: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """`runs` are the lines of `experiment.blocks` for these designs, and `published` those of params/published.csv."""
    scores = published[(published["metric"] == "f1") & (published["kind"] != "cited")].to_dict("records")
    quoted = {(f"{s['table']}/{s['row']}/{s['column']}".rstrip("/"), s["corpus"]): s["paper"] for s in scores}
    tuned_on: dict[str, set[str]] = {corpus: set() for corpus in runs["corpus"]}
    for run in runs.dropna(subset="result").to_dict("records"):
        for split in run["scored"] if designs[run["design"]].tuning else ():
            tuned_on[run["corpus"]] |= run["result"].record["confusions"][split].keys()
    lines = []
    for (name, corpus), own in runs.groupby(["design", "corpus"], sort=False):
        design, like = designs[str(name)], CORPORA[str(corpus)].like
        for arm, cell in design.quotes.items():
            if (cell, like) not in quoted:
                raise InputError(f"design {name}, quotes, {arm}: params/published.csv has no {cell} on {like}")
        paper = {arm: quoted[cell, like] for arm, cell in design.quotes.items()}
        lines += [
            line | {"design": name, "title": design.title, "corpus": corpus}
            for line in _lines(design, own, paper, tuned_on[str(corpus)])
        ]
    return pd.DataFrame(lines, columns=COLUMNS).astype({"main": bool, "documents": "Int64", "repeats": "Int64"})


def _lines(
    design: Design, runs: pd.DataFrame, paper: Mapping[str, float], tuned_on: Collection[str]
) -> Iterator[dict[str, Any]]:
    for first, second in (*design.main, *design.others):
        claimed = round(paper[first] - paper[second], 2)
        line = {"contrast": f"{first} over {second}", "main": (first, second) in design.main, "paper": claimed}
        if not ((found := contrast(runs, first, second)) and (counts := scored_counts(runs, first))):
            yield line | {"verdict": "not run", "runs": ""}
            continue
        line |= dict(zip(ENDS, (found.points, found.low, found.high), strict=True))
        rest = scored_counts(runs, first, without=tuned_on)
        if rest and len(rest[1]) > 1 and (untuned := contrast(runs, first, second, without=tuned_on)):
            line |= dict(zip(UNTUNED, (untuned.points, untuned.low, untuned.high), strict=True))
        names = runs.loc[runs["arm"].isin([first, second]), "run"]
        facts = {"documents": len(counts[1]), "repeats": len(counts[0]), "runs": " ".join(names)}
        yield line | facts | {"verdict": found.replication(claimed)}
