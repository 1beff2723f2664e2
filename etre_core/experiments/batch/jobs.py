"""Train blocks of runs: here, in parallel processes, or on a cluster. A run starts once its parent has finished."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

import torch
from filelock import BaseFileLock, Timeout

from etre_core.errors import InputError, RunError
from etre_core.experiments.batch.processes import Child
from etre_core.experiments.batch.slurm import Cluster, SlurmJob
from etre_core.experiments.blocks import Block
from etre_core.experiments.store import Store
from etre_core.experiments.tables import Tables
from etre_core.support.devices import OTHER_BUILD, choose_device, gpu_fault, has_cuda
from etre_core.support.progress import label_lines, say


def attempt(block: Block, store: Store) -> str | None:
    """Returns the cause if the block fails, so that the others can go on."""
    try:
        block.train(store)
    except Exception as error:
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return None


def train_here(block: Block, store: Store, _slot: int) -> Future[str | None]:
    """A job in this process, which is done when it is returned."""
    job = Future[str | None]()
    job.set_result(attempt(block, store))
    return job


def start_process(block: Block, store: Store, slot: int, *, slots: int) -> Child:
    return Child(_attempt_in_slot, block, store, slot, threads_for(slots), slots > 1)


def refuse_unusable_gpu(wish: str) -> None:
    """Before long work, for which a warning is not enough."""
    if wish == "auto" and (fault := gpu_fault()):
        raise InputError(f"device: {fault}; {OTHER_BUILD}. To use the CPU, add --set device=cpu")


def has_one_kind_of_device() -> bool:
    """Whether all the slots of this machine compute alike."""
    gpus = range(torch.cuda.device_count() if has_cuda() else 0)
    return len({torch.cuda.get_device_name(number) for number in gpus}) <= 1


def threads_for(slots: int) -> int:
    return max(1, torch.get_num_threads() // slots)


def take_slot(device: str, slot: int, threads: int) -> None:
    """Give this process its share of the cores, and its GPU. The slots take the GPUs in turn, round and round."""
    torch.set_num_threads(threads)
    chosen = choose_device(device)
    if chosen.type == "cuda":
        torch.cuda.set_device(slot % torch.cuda.device_count() if chosen.index is None else chosen.index)


def _attempt_in_slot(block: Block, store: Store, slot: int, threads: int, beside_others: bool) -> str | None:
    take_slot(block.runs[0].settings.device, slot, threads)
    if beside_others:
        label_lines(block.name)
    return attempt(block, store)


def submit(block: Block, store: Store, _slot: int, *, cluster: Cluster) -> SlurmJob:
    return cluster.submit(attempt, block, store)


Job = Future[str | None] | Child | SlurmJob  # once it is `done`, its `result` is why it failed, or None


@dataclass
class Scheduler:
    store: Store
    start: Callable[[Block, Store, int], Job] = train_here
    slots: int = 1
    one_machine: bool = True  # with one kind of device, so a block's runs may be jobs of their own
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by job
    failed_runs: set[str] = field(default_factory=set)  # these are not tried again
    locks: dict[str, BaseFileLock] = field(default_factory=dict)  # of the blocks whose runs are training side by side

    def fill(self, tables: Tables, patterns: Sequence[str]) -> None:
        """The outcome of a search decides which runs some entries hold, so those entries go last."""
        for settled_only in (True, False):
            jobs = self._jobs(tables.planned(patterns, settled_only=settled_only))
            self.store.explain([run for job in jobs for run in job.runs], training=True)
            self._train(jobs)

    def raise_failures(self) -> None:
        if self.failures:
            name, cause = next(iter(self.failures.items()))
            others = f" So did {len(self.failures) - 1} more." if len(self.failures) > 1 else ""
            raise RunError(f"{name} failed: {cause.rstrip('.')}.{others} The finished runs are kept.")

    def _jobs(self, blocks: Sequence[Block]) -> list[Block]:
        """What each job trains. Tables share runs, and such a run goes to the first block that needs it."""
        jobs, taken = [], set(self.failed_runs)
        for block in blocks:
            runs = block.to_train(self.store)
            new = [run for run in runs if run.name not in taken]
            taken.update(run.name for run in new)
            jobs += [Block(run.name, [run]) for run in new if run.method.keys]  # a K may serve several blocks
            together = replace(block, runs=runs if block.strict else new).compared
            if not together or any(run.name in self.failed_runs for run in together):
                continue
            if self.one_machine:
                jobs += [Block(run.name, [run], part_of=block if block.strict else None) for run in together]
            else:
                jobs.append(replace(block, runs=together))
        return jobs

    def _train(self, blocks: Sequence[Block]) -> None:
        """Each block comes after those that it needs. A failure stops only the blocks that depend on it."""
        waiting = list(blocks)
        running: dict[int, tuple[Block, Job]] = {}  # by slot
        try:
            while waiting or running:
                started = [block for block, _ in running.values()]
                self._release(keep=[*waiting, *started])
                candidates = _ready(waiting, started) if len(running) < self.slots else ()
                if ready := next(filter(self._claim, candidates), None):
                    waiting.remove(ready)
                    kind = "run" if ready.name == ready.runs[0].name else "block"
                    whole = f", of {ready.part_of.name}" if ready.part_of else ""
                    say(f"{kind} {len(blocks) - len(waiting)} of {len(blocks)}: {ready.name}{whole}")
                    if failed := ready.needs & self.failed_runs:
                        self._fail(ready, f"it needs {min(failed)}")
                    else:
                        slot = next(slot for slot in range(self.slots) if slot not in running)
                        running[slot] = ready, self.start(ready, self.store, slot)
                else:
                    time.sleep(0.05)
                for slot, (block, job) in list(running.items()):
                    if job.done():
                        del running[slot]
                        if cause := _failure(job):
                            self._fail(block, cause)
        finally:
            for _, job in running.values():
                job.cancel()
            self._release(keep=[])

    def _claim(self, job: Block) -> bool:
        """Lock the block that the job is part of, and start it again if need be. False while another command has it."""
        block = job.part_of
        if block is None or block.name in self.locks:
            return True
        lock = block.lock(self.store)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self.locks[block.name] = lock
        block.restart_if_lost(self.store)
        return True

    def _release(self, *, keep: Sequence[Block]) -> None:
        """Unlock the blocks that none of these jobs is part of."""
        for name in self.locks.keys() - {job.part_of.name for job in keep if job.part_of}:
            self.locks.pop(name).release()

    def _fail(self, block: Block, cause: str) -> None:
        self.failures[block.name] = cause
        self.failed_runs.update(run.name for run in block.to_train(self.store) if run in block.runs)
        say(f"  {block.name} failed: {cause}")


def _failure(job: Job) -> str | None:
    try:
        return job.result()
    except (InputError, RunError) as error:  # it has no device, or its process has died
        return str(error)


def _ready(waiting: Sequence[Block], running: Sequence[Block]) -> Iterator[Block]:
    """Those that neither need nor hold a run of a running block, or of one that waits before them."""
    unfinished = {run.name for block in running for run in block.runs}
    for block in waiting:
        names = {run.name for run in block.runs}
        if unfinished.isdisjoint(block.needs | names):
            yield block
        unfinished |= names
