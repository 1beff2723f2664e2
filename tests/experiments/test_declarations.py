"""Tables that a notebook declares, and the one registry of methods."""

import ast
import re

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, add_notebook, edit

from etre_core.cli import main
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.experiments.declarations import Declared
from etre_core.methods.baseline import baseline
from etre_core.methods.registry import METHODS, Method
from etre_core.prediction import load_model, tagger
from etre_core.support.files import digest

WIDTHS = {"title": "Widths", "all": {"labelled": 0.1}, "rows": {"Narrow": {"hidden": 4}, "Wide": {"hidden": 12}}}


def declaring(tables):
    return Experiment.from_notebook({"profile": "tiny", "TABLES": tables})


@pytest.mark.slow
def test_a_new_table_is_planned_trained_in_jobs_and_rendered_from_its_one_cell(project, capsys):
    add_notebook(project, f"TABLES = { ({'widths': WIDTHS})!r}", 'experiment.table("widths")')
    assert main(["run", "params/tiny.yml", "--only", "20", "--dry-run"]) == 0
    assert re.findall(r"widths/\S+|\d+ to do", capsys.readouterr().out) == [
        "widths/demo/Narrow",
        "widths/demo/Wide",
        "2 to do",
    ]
    assert main(["run", "params/tiny.yml", "--only", "20", "--jobs", "2"]) == 0
    cells = pd.read_csv("results/tiny/tables/widths.csv").drop_duplicates("row")
    widths = pd.read_csv("results/tiny/runs.csv").set_index("run")["hidden"]
    assert dict(zip(cells["row"], widths[cells["runs"]], strict=True)) == {"Narrow": 4, "Wide": 12}


def test_a_row_added_to_a_papers_table_is_planned_and_makes_a_trial(project, capsys):
    before = Experiment(profile="tiny")
    row = '"Easy": {"selection": "easy"},'
    edit(project / "notebooks/05_uast_ablations.ipynb", row, row + '"Few": {"selected": 0.1},')
    after = Experiment(profile="tiny")
    assert set(after.grid("uast_4")["row"]) - set(before.grid("uast_4")["row"]) == {"Few"}
    assert (before.folder.name, after.folder.parent.name) == ("tiny", "trials")
    assert main(["run", "params/tiny.yml", "--only", "05", "--dry-run"]) == 0
    assert "uast_4/demo/Few/30%" in capsys.readouterr().out


def test_comments_and_layout_make_no_trial(project):
    edit(project / "notebooks/05_uast_ablations.ipynb", '"uast_4": {', "'uast_4':   {  # mine\n")
    assert Experiment(profile="tiny").folder.name == "tiny"


def test_the_pins_are_those_of_the_notebooks_that_ship():
    cells = nbformat.read(ROOT / "notebooks/10_your_text.ipynb", 4).cells
    texts = next(ast.parse(cell.source).body[0].value for cell in cells if cell.source.startswith("texts = "))
    declared = Declared.read(ROOT)
    wanted = {name: declared.digest(name) for name in declared.tables} | {"texts": digest(ast.literal_eval(texts))}
    lines = ["name,digest", *(f"{name},{found}" for name, found in wanted.items())]
    assert (ROOT / "params/declared.csv").read_text().split() == lines, "\n".join(["It should hold:", *lines])


def test_a_kernel_uses_its_tables_as_they_are_now(project):
    experiment = Experiment.from_notebook(namespace := {"profile": "tiny"})
    with pytest.raises(InputError, match="unknown table 'widths'"):
        experiment.table("widths")
    namespace["TABLES"] = {"widths": WIDTHS}
    experiment.train("widths/*/Wide")
    assert list(experiment.table("widths").measured()["row"]) == ["Wide"]


def test_code_in_a_kernels_edit_of_a_papers_table_makes_a_trial(project):
    rows = {"Mine": {"fit": baseline, "name": "mine", "version": 1}}
    assert declaring({"uast_4": WIDTHS | {"rows": rows}}).folder.parent.name == "trials"


