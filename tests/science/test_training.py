import copy
from dataclasses import replace

import pytest
import torch
from conftest import same_weights

from etre_core.data import load_corpus, pairs_of
from etre_core.errors import InputError
from etre_core.methods.baseline import baseline, cross_entropy
from etre_core.methods.cert import cert
from etre_core.methods.encoder_k import compute_keys, encoder_k
from etre_core.methods.han import han
from etre_core.methods.mean_teacher import mean_teacher
from etre_core.methods.tempacl import tempacl
from etre_core.methods.uast import control, self_training, uast
from etre_core.models import RelationModel
from etre_core.support.devices import choose_device, choose_precision
from etre_core.training import clip_gradients, schedule, shuffled, snapshot, train


def test_a_seed_fixes_the_weights(task, settings):
    first, again, other = (snapshot(baseline(task, settings.replace(seed=seed)).model) for seed in (1, 1, 2))
    assert same_weights(first, again) and not same_weights(first, other)


@pytest.mark.parametrize("head", ["mean", "bilstm"])
def test_both_models_learn_the_stories(task, settings, head):
    corpus = load_corpus("demo")
    whole = replace(task, train=pairs_of(corpus.train), dev=pairs_of(corpus.dev))
    model = baseline(whole, settings.replace(head=head, epochs=4)).model
    guessing = 100 * model.targets(whole.dev).bincount().max() / len(whole.dev)
    assert whole.dev_f1(model) > guessing + 20


def test_the_best_epoch_on_dev_is_kept(task, settings):
    model, seen = RelationModel(settings, task.labels), []

    def dev_f1():
        seen.append(snapshot(model))
        return [10, 30, 20][len(seen) - 1]

    objective = cross_entropy(model, model.targets(task.train), 32)
    train(model, shuffled(model, model.rows(task.train), 32), objective, settings, epochs=3, dev_f1=dev_f1)
    assert [same_weights(snapshot(model), weights) for weights in seen] == [False, True, False]


def test_a_loss_that_is_not_finite_stops_training(task, settings):
    model = RelationModel(settings, task.labels)
    objective = cross_entropy(model, model.targets(task.train), 32, torch.full((len(task.train),), torch.nan))
    with pytest.raises(FloatingPointError, match="epoch 1, step 1"):
        train(model, shuffled(model, model.rows(task.train), 32), objective, settings, epochs=1, dev_f1=None)


def test_frozen_layers_stay_and_the_others_move(task, settings):
    frozen = settings.replace(frozen_layers=2)
    before, after = snapshot(RelationModel(frozen, task.labels)), snapshot(baseline(task, frozen).model)
    moved = [name for name in before if not torch.equal(before[name], after[name])]
    assert {name.startswith("head.") for name in moved} == {True, False}
    assert all(name.startswith(("head.", "encoder.encoder.layer.2.")) for name in moved)


@pytest.mark.parametrize(("limit", "expected"), [(1, [3 / 13, 4 / 13, 12 / 13]), (20, [3, 4, 12])])
def test_gradients_are_scaled_down_to_the_limit_and_never_up(limit, expected):
    weights = [torch.zeros(2, 1), torch.zeros(1), torch.zeros(5)]  # the last has no gradient
    weights[0].grad, weights[1].grad = torch.tensor([[3.0], [4.0]]), torch.tensor([12.0])
    clip_gradients(weights, limit)
    assert torch.cat([weight.grad.flatten() for weight in weights[:2]]).tolist() == pytest.approx(expected)


def test_the_schedule_rises_then_falls():
    assert [schedule(progress, 0.2) for progress in (0, 0.1, 0.2, 0.6, 1)] == pytest.approx([0, 0.5, 1, 0.5, 0])
    assert schedule(0, 0) == 1


@pytest.mark.parametrize(
    ("processor", "avx512_bf16", "amx", "expected"),
    [
        ("AMD EPYC", True, False, "bf16"),
        ("AMD EPYC", False, False, "fp32"),
        ("Intel(R) Xeon(R)", True, True, "bf16"),
        ("Intel(R) Xeon(R)", True, False, "fp32"),
    ],
)
def test_auto_precision_is_bf16_only_where_it_is_faster(monkeypatch, processor, avx512_bf16, amx, expected):
    monkeypatch.setattr("etre_core.support.hardware.processor", lambda: processor)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: avx512_bf16)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: amx)
    assert choose_precision("auto", torch.device("cpu")) == expected


def test_an_absent_device_is_refused():
    with pytest.raises(InputError, match="cuda:99"):
        choose_device("cuda:99")


@pytest.mark.parametrize("head", ["mean", "bilstm"])
def test_bf16_trains_to_nearly_the_loss_of_fp32(task, settings, encoder_without_dropout, head):
    steady = settings.replace(encoder=encoder_without_dropout, head=head, dropout=0)
    full, half = (baseline(task, steady.replace(precision=p)).curve[0]["loss"] for p in ("fp32", "bf16"))
    assert half != full and half == pytest.approx(full, rel=0.02)


PINNED = {
    "bilstm": 1.4363,
    "mean": 1.5035,
    "uast": 8.845,
    "self_training": 2.3134,
    "control": 1.5624,
    "mean_teacher": 1.4128,
    "han": 1.1309,
    "encoder_k": 1.8196,
    "tempacl": 1.5321,
    "cert": 1.5091,
}


def test_the_losses_of_a_tiny_run_of_each_method_are_pinned(task, settings, encoder_without_dropout):
    """If this fails, behaviour has changed: put the change behind a new setting, or raise the method's version."""
    steady = settings.replace(encoder=encoder_without_dropout, dropout=0, key_dropout=0)
    pool = [replace(pair, label=None) for pair in pairs_of(load_corpus("demo").train[12:20])]
    passes = (4 * torch.rand(3, len(pool), 6, generator=torch.Generator().manual_seed(0))).softmax(dim=2)
    teacher, k = baseline(task, steady.replace(head="bilstm")), encoder_k(task, steady)
    runs = {
        "bilstm": teacher,
        "mean": baseline(task, steady),
        "uast": uast(copy.deepcopy(teacher.model), task, pool, steady, passes=passes),
        **{
            f.__name__: f(copy.deepcopy(teacher.model), task, pool, steady)
            for f in (self_training, control, mean_teacher)
        },
        "han": han(copy.deepcopy(teacher.model), task, steady),
        "encoder_k": k,
        "tempacl": tempacl(compute_keys(k.model, task, steady), task, steady),
        "cert": cert(task, steady),
    }
    losses = {name: round(run.curve[-1]["loss"], 4) for name, run in runs.items()}
    assert losses == pytest.approx(PINNED, rel=2e-3), str(losses)
