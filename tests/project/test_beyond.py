"""The ideas of notebook 09, and how it compares them."""

import copy
import json
from dataclasses import replace

import pytest
import torch
from beyond import ensembles
from beyond.vague import SecondStep, TwoAnnotators, VagueEvents, disagreement, of_other_pairs, with_vague_events

from etre_core.errors import RunError
from etre_core.experiments import Experiment, contrast
from etre_core.inference import predict
from etre_core.methods.baseline import baseline
from etre_core.models import RelationModel


@pytest.mark.parametrize("vague", [0, 1, 3])
def test_two_annotators_disagree_as_often_as_two_dice(vague):
    logits, expected = torch.tensor([0.5, 0.3, 0.2]).log().tolist(), [0.25, 0.09, 0.04]
    logits.insert(vague, 99.0)
    expected.insert(vague, 2 * (0.15 + 0.10 + 0.06))
    assert disagreement(torch.tensor([logits]), vague).exp()[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("vague", [0, 2])
def test_one_unplaced_event_makes_a_pair_vague(vague):
    p, expected = [0.5, 0.3], [0.5 * 0.4, 0.3 * 0.4]  # both events are placed with probability 0.5 * 0.8
    p.insert(vague, 0.2)
    expected.insert(vague, 0.2 * 0.4 + 0.6)
    found = with_vague_events(torch.tensor([p]).log(), torch.tensor([[0.5, 0.2]]).logit(), vague)
    assert found.exp()[0].tolist() == pytest.approx(expected)


def test_extreme_logits_still_give_a_distribution_and_a_gradient():
    logits = (200 * torch.randn(50, 6, generator=torch.Generator().manual_seed(0))).requires_grad_()
    for log_p in (disagreement(logits, 5), with_vague_events(logits, logits[:, :2], 5)):
        assert log_p.exp().sum(dim=1).tolist() == pytest.approx([1] * 50, abs=1e-4)
        assert log_p.isfinite().all() and torch.autograd.grad(log_p[:, 5].sum(), logits)[0].isfinite().all()


def test_the_second_step_reads_an_events_other_pairs_from_that_events_side():
    p = torch.tensor([[1.0, 0, 0], [0, 0, 1], [0.8, 0.2, 0], [0, 1, 0]])  # before, after, vague
    found = of_other_pairs(p, torch.tensor([[1, 2], [1, 3], [4, 1], [5, 6]]), [1, 0, 2])
    expected = torch.zeros(4, 2, 3)
    expected[0, 0], expected[1, 0], expected[2, 1] = torch.tensor([[0.1, 0.4, 0.5], [0.6, 0.4, 0], [0.5, 0, 0.5]])
    assert torch.allclose(found, expected)


@pytest.mark.parametrize("idea", [TwoAnnotators, VagueEvents, SecondStep])
def test_an_idea_starts_from_the_plain_models_weights_and_trains_its_own(idea, task, settings):
    settings = settings.replace(head="pair", lean=True)
    plain, model = (kind(settings, task.labels) for kind in (RelationModel, idea))
    before = copy.deepcopy(model.state_dict())
    assert all(torch.equal(weight, before[name]) for name, weight in plain.state_dict().items())
    assert torch.allclose(predict(model, task.dev), predict(plain, task.dev)) == (idea is SecondStep)
    after = baseline(task, settings, model).model.state_dict()
    own = before.keys() - plain.state_dict().keys()
    assert bool(own) == (idea is not TwoAnnotators) and not any(torch.equal(before[name], after[name]) for name in own)
    assert not torch.allclose(predict(model, task.dev), predict(baseline(task, settings).model, task.dev))


def test_an_ensemble_takes_the_mean_probability_and_not_the_majority(monkeypatch, task, settings):
    monkeypatch.setattr(ensembles, "predict", lambda model, _pairs: model)
    members = [torch.tensor([row]) for row in ([0.6, 0.4], [0.6, 0.4], [0.1, 0.9])]
    assert ensembles.ensemble(task, settings, members).decode([], members[0]).tolist() == [1]


def test_a_student_moves_to_what_all_the_members_say_of_the_pool(monkeypatch, task, settings, trained_teacher):
    pool = [replace(pair, label=None) for pair in task.dev]
    monkeypatch.setattr(ensembles, "silver_pool", lambda _: pool)

    def share_of(label):
        other = copy.deepcopy(trained_teacher)
        other.head.classifier[-1].bias.data[label] += 50
        trained = ensembles.distilled(task, settings, [copy.deepcopy(trained_teacher), other])
        return predict(trained.model, pool).mean(dim=0)

    first, second = share_of(0), share_of(1)
    assert first[0] > second[0] and second[1] > first[1]


def declaring(table, **parameters):
    return Experiment.from_notebook({"profile": "tiny", "TABLES": {"mine": table}, **parameters})


def test_a_gain_is_that_of_all_folds_together_and_shared_runs_keep_their_plain_names(project):
    small, rows = {"labelled": 0.2, "choose_on_dev": False}, {"Mean": {}, "Pair": {"head": "pair"}}
    layout = {"repeats": 2, "folds": 2, "scored": [], "shared": True}
    (experiment := declaring({"title": "Heads", "all": small, "rows": rows, **layout})).train("mine")
    runs = experiment.blocks("mine")

    def accuracy(row):
        pairs = [result.predictions("dev") for result in runs.query("arm == @row")["result"]]
        return 100 * sum((own["gold"] == own["predicted"]).sum() for own in pairs) / sum(map(len, pairs))

    assert contrast(runs, "Pair", "Mean").points == pytest.approx(accuracy("Pair") - accuracy("Mean"))
    assert len(runs) == 8 and set(experiment.table("mine").cells["split"]) == {"cv"}
    assert experiment.run(**small, folds=2, fold=1, seed=2001, split_seed=2001).name in set(runs["run"])


def test_an_ensembles_run_names_its_members_and_trains_none_of_them_twice(project, capsys):
    rows = {
        "Pair": {"head": "pair", "keep": True},
        "Second": {"model": SecondStep, "name": "second", "version": 1, "keep": True},
        "Both": {"fit": ensembles.ensemble, "members": ["Pair", "Second"], "name": "mean", "version": 1},
    }
    (experiment := declaring({"title": "Mine", "all": {"labelled": 0.2}, "rows": rows})).train("mine/*/Both")
    assert capsys.readouterr().out.count("epoch 1 of") == 2
    first, second, both = (result.record for result in experiment.grid("mine")["result"])
    assert both["custom"]["options"]["members"] == [first["run"], second["run"]]
    answers = zip(*(record["test_predictions"] for record in (first, second, both)), strict=True)
    assert all(joint == one for one, other, joint in answers if one == other)

    experiment.store.path(second["run"]).write_text(json.dumps(second | {"checksum": "another"}))
    rows["Both"]["version"] = 2
    with pytest.raises(RunError, match=f"{second['run']} was trained again, and its weights differ"):
        experiment.train("mine")


@pytest.mark.slow
def test_a_mistyped_cell_of_the_notebook_is_refused(project, refused):
    arguments = "run", "params/tiny.yml", "--only", "09", "--no-train", "--set", "cells=beyond_plateau/demo/Pair hed"
    assert "did you mean 'Pair head'?" in refused(*arguments)
