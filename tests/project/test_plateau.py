"""The ideas of notebook 09's second search, and how it compares them."""

import copy
import json
from dataclasses import replace

import pytest
import torch

from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.ideas import ensembles
from etre_core.ideas.search import Search, fold_counts, paired_gain, repeated_folds
from etre_core.ideas.vague import (
    SecondStep,
    TwoAnnotators,
    VagueEvents,
    disagreement,
    of_other_pairs,
    with_vague_events,
)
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
    assert ensembles.ensemble(members, task, settings).decode([], members[0]).tolist() == [1]


def test_a_student_moves_to_what_all_the_members_say_of_the_pool(monkeypatch, task, settings, trained_teacher):
    pool = [replace(pair, label=None) for pair in task.dev]
    monkeypatch.setattr(ensembles, "silver_pool", lambda _: pool)

    def share_of(label):
        other = copy.deepcopy(trained_teacher)
        other.head.classifier[-1].bias.data[label] += 50
        trained = ensembles.distilled([copy.deepcopy(trained_teacher), other], task, settings)
        return predict(trained.model, pool).mean(dim=0)

    first, second = share_of(0), share_of(1)
    assert first[0] > second[0] and second[1] > first[1]


def test_a_gain_is_that_of_all_folds_together_and_needs_one_machine(project):
    search, places = Search(Experiment(profile="tiny")), repeated_folds(2, 2)
    small = {"labelled": 0.2}
    recipes = {head: small | {"head": head} for head in ("pair", "mean")}
    ours, theirs = search.side_by_side(recipes, "demo", "plateau", places).values()
    assert len({result.record["settings"]["seed"] for result in ours}) == 4

    def accuracy(results):
        pairs = [result.predictions("dev") for result in results]
        return 100 * sum((own["gold"] == own["predicted"]).sum() for own in pairs) / sum(map(len, pairs))

    assert paired_gain(ours, theirs).points == pytest.approx(accuracy(ours) - accuracy(theirs))
    counts, folds = fold_counts(ours)
    assert torch.equal(counts[1, torch.tensor(folds) == 0], ours[2].confusions("dev"))
    assert paired_gain(ours, []) is None

    path = project / f"results/tiny/runs/{ours[0].name}.json"
    path.write_text(path.read_text().replace(ours[0].record["hardware"]["processor"], "another"))
    for _ in ("both are stored", "one is still to be trained"):
        with pytest.raises(InputError, match=f"{ours[0].name}.* must share a machine"):
            Search(Experiment(profile="tiny")).side_by_side(recipes, "demo", "plateau", places)
        path.with_stem(theirs[0].name).unlink(missing_ok=True)


def test_an_ensembles_run_names_its_members_and_trains_none_of_them_twice(project, capsys):
    members = [{"head": "pair", "keep": True}, {"model": SecondStep, "name": "second", "version": 1, "keep": True}]
    recipe, place = {"fit": ensembles.ensemble, "members": members, "name": "mean", "version": 1}, [{"labelled": 0.2}]
    assert Search(Experiment(profile="tiny", train=False)).measure("E", "demo", "", recipe, place) == []
    [result] = Search(Experiment(profile="tiny")).measure("E", "demo", "", recipe, place)
    assert capsys.readouterr().out.count("epoch 1 of") == 2
    names = result.record["custom"]["options"]["members"]
    records = [json.loads((project / f"results/tiny/runs/{name}.json").read_text()) for name in names]
    agreed = zip(*(record["test_predictions"] for record in (result.record, *records)), strict=True)
    assert len(records) == 2 and all(both == first for both, first, second in agreed if first == second)

    path = project / f"results/tiny/runs/{names[1]}.json"
    path.write_text(json.dumps(records[1] | {"checksum": "another"}))
    with pytest.raises(InputError, match=f"weights of {names[1]} came out otherwise"):
        Search(Experiment(profile="tiny")).measure("E", "demo", "", recipe | {"version": 2}, place)


def test_a_mistyped_cell_of_the_notebook_is_refused(project, refused):
    arguments = "run", "params/tiny.yml", "--only", "09", "--no-train", "--set", "cells=beyond/demo/*/screning"
    assert "'beyond/demo/*/screning' matches no cell" in refused(*arguments)
