"""All that a timeline asks a model about one document, from the states of one pass over its text."""

from bisect import bisect_left, bisect_right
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
from etre_core.encoders.states import KeptStates
from etre_core.inference import over_kept_rows, predict
from etre_core.methods.last_layers import question_logits
from etre_core.models import MeanHead, PairHead, RelationModel, pair_states
from etre_core.prediction.timelines.clauses import Span
from etre_core.prediction.timelines.ordering import Answers
from etre_core.relations import START_POINTS, standard

NEXT, DISTANT = 80, 20  # each event is paired with so many that follow it, and with so many drawn from all the rest
CHUNK = 4_096  # far pairs at a time
TIME_REACH = 7  # sentences after a time, in which an event may take it
ORDER_SHARE = 0.9  # of the question ORDER in a near pair's answer, beside the model's own. Chosen on dev.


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

    def chances(self, events: Sequence[Event], question: str) -> list[dict[str, float]] | None:
        """For each event, the probability of each label. None if the model has not learnt the question."""
        if question not in self.model.questions:
            return None
        answers = self._ask([Pair(self.document, event, event) for event in events], question)
        return [dict(zip(self.model.questions[question], line, strict=True)) for line in answers.tolist()]

    def own_times(self, events: Sequence[Event], spans: Sequence[Span]) -> dict[tuple[int, int], float] | None:
        """The probability that an event lies within a time of its passage, by their numbers. None as for `chances`."""
        model, document = self.model, self.document
        if "own time" not in model.questions:
            return None
        sentences, asked = [document.sentence_of(event) for event in events], {}
        for number, (start, end) in enumerate(spans):
            sentence = bisect_right(document.boundaries, start) - 1
            time = Event(id="", start=start, end=min(end, document.boundaries[sentence + 1]))
            for event in range(bisect_left(sentences, sentence), bisect_right(sentences, sentence + TIME_REACH)):
                if not lie_apart(pair := Pair(document, events[event], time), model.contexts, model.sentences):
                    asked[event, number] = pair
        yes = self._ask(list(asked.values()), "own time")[:, model.questions["own time"].index("YES")]
        return dict(zip(asked, yes.tolist(), strict=True))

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
        if ORDER in model.questions:  # which has learnt from far pairs, and from text that is not news
            sides[near] = sides[near].lerp(_sides(self._ask(pairs, ORDER), model.questions[ORDER]), ORDER_SHARE)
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
            logits = question_logits(model, head.combine(states[chunk].flatten(1).to(model.device)), question)
            yield _sides(logits.softmax(dim=1).cpu(), model.questions.get("far", model.labels))

    def _ask(self, pairs: Sequence[Pair], question: str | None) -> Tensor:
        """The probabilities of a question's labels. None is the model's own."""
        model = self.model
        if not pairs:
            return torch.empty(0, len(model.questions[question] if question else model.labels))
        if question is None:
            return self._read(pairs, model.head).softmax(1) if type(model) is RelationModel else predict(model, pairs)
        read = cast(PairHead, model.head).read
        logits = self._read(pairs, lambda states, batch: question_logits(model, read(states, batch), question))
        return logits.softmax(dim=1)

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
