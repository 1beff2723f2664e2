"""Score timelines against a corpus: their dates, their events' days, their order and their confidence.

Each function gives counts for one document, with no corpus text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from etre_core.data import Document
from etre_core.prediction.timelines.confidence import misplaced
from etre_core.prediction.timelines.table import Line
from etre_core.prediction.timelines.times.moments import Moment, moment_of

CONFIDENCES = (0.0, 0.6, 0.7, 0.8, 0.9)  # where the bins begin
WITHIN = ("IS_INCLUDED", "SIMULTANEOUS")  # the links that put an event within a time


def _extra(document: Document) -> dict[str, Any]:
    """The corpus's own keys, such as its marked `times`."""
    return document.model_extra or {}


def _to_the_day(value: str) -> Moment | None:
    """Read a TimeML value, without the hour and without the parts that the annotators did not know."""
    return moment_of(re.sub(r"(-W?XX|-QX)+$", "", value.partition("T")[0]))


def _overlapping(span: Mapping[str, Any], times: Iterable[Line]) -> list[Line]:
    return [time for time in times if time["start"] < span["end"] and span["start"] < time["end"]]


def date_mark(gold: Moment, is_whole: bool, found: Iterable[Line]) -> str:
    """`right`; `wrong`; or `partial`, if ours is coarser, lacks its year or is missing.

    Unless the gold value `is_whole`, as 1989-WXX is not, ours may be finer.
    """
    ours = [moment for time in found if (moment := _to_the_day(time["value"]))]
    if gold in ours or (not is_whole and any(map(gold.holds, ours))):
        return "right"
    return "partial" if not ours or any(moment.holds(gold) for moment in ours) else "wrong"


def date_counts(document: Document, times: list[Line]) -> Counter[str]:
    """Count `date_mark` over the marked times whose value has a year."""
    counts = Counter[str]()
    for time in _extra(document)["times"]:
        if gold := _to_the_day(time["value"]):
            counts[date_mark(gold, "X" not in time["value"], _overlapping(time, times))] += 1
    return counts


def span_counts(document: Document, times: list[Line]) -> Counter[str]:
    """As TempEval-3 counts: a span is `exact` or `overlaps`, and a `value` is right on an overlapping span."""
    gold = list(_extra(document)["times"])
    counts = Counter(gold=len(gold), found=len(times))
    for ours in times:
        if overlapping := _overlapping(ours, gold):
            theirs = overlapping[0]
            gold.remove(theirs)
            is_exact = ours["start"] == theirs["start"] and ours["end"] == theirs["end"]
            counts.update(overlaps=1, exact=is_exact, value=ours["value"] == theirs["value"])
    return counts


def day_counts(document: Document, lines: list[Line], times: list[Line]) -> Counter[str]:
    """Check the events' days against the corpus's links from events to times.

    Of the events that a link puts `within_a_day`, `right` have that day. Each day that we give is `checked` if a link
    confirms or contradicts it, and `unchecked` otherwise.
    """
    moments = {"date": _to_the_day(_extra(document).get("date", ""))}
    for time in _extra(document)["times"]:
        valued = [time] if "value" in time else _overlapping(time, times)  # TDG has no values, so ours stand in
        moments[time["id"]] = _to_the_day(valued[0]["value"]) if valued else None
    links_by_event = defaultdict(list)
    for link in _extra(document)["time_links"]:
        if moment := moments[link["target"]]:
            links_by_event[link["source"]].append((link["label"], moment))
    counts = Counter[str]()
    for line in lines:
        links, ours = links_by_event[line["event"]], _to_the_day(line["date"])
        gold_days = [moment for label, moment in links if label in WITHIN and moment.unit == "day"]
        is_right = ours in gold_days
        counts.update(within_a_day=bool(gold_days), right=is_right)
        if ours and ours.unit == "day":
            is_wrong = not is_right and any(_contradicts(ours, *link) for link in links)
            counts.update(["checked" if is_right or is_wrong else "unchecked"], wrong=is_wrong)
    return counts


