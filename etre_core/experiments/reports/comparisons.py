"""Set systems side by side: each one's mean and spread, and its gap to the first, with an interval and a p-value."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from etre_core.awareness import awareness
from etre_core.data import Corpus, Document
from etre_core.data.corpora.catalog import CORPORA, documents_to_score
from etre_core.data.formats.graphs import NO_ANSWER, Answered, broken_share
from etre_core.data.formats.scoring import answers_to, rule_of
from etre_core.errors import InputError
from etre_core.experiments.reports.contrasts import unpaired_gap
from etre_core.experiments.results import Result, checked_split, corpus_of, system_of
from etre_core.metrics import f1_of, macro_f1
from etre_core.support.files import with_home
from etre_core.support.progress import say

__all__ = ["compare"]

Source = Result | str | Path
Counts = Counter[tuple[str, str, str]]  # by document, gold label and predicted label
Measure = Callable[[Tensor], Tensor]  # (..., C, C) counts give (...)
HEADINGS = {"f1": "F1", "macro_f1": "macro-F1", "awareness": "awareness", "transitivity": "broken triangles"}
OF_GRAPHS: dict[str, Measure] = {
    "awareness": lambda counts: awareness(counts)["f1"],
    "transitivity": lambda counts: broken_share(counts[..., 0, :]),
}


def compare(
    systems: Mapping[str, Source | Iterable[Source] | pd.DataFrame],
    split: str = "test",
    *,
    gold: Corpus | str | Path | None = None,
    rule: str | None = None,
    missing: str = "refuse",
    measure: str = "f1",
) -> pd.DataFrame:
    """A row for each system, which is a result or a file of predictions, or one of those for each seed.

    Files are scored as by `etre score`, with its `missing`, against `gold` or else the first result's documents.
    `measure` is f1, macro_f1, awareness, or transitivity, which is the share of the triangles that break it.
    """
    if not isinstance(systems, Mapping) or not systems:
        raise InputError('compare: give each system a name, as in {"Baseline": results, "Mine": "mine.csv"}')
    if missing not in ("refuse", "wrong"):
        raise InputError(f"compare: missing: should be refuse or wrong, got {missing!r}")
    if measure not in HEADINGS:
        raise InputError(f"compare: measure: should be one of {', '.join(HEADINGS)}, got {measure!r}")
    runs = {name: _runs_of(name, given) for name, given in systems.items()}
    all_runs = list(chain(*runs.values()))
    results = [run for run in all_runs if isinstance(run, Result)]
    if not results and not gold:
        raise InputError("compare: files of predictions need gold, a corpus's name or path")

    settings = results[0].record["settings"] if results else {"matres_split": "tempacl"}
    corpus = settings.get("corpus", "")
    documents: Sequence[Document] = ()
    if isinstance(gold, Corpus):
        corpus, documents = gold.name, gold.splits[checked_split(split)]
    elif gold:  # a path without splits is scored whole
        corpus = str(with_home(gold))
        documents = documents_to_score(corpus, None if split == "test" else split, settings["matres_split"])
    elif len(results) < len(all_runs):  # only files need the corpus
        documents = corpus_of(results[0].record).splits[checked_split(split)]
    corpus_rule = gold.rule if isinstance(gold, Corpus) else rule_of(corpus)
    rule = rule or (results[0].record["rule"] if results else corpus_rule)

    def read(run: Source) -> Any:
        """A record's counts suffice for the measures of pairs, which so need neither its corpus nor its predictions."""
        has_counts = isinstance(run, Result) and measure not in OF_GRAPHS
        return run if has_counts else _answered(run, split, documents, corpus, missing)

    answers = {name: list(map(read, own)) for name, own in runs.items()}
    counts = {name: [_counts(run, split) for run in own] for name, own in answers.items()}
    _check_same_pairs(counts)
    if measure in OF_GRAPHS:
        graphs = {name: torch.stack([_graph_counts(run, measure) for run in own]) for name, own in answers.items()}
        frame = _scores_and_gaps(graphs, ["", ""], OF_GRAPHS[measure], HEADINGS[measure])
    else:
        confusions, labels = _confusions(counts)
        of_pairs = f1_of if measure == "f1" else partial(macro_f1, unscored=[NO_ANSWER])
        frame = _scores_and_gaps(confusions, labels, partial(of_pairs, labels=labels, rule=rule), HEADINGS[measure])

    title = CORPORA[corpus].title if corpus in CORPORA else Path(corpus).name
    note = f"{split.capitalize()} {HEADINGS[measure]} in percent, mean ± sd over the seeds, "
    note += f"on {title}" if measure in OF_GRAPHS else f"with the rule {rule} on {title}"
    if results:
        encoders = dict.fromkeys(result.record["settings"]["encoder"] for result in results)
        note += f" {'with' if measure in OF_GRAPHS else 'and'} the encoder {', '.join(encoders)}"
    note += f". A gap is to {next(iter(runs))}, with a 95% interval; "
    note += "its p is two-sided, and not corrected for other gaps."
    if "documents alone" in set(frame["covers"]):
        note += " Between single runs it leaves out the luck of the seed."
    frame.attrs["note"] = note
    return frame


