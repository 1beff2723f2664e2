"""`etre train` and `etre predict`: saved models, and raw text. All text here is invented."""

import io
import json
import shutil

import pytest
import torch
import yaml
from conftest import ROOT

from etre_core.cli import main
from etre_core.data import Document, Event, Relation, load_corpus, read_documents, write_documents
from etre_core.errors import InputError
from etre_core.prediction import Predictor, load_model, read_texts, recipe, save_model, saved, tagger, train_model
from etre_core.prediction.texts import nearby_pairs
from etre_core.relations import INVERSE
from etre_core.settings import Settings

STORY = "Ada had rested before Ben had cooked. Cleo sailed after Dev shouted. Eva will paint."


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    write_documents(load_corpus("demo").train[:20], path := tmp_path_factory.mktemp("corpus") / "stories.jsonl")
    return path


@pytest.fixture(scope="module")
def model(source, tiny):
    return train_model(source, **tiny | {"epochs": 3, "batch_size": 16})


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    save_model(model, path := tmp_path_factory.mktemp("models") / "stories")
    return path


@pytest.fixture
def quick_tagger(monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 100)


def marked(text, *words, **fields):
    events = [Event(id=word, start=text.index(word), end=text.index(word) + len(word)) for word in words]
    return Document(id="d", text=text, events=events, **fields)


def mentions(document):
    return [document.text[event.start : event.end] for event in document.events]


@pytest.mark.parametrize("depth, layers", [(12, {"max_layers": 10, "frozen_layers": 7}), (24, {"frozen_layers": 16})])
def test_the_default_recipe_is_the_one_that_notebooks_08_and_09_measure(depth, layers, monkeypatch):
    monkeypatch.setattr(recipe, "encoder_depth", lambda *_: depth)
    cpu = yaml.safe_load((ROOT / "params/cpu.yml").read_text())["settings"]
    measured = {key: cpu[key] for key in ("contexts", "frozen_words", "epochs")} | cpu["fast_settings"]
    measured |= {"dropout": cpu["tempacl"]["dropout"], "lean": True} | layers
    assert Settings(**recipe._recipe(Settings(), pairs=4032)) == Settings(**measured)


def test_the_default_settings_are_those_that_a_model_is_trained_with(encoder, quick_tagger):
    changes = {"encoder": encoder, "labelled": 0.1, "epochs": 1}
    expected = {"method": "baseline"} | recipe.default_settings("demo4", **changes).relevant()
    assert train_model("demo4", **changes).card["settings"] == expected and expected["frozen_layers"] == 2


@pytest.mark.parametrize("given", [{"frozen_layers": 11}, {"max_layers": None}, {"max_layers": 12}])
def test_the_recipe_cuts_no_layer_if_the_user_has_counted_them(monkeypatch, given):
    monkeypatch.setattr(recipe, "encoder_depth", lambda *_: 12)
    chosen = recipe._recipe(Settings(**given), pairs=4032)
    assert "max_layers" not in chosen and chosen["frozen_layers"] == 8


def test_a_saved_model_predicts_the_same_without_its_encoder_or_its_corpus(source, tiny, tmp_path, quick_tagger):
    elsewhere = shutil.copytree(tiny["encoder"], tmp_path / "encoder")
    trained = train_model(source, **tiny | {"encoder": str(elsewhere), "head": "bilstm", "max_layers": 2})
    save_model(trained, tmp_path / "model")
    shutil.rmtree(elsewhere)
    loaded = load_model((tmp_path / "model").rename(tmp_path / "moved"))
    assert loaded.predict([STORY]) == trained.predict([STORY]) and trained.predict([STORY])[0].relations
    assert {path.suffix for path in (tmp_path / "moved").rglob("*.*")} == {".json", ".safetensors", ".md"}
    assert loaded.card["scores"] == trained.card["scores"]


def test_a_model_trained_in_fp32_stays_in_fp32_on_hardware_with_bf16(folder, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: True)
    assert load_model(folder, device="cpu").model.precision == "fp32"


def test_a_model_saved_in_format_1_gives_the_predictions_it_gave_then():
    [expected] = read_documents(ROOT / "tests/format_1/predicted.jsonl")
    [found] = load_model(ROOT / "tests/format_1/model").predict([expected.text])
    assert found.events == expected.events
    assert [(link.label, pytest.approx(link.probability, abs=1e-3)) for link in expected.relations] == [
        (link.label, link.probability) for link in found.relations
    ]


