"""Plain data, from YAML or from a notebook's cell, without running anything. A repeated key is refused."""

import ast
import json
from pathlib import Path
from typing import Any

import yaml

from etre_core.errors import InputError
from etre_core.support.files import read_text


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """As YAML asks, and PyYAML does not: refuse a repeated key, whose first value would be lost in silence."""
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, place: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line}: broken YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{place}: broken YAML: {str(error).splitlines()[0]}") from None


def declared_values(notebook: Path, place: str) -> dict[str, Any]:
    """The variables that the cell tagged `tables` sets, if there is such a cell."""
    try:
        cells = json.loads(read_text(notebook))["cells"]
        sources = ["".join(cell["source"]) for cell in cells if "tables" in cell["metadata"].get("tags", ())]
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{place}: not a whole notebook ({error}); restore it, or move it away") from None
    if len(sources) > 1:
        raise InputError(f"{place}: {len(sources)} cells are tagged `tables`; join them")
    return _literals("".join(sources), f"{place}, the cell tagged `tables`")


def _literals(source: str, place: str) -> dict[str, Any]:
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise InputError(f"{place}, line {error.lineno}: {error.msg}") from None
    values = {}
    for statement in statements:
        for node in ast.walk(statement):
            if isinstance(node, ast.Dict):
                _check_keys(node, place)
        try:
            if not isinstance(statement, ast.Assign) or (name := ast.unparse(statement.targets[0])) in values:
                raise ValueError
            values[name] = ast.literal_eval(statement.value)
        except (ValueError, TypeError):
            cause = "it may only set each name once, to plain data without names, calls or loops"
            raise InputError(f"{place}, line {statement.lineno}: {cause}") from None
    return values


def _check_keys(dictionary: ast.Dict, place: str) -> None:
    """Refuse a repeated key, whose first value Python would drop."""
    seen = []
    for key in filter(None, dictionary.keys):  # None stands for **other
        if ast.unparse(key) in seen:
            raise InputError(f"{place}, line {key.lineno}: the key {ast.unparse(key)} is repeated")
        seen.append(ast.unparse(key))


def names_set(cell: str) -> list[str]:
    """The parameters that a cell sets: `profile`, and the names that it assigns and never reads.

    A cell that calls something and does not set `profile` is ordinary code, and sets none.
    """
    try:
        tree = ast.parse(cell)
    except SyntaxError:
        return []
    assignments = [line for line in tree.body if isinstance(line, ast.Assign) and not isinstance(line.value, ast.Call)]
    names = [ast.unparse(line.targets[0]) for line in assignments]
    if "profile" not in names and any(isinstance(node, ast.Call) for node in ast.walk(tree)):
        return []
    read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    return [name for name in names if name not in read or name == "profile"]
