"""The readers of the corpora that `news` learns from or is scored on, on invented files and on the real ones."""

from collections import Counter

import pytest
from conftest import real

from etre_core.data import (
    load_corpus,
    pairs_of,
    read_caters,
    read_maccrobat,
    read_omnitemp,
    read_tdg,
    read_timebank,
    read_wikiwars,
)
from etre_core.data.corpora.caters import stories_of
from etre_core.data.corpora.maccrobat import report_of
from etre_core.data.corpora.omnitemp import summary_of
from etre_core.data.corpora.tdg import article_of
from etre_core.data.corpora.timebank import marked_up
from etre_core.data.corpora.tokens import as_text


def links(document):
    return [(*pair.mentions, pair.label) for pair in pairs_of([document])]


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("`` It did n't sink , '' Ada 's aunt said .", "\"It didn't sink,\" Ada's aunt said."),
        ('" Go , " she said , " now ! "', '"Go," she said, "now!"'),
        ("Fares -LRB- US$ 5 -RRB- rose 3 % ; the boys ' did not .", "Fares (US$5) rose 3%; the boys' did not."),
        ("a 9 - year - old ferry", "a 9-year-old ferry"),
    ],
)
def test_tokens_become_ordinary_text_and_keep_their_places(tokens, text):
    found, spans = as_text(tokens.split(), split_hyphens=True)
    assert found == text and "".join(found[start:end] for start, end in spans) == text.replace(" ", "")


def test_a_tdg_article_loses_its_date_line_and_keeps_its_links():
    document = article_of(
        '<doc id="7" url="x">:SNT_LIST\nMay 3 , 2010\nThe ferry -LRB- late -RRB- sailed on Monday .\nIt broke down .\n'
        "EDGE_LIST\n0_0_3\tTimex\t-1_-1_-1\tDepend-on\n1_7_7\tTimex\t0_0_3\tDepend-on\n1_5_5\tEvent\t1_7_7\tincluded\n"
        "2_1_2\tEvent\t0_0_3\tbefore\n2_1_2\tEvent\t1_5_5\tafter\n1_5_5\tEvent\t-1_-1_-1\tDepend-on\n\n"
    )
    assert (document.id, document.date) == ("tdg-7", "2010-05-03")
    assert document.text == "The ferry (late) sailed on Monday. It broke down."
    assert links(document) == [("broke down", "sailed", "AFTER")]
    assert [document.text[time["start"] : time["end"]] for time in document.times] == ["Monday"]
    assert [tuple(link.values()) for link in document.time_links] == [
        ("1_5_5", "1_7_7", "IS_INCLUDED"),
        ("2_1_2", "date", "BEFORE"),
    ]


def test_an_omnitemp_summary_keeps_its_main_events_and_the_direction_of_its_pairs():
    mentions = [("9", [5], "main"), ("2", [1, 2], "main"), ("4", [4], "not_event")]
    content = {
        "tokens": ["It", "set", "sail", "after", "rain", "fell", "."],
        "allMentions": [dict(zip(("m_id", "tokens_ids", "axisType"), own, strict=True)) for own in mentions],
        "allPairs": [{"_firstId": "9", "_secondId": "2", "_relation": "before"}],
    }
    document = summary_of("a", content)
    assert [event.id for event in document.events] == ["2", "9"] and links(document) == [("fell", "set sail", "BEFORE")]


def test_timebanks_markup_gives_attributes_times_and_links_from_the_event(tmp_path):
    (tmp_path / "a.tml").write_text(
        '<TimeML><DCT><TIMEX3 tid="t0" value="2010-05-03T09:00" functionInDocument="CREATION_TIME">May 3</TIMEX3></DCT>'
        '<TEXT>On <TIMEX3 tid="t1" type="DATE" value="2010-04-30">Friday</TIMEX3> it did not '
        '<EVENT eid="e1" class="OCCURRENCE">sail</EVENT>.</TEXT>'
        '<MAKEINSTANCE eiid="ei5" eventID="e1" tense="PAST" polarity="NEG"/>'
        '<TLINK timeID="t1" relatedToEventInstance="ei5" relType="INCLUDES"/>'
        '<TLINK eventInstanceID="ei5" relatedToTime="t0" relType="BEFORE"/></TimeML>'
    )
    document = marked_up(tmp_path / "a.tml")
    assert document.events[0].model_extra == {"class": "OCCURRENCE", "tense": "PAST", "polarity": "NEG"}
    assert document.times == [{"id": "t1", "start": 3, "end": 9, "type": "DATE", "value": "2010-04-30"}]
    assert [tuple(link.values()) for link in document.time_links] == [
        ("e1", "t1", "IS_INCLUDED"),
        ("e1", "date", "BEFORE"),
    ]
    assert document.date == "2010-05-03"


