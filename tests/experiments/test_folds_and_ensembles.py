"""Folds, methods of one's own, and ensembles."""

import pandas as pd
import pytest
import torch
from conftest import add_notebook

from etre_core.data import load_corpus, pairs_of
from etre_core.data.shares import corpus_for
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.methods.baseline import baseline
from etre_core.settings import Settings


@pytest.fixture
def experiment(project):
    return Experiment(profile="tiny")


def test_every_training_and_dev_document_is_dev_in_exactly_one_fold():
    whole, folds = load_corpus("demo"), [corpus_for(Settings(corpus="demo", folds=3, fold=n)) for n in range(3)]
    known = sorted(document.id for document in (*whole.train, *whole.dev))
    assert sorted(document.id for fold in folds for document in fold.dev) == known
    assert all(sorted(d.id for d in (*fold.train, *fold.dev)) == known and fold.test == whole.test for fold in folds)
    sizes = [len(pairs_of(fold.dev)) for fold in folds]
    assert max(sizes) - min(sizes) <= max(len(document.relations) for document in whole.train)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"fold": 1}, "must be below folds"),
        ({"folds": 500}, "112 documents"),
        ({"method": "own"}, "go together"),
        ({"options": {"a": 1}}, "go together"),
        ({"fit": baseline, "options": {"a": {1}}}, "must be JSON"),
    ],
)
def test_a_mistaken_run_is_refused(experiment, arguments, cause):
    with pytest.raises(InputError, match=cause):
        experiment.run(**arguments)


def test_a_method_of_ones_own_is_named_by_its_options_and_by_every_setting(experiment):
    def fit(task, settings, factor=1):
        return baseline(task, settings.replace(lr=factor * settings.lr))

    own = {"fit": fit, "name": "mine", "version": 1, "labelled": 0.2}
    runs = [experiment.run(**own | changes) for changes in ({}, {"options": {"factor": 3}}, {"tau": 0.5})]
    library = experiment.run(labelled=0.2)
    assert len({run.name for run in runs}) == 3
    assert runs[0].curve["loss"][0] == library.curve["loss"][0] != runs[1].curve["loss"][0]
    assert torch.equal(runs[0].model().head.classifier[1].weight, library.model().head.classifier[1].weight)
    assert sorted(pd.read_csv("results/tiny/runs.csv")["method"]) == ["baseline", "mine", "mine", "mine"]


def test_a_run_for_a_cell_is_trained_only_if_the_profile_wants_that_cell(project):
    add_notebook(project, "TRAINS_HERE = ['mine']")
    experiment = Experiment(profile="tiny", settings={"cells": "mine/*/A"})
    assert experiment.run(cell="mine/demo/B/", labelled=0.1) is None
    assert experiment.run(cell="mine/demo/A/", labelled=0.1).name == experiment.run(cell="mine", labelled=0.1).name


def test_an_ensemble_takes_the_majority_and_breaks_ties_by_dev(experiment):
    members = [experiment.run(seed=seed, labelled=0.1) for seed in (1, 2, 3)]
    votes = [("BEFORE", "BEFORE"), ("AFTER", "VAGUE"), ("INCLUDES", "VAGUE")]
    for member, dev_f1, labels in zip(members, (10, 30, 20), votes, strict=True):
        member.record["scores"]["dev"]["f1"], member.record["test_predictions"][:2] = dev_f1, labels
    members[1].record["test_predictions"][2], members[0].record["test_predictions"][2] = "AFTER", "BEFORE"
    members[2].record["test_predictions"][2] = "BEFORE"
    voted = experiment.ensemble(members)
    pairs = voted.predictions()
    assert list(pairs["predicted"][:3]) == ["AFTER", "VAGUE", "BEFORE"]
    assert voted.f1() == pytest.approx(100 * (pairs["gold"] == pairs["predicted"]).mean())
    assert Experiment(profile="tiny", train=False).ensemble(members[::-1]).name == voted.name
    with pytest.raises(InputError, match="same dev documents"):
        experiment.ensemble([members[0], experiment.run(labelled=0.1, folds=2)])
