"""A profile with its overrides, its store and its grids: what the notebooks and the runner both start from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from etre_core.errors import InputError
from etre_core.experiments.batch.jobs import Scheduler
from etre_core.experiments.checks import check_runs
from etre_core.experiments.grids import Cell, Grids
from etre_core.experiments.parameters import Parameters, profile_path, read_parameters
from etre_core.experiments.profiles import Profile
from etre_core.experiments.readings import earlier_readings, other_reading
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Store
from etre_core.support.files import digest

__all__: list[str] = []


class Workspace:
    def __init__(self, root: Path, sources: Sequence[tuple[str, Parameters]]) -> None:
        """`sources` are parameters, each with the name of its place. They go over the profile, the last on top."""

        def latest(key: str, default: Any) -> Any:
            return next((getattr(p, key) for _, p in reversed(sources) if getattr(p, key) is not None), default)

        self.root = root
        self.name: str = latest("profile", "demo")
        base = read_parameters(profile_path(root, self.name))
        base_layers = base.layers(f"params/{self.name}.yml")
        self.overrides = [layer for place, parameters in sources for layer in parameters.layers(place)]
        self.profile = Profile([*base_layers, *self.overrides])
        self.trains: bool = latest("train", base.train is not False)
        self.notebooks: list[str] | None = latest("notebooks", base.notebooks)
        self.store = Store(root / Path(latest("results", base.results or f"results/{self.name}")).expanduser())
        self.grids = Grids(self.profile, self.store)

        # A departure from the profile shares its runs, but leaves its tables alone.
        identity = self.profile.identity()
        self.is_trial = identity != Profile(base_layers).identity()
        self.folder = self.store.folder / "trials" / digest(identity)[:8] if self.is_trial else self.store.folder

        cells = self.grids.cells()
        for pattern in self.profile.plan.cells:
            # Notebook 09 checks its own patterns, since each of its cells depends on the scores before it.
            if pattern.split("/")[0] != "beyond" and not any(cell.matches([pattern]) for cell in cells):
                raise InputError(f"cells: {pattern!r} matches no cell; a pattern is table/corpus/row/column")

    def cells(self, patterns: Sequence[str]) -> list[Cell]:
        cells = [cell for cell in self.grids.cells() if cell.matches(patterns)]
        for name in dict.fromkeys(run.name for cell in cells for run in cell.search):
            self.store.read(name)  # refuses a damaged record, without which another beta might be chosen
        return cells

    def planned(self, patterns: Sequence[str]) -> list[Run]:
        """The runs that this profile trains for these cells, each once, and each after its parent."""
        return _with_parents([run for cell in self.cells(patterns) if self.grids.planned(cell) for run in cell.runs])

    def wants(self, address: str) -> bool:
        """Whether this profile trains the cell table/corpus/row/column, which need not be in its grids."""
        table, corpus, row, column, *_ = (*address.split("/"), "", "", "")
        return self.grids.planned(Cell(table, corpus, row, column, ()))

    def missing(self, runs: Sequence[Run]) -> list[Run]:
        return [run for run in _with_parents(runs) if not self.store.read(run.name)]

    def explain(self, missing: Sequence[Run], *, training: bool) -> None:
        """Say why runs on a user's corpus are missing although the store seems to have them."""
        for run, record in earlier_readings(missing, self.store):
            outcome = "is trained again" if training else "counts as not run until it is trained again"
            cause = other_reading(record["run"], run.settings.corpus)
            self.store.say_once(f"The record {cause}. It is kept, and the run {outcome}, as {run.name}.")

    def check(self, runs: Sequence[Run]) -> None:
        if self.trains:
            check_runs(self.missing(runs))

    def train(self, patterns: Sequence[str], scheduler: Scheduler) -> None:
        """Searches go first, because their outcome decides which runs the other cells hold."""
        if self.trains:
            searches = [pattern for pattern in patterns if pattern.startswith("tempacl_beta")]
            for part in (searches, patterns):
                missing = self.missing(self.planned(part))
                self.explain(missing, training=True)
                scheduler.train(missing)


def _with_parents(runs: Sequence[Run]) -> list[Run]:
    return list({needed.name: needed for run in runs for needed in (run.parent, run) if needed}.values())
