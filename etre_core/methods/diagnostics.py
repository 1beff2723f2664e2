"""What a record says of a finished run, beside its scores. It may read the pool's hidden labels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from etre_core.data import Corpus, Pair, pairs_of
from etre_core.data.contexts import context
from etre_core.data.shares import labelled_pairs
from etre_core.geometry import sample_by_label, summarise, without_points
from etre_core.inference import representations
from etre_core.methods.han import count_triangles
from etre_core.models import RelationModel
from etre_core.samplers import SAMPLERS, easy_probabilities, weighting
from etre_core.settings import Settings
from etre_core.uncertainty import estimate, expectation


def query_geometry(model: RelationModel, corpus: Corpus, settings: Settings) -> dict[str, Any]:
    """How the test pairs lie in the last layer, and whether a sample of the training pairs clusters there."""
    test, train = pairs_of(corpus.test), labelled_pairs(corpus, settings)
    train = [train[place] for place in sample_by_label(model.targets(train), 30).tolist()]

    def geometry(pairs: Sequence[Pair]) -> dict[str, Any]:
        return summarise(representations(model, model.rows(pairs), [model.depth]), model.targets(pairs))

    return {"test_geometry": geometry(test), "train_geometry": without_points(geometry(train))}


def base_geometry(model: RelationModel, corpus: Corpus, settings: Settings) -> dict[str, Any]:
    """The same for the baseline that TempACL is compared with."""
    return query_geometry(model, corpus, settings) if settings.head == "mean" else {}


def all_triangles(_model: RelationModel, corpus: Corpus, _settings: Settings) -> dict[str, Any]:
    return {"triangles_with_all_labels": count_triangles(pairs_of(corpus.train))}


def shares_context(pool: Sequence[Pair], labelled: Sequence[Pair]) -> Tensor:
    """(N,): whether a labelled pair has the same one or two sentences."""
    seen = {context(pair)[0] for pair in labelled}
    return torch.tensor([context(pair)[0] in seen for pair in pool])


def diagnose(
    passes: Tensor, plain: Tensor, gold: Tensor, seen: Tensor, size: int, settings: Settings
) -> dict[str, Any]:
    """How right a teacher's pseudo-labels are: by uncertainty, by sampler and by weight, and how well calibrated.

    passes: (T, N, C). plain: (N, C), without dropout. gold, seen: (N,). `size` is the number of pairs to select.
    """
    pool, classes = estimate(passes), plain.shape[1]
    right, by_bald = pool.label == gold, pool.bald.argsort(stable=True)
    picks = {name: pick(pool, size, torch.Generator().manual_seed(settings.seed)) for name, pick in SAMPLERS.items()}
    picks |= {"lowest BALD": by_bald[:size], "whole pool": by_bald}
    contexts = {"all": by_bald, "seen": by_bald[seen[by_bald]], "unseen": by_bald[~seen[by_bald]]}
    return {
        "gold_counts": torch.bincount(gold, minlength=classes).tolist(),
        "bald_percentiles": _percentiles(pool.bald),
        "easy_percentiles": _percentiles(easy_probabilities(pool.bald) * len(gold)),  # 1 is uniform
        "accuracy_by_bald": [
            {"contexts": name, "pairs": len(part), "bald": _mean(pool.bald[part]), "accuracy": 100 * _mean(right[part])}
            for name, places in contexts.items()
            for part in places.tensor_split(10 if name == "all" else 5)
            if len(part)
        ],
        "samplers": [
            {
                "sampler": name,
                "pairs": len(places),
                "accuracy": 100 * _mean(right[places]),
                "label_counts": torch.bincount(pool.label[places], minlength=classes).tolist(),
            }
            for name, places in picks.items()
        ],
        "weight_percentiles": {
            outcome: _percentiles(weighting("uncertainty", floor=settings.variance_floor)(pool)[part])
            for outcome, part in (("right", right), ("wrong", ~right))
            if part.any()
        },
        "calibration": {"one pass": calibration(plain, gold), "MC dropout": calibration(expectation(passes), gold)},
    }


def calibration(probabilities: Tensor, gold: Tensor, bins: int = 10) -> dict[str, Any]:
    """Accuracy against confidence in bins of equal width, and the expected calibration error, all in percent."""
    confidence, predicted = probabilities.max(dim=1)
    bin_of, right = (confidence * bins).long().clamp_max(bins - 1), predicted == gold
    members = [bin_of == number for number in bin_of.unique()]
    filled = [
        {"pairs": int(part.sum()), "confidence": 100 * _mean(confidence[part]), "accuracy": 100 * _mean(right[part])}
        for part in members
    ]
    return {"bins": filled, "error": sum(b["pairs"] * abs(b["accuracy"] - b["confidence"]) for b in filled) / len(gold)}


def _mean(values: Tensor) -> float:
    return values.double().mean().item()


def _percentiles(values: Tensor) -> list[float]:
    """The 0th, 5th … 100th."""
    return [float(f"{value:.4g}") for value in values.double().quantile(torch.linspace(0, 1, 21).double()).tolist()]
