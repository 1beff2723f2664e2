"""`lean`, adapters and the frozen encoder: the same model with less work. Nothing here is timed."""

import copy
import runpy

import pytest
import torch
import torch.nn.functional as F
from conftest import make_tokenizer
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel

from etre_core.encoders import backbone, lean, packing
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.inference import predict, representations
from etre_core.methods.baseline import baseline
from etre_core.methods.mean_teacher import mean_teacher
from etre_core.models import RelationModel
from etre_core.support import cache, checkpoints
from etre_core.support.hardware import has_onednn

needs_int8 = pytest.mark.skipif(not lean.has_int8(), reason="for Intel's and AMD's processors")


@pytest.fixture
def steady(settings, encoder_without_dropout):
    return settings.replace(encoder=encoder_without_dropout, dropout=0)


@pytest.fixture(params=["Intel", "AMD"])
def amd(request, monkeypatch):
    """Whichever processor this is, fp32 takes that maker's way."""
    monkeypatch.setattr(lean, "is_amd_with_avx512", lambda: request.param == "AMD")
    return request.param == "AMD" and has_onednn()


def logits_and_gradient(settings, task):
    model = RelationModel(settings, task.labels).train()
    batch = model.batch(model.rows(task.train)[:7])
    F.cross_entropy(logits := model(batch), model.targets(task.train)[batch.index].to(model.device)).backward()
    return logits, {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}


@pytest.mark.parametrize(
    "changes",
    [{}, {"head": "bilstm"}, {"frozen_layers": 2, "reuse_frozen": True}, {"adapters": 2}, {"contexts": "pair"}],
    ids=str,
)
def test_lean_gives_the_plain_models_logits_and_gradients(task, steady, amd, changes):
    plain, found = (logits_and_gradient(steady.replace(lean=on, **changes), task) for on in (False, True))
    torch.testing.assert_close(found, plain, atol=1e-5, rtol=1e-4)


def test_in_bf16_its_gradients_are_within_rounding_of_the_true_ones(task, steady):
    true, found = (
        torch.cat([gradient.flatten() for gradient in logits_and_gradient(settings, task)[1].values()])
        for settings in (steady, steady.replace(lean=True, precision="bf16"))
    )
    assert 0 < (found - true).norm() < 0.05 * true.norm()


@pytest.mark.parametrize("kind", [*packing.ARCHITECTURES, "distilbert"])
def test_each_architecture_gives_its_own_states_in_every_layer(task, settings, tmp_path, kind):
    (tokenizer := make_tokenizer()).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, initializer_range=0.3, **sizes)
    AutoModel.from_config(config).save_pretrained(tmp_path)
    plain, fast = (RelationModel(settings.replace(encoder=str(tmp_path), lean=on), task.labels) for on in (False, True))
    assert fast.backbone.packed == (kind != "distilbert")
    expected, found = (representations(model, model.rows(task.dev), [0, 1, 2]) for model in (plain, fast))
    torch.testing.assert_close(found, expected)


def test_the_top_layer_reads_the_events_alone_unless_the_head_or_a_subclass_may_read_more(task, settings, amd):
    class Doubling(RelationModel):
        def states(self, batch):
            return [2 * layer for layer in super().states(batch)]

    def rows_in_top_layer(model):
        read = []
        model.encoder.encoder.layer[-1].intermediate.register_forward_hook(lambda _, x, __: read.append(len(x[0])))
        model(batch)
        return read

    model = RelationModel(fast := settings.replace(lean=True), task.labels).eval()
    batch = model.batch(rows := model.rows(task.train)[:7])
    events = sum(len({t for pair in row.spans for span in pair for t in range(*span)}) for row in rows)
    tokens = sum(len(row.tokens) for row in rows)
    filled = packing.rounded if amd else int  # only oneDNN gains from few shapes
    assert rows_in_top_layer(model) == [filled(events)] != [filled(tokens)] and events != packing.rounded(events)
    assert rows_in_top_layer(RelationModel(fast.replace(head="bilstm"), task.labels)) == [filled(tokens)]
    doubled = Doubling(fast, task.labels).eval()(batch)
    torch.testing.assert_close(doubled, model.head(2 * model.states(batch)[-1], batch))


