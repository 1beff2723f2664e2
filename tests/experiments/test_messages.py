"""A slip in a setting, in a notebook's texts or in a saved table gets a message that says what to do."""

import datetime
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, add_notebook

from etre_core.data import Document
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.prediction import load_model, tagger
from etre_core.settings import USUAL_NAMES, Settings

TEXT = "Cleo sailed after Dev shouted."


@pytest.mark.parametrize(
    ("assignment", "advice"),
    [
        ("learning_rate=1e-4", "did you mean 'lr'?"),
        ("max_length=128", "did you mean 'max_tokens'?"),
        ("device=gpu", "device: should be auto, cpu, cuda (an NVIDIA GPU), cuda:N or mps (an Apple GPU), got 'gpu'"),
    ],
)
def test_a_setting_as_other_tools_spell_it_leads_to_ours(project, refused, assignment, advice):
    for command in (("train", "demo", "--out", "model"), ("run", "params/tiny.yml")):
        assert refused(*command, "--set", assignment).endswith(advice)


def test_a_usual_name_in_the_parameters_cell_leads_to_a_setting_that_exists(project):
    assert set(USUAL_NAMES.values()) <= Settings.model_fields.keys()
    with pytest.raises(InputError, match="did you mean settings = {'lr': ...}"):
        Experiment.from_notebook({"profile": "tiny", "learning_rate": 1e-4})


def test_one_text_needs_no_list(project, monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 10)
    shutil.copytree(ROOT / "tests/format_1/model", project / "news")  # so that nothing is downloaded
    experiment = Experiment(profile="tiny")
    for texts in (TEXT, {"text": TEXT, "date": "2024-03-15"}):
        assert [document["text"] for document in experiment.timelines(texts)["texts"]["documents"]] == [TEXT]


def test_ones_own_text_goes_through_news_in_a_synthetic_profile_too(project, monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 10)
    shutil.copytree(ROOT / "tests/format_1/model", project / "news")
    [document] = Experiment(profile="tiny").timelines(TEXT)["texts"]["documents"]
    assert document["timeline"] == load_model("news").timeline(Document(id="1", text=TEXT)).document.timeline
    assert document["relations"] == [link.model_dump() for link in load_model("news").predict(TEXT)[0].relations]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([TEXT, {"txt": TEXT}], "texts, item 2: unknown key 'txt'; did you mean 'text'"),
        ([{"text": TEXT, "written": "2024-03-15"}], "unknown key 'written'; the keys are text, id, date"),
        ([{"id": "a"}], "texts, item 1: text: Field required"),
        ([{"text": TEXT, "date": datetime.date(2024, 3, 15)}], "date should be a string"),
        ([{"text": TEXT, "date": "03/04/2024"}], "texts, item 1, date: '03/04/2024' may be"),
        ([Path("story.txt")], "texts, item 1: should be a string, or a dictionary"),
        (None, "texts: should be a text or a list of texts"),
    ],
)
def test_a_mistake_in_the_texts_is_named(project, texts, message):
    with pytest.raises(InputError, match=message):
        Experiment(profile="tiny").timelines(texts)


@pytest.mark.parametrize("table", ["{'title': 'T', 'rowz': {'a': {}}}", "{'title': 'T', 'rows': {'a': {'hiden': 3}}}"])
def test_a_mistake_in_a_saved_table_says_to_save_the_notebook(project, table):
    add_notebook(project, f"TABLES = {{'mine': {table}}}", "")
    with pytest.raises(InputError, match="did you mean .*save the notebook"):
        Experiment.from_notebook({"profile": "tiny"})
