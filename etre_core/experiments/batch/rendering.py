"""Execute notebooks into the results folder, in their order or several at once."""

import json
import logging
import multiprocessing
import os
import re
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from pathlib import Path

import nbformat

from etre_core.experiments.batch.jobs import threads_for
from etre_core.experiments.batch.kernels import PlainKernels, execute, forked_kernels
from etre_core.experiments.display import OWN_TEXTS
from etre_core.experiments.experiment import Experiment
from etre_core.support.files import write_text
from etre_core.support.overwriting import check_replaceable
from etre_core.support.progress import say

TIMED = {"speed", "saved_model"}  # work that needs an idle machine


def check_renderings(sources: Sequence[Path], experiment: Experiment) -> None:
    targets = [experiment.folder / "notebooks" / source.name for source in sources]
    check_replaceable(targets, is_own=_is_rendering, inputs=sources)


def _is_rendering(path: Path) -> bool:
    """By the ids that `execute` gives the cells, and by the tag of papermill's cell."""
    content = path.read_bytes()
    return b'"id": "cell-0"' in content and b'"injected-parameters"' in content


def render_all(notebooks: Mapping[Path, Sequence[str]], experiment: Experiment, slots: int) -> None:
    """Each notebook comes with what it trains in its own kernel. Those that time something always run alone."""

    def render_one(path: Path, beside: int) -> None:
        say(f"rendering {path.stem}")
        manager = forked_kernels(threads_for(beside)) if slots > 1 else PlainKernels
        render(path, experiment, bool(notebooks[path]), manager)

    together = [path for path, work in notebooks.items() if slots > 1 and TIMED.isdisjoint(work)]
    together.sort(key=lambda path: not notebooks[path])  # those that train take longest, so they start first
    with ThreadPoolExecutor(slots) as pool:
        renderings = [pool.submit(render_one, path, slots) for path in together]
        try:
            for rendering in as_completed(renderings):
                rendering.result()
        finally:
            _stop(renderings)
    for path in notebooks:
        if path not in together:
            render_one(path, 1)


def _stop(renderings: Sequence[Future[None]]) -> None:
    while running := [rendering for rendering in renderings if not (rendering.cancel() or rendering.done())]:
        logging.getLogger("papermill").setLevel(logging.CRITICAL)  # or it would report these kernels' deaths
        for kernel in multiprocessing.active_children():
            kernel.kill()
        wait(running, timeout=0.1)


def render(source: Path, experiment: Experiment, trains: bool, manager: type) -> None:
    """An earlier rendering is replaced only by a complete one. With `trains`, the notebook trains in its own kernel."""
    results, root = experiment.store.folder, experiment.root
    inside = str(results.relative_to(root) if results.is_relative_to(root) else results)
    parameters = {
        "profile": experiment.name,
        "results": str(results) if inside.startswith("~") else inside,  # which would be read as a home folder
        "train": experiment.trains,
        "settings": [layer.values for layer in experiment.overrides] or {},
    }
    failed = experiment.folder / "notebooks" / f"{source.stem}.failed.ipynb"
    records_before = set(results.rglob("*.json"))
    notebook = execute(source, parameters, failed, sys.stdout if trains else None, manager)
    if trains and set(results.rglob("*.json")) != records_before:
        notebook = execute(source, parameters, failed, None, manager)  # again, so that the rendering holds no log
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))
    private = re.findall(rf"{OWN_TEXTS}(\w+)", printed)  # only the kernel knows which texts it was given
    folder = results / "trials" / private[-1] if private else experiment.folder
    up = Path(os.path.relpath(root, folder / "notebooks")) if folder.is_relative_to(root) else None
    _for_readers(notebook, experiment.name, up)
    write_text(folder / "notebooks" / source.name, nbformat.writes(notebook) + "\n")


def _for_readers(notebook: nbformat.NotebookNode, profile: str, root: Path | None) -> None:
    """Show the profile that ran, fold the set-up, and make the links to the project's files lead there from here."""

    def moved(markdown: str) -> str:
        return re.sub(r"\]\(\.\./(?=docs/|etre_core/|params/|README)", f"]({root}/", markdown) if root else markdown

    for cell in notebook.cells:
        tags = set(cell.metadata.get("tags", ()))
        if "parameters" in tags:
            cell.source = re.sub(r'(?m)^profile = "\w+"', lambda _: f"profile = {json.dumps(profile)}", cell.source)
        if tags & {"parameters", "injected-parameters", "hide-input"}:
            cell.metadata["jupyter"] = {"source_hidden": True}
        if cell.cell_type == "markdown":
            cell.source = moved(cell.source)
        for data in (output.get("data", {}) for output in cell.get("outputs", ())):
            if "text/markdown" in data:
                data["text/markdown"] = moved(data["text/markdown"])
