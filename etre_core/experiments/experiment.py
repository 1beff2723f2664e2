"""What a notebook holds in its hand: it asks for runs, and saves tables and figures."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import DisplayHandle, Markdown, display
from matplotlib.figure import Figure

from etre_core.data.corpora.catalog import CORPORA
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments import execution
from etre_core.experiments.batch.jobs import Scheduler
from etre_core.experiments.blocks import runs_of
from etre_core.experiments.declarations import Declared, saying_to_save
from etre_core.experiments.designs import Designs
from etre_core.experiments.display import OWN_TEXTS, use_house_style
from etre_core.experiments.grids import Grids
from etre_core.experiments.parameters import Parameters, from_namespace, parse_parameters, read_profile
from etre_core.experiments.profiles import Profile
from etre_core.experiments.reports.contrasts import contrast_table
from etre_core.experiments.reports.output import as_markdown, save_figure, save_table
from etre_core.experiments.reports.score_tables import ScoreTable, departures_table, read_published, score_table
from etre_core.experiments.results import Result, ensemble, system_of
from etre_core.experiments.runs import Run, described, name_of
from etre_core.experiments.store import Store, differing
from etre_core.experiments.studies.benchmark import benchmarks
from etre_core.experiments.studies.timelines import Text, documents_from, timeline_records
from etre_core.methods.registry import named_by_user
from etre_core.samplers import Sampler, Weighting
from etre_core.settings import Settings
from etre_core.support.files import digest, file_name, find_root, with_home, write_text
from etre_core.support.progress import say
from etre_core.training import Trained

__all__ = ["Experiment"]


class Experiment:
    """`Experiment(profile="cpu", epochs=2)` takes the same parameters as a notebook."""

    def __init__(self, *_sources: tuple[str, Parameters], **parameters: Any) -> None:
        """`_sources` are the runner's parameters, each with the name of its place. The last goes on top."""
        sources = [*_sources, ("parameters", parse_parameters(parameters, "parameters"))]

        def latest(key: str, default: Any) -> Any:
            return next((getattr(p, key) for _, p in reversed(sources) if getattr(p, key) is not None), default)

        self.root, self.name = find_root(), str(latest("profile", "demo"))
        base = read_profile(self.root, self.name)
        layers = base.layers(f"params/{self.name}.yml")
        self.overrides = [layer for place, source in sources for layer in source.layers(place)]
        self.profile = Profile([*layers, *self.overrides])
        self.trains: bool = latest("train", base.train is not False)
        self.notebooks: list[str] | None = latest("notebooks", base.notebooks)
        self.store = Store(self.root / with_home(latest("results", base.results or f"results/{self.name}")))
        self.store.check_folder()
        self.corpora: list[str] = list(self.profile.plan.corpus)
        self.plan: dict[str, Any] = self.profile.plan.model_dump()  # the settings that shape the grids
        self.synthetic: bool = self.profile.synthetic
        self._departures = self.profile.departures(Profile(layers))
        self._namespace: Mapping[str, Any] = {}
        self._departures_saved: set[Path] = set()
        self._answer: DisplayHandle | None = None
        with saying_to_save():
            self._declared = Declared.read(self.root)
            self.grids.check(self.profile.plan.cells, "cells", strict=True)

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> "Experiment":
        """Read a notebook's parameters from its `globals()`, and move to the project's root, where paths start."""
        os.chdir(find_root())
        use_house_style()
        experiment = cls(**from_namespace(namespace))
        experiment._namespace = namespace
        return experiment

    @property
    def grids(self) -> Grids:
        """With the notebook's `TABLES` as they are now, saved or not."""
        live, declared = self._namespace.get("TABLES"), self._declared
        if isinstance(live, dict) and any(
            isinstance(t, dict) and t.keys() & {"rows", "columns"} for t in live.values()
        ):
            declared = declared.with_tables(live, "TABLES")
        if isinstance(live := self._namespace.get("DESIGNS"), dict) and any(
            isinstance(design, dict) and "arms" in design for design in live.values()
        ):
            declared = declared.with_designs(live, "DESIGNS")
        return Grids(self.profile, self.store, declared, self.trains)

    @property
    def designs(self) -> Designs:
        return Designs(self.grids, self.root, self.overrides)

    @property
    def folder(self) -> Path:
        """Where tables and figures go. A departure from the profile shares its runs, but leaves its tables alone."""
        departures = self._departures | {f"table {name}": edit for name, edit in self.grids.declared.edited().items()}
        return self.store.folder / "trials" / digest(departures)[:8] if departures else self.store.folder

    def settings(self, **changes: Any) -> Settings:
        """The profile's settings for one run, with these changes. `paper` says whose settings they start from."""
        return self._run(**changes).settings

    def run(
        self,
        *,
        select: Sampler | None = None,
        weigh: Weighting | None = None,
        fit: Callable[..., Trained] | None = None,
        cell: str | None = None,
        keep: bool = False,
        **changes: Any,
    ) -> Result | None:
        """One run, from the store or by training. None if the store lacks it and `train` is false.

        `changes` are settings, `paper`, and code of one's own: `model`, `head` and `loss` for the baseline, `select`
        and `weigh` for UAST, or `fit(task, settings)` for a whole method. `options` go to `fit` or `loss`. Such a run
        is stored only with a `name` and a `version`; raise the version whenever the code changes. `keep` caches the
        weights. With `cell`, as table/corpus/row/column, it is trained only if the profile's `cells` match.
        """
        return self._obtain([self._run(select=select, weigh=weigh, fit=fit, **changes)], cell, keep)[0]

    def sweep(self, *, cell: str | None = None, keep: bool = False, **changes: Any) -> pd.DataFrame:
        """`run` for every combination of the values that are lists, in `options` too, and for the profile's seeds."""
        options = dict(changes.pop("options", None) or {})
        given = changes | options | {"seed": changes.get("seed", self.profile.plan.seeds)}
        swept = {key: values for key, values in given.items() if isinstance(values, list | range)}
        points, runs = [dict(zip(swept, values, strict=True)) for values in product(*swept.values())], []
        has_code = any(callable(value) for point in points for value in point.values())
        for point in points:
            arguments = changes | {key: value for key, value in point.items() if key not in options}
            arguments["options"] = {key: point.get(key, value) for key, value in options.items()}
            library = has_code and not any(map(callable, arguments.values()))  # as in head=["mean", MyHead]
            runs.append(self._run(**arguments | dict.fromkeys(["name", "version", "options"] * library)))
        names = [run.name if run.storable else id(run) for run in runs]
        for key, values in swept.items():
            first = {name for name, point in zip(names, points, strict=True) if point[key] == values[0]}
            if not values or (points and len(values) > 1 and first == set(names)):
                raise InputError(
                    f"sweep: {key} needs values that give different runs of this method, got {values!r:.60}"
                )
        frame = pd.DataFrame(
            {key: name_of(value) if callable(value) else value for key, value in point.items()}
            | {"seed": run.settings.seed}
            | {f"{split}_f1": result.f1(split) if result else float("nan") for split in ("dev", "test")}
            | {"run": run.name, "result": result}
            for point, run, result in zip(points, runs, self._obtain(runs, cell, keep), strict=True)
        )
        frame.attrs["settings"] = list(swept)  # which `save_table` must not round
        return frame

    def ensemble(self, members: Sequence[Result]) -> Result | None:
        """The members' majority vote, with a record of its own. None if the store lacks it and `train` is false."""
        return ensemble(members, self.store, may_score=self.trains)

    def train(self, *patterns: str) -> None:
        """Train what the store lacks, unless `train` is false.

        A pattern is table/corpus/row/column for cells, or design/corpus/fold/seed for blocks.
        """
        grids, scheduler = self.grids, Scheduler(self.store)
        grids.check(patterns, "train")
        if self.trains:
            blocks = self.designs.missing(patterns)
            execution.check_runs([*self.store.missing(grids.planned(patterns)), *runs_of(blocks)])
            scheduler.fill(grids, patterns)
            scheduler.train(blocks)
            scheduler.raise_failures()

    def grid(self, *patterns: str) -> pd.DataFrame:
        """A line for each run of the matching cells, with the settings that differ. `result` is None if not run."""
        self.grids.check(patterns, "grid")
        runs = [(cell, run) for cell in self.grids.cells(patterns) for run in cell.runs]
        self.store.explain([run for _, run in runs], training=False)
        lines = [(*cell.parts, run.settings.seed, run.name, self._stored(run)) for cell, run in runs]
        frame = pd.DataFrame(lines, columns=["table", "corpus", "row", "column", "seed", "run", "result"])
        frame["status"] = ["done" if result else "not run" for result in frame["result"]]
        varied = differing([described(run.settings) for _, run in runs]).drop(columns="seed", errors="ignore")
        (frame := frame.join(varied)).attrs["settings"] = list(varied)
        return frame

    def finished(self, *patterns: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each corpus with the finished lines of its `grid`. A corpus that has none is reported as not run."""
        grid = self.grid(*patterns)
        for corpus in (corpus for corpus in self.corpora if corpus in set(grid["corpus"])):
            done = grid[(grid["corpus"] == corpus) & (grid["status"] == "done")]
            if done.empty:
                say(f"{CORPORA[corpus].title}: not run")
            else:
                yield corpus, done

    def blocks(self, *designs: str) -> pd.DataFrame:
        """A line for each run of these designs. `result` is None unless the run's whole block is stored."""
        lines = []
        for block in self.designs.blocks(designs):
            whole, place = block.whole(self.store), (*block.parts[:3], block.seed, block.scored)
            lines += [(*place, arm, run.name, self._stored(run) if whole else None) for arm, run in block.arms.items()]
        return pd.DataFrame(lines, columns=["design", "corpus", "fold", "seed", "scored", "arm", "run", "result"])

    def contrasts(self) -> pd.DataFrame:
        """A line for each contrast of the declared designs, with its gap, interval and verdict."""
        designs = self.grids.declared.designs
        return contrast_table(designs, self.blocks(*designs), read_published(self.root))

    def table(self, name: str) -> ScoreTable:
        """Build a declared table from the store, and save it."""
        if name not in (known := self.grids.declared.tables):
            raise InputError(
                f"unknown table {name!r}{did_you_mean(name, known) or '; choose from ' + ', '.join(known)}"
            )
        if self.folder not in self._departures_saved:  # its note points to them
            self.departures()
        return score_table(name, self.grids, self.root, self._output("tables", name))

    def departures(self) -> Markdown:
        """Save and show how the runs of the papers' tables differ from the papers' own."""
        self._departures_saved.add(self.folder)
        return Markdown(departures_table(self.grids, self.root, self._output("tables", "departures")))

    def answer(self, *paragraphs: str) -> None:
        """Show a notebook's answer where this was first called. That call, near the top, gives no paragraph."""
        warning = "**All of this is synthetic data.**" * self.synthetic
        parts = [warning, *(paragraphs or ["*The answer appears here when the last cell has run.*"])]
        about = f"*{as_markdown(self._about())}. [The glossary](../docs/glossary.md) explains the terms.*"
        shown = Markdown("\n\n".join(filter(None, [*parts, about])))
        if self._answer is None:
            self._answer = display(shown, display_id=True, metadata={"answer": True})
        else:
            self._answer.update(shown, metadata={"answer": True})

    def benchmarks(self) -> dict[str, dict[str, Any]]:
        """The speed records by corpus, and `scaling`. What the store lacks is measured, unless `train` is false."""
        return benchmarks(self.grids)

    def timelines(self, texts: Text | Sequence[Text]) -> dict[str, dict[str, Any] | None]:
        """The records of `news`: the timelines of these `texts`, its `scores`, and its time at two `lengths`.

        A text is a string, or a dictionary with `text` and, say, `id` and `date`. One's own texts make a trial.
        """
        texts = [texts] if isinstance(texts, str | Mapping) else texts
        documents = documents_from(texts)
        return timeline_records(self.grids, documents, self._store_for(texts))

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
        note = f"{note} This profile runs on SYNTHETIC data.".strip() if self.synthetic else note
        shown = frame if shown is None else shown
        shown = shown.replace({"corpus": {corpus: CORPORA[corpus].title for corpus in self.grids.corpora()}})
        stem, exact = self._output("tables", name), frame.attrs.get("settings", ())
        if "run" in frame and "result" in frame:  # as `grid` and `sweep` give them
            frame, shown = (part.drop(columns="result", errors="ignore") for part in (frame, shown))
        return Markdown(save_table(frame, shown, title, note, stem, best=best, exact=exact))

    def save_figure(self, name: str, figure: Figure, title: str, results: Iterable[Result] = ()) -> None:
        """Save a figure. Its title gets a second line that names the data, encoder and seeds of `results`."""
        records = {result.name: result.record for result in results}.values()
        settings = [record["settings"] for record in records]
        facts = [CORPORA[s["corpus"]].title for s in settings] + [s["encoder"] for s in settings]
        if seeds := sorted(set(Counter(map(system_of, records)).values())):
            facts.append(" or ".join(map(str, seeds)) + " seed" + "s" * (seeds[-1] > 1))
        figure.suptitle(f"{title}\n{', '.join(dict.fromkeys(facts))}".strip(), parse_math=False)  # a $ stays a $
        figure.set_label(figure.get_suptitle().replace("\n", ". ") + f" [figures/{file_name(name)}.png]")
        save_figure(figure, self._output("figures", name))

    def __repr__(self) -> str:
        return f"{self._about()}; {'trains what the store lacks' if self.trains else 'shows stored runs only'}"

    def _about(self) -> str:
        data = ", ".join(CORPORA[corpus].title for corpus in self.corpora)
        trial = f" (a trial, rendered into trials/{self.folder.name})" if self.folder != self.store.folder else ""
        return f"Profile {self.name}{trial}: {data}; up to {len(self.profile.plan.seeds)} seed(s) in a table"

    def _output(self, kind: str, name: str) -> Path:
        """Where a table or a figure goes, without its extension."""
        self.store.claim_folder()
        return self.folder / kind / file_name(name)

    def _store_for(self, texts: Sequence[object]) -> Store | None:
        """Where the results of one's own texts go. None for the texts that the notebook came with."""
        self._departures.pop("texts", None)
        if ("texts", digest(texts)) in self._declared.pins:
            return None
        self._departures["texts"] = digest(texts)
        write_text(self.folder / ".gitignore", "*\n")
        say(OWN_TEXTS + self.folder.name)
        return Store(self.folder)

    def _run(self, **changes: Any) -> Run:
        run = self.profile.run("settings", **changes)
        if changes.get("paper") is None and run.method.paper is None and changes.get("head") == "bilstm":
            ours, plain = (
                described(run.settings),
                self.settings(**changes | {"paper": "tempacl"}).model_dump(mode="json"),
            )
            if moved := [f"{key} {value} (not {plain[key]})" for key, value in ours.items() if value != plain[key]]:
                advice = 'Add paper="uast" to say so, or paper="tempacl" to change the head alone'
                self.store.say_once(f'head="bilstm" also takes the settings of UAST: {", ".join(moved)}. {advice}.')
        return run

    def _obtain(self, runs: Sequence[Run], cell: str | None, keep: bool) -> list[Result | None]:
        table, _, row, column, *_ = (*(cell or "").split("/"), "", "", "")
        if any(named_by_user(run.settings.method) and not run.custom for run in runs):
            raise InputError("the method own and a fit, model, head or loss of one's own go together")
        wants = partial(self.grids.wants, table, row=row, column=column)
        wanted = [run for run in runs if self.trains and (cell is None or wants(run.settings.corpus))]
        self.store.explain([run for run in runs if run not in wanted], training=False)
        self.store.explain(missing := self.store.missing(wanted), training=True)
        execution.check_runs(missing)
        for run in (run for run in missing if run.storable):
            say(run.name)
            execution.ensure(run, self.store, keep=keep)
        return [self._stored(run) if run.storable or run not in wanted else self._unstored(run) for run in runs]

    def _stored(self, run: Run) -> Result | None:
        if (record := self.store.read(run.name)) is None:
            return None
        if run.custom and record.get("code", run.custom.code) != run.custom.code:
            changed = f"The code of {run.custom.name!r} has changed since its stored runs were trained."
            self.store.say_once(f"{changed} Raise its version to train them again.")
        return Result(record, partial(execution.model_of, run))

    def _unstored(self, run: Run) -> Result:
        say(f"{run.name}, which is not stored without a name and a version")
        return Result(execution.execute(run)[0], partial(execution.model_of, run, execution.latest[run.name]))
