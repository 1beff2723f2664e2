"""Read a line of MAVEN-ERE (Wang et al., 2022), which labels chains of mentions in tokenised sentences."""

import re
from typing import Any

from pydantic import BaseModel

from etre_core.data.documents import Document, build_document, checked
from etre_core.data.formats.links import Skipped, merged, our_label
from etre_core.errors import InputError

_QUOTES = ("``", "''")  # as tokenisers write "

Spans = list[tuple[int, int]]  # where each token of a sentence starts and ends


class _Node(BaseModel, coerce_numbers_to_str=True):
    id: str


class _Mention(_Node):
    sent_id: int
    offset: tuple[int, int]  # in tokens, the end excluded
    trigger_word: str = ""


class _Chain(_Node):
    mention: list[_Mention]


class _Line(_Node):
    tokens: list[list[str]]
    sentences: list[str] = []
    events: list[_Chain] = []
    event_mentions: list[_Mention] = []  # the test file has these in place of chains, and no labels
    TIMEX: list[_Node] = []
    temporal_relations: dict[str, list[tuple[str, str]]] = {}


def is_maven(values: dict[str, Any]) -> bool:
    return "text" not in values and "tokens" in values and ("events" in values or "event_mentions" in values)


def read_maven(values: dict[str, Any], place: str, skipped: Skipped) -> Document:
    """Each mention is an event, and a link between two chains holds for all their mentions."""
    line = checked(_Line, values, place)
    text, spans = _text(line, skipped)
    events = []
    for mention in (*line.event_mentions, *(mention for chain in line.events for mention in chain.mention)):
        first, last = mention.offset
        where = f"{place}, mention {mention.id!r}: tokens {first} to {last} of sentence {mention.sent_id}"
        tokens = spans.get(mention.sent_id, [])
        if not 0 <= first < last <= len(tokens):
            raise InputError(f"{where} do not exist; both count from 0, and the end is excluded")
        start, end = tokens[first][0], tokens[last - 1][1]
        if mention.trigger_word and _letters(mention.trigger_word) != _letters(text[start:end]):
            raise InputError(f"{where} are {text[start:end]!r:.60}, not {mention.trigger_word!r:.60}")
        events.append({"id": mention.id, "start": start, "end": end})
    chains = {chain.id: [mention.id for mention in chain.mention] for chain in line.events}
    times, links = {time.id for time in line.TIMEX}, []
    for kind, pairs in line.temporal_relations.items():
        for source, target in pairs:
            if source in times or target in times:
                skipped["links to times"] += 1
            elif source not in chains or target not in chains:
                skipped["links to an unknown id"] += 1
            elif label := our_label(kind, skipped):
                links += [(a, b, label) for a in chains[source] for b in chains[target]]
    return build_document(line.id, text, events, merged(links, skipped), place)


def _text(line: _Line, skipped: Skipped) -> tuple[str, dict[int, Spans]]:
    """The sentences, with a blank line between them so that they stay apart, and the place of each token."""
    text, spans = "", {}
    for number, tokens in enumerate(line.tokens):
        sentence = line.sentences[number] if number < len(line.sentences) else ""
        if (places := _places(tokens, sentence)) is None:
            if sentence:
                skipped["sentences that differ from their tokens, which are read in their place"] += 1
            sentence = " ".join(tokens)
            places = _places(tokens, sentence) or []
        text += "\n\n" if number else ""
        spans[number] = [(len(text) + start, len(text) + end) for start, end in places]
        text += sentence
    return text, spans


def _places(tokens: list[str], sentence: str) -> Spans | None:
    """None unless the sentence is these tokens and white space."""
    places, end = [], 0
    for token in map(str.strip, tokens):
        start = len(sentence) - len(sentence[end:].lstrip())
        token = '"' if token in _QUOTES and sentence.startswith('"', start) else token
        if not sentence.startswith(token, start):
            return None
        end = start + len(token)
        places.append((start, end))
    return places


def _letters(words: str) -> str:
    return re.sub(r"\W", "", words).casefold()
