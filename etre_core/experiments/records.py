"""What a run leaves behind: enough to redraw its tables and figures without the corpus or the encoder."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from etre_core import training
from etre_core.data.corpora import Corpus
from etre_core.data.documents import pairs_of
from etre_core.experiments.runs import VERSIONS, Run
from etre_core.experiments.store import FORMAT, Record
from etre_core.geometry import summarise
from etre_core.inference import predict, representations
from etre_core.metrics import confusion_matrix, score
from etre_core.support.hardware import describe, peak_mb
from etre_core.support.provenance import provenance
from etre_core.training import Task, Trained

__all__: list[str] = []


def make_record(
    run: Run, corpus: Corpus, task: Task, trained: Trained, seconds: float, parent: Record | None
) -> Record:
    """Score a trained model. The test set is first looked at here, when every choice has been made."""
    settings, model, details = run.settings, trained.model, dict(trained.details)
    if settings.method == "tempacl" or (settings.method, settings.head) == ("baseline", "mean"):
        test = pairs_of(corpus.test)
        details["test_geometry"] = summarise(
            representations(model, model.rows(test), [model.depth]), model.targets(test)
        )

    def predictions(split: str) -> Tensor:
        pairs = pairs_of(corpus.splits[split])
        return trained.decode(pairs, predict(model, pairs))

    counts = Counter(pair.label for pair in task.train)
    return {
        "format": FORMAT,
        "run": run.name,
        "settings": {"method": settings.method, "corpus": settings.corpus, "matres_split": settings.matres_split}
        | settings.relevant(),
        "custom": run.custom and run.custom.identity(),
        "parent": parent,
        "data": {"fingerprints": run.data, "label_counts": [counts[label] for label in corpus.labels]},
        "labels": list(corpus.labels),
        "rule": corpus.rule,
        **evaluate(corpus, predictions),
        "curve": trained.curve,
        "details": details,
        "seconds": round(seconds, 1),
        "hardware": describe(model.device) | {"precision": model.precision, "process_peak_mb": peak_mb(model.device)},
        **provenance(
            method=VERSIONS[settings.method],
            training=training.VERSION,
            encoder_revision=getattr(model.encoder.config, "_commit_hash", None),
        ),
    }


def evaluate(corpus: Corpus, predictions: Callable[[str], Tensor]) -> dict[str, Any]:
    """A record's scores, confusions and predictions. `predictions` gives a split's (N,) class ids."""
    classes, scores, confusions, names = len(corpus.labels), {}, {}, {}
    for split in ("dev", "test"):
        documents = corpus.splits[split]
        pairs, sizes = pairs_of(documents), [len(document.relations) for document in documents]
        gold, predicted = torch.tensor([corpus.labels.index(pair.label) for pair in pairs]), predictions(split)
        matrices = [
            confusion_matrix(g, p, classes) for g, p in zip(gold.split(sizes), predicted.split(sizes), strict=True)
        ]
        scores[split] = score(torch.stack(matrices).sum(dim=0), corpus.labels, corpus.rule)
        confusions[split] = {document.id: matrix.tolist() for document, matrix in zip(documents, matrices, strict=True)}
        names[f"{split}_predictions"] = [corpus.labels[label] for label in predicted.tolist()]
    return {"scores": scores, "confusions": confusions, **names}
