"""A corpus by name or by path: its splits, labels and scoring rule, and the fingerprint that names its runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

from etre_core.data.corpora.matres import read_matres
from etre_core.data.corpora.omnitemp import read_omnitemp
from etre_core.data.corpora.tbdense import read_tbdense
from etre_core.data.corpora.tddiscourse import read_tddiscourse
from etre_core.data.corpora.tdg import read_tdg_in_text_order
from etre_core.data.documents import SPLITS, Document, Splits, pairs_of
from etre_core.data.formats.own import labels_of, read_parts
from etre_core.data.formats.readers import SUFFIXES
from etre_core.data.leaks import originals
from etre_core.data.splits import split_documents, with_dev
from etre_core.data.synthetic.demo import stories
from etre_core.errors import InputError
from etre_core.relations import INTERVAL_LABELS, POINT_LABELS
from etre_core.support.files import digest, files_in, with_home
from etre_core.support.progress import say

MATRES_SPLITS = ("tempacl", "timebank", "timebank-small")


@dataclass(frozen=True)
class Description:
    """What is known of a corpus apart from its documents."""

    title: str
    labels: tuple[str, ...]
    rule: str
    other: str  # the corpus whose training set is its pool in UAST's Tables 2 and 3
    synthetic: bool = False
    like: str = "tbdense"  # the papers' corpus that it stands for, in a table that treats their two apart
    symmetric: tuple[str, ...] = ()  # labels that are none of ours, and hold both ways


class _Descriptions(dict[str, Description]):
    def __missing__(self, path: str) -> Description:
        """Any other name is the path of a user's own corpus."""
        labels = labels_of(_read_own(path, _version_of(path)))
        return Description(Path(path).resolve().name, labels, "all", "matres")


# `name in CORPORA` holds for these alone. `CORPORA[path]` also describes a user's own corpus, which it has to read.
CORPORA = _Descriptions(
    {
        "tbdense": Description("TB-Dense", INTERVAL_LABELS, "all", "matres"),
        "matres": Description("MATRES", POINT_LABELS, "vague-negative", "tbdense", like="matres"),
        "tddman": Description("TDDMan", INTERVAL_LABELS[:5], "all", "matres"),
        "tddauto": Description("TDDAuto", INTERVAL_LABELS[:5], "all", "matres"),
        "omnitemp": Description("OmniTemp", POINT_LABELS, "vague-negative", "matres", like="matres"),
        "tdg": Description("TDG", ("BEFORE", "AFTER", "OVERLAP"), "all", "matres", symmetric=("OVERLAP",)),
        "demo": Description("Synthetic (6 labels)", INTERVAL_LABELS, "all", "demo4", synthetic=True),
        "demo4": Description(
            "Synthetic (4 labels)", POINT_LABELS, "vague-negative", "demo", synthetic=True, like="matres"
        ),
    }
)

# Pinned, so that a run can be named, and its record found, on a machine that does not have the corpus.
FINGERPRINTS = {
    "tbdense": "d950e93487bf",
    "tddman": "5c38d1bfadf1",
    "tddauto": "3c35c2f3c36f",
    "omnitemp": "571be524bf7f",
    "tdg": "2949caaea699",
    "matres/tempacl": "ebc903444068",
    "matres/timebank": "6ef5fcbf1bd4",
    "matres/timebank-small": "65f1e6dc7d67",
}


@dataclass(frozen=True)
class Corpus:
    name: str
    labels: tuple[str, ...]
    rule: str
    train: Sequence[Document]
    dev: Sequence[Document]
    test: Sequence[Document]

    @property
    def splits(self) -> dict[str, Sequence[Document]]:
        return {split: getattr(self, split) for split in SPLITS}

    @cached_property
    def original_of(self) -> dict[str, str]:
        """The copies among the training and dev documents, which share a fold. A built-in corpus's folds are fixed."""
        return {} if self.name in CORPORA else originals([*self.train, *self.dev])

    def fingerprint(self) -> str:
        """A hash of all that a model can see: texts, sentence boundaries, pairs and labels, in order."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        splits = [[(d.model_dump(exclude_unset=True), d.boundaries) for d in part] for part in self.splits.values()]
        return digest([self.labels, self.rule, splits])


def load_corpus(name: str, matres_split: str = "tempacl", split_seed: int = 0) -> Corpus:
    """A corpus of `CORPORA`, downloaded on first use, or one's own by its path, split by the seed if need be."""
    return _built_in(name, matres_split) if name in CORPORA else _own(name, _version_of(name), split_seed)


