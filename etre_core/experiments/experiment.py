"""Runs experiments for a notebook, and saves its tables and figures."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import DisplayHandle, Markdown, display
from matplotlib.figure import Figure

from etre_core.data import CORPORA
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments import execution
from etre_core.experiments.batch.jobs import Scheduler
from etre_core.experiments.declarations import UPGRADE, Declared
from etre_core.experiments.display import OWN_TEXTS, use_house_style
from etre_core.experiments.parameters import (
    Parameters,
    check_notebook_settings,
    from_namespace,
    load_profile,
    parse_parameters,
    read_profile,
)
from etre_core.experiments.reports.contrasts import contrast_table
from etre_core.experiments.reports.departures import departures_table
from etre_core.experiments.reports.figures import save_figure
from etre_core.experiments.reports.output import save_table
from etre_core.experiments.reports.published import read_published
from etre_core.experiments.reports.score_tables import ScoreTable, score_table
from etre_core.experiments.results import Result, ensemble
from etre_core.experiments.runs import Run, described
from etre_core.experiments.store import Store, differing
from etre_core.experiments.sweeps import sweep
from etre_core.experiments.table_runs import USUAL, TableRun
from etre_core.experiments.tables import Tables
from etre_core.methods.registry import named_by_user
from etre_core.settings import Settings
from etre_core.support.files import digest, file_name, find_root, with_home, write_text
from etre_core.support.markdown import as_markdown
from etre_core.support.progress import say

__all__ = ["Experiment"]

SAVE_IT = "This is the saved file, so save the notebook once you have fixed it"

Text = str | Mapping[str, Any]


class Experiment:
    """`Experiment(profile="cpu", epochs=2)` takes the same parameters as a notebook."""

    def __init__(self, *_sources: tuple[str, Parameters], **parameters: Any) -> None:
        """`_sources` are the runner's parameters, each with the name of its place. The last goes on top."""
        sources = [*_sources, ("parameters", parse_parameters(parameters, "parameters"))]
        given: dict[str, Any] = {}
        for _, source in sources:
            given |= source.model_dump(exclude_none=True)
        self.root = find_root()
        self.name: str = given.get("profile", "demo")
        given = read_profile(self.root, self.name).model_dump(exclude_none=True) | given
        self.trains: bool = given.get("train", True)
        self.notebooks: list[str] | None = given.get("notebooks")
        self.overrides = [layer for place, source in sources for layer in source.layers(place)]
        self.profile = load_profile(self.root, self.name, self.overrides)
        self.store = Store(self.root / with_home(given.get("results", f"results/{self.name}")))
        self.store.check_folder()

        self.corpora = list(self.profile.plan.corpus)
        self.plan = self.profile.plan.model_dump()  # the settings that shape the tables
        self.synthetic = self.profile.synthetic
        self._departures = self.profile.departures(load_profile(self.root, self.name))
        self._departures_saved: set[Path] = set()
        self._namespace: Mapping[str, Any] = {}
        self._answer: DisplayHandle | None = None
        try:
            self._declared = Declared.read(self.root)
            self.tables.runs([])  # this finds the mistakes in the tables' rows
            self.tables.check(self.profile.plan.cells, "cells", strict=True)
            laid_out = {cell.partition("/")[0] for layout in self.profile.plan.layouts for cell in layout.cells}
            self.tables.check(sorted(laid_out), "layouts")  # the rest of a pattern may suit some settings only
        except InputError as error:
            if not str(error).startswith("notebooks/"):
                raise
            # The mistake stays until the file changes, although its cell may look right by now.
            stop = "" if str(error).endswith("?") else "."
            raise InputError(f"{error}{stop} {SAVE_IT}") from None
        check_notebook_settings(self.profile.plan, self.root)

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> "Experiment":
        """Read a notebook's parameters from its `globals()`, and move to the project's root, where paths start."""
        os.chdir(find_root())
        use_house_style()
        experiment = cls(**from_namespace(namespace))
        experiment._namespace = namespace
        return experiment

    @property
    def tables(self) -> Tables:
        """The declared tables, with the notebook's `TABLES` as they are now, saved or not."""
        declared = self._declared
        if _declares(self._namespace.get("DESIGNS"), {"arms"}):
            raise InputError(f"DESIGNS are now declared in TABLES; {UPGRADE}")
        if _declares(self._namespace.get("TABLES"), {"rows", "columns", "arms"}):
            declared = declared.with_tables(self._namespace["TABLES"], "TABLES")
        departures = self._departures | {f"table {name}": edit for name, edit in declared.edited().items()}
        return Tables(declared, self.profile, self.overrides, departures, self.root, self.store, self.trains)

    @property
    def folder(self) -> Path:
        """Where tables and figures go. A departure from the profile shares its runs, but leaves its tables alone."""
        departures = self.tables.departures
        return self.store.folder / "trials" / digest(departures)[:8] if departures else self.store.folder

    # Single runs

    def settings(self, **changes: Any) -> Settings:
        """The profile's settings for one run, with these changes. `paper` says whose settings they start from."""
        return self.profile.run("settings", **changes).settings

    def rule(self, corpus: str) -> str:
        """The scoring rule of the profile's runs on a corpus."""
        return self.settings(corpus=corpus).rule or CORPORA[corpus].rule

    def run(self, *, cell: str | None = None, **changes: Any) -> Result | None:
        """One run, from the store or by training. None if the store lacks it and `train` is false.

        `changes` are settings, `paper`, and code of one's own: `model`, `head` and `loss` for the baseline, `select`
        and `weigh` for UAST, or `fit(task, settings)` for a whole method. `options` go to `fit` or `loss`. Such a run
        is stored only with a `name` and a `version`; raise the version whenever the code changes. `keep=True` caches
        the weights. With `cell`, as table/corpus/row/column, it is trained only if the profile's `cells` match.
        """
        run = self.profile.run("settings", **changes)
        return self._obtain([run], cell)[0]

    def sweep(self, *, cell: str | None = None, **changes: Any) -> pd.DataFrame:
        """`run` for every combination of the values that are lists, in `options` too, and for the profile's seeds."""
        return sweep(self.profile, changes, lambda runs: self._obtain(runs, cell))

    def ensemble(self, members: Sequence[Result]) -> Result | None:
        """The members' majority vote, with a record of its own. None if the store lacks it and `train` is false."""
        return ensemble(members, self.store, may_score=self.trains)

    # Declared tables

    def train(self, *patterns: str) -> None:
        """Train what the store lacks, unless `train` is false.

        A pattern is table/corpus/row/column. For a table with `repeats` it may also be table/corpus/fold/seed.
        """
        tables = self.tables
        tables.runs([])  # this finds the mistakes in the tables' rows
        tables.check(patterns, "train")
        tables.check(self.profile.plan.cells, "cells", strict=True)  # the kernel may have declared more tables by now
        if self.trains:
            execution.check_runs(run for block in tables.planned(patterns) for run in block.to_train(self.store))
            scheduler = Scheduler(self.store)
            scheduler.fill(tables, patterns)
            scheduler.raise_failures()

    def grid(self, *patterns: str) -> pd.DataFrame:
        """A line for each run of the matching entries, with the settings that differ. `result` is None if not run.

        As in its table, an entry that has the usual split shows that alone. `blocks` has its folds too.
        """
        self.tables.check(patterns, "grid")
        items = self.tables.runs(patterns)
        with_usual_split = {item.entry for item in items if item.fold == USUAL}
        items = [item for item in items if item.fold == USUAL or item.entry not in with_usual_split]
        lines = [
            (*item.entry, item.run.settings.seed, item.run.name, result, "done" if result else "not run")
            for item, result in zip(items, self._results(items), strict=True)
        ]
        frame = pd.DataFrame(lines, columns=["table", "corpus", "row", "column", "seed", "run", "result", "status"])
        varied = differing([described(item.run.settings) for item in items]).drop(columns="seed", errors="ignore")
        frame = frame.join(varied)
        frame.attrs["settings"] = list(varied)
        return frame

    def finished(self, *patterns: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each corpus with the finished lines of its `grid`. A corpus that has none is reported as not run."""
        grid = self.grid(*patterns)
        for corpus in self.corpora:
            lines = grid[grid["corpus"] == corpus]
            done = lines[lines["status"] == "done"]
            if len(done):
                yield corpus, done
            elif len(lines):
                say(f"{CORPORA[corpus].title}: not run")

    def blocks(self, *names: str) -> pd.DataFrame:
        """A line for each run of these tables, as `contrast` takes them. `design` is the table, and `arm` the row."""
        tables, items = self.tables, []
        known = tables.declared.tables
        for name in names:
            if name not in known:
                advice = did_you_mean(name, known) or f"; choose from {', '.join(known)}"
                raise InputError(f"unknown table {name!r}{advice}")
            items += tables.runs([glob.escape(name)])
        blocks = list(dict.fromkeys(item.block for item in items))
        items.sort(key=lambda item: blocks.index(item.block))
        lines = [
            (item.table, item.corpus, item.fold, item.seed, item.scored, item.row, item.column, item.run.name, result)
            for item, result in zip(items, self._results(items), strict=True)
        ]
        columns = ["design", "corpus", "fold", "seed", "scored", "arm", "column", "run", "result"]
        return pd.DataFrame(lines, columns=columns)

    def contrasts(self) -> pd.DataFrame:
        """A line for each contrast that a table names, with its gap, interval and verdict."""
        declared = self.tables.declared
        declared.refuse_outdated(*declared.notebooks)
        names = [name for name, table in declared.tables.items() if table.main or table.contrasts or table.tuning]
        return contrast_table(declared.tables, self.blocks(*names), read_published(self.root))

    def table(self, name: str) -> ScoreTable:
        """Build a declared table from the store, and save it."""
        runs = self.blocks(name)
        if self.folder not in self._departures_saved:  # its note points to them
            self.departures()
        return score_table(name, self.tables, runs, self._output("tables", name))

    def departures(self) -> Markdown:
        """Save and show how the runs of the papers' tables differ from the papers' own."""
        self._departures_saved.add(self.folder)
        return Markdown(departures_table(self.tables, self._output("tables", "departures")))

    # Measurements that are no runs

    def benchmarks(self) -> dict[str, dict[str, Any]]:
        """The speed records by corpus, and `scaling`. What the store lacks is measured, unless `train` is false."""
        from etre_core.experiments.studies.benchmark import benchmarks

        return benchmarks(self.tables)

    def timelines(self, texts: Text | Sequence[Text]) -> dict[str, dict[str, Any] | None]:
        """The records of `news`: the timelines of these `texts`, its `scores`, and its time at two `lengths`.

        A text is a string, or a dictionary with `text` and, say, `id` and `date`. One's own texts make a trial.
        """
        from etre_core.experiments.studies.timelines import documents_from, timeline_records

        texts = [texts] if isinstance(texts, str | Mapping) else texts
        documents = documents_from(texts)
        return timeline_records(self.tables, documents, self._store_for(texts))

    # A notebook's own output

    def answer(self, *paragraphs: str) -> None:
        """Show a notebook's answer where this was first called. That call, near the top, gives no paragraph."""
        parts = ["**All of this is synthetic data.**"] if self.synthetic else []
        parts += paragraphs or ["*The answer appears here when the last cell has run.*"]
        parts.append(f"*{as_markdown(self._about())}. [The glossary](../docs/glossary.md) explains the terms.*")
        shown = Markdown("\n\n".join(filter(None, parts)))
        if self._answer is None:
            self._answer = display(shown, display_id=True, metadata={"answer": True})
        else:
            self._answer.update(shown, metadata={"answer": True})

    def save_table(
        self,
        name: str,
        frame: pd.DataFrame,
        title: str,
        note: str = "",
        shown: pd.DataFrame | None = None,
        *,
        best: str | Sequence[str] = (),
    ) -> Markdown:
        """Save a notebook's own table, and show it. `shown` is another shape of it, for all but the CSV.

        In LaTeX, the highest value of each column in `best` is bold.
        """
        note = note or frame.attrs.get("note", "")
        if self.synthetic:
            note = f"{note} This profile runs on SYNTHETIC data.".strip()
        shown = frame if shown is None else shown
        shown = shown.replace({"corpus": {corpus: CORPORA[corpus].title for corpus in self.tables.corpora()}})
        if "run" in frame and "result" in frame:  # as `grid` and `sweep` give them
            frame, shown = frame.drop(columns="result"), shown.drop(columns="result", errors="ignore")
        return Markdown(save_table(frame, shown, title, note, self._output("tables", name), best=best))

    def save_figure(self, name: str, figure: Figure, title: str, results: Iterable[Result] = ()) -> None:
        """Save a figure. Its title gets a second line that names the data, encoder and seeds of `results`."""
        save_figure(figure, title, results, self._output("figures", name))

    def __repr__(self) -> str:
        return f"{self._about()}; {'trains what the store lacks' if self.trains else 'shows stored runs only'}"

    def _about(self) -> str:
        data = ", ".join(CORPORA[corpus].title for corpus in self.corpora)
        trial = f" (a trial, rendered into trials/{self.folder.name})" if self.folder != self.store.folder else ""
        return f"Profile {self.name}{trial}: {data}"

    def _output(self, kind: str, name: str) -> Path:
        """Where a table or a figure goes, without its extension."""
        self.store.claim_folder()
        return self.folder / kind / file_name(name)

    def _store_for(self, texts: Sequence[Text]) -> Store | None:
        """Where the results of one's own texts go. None for the texts that the notebook came with."""
        self._departures.pop("texts", None)
        if digest(texts) == self._declared.pins.get("texts"):
            return None
        self._departures["texts"] = digest(texts)
        write_text(self.folder / ".gitignore", "*\n")
        say(OWN_TEXTS + self.folder.name)
        return Store(self.folder)

    def _obtain(self, runs: Sequence[Run], cell: str | None) -> list[Result | None]:
        """From the store, or trained now as far as `train` and the profile's `cells` allow."""
        if any(named_by_user(run.settings.method) and not run.custom for run in runs):
            raise InputError("the method own and a fit, model, head or loss of one's own go together")
        wanted = list(runs) if self.trains else []
        if cell is not None:
            name, *rest = cell.split("/")  # a sweep may cover several corpora, so each run goes by its own
            wanted = [run for run in wanted if self.tables.wants(name, run.settings.corpus, *rest[1:3])]
        self.store.explain([run for run in runs if run not in wanted], training=False)
        missing = self.store.missing(wanted)
        self.store.explain(missing, training=True)
        execution.check_runs(missing)
        for run in missing:
            if run.storable:
                say(run.name)
                execution.ensure(run, self.store)
        return [self._unstored(run) if run in wanted and not run.storable else self._stored(run) for run in runs]

    def _results(self, items: Sequence[TableRun]) -> list[Result | None]:
        """None for a run that is not stored, or whose block is unfinished."""
        self.store.explain([item.run for item in items], training=False)
        unfinished = {key for key, block in self.tables.blocks(items).items() if block.is_unfinished(self.store)}
        return [None if item.block in unfinished else self._stored(item.run) for item in items]

    def _stored(self, run: Run) -> Result | None:
        record = self.store.read(run.name)
        if record is None:
            return None
        if run.custom and record.get("code", run.custom.code) != run.custom.code:
            changed = f"The code of {run.custom.name!r} has changed since its stored runs were trained."
            self.store.say_once(f"{changed} Raise its version to train them again.")
        return Result(record, run)

    def _unstored(self, run: Run) -> Result:
        say(f"{run.name}, which is not stored without a name and a version")
        record, _ = execution.execute(run)
        return Result(record, run, execution.latest[run.name])


def _declares(value: object, keys: set[str]) -> bool:
    """Whether a notebook's variable holds tables, and not something else of the same name."""
    return isinstance(value, dict) and any(isinstance(table, dict) and table.keys() & keys for table in value.values())
