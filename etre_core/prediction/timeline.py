"""The order of a document's events, which draws itself in Jupyter."""

import html
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby, pairwise, product
from typing import TYPE_CHECKING

import networkx as nx
import pandas as pd

from etre_core.data import Document, Event, Relation
from etre_core.errors import InputError
from etre_core.prediction.timelines import views
from etre_core.prediction.timelines.days import day_of_writing
from etre_core.prediction.timelines.table import EVENT_COLUMNS, TIME_COLUMNS, Line, analyse, tables, with_all_columns
from etre_core.prediction.timelines.times.moments import moment_of
from etre_core.relations import START_POINTS, VAGUE

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Timeline:
    """`events` is one order for the whole document. `steps`, `links` and `order` are other views of that order."""

    document: Document
    threshold: float = 0.5  # the least probability of an edge in `order`

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold: should be from 0 to 1, got {self.threshold}")

    @property
    def events(self) -> pd.DataFrame:
        """A row for each event, earliest first: see docs/timelines.md."""
        return pd.DataFrame(self._lines, columns=EVENT_COLUMNS)

    @property
    def times(self) -> pd.DataFrame:
        """A row for each time expression and for each end of a range, with its value in TimeML's notation."""
        return pd.DataFrame(self._tables["times"], columns=TIME_COLUMNS)

    @property
    def steps(self) -> list[list[Event]]:
        """The events of each position."""
        events = {event.id: event for event in self.document.events}
        by_position = groupby(self._positions, key=self._positions.get)
        return [[events[name] for name in ids] for _, ids in by_position]

    @cached_property
    def order(self) -> nx.DiGraph:
        """Event ids, with an edge from the earlier to the later whose `probability` reaches `threshold`.

        The edges are the links that agree with the timeline, and the steps from one position to the next.
        """
        confidence = {line["event"]: line["confidence"] for line in self._lines}
        edges = {}
        for earlier, later in pairwise(self.steps):
            for a, b in product(earlier, later):
                edges[a.id, b.id] = min(confidence[a.id], confidence[b.id])
        for link in self.document.relations:
            if self._label(link) == link.label and (edge := _edge(link, link.label)):
                edges[edge] = 1.0 if link.probability is None else link.probability
        graph = nx.empty_graph(self._positions, nx.DiGraph)
        for edge, probability in edges.items():
            if probability >= self.threshold:
                graph.add_edge(*edge, probability=probability)
        return graph

    @property
    def links(self) -> pd.DataFrame:
        """A row per relation. `changed_from` is the model's own label, where the timeline or decoding overruled it."""
        names, rows = self._names, []
        for link in self.document.relations:
            label = self._label(link)
            probability, overruled = (link.probability, None) if label == link.label else (None, link.label)
            changed_from = getattr(link, "changed_from", overruled)
            edge = _edge(link, label)
            in_order = edge is not None and edge in self.order.edges
            rows.append((names[link.source], names[link.target], label, probability, changed_from, in_order))
        return pd.DataFrame(rows, columns=["source", "target", "label", "probability", "changed_from", "in_order"])

    def figure(self) -> "Figure":
        """A picture of the first 40 listed events that the text says have happened or will."""
        from etre_core.prediction.timelines.picture import as_figure  # `etre timeline` does without matplotlib

        return as_figure(self._lines)

    def _repr_html_(self) -> str:
        changes = [
            f"{self._names[link.source]} to {self._names[link.target]}: {link.changed_from} became {link.label}"
            for link in self.document.relations
            if hasattr(link, "changed_from")
        ]
        note = f"<p>Changed to be consistent: {html.escape('; '.join(changes))}.</p>" if changes else ""
        return f"<style>{views.STYLE}</style>{self._html()}{note}"

    def _html(self) -> str:
        return views.as_html(self.document.text, self._lines, self._tables["times"])

    def __repr__(self) -> str:
        return views.as_text(self._lines)

    def _label(self, link: Relation) -> str | None:
        """The link's own label, unless that contradicts the positions."""
        gap = self._positions[link.target] - self._positions[link.source]
        by_position = "BEFORE" if gap > 0 else "AFTER" if gap < 0 else VAGUE
        own = START_POINTS.get(str(link.label), link.label)
        return by_position if own in ("BEFORE", "AFTER") and own != by_position else link.label

    @cached_property
    def _tables(self) -> dict[str, list[Line]]:
        """The tables that a model has stored in the document, if they are of its events, or else new ones."""
        document = self.document
        spans = {(event.id, event.start, event.end) for event in document.events}
        with suppress(KeyError, TypeError):  # there is no key "timeline", or it is the user's own
            stored = (document.model_extra or {})["timeline"]
            if {(line["event"], line["start"], line["end"]) for line in stored["events"]} == spans:
                return stored | {"events": [with_all_columns(document, line) for line in stored["events"]]}
        return tables(document, analyse(document, day_of_writing(document, None)))

    @property
    def _lines(self) -> list[Line]:
        return self._tables["events"]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {line["event"]: line["position"] for line in self._lines}

    @cached_property
    def _names(self) -> dict[str, str]:
        return {e.id: f"{self.document.text[e.start : e.end]} ({e.id})" for e in self.document.events}


def _edge(link: Relation, label: str | None) -> tuple[str, str] | None:
    """(earlier, later), if the label puts the link's events in an order."""
    if label == "BEFORE":
        return link.source, link.target
    return (link.target, link.source) if label == "AFTER" else None


def chronology(timelines: Iterable[Timeline]) -> pd.DataFrame:
    """The `events` of several timelines in one table, by date. Those without a year come last."""
    return pd.DataFrame(by_date(line for timeline in timelines for line in timeline._lines), columns=EVENT_COLUMNS)


def by_date(lines: Iterable[Line]) -> list[Line]:
    """Lines of one date keep their order, and those without a year come last."""
    return sorted(lines, key=lambda line: moment.start if (moment := moment_of(line["date"])) else datetime.max)
