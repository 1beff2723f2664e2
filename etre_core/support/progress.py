"""Progress: plain lines for logs and papermill, and a bar only where a person is watching."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
_label = ""


def label_lines(label: str) -> None:
    """For a process that shares its terminal with others: start each line with `label`, and draw no bars."""
    global _label
    _label = label


def say(message: str) -> None:
    print(f"{_label}{message}\n", end="", flush=True)  # in one write, so that two processes' lines do not mix


def warn(message: str) -> None:
    """One line, where `warnings.warn` would add a path and a line of the library's source."""
    print(f"Warning: {message}", file=sys.stderr, flush=True)


def bar(items: Sequence[T], description: str) -> Iterable[T]:
    return tqdm(items, description, leave=False, file=sys.stdout, delay=0.5, disable=bool(_label) or not _watched())


def _watched() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if kernel := getattr(shell, "kernel", None):
        # JupyterLab offers a keyboard and papermill does not. Under papermill every redraw would be saved.
        return bool(kernel.get_parent().get("content", {}).get("allow_stdin"))
    return sys.stdout.isatty()
