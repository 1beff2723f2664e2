"""`etre score`, on predictions as other systems give them. All text here is invented."""

import json

import pytest

from etre_core.cli import main
from etre_core.data import load_corpus

TEXT = "Mo said Ivo swam after it thawed and Lena said no."
SPANS = {"said": (3, 7), "swam": (12, 16), "thawed": (26, 32), "said2": (42, 46)}
HEADER = "document,source,target,label\n"


def document(*links, ids=None, **changes):
    """`ids` renames the events."""
    ids = ids or {"said": "e0", "swam": "e1", "thawed": "e2", "said2": "e3"}
    events = [{"id": name, "start": SPANS[word][0], "end": SPANS[word][1]} for word, name in ids.items()]
    relations = [dict(zip(("source", "label", "target"), link.split(), strict=True)) for link in links]
    values = {"id": "a", "text": TEXT, "events": events, "relations": relations} | changes
    return json.dumps({key: value for key, value in values.items() if value is not None}) + "\n"


GOLD = document("e1 AFTER e2", ids={"swam": "e1", "thawed": "e2"})


@pytest.fixture
def files(tmp_path):
    def write(gold, predicted):
        paths = []
        for name, content in (("gold", gold), ("predicted", predicted)):
            paths.append(tmp_path / f"{name}.{'jsonl' if content.startswith('{') else 'csv'}")
            paths[-1].write_text(content)
        return list(map(str, paths))

    return write


@pytest.fixture
def scored(files, capsys):
    def run(gold, predicted, *flags):
        assert main(["score", *files(gold, predicted), "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    return run


SHIFTED = {"said": "e1", "swam": "e2", "thawed": "e3"}


@pytest.mark.parametrize(
    ("predicted", "f1"),
    [
        (document("e1 AFTER e2", "e2 BEFORE e3", ids=SHIFTED), 0),
        (document("e1 BEFORE e2", "e2 AFTER e3", ids=SHIFTED), 100),
        (document("e1 AFTER e2", "e2 BEFORE e3", ids=SHIFTED, text=None), 0),
        (document("e2 AFTER e3", ids=SHIFTED, id="story", text=TEXT + "\n"), 100),
        (document("e2 BEFORE e1"), 100),
        (document("e2 AFTER e1"), 0),
        (document("e2 BEFORE e1", "e1 VAGUE e2"), 0),
        (document("e1 after e2", "e0 SOON e1", text=None, events=None), 100),
        ('{"document": "a", "source": "e1", "target": "e2", "label": "after"}', 100),
        (HEADER + "a,e2,e1,before\nb,e1,e2,BEFORE", 100),
        ("Label;Document;Source;Target\nAFTER;a;swam;thawed", 100),
        (f"text,source,target,label\n{TEXT},swam,thawed,AFTER", 100),
    ],
)
def test_a_prediction_counts_for_the_words_that_it_is_about(scored, predicted, f1):
    assert scored(GOLD, predicted)["f1"] == f1


@pytest.mark.parametrize(
    ("gold", "said"), [("EQUAL", "SIMULTANEOUS"), ("SIMULTANEOUS", "equal"), ("INCLUDES", "is included")]
)
def test_other_names_of_a_label_are_right_the_other_way_round_too(scored, gold, said):
    assert scored(document(f"e1 {gold} e2"), f"{HEADER}a,e2,e1,{said}")["f1"] == 100


def test_a_word_that_occurs_twice_needs_its_offset_only_if_it_fits_two_gold_pairs(scored, files, refused):
    assert scored(document("e0 AFTER e1"), HEADER + "a,said,swam,AFTER")["f1"] == 100
    gold = document("e0 AFTER e1", "e1 BEFORE e3")
    assert "line 2: 'said' and 'swam' fit 2 gold pairs" in refused("score", *files(gold, HEADER + "a,said,swam,AFTER"))
    rows = "document,source,target,label,source_start\na,said,swam,AFTER,3\na,said,swam,BEFORE,42.0"
    assert scored(gold, rows)["f1"] == 50


def test_ids_that_a_spreadsheet_made_decimal_are_still_the_ids(scored):
    assert scored(document("1 AFTER 2", ids={"swam": 1, "thawed": 2}, id=7), HEADER + "7.0,1.0,2.0,AFTER")["f1"] == 100


def test_a_spreadsheets_passages_are_found_by_their_documents_name(scored):
    gold = "document,text,source,target,label\nA,I ran and sat.,ran,sat,BEFORE\nA,I ate as I read.,ate,read,EQUAL"
    assert scored(gold, HEADER + "A,ran,sat,BEFORE\nA,ate,read,AFTER")["f1"] == 50


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (document("e1 AFTER e2", ids=SHIFTED), "no prediction for document 'a', pair 'e1' to 'e2' (1 of 1"),
        (document("e1 AFTER e2", text=TEXT.replace("Ivo", "Eva")), "differs from the gold one at character 8"),
        (document("e1 AFTER e2", ids=SHIFTED), "line 1 is about the event at 3 to 7, which the gold labels lack"),
        (HEADER + "A,e1,e2,AFTER", "line 2 is about the document 'A'"),
        ("document,source,target,label,source_start\na,e1,e2,AFTER,3", "is about the pair 'e1' to 'e2'"),
        (document("e1 AFTER e2", events=[{"id": "e1", "span": [3, 7]}]), "needs a start and an end"),
        (document("e1 AFTER e2", text=None, events=[{"id": "e1", "text": "said"}]), "needs a start and an end"),
        (HEADER + "a,e2,e1,BEFOER", "the unknown label 'BEFOER'"),
        (HEADER + "a,e1,e2,AFTR", "line 2: the unknown label 'AFTR' (a slip for AFTER?)"),
        (HEADER + "a,e1,e2,AFTER\na,e1,e2,BEFORE", "line 3: both 'AFTER' and 'BEFORE' are given"),
        ("source,target,label\ne1,e2,AFTER", "no column 'document'"),
        (GOLD + '{"id": "b", "rel', "line 2: Invalid JSON"),
    ],
)
def test_what_cannot_be_scored_is_refused(files, refused, predicted, message):
    assert message in refused("score", *files(GOLD, predicted))


