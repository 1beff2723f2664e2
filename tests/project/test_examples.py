"""The examples of the README and the manual, as they are written. Tiny stand-ins replace the encoders and the corpora.

`test_news.py` runs the README's Python with the real model, and `test_docs.py` the examples that need a notebook.
"""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from conftest import ROOT, make_tokenizer, tiny_profile
from test_docs import PAGES
from transformers import BertConfig, BertModel

from etre_core.cli import main
from etre_core.data import load_corpus, pairs_of, questions, read_documents, write_documents
from etre_core.data.corpora import catalog as corpora
from etre_core.data.synthetic.plain.sentences import plain_sentences
from etre_core.experiments import Experiment
from etre_core.prediction import news, save_model, tagger, train_model

pytestmark = pytest.mark.slow

STORY = "Ada had rested before Ben had cooked. Cleo sailed after Dev shouted on Tuesday."


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def with_examples(language, but=()):
    pages = [page for page in PAGES if examples(page, language) and page.stem not in but]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder in which the encoders' names lead to a tiny one."""
    folder, tokenizer = tmp_path_factory.mktemp("stand-ins"), make_tokenizer()
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 12}
    torch.manual_seed(0)
    for name in ("FacebookAI/roberta-base", "sentence-transformers/all-MiniLM-L6-v2"):
        BertModel(BertConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


@pytest.fixture
def user(project, stand_ins, monkeypatch):
    """A project with all the files that the examples name."""
    demo, demo4 = (load_corpus(name) for name in ("demo", "demo4"))

    def small(name, _split):
        corpus = demo4 if name in ("matres", "demo4") else demo
        return replace(corpus, name=name, train=corpus.train[:6], dev=corpus.dev[:2], test=corpus.test[:2])

    monkeypatch.setattr(corpora, "_built_in", small)
    monkeypatch.setattr(questions, "public_held_out", list)
    monkeypatch.setattr(questions, "_read", lambda name: plain_sentences(4) if name == "plain" else [])
    monkeypatch.setattr(news, "plain_suite", lambda split, whole=news.plain_suite: whole(split, 1)[:2])
    monkeypatch.setattr(tagger, "STEPS", 2)
    shutil.copytree(stand_ins, project, dirs_exist_ok=True)
    for folder in ("texts", "data/mine"):
        Path(folder).mkdir(parents=True)
    for path in ("story.txt", "texts/one.txt"):
        Path(path).write_text(STORY)
    for path in ("mine.jsonl", "gold.jsonl", "predicted.jsonl", "data/mine/all.jsonl"):
        write_documents(demo.train[20:30], path)
    write_documents(demo.train[50:52], "texts/marked.jsonl")
    for path, documents in {"mine": demo.train[30:40], "old": demo.train[40:50], "answers": demo4.test[:2]}.items():
        lines = [
            {"document": p.document.id, "source": p.source.id, "target": p.target.id, "label": p.label}
            if path == "answers"
            else {"text": p.document.text, "source": p.mentions[0], "target": p.mentions[1], "label": p.label}
            | {"source_start": p.source.start, "target_start": p.target.start}
            for p in pairs_of(documents)
        ]
        pd.DataFrame(lines).to_csv(f"{path}.csv", index=False)
    model = train_model("matres", epochs=1, adapters=2)
    torch.nn.init.constant_(model.tagger.classifier[-1].bias, 1e3)  # so that it finds the words that examples name
    for folder in ("news", "models/matres"):
        save_model(model, folder)
    return project


@with_examples("sh")
def test_the_commands_run(page, user, tiny, monkeypatch):
    """But `make` and `etre run`, which may take hours, only check their arguments and say what they would do."""
    monkeypatch.setattr("etre_core.experiments.check.command._check", lambda *_: None)  # so does `etre check`
    lines = "".join(examples(page, "sh")).replace("\\\n", "").replace(" && ", "\n").splitlines()
    for line in lines:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(STORY.encode())))
        program, *arguments = shlex.split(line.removeprefix("cat story.txt | "), comments=True)
        if arguments[:2] == ["train", "news"]:
            shutil.rmtree("news")  # or it would be read as a corpus
        if program == "etre":
            assert main(arguments + ["--dry-run"] * (arguments[0] == "run")) == 0, line
        elif program == "make":
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
        elif program == "papermill":
            Path("params/demo.yml").write_text(yaml.safe_dump(tiny_profile(tiny) | {"profile": "demo"}))
            subprocess.run([sys.executable, "-m", program, *arguments, "-p", "train", "False"], check=True)
        elif program == "hf":  # it would download, so only its arguments are parsed
            subprocess.run(
                [Path(sys.executable).with_name("hf"), *arguments, "--help"], check=True, capture_output=True
            )
        elif program == "cd":
            os.chdir(*arguments)
        else:
            assert line == ". .venv/bin/activate"


@with_examples("python", but=("extending", "tables"))
def test_the_python_runs(page, user):
    names = {}
    for example in examples(page, "python"):
        exec(example, names)
    assert names.keys() & {"timeline", "experiment"}


@with_examples("yaml")
def test_the_settings_are_accepted(page, project):
    for example in examples(page, "yaml"):
        assert Experiment(profile="tiny", **yaml.safe_load(example)).folder.parent.name == "trials"


def test_the_csv_corpus_means_what_its_page_says(tmp_path):
    (path := tmp_path / "mine.csv").write_text(examples(ROOT / "docs/data.md", "csv")[0])
    [pair] = pairs_of(corpora.read_source(str(path), "tempacl")["documents"])
    assert (*pair.mentions, pair.label) == ("left", "rained", "AFTER")


def test_the_document_and_the_two_ways_to_answer_it_mean_what_the_pages_say(tmp_path, capsys):
    (gold := tmp_path / "gold.jsonl").write_text(examples(ROOT / "docs/data.md", "json")[0])
    assert [(*pair.mentions, pair.label) for pair in pairs_of(read_documents(gold))] == [("left", "rained", "AFTER")]
    for language, name in {"json": "answers.jsonl", "csv": "answers.csv"}.items():
        (tmp_path / name).write_text(examples(ROOT / "docs/scoring.md", language)[0])
        assert main(["score", str(gold), str(tmp_path / name), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["f1"] == 100
