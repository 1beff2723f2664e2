"""A new model reads a text once, in any precision, and may be saved without its base encoder."""

import json
import os
import shutil

import pytest
import torch
from conftest import ROOT, make_encoder

from etre_core.cli import main
from etre_core.data import Document, load_corpus, pairs_of, read_documents, write_documents
from etre_core.data.batches import Batch
from etre_core.encoders import lean, states
from etre_core.inference import predict
from etre_core.models import MeanHead, RelationModel, pair_states
from etre_core.prediction import Predictor, load_model, predictor, save_model, saved, tagger, train_model

TEXTS = [document.text for document in load_corpus("demo").dev[:5]]


@pytest.fixture(scope="module")
def train(tmp_path_factory, tiny):
    write_documents(load_corpus("demo").train[:20], source := tmp_path_factory.mktemp("corpus") / "stories.jsonl")

    def run(out, **changes):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tagger, "STEPS", 100)
            return train_model(source, out=out, **tiny | {"epochs": 2, "batch_size": 16} | changes)

    return run


@pytest.fixture(scope="module")
def folder(train, tmp_path_factory):
    train(path := tmp_path_factory.mktemp("models") / "stories")
    return path


@pytest.fixture
def batches(monkeypatch):
    """The rows of each batch that the encoder reads from now on."""
    read, real = [], Batch.real  # each pass of the encoder asks for its mask
    monkeypatch.setattr(Batch, "real", lambda batch: read.append(batch.rows()) or real(batch))
    return read


def assert_alike(found, expected, tolerance=2e-4):
    assert [d.events for d in found] == [d.events for d in expected] and expected[-1].relations
    ours, theirs = ([link for document in part for link in document.relations] for part in (found, expected))
    assert [link.probability for link in ours] == pytest.approx([link.probability for link in theirs], abs=tolerance)


def test_each_row_is_read_once_and_the_relations_are_those_of_a_second_pass(folder, batches):
    model = load_model(folder)
    batches.clear()
    found = model.predict(text := " ".join(TEXTS))
    rows = [row for batch in batches for row in batch]
    assert len(rows) == len(set(rows)) and sum(map(len, rows)) < 1.5 * len(model.model.tokenizer(text)["input_ids"])
    assert_alike(found, model.predict(found))


@pytest.mark.parametrize("disk", ["roomy", "past its limit", "full", "filling up"])
def test_rows_go_from_memory_to_a_file_and_are_read_again_only_if_that_has_no_room(folder, monkeypatch, batches, disk):
    def write(file, content, start):
        if disk == "full":
            raise OSError(28, "No space left on device")
        return whole(file, content[: 99 if disk == "filling up" else None], start)

    expected, whole = (model := load_model(folder)).predict(TEXTS), os.pwrite
    monkeypatch.setattr(states, "MAX_BYTES", 10_000)
    monkeypatch.setattr(states, "MAX_FILE_BYTES", 1_000 if disk == "past its limit" else 10**9)
    monkeypatch.setattr(os, "pwrite", write)
    batches.clear()
    assert_alike(model.predict(TEXTS), expected)
    assert len(batches) == (1 if disk == "roomy" else 2)


def test_a_subclass_reads_the_pairs_in_its_own_way(folder):
    class Marking(RelationModel):
        def states(self, batch):
            return [layer + len(batch.index) for layer in super().states(batch)]

    model = load_model(folder)
    model.model.__class__, model.tagger.classifier[-1].bias.data = Marking, torch.tensor([1e9])
    found = model.predict("Ada rested.")
    assert_alike(found, model.predict(found))


def test_a_subclass_that_overrides_no_step_takes_the_path_of_its_base_class(folder, batches):
    class Renamed(RelationModel):
        pass

    class OwnHead(MeanHead):
        pass

    model, text = load_model(folder), " ".join(TEXTS)
    batches.clear()
    expected, read = model.timeline(text).document, list(batches)
    model.model.__class__, model.model.head.__class__ = Renamed, OwnHead
    batches.clear()
    assert model.timeline(text).document == expected and batches == read


@pytest.mark.parametrize("method", ["rows", "batch", "states", "last_states", "forward", "head.read", "head.forward"])
def test_far_pairs_are_left_out_where_they_would_pass_over_a_subclass(folder, method):
    model = load_model(folder)
    reading = model.reading(Document(id="d", text=" ".join(TEXTS)))
    with_far = len(reading.answers(reading.document.events).pairs)
    path, _, name = method.rpartition(".")
    base = type(part := model.model.get_submodule(path))
    part.__class__ = type("Own", (base,), {name: lambda *args, **options: getattr(base, name)(*args, **options)})
    assert 0 < len(reading.answers(reading.document.events).pairs) < with_far


def test_short_documents_share_batches_and_keep_their_own_answers(folder, batches, monkeypatch):
    model = load_model(folder)
    documents = [TEXTS[0], "", model.with_pairs(Document(id="given", text=TEXTS[1])), "12, 34", *TEXTS[2:]]
    alone = [model.predict([document])[0] for document in documents]
    batches.clear()
    assert_alike(model.predict(documents), alone)
    assert len(batches) == 2  # for the tagger, and for the document that came with its events
    monkeypatch.setattr(predictor, "GROUP_CHARACTERS", 10)
    batches.clear()
    assert_alike(model.predict(documents), alone)
    assert len(batches) == 5


def test_a_released_model_reads_each_document_alone_also_once_saved_again(tmp_path, batches):
    save_model(released := load_model(ROOT / "tests/format_1/model"), tmp_path / "again")
    alone = [released.predict([Document(id=f"d{n}", text=text)])[0] for n, text in enumerate(TEXTS, 1)]
    again = load_model(tmp_path / "again")
    batches.clear()
    assert again.predict(TEXTS) == alone and len(batches) == 2 * len(TEXTS)


