"""`etre run`: check everything, train the runs that the notebooks need, then execute them with papermill.

Training happens here and not in the kernel, so that its progress reaches the terminal and not the saved notebook.
"""

import contextlib
import glob
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from etre_core.data import CORPORA, load_corpus
from etre_core.errors import InputError
from etre_core.experiments.batch.jobs import (
    Scheduler,
    has_one_kind_of_device,
    refuse_unusable_gpu,
    start_process,
    submit,
    train_here,
)
from etre_core.experiments.batch.processes import start_fork_server
from etre_core.experiments.batch.rendering import check_renderings, render_all
from etre_core.experiments.batch.slurm import Cluster
from etre_core.experiments.blocks import Block
from etre_core.experiments.execution import check_runs
from etre_core.experiments.experiment import Experiment
from etre_core.experiments.parameters import Parameters, from_assignments, read_parameters
from etre_core.experiments.runs import Run, with_parents
from etre_core.experiments.store import Store
from etre_core.experiments.tables import Tables
from etre_core.support.devices import choose_device
from etre_core.support.files import find_root
from etre_core.support.progress import say


def run_notebooks(
    params: Path,
    *,
    only: Sequence[str],
    changes: Sequence[str],
    results: Path | None,
    no_train: bool,
    dry_run: bool,
    jobs: int | None,
    slurm: bool,
    kernels: int,
) -> None:
    """The arguments are the options of `etre run`. `changes` are those of `--set`."""
    if kernels < 1:
        raise InputError(f"--kernels: should be at least 1, got {kernels}")
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs: should be at least 1, got {jobs}")
    flags = Parameters(results=str(results.resolve()) if results else None, train=False if no_train else None)
    with open_experiment(params, changes, flags) as experiment:
        tables, store = experiment.tables, experiment.store
        declarations = tables.declared.notebooks
        needs = notebook_needs(experiment, only)
        paths = list(needs)
        patterns = [pattern for own in needs.values() for pattern in own]
        blocks = tables.planned(patterns)
        to_train = with_parents(run for block in blocks for run in block.to_train(store))
        store.name_strays()
        store.explain(to_train, training=tables.trains)
        if dry_run:
            _list_runs(tables, patterns, blocks)
            return

        check_renderings(paths, experiment)
        device = experiment.settings().device
        cluster = Cluster(tables.profile.plan, store.folder, device) if slurm and tables.trains else None
        trains_something = tables.trains and (to_train or any(declarations[path.stem].TRAINS_HERE for path in paths))
        if trains_something and not cluster and not tables.profile.synthetic:
            refuse_unusable_gpu(device)
        if cluster:
            scheduler = Scheduler(store, partial(submit, cluster=cluster), jobs or sys.maxsize, one_machine=False)
        elif tables.trains and to_train:
            scheduler = _local_scheduler(tables, jobs or 1, device)
        else:
            scheduler = Scheduler(store)
        if kernels > 1:
            start_fork_server()  # which imports while the runs are checked
        check_runs(to_train if tables.trains else [], on_cpu=scheduler.start is not train_here)
        for path in paths:
            if declarations[path.stem].NEEDS_CORPORA and not _has_corpora(path, tables, required=len(paths) == 1):
                del needs[path]
        store.write_index()
        if tables.trains:
            scheduler.fill(tables, patterns)

        ready = {}
        for path, own in needs.items():
            needed = (run.name for block in tables.planned(own) for run in block.runs)
            if scheduler.failed_runs.isdisjoint(needed):
                ready[path] = declarations[path.stem].TRAINS_HERE if tables.trains else []
            else:
                say(f"{path.stem} is left as it is, because a run that it needs has failed")
        if cluster:  # any notebook may train or time something in its own kernel
            say("executing the notebooks")
            cluster.call(render_all, ready, experiment, kernels)
        else:
            render_all(ready, experiment, kernels)
        scheduler.raise_failures()
        say(f"{'The results are' if experiment.folder == store.folder else 'This trial is'} in {experiment.folder}")


@contextlib.contextmanager
def open_experiment(params: Path, changes: Sequence[str], flags: Parameters) -> Iterator[Experiment]:
    """The experiment of a params file, `--set` and other flags. Inside, the working folder is its project's root."""
    from_file, root = read_parameters(params), find_root(params)
    is_in_params = params.resolve().parent == root / "params" and params.suffix == ".yml"
    if is_in_params and from_file.profile in (None, params.stem):
        from_file = Parameters(profile=params.stem)  # the file is the profile itself
    sources = (str(params), from_file), ("--set", from_assignments(changes)), ("flags", flags)
    with contextlib.chdir(root):
        yield Experiment(*sources)


