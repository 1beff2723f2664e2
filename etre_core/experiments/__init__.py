"""Grids of runs, the run store, and the tables and figures that the notebooks make from them."""

from etre_core.experiments.experiment import Experiment
from etre_core.experiments.results import Result
from etre_core.experiments.tables import ScoreTable

__all__ = ["Experiment", "Result", "ScoreTable"]
