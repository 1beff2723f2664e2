"""Execute notebooks into the results folder, in their order or several at once."""

import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import nbformat

from etre_core.experiments.batch.jobs import threads_for
from etre_core.experiments.experiment import Experiment
from etre_core.experiments.studies.showcase import OWN_TEXTS
from etre_core.support.files import write_text
from etre_core.support.kernels import execute
from etre_core.support.processes import Child
from etre_core.support.progress import say

__all__: list[str] = []

TIMED = {"speed", "saved_model"}  # work that needs an idle machine


def render_all(notebooks: Mapping[Path, Sequence[str]], experiment: Experiment, slots: int) -> None:
    """Each notebook comes with what it trains in its own kernel. Those that time something always run alone."""
    together = [path for path, work in notebooks.items() if slots > 1 and TIMED.isdisjoint(work)]
    waiting, running = sorted(together, key=lambda path: not notebooks[path]), list[Child]()  # the long ones first
    try:
        while waiting or running:
            if waiting and len(running) < slots:
                say(f"rendering {(path := waiting.pop(0)).stem}")
                running.append(Child(_render_on, threads_for(slots), path, experiment, bool(notebooks[path])))
            for child in [child for child in running if child.done()]:
                running.remove(child)
                child.result()
            time.sleep(0.05)
    finally:
        for child in running:
            child.stop()
    for path in (path for path in notebooks if path not in together):
        say(f"rendering {path.stem}")
        render(path, experiment, bool(notebooks[path]))


def _render_on(threads: int, source: Path, experiment: Experiment, trains: bool) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)  # which the kernel inherits
    render(source, experiment, trains)


def render(source: Path, experiment: Experiment, trains: bool) -> None:
    """An earlier rendering is replaced only by a complete one. With `trains`, the notebook trains in its own kernel."""
    results, root = experiment.store.folder, experiment.root
    inside = str(results.relative_to(root) if results.is_relative_to(root) else results)
    parameters = {
        "profile": experiment.name,
        "results": str(results) if inside.startswith("~") else inside,  # which would be read as a home folder
        "train": experiment.trains,
        "settings": [layer.values for layer in experiment.overrides] or {},
    }
    failed, before = experiment.folder / "notebooks" / f"{source.stem}.failed.ipynb", set(results.rglob("*.json"))
    notebook = execute(source, parameters, failed, sys.stdout if trains else None)
    if trains and set(results.rglob("*.json")) != before:
        notebook = execute(source, parameters, failed, None)  # again, so that the rendering holds no log
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))
    private = re.findall(rf"{OWN_TEXTS}(\w+)", printed)  # only the kernel knows which texts it was given
    folder = results / "trials" / private[-1] if private else experiment.folder
    write_text(folder / "notebooks" / source.name, nbformat.writes(notebook) + "\n")
