"""`etre predict` loses no batch, and `etre train` no training. All text here is invented."""

import json
import resource
import shutil
from types import SimpleNamespace

import pytest
import torch
from conftest import ROOT
from safetensors import SafetensorError

from etre_core import training
from etre_core.cli import main
from etre_core.data import Document, Event, load_corpus, read_documents, write_documents
from etre_core.errors import InputError
from etre_core.models import RelationModel
from etre_core.prediction import Predictor, load_model, read_texts, saved, tagger, train_model

MODEL = ROOT / "tests/format_1/model"
TEXT = "Cleo sailed after Dev shouted."


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def predict(source, out):
    return main(["predict", str(MODEL), str(source), "--out", str(out)])


def line(name, **more):
    return json.dumps({"id": name, "text": TEXT, **more}).encode() + b"\n"


def test_each_bad_document_is_named_and_all_the_good_ones_are_written(tmp_path, capsys):
    outside = line("outside", events=[{"id": "e", "start": 0, "end": 99}])
    files = {
        "a.txt": TEXT,
        "b.txt": b"caf\xe9",
        "c.jsonl": b'{"id": \n' + line("c1") + outside + b'{"id": "\xe9"}\n' + line("a") + line("c2"),
        "d.csv": f'text,source,target\n"Stop" he said,said,stop\n{TEXT},sailed,shouted',
        "e.tml": "<TimeML>",
        "f.txt": TEXT,
    }
    assert predict(write(tmp_path / "in", files), tmp_path / "in/out.jsonl") == 2
    assert [d.id for d in read_documents(tmp_path / "in/out.jsonl")] == ["a", "c1", "c2", "d-3", "f"]
    *faults, summary = capsys.readouterr().err.splitlines()
    places = [
        "b.txt",
        "c.jsonl, line 1",
        "c.jsonl, line 3",
        "c.jsonl, line 4",
        "c.jsonl, line 5",
        "d.csv, line 2",
        "e.tml",
    ]
    assert all(place in fault for place, fault in zip(places, faults, strict=True)) and "written: 5" in summary


@pytest.mark.parametrize(("fault", "status", "kept"), [(MemoryError, 1, ["a", "c"]), (KeyboardInterrupt, 130, ["a"])])
def test_a_document_is_on_disk_before_the_next_one_starts(tmp_path, monkeypatch, fault, status, kept):
    (out := tmp_path / "out.jsonl").write_text("earlier\n")
    working, seen = Predictor.predict, []

    def failing(self, documents, **options):
        if documents[0].id == "b":
            seen.extend(d.id for d in read_documents(out))
            raise fault
        return working(self, documents, **options)

    monkeypatch.setattr(Predictor, "predict", failing)
    assert predict(write(tmp_path / "in", dict.fromkeys(["a.txt", "b.txt", "c.txt"], TEXT)), out) == status
    assert seen == ["a"] and [d.id for d in read_documents(out)] == kept


def test_a_disk_that_fills_up_leaves_whole_documents(tmp_path, capsys):
    write(tmp_path, {"in.jsonl": b"".join(line(f"d{n}") for n in range(9))})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        status = predict(tmp_path / "in.jsonl", tmp_path / "out.jsonl")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and capsys.readouterr().err.endswith("out.jsonl: File too large\n")
    assert [document.id for document in read_documents(tmp_path / "out.jsonl")] == ["d0", "d1"]


def test_each_format_is_read_as_itself_and_what_is_skipped_is_named(tmp_path, capsys):
    files = {
        "a.md": TEXT,
        "a.txt": TEXT,
        "b.ann": "T1\tEvent 5 11\tsailed\nT2\tEvent 22 29\tshouted\n",
        "b.txt": TEXT,
        "c.csv": f"id,text\nc,{TEXT}",
        "d.tml": '<TimeML>Cleo <EVENT eid="e1">sailed</EVENT> after Dev shouted.</TimeML>',
        "e.pdf": "%PDF",
        "sources.csv": "name,year\nTide,1998",
    }
    documents = read_texts(write(tmp_path, files))
    assert [(d.id, len(d.events)) for d in documents] == [("a.md", 0), ("a", 0), ("b", 2), ("c", 0), ("d", 1)]
    assert {document.text for document in documents} == {TEXT}
    log = capsys.readouterr().out
    assert "other formats: e.pdf" in log and "sources.csv, line 1: skipped" in log
    with pytest.raises(InputError, match="e.pdf: a .pdf file is not read"):
        read_texts(tmp_path / "e.pdf")


