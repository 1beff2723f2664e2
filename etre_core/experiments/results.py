"""A finished run, as a notebook sees it."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from etre_core.data.corpora import load_corpus
from etre_core.data.documents import pairs_of
from etre_core.experiments.readings import check_reading
from etre_core.experiments.store import Record
from etre_core.models import RelationModel

__all__ = ["Result"]


@dataclass(frozen=True, repr=False)
class Result:
    record: Record  # as in `runs/<name>.json`
    _load_model: Callable[[], RelationModel]

    @property
    def name(self) -> str:
        return self.record["run"]

    @property
    def curve(self) -> pd.DataFrame:
        """A line per epoch."""
        return pd.DataFrame(self.record["curve"])

    def f1(self, split: str = "test") -> float:
        return self.record["scores"][split]["f1"]

    def confusions(self, split: str = "test") -> Tensor:
        """Counts for each document, as `intervals.gap` takes them: (D, C, C)."""
        return torch.tensor(list(self.record["confusions"][split].values()))

    def confusion(self, split: str = "test") -> pd.DataFrame:
        """Counts, with gold down the rows."""
        counts = self.confusions(split).sum(dim=0).numpy()
        labels = self.record["labels"]
        return pd.DataFrame(counts, pd.Index(labels, name="gold"), pd.Index(labels, name="predicted"))

    def predictions(self) -> pd.DataFrame:
        """A line per test pair. It needs the corpus as the run read it, and holds its gold labels."""
        settings = self.record["settings"]
        check_reading(self.name, settings, self.record["data"]["fingerprints"])
        pairs = pairs_of(load_corpus(settings["corpus"], settings["matres_split"], settings["split_seed"]).test)
        lines = [(pair.document.id, pair.source.id, pair.target.id, pair.distance, pair.label) for pair in pairs]
        frame = pd.DataFrame(lines, columns=["document", "source", "target", "distance", "gold"])
        return frame.assign(predicted=self.record["test_predictions"])

    def model(self) -> RelationModel:
        """The trained model. If its weights are not in the cache, the run is trained again and they are kept."""
        return self._load_model()

    def __repr__(self) -> str:
        return f"{self.name}: dev F1 {self.f1('dev'):.2f}, test F1 {self.f1():.2f} (rule: {self.record['rule']})"
