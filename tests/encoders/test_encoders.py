"""An encoder of another architecture trains, saves and predicts, or is refused when the model is built."""

import pytest
import torch
from conftest import make_tokenizer
from transformers import AutoConfig, AutoModel, BertModel

from etre_core.data import load_corpus, write_documents
from etre_core.errors import InputError
from etre_core.experiments.studies.timings import machine
from etre_core.methods.registry import METHODS
from etre_core.models import RelationModel
from etre_core.prediction import load_model, save_model, tagger, train_model

SIZES = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32, "num_hidden_layers": 3}
OWN = {
    "longformer": {"attention_window": [8, 16, 8]},
    "deberta": {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "xlnet": {"d_model": 16, "n_head": 2, "d_inner": 32},
    "convbert": {"embedding_size": 16},
    "funnel": {"block_sizes": [1, 1], "d_head": 8, "architectures": ["FunnelModel"], "num_hidden_layers": None},
}
REUSE = {"frozen_layers": 1, "reuse_frozen": True}


@pytest.fixture
def make(tmp_path):
    def make(kind, **changes):
        tokenizer = make_tokenizer()
        values = {key: value for key, value in (SIZES | OWN.get(kind, {}) | changes).items() if value is not None}
        torch.manual_seed(0)
        encoder = AutoModel.from_config(AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, **values))
        for part in (encoder, tokenizer):
            part.save_pretrained(tmp_path / kind)
        return str(tmp_path / kind)

    return make


@pytest.fixture
def fast_bf16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: True)


@pytest.mark.parametrize(
    ("kind", "changes", "precision"),
    [
        ("modernbert", REUSE, "bf16"),
        ("longformer", REUSE, "bf16"),
        ("deberta", REUSE, "fp32"),
        ("xlnet", {"frozen_layers": 1, "reuse_frozen": False}, "bf16"),
    ],
)
def test_a_shortened_encoder_trains_and_predicts_the_same_once_saved(
    make, fast_bf16, tmp_path, monkeypatch, kind, changes, precision
):
    monkeypatch.setattr(tagger, "STEPS", 2)
    corpus = load_corpus("demo")
    write_documents(corpus.train[:4], source := tmp_path / "stories.jsonl")
    trained = train_model(source, encoder=make(kind), max_layers=2, device="cpu", epochs=1, **changes)
    save_model(trained, tmp_path / "model")
    loaded = load_model(tmp_path / "model", device="cpu")
    assert (loaded.model.depth, loaded.card["hardware"]["precision"]) == (2, precision)
    assert loaded.predict(corpus.dev[:1]) == trained.predict(corpus.dev[:1])


def test_a_list_that_is_as_long_as_the_layers_by_chance_stays_whole(make, settings, task):
    model = RelationModel(settings.replace(encoder=make("deberta", num_hidden_layers=2), max_layers=1), task.labels)
    assert model.encoder.config.pos_att_type == ["c2p", "p2c"]


def test_the_benchmark_reports_the_precision_that_the_encoder_runs_in(make, fast_bf16, settings):
    assert machine(settings.replace(encoder=make("deberta"), device="cpu", precision="auto"))["precision"] == "fp32"


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("deberta", {"precision": "bf16"}, "precision: set it to fp32, as .* fails in bf16: .* overflow"),
        ("xmod", {}, "encoder: .* cannot read a padded batch: Input language unknown"),
        ("xlnet", REUSE, "reuse_frozen: set it to false, as this encoder cannot be split"),
        ("convbert", REUSE, "reuse_frozen: this encoder gives other states"),  # it reads the padding's states
        ("albert", REUSE, "frozen_layers: .* set it to 0$"),
    ],
)
def test_what_an_encoder_cannot_do_is_refused_when_the_model_is_built(make, settings, task, kind, changes, message):
    # Larger weights than the usual first ones, so that each part of a layer shows in its states.
    encoder = make(kind, initializer_range=0.2)
    with pytest.raises(InputError, match=message):
        RelationModel(settings.replace(encoder=encoder, **changes), task.labels)


def test_pooled_layers_serve_a_baseline_and_are_refused_for_the_tagger_and_for_keys(make, settings, task, tiny):
    pooled = settings.replace(encoder=make("funnel"))
    METHODS["baseline"].check(model := RelationModel(pooled, task.labels), task, pooled)
    with pytest.raises(InputError, match="one state for each token, which TempACL needs"):
        METHODS["encoder-k"].check(model, task, pooled.replace(method="encoder-k"))
    with pytest.raises(InputError, match="one state for each token, which the event tagger needs"):
        train_model("demo", **tiny | {"encoder": pooled.encoder, "frozen_layers": 0})


def test_an_encoder_whose_states_are_not_finite_is_refused(make, settings, task):
    broken = BertModel.from_pretrained(folder := make("bert"))
    broken.embeddings.word_embeddings.weight.data[0] = torch.nan  # the padding's
    broken.save_pretrained(folder)
    with pytest.raises(InputError, match="its states are not finite"):
        RelationModel(settings.replace(encoder=folder), task.labels)


def test_a_lack_of_memory_is_not_blamed_on_the_encoder(settings, task, monkeypatch):
    def exhausted(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(BertModel, "forward", exhausted)
    with pytest.raises(torch.OutOfMemoryError):
        RelationModel(settings, task.labels)
