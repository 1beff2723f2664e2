"""The order of a document's events, which draws itself in Jupyter."""

import base64
import html
import io
from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import pandas as pd
from matplotlib.figure import Figure

from etre_core.data.documents import Document, Event
from etre_core.errors import InputError

__all__ = ["Timeline"]

MAX_DRAWN = 40  # events; more cannot be read


@dataclass(frozen=True, repr=False)
class Timeline:
    """`document` has predicted relations. BEFORE and AFTER links of at least the probability `threshold` order it."""

    document: Document
    threshold: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold: should be from 0 to 1, got {self.threshold}")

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
        """Time runs to the right. An arrow that the others imply is not drawn."""
        order = nx.transitive_reduction(self.order.subgraph(event.id for event in self._events[:MAX_DRAWN]))
        place = {event: n for n, event in enumerate(self._names)}
        steps = [sorted(step, key=place.__getitem__) for step in nx.topological_generations(order)]
        where = {event: (x, y + x % 2 / 2) for x, step in enumerate(steps) for y, event in enumerate(step)}
        height = max(map(len, steps), default=1)
        figure = Figure(figsize=(max(4, 1.5 * len(steps)), 1 + 0.55 * height), layout="constrained")
        ax, frame = figure.subplots(), {"boxstyle": "round", "facecolor": "#FFF3CD", "edgecolor": "#888888"}
        looks = {"ha": "center", "va": "center", "size": 9, "bbox": frame, "parse_math": False}
        boxes = {event: ax.text(*xy, self._names[event][:30], **looks).get_bbox_patch() for event, xy in where.items()}  # type: ignore[arg-type]
        for earlier, later in sorted(order.edges):
            arrow = {"arrowstyle": "-|>", "color": "#0072B2", "patchA": boxes[earlier], "patchB": boxes[later]}
            ax.annotate("", where[later], where[earlier], arrowprops=arrow, zorder=1)
            spot = [0.55 * a + 0.45 * b for a, b in zip(where[earlier], where[later], strict=True)]
            ax.text(spot[0], spot[1], f"{self.order.edges[earlier, later]['probability']:.2f}", size=7, va="bottom")
        cut = f"; the first {MAX_DRAWN} of {len(place)} events" if len(place) > MAX_DRAWN else ""
        ax.set(xlim=(-0.5, max(len(steps), 1) - 0.5), ylim=(height, -0.5))
        ax.set_title(f"Earlier → later, with probability {self.threshold:g} or more{cut}", size=9)
        ax.set_axis_off()
        return figure

    def _repr_html_(self) -> str:
        text, end = self.document.text, 0
        parts: list[str] = []
        for event in self._events:
            if event.start < end:  # of two that overlap, the first is marked
                continue
            marked = f"<mark>{html.escape(text[event.start : event.end])}<sub>{html.escape(event.id)}</sub></mark>"
            parts += [html.escape(text[end : event.start]), marked]
            end = event.end
        body = "".join([*parts, html.escape(text[end:])])
        # The two classes keep MathJax away from prices in dollars.
        shown = f'<p class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap">{body}</p>'
        if not self._events:
            return f"{shown}<p>No events.</p>"
        self.figure().savefig(image := io.BytesIO(), format="png", dpi=90)
        encoded = base64.b64encode(image.getvalue()).decode()
        shown += f'<img alt="The order of the events" src="data:image/png;base64,{encoded}">'
        changed = self.links.dropna(subset="changed_from")
        lines = [f"{c.source} to {c.target}: {c.changed_from} became {c.label}" for c in changed.itertuples()]
        return shown + (f"<p>Changed to be consistent: {html.escape('; '.join(lines))}.</p>" if lines else "")

    def __repr__(self) -> str:
        return " → ".join(", ".join(self._names[event.id] for event in step) for step in self.steps) or "No events."

    @cached_property
    def _events(self) -> list[Event]:
        return sorted(self.document.events, key=lambda event: event.start)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {event.id: f"{self.document.text[event.start : event.end]} ({event.id})" for event in self._events}
