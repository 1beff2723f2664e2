"""A block: the runs of a table that have one fold and one seed. They train on one machine, from one teacher or K."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from filelock import BaseFileLock

from etre_core.experiments import execution
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Record, Store
from etre_core.support import cache
from etre_core.support.devices import choose_device, choose_precision
from etre_core.support.files import digest
from etre_core.support.measuring import describe
from etre_core.support.progress import say


@dataclass(frozen=True)
class Block:
    """A `strict` one counts only if its records are `comparable`, and starts again if they can no longer become so."""

    name: str
    runs: list[Run]  # each after its parent
    strict: bool = False
    part_of: "Block | None" = None  # the strict block whose runs train side by side, if this holds one of them

    @property
    def compared(self) -> list[Run]:
        """Without any Encoder K, which may serve other blocks too."""
        return [run for run in self.runs if not run.method.keys]

    @property
    def needs(self) -> set[str]:
        """The names of the other runs that must be trained first."""
        return {needed.name for run in self.runs for needed in run.needs} - {run.name for run in self.runs}

    def records(self, store: Store) -> list[Record]:
        return list(filter(None, (store.read(run.name) for run in self.compared)))

    def is_unfinished(self, store: Store) -> bool:
        """Whether it is strict, and its runs are not all stored and comparable. None of them counts until they are."""
        if not self.strict:
            return False
        records = self.records(store)
        return len(records) < len(self.compared) or not comparable(records)

    def to_train(self, store: Store) -> list[Run]:
        """The missing runs. For an unfinished block all of them, since it may have to start again."""
        missing = store.missing(self.runs)  # this refuses a damaged record
        if self.strict:
            return self.runs if self.is_unfinished(store) else []
        return missing

    def lock(self, store: Store) -> BaseFileLock:
        """Held while it trains, so that no other command starts it again meanwhile."""
        return store.lock(f"block-{digest(self.name)}")

    def train(self, store: Store) -> None:
        with self.lock(store):
            self.restart_if_lost(store)
            for run in self.runs:
                if run.name != self.name and not store.read(run.name):
                    say(f"  {run.name}")
                execution.ensure(run, store)
                if run.method.keys:  # its record may have outlived the cache
                    execution.weights_of(run)

    def restart_if_lost(self, store: Store) -> None:
        """Set its records aside, if the missing ones could not be comparable with them. The caller holds its lock."""
        if self.is_unfinished(store) and not self._can_go_on(store):
            say(f"  {self.name} has lost its machine, its teacher or its K, so all its runs are trained again")
            say(f"  its finished records are set aside in {store.set_aside(self.records(store))}")
            for run in self.compared:
                cache.remove(run.name)

    def _can_go_on(self, store: Store) -> bool:
        """Whether this is the stored runs' machine, and the cache still has the teacher or the K that they used."""
        records, settings = self.records(store), self.runs[0].settings
        device = choose_device(settings.device)
        here = _machine(describe(device) | {"precision": choose_precision(settings.precision, device)})
        if any(_machine(record["hardware"]) != here for record in records):
            return False
        used = _checksums(records)
        for parent in {run.parent.name for run in self.runs if run.parent} & used.keys():
            cached = cache.load(parent)
            if not cached or used[parent] != {cached.checksum}:
                return False
        return True


def comparable(records: Sequence[Record]) -> bool:
    """Whether these runs shared a machine, a precision, and the very same weights of any teacher or K."""
    machines = {_machine(record["hardware"]) for record in records}
    return len(machines) == 1 and all(len(checksums) == 1 for checksums in _checksums(records).values())


def _machine(hardware: dict[str, Any]) -> tuple[Any, ...]:
    """The chip that computed, and its precision. A CUDA device goes by its own name, whichever CPU drives it."""
    on_processor = hardware.get("device") in ("cpu", "mps")  # Apple's GPU is a part of its processor
    return hardware.get("device"), hardware.get("processor") if on_processor else None, hardware["precision"]


def _checksums(records: Sequence[Record]) -> dict[str, set[str | None]]:
    """By run, the checksums of its weights or keys: in its own record, and in those of its children."""
    found = defaultdict(set)
    for record in records:
        for facts in filter(None, (record, record["parent"])):
            found[facts["run"]].add(facts.get("checksum"))
    return found
