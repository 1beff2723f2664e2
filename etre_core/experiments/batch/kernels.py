"""Execute a notebook with papermill, in this very Python."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import nbformat
import papermill
from ipykernel.kernelspec import write_kernel_spec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from etre_core.errors import InputError, RunError

# At Python's usual pace, collecting garbage is a fifth of the time that torch and transformers take to import.
KERNEL_OPTIONS = ["--IPKernelApp.log_level=CRITICAL", "--IPKernelApp.exec_lines=__import__('gc').set_threshold(50_000)"]


def execute(
    source: Path, parameters: dict[str, Any], failed: Path, log: TextIO | None, manager: type | None = None
) -> nbformat.NotebookNode:
    """What the notebook prints is copied to `log`. If it fails, it is left at `failed`. `manager` starts its kernel."""
    failed.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.nullcontext() if manager else _own_kernel():
        try:
            notebook = papermill.execute_notebook(
                _literal(source),
                _literal(failed),
                parameters,
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                stdout_file=log,
                kernel_manager_class=manager or AsyncKernelManager,
            )
        except papermill.PapermillExecutionError as error:
            kind = InputError if error.ename == InputError.__name__ else RunError
            raise kind(
                f"{source.name}, cell {error.exec_count}: {error.ename}: {error.evalue} (see {failed})"
            ) from None
        except DeadKernelError:
            raise RunError(f"{source.name}: the kernel died, perhaps for lack of memory (see {failed})") from None
    failed.unlink()
    # Papermill's own metadata holds this machine's paths, and times that would make every rendering differ.
    notebook.metadata.pop("papermill")
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    return nbformat.from_dict(notebook)


def _literal(path: Path) -> str:
    """Papermill takes a path for a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


@contextlib.contextmanager
def _own_kernel() -> Iterator[None]:
    """Make the kernel `python3` this very Python, whichever one the user has registered under that name."""
    earlier = os.environ.get("JUPYTER_PATH", "")
    with tempfile.TemporaryDirectory() as folder:
        write_kernel_spec(Path(folder, "kernels", "python3"), extra_arguments=KERNEL_OPTIONS)
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [folder, earlier]))
        try:
            yield
        finally:
            os.environ["JUPYTER_PATH"] = earlier
