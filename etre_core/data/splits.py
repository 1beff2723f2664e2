"""Give a user's corpus the splits that it lacks. The passages of one document stay together, and so do copies."""

import random
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from etre_core.data.documents import SPLITS, Document, Splits, pairs_of, split_in_turn
from etre_core.data.leaks import originals
from etre_core.errors import InputError
from etre_core.support.progress import say

SPLIT_NAMES = {  # as users name them
    "train": "train",
    "training": "train",
    "dev": "dev",
    "development": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
    "testing": "test",
}


def wholes(documents: Iterable[Document], original_of: Mapping[str, str] = {}) -> list[list[Document]]:
    """The passages of each document, in order, with those of its copies. Most documents are one passage."""
    grouped: dict[str, list[Document]] = {}
    for document in documents:
        grouped.setdefault(original_of.get(document.whole, document.whole), []).append(document)
    return list(grouped.values())


def with_dev(parts: Splits, seed: int, path: Path) -> Splits:
    """Given splits need train, and test or dev. Beside train, a single one serves as test, and dev is drawn."""
    if "documents" in parts:
        return parts
    if parts.keys() == {"train", "dev"}:
        say(f"{path}: it has no test split, so its dev split serves as test")
        parts = {"train": parts["train"], "test": parts["dev"]}
    if "train" not in parts or "test" not in parts:
        missing = [split for split in SPLITS if split not in parts]
        kinds = " and ".join(f"no folder {split}" for split in missing)
        raise InputError(f"{path}: it has splits, but {kinds}, nor a file such as {missing[-1]}.jsonl or such rows")
    if "dev" in parts:
        return parts
    drawn = _draw(parts["train"], ["dev"], seed, path, "drawing dev from train needs two")
    say(f"{path}: it has no dev split, so that is drawn from train; documents: {len(drawn['dev'])}")
    return drawn | {"test": parts["test"]}


def split_documents(parts: Splits, seed: int, path: Path) -> Splits:
    """All three splits, with labels. A corpus without splits gives a tenth of its documents to dev, and to test."""
    for pair in pairs_of(chain(*parts.values())):
        if pair.label is None:
            where = f"{path}, document {pair.document.id!r}"
            raise InputError(f"{where}: {pair.source.id!r} to {pair.target.id!r} has no label")
    if "documents" in parts:
        parts = _draw(parts["documents"], ["dev", "test"], seed, path, "three splits need three")
    elif parts.keys() == set(SPLITS) and not pairs_of(parts["test"]):
        say(f"{path}: its test split has no labels, as in MAVEN-ERE, so its dev split serves as test")
        parts = {"train": parts["train"], "test": parts["dev"]}
    parts = with_dev(parts, seed, path)
    if empty := [split for split, documents in parts.items() if not pairs_of(documents)]:
        raise InputError(f"{path}: the split {empty[0]} has no relation")
    return parts


def _draw(documents: Sequence[Document], held_out: list[str], seed: int, path: Path, needs: str) -> Splits:
    """Draw a tenth of the labelled documents for each split in `held_out`. The others are for training."""
    original_of = originals(documents)

    def group(document: Document) -> str:
        return original_of.get(document.whole, document.whole)

    labelled = list(dict.fromkeys(group(document) for document in documents if document.relations))
    if len(labelled) <= len(held_out):
        copies = ", as the copies of a text count as one" if original_of else ""
        raise InputError(f"{path}: {needs} documents with relations, and it has {len(labelled)}{copies}")
    if original_of:
        copy, original = next(iter(original_of.items()))
        say(f"{path}: documents that share a split with a copy, as {copy!r} does with {original!r}: {len(original_of)}")
    splits = held_out * max(1, round(len(labelled) / 10))
    drawn = dict(zip(random.Random(seed).sample(labelled, len(splits)), splits, strict=True))
    return split_in_turn(documents, [drawn.get(group(document), "train") for document in documents])
