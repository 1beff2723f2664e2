"""TempACL's Encoder K (its Section 5.1): it reads each training pair's context followed by its label in words."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.data import Pair
from etre_core.data.contexts import Row
from etre_core.errors import InputError
from etre_core.geometry import sample_by_label, silhouette
from etre_core.inference import representations
from etre_core.methods.baseline import cross_entropy
from etre_core.models import RelationModel
from etre_core.relations import standard
from etre_core.settings import Settings
from etre_core.training import Curve, Task, Trained, shuffled, train

__all__ = ["TEMPLATES", "compute_keys", "encoder_k", "fill_template"]

WATCHED = 12  # pairs of each label whose keys are measured after each epoch
CLUSTERED = 0.5  # a silhouette from which clusters are plain to see

# Table 1 of Sun and Li (2022), word for word, with its missing "the" in the two long ones.
TEMPLATES = {
    "AFTER": "the beginning of the event of {e1} is after the end of the event of {e2}.",
    "BEFORE": "the end of the event of {e1} is before the beginning of the event of {e2}.",
    "INCLUDES": "the beginning of the event of {e1} is before the beginning of the event of {e2} "
    "and the end of event of {e1} is after the end of the event of {e2}.",
    "IS_INCLUDED": "the beginning of the event of {e1} is after the beginning of the event of {e2} "
    "and the end of event of {e1} is before the end of the event of {e2}.",
    "VAGUE": "the temporal relation between the event of {e1} and the event of {e2} is vague.",
    "SIMULTANEOUS": "the event of {e1} and the event of {e2} have the same beginning and end time.",
}
OUR_TEMPLATES = {"OVERLAP": "the event of {e1} and the event of {e2} overlap in time."}  # for TDG


def fill_template(pair: Pair, templates: Mapping[str, str] = TEMPLATES) -> str:
    """The sentence s′ for a labelled pair. Braces in the events' own text stay text."""
    return re.sub(r"\{e([12])\}", lambda slot: pair.mentions[int(slot[1]) - 1], templates[str(pair.label)])


def augmented_rows(model: RelationModel, task: Task, settings: Settings) -> list[Row]:
    """s_aug = s + s′ for each training pair. The events' places are still those in s."""
    given = TEMPLATES | OUR_TEMPLATES if settings.templates is None else settings.templates
    # A label may be given in the corpus's spelling, or in the standard one.
    templates = {name: text for label, text in given.items() for name in (standard(label), label.upper())}
    for label in task.labels:
        if label not in templates:
            raise InputError(f"templates: the label {label} has no template")
        if "{e1}" not in templates[label] or "{e2}" not in templates[label]:
            raise InputError(f"templates: the template of {label} must name both events, as {{e1}} and {{e2}}")
    return model.rows(task.train, [fill_template(pair, templates) for pair in task.train])


def encoder_k(task: Task, settings: Settings) -> Trained:
    """Train K with the baseline's classifier. The last epoch is kept: dev labels never enter a template."""
    seed = settings.seed if settings.key_seed is None else settings.key_seed
    own = settings.replace(seed=seed, lr=settings.key_lr, dropout=settings.key_dropout)
    model = RelationModel(own, task.labels)
    rows, targets = augmented_rows(model, task, settings), model.targets(task.train)
    if settings.key_steps:
        rows = _balanced(rows, targets)
    batches = shuffled(model, rows, settings.key_batch_size, settings.key_steps)
    objective = cross_entropy(model, targets, settings.key_batch_size)
    watched = WatchedKeys(model, task, settings)

    def enough(curve: Curve) -> bool:
        settled = settings.key_tolerance is not None and keys_settled(curve, settings.key_tolerance)
        return settled or len(curve) == settings.key_stop

    watching: dict[str, Any] = {"measure": watched.measure, "enough": enough, "carried": [watched]}
    curve = train(model, batches, objective, own, epochs=settings.key_epochs, dev_f1=None, stage="K", **watching)
    return Trained(model, curve)


class WatchedKeys(nn.Module):
    """The keys of a fixed sample of training pairs in the last four layers, as they were when last measured."""

    keys: Tensor  # (N, J, 2H)

    def __init__(self, model: RelationModel, task: Task, settings: Settings) -> None:
        super().__init__()
        places = sample_by_label(model.targets(task.train), WATCHED)
        sample = replace(task, train=[task.train[place] for place in places.tolist()])
        self.labels = model.targets(sample.train)
        self.compute = lambda: compute_keys(model, sample, settings)[:, -4:]
        self.register_buffer("keys", self.compute())

    def measure(self) -> dict[str, float]:
        """How well they cluster by label, and the mean angle in degrees by which they have turned since."""
        before, self.keys = self.keys, self.compute()
        clustered = fmean(silhouette(keys, self.labels) for keys in self.keys.unbind(dim=1))
        cosines = F.cosine_similarity(before.double(), self.keys.double(), dim=2).clamp(-1, 1)
        turned = float(cosines.acos().rad2deg().mean())
        return {"silhouette": 0 if math.isnan(clustered) else clustered, "turned": turned}


def keys_settled(curve: Curve, tolerance: float) -> bool:
    """Keys do not improve before K has found the template either, so they must also have formed clusters."""
    scores = [point["silhouette"] for point in curve]
    return len(scores) > 1 and scores[-1] >= CLUSTERED and scores[-1] - max(scores[:-1]) < tolerance


def compute_keys(model: RelationModel, task: Task, settings: Settings) -> Tensor:
    """The frozen keys of every layer, in half precision: (N, depth, 2H). Row i is the key of `task.train[i]`."""
    return representations(model, augmented_rows(model, task, settings), range(1, model.depth + 1)).half()


def _balanced(rows: Sequence[Row], targets: Tensor) -> list[Row]:
    """Repeat the rarer labels' rows until all labels are equally common, so that a short training meets them all."""
    by_label = defaultdict(list)
    for row in rows:
        for index, spans in zip(row.index, row.spans, strict=True):
            by_label[int(targets[index])].append(replace(row, index=[index], spans=[spans]))
    most = max(len(group) for group in by_label.values())
    return [group[number % len(group)] for group in by_label.values() for number in range(most)]
