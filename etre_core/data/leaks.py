"""Find copies of a text, to keep scored documents out of training.

Copies seldom share an id, or even their spacing, so texts are compared by their n-grams of words.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from etre_core.data.documents import Document, pairs_of

__all__ = ["without_copies"]

LONG = 8  # words of an n-gram in `without_copies`. Stock phrases are this long too, so one in common makes no copy.
SHORT = 4  # words of an n-gram in `originals`
MIN_SHARED = 10  # short n-grams, which is 13 words. Short sentences may share fewer by chance.
MAX_OWNERS = 20  # of a short n-gram. More add nothing to a group of copies, and would make time quadratic.

Words = tuple[str, ...]


@dataclass
class _Text:
    name: str  # of the first document that has it
    words: Words
    labelled: set[Words]  # the n-grams of its sentences with a labelled event


def without_copies(documents: Iterable[Document], held_out: Sequence[Document]) -> list[Document]:
    """Two texts are copies if half the n-grams of either are in the other. So a passage is a copy of its whole.

    Case, spacing and punctuation do not count. A text shorter than an n-gram is looked for whole.
    """
    theirs = [_ngrams_or_whole(_words(document.text), LONG) for document in held_out]
    owners = _owners(theirs)
    lengths = set(map(len, owners))

    def is_copy(document: Document) -> bool:
        words = _words(document.text)
        shared = Counter(owner for ngram in _ngrams(words, lengths) for owner in owners.get(ngram, ()))
        size = len(_ngrams(words, [LONG])) or len(words) + 1
        return any(2 * count >= min(size, len(theirs[owner])) for owner, count in shared.items())

    return [document for document in documents if not is_copy(document)]


def originals(documents: Sequence[Document]) -> dict[str, str]:
    """By a document's name, the name of the first document that it is a copy of, also by way of other copies.

    A document without copies is left out. Passages go by the name of their whole document.
    """
    groups = DisjointSet(document.whole for document in documents)
    texts: dict[str, _Text] = {}  # by their letters and digits
    for document in documents:
        words = _words(document.text)
        text = texts.setdefault("".join(words), _Text(document.whole, words, set()))
        bounds = document.boundaries
        for n in {document.sentence_of(event) for pair in pairs_of([document]) for event in (pair.source, pair.target)}:
            text.labelled |= _ngrams_or_whole(_words(document.text[bounds[n] : bounds[n + 1]]), SHORT)
        groups.merge(text.name, document.whole)
    _merge_near_copies(list(texts.values()), groups)
    first_of_group: dict[str, str] = {}
    first = {name: first_of_group.setdefault(groups[name], name) for name in groups}
    return {name: original for name, original in first.items() if original != name}


def _merge_near_copies(texts: Sequence[_Text], groups: DisjointSet) -> None:
    """Merge two texts' groups if one holds all the labelled n-grams of the other, or a third and MIN_SHARED at least.

    So a common footer makes no copy, as it has no label. Nor does a template: an n-gram that over a third of the texts
    hold is not counted.
    """
    labelled = {ngram for text in texts for ngram in text.labelled}
    lengths = set(map(len, labelled))
    held = [_ngrams(text.words, lengths) & labelled for text in texts]
    template = {ngram for ngram, holders in _owners(held).items() if len(holders) > max(2, len(texts) / 3)}
    counted = [text.labelled - template for text in texts]
    owners = _owners(counted)
    for text, ngrams in zip(texts, held, strict=True):
        for owner, shared in Counter(owner for ngram in ngrams for owner in owners[ngram][:MAX_OWNERS]).items():
            size = len(counted[owner])
            if shared == size or shared >= max(size / 3, MIN_SHARED):
                groups.merge(texts[owner].name, text.name)


def _words(text: str) -> Words:
    """Without case, spacing or punctuation, and with one spelling of each accent."""
    return tuple(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def _ngrams(words: Words, lengths: Iterable[int]) -> set[Words]:
    return {words[start : start + n] for n in lengths for start in range(len(words) - n + 1)}


def _ngrams_or_whole(words: Words, length: int) -> set[Words]:
    return _ngrams(words, [min(length, len(words))]) if words else set()


def _owners(texts: Iterable[set[Words]]) -> dict[Words, list[int]]:
    """For each n-gram, the numbers of the texts that have it."""
    owners = defaultdict(list)
    for number, ngrams in enumerate(texts):
        for ngram in ngrams:
            owners[ngram].append(number)
    return owners
