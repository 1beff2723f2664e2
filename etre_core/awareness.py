"""Temporal awareness (UzZaman and Allen, 2011), the measure of TempEval-3. It scores graphs, and not single pairs.

    precision = |reduced(system) ∩ closure(gold)| / |reduced(system)|
    recall    = |reduced(gold) ∩ closure(system)| / |reduced(gold)|

The closure is all that follows from a graph's links. The reduction has no link that follows from the others.
"""

from collections.abc import Iterable

import networkx as nx
import torch
from torch import Tensor

from etre_core.relations import INVERSE, VAGUE

__all__ = ["awareness", "awareness_counts"]

Link = tuple[str, str, str]  # source, target and label
Point = tuple[str, str]  # an event, and "start" or "end"

# What a label says of the source's and the target's end points. Two points are equal in SIMULTANEOUS, and else ordered.
POINTS = {
    "BEFORE": lambda a, b: [((a, "end"), (b, "start"))],
    "AFTER": lambda a, b: [((b, "end"), (a, "start"))],
    "INCLUDES": lambda a, b: [((a, "start"), (b, "start")), ((b, "end"), (a, "end"))],
    "IS_INCLUDED": lambda a, b: [((b, "start"), (a, "start")), ((a, "end"), (b, "end"))],
    "SIMULTANEOUS": lambda a, b: [((a, "start"), (b, "start")), ((a, "end"), (b, "end"))],
}


class TemporalGraph:
    """One document's links. VAGUE is no link.

    Nothing is inferred from a link that contradicts earlier ones, or from one with a label of the user's own.
    It still counts as stated, and stays in the reduction.
    """

    def __init__(self, links: Iterable[Link]) -> None:
        self.stated = dict.fromkeys(link for link in links if link[2] != VAGUE)
        self._points = nx.MultiDiGraph()  # an edge says that one point is no later than another. Its key is its link.
        for event in {event for link in self.stated for event in link[:2]}:
            self._points.add_edge((event, "start"), (event, "end"))
        self.reduced: list[Link] = []
        for link in self.stated:
            if not self._follows(link):
                self.reduced.append(link)
                self._add(link)
        for link in reversed(list(self.reduced)):  # a link may also follow from later ones
            if self._remove(link):
                if self._follows(link):
                    self.reduced.remove(link)
                else:
                    self._add(link)

    def __contains__(self, link: Link) -> bool:
        """Whether the link is in the closure."""
        source, target, label = link
        is_stated = link in self.stated or (target, source, INVERSE.get(label)) in self.stated
        return is_stated or self._follows(link)

    def _follows(self, link: Link) -> bool:
        pairs = _points_of(link)
        wanted = (True, link[2] == "SIMULTANEOUS")
        return bool(pairs) and all(self._order(p, q) == wanted for p, q in pairs)

    def _add(self, link: Link) -> None:
        """Add its edges, unless they contradict the graph."""
        are_equal = link[2] == "SIMULTANEOUS"
        for p, q in _points_of(link):
            forward, backward = self._order(p, q)
            contradicts = forward != backward if are_equal else backward
            if contradicts:
                self._remove(link)
                return
            self._points.add_edge(p, q, link)
            if are_equal:
                self._points.add_edge(q, p, link)

    def _remove(self, link: Link) -> bool:
        """Returns whether the link had any edge."""
        both_ways = [(*ends, link) for p, q in _points_of(link) for ends in ((p, q), (q, p))]
        edges = [edge for edge in both_ways if self._points.has_edge(*edge)]
        self._points.remove_edges_from(edges)
        return bool(edges)

    def _order(self, p: Point, q: Point) -> tuple[bool, bool]:
        """Whether p ≤ q is known, and whether q ≤ p is."""
        if p not in self._points or q not in self._points:
            return False, False
        return nx.has_path(self._points, p, q), nx.has_path(self._points, q, p)


def _points_of(link: Link) -> list[tuple[Point, Point]]:
    source, target, label = link
    return POINTS[label](source, target) if label in POINTS else []


def awareness_counts(gold: Iterable[Link], system: Iterable[Link]) -> Tensor:
    """One document's (2, 2) counts: the numerator and the denominator of precision, and then those of recall."""
    theirs, ours = TemporalGraph(gold), TemporalGraph(system)
    verified = sum(link in theirs for link in ours.reduced)
    found = sum(link in ours for link in theirs.reduced)
    return torch.tensor([[verified, len(ours.reduced)], [found, len(theirs.reduced)]])


def awareness(counts: Tensor) -> dict[str, Tensor]:
    """Precision, recall and F1 in percent, from (..., 2, 2) counts that are summed over the documents."""
    precision, recall = (100 * counts[..., 0].double() / counts[..., 1].clamp_min(1e-9)).unbind(dim=-1)
    f1 = 2 * precision * recall / (precision + recall).clamp_min(1e-9)
    return {"precision": precision, "recall": recall, "f1": f1}
