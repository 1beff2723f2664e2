"""Time each loop on the same pairs, in turns, and store what was measured.

An epoch of the slowest loop takes an hour on two cores. So each loop batches a whole epoch in its own way, a few
batches of all sizes are timed, and their time is scaled by the epoch's padded tokens.
"""

import random
from functools import partial
from typing import Any

import torch

from etre_core.data.batches import by_length, deal
from etre_core.data.contexts import Row, encode
from etre_core.encoders.loading import load_encoder, token_limit
from etre_core.experiments.batch.processes import in_new_process
from etre_core.experiments.execution import load_task
from etre_core.experiments.profiles import Studies
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Record
from etre_core.experiments.studies.commands import time_commands
from etre_core.experiments.studies.example_model import ExampleModel
from etre_core.experiments.studies.timings import Batches, machine, profile_training, time_loop, time_size
from etre_core.experiments.tables import Tables
from etre_core.prediction import recipe
from etre_core.settings import Settings
from etre_core.support.devices import choose_device
from etre_core.support.files import digest, file_name
from etre_core.support.progress import say

VERSION = 3  # part of the records' names
TRAINER_LOOPS = ("conventional", "tuned")  # those that run under the transformers `Trainer`
TRAINER_BATCH_SIZE = 8  # its default, which `conventional` keeps
TRAINING_ONLY = ("frozen", "long", "adapters")  # these predict as another loop does
PROFILED = ("wide", "ours", "lean", "recipe")
MORE_STEPS = 2  # our loops' steps are short, so each times this many for one of the `Trainer`'s


def loop_changes(plan: Studies) -> dict[str, dict[str, Any]]:
    """The benchmark's loops, as changes to the mean-pooled baseline. Each adds one step to an earlier one."""
    plain = {"frozen_words": False, "frozen_layers": 0, "reuse_frozen": False, "sentences": 2, "lean": False}
    plain |= plan.benchmark_settings
    wide = plain | {"contexts": "wide", "frozen_words": True}
    ours: dict[str, Any] = wide | plan.fast_settings
    return {
        "conventional": plain | {"contexts": "pair", "precision": "fp32"},
        "tuned": plain | {"contexts": "pair"},
        "exact": plain | {"contexts": "exact"},
        "wide": wide,
        "lean wide": wide | {"lean": True},
        "frozen": ours | {"sentences": 2, "reuse_frozen": False},
        "long": ours | {"reuse_frozen": False},
        "ours": ours,
        "lean": ours | {"lean": True},
        "adapters": ours | {"lean": True, "adapters": 16},
        "recipe": ours | {"lean": True} | fewer_layers(ours["frozen_layers"]),
    }


