"""Count the steps and the tokens of a run without its corpus, from the corpus's size."""

import math
from dataclasses import dataclass
from functools import cache

from etre_core.data import CORPORA, load_corpus, pairs_of
from etre_core.data.contexts import context
from etre_core.methods.registry import method_named
from etre_core.methods.student_batches import POOL_BATCHES
from etre_core.settings import Batching, Cert, Han, MeanTeacher, Sample, Settings

CHARACTERS_A_TOKEN = 4.8  # of news, with RoBERTa's tokenizer
TEMPLATE_TOKENS = 20  # that Encoder K reads after a context
SENTENCE_TOKENS = 26
LAYOUTS = (("pair", 2), ("exact", 2), ("wide", 2), ("wide", 4))  # `contexts` and `sentences`


@dataclass(frozen=True)
class Size:
    train: int  # pairs
    dev: int
    test: int
    layouts: tuple[tuple[int, int], ...]  # the training set's rows and tokens, in each of LAYOUTS


PUBLIC_SIZES = {  # as `count` gives them
    "tbdense": Size(4032, 629, 1427, ((4032, 225815), (619, 26053), (356, 18333), (141, 13289))),
    "tddman": Size(3975, 650, 1500, ((3975, 242037), (1078, 57176), (1078, 57176), (1026, 56584))),
    "tddauto": Size(32607, 1435, 4258, ((32607, 2120221), (4928, 276572), (4765, 271732), (4390, 255734))),
    "omnitemp": Size(1734, 667, 1082, ((1734, 119954), (648, 41677), (619, 41401), (520, 38306))),
    "tdg": Size(8676, 1286, 706, ((8676, 347022), (5075, 203027), (3738, 214733), (1735, 175044))),
    "matres/tempacl": Size(10097, 2643, 837, ((10097, 606809), (3262, 166719), (2116, 129111), (935, 103903))),
    "matres/timebank": Size(6336, 6404, 837, ((6336, 369572), (2468, 124106), (1668, 99550), (764, 82647))),
    "matres/timebank-small": Size(6336, 1598, 837, ((6336, 369572), (2468, 124106), (1668, 99550), (764, 82647))),
}


def count(corpus: str, matres_split: str) -> Size:
    """Read a corpus, and find its size."""
    train, dev, test = (pairs_of(documents) for documents in load_corpus(corpus, matres_split).splits.values())
    layouts = []
    for contexts, sentences in LAYOUTS:
        texts = [context(pair, contexts, sentences)[0] for pair in train]
        rows = texts if contexts == "pair" else set(texts)
        layouts.append((len(rows), round(sum(len(text) / CHARACTERS_A_TOKEN + 2 for text in rows))))
    return Size(len(train), len(dev), len(test), tuple(layouts))


@cache
def size_of(corpus: str, matres_split: str) -> Size:
    return PUBLIC_SIZES.get(f"matres/{matres_split}" if corpus == "matres" else corpus) or count(corpus, matres_split)


@dataclass
class Work:
    steps: float = 0
    trained: float = 0  # tokens, with their padding
    predicted: float = 0
    passed: float = 0  # with dropout on, and without gradients

    def train(self, epochs: float, steps: float, tokens: float) -> None:
        self.steps += epochs * math.ceil(steps)
        self.trained += epochs * tokens


