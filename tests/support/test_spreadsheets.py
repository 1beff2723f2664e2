"""No CSV file that etre writes holds a formula."""

import csv
from pathlib import Path

import pandas as pd
import pytest

from etre_core.experiments import Experiment


def saved(frame):
    Experiment(profile="tiny").save_table("mine", frame, "Mine")
    with Path("results/tiny/tables/mine.csv").open(newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "text", ["=1+1", "+1+1", "-1+A2", "@SUM(A1)", " =1", "\t=1", "+ SUM(A1)", "+ A row", "-1 (=A1)"]
)
def test_a_formula_stays_text_in_a_cell_and_in_a_heading(project, text):
    frame = pd.DataFrame({text: [text], "kinds": pd.Categorical([text])})
    assert saved(frame) == [[f"'{text}", "kinds"], [f"'{text}"] * 2]


def test_a_line_break_starts_no_row(project):
    assert saved(pd.DataFrame({"text": ["a\r=1+1"]})) == [["text"], ["a\n=1+1"]]


def test_numbers_and_intervals_stay_as_programs_read_them(project):
    values = [-1.5, -2, "-1e-05", "+1.4 (-0.7 to +2.1)", "+0.4, -0.2"]
    frame = pd.DataFrame([values]).assign(whole=pd.array([None], dtype="Int64"))
    assert saved(frame)[1] == [*map(str, values), ""]


def test_the_index_of_runs_holds_no_formula(project):
    Experiment(profile="tiny").run(loss=lambda logits, labels: logits.mean(), name="=1+1", version=1, labelled=0.1)
    assert list(pd.read_csv("results/tiny/runs.csv")["method"]) == ["'=1+1"]


def test_whole_numbers_beside_an_empty_cell_stay_whole(project):
    frame = pd.DataFrame({"mixed": pd.Series([1, None], dtype=object), "whole": pd.array([None, 2], dtype="Int64")})
    assert saved(frame) == [["mixed", "whole"], ["1", ""], ["", "2"]]
