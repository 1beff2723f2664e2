import re
import shutil
import subprocess

import pandas as pd
import pytest

from etre_core.experiments.reports.latex import escape
from etre_core.experiments.reports.output import save_table

SCORES = pd.DataFrame({"": ["ours", "theirs"], "A F1": [1.0, 2.0], "A 30% P": [3.0, 4.0], "A 30% R": [5.0, None]})
BLOCKS = ["A", "B", "C", "D"]
WIDE = pd.DataFrame(
    {"": ["everywhere", "early", "nowhere"]}
    | {f"{b} {metric}": ["60.0 ± 0.9", "59.0" if b == "A" else "", ""] for b in BLOCKS for metric in ("P", "R", "F1")}
)
LONG = pd.DataFrame({"relation": ["AFTER"], "template": ["the event of {e1} is after the event of {e2} " * 5]})


@pytest.fixture
def tex(tmp_path):
    def write(frame, title="Title", note="", name="t", **options):
        save_table(frame, frame, title, note, tmp_path / name, **options)
        return (tmp_path / f"{name}.tex").read_text(encoding="ascii")

    return write


def test_the_caption_is_the_title_and_the_note_follows_the_table(tex):
    text = tex(SCORES, note="A note.", name="uast_1 {é}x")
    assert "\\caption{Title}\n\\label{tab:uast_1-x}" in text
    assert text.index("A note.") > text.index(r"\end{tabular}")
    assert text.startswith("% Needs the packages array, booktabs and adjustbox")


def test_the_best_is_found_by_position_and_changes_only_the_latex(tex, tmp_path):
    frame = SCORES.set_axis([1, 0])
    tex(frame, name="plain")
    assert re.findall(r"\\textbf\{(.*?)\}", tex(frame, best="A F1", blocks=["A"])) == ["2.00"]
    for kind in ("csv", "md"):
        assert (tmp_path / f"t.{kind}").read_bytes() == (tmp_path / f"plain.{kind}").read_bytes()


def test_a_column_goes_under_the_longest_block_that_fits(tex):
    text = tex(SCORES, blocks=["A", "A 30%", "A 3"])
    assert r" & \multicolumn{1}{c}{A} & \multicolumn{2}{c@{}}{A 30\%} \\" in text
    assert "\\cmidrule(lr){2-2}\\cmidrule(l){3-4}\n & F1 & P & R \\\\" in text
    assert r"\begin{table}" in text and "{@{}lccc@{}}" in text


def test_a_wide_table_breaks_between_blocks_and_loses_no_row(tex):
    text = tex(WIDE, blocks=BLOCKS)
    parts = text.split(r"\toprule")[1:]
    assert text.count(r"\begin{table*}") == 1
    assert [re.findall(r"\}\{([A-D])\}", part) for part in parts] == [["A", "B"], ["C", "D"]]
    assert [re.findall(r"(?m)^(\w+) &", part) for part in parts] == [list(WIDE[""]), ["everywhere"]]


def test_long_text_wraps_and_a_long_heading_stacks(tex):
    assert 350 < int(re.search(r"p\{(\d+)pt\}", tex(LONG))[1]) < 455
    assert r"padded\\tokens an\\epoch" in tex(pd.DataFrame({"padded tokens an epoch": [1]}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("β ± é", r"\ensuremath{\beta} \ensuremath{\pm} \'e"),
        ("e\u0301", r"\'e"),
        ("a中я\x00", "a[U+4E2D][U+044F][U+0000]"),
        ("[1]", "{}[1]"),
        ("*", "{}*"),
        ("--set a---b", "-{}-set a-{}-{}-b"),
        ("-1.5 to 5e-06", r"\ensuremath{-}1.5 to 5e-06"),
        ("K's 'paper'", r"K's {\textquoteleft}paper'"),
        ("one\n\ntwo", "one two"),
        (r"\b{}", r"\textbackslash{}b\{\}"),
    ],
)
def test_text_stays_text(text, expected):
    assert escape(text) == expected


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_awkward_tables_compile_and_stay_inside_the_page(tex, tmp_path):
    odd = '[β] τ ± ⊕ é “a” ‘b’ "c" `d` 中 я \\e {f} 50% #1 a_b ~^ <|> -- $&\n\n*g'
    tables = [
        tex(pd.DataFrame({"[a heading *that [stacks": ["[x]", "*y", odd]}), odd, odd, "{a} #%"),
        tex(WIDE, blocks=BLOCKS, best=["A P"], name="wide"),
        tex(LONG, name="long"),
        tex(pd.DataFrame({0: range(90)}), name="tall"),
        tex(SCORES[:0], name="no_rows"),
        tex(pd.DataFrame(), name="nothing"),
    ]
    start = r"\documentclass[twocolumn]{article}\usepackage{array,booktabs,adjustbox}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([start, "Text.", *tables, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0 and not re.search("Overfull|too large", done.stdout), done.stdout


def test_numbers_of_unequal_length_go_right_and_a_mean_with_its_spread_left(tex):
    assert "{@{}rl@{}}" in tex(pd.DataFrame({"gain": [-1.0, 12.0], "F1": ["60.0 ± 0.9", "59.0"]}))