def test_a_text_that_differs_an_unknown_rule_and_an_absent_file_are_always_refused(files, refused):
    gold, predicted = files(GOLD, document("e1 AFTER e2", text=" " + TEXT))
    assert "differs from the gold one" in refused("score", gold, predicted, "--missing", "wrong")
    assert "unknown scoring rule" in refused("score", gold, gold, "--rule", "some")
    assert "absent.jsonl" in refused("score", gold, "absent.jsonl", "--missing", "wrong")


def test_a_label_of_ones_own_has_no_inverse(files, refused):
    gold = document("e1 CAUSE e2", "e0 CAUSE e1")
    assert "no prediction" in refused("score", *files(gold, document("e2 CAUSE e1", "e0 CAUSE e1")))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("all", [5, 40, 40]), ("vague-negative", [5, 25, 100 / 3]), ("drop-vague", [3, 100 / 3, 100 / 3])],
)
def test_missing_and_unreadable_answers_are_wrong_under_every_rule_and_are_counted(scored, rule, expected):
    gold = document("e0 AFTER e1", "e1 AFTER e2", "e0 BEFORE e3", "e2 VAGUE e3", "e1 VAGUE e3")
    predicted = HEADER + "a,e0,e1,AFTER\na,e1,e2,I cannot tell\na,e2,e3,VAGUE\na,e0,e3,well, maybe"
    scores = scored(gold, predicted, "--missing", "wrong", "--rule", rule)
    assert [scores[key] for key in ("pairs", "precision", "recall")] == pytest.approx(expected)
    assert (scores["missing"], scores["unreadable"]) == (2, 1) and "Unreadable answers: 2" in scores["notes"][1]
    assert scores["labels"]["AFTER"] == {"precision": 100, "recall": 50, "f1": pytest.approx(200 / 3), "pairs": 2}


