"""Time what a user waits for: `etre train` from start to end, and its model on raw text."""

import tempfile
import time
from pathlib import Path
from typing import Any

from etre_core.data import load_corpus
from etre_core.encoders.lean import has_int8
from etre_core.experiments.batch.processes import in_new_process
from etre_core.experiments.studies.example_model import ExampleModel
from etre_core.prediction import evaluate, load_model, train_model
from etre_core.prediction.tagger import span_scores
from etre_core.support.measuring import peak_mb
from etre_core.support.progress import say


def time_commands(example: ExampleModel, corpus: str, hardware: dict[str, Any]) -> dict[str, Any]:
    """Time training in the machine's own precision and in fp32. On the example model's corpus, time prediction too."""
    precisions = list(dict.fromkeys([hardware["precision"], "fp32"]))
    trained, predicted = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for precision in precisions:
            say(f"benchmark: etre train {corpus}, in {precision}")
            changes = example.changes | {"device": example.device, "precision": precision}
            trained.append(in_new_process(_train, corpus, Path(scratch, precision), changes))
        if corpus == example.corpus:
            folder = Path(scratch, precisions[0])
            if has_int8() and hardware["device"] == "cpu":
                precisions.append("int8")
            for precision in precisions:
                say(f"benchmark: raw text, in {precision}")
                predicted.append(in_new_process(_predict, corpus, folder, example.device, precision))
            example.save(load_model(folder, device="cpu"))  # the GPU stays free for the next measurement
    return {"commands": trained, "raw_text": predicted}


def _train(corpus: str, out: Path, changes: dict[str, Any]) -> dict[str, Any]:
    started = time.perf_counter()
    predictor = train_model(corpus, out=out, **changes)
    return {
        "precision": changes["precision"],
        "seconds": time.perf_counter() - started,
        "seconds_in_epochs": sum(point["seconds"] for point in predictor.card["curve"]),
        "peak_mb": peak_mb(predictor.model.device),
        "dev_f1": predictor.card["scores"]["dev"]["f1"],
    }


def _predict(corpus: str, folder: Path, device: str, precision: str) -> dict[str, Any]:
    """On the dev documents: from their text alone for the time and the events, and with their pairs for the score."""
    predictor, documents = load_model(folder, device=device, precision=precision), load_corpus(corpus).dev
    texts = [document.text for document in documents]
    predictor.predict(texts[:1])  # warms up
    started = time.perf_counter()
    predictor.predict(texts)
    seconds = time.perf_counter() - started
    return {
        "precision": precision,
        "words_per_second": len(" ".join(texts).split()) / seconds,
        "peak_mb": peak_mb(predictor.model.device),
        "events_dev_f1": span_scores(predictor.tagger, predictor.model, documents)["f1"],
        "dev_f1": evaluate(predictor, corpus, split="dev")["f1"],
    }
