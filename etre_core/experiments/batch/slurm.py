"""The `slurm_` settings, and the jobs that submitit sends to a cluster with them."""

import contextlib
import io
import re
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import submitit
from pydantic import AfterValidator, Field
from submitit.core.utils import FailedJobError

from etre_core.errors import InputError, RunError
from etre_core.settings import Count, Group, Whole
from etre_core.support.devices import choose_device
from etre_core.support.files import cache_folder
from etre_core.support.progress import say

RESERVED = {  # options of sbatch that submitit has to set itself
    "time": "use slurm_minutes",
    "no-requeue": "use slurm_requeues",
    **dict.fromkeys(("array", "error", "output", "signal"), "it is needed to follow and to requeue the jobs"),
}


def sbatch_options(text: str) -> dict[str, str | bool]:
    """`--mail-type=END --exclusive` in submitit's spelling: {"mail_type": "END", "exclusive": True}."""
    options: dict[str, str | bool] = {}
    for word in shlex.split(text):
        match = re.fullmatch(r"--([a-z][a-z-]*)(?:=(.+))?", word)
        if not match:
            raise ValueError(f"write each option as --name=value or --name, got {word!r}")
        name, value = match.groups()
        if name in RESERVED:
            raise ValueError(f"--{name} cannot be set here; {RESERVED[name]}")
        options[name.replace("-", "_")] = value or True
    return options


def _checked_options(text: str) -> str:
    sbatch_options(text)
    return text


SlurmName = Annotated[str, Field(coerce_numbers_to_str=True)]  # an account may be a number


class Slurm(Group):
    """For each job of `etre run --slurm`."""

    slurm_partition: SlurmName | None = None
    slurm_account: SlurmName | None = None
    slurm_qos: SlurmName | None = None
    slurm_options: Annotated[str, AfterValidator(_checked_options)] | None = None  # others, as sbatch takes them
    slurm_gpus: Whole = 1
    slurm_cpus: Count = 2
    slurm_memory_gb: Whole = 16
    slurm_minutes: Count = 240
    slurm_requeues: Whole = 3  # how often a job that times out is queued again
    slurm_local: bool = False  # use submitit's local executor, without a cluster


class SlurmJob:
    def __init__(self, job: submitit.Job[Any]) -> None:
        self._job = job

    def done(self) -> bool:
        return self._job.done()

    def result(self) -> str | None:
        """Why it failed, or None. It raises an error of ours that the job ended with."""
        if self._job.exception():
            return f"job {self._job.job_id} ended as {self._job.state} (see {self._job.paths.stderr})"
        if isinstance(outcome := self._job.result(), Exception):
            raise outcome
        return outcome

    def cancel(self) -> None:
        self._job.cancel(check=False)


class Cluster:
    def __init__(self, plan: Slurm, results: Path, device: str) -> None:
        self._executor = _executor(plan, results)
        # With `auto`, a job whose GPU is missing or unusable would spend its booking on the CPU.
        options = plan.slurm_options or ""
        asks_for_gpu = plan.slurm_gpus > 0 or re.search(r"--gpus|--gres=\S*gpu", options) is not None
        self._needs_gpu = asks_for_gpu and device != "cpu" and not plan.slurm_local

    def submit(self, function: Callable[..., str | None], *arguments: Any) -> SlurmJob:
        """Call the function on a node. It returns why it failed, or None."""
        try:
            with contextlib.redirect_stderr(io.StringIO()):  # submitit would print what the error holds too
                job = self._executor.submit(_OnNode(self._needs_gpu), function, *arguments)
        except FailedJobError as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"--slurm: the job was refused: {cause}. Check the slurm_ settings and --jobs.") from None
        say(f"  job {job.job_id}, logging to {job.paths.stdout}")
        return SlurmJob(job)

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call the function on a node, and wait for it."""
        job = self.submit(function, *arguments)
        try:
            while not job.done():
                time.sleep(0.05)
        except KeyboardInterrupt:
            job.cancel()
            raise
        if cause := job.result():
            raise RunError(cause)


class _OnNode(submitit.helpers.Checkpointable):
    """At its time limit the job is queued again with the same arguments, and its runs find their own checkpoints."""

    def __init__(self, needs_gpu: bool) -> None:
        self.needs_gpu = needs_gpu

    def __call__(self, function: Callable[..., str | None], *arguments: Any) -> str | Exception | None:
        try:
            if self.needs_gpu:
                choose_device("cuda")
            return function(*arguments)
        except (InputError, RunError) as error:
            return error


def _executor(plan: Slurm, results: Path) -> submitit.Executor:
    if not plan.slurm_local and submitit.SlurmExecutor.affinity() < 0:
        raise InputError("--slurm: there is no srun on the PATH; slurm_local=true tries the jobs on this machine")
    executor = submitit.AutoExecutor(
        _job_folder(results),
        cluster="local" if plan.slurm_local else "slurm",
        local_max_num_timeout=plan.slurm_requeues,
        slurm_max_num_timeout=plan.slurm_requeues,
    )
    requeue = {"requeue": True} if plan.slurm_requeues else {}  # some clusters requeue only the jobs that ask for it
    requests = {
        "timeout_min": plan.slurm_minutes,
        "gpus_per_node": plan.slurm_gpus,
        "cpus_per_task": plan.slurm_cpus,
        "mem_gb": plan.slurm_memory_gb,
        "slurm_partition": plan.slurm_partition,
        "slurm_account": plan.slurm_account,
        "slurm_qos": plan.slurm_qos,
        "slurm_additional_parameters": requeue | sbatch_options(plan.slurm_options or ""),
    }
    executor.update_parameters(name="etre", **{key: value for key, value in requests.items() if value})
    return executor


def _job_folder(results: Path) -> Path:
    """SLURM and submitit both read % in a path as a pattern, and submitit has no escape for it. SLURM drops a \\."""
    for folder in (results / ".slurm", cache_folder().absolute() / "slurm"):
        if not set(str(folder)) & set("%\\"):
            return folder
    raise InputError("--slurm: the jobs' logs need a path without % or \\; choose such a --results or ETRE_CACHE")
