"""From one declared table to its runs: the settings, the layout and the seeds of each entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import fmean

from etre_core.data import CORPORA
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.declarations import Declared, Table
from etre_core.experiments.entries import Entry, entries_of
from etre_core.experiments.layouts import TUNING_SEEDS, Changes, Layout
from etre_core.experiments.parameters import load_profile
from etre_core.experiments.patterns import Address, matches
from etre_core.experiments.profiles import Layer, Profile
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Store
from etre_core.settings import Hardware

USUAL = "usual"  # in place of a fold's number: the corpus's own split
STAND_INS = {about.like: name for name, about in CORPORA.items() if about.synthetic}


@dataclass(frozen=True)
class TableRun:
    """A run, and where it stands. Its *entry* is its row and column, and its *block* is its fold and seed."""

    table: str
    corpus: str
    row: str
    column: str
    fold: str
    seed: int
    scored: tuple[str, ...]  # the splits that count
    design: str  # whose blocks it is in: its table's, unless it shares those of a design
    repeated: bool  # whether its entry has repeats or a design
    run: Run
    column_settings: Changes
    search: Sequence["TableRun"]  # of `tuned_by`. It takes the column settings of the first, which is the best.

    @property
    def entry(self) -> Address:
        return self.table, self.corpus, self.row, self.column

    @property
    def block(self) -> Address:
        return self.design, self.corpus, self.fold, str(self.seed)

    @property
    def repeat(self) -> Address:
        """Its block as a pattern names it: by its own table, and not by its design."""
        return self.table, self.corpus, self.fold, str(self.seed)

    @property
    def addresses(self) -> list[Address]:
        """What a pattern may name it by."""
        return [self.entry, self.repeat] if self.repeated else [self.entry]

    def matches(self, patterns: Sequence[str]) -> bool:
        return any(matches(address, patterns) for address in self.addresses)


@dataclass(frozen=True)
class FilledTables:
    """The declared tables, as one profile fills them."""

    declared: Declared
    profile: Profile
    overrides: Sequence[Layer]  # a user's, which also go over the profile that a table names
    departures: Changes  # all that differs from the profile's file and the pinned tables
    root: Path
    store: Store

    def runs_of(self, name: str, *, searching: bool = False) -> Iterator[TableRun]:
        """All the runs of a table, with every seed. `searching` says that another table is tuned by this one."""
        table, plan = self.declared.tables[name], self.profile.plan
        profile_with = cache(partial(self._profile_with, table))
        for given in table.corpora or self.corpora(table):
            corpus, on_corpus = self._stand_in(given), table.corpora[given].all if table.corpora else {}
            made: dict[tuple[str, str, str, int], Run] = {}  # by row, column, fold and seed
            for entry in entries_of(table, on_corpus, plan, corpus, self.declared.places[name]):
                address = name, corpus, entry.row, entry.column
                numbers = tuple(number for number, own in enumerate(plan.layouts) if matches(address, own.cells))
                layout, profile = self._layout(table, given, numbers, entry), profile_with(numbers)
                search = self._search(entry, corpus, nested=searching)
                settings = entry.settings | (search[0].column_settings if search else {})
                if layout.repeated and not table.shared:
                    settings |= plan.block_settings
                for fold, seed in self._repeats(name, corpus, layout):
                    members = [made[row, entry.column, fold, seed] for row in entry.members]
                    run = profile.run(entry.place, members=members, **settings | _drawn(layout, entry, fold, seed))
                    scored = tuple(layout.scored or [table.shown_split]) if fold == USUAL else ("dev",)
                    design = layout.design or name
                    run = _in_table(run, table, layout, design, scored, entry.place)
                    position = entry.row, entry.column, fold, seed
                    made[position] = run
                    yield TableRun(
                        name, corpus, *position, scored, design, layout.repeated, run, entry.column_settings, search
                    )

    def corpora(self, table: Table | None = None) -> list[str]:
        """Both real corpora, even if the profile trains one alone, so that a table can say which was not run."""
        if table and (table.corpora or table.corpus):
            return [self._stand_in(corpus) for corpus in table.corpora or [str(table.corpus)]]
        given = self.profile.plan.corpus
        return list(STAND_INS) if set(given) <= set(STAND_INS) else given

    def has_a_common_seed(self, item: TableRun) -> bool:
        """Whether its seed is one that every entry takes, and not the headline's alone."""
        plan = self.profile.plan
        return item.repeated or item.seed in plan.seeds[: plan.other_seeds]

    def _stand_in(self, corpus: str) -> str:
        return STAND_INS.get(corpus, corpus) if self.profile.synthetic else corpus

    def _layout(self, table: Table, corpus: str, numbers: Sequence[int], entry: Entry) -> Layout:
        """An entry's layout: its table's, changed by the profile's `layouts` with these numbers."""
        layout = declared = table.layout(corpus)
        for number in numbers:
            layout = layout.changed_by(self.profile.plan.layouts[number])
        if layout.design and "seeds" in self.departures:  # a user's seeds win over the profile's repeats
            layout = layout.model_copy(update={"repeats": declared.repeats})
        if mistake := layout.mistake(table.split, tuning=table.tuning):
            raise InputError(f"{entry.place}, with the profile's layouts: {mistake}")
        if layout.repeated and "split_seed" in entry.settings:
            raise InputError(f"{entry.place}: split_seed cannot be set here; the table's repeats decide it")
        return layout

    def _profile_with(self, table: Table, numbers: Sequence[int]) -> Profile:
        """The profile that a table starts from, then the settings of these `layouts`, then the user's own.

        A setting that the user gives at the profile's value makes no trial, so it must not change the table either.
        """
        own = self.profile
        in_file = own.layers[: len(own.layers) - len(self.overrides)]
        if table.profile and not own.synthetic:
            in_file = load_profile(self.root, table.profile).layers
        elif not numbers:
            return own
        laid_out = [Layer(f"layout {number + 1}", own.plan.layouts[number].settings) for number in numbers]
        departing = {name.rpartition(".")[2] for name in self.departures}  # such as "lr", of "uast.tbdense.lr"
        overrides = [layer.only(departing | Hardware.model_fields.keys()) for layer in self.overrides]
        return Profile([*in_file, *laid_out, *overrides])

    def _repeats(self, name: str, corpus: str, layout: Layout) -> list[tuple[str, int]]:
        """A fold and a seed for each block. If the profile's `blocks` lists some of them, the table has those alone."""
        table, plan = self.declared.tables[name], self.profile.plan
        first = TUNING_SEEDS + 1 if table.tuning else 1
        seeds = range(first, first + layout.repeats) if layout.repeats else plan.seeds
        folds = [str(number) for number in range(layout.folds or 0)]
        if layout.scored != []:
            folds.append(USUAL)
        every = list(product(folds, seeds))
        listed = [(fold, seed) for fold, seed in every if matches((name, corpus, fold, str(seed)), plan.blocks)]
        return listed if listed and table.repeated and name in self.declared.pins else every

    def _search(self, entry: Entry, corpus: str, *, nested: bool) -> list[TableRun]:
        """The runs that an entry is tuned by: the row of the same name, or else the first. Best on dev comes first."""
        name, tables = entry.tuned_by, self.declared.tables
        if not name:
            return []
        if nested:
            raise InputError(f"{entry.place}: a search cannot itself be tuned_by another")
        items = self.runs_of(name, searching=True) if name in tables else []
        tried = [item for item in items if item.corpus == corpus and self.has_a_common_seed(item)]
        if not tried:
            raise InputError(f"{entry.place}: tuned_by: no table {name!r} has cells{did_you_mean(name, tables)}")
        row = entry.row if any(item.row == entry.row for item in tried) else tried[0].row
        tried = [item for item in tried if item.row == row]

        def dev_f1(column: str) -> float:
            try:
                records = [self.store.read(item.run.name) for item in tried if item.column == column]
            except InputError:  # a damaged record stops only those who ask for an entry that it decides
                return -1
            return fmean(record["scores"]["dev"]["f1"] for record in records if record) if all(records) else -1

        scores = {column: dev_f1(column) for column in {item.column for item in tried}}
        return sorted(tried, key=lambda item: scores[item.column], reverse=True)


