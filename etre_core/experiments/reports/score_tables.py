"""Score tables: a CSV line for each entry, the same numbers in the paper's shape, and the gaps between the rows."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Markdown, display

from etre_core.data import CORPORA
from etre_core.experiments.declarations import Table
from etre_core.experiments.reports.contrasts import gap_table
from etre_core.experiments.reports.notes import about_gaps, about_scores, table_note
from etre_core.experiments.reports.output import save_table
from etre_core.experiments.reports.published import borrowing_rows, quotes_for, read_published
from etre_core.experiments.results import Result
from etre_core.experiments.table_runs import USUAL
from etre_core.experiments.tables import Tables
from etre_core.intervals import Gap

__all__ = ["ScoreTable", "score_cells"]

COLUMNS = ["row", "corpus", "column", "split", "metric", "mean", "sd", "best", "seeds", "paper", "source", "runs"]
HEADINGS = {"precision": "our P", "recall": "our R"}
WIDEST = 7  # columns in Markdown, above which each corpus gets a table of its own


@dataclass(frozen=True, repr=False)
class ScoreTable:
    """Shows itself in a notebook, with its gaps below it. `cells` and `gaps` are what the two CSV files hold."""

    cells: pd.DataFrame
    markdown: str
    gaps: pd.DataFrame
    _gaps_markdown: str

    def _ipython_display_(self) -> None:
        display(*(Markdown(part) for part in (self.markdown, self._gaps_markdown) if part))

    def __repr__(self) -> str:
        return f"{self.markdown}\n{self._gaps_markdown}"

    def measured(self, split: str = "test") -> pd.DataFrame:
        """The F1 cells that have been run."""
        cells = self.cells
        return cells[(cells["source"] == "measured") & (cells["split"] == split) & (cells["metric"] == "f1")]

    def verdicts(self, row: str, over: str) -> str:
        """A Markdown list of one contrast's gaps, each with the paper's gap and its verdict."""
        lines = []
        for line in self.gaps[(self.gaps["row"] == row) & (self.gaps["over"] == over)].itertuples():
            ours = Gap(line.gap, line.low, line.high) if line.fewest_seeds > 1 else f"{line.gap:+z.1f}"
            verdict = f", where the paper has {line.paper:+.1f}: *{line.verdict}*" if line.verdict else ""
            lines.append(f"- {_place(line.corpus, line.column)}: {ours}{verdict}.")
        return "\n".join(lines) or "- Not run."

    def outcome(self, row: str, over: str) -> str:
        """One sentence that counts the cases in which a contrast's interval lies above zero, or below it."""
        gaps = self.gaps[(self.gaps["row"] == row) & (self.gaps["over"] == over) & (self.gaps["fewest_seeds"] > 1)]
        if gaps.empty:
            return "**Our runs have too few seeds to tell whether it helps.**"
        gains, losses = (gaps["low"] > 0).sum(), (gaps["high"] < 0).sum()
        gain = f"clearly helps in {gains} of {len(gaps)} cases" if gains else "gives no clear gain"
        loss = f", and clearly does harm in {losses} of {len(gaps)} cases" if losses else ""
        return f"**In our runs it {gain}{loss}.**"

    def gap_range(self, row: str, other: str) -> str:
        """One sentence on the gaps in test F1 between two rows, over all the corpora and columns that have run."""
        cells = self.measured().set_index(["corpus", "column"])
        first, second = (cells.loc[cells["row"] == name, ["mean", "paper"]] for name in (row, other))
        gaps = (first - second).dropna(subset="mean")
        if gaps.empty:
            return f"{row} against {other} has not been run."
        sentence = f"*{row}* minus *{other}* is **{_range(gaps['mean'])}** F1 points"
        theirs = _range(gaps["paper"])
        return f"{sentence}, where the paper has {theirs}." if theirs else f"{sentence}."

    def compare(self, row: str, *others: str) -> str:
        """A Markdown list of the gaps in test F1 between one row and others, wherever both have been run."""
        lines = []
        for (corpus, column), part in self.measured().groupby(["corpus", "column"], sort=False):
            cells, where = part.set_index("row"), _place(corpus, column)
            for other in others:
                if row in cells.index and other in cells.index:
                    gap = _gap_in_words(cells.loc[row], cells.loc[other])
                    lines.append(f"- {where}: {row} minus {other} is {gap}.")
        return "\n".join(lines) or f"- {row} against {', '.join(others)}: not run."


