"""Tell copies of a text by their words, since they seldom share an id, or even their spacing."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scipy.cluster.hierarchy import DisjointSet

from etre_core.data.documents import Document

__all__: list[str] = []

RUN = 8  # words in a row. Stock phrases are this long too, so one run in common does not make a copy.
MIN_SHARED = 8  # runs, which is 15 words. Short sentences from one template share fewer, and are no copies.
MAX_OWNERS = 20  # of a run. More add nothing to a group of copies, and would make time quadratic in a common footer.

Words = tuple[str, ...]


def words_of(document: Document) -> Words:
    """Without case, spacing or punctuation, and with one spelling of each accent."""
    return tuple(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", document.text).casefold()))


def runs_of(words: Words, length: int) -> set[Words]:
    return set(zip(*(words[start:] for start in range(length)), strict=False))


def originals(documents: Sequence[Document]) -> dict[str, str]:
    """By a document's name, the name of the first document that it is a copy of, also by way of other copies.

    A document without copies is left out. Passages go by the name of their whole document.
    """
    joined = DisjointSet(document.whole for document in documents)
    first_with: dict[str, str] = {}  # by a text's letters and digits, the first document that has them
    texts: list[tuple[Words, str]] = []
    for document in documents:
        words = words_of(document)
        letters = "".join(words)
        if letters not in first_with:
            first_with[letters] = document.whole
            texts.append((words, document.whole))
        joined.merge(first_with[letters], document.whole)
    for one, other in _near_copies(texts):
        joined.merge(one, other)
    first_of_group: dict[str, str] = {}
    first = {name: first_of_group.setdefault(joined[name], name) for name in joined}
    return {name: original for name, original in first.items() if original != name}


def _near_copies(texts: Sequence[tuple[Words, str]]) -> Iterator[tuple[str, str]]:
    """The names of two texts, if the longer holds all of the shorter, or half its runs and MIN_SHARED at least."""
    texts = sorted(texts, key=lambda text: len(text[0]))
    owners = defaultdict[Words, list[int]](list)  # by run, the shorter texts that have it
    sizes: list[int] = []  # how many runs each of those has
    lengths = set[int]()  # of their runs: a text shorter than RUN is one run
    for number, (words, name) in enumerate(texts):
        shared = Counter(other for length in lengths for run in runs_of(words, length) for other in owners.get(run, ()))
        for other, count in shared.items():
            if count == sizes[other] or count >= max(sizes[other] / 2, MIN_SHARED):
                yield texts[other][1], name
        lengths.add(length := min(RUN, len(words)))
        sizes.append(len(runs := runs_of(words, length)))
        for run in runs:
            if len(owners[run]) < MAX_OWNERS:
                owners[run].append(number)
