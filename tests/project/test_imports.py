"""The library's imports point one way, and the papers' two methods need only a small part of it."""

import ast
import subprocess
import sys
from pathlib import Path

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
    ["awareness", "consistency", "geometry", "intervals", "losses", "metrics", "relations", "samplers", "uncertainty"],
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


SCRIPT = """
import sys
import etre_core.methods.uast, etre_core.methods.tempacl

for name, module in sys.modules.items():
    if name.startswith("etre_core"):
        print(module.__file__)
"""


def test_the_papers_methods_load_at_most_4000_lines_of_the_library_and_no_reader():
    files = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, text=True).splitlines()
    lines = {path: len(path.read_bytes().splitlines()) for path in map(Path, files)}
    assert [path for path in lines if path.parent.name in ("corpora", "formats", "synthetic")] == []
    assert sum(count for path, count in lines.items() if path.is_relative_to(ROOT / "etre_core/data")) <= 1200
    assert sum(lines.values()) <= 4000, lines


def test_the_timeline_command_imports_neither_the_experiments_nor_matplotlib():
    script = "import sys, etre_core.cli, etre_core.prediction.batch; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "torch" in modules and {"matplotlib", "IPython", "etre_core.experiments"}.isdisjoint(modules)