def _scores_and_gaps(counts: dict[str, Tensor], labels: Sequence[str], measure: Measure, heading: str) -> pd.DataFrame:
    """The table of `compare`, from each system's (runs, D, C, C) counts."""
    first, rows = next(iter(counts)), []
    for name, runs in counts.items():
        values = pd.Series(measure(runs.sum(dim=1)).tolist())
        shown = f"{values.mean():.1f} ± {values.std():.1f}" if len(runs) > 1 else f"{values.mean():.1f}"
        row = {"system": name, "seeds": len(runs), heading: shown, "mean": values.mean(), "sd": values.std()}
        if name != first:
            found, covers_seeds = unpaired_gap(runs, counts[first], labels, measure)
            row |= {"gap": found.points, "low": found.low, "high": found.high, "p": found.p}
            row["covers"] = "documents and seeds" if covers_seeds else "documents alone"
        rows.append(row)
    return pd.DataFrame(rows, columns=["system", "seeds", heading, "mean", "sd", "gap", "low", "high", "p", "covers"])


def _confusions(counts: dict[str, list[Counts]]) -> tuple[dict[str, Tensor], list[str]]:
    """Each system's (runs, D, C, C) counts, and their labels."""
    keys = set().union(*chain(*counts.values()))
    documents = sorted({key[0] for key in keys})
    labels = sorted({label for key in keys for label in key[1:]})
    confusions = {}
    for name, runs in counts.items():
        flat = torch.tensor([[run[key] for key in product(documents, labels, labels)] for run in runs])
        confusions[name] = flat.view(len(runs), len(documents), len(labels), len(labels))
    return confusions, labels


def _graph_counts(answered: Answered, measure: str) -> Tensor:
    """(D, 2, 2), so that an interval takes them like confusions. Those of the triangles stand twice."""
    return (
        answered.awareness_counts() if measure == "awareness" else answered.triangle_counts()[:, None].expand(-1, 2, 2)
    )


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


def _answered(run: Source, split: str, documents: Sequence[Document], corpus: str, missing: str) -> Answered:
    if isinstance(run, Result):
        pairs = run.predictions(split).set_index(["document", "source", "target"])
        return Answered(pairs["gold"].to_dict(), pairs["predicted"].to_dict())
    lenient = missing == "wrong"
    answered, remarks = answers_to(documents, corpus, with_home(run), lenient=lenient, flag='missing="wrong"')
    for note in remarks["notes"]:
        say(f"{run}: {note}")
    return answered


def _counts(run: Result | Answered, split: str) -> Counts:
    if isinstance(run, Answered):
        return Counter((pair[0], label, run.answers[pair]) for pair, label in run.gold.items())
    labels, values = run.record["labels"], run.confusions(split).flatten().tolist()
    keys = product(run.record["confusions"][split], labels, labels)
    return Counter({key: int(count) for key, count in zip(keys, values, strict=True) if count})


def _check_same_pairs(counts: dict[str, list[Counts]]) -> None:
    def by_gold_label(run: Counts) -> Counter[tuple[str, str]]:
        return Counter(key[:2] for key in run.elements())

    first = next(iter(counts))
    for name, runs in counts.items():
        if any(by_gold_label(run) != by_gold_label(counts[first][0]) for run in runs):
            raise InputError(f"compare: the runs of {name!r} and {first!r} are not all scored on the same pairs")
