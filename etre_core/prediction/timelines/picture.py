"""A timeline as a picture. It shows the listed lines of its table, earliest first."""

import io
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, HPacker, TextArea

from etre_core.prediction.timelines.table import Line
from etre_core.prediction.timelines.views import (
    BLUE,
    LEGEND,
    UNSURE,
    listed_lines,
    of_kind,
    shown_confidence,
    shown_date,
    shown_phrase,
)

MAX_DRAWN, DRAWN_CHARACTERS = 40, 62  # lines in a picture, and characters of a phrase there


class Picture(Figure):
    """A figure that shows itself in a notebook which has not used pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def as_figure(lines: Sequence[Line]) -> Figure:
    """Time runs down. What did not happen, may happen or was merely said is left out."""
    events = listed_lines(of_kind(lines, "event"))
    drawn = events[:MAX_DRAWN]
    indent = 0.75 + 0.1 * max((len(shown_date(line)[:24]) for line in drawn), default=0)  # in inches, as are all widths
    width = indent + 6.9
    figure = Picture(figsize=(width, 0.6 + 0.27 * max(1, len(drawn))), layout="constrained")
    ax = figure.subplots()
    font: dict[str, Any] = {"size": 10, "parse_math": False}
    for row, line in enumerate(drawn):
        colour, fill, dashes = (BLUE, BLUE, "-") if line["confidence"] >= UNSURE else ("grey", "white", ":")
        ax.text(0.25, row, str(line["position"]), ha="right", va="center", **font)
        ax.plot([0.42, 0.42], [row - 0.5, row + 0.5], dashes, color=colour)
        ax.plot(0.42, row, "o", color=colour, markerfacecolor=fill)
        ax.text(0.6, row, shown_date(line)[:24], weight="bold", va="center", **font)
        before, word, after = _shortened(line)
        marked = TextArea(word, textprops=font | {"color": BLUE, "weight": "bold"})
        parts: list[Any] = [TextArea(before, textprops=font), marked, TextArea(after, textprops=font)]
        phrase = HPacker(children=parts, align="baseline", pad=0, sep=0)
        ax.add_artist(AnnotationBbox(phrase, (indent, row), box_alignment=(0, 0.5), frameon=False))
        basis = f"{line['basis']}; {shown_confidence(line)}"
        ax.text(width, row, basis, ha="right", color="dimgrey", va="center", **font)
    cut = f" The first {MAX_DRAWN} of {len(events)}." if len(events) > MAX_DRAWN else ""
    ax.set(xlim=(0, width), ylim=(max(len(drawn), 1) - 0.5, -0.5))
    ax.set_title(LEGEND + cut if drawn else "No events.", size=9, loc="left")
    ax.set_axis_off()
    return figure


def _shortened(line: Line) -> tuple[str, str, str]:
    """The phrase, with whole words taken from its longer side until it fits the picture."""
    before, word, after = shown_phrase(line)
    while len(before + word + after) > DRAWN_CHARACTERS:
        if len(after) >= len(before) and " " in after.removesuffix(" …"):
            after = after.removesuffix(" …").rpartition(" ")[0] + " …"
        elif " " in before.removeprefix("… "):
            before = "… " + before.removeprefix("… ").partition(" ")[2]
        else:
            return before[-15:], word[:30], after[:15]
    return before, word, after
