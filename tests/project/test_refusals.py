"""Guards that ordinary use never meets: each gets the input that it is there for. All text here is invented."""

import io
import json

import pandas as pd
import pytest
import torch
from conftest import ROOT, make_tokenizer
from transformers import BartConfig, BartModel, BertModel

from etre_core.data import Document, Event, Pair, load_corpus, read_documents
from etre_core.data.corpora import catalog as corpora
from etre_core.data.corpora import matres
from etre_core.data.shares import labelled_pairs
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.experiments.batch.processes import Child
from etre_core.losses import KeyQueue
from etre_core.methods.registry import METHODS
from etre_core.methods.tempacl import contrasted_layers, tempacl
from etre_core.methods.uast import mc_dropout
from etre_core.models import RelationModel
from etre_core.prediction import load_model, predictor, texts
from etre_core.samplers import sample, weighting
from etre_core.support import files
from etre_core.support.devices import choose_device

MODEL = ROOT / "tests/format_1/model"
EVENTS = [{"id": "a", "start": 4, "end": 8}, {"id": "b", "start": 14, "end": 19}]


def lines(*names, label="BEFORE"):
    """JSON Lines with one pair in each document, or with none if `label` is empty."""
    relations = [] if label == "" else [{"source": "a", "target": "b", "label": label}]
    documents = (
        {"id": n, "text": f"Ada left. Ben slept {n}.", "events": EVENTS, "relations": relations} for n in names
    )
    return "".join(json.dumps(document) + "\n" for document in documents)


