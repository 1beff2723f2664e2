"""Characters that mean something to a format string, a glob, a shell or SLURM mean nothing in a path."""

import pytest
from conftest import make_project

from etre_core.cli import main
from etre_core.data import load_corpus, read_documents, write_documents
from etre_core.prediction import read_texts
from etre_core.settings import Settings

pytestmark = pytest.mark.slow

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


def test_a_path_given_in_python_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_documents(stories := list(load_corpus("demo").train[:10]), "~/mine.jsonl")
    assert (
        read_documents(tmp_path / "mine.jsonl")
        == read_documents("~/mine.jsonl")
        == read_texts("~/mine.jsonl")
        == stories
    )
    assert load_corpus("~/mine.jsonl").splits == load_corpus(str(tmp_path / "mine.jsonl")).splits
    assert Settings(encoder="~/bert").encoder == str(tmp_path / "bert")
