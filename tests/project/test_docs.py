"""The docs name what the code has, and the README's figures are the records'."""

import importlib
import json
import pkgutil
import re

import pandas as pd
import pytest
from conftest import ROOT

import etre_core
from etre_core.data import CORPORA
from etre_core.experiments import Experiment
from etre_core.experiments.declarations import Declaration, Table
from etre_core.experiments.profiles import Plan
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


def test_the_readmes_figures_are_those_of_the_tables_it_links():
    lines = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\) \|" + r" (.+?) \|" * 6 + "$", README, re.MULTILINE)
    assert len(lines) == 4
    for method, table, data, seeds, *scores in lines:
        corpus, _, column = data.lower().replace("-", "").removesuffix(" of the labels").partition(", ")
        cells = pd.read_csv(ROOT / f"{table}.csv", keep_default_na=False).query("metric == 'f1' and split == 'test'")
        cells = cells.set_index(["row", "corpus", "column"])
        both = [cells.loc[row, corpus, column] for row in ("PLM+BiLSTM" if method == "UAST" else "Baseline", method)]
        assert scores == [f"{float(cell['mean']):.1f}" for cell in both] + [cell["paper"] for cell in both]
        assert seeds == " and ".join(str(cell["seeds"]) for cell in both)


def test_the_readmes_gains_are_those_of_the_replication():
    arms = pd.read_csv(ROOT / "results/cpu/tables/replication_arms.csv")
    room = arms.query("arm == 'Gold pool'").set_index(["corpus", "design"])["gain over Teacher"]
    contrasts = pd.read_csv(ROOT / "results/cpu/tables/replication.csv").dropna(subset="gap")
    contrasts = contrasts.sort_values("main", ascending=False, kind="stable")
    lines = list(contrasts.query("contrast in ['UAST over Teacher', 'TempACL over Baseline']").itertuples())
    room = {**room, ("tbdense", "UAST's stated optimiser"): "not run"}
    cases = {
        "UAST's stated optimiser": "30% of the pairs, at the paper's learning rate",
        "our faster settings": "our faster settings (main)",
        "the paper's rates and a shortened K": "the paper's rates, with a shortened Encoder K (secondary)",
    }
    assert re.findall(r"^\| (UAST|TempACL) \| (\S+), `\S+` \| (.+) \|$", README, re.MULTILINE) == [
        (
            line.contrast.split()[0],
            CORPORA[line.corpus].title,
            f"{cases.get(line.title, line.title)} | {line.repeats:.0f} | {line.paper:+.1f}"
            f" | {line.gap:+z.1f} ({line.low:+z.1f} to {line.high:+z.1f})"
            f" | {room.get((line.corpus, line.title), 'it has no extra pairs')}",
        )
        for line in lines
    ]


def test_the_readmes_words_on_uasts_own_learning_rate_are_its_tables():
    gaps = pd.read_csv(ROOT / "results/cpu/tables/uast_stated_gaps.csv").query("over == 'Teacher'").set_index("row")
    ust, control = (
        "{gap:+.1f} ({low:+.1f} to {high:+.1f})".format(**gaps.loc[row]) for row in ("UAST as in UST", "Short control")
    )
    cells = pd.read_csv(ROOT / "results/cpu/tables/uast_stated.csv").query("split == 'test' and metric == 'f1'")
    teacher = cells.set_index("row").loc["Teacher"]
    assert f"scores {teacher['mean']:.1f}, near the paper's {teacher['paper']}" in README
    assert f"a student gains {ust}. The same steps on the labelled pairs alone gain {control}." in README
    [main] = pd.read_csv(ROOT / "results/cpu/tables/uast_stated_gaps.csv").query("over == 'Short control'").itertuples()
    assert f"between those two is {main.gap:+.1f} ({main.low:+.1f} to {main.high:+.1f})" in README


def test_the_readmes_words_on_a_long_teacher_are_its_tables():
    gaps = pd.read_csv(ROOT / "results/cpu/tables/uast_lengths_gaps.csv").query("column == '20 epochs'")
    assert f"no student gains more than {gaps['gap'].max():.1f}, in two repeats" in README


