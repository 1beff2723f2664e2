"""A run, and its name: a hash of everything that affects its result, and of nothing else."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from etre_core import training
from etre_core.data.corpora.catalog import CORPORA, fingerprint
from etre_core.errors import InputError
from etre_core.methods.registry import Method, method_named, other_inputs
from etre_core.prediction.code import source_of
from etre_core.settings import Settings
from etre_core.support.files import digest, encoder_identity


@dataclass(frozen=True)
class Custom:
    """A user's own code. No hash covers all that it may call, so the run is stored only if the user names it."""

    parts: dict[str, Callable[..., Any]]  # by the argument of `experiment.run`
    options: dict[str, Any] | None  # None where the method takes none
    name: str | None
    version: int | None

    def __post_init__(self) -> None:
        try:
            json.dumps(self.options, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"options: they enter the run's name and record, so must be JSON: {error}") from None

    def identity(self) -> dict[str, object]:
        label = {"name": self.name, "version": self.version}
        if self.options is None:
            return label | {key: key in self.parts for key in ("select", "weigh")}
        return label | {"options": self.options} | {k: name_of(part) for k, part in self.parts.items() if k != "fit"}

    @cached_property
    def code(self) -> str:
        """A hash of the definitions, as far as they can be found. It is no part of the run's name."""
        return digest(source_of(self.parts.values(), mutable=False))


@dataclass(frozen=True)
class Run:
    settings: Settings
    custom: Custom | None = None
    paper: str = ""  # whose settings the profile gave it
    owner: str = ""  # a table with repeats. Its blocks may start again, so no other table may share this run.
    members: Sequence["Run"] = ()  # the runs whose models its `fit` needs
    # What is stored of it. None of these enters its name.
    keep: bool = False  # the weights, in the cache
    predictions: bool = True  # in the record, with the points of its figures
    diagnostics: bool = True  # the record's details

    @property
    def method(self) -> Method:
        return method_named(self.settings.method)

    @property
    def parts(self) -> dict[str, Callable[..., Any]]:
        """The user's own code, if it has any."""
        return self.custom.parts if self.custom else {}

    @cached_property
    def parent(self) -> "Run | None":
        """The teacher of a student, or the Encoder K of a TempACL run."""
        if not self.method.parent:
            return None
        parent = Run(self.method.parent(self.settings), paper=self.paper)
        if parent.method.keys:  # any table may use a K
            return parent
        return replace(parent, owner=self.owner, predictions=self.predictions, diagnostics=self.diagnostics)

    @property
    def needs(self) -> list["Run"]:
        """The runs that must be trained before this one."""
        return [self.parent, *self.members] if self.parent else list(self.members)

    @cached_property
    def data(self) -> list[str]:
        """The fingerprint of the corpus, and of the other corpus if the pool comes from it."""
        settings = self.settings
        corpora: list[str] = [settings.corpus]
        if self.method.pool and settings.pool == "other":
            corpora.append(CORPORA[settings.corpus].other)
        return [fingerprint(corpus, settings.matres_split, settings.split_seed) for corpus in corpora]

    @cached_property
    def name(self) -> str:
        settings = self.settings
        identity = settings.relevant(exclude_defaults=True) | {
            "encoder": encoder_identity(settings.encoder),
            "data": self.data,
            "parent": self.parent and self.parent.name,
            "versions": [settings.method, self.method.version, training.VERSION],
            "custom": self.custom and self.custom.identity(),
        }
        if self.owner:
            identity["design"] = self.owner
        identity |= other_inputs(settings)
        return f"{settings.corpus if settings.corpus in CORPORA else 'own'}-{settings.method}-{digest(identity)}"

    @property
    def storable(self) -> bool:
        return self.custom is None or self.custom.name is not None


def name_of(part: Any) -> str:
    return getattr(part, "__name__", type(part).__name__)


def described(settings: Settings) -> dict[str, Any]:
    """The settings that affect a run, with those that enter through its data."""
    split = {"matres_split": settings.matres_split} if settings.corpus == "matres" else {}
    return {"method": settings.method} | settings.relevant() | split


def with_parents(runs: Iterable[Run]) -> list[Run]:
    """Each once, and each after the runs that it needs."""
    found: dict[str, Run] = {}
    for run in runs:
        for needed in (*with_parents(run.needs), run):
            found.setdefault(needed.name, needed)
    return list(found.values())


def other_reading(name: str, corpus: str) -> str:
    return (
        f"{name} was made from another reading of {corpus} "
        "(its files changed, or this release reads it differently: see docs/data.md)"
    )


def check_reading(name: str, settings: Mapping[str, Any], fingerprints: Sequence[str]) -> None:
    """Refuse to pair a run with documents that are not the ones it stands for."""
    if fingerprint(settings["corpus"], settings["matres_split"], settings["split_seed"]) != fingerprints[0]:
        raise InputError(f"{other_reading(name, settings['corpus'])}, so its pairs are not the corpus's; run it again")
