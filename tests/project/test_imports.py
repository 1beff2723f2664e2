"""The library's imports point one way."""

import ast

from conftest import ROOT

# From the top down. A part may import its own floor and those below it.
FLOORS = [
    ["cli"],
    ["experiments"],
    ["prediction", "project"],
    ["methods"],
    ["training", "inference"],
    ["models"],
    ["encoders"],
    ["data"],
    ["consistency", "geometry", "intervals", "losses", "metrics", "relations", "samplers", "uncertainty"],
    ["settings", "support"],
    ["errors", "__init__"],
]
FLOOR = {part: number for number, parts in enumerate(FLOORS) for part in parts}


def parts_imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{prefix}{alias.name}".split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "etre_core")


def test_no_part_imports_one_above_it():
    imports = {
        (path.relative_to(ROOT).parts[1].removesuffix(".py"), imported)
        for path in ROOT.glob("etre_core/**/*.py")
        for imported in parts_imported(path)
    }
    assert ("methods", "training") in imports
    assert {(part, imported) for part, imported in imports if FLOOR[imported] < FLOOR[part]} == set()
