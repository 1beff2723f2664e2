"""What a release has promised: its public names, the names of its runs, and its stored studies."""

import importlib
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

from etre_core.cli import main
from etre_core.experiments import Experiment
from etre_core.experiments.store import Store
from etre_core.intervals import Gap
from etre_core.support.files import digest

pytestmark = pytest.mark.slow

RELEASED = json.loads((ROOT / "tests/released_names.json").read_text())  # of run names it holds digests
ADDED_ROWS = ["UAST as in UST", "Gold pool"]  # of UAST's Table 1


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


@pytest.mark.parametrize("profile", RELEASED["cells"])
def test_a_profile_trains_the_released_runs_and_each_cell_holds_its_own(project, capsys, profile):
    shutil.copy(ROOT / "tests/format_1/demo.yml", "params")  # today's has other settings
    cpu = yaml.safe_load(Path("params/cpu.yml").read_text())
    cpu["settings"] |= {"more_rounds": 3, "layouts": []}  # as it was released
    Path("params/cpu.yml").write_text(yaml.safe_dump(cpu))
    experiment = Experiment(profile=profile)
    lines = experiment.grid(*RELEASED["cells"][profile]).astype({"seed": str})
    lines = lines[~lines["row"].isin(ADDED_ROWS)]
    found = {
        table: digest(sorted(part[["corpus", "row", "column", "seed", "run"]].to_numpy().tolist()))
        for table, part in lines.groupby("table")
    }
    assert found == RELEASED["cells"][profile] and experiment.folder.name == profile
    assert main(["run", f"params/{profile}.yml", "--dry-run"]) == 0
    listed = [line for line in capsys.readouterr().out.splitlines() if not any(row in line for row in ADDED_ROWS)]
    assert digest(sorted(re.findall(r"\S+-[0-9a-f]{12}", "\n".join(listed)))) == RELEASED["planned"][profile]


def test_the_store_reads_the_released_studies_whole():
    folder = ROOT / "tests/format_1"
    written = [json.loads(path.read_text()) for path in sorted(folder.glob("studies/*.json"))]
    assert len(written) == 4 and Store(folder).records("studies") == written
