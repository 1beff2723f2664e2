"""What a notebook declares in its cell tagged `tables`. The cell holds plain data, so reading it needs no kernel."""

import fnmatch
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from etre_core import project
from etre_core.data.corpora.catalog import CORPORA
from etre_core.data.documents import sound
from etre_core.data.formats.spreadsheet import rows_of
from etre_core.errors import InputError, did_you_mean, explain
from etre_core.experiments.literals import tagged_values
from etre_core.settings import Count, Group, Whole
from etre_core.support.files import digest

PACKAGED = Path(project.__file__).parent
TUNING_SEEDS = 100  # those of tuning start above it, so that no run of a contrast has helped to choose a setting
Changes = dict[str, Any]
Axis = Annotated[dict[str, Changes], Field(min_length=1)] | Literal["labelled", "pool_sizes", "beta"]


class Table(Group):
    """docs/tables.md describes each key."""

    title: str
    rows: Axis
    columns: Axis = {"": {}}
    all: Changes = {}
    paper: Literal["uast", "tempacl"] | None = None
    corpus: str | None = None
    trained_with: str | None = None
    headline: list[str] = []
    split: Literal["test", "dev"] = "test"
    show: list[Literal["precision", "recall", "best"]] = []
    quotes: list[str] = []
    digits: Whole = 1
    parents: bool = False
    note: str = ""

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for row in (pattern.split("/")[1] for pattern in self.headline if "/" in pattern):
            if isinstance(self.rows, dict) and not fnmatch.filter(self.rows, row):
                raise ValueError(f"headline: there is no row {row!r}{did_you_mean(row, self.rows)}")
        for corpus in filter(None, (self.corpus, self.trained_with)):
            CORPORA[corpus]  # refuses what is neither a corpus's name nor its path
        return self


class Layout(Group):
    """A design on one corpus."""

    repeats: Annotated[Count, Field(le=TUNING_SEEDS)]
    folds: Annotated[Count, Field(ge=2)] | None = None
    scored: Annotated[list[Literal["dev", "test"]], Field(min_length=1)] | None = None
    all: Changes = {}

    @model_validator(mode="after")
    def _each_document_counts_once(self) -> Self:
        if self.folds and "dev" in (self.scored or ()):
            raise ValueError("scored: the folds score the dev documents already")
        return self


class Design(Group):
    """docs/replication.md describes each key."""

    title: str
    paper: Literal["uast", "tempacl"]
    arms: Annotated[dict[str, Changes], Field(min_length=1)]
    corpora: Annotated[dict[str, Layout], Field(min_length=1)]
    all: Changes = {}
    profile: str | None = None
    main: list[tuple[str, str]] = []
    others: list[tuple[str, str]] = []
    quotes: dict[str, str] = {}
    tuning: bool = False
    diagnostics: bool = True

    @model_validator(mode="after")
    def _arms_exist(self) -> Self:
        for arm in (*self.quotes, *(arm for pair in (*self.main, *self.others) for arm in pair)):
            if arm not in self.arms:
                raise ValueError(f"there is no arm {arm!r}{did_you_mean(arm, self.arms)}")
            if arm not in self.quotes:
                raise ValueError(f"quotes: the arm {arm!r} is in a contrast, so it needs the paper's cell")
        if self.tuning and any(layout.scored or layout.folds for layout in self.corpora.values()):
            raise ValueError("tuning: such a design scores dev alone, so it takes neither scored nor folds")
        return self

    def seeds(self, layout: Layout) -> range:
        first = 1 + TUNING_SEEDS * self.tuning
        return range(first, first + layout.repeats)


class Declaration(Group):
    TABLES: dict[str, Any] = {}
    DESIGNS: dict[str, Any] = {}
    NEEDS: list[str] = []  # cells of other notebooks' tables
    TRAINS_HERE: list[str] = []  # work that no table lists, and that the notebook's own kernel does
    NEEDS_CORPORA: bool = False  # it cannot be rendered from the records alone


@dataclass(frozen=True)
class Declared:
    """A project's declarations, over the package's."""

    notebooks: dict[str, Declaration]
    tables: dict[str, Table]
    designs: dict[str, Design]
    places: dict[str, str]  # of each table and design
    pins: set[tuple[str, str]]  # a name and a digest, for what the committed results were made from

    @classmethod
    def read(cls, root: Path) -> "Declared":
        folders = PACKAGED, root
        paths = [path for folder in folders if (path := folder / "params/declared.csv").exists()]
        rows = (row for path in paths for _, row in sound(rows_of(path, ("name", "digest"))))
        found = cls({}, {}, {}, {}, {(row["name"], row["digest"]) for row in rows})
        for folder in folders:
            earlier = dict[str, tuple[Any, str]]()
            for path in sorted(folder.glob("notebooks/[0-9]*.ipynb")):
                if (given := tagged_values(path, "tables", place := f"notebooks/{path.name}")) is not None:
                    declaration = _parse(Declaration, given, place)
                    for name, values in (*declaration.TABLES.items(), *declaration.DESIGNS.items()):
                        if earlier.setdefault(name, (values, place))[0] != values:
                            raise InputError(f"{place}: {earlier[name][1]} has another table {name}; rename one")
                    found.notebooks[path.stem] = declaration
                    found = found.with_tables(declaration.TABLES, place).with_designs(declaration.DESIGNS, place)
        return found

    def with_tables(self, tables: Mapping[str, Any], place: str) -> "Declared":
        places = {name: f"{place}, table {name}" for name in tables}
        parsed = {name: _parse(Table, values, places[name]) for name, values in tables.items()}
        return replace(self, tables=self.tables | parsed, places=self.places | places)

    def with_designs(self, designs: Mapping[str, Any], place: str) -> "Declared":
        places = {name: f"{place}, design {name}" for name in designs}
        parsed = {name: _parse(Design, values, places[name]) for name, values in designs.items()}
        return replace(self, designs=self.designs | parsed, places=self.places | places)

    def digests(self) -> dict[str, str]:
        both = self.tables | self.designs
        return {name: digest(found.model_dump_json(exclude_defaults=True)) for name, found in both.items()}

    def edited(self) -> dict[str, str]:
        pinned = {pin[0] for pin in self.pins}
        return {
            name: found for name, found in self.digests().items() if name in pinned and (name, found) not in self.pins
        }

    def of(self, notebook: Path) -> Declaration:
        return self.notebooks.get(notebook.stem, Declaration())


@contextmanager
def saying_to_save() -> Iterator[None]:
    """A mistake in a saved notebook stays until the file changes, although its cell may look right by now."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith("notebooks/"):
            raise
        stop = "" if str(error).endswith("?") else "."
        raise InputError(f"{error}{stop} This is the saved file, so save the notebook once you have fixed it") from None


def _parse(kind: type[Any], values: object, place: str) -> Any:
    if not isinstance(values, dict):
        raise InputError(f"{place}: expected a dictionary, such as {{'title': ..., 'rows': ...}}")
    for key in values.keys() - kind.model_fields.keys():
        raise InputError(f"{place}: unknown key {key!r}{did_you_mean(key, kind.model_fields)}")
    try:
        return kind(**values)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None
