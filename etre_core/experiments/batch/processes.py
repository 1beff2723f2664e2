"""Child processes that start quickly, and never outlive the command."""

import contextlib
import gc
import io
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from typing import Any

from tqdm import tqdm

from etre_core.errors import InputError, RunError

PRELOADED = [
    "etre_core.experiments",
    "etre_core.experiments.batch.kernels",
    "sklearn.decomposition",
    "transformers.models.bert.modeling_bert",
    "transformers.models.roberta.modeling_roberta",
    "transformers.trainer",
]


def start_fork_server() -> None:
    """Start the process that children are forked from, without waiting for it. It imports torch once for them all."""
    forkserver.set_forkserver_preload(PRELOADED)
    forkserver.ensure_running()


class Child:
    """Calls `function(*arguments)` in a new process."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        start_fork_server()
        context = multiprocessing.get_context("forkserver")
        self._answer, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_work, args=(function, arguments, dict(os.environ), sender))
        self._process.start()
        sender.close()

    def done(self) -> bool:
        return self._answer.poll()

    def result(self) -> Any:
        """Wait for the function's value."""
        try:
            value, error = self._answer.recv()
            self._process.join(timeout=10)  # killed while it tidies up, it would leak semaphores
        except EOFError:
            self._process.join()
            code = self._process.exitcode
            cause = "was killed, perhaps for lack of memory" if code == -9 else f"ended with {code}"
            raise RunError(f"its process {cause}") from None
        finally:
            self.cancel()
        if error:
            raise error
        return value

    def cancel(self) -> None:
        self._process.kill()
        self._process.join()


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the function in a new process, and return its value. What it prints is dropped."""
    return Child(_quietly, function, *arguments).result()


def _quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    with contextlib.redirect_stdout(io.StringIO()):
        return function(*arguments)


def _work(function: Callable[..., Any], arguments: tuple[Any], environment: dict[str, str], answer: Connection) -> None:
    def end_with_parent() -> None:  # even a SIGKILL of the command must leave nothing training
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.freeze()  # or the first collection would copy every page that is shared with the fork server
    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the command too, which stops its children
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed process would leak
    os.environ.update(environment)  # the fork server's own dates from when it started
    try:
        answer.send((function(*arguments), None))
    except (InputError, RunError) as error:
        answer.send((None, error))
    except Exception as error:  # which might not survive pickling
        answer.send((None, RunError(f"{type(error).__name__}: {error}")))