def work_of(settings: Settings, *, shares_passes: bool = False) -> Work:
    """Rounds and Ks that may stop early are counted in full. `shares_passes`: another student has made the first."""
    size, work = size_of(settings.corpus, settings.matres_split), Work()
    labelled, tokens = settings.labelled * size.train, _tokens(size, settings, settings.labelled)
    method = method_named(settings.method)
    padding, epochs = _padding(settings), settings.epochs

    if method.keys:  # each pair has a row of its own, as it ends in that pair's template
        rows, all_tokens = _layout(size, settings)
        each = max(all_tokens / rows, size.layouts[0][1] / size.train) + TEMPLATE_TOKENS
        steps = settings.key_steps or labelled / settings.key_batch_size
        work.train(settings.key_stop or settings.key_epochs, steps, steps * settings.key_batch_size * each * padding)
        work.predicted += labelled * each
        epochs = 0
    elif settings.uses(Han):  # the encoder is frozen
        epochs = settings.student_epochs
        work.predicted += epochs * tokens
    elif method.pool:
        epochs = settings.rounds * settings.student_epochs
        _add_student(work, size, settings, shares_passes)
    else:
        work.train(epochs, labelled / settings.batch_size, tokens * padding)
    if settings.uses(Cert):
        text = size.layouts[-1][1]
        view = text * _padding(settings.replace(contexts="pair"))  # a row for each sentence
        work.train(settings.cert_epochs, text / SENTENCE_TOKENS / settings.cert_batch_size, view)
        work.predicted += settings.cert_epochs * view

    if settings.reuse_frozen:  # the frozen layers run once
        work.predicted += tokens
    dev_scorings = 1 + (epochs if settings.choose_on_dev else 1)
    work.predicted += (dev_scorings * size.dev + size.test) / size.train * _tokens(size, settings, 1)
    return work


def _add_student(work: Work, size: Size, settings: Settings, shares_passes: bool) -> None:
    method, same = method_named(settings.method), settings.pool == "same"
    source = size if same else size_of(CORPORA[settings.corpus].other, settings.matres_split)
    labelled, tokens = settings.labelled * size.train, _tokens(size, settings, settings.labelled)
    pool, pool_tokens = settings.unlabelled * source.train, _tokens(source, settings, settings.unlabelled)
    selected = settings.selected if settings.uses(Sample) else 1  # share of the pool

    steps = (labelled + selected * pool) / settings.batch_size
    if settings.like_batches and settings.uses(Batching):
        steps = labelled / settings.batch_size
        epoch = tokens if method.pool_unread else tokens + pool_tokens * min(1, POOL_BATCHES * labelled / pool)
    elif method.pool_unread:
        epoch = tokens * (labelled + selected * pool) / labelled
    elif same:  # labelled and selected pairs share their rows
        epoch = _tokens(size, settings, settings.labelled + selected * settings.unlabelled)
    else:
        epoch = tokens + _tokens(source, settings, selected * settings.unlabelled)
    work.train(settings.rounds * settings.student_epochs, steps, epoch * _padding(settings))

    if settings.uses(MeanTeacher):  # the average reads each batch too
        work.passed += work.trained
    elif method.passes:
        candidates = 0 if shares_passes else _tokens(source, settings, 1 - settings.labelled if same else 1)
        work.passed += settings.passes * (candidates + (settings.rounds - 1) * pool_tokens)
        work.predicted += candidates
    elif not (method.pool_unread or method.pool_labels):  # one pass labels the pool
        work.predicted += settings.rounds * pool_tokens


def _padding(settings: Settings) -> float:
    """A training batch's tokens with their padding, as a multiple of those without."""
    if settings.lean:  # rows lie end to end
        return 1
    if settings.contexts == "pair":  # rows are not grouped by length
        return 1.85
    reads_pool = settings.uses(Batching) and not method_named(settings.method).pool_unread
    joins_two_groups = settings.like_batches and reads_pool
    return 1.35 if joins_two_groups else 1.07


def _layout(size: Size, settings: Settings) -> tuple[int, int]:
    """Of the nearest of LAYOUTS."""
    sentences = 4 if settings.contexts == "wide" and settings.sentences > 2 else 2
    return size.layouts[LAYOUTS.index((settings.contexts, sentences))]


def _tokens(size: Size, settings: Settings, share: float) -> float:
    """In the rows that hold this share of the training pairs."""
    rows, tokens = _layout(size, settings)
    if settings.split_by == "document":
        return share * tokens
    # A row is read if any of its pairs is drawn. Their number is taken to be geometric, with this mean.
    pairs = size.train / rows
    return tokens * pairs * share / (1 + (pairs - 1) * share)
