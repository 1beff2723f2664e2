"""Read a CSV file with a row for each pair: `text`, `source`, `target` and `label`."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from etre_core.data.documents import Event, Found, build_document
from etre_core.data.formats.links import Skipped, merged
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
OnError = Callable[[InputError], None]


def _refuse(error: InputError) -> None:
    raise error


def rows_of(path: Path, required: Sequence[str], on_error: OnError = _refuse) -> Iterator[tuple[int, Row]]:
    """Each row with the number of its line. Commas, semicolons or tabs part the cells. A broken row goes `on_error`."""
    lines = io.StringIO(read_text(path), newline="").readlines()
    # A title above the header is blanked and not cut, so that the lines keep their numbers.
    above = next((number for number, line in enumerate(lines) if _is_header(line, required)), 0)
    lines[:above] = [""] * above
    delimiter = max("\t,;" if path.suffix.lower() == ".tsv" else ",;\t", key="".join(lines[: above + 1]).count)
    line, names = next(_cells(path, lines, delimiter, _refuse), (1, []))
    header = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in names]
    if "document" not in header:
        header = ["document" if name in DOCUMENT_NAMES else name for name in header]
    if missing := [name for name in required if name not in header]:
        cause = f"there is no column {missing[0]!r}; the header must name {', '.join(required)}"
        raise OtherFormat(f"{path}, line {line}", cause)
    if twice := [name for name in (*REQUIRED, *OPTIONAL) if header.count(name) > 1]:
        raise InputError(f"{path}, line {line}: there are two columns for {twice[0]!r}")
    for line, cells in islice(_cells(path, lines, delimiter, on_error), 1, None):
        if "".join(cells[len(header) :]).strip():
            cause = f"more cells than the header has; put text that holds {delimiter!r} in quotes"
            on_error(InputError(f"{path}, line {line}: {cause}"))
        else:
            row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
            yield line, {name: cell if name == "text" else cell.strip() for name, cell in row.items()}


def _is_header(line: str, required: Sequence[str]) -> bool:
    return set(required) <= {cell.strip("\"' \r\n") for cell in re.split("[,;\t]", line.lower())}


def _cells(path: Path, lines: list[str], delimiter: str, on_error: OnError) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while (first := reader.line_num + 1) <= len(lines):
        try:
            if "".join(cells := next(reader)).strip():
                yield reader.line_num, cells
        except csv.Error as error:
            place = f"line {first}" + (f" to {reader.line_num}" if reader.line_num > first else "")
            advice = '; a cell that starts with " must end with one, and double those inside it'
            on_error(InputError(f"{path}, {place}: {error}{'' if 'limit' in str(error) else advice}"))


def read_spreadsheet(path: Path, name: str, skipped: Skipped, *, labelled: bool) -> Iterator[Found | InputError]:
    """Rows with the same text make one document. Unless `labelled`, a row needs only its text, and `date` is read."""
    required = REQUIRED if labelled else ("text",)
    has_splits = labelled and _has_splits(path)
    errors: list[InputError] = []
    lines: dict[tuple[str, str, str | None, str], int] = {}  # each document's first, by its name, text, split and date
    events, links = defaultdict(list), defaultdict(list)  # by that first line
    for line, row in rows_of(path, required, errors.append):
        try:
            pair = _pair_in(row, required)
            split = SPLIT_NAMES.get(row["split"].lower()) if has_splits else None
            if has_splits and not split:
                raise InputError(f"the split is {row['split']!r}, and should be train, dev or test")
        except InputError as error:
            errors.append(InputError(f"{path}, line {line}: {error}"))
            continue
        given = row.get("document", "" if "target" in row else row.get("id", ""))  # an `id` beside a pair is the pair's
        first = lines.setdefault((given, row["text"], split, "" if labelled else row.get("date", "")), line)
        if pair:
            events[first].extend(pair)
            links[first].append((pair[0].id, pair[1].id, standard(row.get("label", ""))))
    yield from errors

    passages, named = Counter(given for given, *_ in lines), set()
    for (given, text, split, date), line in lines.items():
        own = given if given and given not in named else f"{given or name}-{line}"
        while own != given and own in passages:  # the name of another row's document
            own += "+"
        named.add(given)
        keys = {"passage_of": given} if given and passages[given] > 1 else {}
        if date:
            keys["date"] = date
        document = build_document(own, text, dict.fromkeys(events[line]).keys(), merged(links[line], skipped), **keys)
        yield Found(f"{path}, line {line}", document, split)


def _has_splits(path: Path) -> bool:
    """Whether the column `split` names splits. Reports what leaves a row's split in doubt."""
    rows = [row for _, row in rows_of(path, REQUIRED, lambda _: None)]
    has_splits = any(row.get("split", "").lower() in SPLIT_NAMES for row in rows)
    if not has_splits and any(row.get("split") for row in rows):
        say(f"{path}: the column split is not read, since it names none of train, dev and test")
    unnamed = sum(not row.get("document") for row in rows)
    if 0 < unnamed < len(rows):
        say(f"{path}: rows with an empty document, whose passages may each fall into any split: {unnamed}")
    return has_splits


def _pair_in(row: Row, required: Sequence[str]) -> list[Event]:
    """The row's source and target, or nothing if it has only a text."""
    has_pair = row.get("target") or (row.get("source") and "target" in row)
    sides = ("source", "target") if has_pair else ()
    for column in ("text", *sides, *required):
        if not row.get(column, "").strip():
            raise InputError(f"the {column} is empty")
    pair = [_event_in(row, side) for side in sides]
    if pair and pair[0] == pair[1]:
        raise InputError("the source and the target are the same words")
    return pair


def offset_in(row: Row, side: str) -> int | None:
    """pandas writes 3 as 3.0 once a column has an empty cell, and R writes that cell as NA."""
    if (given := row.get(f"{side}_start", "")).lower() in ("", "na", "nan"):
        return None
    if not (whole := re.fullmatch(r"(\d{1,9})(?:[.,]0{1,2})?", given)):
        raise InputError(f"{side}_start is {given!r:.60}, and should be a whole number")
    return int(whole[1])


def _event_in(row: Row, side: str) -> Event:
    text, words, given = row["text"], row[side], offset_in(row, side)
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
