"""The order of a document's events, which draws itself in Jupyter."""

import html
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import networkx as nx
import pandas as pd
from matplotlib.figure import Figure

from etre_core.data.documents import Document, Event
from etre_core.errors import InputError
from etre_core.prediction.timelines.table import EVENT_COLUMNS, TIME_COLUMNS, tables
from etre_core.prediction.timelines.views import as_figure, as_html, as_text

__all__ = ["Timeline"]


@dataclass(frozen=True, repr=False)
class Timeline:
    """`events` is one order for the whole document. `links`, `order` and `steps` come from its relations alone.

    The last two take the BEFORE and AFTER links that have at least the probability `threshold`.
    """

    document: Document
    threshold: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold: should be from 0 to 1, got {self.threshold}")

    @property
    def events(self) -> pd.DataFrame:
        """A line for each event, earliest first: see docs/timelines.md."""
        return pd.DataFrame(self._tables["events"], columns=EVENT_COLUMNS)

    @property
    def times(self) -> pd.DataFrame:
        """A line for each time expression, with its value in TimeML's notation."""
        return pd.DataFrame(self._tables["times"], columns=TIME_COLUMNS)

    @cached_property
    def order(self) -> nx.DiGraph:
        """Event ids, with an edge from the earlier to the later that has its `probability`. It has no cycle.

        Links are taken from the likeliest down, and one that would close a cycle is left out.
        """
        graph = nx.DiGraph()
        for link in self.document.relations:
            probability = 1.0 if link.probability is None else link.probability
            if link.label in ("BEFORE", "AFTER") and probability >= self.threshold:
                edge = (link.source, link.target) if link.label == "BEFORE" else (link.target, link.source)
                graph.add_edge(*edge, probability=probability)
        knot = {event: n for n, events in enumerate(nx.strongly_connected_components(graph)) for event in events}
        edges = sorted(graph.edges(data=True), key=lambda edge: -edge[2]["probability"])
        order = nx.DiGraph()
        order.add_nodes_from(event.id for event in self._events)
        for earlier, later, data in edges:  # a cycle lies within one knot, so those go first, while the search is short
            if knot[earlier] == knot[later] and not nx.has_path(order, later, earlier):
                order.add_edge(earlier, later, **data)
        order.add_edges_from(edge for edge in edges if knot[edge[0]] != knot[edge[1]])
        return order

    @property
    def steps(self) -> list[list[Event]]:
        """Each event in the first step that follows all the events known to be before it."""
        step_of = {event: n for n, events in enumerate(nx.topological_generations(self.order)) for event in events}
        steps: list[list[Event]] = [[] for _ in set(step_of.values())]
        for event in self._events:
            steps[step_of[event.id]].append(event)
        return steps

    @property
    def links(self) -> pd.DataFrame:
        """A line per relation. `changed_from` is the label before consistent decoding, where that changed it."""
        names, lines = self._names, []
        for link in self.document.relations:
            edge = {"BEFORE": (link.source, link.target), "AFTER": (link.target, link.source)}.get(str(link.label))
            changed, ordered = getattr(link, "changed_from", None), bool(edge and self.order.has_edge(*edge))
            lines.append((names[link.source], names[link.target], link.label, link.probability, changed, ordered))
        return pd.DataFrame(lines, columns=["source", "target", "label", "probability", "changed_from", "in_order"])

    def figure(self) -> Figure:
        """The first 40 of `events` that the text says have happened or will, as a list."""
        return as_figure(self._tables["events"])

    def _repr_html_(self) -> str:
        changed = [link for link in self.document.relations if hasattr(link, "changed_from")]
        names = self._names
        lines = [f"{names[c.source]} to {names[c.target]}: {c.changed_from} became {c.label}" for c in changed]
        note = f"<p>Changed to be consistent: {html.escape('; '.join(lines))}.</p>" if lines else ""
        return as_html(self.document.text, self._tables["events"], self._tables["times"]) + note

    def __repr__(self) -> str:
        return as_text(self._tables["events"])

    @cached_property
    def _tables(self) -> dict[str, list[dict[str, Any]]]:
        """Those that a model has left in the document, if they are of these events. Otherwise its relations decide."""
        spans = {(event.id, event.start, event.end) for event in self.document.events}
        with suppress(KeyError, TypeError):  # a user's own key of that name
            stored = (self.document.model_extra or {})["timeline"]
            if {(line["event"], line["start"], line["end"]) for line in stored["events"]} == spans:
                return stored
        return tables(self.document, day_of_writing(self.document, None))

    @cached_property
    def _events(self) -> list[Event]:
        return sorted(self.document.events, key=lambda event: event.start)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {event.id: f"{self.document.text[event.start : event.end]} ({event.id})" for event in self._events}


def day_of_writing(document: Document, given: str | date | None) -> date | None:
    """The given day, or else the document's own `date`, if that is one."""
    if given is not None:
        return as_day(given)
    with suppress(InputError):
        return as_day(str((document.model_extra or {}).get("date"))[:10])
    return None


def as_day(given: str | date) -> date:
    with suppress(ValueError):
        if re.fullmatch(
            r"[12]\d{3}-\d\d-\d\d", day := given.isoformat()[:10] if isinstance(given, date) else str(given)
        ):
            return date.fromisoformat(day)
    raise InputError(f"date: should be a day as YYYY-MM-DD, such as 2024-03-15, got {given!r}")
