"""The order of a document's events, which draws itself in Jupyter."""

import html
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise, product

import networkx as nx
import pandas as pd
from matplotlib.figure import Figure

from etre_core.data.documents import Document, Event, Relation
from etre_core.errors import InputError
from etre_core.prediction.timelines import views
from etre_core.prediction.timelines.days import day_of_writing
from etre_core.prediction.timelines.language import notice_on
from etre_core.prediction.timelines.table import EVENT_COLUMNS, TIME_COLUMNS, Line, analyse, tables, with_all_columns
from etre_core.prediction.timelines.times.moments import moment_of
from etre_core.relations import START_POINTS, VAGUE

__all__ = ["Timeline", "chronology"]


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
        """A line for each event, earliest first: see docs/timelines.md."""
        return pd.DataFrame(self._lines, columns=EVENT_COLUMNS)

    @property
    def times(self) -> pd.DataFrame:
        """A line for each time expression and for each end of a range, with its value in TimeML's notation."""
        return pd.DataFrame(self._tables["times"], columns=TIME_COLUMNS)

    @property
    def steps(self) -> list[list[Event]]:
        """The events of each position."""
        events = {event.id: event for event in self.document.events}
        return [[events[line["event"]] for line in lines] for lines in self._by_position]

    @cached_property
    def order(self) -> nx.DiGraph:
        """Event ids, with an edge from the earlier to the later whose `probability` reaches `threshold`.

        The edges are the links that agree with the timeline, and the steps from one position to the next.
        """
        edges = {}
        for earlier, later in pairwise(self._by_position):
            for a, b in product(earlier, later):
                edges[a["event"], b["event"]] = min(a["confidence"], b["confidence"])
        for link in self.document.relations:
            if link.label in ("BEFORE", "AFTER") and self._label(link) == link.label:
                edges[_edge(link, link.label)] = 1.0 if link.probability is None else link.probability
        graph = nx.DiGraph()
        graph.add_nodes_from(line["event"] for line in self._lines)
        graph.add_weighted_edges_from(((*edge, p) for edge, p in edges.items() if p >= self.threshold), "probability")
        return graph

    @property
    def links(self) -> pd.DataFrame:
        """A line per relation. `changed_from` is the model's own label, where the timeline or decoding overruled it."""
        names, lines = self._names, []
        for link in self.document.relations:
            label = self._label(link)
            is_kept = label == link.label
            changed_from = getattr(link, "changed_from", None if is_kept else link.label)
            in_order = label in ("BEFORE", "AFTER") and self.order.has_edge(*_edge(link, label))
            probability = link.probability if is_kept else None
            lines.append((names[link.source], names[link.target], label, probability, changed_from, in_order))
        return pd.DataFrame(lines, columns=["source", "target", "label", "probability", "changed_from", "in_order"])

    def figure(self) -> Figure:
        """The first 40 listed lines that the text says have happened or will."""
        return views.as_figure(self._lines)

    def _repr_html_(self) -> str:
        changed = [link for link in self.document.relations if hasattr(link, "changed_from")]
        names = self._names
        lines = [f"{names[c.source]} to {names[c.target]}: {c.changed_from} became {c.label}" for c in changed]
        note = f"<p>Changed to be consistent: {html.escape('; '.join(lines))}.</p>" if lines else ""
        return f"<style>{views.STYLE}</style>{self._html()}{note}"

    def _html(self) -> str:
        return views.as_html(self.document.text, self._lines, self._tables["times"], notice_on(self.document.text))

    def __repr__(self) -> str:
        return views.as_text(self._lines)

    def _label(self, link: Relation) -> str | None:
        """The link's own label, unless that contradicts the positions."""
        gap = self._positions[link.target] - self._positions[link.source]
        shown = "BEFORE" if gap > 0 else "AFTER" if gap < 0 else VAGUE
        said = START_POINTS.get(str(link.label), link.label)
        return shown if said in ("BEFORE", "AFTER") and said != shown else link.label

    @cached_property
    def _tables(self) -> dict[str, list[Line]]:
        """Those that a model has left in the document, if they are of these events. Otherwise its relations decide."""
        document = self.document
        spans = {(event.id, event.start, event.end) for event in document.events}
        with suppress(KeyError, TypeError):  # a user's own key of that name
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

    @property
    def _by_position(self) -> list[list[Line]]:
        return [list(lines) for _, lines in groupby(self._lines, key=lambda line: line["position"])]

    @cached_property
    def _names(self) -> dict[str, str]:
        return {e.id: f"{self.document.text[e.start : e.end]} ({e.id})" for e in self.document.events}


def _edge(link: Relation, label: str | None) -> tuple[str, str]:
    return (link.source, link.target) if label == "BEFORE" else (link.target, link.source)


def chronology(timelines: Iterable[Timeline]) -> pd.DataFrame:
    """The `events` of several timelines in one table, by date. Those without a year come last."""
    return pd.DataFrame(by_date(line for timeline in timelines for line in timeline._lines), columns=EVENT_COLUMNS)


def by_date(lines: Iterable[Line]) -> list[Line]:
    """Each line gains `has_year`. Lines of one date keep their order."""
    dated, others = [], []
    for line in lines:
        if moment := moment_of(line["date"]):
            dated.append((moment.start, line | {"has_year": True}))
        else:
            others.append(line | {"has_year": False})
    return [line for _, line in sorted(dated, key=lambda item: item[0])] + others
