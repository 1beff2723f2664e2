import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etre_core.data import Document, Event, Relation
from etre_core.errors import InputError
from etre_core.prediction import Timeline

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
    page = shown._repr_html_()  # draws the figure too, which would fail on this if it were read as a formula
    assert r"&lt;b&gt;<mark>$\broken{$<sub>&lt;i&gt;</sub></mark>&lt;/b&gt; &amp; more" in page
    assert [label.get_text() for label in shown.figure().axes[0].texts] == [r"$\broken{$ (<i>)"]


def test_a_threshold_is_a_probability():
    with pytest.raises(InputError, match="threshold"):
        timeline(threshold=50)
