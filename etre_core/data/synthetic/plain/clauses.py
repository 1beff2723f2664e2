"""Clauses from the words of `words.yml`, with each event's word marked as `[A:opened]`."""

import re
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import yaml

PLACES = {"train": (0, 1, 2, 3, 5, 6, 7, 8), "dev": (4,), "test": (9,)}  # in each ten entries of a list
PLURAL = {"is": "are", "was": "were", "has": "have"}
FIRST_PERSON = {"is": "am", "has": "have"}


@cache
def load(name: str) -> dict[str, Any]:
    """`words.yml` or `forms.yml`."""
    return yaml.safe_load(Path(__file__).with_name(f"{name}.yml").read_text(encoding="utf-8"))


@cache
def words(name: str, split: str) -> list[str]:
    """The splits share no entry of any list."""
    entries = load("words")[name].strip().split(", ")
    return [entry.replace("_", ",") for place, entry in enumerate(entries) if place % 10 in PLACES[split]]


@cache
def verb_forms(verb: str) -> dict[str, str]:
    stem = verb + verb[-1] if verb in load("words")["doubled"].split() else verb
    past = participle = re.sub(r"(?<=[^aeiou])y$", "i", stem).removesuffix("e") + "ed"
    if irregular := re.search(rf"(?:^|, ){verb} (\w+) (\w+)", load("words")["irregular"]):
        past, participle = irregular.groups()
    present = verb + "es" if re.search("(s|sh|ch|x|z|o)$", verb) else re.sub(r"(?<=[^aeiou])y$", "ie", verb) + "s"
    going = re.sub(r"(?<=[^e])e$", "", re.sub(r"ie$", "y", stem)) + "ing"
    return {"base": verb, "s": present, "ed": past, "en": participle, "ing": going}


def clause(name: str, spec: str, rng: Random, split: str, shared: str | None = None) -> str:
    """Draw the words for `{name:spec}` in `forms.yml`. With a `shared` subject, that subject is left unsaid."""
    if spec == "noun":
        return f"the [{name}:{rng.choice(words('nouns', split))}]"
    *auxiliaries, form = (spec or "ed").split()
    # An entry reads "open the gate". A happening brings its own subject: "the snow/melt".
    [kind] = rng.choices(["acts", "moves", "happenings"], [5, 2, 0 if shared else 3])
    subject, _, deed = rng.choice(words(kind, split)).rpartition("/")
    verb, _, rest = deed.partition(" ")
    subject = subject or shared or rng.choice(words("people", split))

    may_be_passive = kind == "acts" and not shared and spec in ("", "had en")
    if may_be_passive and rng.random() < 0.25:
        subject, rest, form = rest, "", "en"
        auxiliaries = ["had", "been"] if spec else ["was"]
    if subject in ("we", "they", "I") or re.search(r"([^su]s|\bmen|children)$", subject):
        agreeing = FIRST_PERSON if subject == "I" else PLURAL
        auxiliaries = [agreeing.get(word, word) for word in auxiliaries]
        form = "base" if form == "s" else form

    tail = rng.choice(words("tails", split)) if rng.random() < 0.15 else ""
    parts = ["" if shared else subject, *auxiliaries, f"[{name}:{verb_forms(verb)[form]}]", rest, tail]
    return " ".join(filter(None, parts))
