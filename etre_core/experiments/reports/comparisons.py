"""Set systems side by side: each one's mean and spread, and its gap to the first, with an interval and a p-value."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from etre_core.data.corpora.catalog import CORPORA, documents_to_score
from etre_core.data.documents import Document
from etre_core.data.formats.scoring import answers_to, rule_of
from etre_core.errors import InputError
from etre_core.experiments.results import Result, checked_split, corpus_of, system_of
from etre_core.intervals import Spread, gap, spread
from etre_core.metrics import score
from etre_core.support.files import with_home
from etre_core.support.progress import say

__all__ = ["compare"]

Source = Result | str | Path
Counts = Counter[tuple[str, str, str]]  # by document, gold label and predicted label
NO_LUCK = Spread(0, 1)


def compare(
    systems: Mapping[str, Source | Iterable[Source] | pd.DataFrame],
    split: str = "test",
    *,
    gold: str | Path | None = None,
    rule: str | None = None,
    missing: str = "refuse",
) -> pd.DataFrame:
    """A line for each system, which is a result or a file of predictions, or one of those for each seed.

    Files are scored as by `etre score`, with its `missing`, against `gold` or else the first result's documents.
    """
    if not isinstance(systems, Mapping) or not systems:
        raise InputError('compare: give each system a name, as in {"Baseline": results, "Mine": "mine.csv"}')
    if missing not in ("refuse", "wrong"):
        raise InputError(f"compare: missing: should be refuse or wrong, got {missing!r}")
    runs = {name: _listed(name, given) for name, given in systems.items()}
    results = [run for own in runs.values() for run in own if isinstance(run, Result)]
    known: dict[str, Any] = results[0].record["settings"] if results else {"corpus": None, "matres_split": "tempacl"}
    if not (corpus := str(with_home(gold)) if gold else known["corpus"]):
        raise InputError("compare: files of predictions need gold, a corpus's name or path")
    rule = rule or (results[0].record["rule"] if results else rule_of(corpus))
    truth: Sequence[Document] = ()
    if gold:  # a path without splits is scored whole
        truth = documents_to_score(corpus, None if split == "test" else split, known["matres_split"])
    elif len(results) < sum(map(len, runs.values())):  # results alone need no corpus
        truth = corpus_of(results[0].record).splits[checked_split(split)]
    counts = {name: [_counts(run, split, truth, corpus, missing) for run in own] for name, own in runs.items()}
    first = next(iter(counts))
    for name in (name for name, own in counts.items() if any(_gold(run) != _gold(counts[first][0]) for run in own)):
        raise InputError(f"compare: the runs of {name!r} and {first!r} are not all scored on the same pairs")

    documents = sorted({document for document, _, _ in counts[first][0]})
    labels = sorted({label for own in counts.values() for run in own for key in run for label in key[1:]})
    matrices = {
        name: torch.tensor([[[[run[d, g, p] for p in labels] for g in labels] for d in documents] for run in own])
        for name, own in counts.items()
    }
    scores = {name: pd.Series([score(m.sum(dim=0), labels, rule)["f1"] for m in own]) for name, own in matrices.items()}
    lines = []
    for name, f1 in scores.items():
        shown = f"{f1.mean():.1f}" + f" ± {f1.std():.1f}" * (len(f1) > 1)
        line: dict[str, Any] = {"system": name, "seeds": len(f1), "F1": shown, "mean": f1.mean(), "sd": f1.std()}
        if name != first:
            both = matrices[name], matrices[first]
            lent = spread(both, labels, rule)  # a system with one seed is taken to vary as the other does
            found = gap(*both, labels, rule, spreads=(lent or NO_LUCK, lent or NO_LUCK))
            line |= {"gap": found.points, "low": found.low, "high": found.high, "p": found.p}
            line["covers"] = "documents and seeds" if lent else "documents alone"
        lines.append(line)
    frame = pd.DataFrame(lines, columns=["system", "seeds", "F1", "mean", "sd", "gap", "low", "high", "p", "covers"])
    encoders = ", ".join(dict.fromkeys(result.record["settings"]["encoder"] for result in results))
    title = CORPORA[corpus].title if corpus in CORPORA else Path(corpus).name
    frame.attrs["note"] = (
        f"{split.capitalize()} F1 in percent, mean ± sd over the seeds, with the rule {rule} on {title}"
        + f" and the encoder {encoders}" * bool(encoders)
        + f". A gap is to {first}, with a 95% interval; its p is two-sided, and not corrected for other gaps."
        + " Between single runs it leaves out the luck of the seed." * ("documents alone" in set(frame["covers"]))
    )
    return frame


def _listed(name: str, given: Any) -> list[Source]:
    given = given["result"] if isinstance(given, pd.DataFrame) and "result" in given else given
    runs = list(given) if isinstance(given, Iterable) and not isinstance(given, str | pd.DataFrame) else [given]
    if not runs or not all(isinstance(run, Result | str | Path) for run in runs):
        raise InputError(f"compare: {name!r} needs results or files, and all its runs must have been trained")
    if len({system_of(run.record) for run in runs if isinstance(run, Result)}) > 1:
        raise InputError(f"compare: the runs of {name!r} differ in more than their seeds; name each system apart")
    if len({run.name if isinstance(run, Result) else with_home(run).resolve() for run in runs}) < len(runs):
        raise InputError(f"compare: {name!r} lists a run twice, which would pass for another seed")
    return runs


def _counts(run: Source, split: str, truth: Sequence[Document], corpus: str, missing: str) -> Counts:
    if isinstance(run, Result):
        labels, matrices = run.record["labels"], run.confusions(split)
        documents = list(run.record["confusions"][split])
        places = matrices.nonzero().tolist()
        return Counter({(documents[d], labels[g], labels[p]): int(matrices[d, g, p]) for d, g, p in places})
    gold, said, remarks = answers_to(truth, corpus, with_home(run), lenient=missing == "wrong", flag='missing="wrong"')
    for note in remarks["notes"]:
        say(f"{run}: {note}")
    return Counter((key[0], label, answer) for (key, label), answer in zip(gold.items(), said, strict=True))


def _gold(counts: Counts) -> Counter[tuple[str, str]]:
    return Counter(key[:2] for key in counts.elements())
