"""Characters that mean something to a format string, a glob, a shell or SLURM mean nothing in a path."""

import pytest
from conftest import make_project

from etre_core.cli import main

ODD = "{profile} {} } [a] * 30%j $HOME 'é\" \\n #"


def test_a_notebook_renders_in_an_odd_project_and_an_odd_results_folder(tmp_path, tiny, monkeypatch):
    monkeypatch.chdir(project := make_project(tmp_path / ODD, tiny))
    monkeypatch.setenv("ETRE_CACHE", str(project / "cache"))
    assert main(["run", "params/tiny.yml", "--only", "02", "--results", ODD]) == 0
    assert main(["html", ODD]) == 0
    assert [path.name for path in (project / ODD / "notebooks").iterdir()] == ["02_baselines.ipynb"]
    assert "not run" not in (project / ODD / "tables/baselines.csv").read_text()
    assert {path.name for path in project.iterdir()} == {ODD, "cache", "notebooks", "params"}
    assert list(tmp_path.iterdir()) == [project]


@pytest.mark.usefixtures("project")
def test_a_results_folder_whose_name_starts_with_a_tilde_is_no_home(tmp_path):
    assert main(["run", "params/tiny.yml", "--only", "02", "--no-train", "--results", "./~old"]) == 0
    assert (tmp_path / "~old/tables/baselines.csv").exists()
