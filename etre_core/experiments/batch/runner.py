"""`etre run`: check everything, train the runs that the notebooks need, then execute them with papermill.

Training happens here and not in the kernel, so that its progress reaches the terminal and not the saved notebook.
"""

import contextlib
import glob
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from etre_core.data.corpora.catalog import CORPORA, load_corpus
from etre_core.errors import InputError
from etre_core.experiments.batch.jobs import ProcessJob, Scheduler, SlurmJob, Work
from etre_core.experiments.batch.processes import start_fork_server
from etre_core.experiments.batch.rendering import check_renderings, render_all
from etre_core.experiments.batch.slurm import executor_for
from etre_core.experiments.blocks import Block, runs_of
from etre_core.experiments.execution import check_runs
from etre_core.experiments.experiment import Experiment
from etre_core.experiments.grids import Grids
from etre_core.experiments.parameters import Parameters, from_assignments, read_parameters
from etre_core.experiments.runs import Run
from etre_core.support.files import find_root
from etre_core.support.progress import say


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
    kernels: int = 1,
) -> None:
    if kernels < 1:
        raise InputError(f"--kernels: should be at least 1, got {kernels}")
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
        experiment = Experiment(*sources)
        grids, store = experiment.grids, experiment.store
        declared = {path: grids.declared.of(path) for path in _find_notebooks(root, only or experiment.notebooks)}
        for path, own in declared.items():  # the rest of a pattern may suit some profiles only
            grids.check([need.partition("/")[0] for need in own.NEEDS], f"notebooks/{path.name}, NEEDS", strict=True)
        needs = {path: [*map(glob.escape, own.TABLES), *own.NEEDS] for path, own in declared.items()}
        patterns = [pattern for own in needs.values() for pattern in own]
        missing = store.missing(grids.planned(patterns))  # refuses a damaged record that is needed
        blocks = {path: experiment.designs.missing([*map(glob.escape, own.DESIGNS)]) for path, own in declared.items()}
        unfinished = [block for own in blocks.values() for block in own]
        store.name_strays()
        store.explain(missing, training=grids.trains)
        if dry_run:
            _list_runs(grids, patterns, unfinished)
            return
        check_renderings(list(declared), experiment)
        scheduler = _scheduler(grids, jobs, slurm)
        if kernels > 1:
            start_fork_server()  # which imports while the runs are checked
        check_runs([*missing, *runs_of(unfinished)] if grids.trains else [])
        notebooks = [
            p for p, own in declared.items() if not own.NEEDS_CORPORA or _has_corpora(p, grids, len(needs) == 1)
        ]
        store.write_index()
        if grids.trains:
            scheduler.fill(grids, patterns)
            scheduler.train(unfinished)
        ready = {}
        for notebook in notebooks:
            needed: list[Work] = [*grids.planned(needs[notebook]), *blocks[notebook]]
            if any(work.name in scheduler.failures for work in needed):
                say(f"{notebook.stem} is left as it is, because a run that it needs has failed")
            else:
                ready[notebook] = declared[notebook].TRAINS_HERE if grids.trains else []
        render_all(ready, experiment, kernels)
        scheduler.raise_failures()
        say(f"{'The results are' if experiment.folder == store.folder else 'This trial is'} in {experiment.folder}")


def _scheduler(grids: Grids, jobs: int | None, slurm: bool) -> Scheduler:
    store = grids.store
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs: should be at least 1, got {jobs}")
    if slurm:
        start = partial(SlurmJob, executor=executor_for(grids.profile.plan, store.folder))
        return Scheduler(store, start, jobs or sys.maxsize)
    return Scheduler(store, partial(ProcessJob, slots=jobs), jobs) if jobs and jobs > 1 else Scheduler(store)


def _find_notebooks(root: Path, wanted: Sequence[str] | None) -> list[Path]:
    """By name or by number, in their own order."""
    known, chosen = sorted(root.glob("notebooks/[0-9]*.ipynb")), set()
    for name in (name for names in wanted or () for name in names.split(",")):
        matches = {path for path in known if Path(name).stem.zfill(2) in (path.stem, path.stem.partition("_")[0])}
        if not matches:
            raise InputError(f"unknown notebook {name!r}; choose from {', '.join(path.stem for path in known)}")
        chosen |= matches
    return sorted(chosen) if wanted else known


def _has_corpora(notebook: Path, grids: Grids, required: bool) -> bool:
    try:
        for corpus in grids.profile.plan.corpus:
            load_corpus(corpus)
            load_corpus(CORPORA[corpus].other if corpus in CORPORA else corpus)
    except InputError as error:
        if grids.trains or required:
            raise
        say(f"{notebook.stem} is left as it is, because it needs the corpora: {error}")
        return False
    return True


def _list_runs(grids: Grids, patterns: Sequence[str], blocks: Sequence[Block]) -> None:
    runs = grids.planned(patterns)
    missing = {run.name for run in grids.store.missing(runs)}
    addresses = {
        run.name: "/".join(c.parts).rstrip("/")
        for c in [*grids.cells(), *grids.cells(patterns)[::-1]]
        for run in c.runs
    }
    for run in runs:
        status = "to do" if run.name in missing else "done"
        say(f"{status:<6} {run.name:<35} seed {run.settings.seed}  {addresses.get(run.name, '')}".rstrip())
    for block in blocks:
        say(f"to do  a block of {len(block.runs)} runs: {block.name}")
    also = f"; blocks to do: {len(blocks)}" if blocks else ""
    say(f"{len(runs) - len(missing)} done, {len(missing)} to do{_time_left(grids, runs)}{also}")


def _time_left(grids: Grids, runs: Sequence[Run]) -> str:
    """Each run to do takes as long as the finished ones of its method, corpus and kind of pool did on average."""

    def kind(run: Run) -> tuple[str, ...]:
        return run.settings.corpus, run.settings.method, run.settings.pool

    seconds: dict[tuple[str, ...], list[float]] = {}
    for run in runs:
        if record := grids.store.read(run.name):
            seconds.setdefault(kind(run), []).append(record["seconds"])
    missing = grids.store.missing(runs)
    known = [fmean(seconds[kind(run)]) for run in missing if kind(run) in seconds]
    if not known:
        return ""
    rest = f" for {len(known)} of them; the others are like no finished run" if len(known) < len(missing) else ""
    return f": about {sum(known) / 60:.0f} minutes in one job{rest}"
