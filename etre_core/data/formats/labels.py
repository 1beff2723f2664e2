"""Tell a slip in a label from a label of the user's own."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

from etre_core.data.documents import Found
from etre_core.errors import InputError
from etre_core.relations import INTERVAL_LABELS, SYNONYMS, standard

_ALIKE = ("IBEFORE", "IAFTER")  # TimeML's own, and no slips


def _resembled(label: str, others: Iterable[str] = ()) -> str | None:
    """The label of ours, or of `others`, that this one is a letter or two away from."""
    near = [] if label in _ALIKE else get_close_matches(label, [*INTERVAL_LABELS, *SYNONYMS, *others], 1, 0.8)
    return standard(near[0]) if near else None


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
