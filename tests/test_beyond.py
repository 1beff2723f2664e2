"""Folds, methods of one's own, ensembles, and the ideas that notebook 09 defines."""

import copy
import math
from collections import namedtuple
from dataclasses import replace

import nbformat
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from conftest import ROOT

from etre_core.data import load_corpus, pairs_of
from etre_core.data.batches import collate
from etre_core.data.contexts import Row
from etre_core.data.shares import corpus_for
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.methods.baseline import baseline
from etre_core.methods.uast import uast
from etre_core.models import RelationModel
from etre_core.relations import POINT_LABELS
from etre_core.settings import Settings
from etre_core.training import Task, Trained, snapshot
from etre_core.uncertainty import estimate


@pytest.fixture
def experiment(project):
    return Experiment(profile="tiny")


@pytest.fixture
def ideas(experiment):
    """What the notebook's cells define, up to its screening. Nothing is trained."""
    names = {"experiment": Experiment(profile="tiny", train=False)}
    for cell in nbformat.read(ROOT / "notebooks/09_beyond.ipynb", 4).cells[2:]:
        if cell.source.startswith("## Screening"):
            return names
        if cell.cell_type == "code":
            exec(cell.source.replace("experiment = Experiment.from_notebook(globals())", ""), names)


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
    experiment = Experiment(profile="tiny", settings={"cells": "beyond/*/A"})
    assert experiment.run(cell="beyond/demo/B/", labelled=0.1) is None
    assert experiment.run(cell="beyond/demo/A/", labelled=0.1).name == experiment.run(cell="beyond", labelled=0.1).name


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


def test_without_options_the_notebooks_method_is_the_baseline_and_each_option_changes_it(ideas, task, settings):
    def weights(trained):
        return trained.model.encoder.encoder.layer[1].output.dense.weight

    plain = weights(baseline(task, settings))
    assert torch.equal(weights(ideas["fit"](task, settings)), plain)
    options = {"first": True, "heads": True, "products": True, "reverse": True, "logic": 1, "average": 0.9}
    for key, value in (options | {"decay": 0.5, "silver": True}).items():
        assert not torch.equal(weights(ideas["fit"](task, settings, **{key: value})), plain), key


def test_the_joint_student_is_uasts_at_beta_0_and_follows_its_keys_otherwise(ideas, task, settings, trained_teacher):
    pool, settings = pairs_of(load_corpus("demo").train[12:16]), settings.replace(head="bilstm")

    def joint(beta, seed):
        keys = torch.randn(len(task.train), 3, 32, generator=torch.Generator().manual_seed(seed))
        model = copy.deepcopy(trained_teacher)
        ideas["joint_round"](model, task, pool, F.normalize(keys, dim=2), settings.replace(beta=beta), 0)
        return model.head.classifier[1].weight

    student = uast(copy.deepcopy(trained_teacher), task, pool, settings).model
    assert torch.allclose(joint(0, 1), student.head.classifier[1].weight, atol=1e-5)
    assert not torch.allclose(joint(1, 1), joint(1, 2), atol=1e-3)


def test_the_logic_loss_is_that_of_the_labellings_that_points_allow(ideas):
    a, b, c = (0, 1), (1, 2), (2, 3)
    batch = collate([Row((5, 6, 7), [0, 1, 2], [(a, b), (b, c), (c, a)])], 0)
    # a BEFORE b BEFORE c allows only c AFTER a, which has probability 0.25.
    probabilities = torch.tensor([[1.0, 0, 0, 0], [1, 0, 0, 0], [0.5, 0.25, 0.125, 0.125]])
    assert ideas["logic_loss"](probabilities.log(), batch, POINT_LABELS).item() == pytest.approx(math.log(4))


def test_the_sampler_takes_the_most_certain_of_each_label(ideas):
    pool = estimate(torch.full((2, 6, 2), 0.5))
    pool = replace(pool, label=torch.tensor([0, 0, 0, 0, 1, 1]), bald=torch.tensor([0.3, 0.1, 0.2, 0.4, 0.9, 0.8]))
    assert sorted(ideas["certain_of_each_label"](pool, 3, None).tolist()) == [1, 2, 5]


def test_each_layer_keeps_its_share_of_a_step(ideas, task, settings):
    model = RelationModel(settings, task.labels)
    before, take_back = snapshot(model), ideas["slower_below"](model, 0.5)
    for _ in range(2):
        model.load_state_dict({name: weight + 1 for name, weight in model.state_dict().items()})
        take_back()
    names = [f"encoder.encoder.layer.{layer}.output.dense.bias" for layer in range(3)]
    assert [(snapshot(model)[name] - before[name]).mean().item() for name in names] == pytest.approx([0.5, 1, 2])


