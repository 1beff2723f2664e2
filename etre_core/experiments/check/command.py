"""The report of `etre check`. All the work is done in other processes, so that one at a time holds a GPU."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import torch

from etre_core.errors import InputError, RunError
from etre_core.experiments.batch.jobs import refuse_unusable_gpu
from etre_core.experiments.batch.processes import in_new_process, start_fork_server
from etre_core.experiments.batch.runner import notebook_needs, open_experiment
from etre_core.experiments.check.rates import ROW_TOKENS, Rates, measure, steps_a_second
from etre_core.experiments.check.stand_in import has_encoder, save_random_encoder
from etre_core.experiments.check.trials import run_trials
from etre_core.experiments.check.work import Work, work_of
from etre_core.experiments.parameters import Parameters, settings_from_assignments
from etre_core.experiments.runs import Run, with_parents
from etre_core.settings import Hardware, Settings, validated
from etre_core.support.devices import choose_device, choose_precision
from etre_core.support.measuring import describe, memory_mb
from etre_core.support.progress import say

# The settings that decide what a token costs.
MODEL = "encoder revision max_layers frozen_layers frozen_words reuse_frozen frozen_encoder adapters lean head"
PAIRS = 24  # in the step that is timed without PARAMS: the papers' batch
WORTHWHILE = 1.1  # the gain for which the jobs are doubled
MEMORY_MARGIN = 1.5  # a real run has longer rows than those that are timed, and may hold a second model


def check(params: Path | None, only: Sequence[str], changes: Sequence[str], results: Path | None) -> None:
    """The arguments are the options of `etre check`. `changes` are those of `--set`."""
    start_fork_server()  # which imports while the profile is read
    if params is None:
        if only or results:
            raise InputError("--only and --results choose among a profile's runs, so name a params file")
        given = validated(settings_from_assignments(changes), "--set")
        if others := sorted(given.model_fields_set - Hardware.model_fields.keys()):
            raise InputError(f"--set: without a params file, it takes the hardware's settings alone, not {others[0]}")
        _check(given, None, [])
        return
    with open_experiment(params, changes, Parameters(results=str(results.resolve()) if results else None)) as opened:
        needs, tables = notebook_needs(opened, only), opened.tables
        blocks = tables.planned([pattern for patterns in needs.values() for pattern in patterns])
        runs = opened.store.missing(with_parents(run for block in blocks for run in block.to_train(opened.store)))
        uncounted = [path.stem for path in needs if tables.declared.notebooks[path.stem].TRAINS_HERE]
        _check(opened.settings(), runs, uncounted)


def _check(given: Settings, runs: Sequence[Run] | None, uncounted: Sequence[str]) -> None:
    refuse_unusable_gpu(given.device)
    device = choose_device(given.device)
    small = device.type == "cpu" and runs is None
    _say_machine(device, choose_precision(given.precision, device))
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, ETRE_CACHE=folder):
        encoder = Path(folder, "encoder")
        base = validated(given.model_dump(include=set(Hardware.model_fields)) | {"encoder": str(encoder)}, "settings")
        in_new_process(save_random_encoder, encoder, small)
        say(f"\nTrials, with a random encoder {'that is small' if small else 'of the shape of roberta-base'}:")
        outcomes = in_new_process(run_trials, base, Path(folder))
        for name, passed, found in outcomes:
            say(f"  {'ok' if passed else 'FAILED':<7}{name:<15}{found}")
        if failed := [name for name, passed, _ in outcomes if not passed]:
            raise RunError(f"these trials failed: {', '.join(failed)}")

        say(f"\nSpeed of that encoder, with a row of {ROW_TOKENS} tokens for each pair:")
        tokens = PAIRS * ROW_TOKENS
        rates = in_new_process(measure, base, [tokens])
        say(f"  training: {PAIRS / rates.step[tokens]:,.0f} pairs a second, {PAIRS} a step")
        say(f"  predicting: {1 / (rates.predicted * ROW_TOKENS):,.0f} pairs a second")
        say(f"  memory: {rates.peak_mb:,} of {memory_mb(device):,} MB")
        if runs is None:
            _choose_jobs(base, tokens, rates.peak_mb)
        elif runs:
            _estimate(runs, base, uncounted)
        else:
            say("\nThe profile's tables have no run left to train.")


def _say_machine(device: torch.device, precision: str) -> None:
    about = describe(device)
    count = f", of {torch.cuda.device_count()} GPU(s)" if device.type == "cuda" else ""
    say(f"device: {about['device']}{count}")
    say(f"processor: {about['processor']}, {about['threads']} thread(s)")
    say(f"precision: {precision}")
    build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    say(f"torch: {torch.__version__}, built {build}")


def _estimate(runs: Sequence[Run], base: Settings, uncounted: Sequence[str]) -> None:
    """Time each model that the runs use, and add up their work."""
    works, stood_in = work_by_model(runs, base)
    say(f"\nTiming the {len(works)} model(s) of the {len(runs):,} runs to train.")
    for name in stood_in:
        say(f"  {name} is not on this machine, so the random encoder stands in for it")
    rates: dict[str, Rates] = {}
    for model, own in works.items():
        step_tokens = [work.trained / work.steps for work in own if work.steps] or [ROW_TOKENS]
        rates[model] = in_new_process(measure, Settings.model_validate_json(model), step_tokens)
    seconds = {model: sum(map(rates[model].seconds, own)) for model, own in works.items()}

    costliest = max(seconds, key=seconds.__getitem__)
    tokens = sum(work.trained for work in works[costliest]) / max(1, sum(work.steps for work in works[costliest]))
    peak_mb = max(own.peak_mb for own in rates.values())
    jobs, gain = _choose_jobs(Settings.model_validate_json(costliest), max(tokens, ROW_TOKENS), peak_mb)
    hours = sum(seconds.values()) / 3600
    together = f", or {_hours(hours / gain)} with --jobs {jobs}" if jobs > 1 else ""
    say(f"\nEstimate: about {_hours(hours)} in one job{together}.")
    say("It counts in full the rounds and the Encoder Ks that may stop early.")
    if uncounted:
        say(f"It leaves out what these notebooks train in their own kernels: {', '.join(uncounted)}.")


def work_by_model(runs: Sequence[Run], base: Settings) -> tuple[dict[str, list[Work]], list[str]]:
    """Each run's work, by its model's settings as JSON. Also the encoders that `base`'s must stand in for."""
    works, stood_in, with_passes = defaultdict(list), set(), set()
    for run in runs:
        model = run.settings.model_dump(include=set(MODEL.split()))
        if not has_encoder(run.settings):
            stood_in.add(run.settings.encoder)
            model |= {"encoder": base.encoder, "revision": None}
        passes = (run.parent.name, run.settings.pool) if run.method.passes and run.parent else None
        work = work_of(run.settings, shares_passes=passes in with_passes)
        works[base.replace(**model).model_dump_json()].append(work)
        with_passes.add(passes)
    return works, sorted(stood_in)


