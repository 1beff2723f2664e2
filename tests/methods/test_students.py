"""UAST and what it is compared with, on a tiny encoder."""

import copy
import math
import random
from dataclasses import replace

import pytest
import torch
from conftest import same_weights

from etre_core.consistency import triangles, violations
from etre_core.data import load_corpus, pairs_of
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.inference import predict
from etre_core.methods import uast as students
from etre_core.methods.han import han
from etre_core.methods.mean_teacher import mean_teacher, ramp
from etre_core.methods.student_batches import PseudoLabelled, teacher_like_batches
from etre_core.methods.uast import control, gold_pool, mc_dropout, self_training, uast
from etre_core.models import RelationModel
from etre_core.training import Task, move_average, snapshot


@pytest.fixture
def teacher(trained_teacher):
    return copy.deepcopy(trained_teacher)


@pytest.fixture
def pool():
    return pairs_of(load_corpus("demo").train[12:20])


@pytest.mark.parametrize("method", [uast, self_training, control, mean_teacher])
def test_scrambling_the_pools_labels_changes_no_weight(teacher, task, pool, settings, method):
    scrambled = [replace(pair, label=other.label) for pair, other in zip(pool, reversed(pool), strict=True)]
    first, second = (snapshot(method(copy.deepcopy(teacher), task, p, settings).model) for p in (pool, scrambled))
    assert same_weights(first, second) and not same_weights(first, snapshot(teacher))


@pytest.mark.parametrize("method", [uast, self_training, control, mean_teacher])
def test_an_empty_pool_is_refused(teacher, task, settings, method):
    with pytest.raises(InputError, match="empty"):
        method(teacher, task, [], settings)


def test_mc_dropout_is_seeded_varies_between_passes_and_leaves_the_model_alone(teacher, pool):
    before, passes = predict(teacher, pool), mc_dropout(teacher, pool, 3, seed=1)
    assert passes.shape == (3, len(pool), 6) and (passes[0] != passes[1]).any(dim=1).all()
    assert torch.equal(passes, mc_dropout(teacher, pool, 3, seed=1))
    assert not teacher.training and torch.equal(before, predict(teacher, pool))


def test_passes_that_are_all_the_same_are_refused(settings, task, encoder_without_dropout):
    model = RelationModel(settings.replace(encoder=encoder_without_dropout, dropout=0), task.labels)
    with pytest.raises(InputError, match="all the same"):
        mc_dropout(model, task.dev, 5, seed=1)


def test_the_control_takes_as_many_steps_as_uast(teacher, task, pool, settings):
    steps = [method(copy.deepcopy(teacher), task, pool, settings).curve[0]["steps"] for method in (uast, control)]
    assert steps == [math.ceil((len(task.train) + len(pool) / 2) / 32)] * 2


def test_the_student_learns_the_vote_for_the_pairs_that_were_selected(teacher, task, pool, settings):
    passes = torch.eye(6)[torch.arange(len(pool)) % 2 + 2].expand(2, -1, -1)  # even places vote 2, odd ones 3
    odd = {
        "select": lambda *_: torch.arange(1, len(pool), 2),
        "weigh": lambda chosen: 1e3 * torch.ones_like(chosen.bald),
    }
    student = uast(teacher, task, pool, settings.replace(head_lr=0.2), passes=passes, **odd).model
    assert predict(student, pool).argmax(dim=1).mode().values == 3


@pytest.mark.parametrize(
    "functions",
    [
        {"select": lambda pool, *_: pool.bald > 0},
        {"select": lambda *_: torch.tensor([10**6])},
        {"weigh": lambda chosen: chosen.bald * torch.nan},
    ],
)
def test_a_bad_function_of_ones_own_is_named(teacher, task, pool, settings, functions):
    with pytest.raises(InputError, match=f"^{next(iter(functions))}"):
        uast(teacher, task, pool, settings, **functions)


@pytest.mark.parametrize(
    ("method", "scores", "kept"),
    [(uast, [50, 55, 60, 58], 2), (uast, [50, 40], 1), (uast, [1, 2, 3, 4, 5], 4), (control, [50, 40, 45, 30, 20], 2)],
)
def test_rounds_end_when_dev_stops_improving_and_keep_the_best_student(
    teacher, task, pool, settings, monkeypatch, method, scores, kept
):
    seen = []

    def scripted(_task, model):
        seen.append(snapshot(model))
        return scores[len(seen) - 1]

    monkeypatch.setattr(Task, "dev_f1", scripted)
    trained = method(teacher, task, pool, settings.replace(rounds=4))
    assert [point["round"] for point in trained.curve] == list(range(1, len(scores)))
    assert same_weights(snapshot(trained.model), seen[kept])


def test_the_weight_scale_multiplies_the_weights_of_the_selected_pairs(teacher, task, pool, settings, monkeypatch):
    monkeypatch.setattr(students, "train_in_rounds", lambda *arguments: arguments[4](0))
    plain, scaled = (uast(teacher, task, pool, settings.replace(weight_scale=scale)) for scale in (1, 0.1))
    assert plain.pairs == scaled.pairs and torch.allclose(scaled.weights, plain.weights / 10)


def test_mean_teacher_returns_the_average(teacher, task, pool, settings):
    start = teacher.head.classifier[1].weight.detach().clone()
    average = mean_teacher(teacher, task, pool, settings.replace(average_decay=0.99)).model
    moved = [(model.head.classifier[1].weight - start).norm() for model in (average, teacher)]
    assert 0 < moved[0] < moved[1] / 5


