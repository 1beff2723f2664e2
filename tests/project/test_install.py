import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from conftest import ROOT

from etre_core.cli import main

pytestmark = pytest.mark.slow


def files_in(folder):
    return [*folder.glob("[!.]*.*"), *folder.glob("[!.]*/*.py")]


def test_init_copies_the_notebooks_and_params_and_never_overwrites_an_edit(tmp_path, refused):
    assert main(["init", str(tmp_path)]) == 0 and main(["init", str(tmp_path)]) == 0
    for name in ("notebooks", "params"):
        copied, ours = ({p.name: p.read_bytes() for p in files_in(root / name)} for root in (tmp_path, ROOT))
        assert copied == ours
    (tmp_path / "params/demo.yml").write_text("mine")
    assert "demo.yml: it exists" in refused("init", tmp_path)
    assert (tmp_path / "params/demo.yml").read_text() == "mine"


def test_a_wheel_carries_the_notebooks_the_params_and_the_package_data(tmp_path):
    shutil.copytree(ROOT, tmp_path / "src", symlinks=True, ignore=shutil.ignore_patterns(".*", "results", "*.egg-info"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path / "src", check=True, capture_output=True)
    carried = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    [metadata] = (carried.read(name) for name in carried.namelist() if name.endswith("/METADATA"))
    assert b"License-Expression: MIT" in metadata
    for pattern, prefix in (
        ("notebooks/*.ipynb", "etre_core/project/"),
        ("notebooks/*/*.py", "etre_core/project/"),
        ("params/*", "etre_core/project/"),
        ("docs/*", "etre_core/project/"),
        ("*.md", "etre_core/project/"),
        ("etre_core/news/*", ""),
        ("etre_core/data/**/*.txt", ""),
        ("etre_core/data/synthetic/plain/*.yml", ""),
        ("etre_core/experiments/reports/site/*.[cm]*", ""),
    ):
        paths = list(ROOT.glob(pattern))
        assert paths and all(carried.read(f"{prefix}{path.relative_to(ROOT)}") == path.read_bytes() for path in paths)


def test_every_package_that_is_imported_is_declared():
    sources = [path.read_text() for path in (*ROOT.glob("etre_core/**/*.py"), *ROOT.glob("notebooks/*/*.py"))]
    for path in ROOT.glob("notebooks/*.ipynb"):
        cells = json.loads(path.read_text())["cells"]
        sources += ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported = {module.partition(".")[0] for module in modules} - {
        "etre_core",
        "beyond",
        "prompting",
        *sys.stdlib_module_names,
    }
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    providers = packages_distributions()
    names = {module: providers[module][0].lower().replace("_", "-") for module in imported}
    assert len(names) > 20 and [module for module, name in names.items() if name not in declared] == []
