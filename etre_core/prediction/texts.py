"""The text that a model is given: its files, its limits, and the pairs to predict in it."""

import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from etre_core.data.documents import Document, Relation, parse_documents
from etre_core.errors import InputError
from etre_core.files import decode, files_in, read_text

__all__ = ["read_texts"]

# A document's pairs are held in memory, and grow with the square of a sentence's events.
MAX_CHARACTERS, MAX_SENTENCE, MAX_EVENTS = 1_000_000, 2_000, 50
MAX_FILE_BYTES = 100 * 2**20


def read_texts(source: str | Path) -> list[Document]:
    """A text file, a JSON Lines file, a folder of them, or `-` for standard input."""
    if source == "-":
        content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        _check_size(len(content), "standard input")
        text = decode(content, "standard input")
        return _documents(text, "standard input", "stdin", text.lstrip().startswith('{"'))
    documents: dict[str, Document] = {}
    for file in files_in(folder := Path(source), (".txt", ".jsonl")):
        _check_size(file.stat().st_size, str(file))
        name = (file.relative_to(folder) if folder.is_dir() else Path(file.name)).with_suffix("").as_posix()
        for document in _documents(read_text(file), str(file), name, file.suffix.lower() in (".jsonl", ".json")):
            if documents.setdefault(document.id, document) is not document:
                raise InputError(f"{file}: the document id {document.id!r} is used twice")
    return list(documents.values())


def as_documents(texts: Iterable[str | Document]) -> list[Document]:
    """A plain string is named by its place: d1, d2 and so on."""
    return [Document(id=f"d{n}", text=text) if isinstance(text, str) else text for n, text in enumerate(texts, 1)]


def _documents(text: str, place: str, name: str, lines: bool) -> list[Document]:
    documents = parse_documents(text, place, check_labels=False) if lines else [Document(id=name, text=text)]
    for document in documents:
        check_limits(document, f"{place}, ")
    return documents


def _check_size(size: int, place: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{place}: larger than the limit of {MAX_FILE_BYTES // 2**20} MB; split it")


def check_limits(document: Document, place: str = "") -> None:
    place += f"document {document.id!r}"
    if len(document.text) > MAX_CHARACTERS:
        raise InputError(f"{place}: {len(document.text):,} characters, and the limit is {MAX_CHARACTERS:,}; split it")
    events = Counter(map(document.sentence_of, document.events))
    for number, (start, end) in enumerate(pairwise(document.boundaries)):
        where = f"{place}, the sentence at character {start}"
        if (length := len(" ".join(document.text[start:end].split()))) > MAX_SENTENCE:
            hint = "a sentence ends at . ! or ? before a capital or a digit"
            raise InputError(f"{where}: {length:,} characters, and the limit is {MAX_SENTENCE:,}; {hint}")
        if events[number] > MAX_EVENTS:
            raise InputError(f"{where}: {events[number]} events, and the limit is {MAX_EVENTS}")


def nearby_pairs(document: Document) -> tuple[Relation, ...]:
    """Every two events in one sentence or in two adjacent ones, with the source first in the text."""
    events = sorted(document.events, key=lambda event: (event.start, event.end))
    sentences = [document.sentence_of(event) for event in events]
    return tuple(
        Relation(source=source.id, target=target.id)
        for place, source in enumerate(events)
        for target in events[place + 1 : bisect_right(sentences, sentences[place] + 1)]
    )
