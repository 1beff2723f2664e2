"""For corpora that label only a few pairs as BEFORE, from which many more follow."""

import networkx as nx

from etre_core.data.documents import Document, Event, build_document
from etre_core.data.formats.links import Skipped, merged

Edges = list[tuple[str, str]]  # of ids: (earlier, later)


def ordered_document(name: str, text: str, events: list[Event], before: Edges, more: Edges) -> Document:
    """A document with the relations `before`, and under `implied` all that follows from them and `more`.

    An edge may also name what is no event, such as a date. Events on a cycle count as simultaneous.
    """
    ids = {event.id for event in events}
    links = [(a, b, "BEFORE") for a, b in before if a in ids and b in ids]
    closure = nx.transitive_closure(nx.DiGraph(before + more)).subgraph(ids)
    implied = sorted((a, b) for a, b in closure.edges if not closure.has_edge(b, a))
    return build_document(name, text, events, merged(links, Skipped()), implied=implied)