def notebook_needs(experiment: Experiment, only: Sequence[str]) -> dict[Path, list[str]]:
    """The notebooks to execute, each with the patterns for its runs."""
    paths, tables = _find_notebooks(experiment.root, only or experiment.notebooks), experiment.tables
    return {path: _needs(path, tables) for path in paths}


def _needs(notebook: Path, tables: Tables) -> list[str]:
    """Patterns for all the runs that a notebook reads."""
    tables.declared.refuse_outdated(notebook.stem)
    declaration = tables.declared.notebooks[notebook.stem]
    names = [need.partition("/")[0] for need in declaration.NEEDS]  # the rest of a pattern may suit some profiles only
    tables.check(names, f"notebooks/{notebook.name}, NEEDS", strict=True)
    return [*map(glob.escape, declaration.TABLES), *declaration.NEEDS]


def _local_scheduler(tables: Tables, jobs: int, device: str) -> Scheduler:
    """On CUDA even a single job has a process of its own, so that the GPU is free again for the notebooks."""
    if choose_device(device).type != "cuda" and jobs == 1:
        return Scheduler(tables.store)
    return Scheduler(tables.store, partial(start_process, slots=jobs), jobs, one_machine=has_one_kind_of_device())


def _find_notebooks(root: Path, wanted: Sequence[str] | None) -> list[Path]:
    """By name or by number, in their own order."""
    known = sorted(root.glob("notebooks/[0-9]*.ipynb"))
    if not wanted:
        return known
    chosen = set()
    for name in ",".join(wanted).split(","):
        found = {path for path in known if Path(name).stem.zfill(2) in (path.stem, path.stem.partition("_")[0])}
        if not found:
            raise InputError(f"unknown notebook {name!r}; choose from {', '.join(path.stem for path in known)}")
        chosen |= found
    return sorted(chosen)


def _has_corpora(notebook: Path, tables: Tables, *, required: bool) -> bool:
    try:
        for corpus in tables.profile.plan.corpus:
            load_corpus(corpus)
            load_corpus(CORPORA[corpus].other if corpus in CORPORA else corpus)
    except InputError as error:
        if tables.trains or required:
            raise
        say(f"{notebook.stem} is left as it is, because it needs the corpora: {error}")
        return False
    return True


def _list_runs(tables: Tables, patterns: Sequence[str], blocks: Sequence[Block]) -> None:
    """Each run with its first entry. A strict block is listed as a whole, if it is not finished."""
    runs = with_parents(run for block in blocks if not block.strict for run in block.runs)
    missing = tables.store.missing(runs)
    plain = [glob.escape(name) for name, table in tables.declared.tables.items() if not table.repeated]
    entries: dict[str, str] = {}
    for item in (*tables.runs(patterns), *tables.runs(plain)):
        entries.setdefault(item.run.name, "/".join(item.entry).rstrip("/"))
    for run in runs:
        status = "to do" if run in missing else "done"
        say(f"{status:<6} {run.name:<35} seed {run.settings.seed}  {entries.get(run.name, '')}".rstrip())
    unfinished = [block for block in blocks if block.is_unfinished(tables.store)]
    for block in unfinished:
        say(f"to do  a block of {len(block.compared)} runs: {block.name}")
    also = f"; blocks to do: {len(unfinished)}" if unfinished else ""
    say(f"{len(runs) - len(missing)} done, {len(missing)} to do{_time_left(tables.store, runs, missing)}{also}")
    if missing or unfinished:
        print("`etre check` with the same params file estimates the hours on this machine.", file=sys.stderr)


def _time_left(store: Store, runs: Sequence[Run], missing: Sequence[Run]) -> str:
    """Each run to do takes as long as the finished ones of its method, corpus and kind of pool did on average."""

    def kind(run: Run) -> tuple[str, ...]:
        return run.settings.corpus, run.settings.method, run.settings.pool

    seconds = defaultdict(list)
    for run in runs:
        if record := store.read(run.name):
            seconds[kind(run)].append(record["seconds"])
    known = [fmean(seconds[kind(run)]) for run in missing if kind(run) in seconds]
    if not known:
        return ""
    rest = f" for {len(known)} of them; the others are like no finished run" if len(known) < len(missing) else ""
    return f": about {sum(known) / 60:.0f} minutes in one job{rest}"