def test_a_dev_documents_own_labels_do_not_choose_its_vague_factor(ideas, task, trained_teacher):
    first = [pair for pair in task.dev if pair.document is task.dev[0].document]

    def factor(label, documents):
        dev = [replace(pair, label=label) if pair in documents else pair for pair in task.dev]
        return ideas["with_vague_factor"](trained_teacher, replace(task, dev=dev), first, torch.ones(len(first), 6))

    assert torch.equal(factor("VAGUE", first), factor("BEFORE", first))
    assert factor("VAGUE", task.dev)[0, -1] > factor("BEFORE", task.dev)[0, -1]


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize("idea", ["heads", "first"])
def test_no_other_corpus_teaches_a_document_that_is_scored(ideas, settings, monkeypatch, idea, folds):
    """As MATRES holds TB-Dense's documents, the other corpora here hold all of the scored one's as training data."""
    whole, settings = load_corpus("demo"), settings.replace(folds=folds)
    extra = whole.train[0].model_copy(update={"id": "extra"})
    other = replace(whole, train=(*whole.train, *whole.dev, *whole.test, extra))
    corpus, taught = corpus_for(settings), []

    def learner(settings, labels):
        model = RelationModel(settings, labels)
        model.rows = lambda pairs: taught.append(pairs) or []
        return model

    monkeypatch.setattr(ideas["experiment"], "synthetic", False)  # which adds TDDMan
    monkeypatch.setattr(ideas["training"], "train", lambda *_, **__: [])
    ideas["load_corpus"] = lambda name, *split, **seed: load_corpus(name, *split, **seed) if name == "demo" else other
    ideas["baseline"] = lambda task, own: taught.append(task.train) or Trained(RelationModel(own, task.labels), [])
    ideas["RelationModel"] = learner
    ideas["fit"](Task(corpus.labels, "all", pairs_of(corpus.train), pairs_of(corpus.dev)), settings, **{idea: True})
    others = [found for found in map(ideas["ids"], taught) if "extra" in found]
    # The first epoch serves every fold, so it must leave out the documents of them all.
    allowed = set() if idea == "first" and folds else {document.id for document in corpus.train}
    assert others == [allowed | {"extra"}] * (2 if idea == "heads" else 1)


def climbed(alone, scores):
    """The ladder's cell, run on invented scores: the gains of ideas alone, and the F1 of each set of steps."""

    def cook(_row, _corpus, _column, _folds, recipe):
        return [scores[" ".join(recipe)]] if " ".join(recipe) in scores else []

    ideas = {"A head for each corpus": "heads", "Wider head": "wide", "Logic loss": "logic", "Reversed pairs": "turned"}
    names = {
        "IDEAS": {idea: {key: 1} for idea, key in ideas.items()},
        "screening": pd.DataFrame({"gain": alone}, index=list(ideas)),
        "plan": {"large_settings": {"large": 1}},
        **{"FAST": {"fast": 1}, "plain": [scores[""]], "fast": [scores["fast"]], "screened": "demo", "FOLDS": []},
        **{"cook": cook, "compared": lambda *_: {}, "f1": lambda found, _: pd.Series(found), "namedtuple": namedtuple},
    }
    cells = nbformat.read(ROOT / "notebooks/09_beyond.ipynb", 4).cells
    exec(next(cell.source for cell in cells if cell.source.startswith("COSTLY")), names)
    return [names[rung] and " ".join(names[rung].recipe) for rung in ("affordable", "chosen")]


def test_cheap_steps_stack_costly_ones_compete_and_nothing_is_chosen_before_all_have_run():
    alone = [2.0, 1.0, 0.5, 0.4]
    scores = {"": 59, "fast": 60, "fast wide": 61, "fast wide logic": 61, "fast wide heads": 62}
    assert climbed(alone, scores) == ["fast wide", None]
    scores["fast wide large"] = 63
    assert climbed(alone, scores) == ["fast wide", "fast wide large"]
    assert climbed(alone, scores | {"fast wide heads": 64}) == ["fast wide", "fast wide heads"]
    assert climbed(alone, scores | {"": 65}) == ["fast wide", ""]
    assert climbed([*alone[:3], math.nan], scores) == [None, None]


def test_a_mistyped_cell_of_the_notebook_is_refused(project, refused):
    arguments = "run", "params/tiny.yml", "--only", "09", "--no-train", "--set", "cells=beyond/demo/*/screning"
    assert "'beyond/demo/*/screning' matches no cell" in refused(*arguments)
