"""Keep scored documents out of training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from etre_core.data.copies import runs_of, words_of
from etre_core.data.corpora.catalog import load_corpus
from etre_core.data.documents import Document

__all__ = ["without_copies"]

RUN = 8  # words in a row. Stock phrases are this long too, so one run in common does not make a copy.


def without_copies(documents: Iterable[Document], held_out: Sequence[Document]) -> list[Document]:
    """Two texts are copies if half the runs of words of either are in the other. So a passage is a copy of its whole.

    Case, spacing and punctuation do not count. A text shorter than a run is looked for whole.
    """
    words = [words_of(document.text) for document in held_out]
    sizes, owners = [], defaultdict[tuple[str, ...], list[int]](list)
    for number, own in enumerate(words):
        sizes.append(len(runs := runs_of(own, min(RUN, len(own)))))
        for run in runs:
            owners[run].append(number)
    lengths = {len(run) for run in owners}

    def is_copy(document: Document) -> bool:
        own = words_of(document.text)
        shared = Counter(number for n in lengths for run in runs_of(own, n) for number in owners.get(run, ()))
        size = len(runs_of(own, RUN)) or len(own) + 1
        return any(2 * count >= min(size, sizes[number]) for number, count in shared.items())

    return [document for document in documents if not is_copy(document)]


def public_held_out() -> list[Document]:
    """The dev and test documents of TB-Dense and MATRES. Those of the other public corpora are in no training set."""
    return [document for corpus in map(load_corpus, ("tbdense", "matres")) for document in (*corpus.dev, *corpus.test)]
