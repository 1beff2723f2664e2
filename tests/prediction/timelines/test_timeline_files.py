"""`etre timeline`, with a tiny model."""

import csv
import json
import re

import pytest
from conftest import ROOT, marked

from etre_core.cli import main
from etre_core.data import Document, Event, write_documents
from etre_core.data.batches import Batch
from etre_core.errors import InputError
from etre_core.prediction import Timeline, chronology, load_model, read_texts, train_model
from etre_core.prediction.timelines.days import day_of_writing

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
    model, read, real = train_model("demo4", **tiny), [], Batch.real  # each pass of the encoder asks for its mask
    monkeypatch.setattr(Batch, "real", lambda batch: read.extend(batch.rows()) or real(batch))
    timeline = model.timeline(" ".join(f"Ada had rested {n} times before Ben had cooked." for n in range(20)))
    assert len(timeline.events) > 20 and len(read) == len(set(read)) == 7


def test_printing_the_page_cuts_nothing_off_and_its_fields_stay_apart_without_the_style(source, browser):
    write_documents([marked(" ".join(f"It [fell{n}] in {1900 + n}." for n in range(80))).document], source)
    page, hidden = browser(written(source, "out.html")), "box => box.scrollHeight - box.clientHeight"
    assert page.locator(".etre > div").first.evaluate(hidden) > 0
    page.emulate_media(media="print")
    assert page.locator(".etre > div").first.evaluate(hidden) == 0
    page.evaluate("document.querySelector('style').remove()")  # as an untrusted notebook does
    assert page.locator("tr").first.inner_text().split()[:3] == ["1", "1900", "It"]


def rows_of(path):
    return list(csv.DictReader(path.open(encoding="utf-8", newline="")))


@pytest.mark.parametrize(
    "date",
    ["2020-06-25", "06/25/2020", "25.06.2020", "June 25, 2020", "2020/06/25", 20200625, 1593043200000, 1593043200]
    + ["2020-06-25T23:30:00-05:00", "Thu, 25 Jun 2020 00:10:00 +0200"],
)
def test_a_documents_day_of_writing_is_read_in_any_plain_spelling(date):
    assert list(marked("It [broke] yesterday.", date=date).events["date"]) == ["2020-06-24"]


@pytest.mark.parametrize(
    ("date", "cause"),
    [("06/07/2020", "may be 2020-06-07 or 2020-07-06"), ("June 2020", "should be a day"), ("today", "should be a day")],
)
def test_a_day_of_writing_that_is_not_plain_is_refused_by_name_unless_one_is_given(source, refused, date, cause):
    write_documents([marked("It [broke] yesterday.", date=date).document], source)
    assert re.search(f"in.jsonl, line 1, document 'd', date: .*{cause}", refused("timeline", OLD, source))
    assert rows_of(written(source, "out.csv", "--date", "2020-01-02"))[0]["date"] == "2020-01-01"


TIMEML = '<TimeML><DCT><TIMEX3 tid="t0" value="2020-06-01T08:00"/></DCT><TEXT>It broke.</TEXT></TimeML>'
MAIL = (
    "Date: Mon, 1 Jun 2020 10:00:00 +0000\r\nContent-Type: text/plain; charset=iso-8859-1\r\n"
    "Content-Transfer-Encoding: quoted-printable\r\n\r\nZo=EB left yester=\r\nday."
)


@pytest.mark.parametrize(
    ("name", "content", "days"),
    [
        (
            "a.csv",
            "Text,Date\nIt broke.,2020-06-01\nIt broke.,2021-06-01\nIt broke.,\n",
            ["2020-06-01", "2021-06-01", "None"],
        ),
        ("a.tml", TIMEML, ["2020-06-01"]),
        ("a.eml", MAIL, ["2020-06-01"]),
    ],
)
def test_each_format_brings_its_day_of_writing(tmp_path, name, content, days):
    (tmp_path / name).write_bytes(content.encode())
    assert [str(day_of_writing(document, None)) for document in read_texts(tmp_path)] == days


def test_a_mail_is_its_decoded_plain_text_or_is_refused(tmp_path):
    (path := tmp_path / "a.eml").write_bytes(MAIL.encode())
    assert read_texts(path)[0].text == "Zoë left yesterday."
    for old, new, cause in (("text/plain", "text/html", "no plain text"), ("iso-8859-1", "utf-8", "character set")):
        path.write_bytes(MAIL.replace(old, new).encode())
        with pytest.raises(InputError, match=f"a.eml: .*{cause}"):
            read_texts(path)


