"""A timeline as HTML, as a picture and as plain text. Each shows the lines of its table, earliest first."""

import io
from collections.abc import Mapping, Sequence
from html import escape
from itertools import groupby
from textwrap import shorten
from typing import Any

from matplotlib.figure import Figure

from etre_core.support.files import digest

__all__: list[str] = []

Line = Mapping[Any, Any]

MAX_DRAWN = 40  # events in a picture
UNSURE = 0.8  # a place below this is shown as a guess: `news` leans on the text's order even for unrelated events
APART = {"negated": "Did not happen", "possible": "May happen, or may have", "saying": "Who said what"}
LEGEND = "Earliest first. The percentage says how sure the place is, and 50% is a guess."
BLUE = "#2f81d6"  # readable on white and on black

# Colours come from the page, so that the view follows a light or a dark theme.
STYLE = f"""
.etre {{display: flex; flex-wrap: wrap; gap: 1em 2em; line-height: 1.45; text-align: left}}
.etre > div {{flex: 1 1 19em; min-width: 0; max-height: 80vh; overflow: auto; overflow-wrap: anywhere}}
.etre p, .etre summary {{margin: .4em 0 !important}}
.etre summary {{cursor: pointer; display: list-item}}
.etre small {{opacity: .75}}
.etre a[href] {{color: inherit !important; text-decoration: none}}
.etre .line {{display: flex; gap: .6em; align-items: baseline; padding: .2em .5em; border-left: 3px solid {BLUE}}}
.etre .line > b {{min-width: 1.6em; text-align: right; white-space: nowrap}}
.etre .line > span {{flex: 1}}
.etre .line > small {{white-space: nowrap}}
.etre .unsure {{border-left: 3px dotted #888; font-style: italic}}
.etre .apart {{border-left-color: #8886}}
.etre time {{font-weight: 600; margin-right: .4em; white-space: nowrap}}
.etre mark {{background: {BLUE}33; color: inherit; border-radius: .2em}}
.etre mark.apart {{background: #8883}}
.etre u {{text-decoration: underline dotted}}
.etre sub {{line-height: 0}}
.etre :target, .etre .line:hover {{background: #e6a70055}}
"""
PAGE_START = (  # it loads nothing
    '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Timeline</title>'
    '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    "<style>:root {color-scheme: light dark} body {font-family: system-ui, sans-serif; max-width: 70em; "
    f"margin: auto; padding: 0 1em 1em; overflow-wrap: anywhere}}{STYLE}</style></head><body>\n"
)
PAGE_END = "</body></html>\n"


def as_html(text: str, lines: Sequence[Line], times: Sequence[Line]) -> str:
    """The list beside the text, or above it on a narrow screen. A line and its word link to each other."""
    key = "t" + digest([text, lines[0]["document"] if lines else ""])
    listed = [f"<p><small>{LEGEND}</small></p>" if lines else "<p>No events.</p>"]
    for kind, title in {"event": "", **APART}.items():
        if own := [(number, line) for number, line in enumerate(lines) if line["kind"] == kind]:
            rows = "".join(_line(f"{key}-{number}", line) for number, line in own)
            listed.append(f"<details><summary>{title} ({len(own)})</summary>{rows}</details>" if title else rows)
    marks = [(time["start"], time["end"], f'<u title="{escape(time["value"])}">', "</u>") for time in times]
    for number, line in enumerate(lines):
        opening = f'<a href="#{key}-{number}" id="{key}-{number}w"><mark{_classes(line, "")}>'
        marks.append((line["start"], line["end"], opening, f"<sub>{line['position']}</sub></mark></a>"))
    marked, done = [], 0
    for start, end, opening, closing in sorted(marks, key=lambda mark: (mark[0], mark[3] == "</u>")):
        if start >= done:  # of two that overlap, the first is marked
            marked += [escape(text[done:start]), opening, escape(text[start:end]), closing]
            done = end
    return (  # the two classes keep MathJax away from prices in dollars
        f'<style>{STYLE}</style><div class="etre tex2jax_ignore mathjax_ignore"><div>{"".join(listed)}</div>'
        f'<div><p style="white-space: pre-wrap">{"".join(marked)}{escape(text[done:])}</p></div></div>'
    )


