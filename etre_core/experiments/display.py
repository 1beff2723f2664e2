"""What the notebooks share in how they look: colours, markers, diagrams and source listings."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
from IPython import get_ipython
from IPython.display import Markdown
from matplotlib.axes import Axes
from matplotlib.figure import Figure

__all__ = ["LABEL_COLOURS", "VERDICT_COLOURS", "flow", "say", "source", "style"]

# A notebook prints this before the name of its trial. The runner reads it, to put the rendering there too.
OWN_TEXTS = "These texts are your own, so the results go where git ignores them: trials/"

# Okabe and Ito's palette, which colour-blind readers can tell apart.
ORANGE, SKY, GREEN, BLUE, RED, PINK, GREY = "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7", "#888888"


class _Colours(dict[str, str]):
    def __missing__(self, label: str) -> str:
        """A label of the user's own takes the next of matplotlib's colours."""
        return self.setdefault(label, f"C{len(self) % 10}")


LABEL_COLOURS = _Colours(
    {
        "BEFORE": BLUE,
        "AFTER": RED,
        "INCLUDES": GREEN,
        "IS_INCLUDED": PINK,
        "SIMULTANEOUS": ORANGE,
        "VAGUE": GREY,
    }
)
VERDICT_COLOURS = {
    "replicated": GREEN,
    "real but smaller": SKY,
    "no gain of that size": "#555555",
    "harmful": RED,
    "too small to test here": ORANGE,
    "too few seeds": GREY,
}
_STYLES = {
    "PLM+BiLSTM": (SKY, "s"),
    "Han et al.": (PINK, "P"),
    "Mean-Teacher": (ORANGE, "v"),
    "Self-Training": (GREEN, "^"),
    "UAST": (BLUE, "o"),
    "UAST as in UST": (RED, "*"),
    "Gold pool": ("#8C6D31", "h"),
    "Control": (GREY, "X"),
    "Baseline": ("#222222", "s"),
    "CERT": ("#8C6D31", "<"),
    "TempACL": (RED, "D"),
}


def style(method: str) -> dict[str, Any]:
    """A method's colour and marker, the same in every notebook, as arguments for `ax.plot`."""
    colour, marker = _STYLES.get(method, (GREY, "o"))
    return {"color": colour, "marker": marker}


def use_house_style() -> None:
    """Set matplotlib's defaults. In a notebook, a figure's plain text becomes its label, which the site reads."""
    if shell := get_ipython():
        plt.close(plt.figure())  # the first figure resets the formatters
        plain = shell.display_formatter.formatters["text/plain"]
        plain.for_type(Figure, lambda figure, printer, _: printer.text(figure.get_label() or repr(figure)))
    plt.rcParams.update(
        {
            "figure.constrained_layout.use": True,
            "figure.dpi": 90,
            "figure.titlesize": 11,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "legend.fontsize": 9,
            "pdf.fonttype": 42,  # journals refuse the default Type 3 fonts
        }
    )


def flow(ax: Axes, boxes: Mapping[str, tuple[float, float, str]], arrows: Sequence[tuple[str, str]]) -> None:
    """A diagram. `boxes` gives each name its x, y and text, and an arrow joins two names."""
    frame = {"boxstyle": "round,pad=0.45", "facecolor": "#EAF2F8", "edgecolor": BLUE}
    drawn = {name: ax.text(*box, ha="center", va="center", fontsize=9, bbox=frame) for name, box in boxes.items()}
    for tail, head in arrows:
        ends = {"patchA": drawn[tail].get_bbox_patch(), "patchB": drawn[head].get_bbox_patch()}
        ax.annotate("", boxes[head][:2], boxes[tail][:2], arrowprops={"arrowstyle": "-|>", "color": "#444444", **ends})
    xs, ys, _ = zip(*boxes.values(), strict=True)
    ax.set(xlim=(min(xs) - 0.5, max(xs) + 0.5), ylim=(min(ys) - 0.5, max(ys) + 0.5))
    ax.set_axis_off()


def say(*paragraphs: str) -> Markdown:
    """A section's finding in words. A section without results has no paragraph."""
    return Markdown("\n\n".join(paragraphs) or "Not run.")


def source(*functions: Callable[..., Any]) -> Markdown:
    """The library's own code for these functions or classes, so that a notebook cannot drift from it."""
    files = dict.fromkeys(function.__module__.replace(".", "/") + ".py" for function in functions)
    links = " and ".join(f"[{file}](../{file})" for file in files if file.startswith("etre_core/"))
    listing = "```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```"
    return Markdown(f"{listing}\nFrom {links}." if links else listing)
