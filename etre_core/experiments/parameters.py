"""The parameters that every notebook has, from a params file, a command line, papermill or JupyterLab."""

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict, ValidationError

from etre_core.errors import InputError, explain
from etre_core.experiments.profiles import Layer, Several
from etre_core.settings import ANY_SHARES, Group, validated
from etre_core.support.files import read_text

__all__: list[str] = []

FLAT = ("corpus", "seeds", "encoder", "epochs", "device")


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
        flat = {name: getattr(self, name) for name in FLAT if getattr(self, name) is not None}
        return [Layer(place, values) for values in (*nested, flat) if values]


def parse_parameters(values: object, place: str) -> Parameters:
    if not isinstance(values, dict):
        raise InputError(f"{place}: expected lines of `name: value`, such as `profile: demo`")
    if unknown := [key for key in values if key not in Parameters.model_fields]:
        known = ", ".join(Parameters.model_fields)
        raise InputError(
            f"{place}: unknown parameter {unknown[0]!r}. The parameters are {known}; settings go under `settings`"
        )
    try:
        return Parameters(**values)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None


def read_parameters(path: Path) -> Parameters:
    return parse_parameters(_parse_yaml(read_text(path), str(path)), str(path))


def from_assignments(assignments: Sequence[str]) -> Parameters:
    """`key=value` for a parameter or a setting. Values are YAML, and dots nest: `uast.matres.hidden=40`."""
    values: dict[str, Any] = {"settings": []}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key or not text.strip():
            raise InputError(f"--set {assignment}: expected key=value")
        value = _parse_yaml(text, f"--set {key}")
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
    for layer in (parameters := from_assignments(assignments)).layers("--set"):
        for key, value in layer.values.items():  # templates.BEFORE=… adds to the templates before it
            values[key] = (
                values[key] | value if isinstance(values.get(key), dict) and isinstance(value, dict) else value
            )
    no_settings = parameters.model_dump(exclude_none=True, exclude={"settings"})  # such as `profile`
    validated(values | no_settings | ANY_SHARES, "--set")  # which refuses them
    return values


def from_namespace(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """A notebook's variables. Papermill only warns of a name that it should not inject, so look at what it did."""
    injected = [cell for cell in namespace.get("In", ()) if cell.startswith("# Parameters\n")]
    statements = [statement for cell in injected for statement in ast.parse(cell).body]
    names = [ast.unparse(statement.targets[0]) for statement in statements if isinstance(statement, ast.Assign)]
    return {name: namespace.get(name) for name in (*Parameters.model_fields, *names)}


def find_root(*starts: Path) -> Path:
    """The nearest folder with `params/` and `notebooks/` above a start, the working folder, or this package."""
    for start in (*starts, Path.cwd(), Path(__file__)):
        for folder in (start.resolve(), *start.resolve().parents):
            if (folder / "params").is_dir() and (folder / "notebooks").is_dir():
                return folder
    raise InputError(f"{Path.cwd()}: not inside a project, which is a folder with params/ and notebooks/")


def profile_path(root: Path, name: str) -> Path:
    known = {path.stem: path for path in sorted(root.glob("params/[!.]*.yml"))}
    if name not in known:
        raise InputError(f"profile: there is no params/{name}.yml; the profiles are {', '.join(known)}")
    return known[name]


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """As YAML asks, and PyYAML does not: refuse a repeated key, whose first value would be lost in silence."""
        keys = [key.value for key, _ in node.value]
        for number, (key, _) in enumerate(node.value):
            if key.value in keys[:number]:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str, place: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line}: broken YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{place}: broken YAML: {str(error).splitlines()[0]}") from None
