"""A finished run as a notebook sees it, and the majority vote of several."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

import pandas as pd
import torch
from torch import Tensor

from etre_core.data import Corpus, Pair, pairs_of
from etre_core.data.contexts import context
from etre_core.data.shares import corpus_for, pool_for
from etre_core.encoders.cards import files_read
from etre_core.errors import InputError
from etre_core.experiments.execution import Held, model_at_hand, model_of
from etre_core.experiments.runs import Run, check_reading
from etre_core.experiments.store import DEFAULTS, Record, Store
from etre_core.inference import predict
from etre_core.methods.registry import OWN, method_named
from etre_core.models import RelationModel
from etre_core.prediction import Predictor, save_model
from etre_core.prediction.evaluation import scored
from etre_core.prediction.recipe import as_predictor
from etre_core.prediction.saved import check_destination
from etre_core.settings import Settings
from etre_core.support.files import digest, with_home
from etre_core.support.provenance import provenance
from etre_core.training import Trained

__all__ = ["Result"]


@dataclass(frozen=True, repr=False)
class Result:
    record: Record  # as in `runs/<name>.json`
    _run: Run | None = None  # an ensemble has none
    _held: Held | None = None  # the weights of a run that is not stored

    @property
    def name(self) -> str:
        return self.record["run"]

    @property
    def curve(self) -> pd.DataFrame:
        """A line per epoch."""
        return pd.DataFrame(self.record["curve"])

    def f1(self, split: str = "test") -> float:
        return self.record["scores"][checked_split(split)]["f1"]

    def confusions(self, split: str = "test") -> Tensor:
        """Counts for each document, as `intervals.gap` takes them: (D, C, C)."""
        return torch.tensor(list(self.record["confusions"][checked_split(split)].values()))

    def confusion(self, split: str = "test") -> pd.DataFrame:
        """Counts, with gold down the rows."""
        counts = self.confusions(split).sum(dim=0).numpy()
        labels = self.record["labels"]
        return pd.DataFrame(counts, pd.Index(labels, name="gold"), pd.Index(labels, name="predicted"))

    def predictions(self, split: str = "test") -> pd.DataFrame:
        """A line per pair. It needs the corpus as the run read it, and holds its gold labels."""
        lines = [(p.document.id, p.source.id, p.target.id, p.distance, p.label) for p in self._pairs(split)]
        frame = pd.DataFrame(lines, columns=["document", "source", "target", "distance", "gold"])
        return frame.assign(predicted=_stored_predictions(self.record, split))

    def errors(self, split: str = "dev", *, with_right: bool = False) -> pd.DataFrame:
        """The wrong `predictions`, with the events' words and their sentences.

        `probability` is that of the predicted label. It is NaN unless the weights that were scored are at hand.
        """
        frame, pairs = self.predictions(split), self._pairs(split)
        frame["source_words"], frame["target_words"] = zip(*(pair.mentions for pair in pairs), strict=True)
        frame = frame.assign(context=[context(pair)[0] for pair in pairs], probability=float("nan"))
        if self._run and (model := model_at_hand(self._run, self._held, self.record["scores"])):
            chosen = [model.labels.index(label) for label in frame["predicted"]]
            frame["probability"] = predict(model, pairs)[range(len(pairs)), chosen].numpy()
        return frame if with_right else frame[frame["gold"] != frame["predicted"]]

    def model(self) -> RelationModel:
        """The trained model. If its weights are not at hand, the run is trained again and they are kept."""
        if not self._run:
            raise InputError("an ensemble has no model of its own; ask its members for theirs")
        return model_of(self._run, self._held)

    def save(self, folder: str | Path) -> Predictor:
        """Give the model an event tagger, and save both for `etre predict`."""
        settings = Settings(**self.record["settings"])
        check_destination(with_home(folder), files_read(settings))
        model = self.model()
        pool = pool_for(settings) if method_named(settings.method).pool else []
        built = model.settings.replace(method=settings.method)  # a user's `fit` may have changed them
        trained = Trained(model, self.record["curve"])
        predictor = as_predictor(trained, built, corpus_of(self.record), pool, self.record["seconds"], run=self.name)
        save_model(predictor, folder)
        return predictor

    def _pairs(self, split: str) -> list[Pair]:
        return pairs_of(corpus_of(self.record).splits[checked_split(split)])

    def __repr__(self) -> str:
        return f"{self.name}: dev F1 {self.f1('dev'):.2f}, test F1 {self.f1():.2f} (rule: {self.record['rule']})"


def system_of(record: Record) -> str:
    """The same for runs that differ in their seeds alone."""
    return digest([DEFAULTS | record["settings"] | {"seed": None, "split_seed": None}, record.get("custom")])


def ensemble(members: Sequence[Result], store: Store, *, may_score: bool) -> Result | None:
    """It reads the members' stored predictions, and so needs none of their weights."""
    records = [member.record for member in sorted(members, key=lambda member: (-member.f1("dev"), member.name))]
    dev_sets = {(record["data"]["fingerprints"][0], *record["confusions"]["dev"]) for record in records}
    if len(records) < 2 or len(dev_sets) > 1:
        raise InputError("ensemble: it needs two or more runs with the same corpus and the same dev documents")
    best, names = records[0], [record["run"] for record in records]
    name = f"{best['run'].partition('-')[0]}-ensemble-{digest(names)}"

    def vote(split: str) -> Tensor:  # a tie goes to the earliest, which is the best on dev
        votes = zip(*(_stored_predictions(record, split) for record in records), strict=True)
        return torch.tensor([best["labels"].index(mode(labels)) for labels in votes])

    if may_score and not store.read(name):
        own = {
            "run": name,
            "settings": best["settings"] | {"method": OWN},
            "custom": {"name": "ensemble", "members": names},
            "parent": None,
            "curve": [],
            "details": {},
            "seconds": round(sum(record["seconds"] for record in records), 1),
        }
        store.write(best | own | scored(corpus_of(best), vote) | provenance())
    return Result(record) if (record := store.read(name)) else None


def checked_split(split: str) -> str:
    if split not in ("dev", "test"):
        raise InputError(f"split: should be dev or test, got {split!r}")
    return split


def corpus_of(record: Record) -> Corpus:
    check_reading(record["run"], record["settings"], record["data"]["fingerprints"])
    return corpus_for(Settings(**record["settings"]))


def _stored_predictions(record: Record, split: str) -> list[str]:
    if not record["test_predictions"]:
        raise InputError(f"the record of {record['run']} keeps counts and no predictions, as its table chose")
    if f"{split}_predictions" not in record:
        raise InputError(f"the record of {record['run']} has no dev predictions; delete it to train the run again")
    return record[f"{split}_predictions"]
