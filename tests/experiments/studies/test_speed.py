"""The fast path does the same work, and the benchmark counts it fairly. Nothing here is timed."""

import random

import pytest
import torch
from transformers import TrainingArguments

from etre_core.data.contexts import Row
from etre_core.encoders import states
from etre_core.encoders.padded import PaddedRunner
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.experiments.studies import benchmark, timings
from etre_core.experiments.studies.trainer import trainer_seconds
from etre_core.methods.baseline import baseline
from etre_core.methods.uast import mc_dropout
from etre_core.models import RelationModel
from etre_core.prediction import recipe
from etre_core.settings import Settings


def count_rows(layer):
    counts = []
    layer.register_forward_hook(lambda _, arguments, __: counts.append(len(arguments[0])))
    return counts


@pytest.mark.parametrize("room", [states.MAX_BYTES, 10_000])
def test_reusing_frozen_states_trains_the_same_model(task, settings, encoder_without_dropout, monkeypatch, room):
    monkeypatch.setattr(states, "MAX_BYTES", room)
    monkeypatch.setattr(states, "MAX_FILE_BYTES", 3 * room)
    steady = settings.replace(encoder=encoder_without_dropout, dropout=0, frozen_layers=2, epochs=3, head="bilstm")
    plain, reusing = (baseline(task, steady.replace(reuse_frozen=reuse)) for reuse in (False, True))
    assert [p["loss"] for p in reusing.curve] == pytest.approx([p["loss"] for p in plain.curve], rel=1e-4)
    assert 0 < sum(kept.nbytes for kept in reusing.model.backbone.kept.known.values()) <= room
    assert reusing.model.state_dict().keys() == plain.model.state_dict().keys()


def test_a_frozen_layer_reads_each_row_once_in_all_the_passes_and_keeps_none(task, settings):
    model = RelationModel(settings.replace(frozen_layers=2, reuse_frozen=True, dropout=0), task.labels)
    lowest, top = (count_rows(model.encoder.encoder.layer[number]) for number in (0, 2))
    passes, rows = mc_dropout(model, task.train, 5, seed=0), len(model.rows(task.train))
    assert (sum(lowest), sum(top)) == (rows, 5 * rows)
    assert not torch.equal(passes[0], passes[1]) and model.backbone.kept.known == {}


def test_an_encoder_that_cannot_be_split_is_refused(task, settings, monkeypatch):
    whole = PaddedRunner.lower_layers
    monkeypatch.setattr(PaddedRunner, "lower_layers", lambda *arguments: 2 * whole(*arguments))
    with pytest.raises(InputError, match="reuse_frozen: this encoder gives other states"):
        RelationModel(settings.replace(frozen_layers=1, reuse_frozen=True), task.labels)


@pytest.mark.parametrize("loop", ["conventional", "tuned", "ours"])
def test_every_loop_deals_all_the_pairs_and_only_the_conventional_one_pads_much(loop):
    rng = random.Random(0)
    rows = [Row((0,) * rng.randint(10, 100), [number]) for number in range(2000)]
    dealt = benchmark.epoch_batches(loop, rows, 8, torch.device("cpu"))
    for epoch in dealt.values():
        assert sorted(row.index[0] for batch in epoch for row in batch) == list(range(2000))
    padding = benchmark.padded_tokens(*dealt["train"]) / sum(len(row.tokens) for row in rows)
    assert padding > 1.5 if loop == "conventional" else padding < 1.15


@pytest.mark.parametrize(("loop", "size"), [("conventional", 8), ("tuned", 48), ("ours", 48)])
def test_only_the_conventional_loop_keeps_the_trainers_batch_size(loop, size):
    rows = [Row((0,) * 10, [number]) for number in range(96)]
    batches = benchmark.epoch_batches(loop, rows, 48, torch.device("cpu"))
    assert {len(batch) for batch in batches["train"]} == {size}


@pytest.mark.parametrize("work", ["train", "predict"])
def test_the_trainer_reads_every_batch_in_order_when_it_sees_several_gpus(task, settings, monkeypatch, work):
    monkeypatch.setattr(TrainingArguments, "n_gpu", 4)
    model, read = RelationModel(settings.replace(contexts="pair"), task.labels), []
    model.register_forward_pre_hook(lambda _, arguments: read.append(arguments[0].index.tolist()))
    rows = model.rows(task.train[:12])
    trainer_seconds(model, [rows[n : n + 2] for n in range(0, 12, 2)], model.targets(task.train), work)
    assert read == [[n, n + 1] for n in range(0, 12, 2)]


def test_the_benchmark_refuses_a_gpu_that_the_trainer_would_move_the_model_off(task, settings):
    model = RelationModel(settings, task.labels)
    model.device = torch.device("cuda:1")
    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES"):
        trainer_seconds(model, [], model.targets(task.train), "train")


def test_the_loop_called_recipe_has_the_settings_of_etre_train(project, monkeypatch):
    monkeypatch.setattr(recipe, "encoder_depth", lambda _: 12)
    profile = Experiment(profile="cpu", train=False).tables.profile
    changes = benchmark.loop_changes(profile.plan)["recipe"]
    timed = profile.run("fast_settings", "tempacl", corpus="tbdense", seed=1, **changes).settings
    default = recipe._recipe(Settings(), pairs=4032)
    assert {key: getattr(timed, key) for key in default} == default


def test_the_timed_batches_come_from_across_the_sizes():
    batches = [[Row((0,) * length)] for length in random.Random(0).sample(range(1, 81), 80)]
    assert [len(batch[0].tokens) for batch in benchmark.sample_batches(batches, 4)] == [80, 11, 31, 51, 71]


def test_the_useful_arithmetic_is_counted_by_layer(task, settings):
    model = RelationModel(settings.replace(frozen_layers=2), task.labels)
    layer = 4 * 16 * 16 + 2 * 16 * 32  # attention's four matrices, and the two of the feed-forward part
    assert timings._flops_per_token(model, "predict", 1) == 3 * 2 * layer
    assert timings._flops_per_token(model, "train", 4) == 6 * layer + 2 * 2 * layer / 4
    adapted = RelationModel(settings.replace(frozen_layers=2, adapters=1), task.labels)
    adapters = 4 * (16 + 16) + 2 * (16 + 32)  # the layer's own matrices need no gradient
    assert timings._flops_per_token(adapted, "train", 1) == 4 * layer + 6 * adapters + 2 * 2 * layer


def test_only_headline_cells_and_those_with_their_runs_get_every_seed(project):
    experiment = Experiment(profile="cpu", train=False, settings={"more_rounds": 3, "layouts": []})
    grid = experiment.grid("*_?", "tempacl_beta")
    seeds = grid.groupby(["table", "corpus", "row", "column"]).size()
    assert seeds["uast_1", "tbdense", "UAST", "30%"] == seeds["uast_5", "tbdense", "Uncertainty", "30%"] == 3
    assert seeds["tempacl_4", "matres", "Last four", ""] == 3
    assert seeds["uast_1", "tbdense", "UAST", "40%"] == seeds["uast_1", "matres", "UAST", "30%"] == 1
    assert set(seeds["tempacl_beta"]) == {1} and seeds["uast_1", "tbdense", "UAST, up to 3 rounds", "30%"] == 1