def fewer_layers(frozen: int) -> dict[str, int | None]:
    """Where eight layers of twelve were frozen, `etre train` keeps ten and freezes seven. Other depths scale."""
    return {"max_layers": frozen * 5 // 4 or None, "frozen_layers": frozen * 7 // 8}


def benchmarks(tables: Tables) -> dict[str, Record]:
    """The records by corpus, and `scaling`: from the store, or measured now if the profile trains the cell `speed`."""
    plan, records = tables.profile.plan, {}
    effort = {"steps": plan.benchmark_steps, "repeats": plan.benchmark_repeats}
    for corpus in tables.corpora():
        loops = {
            loop: tables.profile.run("fast_settings", "tempacl", corpus=corpus, seed=1, **changes).settings
            for loop, changes in loop_changes(plan).items()
        }
        studies = {corpus: partial(_compare_loops, loops, tables, effort)}
        if "scaling" not in records:
            studies["scaling"] = partial(_scaling, loops["ours"], 10 * plan.benchmark_steps)
        run_names = {loop: Run(settings).name for loop, settings in loops.items()}
        identity = digest([VERSION, effort, run_names, recipe.VERSION, plan.model_settings])
        may_measure = tables.trains and tables.wants("speed", corpus)
        for key, measure in studies.items():
            if record := tables.store.study(f"speed-{file_name(key)}-{identity}", measure if may_measure else None):
                records[key] = record
    return records


def _compare_loops(loops: dict[str, Settings], tables: Tables, effort: dict[str, int]) -> Record:
    """Measure one corpus's record."""
    ours = loops["ours"]
    corpus, data = load_task(ours)
    targets = torch.tensor([corpus.labels.index(str(pair.label)) for pair in data.train])
    encoder, tokenizer = load_encoder(ours)
    max_tokens = min(ours.max_tokens, token_limit(encoder, tokenizer))
    epochs, samples = {}, {}  # by loop, and then by task
    for loop, settings in loops.items():
        rows = encode(data.train, tokenizer, settings.contexts, max_tokens, sentences=settings.sentences)
        epochs[loop] = epoch_batches(loop, rows, settings.batch_size, choose_device(settings.device))
        steps = effort["steps"] * (1 if loop in TRAINER_LOOPS else MORE_STEPS)
        samples[loop] = {task: sample_batches(epoch, steps) for task, epoch in epochs[loop].items()}

    measurements, whole_epochs = [], []
    for repeat in range(1, effort["repeats"] + 1):  # in turns, so that a slow spell falls on all loops alike
        for loop, settings in loops.items():
            batches = dict(samples[loop])
            # A whole epoch checks the samples, on the first corpus alone: MATRES's would take half an hour.
            if repeat == 1 and loop not in TRAINER_LOOPS and ours.corpus == tables.corpora()[0]:
                batches["whole"] = batches["train"][:1] + epochs[loop]["train"]
            timings = in_new_process(time_loop, settings, batches, targets, loop in TRAINER_LOOPS)
            if whole := timings.pop("whole", None):
                rate = len(targets) / whole["seconds"]
                whole_epochs.append({"loop": loop, "pairs_per_second": rate, "peak_mb": whole["peak_mb"]})
            for task, timing in timings.items():
                epoch = epochs[loop][task]
                seconds = timing["seconds"] * padded_tokens(*epoch) / padded_tokens(*batches[task][1:])
                tokens = sum(len(row.tokens) for batch in epoch for row in batch)
                rate = len(targets) / seconds
                measurements.append(
                    {
                        "task": task,
                        "loop": loop,
                        "repeat": repeat,
                        "pairs_per_second": rate,
                        "peak_mb": timing["peak_mb"],
                        "gflops": tokens * timing["flops_per_token"] / seconds / 1e9,
                        "steps": len(epoch),
                        "tokens": tokens,
                        "padded_tokens": padded_tokens(*epoch),
                    }
                )
            say(f"benchmark, {corpus.name} {repeat} of {effort['repeats']}: {loop}, {rate:.1f} pairs/s")

    profiles = {
        loop: in_new_process(profile_training, loops[loop], samples[loop]["train"], targets) for loop in PROFILED
    }
    hardware = in_new_process(machine, ours)
    return {
        "settings": {loop: settings.relevant() for loop, settings in loops.items()},
        "effort": effort,
        "measurements": measurements,
        "whole_epochs": whole_epochs,
        "profiles": profiles,
        **time_commands(ExampleModel(tables), ours.corpus, hardware),
        "hardware": hardware,
    }


def epoch_batches(loop: str, rows: list[Row], batch_size: int, device: torch.device) -> dict[str, Batches]:
    """An epoch's batches for the tasks `train` and `predict`, as this loop makes them."""
    from transformers.trainer_pt_utils import get_length_grouped_indices

    if loop == "conventional":
        shuffled = random.Random(0).sample(rows, len(rows))
        return {"train": _chunks(shuffled, TRAINER_BATCH_SIZE), "predict": _chunks(rows, TRAINER_BATCH_SIZE)}
    if loop == "tuned":
        lengths = [len(row.tokens) for row in rows]
        order = get_length_grouped_indices(lengths, batch_size, generator=torch.Generator().manual_seed(0))
        batches = _chunks([rows[i] for i in order], batch_size)
        return {"train": batches, "predict": batches}
    tasks = {"train": deal(rows, batch_size, random.Random(0))}
    if loop not in TRAINING_ONLY:
        tasks["predict"] = list(by_length(rows, device))
    return tasks


def _chunks(rows: list[Row], size: int) -> Batches:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def sample_batches(batches: Batches, steps: int) -> Batches:
    """The largest batch, which warms up and sets the peak memory; then the middle one of each of `steps` size bands."""
    ordered = sorted(batches, key=padded_tokens)
    return ordered[-1:] + [ordered[int((band + 0.5) * len(ordered) / steps)] for band in range(steps)]


def padded_tokens(*batches: list[Row]) -> int:
    return sum(len(rows) * max(len(row.tokens) for row in rows) for rows in batches)


def _scaling(ours: Settings, documents: int) -> Record:
    """Time some stories, and ten times as many. With two layers, the encoder hides no cost that grows faster."""
    settings = ours.replace(max_layers=2, frozen_layers=min(ours.frozen_layers, 1))
    say(f"benchmark: {documents} and {10 * documents} synthetic stories")
    small, large = (in_new_process(time_size, settings, size) for size in (documents, 10 * documents))
    return {"settings": settings.relevant(), "measurements": small + large}
