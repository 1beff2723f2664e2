"""Steps that mix many corpora, and pairs whose two events are read from different rows of one document."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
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
    """Deals an epoch of about so many steps, each of a few batches. A batch's `index` counts in `pairs`."""
    # A far pair is encoded as its two events, each paired with itself. The second stands at the end of the list.
    second = {place: len(pairs) + n for n, place in enumerate(place for place, is_far in enumerate(far) if is_far)}
    encoded = [replace(pair, target=pair.source) if place in second else pair for place, pair in enumerate(pairs)]
    encoded += [replace(pairs[place], source=pairs[place].target) for place in second]
    joined = {pairs[place].document.text for place in second}
    documents, short, long = defaultdict[str, list[Row]](list), list[Row](), list[Row]()
    for row in sorted(encode(encoded), key=lambda row: encoded[row.index[0]].source.start):
        text = encoded[row.index[0]].document.text
        (documents[text] if text in joined else short if len(row.tokens) < SHORT else long).append(row)
    passages = [_across(collate(rows), second, len(pairs)) for own in documents.values() for rows in _cut(own)]
    passages = [batch for batch in passages if len(batch.index)]
    streams = [(rows, sum(len(row.index) for row in rows) / max(1, steps)) for rows in (long, short) if rows]

    def dealt(rng: random.Random) -> list[list[Batch]]:
        batches = rng.sample(passages, len(passages))
        batches += [collate(group) for rows, size in streams for group in deal(rows, size, rng)]
        count = max(1, min(steps, len(batches)))
        return rng.sample([batches[first::count] for first in range(count)], count)

    return dealt


def _cut(rows: Sequence[Row]) -> Iterator[list[Row]]:
    passage: list[Row] = []
    for row in rows:
        if passage and sum(len(each.tokens) for each in (*passage, row)) > MAX_TOKENS:
            yield passage
            passage = []
        passage.append(row)
    yield passage


def _across(batch: Batch, second: dict[int, int], size: int) -> Batch:
    """Give each far pair its target, from whichever row holds that."""
    line = {place: number for number, place in enumerate(batch.index.tolist())}
    whole = [place for place in line if place < size and second.get(place, place) in line]
    sources, targets = [line[place] for place in whole], [line[second.get(place, place)] for place in whole]
    spans = torch.stack([batch.spans[sources, 0], batch.spans[targets, 1]], dim=1)
    return replace(batch, spans=spans, index=torch.tensor(whole, dtype=torch.long))