def test_the_tagger_finds_the_verbs_and_offsets_refer_to_the_text_as_given(folder, tmp_path):
    text = "😀 Zoe\u0308.\r\n\r\n" + STORY.replace(". ", ".\r\n")
    (tmp_path / "story.txt").write_bytes(b"\xef\xbb\xbf" + text.encode())
    assert main(["predict", str(folder), str(tmp_path / "story.txt"), "--out", str(tmp_path / "out.jsonl")]) == 0
    [document] = read_documents(tmp_path / "out.jsonl")
    assert (document.id, document.text) == ("story", text)
    assert mentions(document)[-5:] == ["rested", "cooked", "sailed", "shouted", "paint"]
    assert all(link.label and 0 < link.probability <= 1 for link in document.relations)


def test_span_scores_count_an_event_only_if_both_its_ends_are_right(model):
    gold = marked(STORY, "rested", "cooked", "sailed after", "Eva")  # two of the five that the tagger finds
    scores = tagger.span_scores(model.tagger, model.model, [gold])
    assert [scores[key] for key in ("precision", "recall", "f1")] == pytest.approx([40, 50, 400 / 9])


def test_the_pairs_are_all_those_within_adjacent_sentences_with_the_source_first():
    document = marked(STORY, "paint", "sailed", "cooked", "rested")
    found = [f"{link.source} {link.target}" for link in nearby_pairs(document)]
    assert found == ["rested cooked", "rested sailed", "cooked sailed", "sailed paint"]


def test_listed_pairs_are_the_ones_predicted_and_a_reversed_pair_gets_the_inverse(model):
    asked = [Relation(source="rested", target="paint", note="mine"), Relation(source="paint", target="rested")]
    [document] = model.predict([marked(STORY, "rested", "cooked", "paint", relations=asked)])
    forward, backward = document.relations
    assert (backward.label, backward.probability) == (INVERSE[forward.label], forward.probability)
    assert forward.label != backward.label and forward.note == "mine"


def test_consistent_decoding_changes_the_weakest_link_of_a_cycle_and_says_so(model, monkeypatch):
    chances = torch.full((3, len(model.model.labels)), 0.001)
    chances[:, :2] = torch.tensor([[0.9, 0.09], [0.4, 0.59], [0.8, 0.19]])  # BEFORE, AFTER for ab, ac and bc
    monkeypatch.setattr(Predictor, "_probabilities", lambda *_: chances)
    timeline = model.timeline(marked(STORY, "rested", "cooked", "sailed"), consistent=True, threshold=0)
    assert [link.label for link in timeline.document.relations] == ["BEFORE"] * 3
    assert timeline.links["changed_from"][1] == "AFTER"
    assert "AFTER became BEFORE" in timeline._repr_html_()


def test_consistent_decoding_has_the_node_limit_that_the_model_was_scored_with(model, monkeypatch):
    limits = []

    def solver(scores, *_, nodes):
        limits.append(nodes)
        return scores.argmax(dim=1)

    monkeypatch.setattr("etre_core.methods.han.best_consistent", solver)
    for settings in ({"method": "baseline"}, {"method": "han", "solver_nodes": 7}):
        Predictor(model.model, model.tagger, {"settings": settings}).predict(
            marked(STORY, "rested", "cooked"), consistent=True
        )
    assert limits == [200, 7]


@pytest.mark.parametrize("text", ["", " \n", "12, 34 …"])
def test_text_without_events_gives_an_empty_timeline(model, text):
    timeline = model.timeline(text)
    assert timeline.steps == [] and timeline.links.empty and "No events" in timeline._repr_html_()


@pytest.mark.parametrize("content", [STORY, json.dumps({"id": "stdin", "text": STORY})])
def test_standard_input_is_text_or_documents_and_standard_output_holds_documents_alone(
    model, folder, monkeypatch, capsys, content
):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert main(["predict", str(folder), "-"]) == 0
    assert [Document.model_validate_json(capsys.readouterr().out)] == model.predict([Document(id="stdin", text=STORY)])


