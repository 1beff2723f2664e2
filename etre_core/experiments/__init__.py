"""The machinery under the notebooks: their declared tables, the runs that fill them, and the store of those runs."""

from etre_core.experiments.comparisons import compare
from etre_core.experiments.contrasts import contrast, scored_counts
from etre_core.experiments.experiment import Experiment
from etre_core.experiments.results import Result
from etre_core.experiments.tables import ScoreTable, score_cells

__all__ = ["Experiment", "Result", "ScoreTable", "compare", "contrast", "score_cells", "scored_counts"]
