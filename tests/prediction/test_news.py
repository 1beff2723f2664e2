"""The model that ships. The test that runs it needs its base encoder, and so runs only with ETRE_HUB set."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

from etre_core.encoders.cards import NEWS, model_folder, read_card, starting_from
from etre_core.experiments import Experiment
from etre_core.prediction import recipe
from etre_core.prediction.news import SETTINGS
from etre_core.settings import Settings

pytestmark = pytest.mark.slow


def test_it_is_small_whole_and_made_by_todays_recipe():
    card = read_card(NEWS)
    assert sum(path.stat().st_size for path in NEWS.iterdir()) <= 12_000_000
    assert {key: card["settings"][key] for key in SETTINGS} == SETTINGS | {"extra": list(SETTINGS["extra"])}


def test_its_page_has_the_scores_of_its_card():
    card, splits = read_card(NEWS), ("dev", "test")
    scores = [card[key][split]["f1"] for key in ("scores", "event_scores") for split in splits]
    scores += [card["plain"][split]["all"] for split in splits]
    scores += [min(card["plain"][split]["forms"].values()) for split in splits]
    assert re.findall(r"(?<=\| )\d\d\.\d", (ROOT / "docs/timelines.md").read_text()) == [
        f"{score:.1f}" for score in scores
    ]


def test_a_folder_called_news_wins_only_if_it_holds_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "news").mkdir()
    (tmp_path / "news/story.txt").write_text("It rained.")
    assert model_folder("news") == NEWS
    shutil.copytree(ROOT / "tests/format_1/model", tmp_path / "news", dirs_exist_ok=True)
    assert model_folder("news").resolve() == tmp_path / "news"


@pytest.mark.skipif("ETRE_HUB" not in os.environ, reason="needs roberta-base")
def test_the_readmes_example_gives_the_answer_that_it_shows(tmp_path):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    *setup, last = example.splitlines()
    asked, _, shown = last.partition("  # ")
    link = (
        'print(timeline.links.query(\'source.str.contains("sailed") and target.str.contains("passed")\').label.item())'
    )
    code, online = "\n".join([*setup, f"print({asked})", link]), os.environ | {"HF_HUB_OFFLINE": "0"}
    done = subprocess.run([sys.executable, "-c", code], env=online, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == [shown, "AFTER"], done.stderr


def test_the_measure_of_a_small_corpus_has_the_settings_of_etre_train(project, monkeypatch):
    monkeypatch.setattr(recipe, "encoder_depth", lambda settings: settings.max_layers or 12)
    for item in Experiment(profile="cpu", train=False).tables.runs(["small_corpus/*/usual/1"]):
        arm, run = item.row, item.run
        pairs, start = int(arm.split()[0]), starting_from("news") if "news" in arm else {}
        given = start | {"share_long": True, "revision": None}
        own = Settings(**recipe._recipe(Settings(**given), pairs) | given).relevant()
        differing = {key for key, value in run.settings.relevant().items() if value != own[key]}
        assert differing == {"labelled", "split_seed", "choose_on_dev"} and round(4032 * run.settings.labelled) == pairs
