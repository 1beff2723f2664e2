"""Steps that mix many corpora, and pairs whose two events are read from different rows of one document."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from etre_core.data.batches import Batch, deal
from etre_core.data.contexts import Row
from etre_core.data.documents import Pair

MAX_TOKENS = 1_200  # of a passage. A pair whose events fall into two passages of a long document is left out.
SHORT = 80  # tokens. Shorter rows are dealt apart from the others, so that each step has some of both.


def mixed_steps(
    pairs: Sequence[Pair],
    far: Sequence[bool],
    steps: int,
    encode: Callable[[Sequence[Pair]], list[Row]],
    collate: Callable[[Sequence[Row]], Batch],
) -> Callable[[random.Random], list[list[Batch]]]:
    """Returns a function that deals an epoch of about so many steps. A batch's `index` counts in `pairs`."""
    # A far pair is encoded as its two events, each paired with itself. The target goes to the end of the list.
    encoded, target_at = list(pairs), {}
    for place, pair in enumerate(pairs):
        if far[place]:
            encoded[place] = replace(pair, target=pair.source)
            target_at[place] = len(encoded)
            encoded.append(replace(pair, source=pair.target))
    with_far_pairs = {pairs[place].document.text for place in target_at}
    by_text: dict[str, list[list[Row]]] = defaultdict(list)
    short, long = [], []
    for row in sorted(encode(encoded), key=lambda row: encoded[row.index[0]].source.start):
        text = encoded[row.index[0]].document.text
        if text in with_far_pairs:
            own = by_text[text]  # the document's passages so far
            if not own or sum(len(each.tokens) for each in (*own[-1], row)) > MAX_TOKENS:
                own.append([])
            own[-1].append(row)
        elif len(row.tokens) < SHORT:
            short.append(row)
        else:
            long.append(row)
    passages = [_joined(collate(rows), target_at, len(pairs)) for own in by_text.values() for rows in own]
    passages = [batch for batch in passages if len(batch.index)]

    def dealt(rng: random.Random) -> list[list[Batch]]:
        batches = rng.sample(passages, len(passages))
        for rows in filter(None, (long, short)):
            batch_size = sum(len(row.index) for row in rows) / max(1, steps)
            batches += map(collate, deal(rows, batch_size, rng))
        count = max(1, min(steps, len(batches)))
        return rng.sample([batches[first::count] for first in range(count)], count)

    return dealt


def _joined(batch: Batch, target_at: dict[int, int], size: int) -> Batch:
    """Give each far pair its target, from whichever row holds that. `size` is the number of real pairs."""
    spans = dict(zip(batch.index.tolist(), batch.spans.tolist(), strict=True))
    whole = [place for place in spans if place < size and target_at.get(place, place) in spans]
    ends = [(spans[place][0], spans[target_at.get(place, place)][1]) for place in whole]
    return replace(batch, spans=torch.tensor(ends), index=torch.tensor(whole))
