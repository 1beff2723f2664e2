"""Save tables as CSV, Markdown and LaTeX, and figures as PNG and PDF, in one house style."""

import re
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from nbconvert.filters.latex import escape_latex

from etre_core.files import replacing, write_text

__all__ = ["LABEL_COLOURS", "style"]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
ORANGE, SKY, GREEN, BLUE, RED, PINK, GREY = "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7", "#888888"
LABEL_COLOURS = {
    "BEFORE": BLUE,
    "AFTER": RED,
    "INCLUDES": GREEN,
    "IS_INCLUDED": PINK,
    "SIMULTANEOUS": ORANGE,
    "VAGUE": GREY,
}
_STYLES = {
    "PLM+BiLSTM": (SKY, "s"),
    "Han et al.": (PINK, "P"),
    "Mean-Teacher": (ORANGE, "v"),
    "Self-Training": (GREEN, "^"),
    "UAST": (BLUE, "o"),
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
            "text.parse_math": False,  # a $ in an encoder's name is a $
            "pdf.fonttype": 42,  # journals refuse the default Type 3 fonts
        }
    )


def save_figure(figure: Figure, stem: Path) -> None:
    for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):  # no date, so a redrawn file is the same
        with replacing(stem.with_name(f"{stem.name}.{kind}")) as scratch:
            figure.savefig(scratch, format=kind, dpi=150, metadata=metadata)


def save_table(data: pd.DataFrame, shown: pd.DataFrame, title: str, note: str, stem: Path) -> str:
    """Write `data` as CSV, and `shown` with its title and note as Markdown and LaTeX. Returns the Markdown."""
    shown = shown.map(
        lambda value: "" if pd.isna(value) else f"{value:.2f}" if isinstance(value, float) else str(value)
    )
    grid = shown.map(_escape).rename(columns=_escape).to_markdown(index=False, disable_numparse=True)
    markdown = f"**{_escape(title)}**\n\n{grid}\n\n{_escape(note)}\n"
    tabular = shown.map(escape_latex).rename(columns=escape_latex).to_latex(index=False)
    latex = (
        "% Needs the packages booktabs and adjustbox.\n\\begin{table}\n\\centering\n"
        f"\\caption{{{escape_latex(title)}. {escape_latex(note)}}}\n"
        f"\\begin{{adjustbox}}{{max width=\\linewidth}}\n{tabular}\\end{{adjustbox}}\n\\end{{table}}\n"
    )
    for kind, text in (("csv", data.round(6).to_csv(index=False)), ("md", markdown), ("tex", latex)):
        write_text(stem.with_name(f"{stem.name}.{kind}"), text)
    return markdown


def _escape(text: object) -> str:
    """Text that stays text in Markdown. An underscore inside a word needs no escape."""
    plain = str(text).replace("&", "&amp;").replace("<", "&lt;").replace("\n", " ")
    return re.sub(r"([\\|*`\[$]|\b_|_\b)", r"\\\1", plain)
