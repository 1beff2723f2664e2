"""A command replaces only its own earlier output, or the file that --out names, and never an input."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT

from etre_core.cli import main
from etre_core.data import load_corpus, read_documents, write_documents
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.prediction import load_model, save_model

MODEL = ROOT / "tests/format_1/model"
TEXT = "Cleo sailed after Dev shouted."
NOT_OURS = "etre cannot tell that it is its own output"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def etre(*arguments):
    assert main(list(map(str, arguments))) == 0


@pytest.fixture
def harmless(refused):
    """Run a command that must be refused, and change no file. Returns its message."""

    def run(*arguments):
        before, message = contents(), refused(*arguments)
        assert contents() == before
        return message

    return run


@pytest.fixture
def stories():
    write_documents(load_corpus("demo").train[:10], "corpus/stories.jsonl")
    return "corpus/stories.jsonl"


@pytest.mark.parametrize("names", [["model.json"], ["model.json", "encoder/my_encoder.py"], ["heads.safetensors"]])
def test_train_leaves_files_that_only_have_a_models_names(harmless, names):
    for name in names:
        put(f"out/{name}", '{"format": 1, "files": {}}')
    assert NOT_OURS in harmless("train", "demo", "--out", "out")


@pytest.mark.parametrize("name", ["encoder/my_encoder.py", "encoder/config.json", ".notes", "code.py", "model.json"])
def test_a_model_to_which_a_file_was_added_or_in_which_one_was_edited_stays(harmless, name):
    shutil.copytree(MODEL, "out")
    put(f"out/{name}")
    assert NOT_OURS in harmless("train", "demo", "--out", "out")
    with pytest.raises(InputError, match=NOT_OURS):
        save_model(load_model(MODEL), "out")
    assert Path("out", name).read_text() == "mine"


def test_an_earlier_model_is_replaced_unless_training_reads_it(harmless):
    shutil.copytree(MODEL, "out")
    assert "would be lost" in harmless("train", "demo", "--out", "out", "--from", "out")
    assert "would be lost" in harmless("train", "demo", "--out", "out", "--set", "encoder=out/encoder")
    save_model(load_model(ROOT / "tests/format_1/equal_model"), "out")
    assert "EQUAL" in load_model("out").model.labels


@pytest.mark.parametrize("name", ["train.jsonl", "test.jsonl"])
def test_data_leaves_another_file_of_a_splits_name(harmless, stories, name):
    put(f"out/{name}")
    for source in ("demo", stories):
        assert f"{name}: it exists, and {NOT_OURS}" in harmless("data", source, "--out", "out")


def test_data_leaves_an_export_that_was_edited(harmless, stories):
    etre("data", "demo", "--out", "out")
    write_documents(read_documents("out/dev.jsonl")[1:], "out/dev.jsonl")
    for source in ("demo", "demo4", stories):
        assert f"dev.jsonl: it exists, and {NOT_OURS}" in harmless("data", source, "--out", "out")


def test_data_leaves_the_output_of_another_command(harmless, stories):
    put("texts/a.txt", TEXT)
    etre("predict", MODEL, "texts", "--out", "texts/test.jsonl")
    assert NOT_OURS in harmless("data", stories, "--out", "texts")


def test_an_export_takes_the_place_of_all_of_an_earlier_one(stories):
    put("out/notes.md")
    splits = {"train.jsonl", "dev.jsonl", "test.jsonl"}
    for source, names in (("demo", splits), (stories, {"documents.jsonl"}), ("demo4", splits), ("demo", splits)):
        etre("data", source, "--out", "out")
        assert {path.name for path in Path("out").glob("[!.]*")} == {*names, "notes.md"}
        assert load_corpus("out").test == list(load_corpus(source).test)


def test_an_export_without_a_ledger_is_known_by_what_it_holds(stories):
    for split, documents in load_corpus("demo").splits.items():
        write_documents(documents, f"out/{split}.jsonl")
    etre("data", "demo", "--out", "out")
    etre("data", stories, "--out", "out")
    assert not Path("out/train.jsonl").exists()


def test_data_never_changes_or_removes_its_input(harmless):
    etre("data", "demo", "--out", "out")
    assert "would be lost" in harmless("data", "out/train.jsonl", "--out", "out")
    put("mine/documents.jsonl", f'{{"text": "{TEXT}",   "id": "a"}}\n')
    Path("linked").mkdir()
    os.link("mine/documents.jsonl", "linked/documents.jsonl")
    for out in ("mine", "linked"):
        assert "would be lost" in harmless("data", "mine", "--out", out)


@pytest.mark.parametrize("out", ["corpus", "corpus/checked"])
def test_an_export_inside_its_corpus_is_no_part_of_that_corpus(stories, out, capsys):
    expected = load_corpus("corpus").splits
    etre("data", "corpus", "--out", out)
    etre("data", "corpus", "--out", out)
    assert "skipped what etre made from this folder" in capsys.readouterr().out
    assert load_corpus("corpus").splits == expected == load_corpus(out).splits
    write_documents(fewer := read_documents(stories)[:5], stories)
    etre("data", "corpus", "--out", out)
    Path(stories).unlink()
    assert read_documents(f"{out}/documents.jsonl") == fewer and len(load_corpus("corpus").train) == 3


def test_exports_of_other_sources_are_read_with_their_folder(stories):
    etre("data", stories, "--out", "all/exported")
    write_documents(load_corpus("demo").train[10:20], "all/more.jsonl")
    assert sum(map(len, load_corpus("all").splits.values())) == 20


def test_an_output_inside_the_input_folder_is_no_input_until_it_is_edited(harmless):
    put("texts/a.txt", TEXT)
    commands = [("timeline", "events.csv"), ("timeline", "sub/events.jsonl"), ("predict", "predicted.jsonl")]
    written = []
    for _ in range(2):
        for command, name in commands:
            etre(command, MODEL, "texts", "--out", f"texts/{name}")
        written.append(contents())
    assert written[0] == written[1] and [d.id for d in read_documents("texts/predicted.jsonl")] == ["a"]
    put("texts/predicted.jsonl", f'{{"id": "corrected", "text": "{TEXT}"}}\n')
    assert "would be lost" in harmless("predict", MODEL, "texts", "--out", "texts/predicted.jsonl")


@pytest.mark.parametrize("command", ["predict", "timeline"])
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_out_is_no_link_to_an_input(harmless, stories, command, link):
    link(stories, "link.jsonl")
    for source in (stories, "corpus"):
        assert f"it is the input {stories}" in harmless(command, MODEL, source, "--out", "link.jsonl")


def test_out_is_not_the_file_on_standard_input(harmless, stories, monkeypatch):
    gold = Path(stories).read_bytes()
    with Path(stories).open("rb", buffering=0) as file:
        file.readline()  # so that what is read is not all of the file
        code = "import sys; from etre_core.cli import main; sys.exit(main())"
        done = subprocess.run([sys.executable, "-c", code, "predict", MODEL, "--out", stories], stdin=file)
    assert done.returncode == 2 and Path(stories).read_bytes() == gold
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gold)))  # as from a pipe
    assert "would be lost" in harmless("predict", MODEL, "--out", stories)


@pytest.mark.parametrize("name", ["model.json", "heads.safetensors", "encoder/tokenizer.json"])
def test_out_is_no_file_of_the_model(harmless, stories, name):
    shutil.copytree(MODEL, "model")
    assert "would be lost" in harmless("predict", "model", stories, "--out", f"model/{name}")


def test_the_one_file_that_out_names_is_replaced():
    put("a.txt", TEXT)
    put("out.jsonl")
    etre("predict", MODEL, "a.txt", "--out", "out.jsonl")
    assert [document.id for document in read_documents("out.jsonl")] == ["a"]


@pytest.mark.parametrize("name", ["runs.csv", "tables/baselines.csv", "figures/a.png", "notebooks/02_baselines.ipynb"])
def test_run_leaves_a_results_folder_that_is_someone_elses(project, harmless, name):
    put(f"paper/{name}")
    message = harmless("run", "params/tiny.yml", "--only", "02", "--no-train", "--results", "paper")
    assert f"{name}: it exists, and {NOT_OURS}" in message


def test_run_never_renders_over_the_notebooks(project, harmless):
    assert "would be lost" in harmless("run", "params/tiny.yml", "--only", "02", "--no-train", "--results", ".")


def test_a_folder_with_nothing_but_a_notebooks_table_stays_ours(project):
    for title in ("First", "Second"):
        Experiment(profile="tiny").save_table("mine", pd.DataFrame({"a": [1]}), title)
    assert "Second" in Path("results/tiny/tables/mine.md").read_text()


@pytest.mark.parametrize("name", ["index.html", "manual/start.html"])
def test_html_leaves_someone_elses_site(harmless, name):
    Path("results/notebooks").mkdir(parents=True)
    shutil.copy(ROOT / "results/cpu/notebooks/01_data.ipynb", "results/notebooks")
    put(f"results/html/{name}")
    assert f"{name}: it exists, and {NOT_OURS}" in harmless("html", "results")
