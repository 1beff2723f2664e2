"""A table of text as a LaTeX float that fits a two-column paper."""

import re
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

COLUMN, PAGE, GAP = 219, 455, 7  # points: ACL's column and text widths, and the least space between a table's columns
_PACKAGES = "% Needs the packages array, booktabs and adjustbox; rarer characters also fontenc (T1), amsmath, amssymb."
_ASCII = {character: f"\\{character}" for character in "&%$#_{}"} | {
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedblright{}"},
}


@dataclass
class _Column:
    block: str
    heading: list[str]  # its lines
    cells: list[str]
    bold: set[int]

    def width(self, limit: float = float("inf")) -> float:
        """In points, with the cells wrapped at `limit` as far as their words allow."""
        words = [word for cell in self.cells for word in cell.split()]
        return max(_width(self.heading + words), min(limit, _width(self.cells)))

    def side(self) -> str:
        """Numbers line up at their points. "60.0 ± 0.9" goes left like text, which puts its mean above "59.0"."""
        if not all(re.fullmatch(r"[-+]?[\d.]+%?|", cell) for cell in self.cells):
            return "l"
        return "c" if len({re.sub(r"\d", "0", cell) for cell in self.cells if cell}) == 1 else "r"


def table(
    shown: pd.DataFrame, title: str, note: str, name: str, best: Collection[tuple[int, str]], blocks: Sequence[str]
) -> str:
    """The float, `table` or `table*`. The cells of `shown` are strings; see `save_table` for `best` and `blocks`."""
    columns: list[_Column] = []
    for key, cells in shown.items():
        block = max((b for b in blocks if columns and str(key).startswith(f"{b} ")), key=len, default="")
        heading = _lines(str(key).removeprefix(block), max([9, *map(len, cells)]))
        columns.append(_Column(block, heading, list(cells), {row for row, column in best if column == key}))
    parts = _split(columns) if columns else []
    width = max(map(_total, parts), default=0)
    kind, room = ("table", COLUMN) if width <= 1.04 * COLUMN else ("table*", PAGE)  # the estimate runs a little high
    gap = GAP + min(5, max(0, (0.9 * room - width) // max(1, len(columns))))  # spare room goes between the columns
    filled = [{row for c in part[1:] for row, cell in enumerate(c.cells) if cell} for part in parts]
    filled[:1] = [set(range(len(shown))).difference(*filled).union(*filled[:1])]  # a row empty everywhere shows once
    stretch = 0.92 if sum(map(len, filled)) > 50 else 1
    lines = [_PACKAGES, rf"\begin{{{kind}}}[tp]", r"\centering", rf"\caption{{{escape(title)}}}"]
    lines += [rf"\label{{tab:{re.sub(r'[^A-Za-z0-9_.-]+', '-', name)}}}"]
    lines += [rf"\small\setlength{{\tabcolsep}}{{{gap / 2}pt}}\renewcommand{{\arraystretch}}{{{stretch}}}"]
    for part, rows in zip(parts, filled, strict=False):
        limits = rf"max width=\linewidth, max totalheight={0.88 / len(parts):.2f}\textheight"
        lines += [rf"\smallskip\begin{{adjustbox}}{{{limits}}}", *_tabular(part, rows), r"\end{adjustbox}\par"]
    lines += [rf"\smallskip{{\footnotesize\raggedright {escape(note)}\par}}"] if note.strip() else []
    return "\n".join([*lines, rf"\end{{{kind}}}", ""])


def escape(text: str) -> str:
    """One line of ASCII that pdflatex prints as `text`. A character that it cannot print shows as [U+4E2D]."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    text = re.sub(r"""(?<![^\s(\[])['"](?=\S)""", lambda quote: "‘" if quote[0] == "'" else "“", text)
    text = re.sub(r"(?<![^\s(\[])-(?=\d)", "−", text)  # a minus sign
    # Empty braces keep -- from becoming a dash, and a first [ or * from being read as an option of the \\ before it.
    return re.sub(r"^(?=[\[*])|(?<=([-,']))(?=\1)", "{}", "".join(map(_character, text)))


def _character(character: str) -> str:
    if " " <= character <= "~":
        return _ASCII.get(character, character)
    # pylatexenc's commands for Cyrillic and the mathematical alphabets need fonts that a paper seldom loads.
    usable = not unicodedata.name(character, "").startswith(("CYRILLIC", "MATHEMATICAL", "COMBINING"))
    latex = unicode_to_latex(character, unknown_char_policy="ignore", unknown_char_warning=False) if usable else ""
    return latex if latex and latex.isprintable() else f"[U+{ord(character):04X}]"


def _width(lines: Sequence[str]) -> float:
    """An estimate of the widest line in 9-point Times, ACL's small type, from narrow, wide and other characters."""
    sizes = ([2.7 if c in " .,:'()-fijlrt" else 6.3 if c.isupper() or c in "mw%±+" else 4.5 for c in s] for s in lines)
    return max(map(sum, sizes), default=0)


def _lines(text: str, characters: int) -> list[str]:
    text = re.sub(r" (?=[^()]{1,9}\))", "\N{NO-BREAK SPACE}", text.strip())  # short brackets stay whole
    return textwrap.wrap(text, characters, break_long_words=False, break_on_hyphens=False)


def _blocks(columns: list[_Column]) -> list[tuple[list[str], list[_Column]]]:
    """Each run of columns under one block, with the lines of the block's heading."""
    runs = [list(run) for _, run in groupby(columns, lambda column: column.block)]
    return [(_lines(run[0].block, max(12, int(sum(c.width() + GAP for c in run) / 4.5))), run) for run in runs]


def _total(columns: list[_Column], limit: float = float("inf")) -> float:
    return sum(max(_width(top) + GAP, sum(c.width(limit) + GAP for c in run)) for top, run in _blocks(columns)) - GAP


def _split(columns: list[_Column]) -> list[list[_Column]]:
    """The fewest even parts of whole blocks that fit the page, each led by the first column."""
    runs, parts = [run for _, run in _blocks(columns[1:])], [columns]
    while len(parts) < len(runs) and max(map(_total, parts)) > PAGE:
        parts = [columns[:1] for _ in range(len(parts) + 1)]
        for place, run in enumerate(runs):
            parts[place * len(parts) // len(runs)] += run
    return parts


def _tabular(columns: list[_Column], rows: set[int]) -> list[str]:
    # Shrinking by a few percent reads better than wrapping, which can double a table's height.
    limits = [float("inf")] if _total(columns) < 1.1 * PAGE else range(PAGE, 60, -5)
    limit = next((limit for limit in limits if _total(columns, limit) <= PAGE), limits[-1])
    sides = [column.side() for column in columns]
    layout = "".join(
        rf">{{\raggedright\arraybackslash}}p{{{c.width(limit):.0f}pt}}" if c.width(limit) < c.width() else side
        for c, side in zip(columns, sides, strict=True)
    )
    lines, spans, rules, end = [rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}", r"\toprule"], [], "", 0
    for top, run in _blocks(columns):
        end += len(run)
        edge = "@{}" if end == len(columns) else ""
        spans += [rf"\multicolumn{{{len(run)}}}{{c{edge}}}{{{_stack(top, 'c')}}}"] if top else [""] * len(run)
        rules += rf"\cmidrule({'l' if edge else 'lr'}){{{end - len(run) + 1}-{end}}}" if top else ""
    lines += [_row(spans), rules] if rules else []
    lines += [_row([_stack(c.heading, side) for c, side in zip(columns, sides, strict=True)]), r"\midrule"]
    for row in sorted(rows):
        cells = [(escape(c.cells[row]), row in c.bold) for c in columns]
        lines.append(_row([rf"\textbf{{{cell}}}" if bold else cell for cell, bold in cells]))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _stack(lines: list[str], side: str) -> str:
    text = r"\\".join(map(escape, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
