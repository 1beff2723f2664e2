"""Time each loop on the same pairs, in turns, and store what was measured.

An epoch of the slowest loop takes an hour on two cores. So each loop deals a whole epoch in its own way, a few batches
from across its range of sizes are timed, and their time is scaled by the epoch's padded tokens.
"""

import random
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from etre_core.data.batches import by_length, deal
from etre_core.data.contexts import Row, encode
from etre_core.encoders.loading import load_encoder, token_limit
from etre_core.experiments.batch.processes import in_new_process
from etre_core.experiments.execution import load_task
from etre_core.experiments.grids import Grids
from etre_core.experiments.profiles import Studies
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Record
from etre_core.experiments.studies.commands import time_commands
from etre_core.experiments.studies.showcase import Showcase
from etre_core.experiments.studies.timings import machine, profile_training, time_loop, time_size
from etre_core.prediction import recipe
from etre_core.settings import Settings
from etre_core.support.files import digest, file_name
from etre_core.support.progress import say

VERSION = 2
TRAINER_LOOPS, TRAINER_BATCH = ("conventional", "tuned"), 8  # its default, which `conventional` keeps
SAME_PREDICTION = ("frozen", "long", "adapters")  # as another loop, since they change training alone
PROFILED = ("wide", "lean wide", "ours", "lean")
FIRST_LOOPS = ("conventional", "tuned", "exact", "wide", "frozen", "long", "ours")  # those of version 1


def speed_ladder(plan: Studies) -> dict[str, dict[str, Any]]:
    """The benchmark's loops, as changes to the mean-pooled baseline. Each adds one step to an earlier one."""
    plain = {"frozen_words": False, "frozen_layers": 0, "reuse_frozen": False, "sentences": 2, "lean": False}
    plain |= plan.benchmark_settings
    wide = plain | {"contexts": "wide", "frozen_words": True}
    ours = wide | plan.fast_settings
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
    }


def benchmarks(grids: Grids) -> dict[str, Record]:
    """The records by corpus, and `scaling`: from the store, or measured now if the profile trains the cell `speed`."""
    plan, records = grids.profile.plan, dict[str, Record]()
    effort = {"steps": plan.benchmark_steps, "repeats": plan.benchmark_repeats}
    for corpus in grids.corpora():
        loops = {
            loop: grids.profile.run("fast_settings", "tempacl", corpus=corpus, seed=1, **changes).settings
            for loop, changes in speed_ladder(plan).items()
        }
        # Whole epochs of the first corpus alone: MATRES's would take half an hour.
        studies = {corpus: partial(_compare, loops, grids, whole=corpus == grids.corpora()[0], **effort)}
        if "scaling" not in records:
            studies["scaling"] = partial(_scale, loops["ours"], 10 * plan.benchmark_steps)
        names = {loop: Run(settings).name for loop, settings in loops.items()}
        identity = digest([VERSION, effort, names, recipe.VERSION, plan.model_settings])
        earlier = digest([1, effort, {loop: names[loop] for loop in FIRST_LOOPS}])  # shown if nothing may be measured
        for key, measure in studies.items():
            wanted = grids.trains and grids.wants("speed", corpus)
            record = grids.store.study(f"speed-{file_name(key)}-{identity}", measure if wanted else None)
            if record := record or grids.store.study(f"speed-{file_name(key)}-{earlier}", None):
                records[key] = record
    return records


