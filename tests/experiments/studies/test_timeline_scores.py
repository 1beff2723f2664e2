"""How notebook 10 counts a timeline's dates, days and order."""

import json

import pytest
from conftest import ROOT, marked

from etre_core.data import Relation
from etre_core.experiments.studies import timeline_scores as scores
from etre_core.prediction.timelines import confidence


def tables(timeline):
    return timeline.events.to_dict("records"), timeline.times.to_dict("records")


@pytest.mark.parametrize(
    ("gold", "ours", "mark"),
    [
        ("1918-08-10", "1918-08-10T05:30", "right"),
        ("1989-WXX", "1989-W43", "right"),
        ("1918-08-10", "1918", "partial"),
        ("1918-08-10", "XXXX-08-10", "partial"),
        ("1918-08-10", "1917-08-10", "wrong"),
        ("1918", "1918-08", "wrong"),
        ("BC0146", "0146", "wrong"),
    ],
)
def test_a_date_is_right_partial_or_wrong(gold, ours, mark):
    document = marked("Then.", times=[{"start": 0, "end": 4, "value": gold}]).document
    assert scores.date_counts(document, [{"start": 2, "end": 4, "value": ours}]) == {mark: 1}


def test_a_day_is_wrong_only_if_a_link_contradicts_it():
    links = [("rose", "t", "IS_INCLUDED"), ("fell", "t", "IS_INCLUDED"), ("sank", "t", "IS_INCLUDED")]
    links += [("shook", "date", "BEFORE"), ("burst", "date", "AFTER")]
    timeline = marked(
        "It [rose] on 3 May 2020. It [fell] on 4 May 2020. It [sank]. "
        "It [burst] on 5 May 2020. It [shook] on 6 May 2020.",
        date="2020-06-01",
        times=[{"id": "t", "start": 11, "end": 21, "value": "2020-05-03"}],
        time_links=[{"source": source, "target": target, "label": label} for source, target, label in links],
    )
    assert scores.day_counts(timeline.document, *tables(timeline)) == {
        "within_a_day": 3,
        "right": 1,
        "checked": 3,
        "unchecked": 1,
        "wrong": 2,
    }


def test_orders_are_counted_against_the_labels_whichever_way_a_pair_is_written():
    timeline = marked("It [fell] in 2001. It [rose] in 1999. It [sank] in 2005.")
    links = [("fell", "rose", "AFTER"), ("sank", "fell", "BEFORE"), ("rose", "sank", "BEFORE")]
    relations = [Relation(source=source, target=target, label=label) for source, target, label in links]
    document, (lines, _) = timeline.document.model_copy(update={"relations": relations}), tables(timeline)
    counts = scores.order_counts(document, lines)
    assert [counts[key] for key in ("pairs", "text", "timeline", "against", "against_right")] == [3, 1, 2, 2, 1]
    assert sorted(scores.in_place(document, lines).values()) == [False, True, True]


@pytest.mark.parametrize(
    ("case", "mark"),
    [
        (
            {"order": ["rose", "fell"], "dates": {"fell": "2001-05", "sank": None}, "kinds": {"sank": "negated|x"}},
            "right",
        ),
        ({"dates": {"rose": "1999-03"}}, "incomplete"),
        ({"dates": {"sank": "1999"}}, "incomplete"),
        ({"order": ["rose", "flew"]}, "incomplete"),
        ({"dates": {"rose": "1998"}}, "wrong"),
        ({"dates": {"rose": None}}, "wrong"),
        ({"order": ["fell", "rose"]}, "wrong"),
        ({"kinds": {"fell": "negated"}}, "wrong"),
    ],
)
def test_a_hard_case_is_right_incomplete_or_wrong(case, mark):
    lines, _ = tables(marked("It [fell] on 2 May 2001. It [rose] in 1999. It never [sank]."))
    assert scores.case_mark(case, {line["event"]: line for line in lines}) == mark


def test_the_confidence_has_the_weights_that_were_fitted_on_dev():
    [record] = (json.loads(path.read_text()) for path in ROOT.glob("results/cpu/studies/timelines-*-scores.json"))
    assert pytest.approx(record["calibration"], abs=0.05) == confidence.WEIGHTS
