"""`etre timeline`, with a tiny model."""

import csv
import json

import pytest
from conftest import ROOT

from etre_core.cli import main
from etre_core.data import Document, Event, Relation, write_documents
from etre_core.experiments.studies.timelines import order_counts
from etre_core.models import RelationModel
from etre_core.prediction import load_model, train_model

OLD = ROOT / "tests/format_1/model"
TEXT = "=1+1 crashed at 14:30 on Tuesday. The <script>x()</script> “Zoë” filled at 09:10 on Tuesday."
EVENTS = [Event(id=word, start=TEXT.index(word), end=TEXT.index(word) + len(word)) for word in ("crashed", "filled")]


@pytest.fixture
def source(tmp_path):
    write_documents([Document(id="@a", text=TEXT, events=EVENTS), Document(id="b", text="")], tmp_path / "in.jsonl")
    return tmp_path / "in.jsonl"


def written(source, name, *flags):
    assert main(["timeline", str(OLD), str(source), "--out", str(out := source.with_name(name)), *flags]) == 0
    return out


def test_csv_and_json_lines_hold_the_table_and_a_spreadsheet_runs_none_of_it(source):
    rows = list(csv.DictReader(written(source, "out.csv", "--date", "2024-03-15").open(encoding="utf-8", newline="")))
    assert [(row["event"], row["position"], row["date"]) for row in rows] == [
        ("filled", "1", "2024-03-12T09:10"),
        ("crashed", "2", "2024-03-12T14:30"),
    ]
    assert rows[1]["phrase"].startswith("'=1+1") and rows[1]["document"] == "'@a"
    lines = list(map(json.loads, written(source, "out.jsonl").read_text().splitlines()))
    assert lines == load_model(OLD).timeline(Document(id="@a", text=TEXT, events=EVENTS)).events.to_dict("records")
    assert [line["date"] for line in lines] == ["09:10", "14:30"]


def test_the_page_shows_the_text_as_text_fits_a_phone_and_links_each_line_to_its_word(source, browser):
    page = browser(written(source, "out.html"), width=390)
    assert page.locator("script").count() == 0 and page.fetched == [] and "<script>x()" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.locator(".line a").first.click()
    assert page.locator(":target").inner_text() == "filled1"


def test_a_bad_date_or_extension_is_refused_and_predict_names_this_command(source, refused, capsys):
    assert "date: should be a day as YYYY-MM-DD" in refused("timeline", OLD, source, "--date", "2024-02-30")
    assert "should end in .csv, .html or .jsonl" in refused("timeline", OLD, source, "--out", source.with_name("a.pdf"))
    assert main(["predict", str(OLD), str(source), "--out", str(out := source.with_name("out.csv"))]) == 0
    assert "etre timeline" in capsys.readouterr().err and json.loads(out.read_text().splitlines()[0])["id"] == "@a"


def test_a_timeline_reads_each_passage_once_however_far_its_pairs_lie(tiny, monkeypatch):
    model, read, states = train_model("demo4", **tiny), [], RelationModel.states
    monkeypatch.setattr(model.model, "packed", False)
    monkeypatch.setattr(RelationModel, "states", lambda self, batch: read.extend(batch.rows()) or states(self, batch))
    timeline = model.timeline(" ".join(f"Ada had rested {n} times before Ben had cooked." for n in range(20)))
    assert len(timeline.events) > 20 and len(read) == len(set(read)) == 7


def test_orders_are_counted_against_the_labels_whichever_way_a_pair_is_written():
    links = [Relation(source="crashed", target="filled", label="AFTER")]
    links += [Relation(source="filled", target="crashed", label="BEFORE")]
    counts = order_counts(load_model(OLD), [Document(id="a", text=TEXT, events=EVENTS, relations=links)])
    assert [counts[key] for key in ("pairs", "text", "timeline", "shared")] == [2, 0, 2, 0]
