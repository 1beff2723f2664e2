from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

from etre_core.data import Document, Event, Relation, read_documents
from etre_core.errors import InputError
from etre_core.prediction import Timeline
from etre_core.prediction.timelines.confidence import FLOOR, doubts, misplaced
from etre_core.prediction.timelines.ordering import CERTAIN, Answers, Stretch, place
from etre_core.prediction.timelines.reading import _pairs_to_ask

EVENTS = [Event(id=letter, start=2 * n, end=2 * n + 1) for n, letter in enumerate("abcde")]


def timeline(*links, threshold=0.5):
    relations = [Relation(source=a, target=b, label=label, probability=p) for (a, b), label, p in links]
    return Timeline(Document(id="d", text="a b c d e", events=EVENTS, relations=relations), threshold)


def test_the_weakest_link_of_a_cycle_is_overruled():
    found = timeline(("ab", "BEFORE", 0.9), ("bc", "BEFORE", 0.6), ("ac", "AFTER", 0.8), ("de", "VAGUE", 0.9))
    assert [event for event in found.events["event"] if event in "abc"] == list("cab")
    assert list(found.links["label"]) == ["BEFORE", "AFTER", "AFTER", "VAGUE"]
    assert list(found.links["changed_from"].fillna("")) == ["", "BEFORE", "", ""]
    assert found.order.edges["a", "b"]["probability"] == 0.9


PAIRS = st.permutations("abcde").map(lambda letters: tuple(letters[:2]))
LINKS = st.dictionaries(PAIRS, st.tuples(st.sampled_from(["BEFORE", "AFTER"]), st.floats(0, 1)), min_size=6)


@given(LINKS, st.floats(0, 0.6))
def test_steps_order_and_links_all_agree_with_the_positions(links, threshold):
    links = [(pair, *link) for pair, link in links.items()]
    found = timeline(*links, threshold=threshold)
    position = dict(found.events[["event", "position"]].values)
    assert {event.id: number for number, step in enumerate(found.steps, 1) for event in step} == position
    assert all(position[a] < position[b] and p >= threshold for a, b, p in found.order.edges(data="probability"))
    for link in found.links.itertuples():
        gap = position[link.target[0]] - position[link.source[0]]
        assert link.label == ("BEFORE" if gap > 0 else "AFTER" if gap < 0 else "VAGUE")
    generations = nx.topological_generations(timeline(*links, threshold=0).order)
    assert list(map(set, generations)) == [{event.id for event in step} for step in found.steps]


def test_a_timeline_that_a_release_stored_opens_with_all_its_lines():
    [document] = read_documents(ROOT / "tests/format_1/timeline.jsonl")  # made by dd2e8bb
    found, stored = Timeline(document), document.timeline["events"]
    assert found.events[list(stored[0])].to_dict("records") == stored
    assert all(line.sentence in document.text and line.basis == "model" for line in found.events.itertuples())
    assert repr(found).count("*") == 2 * len(stored) and found._repr_html_() and found.figure()._repr_png_()


def test_text_stays_text_in_the_page_and_in_the_figure():
    text = r"<b>$\broken{$</b> & more"
    shown = Timeline(Document(id="d", text=text, events=[Event(id="<i>", start=3, end=13)]))
    page, figure = shown._repr_html_(), shown.figure()
    assert page.count(r"$\broken{$") == 3 and "&lt;/b&gt; &amp; more" in page and "<i>" not in page
    assert r"$\broken{$" in [label.get_text() for label in figure.findobj(Text)]
    assert figure._repr_png_().startswith(b"\x89PNG")  # which would fail if the text were read as a formula


def test_a_threshold_is_a_probability():
    with pytest.raises(InputError, match="threshold"):
        timeline(threshold=50)


def test_one_order_follows_from_a_chain_and_an_event_without_links_is_a_guess():
    events = timeline(("ca", "BEFORE", 0.9), ("ab", "BEFORE", 0.7), ("bd", "BEFORE", 0.9)).events.set_index("event")
    assert [event for event in events.index if event != "e"] == list("cabd")
    confidence = events["confidence"]
    assert confidence["c"] > confidence["a"] and confidence["e"] == 0.5


def test_the_doubts_of_an_event_are_the_chances_that_its_pairs_are_out_of_order():
    answers = Answers(np.array([[0, 1], [0, 2], [1, 2]]), np.array([0.9, 0.6, 0.8]), np.array([0.1, 0.0, 0.2]))
    # The first event's pairs are wrong with 0.1, and with a tenth of the 0.4 that says nothing.
    assert doubts(place(3, answers, {}))[0] == pytest.approx(np.log([0.14 + FLOOR, 2]))


def test_one_event_that_is_far_out_of_place_takes_the_blame_alone():
    assert misplaced([("a", "x"), ("b", "x"), ("x", "c")]) == {"x"} and misplaced([]) == set()


@given(st.lists(st.integers(1990, 1995), min_size=2, max_size=7), st.randoms())
def test_stated_dates_and_fixes_win_over_any_answers_of_the_model(years, rng):
    pairs = np.array(list(combinations(range(len(years) + 1), 2)))
    before = np.array([rng.random() for _ in pairs])
    dates = {event: Stretch(0, year, year + 1, CERTAIN) for event, year in enumerate(years)}
    positions = place(len(years) + 1, Answers(pairs, before, 1 - before), dates, [(len(years), 1)]).positions
    assert all(positions[a] < positions[b] for a in dates for b in dates if years[a] < years[b])
    assert positions[len(years)] < positions[1]


def test_a_date_that_is_not_certain_gives_way_to_enough_evidence():
    def first(weight):  # six events lie between 0 and 7, whose dates say the opposite
        pairs = np.array(list(combinations(range(8), 2)))
        dates = {0: Stretch(0, 5, 6, weight), 7: Stretch(0, 1, 2, weight)}
        positions = place(8, Answers(pairs, np.ones(28), np.zeros(28)), dates).positions
        return 0 if positions[0] < positions[7] else 7

    assert (first(3), first(20), first(CERTAIN)) == (0, 7, 7)


def test_the_pairs_grow_in_proportion_to_the_events():
    assert len(_pairs_to_ask(80)) == 80 * 79 / 2 and 90 * 5000 < len(_pairs_to_ask(5000)) <= 100 * 5000
