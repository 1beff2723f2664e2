"""The day on which a document was written, however its file spells it."""

import re
from datetime import UTC, date, datetime

from etre_core.data import Document
from etre_core.errors import InputError
from etre_core.prediction.timelines.times.written import parsed


def day_of_writing(document: Document, given: str | date | None) -> date | None:
    """The given day, or else the document's own `date`."""
    if given is not None:
        return as_day(given)
    own = next((value for key, value in (document.model_extra or {}).items() if key.lower() == "date"), None)
    if str(own).strip().lower() in ("", "none", "null", "nan", "nat", "na", "n/a"):  # as tables write an empty cell
        return None
    return as_day(own, f"document {document.id!r}, date")


def as_day(given: object, place: str = "date") -> date:
    """A whole day in any spelling that can mean only one, or Unix time in seconds or milliseconds."""
    words = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", str(given).strip()[:100])
    if unix := re.fullmatch(r"(\d{9,10})(?:\d{3})?(?:\.\d+)?", words):
        return datetime.fromtimestamp(int(unix[1]), UTC).date()
    orders = ["YMD"] if re.match(r"\d{4}\D", words) else ["DMY", "MDY"]
    days = sorted({day.date() for order in orders if (day := parsed(words, order, needs_day=True))})
    if len(days) > 1:
        raise InputError(f"{place}: {given!r} may be {days[0]} or {days[1]}; write it as YYYY-MM-DD")
    if not days or not 1000 <= days[0].year < 2200:
        raise InputError(f"{place}: should be a day as YYYY-MM-DD, such as 2024-03-15, got {given!r:.60}")
    return days[0]