def _compare(loops: dict[str, Settings], grids: Grids, *, whole: bool, steps: int, repeats: int) -> Record:
    ours = loops["ours"]
    corpus, task = load_task(ours)
    targets = torch.tensor([corpus.labels.index(str(pair.label)) for pair in task.train])
    encoder, tokenizer = load_encoder(ours)
    limit = min(ours.max_tokens, token_limit(encoder, tokenizer))
    shapes = {(settings.contexts, settings.sentences) for settings in loops.values()}
    rows = {shape: encode(task.train, tokenizer, shape[0], limit, sentences=shape[1]) for shape in shapes}
    epochs = {loop: _deal(loop, rows[s.contexts, s.sentences], s.batch_size) for loop, s in loops.items()}
    timed = {loop: {task: _spread(epoch, steps) for task, epoch in epochs[loop].items()} for loop in loops}

    lines, checks = [], []
    for repeat in range(1, repeats + 1):  # in turns, so that a slow spell of the machine falls on all loops alike
        for loop, settings in loops.items():
            checked = whole and repeat == 1 and loop not in TRAINER_LOOPS
            dealt = timed[loop] | ({"whole": [timed[loop]["train"][0], *epochs[loop]["train"]]} if checked else {})
            measured = in_new_process(time_loop, settings, dealt, targets, loop in TRAINER_LOOPS)
            if found := measured.pop("whole", None):
                rate = len(targets) / found["seconds"]
                checks.append({"loop": loop, "pairs_per_second": rate, "peak_mb": found["peak_mb"]})
            for name, found in measured.items():
                epoch = epochs[loop][name]
                seconds = found["seconds"] * _padded(*epoch) / _padded(*timed[loop][name][1:])
                tokens = sum(len(row.tokens) for batch in epoch for row in batch)
                lines.append(
                    {"task": name, "loop": loop, "repeat": repeat, "pairs_per_second": len(targets) / seconds}
                    | {"peak_mb": found["peak_mb"], "gflops": tokens * found["flops_per_token"] / seconds / 1e9}
                    | {"steps": len(epoch), "tokens": tokens, "padded_tokens": _padded(*epoch)}
                )
            say(f"benchmark, {corpus.name} {repeat} of {repeats}: {loop}, {lines[-1]['pairs_per_second']:.1f} pairs/s")
    profiles = {loop: in_new_process(profile_training, loops[loop], timed[loop]["train"], targets) for loop in PROFILED}
    hardware = in_new_process(machine, ours)
    return {
        "settings": {loop: settings.relevant() for loop, settings in loops.items()},
        "effort": {"steps": steps, "repeats": repeats},
        "measurements": lines,
        "whole_epochs": checks,
        "profile": profiles["ours"],
        "profiles": profiles,
        **time_commands(Showcase(grids), ours.corpus, hardware),
        "hardware": hardware,
    }


def _deal(loop: str, rows: list[Row], batch_size: int) -> dict[str, list[list[Row]]]:
    """An epoch's batches for each task, as this loop makes them."""
    from transformers.trainer_pt_utils import get_length_grouped_indices

    size = TRAINER_BATCH if loop == "conventional" else batch_size

    def chunks(order: Sequence[int]) -> list[list[Row]]:
        return [[rows[i] for i in order[start : start + size]] for start in range(0, len(rows), size)]

    if loop == "conventional":
        return {
            "train": chunks(random.Random(0).sample(range(len(rows)), len(rows))),
            "predict": chunks(range(len(rows))),
        }
    if loop == "tuned":
        lengths, generator = [len(row.tokens) for row in rows], torch.Generator().manual_seed(0)
        grouped = chunks(get_length_grouped_indices(lengths, size, generator=generator))
        return {"train": grouped, "predict": grouped}
    predicted = {} if loop in SAME_PREDICTION else {"predict": list(by_length(rows))}
    return {"train": deal(rows, batch_size, random.Random(0))} | predicted


def _spread(batches: Sequence[list[Row]], steps: int) -> list[list[Row]]:
    """The largest batch, which warms up and sets the peak memory; then the middle one of each of `steps` size bands."""
    ordered = sorted(batches, key=_padded)
    return [ordered[-1], *(ordered[int((band + 0.5) * len(ordered) / steps)] for band in range(steps))]


def _padded(*batches: list[Row]) -> int:
    return sum(len(rows) * max(len(row.tokens) for row in rows) for rows in batches)


def _scale(ours: Settings, documents: int) -> dict[str, Any]:
    """Two layers, so that any cost that grows faster than the text is not hidden by the encoder's."""
    settings = ours.replace(max_layers=2, frozen_layers=min(ours.frozen_layers, 1))
    say(f"benchmark: {documents} and {10 * documents} synthetic stories")
    lines = [line for size in (documents, 10 * documents) for line in in_new_process(time_size, settings, size)]
    return {"settings": settings.relevant(), "measurements": lines}
