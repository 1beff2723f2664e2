"""Try each part of the training code for a few steps, on synthetic stories. A trial raises an error if it fails."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import torch

from etre_core.data import write_documents
from etre_core.data.synthetic.demo import stories
from etre_core.errors import RunError
from etre_core.experiments.execution import execute, load_task
from etre_core.experiments.profiles import PAPERS
from etre_core.experiments.runs import Run
from etre_core.inference import over_rows, predict
from etre_core.methods.baseline import baseline
from etre_core.methods.registry import METHODS, named_by_user
from etre_core.models import RelationModel
from etre_core.prediction import load_model, save_model, train_model
from etre_core.settings import Settings
from etre_core.support import checkpoints
from etre_core.support.devices import choose_device, choose_precision
from etre_core.training import Task, snapshot

FEW_STEPS = {"epochs": 1, "student_epochs": 1, "key_epochs": 1, "cert_epochs": 1, "passes": 2, "batch_size": 8}
TOLERANCES = {"fp32": 1e-4, "bf16": 5e-2}  # of a logit, as a share of the largest

Outcome = tuple[str, bool, str]  # a trial's name, whether it passed, and what it found


def run_trials(base: Settings, scratch: Path) -> list[Outcome]:
    """`base` gives the encoder and the hardware. A failure does not stop the later trials."""
    trials, outcomes = Trials(base, scratch), []
    for name, trial in trials.by_name().items():
        try:
            outcomes.append((name, True, trial()))
        except Exception as error:
            outcomes.append((name, False, f"{type(error).__name__}: {error}".splitlines()[0]))
    return outcomes


class Trials:
    def __init__(self, base: Settings, scratch: Path) -> None:
        corpus, other = scratch / "stories.jsonl", scratch / "other.jsonl"
        write_documents(stories(4, seed=0), corpus)
        write_documents(stories(4, seed=1), other)
        data = {"corpus": str(corpus), "extra": [str(other)], "labelled": 0.5}
        self.scratch, self.settings = scratch, base.replace(**data, **FEW_STEPS)
        self.task = load_task(self.settings)[1]

    def by_name(self) -> dict[str, Callable[[], str]]:
        methods = {name: partial(self.method, name) for name in METHODS if not named_by_user(name)}
        return methods | {
            "logits": self.logits,
            "repeat": self.repeat,
            "checkpoint": self.checkpoint,
            "saved model": self.saved_model,
        }

    def method(self, name: str) -> str:
        """A whole run, up to its record."""
        head = PAPERS.get(str(METHODS[name].paper), "bilstm")  # a baseline with that head is the students' teacher
        record, _ = execute(Run(self.settings.replace(method=name, head=head)))
        return f"{sum(point['steps'] for point in record['curve'])} steps, loss {record['curve'][-1]['loss']:.2f}"

    def logits(self) -> str:
        """Those of the same weights on the CPU, in fp32, are the reference."""

        def logits_with(**changes: object) -> torch.Tensor:
            model = RelationModel(self.settings.replace(head="bilstm", **changes), self.task.labels).eval()
            return over_rows(model, model.rows(self.task.train), model)

        expected, found = logits_with(device="cpu", precision="fp32"), []
        chosen = choose_precision(self.settings.precision, choose_device(self.settings.device))
        for precision in dict.fromkeys(["fp32", chosen]):
            differences = [logits_with(precision=precision, lean=lean) - expected for lean in (False, True)]
            share = float(torch.stack(differences).abs().max() / expected.abs().max())
            if not share <= TOLERANCES[precision]:
                raise RunError(f"in {precision} they differ from the CPU's by {share:.0e} of the largest")
            found.append(f"{share:.0e} in {precision}")
        return f"they differ from the CPU's plain fp32 by {' and '.join(found)}, as a share of the largest"

    def repeat(self) -> str:
        return self._compare(self._weights_after(self.task), "a repeat")

    def checkpoint(self) -> str:
        """Stop a run in its second epoch, and carry on."""
        with checkpoints.resumable("check", "", interval=0) as run:
            with suppress(InterruptedError):
                self._weights_after(_interrupted(self.task))
            resumed = self._weights_after(self.task)
        if not run.seconds_restored:
            raise RunError("the run found no checkpoint, and started again")
        return self._compare(resumed, "a resumed run")

    def saved_model(self) -> str:
        """By the recipe of `etre train`."""
        given = self.settings.model_dump(include={"encoder", "device", "precision", "deterministic", *FEW_STEPS})
        trained = train_model(self.settings.corpus, **given)
        save_model(trained, self.scratch / "model")
        loaded = load_model(self.scratch / "model", device=self.settings.device, precision=trained.model.precision)
        torch.testing.assert_close(predict(loaded.model, self.task.dev), predict(trained.model, self.task.dev))
        return "loaded again, it gives the same probabilities"

    def _weights_after(self, task: Task) -> dict[str, torch.Tensor]:
        """Two epochs, of which the last is kept."""
        settings = self.settings.replace(head="bilstm", epochs=2, choose_on_dev=False)
        return snapshot(baseline(task, settings).model)

    @cached_property
    def _undisturbed(self) -> dict[str, torch.Tensor]:
        with checkpoints.resumable(None, "", interval=0):
            return self._weights_after(self.task)

    def _compare(self, weights: dict[str, torch.Tensor], what: str) -> str:
        gap = max(float((weights[name] - weight).abs().max()) for name, weight in self._undisturbed.items())
        found = f"{what} ends with " + (f"weights that differ by up to {gap:.0e}" if gap else "the very same weights")
        promised = self.settings.deterministic and choose_device(self.settings.device).type != "mps"
        if gap and promised:
            raise RunError(found)
        return found


def _interrupted(task: Task) -> Task:
    """The task, but scoring on dev stops the run. Without `choose_on_dev`, that is before the last checkpoint."""

    class Interrupted(Task):
        def dev_f1(self, model: RelationModel, predicted: torch.Tensor | None = None) -> float:
            raise InterruptedError

    return Interrupted(**vars(task))