@given(st.integers(1, 10**5))
def test_a_size_is_rounded_up_by_little(size):
    assert size <= packing.rounded(size) <= max(size + 7, size * 9 / 8) and packing.rounded(size) % 8 == 0


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_keeps_the_mean_and_follows_torchs_seed(rate):
    dropout, ones = lean.Dropout(rate), torch.ones(401, 499)
    torch.manual_seed(0)
    first, second = dropout(ones), dropout(ones)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.004)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(rate**2, abs=0.004)
    torch.manual_seed(0)
    assert torch.equal(dropout(ones), first) and dropout.eval()(ones) is ones


def test_without_torchs_private_operators_lean_falls_back_to_plain_products(task, steady, amd, monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(torch.ops, "onednn", object())
    runpy.run_path(lean.__file__)  # importing it needs none of them
    plain, found = (logits_and_gradient(steady.replace(lean=on), task) for on in (False, True))
    torch.testing.assert_close(found, plain, atol=1e-5, rtol=1e-4)
    assert not lean.has_int8()


def test_lean_training_follows_the_plain_one(task, steady, amd):
    plain, fast = (baseline(task, steady.replace(lean=on, epochs=2, lr=1e-3)) for on in (False, True))
    assert [p["loss"] for p in fast.curve] == pytest.approx([p["loss"] for p in plain.curve], rel=1e-3)


@needs_int8
def test_no_int8_matrix_outlives_a_change_of_its_weights(task, settings):
    model = RelationModel(settings.replace(lean=True, device="cpu"), task.labels)
    lean.use_int8(model.encoder)
    untrained, before = copy.deepcopy(model.state_dict()), predict(model, task.dev)
    baseline(task, model.settings, model)
    assert torch.equal(predict(model, task.dev), predict(copy.deepcopy(model), task.dev))
    model.load_state_dict(untrained)
    assert torch.equal(predict(model, task.dev), before)


@needs_int8
@torch.no_grad()
def test_int8_is_near_the_true_product_and_a_token_does_not_depend_on_the_others():
    torch.manual_seed(0)
    layer, values = lean.Linear(256, 64), torch.randn(9, 256) * torch.logspace(-2, 2, 9)[:, None]
    true = F.linear(values, layer.weight)
    lean.use_int8(layer)
    errors = (layer(values) - layer.bias - true).norm(dim=1) / true.norm(dim=1)
    assert errors.min() > 1e-4 and errors.max() < 0.02
    torch.testing.assert_close(layer(values[:1]), layer(values)[:1])


def test_adapters_alone_train_and_start_as_the_plain_model(task, settings):
    adapted = RelationModel(own := settings.replace(adapters=2, frozen_layers=1, reuse_frozen=True), task.labels)
    assert torch.equal(predict(adapted, task.dev), predict(RelationModel(settings, task.labels), task.dev))
    before = copy.deepcopy(adapted.encoder.state_dict())
    after = baseline(task, own, adapted).model.encoder.state_dict()
    changed = {name: weight for name, weight in after.items() if not torch.equal(weight, before[name])}
    assert all(".lora_" in name for name in changed)
    assert sum(map(torch.numel, changed.values())) == 2 * 2 * (4 * (16 + 16) + 2 * (16 + 32))  # layers, rank, sides


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"frozen_layers": 3}, "adapters: they need a layer"), ({"frozen_encoder": True}, "set one of them alone")],
)
def test_adapters_need_a_free_layer(task, settings, changes, message):
    with pytest.raises(InputError, match=message):
        RelationModel(settings.replace(adapters=2, **changes), task.labels)


def test_what_was_learnt_leaves_out_the_frozen_weights_and_restores_the_model(task, settings):
    own = settings.replace(frozen_layers=2)
    average = mean_teacher(baseline(task, own).model, task, task.dev, own).model  # none of its weights has a gradient
    weights, fresh = checkpoints.learnt(average), RelationModel(own, task.labels)
    assert {name.split(".")[3] for name in weights if name.startswith("encoder.")} == {"2"}
    checkpoints.load_learnt(fresh, weights)
    assert torch.equal(predict(fresh, task.dev), predict(average, task.dev))
    with pytest.raises(RuntimeError, match="Missing key"):
        checkpoints.load_learnt(fresh, dict(list(weights.items())[1:]))


def test_new_tokens_that_learnt_stay_among_what_was_learnt(task, settings):
    trained, restored = (RelationModel(settings.replace(adapters=2), task.labels) for _ in range(2))
    for model in (trained, restored):
        model.add_tokens(["<e>"])
    assert trained.backbone.thaw_new_tokens()
    checkpoints.load_learnt(restored, checkpoints.learnt(trained))
    assert "encoder.embeddings.word_embeddings.weight" in checkpoints.learnt(restored)