LIFE = marked("She [left] in 1990. She [wed] in 1980. He [died] in 2000. They [met].").document


def fixed(*fixes):
    return load_model(OLD).timeline(LIFE, fixes=fixes).events.set_index("event")


def test_a_fixed_date_or_pair_holds_and_the_rest_is_ordered_around_it():
    events = fixed({"event": "met", "date": "3 May 1985"}, {"event": "died", "date": "1970"})
    assert list(events.index) == ["died", "wed", "met", "left"]
    assert events.loc["met", ["date", "basis"]].tolist() == ["1985-05-03", "user"]
    events = fixed({"event": "died", "before": "left"})  # against the stated years
    assert events["position"]["died"] < events["position"]["left"]
    assert list(events["date"][["died", "left"]]) == ["", "1990"]
    assert fixed({"event": "left", "date": "none"})["date"]["left"] == ""


@pytest.mark.parametrize(
    ("fixes", "message"),
    [
        ([{"event": "meet", "date": "1985"}], "item 1: document 'd' has no event 'meet'; did you mean 'met'"),
        ([{"event": "met", "date": "3 May"}], "item 1: the date '3 May' should be such as"),
        ([{"event": "met", "date": "03/04/1985"}], "item 1: the date '03/04/1985' should be such as"),
        ([{"event": "met", "after": "wed"}], "item 1: unknown key 'after'"),
        ([{"event": "met"}], "item 1: a fix needs"),
        ([("met", "wed")], "item 1: should be a dictionary"),
        ([{"event": "met", "date": "1985"}, {"event": "met", "date": "1986"}], "item 2: an earlier fix"),
        ([{"event": "met", "before": "wed"}, {"event": "wed", "before": "met"}], "contradict each other"),
        (
            [{"event": "met", "date": "1990", "before": "wed"}, {"event": "wed", "date": "1980"}],
            "contradict each other",
        ),
    ],
)
def test_a_bad_fix_is_named(fixes, message):
    with pytest.raises(InputError, match=message):
        fixed(*fixes)


def test_a_word_that_is_several_events_needs_an_id():
    document = Document(
        id="d", text="It fell, and fell.", events=[Event(id=f"e{n}", start=n, end=n + 4) for n in (3, 13)]
    )
    with pytest.raises(InputError, match="several events 'fell'; name one of e3, e13"):
        load_model(OLD).timeline(document, fixes=[{"event": "fell", "date": "1999"}])


def test_a_file_of_fixes_serves_a_chronology_of_several_documents(source, refused, capsys):
    other = marked("Rome [fell] in 476. It [rose] in 753 BC. It [shone] in June 1985. It [slept].").document
    write_documents([LIFE, other.model_copy(update={"id": "rome"})], source)
    (fixes := source.with_name("fixes.csv")).write_text(
        "Document;Event;Date;Before;Remarks\nd;met;1979;;from her letter\n"
    )
    rows = rows_of(written(source, "all.csv", "--chronology", "--fixes", str(fixes)))
    assert [f"{row['document']}:{row['event']}" for row in rows] == (
        ["rome:rose", "rome:fell", "d:met", "d:wed", "rome:shone", "d:left", "d:died", "rome:slept"]
    )
    assert main(["timeline", str(OLD), str(source), "--chronology"]) == 0
    printed = capsys.readouterr().out.splitlines()
    assert printed[0].split()[:2] == ["rome", "BC0753"] and printed[-1].endswith("left out: 2.")
    assert list(chronology(map(Timeline, [LIFE, other]))["event"][:3]) == ["rose", "fell", "wed"]
    assert "it is an input" in refused("timeline", OLD, source, "--fixes", fixes, "--out", fixes)
    fixes.write_text("document,event,date,befor\nd,met,1979,wed\n")
    assert "line 2: unknown key 'befor'" in refused("timeline", OLD, source, "--fixes", fixes)
    for name, cause in (("", "has several documents"), ("x", "has no document 'x'")):
        fixes.write_text(f"document,event,date\n{name},met,1979\n")
        assert re.search(f"fixes.csv, line 2: .*{cause}", refused("timeline", OLD, source, "--fixes", fixes))
