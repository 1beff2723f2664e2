"""The source of a user's classes and functions, from a file or a notebook, as a module that stands alone.

Pickled classes would not open under another version of Python, and cannot be read before they are trusted.
"""

import ast
import inspect
import linecache
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from symtable import SymbolTable, symtable
from types import ModuleType
from typing import Any

from etre_core import data

# Saved code imports a name from the module that defined it then. These are the modules of releases, and today's.
MOVED = {
    rf"etre_core\.data\.[\w.]+(?= import ({'|'.join(data.__all__)}) )": "etre_core.data",
    r"etre_core\.ideas\.vague": "etre_core.project.notebooks.beyond.vague",
}


def saved_classes(path: Path, names: dict[str, str]) -> dict[str, Any]:
    """Run the source that a model was saved with, and return the classes that its card names."""
    source = path.read_text(encoding="utf-8")
    for then, now in MOVED.items():
        source = re.sub(then, now, source)
    module = sys.modules["etre_saved_code"] = ModuleType("etre_saved_code")
    exec(compile(source, path, "exec"), vars(module))
    return {part: getattr(module, name) for part, name in names.items()}


def source_of(roots: Iterable[Any], *, mutable: bool = True) -> str:
    """The roots' definitions, with the imports, plain values and other definitions that they name.

    What has no source is left out. Without `mutable`, so are lists and dictionaries, which may fill as a program runs.
    Run records hold a hash of the result, so it must stay the same from release to release.
    """
    imports, definitions = set(), []
    seen: set[object] = set()  # names, and the ids of what is defined
    plain_types: Any = str | int | float | tuple
    if mutable:
        plain_types |= list | dict | set | None

    def define(thing: Any) -> None:
        """Add the source of a class or a function, after that of all the global names that it uses."""
        if id(thing) in seen or (found := _definition(thing)) is None:
            return
        seen.add(id(thing))
        text, namespace = found
        for name in _globals(symtable(text, "code", "exec")):
            if name in namespace and name not in seen:
                seen.add(name)
                include(name, namespace[name], thing.__module__)
        definitions.append(text)

    def include(name: str, value: Any, users_module: str | None) -> None:
        """Make `name` stand for `value` in the result. Only what the user's module has defined is copied."""
        module, own_name = getattr(value, "__module__", None), getattr(value, "__name__", None)
        if inspect.ismodule(value):
            imports.add(f"import {own_name} as {name}")
        elif own_name and users_module and module == users_module:
            define(value)
            if name != own_name:  # an alias
                definitions.append(f"{name} = {own_name}")
        elif own_name and getattr(sys.modules.get(str(module)), own_name, None) is value:  # it can be imported
            imports.add(f"from {module} import {own_name} as {name}")
        elif isinstance(value, plain_types):
            with suppress(ValueError, SyntaxError):  # it holds something that has no literal
                definitions.append(f"{name} = {ast.literal_eval(repr(value))!r}")

    for root in roots:
        module = str(getattr(root, "__module__", None))
        file = getattr(sys.modules.get(module), "__file__", "")
        is_installed = module.startswith("etre_core.") or "-packages" in str(file)
        include(getattr(root, "__name__", "_"), root, None if is_installed else module)
    return "\n\n\n".join(["\n".join(sorted(imports)), *definitions]).strip() + "\n"


def _definition(thing: Any) -> tuple[str, dict[str, Any]] | None:
    """The source of a class or a function, and its global names.

    `inspect.getsource` cannot find a notebook's class, but each of its methods knows the cell.
    """
    members = vars(thing).values() if isinstance(thing, type) else [thing]
    for function in filter(inspect.isfunction, map(inspect.unwrap, filter(callable, members))):
        code = function.__code__
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
                if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == thing.__name__:
                    first_line = node.lineno - len(node.decorator_list)
                    if first_line <= code.co_firstlineno <= (node.end_lineno or 0):
                        return ast.unparse(node), function.__globals__
    return None


def _globals(scope: SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for inner in scope.get_children():
        yield from _globals(inner)