def test_new_tokens_that_learnt_are_among_what_a_frozen_copy_has_learnt(task, settings):
    model = RelationModel(own := settings.replace(frozen_words=True, choose_on_dev=False), task.labels)
    model.add_tokens(["<e>"])
    average = mean_teacher(baseline(task, own, model).model, task, task.dev, own).model
    assert "encoder.embeddings.word_embeddings.weight" in checkpoints.learnt(average)


@pytest.fixture
def rows_read(monkeypatch):
    """The rows that the encoder reads from now on, without the two of the probe."""
    read, whole = [], backbone.Backbone.states

    def states(self, batch):
        read.extend(row for row in batch.rows() if row not in self.probe.rows())
        return whole(self, batch)

    monkeypatch.setattr(backbone.Backbone, "states", states)
    return read


@pytest.mark.parametrize("head", ["mean", "bilstm"])
def test_a_frozen_encoder_trains_the_head_that_all_frozen_layers_would(project, task, steady, settings, head):
    plain = baseline(task, steady.replace(frozen_layers=3, head=head))
    stored = baseline(task, settings.replace(frozen_encoder=True, dropout=0, head=head))  # whose encoder has dropout
    torch.testing.assert_close(predict(stored.model, task.dev), predict(plain.model, task.dev), atol=1e-4, rtol=0)


def test_runs_seeds_and_folds_share_the_stored_states_and_never_run_the_encoder_again(project, rows_read):
    make_tokenizer().save_pretrained("bare")
    config = AutoConfig.from_pretrained(Experiment(profile="tiny").settings().encoder)
    AutoModel.from_config(config, add_pooling_layer=False).save_pretrained("bare")  # as roberta-base's files are
    experiment = Experiment(profile="tiny", settings={"frozen_encoder": True, "encoder": "bare"})
    experiment.run()
    assert len(rows_read) == len(set(rows_read)) == len(list(project.glob("cache/runs/states/*/*"))) > 100
    rows_read.clear()
    backbone._memory.cache_clear()
    experiment.run(seed=2, folds=2, fold=1)
    experiment.run(method="uast", labelled=0.3)
    assert rows_read == []


def test_stored_states_that_are_damaged_or_of_other_weights_are_not_used(project, task, settings, rows_read):
    def build():
        return RelationModel(settings.replace(frozen_encoder=True), task.labels)

    expected = predict(build(), task.dev)
    first, second, third, *_ = sorted(project.glob("cache/runs/states/*/*"))
    first.write_bytes(first.read_bytes()[:-1] + b"?")
    second.write_bytes(third.read_bytes())
    rows_read.clear()
    backbone._memory.cache_clear()
    assert torch.equal(predict(build(), task.dev), expected) and len(rows_read) == 2
    (other := build()).encoder.encoder.layer[0].output.dense.weight.mul_(2)
    assert not torch.allclose(predict(other, task.dev), expected)
    assert torch.equal(predict(build(), task.dev), expected)


def test_states_in_another_precision_are_stored_apart(project, task, settings):
    changed, plain = (RelationModel(settings.replace(frozen_encoder=True), task.labels) for _ in range(2))
    changed.precision = "bf16"
    assert not torch.equal(predict(changed, task.dev), predict(plain, task.dev))


def test_a_cache_that_takes_no_states_is_named_once(project, task, settings, monkeypatch, capsys):
    monkeypatch.setattr(cache, "try_saving", lambda *_: OSError(28, "No space left on device"))
    baseline(task, settings.replace(frozen_encoder=True))
    assert capsys.readouterr().out.count("cannot take the encoder's states") == 1


@pytest.mark.parametrize("method", ["tempacl", "encoder-k", "cert"])
def test_a_method_that_needs_trained_layers_says_so(project, method):
    with pytest.raises(InputError, match="frozen_encoder: .* needs encoder layers that train"):
        Experiment(profile="tiny").run(method=method, frozen_encoder=True)
    assert not list(project.glob("results/tiny/runs/*.json"))


def test_new_tokens_need_an_encoder_that_trains(task, settings):
    with pytest.raises(InputError, match="new tokens need an encoder that trains"):
        RelationModel(settings.replace(frozen_encoder=True), task.labels).add_tokens(["<e>"])


def test_the_frozen_profiles_tables_say_that_the_model_is_another(project):
    note = Experiment(profile="frozen", train=False).table("uast_1").markdown
    assert "No encoder layer trains" in note and "has no BiLSTM" in note
