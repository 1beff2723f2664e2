"""What the other corpora can teach a model. Each kind of label is a *question*, asked of two stretches of one text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from etre_core.data import (
    read_caters,
    read_maccrobat,
    read_omnitemp,
    read_sketches,
    read_stories,
    read_tdg,
)
from etre_core.data.corpora.catalog import fingerprint, load_corpus, public_held_out
from etre_core.data.corpora.timebank import ATTRIBUTES, read_timebank
from etre_core.data.documents import Document, Event, Pair, as_lines, in_text_order, pairs_of
from etre_core.data.leaks import without_copies
from etre_core.data.shares import corpus_for
from etre_core.data.synthetic.plain.sentences import FINGERPRINT, plain_sentences
from etre_core.errors import InputError
from etre_core.settings import Settings
from etre_core.support.files import digest

PLAIN, STORIES, SKETCHES, ORDER = "plain", "stories", "sketches", "order"
# The corpora that share the question ORDER, with the weight of a pair.
ORDERED = {"omnitemp": 1.0, STORIES: 0.2, SKETCHES: 0.4, "maccrobat": 1.0, "caters": 1.5}
IMPLIED = {"maccrobat": 0.015, "caters": 0.2}  # they label few pairs, from which many more follow
# These give every event its time, so any other is known not to be its own. With how many sentences back it may stand.
OWN_TIMES = {"tdg": range(2), "tdg-far": range(2, 8), PLAIN: range(2), STORIES: range(2), SKETCHES: range(8)}
READERS = {  # any other name is that of a corpus, or a path
    "timebank": read_timebank,
    "tdg": read_tdg,
    "tdg-far": read_tdg,
    "omnitemp": read_omnitemp,
    PLAIN: lambda: {"train": plain_sentences()},
    STORIES: read_stories,
    SKETCHES: read_sketches,
    "maccrobat": read_maccrobat,
    "caters": read_caters,
}
# The training documents of one of these may be the test documents of another.
OF_TIMEBANK = ("matres", "tbdense", "tddman", "tddauto", "timebank")
WORD = re.compile(r"\w[\w\u0300-\u036f]*")


@dataclass(frozen=True)
class Question:
    name: str
    pairs: Sequence[Pair]  # a question about one event or word pairs it with itself
    weight: float  # of each pair, where a pair of the scored corpus has 1. The values were set by judgement.
    relation: bool = False  # it asks how two events stand in time


def extra_documents(settings: Settings) -> dict[str, list[Document]]:
    """The training documents of each corpus in `extra`, without copies of any that is scored."""
    scored, found = corpus_for(settings), {}
    for name in dict.fromkeys(settings.extra):
        if name != settings.corpus:
            held_out = [*scored.dev, *scored.test, *(public_held_out() if name in OF_TIMEBANK else ())]
            documents = _read(name) if name in READERS else load_corpus(name, split_seed=settings.split_seed).train
            found[name] = without_copies(documents, held_out)
    if not any(found.values()):
        raise InputError("extra: it names no document but the scored corpus's own; name another corpus")
    return found


def identity(name: str, settings: Settings) -> str:
    """For a run's name. The public files are pinned by their checksums."""
    if name == PLAIN:
        return FINGERPRINT
    if name in (STORIES, SKETCHES):
        return digest(as_lines(_read(name)))
    return name if name in READERS else fingerprint(name, "tempacl", settings.split_seed)


@cache
def _read(name: str) -> Sequence[Document]:
    documents = READERS[name]()["train"]
    if name == "tdg-far":  # it adds only the times that stand far from their events
        return [document.model_copy(update={"relations": ()}) for document in documents]
    return documents


def questions_of(name: str, documents: Sequence[Document]) -> Iterator[Question]:
    """Questions of one name are one question, whichever corpus they come from."""
    pairs = pairs_of(documents)
    ordered = in_text_order(pairs, {str(pair.label) for pair in pairs} - {"OVERLAP"})
    yield Question(ORDER if name in ORDERED else name, ordered, ORDERED.get(name, 0.5), relation=True)
    if name in IMPLIED:
        yield Question(ORDER, in_text_order(_implied(documents), ["BEFORE"]), IMPLIED[name], relation=True)
    if name in OWN_TIMES:
        asked = [pair for document in documents for pair in _own_times(document, OWN_TIMES[name])]
        yield Question("own time", asked, 0.2)
    if name in ("tdg", "timebank"):
        links = [pair for document in documents for pair in _time_links(document)]
        yield Question(f"{name} date", [pair for pair in links if pair.source is pair.target], 0.2)
    if name == "timebank":
        yield Question("timebank time", [pair for pair in links if pair.source is not pair.target], 0.2)
        yield Question("word", [pair for document in documents for pair in _tagged_words(document)], 0.05)
        for key in ATTRIBUTES:
            yield Question(key, [pair for document in documents for pair in _attributes(document, key)], 0.05)


def _implied(documents: Sequence[Document]) -> Iterator[Pair]:
    for document in documents:
        events = {event.id: event for event in document.events}
        for earlier, later in dict(document)["implied"]:
            yield Pair(document, events[earlier], events[later], "BEFORE")


def _times(document: Document) -> dict[str, Event]:
    return {time["id"]: Event(**time) for time in dict(document)["times"]}


def _time_links(document: Document) -> Iterator[Pair]:
    """The document's date is not in its text, so an event's link to that pairs the event with itself."""
    events, times = {event.id: event for event in document.events}, _times(document)
    for link in dict(document)["time_links"]:
        event = events[link["source"]]
        yield Pair(document, event, times.get(link["target"], event), link["label"])


def _own_times(document: Document, distances: range) -> Iterator[Pair]:
    """Each event with each time that stands so many sentences before it."""
    own = {(link.source.id, link.target.id) for link in _time_links(document) if link.label == "IS_INCLUDED"}
    for time in _times(document).values():
        for event in document.events:
            if document.sentence_of(event) - document.sentence_of(time) in distances:
                yield Pair(document, event, time, "YES" if (event.id, time.id) in own else "NO")


def _tagged_words(document: Document) -> Iterator[Pair]:
    """Each word, labelled as a time's first word, a later word of a time, an event's last word, or another."""
    event_ends = {event.end for event in document.events}
    time_at = {offset: time.start for time in _times(document).values() for offset in range(time.start, time.end)}
    previous = None
    for match in WORD.finditer(document.text):
        word = Event(id=match[0], start=match.start(), end=match.end())
        time = time_at.get(word.start)
        if time is None:
            label = "EVENT" if word.end in event_ends else "OTHER"
        else:
            label = "TIME_GOES_ON" if time == previous else "TIME"
        yield Pair(document, word, word, label)
        previous = time


def _attributes(document: Document, key: str) -> Iterator[Pair]:
    values = [getattr(event, key, "").upper() for event in document.events]
    if key == "polarity" and values.count("NEG") > values.count("POS"):  # some of AQUAINT's files are so marked
        return
    for event, value in zip(document.events, values, strict=True):
        if key == "modality":
            value = "NO" if value in ("", "NONE") else "YES"
        if value:
            yield Pair(document, event, event, value)
