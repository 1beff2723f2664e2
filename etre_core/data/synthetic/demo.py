"""Seeded synthetic stories, so that everything runs without a corpus.

Each event gets an interval on a hidden timeline, and the labels are read off that timeline, so they are transitive.
The text gives it away only in part: by tense, by connectives, and by "maybe" for an event with no known time.
"""

import random
from itertools import combinations
from typing import NamedTuple

from etre_core.data.documents import Document, Event, build_document
from etre_core.relations import VAGUE, relation

PEOPLE = ("Ada", "Ben", "Cleo", "Dev", "Eva", "Finn", "Gus", "Hana", "Ivo", "June", "Kofi", "Lena", "Milo", "Nora")
VERBS = ("call", "climb", "cook", "cheer", "hunt", "knock", "land", "laugh", "paint", "play", "rest", "sail", "shout")
TENSES = ("had {}ed", "{}ed", "will {}")  # the three eras of a story, in order
# For each connective, the interval of the event after it, when the event before it spans (4, 6).
CONNECTIVES = {"before": (8, 9), "after": (1, 2), "while": (3, 7), "just as": (4, 6), "and midway": (4.5, 5.5)}


class _Clause(NamedTuple):
    lead: str  # the words before the subject
    form: str  # the verb phrase, with {} for the verb
    interval: tuple[float, float] | None  # None: the story does not say when


def stories(count: int, seed: int, *, points: bool = False) -> list[Document]:
    """`count` stories with six labels, or with four if `points`, which compares start points as MATRES does."""
    rng = random.Random(seed)
    return [_story(f"synthetic-{seed}-{number:03}", rng, points) for number in range(count)]


def _sentence(number: int, rng: random.Random) -> list[_Clause]:
    era = rng.randrange(len(TENSES))
    # Within an era a story mostly moves forward. The odd flashback is not marked, so no model can be perfect.
    origin = 1000 * era + 10 * (number if rng.random() < 0.9 else -number)
    connective, (start, end) = rng.choice(list(CONNECTIVES.items()))
    said = "and" if rng.random() < 0.1 else connective
    clauses = [
        _Clause("", TENSES[era], (origin + 4, origin + 6)),
        _Clause(f" {said} ", TENSES[era], (origin + start, origin + end)),
    ]
    if rng.random() < 0.35:
        clauses.append(_Clause(", and maybe ", "{}s", None))
    return clauses


def _story(name: str, rng: random.Random, points: bool) -> Document:
    text, sentence_of, interval_of = "", {}, {}
    events: list[Event] = []
    for number in range(3):
        for clause in _sentence(number, rng):
            *auxiliary, verb = clause.form.format(rng.choice(VERBS)).split()
            text += clause.lead + " ".join([rng.choice(PEOPLE), *auxiliary, verb])
            event = Event(id=f"e{len(events) + 1}", start=len(text) - len(verb), end=len(text))
            events.append(event)
            sentence_of[event.id], interval_of[event.id] = number, clause.interval
        text += ". "

    def label(source: str, target: str) -> str:
        a, b = interval_of[source], interval_of[target]
        if a is None or b is None:
            return VAGUE
        return relation((a[0], a[0]), (b[0], b[0])) if points else relation(a, b)

    links = [(a, b, label(a, b)) for a, b in combinations(sentence_of, 2) if sentence_of[b] - sentence_of[a] <= 1]
    return build_document(name, text.rstrip(), events, links)
