"""`Experiment.sweep`: a run for every combination of the values that are given as lists."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import pandas as pd

from etre_core.errors import InputError
from etre_core.experiments.profiles import Profile
from etre_core.experiments.results import Result
from etre_core.experiments.runs import Run, name_of


def sweep(
    profile: Profile, changes: dict[str, Any], obtain: Callable[[Sequence[Run]], Sequence[Result | None]]
) -> pd.DataFrame:
    options = dict(changes.pop("options", None) or {})
    given = changes | options | {"seed": changes.get("seed", profile.plan.seeds)}
    swept = {key: values for key, values in given.items() if isinstance(values, list | range)}
    points = [dict(zip(swept, values, strict=True)) for values in product(*swept.values())]
    sweeps_code = any(callable(value) for values in swept.values() for value in values)

    runs = []
    for point in points:
        arguments: dict[str, Any] = changes | {key: value for key, value in point.items() if key not in options}
        arguments["options"] = {key: point.get(key, value) for key, value in options.items()}
        if sweeps_code and not any(map(callable, arguments.values())):  # the "mean" of head=["mean", MyHead]
            arguments |= {"name": None, "version": None, "options": None}
        runs.append(profile.run("settings", **arguments))
    _check_values_matter(swept, points, runs)

    lines = []
    for point, run, result in zip(points, runs, obtain(runs), strict=True):
        values = {key: name_of(value) if callable(value) else value for key, value in point.items()}
        scores = {f"{split}_f1": result.f1(split) if result else float("nan") for split in ("dev", "test")}
        lines.append(values | {"seed": run.settings.seed} | scores | {"run": run.name, "result": result})
    frame = pd.DataFrame(lines)
    frame.attrs["settings"] = list(swept)  # which `save_table` must not round
    return frame


def _check_values_matter(swept: dict[str, Any], points: Sequence[dict[str, Any]], runs: Sequence[Run]) -> None:
    """A method ignores some settings. Then the first value alone gives all the runs."""
    names = [run.name if run.storable else id(run) for run in runs]
    for key, values in swept.items():
        of_first_value = {name for name, point in zip(names, points, strict=True) if point[key] == values[0]}
        if not values or (points and len(values) > 1 and of_first_value == set(names)):
            raise InputError(f"sweep: {key} needs values that give different runs of this method, got {values!r:.60}")
