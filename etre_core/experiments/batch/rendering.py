"""Execute a notebook with papermill, and save its rendering."""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import nbformat
import papermill
from ipykernel.kernelspec import write_kernel_spec
from nbclient.exceptions import DeadKernelError

from etre_core.errors import InputError, RunError
from etre_core.experiments.experiment import Experiment
from etre_core.experiments.studies.showcase import OWN_TEXTS
from etre_core.support.files import write_text

__all__: list[str] = []


def render(source: Path, experiment: Experiment, *, trains: bool) -> None:
    """An earlier rendering is replaced only by a complete one. With `trains`, the notebook trains in its own kernel."""
    before = set(experiment.store.folder.rglob("*.json"))
    notebook = execute(source, experiment, sys.stdout if trains else None)
    if trains and set(experiment.store.folder.rglob("*.json")) != before:
        notebook = execute(source, experiment)  # again, so that the rendering holds no log
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))
    private = re.findall(rf"{OWN_TEXTS}(\w+)", printed)  # only the kernel knows which texts it was given
    folder = experiment.store.folder / "trials" / private[-1] if private else experiment.folder
    # Papermill's own metadata holds this machine's paths, and times that would make every rendering differ.
    notebook.metadata.pop("papermill")
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    write_text(folder / "notebooks" / source.name, nbformat.writes(nbformat.from_dict(notebook)) + "\n")


def execute(source: Path, experiment: Experiment, log: TextIO | None = None) -> nbformat.NotebookNode:
    """What the notebook prints is copied to `log`."""
    failed = experiment.folder / "notebooks" / f"{source.stem}.failed.ipynb"
    failed.parent.mkdir(parents=True, exist_ok=True)
    with _own_kernel():
        try:
            notebook = papermill.execute_notebook(
                _literal(source),
                _literal(failed),
                _parameters(experiment),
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


def _literal(path: Path) -> str:
    """Papermill takes a path for a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _parameters(experiment: Experiment) -> dict[str, Any]:
    results = experiment.store.folder
    inside = str(results.relative_to(experiment.root) if results.is_relative_to(experiment.root) else results)
    return {
        "profile": experiment.name,
        "results": str(results) if inside.startswith("~") else inside,  # which would be read as a home folder
        "train": experiment.trains,
        "settings": [layer.values for layer in experiment.overrides] or {},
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
