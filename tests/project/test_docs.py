"""The docs name what the code has, and the README's figures are the records'."""

import importlib
import json
import pkgutil
import re

import pandas as pd
import pytest
from conftest import ROOT

import etre_core
from etre_core.experiments import Experiment
from etre_core.experiments.declarations import Declaration, Table
from etre_core.experiments.profiles import Plan
from etre_core.intervals import Gap
from etre_core.prediction import tagger
from etre_core.settings import Settings

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
README = PAGES[0].read_text()


def test_every_setting_and_every_public_name_is_documented():
    settings, library = ((ROOT / f"docs/{page}.md").read_text() for page in ("settings", "library"))
    assert [key for key in Settings.model_fields | Plan.model_fields if f"`{key}`" not in settings] == []
    modules = [importlib.import_module(found.name) for found in pkgutil.walk_packages(etre_core.__path__, "etre_core.")]
    assert [name for module in modules for name in getattr(module, "__all__", ()) if f"`{name}`" not in library] == []


@pytest.mark.parametrize("page", ["uast", "tempacl"])
def test_each_function_that_an_equation_is_mapped_to_is_public(page):
    named = re.findall(r"`((?:[a-z_]+\.)+)(\w+)`", (ROOT / f"docs/{page}.md").read_text())
    ours = [(module[:-1], name) for module, name in named if not module.startswith("scipy")]
    assert len(ours) > 10
    assert [name for module, name in ours if name not in importlib.import_module(f"etre_core.{module}").__all__] == []


def test_every_relative_link_leads_to_a_file():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []


def test_every_link_to_a_heading_of_the_manual_finds_it():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
        return {re.sub(r"\(.*\)|[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    sources = [*PAGES, *ROOT.glob("notebooks/*.ipynb")]
    links = [(page, *link) for page in sources for link in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text())]
    dead = [
        (page.name, to, anchor) for page, to, anchor in links if anchor not in anchors(page.parent / (to or page.name))
    ]
    assert len(links) > 50 and dead == []


def test_the_readmes_gains_are_those_of_the_replication():
    contrasts = pd.read_csv(ROOT / "results/cpu/tables/replication.csv")
    contrasts = contrasts[contrasts["contrast"].isin(["UAST over PLM+BiLSTM 30%", "TempACL over Baseline"])]
    shown = [("uast_1", "tbdense"), ("tempacl_3", "tbdense"), ("tempacl_3", "matres"), ("tempacl_stated", "tbdense")]
    lines = contrasts.set_index(["design", "corpus"]).loc[shown]
    gains = [str(Gap(*ends)) for ends in lines[["gap", "low", "high"]].values]
    assert re.findall(r"(?<!it gave )[+-][\d.]+ \([+-].*?\)", README) == gains
    uast, on_tbdense, on_matres, _ = lines["paper"]
    assert re.findall(r"its paper reports ([+-]\d\.\d(?: and [+-]\d\.\d)?)", README) == [
        f"{uast:+.1f}",
        f"{on_tbdense:+.1f} and {on_matres:+.1f}",
    ]
    assert lines["main"].all()


def test_training_for_longer_brings_most_of_uasts_reported_gain_as_the_readme_says():
    gaps = pd.read_csv(ROOT / "results/cpu/tables/uast_stated_gaps.csv").query("over == 'Teacher'").set_index("row")
    assert gaps.loc["Control", "gap"] > gaps.loc["UAST", "paper"] / 2
    assert f"most of the reported gain: it gave {Gap(*gaps.loc['Control', ['gap', 'low', 'high']])}" in README


def test_the_readmes_picture_is_of_the_text_above_it():
    [text] = re.findall(r"^> (.+)", README, re.MULTILINE)
    [record] = (json.loads(path.read_text()) for path in ROOT.glob("results/cpu/studies/timelines-*[0-9a-f].json"))
    assert record["documents"][0]["text"] == text


def test_the_readmes_scores_of_timelines_are_those_of_the_table():
    scores = pd.read_csv(ROOT / "results/cpu/tables/timeline_order.csv").set_index(["corpus", "split"])
    ours = scores.loc[("OmniTemp", "test"), ["timeline", "order of the text"]]
    assert re.findall(r"(\d+\.\d)%", README) == [f"{score:.1f}" for score in ours]


def test_the_readmes_speed_is_that_of_the_benchmark():
    ratios = pd.read_csv(ROOT / "results/cpu/tables/speed.csv").query("task == 'train' and loop == 'exact'")
    assert f"{ratios['times_tuned'].min():.0f} to {ratios['times_tuned'].max():.0f} times as fast" in README


def test_every_key_of_a_declaration_is_documented():
    page = (ROOT / "docs/tables.md").read_text()
    assert [key for key in Table.model_fields | Declaration.model_fields if f"`{key}`" not in page] == []


@pytest.mark.parametrize(("page", "table"), [("extending", "smoothing"), ("tables", "widths")])
def test_a_pages_examples_run(project, monkeypatch, page, table):
    monkeypatch.setattr(tagger, "STEPS", 10)
    namespace = {"profile": "tiny"}
    namespace["experiment"] = Experiment.from_notebook(namespace)
    for example in re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL):
        exec(example.replace('profile="demo"', 'profile="tiny"'), namespace)
    assert r"\textbf" in (project / f"results/tiny/tables/{table}.tex").read_text()
