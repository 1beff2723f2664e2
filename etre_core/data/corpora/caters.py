"""CaTeRS (Mostafazadeh et al., 2016): 280 stories of five sentences, with causal and temporal links."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from etre_core.data.corpora.download import fetch_folder
from etre_core.data.documents import Document, Event, Relation
from etre_core.data.formats.brat import parse_annotations
from etre_core.data.formats.links import implied_order, merged
from etre_core.support.files import read_text

FOLDER = "phosseini/CREST/994f0aaa74476370f8c4d7ad05209fabe3c95537/data/caters"
PARTS = {"train": "caters_evaluation/train", "dev": "caters_evaluation/dev", "test": "caters_test/test"}


def read_caters() -> dict[str, list[Document]]:
    """Its train, dev and test documents. `implied` has the pairs (earlier, later) that follow from a story's links."""
    return {
        split: [
            story for path in fetch_folder(f"{FOLDER}/{part}") if path.suffix == ".ann" for story in stories_of(path)
        ]
        for split, part in PARTS.items()
    }


def stories_of(path: Path) -> Iterator[Document]:
    """`***` parts the stories of a file. A label such as CAUSE_BEFORE counts as BEFORE."""
    spans, _, links = parse_annotations(path, Counter())
    for number, story in enumerate(re.finditer(r"[^*\s][^*]*", read_text(path.with_suffix(".txt")))):
        events = {
            key: Event(id=key, start=min(span.parts)[0] - story.start(), end=max(span.parts)[1] - story.start())
            for key, span in spans.items()
            if story.start() <= min(span.parts)[0] < story.end()
        }
        own = [(label, source, target) for label, source, target in links if source in events and target in events]
        relations = (Relation(source=a, target=b, label="BEFORE") for label, a, b in own if label.endswith("BEFORE"))
        starts_first = [(a, b) for label, a, b in own if label.endswith(("BEFORE", "OVERLAPS"))]
        yield Document(
            id=f"caters-{path.stem}-{number}",
            text=story[0].rstrip(),
            events=tuple(events.values()),
            relations=merged(relations, Counter()),
            **{"implied": implied_order(starts_first)},
        )