def _contradicts(day: Moment, label: str, time: Moment) -> bool:
    """Whether an event on `day` cannot have this link to `time`. One that is BEFORE a day may lie earlier on it."""
    if label in WITHIN:
        return not time.holds(day)
    return day.start < time.start if label == "AFTER" else day.start >= time.bounds[1]


def ordered_pairs(document: Document) -> list[tuple[str, str]]:
    """(earlier, later), for each link that is labelled BEFORE or AFTER."""
    before = [(link.source, link.target) for link in document.relations if link.label == "BEFORE"]
    return before + [(link.target, link.source) for link in document.relations if link.label == "AFTER"]


def order_counts(document: Document, lines: list[Line]) -> Counter[str]:
    """Of the labelled `pairs`, count those that the `text` and the `timeline` have in the right order.

    A tie in the timeline is wrong. A pair is `sure` if both its events show 90% or more, and `against` if the text
    tells the later event first.
    """
    by_id, counts = {line["event"]: line for line in lines}, Counter[str]()
    for pair in ordered_pairs(document):
        earlier, later = (by_id[event] for event in pair)
        in_text = earlier["start"] < later["start"]
        is_right = earlier["position"] < later["position"]
        is_sure = min(earlier["confidence"], later["confidence"]) >= CONFIDENCES[-1]
        counts.update(pairs=1, text=in_text, timeline=is_right, sure=is_sure, sure_right=is_sure and is_right)
        counts.update(against=not in_text, against_right=not in_text and is_right)
    return counts


def in_place(document: Document, lines: list[Line]) -> dict[str, bool]:
    """Whether each event is in its place, for those that the labels order, directly or by transitivity."""
    implied = map(tuple, _extra(document).get("implied", ()))
    pairs = dict.fromkeys([*ordered_pairs(document), *implied])
    position = {line["event"]: line["position"] for line in lines}
    moved = misplaced((earlier, later) for earlier, later in pairs if position[earlier] >= position[later])
    return {event: event not in moved for pair in pairs for event in pair}


def place_counts(document: Document, lines: list[Line]) -> Counter[str]:
    """By the start of their bin of confidence: the lines, and those in their place."""
    marks, counts = in_place(document, lines), Counter[str]()
    for line in lines:
        if line["event"] in marks:
            low = max(start for start in CONFIDENCES if start <= line["confidence"])
            counts.update({f"lines {low}": 1, f"in place {low}": marks[line["event"]]})
    return counts


def case_mark(case: Mapping[str, Any], lines: Mapping[str, Mapping[Any, Any]]) -> str:
    """`right`; `wrong`; or `incomplete`, if an event or a part of a date is missing. `lines` are by word."""
    dates, order, kinds = case.get("dates", {}), case.get("order", []), case.get("kinds", {})
    marks = {_case_date_mark(lines[word]["date"], meant) for word, meant in dates.items() if word in lines}
    positions = [lines[word]["position"] for word in order if word in lines]
    wrong_kind = any(lines[word]["kind"] not in meant.split("|") for word, meant in kinds.items() if word in lines)
    if "wrong" in marks or wrong_kind or positions != sorted(set(positions)):
        return "wrong"
    needed = {*order, *kinds, *(word for word in dates if dates[word])}
    return "incomplete" if "incomplete" in marks or needed - lines.keys() else "right"


def _case_date_mark(ours: str, meant: str | None) -> str:
    """A case gives how the date must begin, or its time of day, or None for no date."""
    if meant is None:
        return "wrong" if ours else "right"
    if ours.startswith(meant) or f"T{meant}" in ours:
        return "right"
    found, gold = moment_of(ours), moment_of(meant)
    is_coarser = (found and gold and found.holds(gold)) or re.match(ours.replace("X", r"\d"), meant)
    return "incomplete" if is_coarser or meant.endswith(f"T{ours}") else "wrong"
