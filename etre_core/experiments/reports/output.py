"""Save tables as CSV, Markdown and LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.reports import latex
from etre_core.support.files import write_text
from etre_core.support.markdown import as_markdown
from etre_core.support.spreadsheets import as_csv


def save_table(
    data: pd.DataFrame,
    shown: pd.DataFrame,
    title: str,
    note: str,
    stem: Path,
    *,
    best: str | Sequence[str] = (),
    blocks: Sequence[str] = (),
    parts: Sequence[str] = (),
) -> str:
    """Write `data` as CSV, and `shown` with its title and note as Markdown and LaTeX. Returns the Markdown.

    Numbers are rounded, but for the columns in `data.attrs["settings"]`. The column `p` shows two significant digits.
    Two arguments shape the LaTeX alone. The highest number in each column of `best` is set bold.
    `blocks` holds prefixes of headings: "MATRES" spans "MATRES P" and "MATRES R". A wide table breaks between blocks.
    `parts` holds such prefixes too. In Markdown each has a table of its own, which starts with the first column.
    """
    bold_rows = {column: _best_rows(shown, column) for column in ([best] if isinstance(best, str) else best)}
    formats = dict.fromkeys(data.attrs.get("settings", ()), "g")
    data = _formatted(data, formats | {"p": "g"})
    shown = _formatted(shown, formats | {"p": ".2g"}).map(_as_text)
    grid = "\n\n".join(_grid(_part(shown, prefix, parts)) for prefix in parts) or _grid(shown)
    markdown = f"**{as_markdown(title)}**\n\n{grid}\n\n{as_markdown(note)}\n"
    tex = latex.table(shown, title, note, stem.name, bold_rows, blocks)
    for kind, text in (("csv", as_csv(data.round(6))), ("md", markdown), ("tex", tex)):
        write_text(stem.with_name(f"{stem.name}.{kind}"), text)
    return markdown


def _part(shown: pd.DataFrame, prefix: str, prefixes: Sequence[str]) -> pd.DataFrame:
    """The first column, and those whose longest prefix is this one."""
    first, *others = shown.columns
    own = [key for key in others if max((p for p in prefixes if key.startswith(p)), key=len) == prefix]
    return shown[[first, *own]]


def _grid(shown: pd.DataFrame) -> str:
    return shown.map(as_markdown).rename(columns=as_markdown).to_markdown(index=False, disable_numparse=True)


def _formatted(frame: pd.DataFrame, formats: dict[str, str]) -> pd.DataFrame:
    """Turn the floats of some columns into text, so that they are not rounded later. `formats` is by column."""

    def text(value: object, spec: str) -> object:
        return format(value, spec) if isinstance(value, float) and pd.notna(value) else value

    return frame.assign(**{key: frame[key].apply(text, spec=spec) for key, spec in formats.items() if key in frame})


def _as_text(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{value:z.2f}" if isinstance(value, float) else str(value)


def _best_rows(shown: pd.DataFrame, column: str) -> list[int]:
    """The positions of the cells that start with the highest number, if there are others to beat."""
    if column not in shown:
        raise InputError(f"best: the table has no column {column!r}{did_you_mean(column, map(str, shown))}")
    matches = [re.match(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?", str(value)) for value in shown[column]]
    numbers = {row: float(match[0]) for row, match in enumerate(matches) if match}
    return [row for row in numbers if len(numbers) > 1 and numbers[row] == max(numbers.values())]
