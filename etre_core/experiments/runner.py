"""`etre run`: check everything, train the runs that the notebooks need, then execute them with papermill.

Training happens here and not in the kernel, so that its progress reaches the terminal and not the saved notebook.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, TextIO

import nbformat
import papermill
from ipykernel.kernelspec import write_kernel_spec
from nbclient.exceptions import DeadKernelError

from etre_core.data.corpora import CORPORA, load_corpus
from etre_core.errors import InputError, RunError
from etre_core.experiments.grids import NOTEBOOKS
from etre_core.experiments.jobs import ProcessJob, Scheduler, SlurmJob, slurm_executor
from etre_core.experiments.parameters import Parameters, find_root, from_assignments, read_parameters
from etre_core.experiments.runs import Run
from etre_core.experiments.showcase import Showcase
from etre_core.experiments.speed.benchmark import benchmarks
from etre_core.experiments.workspace import Workspace
from etre_core.files import write_text
from etre_core.progress import say

__all__: list[str] = []

NEEDS_CORPORA = "01_data"  # every other notebook renders from the records alone
TRAINS_ITSELF = "09_beyond"  # its methods are defined in its own cells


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
            else:
                if notebook.stem == "08_speed":
                    benchmarks(space)  # now, when no job is training
                if notebook.stem == "10_your_text":
                    Showcase(space).prepare()
                if notebook.stem == TRAINS_ITSELF and space.trains:
                    _execute(notebook, space, log=sys.stdout)  # a first time, so that the rendering holds no log
                say(f"rendering {notebook.stem}")
                _render(notebook, space)
        scheduler.raise_failures()
        say(f"{'This trial is' if space.is_trial else 'The results are'} in {space.folder}")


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


def _render(source: Path, space: Workspace) -> None:
    """An earlier rendering is replaced only by a complete one."""
    notebook = _execute(source, space)
    # Papermill's own metadata holds this machine's paths, and times that would make every rendering differ.
    notebook.metadata.pop("papermill")
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    write_text(space.folder / "notebooks" / source.name, nbformat.writes(nbformat.from_dict(notebook)) + "\n")


def _execute(source: Path, space: Workspace, log: TextIO | None = None) -> nbformat.NotebookNode:
    """What the notebook prints is copied to `log`."""
    failed = space.folder / "notebooks" / f"{source.stem}.failed.ipynb"
    failed.parent.mkdir(parents=True, exist_ok=True)
    with _own_kernel():
        try:
            notebook = papermill.execute_notebook(
                source,
                failed,
                _parameters(space),
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                stdout_file=log,
            )
        except papermill.PapermillExecutionError as error:
            kind = InputError if error.ename == InputError.__name__ else RunError
            raise kind(
                f"{source.name}, cell {error.exec_count}: {error.ename}: {error.evalue} (see {failed})"
            ) from None
        except DeadKernelError:
            raise RunError(f"{source.name}: the kernel died, perhaps for lack of memory (see {failed})") from None
    failed.unlink()
    return notebook


def _parameters(space: Workspace) -> dict[str, Any]:
    results = space.store.folder
    return {
        "profile": space.name,
        "results": str(results.relative_to(space.root) if results.is_relative_to(space.root) else results),
        "train": space.trains,
        "settings": [layer.values for layer in space.overrides] or {},
    }


@contextlib.contextmanager
def _own_kernel() -> Iterator[None]:
    """Make the kernel `python3` this very Python, whichever one the user has registered under that name."""
    earlier = os.environ.get("JUPYTER_PATH", "")
    with tempfile.TemporaryDirectory() as folder:
        write_kernel_spec(Path(folder, "kernels", "python3"), extra_arguments=["--IPKernelApp.log_level=CRITICAL"])
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [folder, earlier]))
        try:
            yield
        finally:
            os.environ["JUPYTER_PATH"] = earlier
