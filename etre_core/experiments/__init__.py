"""The machinery under the notebooks: their declared tables, the runs that fill them, and the store of those runs."""

from etre_core.experiments.experiment import Experiment
from etre_core.experiments.reports.comparisons import compare
from etre_core.experiments.reports.contrasts import contrast, scored_counts
from etre_core.experiments.reports.score_tables import ScoreTable, score_cells
from etre_core.experiments.results import Result

__all__ = ["Experiment", "Result", "ScoreTable", "compare", "contrast", "score_cells", "scored_counts"]