def test_the_readmes_best_recipe_is_that_of_beyond():
    cells = pd.read_csv(ROOT / "results/cpu/tables/beyond.csv")
    chosen = cells.query("split == 'test' and metric == 'f1' and column == 'chosen'")
    assert re.findall(r"[\d.]+ ± [\d.]+", README) == [
        f"{cell.mean:.1f} ± {cell.sd:.1f}" for cell in chosen.itertuples()
    ]
    answer = (ROOT / "results/cpu/notebooks/09_beyond.ipynb").read_text()
    gain = r"([+-][\d.]+ \(.*?\))"
    stated = re.findall(gain, README[README.index("[Our best recipe]") : README.index("## Commands")])
    assert stated == re.findall(f"95% interval, is {gain}", answer) + re.findall(f"it gains {gain}", answer)


def test_the_readmes_words_on_encoder_k_and_on_distillation_are_the_records():
    def record(name):
        return json.loads((ROOT / f"results/cpu/runs/{name}.json").read_text())

    contrasts = pd.read_csv(ROOT / "results/cpu/tables/replication.csv").set_index("design")
    key = record(record(contrasts.loc["tempacl_paper", "runs"].split()[-1])["parent"]["run"])
    seen = sum(epoch["steps"] for epoch in key["curve"]) * key["settings"]["key_batch_size"]
    assert seen / (10 * 4032) == pytest.approx(1 / 20, rel=0.1) and key["settings"]["key_lr"] == pytest.approx(
        10 * 5e-6
    )
    assert "a twentieth of the paper's examples, at ten times its learning rate" in README

    cells = pd.read_csv(ROOT / "results/cpu/tables/beyond.csv")
    [names] = cells.query("split == 'test' and metric == 'f1' and column == 'chosen' and corpus == 'matres'")["runs"]
    students = list(map(record, names.split()))
    starts = [record(student["custom"]["options"]["members"][0]) for student in students]
    before, after = (sum(run["scores"]["test"]["f1"] for run in runs) for runs in (starts, students))
    assert before > after and "the model scored higher before distillation" in README


def test_the_readmes_picture_is_of_the_text_above_it():
    [text] = re.findall(r"^> (.+)", README, re.MULTILINE)
    [record] = (json.loads(path.read_text()) for path in ROOT.glob("results/cpu/studies/timelines-*[0-9a-f].json"))
    assert record["documents"][0]["text"] == text


@pytest.mark.parametrize(
    ("table", "corpora", "columns"),
    [
        ("timeline_dates", ["WikiWars", "TimeBank"], ["right", "wrong", "partial"]),
        ("timeline_order", ["OmniTemp", "MACCROBAT", "CaTeRS"], ["timeline", "order of the text"]),
    ],
)
def test_the_readmes_scores_of_timelines_are_those_of_the_tables(table, corpora, columns):
    scores = pd.read_csv(ROOT / f"results/cpu/tables/{table}.csv").query("split == 'test'").set_index("corpus")
    for corpus in corpora:
        cells = " | ".join(f"{score:.1f}" for score in scores.loc[corpus, columns])
        assert f"({corpus}) | {cells} |" in README


def test_the_readmes_verdicts_are_those_of_the_claims():
    verdicts = list(pd.read_csv(ROOT / "results/cpu/tables/claims.csv")["verdict"])
    stated = re.search(r"\[\d+ claims\].*?\. For \d+", README).group()
    assert list(map(int, re.findall(r"\d+", stated))) == [
        len(verdicts),
        len(verdicts) - verdicts.count("too few seeds"),
        verdicts.count("replicated") + verdicts.count("real but smaller"),
        verdicts.count("harmful"),
        verdicts.count("no gain of that size"),
    ]


def test_the_readmes_speed_is_that_of_the_benchmark():
    speed = pd.read_csv(ROOT / "results/cpu/tables/speed.csv").query("task == 'train'").groupby("loop")["times_tuned"]
    ranges = [f"{speed.min()[loop]:.0f} to {speed.max()[loop]:.0f}" for loop in ("exact", "lean")]
    assert re.findall(r"(\d+ to \d+) times as fast", README) == ranges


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
