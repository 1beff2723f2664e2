"""`etre evaluate`: label sets that differ, and documents that the model has seen."""

import json
import os
from dataclasses import replace

import pytest
from conftest import ROOT

from etre_core.cli import main
from etre_core.data import load_corpus, pairs_of, write_documents
from etre_core.errors import InputError
from etre_core.prediction import Predictor, evaluate, load_model, train_model

STARTS = {"INCLUDES": "BEFORE", "IS_INCLUDED": "AFTER"}


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    write_documents(load_corpus("demo").train[:20], folder / "stories.jsonl")
    train_model(folder / "stories.jsonl", out=folder / "model", **tiny | {"epochs": 3, "batch_size": 16})
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return load_model(folder / "model")


@pytest.fixture(scope="module")
def released():
    """Saved in format 1, from the first 30 stories of demo4 with EQUAL for SIMULTANEOUS and for VAGUE."""
    return load_model(ROOT / "tests/format_1/equal_model")


def test_on_its_own_corpus_a_model_scores_what_its_card_says(folder, model, capsys):
    assert main(["evaluate", str(folder / "model"), str(folder / "stories.jsonl"), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["f1"] == model.card["scores"]["test"]["f1"]
    assert (scores["documents"], scores["overlap"]) == (2, {"train": 0, "dev": 0, "unlabelled": 0})


def test_evaluate_agrees_with_predict_and_score(folder, model, tmp_path, capsys):
    write_documents(model.predict(load_corpus("demo").test), tmp_path / "said.jsonl")
    assert main(["score", "demo", str(tmp_path / "said.jsonl"), "--json"]) == 0
    scored, evaluated = json.loads(capsys.readouterr().out), evaluate(model, "demo")
    assert scored | {"notes": ["Documents scored: 24."]} == {key: evaluated[key] for key in scored}


def test_a_copy_of_a_training_document_is_noticed_whatever_its_id_and_spacing(folder, tmp_path, capsys):
    documents = [d.model_copy(update={"id": f"x{d.id}", "text": d.text + "\n"}) for d in load_corpus("demo").train[:25]]
    write_documents(documents, tmp_path / "stories.jsonl")
    assert main(["evaluate", str(folder / "model"), str(tmp_path / "stories.jsonl")]) == 0
    log = capsys.readouterr().out
    assert "was trained on 16 of the 25 documents" in log and "its epoch chosen on 2 of the 25" in log


def test_a_model_without_hashes_goes_by_its_built_in_corpus_or_says_that_it_is_unknown(model, released):
    card = {key: value for key, value in model.card.items() if key != "documents"} | {"data": "Synthetic (6 labels)"}
    assert evaluate(replace(model, card=card), "demo", split="dev")["overlap"] == {
        "train": 0,
        "dev": 12,
        "unlabelled": 0,
    }
    scores = evaluate(released, "demo4")
    assert scores["overlap"] is None and "unknown whether" in scores["notes"][-1]


@pytest.mark.skipif(not os.environ.get("ETRE_MIRROR"), reason="set ETRE_MIRROR to test on the real corpora")
def test_a_matres_model_was_trained_on_all_of_tbdenses_test_set(released):
    card = released.card | {"data": "MATRES", "labels": ["BEFORE", "AFTER", "SIMULTANEOUS", "VAGUE"]}
    assert evaluate(replace(released, card=card), "tbdense")["overlap"]["train"] == 9


def test_a_released_model_keeps_its_label_equal_and_is_scored_as_simultaneous(released, tmp_path):
    assert "EQUAL" in {pair.label for pair in pairs_of(released.predict(load_corpus("demo4").test))}
    write_documents(load_corpus("demo4").train[:30], path := tmp_path / "equal.jsonl")
    path.write_text(path.read_text().replace("SIMULTANEOUS", "EQUAL").replace("VAGUE", "EQUAL"))
    scores = evaluate(released, path)
    assert scores["f1"] == released.card["scores"]["test"]["f1"]
    assert scores["mapping"] == {"model": {"EQUAL": "SIMULTANEOUS"}, "gold": {}}


def test_inclusions_become_start_points_on_the_side_that_has_them(model, released, monkeypatch):
    def always(label):
        def predict(_, documents):
            links = ([link.model_copy(update={"label": label}) for link in d.relations] for d in documents)
            return [d.model_copy(update={"relations": said}) for d, said in zip(documents, links, strict=True)]

        monkeypatch.setattr(Predictor, "predict", predict)

    def share(corpus, *labels):
        pairs = pairs_of(load_corpus(corpus).test)
        return pytest.approx(100 * sum(pair.label in labels for pair in pairs) / len(pairs))

    always("IS_INCLUDED")
    scores = evaluate(model, "demo4", rule="all")
    assert (scores["f1"], scores["mapping"]) == (share("demo4", "AFTER"), {"model": STARTS, "gold": {}})
    assert "label sets differ" in scores["notes"][1] and "Without that mapping, F1 is 0.00." in scores["notes"]
    always("BEFORE")
    scores = evaluate(released, "demo")
    assert (scores["f1"], scores["mapping"]["gold"]) == (share("demo", "BEFORE", "INCLUDES"), STARTS)


def test_labels_that_cannot_be_mapped_are_named_and_none_in_common_is_refused(model, tmp_path):
    rows = "text,source,target,label\nI ran and sat.,ran,sat,cause\nI ate and sat.,ate,sat,cause\n"
    (tmp_path / "a.csv").write_text(rows)
    with pytest.raises(InputError, match="has none of them, but CAUSE"):
        evaluate(model, tmp_path / "a.csv")
    (tmp_path / "b.csv").write_text(rows + "I hid and sat.,hid,sat,includes")
    assert "The model cannot say CAUSE" in evaluate(model, tmp_path / "b.csv")["notes"][1]
