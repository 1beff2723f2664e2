"""A run, and its name: a hash of everything that affects its result, and of nothing else."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from etre_core import training
from etre_core.data.corpora import CORPORA, fingerprint
from etre_core.errors import InputError
from etre_core.samplers import Sampler, Weighting
from etre_core.settings import Pool, Settings, Student
from etre_core.support.files import digest, encoder_identity

__all__: list[str] = []

# Raise a method's number when its behaviour changes. Its old records stay readable, but no table uses them.
VERSIONS = {
    "baseline": 1,
    "uast": 1,
    "self-training": 1,
    "control": 1,
    "mean-teacher": 1,
    "han": 1,
    "encoder-k": 1,
    "tempacl": 1,
    "cert": 1,
    "own": 1,
}


@dataclass(frozen=True)
class Custom:
    """A user's own functions. Code cannot be hashed, so the run is stored only if the user names them."""

    select: Sampler | None
    weigh: Weighting | None
    name: str | None
    version: int | None
    fit: Callable[..., training.Trained] | None  # (task, settings, **options): a whole method
    options: dict[str, Any]

    def __post_init__(self) -> None:
        try:
            json.dumps(self.options, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"options: they enter the run's name and record, so must be JSON: {error}") from None

    def identity(self) -> dict[str, object]:
        parts = {"options": self.options} if self.fit else {"select": bool(self.select), "weigh": bool(self.weigh)}
        return {"name": self.name, "version": self.version, **parts}


@dataclass(frozen=True)
class Run:
    settings: Settings
    custom: Custom | None = None

    @cached_property
    def parent(self) -> "Run | None":
        """The teacher of a student, or the Encoder K of a TempACL run."""
        settings = self.settings
        if settings.uses(Student):
            return Run(settings.replace(method="baseline"))
        if settings.method == "tempacl":
            seed = settings.seed if settings.key_seed is None else settings.key_seed
            return Run(settings.replace(method="encoder-k", seed=seed, key_seed=None))
        return None

    @cached_property
    def data(self) -> list[str]:
        """The fingerprint of the corpus, and of the other corpus if the pool comes from it."""
        settings = self.settings
        corpora: list[str] = [settings.corpus]
        if settings.uses(Pool) and settings.pool == "other":
            corpora.append(CORPORA[settings.corpus].other)
        return [fingerprint(corpus, settings.matres_split, settings.split_seed) for corpus in corpora]

    @cached_property
    def name(self) -> str:
        settings = self.settings
        identity = settings.relevant(exclude_defaults=True) | {
            "encoder": encoder_identity(settings.encoder),
            "data": self.data,
            "parent": self.parent and self.parent.name,
            "versions": [settings.method, VERSIONS[settings.method], training.VERSION],
            "custom": self.custom and self.custom.identity(),
        }
        return f"{settings.corpus if settings.corpus in CORPORA else 'own'}-{settings.method}-{digest(identity)}"

    @property
    def storable(self) -> bool:
        return self.custom is None or self.custom.name is not None
