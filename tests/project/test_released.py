"""What a release has promised: its imports, the names of its runs, and the projects that its `etre init` made."""

import importlib
import json
import re
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from conftest import ROOT, tiny_profile

from etre_core.cli import main
from etre_core.experiments import Experiment
from etre_core.intervals import Gap
from etre_core.support.files import digest

RELEASED = json.loads((ROOT / "tests/released_names.json").read_text())  # of run names it holds digests


@pytest.fixture
def released_project(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/format_1/project.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ETRE_CACHE", str(tmp_path / "cache"))
    return tmp_path


def test_every_released_name_is_public_where_it_was():
    for module, names in RELEASED["imports"].items():
        found = importlib.import_module(f"etre_core.{module}")
        assert [name for name in names if name not in found.__all__ or not hasattr(found, name)] == []


def test_every_documented_member_is_there(project, trained_teacher):
    experiment = Experiment(profile="tiny")
    examples = {
        "experiments.Experiment": experiment,
        "experiments.Result": experiment.run(labelled=0.1),
        "experiments.ScoreTable": experiment.table("baselines"),
        "models.RelationModel": trained_teacher,
        "intervals.Gap": Gap(1, 0, 2, 0.5),
    }
    for name, members in RELEASED["members"].items():
        assert [member for member in members if not hasattr(examples[name], member)] == []


@pytest.mark.parametrize("made_by", ["project", "released_project"])
@pytest.mark.parametrize("profile", RELEASED["cells"])
def test_a_profile_trains_the_released_runs_and_each_cell_holds_its_own(request, capsys, made_by, profile):
    request.getfixturevalue(made_by)
    with zipfile.ZipFile(ROOT / "tests/format_1/project.zip") as released:
        released.extract("params/demo.yml")  # today's has other settings
    cpu = Path("params/cpu.yml")
    cpu.write_text(cpu.read_text().replace("  blocks:", "  more_rounds: 3\n  blocks:"))  # a row that today's leaves out
    experiment = Experiment(profile=profile)
    lines = experiment.grid(*RELEASED["cells"][profile]).astype({"seed": str})
    found = {
        table: digest(sorted(part[["corpus", "row", "column", "seed", "run"]].to_numpy().tolist()))
        for table, part in lines.groupby("table")
    }
    assert found == RELEASED["cells"][profile] and experiment.folder.name == profile
    assert main(["run", f"params/{profile}.yml", "--dry-run"]) == 0
    assert digest(sorted(re.findall(r"\S+-[0-9a-f]{12}", capsys.readouterr().out))) == RELEASED["planned"][profile]


def test_a_released_project_trains_and_renders(released_project, tiny):
    (released_project / "params/tiny.yml").write_text(yaml.safe_dump(tiny_profile(tiny)))
    assert main(["run", "params/tiny.yml", "--only", "02", "--set", "cells=baselines"]) == 0
    assert "not run" not in (released_project / "results/tiny/tables/baselines.csv").read_text()


def test_a_released_projects_notebooks_all_render_the_stored_runs(released_project):
    shutil.copytree(ROOT / "results/cpu/runs", released_project / "results/cpu/runs")
    shutil.copytree(ROOT / "tests/format_1/studies", released_project / "results/cpu/studies")
    assert main(["run", "params/cpu.yml", "--no-train", "--only", *map(str, range(2, 12))]) == 0
    expected = [ROOT / f"results/cpu/tables/{name}.csv" for name in ("uast_4", "tempacl_3")]
    for table in (*expected, *ROOT.glob("tests/format_1/*.csv")):
        assert (released_project / "results/cpu/tables" / table.name).read_text() == table.read_text()
    then, now = (pd.read_csv(root / "results/cpu/tables/claims.csv") for root in (released_project, ROOT))
    both = then.merge(now, on=["table", "claim", "corpus"])  # the list of claims has changed
    assert len(both) > 50 and list(both["ours_x"]) == list(both["ours_y"])


def test_todays_notebook_shows_released_timings(project):
    shutil.copytree(ROOT / "tests/format_1/studies", project / "results/cpu/studies")
    assert main(["run", "params/cpu.yml", "--no-train", "--only", "08", "--set", "benchmark_repeats=3"]) == 0
    [table] = project.glob("results/cpu/trials/*/tables/speed.csv")
    assert table.read_text() == (ROOT / "tests/format_1/speed.csv").read_text()
