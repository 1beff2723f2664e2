"""Read a CSV file with a row for each pair: `text`, `source`, `target` and `label`."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from etre_core.data.documents import Document, Event, Relation
from etre_core.data.links import merged
from etre_core.errors import InputError
from etre_core.files import read_text

__all__: list[str] = []

REQUIRED = ("text", "source", "target", "label")


@dataclass
class _Draft:
    text: str
    events: dict[str, Event] = field(default_factory=dict)
    links: list[Relation] = field(default_factory=list)


def read_spreadsheet(path: Path, skipped: Counter[str]) -> list[Document]:
    """Rows with the same text make one document, which an optional column `document` names."""
    lines = io.StringIO(read_text(path), newline="").readlines()
    above = next((n for n, line in enumerate(lines) if set(REQUIRED) <= set(re.findall(r"\w+", line.lower()))), 0)
    delimiter = max(",;\t", key="".join(lines[above : above + 1]).count)
    # A title above the header is blanked and not cut, so that the lines keep their numbers.
    reader = csv.reader([""] * above + lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    drafts: dict[str, _Draft] = {}
    names: dict[tuple[str, str], str] = {}
    try:
        rows = (row for row in reader if any(cell.strip() for cell in row))
        header = [name.strip().lower() for name in next(rows, [])]
        if missing := [name for name in REQUIRED if name not in header]:
            raise InputError(f"there is no column {missing[0]!r}; the header must name {', '.join(REQUIRED)}")
        for cells in rows:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"more cells than the header has; put text that holds {delimiter!r} in quotes")
            row = dict(zip(header, cells, strict=False))
            if empty := [name for name in REQUIRED if not row.get(name, "").strip()]:
                raise InputError(f"the {empty[0]} is empty")
            given = row.get("document", "").strip()
            if (key := (given, row["text"])) not in names:  # one document's name may stand beside several passages
                names[key] = given if given and given not in drafts else f"{given or path.stem}-{reader.line_num}"
            draft = drafts.setdefault(names[key], _Draft(row["text"]))
            source, target = _event(row, "source"), _event(row, "target")
            if source == target:
                raise InputError("the source and the target are the same words")
            draft.events |= {source.id: source, target.id: target}
            draft.links.append(Relation(source=source.id, target=target.id, label=row["label"]))
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}, line {max(reader.line_num, 1)}: {error}") from None
    return [
        Document(id=name, text=draft.text, events=tuple(draft.events.values()), relations=merged(draft.links, skipped))
        for name, draft in drafts.items()
    ]


def _event(row: dict[str, str], side: str) -> Event:
    words, given = row[side].strip(), row.get(f"{side}_start", "").strip()
    starts = [str(found.start()) for found in re.finditer(rf"(?<!\w){re.escape(words)}(?!\w)", row["text"])]
    if not starts:
        raise InputError(f"the {side} {words!r} is not in the text, as whole words")
    if given not in starts and (given or len(starts) > 1):
        raise InputError(f"the {side} {words!r} starts at {' or '.join(starts)}; say which in a column {side}_start")
    start = int(given or starts[0])
    return Event(id=f"e{start}-{start + len(words)}", start=start, end=start + len(words))
