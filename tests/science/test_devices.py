"""Every method on a simulated Apple GPU, where it must run and give the CPU's results."""

import shutil
from dataclasses import replace
from itertools import count

import pytest
import torch
from second_device import DEVICE, second_device
from transformers import BertConfig

from etre_core.data import load_corpus, pairs_of, write_documents
from etre_core.data.batches import by_length
from etre_core.data.contexts import Row
from etre_core.experiments.execution import execute
from etre_core.experiments.runs import Run
from etre_core.inference import predict
from etre_core.methods.baseline import baseline
from etre_core.methods.cert import cert
from etre_core.methods.encoder_k import compute_keys, encoder_k
from etre_core.methods.han import han
from etre_core.methods.mean_teacher import mean_teacher
from etre_core.methods.tempacl import tempacl
from etre_core.methods.uast import control, self_training, uast
from etre_core.models import RelationModel
from etre_core.prediction import load_model, save_model, tagger, train_model
from etre_core.support import checkpoints
from etre_core.training import Task

REUSE = {"frozen_layers": 1, "reuse_frozen": True}


@pytest.fixture(scope="module")
def small(task):
    """Each operator passes through Python here, so the task is two steps long."""
    stories = load_corpus("demo").train
    return replace(task, train=pairs_of(stories[:2]), dev=pairs_of(stories[2:3]))


@pytest.fixture(scope="module")
def quick(settings, small, tmp_path_factory):
    """Its encoder has dropout in the attention too, as real ones do."""
    folder = shutil.copytree(settings.encoder, tmp_path_factory.mktemp("devices") / "encoder")
    BertConfig.from_pretrained(folder, attention_probs_dropout_prob=0.1).save_pretrained(folder)
    sizes = {"batch_size": len(small.train) - 1, "key_steps": 2, "cert_batch_size": 8, "max_layers": 2}
    return settings.replace(encoder=str(folder), device="cpu", **sizes)


def fit(method, task, settings):
    if method is tempacl:
        return tempacl(compute_keys(encoder_k(task, settings).model, task, settings), task, settings)
    if method in (baseline, encoder_k, cert):
        return method(task, settings)
    pool = [] if method is han else [[replace(pair, label=None) for pair in task.dev]]
    return method(RelationModel(settings, task.labels), task, *pool, settings)


def outcome(trained, task):
    probabilities = predict(trained.model, task.dev)
    return [point["loss"] for point in trained.curve], probabilities, trained.decode(task.dev, probabilities)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + torch.ones(2, 2), "two devices"),
        (lambda x: torch.ones(3)[x.long()], "two devices"),
        (lambda x: x.double(), "float64"),
        (lambda x: torch.pdist(x), "no kernel for MPS"),
        (lambda x: torch.nn.utils.get_total_norm([x], foreach=True), "foreach"),
        (lambda x: torch.nn.functional.scaled_dot_product_attention(x, x, x, dropout_p=0.1), "dropout"),
        (lambda x: x.numpy(), "numpy"),
    ],
)
def test_the_simulated_device_refuses_what_mps_refuses(mistake, message):
    with second_device(), pytest.raises((RuntimeError, TypeError), match=message):
        mistake(torch.ones(2, 2, device=DEVICE))


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        *((baseline, {"head": head} | reuse) for head in ("mean", "bilstm") for reuse in ({}, REUSE)),
        *((method, {}) for method in (uast, self_training, control, mean_teacher, han, encoder_k, tempacl, cert)),
        *((baseline, changes) for changes in ({"adapters": 2}, {"frozen_encoder": True})),
        *((method, REUSE) for method in (uast, mean_teacher, han)),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else None,
)
def test_each_method_trains_and_predicts_as_on_the_cpu(small, quick, method, changes):
    expected = outcome(fit(method, small, quick.replace(**changes)), small)
    with second_device():
        trained = fit(method, small, quick.replace(**changes))
        found = outcome(trained, small)
    assert {weight.device for weight in trained.model.parameters()} == {DEVICE}
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("method", "changes", "waits"),
    [
        (baseline, {"lean": True}, 0),
        (baseline, {"lean": True} | REUSE, 0),
        (tempacl, {"lean": True}, 0),
        (baseline, {}, 2),  # transformers looks for padding, and makes a constant for its plain attention
        (baseline, {"lean": True, "head": "bilstm"}, 2),  # torch sorts the rows for the LSTM, and sorts them back
    ],
)
def test_a_training_step_waits_for_the_device_only_inside_torch_and_transformers(task, quick, method, changes, waits):
    def waits_in(steps):
        settings = quick.replace(contexts="pair", batch_size=4, **changes)
        few = replace(task, train=task.train[::9][: 4 * steps], dev=task.dev[:1])  # of unlike lengths
        with second_device() as device:
            tempacl(torch.rand(4 * steps, 2, 32), few, settings) if method is tempacl else baseline(few, settings)
        return device.waits

    assert waits_in(steps=4) - waits_in(steps=2) == 2 * waits


