"""Execute a notebook with papermill, in a plain kernel of this very Python or in a forked one."""

import atexit
import os
import signal
from pathlib import Path
from typing import Any, TextIO

import matplotlib
import nbformat
import pandas as pd
import papermill
import torch
from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelspec import get_kernel_dict
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner
from nbclient.exceptions import DeadKernelError

from etre_core.errors import InputError, RunError
from etre_core.experiments.batch.processes import Child

# At Python's usual pace, collecting garbage is a fifth of the time that torch and transformers take to import.
PLAIN_OPTIONS = ["--IPKernelApp.log_level=CRITICAL", "--IPKernelApp.exec_lines=__import__('gc').set_threshold(50_000)"]
FORKED_OPTIONS = ["--log-level=CRITICAL", "--HistoryManager.hist_file=:memory:"]


def execute(
    source: Path, parameters: dict[str, Any], failed: Path, log: TextIO | None, manager: type
) -> nbformat.NotebookNode:
    """What the notebook prints is copied to `log`. If it fails, it is left at `failed`. `manager` starts its kernel."""
    failed.parent.mkdir(parents=True, exist_ok=True)
    try:
        notebook = papermill.execute_notebook(
            _literal(source),
            _literal(failed),
            parameters,
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            stdout_file=log,
            kernel_manager_class=manager,
        )
    except papermill.PapermillExecutionError as error:
        kind = InputError if error.ename == InputError.__name__ else RunError
        raise kind(f"{source.name}, cell {error.exec_count}: {error.ename}: {error.evalue} (see {failed})") from None
    except DeadKernelError:
        raise RunError(f"{source.name}: the kernel died, perhaps for lack of memory (see {failed})") from None
    failed.unlink()
    # Papermill's own metadata holds this machine's paths, and times that would make every rendering differ.
    notebook.metadata.pop("papermill")
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    return nbformat.from_dict(notebook)


def _literal(path: Path) -> str:
    """Papermill takes a path for a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


class PlainKernels(AsyncKernelManager):
    """Starts this very Python, whichever one the user has registered as the kernel `python3`."""

    kernel_spec = KernelSpec(**get_kernel_dict(PLAIN_OPTIONS))


def forked_kernels(threads: int) -> type[AsyncKernelManager]:
    """Its kernels start with torch and transformers imported, so that no notebook waits for those imports."""

    class Manager(PlainKernels):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.threads = threads
            self.provisioner = _Forked(kernel_spec=self.kernel_spec, parent=self)

    return Manager


class _Forked(LocalProvisioner):
    process: Any
    parent: Any

    async def launch_kernel(self, cmd: list[str], **_options: Any) -> Any:
        self.process = Child(_serve, [f"-f={self.parent.connection_file}", *FORKED_OPTIONS], self.parent.threads)
        return self.connection_info

    async def poll(self) -> int | None:
        return None if self.process and not self.process.done() else 0

    async def send_signal(self, signum: int) -> None:
        if self.process and signum != signal.SIGINT:  # which precedes each orderly shutdown
            self.process.cancel()

    async def wait(self) -> int:
        await self.kill()  # it has ended, or has had its time
        self.process = None
        return 0


def _serve(arguments: list[str], threads: int) -> None:
    os.setsid()  # as Jupyter does, so that Ctrl-C reaches the command alone
    torch.set_num_threads(threads)
    app = IPKernelApp.instance()
    app.initialize(arguments)
    # These two libraries look for a kernel when they are imported, which was too early.
    matplotlib.rcParams["backend"] = os.environ["MPLBACKEND"]
    pd.set_option("display.max_columns", 20)
    app.start()
    atexit._run_exitfuncs()  # a forked process would skip them, and they close the notebook's files
