"""Encoder K, joint training and CERT, on a tiny encoder."""

import random
from collections import Counter
from dataclasses import replace

import pytest
import torch
from conftest import make_tokenizer, pair_in, same_weights
from transformers import BartConfig, BartForConditionalGeneration

from etre_core.errors import InputError
from etre_core.inference import representations
from etre_core.losses import patient_loss
from etre_core.methods import tempacl as joint
from etre_core.methods.baseline import baseline
from etre_core.methods.cert import cert, moco, sentences_of, swap_and_delete
from etre_core.methods.encoder_k import (
    TEMPLATES,
    WatchedKeys,
    _balanced,
    augmented_rows,
    compute_keys,
    encoder_k,
    fill_template,
    keys_settled,
)
from etre_core.methods.tempacl import contrasted_layers, tempacl
from etre_core.models import RelationModel
from etre_core.training import snapshot


@pytest.fixture(scope="module")
def k(task, settings):
    return encoder_k(task, settings).model


@pytest.fixture(scope="module")
def keys(k, task, settings):
    return compute_keys(k, task, settings)


def test_a_template_is_filled_once_with_the_events_as_text():
    pair = replace(pair_in("It {e2}\\1 and rained.", "{e2}\\1", "rained"), label="BEFORE")
    assert fill_template(pair) == "the end of the event of {e2}\\1 is before the beginning of the event of rained."


def test_k_reads_the_context_then_the_template_with_the_events_in_the_context(k, task, settings):
    own = settings.replace(templates=dict.fromkeys(task.labels, "{e1} is vague {e2}"))
    one = replace(task, train=task.train[:1])
    [plain], [augmented] = k.rows(one.train), augmented_rows(k, one, own)
    suffix = k.tokenizer("{} is vague {}".format(*one.train[0].mentions))["input_ids"][1:]
    assert augmented.tokens == plain.tokens[:-1] + tuple(suffix) and augmented.spans == plain.spans


def test_key_i_belongs_to_pair_i_and_has_unit_length(k, keys, task, settings):
    assert keys.shape == (len(task.train), 3, 32)
    torch.testing.assert_close(keys.float().norm(dim=2), torch.ones(keys.shape[:2]), atol=1e-3, rtol=0)
    for place in (0, 17, 99):
        torch.testing.assert_close(compute_keys(k, replace(task, train=[task.train[place]]), settings)[0], keys[place])


def test_a_short_k_meets_every_label_equally_often(k, task, settings):
    targets = k.targets(task.train)
    counts = Counter(int(targets[row.index]) for row in _balanced(augmented_rows(k, task, settings), targets))
    assert counts == dict.fromkeys(range(6), targets.bincount().max())


@pytest.mark.parametrize(
    ("strategy", "depth", "layers"),
    [
        ("last-one", 12, [12]),
        ("last-four", 12, [9, 10, 11, 12]),
        ("skip", 12, [2, 4, 6, 8, 10, 12]),
        ("every", 12, list(range(1, 13))),
        ("skip", 5, [1, 3, 5]),
        ("last-four", 2, [1, 2]),
        ([7, 3], 12, [3, 7]),
    ],
)
def test_each_strategy_names_its_layers(strategy, depth, layers):
    assert contrasted_layers(strategy, depth) == layers


def test_with_beta_zero_training_equals_the_baselines(keys, task, settings):
    plain = snapshot(baseline(task, settings.replace(epochs=2)).model)
    assert same_weights(plain, snapshot(tempacl(keys, task, settings.replace(epochs=2, beta=0)).model))
    assert not same_weights(plain, snapshot(tempacl(keys, task, settings.replace(epochs=2)).model))


def test_the_loss_meets_the_same_keys_in_every_epoch_and_cannot_train_them(keys, task, settings, monkeypatch):
    given, met = keys.clone(), []

    def watch(queries, positives, queued, **options):
        assert not positives.requires_grad and not queued.requires_grad
        met.extend(positives.flatten(1).tolist())
        return patient_loss(queries, positives, queued, **options)

    monkeypatch.setattr(joint, "patient_loss", watch)
    tempacl(keys, task, settings.replace(epochs=2, layers="every"))
    assert sorted(met) == sorted(2 * given.flatten(1).tolist())


