"""A profile: the layers of settings in a params file, with a user's own layers over them."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from etre_core.data.corpora import CORPORA
from etre_core.errors import InputError, explain
from etre_core.settings import GROUPS, Count, Group, Hardware, Settings, Share, Student, Weight, Whole, validated

__all__: list[str] = []

PAPERS = {"uast": "bilstm", "tempacl": "mean"}  # and the head of each one's base model
SET_BY_GRIDS = {"method": "`cells` picks the runs", "pool": "`cells` picks the runs", "seed": "use `seeds`"}

T = TypeVar("T")


def _as_list(value: object) -> object:
    """One value, or `1,2` and `[1, 2]` as a command line gives them."""
    if isinstance(value, str):
        return [part.strip() for part in value.strip("[]").split(",") if part.strip()]
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: list[T]) -> list[T]:
    if len(set(values)) < len(values):
        raise ValueError(f"a value is listed twice in {values}")
    return values


Several = Annotated[list[T], Field(min_length=1), BeforeValidator(_as_list), AfterValidator(_distinct)]

RESERVED = {  # options of sbatch that submitit has to set itself
    **{"time": "use slurm_minutes", "no-requeue": "use slurm_requeues"},
    **dict.fromkeys(("array", "error", "output", "signal"), "it is needed to follow and to requeue the jobs"),
}


def sbatch_options(text: str) -> dict[str, str | bool]:
    """`--mail-type=END --exclusive` in submitit's spelling: {"mail_type": "END", "exclusive": True}."""
    options: dict[str, str | bool] = {}
    for word in shlex.split(text):
        if not (found := re.fullmatch(r"--([a-z][a-z-]*)(?:=(.+))?", word)):
            raise ValueError(f"write each option as --name=value or --name, got {word!r}")
        if found[1] in RESERVED:
            raise ValueError(f"--{found[1]} cannot be set here; {RESERVED[found[1]]}")
        options[found[1].replace("-", "_")] = found[2] or True
    return options


def _checked_options(text: str) -> str:
    sbatch_options(text)
    return text


SlurmName = Annotated[str, Field(coerce_numbers_to_str=True)]  # an account may be a number


class Plan(Group):
    """The settings that shape the grids and say where they are trained, and not any one run."""

    corpus: Several[str] = ["tbdense", "matres"]
    seeds: Several[Whole] = [1]
    other_seeds: Count | None = None  # the cells that are no headline take only this many of the seeds
    labelled: Several[Share] = [0.3, 0.4]  # the columns of UAST's Tables 1, 4 and 5; Table 6 takes the largest
    pool_sizes: Several[Share] = [0.3, 0.4, 0.5, 0.6]  # the rows of its Table 6
    beta: Several[Weight] = [0.005]  # searched on dev; the first stands in until the search has run
    beta_search: Literal["once", "each"] = "once"  # for TempACL alone, or for each ablation too
    more_rounds: Count | None = None  # adds a row to UAST's Table 1, with up to this many rounds
    fast_settings: dict[str, Any] = {}  # what the benchmark's `ours` changes in the mean-pooled baseline
    benchmark_steps: Count = 4  # timed batches in a repeat
    benchmark_repeats: Count = 3
    model_settings: dict[str, Any] = {}  # what notebook 10's model changes in the recipe of `etre train`
    beyond_folds: Annotated[Count, Field(ge=2)] = 3  # of notebook 09's cross-validation
    beyond_settings: dict[str, Any] = {}  # what its recipes change in `fast_settings`, before any idea
    large_settings: dict[str, Any] = {}  # one of its costly steps, a stronger encoder
    cells: Several[str] = ["*"]  # only these are trained: patterns for table/corpus/row/column

    slurm_partition: SlurmName | None = None  # these are for each job of `etre run --slurm`
    slurm_account: SlurmName | None = None
    slurm_qos: SlurmName | None = None
    slurm_options: Annotated[str, AfterValidator(_checked_options)] | None = None  # others, as sbatch takes them
    slurm_gpus: Whole = 1
    slurm_cpus: Count = 2
    slurm_memory_gb: Whole = 16
    slurm_minutes: Count = 240
    slurm_requeues: Whole = 3  # how often a job that times out is queued again
    slurm_local: bool = False  # use submitit's local executor, without a cluster