def test_the_moving_average_and_the_ramp_are_those_worked_by_hand():
    average, model = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    average.weight.data.fill_(1), model.weight.data.fill_(3)
    move_average(average, model, 0.9)
    assert average.weight.item() == pytest.approx(1.2)
    assert [ramp(x, 0.4) for x in (0, 0.2, 0.9)] == pytest.approx([math.exp(-5), math.exp(-1.25), 1])


def test_han_trains_the_head_alone_and_decodes_consistently(teacher, task, settings):
    encoder, head = snapshot(teacher.encoder), snapshot(teacher.head)
    trained = han(teacher, task, settings)
    assert same_weights(encoder, snapshot(teacher.encoder)) and not same_weights(head, snapshot(teacher.head))
    pairs = pairs_of(load_corpus("demo").test[:1])
    noise = torch.rand(len(pairs), 6, generator=torch.Generator().manual_seed(0))
    found = triangles([(pair.source.id, pair.target.id) for pair in pairs])
    assert violations(noise.argmax(dim=1).tolist(), found, task.labels)
    assert not violations(trained.decode(pairs, noise).tolist(), found, task.labels)


def spied(monkeypatch):
    """The arguments of each call of the training loop, which does not run."""
    calls = []
    monkeypatch.setattr(students, "train", lambda *arguments, **_: calls.append(arguments) or [{"dev_f1": 0}])
    return calls


def test_with_like_batches_every_method_is_dealt_the_same_rows(teacher, task, pool, settings, monkeypatch):
    calls = spied(monkeypatch)
    for method in (control, uast, self_training, gold_pool):
        method(teacher, task, pool, settings.replace(like_batches=True))
    alone, *others = ([batch.index.tolist() for batch in call[1](random.Random(0))] for call in calls)
    assert others[0] == others[1] == others[2]
    assert [[index for index in step if index < len(task.train)] for step in others[0]] == alone
    assert all(len(step) > len(own) for step, own in zip(others[0], alone, strict=True))
    assert {index for step in others[0] for index in step} == set(range(len(task.train) + len(pool)))


def test_an_epoch_of_like_batches_sums_to_equation_9(teacher, task, pool):
    added = PseudoLabelled([pool[5], pool[0], pool[5]], torch.tensor([1, 2, 1]), torch.tensor([2.0, 7.0, 3.0]))
    batches, objective = teacher_like_batches(teacher.eval(), task, added, pool, 32)
    total = sum(objective(batch, 0)["loss"].item() for batch in batches(random.Random(0)))
    labelled = -predict(teacher, task.train)[range(len(task.train)), teacher.targets(task.train)].log().mean()
    pseudo = -(predict(teacher, added.pairs)[range(3), added.targets].log() * added.weights).mean()
    assert total * 32 / len(task.train) == pytest.approx(float(labelled + pseudo), rel=1e-4)


def test_a_large_pool_is_sampled_so_that_steps_stay_small(teacher, task):
    pool, few = pairs_of(load_corpus("demo").train[12:]), replace(task, train=task.train[:60])
    added = PseudoLabelled(pool, torch.zeros(len(pool), dtype=torch.long), torch.ones(len(pool)))
    batches, _ = teacher_like_batches(teacher, few, added, pool, 32)
    assert len(pool) > 600 and 300 <= sum(len(batch.index) for batch in batches(random.Random(0))) < 340


@pytest.mark.parametrize("method", [uast, control, mean_teacher, han])
def test_a_students_rate_is_a_multiple_of_both_of_its_teachers(teacher, task, pool, settings, method):
    halved = settings.replace(lr=settings.lr / 2, head_lr=settings.head_lr / 2)
    first, second, third = (
        snapshot(method(copy.deepcopy(teacher), task, *[pool] * (method is not han), own).model)
        for own in (settings.replace(student_rate=0.5), halved, settings)
    )
    assert same_weights(first, second) and not same_weights(first, third)


def test_without_choosing_on_dev_every_round_runs_and_dev_changes_no_weight(teacher, task, pool, settings, monkeypatch):
    found = []
    for scores in (range(9), range(9, 0, -1)):
        monkeypatch.setattr(Task, "dev_f1", lambda *_, scores=iter(scores): next(scores))  # noqa: B008
        own = settings.replace(rounds=3, student_epochs=2, choose_on_dev=False)
        found.append(uast(copy.deepcopy(teacher), task, pool, own))
    assert [point["round"] for point in found[1].curve] == [1, 1, 2, 2, 3, 3]
    assert same_weights(*(snapshot(trained.model) for trained in found))


def test_the_gold_pool_is_self_training_with_the_true_labels(teacher, task, pool, settings):
    said = [task.labels[label] for label in predict(teacher, pool).argmax(dim=1)]
    agreeing = [replace(pair, label=label) for pair, label in zip(pool, said, strict=True)]
    plain, same, true = (
        snapshot(method(copy.deepcopy(teacher), task, own, settings).model)
        for method, own in ((self_training, pool), (gold_pool, agreeing), (gold_pool, pool))
    )
    assert same_weights(plain, same) and not same_weights(plain, true)


def test_the_gold_pool_is_for_experiments_on_one_corpus(project, refused):
    assert "a control for experiments" in refused("train", "demo", "--method", "gold-pool", "--out", "model")
    with pytest.raises(InputError, match="another's labels mean something else"):
        Experiment(profile="tiny").run(method="gold-pool", pool="other")
