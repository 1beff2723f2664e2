"""`etre train`: one model by any method, with settings that suit two cores."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from etre_core.data.corpora import CORPORA, Corpus
from etre_core.data.documents import Document, Pair, pairs_of
from etre_core.data.shares import corpus_for, labelled_pairs, pool_candidates
from etre_core.encoders import encoder_depth
from etre_core.errors import InputError
from etre_core.hardware import describe
from etre_core.inference import predict
from etre_core.methods.baseline import baseline
from etre_core.methods.cert import cert
from etre_core.methods.encoder_k import checked_templates, compute_keys, encoder_k
from etre_core.methods.han import han
from etre_core.methods.mean_teacher import mean_teacher
from etre_core.methods.tempacl import contrasted_layers, tempacl
from etre_core.methods.uast import control, self_training, uast
from etre_core.metrics import confusion_matrix, score
from etre_core.prediction.predictor import Predictor, in_text_order
from etre_core.prediction.tagger import span_scores, train_tagger
from etre_core.prediction.texts import as_documents, read_texts
from etre_core.progress import say
from etre_core.provenance import provenance
from etre_core.settings import ANY_SHARES, Pool, Settings, validated
from etre_core.training import Task, Trained

__all__ = ["train_model"]

VERSION = 2  # of what this file chooses

# Notebook 09's affordable recipe where the method allows, and every layer free where it contrasts them.
COMMON = {"contexts": "wide", "frozen_words": True, "dropout": 0}
FAST = {"sentences": 4, "reuse_frozen": True, "lr": 1e-4}
CONTRASTIVE = {"lr": 5e-5, "key_epochs": 4, "key_steps": 40, "key_batch_size": 12, "key_lr": 5e-5}
LARGE = 8_000  # training pairs, from which two epochs do
STUDENTS = {"uast": uast, "self-training": self_training, "control": control, "mean-teacher": mean_teacher}


def train_model(
    source: str | Path,
    method: str = "baseline",
    texts: str | Path | Sequence[str | Document] | None = None,
    **changes: Any,
) -> Predictor:
    """Train on a built-in corpus or one's own. `texts` is unlabelled text, or its path. `changes` are settings."""
    given = changes | {"corpus": str(source), "method": method}
    asked = validated(given | ANY_SHARES, "settings")  # the shares are checked once the pool is known
    _check_method(asked, texts is not None)
    unlabelled = read_texts(texts) if isinstance(texts, str | Path) else texts
    corpus = corpus_for(asked)
    train, dev = (in_text_order(p, corpus.labels) for p in (labelled_pairs(corpus, asked), pairs_of(corpus.dev)))
    task, started = Task(corpus.labels, corpus.rule, train, dev), time.perf_counter()
    settings = validated(_recipe(asked, len(train)) | given | ({} if unlabelled is None else ANY_SHARES), "settings")
    counts = Counter(pair.label for pair in train)
    say(f"{len(train)} training pairs: " + ", ".join(f"{label} {counts[label]}" for label in corpus.labels))

    trained = _train(task, corpus, settings, unlabelled)
    say("  the event tagger")
    model, tagger = trained.model, train_tagger(trained.model, corpus.train, settings.seed)
    card = {
        "data": CORPORA[settings.corpus].title,
        "labels": list(corpus.labels),
        "rule": corpus.rule,
        "settings": {"method": method} | settings.relevant(),
        "scores": {"dev": _scores(trained, dev, task), "test": _scores(trained, pairs_of(corpus.test), task)},
        "event_scores": {"test": span_scores(tagger, model, corpus.test)},
        "curve": trained.curve,
        "seconds": round(time.perf_counter() - started, 1),
        "hardware": describe(model.device) | {"precision": model.precision},
    }
    return Predictor(model, tagger, card | provenance(recipe=VERSION))


def _check_method(asked: Settings, has_texts: bool) -> None:
    if asked.method == "encoder-k":
        raise InputError("method: encoder-k reads the label in its input, so it cannot predict; use tempacl")
    if asked.method == "own":
        raise InputError("method: own stands for a Python function, which only `experiment.run(fit=...)` takes")
    if has_texts and not asked.uses(Pool):
        raise InputError(
            f"--unlabelled: the method {asked.method} has no use for it; choose from {', '.join(STUDENTS)}"
        )
    if asked.uses(Pool) and not has_texts and asked.labelled == 1:
        raise InputError(f"method: {asked.method} needs text from --unlabelled, or a share such as --set labelled=0.3")


def _recipe(asked: Settings, pairs: int) -> dict[str, Any]:
    epochs = {"epochs": 2, "student_epochs": 1} if pairs >= LARGE else {"epochs": 4}
    if asked.method in ("tempacl", "cert"):
        return COMMON | epochs | CONTRASTIVE
    # A small corpus needs smaller batches, to get enough steps.
    sizes = {
        "frozen_layers": encoder_depth(asked.encoder, asked.max_layers) * 2 // 3,
        "batch_size": min(48, max(8, pairs // 50)),
    }
    return COMMON | epochs | FAST | sizes


def _train(task: Task, corpus: Corpus, settings: Settings, unlabelled: Sequence[str | Document] | None) -> Trained:
    if settings.method == "cert":
        return cert(task, settings)
    if settings.method == "tempacl":
        checked_templates(settings.templates, task.labels)
        contrasted_layers(settings.layers, encoder_depth(settings.encoder, settings.max_layers), settings.frozen_layers)
        return tempacl(compute_keys(encoder_k(task, settings).model, task, settings), task, settings)
    texts = _without_held_out(unlabelled, corpus) if unlabelled is not None else []
    pool = pool_candidates(corpus, settings).pool if settings.uses(Pool) and not texts else []
    teacher = baseline(task, settings)
    if settings.method == "baseline":
        return teacher
    if settings.method == "han":
        return han(teacher.model, task, settings)
    if texts:
        finder = Predictor(teacher.model, train_tagger(teacher.model, corpus.train, settings.seed), {})
        pool = [replace(pair, label=None) for pair in pairs_of(map(finder.with_pairs, texts))]
        say(f"  {len(pool)} unlabelled pairs in {len(texts)} documents")
    student = STUDENTS[settings.method](teacher.model, task, in_text_order(pool, task.labels), settings)
    say(f"  the teacher's dev F1 was {max(point['dev_f1'] for point in teacher.curve):.2f}")
    return student


def _without_held_out(texts: Sequence[str | Document], corpus: Corpus) -> list[Document]:
    held_out = {tuple(document.text.split()) for document in (*corpus.dev, *corpus.test)}
    kept = [d for d in as_documents(texts) if d.text.strip() and tuple(d.text.split()) not in held_out]
    if not kept:
        raise InputError("--unlabelled: it holds no text, apart from the corpus's dev and test documents")
    return kept


def _scores(trained: Trained, pairs: Sequence[Pair], task: Task) -> dict[str, float]:
    pairs, model = in_text_order(pairs, task.labels), trained.model
    predicted = trained.decode(pairs, predict(model, pairs))
    return score(confusion_matrix(model.targets(pairs), predicted, len(task.labels)), task.labels, task.rule)
