"""A block: the runs that are compared with each other. They share a machine, a precision and their teacher or K."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from etre_core.experiments import execution
from etre_core.experiments.runs import Run, with_parents
from etre_core.experiments.store import Record, Store
from etre_core.geometry import without_points
from etre_core.settings import Settings
from etre_core.support import cache
from etre_core.support.files import digest
from etre_core.support.hardware import choose_device, choose_precision, describe
from etre_core.support.progress import say


@dataclass(frozen=True)
class Block:
    design: str
    corpus: str
    fold: str  # its number, or "usual" for the corpus's own split
    seed: int
    arms: dict[str, Run]
    scored: tuple[str, ...]  # the splits that count
    diagnostics: bool = True
    parent = None  # it waits for no other job

    @property
    def parts(self) -> tuple[str, ...]:
        return self.design, self.corpus, self.fold, str(self.seed)

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @cached_property
    def runs(self) -> list[Run]:
        """The arms and their teacher. A K may serve other blocks too, so it is no part of any."""
        return [run for run in with_parents(list(self.arms.values())) if not run.method.keys]

    def records(self, store: Store) -> list[Record]:
        return [record for run in self.runs if (record := store.read(run.name))]

    def whole(self, store: Store) -> bool:
        """Every run is stored, and they share what they must."""
        records = self.records(store)
        return len(records) == len(self.runs) and len(set(map(machine_of, records))) == 1 and _one_parent(records)


def runs_of(blocks: Iterable[Block]) -> list[Run]:
    return with_parents([run for block in blocks for run in block.runs])


def finish(block: Block, store: Store) -> None:
    """Train what the block lacks. If its stored runs have lost their machine or their parent, all is done anew."""
    with store.lock(f"block-{digest(block.parts)}"):
        if block.whole(store):
            return
        if not _can_go_on(block, records := block.records(store)):
            say(f"  {block.name} has lost its machine, its teacher or its K, so all its runs are trained again")
            say(f"  its finished records are set aside in {store.set_aside(records)}")
            for run in block.runs:
                cache.remove(run.name)
        # A K comes as late as it can, since another job may be making it.
        for run in sorted(runs_of([block]), key=lambda run: (bool(run.parent), bool(run.method.keys))):
            if not store.read(run.name):
                say(f"  {next((arm for arm, own in block.arms.items() if own == run), 'their parent')}: {run.name}")
                execution.ensure(run, store, cut=partial(_brief, diagnostics=block.diagnostics))


def machine_of(record: Record) -> tuple[Any, ...]:
    """The chip that computed, and its precision. A CUDA device goes by its own name, whichever CPU drives it."""
    hardware = record["hardware"]
    on_processor = hardware.get("device") in ("cpu", "mps")  # Apple's GPU is a part of its processor
    return hardware.get("device"), hardware.get("processor") if on_processor else None, hardware["precision"]


def this_machine(settings: Settings) -> tuple[Any, ...]:
    device = choose_device(settings.device)
    return machine_of({"hardware": describe(device) | {"precision": choose_precision(settings.precision, device)}})


def _can_go_on(block: Block, records: list[Record]) -> bool:
    here = this_machine(block.runs[0].settings)
    parents, used = {run.parent.name for run in block.runs if run.parent}, _weights_used(records)
    cached = {name: (entry := cache.load(name)) and entry.checksum for name in parents & used.keys()}
    return all(machine_of(record) == here for record in records) and all(used[n] == {cached[n]} for n in cached)


def _weights_used(records: list[Record]) -> dict[str, set[str | None]]:
    """By run, the checksums of its weights or keys: in its own record, and in those of its children."""
    used: dict[str, set[str | None]] = {}
    for facts in (facts for record in records for facts in (record, record["parent"]) if facts):
        used.setdefault(facts["run"], set()).add(facts.get("checksum"))
    return used


def _one_parent(records: list[Record]) -> bool:
    return all(len(checksums) == 1 for checksums in _weights_used(records).values())


def _brief(record: Record, *, diagnostics: bool) -> Record:
    """A design has hundreds of runs, so their records keep the counts, and no predictions or points."""
    details = {k: without_points(v) if k.endswith("_geometry") else v for k, v in record["details"].items()}
    kept = {key: value for key, value in record.items() if key != "dev_predictions"}
    return kept | {"test_predictions": [], "details": details if diagnostics else {}}
