"""A run as a job on a SLURM cluster."""

import contextlib
import io
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from etre_core.errors import InputError
from etre_core.experiments.batch.jobs import attempt
from etre_core.experiments.profiles import Slurm, sbatch_options
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Store
from etre_core.support.files import cache_folder
from etre_core.support.progress import say

__all__: list[str] = []


class _Requeued(submitit.helpers.Checkpointable):
    """At its time limit the job is queued again with the same arguments, and the run finds its own checkpoint."""

    def __call__(self, run: Run, store: Store) -> str | None:
        return attempt(run, store)


class SlurmJob:
    def __init__(self, run: Run, store: Store, _slot: int, *, executor: submitit.Executor) -> None:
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


def slurm_executor(plan: Slurm, store: Store) -> submitit.Executor:
    if not plan.slurm_local and submitit.SlurmExecutor.affinity() < 0:
        raise InputError("--slurm: there is no srun on the PATH; slurm_local=true tries the jobs on this machine")
    executor = submitit.AutoExecutor(
        _job_folder(store),
        cluster="local" if plan.slurm_local else "slurm",
        local_max_num_timeout=plan.slurm_requeues,
        slurm_max_num_timeout=plan.slurm_requeues,
    )
    requeue = {"requeue": True} if plan.slurm_requeues else {}  # some clusters requeue only the jobs that ask for it
    wishes = {
        "timeout_min": plan.slurm_minutes,
        "gpus_per_node": plan.slurm_gpus,
        "cpus_per_task": plan.slurm_cpus,
        "mem_gb": plan.slurm_memory_gb,
        "slurm_partition": plan.slurm_partition,
        "slurm_account": plan.slurm_account,
        "slurm_qos": plan.slurm_qos,
        "slurm_additional_parameters": requeue | sbatch_options(plan.slurm_options or ""),
    }
    executor.update_parameters(name="etre", **{key: value for key, value in wishes.items() if value})
    return executor


def _job_folder(store: Store) -> Path:
    """SLURM and submitit both read % in a path as a pattern, and submitit has no escape for it. SLURM drops a \\."""
    for folder in (store.folder / ".slurm", cache_folder().absolute() / "slurm"):
        if not set(str(folder)) & set("%\\"):
            return folder
    raise InputError("--slurm: the jobs' logs need a path without % or \\; choose such a --results or ETRE_CACHE")
