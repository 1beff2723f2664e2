"""Run a model over pairs without gradients. Results come back on the CPU, in the order of the pairs."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from etre_core.data.batches import Batch, by_length
from etre_core.data.contexts import Row
from etre_core.data.documents import Pair
from etre_core.encoders.states import KeptStates
from etre_core.models import RelationModel, pair_states
from etre_core.support.progress import bar

__all__ = ["normalised_pairs", "predict", "representations"]


def predict(model: RelationModel, pairs: Sequence[Pair]) -> Tensor:
    """Class probabilities, with dropout off: (N, C)."""
    return over_rows(model.eval(), model.rows(pairs), model).softmax(dim=1)


def representations(model: RelationModel, rows: Sequence[Row], layers: Sequence[int]) -> Tensor:
    """Each pair's L2-normalised e1 ⊕ e2 in these layers, with dropout off: (N, J, 2H)."""
    if model.stored and list(layers) == [model.depth]:
        return over_rows(model.eval(), rows, lambda batch: normalised_pairs([model.last_states(batch)], batch, [0]))
    return over_rows(model.eval(), rows, lambda batch: normalised_pairs(model.states(batch), batch, layers))


def normalised_pairs(states: Sequence[Tensor], batch: Batch, layers: Sequence[int]) -> Tensor:
    """TempACL's queries and keys (its Section 5.2): (P, J, 2H)."""
    return F.normalize(torch.stack([pair_states(states[j], batch) for j in layers], dim=1), dim=2)


def over_kept_rows(
    model: RelationModel, pairs: Sequence[Pair], kept: KeptStates, then: Callable[[Tensor, Batch], Tensor]
) -> Tensor:
    """Gather `then(last states, batch)`. The encoder reads only the rows that are not kept yet."""

    def read(batch: Batch) -> Tensor:
        rows = batch.rows()
        return then(kept.of(batch, lambda new: model.last_states(model.batch([Row(rows[n]) for n in new]))), batch)

    return over_rows(model.eval(), model.rows(pairs), read)


@torch.no_grad()
def over_rows(model: RelationModel, rows: Sequence[Row], read: Callable[[Batch], Tensor]) -> Tensor:
    """Gather `read(batch)`, which has a line per pair, over all the rows."""
    result = torch.empty(0, len(model.labels))
    for group in bar(list(by_length(rows)), "predicting"):
        batch = model.batch(group)
        values = read(batch).cpu()
        if len(result) == 0:
            result = values.new_empty(sum(len(row.index) for row in rows), *values.shape[1:])
        result[batch.index] = values
    return result