def test_a_broken_line_or_link_loses_its_own_answers_alone(scored):
    links = [{"source": "e1"}, {"source": "e1", "target": "e2", "label": "AFTER"}]
    predicted = '{"id": "b", "rel\n' + document(relations=links)
    assert scored(GOLD + document("e1 AFTER e2", id="b", text=TEXT + "!"), predicted, "--missing", "wrong")["f1"] == 50


def test_a_row_with_broken_quotes_loses_its_own_answer_alone(scored):
    rows = HEADER + 'a,e0,e1,"AFTER" since it says so\na,e1,e2,AFTER\na,e2,e3,"BEF'
    scores = scored(document("e0 AFTER e1", "e1 AFTER e2"), rows, "--missing", "wrong")
    assert scores["f1"] == 50 and "Unreadable answers: 2" in scores["notes"][1]


def test_answers_that_contradict_each_other_and_labels_outside_the_gold_set_are_noted(scored):
    assert "another answer the other way round: 1" in scored(GOLD, HEADER + "a,e1,e2,AFTER\na,e2,e1,AFTER")["notes"][0]
    assert scored(GOLD, HEADER + "a,e1,e2,AFTER\na,e2,e1,BEFORE")["notes"] == []
    gold = document("e1 CAUSE e2", "e0 CAUSE e1")
    assert "count as wrong: NO IDEA" in scored(gold, HEADER + "a,e1,e2,cause\na,e0,e1,no idea")["notes"][0]


def test_a_file_without_splits_is_scored_whole_whatever_split_is_asked_for(scored):
    gold = "".join(document("e1 AFTER e2", id=f"d{n}") for n in range(10))
    assert scored(gold, gold, "--split", "test")["pairs"] == 10


def test_a_built_in_corpus_as_gold_brings_its_test_set_and_its_rule(tmp_path, capsys):
    links = [(d.id, link) for d in load_corpus("demo4").test for link in d.relations]
    (path := tmp_path / "a.csv").write_text(HEADER + "".join(f"{d},{r.source},{r.target},BEFORE\n" for d, r in links))
    before, definite = (
        sum(link.label in kinds for _, link in links) for kinds in ("BEFORE", "BEFORE AFTER SIMULTANEOUS")
    )
    assert main(["score", "demo4", str(path)]) == 0
    first, *table = capsys.readouterr().out.splitlines()
    assert first.endswith(f"F1 {200 * before / (len(links) + definite):.2f} ({len(links)} pairs, rule: vague-negative)")
    assert table[3].split()[::2] == ["BEFORE", "100.00", str(before)]
    assert main(["score", "demo4", str(path), "--split", "dev"]) == 2


def test_the_graphs_measures_worked_by_hand(scored):
    gold = document("e0 BEFORE e1", "e1 BEFORE e2", "e0 BEFORE e2")
    scores = scored(gold, document("e0 BEFORE e1", "e2 AFTER e1", "e0 AFTER e2", "e2 BEFORE e3"))
    assert scores["awareness"] == pytest.approx({"precision": 50, "recall": 100, "f1": 200 / 3})
    assert scores["transitivity"] == {"triangles": 1, "broken": 1, "share": 100}
    assert scores["macro_f1"] == pytest.approx((80 + 0) / 2)


def test_a_missing_answer_is_no_link_no_side_of_a_triangle_and_no_label(scored):
    gold = document("e0 BEFORE e1", "e1 BEFORE e2", "e0 BEFORE e2")
    scores = scored(gold, document("e0 BEFORE e1", "e1 BEFORE e2"), "--missing", "wrong")
    assert (scores["awareness"]["f1"], scores["transitivity"]["triangles"], scores["macro_f1"]) == (100, 0, 80)


def test_a_stray_label_does_not_change_which_triangles_are_broken(scored):
    gold = document("e0 BEFORE e1", "e1 BEFORE e2", "e0 BEFORE e2", "e2 BEFORE e3")
    answers = document("e0 BEFORE e1", "e1 BEFORE e2", "e0 VAGUE e2", "e2 INCLUDES e3")
    assert scored(gold, answers)["transitivity"]["broken"] == 1
