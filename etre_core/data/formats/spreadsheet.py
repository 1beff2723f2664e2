"""Read a CSV file with a row for each pair: `text`, `source`, `target` and `label`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from etre_core.data.documents import Document, Event, Found, Relation, sound
from etre_core.data.formats.links import merged
from etre_core.data.formats.offsets import likely_cause
from etre_core.data.splits import SPLIT_NAMES
from etre_core.errors import InputError, OtherFormat
from etre_core.relations import standard
from etre_core.support.files import read_text
from etre_core.support.progress import say

REQUIRED = ("text", "source", "target", "label")
OPTIONAL = ("document", "split", "source_start", "target_start")
DOCUMENT_NAMES = ("doc", "docid", "doc_id", "document_id")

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
    delimiter = max("\t,;" if path.suffix.lower() == ".tsv" else ",;\t", key="".join(lines[above : above + 1]).count)
    # A title above the header is blanked and not cut, so that the lines keep their numbers.
    rows = _cells(path, [""] * above + lines[above:], delimiter)
    line, names = next(sound(rows), (1, []))
    header = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in names]
    if "document" not in header:
        header = ["document" if name in DOCUMENT_NAMES else name for name in header]
    if missing := [name for name in required if name not in header]:
        cause = f"there is no column {missing[0]!r}; the header must name {', '.join(required)}"
        raise OtherFormat(f"{path}, line {line}", cause)
    if twice := [name for name in (*REQUIRED, *OPTIONAL) if header.count(name) > 1]:
        raise InputError(f"{path}, line {line}: there are two columns for {twice[0]!r}")
    for item in rows:
        if isinstance(item, InputError):
            yield item
        elif any(cell.strip() for cell in item[1][len(header) :]):
            cause = f"more cells than the header has; put text that holds {delimiter!r} in quotes"
            yield InputError(f"{path}, line {item[0]}: {cause}")
        else:
            row = dict.fromkeys(header, "") | dict(zip(header, item[1], strict=False))
            yield item[0], {name: cell if name == "text" else cell.strip() for name, cell in row.items()}


def _cells(path: Path, lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]] | InputError]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while (first := reader.line_num + 1) <= len(lines):
        try:
            if "".join(cells := next(reader)).strip():
                yield reader.line_num, cells
        except csv.Error as error:
            place = f"line {first}" + (f" to {reader.line_num}" if reader.line_num > first else "")
            advice = '; a cell that starts with " must end with one, and double those inside it'
            yield InputError(f"{path}, {place}: {error}{'' if 'limit' in str(error) else advice}")


def read_spreadsheet(path: Path, name: str, skipped: Counter[str], *, labelled: bool) -> Iterator[Found | InputError]:
    """Rows with the same text make one document. Unless `labelled`, a row needs only its text, and `date` is read."""
    drafts: dict[tuple[str, str, str | None, str], _Draft] = {}
    required = REQUIRED if labelled else ("text",)
    items = list(rows_of(path, required))
    rows = [item[1] for item in items if not isinstance(item, InputError)]
    has_splits = labelled and any(row.get("split", "").lower() in SPLIT_NAMES for row in rows)
    if labelled and not has_splits and any(row.get("split") for row in rows):
        say(f"{path}: the column split is not read, since it names none of train, dev and test")
    if labelled and 0 < (unnamed := sum(not row.get("document") for row in rows)) < len(rows):
        say(f"{path}: rows with an empty document, whose passages may each fall into any split: {unnamed}")
    for item in items:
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
            # An `id` beside a pair is the pair's.
            given = row.get("document", "" if "target" in row else row.get("id", ""))
            key = given, row["text"], _split(row) if has_splits else None, "" if labelled else row.get("date", "")
        except InputError as error:
            yield InputError(f"{path}, line {line}: {error}")
            continue
        draft = drafts.setdefault(key, _Draft(line))
        draft.events |= {event.id: event for event in ends}
        if ends:
            draft.links.append(Relation(source=ends[0].id, target=ends[1].id, label=standard(row.get("label", ""))))

    passages, named = Counter(given for given, *_ in drafts), set[str]()
    for (given, text, split, date), draft in drafts.items():
        own = given if given and given not in named else f"{given or name}-{draft.line}"
        while own != given and own in passages:  # the name of another row's document
            own += "+"
        named.add(given)
        whole = {"passage_of": given} if given and passages[given] > 1 else {}
        dated = {"date": date} if date else {}
        links = merged(draft.links, skipped)
        document = Document(id=own, text=text, events=tuple(draft.events.values()), relations=links, **whole, **dated)
        yield Found(f"{path}, line {draft.line}", document, split)


def _split(row: Row) -> str | None:
    if row["split"].lower() not in SPLIT_NAMES:
        raise InputError(f"the split is {row['split']!r}, and should be train, dev or test")
    return SPLIT_NAMES[row["split"].lower()]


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
