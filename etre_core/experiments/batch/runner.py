"""`etre run`: check everything, train the runs that the notebooks need, then execute them with papermill.

Training happens here and not in the kernel, so that its progress reaches the terminal and not the saved notebook.
"""

import contextlib
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from etre_core.data.corpora import CORPORA, load_corpus
from etre_core.errors import InputError
from etre_core.experiments.batch.jobs import ProcessJob, Scheduler, SlurmJob, slurm_executor
from etre_core.experiments.batch.rendering import execute, render
from etre_core.experiments.grids import NOTEBOOKS
from etre_core.experiments.parameters import Parameters, find_root, from_assignments, read_parameters
from etre_core.experiments.runs import Run
from etre_core.experiments.studies.benchmark import benchmarks
from etre_core.experiments.studies.showcase import Showcase
from etre_core.experiments.workspace import Workspace
from etre_core.support.progress import say

__all__: list[str] = []

NEEDS_CORPORA = "01_data"  # every other notebook renders from the records alone


def run_notebooks(
    params: Path,
    *,
    only: Sequence[str],
    assignments: Sequence[str],
    results: Path | None,
    train: bool,
    dry_run: bool,
    jobs: int | None,
    slurm: bool,
) -> None:
    from_file, root = read_parameters(params), find_root(params)
    flags = Parameters(results=str(results.resolve()) if results else None, train=None if train else False)
    sources = [(str(params), from_file), ("--set", from_assignments(assignments)), ("flags", flags)]
    if (
        params.resolve().parent == root / "params"
        and params.suffix == ".yml"
        and from_file.profile in (None, params.stem)
    ):
        sources[0] = (str(params), Parameters(profile=params.stem))  # the file is the profile itself

    with contextlib.chdir(root):
        space = Workspace(root, sources)
        notebooks = _find_notebooks(root, only or space.notebooks)
        patterns = [pattern for notebook in notebooks for pattern in NOTEBOOKS.get(notebook.stem, [])]
        missing = space.missing(space.planned(patterns))  # refuses a damaged record that is needed
        space.store.name_strays()
        space.explain(missing, training=space.trains)
        if dry_run:
            _list_runs(space, patterns)
            return
        scheduler = _scheduler(space, jobs, slurm)
        space.check(space.planned(patterns))
        notebooks = [
            path for path in notebooks if path.stem != NEEDS_CORPORA or _has_corpora(space, len(notebooks) == 1)
        ]
        space.store.write_index()
        space.train(patterns, scheduler)
        for notebook in notebooks:
            if any(run.name in scheduler.failures for run in space.planned(NOTEBOOKS.get(notebook.stem, []))):
                say(f"{notebook.stem} is left as it is, because a run that it needs has failed")
                continue
            _prepare(notebook, space)
            say(f"rendering {notebook.stem}")
            render(notebook, space)
        scheduler.raise_failures()
        say(f"{'This trial is' if space.is_trial else 'The results are'} in {space.folder}")


def _prepare(notebook: Path, space: Workspace) -> None:
    """The slow work that no grid lists. It comes first, so that the rendering holds no log."""
    if notebook.stem == "08_speed":
        benchmarks(space)  # now, when no job is training
    if notebook.stem == "09_beyond" and space.trains:
        execute(notebook, space, log=sys.stdout)  # its methods are defined in its own cells
    if notebook.stem == "10_your_text":
        Showcase(space).prepare()


def _scheduler(space: Workspace, jobs: int | None, slurm: bool) -> Scheduler:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs: should be at least 1, got {jobs}")
    if slurm:
        start = partial(SlurmJob, executor=slurm_executor(space.profile.plan, space.store))
        return Scheduler(space.store, start, jobs or sys.maxsize)
    return (
        Scheduler(space.store, partial(ProcessJob, slots=jobs), jobs) if jobs and jobs > 1 else Scheduler(space.store)
    )


def _find_notebooks(root: Path, wanted: Sequence[str] | None) -> list[Path]:
    """By name or by number, in their own order."""
    known, chosen = sorted(root.glob("notebooks/[0-9]*.ipynb")), set()
    for name in (name for names in wanted or () for name in names.split(",")):
        matches = {path for path in known if Path(name).stem.zfill(2) in (path.stem, path.stem.partition("_")[0])}
        if not matches:
            raise InputError(f"unknown notebook {name!r}; choose from {', '.join(path.stem for path in known)}")
        chosen |= matches
    return sorted(chosen) if wanted else known


def _has_corpora(space: Workspace, required: bool) -> bool:
    try:
        for corpus in space.profile.plan.corpus:
            load_corpus(corpus)
            load_corpus(CORPORA[corpus].other if corpus in CORPORA else corpus)
    except InputError as error:
        if space.trains or required:
            raise
        say(f"{NEEDS_CORPORA} is left as it is, because it needs the corpora: {error}")
        return False
    return True


def _list_runs(space: Workspace, patterns: Sequence[str]) -> None:
    runs = space.planned(patterns)
    missing = {run.name for run in space.missing(runs)}
    addresses = {run.name: cell.address for cell in reversed(space.cells(patterns)) for run in cell.runs}
    for run in runs:
        status = "to do" if run.name in missing else "done"
        say(f"{status:<6} {run.name:<35} seed {run.settings.seed}  {addresses.get(run.name, '')}".rstrip())
    say(f"{len(runs) - len(missing)} done, {len(missing)} to do{_time_left(space, runs)}")


def _time_left(space: Workspace, runs: Sequence[Run]) -> str:
    """Each run to do takes as long as the finished ones of its method, corpus and kind of pool did on average."""

    def kind(run: Run) -> tuple[str, ...]:
        return run.settings.corpus, run.settings.method, run.settings.pool

    seconds: dict[tuple[str, ...], list[float]] = {}
    for run in runs:
        if record := space.store.read(run.name):
            seconds.setdefault(kind(run), []).append(record["seconds"])
    missing = space.missing(runs)
    known = [fmean(seconds[kind(run)]) for run in missing if kind(run) in seconds]
    if not known:
        return ""
    rest = f" for {len(known)} of them; the others are like no finished run" if len(known) < len(missing) else ""
    return f": about {sum(known) / 60:.0f} minutes in one job{rest}"
