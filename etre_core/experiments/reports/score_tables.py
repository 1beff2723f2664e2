"""Score tables: a CSV line for each cell, the same numbers in the paper's shape, and the note that goes under them."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from etre_core.data.corpora.catalog import CORPORA
from etre_core.experiments.declarations import Table
from etre_core.experiments.grids import AXES, Cell, Grids
from etre_core.experiments.parameters import read_profile
from etre_core.experiments.profiles import Profile
from etre_core.experiments.reports import departures
from etre_core.experiments.reports.output import save_table
from etre_core.experiments.results import Result

__all__ = ["ScoreTable", "score_cells"]

COLUMNS = ["row", "corpus", "column", "split", "metric", "mean", "sd", "best", "seeds", "paper", "source", "runs"]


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

    def gap_range(self, row: str, other: str) -> str:
        """One sentence on the gaps in test F1 between two rows, over all the corpora and columns that have run."""
        cells = self.measured().set_index(["corpus", "column"])
        gaps = cells.loc[cells["row"] == row, ["mean", "paper"]] - cells.loc[cells["row"] == other, ["mean", "paper"]]
        if (gaps := gaps.dropna(subset="mean")).empty:
            return f"{row} against {other} has not been run."
        ours, theirs = (
            " to ".join(dict.fromkeys(f"{end:+z.1f}" for end in gaps[key].agg(["min", "max"]).dropna())) for key in gaps
        )
        return (
            f"*{row}* minus *{other}* is **{ours}** F1 points" + f", where the paper has {theirs}" * bool(theirs) + "."
        )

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
                    lines.append(f"{line}, with {ours['seeds']} and {theirs['seeds']} seed(s).")
                else:
                    lines.append(
                        f"{line}, {'more' if abs(gap) > spread else 'less'} than the seeds' sd of {spread:.1f}."
                    )
        return "\n".join(lines) or f"- {row} against {', '.join(others)}: not run."


def read_published(root: Path) -> pd.DataFrame:
    return pd.read_csv(root / "params/published.csv", keep_default_na=False)


def score_table(name: str, grids: Grids, root: Path, stem: Path) -> ScoreTable:
    table, cells, store = grids.declared.tables[name], grids.cells([glob.escape(name)]), grids.store
    store.explain([run for cell in cells for run in cell.runs], training=False)
    published = read_published(root)
    only_cited = published["kind"] == "cited"  # the others are a paper's own results
    cited = published[(published["table"] == name) & only_cited]
    own = published[published["table"].isin(table.quotes or [name]) & ~only_cited]
    stored = {(c.row, c.corpus, c.column): filter(None, (store.read(run.name) for run in c.runs)) for c in cells}
    results = {cell: [Result(record, None) for record in records] for cell, records in stored.items()}
    ours = score_cells(results, table.split).drop(columns="paper")
    ours = ours.merge(own.assign(split="test")[["row", "corpus", "column", "metric", "split", "paper"]], how="left")
    rows = [f"{line.row}, {line.encoder}" if line.encoder else line.row for line in cited.itertuples()]
    quoted = cited.assign(row=rows, split="test", seeds=0, source="quoted", runs="")
    data = pd.concat([ours, quoted] if len(quoted) else [ours], ignore_index=True).reindex(columns=COLUMNS)

    shown, blocks = _paper_shape(table, data, len(grids.profile.plan.seeds))
    note = _note(table, cells, grids, quotes=bool(data["paper"].notna().any())) if cells else "Not run."
    best = [column for column in shown if column.endswith(" ours")]
    return ScoreTable(data, save_table(data, shown, table.title, note, stem, best=best, blocks=blocks))


def score_cells(cells: Mapping[tuple[str, str, str], Sequence[Result]], split: str = "test") -> pd.DataFrame:
    """A score table's CSV lines, from the results of each (row, corpus, column).

    With `split` dev, or cv for folds, they hold no test score, as befits a table for choosing.
    """
    tested = [("test", "precision"), ("test", "recall"), ("test", "f1"), ("dev", "f1")]
    lines = []
    for (cell, results), (part, metric) in product(cells.items(), tested if split == "test" else [(split, "f1")]):
        values = pd.Series([r.record["scores"][part.replace("cv", "dev")][metric] for r in results], dtype=float)
        scores, runs = (values.mean(), values.std(), values.max(), len(values)), " ".join(r.name for r in results)
        lines.append((*cell, part, metric, *scores, float("nan"), "measured" if results else "not run", runs))
    return pd.DataFrame(lines, columns=COLUMNS)


def _paper_shape(table: Table, cells: pd.DataFrame, seeds: int) -> tuple[pd.DataFrame, list[str]]:
    """A line per row, with our columns and the paper's for each corpus; and the headings that those columns share."""
    shown, blocks, columns = cells[cells["split"] == table.split], [], dict[str, dict[str, str]]()
    heading = AXES[table.columns][2] if isinstance(table.columns, str) else "{}"
    for (corpus, column), part in shown.groupby(["corpus", "column"], sort=False):
        blocks.append(name := f"{CORPORA[corpus].title} {heading.format(column)}".strip())
        f1 = part[part["metric"] == "f1"].set_index("row")
        for metric, short in {"precision": "our P", "recall": "our R", "f1": "ours"}.items():
            if metric == "f1" or (metric in table.show and CORPORA[corpus].rule != "all"):  # where all three are equal
                lines = part[part["metric"] == metric].to_dict("records")
                columns[f"{name} {short}"] = {line["row"]: _entry(line, seeds) for line in lines}
        if "best" in table.show and (f1["seeds"] > 1).any():
            columns[f"{name} our best"] = f1["best"].dropna().map("{:.1f}".format).to_dict()
        if f1["paper"].notna().any():
            columns[f"{name} paper"] = f1["paper"].dropna().map(f"{{:.{table.digits}f}}".format).to_dict()
    corner = table.rows.partition("_")[0] if isinstance(table.rows, str) else ""
    return pd.DataFrame(columns, index=shown["row"].unique()).rename_axis(corner).reset_index(), blocks


