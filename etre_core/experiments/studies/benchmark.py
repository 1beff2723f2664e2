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
from etre_core.experiments.execution import load_task
from etre_core.experiments.grids import Grids
from etre_core.experiments.profiles import Studies
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Record
from etre_core.experiments.studies.timings import machine, profile_training, time_loop, time_size
from etre_core.settings import Settings
from etre_core.support.encoders import load_encoder, token_limit
from etre_core.support.files import digest, file_name
from etre_core.support.processes import in_new_process
from etre_core.support.progress import say

__all__: list[str] = []

VERSION = 1
TRAINER_LOOPS, TRAINER_BATCH = ("conventional", "tuned"), 8  # the Trainer's default
SAME_PREDICTION = ("frozen", "long")  # as `wide` and as `ours`: freezing changes training alone


def speed_ladder(plan: Studies) -> dict[str, dict[str, Any]]:
    """The benchmark's loops, as changes to the mean-pooled baseline. Each adds one step to the one before."""
    plain = {"frozen_words": False, "frozen_layers": 0, "reuse_frozen": False, "sentences": 2}
    wide = plain | {"contexts": "wide", "frozen_words": True}
    ours = wide | plan.fast_settings
    return {
        "conventional": plain | {"contexts": "pair", "precision": "fp32"},
        "tuned": plain | {"contexts": "pair"},
        "exact": plain | {"contexts": "exact"},
        "wide": wide,
        "frozen": ours | {"sentences": 2, "reuse_frozen": False},
        "long": ours | {"reuse_frozen": False},
        "ours": ours,
    }


def benchmarks(grids: Grids) -> dict[str, Record]:
    """The records by corpus, and `scaling`: from the store, or measured now if the profile trains the cell `speed`."""
    plan, records = grids.profile.plan, {}
    effort = {"steps": plan.benchmark_steps, "repeats": plan.benchmark_repeats}
    for corpus in grids.corpora():
        loops = {
            loop: grids.profile.run("fast_settings", "tempacl", corpus=corpus, seed=1, **changes).settings
            for loop, changes in speed_ladder(plan).items()
        }
        studies = {corpus: partial(_compare, loops, **effort)}
        if "scaling" not in records:
            studies["scaling"] = partial(_scale, loops["ours"], 10 * plan.benchmark_steps)
        identity = digest([VERSION, effort, {loop: Run(settings).name for loop, settings in loops.items()}])
        for key, measure in studies.items():
            wanted = grids.trains and grids.wants("speed", corpus)
            if record := grids.store.study(f"speed-{file_name(key)}-{identity}", measure if wanted else None):
                records[key] = record
    return records


def _compare(loops: dict[str, Settings], steps: int, repeats: int) -> Record:
    ours = loops["ours"]
    corpus, task = load_task(ours)
    targets = torch.tensor([corpus.labels.index(str(pair.label)) for pair in task.train])
    encoder, tokenizer = load_encoder(ours.encoder, ours.max_layers)
    limit = min(ours.max_tokens, token_limit(encoder, tokenizer))
    shapes = {(settings.contexts, settings.sentences) for settings in loops.values()}
    rows = {shape: encode(task.train, tokenizer, shape[0], limit, sentences=shape[1]) for shape in shapes}
    epochs = {loop: _deal(loop, rows[s.contexts, s.sentences], s.batch_size) for loop, s in loops.items()}
    timed = {loop: {task: _spread(epoch, steps) for task, epoch in epochs[loop].items()} for loop in loops}

    lines = []
    for repeat in range(1, repeats + 1):  # in turns, so that a slow spell of the machine falls on all loops alike
        for loop, settings in loops.items():
            measured = in_new_process(time_loop, settings, timed[loop], targets, loop in TRAINER_LOOPS)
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
    return {
        "settings": {loop: settings.relevant() for loop, settings in loops.items()},
        "effort": {"steps": steps, "repeats": repeats},
        "measurements": lines,
        "profile": in_new_process(profile_training, ours, timed["ours"]["train"], targets),
        "hardware": in_new_process(machine, ours),
    }


def _deal(loop: str, rows: list[Row], batch_size: int) -> dict[str, list[list[Row]]]:
    """An epoch's batches for each task, as this loop makes them."""
    from transformers.trainer_pt_utils import get_length_grouped_indices

    def chunks(order: Sequence[int]) -> list[list[Row]]:
        return [[rows[i] for i in order[start : start + TRAINER_BATCH]] for start in range(0, len(rows), TRAINER_BATCH)]

    if loop == "conventional":
        return {
            "train": chunks(random.Random(0).sample(range(len(rows)), len(rows))),
            "predict": chunks(range(len(rows))),
        }
    if loop == "tuned":
        lengths, generator = [len(row.tokens) for row in rows], torch.Generator().manual_seed(0)
        grouped = chunks(get_length_grouped_indices(lengths, TRAINER_BATCH, generator=generator))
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