def _classes(line: Line, first: str) -> str:
    unsure = bool(first) and line["confidence"] < UNSURE
    names = [first, "unsure" * unsure, "apart" * (line["kind"] != "event")]
    return f' class="{" ".join(filter(None, names))}"'


def _line(key: str, line: Line) -> str:
    date = f"<time>{escape(when)}</time>" if (when := _when(line)) else ""
    phrase = f'<a href="#{key}w">{escape(line["phrase"])}</a>'
    parts = f"<b>{line['position']}</b><span>{date}{phrase}</span><small>{_sureness(line)}</small>"
    return f'<div id="{key}"{_classes(line, "line")}>{parts}</div>'


def _when(line: Line) -> str:
    """The date, or the text's own words where the date lacks its year or is not known."""
    return line["date"] if line["date"][:1].isdigit() else " ".join(line["time"].split())


def _sureness(line: Line) -> str:
    return "unsure, " * (line["confidence"] < UNSURE) + f"{line['confidence']:.0%}"


def as_section(name: str, text: str, lines: Sequence[Line], times: Sequence[Line]) -> str:
    """Of a page, which has the style already."""
    return f"<h2>{escape(name)}</h2>{as_html(text, lines, times).partition('</style>')[2]}\n"


def printable(text: str) -> str:
    """Without the characters that would steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(lines: Sequence[Line]) -> str:
    width = max((len(_when(line)) for line in lines), default=0)
    rows = (
        f"{line['position']:>3}  {_when(line) + '  ' * bool(width):<{width + 2 * bool(width)}}{line['phrase']}  "
        f"({'' if line['kind'] == 'event' else line['kind'] + ', '}{_sureness(line)})"
        for line in lines
    )
    return "\n".join(map(printable, rows)) or "No events."


class Picture(Figure):
    """A figure that shows itself in a notebook which has not used pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def as_figure(lines: Sequence[Line]) -> Figure:
    """Time runs down. What did not happen, may happen or was merely said is left out."""
    events = [line for line in lines if line["kind"] == "event"]
    drawn, indent = events[:MAX_DRAWN], 0.1 + 0.0135 * max((len(_when(line)[:20]) for line in events), default=0)
    figure = Picture(figsize=(7, 0.6 + 0.27 * max(1, len(drawn))), layout="constrained")
    ax, row = figure.subplots(), 0
    looks: dict[str, Any] = {"va": "center", "size": 10, "parse_math": False, "clip_on": True}
    for position, group in groupby(drawn, key=lambda line: line["position"]):
        ax.text(0.035, row, str(position), ha="right", weight="bold", **looks)
        for line in group:
            sure = line["confidence"] >= UNSURE
            ax.plot([0.06] * 2, [row - 0.5, row + 0.5], "-" if sure else ":", color=BLUE if sure else "grey")
            ax.plot(0.06, row, "o", color=BLUE if sure else "grey", markerfacecolor=BLUE if sure else "white")
            ax.text(0.085, row, _when(line)[:20], weight="bold", **looks)
            words = shorten(line["phrase"], round((0.86 - indent) * 88), placeholder=" …")
            ax.text(indent, row, words, style="normal" if sure else "italic", **looks)
            ax.text(1, row, _sureness(line), ha="right", color="dimgrey", **looks)
            row += 1
    cut = f" The first {MAX_DRAWN} of {len(events)}." * (len(events) > MAX_DRAWN)
    ax.set(xlim=(0, 1), ylim=(max(row, 1) - 0.5, -0.5))
    ax.set_title(LEGEND + cut if drawn else "No events.", size=9, loc="left")
    ax.set_axis_off()
    return figure
