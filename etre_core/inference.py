"""Run a model over pairs without gradients. Results come back on the CPU, in the order of the pairs."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.data import Pair
from etre_core.data.batches import Batch, by_length
from etre_core.data.contexts import Row
from etre_core.encoders.states import KeptStates
from etre_core.models import RelationModel, overrides, pair_states
from etre_core.support.progress import bar

__all__ = ["normalised_pairs", "predict", "representations"]


def predict(model: RelationModel, pairs: Sequence[Pair]) -> Tensor:
    """Class probabilities, with dropout off: (N, C)."""
    return over_rows(model.eval(), model.rows(pairs), model).softmax(dim=1)


def representations(model: RelationModel, rows: Sequence[Row], layers: Sequence[int]) -> Tensor:
    """Each pair's L2-normalised e1 ⊕ e2 in these layers, with dropout off: (N, J, 2H)."""

    def read(batch: Batch) -> Tensor:
        return normalised_pairs(layer_states(model, batch, layers), batch, range(len(layers)))

    return over_rows(model.eval(), rows, read)


def layer_states(model: RelationModel, batch: Batch, layers: Sequence[int]) -> list[Tensor]:
    """These items of `model.states(batch)`, from the backbone's cache where that saves work."""
    if not overrides(model, RelationModel, "states") and (cached := model.backbone.cached_states(batch, list(layers))):
        return cached
    states = model.states(batch)
    return [states[layer] for layer in layers]


def normalised_pairs(states: Sequence[Tensor], batch: Batch, layers: Sequence[int]) -> Tensor:
    """TempACL's queries and keys (its Section 5.2): (P, J, 2H)."""
    return F.normalize(torch.stack([pair_states(states[j], batch) for j in layers], dim=1), dim=2)


def over_kept_rows(
    model: RelationModel, pairs: Sequence[Pair], kept: KeptStates, then: Callable[[Tensor, Batch], Tensor]
) -> Tensor:
    """Gather `then(last states, batch)`. The encoder reads only the rows that are not kept yet."""

    def read(batch: Batch) -> Tensor:
        rows = batch.rows()
        states = kept.of(batch, lambda new: model.last_states(model.batch([Row(rows[place]) for place in new])))
        return then(states, batch)

    return over_rows(model.eval(), model.rows(pairs), read)


@torch.no_grad()
def over_rows(model: RelationModel, rows: Sequence[Row], read: Callable[[Batch], Tensor]) -> Tensor:
    """Gather `read(batch)`, which has a row for each pair, over all the rows."""
    result = torch.empty(0, len(model.labels))
    for group in bar(list(by_length(rows, model.device)), "predicting"):
        batch = model.batch(group)
        values = read(batch).cpu()
        if len(result) == 0:
            result = values.new_empty(sum(len(row.index) for row in rows), *values.shape[1:])
        result[batch.index] = values
    return result
