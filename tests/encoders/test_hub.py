"""Encoders from a hub: their revision, machines without a network, and code that is not trusted."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub.constants
import pytest
import torch
from conftest import ROOT
from transformers import AutoModel, AutoTokenizer

from etre_core.cli import main
from etre_core.encoders.cards import NEWS, read_card
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.methods.cert import load_translator
from etre_core.models import RelationModel
from etre_core.prediction import load_model, save_model, starting_from, tagger, train_model
from etre_core.support.files import digest

pytestmark = pytest.mark.slow

NAME, OLD, NEW = "someone/tiny", "a" * 40, "b" * 40
TEXTS = ["Cleo sailed after Dev shouted."]


@pytest.fixture
def repository(tmp_path, encoder, monkeypatch):
    """A Hugging Face cache with two commits of an encoder, whose weights differ. `main` and `v1` are the older."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(tagger, "STEPS", 10)
    folder = tmp_path / "hub/models--someone--tiny"
    for commit in (OLD, NEW):
        shutil.copytree(encoder, folder / "snapshots" / commit)
    changed = AutoModel.from_pretrained(encoder)
    changed.encoder.layer[0].output.dense.weight.data *= -1
    changed.save_pretrained(folder / "snapshots" / NEW)
    (folder / "refs").mkdir()
    for name in ("main", "v1"):
        (folder / "refs" / name).write_text(OLD)
    return folder


@pytest.fixture
def model(repository, tiny, tmp_path):
    """Adapters on the older commit, after which `main` has moved on."""
    train_model("demo4", out=tmp_path / "model", **tiny | {"encoder": NAME, "adapters": 2, "labelled": 0.1})
    expected = load_model(tmp_path / "model").predict(TEXTS)
    (repository / "refs/main").write_text(NEW)
    assert load_model(tmp_path / "model").predict(TEXTS) == expected
    return tmp_path / "model"


def rewrite_card(folder, change):
    change(card := json.loads((folder / "model.json").read_text()))
    del card["checksum"]
    (folder / "model.json").write_text(json.dumps(card | {"checksum": digest(card)}))


def test_a_saved_model_keeps_the_commit_of_its_encoder(model):
    assert read_card(model)["base"] == {"encoder": NAME, "revision": OLD} and load_model(model).model.revision == OLD


@pytest.mark.parametrize(("revision", "commit"), [(None, OLD), ("v1", OLD), (NEW, NEW)])
def test_a_record_keeps_the_commit_of_its_encoder(repository, project, revision, commit):
    result = Experiment(profile="tiny").run(encoder=NAME, revision=revision, labelled=0.1)
    assert result.record["versions"]["encoder_revision"] == commit


def test_a_run_is_restored_and_continued_on_the_commit_that_it_was_trained_on(repository, project):
    shared = {"encoder": NAME, "frozen_encoder": True, "labelled": 0.1, "paper": "tempacl"}
    Experiment(profile="tiny").run(**shared)
    (repository / "refs/main").write_text(NEW)
    Experiment(profile="tiny").run(**shared).save("model")
    student = Experiment(profile="tiny").run(method="self-training", **shared)
    assert read_card(Path("model"))["base"]["revision"] == OLD == student.record["versions"]["encoder_revision"]


def test_a_card_without_a_commit_opens_at_the_revision_that_its_user_gave(model):
    rewrite_card(model, lambda card: (card["base"].update(revision=None), card["settings"].update(revision="v1")))
    assert load_model(model).model.revision == OLD


def test_training_starts_from_the_commit_of_the_saved_model_and_from_no_other(model, repository, settings):
    start = settings.replace(**starting_from(model))
    assert RelationModel(start.replace(revision=None), ["BEFORE", "AFTER"]).revision == OLD
    assert RelationModel(start.replace(revision="v1"), ["BEFORE", "AFTER"]).revision == OLD
    with pytest.raises(InputError, match=f"revision: it must be '{OLD}'"):
        RelationModel(start.replace(revision="main"), ["BEFORE", "AFTER"])
    with pytest.raises(InputError, match="is not what"):
        RelationModel(start.replace(encoder=str(repository / "snapshots" / NEW)), ["BEFORE", "AFTER"])


def test_any_folder_with_the_right_encoder_serves_and_no_other(model, repository, tmp_path, tiny):
    expected = load_model(model).predict(TEXTS)
    copy = shutil.copytree(repository / "snapshots" / OLD, tmp_path / "copy")
    AutoModel.from_pretrained(copy, add_pooling_layer=False).save_pretrained(tmp_path / "saved again")
    AutoTokenizer.from_pretrained(copy).save_pretrained(tmp_path / "saved again")
    wrong = shutil.copytree(repository / "snapshots" / NEW, tmp_path / OLD)
    shutil.rmtree(repository)
    for folder in (copy, tmp_path / "saved again"):
        assert load_model(model, encoder=folder).predict(TEXTS) == expected
    for folder in (wrong, tmp_path / "nowhere"):
        with pytest.raises(InputError, match=f"is not what .* was trained on, which is {NAME} at the revision {OLD}"):
            load_model(model, encoder=folder)
    continued = train_model("demo4", start=model, encoder=str(copy), epochs=1, labelled=0.1)
    assert continued.card["settings"]["encoder"] == str(copy)


