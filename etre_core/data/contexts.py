"""What the encoder reads for a pair.

Neither paper marks the events in the input, so all pairs with the same context can share one row, and one encoder
pass, with the same logits. A pair's context follows from the sentences alone, never from which other pairs are there.

pair:  a row per pair, with its one or two sentences. The usual way, and the reference.
exact: the same sentences, one row for all their pairs.
wide:  the document is cut into windows of two or more sentences that overlap by one, and a pair reads its window.
       With two, this is exact, but a one-sentence pair reads the next sentence too (at the end, the one before).

A context that is too long is cut to a stretch of tokens around each event, which gives almost every pair a row of its
own. With `share_long`, a window that is too long gives way to the pair's sentences, and the stretches lie on a grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from etre_core.data.documents import Document, Pair
from etre_core.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

__all__ = ["Row", "context", "encode"]

Span = tuple[int, int]  # the end is excluded
Tokens = tuple[int, ...]


@dataclass
class Row:
    """One sequence of tokens, and the pairs that are read from it."""

    tokens: Tokens
    index: list[int] = field(default_factory=list)  # each pair's place in the list that was encoded
    spans: list[tuple[Span, Span]] = field(default_factory=list)  # the tokens of each pair's source and target


def context(pair: Pair, contexts: str = "exact", sentences: int = 2) -> tuple[str, Span, Span]:
    """The pair's text, with runs of white space collapsed, and the places of its source and target in that text."""
    document, numbers = pair.document, _sentences(pair, contexts, sentences)
    source, target = (_place(document, numbers, event.start, event.end) for event in (pair.source, pair.target))
    return _text(document, numbers), source, target


def lie_apart(pair: Pair, contexts: str, sentences: int) -> bool:
    """Whether no window holds both events, so that the pair's text would be two sentences with a gap between them."""
    numbers = _sentences(pair, contexts, sentences)
    return numbers[-1] - numbers[0] >= len(numbers)


def _sentences(pair: Pair, contexts: str, sentences: int) -> Sequence[int]:
    """The numbers of the sentences that make the pair's context."""
    count = len(pair.document.boundaries) - 1
    numbers = sorted(set(map(pair.document.sentence_of, (pair.source, pair.target))))
    if contexts == "wide" and count > 1:
        stride = sentences - 1
        first = min(numbers[0], count - 2) // stride * stride
        if numbers[-1] < first + sentences:
            return range(first, min(first + sentences, count))
    return tuple(numbers)


def _text(document: Document, numbers: Sequence[int]) -> str:
    return _up_to(document, numbers, len(document.text)).rstrip()


def _place(document: Document, numbers: Sequence[int], start: int, end: int) -> Span:
    return len(_up_to(document, numbers, start)), len(_up_to(document, numbers, end))


def _up_to(document: Document, numbers: Sequence[int], offset: int) -> str:
    """The context's text before this offset in the document."""
    # Every sentence but a document's last ends in white space, so two far sentences join cleanly.
    raw = "".join(document.text[document.boundaries[n] : min(document.boundaries[n + 1], offset)] for n in numbers)
    return " ".join(f"{raw}.".split())[:-1]  # the stop keeps a last space