def test_a_loss_that_is_not_finite_is_found_on_the_device_and_its_step_is_named(small, quick):
    settings, steps = quick.replace(contexts="pair", batch_size=2), count(1)
    with second_device(), pytest.raises(FloatingPointError, match="epoch 1, step 2;"):
        model = RelationModel(settings, small.labels)

        def objective(batch, _progress):
            return {"loss": model(batch).sum() * (torch.nan if next(steps) == 2 else 1)}

        baseline(replace(small, train=small.train[:6]), settings, model, objective)


def test_a_gpu_predicts_in_batches_sixteen_times_as_large():
    rows = [Row((0,) * 64)] * 512
    assert [len(batch) for batch in by_length(rows, torch.device("cpu"))] == [16] * 32
    assert [len(batch) for batch in by_length(rows, torch.device("cuda"))] == [256] * 2
    crowded = [len(batch) for batch in by_length([Row((0,) * 64, list(range(100)))] * 512, torch.device("cuda"))]
    assert sum(crowded) == 512 and 5 < max(crowded) <= 10


@pytest.fixture
def stories(tmp_path, monkeypatch):
    monkeypatch.setenv("ETRE_CACHE", str(tmp_path / "cache"))
    write_documents(load_corpus("demo").train[:4], path := tmp_path / "stories.jsonl")
    return str(path)


def test_a_checkpoint_brings_the_weights_the_moments_and_the_queue_back_to_the_device(small, quick, stories, capsys):
    keys, settings = torch.rand(len(small.train), 2, 32).half(), quick.replace(epochs=2)
    scored = []

    class Interrupted(Task):
        def dev_f1(self, model):
            if scored:
                raise InterruptedError
            scored.append(super().dev_f1(model))
            return scored[0]

    with second_device():
        undisturbed = outcome(tempacl(keys, small, settings), small)
        with checkpoints.resumable("run", "", interval=0):
            with pytest.raises(InterruptedError):
                tempacl(keys, Interrupted(**vars(small)), settings)
            resumed = outcome(tempacl(keys, small, settings), small)
    assert "carrying on after epoch 1" in capsys.readouterr().out
    torch.testing.assert_close(resumed, undisturbed, atol=0, rtol=0)


@pytest.mark.parametrize("method", ["uast", "tempacl"])
def test_a_run_makes_its_record_from_a_cached_teacher_or_cached_keys(quick, stories, method):
    run = Run(quick.replace(method=method, corpus=stories, labelled=0.5))
    with second_device():
        record, _ = execute(run)
    assert record["hardware"]["device"] == DEVICE.type
    assert record["scores"] == execute(run)[0]["scores"]


def test_a_model_with_its_tagger_is_trained_saved_and_loaded_on_either_device(quick, stories, tmp_path, monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 20)
    text = load_corpus("demo").dev[0].text
    with second_device():
        save_model(train_model(stories, encoder=quick.encoder, max_layers=2, epochs=1), tmp_path / "model")
        loaded = load_model(tmp_path / "model")
        [found] = loaded.predict(text, consistent=True)
    [expected] = load_model(tmp_path / "model", device="cpu").predict(text, consistent=True)
    assert loaded.model.device == DEVICE and found.relations and found.events == expected.events
    assert [link.label for link in found.relations] == [link.label for link in expected.relations]