def test_a_member_may_be_a_row_whose_name_takes_a_value_of_the_profile(project):
    both = {"fit": baseline, "name": "both", "version": 1, "members": ["At $most_labelled"]}
    experiment = declaring({"mine": {"title": "Mine", "rows": {"At $most_labelled": {}, "Both": both}}})
    member, user = experiment.tables.runs(["mine"])
    assert member.row == "At 0.3" and user.run.members == [member.run]


def test_a_grid_shows_the_settings_that_differ_and_no_others(project):
    grid = Experiment(profile="tiny").grid("uast_4")
    assert list(grid.columns[grid.columns.get_loc("status") + 1 :]) == ["selection"]
    assert list(grid["selection"]) == ["random", "probability", "hard", "easy"]


def test_a_row_may_take_the_profiles_values_and_apply_to_some_cells_only(project):
    rows = {
        "Fast": {"with": "$fast_settings", "sentences": 5},
        "At $most_labelled": {"labelled": "$most_labelled"},
        "Unset": {"rounds": "$more_rounds"},
        "Elsewhere": {"only": {"corpus": "matres"}},
    }
    grid = declaring({"mine": {"title": "Mine", "rows": rows}}).grid("mine").set_index("row")
    assert grid[["sentences", "frozen_layers", "labelled"]].T.to_dict("list") == {
        "Fast": [5, 1, 1],
        "At 0.3": [2, 0, 0.3],
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"colums": "labelled"}, "table widths: unknown key 'colums'; did you mean 'columns'?"),
        ({"headline": ["*/Wid"]}, "headline: there is no row 'Wid'; did you mean 'Wide'?"),
        ({"trained_with": "tbdens"}, "corpus 'tbdens': no such file"),
        ({"corpus": "tbdens"}, "corpus 'tbdens': no such file"),
        ({"rows": {}}, "table widths: rows"),
        ({"rows": ["Narrow"]}, "table widths: rows"),
        ({"rows": {"A": {"hiden": 4}}}, "row 'A': unknown setting 'hiden'; did you mean 'hidden'?"),
        ({"rows": {"A": {"method": "ust"}}}, "unknown method 'ust'"),
        ({"rows": {"A": {"paper": "bert"}}}, "row 'A': paper: should be uast or tempacl"),
        ({"rows": {"A": {"seed": 2}}}, "row 'A': seed cannot be set for a row"),
        ({"rows": {"A": {"rounds": "$more_round"}}}, "did you mean 'more_rounds'?"),
        ({"rows": {"A": {"with": 3}}}, "with must hold settings"),
        ({"rows": {"A": {"only": {"corpos": "matres"}}}}, "only: unknown key 'corpos'"),
        ({"rows": {"A": {"tuned_by": "tempacl_bet"}}}, "did you mean 'tempacl_beta'?"),
        ({"rows": {"A": {"tuned_by": "widths"}}}, "a search cannot itself be tuned_by another"),
    ],
)
def test_a_mistaken_table_is_refused_with_its_place(project, refused, change, cause):
    add_notebook(project, f"TABLES = { ({'widths': WIDTHS | change})!r}")
    line = refused("run", "params/tiny.yml", "--dry-run")
    assert cause in line and "notebooks/20_mine.ipynb" in line


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("TABLES = {\n'a': {},\n\"a\": {}}", "line 3: the key 'a' is repeated"),
        ("TABLES = {'a': dict(title='A')}", "line 1: it may only set each name once, to plain data"),
        ("TABLES = {}\nTABLES = {}", "line 2: it may only set each name once"),
        ("import os", "line 1: it may only"),
        ("TABLES = {", "line 1: '{' was never closed"),
        ("TABELS = {}", "unknown key 'TABELS'; did you mean 'TABLES'?"),
        ("TABLES = {'a': 1}", "table a: expected a dictionary"),
        (f"TABLES = { ({'uast_4': WIDTHS})!r}", "05_uast_ablations.ipynb has another table uast_4"),
        ("NEEDS = ['uast1']", "did you mean 'uast_1'?"),
    ],
)
def test_a_mistaken_cell_is_refused_with_its_place(project, refused, source, cause):
    add_notebook(project, source)
    line = refused("run", "params/tiny.yml", "--dry-run")
    assert cause in line and "notebooks/20_mine.ipynb" in line


