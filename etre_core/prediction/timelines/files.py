"""`etre timeline`: the forms that it writes, chosen by the extension of its file."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from etre_core.data.documents import Document
from etre_core.errors import InputError
from etre_core.prediction.batch import process_files
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.texts import each_text
from etre_core.prediction.timeline import Timeline, by_date
from etre_core.prediction.timelines import views
from etre_core.prediction.timelines.days import as_day
from etre_core.prediction.timelines.fixes import Fix, read_fixes
from etre_core.prediction.timelines.table import EVENT_COLUMNS, Line
from etre_core.support.overwriting import check_replaceable, named_by_out
from etre_core.support.spreadsheets import as_text


@dataclass(frozen=True)
class Form:
    timeline: Callable[[Timeline], str]
    chronology: Callable[[Sequence[Line]], str]
    start: str = ""
    end: str = ""


def _csv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def _csv_lines(lines: Sequence[Line]) -> str:
    return _csv([line[column] for column in EVENT_COLUMNS] for line in lines)


def _json_lines(lines: Sequence[Line]) -> str:
    return "".join(json.dumps({column: line[column] for column in EVENT_COLUMNS}) + "\n" for line in lines)


def _section(timeline: Timeline) -> str:
    return f"<h2>{escape(timeline.document.id)}</h2>{timeline._html()}\n"


def _printed(timeline: Timeline) -> str:
    return f"{views.printable(timeline.document.id)}\n{timeline!r}\n\n"


PAGE = Form(_section, views.chronology_as_html, views.PAGE_START, views.PAGE_END)
TABLE = Form(lambda timeline: _csv_lines(timeline._lines), _csv_lines, _csv([EVENT_COLUMNS]))
LINES = Form(lambda timeline: _json_lines(timeline._lines), _json_lines)
FORMS = {".csv": TABLE, ".html": PAGE, ".htm": PAGE, ".jsonl": LINES, ".ndjson": LINES}
TERMINAL = Form(_printed, views.chronology_as_text)


def write_timelines(
    model: Path, source: str, out: Path | None, date: str | None, fixes: Path | None, merged: bool, **loading: Any
) -> int:
    """With `merged`, all the documents make one chronology. Returns the exit status, as `predict_files` does."""
    if out is not None and out.suffix.lower() not in FORMS:
        raise InputError(f"--out: {out} should end in .csv, .html or .jsonl, which says what to write")
    day, form = None if date is None else as_day(date), FORMS[out.suffix.lower()] if out else TERMINAL
    corrections = read_fixes(fixes or ())
    if fixes and out:
        check_replaceable([out], is_own=named_by_out, inputs=[fixes])
    if corrections and source != "-":
        _check_documents(corrections, source, out)
    lines = list[Line]()

    def convert(predictor: Predictor, documents: Sequence[Document]) -> list[str]:
        # A document's own pairs have no say in its timeline, and far ones would each cost a pass of the encoder.
        bare = (document.model_copy(update={"relations": ()}) for document in documents)
        timelines = [predictor.timeline(document, date=day, fixes=corrections, consistent=False) for document in bare]
        if merged:
            lines.extend(line for timeline in timelines for line in timeline._lines)
        return ["" if merged else form.timeline(timeline) for timeline in timelines]

    def end() -> str:
        return (form.chronology(by_date(lines)) if merged else "") + form.end

    return process_files(model, source, out, convert, form.start, end, **loading)


def _check_documents(fixes: Sequence[Fix], source: str, out: Path | None) -> None:
    """Each fix must name a document of the input, unless there is only one."""
    names = {found.document.id for found in each_text(source, out) if not isinstance(found, InputError)}
    for fix in fixes:
        if fix.document and names and fix.document not in names:
            raise InputError(f"{fix.place}: {source} has no document {fix.document!r}")
        if not fix.document and len(names) > 1:
            raise InputError(f"{fix.place}: {source} has several documents, so name one in a column `document`")
