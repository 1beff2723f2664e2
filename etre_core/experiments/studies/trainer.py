"""What we measure against: the same model under the transformers `Trainer`, with a row for each pair."""

import tempfile
import time
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from etre_core.data.batches import Batch
from etre_core.data.contexts import Row
from etre_core.errors import InputError
from etre_core.models import RelationModel
from etre_core.support.measuring import synchronised_clock


class WithLoss(nn.Module):
    """The `Trainer` wants a model that returns its loss."""

    def __init__(self, model: RelationModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch, labels: Tensor) -> dict[str, Tensor]:
        logits = self.model(batch)
        return {"loss": F.cross_entropy(logits, labels), "logits": logits}


class OneDevice(TrainingArguments):
    """Our loop uses one GPU. With several in sight, the `Trainer` would ask for a batch for each in a step."""

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


class Stopwatch(TrainerCallback):
    def __init__(self, device: torch.device) -> None:
        self.device, self.times = device, list[float]()

    def on_step_end(self, *_arguments: Any, **_keywords: Any) -> None:
        self.times.append(synchronised_clock(self.device))


def trainer_seconds(model: RelationModel, batches: Sequence[list[Row]], targets: Tensor, task: str) -> float:
    """The time of all the batches but the first, which warms up. They were batched as the `Trainer` would."""
    if model.device.index:
        raise InputError("device: the benchmark's Trainer takes the first GPU; choose one with CUDA_VISIBLE_DEVICES")

    def collate(dealt: list[list[Row]]) -> dict[str, Any]:
        [rows] = dealt
        batch = model.batch(rows)
        return {"batch": batch, "labels": targets[batch.index]}

    with tempfile.TemporaryDirectory() as folder:
        arguments = OneDevice(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=1,  # an item is a whole batch
            per_device_eval_batch_size=1,
            train_sampling_strategy="sequential",
            optim="adamw_torch_fused",  # also its default, with the versions of torch that we allow
            use_cpu=model.device.type == "cpu",
            remove_unused_columns=False,
            save_strategy="no",
            disable_tqdm=True,
        )
        stopwatch = Stopwatch(model.device)
        trainer = Trainer(WithLoss(model), arguments, collate, batches, callbacks=[stopwatch])
        trainer.remove_callback(PrinterCallback)
        if task == "train":
            trainer.train()
            return stopwatch.times[-1] - stopwatch.times[0]
        trainer.predict(batches[:1])  # type: ignore[arg-type]
        started = time.perf_counter()
        trainer.predict(batches[1:])  # type: ignore[arg-type]
        return time.perf_counter() - started
