"""Run a model over the corpora of notebook 10, and count what its timelines get right."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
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
from etre_core.prediction.timelines.table import Analysis, Line, analyse, tables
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
ORDERS = ("OmniTemp", "TDG", "MACCROBAT", "CaTeRS", *SYNTHETIC)
PLACES = ("OmniTemp", "MACCROBAT", "CaTeRS", *SYNTHETIC)  # TDG orders too few of an event's pairs
DATES, DAYS = ("WikiWars", "TimeBank"), ("TDG", "TimeBank")


def measure_scores(predictor: Predictor, real: bool) -> Record:
    """Each table has a line for each corpus and split. Unless `real`, only the synthetic dev documents are read."""
    record: dict[str, Any] = {table: [] for table in ("orders", "places", "dates", "times", "days", "cases")}
    examples: dict[str, list[tuple[Floats, bool]]] = {}
    for corpus, read in (REAL | SYNTHETIC if real else SYNTHETIC).items():
        for split in ("dev", "test") if real else ("dev",):
            say(f"timelines of the {split} documents of {corpus}")
            documents, totals = read()[split], {table: Counter[str]() for table in record}
            for document in documents:
                analysis, found = analysed(predictor, document)
                for table, counts in _counts(corpus, document, found).items():
                    totals[table].update(counts, documents=1)
                if split == "dev" and corpus in PLACES:
                    examples.setdefault(corpus, []).extend(place_examples(document, analysis, found["events"]))
            for table, counts in totals.items():
                record[table] += [{"corpus": corpus, "split": split, **counts}] if counts else []
    for split in ("dev", "test") if real else ():
        record["cases"].append({"split": split, **case_counts(predictor, read_cases(split))})
    return record | {"calibration": calibration(examples), "settings": predictor.card["settings"]}


def analysed(predictor: Predictor, document: Document) -> tuple[Analysis, dict[str, list[Line]]]:
    """With the document's own events, if it has any, and its day of writing."""
    reading = predictor.reading(document.model_copy(update={"relations": ()}))
    analysis = analyse(reading.document, day_of_writing(document, None), reading)
    return analysis, tables(reading.document, analysis)


def _counts(corpus: str, document: Document, found: Mapping[str, list[Line]]) -> dict[str, Counter[str]]:
    counts, lines, times = {}, found["events"], found["times"]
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


def place_examples(document: Document, analysis: Analysis, lines: list[Line]) -> list[tuple[Floats, bool]]:
    """Each labelled event's doubts, and whether it is in its place."""
    marks = scores.in_place(document, lines)
    events = (mention.event.id for mention in analysis.mentions)
    return [(own, marks[event]) for event, own in zip(events, doubts(analysis.placing), strict=True) if event in marks]


def calibration(examples: Mapping[str, Sequence[tuple[Floats, bool]]]) -> list[float]:
    """The slopes and the intercept for `confidence.WEIGHTS`. Each corpus counts the same."""
    features, marks = zip(*(example for own in examples.values() for example in own), strict=True)
    weights = np.concatenate([np.full(len(own), len(marks) / len(examples) / len(own)) for own in examples.values()])
    fitted = LogisticRegression().fit(np.stack(features), marks, sample_weight=weights)
    return [round(float(weight), 2) for weight in (*fitted.coef_[0], *fitted.intercept_)]


def read_cases(split: str) -> list[dict[str, Any]]:
    """Short texts with a trap each. A language model wrote them, with their right `dates`, `order` or `kinds`."""
    return [json.loads(line) for line in (CASES / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()]


def case_counts(predictor: Predictor, cases: Sequence[Mapping[str, Any]]) -> Counter[str]:
    counts = Counter(cases=len(cases), right=0, incomplete=0, wrong=0)
    for case in cases:
        lines = predictor.timeline(case["text"], date=case.get("date")).events.to_dict("records")
        counts[scores.case_mark(case, {case["text"][line["start"] : line["end"]]: line for line in lines})] += 1
    return counts