def _entry(line: dict[Any, Any], seeds: int) -> str:
    if line["source"] == "quoted" and line["metric"] != "f1":  # its F1 stands in the paper's column
        return f"{line['paper']:.1f} (quoted)"
    if line["source"] != "measured":
        return line["source"]
    spread = f" ± {line['sd']:.1f}" if line["seeds"] > 1 else ""
    return f"{line['mean']:.1f}{spread}" + (f" ({line['seeds']} of {seeds} seeds)" if 1 < line["seeds"] < seeds else "")


def _note(table: Table, cells: Sequence[Cell], grids: Grids, *, quotes: bool) -> str:
    runs, store = [run for cell in cells for run in cell.runs], grids.store
    corpora, seeds = (dict.fromkeys(getattr(run.settings, key) for run in runs) for key in ("corpus", "seed"))
    records = list(filter(None, map(store.read, {run.name for run in runs})))
    precisions = sorted({record["hardware"]["precision"] for record in records})  # the hardware chooses it
    used = [(own["scores"], store.read(own["run"])) for record in records if (own := record["parent"])]
    rebuilt = sum(scores != recorded["scores"] for scores, recorded in used if recorded)
    parent = "Encoder K" if any(run.method.contrastive for run in runs) else "teacher"
    chosen = {(c.corpus, *item): None for c in cells if c.search for item in c.search[0].varied.items()}
    tuned = " and ".join(f"{key} {value} on {CORPORA[corpus].title}" for corpus, key, value in chosen)
    sentences = [
        ["SYNTHETIC DATA: these scores say nothing about the papers" * any(CORPORA[c].synthetic for c in corpora)],
        [
            "No encoder layer trains, so the model is far smaller than the paper's"
            * any(run.settings.frozen_encoder for run in runs),
            "PLM+BiLSTM has no BiLSTM here"
            * any(cell.row == "PLM+BiLSTM" and cell.runs[0].settings.head == "mean" for cell in cells),
        ],
        [
            ("Dev F1 in percent" if table.split == "dev" else "Test F1 in percent at the best epoch on dev")
            + (", as mean ± sd over seeds " if len(seeds) > 1 else ", with seed ")
            + ", ".join(map(str, seeds))
            + " (a score without ± has one seed)" * (len(seeds) > 1),
            "the paper's scores are quoted" * (quotes and not grids.profile.synthetic),
        ],
        [
            "The encoder is "
            + ", ".join(dict.fromkeys(run.settings.encoder for run in runs))
            + f" in {' or '.join(precisions)}" * bool(precisions),
            "the scoring rule is " + " and ".join(f"'{CORPORA[c].rule}' on {CORPORA[c].title}" for c in corpora),
            f"dev chose {tuned}" * bool(tuned),
        ],
        [
            f'The table "{departures.TITLE}" lists the departures',
            f"in {rebuilt} of these {len(records)} runs, the {parent} was trained again on other hardware"
            * bool(rebuilt),
        ],
        [table.note.rstrip(".")],
    ]
    return " ".join(f"{sentence}." for parts in sentences if (sentence := "; ".join(filter(None, parts))))


def departures_table(grids: Grids, root: Path, stem: Path) -> str:
    """Of the runs in all the declared tables that rebuild one of a paper's."""
    names = set(read_published(root)["table"])
    cells = [cell for cell in grids.cells() if cell.table in names]
    frame = departures.departures(cells, Profile(read_profile(root, "paper").layers("params/paper.yml")))
    return save_table(frame, frame, departures.TITLE, departures.NOTE, stem)
