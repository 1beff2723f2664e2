"""The majority vote of several runs. It reads their stored predictions, and so needs none of their weights."""

from collections.abc import Sequence
from statistics import mode
from typing import NoReturn

import torch
from torch import Tensor

from etre_core.data.shares import corpus_for
from etre_core.errors import InputError
from etre_core.experiments.readings import check_reading
from etre_core.experiments.records import evaluate
from etre_core.experiments.results import Result
from etre_core.experiments.store import Record, Store
from etre_core.settings import Settings
from etre_core.support.files import digest
from etre_core.support.provenance import provenance

__all__: list[str] = []


def ensemble(members: Sequence[Result], store: Store, *, may_score: bool) -> Result | None:
    records = [member.record for member in sorted(members, key=lambda member: (-member.f1("dev"), member.name))]
    if len(records) < 2 or len({(r["data"]["fingerprints"][0], *r["confusions"]["dev"]) for r in records}) > 1:
        raise InputError("ensemble: it needs two or more runs with the same corpus and the same dev documents")
    name = f"{records[0]['run'].partition('-')[0]}-ensemble-{digest([record['run'] for record in records])}"
    if may_score and not store.read(name):
        store.write(_vote(name, records))
    record = store.read(name)
    return Result(record, _no_model) if record else None


def _vote(name: str, records: Sequence[Record]) -> Record:
    """A tie goes to the earliest record, which is the best on dev."""
    best, corpus = records[0], corpus_for(Settings(**records[0]["settings"]))
    check_reading(best["run"], best["settings"], best["data"]["fingerprints"])
    if older := [record["run"] for record in records if "dev_predictions" not in record]:
        raise InputError(f"ensemble: the record of {older[0]} has no dev predictions; delete it to train the run again")

    def predictions(split: str) -> Tensor:
        votes = zip(*(record[f"{split}_predictions"] for record in records), strict=True)
        return torch.tensor([corpus.labels.index(mode(labels)) for labels in votes])

    return best | {
        "run": name,
        "settings": best["settings"] | {"method": "own"},
        "custom": {"name": "ensemble", "members": [record["run"] for record in records]},
        **{"parent": None, "curve": [], "details": {}},
        "seconds": round(sum(record["seconds"] for record in records), 1),
        **evaluate(corpus, predictions),
        **provenance(),
    }


def _no_model() -> NoReturn:
    raise InputError("an ensemble has no model of its own; ask its members for theirs")
