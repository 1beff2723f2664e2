"""Records of a user's corpus that is now read differently."""

import json
from pathlib import Path

import pandas as pd
import pytest

from etre_core.cli import main
from etre_core.data import load_corpus, write_documents
from etre_core.errors import InputError
from etre_core.experiments import Experiment, execution
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Store
from etre_core.methods.baseline import baseline

pytestmark = pytest.mark.slow

COMMAND = ["run", "params/tiny.yml", "--only", "02", "--set", "corpus=./mine.jsonl", "cells=baselines/*/Baseline"]


@pytest.fixture
def experiment(project, monkeypatch):
    monkeypatch.setattr("etre_core.experiments.batch.rendering.render", lambda *_: None)
    write_documents(load_corpus("demo4").train[:12], project / "mine.jsonl")
    return Experiment(profile="tiny", corpus="mine.jsonl")


def relabel():
    """Another reading with equally many pairs, so that the old predictions would still fit."""
    (path := Path("mine.jsonl")).write_text(path.read_text().replace("VAGUE", "BEFORE"))


def explanations(capsys):
    return [line for line in capsys.readouterr().out.splitlines() if "another reading" in line]


@pytest.mark.parametrize(
    ("flags", "outcome", "records"),
    [([], "run is trained again", 2), (["--dry-run"], "run is trained again", 1), (["--no-train"], "as not run", 1)],
)
def test_the_command_names_the_earlier_record_once_and_keeps_it(experiment, capsys, flags, outcome, records):
    path = Path(f"results/tiny/runs/{experiment.run().name}.json")
    record = json.loads(path.read_text())
    del record["settings"]["reuse_frozen"]  # as in a record older than that setting
    path.write_text(stored := json.dumps(record))
    relabel()
    capsys.readouterr()
    assert main([*COMMAND, *flags]) == 0
    log = capsys.readouterr().out
    assert log.startswith(f"The record {path.stem} was made from another reading") and log.count("another reading") == 1
    assert "It is kept" in log and outcome in log and "docs/data.md" in log
    assert path.read_text() == stored and len(pd.read_csv("results/tiny/runs.csv")) == records


@pytest.mark.parametrize(
    ("train", "ask"),
    [
        (True, lambda experiment: experiment.run()),
        (True, lambda experiment: experiment.train("baselines/*/Baseline")),
        (False, lambda experiment: experiment.run()),
        (False, lambda experiment: experiment.table("baselines")),
        (False, lambda experiment: experiment.grid("baselines")),
    ],
)
def test_a_notebook_is_told_once_too(experiment, capsys, train, ask):
    earlier = experiment.run()
    relabel()
    again = Experiment(profile="tiny", corpus="mine.jsonl", train=train)
    ask(again), ask(again)
    [line] = explanations(capsys)
    assert earlier.name in line and ("as not run" in line) != train


def test_a_record_of_other_settings_functions_or_files_explains_nothing(experiment, project, capsys):
    experiment.run(), experiment.run(fit=baseline, name="mine", version=1)
    relabel()
    (project / "other.jsonl").write_text((project / "mine.jsonl").read_text())
    stored = Experiment(profile="tiny", corpus="mine.jsonl", train=False)
    asked = [
        {"seed": 2},
        {"method": "cert"},
        {"corpus": "other.jsonl"},
        {"fit": baseline, "name": "mine", "version": 2},
    ]
    assert [stored.run(**changes) for changes in asked] == [None] * 4
    assert explanations(capsys) == []


def test_a_run_that_is_missing_for_another_reason_is_not_blamed_on_the_corpus(experiment, monkeypatch, capsys):
    experiment.run()
    monkeypatch.setattr("etre_core.training.VERSION", -1)
    assert Experiment(profile="tiny", corpus="mine.jsonl", train=False).run() is None
    assert explanations(capsys) == []


def test_an_earlier_result_keeps_its_scores_and_is_not_lined_up_with_the_new_reading(experiment):
    results = [experiment.run(seed=seed, paper="uast") for seed in (1, 2)]
    right = results[0].predictions().eval("gold == predicted").mean()
    relabel()
    assert results[0].f1() == pytest.approx(100 * right)
    for ask in (results[0].predictions, results[0].model, lambda: experiment.ensemble(results)):
        with pytest.raises(InputError, match="own-baseline-.* another reading of mine.jsonl"):
            ask()


def test_a_corpus_that_changes_while_a_run_waits_is_not_recorded_under_the_old_name(experiment, project):
    run, store = Run(experiment.settings()), Store(project / "results/tiny")
    path = store.path(run.name)
    relabel()
    with pytest.raises(InputError, match="another reading"):
        execution.ensure(run, store)
    assert not path.exists()
