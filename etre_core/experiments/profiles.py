"""A profile: the layers of settings in a params file, with a user's own layers over them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from etre_core.data import CORPORA
from etre_core.data.documents import checked
from etre_core.errors import InputError
from etre_core.experiments.batch.slurm import Slurm
from etre_core.experiments.language_models import LanguageModel
from etre_core.experiments.layouts import Layout
from etre_core.experiments.runs import Custom, Run
from etre_core.methods.registry import METHODS, method_named, named_by_user
from etre_core.settings import Count, Group, Hardware, Settings, Share, Weight, Whole, validated

PAPERS = {"uast": "bilstm", "tempacl": "mean"}  # and the head of each one's base model
SET_BY_GRIDS = {"method": "`cells` picks the runs", "pool": "`cells` picks the runs", "seed": "use `seeds`"}

T = TypeVar("T")
Scoped = tuple[tuple[str, ...], dict[str, Any]]  # the papers and corpora that some settings are for, and those settings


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


class LayoutChange(Layout):
    """How a profile repeats, scores and trains some entries of the tables."""

    cells: Several[str]  # patterns for table/corpus/row/column
    settings: dict[str, Any] = {}  # over the profile's other settings, and under a user's and the table's own


class Grid(Group):
    """The settings that shape the tables, and not any one run."""

    corpus: Several[str] = ["tbdense", "matres"]
    seeds: Several[Whole] = [1]
    other_seeds: Count | None = None  # the cells that are no headline take only this many of the seeds
    labelled: Several[Share] = [0.3, 0.4]  # the columns of UAST's Tables 1, 4 and 5; Table 6 takes the largest
    pool_sizes: Several[Share] = [0.3, 0.4, 0.5, 0.6]  # the rows of its Table 6
    beta: Several[Weight] = [0.005]  # searched on dev; the first stands in until the search has run
    beta_search: Literal["once", "each"] = "once"  # for TempACL alone, or for each ablation too
    more_rounds: Count | None = None  # adds a row to UAST's Table 1, with up to this many rounds
    cells: Several[str] = ["*"]  # only these are trained: patterns for table/corpus/row/column
    blocks: Annotated[list[str], BeforeValidator(_as_list)] = []  # of the project's tables with repeats, to be trained
    layouts: list[LayoutChange] = []  # the later ones win
    block_settings: dict[str, Any] = {}  # what all the runs of tables with repeats change, over their own settings


class Studies(Group):
    """For the notebooks that go past the papers' tables."""

    fast_settings: dict[str, Any] = {}  # what the benchmark's `ours` changes in the mean-pooled baseline
    benchmark_settings: dict[str, Any] = {}  # what all its loops change
    benchmark_steps: Count = 4  # timed batches in a repeat
    benchmark_repeats: Count = 3
    model_settings: dict[str, Any] = {}  # what notebook 10's model changes in the recipe of `etre train`
    beyond_folds: Annotated[Count, Field(ge=2)] = 3  # of the cross-validation in notebooks 08 and 09
    more_benchmarks: Annotated[list[str], BeforeValidator(_as_list)] = []  # notebook 14's corpora, beside `corpus`
    language_models: list[LanguageModel] = []  # that it prompts


