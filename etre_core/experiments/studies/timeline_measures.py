"""Run a model over the corpora of notebook 10, and count what its timelines get right."""

import json
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from etre_core import data
from etre_core.data import Document
from etre_core.experiments.store import Record
from etre_core.experiments.studies import timeline_scores as scores
from etre_core.prediction import Predictor
from etre_core.prediction.timelines.confidence import doubts
from etre_core.prediction.timelines.days import day_of_writing
from etre_core.prediction.timelines.ordering import Floats
from etre_core.prediction.timelines.table import Line, analyse, tables
from etre_core.support.progress import say

CASES = Path(__file__).with_name("hard_cases")
SYNTHETIC = {"stories": data.read_stories, "sketches": data.read_sketches}
REAL = {
    "OmniTemp": data.read_omnitemp,
    "TDG": data.read_tdg,
    "MACCROBAT": data.read_maccrobat,
    "CaTeRS": data.read_caters,
    "TimeBank": data.read_timebank,
    "WikiWars": data.read_wikiwars,
}
# The corpora that each table scores.
ORDERS = ("OmniTemp", "TDG", "MACCROBAT", "CaTeRS", *SYNTHETIC)
PLACES = ("OmniTemp", "MACCROBAT", "CaTeRS", *SYNTHETIC)  # TDG orders too few of an event's pairs
DATES, DAYS = ("WikiWars", "TimeBank"), ("TDG", "TimeBank")

Example = tuple[Floats, bool]  # an event's doubts, and whether it is in its place


def measure_scores(predictor: Predictor, real: bool) -> Record:
    """Each table has a row for each corpus and split. Unless `real`, only the synthetic dev documents are read."""
    readers, splits = (REAL | SYNTHETIC, ["dev", "test"]) if real else (SYNTHETIC, ["dev"])
    record: Record = {table: [] for table in ("orders", "places", "dates", "times", "days", "cases")}
    examples = defaultdict[str, list[Example]](list)
    for corpus, read in readers.items():
        for split in splits:
            say(f"timelines of the {split} documents of {corpus}")
            totals = defaultdict[str, Counter[str]](Counter)
            for document in read()[split]:
                # The model is given the document's events, if it has any, but not their relations.
                reading = predictor.reading(document.model_copy(update={"relations": ()}))
                analysis = analyse(reading.document, day_of_writing(document, None), reading)
                found = tables(reading.document, analysis)
                for table, counts in _counts(corpus, document, found["events"], found["times"]).items():
                    totals[table].update(counts, documents=1)
                if split == "dev" and corpus in PLACES:
                    in_place = scores.in_place(document, found["events"])
                    for mention, own in zip(analysis.mentions, doubts(analysis.placing), strict=True):
                        if mention.event.id in in_place:
                            examples[corpus].append((own, in_place[mention.event.id]))
            for table, counts in totals.items():
                record[table].append({"corpus": corpus, "split": split, **counts})
    if real:
        record["cases"] = [{"split": split, **case_counts(predictor, split)} for split in splits]
    return record | {"calibration": calibration(list(examples.values())), "settings": predictor.card["settings"]}


def _counts(corpus: str, document: Document, lines: list[Line], times: list[Line]) -> dict[str, Counter[str]]:
    """One document's counts, for each table that scores its corpus."""
    counts = {}
    if corpus in ORDERS:
        counts["orders"] = scores.order_counts(document, lines)
    if corpus in PLACES:
        counts["places"] = scores.place_counts(document, lines)
    if corpus in DATES:
        counts["dates"] = scores.date_counts(document, times)
        counts["times"] = scores.span_counts(document, times)
    if corpus in DAYS:
        counts["days"] = scores.day_counts(document, lines, times)
    return counts


def calibration(corpora: list[list[Example]]) -> list[float]:
    """Fit the slopes and the intercept for `confidence.WEIGHTS`. Each corpus weighs the same."""
    features, marks = zip(*chain(*corpora), strict=True)
    weights = [len(marks) / len(corpora) / len(examples) for examples in corpora for _ in examples]
    fitted = LogisticRegression().fit(np.stack(features), marks, sample_weight=weights)
    return [round(float(weight), 2) for weight in (*fitted.coef_[0], *fitted.intercept_)]


def read_cases(split: str) -> list[dict[str, Any]]:
    """Short texts with a trap each. A language model wrote them, with their right `dates`, `order` or `kinds`."""
    return [json.loads(line) for line in (CASES / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()]


def case_counts(predictor: Predictor, split: str) -> Counter[str]:
    cases = read_cases(split)
    counts = Counter(cases=len(cases), right=0, incomplete=0, wrong=0)
    for case in cases:
        lines = predictor.timeline(case["text"], date=case.get("date")).events.to_dict("records")
        by_word = {case["text"][line["start"] : line["end"]]: line for line in lines}
        counts[scores.case_mark(case, by_word)] += 1
    return counts