def _place(corpus: str, column: str) -> str:
    return f"{CORPORA[corpus].title} {column}".rstrip()


def _range(values: pd.Series) -> str:
    ends = values.agg(["min", "max"]).dropna()
    return " to ".join(dict.fromkeys(f"{end:+z.1f}" for end in ends))


def _gap_in_words(first: pd.Series, second: pd.Series) -> str:
    gap, claimed = first["mean"] - second["mean"], first["paper"] - second["paper"]
    words = f"**{gap:+z.1f}** points"
    if pd.notna(claimed):
        words += f" (the paper: {claimed:+.1f})"
    if min(first["seeds"], second["seeds"]) < 2:
        return f"{words}, with {first['seeds']} and {second['seeds']} seed(s)"
    spread = max(first["sd"], second["sd"])
    return f"{words}, {'more' if abs(gap) > spread else 'less'} than the seeds' sd of {spread:.1f}"


def score_table(name: str, tables: Tables, runs: pd.DataFrame, stem: Path) -> ScoreTable:
    """Build a declared table and its gaps, and save both. `runs` are its lines of `experiment.blocks`."""
    table, published = tables.declared.tables[name], read_published(tables.root)
    usual = runs[runs["fold"] == USUAL]
    has_folds_alone = usual.empty and not runs.empty
    shown_runs, split = (runs, "cv") if has_folds_alone else (usual, table.shown_split)
    entries = shown_runs.groupby(["arm", "corpus", "column"], sort=False)["result"]
    ours = score_cells({entry: list(results.dropna()) for entry, results in entries}, split)
    quoted = quotes_for(name, table, published)
    beside = quoted[~quoted["row"].isin(borrowing_rows(table))]
    ours = ours.drop(columns="paper").merge(beside.assign(split="test"), how="left")

    cited = published[(published["table"] == name) & (published["kind"] == "cited")]  # other people's systems
    rows = [f"{line.row}, {line.encoder}" if line.encoder else line.row for line in cited.itertuples()]
    cited = cited.assign(row=rows, split="test", seeds=0, source="quoted", runs="")
    cells = pd.concat([ours, cited] if rows else [ours], ignore_index=True).reindex(columns=COLUMNS)

    items = tables.runs([glob.escape(name)])
    repeated = any(item.repeated for item in items)
    seeds = 0 if repeated else len(tables.profile.plan.seeds)
    rules = {corpus: CORPORA[corpus].rule for corpus in cells["corpus"].unique()}
    rules |= {item.corpus: item.run.settings.rule for item in items if item.run.settings.rule}
    shown, groups = _paper_shape(table, cells[cells["split"] == split], seeds, rules)
    finished = {result.name for result in runs["result"].dropna()}
    scored = [item for item in items if item.run.name in finished] or items  # with no scores, the note gives the plan
    about = about_scores(scored, split, has_single_runs=(ours["seeds"] == 1).any())
    if cells["paper"].notna().any() and not tables.profile.synthetic:
        about.append("the paper's scores are quoted")
    note = table_note(table, items, tables, about)
    best = [column for column in shown if column.endswith(" ours")]
    parts = [CORPORA[corpus].title for corpus in cells["corpus"].unique()] if len(shown.columns) > WIDEST else []
    markdown = save_table(cells, shown, table.title, note, stem, best=best, blocks=groups, parts=parts)

    gaps, gaps_markdown = gap_table(table, runs, quoted, repeated=repeated), ""
    if len(gaps):
        note = table_note(table, items, tables, about_gaps(scored, set(gaps["interval"])))
        title, gaps_stem = f"{table.title} (gaps between rows)", stem.with_name(f"{stem.name}_gaps")
        gaps_markdown = save_table(gaps, _gaps_as_text(gaps), title, note, gaps_stem)
    return ScoreTable(cells, markdown, gaps, gaps_markdown)


