"""The ideas of notebook 09's first search."""

import copy
import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from etre_core.data import load_corpus, pairs_of
from etre_core.data.batches import collate
from etre_core.data.contexts import Row
from etre_core.data.shares import corpus_for
from etre_core.experiments import Experiment
from etre_core.ideas import changes
from etre_core.ideas.first_search import FirstSearch
from etre_core.ideas.search import Search
from etre_core.ideas.students import certain_of_each_label, joint_round
from etre_core.methods.baseline import baseline
from etre_core.methods.uast import uast
from etre_core.models import RelationModel
from etre_core.relations import POINT_LABELS
from etre_core.training import Task, Trained, snapshot
from etre_core.uncertainty import estimate


def test_without_options_the_first_searchs_method_is_the_baseline_and_each_option_changes_it(task, settings):
    def weights(trained):
        return trained.model.encoder.encoder.layer[1].output.dense.weight

    plain = weights(baseline(task, settings))
    assert torch.equal(weights(changes.fit(task, settings)), plain)
    options = {"first": True, "heads": True, "products": True, "reverse": True, "logic": 1, "average": 0.9}
    for key, value in (options | {"decay": 0.5, "silver": True}).items():
        assert not torch.equal(weights(changes.fit(task, settings, **{key: value})), plain), key


def test_the_joint_student_is_uasts_at_beta_0_and_follows_its_keys_otherwise(task, settings, trained_teacher):
    pool, settings = pairs_of(load_corpus("demo").train[12:16]), settings.replace(head="bilstm")

    def joint(beta, seed):
        keys = torch.randn(len(task.train), 3, 32, generator=torch.Generator().manual_seed(seed))
        model = copy.deepcopy(trained_teacher)
        joint_round(model, task, pool, F.normalize(keys, dim=2), settings.replace(beta=beta), 0)
        return model.head.classifier[1].weight

    student = uast(copy.deepcopy(trained_teacher), task, pool, settings).model
    assert torch.allclose(joint(0, 1), student.head.classifier[1].weight, atol=1e-5)
    assert not torch.allclose(joint(1, 1), joint(1, 2), atol=1e-3)


def test_the_logic_loss_is_that_of_the_labellings_that_points_allow():
    a, b, c = (0, 1), (1, 2), (2, 3)
    batch = collate([Row((5, 6, 7), [0, 1, 2], [(a, b), (b, c), (c, a)])], 0)
    # a BEFORE b BEFORE c allows only c AFTER a, which has probability 0.25.
    probabilities = torch.tensor([[1.0, 0, 0, 0], [1, 0, 0, 0], [0.5, 0.25, 0.125, 0.125]])
    assert changes.logic_loss(probabilities.log(), batch, POINT_LABELS).item() == pytest.approx(math.log(4))


def test_the_sampler_takes_the_most_certain_of_each_label():
    pool = estimate(torch.full((2, 6, 2), 0.5))
    pool = replace(pool, label=torch.tensor([0, 0, 0, 0, 1, 1]), bald=torch.tensor([0.3, 0.1, 0.2, 0.4, 0.9, 0.8]))
    assert sorted(certain_of_each_label(pool, 3, None).tolist()) == [1, 2, 5]


def test_each_layer_keeps_its_share_of_a_step(task, settings):
    model = RelationModel(settings, task.labels)
    before, take_back = snapshot(model), changes.slower_below(model, 0.5)
    for _ in range(2):
        model.load_state_dict({name: weight + 1 for name, weight in model.state_dict().items()})
        take_back()
    names = [f"encoder.encoder.layer.{layer}.output.dense.bias" for layer in range(3)]
    assert [(snapshot(model)[name] - before[name]).mean().item() for name in names] == pytest.approx([0.5, 1, 2])


def test_a_dev_documents_own_labels_do_not_choose_its_vague_factor(task, trained_teacher):
    first = [pair for pair in task.dev if pair.document is task.dev[0].document]

    def factor(label, documents):
        dev = [replace(pair, label=label) if pair in documents else pair for pair in task.dev]
        return changes.with_vague_factor(trained_teacher, replace(task, dev=dev), first, torch.ones(len(first), 6))

    assert torch.equal(factor("VAGUE", first), factor("BEFORE", first))
    assert factor("VAGUE", task.dev)[0, -1] > factor("BEFORE", task.dev)[0, -1]


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize("idea", ["heads", "first"])
def test_no_other_corpus_teaches_a_document_that_is_scored(settings, monkeypatch, idea, folds):
    """As MATRES holds TB-Dense's documents, the other corpora here hold all of the scored one's as training data."""
    whole, settings = load_corpus("demo"), settings.replace(folds=folds)
    extra = whole.train[0].model_copy(update={"id": "extra"})
    other = replace(whole, train=(*whole.train, *whole.dev, *whole.test, extra))
    corpus, taught = corpus_for(settings), []

    def learner(settings, labels):
        model = RelationModel(settings, labels)
        model.rows = lambda pairs: taught.append(pairs) or []
        return model

    stand_ins = {
        "CORPORA": {"demo": SimpleNamespace(other="demo4", synthetic=False)},  # which adds TDDMan
        "train": lambda *_, **__: [],
        "load_corpus": lambda name, *split, **seed: load_corpus(name, *split, **seed) if name == "demo" else other,
        "baseline": lambda task, own: taught.append(task.train) or Trained(RelationModel(own, task.labels), []),
        "RelationModel": learner,
    }
    for name, value in stand_ins.items():
        monkeypatch.setattr(changes, name, value)
    changes.taught_elsewhere.cache_clear()
    changes.fit(Task(corpus.labels, "all", pairs_of(corpus.train), pairs_of(corpus.dev)), settings, **{idea: True})
    others = [found for found in map(changes.ids, taught) if "extra" in found]
    # The first epoch serves every fold, so it must leave out the documents of them all.
    allowed = set() if idea == "first" and folds else {document.id for document in corpus.train}
    assert others == [allowed | {"extra"}] * (2 if idea == "heads" else 1)


def test_the_first_search_trains_only_the_cells_that_are_named(project):
    def trained(cells):
        search = Search(Experiment(profile="tiny", settings={"cells": cells}))
        assert FirstSearch(search, {"frozen_layers": 1}, {"demo": 1}).run(("Chosen recipe", "chosen")) is None
        return {(row, column) for (row, _, column), found in search.cells.items() if found}

    assert trained("*") == trained("beyond/demo") == set()
    found = trained(["beyond/*/Wider head", "beyond/*/Both papers"])
    assert found == {("Wider head", "screening"), ("Both papers", "30%")}
