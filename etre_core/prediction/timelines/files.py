"""`etre timeline`: the forms that it writes, chosen by the extension of its file."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etre_core.data.documents import Document
from etre_core.errors import InputError
from etre_core.prediction.batch import process_files
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.timeline import Timeline, as_day
from etre_core.prediction.timelines.table import EVENT_COLUMNS
from etre_core.prediction.timelines.views import PAGE_END, PAGE_START, as_section, printable
from etre_core.support.spreadsheets import as_text

__all__: list[str] = []


@dataclass(frozen=True)
class Form:
    write: Callable[[Timeline], str]
    start: str = ""
    end: str = ""


def _csv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def _json_lines(timeline: Timeline) -> str:
    return "".join(json.dumps(line) + "\n" for line in timeline.events.to_dict("records"))


def _section(timeline: Timeline) -> str:
    events, times = (table.to_dict("records") for table in (timeline.events, timeline.times))
    return as_section(timeline.document.id, timeline.document.text, events, times)


FORMS = {
    ".csv": Form(lambda timeline: _csv(timeline.events.itertuples(index=False)), _csv([EVENT_COLUMNS])),
    **dict.fromkeys([".html", ".htm"], Form(_section, PAGE_START, PAGE_END)),
    **dict.fromkeys([".jsonl", ".ndjson"], Form(_json_lines)),
}
TERMINAL = Form(lambda timeline: f"{printable(timeline.document.id)}\n{timeline!r}\n\n")


def write_timelines(model: Path, source: str, out: Path | None, date: str | None, **loading: Any) -> int:
    """Returns the exit status, as `predict_files` does."""
    if out is not None and out.suffix.lower() not in FORMS:
        raise InputError(f"--out: {out} should end in .csv, .html or .jsonl, which says what to write")
    day, form = None if date is None else as_day(date), FORMS[out.suffix.lower()] if out else TERMINAL

    def convert(predictor: Predictor, documents: Sequence[Document]) -> list[str]:
        # A document's own pairs have no say in its timeline, and far ones would each cost a pass of the encoder.
        bare = (document.model_copy(update={"relations": ()}) for document in documents)
        return [form.write(predictor.timeline(document, date=day, consistent=False)) for document in bare]

    return process_files(model, source, out, convert, form.start, form.end, **loading)
