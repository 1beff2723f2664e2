"""Training that starts from a saved model."""

import shutil

import pytest
from conftest import ROOT

from etre_core.cli import main
from etre_core.data import load_corpus, pairs_of, read_documents
from etre_core.experiments import Experiment
from etre_core.models import RelationModel
from etre_core.prediction import evaluate, load_model, starting_from, tagger, train_model
from etre_core.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def short_tagger(monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 10)


@pytest.mark.parametrize("shape", [{}, {"adapters": 2, "head": "pair"}, {"head": "bilstm"}, {"frozen_encoder": True}])
def test_a_started_model_gives_the_saved_ones_logits_for_the_labels_that_both_have(tmp_path, tiny, shape):
    train_model("demo4", out=tmp_path, **tiny | shape)
    saved, labels = load_model(tmp_path).model, load_corpus("demo").labels
    started = RelationModel(Settings(**starting_from(tmp_path), precision="fp32"), labels).eval()
    batch = saved.batch(saved.rows(pairs_of(load_corpus("demo").dev[:1])))
    assert started(batch)[:, [labels.index(label) for label in saved.labels]].allclose(saved(batch), atol=1e-4)


def test_a_model_outlives_the_one_it_started_from_and_remembers_its_documents(tmp_path, tiny):
    train_model("demo4", out=tmp_path / "first", **tiny | {"adapters": 2})
    arguments = ["--from", str(tmp_path / "first"), "--out", str(tmp_path / "second"), "--set", "epochs=1"]
    assert main(["train", "demo", *arguments]) == 0
    shutil.rmtree(tmp_path / "first")
    second = load_model(tmp_path / "second")
    assert evaluate(second, "demo")["f1"] == pytest.approx(second.card["scores"]["test"]["f1"])
    assert evaluate(second, "demo4", split="train")["overlap"]["other"] == 100


def test_a_run_is_named_by_the_weights_that_it_starts_from(project, tiny):
    names = set()
    for seed in (1, 2):
        train_model("demo4", out="first", **tiny | {"adapters": 2, "seed": seed})
        names.add(Experiment(profile="tiny").run(**starting_from("first"), labelled=0.1).name)
    assert len(names) == 2


def test_a_start_that_has_learnt_the_scored_documents_is_named(project, tiny, capsys):
    train_model("demo", out="first", **tiny | {"adapters": 2})
    train_model("demo", start="first", epochs=1)
    assert "has learnt from" not in capsys.readouterr().out
    train_model("demo", start="first", epochs=1, folds=2)
    Experiment(profile="tiny").run(**starting_from("first"), folds=2)
    assert capsys.readouterr().out.count("of the dev documents, so the dev score will be too high") == 2


def test_another_shape_or_a_missing_model_is_refused(tmp_path, refused):
    train = "train", "demo", "--out", tmp_path / "model", "--from"
    assert "hidden: it must be" in refused(*train, ROOT / "tests/format_1/model", "--set", "hidden=99")
    assert "nowhere" in refused(*train, tmp_path / "nowhere")


@pytest.mark.parametrize("number", [3, 4])
def test_a_model_of_a_released_format_gives_the_predictions_it_gave_then(tmp_path, number):
    shutil.unpack_archive(ROOT / f"tests/format_{number}.zip", tmp_path)
    [expected] = read_documents(tmp_path / "predicted.jsonl")
    [found] = load_model(tmp_path / "model").predict([expected.text])
    assert found.events == expected.events and len(found.relations) > 2
    assert [r.label for r in found.relations] == [r.label for r in expected.relations]
    assert [r.probability for r in found.relations] == pytest.approx(
        [r.probability for r in expected.relations], abs=2e-4
    )