def _drawn(layout: Layout, entry: Entry, fold: str, seed: int) -> Changes:
    """The settings that a run takes from its block. A fold serves as its runs' dev set."""
    drawn: Changes = {"seed": seed}
    if fold != USUAL:  # each fold has its own seeds, since the interval takes the folds as independent
        drawn = {"seed": seed + 1000 * (1 + int(fold)), "folds": layout.folds, "fold": int(fold)}
    # Each repeat draws its own labelled set. In a user's corpus this seed would draw other splits too.
    if layout.repeated and entry.settings.get("labelled", 1) != 1 and entry.settings["corpus"] in CORPORA:
        drawn["split_seed"] = drawn["seed"]
    return drawn


def _in_table(run: Run, table: Table, layout: Layout, design: str, scored: Sequence[str], place: str) -> Run:
    """The run, as this table stores it."""
    if not run.storable:
        raise InputError(f"{place}: code of one's own needs a name and a version")
    if not layout.repeated:
        return run.parent if table.parents and run.parent else run
    if "dev" in scored and run.settings.choose_on_dev:
        raise InputError(f"{place}: set choose_on_dev to false, as an epoch chosen on scored documents flatters them")
    owner = "" if table.tuning or table.shared else design  # tuning's seeds keep its runs apart
    return replace(run, owner=owner, predictions=layout.predictions, diagnostics=layout.diagnostics)
