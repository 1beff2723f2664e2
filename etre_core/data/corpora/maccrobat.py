"""MACCROBAT (Caufield et al.): 200 published clinical case reports, with a few links of order in each."""

from collections import Counter
from pathlib import Path

from etre_core.data.corpora.download import fetch_folder
from etre_core.data.documents import Document, Event, Relation
from etre_core.data.formats.brat import parse_annotations
from etre_core.data.formats.links import implied_order, merged
from etre_core.support.files import read_text

FOLDER = "Kaushik-46/MedNer/eadb31613050f3c7510ca66ff140d99e312100e4/dataset"
TIMES = ("Date", "Duration", "Time")  # its E lines name these too
SPLIT_OF = ("train",) * 13 + ("dev",) * 3 + ("test",) * 4  # by a report's place in each twenty; the corpus has none


def read_maccrobat() -> dict[str, list[Document]]:
    """Its train, dev and test documents. `implied` has the pairs (earlier, later) that follow from a report's links."""
    splits: dict[str, list[Document]] = {"train": [], "dev": [], "test": []}
    for number, path in enumerate(path for path in fetch_folder(FOLDER) if path.suffix == ".ann"):
        splits[SPLIT_OF[number % len(SPLIT_OF)]].append(report_of(path))
    return splits


def report_of(path: Path) -> Document:
    spans, triggers, links = parse_annotations(path, Counter())
    events = {
        key: Event(id=key, start=min(spans[span].parts)[0], end=max(spans[span].parts)[1])
        for key, span in triggers.items()
        if spans[span].kind not in TIMES
    }
    before = [(source, target) for label, source, target in links if label == "BEFORE"]
    before += [(target, source) for label, source, target in links if label == "AFTER"]
    together = [(source, target) for label, source, target in links if label == "OVERLAP"]
    relations = (Relation(source=a, target=b, label="BEFORE") for a, b in before if a in events and b in events)
    return Document(
        id=f"maccrobat-{path.stem}",
        text=read_text(path.with_suffix(".txt")),
        events=tuple(events.values()),
        relations=merged(relations, Counter()),
        **{"implied": [(a, b) for a, b in implied_order(before, together) if a in events and b in events]},
    )
