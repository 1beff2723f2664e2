"""What a notebook declares in its cell tagged `tables`. The cell holds plain data, so reading it needs no kernel."""

import fnmatch
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from pydantic_core import to_json

from etre_core import project
from etre_core.data import CORPORA
from etre_core.data.documents import checked, sound
from etre_core.data.formats.spreadsheet import rows_of
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.layouts import Changes, Layout, Split
from etre_core.experiments.literals import declared_values
from etre_core.experiments.runs import name_of
from etre_core.settings import Group, Whole
from etre_core.support.files import digest

UPGRADE = "CHANGELOG.md has the steps"

Axis = Annotated[dict[str, Changes], Field(min_length=1)] | Literal["labelled", "pool_sizes", "beta"]


class OnCorpus(Layout):
    """A table's keys for one corpus."""

    all: Changes = {}


class Table(Layout):
    """docs/tables.md describes each key."""

    title: str
    rows: Axis
    columns: Axis = {"": {}}
    all: Changes = {}
    paper: Literal["uast", "tempacl"] | None = None
    corpus: str | None = None
    trained_with: str | None = None
    headline: list[str] = []
    split: Split = "test"
    show: list[Literal["precision", "recall", "best"]] = []
    quotes: list[str] | dict[str, str] = []
    digits: Whole = 1
    parents: bool = False
    note: str = ""
    profile: str | None = None

    baseline: str | None = None
    main: list[tuple[str, str]] = []
    main_column: str | None = None
    contrasts: list[tuple[str, str]] = []

    corpora: dict[str, OnCorpus] = {}
    tuning: bool = False
    shared: bool = False

    @property
    def repeated(self) -> bool:
        """Whether the table itself gives repeats or a design, for any corpus. A profile's layouts do not count."""
        return super().repeated or any(layout.repeated for layout in self.corpora.values())

    @property
    def shown_split(self) -> str:
        return "dev" if self.tuning else self.split

    def is_main(self, row: str, over: str, column: str) -> bool:
        return (row, over) in self.main and self.main_column in (None, column)

    def layout(self, corpus: str) -> Layout:
        """A corpus's own keys win over the table's."""
        return Layout().changed_by(self).changed_by(self.corpora.get(corpus, Layout()))

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for corpus in filter(None, (self.corpus, self.trained_with, *self.corpora)):
            CORPORA[corpus]  # refuses what is neither a corpus's name nor its path
        if self.main_column and isinstance(self.columns, dict) and self.main_column not in self.columns:
            advice = did_you_mean(self.main_column, self.columns)
            raise ValueError(f"main_column: there is no column {self.main_column!r}{advice}")
        if isinstance(self.rows, str):
            return self
        for pattern in self.headline:
            row = (pattern + "/*").split("/")[1]
            if not fnmatch.filter(self.rows, row):
                raise ValueError(f"headline: there is no row {row!r}{did_you_mean(row, self.rows)}")
        quoted = self.quotes if isinstance(self.quotes, dict) else ()
        for row in filter(None, chain([self.baseline], quoted, *self.main, *self.contrasts)):
            if row not in self.rows:
                raise ValueError(f"there is no row {row!r}{did_you_mean(row, self.rows)}")
            if "$" in row:
                raise ValueError(f"the row {row!r} takes its name from the profile, so no other key can name it")
        return self

    @model_validator(mode="after")
    def _layouts_can_work(self) -> Self:
        if (self.corpus and self.corpora) or (self.parents and self.repeated):
            raise ValueError("corpus cannot go with corpora, nor parents with repeats")
        for layout in map(self.layout, self.corpora or [""]):
            if self.repeated and not layout.repeated:
                raise ValueError("repeats: give them for every corpus, or for none")
            if mistake := layout.mistake(self.split, tuning=self.tuning):
                raise ValueError(mistake)
        return self


class Declaration(Group):
    TABLES: dict[str, Any] = {}
    NEEDS: list[str] = []  # entries of other notebooks' tables
    TRAINS_HERE: list[str] = []  # work that no saved table lists, and that the notebook's own kernel does
    NEEDS_CORPORA: bool = False  # it cannot be rendered from the records alone


@dataclass(frozen=True)
class Declared:
    """The declarations of all of a project's notebooks."""

    notebooks: dict[str, Declaration]
    tables: dict[str, Table]
    places: dict[str, str]  # where each table is declared, for messages
    pins: dict[str, str]  # by name, the digest of what the committed results were made from
    outdated: dict[str, str]  # by notebook, why it would not do what it was written to do

    @classmethod
    def read(cls, root: Path) -> "Declared":
        pins = root / "params/declared.csv"
        rows = sound(rows_of(pins, ("name", "digest"))) if pins.exists() else []
        declared = cls({}, {}, {}, {row["name"]: row["digest"] for _, row in rows}, {})
        for path in sorted(root.glob("notebooks/[0-9]*.ipynb")):
            place = f"notebooks/{path.name}"
            values = declared_values(path, place)
            if values.pop("DESIGNS", None):
                declared.outdated[path.stem] = f"{place}: DESIGNS are now declared in TABLES; {UPGRADE}"
            elif not values and _ships_with_tables(place):
                declared.outdated[path.stem] = f"{place}: it lacks its cell tagged `tables`; {UPGRADE}"
            declared.notebooks[path.stem] = declaration = _parse(Declaration, values, place)
            earlier = declared
            declared = earlier.with_tables(declaration.TABLES, place)
            for name, table in earlier.tables.items():
                if declared.tables[name] != table:
                    other = earlier.places[name].partition(",")[0]
                    raise InputError(f"{place}: {other} has another table {name}; rename one")
        return declared

    def with_tables(self, tables: Mapping[str, Any], place: str) -> "Declared":
        places = {name: f"{place}, table {name}" for name in tables}
        parsed = {name: _parse(Table, values, places[name]) for name, values in tables.items()}
        return replace(self, tables=self.tables | parsed, places=self.places | places)

    def digest(self, name: str) -> str:
        """A kernel's table may hold code, which enters by its name."""
        return digest(to_json(self.tables[name].model_dump(exclude_defaults=True), fallback=name_of).decode())

    def edited(self) -> dict[str, str]:
        """The digests of the pinned tables that have changed."""
        digests = {name: self.digest(name) for name in self.tables if name in self.pins}
        return {name: found for name, found in digests.items() if found != self.pins[name]}

    def refuse_outdated(self, *notebooks: str) -> None:
        for notebook in notebooks:
            if notebook in self.outdated:
                raise InputError(self.outdated[notebook])


def _ships_with_tables(place: str) -> bool:
    packaged = Path(project.__file__).parent / place
    return packaged.exists() and bool(declared_values(packaged, place))


def _parse(kind: type[Any], values: object, place: str) -> Any:
    if not isinstance(values, dict):
        raise InputError(f"{place}: expected a dictionary, such as {{'title': ..., 'rows': ...}}")
    for key in values:
        if key not in kind.model_fields:
            raise InputError(f"{place}: unknown key {key!r}{did_you_mean(key, kind.model_fields)}")
    return checked(kind, values, place)
