"""Someone who wants the two papers' methods loads, and so has to read, only a small part of the library."""

import subprocess
import sys
from pathlib import Path

from conftest import ROOT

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
