"""A run's share of a corpus: folds for cross-validation, and UAST's labelled sets and pools (its Section 3.3)."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from etre_core.data.corpora.catalog import CORPORA, Corpus, load_corpus, public_held_out
from etre_core.data.documents import Document, Pair, pairs_of
from etre_core.data.leaks import without_copies
from etre_core.data.splits import wholes
from etre_core.errors import InputError
from etre_core.settings import Settings

__all__ = ["corpus_for", "pool_for"]

Units = list[list[Pair]]  # what is labelled or left out as a whole: the pairs of a document, or a single pair


@dataclass(frozen=True)
class Candidates:
    """All the pairs that a pool may be taken from. Every pool is a prefix, so one set of MC passes serves them all."""

    pairs: list[Pair]  # without their labels
    hidden: list[str | None]  # for diagnostics, and for the control gold-pool
    size: int  # of this run's pool

    @property
    def pool(self) -> list[Pair]:
        return self.pairs[: self.size]

    @property
    def with_labels(self) -> list[Pair]:
        return [replace(pair, label=label) for pair, label in zip(self.pool, self.hidden, strict=False)]


def corpus_for(settings: Settings) -> Corpus:
    """With `folds`, the training and dev documents are dealt into folds of about equally many pairs, and one is dev."""
    corpus = load_corpus(settings.corpus, settings.matres_split, settings.split_seed)
    if settings.rule:
        corpus = replace(corpus, rule=settings.rule)
    if settings.hold_out_public:
        corpus = replace(corpus, train=without_copies(corpus.train, public_held_out()))
    if settings.folds is None:
        return corpus
    dealt = [*corpus.train, *(corpus.dev if settings.fold_dev else ())]
    documents = wholes((document for document in dealt if document.relations), corpus.original_of)
    if len(documents) < settings.folds:
        raise InputError(f"folds: {corpus.name} has {len(documents)} documents to deal into {settings.folds} folds")
    # GroupKFold deals the same way, but does not promise how it breaks ties, and a run's name stands for its fold.
    sizes, train, dev = [0] * settings.folds, [], []
    for passages in sorted(documents, key=lambda passages: -len(pairs_of(passages))):
        smallest = sizes.index(min(sizes))
        sizes[smallest] += len(pairs_of(passages))
        if smallest == settings.fold:
            dev += passages
        else:
            train += passages
    return replace(corpus, train=train, dev=dev)


def copies_in_folds(settings: Settings) -> dict[str, str]:
    """For a run's name: the copies that decide its fold, which the corpus's fingerprint does not show."""
    if settings.folds is None or settings.corpus in CORPORA:
        return {}
    return load_corpus(settings.corpus, split_seed=settings.split_seed).original_of


def labelled_pairs(corpus: Corpus, settings: Settings) -> list[Pair]:
    """The start of one seeded permutation, so that smaller shares nest in larger ones."""
    pairs = _flat(_divided(_permuted(corpus.train, settings), settings)[0])
    if not pairs:
        raise InputError(f"labelled: a share of {settings.labelled} of {corpus.name}'s training set holds no pair")
    return pairs


def pool_for(settings: Settings) -> list[Pair]:
    """The unlabelled pairs that a student with these settings is given."""
    return pool_candidates(corpus_for(settings), settings).pool


def pool_candidates(corpus: Corpus, settings: Settings) -> Candidates:
    """The end of the same permutation, or the other corpus's training set without our dev and test documents."""
    if settings.pool == "same":
        units = _permuted(corpus.train, settings)
        free = _divided(units, settings)[1][::-1]
    else:
        held_out = set() if settings.keep_leak else {document.id for document in (*corpus.dev, *corpus.test)}
        other = load_corpus(CORPORA[corpus.name].other, settings.matres_split)
        units = free = _permuted([document for document in other.train if document.id not in held_out], settings)
    size = len(_flat(free[: round(settings.unlabelled * len(units))]))
    if settings.count_pairs:
        wanted = settings.unlabelled * len(_flat(units))
        size = min(accumulate(map(len, free)), key=lambda size: abs(size - wanted), default=0)
    if size == 0:
        raise InputError(f"unlabelled: a share of {settings.unlabelled} leaves the pool of {corpus.name} empty")
    pairs = _flat(free)
    return Candidates([replace(pair, label=None) for pair in pairs], [pair.label for pair in pairs], size)


def _divided(units: Units, settings: Settings) -> tuple[Units, Units]:
    """The labelled units and the others. TB-Dense's documents have 20 to 900 pairs, so their number says little."""
    if not settings.count_pairs:
        count = round(settings.labelled * len(units))
        return units[:count], units[count:]
    lacking, labelled, others = settings.labelled * len(_flat(units)), [], []
    for unit in units:
        if len(unit) / 2 <= lacking:  # it brings the share nearer
            labelled.append(unit)
            lacking -= len(unit)
        else:
            others.append(unit)
    return labelled, others


def _permuted(documents: Sequence[Document], settings: Settings) -> Units:
    if settings.split_by == "document":
        units = [pairs_of(passages) for passages in wholes(documents)]
    else:
        units = [[pair] for pair in pairs_of(documents)]
    random.Random(settings.split_seed).shuffle(units)
    return units


def _flat(units: Units) -> list[Pair]:
    return [pair for unit in units for pair in unit]
