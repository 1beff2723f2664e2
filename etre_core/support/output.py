"""Save tables as CSV, Markdown and LaTeX, and figures as PNG and PDF."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from etre_core.support import latex
from etre_core.support.files import replacing, write_text

__all__: list[str] = []


def save_figure(figure: Figure, stem: Path) -> None:
    for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):  # no date, so a redrawn file is the same
        with replacing(stem.with_name(f"{stem.name}.{kind}")) as scratch:
            figure.savefig(scratch, format=kind, dpi=150, metadata=metadata)


def save_table(
    data: pd.DataFrame,
    shown: pd.DataFrame,
    title: str,
    note: str,
    stem: Path,
    *,
    best: Collection[tuple[int, str]] = (),
    blocks: Sequence[str] = (),
) -> str:
    """Write `data` as CSV, and `shown` with its title and note as Markdown and LaTeX. Returns the Markdown.

    Two arguments shape the LaTeX alone. `best` holds the cells to set bold, as (row position, column name).
    `blocks` holds prefixes of headings: "MATRES" spans "MATRES P" and "MATRES R". A wide table breaks between blocks.
    """
    shown = shown.map(
        lambda value: "" if pd.isna(value) else f"{value:z.2f}" if isinstance(value, float) else str(value)
    )
    grid = shown.map(_escape).rename(columns=_escape).to_markdown(index=False, disable_numparse=True)
    markdown = f"**{_escape(title)}**\n\n{grid}\n\n{_escape(note)}\n"
    tex = latex.table(shown, title, note, stem.name, best, blocks)
    for kind, text in (("csv", data.round(6).to_csv(index=False)), ("md", markdown), ("tex", tex)):
        write_text(stem.with_name(f"{stem.name}.{kind}"), text)
    return markdown


def _escape(text: object) -> str:
    """Text that stays text in Markdown. An underscore inside a word needs no escape."""
    plain = str(text).replace("&", "&amp;").replace("<", "&lt;").replace("\n", " ")
    return re.sub(r"([\\|*`\[$]|\b_|_\b)", r"\\\1", plain)
