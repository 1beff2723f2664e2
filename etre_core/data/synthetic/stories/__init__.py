"""Invented news, lives, case notes and tales. A language model wrote them, and the order of their events.

A text begins with `# kind`. `[sailed|5]` is an event that starts at place 5 in time, and `[sailed|3-6]` one that starts
somewhere from 3 to 6. `{Monday|4-7}` is a time that holds the places 4 to 7.
"""

import re
from itertools import combinations
from pathlib import Path

from etre_core.data.documents import Document, Splits, build_document, empty_splits

MARK = re.compile(r"[\[{]([^|]+)\|(\d*)-?(\d*)[\]}]")  # its words, its first place and its last
SPLIT_OF = {4: "dev", 9: "test"}  # by a text's place in each ten of its file

Places = tuple[int, int]


def read_stories() -> Splits:
    """Its train, dev and test documents, each with its `kind`. They are synthetic, and model-labelled."""
    return _read_folder(Path(__file__).parent)


def read_sketches() -> Splits:
    """As `read_stories`: short lives, legal texts and reports, which open with their end or look back."""
    return _read_folder(Path(__file__).parent / "sketches")


def _read_folder(folder: Path) -> Splits:
    splits = empty_splits()
    for path in sorted(folder.glob("*.txt")):
        for number, story in enumerate(re.split(r"(?m)^# ", path.read_text(encoding="utf-8"))[1:]):
            kind, _, marked = story.partition("\n")
            splits[SPLIT_OF.get(number % 10, "train")].append(unmarked(f"{path.stem}-{number}", marked, kind=kind))
    return splits


def unmarked(name: str, marked: str, **keys: str) -> Document:
    """With a relation for every pair of events, and an event's own times among `time_links`, as in TDG."""
    marked = marked.strip().replace("\n", "\n\n")
    spans, events, times = {}, {}, {}  # the last two hold each mark's places in time
    for number, mark in enumerate(MARK.finditer(marked)):
        key, (words, first, last) = f"m{number}", mark.groups()
        start = len(MARK.sub(r"\1", marked[: mark.start()]))
        spans[key] = {"id": key, "start": start, "end": start + len(words)}
        places = int(first or -1), int(last or first or -1)
        if mark[0].startswith("["):
            events[key] = places
        else:
            times[key] = places
    links = [(a, b, _label(events[a], events[b])) for a, b in combinations(events, 2)]
    time_links = [
        {"source": event, "target": time, "label": "IS_INCLUDED"}
        for event, (earliest, latest) in events.items()
        for time, (start, end) in times.items()
        if start <= earliest and latest <= end
    ]
    text, time_spans = MARK.sub(r"\1", marked), [spans[time] for time in times]
    return build_document(name, text, map(spans.get, events), links, times=time_spans, time_links=time_links, **keys)


def _label(source: Places, target: Places) -> str:
    if source[1] < target[0] or target[1] < source[0]:
        return "BEFORE" if source < target else "AFTER"
    return "SIMULTANEOUS" if len({*source, *target}) == 1 else "VAGUE"
