"""Tell a slip in a label from a label of the user's own."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

from etre_core.errors import InputError
from etre_core.relations import INTERVAL_LABELS, SYNONYMS, standard

_ALIKE = ("IBEFORE", "IAFTER")  # TimeML's own, and no slips


def resembled(label: str, others: Iterable[str] = ()) -> str | None:
    """The label of ours, or of `others`, that this one is a letter or two away from."""
    near = [] if label in _ALIKE else get_close_matches(label, [*INTERVAL_LABELS, *SYNONYMS, *others], 1, 0.8)
    return standard(near[0]) if near else None


def hint(label: str, others: Iterable[str] = ()) -> str:
    return f" (a slip for {near}?)" if (near := resembled(label, others)) else ""


def check_slips(labels: Iterable[tuple[str, str | None]]) -> list[str]:
    """Refuse what is surely a slip among these (place, label). Returns a line for each label that may be one.

    Other labels are the user's own, unless none of them occurs twice, or one resembles a far commoner one of ours.
    """
    counts, places = Counter[str](), dict[str, str]()
    for place, label in labels:
        if label:
            counts[label] += 1
            places.setdefault(label, place)
    others = [label for label in counts if label not in INTERVAL_LABELS]
    repeated = [label for label in others if counts[label] > 1]
    doubts = []
    for label in others:
        near = resembled(label)
        if not repeated or (near and (counts[label] == 1 or 5 * counts[label] <= counts[near])):
            known = ", ".join(INTERVAL_LABELS)
            raise InputError(f"{places[label]}: unknown label {label!r}{hint(label)}; the labels are {known}")
        guess = hint(label, (other for other in repeated if counts[other] >= 5 * counts[label]))
        if guess or counts[label] == 1:
            doubts.append(f"{places[label]}: {label!r}{guess} is read as a label of your own; pairs: {counts[label]}")
    return doubts
