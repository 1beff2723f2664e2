"""Read the texts to predict on, check their limits, and choose the pairs to predict."""

import re
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from etre_core.data.documents import Document, Found, Relation, sound
from etre_core.data.formats.links import report
from etre_core.data.formats.mail import read_mail
from etre_core.data.formats.offsets import check_offsets
from etre_core.data.formats.readers import (
    SUFFIXES,
    files_to_read,
    read_file,
    read_lines,
    report_unread,
    without_brat_texts,
)
from etre_core.data.sentences import MAX_EVENTS
from etre_core.errors import InputError, OtherFormat
from etre_core.support.files import decode, read_text, with_home
from etre_core.support.overwriting import check_replaceable, has_content, named_by_out, source_files
from etre_core.support.progress import say

MAX_CHARACTERS = 1_000_000  # of a document, whose pairs are held in memory
MAX_TEXT_BYTES, MAX_CORPUS_BYTES = 100 * 2**20, 1024 * 2**20  # of a file; MAVEN-ERE has thousands of documents in one

READ = (".txt", ".md", ".markdown", ".eml", *SUFFIXES)  # in a folder
CORPUS_FILES = (*SUFFIXES, ".json", ".ndjson")  # the last two are read as JSON Lines, unless they lie in a folder
MARKUP = (".doc", ".docx", ".epub", ".htm", ".html", ".odt", ".ods", ".pdf", ".rtf", ".xls", ".xlsx", ".xmi")


def read_texts(source: str | Path) -> list[Document]:
    """A file of text, a file in one of the corpus formats, a folder of them, or `-` for standard input."""
    return [found.document for found in sound(each_text(source if source == "-" else with_home(source)))]


def each_text(source: str | Path, out: Path | None = None) -> Iterator[Found | InputError]:
    """As `read_texts`, a document at a time. A bad one gives its error, and the others follow. `out` is no input."""
    skipped, ids = Counter[str](), set()
    for found in _standard_input(out, skipped) if source == "-" else _in_files(Path(source), out, skipped):
        try:
            if isinstance(found, InputError):
                raise found
            place, document = found.place, found.document
            if document.id in ids:
                raise InputError(f"{place}: the document id {document.id!r} is used twice")
            _check_limits(document, f"{place}, ")
        except InputError as error:
            yield error
        else:
            ids.add(document.id)
            check_offsets([found], refuse=False)
            yield found
    report(source, skipped)


def input_files(source: str) -> list[Path]:
    """The files that `each_text` reads."""
    if source == "-":
        return [Path("/dev/stdin")]
    path = Path(source)
    files = [file for file in source_files(path, READ) if file == path or file.suffix.lower() in READ]
    return files + [file.with_suffix(".txt") for file in files if file.suffix.lower() == ".ann"]


def _standard_input(out: Path | None, skipped: Counter[str]) -> Iterator[Found | InputError]:
    content, place = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1), "standard input"
    _check_size(len(content), MAX_TEXT_BYTES, place)
    if out and content and has_content(out, content):  # a pipe does not tell which file it carries
        check_replaceable([out], is_own=named_by_out, inputs=[out])
    opening = content.removeprefix(b"\xef\xbb\xbf").lstrip()[:100]
    if re.match(rb"<\?xml|<TimeML|text[,;\t]source[,;\t]", opening):
        raise InputError(f"{place}: it takes text or JSON Lines; give TimeML or CSV as a file")
    if re.match(rb'\{\s*"', opening):
        yield from read_lines(content, place, skipped, labelled=False)
    else:
        yield Found(place, Document(id="stdin", text=decode(content, place)))


def _in_files(source: Path, out: Path | None, skipped: Counter[str]) -> Iterator[Found | InputError]:
    files = files_to_read(source, READ)
    if not source.is_dir():
        yield from _in_file(source, source.stem, skipped)
        return
    files = without_brat_texts([file for file in files if not out or file.resolve() != out.resolve()])
    report_unread(source, [file for file in files if file.suffix.lower() not in READ], "files of other formats")
    files = [file for file in files if file.suffix.lower() in READ]
    if not files:
        raise InputError(f"{source}: the folder holds no {', '.join(READ)} file")
    stems = Counter(file.with_suffix("") for file in files)
    for file in files:
        stem = file.with_suffix("")
        name = file if stems[stem] > 1 and file.suffix != ".txt" else stem  # a.txt is named a, and a.md beside it a.md
        for found in _in_file(file, name.relative_to(source).as_posix(), skipped):
            if isinstance(found, OtherFormat) and file.suffix.lower() != ".jsonl":  # such as a table of sources
                say(f"{found.place}: skipped: {found.cause}")
            else:
                yield found


def _in_file(file: Path, name: str, skipped: Counter[str]) -> Iterator[Found | InputError]:
    suffix = file.suffix.lower()
    size = file.stat().st_size if file.exists() else 0  # the reader will name a link that leads nowhere
    try:
        if suffix in MARKUP:
            raise OtherFormat(file, f"a {suffix} file is not read; save it as plain text or as CSV")
        if suffix in CORPUS_FILES:
            _check_size(size, MAX_CORPUS_BYTES, file)
            yield from read_file(file, name, skipped, labelled=False)
        else:
            _check_size(size, MAX_TEXT_BYTES, file)
            document = read_mail(file, name) if suffix == ".eml" else Document(id=name, text=read_text(file))
            yield Found(str(file), document)
    except InputError as error:
        yield error


def as_documents(texts: Iterable[str | Document], place: str = "") -> list[Document]:
    """Wrap each string in a document, named d1, d2 and so on, and check the limits. `place` starts a message."""
    documents = [Document(id=f"d{n}", text=text) if isinstance(text, str) else text for n, text in enumerate(texts, 1)]
    for document in documents:
        _check_limits(document, place)
    return documents


def _check_size(size: int, limit: int, place: object) -> None:
    if size > limit:
        raise InputError(f"{place}: larger than the limit of {limit // 2**20:,} MB; split it")


def _check_limits(document: Document, place: str) -> None:
    place += f"document {document.id!r}"
    if len(document.text) > MAX_CHARACTERS:
        raise InputError(f"{place}: {len(document.text):,} characters, and the limit is {MAX_CHARACTERS:,}; split it")
    if document.relations:
        return
    # A sentence with many events is cut between them, so only events that overlap can exceed the limit.
    for sentence, count in Counter(map(document.sentence_of, document.events)).most_common():
        if count > MAX_EVENTS:
            place += f", the sentence at character {document.boundaries[sentence]}"
            raise InputError(f"{place}: {count} events that overlap, and the limit is {MAX_EVENTS}")


def nearby_pairs(document: Document) -> tuple[Relation, ...]:
    """Every two events in one sentence or in two adjacent ones, with the source first in the text."""
    events = sorted(document.events, key=lambda event: (event.start, event.end))
    sentences = [document.sentence_of(event) for event in events]
    return tuple(
        Relation(source=source.id, target=target.id)
        for place, source in enumerate(events)
        for target in events[place + 1 : bisect_right(sentences, sentences[place] + 1)]
    )


def with_nearby_pairs(document: Document) -> Document:
    """A document without relations gets all its nearby pairs."""
    return document.model_copy(update={"relations": document.relations or nearby_pairs(document)})
