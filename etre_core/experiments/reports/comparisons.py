"""Set systems side by side: each one's mean and spread, and its gap to the first, with an interval and a p-value."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from etre_core.data import Document
from etre_core.data.corpora.catalog import CORPORA, documents_to_score
from etre_core.data.formats.scoring import answers_to, rule_of
from etre_core.errors import InputError
from etre_core.experiments.reports.contrasts import unpaired_gap
from etre_core.experiments.results import Result, checked_split, corpus_of, system_of
from etre_core.metrics import score
from etre_core.support.files import with_home
from etre_core.support.progress import say

__all__ = ["compare"]

Source = Result | str | Path
Counts = Counter[tuple[str, str, str]]  # by document, gold label and predicted label
COLUMNS = ["system", "seeds", "F1", "mean", "sd", "gap", "low", "high", "p", "covers"]


def compare(
    systems: Mapping[str, Source | Iterable[Source] | pd.DataFrame],
    split: str = "test",
    *,
    gold: str | Path | None = None,
    rule: str | None = None,
    missing: str = "refuse",
) -> pd.DataFrame:
    """A row for each system, which is a result or a file of predictions, or one of those for each seed.

    Files are scored as by `etre score`, with its `missing`, against `gold` or else the first result's documents.
    """
    if not isinstance(systems, Mapping) or not systems:
        raise InputError('compare: give each system a name, as in {"Baseline": results, "Mine": "mine.csv"}')
    if missing not in ("refuse", "wrong"):
        raise InputError(f"compare: missing: should be refuse or wrong, got {missing!r}")
    runs = {name: _runs_of(name, given) for name, given in systems.items()}
    all_runs = list(chain(*runs.values()))
    results = [run for run in all_runs if isinstance(run, Result)]
    if not results and not gold:
        raise InputError("compare: files of predictions need gold, a corpus's name or path")

    settings = results[0].record["settings"] if results else {"matres_split": "tempacl"}
    corpus = str(with_home(gold)) if gold else settings["corpus"]
    rule = rule or (results[0].record["rule"] if results else rule_of(corpus))
    documents: Sequence[Document] = ()
    if gold:  # a path without splits is scored whole
        documents = documents_to_score(corpus, None if split == "test" else split, settings["matres_split"])
    elif len(results) < len(all_runs):  # only files need the corpus
        documents = corpus_of(results[0].record).splits[checked_split(split)]
    counts = {name: [_counts(run, split, documents, corpus, missing) for run in own] for name, own in runs.items()}
    frame = _scores_and_gaps(counts, rule)

    title = CORPORA[corpus].title if corpus in CORPORA else Path(corpus).name
    note = f"{split.capitalize()} F1 in percent, mean ± sd over the seeds, with the rule {rule} on {title}"
    if results:
        encoders = dict.fromkeys(result.record["settings"]["encoder"] for result in results)
        note += f" and the encoder {', '.join(encoders)}"
    note += f". A gap is to {next(iter(runs))}, with a 95% interval; "
    note += "its p is two-sided, and not corrected for other gaps."
    if "documents alone" in set(frame["covers"]):
        note += " Between single runs it leaves out the luck of the seed."
    frame.attrs["note"] = note
    return frame


def _scores_and_gaps(counts: dict[str, list[Counts]], rule: str) -> pd.DataFrame:
    """The table of `compare`, from the counts of each system's runs."""
    first = next(iter(counts))
    keys = set().union(*chain(*counts.values()))
    documents = sorted({key[0] for key in keys})
    labels = sorted({label for key in keys for label in key[1:]})
    confusions, rows = {}, []
    for name, runs in counts.items():
        if any(_gold_counts(run) != _gold_counts(counts[first][0]) for run in runs):
            raise InputError(f"compare: the runs of {name!r} and {first!r} are not all scored on the same pairs")
        flat = torch.tensor([[run[key] for key in product(documents, labels, labels)] for run in runs])
        confusions[name] = flat.view(len(runs), len(documents), len(labels), len(labels))
        f1 = pd.Series([score(run.sum(dim=0), labels, rule)["f1"] for run in confusions[name]])
        shown = f"{f1.mean():.1f} ± {f1.std():.1f}" if len(runs) > 1 else f"{f1.mean():.1f}"
        row: dict[str, Any] = {"system": name, "seeds": len(runs), "F1": shown, "mean": f1.mean(), "sd": f1.std()}
        if name != first:
            found, covers_seeds = unpaired_gap(confusions[name], confusions[first], labels, rule)
            row |= {"gap": found.points, "low": found.low, "high": found.high, "p": found.p}
            row["covers"] = "documents and seeds" if covers_seeds else "documents alone"
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)


def _runs_of(name: str, given: Any) -> list[Source]:
    """One system's runs as a list, whether it was given as one run, as several, or as the table of a sweep."""
    if isinstance(given, pd.DataFrame) and "result" in given:
        given = given["result"]
    runs = list(given) if isinstance(given, Iterable) and not isinstance(given, str | pd.DataFrame) else [given]
    if not runs or not all(isinstance(run, Result | str | Path) for run in runs):
        raise InputError(f"compare: {name!r} needs results or files, and all its runs must have been trained")
    if len({system_of(run.record) for run in runs if isinstance(run, Result)}) > 1:
        raise InputError(f"compare: the runs of {name!r} differ in more than their seeds; name each system apart")
    if len({run.name if isinstance(run, Result) else with_home(run).resolve() for run in runs}) < len(runs):
        raise InputError(f"compare: {name!r} lists a run twice, which would pass for another seed")
    return runs


def _counts(run: Source, split: str, documents: Sequence[Document], corpus: str, missing: str) -> Counts:
    if isinstance(run, Result):
        labels, values = run.record["labels"], run.confusions(split).flatten().tolist()
        keys = product(run.record["confusions"][split], labels, labels)
        return Counter({key: int(count) for key, count in zip(keys, values, strict=True) if count})
    lenient = missing == "wrong"
    gold, answers, remarks = answers_to(documents, corpus, with_home(run), lenient=lenient, flag='missing="wrong"')
    for note in remarks["notes"]:
        say(f"{run}: {note}")
    return Counter((pair[0], label, answer) for (pair, label), answer in zip(gold.items(), answers, strict=True))


def _gold_counts(counts: Counts) -> Counter[tuple[str, str]]:
    """By document and gold label."""
    return Counter(key[:2] for key in counts.elements())
