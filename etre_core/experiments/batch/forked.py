"""Notebook kernels that start with torch and transformers imported, so that no notebook waits for those imports."""

import atexit
import os
import signal
from typing import Any

import matplotlib
import pandas as pd
import torch
from ipykernel.kernelapp import IPKernelApp
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

from etre_core.experiments.batch.processes import Child

OPTIONS = ["--log-level=CRITICAL", "--HistoryManager.hist_file=:memory:"]


def forked_kernels(threads: int) -> type[AsyncKernelManager]:
    """A manager for papermill."""

    class Manager(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.threads = threads
            self.provisioner = _Forked(kernel_spec=self.kernel_spec, parent=self)

    return Manager


class _Forked(LocalProvisioner):
    process: Any
    parent: Any

    async def launch_kernel(self, cmd: list[str], **_options: Any) -> Any:
        self.process = Child(_serve, [f"-f={self.parent.connection_file}", *OPTIONS], self.parent.threads)
        return self.connection_info

    async def poll(self) -> int | None:
        return None if self.process and not self.process.done() else 0

    async def send_signal(self, signum: int) -> None:
        if self.process and signum != signal.SIGINT:  # which precedes each orderly shutdown
            self.process.stop()

    async def wait(self) -> int:
        await self.kill()  # it has ended, or has had its time
        self.process = None
        return 0


def _serve(arguments: list[str], threads: int) -> None:
    os.setsid()  # as Jupyter does, so that Ctrl-C reaches the command alone
    torch.set_num_threads(threads)
    (app := IPKernelApp.instance()).initialize(arguments)
    # These two libraries look for a kernel when they are imported, which was too early.
    matplotlib.rcParams["backend"] = os.environ["MPLBACKEND"]
    pd.set_option("display.max_columns", 20)
    app.start()
    atexit._run_exitfuncs()  # a forked process would skip them, and they close the notebook's files