def test_a_document_that_fails_stops_no_other_of_its_group(folder, tmp_path, monkeypatch, capsys):
    write_documents([Document(id=name, text=TEXTS[0]) for name in "abc"], tmp_path / "in.jsonl")
    working, groups = Predictor.predict, []

    def failing(self, documents, **options):
        groups.append(names := "".join(document.id for document in documents))
        if "b" in names:
            raise MemoryError
        return working(self, documents, **options)

    monkeypatch.setattr(Predictor, "predict", failing)
    assert main(["predict", str(folder), str(tmp_path / "in.jsonl"), "--out", str(tmp_path / "out.jsonl")]) == 1
    assert groups == ["abc", "a", "b", "c"] and "line 2, document 'b': MemoryError" in capsys.readouterr().err
    assert [document.id for document in read_documents(tmp_path / "out.jsonl")] == ["a", "c"]


def test_a_word_is_the_mean_of_its_subwords(task, settings):
    model = RelationModel(settings, task.labels)
    batch = model.batch(model.rows(tagger._words(Document(id="d", text="Zoltan had rested. A xylophone fell."))))
    layer = torch.randn(*batch.tokens.shape, 3)
    torch.testing.assert_close(tagger._means(layer, batch), pair_states(layer, batch)[:, :3])


@pytest.mark.parametrize("precision", ["bf16", *["int8"] * lean.has_int8()])
@pytest.mark.parametrize("released", [False, True])
def test_a_lower_precision_gives_nearly_the_same_probabilities(folder, precision, released):
    path = ROOT / "tests/format_1/model" if released else folder
    expected = load_model(path, device="cpu").predict(TEXTS)
    found = load_model(path, device="cpu", precision=precision).predict(expected)
    assert found != expected
    assert_alike(found, expected, 0.05)


def test_a_precision_that_is_unknown_or_not_to_be_had_is_refused(folder, refused, monkeypatch):
    assert "should be auto, fp32, bf16 or int8" in refused("evaluate", folder, "demo", "--precision", "fp16")
    assert "int8 runs on" in refused("evaluate", folder, "demo", "--precision", "int8", "--device", "cuda")
    monkeypatch.setattr(torch.ops, "onednn", object())  # a release of torch without its private operators
    assert "int8 runs on" in refused("evaluate", folder, "demo", "--precision", "int8")


@pytest.mark.parametrize(
    "changes", [{"adapters": 2}, {"adapters": 2, "precision": "bf16"}, {"frozen_encoder": True}], ids=str
)
def test_a_model_without_its_encoder_predicts_the_same_once_loaded(train, tmp_path, monkeypatch, changes):
    monkeypatch.setenv("ETRE_CACHE", str(tmp_path / "cache"))
    trained = train(tmp_path / "model", **changes)
    stored = set(tmp_path.glob("cache/**/*"))
    save_model(load_model(tmp_path / "model"), tmp_path / "model")
    assert {path.name for path in tmp_path.glob("model/*")} == {saved.CARD, saved.HEADS, saved.ADAPTERS, saved.README}
    loaded, given = load_model(tmp_path / "model", precision=trained.model.precision), load_corpus("demo").dev[:3]
    assert loaded.predict([*TEXTS, *given]) == trained.predict([*TEXTS, *given])
    assert loaded.predict(given) and set(tmp_path.glob("cache/**/*")) == stored  # no state of a user's text is stored


def test_merged_adapters_give_the_unmerged_answers(train, tmp_path, monkeypatch):
    merged = train(None, adapters=2)
    monkeypatch.setattr("etre_core.prediction.recipe.merge_adapters", lambda _: None)
    given = load_corpus("demo").dev[:3]
    assert_alike(merged.predict(given), train(None, adapters=2).predict(given))


def test_a_base_encoder_that_has_moved_or_changed_is_named(train, folder, tiny, tmp_path, refused):
    base = shutil.copytree(tiny["encoder"], tmp_path / "base")
    expected = train(model := tmp_path / "model", adapters=2, encoder=str(base)).predict(TEXTS)
    moved = base.rename(tmp_path / "moved")
    assert f"its base encoder {base} is missing" in refused("evaluate", model, "demo")
    assert load_model(model, encoder=moved).predict(TEXTS) == expected
    assert "or has changed" in refused("evaluate", model, "demo", "--encoder", make_encoder(tmp_path / "other", 0.2))
    assert "so leave it out" in refused("evaluate", folder, "demo", "--encoder", moved)


def test_a_model_of_format_2_gives_the_predictions_it_gave_then(tmp_path):
    shutil.unpack_archive(ROOT / "tests/format_2.zip", tmp_path)
    [expected] = read_documents(tmp_path / "predicted.jsonl")
    assert_alike(load_model(tmp_path / "model", trust_code=True).predict([expected.text]), [expected])


def test_a_released_model_opens_although_the_modules_that_its_code_imports_have_moved(tmp_path):
    shutil.unpack_archive(ROOT / "tests/format_4_moved_imports.zip", tmp_path)
    assert "etre_core.ideas.vague" in (tmp_path / "model/code.py").read_text()
    save_model(load_model(tmp_path / "model", trust_code=True), tmp_path / "again")
    expected = torch.tensor(json.loads((tmp_path / "probabilities.json").read_text()))
    for folder in ("model", "again"):
        model = load_model(tmp_path / folder, trust_code=True).model
        assert torch.allclose(predict(model, pairs_of(load_corpus("demo").test[:1])), expected, atol=1e-5)
