"""Documents from the forms of `forms.yml` and the times of `times.py`: a training set, and two suites to score on."""

import re
from itertools import combinations, product
from random import Random

from etre_core.data.documents import Document, build_document
from etre_core.data.synthetic.plain.clauses import clause, load, words
from etre_core.data.synthetic.plain.times import KINDS, draw_times, span

FINGERPRINT = "6684a6dda4c3"  # of the training set, for the names of runs
MARK = re.compile(r"\[(@?)(\w+):([^\]]*)\]")  # [A:opened] is the event A, and [@A:Monday] its time
SENTENCE_START = re.compile(r"((?:^|(?<!\bMr)(?<!\bMs)(?<!\bDr)\.\s)(?:\[@?\w:)?)([a-z])")  # up to its first letter
FAR = "far apart"
LONG = ("years", "months of years", "full dates", "mixed dates", "24-hour clock")  # they have enough different times


def plain_sentences(size: int = 6000) -> list[Document]:
    """To train on. A few are long stories, in which most pairs lie far apart."""
    rng, forms, documents = Random("train"), load("forms"), []
    for number in range(size):
        [what] = rng.choices(["form", "three", "together", "times", "story"], [52, 8, 1, 37, 2])
        if what == "times":
            kind = rng.choice([*KINDS["train"], "24-hour clock", "12-hour clock", "years"])
            text = _timed(kind, rng.choice([2, 2, 3, 4]), rng, "train")
        elif what == "story":
            text = _timed(rng.choice(LONG), rng.randint(9, 13), rng, "train", fillers=1)
        else:
            templates = rng.choice(list(forms["train"].values())) if what == "form" else forms[what]
            text = _filled(rng.choice(templates), rng, "train")
        if rng.random() < 0.15:  # so that a form is not always alone in its text
            text = " ".join(rng.sample([text, _filler(rng, "train")], 2))
        documents.append(_document(f"plain-{number}", text, together=what == "together"))
    return documents


def plain_suite(split: str, each: int = 20) -> list[Document]:
    """`dev` or `test`: so many documents of each form in each order, with one pair each, and words of their own.

    A document names its `form`, and says whether that is `held_out` of training.
    """
    forms, documents = load("forms"), []
    held_out = [*forms[split], *KINDS[split]]
    templates = forms["train"] | forms[split]
    for form in [*forms["train"], *KINDS["train"], *held_out, FAR]:
        rng = Random(f"{split}/{form}")
        for label, number in product(("BEFORE", "AFTER"), range(each)):
            while True:  # until a text has the label
                if form == FAR:
                    text = _timed("mixed dates", 2, rng, split, fillers=12)
                elif form in templates:
                    text = _filled(rng.choice(templates[form]), rng, split)
                else:
                    text = _timed(form, 2, rng, split)
                document = _document(f"{form}, {label.lower()} {number}", text)
                if document.relations[0].label == label:
                    break
            documents.append(document.model_copy(update={"form": form, "held_out": form in held_out}))
    return documents


def _filled(template: str, rng: Random, split: str) -> str:
    """A template of `forms.yml`, with its choices made and its clauses drawn."""
    template = re.sub(r"\(([^()]*)\)", lambda choices: rng.choice(choices[1].split("|")), template)
    who = rng.choice(words("people", split))
    opening = rng.choice(words("openings", split)) + " " if rng.random() < 0.1 else ""
    template = template.replace("{who}", who).replace("{span}", span(rng))

    def drawn(field: re.Match[str]) -> str:
        name, spec = field.groups()
        return clause(name.upper(), spec, rng, split, who if name.islower() else None)

    return opening + re.sub(r"\{(\w):?(.*?)\}", drawn, template)


def _filler(rng: Random, split: str) -> str:
    """A sentence without a marked event."""
    return MARK.sub(r"\3", _filled("{A}.", rng, split))


def _timed(kind: str, count: int, rng: Random, split: str, fillers: int = 0) -> str:
    """So many events with a time, told in any order. Up to `fillers` sentences without a time follow each."""
    times = draw_times(kind, count, rng)
    [style] = rng.choices(["after", "before", "either", "log"], [4, 2, 4, 1])
    joints = [". ", ". ", ", and ", "; ", ", but ", " and "] if count < 4 and not fillers else [". "]
    text = ""
    for place, time in rng.sample(list(enumerate(times)), count):
        name = chr(ord("A") + place)
        what = clause(name, rng.choices(["", "had en"], [12, 1])[0], rng, split)
        when = time.replace("[", f"[@{name}:")
        if style == "log" and re.search(r"\[\d", time):  # a log's line starts with a number, and has no preposition
            text += f"{when[when.index('[') :]}{rng.choice([' ', ': ', ' - '])}{what}.\n"
        elif style == "before" or (style == "either" and rng.random() < 0.5):
            text += f"{when}{rng.choice([',', ',', ''])} {what}{rng.choice(joints)}"
        else:
            text += f"{what} {when}{rng.choice(joints)}"
        for _ in range(rng.randint(fillers // 4, fillers)):
            text += _filler(rng, split) + " "
    return re.sub(r"(\.|;|,? and|, but)\s$", ".", text)


def _document(name: str, marked: str, together: bool = False) -> Document:
    """The events' names are in the order of time. An event's own time is among `times`, as in TDG."""
    marked = re.sub(r" +([,.])", r"\1", marked)
    marked = SENTENCE_START.sub(lambda found: found[1] + found[2].upper(), marked)
    marked = marked.replace(".].", ".]")  # "p.m." ends its sentence
    events, times, time_links = {}, [], []
    for mark in MARK.finditer(marked):
        at, event, mention = mark.groups()
        start = len(MARK.sub(r"\3", marked[: mark.start()]))
        place = {"id": at + event, "start": start, "end": start + len(mention)}
        if at:
            times.append(place)
            time_links.append({"source": event, "target": at + event, "label": "IS_INCLUDED"})
        else:
            events[event] = place
    links = [(a, b, "SIMULTANEOUS" if together else "BEFORE" if a < b else "AFTER") for a, b in combinations(events, 2)]
    return build_document(name, MARK.sub(r"\3", marked), events.values(), links, times=times, time_links=time_links)
