"""From the declared tables and a profile to the runs of each cell."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from statistics import fmean
from string import Template
from typing import Any

from etre_core.data.corpora.catalog import CORPORA
from etre_core.errors import InputError, did_you_mean, nearest
from etre_core.experiments.declarations import Axis, Changes, Declared, Table
from etre_core.experiments.profiles import Profile
from etre_core.experiments.runs import Run, with_parents
from etre_core.experiments.store import Store
from etre_core.support.progress import warn

# A list of the profile that may serve as rows or columns: the setting that it varies, and a value's label and heading.
AXES = {
    "labelled": ("labelled", lambda share: f"{100 * share:g}%", "{}"),
    "pool_sizes": ("unlabelled", lambda share: f"{100 * share:g}%", "{}"),
    "beta": ("beta", "{:g}".format, "(beta {})"),
}
STAND_INS = {about.like: name for name, about in CORPORA.items() if about.synthetic}


@dataclass(frozen=True)
class Cell:
    table: str
    corpus: str
    row: str
    column: str
    runs: tuple[Run, ...]  # one a seed
    varied: Changes  # by its column
    search: tuple["Cell", ...] = ()  # it takes the settings of the best of these, which comes first

    @property
    def parts(self) -> tuple[str, ...]:
        return self.table, self.corpus, self.row, self.column


def matches(parts: Sequence[str], patterns: Sequence[str]) -> bool:
    """A pattern is table/corpus/row/column with shell wildcards, and may stop after any part."""
    wishes = (pattern.split("/") for pattern in patterns)
    return any(len(wish) <= len(parts) and all(map(fnmatchcase, parts, wish)) for wish in wishes)


@dataclass(frozen=True)
class Grids:
    profile: Profile
    store: Store
    declared: Declared
    trains: bool

    def cells(self, patterns: Sequence[str] | None = None) -> list[Cell]:
        """Those that match, or all. Both real corpora have cells, so that a table can say which were not run."""
        tables, few = self.declared.tables, self.profile.plan.other_seeds
        cells = [cell for name in tables for corpus in self.corpora(tables[name]) for cell in self._cells(name, corpus)]
        starred = (c for c in cells if matches((CORPORA[c.corpus].like, c.row, c.column), tables[c.table].headline))
        headline = {cell.runs[0].name for cell in starred}  # any other cell with these runs shows every seed too
        searches = {cell.search[0].table for cell in cells if cell.search}  # its values are compared on the same seeds
        if patterns is not None:
            cells = [cell for cell in cells if matches(cell.parts, patterns)]
            # This refuses a damaged record, without which another value might be chosen.
            self.store.missing([run for cell in cells for tried in cell.search for run in tried.runs])
        return [
            cell
            if cell.runs[0].name in headline and cell.table not in searches
            else replace(cell, runs=cell.runs[:few])
            for cell in cells
        ]

    def corpora(self, table: Table | None = None) -> list[str]:
        given = self.profile.plan.corpus
        if table and table.corpus:
            return [self.stand_in(table.corpus)]
        return list(STAND_INS) if set(given) <= set(STAND_INS) else given

    def stand_in(self, corpus: str) -> str:
        return STAND_INS.get(corpus, corpus) if self.profile.synthetic else corpus

    def wants(self, table: str, corpus: str, row: str = "", column: str = "") -> bool:
        """Whether this profile trains a cell, which need not be a declared one."""
        plan, declared = self.profile.plan, self.declared.tables.get(table)
        needed = (declared and declared.trained_with) or corpus
        at_hand = needed in plan.corpus or (needed in CORPORA and CORPORA[needed].synthetic)
        return at_hand and matches((table, corpus, row, column), plan.cells)

    def planned(self, patterns: Sequence[str], *, searches_only: bool = False) -> list[Run]:
        """The runs that this profile trains for these cells, after the searches that decide which runs they hold."""
        cells = self.cells(patterns)
        cells = [tried for cell in cells for tried in cell.search] + ([] if searches_only else cells)
        return with_parents([run for cell in cells if self.wants(*cell.parts) for run in cell.runs])

    def check(self, patterns: Sequence[str], place: str, *, strict: bool = False) -> None:
        """Refuse a pattern that nearly matches, or with `strict` any that does not, and warn of the others."""
        own = [name for notebook in self.declared.notebooks.values() for name in notebook.TRAINS_HERE]
        own += self.declared.designs
        known = [cell.parts for cell in self.cells()] + [(name,) for name in self.declared.tables]
        for pattern in patterns:
            wish = pattern.split("/")
            if wish[0] in own:  # the rows and columns of such work are known to its notebook alone
                wish = wish[:2]
            found = known + [(name, corpus.split("/")[0]) for name in own for corpus in (*CORPORA, *self.corpora())]
            for depth, part in enumerate(wish):
                names = {parts[depth] for parts in found if len(parts) > depth}
                if not (found := [parts for parts in found if matches(parts[depth:], [part])]):
                    near = None if part in CORPORA or part[:1].isdigit() else nearest(part, names, 0.8)
                    advice = f"did you mean {near!r}?" if near else "a pattern is table/corpus/row/column"
                    if strict or near:
                        raise InputError(f"{place}: {pattern!r} matches no cell; {advice}")
                    warn(f"{place}: {pattern!r} matches no cell; {advice}")
                    break

    def _cells(self, name: str, corpus: str, *, searching: bool = False) -> Iterator[Cell]:
        table, place = self.declared.tables[name], self.declared.places[name]
        rows, columns = self._axis(table.rows), self._axis(table.columns)
        pairs = product(rows, columns) if isinstance(table.rows, str) else ((r, c) for c, r in product(columns, rows))
        for row, column in pairs:
            where = f"{place}, row {row!r}"
            if (changes := self._merged([table.all, rows[row], columns[column]], corpus, where)) is None:
                continue
            if (searched := changes.pop("tuned_by", None)) and searching:
                raise InputError(f"{where}: a search cannot itself be tuned_by another")
            search = self._search(searched, corpus, row, where) if searched else ()
            changes = {"paper": table.paper} | changes | (search[0].varied if search else {})
            runs = [self.profile.run(where, corpus=corpus, seed=seed, **changes) for seed in self.profile.plan.seeds]
            if table.parents:
                runs = list({(run.parent or run).name: run.parent or run for run in runs}.values())
            label = Template(row).safe_substitute(self._values()) if "$" in row else row
            yield Cell(name, corpus, label, column, tuple(runs), columns[column], search)

    def _axis(self, axis: Axis) -> dict[str, Changes]:
        if not isinstance(axis, str):
            return axis
        plan, (setting, label, _) = self.profile.plan, AXES[axis]
        values = getattr(plan, axis)
        if setting == "unlabelled":  # if none fits, Settings says why
            values = [size for size in values if max(plan.labelled) + size <= 1 + 1e-9] or values
        return {label(value): {setting: value} for value in values}

    def _values(self) -> dict[str, Any]:
        """What `$name` may stand for."""
        plan = self.profile.plan
        return dict(plan) | {"least_labelled": min(plan.labelled), "most_labelled": max(plan.labelled)}

    def _merged(self, layers: Sequence[Changes], corpus: str, place: str) -> Changes | None:
        """None if the profile leaves this cell out."""
        values, changes, conditions = self._values(), Changes(), Changes()

        def value_of(value: Any) -> Any:
            if not (isinstance(value, str) and value.startswith("$")):
                return value
            if value[1:] not in values:
                raise InputError(f"{place}: {value} is no setting of the grids{did_you_mean(value[1:], values)}")
            return values[value[1:]]

        for key, given in (item for layer in layers for item in layer.items()):
            if (value := value_of(given)) is None and given is not None:
                return None
            if key in ("seed", "seeds", "corpus"):
                raise InputError(f"{place}: {key} cannot be set for a row or a column; the profile lists them")
            if key in ("with", "only") and not isinstance(value, dict):
                raise InputError(f"{place}: {key} must hold settings, as a dictionary")
            (conditions if key == "only" else changes).update(value if key in ("with", "only") else {key: value})
        facts = values | changes | {"corpus": CORPORA[corpus].like}
        for key in conditions.keys() - facts.keys():
            raise InputError(f"{place}: only: unknown key {key!r}{did_you_mean(key, facts)}")
        return changes if all(facts[key] == value_of(value) for key, value in conditions.items()) else None

    def _search(self, name: str, corpus: str, row: str, place: str) -> tuple[Cell, ...]:
        """The cells of that table's row of the same name, or else of its first. The best on dev comes first."""
        known = isinstance(name, str) and name in self.declared.tables
        if not (cells := list(self._cells(name, corpus, searching=True)) if known else []):
            raise InputError(
                f"{place}: tuned_by: no table {name!r} has cells{did_you_mean(name, self.declared.tables)}"
            )
        row = row if any(cell.row == row for cell in cells) else cells[0].row
        tried = [replace(cell, runs=cell.runs[: self.profile.plan.other_seeds]) for cell in cells if cell.row == row]

        def dev_f1(cell: Cell) -> float:
            with suppress(InputError):  # a damaged record stops only those who ask for a cell that it decides
                records = [self.store.read(run.name) for run in cell.runs]
                if all(records):
                    return fmean(record["scores"]["dev"]["f1"] for record in records if record)
            return -1

        return tuple(sorted(tried, key=dev_f1, reverse=True))
