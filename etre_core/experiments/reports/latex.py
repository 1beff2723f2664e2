"""Write a table of text as a LaTeX float that fits a two-column paper.

Widths are estimated in points. A table that is too wide for one column of the paper takes both. If it is still too
wide, it is split into parts that stand one above the other, then its cells are wrapped, and last LaTeX shrinks it.
"""

import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import inf
from string import Template

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

COLUMN_WIDTH, PAGE_WIDTH = 219, 455  # as in ACL's style
MIN_GAP = 7  # between two columns of a table
NARROW, AVERAGE, WIDE = 2.7, 4.5, 6.3  # characters in 9-point Times, which is ACL's small type

FLOAT = Template(
    r"""% Needs the packages array, booktabs and adjustbox; rarer characters also fontenc (T1), amsmath, amssymb.
\begin{$kind}[tp]
\centering
\caption{$title}
\label{tab:$label}
\small\setlength{\tabcolsep}{${padding}pt}\renewcommand{\arraystretch}{$stretch}
$body\end{$kind}
"""
)
PART = Template(
    r"""\smallskip\begin{adjustbox}{max width=\linewidth, max totalheight=$height\textheight}
\begin{tabular}{@{}$layout@{}}
\toprule
$header\midrule
$rows\bottomrule
\end{tabular}
\end{adjustbox}\par
"""
)
SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedblright{}",
}
WORD_START = r"(?<![^\s(\[])"  # at the start of the text, or after a space or an opening bracket


@dataclass
class Column:
    block: str  # the heading above this column and its neighbours, or ""
    heading: list[str]  # its lines
    cells: list[str]
    bold_rows: Sequence[int]

    def width(self, wrap_at: float = inf) -> float:
        """With the cells wrapped at that width. The heading and the longest word always fit."""
        words = " ".join(self.cells).split()
        return max(_text_width(self.heading + words), min(wrap_at, _text_width(self.cells)))

    def alignment(self) -> str:
        """Numbers line up at their points. "60.0 ± 0.9" goes left like text, which puts its mean above "59.0"."""
        if not all(re.fullmatch(r"[-+]?[\d.]+%?|", cell) for cell in self.cells):
            return "l"
        shapes = {re.sub(r"\d", "0", cell) for cell in self.cells if cell}
        return "c" if len(shapes) == 1 else "r"

    def layout(self, wrap_at: float) -> str:
        """The column's letter in the argument of `tabular`."""
        if self.width(wrap_at) < self.width():
            return rf">{{\raggedright\arraybackslash}}p{{{self.width(wrap_at):.0f}pt}}"
        return self.alignment()

    def cell(self, row: int) -> str:
        text = escape(self.cells[row])
        return rf"\textbf{{{text}}}" if row in self.bold_rows else text


