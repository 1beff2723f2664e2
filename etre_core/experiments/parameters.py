"""The parameters that every notebook has, from a params file, a command line, papermill or JupyterLab."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from etre_core.data.documents import checked
from etre_core.errors import InputError, nearest
from etre_core.experiments.literals import names_set, parse_yaml
from etre_core.experiments.profiles import Layer, Plan, Profile, Several
from etre_core.settings import ANY_SHARES, USUAL_NAMES, Group, Settings, validated
from etre_core.support.files import read_text
from etre_core.support.progress import warn

FLAT = {"corpus", "seeds", "encoder", "epochs", "device"}  # the settings that are parameters too


class Parameters(Group):
    """None means: as the profile says."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    profile: str | None = None
    results: str | None = None
    notebooks: Several[str] | None = None
    train: bool | None = None
    settings: dict[str, Any] | list[dict[str, Any]] | None = None  # a list holds layers, and the later ones win
    corpus: Any = None
    seeds: Any = None
    encoder: Any = None
    epochs: Any = None
    device: Any = None

    def layers(self, place: str) -> list[Layer]:
        nested = self.settings if isinstance(self.settings, list) else [self.settings or {}]
        flat = self.model_dump(include=FLAT, exclude_none=True)
        return [Layer(place, values) for values in (*nested, flat) if values]


NAMES = list(Parameters.model_fields)


def parse_parameters(values: object, place: str) -> Parameters:
    if not isinstance(values, dict):
        raise InputError(f"{place}: expected lines of `name: value`, such as `profile: demo`")
    if unknown := [key for key in values if key not in NAMES]:
        near, known = nearest(unknown[0], NAMES, 0.8), ", ".join(NAMES)
        advice = f"; did you mean {near!r}?" if near else f". The parameters are {known}; settings go under `settings`"
        raise InputError(f"{place}: unknown parameter {unknown[0]!r}{advice}")
    return checked(Parameters, values, place)


def read_parameters(path: Path) -> Parameters:
    return parse_parameters(parse_yaml(read_text(path), str(path)), str(path))


def from_assignments(assignments: Sequence[str]) -> Parameters:
    """`key=value` for a parameter or a setting. Values are YAML, and dots nest: `uast.matres.hidden=40`."""
    values: dict[str, Any] = {"settings": []}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key or not text.strip():
            raise InputError(f"--set {assignment}: expected key=value")
        value = parse_yaml(text, f"--set {key}")
        if key in ("profile", "results", "notebooks", "train"):
            values[key] = value
            continue
        if key != "settings":
            for part in reversed(key.removeprefix("settings.").split(".")):
                value = {part: value}
        values["settings"].append(value)
    return parse_parameters(values, "--set")


def settings_from_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """`key=value` for the settings of one run."""
    values: dict[str, Any] = {}
    parameters = from_assignments(assignments)
    for layer in parameters.layers("--set"):
        for key, value in layer.values.items():
            if isinstance(values.get(key), dict) and isinstance(value, dict):
                value = values[key] | value  # templates.BEFORE=… adds to the templates before it
            values[key] = value
    no_settings = parameters.model_dump(exclude_none=True, exclude={"settings"})  # such as `profile`
    validated(values | no_settings | ANY_SHARES, "--set")  # which refuses them
    return values


def from_namespace(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """A notebook's parameters. A mistyped one would be ignored, so look at the cells that set them too."""
    cells = list(namespace.get("In", ()))
    from_papermill = [cell for cell in cells if cell.startswith("# Parameters\n")]
    if cells:
        own = _names_beside_parameters([cell for cell in cells if cell not in from_papermill])
    else:  # a script
        own = [name for name, value in namespace.items() if isinstance(value, str | int | float | list | None)]
    for name in own:
        if name in namespace and name not in NAMES and not name.startswith("_"):
            _check_name(name)
    # Papermill only warns of a name that it should not inject, so hand those on to be refused.
    injected = [name for cell in from_papermill for name in names_set(cell) if name not in own]
    return {name: namespace.get(name) for name in (*NAMES, *injected)}


def _names_beside_parameters(cells: Sequence[str]) -> list[str]:
    """All that is set by the latest cell which sets a parameter, or something like one."""
    for cell in reversed(cells):
        names = names_set(cell)
        if any(nearest(name, NAMES, 0.8) for name in names):
            return names
    return []


def _check_name(name: str) -> None:
    known, place = [*Settings.model_fields, *Plan.model_fields], f"parameters: unknown parameter {name!r}"
    if near := nearest(name, NAMES, 0.8):
        raise InputError(f"{place}; did you mean {near!r}?")
    if (near := nearest(USUAL_NAMES.get(name.lower(), name), known, 0.8)) and near != name.lower():
        raise InputError(f"{place}; did you mean settings = {{{near!r}: ...}}?")
    advice = f"; to use it, write settings = {{{near!r}: ...}}" if near else ""
    warn(f"{place}, which the experiment ignores{advice}")


def read_profile(root: Path, name: str) -> Parameters:
    known = {path.stem: path for path in sorted(root.glob("params/[!.]*.yml"))}
    if name not in known:
        raise InputError(f"profile: there is no params/{name}.yml; the profiles are {', '.join(known)}")
    return read_parameters(known[name])


def load_profile(root: Path, name: str, overrides: Sequence[Layer] = ()) -> Profile:
    return Profile([*read_profile(root, name).layers(f"params/{name}.yml"), *overrides])


def check_notebook_settings(plan: Plan, root: Path) -> None:
    """The library does not know a notebook's own settings, so look for their names in the notebooks."""
    text = "".join(read_text(path) for path in root.glob("notebooks/[!.]*.ipynb"))
    known = {*Plan.model_fields, *re.findall(r"\w+_(?:repeats|settings)\b", text)}
    for key in (plan.model_extra or {}).keys() - known:
        if near := nearest(key, known, 0.85):
            raise InputError(f"unknown setting {key!r}; did you mean {near!r}?")
        warn(f"no notebook reads the setting {key!r}")