def encode(
    pairs: Sequence[Pair],
    tokenizer: "PreTrainedTokenizerBase",
    contexts: str,
    max_tokens: int,
    suffixes: Sequence[str] | None = None,
    sentences: int = 2,
    share_long: bool = False,
) -> list[Row]:
    """Tokenize the pairs into rows. No pair is dropped. A pair's suffix follows its context, and is never cut."""
    documents, added_tokens = {id(pair.document): pair.document for pair in pairs}, len(tokenizer.added_tokens_decoder)

    # A context has far more pairs than events, so its tokens and its events' places are each found once.
    @cache
    def encoded(key: int, numbers: Sequence[int], suffix: str) -> _Encoding:
        return _tokenize(tokenizer, added_tokens, _text(documents[key], numbers), suffix)

    @cache
    def span_of(key: int, numbers: Sequence[int], suffix: str, start: int, end: int) -> Span:
        return encoded(key, numbers, suffix).span(*_place(documents[key], numbers, start, end))

    def read(pair: Pair, contexts: str, suffix: str) -> tuple[Tokens, list[Span]]:
        which = id(pair.document), _sentences(pair, contexts, sentences), suffix
        encoding = encoded(*which)
        if share_long and contexts == "wide" and len(encoding.tokens) > max_tokens:
            return read(pair, "exact", suffix)
        spans = [span_of(*which, event.start, event.end) for event in (pair.source, pair.target)]
        return encoding.cut(spans, max_tokens, on_grid=share_long)

    rows: dict[object, Row] = {}
    for index, pair in enumerate(pairs):
        try:
            tokens, (source, target) = read(pair, contexts, f" {suffixes[index]}" if suffixes else "")
        except InputError as error:
            where = f"document {pair.document.id!r}, pair {pair.source.id!r} to {pair.target.id!r}"
            raise InputError(f"{where}: {error}") from None
        row = rows.setdefault(index if contexts == "pair" else tokens, Row(tokens))
        row.index.append(index)
        row.spans.append((source, target))
    return list(rows.values())


def encode_texts(
    texts: Sequence[tuple[str, Span, Span]], tokenizer: "PreTrainedTokenizerBase", limit: int
) -> list[Row]:
    """A row for each pair's own text, with the places of its source and target as `context` gives them."""
    rows, added_tokens = [], len(tokenizer.added_tokens_decoder)
    for index, (text, *places) in enumerate(texts):
        if not all(0 <= start < end <= len(text) for start, end in places):
            raise InputError(f"rows_from: text {index} has {len(text)} characters, and its events lie at {places}")
        encoding = _tokenize(tokenizer, added_tokens, text)
        tokens, (source, target) = encoding.cut([encoding.span(*place) for place in places], limit)
        rows.append(Row(tokens, [index], [(source, target)]))
    return rows


class _Encoding(NamedTuple):
    length: int  # of the context, in characters. A suffix may follow it.
    tokens: Tokens
    starts: np.ndarray  # of each token, in characters
    ends: np.ndarray

    def span(self, start: int, end: int) -> Span:
        """The tokens that cover these characters."""
        covering = np.flatnonzero((start < self.ends) & (self.starts < end) & (self.starts < self.ends)).tolist()
        if not covering:
            raise InputError("the tokenizer gives no token for one of the events")
        return covering[0], covering[-1] + 1

    def cut(self, spans: list[Span], max_tokens: int, on_grid: bool = False) -> tuple[Tokens, list[Span]]:
        """At most `max_tokens` tokens, and the events' spans among them.

        It keeps a stretch of the context around each event, and all that lies outside the context: specials and suffix.
        """
        if len(self.tokens) <= max_tokens:
            return self.tokens, spans
        first, last = self.span(0, self.length)
        kept = {*range(first), *range(last, len(self.tokens))}
        width = (max_tokens - len(kept)) // 2
        for start, end in spans:
            if end - start > width:
                raise InputError(f"its events and template do not fit into max_tokens ({max_tokens})")
            left = (start + end - width) // 2
            if on_grid:  # neighbours overlap, so that an event has an eighth of the width or more before it
                snapped = start - (start - first) % (width - width // 4) - width // 8
                left = snapped if end <= snapped + width else left
            left = min(max(left, first), last - width)
            kept.update(range(left, left + width))
        places = {old: new for new, old in enumerate(sorted(kept))}
        return tuple(self.tokens[old] for old in places), [(places[start], places[end - 1] + 1) for start, end in spans]


@lru_cache(1024)  # the dev set comes again in each epoch
def _tokenize(tokenizer: "PreTrainedTokenizerBase", _added_tokens: int, text: str, suffix: str = "") -> _Encoding:
    """`_added_tokens` is in the cache's key, since a new token changes the result."""
    encoding = tokenizer(text + suffix, return_offsets_mapping=True, verbose=False)
    return _Encoding(len(text), tuple(encoding["input_ids"]), *np.reshape(encoding["offset_mapping"], (-1, 2)).T)