def test_a_card_without_a_checksum_of_its_encoder_takes_the_folder_of_its_commit(model, repository):
    rewrite_card(model, lambda card: card.pop("base_checksum"))
    assert load_model(model, encoder=repository / "snapshots" / OLD).predict(TEXTS) == load_model(model).predict(TEXTS)
    with pytest.raises(InputError, match="in a folder named by that revision"):
        load_model(model, encoder=repository / "snapshots" / NEW)


def test_out_may_not_name_a_file_of_the_cached_encoder(model, repository, refused):
    config = repository / "snapshots" / OLD / "config.json"
    assert "would be lost" in refused("predict", model, ROOT / "LICENSE", "--out", config)


def run_python(code, **environment):
    environment = os.environ | {"HF_HUB_OFFLINE": "0"} | environment
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def served(encoder):
    """The folder of each revision on the mirror."""
    return {"main": encoder, OLD: encoder}


@pytest.fixture
def mirror(served):
    """Serves any name. As mirrors do, it names no commit for a file that it lacks, so the cache cannot note that."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            revision, _, file = self.path.partition("/resolve/")[2].partition("/")
            path = Path(served.get(revision, "nowhere"), file)
            content = path.read_bytes() if path.is_file() else b""
            self.send_response(200 if content else 404)
            found = {
                "X-Repo-Commit": NEW if revision in (NEW, "v2") else OLD,
                "ETag": hashlib.sha256(content).hexdigest(),
            }
            for name, value in (found if content else {"X-Error-Code": "EntryNotFound"}).items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_cached_encoder_loads_without_one_request_and_a_part_of_one_is_completed(mirror, tmp_path):
    address, asked = mirror
    load = (
        "from etre_core.models import RelationModel; from etre_core.settings import Settings;"
        f"print(RelationModel(Settings(encoder='{NAME}', device='cpu'), 'ab').revision)"
    )
    environment = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path), "HF_HOME": str(tmp_path / "home")}
    pinned = load.replace("device=", f"revision='{OLD}', device=")  # as a saved model fetches it
    assert run_python(pinned, **environment).split() == [OLD] and asked
    asked.clear()
    assert run_python(load, **environment).split() == [OLD] and asked == []
    for path in tmp_path.glob("*/snapshots/*/tokenizer*"):
        path.unlink()
    assert run_python(load, **environment).split() == [OLD] and asked


@pytest.fixture
def shared(served, mirror, tiny, tmp_path, monkeypatch):
    """Two saved models on the mirror, as `main` and `v2`. Gives their folders, and the requests."""
    monkeypatch.setattr(tagger, "STEPS", 10)
    for seed, names in enumerate([("main", OLD), ("v2", NEW)]):
        train_model("demo4", out=tmp_path / names[0], **tiny | {"labelled": 0.1, "seed": seed})
        served.update(dict.fromkeys(names, tmp_path / names[0]))
    address, asked = mirror
    constants = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": False, "ENDPOINT": address}
    constants["HUGGINGFACE_CO_URL_TEMPLATE"] = address + "/{repo_id}/resolve/{revision}/{filename}"
    for name, value in constants.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    monkeypatch.chdir(tmp_path)
    return asked


def test_a_model_is_fetched_by_name_at_its_revision_and_only_once(shared, capsys):
    first, second = (load_model(folder).predict(TEXTS) for folder in ("main", "v2"))
    assert load_model("someone/model").predict(TEXTS) == first != second
    assert load_model("someone/model", revision="v2").predict(TEXTS) == second
    shared.clear()
    assert main(["evaluate", "someone/model@v2", "demo4", "--json"]) == 0 and shared == []
    f1 = json.loads(capsys.readouterr().out.splitlines()[-1])["f1"]
    assert f1 == pytest.approx(read_card(Path("v2"))["scores"]["test"]["f1"])
    assert train_model("demo4", start="someone/model", labelled=0.1, epochs=1).card["settings"]["start"]


def test_a_local_folder_wins_and_a_mistyped_path_is_not_sent_to_the_hub(shared, refused):
    shutil.copytree("v2", "someone/model")
    assert load_model("someone/model").predict(TEXTS) == load_model("v2").predict(TEXTS)
    for path in ("someone/modle", "./nobody/model"):
        assert "model.json" in refused("evaluate", path, "demo4")
    with pytest.raises(InputError, match="names a folder"):
        load_model("someone/model", revision="v2")
    assert shared == []
    assert "nobody/model: no such folder, and no such model" in refused("evaluate", "nobody/model@v9", "demo4")


def test_the_code_of_a_fetched_model_runs_only_if_it_is_trusted(shared, refused):
    Path("main/code.py").write_text("raise SystemError('it ran')")
    files = {"code.py": hashlib.sha256(Path("main/code.py").read_bytes()).hexdigest()}
    rewrite_card(Path("main"), lambda card: card.update(classes={"head": "Mine"}, files=card["files"] | files))
    assert "--trust-code" in refused("evaluate", "someone/model", "demo4")
    assert "it ran" in refused("evaluate", "someone/model", "demo4", "--trust-code")


def test_a_saved_model_has_a_card_for_the_hub_which_its_author_may_edit(model):
    card = huggingface_hub.ModelCard.load(model / "README.md")
    assert card.data.base_model == NAME and f"{read_card(model)['scores']['test']['f1']:.1f} |" in card.text
    save_model(load_model(model), model)
    (model / "README.md").write_text("Mine.")
    with pytest.raises(InputError, match="README.md"):
        save_model(load_model(model), model)
    assert (model / "README.md").read_text() == "Mine."


@pytest.mark.skipif("ETRE_HUB" not in os.environ, reason="needs roberta-base")
def test_news_takes_a_folder_with_its_encoder():
    code = f"""
