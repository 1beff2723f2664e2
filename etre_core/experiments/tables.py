"""Which of the tables' runs a pattern names or a profile trains, and the blocks in which those train."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product

from etre_core.data import CORPORA
from etre_core.experiments.blocks import Block
from etre_core.experiments.patterns import Address, check_pattern, matches
from etre_core.experiments.runs import with_parents
from etre_core.experiments.table_runs import FilledTables, TableRun


@dataclass(frozen=True)
class Tables(FilledTables):
    """Finds runs across the tables, by pattern, and groups them into blocks."""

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
        others = [item for name in names for item in self.runs_of(name) if item.block in strict]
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
        items = [item for name in names for item in self.runs_of(name)]

        # A headline's runs have every seed, in any table. A search's do not, as its values must have the same seeds.
        headline = {item.run.name for item in items if self._is_headline(item)}
        searches = {item.search[0].table for item in items if item.search}
        return [
            item
            for item in items
            if self.has_a_common_seed(item) or (item.run.name in headline and item.table not in searches)
        ]

    def _is_headline(self, item: TableRun) -> bool:
        return matches((CORPORA[item.corpus].like, item.row, item.column), self.declared.tables[item.table].headline)
