"""Read a CSV file with a row for each pair: `text`, `source`, `target` and `label`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from etre_core.data.documents import Document, Event, Found, Relation
from etre_core.data.links import merged
from etre_core.data.offsets import likely_cause
from etre_core.data.splits import SPLIT_NAMES
from etre_core.errors import InputError, OtherFormat
from etre_core.files import read_text
from etre_core.relations import standard

__all__: list[str] = []

REQUIRED = ("text", "source", "target", "label")
OPTIONAL = ("document", "split", "source_start", "target_start")

Row = dict[str, str]  # the cells by column; all but the text without white space around them


@dataclass
class _Draft:
    line: int
    events: dict[str, Event] = field(default_factory=dict)
    links: list[Relation] = field(default_factory=list)


def rows_of(path: Path, required: Sequence[str]) -> Iterator[tuple[int, Row] | InputError]:
    """Each row with the number of its line. Commas, semicolons or tabs part the cells."""
    lines = io.StringIO(read_text(path), newline="").readlines()
    cells_of = ({cell.strip("\"' \r\n") for cell in re.split("[,;\t]", line.lower())} for line in lines)
    above = next((number for number, cells in enumerate(cells_of) if set(required) <= cells), 0)
    delimiter = max(",;\t", key="".join(lines[above : above + 1]).count)
    # A title above the header is blanked and not cut, so that the lines keep their numbers.
    reader = csv.reader([""] * above + lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = (row for row in reader if any(cell.strip() for cell in row))
        header = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in next(rows, [])]
        place = f"{path}, line {max(reader.line_num, 1)}"
        if missing := [name for name in required if name not in header]:
            raise OtherFormat(place, f"there is no column {missing[0]!r}; the header must name {', '.join(required)}")
        if twice := [name for name in (*REQUIRED, *OPTIONAL) if header.count(name) > 1]:
            raise InputError(f"{place}: there are two columns {twice[0]!r}")
        for cells in rows:
            if any(cell.strip() for cell in cells[len(header) :]):
                cause = f"more cells than the header has; put text that holds {delimiter!r} in quotes"
                yield InputError(f"{path}, line {reader.line_num}: {cause}")
            else:
                row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
                yield reader.line_num, {name: cell if name == "text" else cell.strip() for name, cell in row.items()}
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None


def read_spreadsheet(path: Path, name: str, skipped: Counter[str], *, labelled: bool) -> Iterator[Found | InputError]:
    """Rows with the same text make one document. Unless `labelled`, a row needs nothing but its text."""
    drafts: dict[tuple[str, str, str | None], _Draft] = {}
    required = REQUIRED if labelled else ("text",)
    for item in rows_of(path, required):
        if isinstance(item, InputError):
            yield item
            continue
        line, row = item
        try:
            has_pair = bool(row.get("target") or (row.get("source") and "target" in row))
            if empty := [key for key in (REQUIRED[:3] if has_pair else ()) + required if not row.get(key, "").strip()]:
                raise InputError(f"the {empty[0]} is empty")
            ends = [event_in(row["text"], row, side) for side in ("source", "target") if has_pair]
            if ends and ends[0] == ends[1]:
                raise InputError("the source and the target are the same words")
            key = row.get("document", ""), row["text"], _split(row) if labelled else None
        except InputError as error:
            yield InputError(f"{path}, line {line}: {error}")
            continue
        draft = drafts.setdefault(key, _Draft(line))
        draft.events |= {event.id: event for event in ends}
        if ends:
            draft.links.append(Relation(source=ends[0].id, target=ends[1].id, label=standard(row.get("label", ""))))

    passages, named = Counter(given for given, _, _ in drafts), set[str]()
    for (given, text, split), draft in drafts.items():
        own = given if given and given not in named else f"{given or name}-{draft.line}"
        while own != given and own in passages:  # the name of another row's document
            own += "+"
        named.add(given)
        whole = {"passage_of": given} if given and passages[given] > 1 else {}
        links = merged(draft.links, skipped)
        document = Document(id=own, text=text, events=tuple(draft.events.values()), relations=links, **whole)
        yield Found(f"{path}, line {draft.line}", document, split)


def _split(row: Row) -> str | None:
    if "split" in row and row["split"].lower() not in SPLIT_NAMES:
        raise InputError(f"the split is {row['split']!r}, and should be train, dev or test")
    return SPLIT_NAMES.get(row.get("split", "").lower())


def offset_in(row: Row, side: str) -> int | None:
    """pandas writes 3 as 3.0 once a column has an empty cell, and R writes that cell as NA."""
    if (given := row.get(f"{side}_start", "")).lower() in ("", "na", "nan"):
        return None
    if not (whole := re.fullmatch(r"(\d{1,9})(?:[.,]0{1,2})?", given)):
        raise InputError(f"{side}_start is {given!r:.60}, and should be a whole number")
    return int(whole[1])


def event_in(text: str, row: Row, side: str) -> Event:
    words, given = row[side], offset_in(row, side)
    starts = [found.start() for found in re.finditer(rf"(?<!\w){re.escape(words)}(?!\w)", text)]
    if not starts:
        raise InputError(f"the {side} {words!r} is not in the text, as whole words")
    places = f"{words!r} starts at {' or '.join(map(str, starts[:10]))}"
    if given is None and len(starts) > 1:
        raise InputError(f"the {side} {places}; say which in a column {side}_start")
    if given is not None and given not in starts:
        cause = likely_cause(text, given, given + len(words), words) or "offsets count characters from 0"
        there = text[given : given + len(words)]
        raise InputError(f"{side}_start is {given}, where the text has {there!r}, but {places}; {cause}")
    start = starts[0] if given is None else given
    return Event(id=f"e{start}-{start + len(words)}", start=start, end=start + len(words))
