"""`etre data`: write a corpus as JSON Lines, and count what it holds."""

from collections import Counter
from pathlib import Path

from etre_core.data.corpora.catalog import CORPORA, read_source
from etre_core.data.documents import SPLITS, as_lines, pairs_of, write_documents
from etre_core.data.formats.readers import SUFFIXES
from etre_core.support.files import with_home
from etre_core.support.overwriting import (
    add_to_ledger,
    check_replaceable,
    has_content,
    is_among,
    is_in_ledger,
    source_files,
)
from etre_core.support.progress import say


def export(source: str, out: Path, matres_split: str) -> None:
    """An earlier export in `out` is replaced whole, so that none of its splits is read with the new ones."""
    out = with_home(out)
    path = None if source in CORPORA else with_home(source)
    parts = {out / f"{name}.jsonl": documents for name, documents in read_source(source, matres_split).items()}
    inputs = source_files(path, SUFFIXES) if path else []
    changed = [target for target in parts if not has_content(target, as_lines(parts[target]).encode())]
    # Any earlier split would be read with the new export, or in its place. Someone else's unsplit file would not.
    earlier = [out / f"{split}.jsonl" for split in SPLITS]
    if _is_export(unsplit := out / "documents.jsonl"):
        earlier.append(unsplit)
    stale = [file for file in earlier if file.exists() and file not in parts]
    check_replaceable([*changed, *stale], is_own=_is_export, inputs=inputs)

    for target, documents in parts.items():
        if target in changed:
            write_documents(documents, target)
        if not is_among(target, inputs):
            add_to_ledger(target, "export", path)
        counts = Counter(pair.label or "no label" for pair in pairs_of(documents))
        events = sum(len(document.events) for document in documents)
        say(f"{target}: {len(documents)} documents, {counts.total()} pairs, {events} events")
        if counts:
            say("  " + ", ".join(f"{label} {count}" for label, count in counts.most_common()))
    for file in stale:
        file.unlink()
        say(f"{file}: removed, as a part of the earlier export")


def _is_export(path: Path) -> bool:
    return is_in_ledger(path, "export")
