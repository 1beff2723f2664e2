"""Seeded synthetic stories, so that everything runs without a corpus.

Each event gets an interval on a hidden timeline, and the labels are read off that timeline, so they are transitive.
The text gives it away only in part: by tense, by connectives, and by "maybe" for an event with no known time.
"""

from collections.abc import Sequence
from itertools import combinations
from random import Random

from etre_core.data.documents import Document, Event, build_document
from etre_core.relations import VAGUE, relation

PEOPLE = ("Ada", "Ben", "Cleo", "Dev", "Eva", "Finn", "Gus", "Hana", "Ivo", "June", "Kofi", "Lena", "Milo", "Nora")
VERBS = ("call", "climb", "cook", "cheer", "hunt", "knock", "land", "laugh", "paint", "play", "rest", "sail", "shout")
TENSES = ("had {}ed", "{}ed", "will {}")  # the three eras of a story, in order
# For each connective, the interval of the event after it, when the event before it spans (4, 6).
CONNECTIVES = {"before": (8, 9), "after": (1, 2), "while": (3, 7), "just as": (4, 6), "and midway": (4.5, 5.5)}


def stories(count: int, seed: int, *, points: bool = False) -> list[Document]:
    """`count` stories with six labels, or with four if `points`, which compares start points as MATRES does."""
    rng = Random(seed)
    return [_story(f"synthetic-{seed}-{number:03}", rng, points) for number in range(count)]


def _clauses(sentence: int, rng: Random) -> Sequence[tuple[str, str, tuple[float, float] | None]]:
    """For each clause of a sentence: the words before its subject, its tense, and its event's interval, if known."""
    era = rng.randrange(len(TENSES))
    # Within an era a story mostly moves forward. The odd flashback is not marked, so no model can be perfect.
    origin = 1000 * era + 10 * (sentence if rng.random() < 0.9 else -sentence)
    connective, (start, end) = rng.choice(list(CONNECTIVES.items()))
    said = "and" if rng.random() < 0.1 else connective
    clauses = [("", TENSES[era], (origin + 4, origin + 6)), (f" {said} ", TENSES[era], (origin + start, origin + end))]
    return [*clauses, (", and maybe ", "{}s", None)] if rng.random() < 0.35 else clauses


def _story(name: str, rng: Random, points: bool) -> Document:
    text, sentence_of, interval_of = "", {}, {}
    events: list[Event] = []
    for sentence in range(3):
        for lead, tense, interval in _clauses(sentence, rng):
            verb = tense.format(rng.choice(VERBS))
            text += f"{lead}{rng.choice(PEOPLE)} {verb}"
            key = f"e{len(events) + 1}"
            events.append(Event(id=key, start=text.rindex(" ") + 1, end=len(text)))  # the last word
            if points and interval:
                interval = interval[0], interval[0]
            sentence_of[key], interval_of[key] = sentence, interval
        text += ". "

    links = []
    for source, target in combinations(sentence_of, 2):
        if sentence_of[target] - sentence_of[source] <= 1:
            a, b = interval_of[source], interval_of[target]
            links.append((source, target, relation(a, b) if a and b else VAGUE))
    return build_document(name, text.rstrip(), events, links)
