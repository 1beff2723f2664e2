"""A pair as a prompt, and an answer as a label."""

import re
from collections.abc import Sequence

from etre_core.data import Pair
from etre_core.data.contexts import context
from etre_core.relations import POINT_LABELS, standard

OF_INTERVALS = {
    "BEFORE": "A ends before B starts",
    "AFTER": "A starts after B ends",
    "INCLUDES": "B happens during A",
    "IS_INCLUDED": "A happens during B",
    "SIMULTANEOUS": "they happen at the same time",
    "OVERLAP": "they share some time",
    "VAGUE": "the text does not tell",
}
OF_STARTS = OF_INTERVALS | {
    "BEFORE": "A starts before B starts",
    "AFTER": "A starts after B starts",
    "SIMULTANEOUS": "they start at the same time",
}


def in_words(label: str) -> str:
    return label.lower().replace("_", " ")


def marked(pair: Pair) -> str:
    """The pair's one or two sentences, with its events in brackets."""
    text, source, target = context(pair)
    marks = [(source[0], "[A: "), (source[1], "]"), (target[0], "[B: "), (target[1], "]")]
    for place, mark in sorted(marks, key=lambda item: (-item[0], item[1])):  # from the end, so that no place moves
        text = text[:place] + mark + text[place:]
    return text


def prompt(pair: Pair, labels: Sequence[str]) -> str:
    meanings = OF_STARTS if tuple(labels) == POINT_LABELS else OF_INTERVALS
    source, target = pair.mentions
    lines = [
        " ".join(f'"{in_words(label)}" means that {meanings[label]}.' for label in labels if label in meanings),
        f"Text: {marked(pair)}",
        f'When does event A, "{source}", happen, compared with event B, "{target}"? Reply with one option alone.',
        "Options:",
        *(f"- {in_words(label)}" for label in labels),
        "Answer:",
    ]
    return "\n".join(lines)


def read_label(answer: str, labels: Sequence[str]) -> str | None:
    """The label that stands on a line of its own, or None if there is no such label or more than one.

    A label inside a sentence does not count, since the sentence may deny it.
    """
    by_spelling = {standard(words): label for label in labels for words in (label, in_words(label))}
    found = set()
    for line in answer.splitlines():
        words = re.sub(r"^\W*answer\W*:", "", line, flags=re.IGNORECASE)
        found.add(by_spelling.get(standard(words.strip(" \t*`\"'.-"))))
    found.discard(None)
    return found.pop() if len(found) == 1 else None