def score_cells(cells: Mapping[tuple[str, str, str], Sequence[Result]], split: str = "test") -> pd.DataFrame:
    """A score table's CSV lines, from the results of each (row, corpus, column).

    With `split` dev, or cv for folds, they hold no test score, as befits a table for choosing.
    """
    tested = [("test", "precision"), ("test", "recall"), ("test", "f1"), ("dev", "f1")]
    lines = []
    for entry, results in cells.items():
        source, names = "measured" if results else "not run", " ".join(result.name for result in results)
        for part, metric in tested if split == "test" else [(split, "f1")]:
            stored_as = "dev" if part == "cv" else part
            values = pd.Series([result.record["scores"][stored_as][metric] for result in results], dtype=float)
            scores = values.mean(), values.std(), values.max(), len(values)
            lines.append((*entry, part, metric, *scores, float("nan"), source, names))
    return pd.DataFrame(lines, columns=COLUMNS)


def _gaps_as_text(gaps: pd.DataFrame) -> pd.DataFrame:
    shown = pd.DataFrame(
        {
            "contrast": f"{line.row} over {line.over}, {_place(line.corpus, line.column)}",
            "gap (95% interval)": str(Gap(line.gap, line.low, line.high)),
            "verdict": line.verdict,
            "paper (quoted)": "" if pd.isna(line.paper) else f"{line.paper:+.1f}",
            "interval": line.interval,
        }
        for line in gaps.itertuples()
    )
    return shown if gaps["paper"].notna().any() else shown.drop(columns=["verdict", "paper (quoted)"])


def _paper_shape(
    table: Table, cells: pd.DataFrame, seeds: int, rules: dict[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """A line per row, with our columns and the paper's for each corpus; and the headings that those columns share."""
    columns, groups = {}, []
    for (corpus, column), part in cells.groupby(["corpus", "column"], sort=False):
        heading = f"(beta {column})" if table.columns == "beta" else column
        group = f"{CORPORA[corpus].title} {heading}".strip()
        groups.append(group)
        columns[f"{group} ours"] = _entries(part, "f1", seeds)
        f1 = part[part["metric"] == "f1"].set_index("row")
        if "best" in table.show and (f1["seeds"] > 1).any():
            columns[f"{group} our best"] = {row: f"{best:.1f}" for row, best in f1["best"].dropna().items()}
        if f1["paper"].notna().any():
            columns[f"{group} paper"] = {row: f"{f:.{table.digits}f}" for row, f in f1["paper"].dropna().items()}
        for metric, short in HEADINGS.items():
            if metric in table.show and rules[corpus] != "all":  # under that rule both equal F1
                columns[f"{group} {short}"] = _entries(part, metric, seeds)
    corner = table.rows.partition("_")[0] if isinstance(table.rows, str) else ""
    return pd.DataFrame(columns, index=cells["row"].unique()).rename_axis(corner).reset_index(), groups


def _entries(cells: pd.DataFrame, metric: str, seeds: int) -> dict[str, str]:
    return {line["row"]: _entry(line, seeds) for line in cells[cells["metric"] == metric].to_dict("records")}


def _entry(line: dict[Any, Any], seeds: int) -> str:
    if line["source"] == "quoted" and line["metric"] != "f1":  # its F1 stands in the paper's column
        return f"{line['paper']:.1f} (quoted)"
    if line["source"] != "measured":
        return line["source"]
    if line["seeds"] == 1:
        return f"{line['mean']:.1f}"
    text = f"{line['mean']:.1f} ± {line['sd']:.1f}"
    return f"{text} ({line['seeds']} of {seeds} seeds)" if line["seeds"] < seeds else text