def test_a_folder_gives_a_document_for_each_text_file(tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("a.txt", "more/a.TXT", ".hidden.txt", "picture.png"):
        (tmp_path / name).write_text(STORY)
    assert [document.id for document in read_texts(tmp_path)] == ["a", "more/a"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"It rained. " * 100_000, "1,100,000 characters, and the limit is 1,000,000"),
        ("It rained.".encode("utf-16"), "byte 0: not UTF-8"),
    ],
    ids=["long text", "UTF-16"],
)
def test_bad_text_is_refused_before_the_model_is_read_and_the_output_stays(tmp_path, refused, content, message):
    (tmp_path / "story.txt").write_bytes(content)
    (out := tmp_path / "out.jsonl").write_text("earlier")
    line = refused("predict", tmp_path / "no-model", tmp_path / "story.txt", "--out", out)
    assert "story.txt" in line and message in line and out.read_text() == "earlier"


def test_too_many_events_on_the_same_words_are_refused(model):
    with pytest.raises(InputError, match="51 events that overlap, and the limit is 50"):
        model.predict([Document(id="d", text=STORY, events=[Event(id=n, start=0, end=3) for n in range(51)])])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", lambda old: old.replace(b'"format": 4', b'"format": 5'), "of format 5"),
        ("model.json", lambda old: old[:99], "model.json: damaged"),
        ("model.json", lambda old: old.replace(b"BEFORE", b"SOONER"), "model.json: damaged"),
        ("heads.safetensors", lambda old: old[:-1] + bytes([old[-1] ^ 1]), "heads.safetensors: missing or damaged"),
        ("encoder/tokenizer.json", lambda old: b"", "tokenizer.json: missing or damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(folder, source, tmp_path, refused, name, change, message):
    copy = shutil.copytree(folder, tmp_path / "model")
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    assert message in refused("predict", copy, source)


def test_a_failed_save_leaves_the_earlier_model_whole(model, folder, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    copy = shutil.copytree(folder, tmp_path / "model")
    monkeypatch.setattr(saved, "save_file", full)
    with pytest.raises(OSError):
        save_model(model, copy)
    assert list(tmp_path.iterdir()) == [copy] and load_model(copy).predict([STORY]) == model.predict([STORY])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", ROOT / "docs"], "etre cannot tell that it is its own output"),
        (["--method", "best"], "method"),
        (["--method", "uast"], "needs text from --unlabelled"),
        (["--unlabelled", "texts"], "has no use for it"),
        (["--method", "uast", "--unlabelled", "nowhere"], "nowhere: no such file"),
        (["--set", "epoch=1"], "did you mean 'epochs'"),
    ],
)
def test_a_mistake_in_train_is_refused(tmp_path, refused, arguments, message):
    assert message in refused("train", "demo", "--out", tmp_path / "model", *arguments)


@pytest.mark.parametrize("method", ["uast", "self-training", "control", "mean-teacher", "han", "tempacl", "cert"])
def test_every_method_trains_a_model_that_loads(source, tiny, tmp_path, capsys, quick_tagger, method):
    (tmp_path / "story.txt").write_text(STORY)
    uses_text = method not in ("han", "tempacl", "cert")
    arguments = ["--method", method, "--set", *(f"{key}={value}" for key, value in tiny.items())]
    arguments += ["--unlabelled", str(tmp_path / "story.txt")] if uses_text else []
    assert main(["train", str(source), "--out", str(tmp_path / "model"), *arguments]) == 0
    assert ("8 unlabelled pairs in 1 documents" in capsys.readouterr().out) == uses_text
    assert load_model(tmp_path / "model").card["settings"]["method"] == method


def test_copies_of_dev_and_test_documents_stay_out_of_the_unlabelled_pool(tiny, quick_tagger, capsys):
    corpus = load_corpus("demo")
    copies, settings = [corpus.dev[0].text, corpus.test[0].text], tiny | {"labelled": 0.1}
    train_model("demo", "self-training", [*copies, STORY], **settings)
    assert "unlabelled pairs in 1 documents" in capsys.readouterr().out
    with pytest.raises(InputError, match="no text, apart from the corpus's dev and test documents"):
        train_model("demo", "self-training", copies, **settings)
