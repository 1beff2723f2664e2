"""Train many runs: here, in parallel processes, or on a cluster. A run starts once its parent has finished."""

import contextlib
import io
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import submitit
import torch
from submitit.core.utils import FailedJobError

from etre_core.errors import InputError, RunError
from etre_core.experiments.batch.processes import Child
from etre_core.experiments.blocks import Block, finish
from etre_core.experiments.execution import ensure
from etre_core.experiments.grids import Grids
from etre_core.experiments.runs import Run, with_parents
from etre_core.experiments.store import Store
from etre_core.support.progress import label_lines, say

Work = Run | Block  # a block is one job, which keeps its runs on one machine


def attempt(run: Work, store: Store) -> str | None:
    """Train one run or block. Returns the cause if it fails, so that the others can go on."""
    try:
        if isinstance(run, Block):
            finish(run, store)
        else:
            ensure(run, store)
    except Exception as error:
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return None


@dataclass
class Job:
    """It trains in this process, when it is asked to finish. The kinds below train elsewhere."""

    run: Work
    store: Store
    slot: int

    def done(self) -> bool:
        return True

    def finish(self) -> str | None:
        """Once it is done: why it failed, or None."""
        return attempt(self.run, self.store)

    def stop(self) -> None:
        """Nothing goes on in the background."""


class ProcessJob(Job):
    """A process with a GPU of its own where there are several, and with its share of the cores."""

    def __init__(self, run: Work, store: Store, slot: int, *, slots: int) -> None:
        self._child = Child(_attempt_in_slot, run, store, slot, threads_for(slots))

    def done(self) -> bool:
        return self._child.done()

    def finish(self) -> str | None:
        try:
            return self._child.result()
        except RunError as error:
            return str(error)

    def stop(self) -> None:
        self._child.stop()


def threads_for(slots: int) -> int:
    return max(1, torch.get_num_threads() // slots)


def _attempt_in_slot(run: Work, store: Store, slot: int, threads: int) -> str | None:
    torch.set_num_threads(threads)
    if torch.cuda.is_available():
        torch.cuda.set_device(slot % torch.cuda.device_count())
    label_lines(run.name)
    return attempt(run, store)


class _Requeued(submitit.helpers.Checkpointable):
    """At its time limit the job is queued again with the same arguments, and the run finds its own checkpoint."""

    def __call__(self, run: Work, store: Store) -> str | None:
        return attempt(run, store)


class SlurmJob(Job):
    def __init__(self, run: Work, store: Store, _slot: int, *, executor: submitit.Executor) -> None:
        try:
            with contextlib.redirect_stderr(io.StringIO()):  # submitit would print what the error holds too
                self._job = executor.submit(_Requeued(), run, store)
        except FailedJobError as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"--slurm: the job was refused: {cause}. Check the slurm_ settings and --jobs.") from None
        say(f"  job {self._job.job_id}, logging to {self._job.paths.stdout}")

    def done(self) -> bool:
        return self._job.done()

    def finish(self) -> str | None:
        if self._job.exception():
            return f"job {self._job.job_id} ended as {self._job.state} (see {self._job.paths.stderr})"
        return self._job.result()

    def stop(self) -> None:
        self._job.cancel(check=False)


@dataclass
class Scheduler:
    store: Store
    start: Callable[[Work, Store, int], Job] = Job
    slots: int = 1
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by run; these are not tried again

    def fill(self, grids: Grids, patterns: Sequence[str]) -> None:
        """Searches go first, because their outcome decides which runs some cells hold. Other cells use idle slots."""
        for searches_only in (True, False):
            runs = grids.planned(patterns, searches_only=searches_only)
            if searches_only and self.slots > 1:
                settled = [cell for cell in grids.cells(patterns) if not cell.search and grids.wants(*cell.parts)]
                runs = with_parents([*runs, *(run for cell in settled for run in cell.runs)])
            missing = self.store.missing(runs)
            self.store.explain(missing, training=True)
            self.train(missing)

    def train(self, runs: Sequence[Work]) -> None:
        """`runs` lists each parent before its children. A failure stops only the runs that depend on it."""
        waiting, running = [run for run in runs if run.name not in self.failures], dict[int, tuple[Work, Job]]()
        total = len(waiting)
        try:
            while waiting or running:
                unfinished = {run.name for run in waiting} | {run.name for run, _ in running.values()}
                ready = next((run for run in waiting if not run.parent or run.parent.name not in unfinished), None)
                if ready and len(running) < self.slots:
                    waiting.remove(ready)
                    say(f"{type(ready).__name__.lower()} {total - len(waiting)} of {total}: {ready.name}")
                    if ready.parent and ready.parent.name in self.failures:
                        self._fail(ready, f"it needs {ready.parent.name}")
                    else:
                        slot = min(set(range(len(running) + 1)) - running.keys())
                        running[slot] = ready, self.start(ready, self.store, slot)
                else:
                    time.sleep(0.05)
                for slot in [slot for slot, (_, job) in running.items() if job.done()]:
                    run, job = running.pop(slot)
                    if cause := job.finish():
                        self._fail(run, cause)
        finally:
            for _, job in running.values():
                job.stop()

    def raise_failures(self) -> None:
        if self.failures:
            name, cause = next(iter(self.failures.items()))
            others = f" So did {len(self.failures) - 1} more." if len(self.failures) > 1 else ""
            raise RunError(f"{name} failed: {cause.rstrip('.')}.{others} The finished runs are kept.")

    def _fail(self, run: Work, cause: str) -> None:
        self.failures[run.name] = cause
        say(f"  {run.name} failed: {cause}")
