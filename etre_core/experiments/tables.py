"""Score tables: a CSV line for each cell, and the same numbers in the paper's shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from etre_core.data.corpora import CORPORA
from etre_core.experiments.grids import Cell
from etre_core.experiments.store import Store

__all__ = ["ScoreTable"]

COLUMNS = ["row", "corpus", "column", "split", "metric", "mean", "sd", "best", "seeds", "paper", "source", "runs"]
TITLES = {
    "baselines": "The base models of both papers",
    "uast_1": "UAST's Table 1: a share of the labels, with a pool from the same corpus",
    "uast_2": "UAST's Table 2: all the labels of the six-label corpus, with the other corpus as the pool",
    "uast_3": "UAST's Table 3: all the labels of the four-label corpus, with the other corpus as the pool",
    "uast_4": "UAST's Table 4: ways to select pseudo-labels, all with equal weights",
    "uast_5": "UAST's Table 5: ways to weight pseudo-labels",
    "uast_6": "UAST's Table 6: the size of the pool",
    "tempacl_3": "TempACL's Table 3: the main comparison",
    "tempacl_4": "TempACL's Table 4: which layers to contrast",
    "tempacl_5": "TempACL's Table 5: the label-aware loss (LACL) and the traditional one (TCL)",
    "tempacl_beta": "The search for TempACL's beta, on dev",
    "tddman": "TDDiscourse's TDDMan, whose pairs lie far apart",
    "speed_scores": "Dev scores of the mean-pooled baseline with each set of fast settings",
}
ON_DEV = ("tempacl_beta", "speed_scores")  # these serve a choice, so they show no test score
WITH_PRECISION = ("uast_1", "uast_2", "uast_3")


@dataclass(frozen=True, repr=False)
class ScoreTable:
    """Shows itself in a notebook. `cells` is what its CSV holds."""

    cells: pd.DataFrame
    markdown: str

    def _repr_markdown_(self) -> str:
        return self.markdown

    def __repr__(self) -> str:
        return self.markdown

    def measured(self, split: str = "test") -> pd.DataFrame:
        """The F1 cells that have been run."""
        cells = self.cells
        return cells[(cells["source"] == "measured") & (cells["split"] == split) & (cells["metric"] == "f1")]

    def compare(self, row: str, *others: str) -> str:
        """A Markdown list of the gaps in test F1 between one row and others, wherever both have been run."""
        cells, lines = self.measured(), []
        for (corpus, column), part in cells.groupby(["corpus", "column"], sort=False):
            found = part.set_index("row")
            for other in (other for other in others if {row, other} <= set(found.index)):
                ours, theirs = found.loc[row], found.loc[other]
                gap, spread = ours["mean"] - theirs["mean"], max(ours["sd"], theirs["sd"])
                where = f"{CORPORA[corpus].title} {column}".rstrip()
                line = f"- {where}: {row} minus {other} is **{gap:+z.1f}** points"
                if pd.notna(claimed := ours["paper"] - theirs["paper"]):
                    line += f" (the paper: {claimed:+.1f})"
                if min(ours["seeds"], theirs["seeds"]) < 2:
                    lines.append(f"{line}, from one seed.")
                else:
                    lines.append(
                        f"{line}, {'more' if abs(gap) > spread else 'less'} than the seeds' sd of {spread:.1f}."
                    )
        return "\n".join(lines) or f"- {row} against {', '.join(others)}: not run."


def score_cells(table: str, cells: Sequence[Cell], store: Store, published: pd.DataFrame) -> pd.DataFrame:
    """Our cells with the paper's figures beside them, then the systems that the paper only cites."""
    if table == "baselines":  # these figures stand in three of the papers' tables
        published = published[published["table"].isin(["uast_2", "uast_3", "tempacl_3"]) & (published["kind"] == "own")]
    else:
        published = published[published["table"] == table]
    keys = ["row", "corpus", "column", "metric"]
    ours = pd.DataFrame([line for cell in cells for line in _lines(cell, store)])
    ours = ours.merge(published.assign(split="test")[[*keys, "split", "paper"]], how="left")
    cited = published[published["kind"] == "cited"]
    names = [
        f"{row}, {encoder}" if encoder else row for row, encoder in zip(cited["row"], cited["encoder"], strict=True)
    ]
    quoted = cited.assign(row=names, split="test", seeds=0, source="quoted", runs="")
    return pd.concat([ours, quoted] if len(quoted) else [ours], ignore_index=True).reindex(columns=COLUMNS)


def _lines(cell: Cell, store: Store) -> Iterator[dict[str, Any]]:
    records = [record for run in cell.runs if (record := store.read(run.name))]
    wanted = [("test", "precision"), ("test", "recall"), ("test", "f1"), ("dev", "f1")]
    for split, metric in wanted[-1:] if cell.table in ON_DEV else wanted:
        values = pd.Series([record["scores"][split][metric] for record in records], dtype=float)
        yield {
            **{"row": cell.row, "corpus": cell.corpus, "column": cell.column, "split": split, "metric": metric},
            **{"mean": values.mean(), "sd": values.std(), "best": values.max(), "seeds": len(records)},
            "source": "measured" if records else "not run",
            "runs": " ".join(record["run"] for record in records),
        }


def paper_shape(table: str, cells: pd.DataFrame, seeds: int) -> pd.DataFrame:
    """A line per row of the paper's table, with our columns and the paper's for each corpus."""
    shown = cells[cells["split"] == ("dev" if table in ON_DEV else "test")]
    columns: dict[str, dict[str, str]] = {}
    for (corpus, column), part in shown.groupby(["corpus", "column"], sort=False):
        heading = f"(beta {column})" if table == "tempacl_beta" else column
        name, f1 = f"{CORPORA[corpus].title} {heading}".strip(), part[part["metric"] == "f1"]
        # Under the rule `all`, precision and recall equal F1.
        both = table in WITH_PRECISION and CORPORA[corpus].rule != "all"
        metrics = {"precision": "P", "recall": "R", "f1": "F1"} if both else {"f1": "F1"}
        for metric, short in metrics.items():
            lines = part[part["metric"] == metric].to_dict("records")
            columns[f"{name} {short}"] = {line["row"]: _entry(line, seeds) for line in lines}
        if (f1["seeds"] > 1).any() and table.startswith("tempacl"):  # that paper reports each method's best score
            columns[f"{name} best"] = f1.set_index("row")["best"].dropna().map("{:.1f}".format).to_dict()
        if f1["paper"].notna().any():
            digits = "{:.2f}" if table.startswith("tempacl") else "{:.1f}"
            columns[f"{name} paper"] = f1.set_index("row")["paper"].dropna().map(digits.format).to_dict()
    return (
        pd.DataFrame(columns, index=shown["row"].unique())
        .rename_axis("pool" if table == "uast_6" else "")
        .reset_index()
    )


def _entry(line: dict[Any, Any], seeds: int) -> str:
    if line["source"] == "quoted" and line["metric"] != "f1":  # its F1 stands in the paper's column
        return f"{line['paper']:.1f} (quoted)"
    if line["source"] != "measured":
        return line["source"]
    spread = f" ± {line['sd']:.1f}" if line["seeds"] > 1 else ""
    return f"{line['mean']:.1f}{spread}" + (f" ({line['seeds']} of {seeds} seeds)" if 1 < line["seeds"] < seeds else "")
