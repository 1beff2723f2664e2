"""`etre predict` and `etre timeline`: each document is written as soon as it is done, and a bad one stops no other."""

import errno
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from etre_core.data.documents import Document, Found, as_lines
from etre_core.encoders.cards import files_loaded
from etre_core.errors import InputError, RunError
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.saved import load_model
from etre_core.prediction.texts import each_text, input_files
from etre_core.prediction.timeline import Timeline, by_date
from etre_core.prediction.timelines import views
from etre_core.prediction.timelines.days import as_day
from etre_core.prediction.timelines.fixes import Fix, read_fixes
from etre_core.prediction.timelines.table import EVENT_COLUMNS, Line
from etre_core.support.overwriting import add_to_ledger, check_replaceable, lies_in, named_by_out
from etre_core.support.spreadsheets import as_text

FORMS = {".csv": "csv", ".html": "html", ".htm": "html", ".jsonl": "jsonl", ".ndjson": "jsonl"}  # of timelines

Convert = Callable[[Predictor, Sequence[Document]], list[str]]  # gives a text for each document


def predict_files(model: str, source: str, out: Path | None, consistent: bool | None, **loading: Any) -> int:
    """Write each document with its predicted relations, as JSON Lines. Returns the exit status."""
    if out and out.suffix.lower() in (".csv", ".tsv", ".html", ".htm"):
        print(f"etre: {out} will hold JSON Lines. For CSV or HTML, use: etre timeline", file=sys.stderr)

    def convert(predictor: Predictor, documents: Sequence[Document]) -> list[str]:
        return [as_lines([document]) for document in predictor.predict(documents, consistent=consistent)]

    return _convert_files(model, source, out, convert, **loading)


def write_timelines(
    model: str, source: str, out: Path | None, date: str | None, fixes: Path | None, merged: bool, **loading: Any
) -> int:
    """Write a timeline for each document, or with `merged` one chronology of them all. Returns the exit status."""
    form = FORMS.get(out.suffix.lower()) if out else "text"
    if not form:
        raise InputError(f"--out: {out} should end in .csv, .html or .jsonl, which says what to write")
    day = None if date is None else as_day(date)
    corrections = read_fixes(fixes or ())
    if fixes and out:
        check_replaceable([out], is_own=named_by_out, inputs=[fixes])
    if corrections and source != "-":
        _check_documents(corrections, source, out)
    lines: list[Line] = []  # of the chronology

    def convert(predictor: Predictor, documents: Sequence[Document]) -> list[str]:
        # A document's own pairs have no say in its timeline, and far ones would each cost a pass of the encoder.
        bare = (document.model_copy(update={"relations": ()}) for document in documents)
        timelines = [predictor.timeline(document, date=day, fixes=corrections, consistent=False) for document in bare]
        if merged:
            lines.extend(line for timeline in timelines for line in timeline._lines)
        return ["" if merged else _timeline_as(form, timeline) for timeline in timelines]

    def footer() -> str:
        chronology = _lines_as(form, by_date(lines)) if merged else ""
        return chronology + (views.PAGE_END if form == "html" else "")

    header = {"csv": ",".join(EVENT_COLUMNS) + "\r\n", "html": views.PAGE_START}.get(form, "")
    return _convert_files(model, source, out, convert, header, footer, **loading)


def _check_documents(fixes: Sequence[Fix], source: str, out: Path | None) -> None:
    """Each fix must name a document of the input, unless there is only one."""
    ids = {found.document.id for found in each_text(source, out) if isinstance(found, Found)}
    for fix in fixes:
        if fix.document and ids and fix.document not in ids:
            raise InputError(f"{fix.place}: {source} has no document {fix.document!r}")
        if not fix.document and len(ids) > 1:
            raise InputError(f"{fix.place}: {source} has several documents, so name one in a column `document`")


def _timeline_as(form: str, timeline: Timeline) -> str:
    if form == "html":
        return f"<h2>{escape(timeline.document.id)}</h2>{timeline._html()}\n"
    if form == "text":
        return f"{views.printable(timeline.document.id)}\n{timeline!r}\n\n"
    return _lines_as(form, timeline._lines)


