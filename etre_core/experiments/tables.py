"""From the declared tables and a profile to their runs, and to the blocks in which those train."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import fmean

from etre_core.data import CORPORA
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.blocks import Block
from etre_core.experiments.declarations import Declared, Table
from etre_core.experiments.entries import Entry, entries_of
from etre_core.experiments.layouts import TUNING_SEEDS, Changes, Layout
from etre_core.experiments.parameters import load_profile
from etre_core.experiments.patterns import Address, check_pattern, matches
from etre_core.experiments.profiles import Layer, Profile
from etre_core.experiments.runs import Run, with_parents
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
class Tables:
    """The declared tables, as one profile fills them."""

    declared: Declared
    profile: Profile
    overrides: Sequence[Layer]  # a user's, which also go over the profile that a table names
    departures: Changes  # all that differs from the profile's file and the pinned tables
    root: Path
    store: Store
    trains: bool

    def runs(self, patterns: Sequence[str], *, check_searches: bool = True) -> list[TableRun]:
        """The runs that match a pattern, each once for each entry that holds it."""
        found: dict[tuple[Address, str], TableRun] = {}
        for item in self._candidates(patterns):
            if item.matches(patterns):
                found.setdefault((item.entry, item.run.name), item)  # one K may serve every seed
        if check_searches:  # this refuses a damaged record, without which another value might be chosen
            self.store.missing([tried.run for item in found.values() for tried in item.search])
        return list(found.values())

    def blocks(self, items: Sequence[TableRun]) -> dict[Address, Block]:
        """The blocks that these runs make up. A strict one comes with all its runs, from whichever table."""
        strict = {item.block for item in items if self._is_strict(item)}
        names = self._tables_in({design for design, *_ in strict})
        others = [item for name in names for item in self._runs_of(name) if item.block in strict]
        runs = defaultdict(list)
        for item in (*others, *items):
            runs[item.block].append(item.run)
        addresses = dict.fromkeys(item.block for item in items)
        return {key: Block("/".join(key), with_parents(runs[key]), strict=key in strict) for key in addresses}

    def planned(self, patterns: Sequence[str], *, settled_only: bool = False) -> list[Block]:
        """What this profile trains for these patterns. `settled_only` leaves out the blocks that wait for a search."""
        items = [item for item in self.runs(patterns) if self._is_wanted(item)]
        whole = {item.block for item in items if self._is_strict(item)}  # these may hold other tables' entries too
        candidates = self._candidates(patterns)
        tuned = [item for item in candidates if item.search and (item.matches(patterns) or item.block in whole)]
        searches = [tried for item in tuned for tried in item.search]
        if settled_only:
            waiting = {item.block for item in tuned}
            items = [item for item in items if item.block not in waiting]
        return list(self.blocks([*filter(self._is_wanted, searches), *items]).values())

    def corpora(self, table: Table | None = None) -> list[str]:
        """Both real corpora, even if the profile trains one alone, so that a table can say which was not run."""
        if table and (table.corpora or table.corpus):
            return [self._stand_in(corpus) for corpus in table.corpora or [str(table.corpus)]]
        given = self.profile.plan.corpus
        return list(STAND_INS) if set(given) <= set(STAND_INS) else given

    def wants(self, name: str, corpus: str, row: str = "", column: str = "") -> bool:
        """Whether this profile trains a piece of work that no table lists."""
        plan = self.profile.plan
        has_corpus = self._has_corpus(corpus) or corpus in plan.more_benchmarks
        return has_corpus and matches((name, corpus, row, column), plan.cells)

    def check(self, patterns: Sequence[str], place: str, *, strict: bool = False) -> None:
        """Refuse or warn of a pattern that matches nothing."""
        tables = self.declared.tables
        unlisted = {name for notebook in self.declared.notebooks.values() for name in notebook.TRAINS_HERE}
        unlisted -= tables.keys()
        addresses: list[Address] = [("*",)]  # which is fine in a project without any table
        addresses += [(name, corpus) for name in tables for corpus in self.corpora(tables[name])]
        addresses += product(unlisted, [corpus.split("/")[0] for corpus in (*CORPORA, *self.corpora())])
        if with_rows := [pattern for pattern in patterns if pattern.count("/") > 1]:
            addresses += [address for item in self._candidates(with_rows) for address in item.addresses]
        for pattern in patterns:
            parts = pattern.split("/")
            if parts[0] in unlisted:  # the rows and columns of such work are known to its notebook alone
                parts = parts[:2]
            check_pattern("/".join(parts), addresses, place, strict=strict)

    def _has_corpus(self, corpus: str) -> bool:
        return corpus in self.profile.plan.corpus or (corpus in CORPORA and CORPORA[corpus].synthetic)

    def _stand_in(self, corpus: str) -> str:
        return STAND_INS.get(corpus, corpus) if self.profile.synthetic else corpus

    def _is_strict(self, item: TableRun) -> bool:
        """A trial must not start the project's blocks again, which would take their runs from the profile's tables."""
        return item.repeated and not (self.departures and item.table in self.declared.pins)

    def _tables_in(self, designs: Collection[str]) -> list[str]:
        """The tables that may have runs in the blocks of these designs."""
        cells = [cell for layout in self.profile.plan.layouts if layout.design in designs for cell in layout.cells]
        patterns = [cell.partition("/")[0] for cell in cells]
        names = []
        for name, table in self.declared.tables.items():
            declared = {layout.design or name for layout in (table, *table.corpora.values())}
            if matches([name], patterns) or not declared.isdisjoint(designs):
                names.append(name)
        return names

    def _is_wanted(self, item: TableRun) -> bool:
        """Whether this profile trains it."""
        table, plan = self.declared.tables[item.table], self.profile.plan
        # The project's own tables with repeats take many hours, so a profile must ask for their blocks.
        if table.repeated and item.table in self.declared.pins and not matches(item.repeat, plan.blocks):
            return False
        return self._has_corpus(table.trained_with or item.corpus) and item.matches(plan.cells)

    def _candidates(self, patterns: Sequence[str]) -> list[TableRun]:
        """The runs of the tables that the patterns name, and of all tables without `repeats`, which share theirs."""
        tables = self.declared.tables
        named = [pattern.partition("/")[0] for pattern in patterns]
        names = [name for name, table in tables.items() if not table.repeated or matches([name], named)]
        items = [item for name in names for item in self._runs_of(name)]

        # A headline's runs have every seed, in any table. A search's do not, as its values must have the same seeds.
        headline = {item.run.name for item in items if self._is_headline(item)}
        searches = {item.search[0].table for item in items if item.search}
        return [
            item
            for item in items
            if self._has_a_common_seed(item) or (item.run.name in headline and item.table not in searches)
        ]

    def _is_headline(self, item: TableRun) -> bool:
        return matches((CORPORA[item.corpus].like, item.row, item.column), self.declared.tables[item.table].headline)

    def _has_a_common_seed(self, item: TableRun) -> bool:
        """Whether its seed is one that every entry takes, and not the headline's alone."""
        plan = self.profile.plan
        return item.repeated or item.seed in plan.seeds[: plan.other_seeds]

    def _runs_of(self, name: str, *, searching: bool = False) -> Iterator[TableRun]:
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
        items = self._runs_of(name, searching=True) if name in tables else []
        tried = [item for item in items if item.corpus == corpus and self._has_a_common_seed(item)]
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
