"""Clauses from the words of `words.yml`, with each event's word marked as `[A:opened]`."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import yaml

PLACES = {"train": (0, 1, 2, 3, 5, 6, 7, 8), "dev": (4,), "test": (9,)}  # in each ten entries of a list
PLURAL = {"is": "are", "was": "were", "has": "have"}


@cache
def _lists() -> dict[str, list[str]]:
    lists = yaml.safe_load(Path(__file__).with_name("words.yml").read_text(encoding="utf-8"))
    return {name: entries.strip().split(", ") for name, entries in lists.items()}


@cache
def words(name: str, split: str) -> list[str]:
    """The splits share no entry of any list."""
    return [entry.replace("_", ",") for place, entry in enumerate(_lists()[name]) if place % 10 in PLACES[split]]


@cache
def verb_forms(verb: str) -> dict[str, str]:
    stem = verb + verb[-1] if verb in _lists()["doubled"][0].split() else verb
    past = participle = re.sub(r"(?<=[^aeiou])y$", "i", stem).removesuffix("e") + "ed"
    for forms in map(str.split, _lists()["irregular"]):
        if forms[0] == verb:
            _, past, participle = forms
    present = verb + "es" if re.search("(s|sh|ch|x|z|o)$", verb) else re.sub(r"(?<=[^aeiou])y$", "ie", verb) + "s"
    going = re.sub(r"(?<=[^e])e$", "", re.sub(r"ie$", "y", stem)) + "ing"
    return {"base": verb, "s": present, "ed": past, "en": participle, "ing": going}


def agreeing(subject: str, before: list[str]) -> list[str]:
    """The words before a verb, as this subject needs them."""
    if subject == "I":
        return [{"is": "am", "has": "have"}.get(word, word) for word in before]
    return [PLURAL.get(word, word) for word in before] if is_plural(subject) else before


def is_plural(subject: str) -> bool:
    return subject in ("we", "they", "I") or bool(re.search(r"([^su]s|\bmen|children)$", subject))


@dataclass
class Clause:
    """Formatting it draws its words: see `forms.yml`. With a `shared` subject, that subject is left unsaid."""

    name: str
    rng: Random
    split: str
    shared: str | None = None

    def __format__(self, spec: str) -> str:
        if spec == "noun":
            return f"the [{self.name}:{self._draw('nouns')}]"
        *before, form = (spec or "ed").split()
        kind = self.rng.choices(["acts", "moves", "happenings"], [5, 2, 0 if self.shared else 3])[0]
        subject, _, deed = self._draw(kind).rpartition("/")
        verb, _, rest = deed.partition(" ")
        subject = subject or self.shared or self._draw("people")
        if kind == "acts" and not self.shared and spec in ("", "had en") and self.rng.random() < 0.25:
            subject, rest, form = rest, "", "en"  # the passive
            before = ["had", "been"] if spec else ["was"]
        word = verb_forms(verb)["base" if form == "s" and is_plural(subject) else form]
        tail = self._draw("tails") if self.rng.random() < 0.15 else ""
        parts = ["" if self.shared else subject, *agreeing(subject, before), f"[{self.name}:{word}]", rest, tail]
        return " ".join(filter(None, parts))

    def _draw(self, name: str) -> str:
        return self.rng.choice(words(name, self.split))
