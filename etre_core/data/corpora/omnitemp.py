"""OmniTemp (Eirew et al., 2025): 30 news summaries, with a label on the start points of every pair of main events."""

import json
from typing import Any

from etre_core.data.corpora.download import fetch
from etre_core.data.corpora.tokens import as_text
from etre_core.data.documents import Document, Event, Splits, build_document, empty_splits

FOLDER = "AlonEirew/event-relation-resources/684963d4b245b1b9c0979195806b5c284847f45c/tre_datasets/OmniTemp"
LABELS = {"before": "BEFORE", "after": "AFTER", "equal": "SIMULTANEOUS", "uncertain": "VAGUE"}
NUMBERS = {"train": range(11, 26), "dev": range(26, 31), "test": range(1, 11)}  # dev is ours, from its training files


def read_omnitemp() -> Splits:
    """Its train, dev and test documents. A relation's source need not come first in the text."""
    splits = empty_splits()
    for split, numbers in NUMBERS.items():
        for path in fetch([f"{FOLDER}/{split.replace('dev', 'train')}/{number}_final.json" for number in numbers]):
            name = f"omnitemp-{path.stem.removesuffix('_final')}"
            splits[split].append(summary_of(name, json.loads(path.read_bytes())))
    return splits


def summary_of(name: str, content: dict[str, Any]) -> Document:
    text, spans = as_text(content["tokens"], split_hyphens=True)
    events = [
        Event(id=mention["m_id"], start=spans[min(mention["tokens_ids"])][0], end=spans[max(mention["tokens_ids"])][1])
        for mention in content["allMentions"]
        if mention["axisType"] == "main"
    ]
    links = [(pair["_firstId"], pair["_secondId"], LABELS[pair["_relation"]]) for pair in content["allPairs"]]
    return build_document(name, text, sorted(events, key=lambda event: event.start), links)