def test_a_shipped_notebook_without_its_tables_is_refused_and_ones_own_needs_none(project, refused):
    notebook = nbformat.read(path := project / "notebooks/02_baselines.ipynb", 4)
    notebook.cells[2:] = []
    nbformat.write(notebook, path)
    nbformat.write(notebook, project / "notebooks/20_mine.ipynb")
    assert "02_baselines.ipynb: it lacks its cell tagged `tables`" in refused("run", "params/tiny.yml", "--dry-run")
    assert main(["run", "params/tiny.yml", "--only", "20", "--dry-run"]) == 0


def test_a_project_needs_no_table_at_all(project):
    for path in project.glob("notebooks/*.ipynb"):
        path.unlink()
    assert Experiment(profile="demo", train=False).run() is None


def test_a_notebook_that_is_cut_short_or_has_two_such_cells_is_refused(project, refused):
    add_notebook(project, "TABLES = {}", "NEEDS = []")
    notebook = nbformat.read(path := project / "notebooks/20_mine.ipynb", 4)
    notebook.cells[4].metadata["tags"] = ["tables"]
    nbformat.write(notebook, path)
    assert "20_mine.ipynb: 2 cells are tagged" in refused("run", "params/tiny.yml", "--dry-run")
    path.write_text(path.read_text()[:200])
    assert "20_mine.ipynb: not a whole notebook" in refused("run", "params/tiny.yml", "--dry-run")


def test_one_line_of_the_registry_serves_tables_and_etre_train(project, tiny, monkeypatch):
    def twice(task, settings):
        return baseline(task, settings.replace(epochs=2 * settings.epochs))

    monkeypatch.setitem(METHODS, "twice", Method(twice))
    monkeypatch.setattr(tagger, "STEPS", 10)
    experiment = declaring({"mine": WIDTHS | {"rows": {"Twice": {"method": "twice"}}}})
    experiment.train("mine")
    [result] = experiment.grid("mine")["result"]
    assert result.name.startswith("demo-twice-") and len(result.curve) == 2
    changes = [f"{key}={value}" for key, value in (tiny | {"labelled": 0.1}).items()]
    assert main(["train", "demo", "--method", "twice", "--out", "model", "--set", *changes]) == 0
    assert len(load_model("model").card["curve"]) == 2


def test_no_machinery_branches_on_the_name_of_a_table_a_notebook_or_a_method():
    names = {*Declared.read(ROOT).tables, *(path.stem for path in ROOT.glob("notebooks/*.ipynb")), *METHODS}
    paths = [*ROOT.glob("etre_core/experiments/**/*.py"), *ROOT.glob("etre_core/prediction/*.py")]
    found = [
        f"{path.name}:{node.lineno}"
        for path in (*paths, ROOT / "etre_core/cli.py")
        for branch in ast.walk(ast.parse(path.read_text()))
        if isinstance(branch, ast.Compare | ast.MatchValue)
        for node in ast.walk(branch)
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert len(paths) > 20 and found == []


def test_a_mean_pooled_teacher_is_trained_once(project, capsys):
    experiment, shared = Experiment(profile="tiny"), {"head": "mean", "labelled": 0.1, "unlabelled": 0.1}
    teacher = experiment.run(**shared)
    capsys.readouterr()
    student = Experiment(profile="tiny").run(method="control", **shared)
    assert student.record["parent"]["run"] == teacher.name and "trained again" not in capsys.readouterr().out


@pytest.mark.parametrize("saved", ["name,digest\nwidths,0a\n", '\ufeff"digest";"name"\r\n"0a";"widths"\r\n'])
def test_the_hashes_read_the_same_from_a_spreadsheet(project, saved):
    add_notebook(project, f"TABLES = { ({'widths': WIDTHS})!r}")
    assert Experiment(profile="tiny").folder == project / "results/tiny"
    (project / "params/declared.csv").write_text(saved)
    assert Experiment(profile="tiny").folder.parent == project / "results/tiny/trials"