@pytest.mark.parametrize("seed", [1, 2])
def test_each_query_meets_its_own_pairs_key_in_its_own_layer(
    task, settings, encoder_without_dropout, monkeypatch, seed
):
    # With Q's own representations as the keys, and Q all but still, each query must equal its positive.
    still = settings.replace(encoder=encoder_without_dropout, lr=1e-12, layers=[1, 3], seed=seed, queue=10**4)
    model, met = RelationModel(still, task.labels), []

    def watch(queries, positives, queued, **options):
        torch.testing.assert_close(queries, positives)
        assert len(queued) == sum(met)  # the queue holds the earlier batches, and not this one
        met.append(len(queries))
        return patient_loss(queries, positives, queued, **options)

    monkeypatch.setattr(joint, "patient_loss", watch)
    tempacl(representations(model, model.rows(task.train), [1, 2, 3]), task, still)
    assert sum(met) == len(task.train)


def test_the_traditional_loss_is_the_larger(keys, task, settings):
    aware, plain = (tempacl(keys, task, settings.replace(beta=0, label_aware=flag)).curve[0] for flag in (True, False))
    assert aware["contrastive"] < plain["contrastive"]


def test_a_label_without_a_template_is_refused(task, settings):
    with pytest.raises(InputError, match="VAGUE has no template"):
        encoder_k(task, settings.replace(templates={k: v for k, v in TEMPLATES.items() if k != "VAGUE"}))


def test_a_view_keeps_most_words_and_is_never_empty():
    words = [f"w{number}" for number in range(400)]
    view = swap_and_delete(" ".join(words), 0.1, random.Random(0)).split()
    assert set(view) < set(words) and 340 < len(view) < 380 and view != sorted(view, key=words.index)
    assert swap_and_delete("Go.", 0.999, random.Random(0)) == "Go."


def test_moco_trains_the_encoder_alone_and_lowers_its_loss(task, settings):
    model = RelationModel(settings, task.labels)
    encoder, head = snapshot(model.encoder), snapshot(model.head)
    own = settings.replace(cert_epochs=30, cert_queue=24, cert_batch_size=12, cert_momentum=0.9, lr=3e-3, head_lr=3e-3)
    curve = moco(model, sentences_of(task.train), own)
    assert curve[-1]["loss"] < 0.8 * curve[1]["loss"]
    assert same_weights(head, snapshot(model.head)) and not same_weights(encoder, snapshot(model.encoder))


def test_cert_can_take_its_views_from_translation_models(task, settings, tmp_path):
    tokenizer = make_tokenizer()
    sizes = {
        f"{side}_{part}": n
        for side in ("encoder", "decoder")
        for part, n in {"layers": 1, "attention_heads": 1, "ffn_dim": 8}.items()
    }
    torch.manual_seed(0)
    BartForConditionalGeneration(BartConfig(vocab_size=len(tokenizer), d_model=8, **sizes)).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    translated, swapped = (
        cert(task, settings.replace(back_translation=routes)) for routes in ([[str(tmp_path)] * 2], [])
    )
    assert 0 < translated.details["pretraining"][0]["loss"] != swapped.details["pretraining"][0]["loss"]


@pytest.mark.parametrize(
    ("silhouettes", "settled"),
    [([0.7], False), ([0.0, 0.0], False), ([0.3, 0.6], False), ([0.6, 0.61], True), ([0.7, 0.55, 0.65], True)],
)
def test_keys_have_settled_once_they_are_clustered_and_improve_no_more(silhouettes, settled):
    assert keys_settled([{"silhouette": value} for value in silhouettes], tolerance=0.02) == settled


def test_k_stops_early_on_the_whole_trainings_rates_and_measuring_changes_nothing(task, settings, monkeypatch):
    own = settings.replace(key_epochs=3)
    whole = encoder_k(task, own)
    monkeypatch.setattr("etre_core.methods.encoder_k.CLUSTERED", -1)
    for stop in ({"key_tolerance": 2}, {"key_stop": 2}):
        stopped = encoder_k(task, own.replace(**stop))
        assert [point["silhouette"] for point in stopped.curve] == [point["silhouette"] for point in whole.curve[:2]]
    monkeypatch.setattr(WatchedKeys, "measure", lambda _: {})
    assert same_weights(snapshot(whole.model), snapshot(encoder_k(task, own).model))


def test_the_keys_movement_is_their_mean_angle_to_the_last_measurement(task, settings):
    watched = WatchedKeys(RelationModel(settings, task.labels), task, settings)
    watched.keys = torch.tensor([1.0, 0]).expand(len(watched.labels), 2, 2)
    watched.compute = lambda: torch.tensor([[1.0, 1], [0, 1]]).expand(len(watched.labels), 2, 2)
    assert watched.measure()["turned"] == pytest.approx((45 + 90) / 2)
    assert watched.measure()["turned"] == pytest.approx(0, abs=1e-4)
