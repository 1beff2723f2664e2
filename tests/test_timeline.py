from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etre_core.data import Document, Event, Relation
from etre_core.errors import InputError
from etre_core.prediction import Timeline
from etre_core.prediction.timelines.ordering import Answers, place
from etre_core.prediction.timelines.reading import _partners

EVENTS = [Event(id=letter, start=2 * n, end=2 * n + 1) for n, letter in enumerate("abcde")]


def timeline(*links, threshold=0.5):
    relations = [Relation(source=a, target=b, label=label, probability=p) for (a, b), label, p in links]
    return Timeline(Document(id="d", text="a b c d e", events=EVENTS, relations=relations), threshold)


def test_the_weakest_link_of_a_cycle_is_left_out():
    found = timeline(("ab", "BEFORE", 0.9), ("bc", "BEFORE", 0.6), ("ac", "AFTER", 0.8), ("de", "VAGUE", 0.9))
    assert set(found.order.edges) == {("a", "b"), ("c", "a")}
    assert [[event.id for event in step] for step in found.steps] == [["c", "d", "e"], ["a"], ["b"]]
    assert list(found.links["in_order"]) == [True, False, True, False]


PAIRS = st.permutations("abcde").map(lambda letters: tuple(letters[:2]))
LINKS = st.dictionaries(PAIRS, st.tuples(st.sampled_from(["BEFORE", "AFTER"]), st.floats(0, 1)), min_size=6)


@given(LINKS, st.floats(0, 0.6))
def test_the_order_has_no_cycle_and_lacks_only_links_that_are_unlikely_or_would_close_one(links, threshold):
    order = timeline(*((pair, *link) for pair, link in links.items()), threshold=threshold).order
    assert nx.is_directed_acyclic_graph(order)
    assert all(probability >= threshold for *_, probability in order.edges(data="probability"))
    for pair, (label, probability) in links.items():
        earlier, later = pair if label == "BEFORE" else pair[::-1]
        assert probability < threshold or order.has_edge(earlier, later) or nx.has_path(order, later, earlier)


def test_text_stays_text_in_the_page_and_in_the_figure():
    text = r"<b>$\broken{$</b> & more"
    shown = Timeline(Document(id="d", text=text, events=[Event(id="<i>", start=3, end=13)]))
    page, figure = shown._repr_html_(), shown.figure()
    assert page.count(r"$\broken{$") == 2 and "&lt;/b&gt; &amp; more" in page and "<i>" not in page
    assert text in [label.get_text() for label in figure.axes[0].texts]
    assert figure._repr_png_().startswith(b"\x89PNG")  # which would fail if the text were read as a formula


def test_a_threshold_is_a_probability():
    with pytest.raises(InputError, match="threshold"):
        timeline(threshold=50)


def test_one_order_follows_from_a_chain_and_an_event_without_links_is_a_guess():
    events = timeline(("ca", "BEFORE", 0.9), ("ab", "BEFORE", 0.7), ("bd", "BEFORE", 0.9)).events.set_index("event")
    assert [event for event in events.index if event != "e"] == list("cabd")
    # c has one pair, which is in order with the chance 0.9 + 0.1 / 2. a has that, and one with 0.7 + 0.3 / 2.
    assert list(events.loc[list("cae"), "confidence"]) == [0.95, 0.9, 0.5]


@given(st.lists(st.integers(1990, 1995), min_size=2, max_size=7), st.randoms())
def test_dates_win_over_any_answers_of_the_model(years, rng):
    pairs = np.array(list(combinations(range(len(years) + 1), 2)))
    before = np.array([rng.random() for _ in pairs])
    scale = {event: (str(year), f"{year}~") for event, year in enumerate(years)}
    positions, _ = place(len(years) + 1, Answers(pairs, before, 1 - before), [scale])
    assert all(positions[a] < positions[b] for a in scale for b in scale if years[a] < years[b])


def test_the_pairs_grow_in_proportion_to_the_events():
    assert len(_partners(80)) == 80 * 79 / 2 and 90 * 5000 < len(_partners(5000)) <= 100 * 5000
