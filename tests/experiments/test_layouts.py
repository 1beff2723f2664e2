"""A profile's layouts: designs that share their blocks, folds for some rows, and whose settings win."""

import json
from pathlib import Path

import pytest
import yaml
from conftest import ROOT, add_notebook

from etre_core.data import load_corpus
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.support import cache

pytestmark = pytest.mark.slow

SMALL = {"title": "Small", "paper": "uast", "all": {"labelled": 0.1, "unlabelled": 0.1}}
TABLES = {
    "first": SMALL | {"rows": {"Teacher": {}, "Control": {"method": "control"}}},
    "second": SMALL | {"rows": {"Again": {"method": "control"}, "Han": {"method": "han"}}},
}


def lay_out(*layouts):
    profile = yaml.safe_load((path := Path("params/tiny.yml")).read_text())
    profile["settings"]["layouts"] = list(layouts)
    path.write_text(yaml.safe_dump(profile))


@pytest.fixture
def declared(project):
    add_notebook(project, f"TABLES = {TABLES!r}")


def test_the_tables_of_a_design_share_their_runs_and_train_as_whole_blocks(declared):
    plain = set(Experiment(profile="tiny").grid("first", "second")["run"])
    lay_out({"cells": ["first", "second"], "design": "both"})
    (experiment := Experiment(profile="tiny")).train("first/*/Teacher")
    runs = experiment.grid("first", "second").set_index("row")
    assert runs["result"].notna().all() and runs["run"]["Control"] == runs["run"]["Again"]
    assert plain.isdisjoint(runs["run"]) and {result.record["design"] for result in runs["result"]} == {"both"}
    experiment.store.path(runs["run"]["Han"]).unlink()
    assert experiment.grid("first")["result"].isna().all()


def test_two_rows_are_compared_on_the_folds_that_both_have(declared):
    lay_out(
        {"cells": "first", "repeats": 2, "settings": {"choose_on_dev": False}},
        {"cells": "first/*/Teacher", "folds": 2},
    )
    (experiment := Experiment(profile="tiny")).train("first")
    table = experiment.table("first")
    [line], means = table.gaps.to_dict("records"), table.measured().set_index("row")["mean"]
    assert (line["interval"], line["documents"]) == ("paired", len(load_corpus("demo").test))
    assert line["gap"] == pytest.approx(means["Control"] - means["Teacher"])
    assert (len(experiment.grid("first/*/Teacher")), len(experiment.blocks("first").query("arm == 'Teacher'"))) == (
        2,
        6,
    )


def settings_of(pattern, **parameters):
    return [item.run.settings for item in Experiment(**parameters).tables.runs([pattern])]


def test_a_layouts_settings_go_over_the_profiles_and_under_a_users_and_the_tables(declared):
    lay_out(
        {"cells": "first", "settings": {"lr": 0.1, "hidden": 3, "count_pairs": True, "unlabelled": 0.2}},
        {"cells": "first", "settings": {"lr": 0.2}},
    )
    [found] = settings_of("first/*/Control", profile="tiny", settings={"uast": {"hidden": 5}})
    assert (found.lr, found.hidden, found.count_pairs, found.unlabelled) == (0.2, 5, True, 0.1)


def test_a_users_seeds_replace_a_designs_repeats(declared):
    lay_out({"cells": "first", "design": "mine", "repeats": 3})
    assert [own.seed for own in settings_of("first/*/Teacher", profile="tiny")] == [1, 2, 3]
    assert [own.split_seed for own in settings_of("first/*/Teacher", profile="tiny", seeds=[7])] == [7]


def test_the_profiles_own_values_given_again_change_no_table(project):
    """As `papermill -f params/cpu.yml` gives them."""
    again = yaml.safe_load((ROOT / "params/cpu.yml").read_text())
    assert settings_of("*", **again) == settings_of("*", profile="cpu")
    assert {own.precision for own in settings_of("*", profile="cpu", settings={"precision": "fp32"})} == {"fp32"}


def test_a_trial_leaves_the_blocks_of_the_projects_tables_alone(project):
    lay_out({"cells": "uast_5", "design": "weights", "settings": {"unlabelled": 0.1}})
    (experiment := Experiment(profile="tiny")).train("uast_5")
    for path in project.glob("results/tiny/runs/*"):
        record = json.loads(path.read_text())
        record["hardware"]["processor"] = "another"
        path.write_text(json.dumps(record))
    cache.remove("demo")
    before = {path: path.read_text() for path in project.glob("results/tiny/runs/*")}
    (trial := Experiment(profile="tiny", settings={"passes": 4})).train("uast_5/*/Mean")
    assert list(trial.grid("uast_5")["status"]) == ["done", "not run", "not run", "not run"]
    assert before == {path: path.read_text() for path in before} and experiment.grid("uast_5")["result"].notna().all()


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"cells": "frist"}, "layouts: 'frist' matches no cell; did you mean 'first'"),
        ({"cells": "first", "folds": 2}, "row 'Teacher', with the profile's layouts: repeats: give them"),
        ({"cells": "first", "repeats": 2, "scored": ["dev"]}, "set choose_on_dev to false"),
        ({"cells": "first", "settings": {"epoch": 2}}, "tiny.yml.*under layout 1: unknown setting 'epoch'"),
        ({"cells": "first", "design": "a/b"}, "design"),
        ({"repeats": 2}, "cells"),
    ],
)
def test_a_mistake_in_a_layout_is_named(declared, layout, message):
    lay_out(layout)
    with pytest.raises(InputError, match=message):
        Experiment(profile="tiny")
