"""Invented news, lives, case notes and tales. A language model wrote them, and the order of their events.

A text begins with `# kind`. `[sailed|5]` is an event that starts at place 5 in time, and `[sailed|3-6]` one that starts
somewhere from 3 to 6. `{Monday|4-7}` is a time that holds the places 4 to 7.
"""

import re
from itertools import combinations
from pathlib import Path
from typing import Any

from etre_core.data.documents import Document

MARK = re.compile(r"[\[{](?P<words>[^|]+)\|(?P<first>\d*)-?(?P<last>\d*)[\]}]")
SPLIT_OF = {4: "dev", 9: "test"}  # by a text's place in each ten of its file

Places = tuple[int, int]


def read_stories() -> dict[str, list[Document]]:
    """Its train, dev and test documents, each with its `kind`. They are synthetic, and model-labelled."""
    return _read_folder(Path(__file__).parent)


def read_sketches() -> dict[str, list[Document]]:
    """As `read_stories`: short lives, legal texts and reports, which open with their end or look back."""
    return _read_folder(Path(__file__).parent / "sketches")


def _read_folder(folder: Path) -> dict[str, list[Document]]:
    splits: dict[str, list[Document]] = {"train": [], "dev": [], "test": []}
    for path in sorted(folder.glob("*.txt")):
        for number, story in enumerate(re.split(r"(?m)^# ", path.read_text(encoding="utf-8"))[1:]):
            kind, _, marked = story.partition("\n")
            splits[SPLIT_OF.get(number % 10, "train")].append(unmarked(f"{path.stem}-{number}", marked, kind=kind))
    return splits


def unmarked(name: str, marked: str, **facts: Any) -> Document:
    """With a relation for every pair of events, and an event's own times among `time_links`, as in TDG."""
    marked, places = marked.strip().replace("\n", "\n\n"), dict[str, Places]()
    events, times = list[dict[str, Any]](), list[dict[str, Any]]()
    for number, mark in enumerate(MARK.finditer(marked)):
        start = len(MARK.sub(r"\1", marked[: mark.start()]))
        own = {"id": f"m{number}", "start": start, "end": start + len(mark["words"])}
        (events if mark[0][0] == "[" else times).append(own)
        places[f"m{number}"] = int(mark["first"] or -1), int(mark["last"] or mark["first"] or -1)
    of_events, of_times = ([own["id"] for own in part] for part in (events, times))
    relations = [
        {"source": a, "target": b, "label": _label(places[a], places[b])} for a, b in combinations(of_events, 2)
    ]
    links = [
        {"source": event, "target": time, "label": "IS_INCLUDED"}
        for event in of_events
        for time in of_times
        if places[time][0] <= places[event][0] and places[event][1] <= places[time][1]
    ]
    values = {"id": name, "text": MARK.sub(r"\1", marked), "events": events, "relations": relations}
    return Document.model_validate(values | {"times": times, "time_links": links} | facts)


def _label(source: Places, target: Places) -> str:
    if source[1] < target[0] or target[1] < source[0]:
        return "BEFORE" if source < target else "AFTER"
    return "SIMULTANEOUS" if len({*source, *target}) == 1 else "VAGUE"