def public_held_out() -> list[Document]:
    """The dev and test documents of TB-Dense and MATRES. Those of the other public corpora are in no training set."""
    return [document for corpus in map(load_corpus, ("tbdense", "matres")) for document in (*corpus.dev, *corpus.test)]


def read_source(name: str, matres_split: str) -> Mapping[str, Sequence[Document]]:
    """As `load_corpus`, but a path without splits is left whole, and may lack labels."""
    if name in CORPORA:
        return load_corpus(name, matres_split).splits
    return with_dev(_read_own(name, _version_of(name)), 0, with_home(name))


def documents_to_score(name: str, split: str | None, matres_split: str) -> Sequence[Document]:
    """By default the test split. A path that has no splits is scored whole."""
    if name in CORPORA:
        return load_corpus(name, matres_split).splits[split or "test"]
    _version_of(name)  # refuses a path that does not exist
    parts = read_parts(with_home(name), refuse_offsets=False)  # a miscount that both files share does no harm
    if "documents" in parts or (len(parts) == 1 and not split):
        if split:
            say(f"{name}: it has no splits, so all of it is scored")
        [documents] = parts.values()
        return documents
    split = split or "test"
    return parts[split] if pairs_of(parts.get(split, ())) else load_corpus(name).splits[split]


def _version_of(name: str) -> str:
    """A digest that changes when one of the corpus's files does, so that an edited corpus is read again."""
    if not (path := with_home(name)).exists():
        raise InputError(f"corpus {name!r}: no such file or folder, and none of {', '.join(CORPORA)}")
    files = [file for file in files_in(path) if file.suffix.lower() in (*SUFFIXES, ".txt") or file == path]
    # A broken link is named when it is read.
    return digest([(str(f.resolve()), f.stat().st_mtime_ns, f.stat().st_size) for f in files if f.exists()])


@lru_cache(8)
def _read_own(name: str, _version: str) -> Splits:
    return read_parts(with_home(name))


@lru_cache(8)
def _own(name: str, version: str, seed: int) -> Corpus:
    about = CORPORA[name]
    return Corpus(name, about.labels, about.rule, **split_documents(_read_own(name, version), seed, with_home(name)))


@cache
def _built_in(name: str, matres_split: str) -> Corpus:
    if matres_split not in MATRES_SPLITS:
        raise InputError(f"unknown MATRES split {matres_split!r}; choose from {', '.join(MATRES_SPLITS)}")
    about = CORPORA[name]
    if about.synthetic:
        points = about.labels == POINT_LABELS
        parts = [stories(count, seed + 3 * points, points=points) for seed, count in enumerate((100, 12, 24))]
        return Corpus(name, about.labels, about.rule, *parts)
    readers: dict[str, Callable[[], Splits]] = {
        "tbdense": read_tbdense,
        "matres": partial(read_matres, matres_split),
        "tddman": partial(read_tddiscourse, "TDDMan"),
        "tddauto": partial(read_tddiscourse, "TDDAuto"),
        "omnitemp": read_omnitemp,
        "tdg": read_tdg_in_text_order,
    }
    corpus = Corpus(name, about.labels, about.rule, **readers[name]())
    if corpus.fingerprint() != fingerprint(name, matres_split):
        raise RuntimeError(f"{name}: the reader or the sentence splitter changed, so stored runs no longer match")
    return corpus


def fingerprint(name: str, matres_split: str, split_seed: int = 0) -> str:
    """For a run's name. A public corpus is not read for it."""
    key = f"matres/{matres_split}" if name == "matres" else name
    return FINGERPRINTS.get(key) or load_corpus(name, split_seed=split_seed).fingerprint()