@dataclass(frozen=True)
class Layer:
    """Settings from one source. A key that names a paper or a corpus holds settings for it alone."""

    place: str
    values: dict[str, Any]

    def scopes(self) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
        """Each scope with its own settings, from wide to narrow: all, a paper, a corpus, both."""
        queue: list[tuple[tuple[str, ...], Any]] = [((), self.values)]
        for scope, values in queue:
            if not isinstance(values, dict):
                raise InputError(f"{self.place}: {'.'.join(scope)} must hold settings, as `name: value`")
            inner = [key for key in (*PAPERS, *CORPORA) if key in values]
            queue += [((*scope, key), values[key]) for key in inner]
            yield scope, {key: value for key, value in values.items() if key not in inner}


@dataclass(frozen=True)
class Profile:
    layers: Sequence[Layer]  # a later layer wins, even over an earlier one's narrower scope

    def __post_init__(self) -> None:
        for layer in self.layers:
            for scope, values in layer.scopes():
                _check(values, f"{layer.place}, under {'.'.join(scope)}" if scope else layer.place, scoped=bool(scope))
        if len({CORPORA[corpus].synthetic for corpus in self.plan.corpus}) > 1:
            raise InputError("corpus: synthetic and real corpora cannot share a table")

    @cached_property
    def plan(self) -> Plan:
        return Plan(**{k: v for layer in self.layers for k, v in layer.values.items() if k in Plan.model_fields})

    @property
    def synthetic(self) -> bool:
        return CORPORA[self.plan.corpus[0]].synthetic

    def settings(self, **fixed: Any) -> Settings:
        """The settings of one run: the profile's for its paper and corpus, then `fixed`."""
        paper = paper_of(fixed.get("method", "baseline"), fixed.get("head"))
        fixed = {"corpus": self.plan.corpus[0], "seed": self.plan.seeds[0], "beta": self.plan.beta[0]} | fixed
        return self.resolve(paper, **fixed)

    def resolve(self, paper: str, **fixed: Any) -> Settings:
        values: dict[str, Any] = {"head": PAPERS[paper]}
        for layer in self.layers:
            for scope, own in layer.scopes():
                if all(name in (paper, fixed["corpus"]) for name in scope):
                    values |= {key: value for key, value in own.items() if key not in Plan.model_fields}
        return validated(values | fixed, "settings")

    def identity(self) -> dict[str, Any]:
        """All that decides which runs the tables show. Profiles that agree on this render the same tables."""
        runs = {
            f"{paper}.{corpus}": self.resolve(paper, corpus=corpus).model_dump(exclude=set(Hardware.model_fields))
            for paper in PAPERS
            for corpus in CORPORA
        }
        plan = {key: value for key, value in self.plan if key != "cells" and not key.startswith("slurm_")}
        return {"plan": plan} | runs


def paper_of(method: str, head: str | None) -> str:
    bilstm = method in ("baseline", "own") and head == "bilstm"
    return "uast" if Student in GROUPS.get(method, ()) or bilstm else "tempacl"


def _check(values: dict[str, Any], place: str, *, scoped: bool) -> None:
    for key in values:
        if key in SET_BY_GRIDS:
            raise InputError(f"{place}: {key} is set by the tables' grids; {SET_BY_GRIDS[key]}")
        if scoped and key in Plan.model_fields:
            raise InputError(f"{place}: {key} shapes all the grids, so it cannot be set for one paper or corpus")
    validated({key: value for key, value in values.items() if key not in Plan.model_fields}, place)
    try:
        plan = Plan(**{key: value for key, value in values.items() if key in Plan.model_fields})
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None
    for key in ("fast_settings", "model_settings", "beyond_settings", "large_settings"):
        if key in values:
            _check(getattr(plan, key), f"{place}, under {key}", scoped=True)
    for corpus in plan.corpus:
        try:
            CORPORA[corpus]  # reads a user's own corpus, so that a bad path fails here
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
