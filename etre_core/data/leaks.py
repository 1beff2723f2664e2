"""Keep scored documents out of training. A copy is known by its words, since two corpora seldom share their ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from etre_core.data.corpora import load_corpus
from etre_core.data.documents import Document

__all__ = ["without_copies"]

RUN = 8  # words in a row. Stock phrases are this long too, so one run in common does not make a copy.


def without_copies(documents: Iterable[Document], held_out: Sequence[Document]) -> list[Document]:
    """Two texts are copies if half the runs of words of either are in the other. So a passage is a copy of its whole.

    Case, spacing and punctuation do not count. A text shorter than a run is looked for whole.
    """
    words = [_words(document) for document in held_out]
    sizes, owners = [], defaultdict[tuple[str, ...], list[int]](list)
    for number, own in enumerate(words):
        sizes.append(len(runs := _runs(own, min(RUN, len(own)))))
        for run in runs:
            owners[run].append(number)
    lengths = {len(run) for run in owners}

    def is_copy(document: Document) -> bool:
        own = _words(document)
        shared = Counter(number for n in lengths for run in _runs(own, n) for number in owners.get(run, ()))
        size = len(_runs(own, RUN)) or len(own) + 1
        return any(2 * count >= min(size, sizes[number]) for number, count in shared.items())

    return [document for document in documents if not is_copy(document)]


def public_held_out() -> list[Document]:
    """The dev and test documents of TB-Dense and MATRES. Those of the other public corpora are in no training set."""
    return [document for corpus in map(load_corpus, ("tbdense", "matres")) for document in (*corpus.dev, *corpus.test)]


def _words(document: Document) -> list[str]:
    return re.findall(r"[^\W_]+", document.text.casefold())


def _runs(words: Sequence[str], length: int) -> set[tuple[str, ...]]:
    return set(zip(*(words[start:] for start in range(length)), strict=False))
