"""`etre run`: check everything, then for each notebook train its runs and execute it with papermill.

Training happens here and not in the kernel, so that its progress reaches the terminal and not the saved notebook.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nbformat
import papermill
from ipykernel.kernelspec import write_kernel_spec
from nbclient.exceptions import DeadKernelError

from etre_core.data.corpora import CORPORA, load_corpus
from etre_core.errors import InputError, NotebookError
from etre_core.experiments.grids import NOTEBOOKS
from etre_core.experiments.parameters import Parameters, find_root, from_assignments, read_parameters
from etre_core.experiments.workspace import Workspace
from etre_core.files import write_text
from etre_core.progress import say

__all__: list[str] = []

NEEDS_CORPORA = "01_data"  # every other notebook renders from the records alone


def run_notebooks(
    params: Path, *, only: Sequence[str], assignments: Sequence[str], results: Path | None, train: bool, dry_run: bool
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
        space.check(space.planned(patterns))
        notebooks = [
            path for path in notebooks if path.stem != NEEDS_CORPORA or _has_corpora(space, len(notebooks) == 1)
        ]
        space.store.write_index()
        for notebook in notebooks:
            say(f"== {notebook.stem}")
            space.train_cells(NOTEBOOKS.get(notebook.stem, []))
            _render(notebook, space)
        say(f"{'This trial is' if space.is_trial else 'The results are'} in {space.folder}")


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
            load_corpus(CORPORA[corpus].other)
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
    say(f"{len(runs) - len(missing)} done, {len(missing)} to do")


def _render(source: Path, space: Workspace) -> None:
    """An earlier rendering is replaced only by a complete one."""
    target = space.folder / "notebooks" / source.name
    failed = target.with_suffix(".failed.ipynb")
    target.parent.mkdir(parents=True, exist_ok=True)
    with _own_kernel():
        try:
            notebook = papermill.execute_notebook(
                source,
                failed,
                _parameters(space),
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
            )
        except papermill.PapermillExecutionError as error:
            kind = InputError if error.ename == InputError.__name__ else NotebookError
            raise kind(
                f"{source.name}, cell {error.exec_count}: {error.ename}: {error.evalue} (see {failed})"
            ) from None
        except DeadKernelError:
            raise NotebookError(f"{source.name}: the kernel died, perhaps for lack of memory (see {failed})") from None
    # Papermill's own metadata holds this machine's paths, and times that would make every rendering differ.
    notebook.metadata.pop("papermill")
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    write_text(target, nbformat.writes(nbformat.from_dict(notebook)) + "\n")
    failed.unlink()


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
        write_kernel_spec(Path(folder, "kernels", "python3"), extra_arguments=["--IPKernelApp.log_level=ERROR"])
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [folder, earlier]))
        try:
            yield
        finally:
            os.environ["JUPYTER_PATH"] = earlier
