"""What a notebook holds in its hand: it asks for runs, and saves tables and figures."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Markdown
from matplotlib.figure import Figure

from etre_core.data.corpora import CORPORA
from etre_core.errors import InputError
from etre_core.experiments.batch.jobs import Scheduler
from etre_core.experiments.display import use_house_style
from etre_core.experiments.ensembles import ensemble
from etre_core.experiments.execution import ensure, execute, model_of, restore
from etre_core.experiments.notes import table_note
from etre_core.experiments.parameters import find_root, from_namespace, parse_parameters, profile_path, read_parameters
from etre_core.experiments.profiles import Profile
from etre_core.experiments.results import Result
from etre_core.experiments.runs import Custom, Run
from etre_core.experiments.studies.benchmark import benchmarks
from etre_core.experiments.studies.showcase import Showcase
from etre_core.experiments.tables import TITLES, ScoreTable, paper_shape, score_cells
from etre_core.experiments.workspace import Workspace
from etre_core.samplers import Sampler, Weighting
from etre_core.settings import Settings
from etre_core.support import output
from etre_core.support.files import digest, file_name
from etre_core.support.progress import say
from etre_core.training import Trained

__all__ = ["Experiment"]


class Experiment:
    """`Experiment(profile="cpu", epochs=2)` takes the same parameters as a notebook."""

    def __init__(self, **parameters: Any) -> None:
        self._space = Workspace(find_root(), [("parameters", parse_parameters(parameters, "parameters"))])
        self.folder: Path = self._space.folder  # where tables and figures go
        self.corpora: list[str] = list(self._space.profile.plan.corpus)
        self.plan: dict[str, Any] = self._space.profile.plan.model_dump()  # the settings that shape the grids
        self.synthetic: bool = self._space.profile.synthetic

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> "Experiment":
        """Read a notebook's parameters from its `globals()`, and move to the project's root, where paths start."""
        os.chdir(find_root())
        use_house_style()
        return cls(**from_namespace(namespace))

    def settings(self, **changes: Any) -> Settings:
        """The profile's settings for one run, with these changes."""
        return self._space.profile.settings(**changes)

    def run(
        self,
        *,
        select: Sampler | None = None,
        weigh: Weighting | None = None,
        fit: Callable[..., Trained] | None = None,
        options: Mapping[str, Any] | None = None,
        name: str | None = None,
        version: int | None = None,
        cell: str | None = None,
        **changes: Any,
    ) -> Result | None:
        """One run, from the store or by training. None if the store lacks it and `train` is false.

        `select` and `weigh` put functions of one's own into UAST. `fit(task, settings, **options)` is a whole method
        of one's own. Such a run is stored only with a `name` and a `version`; raise the version whenever the
        functions change. With `cell`, as table/corpus/row/column, it is trained only if the profile's `cells` match.
        """
        custom = Custom(select, weigh, name, version, fit, dict(options or {})) if select or weigh or fit else None
        if custom:
            changes.setdefault("method", "own" if fit else "uast")
        run = Run(self.settings(**changes), custom)
        if (select or weigh) and run.settings.method != "uast":
            raise InputError(f"select and weigh belong to the method uast, not to {run.settings.method}")
        if bool(fit) != (run.settings.method == "own") or (options and not fit):
            raise InputError("fit, its options and the method own go together")
        if (name is None) != (version is None) or (name is not None and not custom):
            raise InputError("name and version go together, and label a run that has its own select, weigh or fit")
        if not self._space.trains or (cell is not None and not self._space.wants(cell)):
            self._explain_absent([run])
            return self._stored(run)
        self._space.check([run])
        missing = self._space.missing([run])
        self._space.explain(missing, training=True)
        for needed in missing:
            say(needed.name)
            if needed.storable:
                ensure(needed, self._space.store)
        if run.storable:
            return self._stored(run)
        record, weights = execute(run)
        return Result(record, lambda: model_of(run) if fit else restore(run.settings, tuple(record["labels"]), weights))

    def ensemble(self, members: Sequence[Result]) -> Result | None:
        """The members' majority vote, with a record of its own. None if the store lacks it and `train` is false."""
        return ensemble(members, self._space.store, may_score=self._space.trains)

    def train(self, *patterns: str) -> None:
        """Train what the store lacks of the cells that match table/corpus/row/column, unless `train` is false."""
        self._space.check(self._space.planned(patterns))
        scheduler = Scheduler(self._space.store)
        self._space.train(patterns, scheduler)
        scheduler.raise_failures()

    def grid(self, *patterns: str) -> pd.DataFrame:
        """A line for each run of the matching cells. Its `result` is None if the store lacks it."""
        cells = self._space.cells(patterns)
        self._explain_absent(run for cell in cells for run in cell.runs)
        lines = [
            (cell.table, cell.corpus, cell.row, cell.column, run.settings.seed, run.name, self._stored(run))
            for cell in cells
            for run in cell.runs
        ]
        frame = pd.DataFrame(lines, columns=["table", "corpus", "row", "column", "seed", "run", "result"])
        return frame.assign(status=["done" if result else "not run" for result in frame["result"]])

    def finished(self, *patterns: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each corpus with the finished lines of its `grid`. A corpus that has none is reported as not run."""
        grid = self.grid(*patterns)
        for corpus in (corpus for corpus in self.corpora if corpus in set(grid["corpus"])):
            done = grid[(grid["corpus"] == corpus) & (grid["status"] == "done")]
            if done.empty:
                say(f"{CORPORA[corpus].title}: not run")
            else:
                yield corpus, done

    def table(self, name: str) -> ScoreTable:
        """Build a score table from the store, and save it."""
        space = self._space
        if name not in TITLES:
            raise InputError(f"unknown table {name!r}; choose from {', '.join(TITLES)}")
        cells = space.cells([name])
        self._explain_absent(run for cell in cells for run in cell.runs)
        published = pd.read_csv(space.root / "params/published.csv", keep_default_na=False)
        data = score_cells(name, cells, space.store, published)
        paper = Profile(read_parameters(profile_path(space.root, "paper")).layers("params/paper.yml"))
        shown = paper_shape(name, data, len(space.profile.plan.seeds))
        note = table_note(cells, space.store, space.profile, paper)
        return ScoreTable(data, output.save_table(data, shown, TITLES[name], note, self.folder / "tables" / name))

    def benchmarks(self) -> dict[str, dict[str, Any]]:
        """The speed records by corpus, and `scaling`. What the store lacks is measured, unless `train` is false."""
        return benchmarks(self._space)

    def predictions(self, texts: Sequence[str]) -> dict[str, Any] | None:
        """What the profile's saved model makes of these texts, with its `card`. Stored, so keep corpus text out."""
        return Showcase(self._space).predictions(texts)

    def save_table(
        self, name: str, frame: pd.DataFrame, title: str, note: str = "", shown: pd.DataFrame | None = None
    ) -> Markdown:
        """Save a notebook's own table, and show it. `shown` is another shape of it, for all but the CSV."""
        note = f"{note} This profile runs on SYNTHETIC data.".strip() if self.synthetic else note
        shown = frame if shown is None else shown
        shown = shown.replace({"corpus": {corpus: CORPORA[corpus].title for corpus in self.corpora}})
        return Markdown(output.save_table(frame, shown, title, note, self.folder / "tables" / file_name(name)))

    def save_figure(self, name: str, figure: Figure, title: str, results: Iterable[Result] = ()) -> None:
        """Save a figure. Its title gets a second line that names the data, encoder and seeds of `results`."""
        records = {result.name: result.record for result in results}.values()
        settings = [record["settings"] for record in records]
        facts = [CORPORA[s["corpus"]].title for s in settings] + [s["encoder"] for s in settings]
        systems = Counter(  # Settings fills in the defaults that an older record lacks
            digest([Settings(**record["settings"]).model_dump_json(exclude={"seed"}), record.get("custom")])
            for record in records
        )
        if seeds := sorted(set(systems.values())):
            facts.append(" or ".join(map(str, seeds)) + " seed" + "s" * (seeds[-1] > 1))
        figure.suptitle(f"{title}\n{', '.join(dict.fromkeys(facts))}".strip(), parse_math=False)  # a $ stays a $
        output.save_figure(figure, self.folder / "figures" / file_name(name))

    def __repr__(self) -> str:
        space, data = self._space, ", ".join(CORPORA[corpus].title for corpus in self.corpora)
        trial = f" (a trial, rendered into trials/{self.folder.name})" if space.is_trial else ""
        training = "trains what the store lacks" if space.trains else "shows stored runs only"
        return f"Profile {space.name}{trial}: {data}; seeds {space.profile.plan.seeds}; {training}"

    def _explain_absent(self, runs: Iterable[Run]) -> None:
        self._space.explain([run for run in runs if not self._space.store.path(run.name).exists()], training=False)

    def _stored(self, run: Run) -> Result | None:
        record = self._space.store.read(run.name)
        return Result(record, lambda: model_of(run)) if record else None