@real
def test_tdg_and_omnitemp_have_their_published_counts():
    tdg, omnitemp = read_tdg(), read_omnitemp()
    assert [len(part) for part in (*tdg.values(), *omnitemp.values())] == [400, 50, 50, 15, 5, 10]
    assert Counter(link["target"] == "date" for d in tdg["train"] for link in d.time_links) == {True: 7921, False: 4126}
    assert len(pairs_of(tdg["train"])) == 8725 - 38  # which repeat a pair
    counts = (
        Counter(p.label for p in pairs_of(part)) for part in (omnitemp["train"] + omnitemp["dev"], omnitemp["test"])
    )
    labels = "BEFORE", "AFTER", "SIMULTANEOUS", "VAGUE"
    assert [[found[label] for label in labels] for found in counts] == [[1119, 916, 90, 276], [419, 431, 60, 172]]


@real
def test_no_training_document_of_theirs_is_a_dev_or_test_document_of_the_papers():
    scored = {d.text_hash for corpus in map(load_corpus, ("tbdense", "matres")) for d in (*corpus.dev, *corpus.test)}
    for read in (read_tdg, read_omnitemp, read_timebank):
        assert not scored & {document.text_hash for document in read()["train"]}
    assert [len(part) for part in read_timebank().values()] == [191, 51, 20]


def brat(folder, text, *lines):
    (folder / "a.txt").write_text(text)
    (folder / "a.ann").write_text("\n".join(lines))
    return folder / "a.ann"


def test_a_case_report_keeps_links_between_events_and_implies_those_through_a_date_or_an_overlap(tmp_path):
    spans = [
        "T1\tSign_symptom 0 5\tFever",
        "T2\tDate 6 12\tMonday",
        "T3\tSign_symptom 13 17\trash",
        "T4\tOutcome 18 22\tcure",
    ]
    events = [f"E{n}\tAny:T{n}" for n in range(1, 5)]
    labels = ["R1\tBEFORE Arg1:E1 Arg2:E2", "*\tOVERLAP E2 E3", "R2\tAFTER Arg1:E4 Arg2:E3"]
    report = report_of(brat(tmp_path, "Fever Monday rash cure", *spans, *events, *labels))
    assert links(report) == [("rash", "cure", "BEFORE")]
    assert report.implied == [("E1", "E3"), ("E1", "E4"), ("E3", "E4")]


def test_each_story_of_a_file_is_a_document_with_its_own_offsets(tmp_path):
    spans = ["T1\tEvent 3 7\tfell", "T2\tEvent 16 19\tran", "T3\tEvent 24 28\ttire"]
    first, second = stories_of(
        brat(tmp_path, "It fell.\n***\nWe ran and tire.\n", *spans, "R1\tCAUSE_BEFORE Arg1:T2 Arg2:T3")
    )
    assert (first.text, links(first), links(second)) == ("It fell.", [], [("ran", "tire", "BEFORE")])


@real
def test_the_corpora_that_are_not_news_have_their_splits():
    maccrobat, caters = read_maccrobat(), read_caters()
    assert [len(part) for part in (*maccrobat.values(), *caters.values())] == [130, 30, 40, 200, 60, 20]
    assert [len(pairs_of(part)) for part in (*maccrobat.values(), *caters.values())] == [1161, 279, 322, 781, 243, 84]
    assert [sum(len(document.times) for document in part) for part in read_wikiwars().values()] == [1132, 534, 473]