def table(
    shown: pd.DataFrame, title: str, note: str, name: str, bold_rows: Mapping[str, Sequence[int]], blocks: Sequence[str]
) -> str:
    """The float for a table of strings. `bold_rows` is by column; see `save_table` for `blocks`."""
    columns: list[Column] = []
    for key, cells in shown.items():
        prefixes = [block for block in blocks if str(key).startswith(f"{block} ")]
        block = max(prefixes, key=len) if prefixes and columns else ""  # the first column names the rows
        heading = _wrap(str(key).removeprefix(block), max([9, *map(len, cells)]))
        columns.append(Column(block, heading, list(cells), bold_rows.get(key, ())))

    parts = _split(columns)
    width = max(map(_table_width, parts))
    fits_one_column = width <= 1.04 * COLUMN_WIDTH  # the estimate runs a little high
    spare_width = 0.9 * (COLUMN_WIDTH if fits_one_column else PAGE_WIDTH) - width
    gap = MIN_GAP + min(5, max(0, spare_width // max(1, len(columns))))

    # A part shows the rows in which it has a value. A row that has none anywhere shows in the first part.
    rows = [_filled_rows(part[1:]) for part in parts]
    rows[0] |= set(range(len(shown))).difference(*rows)

    body = "".join(_tabular(part, own, 0.88 / len(parts)) for part, own in zip(parts, rows, strict=True) if part)
    if note.strip():
        body += rf"\smallskip{{\footnotesize\raggedright {escape(note)}\par}}" + "\n"
    return FLOAT.substitute(
        kind="table" if fits_one_column else "table*",
        title=escape(title),
        label=re.sub(r"[^A-Za-z0-9_.-]+", "-", name),
        padding=gap / 2,
        stretch=0.92 if sum(map(len, rows)) > 50 else 1,
        body=body,
    )


def _split(columns: list[Column]) -> list[list[Column]]:
    """Split into the fewest parts that fit the page. Each has the first column, and an even share of the blocks."""
    blocks, parts = _blocks(columns[1:]), [columns]
    while len(parts) < len(blocks) and max(map(_table_width, parts)) > PAGE_WIDTH:
        parts = [columns[:1] for _ in range(len(parts) + 1)]
        for number, block in enumerate(blocks):
            parts[number * len(parts) // len(blocks)] += block
    return parts


def _filled_rows(columns: list[Column]) -> set[int]:
    return {row for column in columns for row, cell in enumerate(column.cells) if cell}


def _tabular(columns: list[Column], rows: set[int], height: float) -> str:
    """One part of the table, in at most `height` times the page's height."""
    wrap_at = inf
    if _table_width(columns) >= 1.1 * PAGE_WIDTH:  # shrinking by a few percent reads better than wrapping
        for wrap_at in range(PAGE_WIDTH, 60, -5):
            if _table_width(columns, wrap_at) <= PAGE_WIDTH:
                break
    return PART.substitute(
        height=f"{height:.2f}",
        layout="".join(column.layout(wrap_at) for column in columns),
        header=_block_headings(columns) + _row([_stacked(column.heading, column.alignment()) for column in columns]),
        rows="".join(_row([column.cell(row) for column in columns]) for row in sorted(rows)),
    )


def _block_headings(columns: list[Column]) -> str:
    """The row of the headings that span several columns, with a rule below each. Empty if there are none."""
    cells, rules, last = [], "", 0
    for block in _blocks(columns):
        first, last = last + 1, last + len(block)
        if heading := _block_heading(block):
            alignment, trim = ("c@{}", "l") if last == len(columns) else ("c", "lr")  # no padding at the right edge
            cells.append(rf"\multicolumn{{{len(block)}}}{{{alignment}}}{{{_stacked(heading, 'c')}}}")
            rules += rf"\cmidrule({trim}){{{first}-{last}}}"
        else:
            cells += [""] * len(block)
    return f"{_row(cells)}{rules}\n" if rules else ""


def _stacked(lines: list[str], alignment: str) -> str:
    """Several lines in one cell."""
    text = r"\\".join(map(escape, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + " \\\\\n"


def _blocks(columns: list[Column]) -> list[list[Column]]:
    """Group the neighbouring columns that stand under one heading, or under none."""
    return [list(block) for _, block in groupby(columns, lambda column: column.block)]


def _block_heading(block: list[Column]) -> list[str]:
    """Its lines, wrapped to the width of its columns."""
    return _wrap(block[0].block, max(12, int(_padded_width(block) / AVERAGE)))


def _wrap(text: str, characters: int) -> list[str]:
    text = re.sub(r" (?=[^()]{1,9}\))", "\N{NO-BREAK SPACE}", text.strip())  # short brackets stay whole
    return textwrap.wrap(text, characters, break_long_words=False, break_on_hyphens=False)


def _table_width(columns: list[Column], wrap_at: float = inf) -> float:
    """A block is as wide as its columns, or as its heading if that is wider."""
    widths = [max(_text_width(_block_heading(b)) + MIN_GAP, _padded_width(b, wrap_at)) for b in _blocks(columns)]
    return sum(widths) - MIN_GAP


def _padded_width(columns: list[Column], wrap_at: float = inf) -> float:
    return sum(column.width(wrap_at) + MIN_GAP for column in columns)


def _text_width(lines: list[str]) -> float:
    """The width of the widest line."""
    return max((sum(map(_character_width, line)) for line in lines), default=0)


def _character_width(character: str) -> float:
    if character in " .,:'()-fijlrt":
        return NARROW
    return WIDE if character.isupper() or character in "mw%±+" else AVERAGE


def escape(text: str) -> str:
    """One line of ASCII that pdflatex prints as `text`. A character that it cannot print shows as [U+4E2D]."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    text = re.sub(rf"""{WORD_START}['"](?=\S)""", lambda quote: "‘" if quote[0] == "'" else "“", text)
    text = re.sub(rf"{WORD_START}-(?=\d)", "\N{MINUS SIGN}", text)
    text = "".join(map(_escape_character, text))
    # Empty braces keep -- from becoming a dash, and a first [ or * from being read as an option of the \\ before it.
    return re.sub(r"^(?=[\[*])|(?<=([-,']))(?=\1)", "{}", text)


def _escape_character(character: str) -> str:
    if " " <= character <= "~":
        return SPECIAL.get(character, character)
    latex = unicode_to_latex(character, unknown_char_policy="ignore", unknown_char_warning=False)
    # pylatexenc's commands for Cyrillic and the mathematical alphabets need fonts that a paper seldom loads.
    is_rare = unicodedata.name(character, "").startswith(("CYRILLIC", "MATHEMATICAL", "COMBINING"))
    return latex if latex and latex.isprintable() and not is_rare else f"[U+{ord(character):04X}]"
