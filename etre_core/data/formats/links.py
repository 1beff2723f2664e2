"""Turn labelled links, as people really make them, into a document's relations, and count what was left out."""

from collections import Counter
from collections.abc import Iterable

import networkx as nx

from etre_core.data.documents import Relation
from etre_core.relations import INVERSE, VAGUE
from etre_core.support.progress import say


def merged(links: Iterable[Relation], skipped: Counter[str]) -> tuple[Relation, ...]:
    """Keep a pair once, whichever way round it is linked. A definite label beats VAGUE, and otherwise the first wins.

    A label of the user's own has no known inverse, so its two directions count as two pairs.
    """
    kept: dict[tuple[str, str], Relation] = {}
    for link in links:
        key, label = (link.source, link.target), link.label
        if label in INVERSE and (twin := kept.get(key[::-1])) and twin.label in INVERSE:
            key, label = key[::-1], INVERSE[label]
        if link.source == link.target:
            skipped["links of an event to itself"] += 1
        elif key not in kept:
            kept[key] = link
        elif label == kept[key].label:
            skipped["repeated links"] += 1
        elif VAGUE in (label, kept[key].label):
            skipped["VAGUE links in conflict with a definite label"] += 1
            if label != VAGUE:
                kept[key] = kept[key].model_copy(update={"label": label})
        else:
            skipped["links in conflict with an earlier one"] += 1
    return tuple(kept.values())


def implied_order(before: Iterable[tuple[str, str]], together: Iterable[tuple[str, str]] = ()) -> list[tuple[str, str]]:
    """Every (earlier, later) that follows from these pairs by transitivity. Events that are `together` share a place.

    Links that form a cycle contradict each other, so nothing is said about the events within one.
    """
    graph = nx.DiGraph(list(before))
    graph.add_edges_from(edge for pair in together for edge in (pair, pair[::-1]))
    places = nx.condensation(graph)
    members = places.nodes(data="members")
    edges = nx.transitive_closure_dag(places).edges
    return sorted((a, b) for earlier, later in edges for a in members[earlier] for b in members[later])


def report(place: object, skipped: Counter[str]) -> None:
    if skipped:
        say(f"{place}: skipped " + ", ".join(f"{kind}: {count}" for kind, count in skipped.items()))
