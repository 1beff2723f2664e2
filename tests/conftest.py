"""Tiny random encoders and a throwaway project, so that no test needs a model hub, a corpus or a GPU."""

import os
import re
import shutil
import string
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # tensors this small gain nothing from threads

import nbformat
import pytest
import torch
import yaml
from hypothesis import settings as hypothesis_settings
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel, GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

from etre_core.data import Document, Event, Pair, load_corpus, pairs_of
from etre_core.data.synthetic.demo import PEOPLE, VERBS
from etre_core.methods.baseline import baseline
from etre_core.prediction import Timeline
from etre_core.settings import Settings
from etre_core.training import Task

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis_settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
DEVICE = os.environ.get("ETRE_TEST_DEVICE", "cpu")
WORDS = "had will before after while just as and midway maybe the of event is end beginning vague same ##ed"
real = pytest.mark.skipif(not os.environ.get("ETRE_MIRROR"), reason="set ETRE_MIRROR to test on the real corpora")


def make_tokenizer():
    letters = string.ascii_lowercase + string.digits + string.punctuation
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{c}" for c in letters), *WORDS.split()]
    vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys([*pieces, *VERBS, *map(str.lower, PEOPLE)]))}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, [("[CLS]", 2), ("[SEP]", 3)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]", cls_token="[CLS]", sep_token="[SEP]"
    )


def make_encoder(folder, dropout):
    tokenizer = make_tokenizer()
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 3}
    config = BertConfig(vocab_size=len(tokenizer), hidden_dropout_prob=dropout, attention_probs_dropout_prob=0, **sizes)
    encoder, generator = BertModel(config), torch.Generator().manual_seed(0)
    for name, weight in sorted(encoder.named_parameters()):
        if weight.ndim == 2:
            weight.data = (torch.rand(weight.shape, generator=generator) - 0.5) * (1 if "word" in name else 0.4)
    encoder.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def make_decoder(folder):
    tokenizer = make_tokenizer()
    tokenizer.eos_token = "[SEP]"
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.3}
    torch.manual_seed(0)
    GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), bos_token_id=2, eos_token_id=3, **sizes)).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ["ETRE_CACHE"] = str(folder := tmp_path_factory.mktemp("cache"))
    return folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("encoder"), dropout=0.1)


@pytest.fixture(scope="session")
def encoder_without_dropout(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("steady"), dropout=0)


@pytest.fixture(scope="session")
def tiny(encoder):
    """Settings, as a params file would hold them."""
    return {
        **{"encoder": encoder, "device": DEVICE, "precision": "fp32", "contexts": "wide", "hidden": 8},
        **{"epochs": 1, "student_epochs": 1, "batch_size": 96, "lr": 1e-2, "head_lr": 1e-2, "passes": 3},
        **{"key_epochs": 1, "key_steps": 4, "key_lr": 1e-2, "cert_epochs": 1, "queue": 64},
    }


@pytest.fixture(scope="session")
def settings(tiny):
    return Settings(**tiny | {"corpus": "demo", "batch_size": 32})


@pytest.fixture(scope="session")
def task():
    corpus = load_corpus("demo")
    return Task(corpus.labels, corpus.rule, pairs_of(corpus.train[:12]), pairs_of(corpus.dev[:4]))


@pytest.fixture(scope="session")
def trained_teacher(task, settings):
    return baseline(task, settings.replace(head="bilstm", epochs=2)).model


@pytest.fixture(scope="module")
def browser():
    """Opens a file at a width. The page's `fetched` lists whatever it asked of the network, which is off."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        started = driver.chromium.launch(executable_path=chromium)

        def visit(path, width=1280, **options):
            page = started.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
            page.fetched = []
            page.on("request", lambda request: request.url.startswith("http") and page.fetched.append(request.url))
            page.goto(path.as_uri())
            return page

        yield visit


def tiny_profile(tiny):
    values = tiny | {"corpus": "demo", "labelled": [0.3], "pool_sizes": [0.3, 0.5], "beta": [0.005, 0.01]}
    fast = {"sentences": 3, "frozen_layers": 1, "reuse_frozen": True}
    values |= {"fast_settings": fast, "benchmark_steps": 1, "benchmark_repeats": 1, "model_settings": tiny}
    values |= {"beyond_folds": 2, "beyond_settings": {"max_layers": 2}}
    values |= {"beyond_repeats": 2, "unlike_settings": {"head": "bilstm", "hidden": 8}}
    values["blocks"] = ["uast_documents/demo/0/[12]", "tempacl_stated/demo/usual/[12]", "frozen_30/demo/usual/[12]"]
    values |= {
        "blocks": [*values["blocks"], "tune_pairs/demo/usual/101"],
        "block_settings": {"epochs": 1, "key_epochs": 2},
        "layouts": [
            {
                "cells": "uast_documents",
                "folds": 3,
                "settings": {"choose_on_dev": False, "like_batches": True, "lean": True},
            },
            {"cells": "tempacl_stated", "settings": {"key_seed": 1, "lean": True}},
        ],
    }
    return {"profile": "tiny", "settings": values}


def make_project(folder, tiny):
    for name in ("notebooks", "params"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "params/tiny.yml").write_text(yaml.safe_dump(tiny_profile(tiny)))
    return folder


@pytest.fixture
def project(tmp_path, tiny, monkeypatch):
    """A copy of the project with the profile `tiny` and an empty cache, as the working folder."""
    monkeypatch.chdir(make_project(tmp_path, tiny))
    monkeypatch.setenv("ETRE_CACHE", str(tmp_path / "cache"))
    return tmp_path


@pytest.fixture
def refused(capsys):
    """Run a command that must end with status 2 and one line on standard error. Returns that line."""
    from etre_core.cli import main

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 2
        [line] = capsys.readouterr().err.splitlines()
        return line

    return run


def marked(text, **keys):
    """A timeline without a model, of the events in [brackets]."""
    starts = [(found.start() - 2 * n, found[1]) for n, found in enumerate(re.finditer(r"\[(.*?)\]", text))]
    events = [Event(id=word, start=start, end=start + len(word)) for start, word in starts]
    return Timeline(Document(id="d", text=re.sub(r"[][]", "", text), events=events, **keys))


def same_weights(first, second):
    return all(torch.equal(weight, second[name]) for name, weight in first.items())


def pair_in(text, source, target):
    events = [Event(id=word, start=text.index(word), end=text.index(word) + len(word)) for word in (source, target)]
    return Pair(Document(id="d", text=text, events=events), *events)


def edit(path, old, new):
    notebook = nbformat.read(path, 4)
    [cell] = [cell for cell in notebook.cells if old in cell.source]
    cell.source = cell.source.replace(old, new)
    nbformat.write(notebook, path)


def add_notebook(project, tables, *more):
    notebook = nbformat.read(project / "notebooks/02_baselines.ipynb", 4)
    start = "from etre_core.experiments import Experiment\nexperiment = Experiment.from_notebook(globals())"
    notebook.cells[2:] = [nbformat.v4.new_code_cell(source) for source in (start, tables, *more)]
    notebook.cells[3].metadata["tags"] = ["tables"]
    nbformat.write(notebook, project / "notebooks/20_mine.ipynb")