@pytest.mark.parametrize(
    ("command", "given", "cause"),
    [
        ("train c", {"c/all.jsonl": lines("x", "y") + lines("z", label=None)}, "'z': 'a' to 'b' has no label"),
        (
            "train c",
            {"c/train.jsonl": lines("x", label=""), "c/dev.jsonl": lines("y"), "c/test.jsonl": lines("z")},
            "the split train has no relation",
        ),
        (
            "data c",
            {
                "c/a.csv": "text,source,target,label,split\nA B,A,B,BEFORE,train\nC D,C,D,BEFORE,test",
                "c/b.jsonl": lines("y"),
            },
            "b.jsonl, line 1: it names no split",
        ),
        (
            "data c.csv",
            {"c.csv": "text,source,target,label\nAda left,left,left,BEFORE"},
            "line 2: the source and the target are the same",
        ),
        ("data c.tml", {"c.tml": "<TimeML><TEXT>Ada <EVENT>left</EVENT></TEXT></TimeML>"}, "around 'left' has no eid"),
        (
            "data c.tml",
            {"c.tml": f"<TimeML><TEXT>{'<s>' * 5000}Ada{'</s>' * 5000}</TEXT></TimeML>"},
            "nested too deeply",
        ),
        ("score g.jsonl g.jsonl", {"g.jsonl": lines("x", label="")}, "g.jsonl: there is no relation to score"),
        ("score g.jsonl g.jsonl", {"g.jsonl": lines("x", label=None)}, "pair 'a' to 'b' has no label"),
        ("predict MODEL in", {"in/.hidden": ""}, "in: the folder holds no .txt"),
        ("predict MODEL in", {"in/empty.jsonl": ""}, "in: the folder holds no document"),
        ("predict MODEL a.txt --out out", {"a.txt": "Ada left.", "out/b.txt": ""}, "out is a folder"),
        ("html .", {"notebooks/01_data.ipynb": '{"cells'}, "01_data.ipynb: not a whole notebook"),
        ("run params/tiny.yml --set train=perhaps", {}, "--set: train"),
        ("run p.yml --dry-run", {"p.yml": "settings: {corpus: nowhere}"}, "p.yml: corpus 'nowhere': no such file"),
        ("html params", {}, "params: there is no rendered notebook"),
        ("run p.yml", {"p.yml": "profile: \x01"}, "p.yml: broken YAML"),
        ("train demo --method encoder-k", {}, "reads the label in its input"),
        ("train demo --method own", {}, "stands for Python code"),
    ],
)
def test_a_command_refuses_it_in_one_line(project, refused, command, given, cause):
    for name, content in given.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(content)
    words = [MODEL if word == "MODEL" else word for word in command.split()]
    assert cause in refused(*words, *["--out", "model"] * (words[0] in ("train", "data")))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: load_corpus("matres", "usual"), "unknown MATRES split 'usual'"),
        (lambda: KeyQueue(0, 4), "at least one key"),
        (lambda: contrasted_layers("last-two", 12), "unknown strategy 'last-two'"),
        (lambda: sample(torch.ones(3), 4, torch.Generator()), "cannot select 4 of 3"),
        (lambda: weighting("even", floor=0.1), "unknown weighting 'even'"),
    ],
)
def test_a_function_refuses_it(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_method_refuses_what_it_cannot_learn_from(task, settings):
    model = RelationModel(settings, task.labels)
    with pytest.raises(InputError, match="holds no pair"):
        labelled_pairs(load_corpus("demo"), settings.replace(labelled=1e-6))
    with pytest.raises(InputError, match="at least two passes"):
        mc_dropout(model, task.dev, 1, seed=1)
    with pytest.raises(InputError, match="keys: expected a shape"):
        tempacl(torch.zeros(len(task.train) + 1, 3, 32), task, settings)
    with pytest.raises(InputError, match="one layer at least must be free"):
        METHODS["cert"].check(model, task, settings.replace(frozen_layers=3))


def test_an_event_that_the_tokenizer_drops_is_refused(task, settings):
    events = Event(id="a", start=0, end=3), Event(id="b", start=4, end=5)
    with pytest.raises(InputError, match="no token for one of the events"):
        RelationModel(settings, task.labels).rows([Pair(Document(id="d", text="Ada \u200b left"), *events)])


def test_a_corpus_that_reads_otherwise_than_for_the_stored_runs_is_refused(monkeypatch):
    monkeypatch.setattr(corpora, "read_tbdense", lambda: load_corpus("demo").splits)
    with pytest.raises(RuntimeError, match="stored runs no longer match"):
        corpora._built_in.__wrapped__("tbdense", "tempacl")


def test_a_matres_row_must_name_the_verb_of_its_instance(tmp_path):
    (path := tmp_path / "d.tml").write_text(
        '<TimeML><TEXT>Ada <EVENT eid="e1">left</EVENT> and <EVENT eid="e2">slept</EVENT></TEXT>'
        '<MAKEINSTANCE eiid="ei1" eventID="e2"/><MAKEINSTANCE eiid="ei2" eventID="e1"/></TimeML>'
    )
    assert matres._join(path, [["left", "slept", "2", "1", "BEFORE"]]).relations[0].source == "e1"
    with pytest.raises(InputError, match="ei1 is 'slept', but the label file says 'left'"):
        matres._join(path, [["left", "slept", "1", "2", "BEFORE"]])


def test_a_document_id_is_used_once(tmp_path):
    (path := tmp_path / "twice.jsonl").write_text(lines("x", "x"))
    with pytest.raises(InputError, match="line 2: the document id 'x' is used twice"):
        read_documents(path)


@pytest.mark.parametrize(("content", "cause"), [(b"<TimeML>", "as a file"), (b"Ada left. " * 9, "larger than")])
def test_standard_input_takes_text_up_to_a_limit(refused, monkeypatch, content, cause):
    monkeypatch.setattr(texts, "MAX_TEXT_BYTES", 50)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert cause in refused("predict", MODEL, "-")


def test_consistent_decoding_has_a_limit(monkeypatch):
    monkeypatch.setattr(predictor, "MAX_CONSISTENT_PAIRS", 0)
    with pytest.raises(InputError, match="the limit for consistent decoding"):
        load_model(MODEL).predict(Document.model_validate_json(lines("x")), consistent=True)


def test_an_encoder_needs_a_vocabulary_and_no_decoder(tmp_path, settings, task):
    BertModel.from_pretrained(settings.encoder).save_pretrained(tmp_path / "wordless")
    sizes = {f"{part}_{key}": 1 for part in ("encoder", "decoder") for key in ("layers", "attention_heads", "ffn_dim")}
    BartModel(BartConfig(vocab_size=300, d_model=4, **sizes)).save_pretrained(tmp_path / "bart")
    make_tokenizer().save_pretrained(tmp_path / "bart")
    for name, cause in {"wordless": "no fast tokenizer with a vocabulary", "bart": "an encoder-decoder model"}.items():
        with pytest.raises(InputError, match=cause):
            RelationModel(settings.replace(encoder=str(tmp_path / name)), task.labels)


def test_an_encoder_must_give_a_state_for_each_token(settings, task):
    class Halved(RelationModel):
        def states(self, batch):
            return [states[:, ::2] for states in super().states(batch)]

    with pytest.raises(InputError, match="one state of its hidden size for each token"):
        Halved(settings, task.labels)


def test_keys_and_ensembles_have_no_model(project):
    experiment = Experiment(profile="tiny")
    with pytest.raises(InputError, match="weights are not kept, only its keys"):
        experiment.run(method="encoder-k", labelled=0.1).model()
    with pytest.raises(InputError, match="an ensemble has no model"):
        experiment.ensemble(list(experiment.sweep(seed=[1, 2], labelled=0.1)["result"])).model()


def test_a_record_that_cannot_be_opened_is_named(project):
    experiment = Experiment(profile="tiny", train=False)
    name = experiment.grid("baselines")["run"][0]
    (project / f"results/tiny/runs/{name}.json").mkdir(parents=True)
    with pytest.raises(InputError, match=f"{name}.json: Is a directory"):
        experiment.store.read(name)


def test_a_mistyped_best_column_writes_nothing(project):
    with pytest.raises(InputError, match="no column 'scor'; did you mean 'score'"):
        Experiment(profile="tiny").save_table("mine", pd.DataFrame({"score": [1, 2]}), "Mine", best="scor")
    assert not list(project.glob("results/tiny/tables/*"))


def test_an_experiment_needs_a_project(monkeypatch):
    monkeypatch.setattr(files, "project_above", lambda _: None)  # as for a wheel, used outside any
    with pytest.raises(InputError, match="not inside a project"):
        Experiment()


def test_an_absent_apple_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(InputError, match="no Apple GPU"):
        choose_device("mps")


def test_a_childs_error_reaches_its_parent():
    with pytest.raises(InputError, match="unknown strategy"):
        Child(contrasted_layers, "last-two", 12).result()


def test_a_childs_progress_bars_hold_no_semaphore_that_its_death_would_leak():
    assert Child(eval, "type(__import__('tqdm').tqdm.get_lock()).__module__").result() == "_thread"