def _choose_jobs(settings: Settings, tokens: float, peak_mb: int) -> tuple[int, float]:
    """Double the jobs while that pays, and the cores and the memory allow. Returns them, with their gain over one."""
    device = choose_device(settings.device)
    gpus = torch.cuda.device_count() if device == torch.device("cuda") else 1
    most = min(torch.get_num_threads(), gpus * int(memory_mb(device) / (MEMORY_MARGIN * peak_mb)))
    say("\nJobs side by side:")
    best, best_gain = 1, 1.0
    alone = steps_a_second(settings, tokens, 1) if most > 1 else 0
    jobs = min(max(gpus, 2), most)
    while best < jobs <= most:
        try:
            gain = steps_a_second(settings, tokens, jobs) / alone
        except (InputError, RunError) as error:  # such as a GPU in exclusive mode
            say(f"  {jobs} jobs cannot run: {str(error).splitlines()[0]}")
            break
        say(f"  {jobs} jobs do {gain:.1f} times the work of one")
        if gain < WORTHWHILE * best_gain:
            break
        best, best_gain, jobs = jobs, gain, 2 * jobs
    say(f"  use --jobs {best}")
    return best, best_gain


def _hours(hours: float) -> str:
    return f"{hours * 60:.0f} minutes" if hours < 1 else f"{hours:,.{int(hours < 10)}f} hours"
