"""CSV in which a spreadsheet runs no cell as a formula."""

import re
from pathlib import Path

import pandas as pd

FORMULA = re.compile(r"\s*[=+@-]")
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|inf)"
# Our tables' own cells, which programs read: -1.5; +0.4, -0.2; and +1.4 (+0.7 to +2.1).
HARMLESS = re.compile(rf"{_NUMBER}(?:, {_NUMBER})*(?: \({_NUMBER} to {_NUMBER}\))?")


def as_text(cell: object) -> object:
    """A text that starts like a formula gets an apostrophe, by which a spreadsheet knows text."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def as_csv(table: pd.DataFrame) -> str:
    safe = table.rename(columns=_cell)
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":  # text, categories or mixed values
            # Not `map`, which would turn whole numbers beside an empty cell into floats.
            safe.isetitem(place, pd.Series([_cell(value) for value in column], table.index, dtype=object))
    return safe.to_csv(index=False)


def _cell(value: object) -> object:
    if not isinstance(value, str | Path) or HARMLESS.fullmatch(str(value)):
        return value
    return as_text(re.sub(r"\r\n?", "\n", str(value)))  # Python does not quote a lone \r, which would start a row
