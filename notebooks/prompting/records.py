"""A language model's labels for a corpus's test pairs: as a record, and as a file that `compare` reads."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from etre_core.data import Pair, pairs_of
from etre_core.data.shares import corpus_for
from etre_core.experiments import Experiment
from etre_core.experiments.language_models import LanguageModel
from etre_core.support.files import digest, encoder_identity, file_name, with_home, write_text
from etre_core.support.measuring import describe
from etre_core.support.progress import say
from prompting.local import Local, read_config, tune
from prompting.prompts import in_words, prompt, read_label
from prompting.remote import probe, remote_answers

VERSION = 1  # raise it when answers are made or read in another way. A changed prompt changes the name by itself.

Record = dict[str, Any]


def check(experiment: Experiment, about: LanguageModel) -> None:
    """If the model is going to be asked, find a wrong name, address or key now."""
    seed = experiment.plan["seeds"][0]
    wanted = [name for name in experiment.corpora if _may_ask(experiment, name)]
    if all(ask(experiment, about, name, seed, stored_only=True) for name in wanted):
        return
    if about.address:
        probe(about)
    else:
        read_config(about)


def _may_ask(experiment: Experiment, corpus_name: str) -> bool:
    return experiment.trains and experiment.tables.wants("language_models", corpus_name)


def ask(
    experiment: Experiment, about: LanguageModel, corpus_name: str, seed: int, *, stored_only: bool = False
) -> Record | None:
    """The stored record, or a new one if the experiment may train. Its `labels` have None for no readable answer.

    The seed matters only to a model with `tuning`.
    """
    settings = experiment.settings(corpus=corpus_name)
    corpus = corpus_for(settings)
    prompts = [prompt(pair, corpus.labels) for pair in pairs_of(corpus.test)]
    examples = []
    if about.tuning:
        pairs = pairs_of(corpus.train)
        pairs = random.Random(seed).sample(pairs, min(about.tuning.pairs or len(pairs), len(pairs)))
        examples = [(prompt(pair, corpus.labels), in_words(str(pair.label))) for pair in pairs]

    def measure() -> Record:
        say(f"{about.name} on {corpus_name}: {len(prompts)} prompts")
        started = time.perf_counter()
        record: Record = {"model": about.model_dump(), "corpus": corpus_name}
        if about.address:
            answers = remote_answers(about, prompts)
        else:
            local = Local(about, settings.device, settings.precision)
            if about.tuning:
                local.encode(prompts)  # refuses a prompt that is too long, before the training
                inputs, targets = zip(*examples, strict=True)
                record |= {"seed": seed, "losses": tune(local, inputs, targets, seed)}
            answers = local.answers(prompts)
            record["parameters"] = local.model.num_parameters()
            record["revision"] = getattr(local.config, "_commit_hash", None)
            record["hardware"] = describe(local.device) | {"precision": local.precision}
        labels = [read_label(answer, corpus.labels) for answer in answers]
        return record | {"labels": labels, "seconds": round(time.perf_counter() - started, 1)}

    identity: list[object]
    if about.address:
        identity = [about.name, about.address, about.request]
    else:
        identity = [encoder_identity(str(with_home(about.name)))]
    if about.tuning:
        identity += [about.tuning.model_dump(), about.batch_size, seed, examples]
    name = f"answers-{digest([VERSION, identity, prompts])}"
    may_ask = _may_ask(experiment, corpus_name) and not stored_only
    return experiment.store.study(name, measure if may_ask else None)


def predictions_file(experiment: Experiment, name: str, pairs: Sequence[Pair], labels: Sequence[str | None]) -> Path:
    """Write a file for `compare` and `etre score`. A pair without a label is left out."""
    rows = [(p.document.id, p.source.id, p.target.id, label) for p, label in zip(pairs, labels, strict=True) if label]
    path = experiment.folder / "predictions" / f"{file_name(name)}.jsonl"
    frame = pd.DataFrame(rows, columns=["document", "source", "target", "label"])
    write_text(path, frame.to_json(orient="records", lines=True))
    return path