def test_an_output_that_cannot_be_written_or_is_an_input_is_refused_first(tmp_path, refused):
    write(tmp_path, {"a.txt": TEXT, "a.ann": ""})
    for source in (tmp_path, tmp_path / "a.ann"):
        assert "would be lost" in refused("predict", "no-model", source, "--out", tmp_path / "a.txt")
    assert "a.txt" in refused("predict", "no-model", tmp_path, "--out", tmp_path / "a.txt/out.jsonl")
    assert (tmp_path / "a.txt").read_text() == TEXT


@pytest.mark.parametrize(
    "unit", ["Ada {} sailed as the xyzq and ", "{}\t1,031\t0.7%\tAda sailed\n", "{}" + "qz" * 300 + " sailed "]
)
def test_the_tokens_that_the_encoder_reads_stay_in_proportion_to_the_text(monkeypatch, unit):
    model, read, states = load_model(MODEL), [], RelationModel.states
    monkeypatch.setattr(RelationModel, "states", lambda *a: read.append(int(a[1].lengths.sum())) or states(*a))
    text = "".join(unit.format(n) for n in range(100))
    [document] = model.predict([text])
    assert document.events[-1].start > 0.9 * len(text)
    assert sum(read) < 6 * len(model.model.tokenizer(text)["input_ids"])


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 100)
    monkeypatch.setenv("ETRE_CACHE", str(tmp_path / "cache"))
    write_documents(load_corpus("demo").train[:10], path := tmp_path / "stories.jsonl")
    return path


@pytest.fixture
def untrained(monkeypatch):
    monkeypatch.setattr(training, "keep_freed_memory", lambda: pytest.fail("training has started"))


def test_train_checks_its_folder_first(source, tiny, tmp_path, monkeypatch, untrained):
    with pytest.raises(InputError, match="a model cannot be saved there"):
        train_model(source, out=tmp_path / ("m" * 250), **tiny)  # root may write anywhere, but no name this long
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="and the disk has 1,000 free"):
        train_model(source, out=tmp_path / "model", **tiny)
    monkeypatch.setattr("pathlib.Path.is_mount", lambda _: True)
    with pytest.raises(InputError, match="a mount point"):
        train_model(source, out=tmp_path / "model", **tiny)


LONG_EVENTS = [Event(id="a", start=0, end=2999), Event(id="b", start=3000, end=3006)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("12, 34", "no two events"),
        (Document(id="d", text=TEXT, events=[Event(id="e", start=5, end=11)]), "no two events"),
        ("It rained. " * 100_000, "the limit is 1,000,000"),
        (Document(id="d", text="as " * 1000 + "sailed", events=LONG_EVENTS), "do not fit into max_tokens"),
    ],
    ids=["no words", "one event", "long text", "long event"],
)
def test_train_checks_its_unlabelled_text_first(source, tiny, untrained, text, message):
    with pytest.raises(InputError, match=message):
        train_model(source, "uast", [text], **tiny)


def test_train_checks_for_dropout_first(source, tiny, encoder_without_dropout, untrained):
    with pytest.raises(InputError, match="neither the encoder nor the head has dropout"):
        train_model(source, "uast", [TEXT], **tiny | {"encoder": encoder_without_dropout})


@pytest.mark.parametrize("method", ["baseline", "uast", "tempacl"])
def test_a_full_disk_gives_one_line_and_the_same_command_carries_on(
    source, tiny, tmp_path, monkeypatch, capsys, method
):
    def full(*_):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    values = tiny | {"epochs": 2, "labelled": 0.5, "checkpoint_seconds": 0}
    command = ["train", str(source), "--method", method, "--out", str(tmp_path / "model"), "--set"]
    command += [f"{key}={value}" for key, value in values.items()]
    with monkeypatch.context() as patch:
        patch.setattr(saved, "save_file", full)
        assert main(command) == 1
    [message] = capsys.readouterr().err.splitlines()
    assert "could not be saved" in message and "No space left" in message
    assert main(command) == 0
    assert "carrying on after epoch 2" in (log := capsys.readouterr().out) and "loss" not in log
    assert list(tmp_path.glob("cache/runs/*")) == []
    resumed, undisturbed = load_model(tmp_path / "model"), train_model(source, method, **values)
    weights = undisturbed.model.state_dict()
    assert all(torch.equal(weight.cpu(), weights[name].cpu()) for name, weight in resumed.model.state_dict().items())