class Plan(Slurm, Studies, Grid):
    """All of a profile that is no setting of a run. Further keys are a notebook's own: see `in_plan`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Count | dict[str, Any]]


@cache
def in_plan(key: str) -> bool:
    """A profile may also hold a count of repeats, or a group of settings, under any name that a notebook reads."""
    return key in Plan.model_fields or str(key).endswith(("_repeats", "_settings"))


@dataclass(frozen=True)
class Layer:
    """Settings from one source. A key that names a paper or a corpus holds settings for it alone."""

    place: str
    values: dict[str, Any]

    def scopes(self) -> Iterator[Scoped]:
        """Each scope with its own settings, from wide to narrow: all, a paper, a corpus, both."""
        queue: list[tuple[tuple[str, ...], Any]] = [((), self.values)]
        for scope, values in queue:
            if not isinstance(values, dict):
                raise InputError(f"{self.place}: {'.'.join(scope)} must hold settings, as `name: value`")
            inner = [key for key in (*PAPERS, *CORPORA) if key in values]
            queue += [((*scope, key), values[key]) for key in inner]
            yield scope, {key: value for key, value in values.items() if key not in inner}

    @cached_property
    def checked_scopes(self) -> list[Scoped]:
        """The `scopes`, unless one holds a mistake. Many profiles may share a layer, which is checked once."""
        for scope, values in self.scopes():
            _check(values, f"{self.place}, under {'.'.join(scope)}" if scope else self.place, scoped=bool(scope))
        return list(self.scopes())

    def only(self, keys: Collection[str]) -> "Layer":
        """With these settings alone, each in its scope."""
        values = {key: value for key, value in self.values.items() if key in keys}
        for scope in self.values.keys() & {*PAPERS, *CORPORA}:
            values[scope] = Layer(self.place, self.values[scope]).only(keys).values
        return Layer(self.place, values)


@dataclass(frozen=True)
class Profile:
    layers: Sequence[Layer]  # a later layer wins, even over an earlier one's narrower scope

    def __post_init__(self) -> None:
        if len({CORPORA[corpus].synthetic for corpus in self.plan.corpus}) > 1:
            raise InputError("corpus: synthetic and real corpora cannot share a table")

    @cached_property
    def plan(self) -> Plan:
        return Plan(**{key: value for _, values in self._scopes for key, value in values.items() if in_plan(key)})

    @cached_property
    def _scopes(self) -> list[Scoped]:
        return [scope for layer in self.layers for scope in layer.checked_scopes]

    @property
    def synthetic(self) -> bool:
        return CORPORA[self.plan.corpus[0]].synthetic

    def run(
        self, place: str, /, paper: str | None = None, keep: bool = False, members: Sequence[Run] = (), **fixed: Any
    ) -> Run:
        """The profile's settings for the run's paper and corpus, then `fixed`, which may hold a user's code too."""
        if members:
            fixed["options"] = fixed.get("options", {}) | {"members": [member.name for member in members]}
        custom = _take_code(fixed)
        method = method_named(fixed["method"], place)
        paper = paper or method.paper
        if paper is None and fixed.get("head") == "bilstm":
            advice = 'add paper="uast" for all of UAST\'s settings, or paper="tempacl" to change the head alone'
            raise InputError(f'{place}: head="bilstm" does not say whose settings the run takes; {advice}')
        paper = paper or "tempacl"
        if paper not in PAPERS:
            raise InputError(f"{place}: paper: should be {' or '.join(PAPERS)}, got {paper!r}")
        fixed = {"corpus": self.plan.corpus[0], "seed": self.plan.seeds[0], "beta": self.plan.beta[0]} | fixed
        settings = validated(self._values(paper, str(fixed["corpus"])) | fixed, place)
        return Run(settings, custom, paper, members=members, keep=keep)

    def departures(self, base: "Profile") -> dict[str, Any]:
        """All that makes the tables show other runs than those of `base`. It names nothing that the two agree on."""
        harmless = {"cells", *Slurm.model_fields}
        ours, theirs = self.plan.model_dump(), base.plan.model_dump()
        found = {key: value for key, value in ours.items() if key not in harmless and value != theirs.get(key, {})}
        for paper in PAPERS:
            wide = self._changed(paper, ".", base._dump(paper, "."))  # a corpus that no scope names
            found |= {f"{paper}.{key}": value for key, value in wide.items()}
            for corpus in CORPORA:
                narrow = self._changed(paper, corpus, base._dump(paper, corpus) | wide)
                found |= {f"{paper}.{corpus}.{key}": value for key, value in narrow.items()}
        return found

    def _changed(self, paper: str, corpus: str, expected: dict[str, Any]) -> dict[str, Any]:
        """The settings for this paper and corpus that are not as expected."""
        return {key: value for key, value in self._dump(paper, corpus).items() if value != expected[key]}

    def _dump(self, paper: str, corpus: str) -> dict[str, Any]:
        return validated(self._values(paper, corpus), "settings").model_dump(exclude=set(Hardware.model_fields))

    def _values(self, paper: str, corpus: str) -> dict[str, Any]:
        values: dict[str, Any] = {"head": PAPERS[paper]}
        for scope, own in self._scopes:
            if all(name in (paper, corpus) for name in scope):
                values |= {key: value for key, value in own.items() if not in_plan(key)}
        return values


def _take_code(arguments: dict[str, Any]) -> Custom | None:
    """Take a user's code out of the arguments, which leaves settings, and fill in the method that it belongs to."""
    takers = {key: name for name, method in METHODS.items() for key in method.takes}
    parts = {}
    for key in takers:
        is_a_setting = key in Settings.model_fields and not callable(arguments.get(key))  # as head="mean" is
        if not is_a_setting and (part := arguments.pop(key, None)) is not None:
            parts[key] = part
    name, version, options = (arguments.pop(key, None) for key in ("name", "version", "options"))
    method = arguments.setdefault("method", takers[min(parts)] if parts else "baseline")
    for key, part in parts.items():
        if not callable(part):
            raise InputError(f"{key}: should be a function or a class, got {part!r:.60}")
        if key not in method_named(method).takes:
            raise InputError(
                f"{' and '.join(METHODS[takers[key]].takes)} belong to the method {takers[key]}, not to {method}"
            )
    if "fit" in parts and len(parts) > 1:
        raise InputError("fit is a whole method, so it builds its own model, head and loss")
    if options and not parts.keys() & {"fit", "loss"}:
        raise InputError("options and the fit or loss that takes them go together")
    if (name is None) != (version is None) or (name is not None and not parts):
        raise InputError("name and version go together, and label a run that has code of one's own")
    return Custom(parts, dict(options or {}) if named_by_user(method) else None, name, version) if parts else None


def _check(values: dict[str, Any], place: str, *, scoped: bool) -> None:
    for key in values:
        if key in SET_BY_GRIDS:
            raise InputError(f"{place}: {key} is set by the tables' grids; {SET_BY_GRIDS[key]}")
        if scoped and in_plan(key):
            raise InputError(f"{place}: {key} shapes all the grids, so it cannot be set for one paper or corpus")
    validated({key: value for key, value in values.items() if not in_plan(key)}, place, Plan.model_fields)
    plan = checked(Plan, {key: value for key, value in values.items() if in_plan(key)}, place)
    for key, value in plan:
        if key.endswith("_settings") != isinstance(value, dict):
            raise InputError(f"{place}: {key}: should be {'a number' if isinstance(value, dict) else 'a dictionary'}")
        if key in values and isinstance(value, dict):
            _check(value, f"{place}, under {key}", scoped=True)
    for number, layout in enumerate(plan.layouts, start=1):
        _check(layout.settings, f"{place}, under layout {number}", scoped=True)
    for corpus in (*plan.corpus, *plan.more_benchmarks):
        try:
            CORPORA[corpus]  # reads a user's own corpus, so that a bad path fails here
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