from etre_core.prediction import load_model
from etre_core.encoders.hub import cached_snapshot
expected = load_model("news").predict({TEXTS})
folder = cached_snapshot(*{list(read_card(NEWS)["base"].values())})
print(load_model("news", encoder=folder).predict({TEXTS}) == expected)
"""
    assert run_python(code).split() == ["True"]


CODE = """
from pathlib import Path
from transformers import BertConfig, BertModel

Path({ran!r}).touch()

class OwnConfig(BertConfig):
    model_type = {kind!r}

class OwnModel(BertModel):
    config_class = OwnConfig
"""


@pytest.fixture
def with_code(tmp_path, monkeypatch):
    """Gives an encoder's folder code of its own, which leaves the file `ran`. A prompt would be answered with yes."""
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in [name for name in sys.modules if name.startswith("transformers_modules")]:
        monkeypatch.delitem(sys.modules, name)

    def add(folder, kind=None):
        kind = kind or f"own-{digest(str(tmp_path))}"  # transformers remembers the kinds that it has run
        (folder / "own.py").write_text(CODE.format(ran=str(tmp_path / "ran"), kind=kind))
        classes = {"AutoConfig": "own.OwnConfig"} | dict.fromkeys(
            ["AutoModel", "AutoModelForSeq2SeqLM"], "own.OwnModel"
        )
        config = json.loads((folder / "config.json").read_text()) | {"model_type": kind, "auto_map": classes}
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    return add


def test_a_saved_encoders_code_runs_only_with_trust_code(with_code, tmp_path, refused):
    model = shutil.copytree(ROOT / "tests/format_1/model", tmp_path / "model")
    config = with_code(model / "encoder") / "config.json"
    checksum = hashlib.sha256(config.read_bytes()).hexdigest()
    rewrite_card(model, lambda card: card["files"].update({"encoder/config.json": checksum}))
    rewrite_card(model, lambda card: card["settings"].update(trust_code=True))  # a model cannot vouch for itself
    (text := tmp_path / "a.txt").write_text(TEXTS[0])
    train = "train", "demo", "--out", tmp_path / "new", "--from", model
    for command in (("predict", model, text), ("timeline", model, text), ("evaluate", model, "demo"), train):
        assert "add --trust-code" in refused(*command)
    assert not (tmp_path / "ran").exists()
    assert main(["predict", str(model), str(text), "--trust-code"]) == 0 and (tmp_path / "ran").exists()


def test_training_runs_an_encoders_code_only_with_trust_code(with_code, encoder, tmp_path, refused, monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 10)
    folder = with_code(Path(shutil.copytree(encoder, tmp_path / "encoder")))
    command = ["train", "demo4", "--out", str(tmp_path / "model"), "--set", f"encoder={folder}", "labelled=0.1"]
    assert "add --trust-code" in refused(*command)
    with pytest.raises(InputError, match="add --trust-code"):
        load_translator(str(folder), False)
    assert not (tmp_path / "ran").exists()
    assert main([*command, "--trust-code"]) == 0
    assert type(load_model(tmp_path / "model", trust_code=True).model.encoder).__name__ == "OwnModel"


def test_code_is_left_alone_where_transformers_knows_the_model(with_code, encoder, settings, tmp_path):
    folder = with_code(Path(shutil.copytree(encoder, tmp_path / "encoder")), "bert")
    own, plain = (
        RelationModel(settings.replace(encoder=str(name), trust_code=True), "ab") for name in (folder, encoder)
    )
    assert all(map(torch.equal, own.parameters(), plain.parameters())) and not (tmp_path / "ran").exists()


def test_no_kernel_from_the_hub_takes_the_place_of_a_layer(settings):
    assert not RelationModel(settings, "ab").train().encoder.use_kernels
