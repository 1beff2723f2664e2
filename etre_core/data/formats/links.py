"""Labelled links as people really make them: map their labels, find slips, merge repeats, count what is left out."""

from collections import Counter
from collections.abc import Iterable

from etre_core.data.documents import Found, Link
from etre_core.errors import InputError, nearest
from etre_core.relations import INTERVAL_LABELS, INVERSE, SYNONYMS, VAGUE, standard
from etre_core.support.progress import say

Skipped = Counter[str]  # what a reader has left out: a count for each reason

# Our label for each relation of TimeML.
OF_TIMEML = {label: label for label in INVERSE} | {
    "IBEFORE": "BEFORE",
    "IAFTER": "AFTER",
    "BEGUN_BY": "INCLUDES",
    "ENDED_BY": "INCLUDES",
    "DURING_INV": "INCLUDES",
    "BEGINS": "IS_INCLUDED",
    "ENDS": "IS_INCLUDED",
    "DURING": "IS_INCLUDED",
    "IDENTITY": "SIMULTANEOUS",
    "NONE": VAGUE,
}


def our_label(kind: str, skipped: Skipped) -> str | None:
    """Our label for a link of TimeML, brat or MAVEN-ERE. One that none fits, such as OVERLAP, is counted."""
    if label := OF_TIMEML.get(standard(kind).replace("-", "_")):
        return label
    named = f"links labelled {kind.strip().upper()}{hint(standard(kind))}, which none of our labels fits"
    skipped[named if kind.strip() else "links without a label"] += 1
    return None


def merged(links: Iterable[Link], skipped: Skipped) -> list[Link]:
    """Keep a pair once, whichever way round it is linked. A definite label beats VAGUE, and otherwise the first wins.

    A label of the user's own has no known inverse, so its two directions count as two pairs.
    """
    kept: dict[tuple[str, str], str] = {}
    for source, target, label in links:
        if label in INVERSE and kept.get((target, source)) in INVERSE:
            source, target, label = target, source, INVERSE[label]
        earlier = kept.get((source, target))
        if source == target:
            skipped["links of an event to itself"] += 1
        elif earlier is None:
            kept[source, target] = label
        elif label == earlier:
            skipped["repeated links"] += 1
        elif VAGUE in (label, earlier):
            skipped["VAGUE links in conflict with a definite label"] += 1
            if earlier == VAGUE:
                kept[source, target] = label
        else:
            skipped["links in conflict with an earlier one"] += 1
    return [(*pair, label) for pair, label in kept.items()]


def report(place: object, skipped: Skipped) -> None:
    if skipped:
        say(f"{place}: skipped " + ", ".join(f"{kind}: {count}" for kind, count in skipped.items()))


def _resembled(label: str, others: Iterable[str] = ()) -> str | None:
    """The label of ours, or of `others`, that this one is a letter or two away from."""
    near = nearest(label, [*INTERVAL_LABELS, *SYNONYMS, *others], 0.8)
    return standard(near) if near and label not in ("IBEFORE", "IAFTER") else None  # those are TimeML's own


def hint(label: str, others: Iterable[str] = ()) -> str:
    return f" (a slip for {near}?)" if (near := _resembled(label, others)) else ""


def check_slips(found: Iterable[Found]) -> list[str]:
    """Refuse a label that is surely a slip. Returns a line for each label that may be one.

    Other labels are the user's own, unless none of them occurs twice, or one resembles a far commoner one of ours.
    """
    counts = Counter[str]()
    others: dict[str, str] = {}  # the labels that are not ours, each with its first place
    for place, document, _ in found:
        for label in filter(None, (link.label for link in document.relations)):
            counts[label] += 1
            if label not in INTERVAL_LABELS:
                others.setdefault(label, place)
    repeated = [label for label in others if counts[label] > 1]
    doubts = []
    for label, place in others.items():
        near, count = _resembled(label), counts[label]
        if not repeated or (near and (count == 1 or 5 * count <= counts[near])):
            known = ", ".join(INTERVAL_LABELS)
            raise InputError(f"{place}: unknown label {label!r}{hint(label)}; the labels are {known}")
        guess = hint(label, (other for other in repeated if counts[other] >= 5 * count))
        if guess or count == 1:
            doubts.append(f"{place}: {label!r}{guess} is read as a label of your own; pairs: {count}")
    return doubts
