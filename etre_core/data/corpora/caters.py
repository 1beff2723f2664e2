"""CaTeRS (Mostafazadeh et al., 2016): 280 stories of five sentences, with causal and temporal links."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from etre_core.data.corpora.download import fetch_folder
from etre_core.data.corpora.order import ordered_document
from etre_core.data.documents import Document, Splits
from etre_core.data.formats.brat import parse_annotations
from etre_core.support.files import read_text

FOLDER = "phosseini/CREST/994f0aaa74476370f8c4d7ad05209fabe3c95537/data/caters"
PARTS = {"train": "caters_evaluation/train", "dev": "caters_evaluation/dev", "test": "caters_test/test"}


def read_caters() -> Splits:
    """Its train, dev and test documents. `implied` has the pairs (earlier, later) that follow from a story's links."""
    return {
        split: [story for path in fetch_folder(f"{FOLDER}/{part}", ".ann") for story in stories_of(path)]
        for split, part in PARTS.items()
    }


def stories_of(path: Path) -> Iterator[Document]:
    """`***` parts the stories of a file. A label such as CAUSE_BEFORE counts as BEFORE."""
    spans, _, links = parse_annotations(path, Counter())
    for number, story in enumerate(re.finditer(r"[^*\s][^*]*", read_text(path.with_suffix(".txt")))):
        start, end = story.span()
        events = {key: span.as_event(key, start) for key, span in spans.items() if start <= min(span.parts)[0] < end}
        own = [(a, b, label) for a, b, label in links if a in events and b in events]
        before = [(a, b) for a, b, label in own if label.endswith("BEFORE")]
        starts_first = [(a, b) for a, b, label in own if label.endswith("OVERLAPS")]
        name = f"caters-{path.stem}-{number}"
        yield ordered_document(name, story[0].rstrip(), list(events.values()), before, starts_first)
