"""One's own corpus: JSON Lines, TimeML or CSV, as one file, a folder of files, or a folder of splits."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from etre_core.data.documents import Document, read_documents, refuse_stray_labels
from etre_core.data.links import report
from etre_core.data.spreadsheet import read_spreadsheet
from etre_core.data.timeml import read_linked
from etre_core.errors import InputError
from etre_core.files import files_in
from etre_core.relations import INTERVAL_LABELS, INVERSE

__all__: list[str] = []

SPLITS = ("train", "dev", "test")
SUFFIXES = (".jsonl", ".csv", ".tsv", ".tml", ".xml")


def read_parts(path: Path) -> dict[str, list[Document]]:
    """The documents by split, or all under `documents` if the path has no splits."""
    entries = sorted(path.iterdir()) if path.is_dir() else []
    readable = [entry for entry in entries if entry.is_dir() or entry.suffix.lower() in SUFFIXES]
    sources = {split: [entry for entry in readable if entry.stem.lower() == split] for split in SPLITS}
    if not any(sources.values()):
        sources = {"documents": [path]}
    if missing := [split for split, found in sources.items() if not found]:
        raise InputError(f"{path}: it has splits, but no folder {missing[0]} and no file such as {missing[0]}.jsonl")
    parts: dict[str, list[Document]] = {name: [] for name in sources}
    places: dict[str, tuple[Path, Document]] = {}
    skipped = Counter[str]()
    for name, found in sources.items():
        for file in (file for source in found for file in files_in(source, SUFFIXES)):
            for document in _read(file, skipped, alone=file == path):
                if document.id in places:
                    raise InputError(f"{file}: the document {document.id!r} is also in {places[document.id][0]}")
                places[document.id] = file, document
                parts[name].append(document)
    refuse_stray_labels({f"{file}, document {name!r}": document for name, (file, document) in places.items()})
    report(path, skipped)
    return parts


def _read(file: Path, skipped: Counter[str], *, alone: bool) -> list[Document]:
    if file.suffix.lower() in (".tml", ".xml"):
        return [read_linked(file, skipped)]
    if file.suffix.lower() in (".csv", ".tsv"):
        return read_spreadsheet(file, skipped)
    return read_documents(file, check_labels=alone)


def split_documents(parts: dict[str, list[Document]], seed: int, path: Path) -> dict[str, list[Document]]:
    """A corpus without splits gives a tenth of its labelled documents to dev, and a tenth to test."""
    for document in (document for documents in parts.values() for document in documents):
        if link := next((link for link in document.relations if link.label is None), None):
            raise InputError(f"{path}, document {document.id!r}: {link.source!r} to {link.target!r} has no label")
    if "documents" in parts:
        labelled = [document.id for document in parts["documents"] if document.relations]
        if len(labelled) < 3:
            raise InputError(f"{path}: three splits need three documents with relations, and it has {len(labelled)}")
        size = max(1, round(len(labelled) / 10))
        held_out = dict(zip(random.Random(seed).sample(labelled, 2 * size), ["dev", "test"] * size, strict=True))
        parts = {split: [d for d in parts["documents"] if held_out.get(d.id, "train") == split] for split in SPLITS}
    if empty := [split for split, documents in parts.items() if not any(d.relations for d in documents)]:
        raise InputError(f"{path}: the split {empty[0]} has no relation")
    return parts


def labels_of(documents: Sequence[Document]) -> tuple[str, ...]:
    """Those that occur, with their inverses: ours first, in their usual order."""
    found = {str(link.label) for document in documents for link in document.relations}
    ours = [label for label in INTERVAL_LABELS if {label, INVERSE[label]} & found]
    return (*ours, *sorted(found - set(ours)))
