"""MACCROBAT (Caufield et al.): 200 published clinical case reports, with a few links of order in each."""

from collections import Counter
from pathlib import Path

from etre_core.data.corpora.download import fetch_folder
from etre_core.data.corpora.order import ordered_document
from etre_core.data.documents import Document, Splits, split_in_turn
from etre_core.data.formats.brat import parse_annotations
from etre_core.support.files import read_text

FOLDER = "Kaushik-46/MedNer/eadb31613050f3c7510ca66ff140d99e312100e4/dataset"
TIMES = ("Date", "Duration", "Time")  # its E lines name these too
SPLIT_OF = ("train",) * 13 + ("dev",) * 3 + ("test",) * 4  # by a report's place in each twenty; the corpus has none


def read_maccrobat() -> Splits:
    """Its train, dev and test documents. `implied` has the pairs (earlier, later) that follow from a report's links."""
    return split_in_turn(map(report_of, fetch_folder(FOLDER, ".ann")), SPLIT_OF)


def report_of(path: Path) -> Document:
    spans, triggers, links = parse_annotations(path, Counter())
    events = [spans[span].as_event(key) for key, span in triggers.items() if spans[span].kind not in TIMES]
    before = [(a, b) for a, b, label in links if label == "BEFORE"]
    before += [(b, a) for a, b, label in links if label == "AFTER"]
    together = [edge for a, b, label in links if label == "OVERLAP" for edge in ((a, b), (b, a))]
    return ordered_document(f"maccrobat-{path.stem}", read_text(path.with_suffix(".txt")), events, before, together)
