"""Find the copies of a text within a corpus, by their words: they seldom share an id, or even their spacing."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from scipy.cluster.hierarchy import DisjointSet

from etre_core.data.documents import Document, pairs_of

RUN = 4  # words in a row
MIN_SHARED = 10  # runs, which is 13 words. Short sentences may share fewer by chance.
MAX_OWNERS = 20  # of a run. More add nothing to a group of copies, and would make time quadratic.

Words = tuple[str, ...]


@dataclass
class _Text:
    name: str  # of the first document that has it
    words: Words
    labelled: set[Words] = field(default_factory=set)  # the runs of its sentences with a labelled event


def words_of(text: str) -> Words:
    """Without case, spacing or punctuation, and with one spelling of each accent."""
    return tuple(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def runs_of(words: Words, length: int) -> set[Words]:
    return set(zip(*(words[start:] for start in range(length)), strict=False))


def originals(documents: Sequence[Document]) -> dict[str, str]:
    """By a document's name, the name of the first document that it is a copy of, also by way of other copies.

    A document without copies is left out. Passages go by the name of their whole document.
    """
    groups = DisjointSet(document.whole for document in documents)
    texts: dict[str, _Text] = {}  # by their letters and digits
    for document in documents:
        words = words_of(document.text)
        text = texts.setdefault("".join(words), _Text(document.whole, words))
        text.labelled |= _labelled_runs(document)
        groups.merge(text.name, document.whole)
    for one, other in _near_copies(list(texts.values())):
        groups.merge(one.name, other.name)
    first_of_group: dict[str, str] = {}
    first = {name: first_of_group.setdefault(groups[name], name) for name in groups}
    return {name: original for name, original in first.items() if original != name}


def _labelled_runs(document: Document) -> set[Words]:
    """A sentence shorter than RUN is one run."""
    numbers = {document.sentence_of(event) for pair in pairs_of([document]) for event in (pair.source, pair.target)}
    sentences = (words_of(document.text[document.boundaries[n] : document.boundaries[n + 1]]) for n in numbers)
    return {run for words in sentences for run in runs_of(words, min(RUN, len(words)))}


def _near_copies(texts: Sequence[_Text]) -> Iterator[tuple[_Text, _Text]]:
    """Two texts, if the second holds all the labelled runs of the first, or a third of them and MIN_SHARED at least.

    So a common footer makes no copy, as it has no label. Nor does a template: a run that over a third of the texts
    hold is not counted.
    """
    labelled = {run for text in texts for run in text.labelled}
    lengths = set(map(len, labelled))
    held = [[run for length in lengths for run in runs_of(text.words, length) if run in labelled] for text in texts]
    holders = Counter(run for runs in held for run in runs)
    template = {run for run, count in holders.items() if count > max(2, len(texts) / 3)}

    owners, sizes = defaultdict[Words, list[int]](list), list[int]()
    for number, text in enumerate(texts):
        sizes.append(len(counted := text.labelled - template))
        for run in counted:
            if len(owners[run]) < MAX_OWNERS:
                owners[run].append(number)
    for text, runs in zip(texts, held, strict=True):
        for owner, shared in Counter(owner for run in runs for owner in owners[run]).items():
            if shared == sizes[owner] or shared >= max(sizes[owner] / 3, MIN_SHARED):
                yield texts[owner], text
