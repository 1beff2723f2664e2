"""`etre data`: write a corpus as JSON Lines, and count what it holds."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from etre_core.data.corpora import CORPORA, read_source
from etre_core.data.documents import Document, read_documents, write_documents
from etre_core.errors import InputError
from etre_core.support.files import with_home
from etre_core.support.progress import say

__all__: list[str] = []


def export(source: str, out: Path, matres_split: str) -> None:
    out, read = with_home(out), with_home(source).resolve()
    parts = {out / f"{name}.jsonl": documents for name, documents in read_source(source, matres_split).items()}
    for target, documents in parts.items():
        if source not in CORPORA and target.exists() and read in (out.resolve(), target.resolve()):
            _refuse_to_change(target, documents)
    for target, documents in parts.items():
        write_documents(documents, target)
        counts = Counter(link.label or "no label" for document in documents for link in document.relations)
        events = sum(len(document.events) for document in documents)
        say(f"{target}: {len(documents)} documents, {counts.total()} pairs, {events} events")
        if counts:
            say("  " + ", ".join(f"{label} {count}" for label, count in counts.most_common()))


def _refuse_to_change(target: Path, documents: Sequence[Document]) -> None:
    with contextlib.suppress(InputError):
        if read_documents(target, check_labels=False) == list(documents):
            return
    raise InputError(f"--out: {target} is the input, which would be lost")