def _lines_as(form: str, lines: Sequence[Line]) -> str:
    """A chronology. In CSV and JSON Lines, one document's timeline has the same form."""
    if form in ("text", "html"):
        return views.as_chronology(lines, form)
    table = pd.DataFrame(lines, columns=EVENT_COLUMNS)
    if form == "csv":
        return table.map(as_text).to_csv(header=False, index=False, lineterminator="\r\n")
    return "".join(f"{json.dumps(row)}\n" for row in table.to_dict("records"))


def _convert_files(
    model: str,
    source: str,
    out: Path | None,
    convert: Convert,
    header: str = "",
    footer: Callable[[], str] = lambda: "",
    **loading: Any,
) -> int:
    """Write the text that `convert` makes of each document, between a header and a footer.

    Returns the exit status: 2 if some input was bad, and 1 if a document failed for another reason.
    """
    predictor = cache(lambda: load_model(model, **loading))  # bad input need not wait for the model
    written, faults = 0, []
    output = _output(out, source, files_loaded(model, loading.get("encoder")))
    with output as file, redirect_stdout(sys.stderr):  # progress must not mix with documents
        for result in _results(each_text(source, out), predictor, convert):
            if isinstance(result, Exception):
                print(f"etre: {result}", file=sys.stderr)
                faults.append(result)
                continue
            content = (result if written else header + result).encode()
            if not written and out and out.is_file():  # an earlier output stays until there is a new one
                file.truncate(0)
            file.write(content)
            file.flush()
            written += 1
        if written:
            file.write(footer().encode())
    if not faults and not written:
        if Path(source).is_dir():
            raise InputError(f"{source}: the folder holds no document")
        if out:  # an empty file has an empty result
            out.write_bytes((header + footer()).encode())
    if faults and len(faults) + written > 1:
        print(f"etre: documents written: {written}; faults, named above: {len(faults)}", file=sys.stderr)
    return min((2 if isinstance(fault, InputError) else 1 for fault in faults), default=0)


def _results(
    texts: Iterator[Found | InputError], predictor: Callable[[], Predictor], convert: Convert
) -> Iterator[str | Exception]:
    """Each document's text or fault. Documents that can share batches are converted together."""
    group: list[Found] = []
    for found in texts:
        if isinstance(found, InputError):
            yield found
            continue
        if group and not predictor().shares_batches([one.document for one in (*group, found)]):
            yield from _converted(group, predictor(), convert)
            group = []
        group.append(found)
    if group:
        yield from _converted(group, predictor(), convert)


def _converted(group: list[Found], predictor: Predictor, convert: Convert) -> Iterator[str | Exception]:
    """If the group fails, each of its documents is tried alone."""
    try:
        yield from convert(predictor, [found.document for found in group])
    except Exception as error:  # such as a lack of memory
        for found in group:
            if len(group) > 1:
                yield from _converted([found], predictor, convert)
            elif isinstance(error, InputError):
                yield InputError(f"{found.place}, {error}")
            else:
                yield RunError(f"{found.place}, document {found.document.id!r}: {error!r}")


@contextmanager
def _output(out: Path | None, source: str, model_files: Sequence[Path]) -> Iterator[BinaryIO]:
    """Open standard output, or the file `out` for appending. A new file that stays empty is removed again."""
    if out is None:
        yield sys.stdout.buffer
        return
    if out.is_dir():
        raise InputError(f"--out: {out} is a folder, and a file is needed")
    check_replaceable([out], is_own=named_by_out, inputs=[*input_files(source), *model_files])
    is_new = not out.exists()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("ab") as file:
            yield file
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and out.is_file():  # keep the whole documents
            os.truncate(out, out.read_bytes().rfind(b"\n") + 1)
        raise type(error)(f"{error.filename or out}: {error.strerror}") from None
    finally:
        if is_new and out.is_file() and out.stat().st_size == 0:
            out.unlink()
        elif out.is_file() and source != "-" and lies_in(out, Path(source)):  # or it would be an input the next time
            with suppress(OSError):  # a full disk has been reported already
                add_to_ledger(out, "predictions", Path(source))
