"""All that a timeline asks a model about one document, from the states of one pass over its text."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor

from etre_core.data.batches import Batch
from etre_core.data.contexts import lie_apart
from etre_core.data.documents import Document, Event, Pair
from etre_core.data.questions import ORDER, WORD
from etre_core.inference import over_kept_rows, predict
from etre_core.models import MeanHead, PairHead, RelationModel, pair_states
from etre_core.prediction.timelines.dating import Time, by_clause
from etre_core.prediction.timelines.expressions import Span
from etre_core.prediction.timelines.ordering import Answers
from etre_core.relations import START_POINTS, standard
from etre_core.support.states import KeptStates

__all__: list[str] = []

NEXT, DISTANT = 80, 20  # each event is paired with so many that follow it, and with so many drawn from all the rest
CHUNK = 4_096  # far pairs at a time
# The least probability that a time is an event's own, in its clause and outside it. A wrong date misleads badly.
IN_CLAUSE, ELSEWHERE = 0.5, 0.95


@dataclass(frozen=True)
class Reading:
    model: RelationModel
    document: Document
    kept: KeptStates

    def tagged_times(self) -> list[Span]:
        """None, unless the model has learnt to tag them."""
        if "word" not in self.model.questions:
            return []
        words = [
            Event(id="", start=w.start(), end=w.end()) for w in WORD.finditer(self.document.text) if len(w[0]) < 40
        ]
        tags = self._ask([Pair(self.document, word, word) for word in words], "word").argmax(dim=1).tolist()
        spans, previous = list[Span](), ""
        for word, tag in zip(words, (self.model.questions["word"][tag] for tag in tags), strict=True):
            if tag == "TIME_GOES_ON" and previous.startswith("TIME") and word.start - spans[-1][1] < 3:
                spans[-1] = spans[-1][0], word.end
            elif tag.startswith("TIME"):
                spans.append((word.start, word.end))
            previous = tag
        return spans

    def own_times(self, events: Sequence[Event], times: Sequence[Time]) -> dict[int, list[Time]]:
        """By the event's number, the likeliest first. It is looked for in its sentence and in the one before."""
        in_clause = by_clause(self.document, events, times)
        if "own time" not in self.model.questions:
            return in_clause
        sentences, asked = [self.document.sentence_of(event) for event in events], []
        for time in times:
            sentence = self.document.sentence_of(span := Event(id="", start=time.start, end=time.end))
            span = span.model_copy(update={"end": min(time.end, self.document.boundaries[sentence + 1])})
            numbers = range(bisect_left(sentences, sentence), bisect_right(sentences, sentence + 1))
            asked += [(number, time, Pair(self.document, events[number], span)) for number in numbers]
        yes = self._ask([pair for *_, pair in asked], "own time")[:, self.model.questions["own time"].index("YES")]
        own = defaultdict[int, list[Time]](list)
        for place in yes.argsort(descending=True, stable=True)[: int((yes >= IN_CLAUSE).sum())].tolist():
            number, time, _ = asked[place]
            if yes[place] >= ELSEWHERE or time in in_clause.get(number, ()):
                own[number].append(time)
        return own

    def answers(self, events: Sequence[Event]) -> Answers:
        """A pair that no row holds is read from its two events' own rows, if the head can do that."""
        model, numbers = self.model, _partners(len(events))
        sentences = np.array([self.document.sentence_of(event) for event in events], dtype=int)
        near = np.diff(sentences[numbers], axis=1)[:, 0] < max(2, model.sentences)
        pairs = [Pair(self.document, events[first], events[second]) for first, second in numbers[near].tolist()]
        together = [not lie_apart(pair, model.contexts, model.sentences) for pair in pairs]
        near[near], pairs = together, [pair for pair, kept in zip(pairs, together, strict=True) if kept]
        sides = torch.zeros(len(numbers), 2)
        sides[near] = _sides(self._ask(pairs, None), model.labels)
        if ORDER in model.questions:  # which has learnt from pairs that are several sentences apart
            sides[near] = (sides[near] + _sides(self._ask(pairs, ORDER), model.questions[ORDER])) / 2
        if type(model) is RelationModel and type(model.head) in (MeanHead, PairHead) and not near.all():
            sides[~near] = torch.cat(list(self._far(events, torch.from_numpy(numbers[~near]))))
            near[:] = True
        return Answers(numbers[near], *sides[near].double().numpy().T)

    @torch.no_grad()
    def _far(self, events: Sequence[Event], numbers: Tensor) -> Iterator[Tensor]:
        model, head = self.model, cast(MeanHead | PairHead, self.model.head)
        states = self._read([Pair(self.document, event, event) for event in events], pair_states).chunk(2, dim=1)[0]
        question = "far" if "far" in model.questions else None
        for chunk in numbers.split(CHUNK):
            logits = model.logits(head.combine(states[chunk].flatten(1).to(model.device)), question)
            yield _sides(logits.softmax(dim=1).cpu(), model.questions.get("far", model.labels))

    def _ask(self, pairs: Sequence[Pair], question: str | None) -> Tensor:
        """The probabilities of a question's labels. None is the model's own."""
        model = self.model
        if not pairs:
            return torch.empty(0, len(model.questions[question] if question else model.labels))
        if question is None:
            return self._read(pairs, model.head).softmax(1) if type(model) is RelationModel else predict(model, pairs)
        read = cast(PairHead, model.head).read
        return self._read(pairs, lambda states, batch: model.logits(read(states, batch), question)).softmax(dim=1)

    def _read(self, pairs: Sequence[Pair], then: Callable[[Tensor, Batch], Tensor]) -> Tensor:
        return over_kept_rows(self.model, pairs, self.kept, then)


def _partners(events: int) -> np.ndarray:
    """(P, 2), with P in proportion to the events."""
    own = np.arange(events)[:, None]
    distant = np.random.default_rng(0).integers(max(events, 1), size=(events, DISTANT * (events > NEXT)))
    others = np.concatenate([own + np.arange(1, NEXT + 1), distant], axis=1)
    pairs = np.sort(np.stack(np.broadcast_arrays(own, others), axis=2).reshape(-1, 2), axis=1)
    return np.unique(pairs[(pairs[:, 0] < pairs[:, 1]) & (pairs[:, 1] < events)], axis=0)


def _sides(probabilities: Tensor, labels: Sequence[str]) -> Tensor:
    """(P, C) to (P, 2): that the source starts first, and that the target does."""
    starts = [START_POINTS.get(label, label) for label in map(standard, labels)]
    return probabilities @ torch.tensor([[start == "BEFORE", start == "AFTER"] for start in starts]).float()
