"""Ask a model all that a timeline needs to know of one document, while the encoder reads its text only once."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from etre_core.data import Document, Event, Pair
from etre_core.data.batches import Batch
from etre_core.data.contexts import lie_apart
from etre_core.data.questions import ORDER, WORD
from etre_core.encoders.states import KeptStates
from etre_core.inference import over_kept_rows, predict
from etre_core.methods.last_layers import question_logits
from etre_core.models import Head, RelationModel, overrides, pair_states
from etre_core.prediction.timelines.clauses import Span, sentence_at
from etre_core.prediction.timelines.ordering import Answers, Ints
from etre_core.relations import START_POINTS, standard

NEXT, DISTANT = 80, 20  # each event is paired with so many that follow it, and with so many drawn from all the rest
CHUNK = 4_096  # far pairs at a time
TIME_REACH = 7  # sentences after a time, in which an event may take it
ORDER_SHARE = 0.9  # of the question ORDER in a near pair's answer, beside the model's own. Chosen on dev.


def can_reuse_states(model: RelationModel) -> bool:
    """Whether its logits are its head's on the encoder's states of plain rows, which are the same for any pairs."""
    return not overrides(model, RelationModel, "rows", "batch", "states", "last_states", "forward")


@dataclass(frozen=True)
class Reading:
    model: RelationModel
    document: Document
    kept: KeptStates  # the encoder's states, by row

    def tagged_times(self) -> list[Span]:
        """The spans that the model tags as times. There are none unless it has learnt to."""
        matches = WORD.finditer(self.document.text)
        words = [Event(id="", start=word.start(), end=word.end()) for word in matches if len(word[0]) < 40]
        spans: list[Span] = []
        previous = ""
        for word, chances in zip(words, self.chances(words, "word"), strict=False):
            tag = max(chances, key=chances.__getitem__)
            if tag == "TIME_GOES_ON" and previous.startswith("TIME") and word.start - spans[-1][1] < 3:
                spans[-1] = spans[-1][0], word.end
            elif tag.startswith("TIME"):
                spans.append((word.start, word.end))
            previous = tag
        return spans

    def chances(self, events: Sequence[Event], question: str) -> list[dict[str, float]]:
        """For each event, the probability of each label. Empty if the model has not learnt the question."""
        if not (labels := self.model.questions.get(question)):
            return []
        probabilities = self._ask(self._alone(events), question)
        return [dict(zip(labels, row, strict=True)) for row in probabilities.tolist()]

    def own_times(self, events: Sequence[Event], spans: Sequence[Span]) -> dict[tuple[int, int], float] | None:
        """The probability that an event lies within a time of its passage, by their numbers. None if not learnt."""
        if not (labels := self.model.questions.get("own time")):
            return None
        document, pairs = self.document, {}
        sentences = list(map(document.sentence_of, events))
        for number, (start, end) in enumerate(spans):
            sentence = sentence_at(document, start)
            time = Event(id="", start=start, end=min(end, document.boundaries[sentence + 1]))
            for event in range(bisect_left(sentences, sentence), bisect_right(sentences, sentence + TIME_REACH)):
                if self._in_one_row(pair := Pair(document, events[event], time)):
                    pairs[event, number] = pair
        yes = self._ask(list(pairs.values()), "own time")[:, labels.index("YES")]
        return dict(zip(pairs, yes.tolist(), strict=True))

    def answers(self, events: Sequence[Event]) -> Answers:
        """The order of pairs of events. Those that no row holds are answered only if the head can compare two rows."""
        model, near, far = self.model, {}, []
        sentences, reach = list(map(self.document.sentence_of, events)), max(2, model.sentences)
        for first, second in _pairs_to_ask(len(events)).tolist():
            is_close = sentences[second] - sentences[first] < reach  # a fast test, which rules out most pairs
            if is_close and self._in_one_row(pair := Pair(self.document, events[first], events[second])):
                near[first, second] = pair
            else:
                far.append((first, second))

        pairs, answered = list(near.values()), list(near)
        orders = _before_and_after(self._ask(pairs, None), model.labels)
        if ORDER in model.questions:  # which has learnt from far pairs, and from text that is not news
            orders = orders.lerp(_before_and_after(self._ask(pairs, ORDER), model.questions[ORDER]), ORDER_SHARE)
        if far and can_reuse_states(model) and not overrides(model.head, Head, "read", "forward"):
            answered += far
            orders = torch.cat([orders, *self._far(events, torch.tensor(far))])
        return Answers(np.array(answered, int).reshape(-1, 2), *orders.double().numpy().T)

    @torch.no_grad()
    def _far(self, events: Sequence[Event], numbers: Tensor) -> Iterator[Tensor]:
        """`_before_and_after` of far pairs, in chunks. Each event has its states from a row of its own."""
        model, labels = self.model, self.model.questions.get("far")
        head: Any = model.head
        states, _ = over_kept_rows(model, self._alone(events), self.kept, pair_states).chunk(2, dim=1)  # (N, H)
        for chunk in numbers.split(CHUNK):
            features = head.combine(states[chunk].flatten(1).to(model.device))
            logits = question_logits(model, features, "far") if labels else head.classifier(features)
            yield _before_and_after(logits.softmax(dim=1).cpu(), labels or model.labels)

    def _ask(self, pairs: Sequence[Pair], question: str | None) -> Tensor:
        """The probabilities of a question's labels: (P, C). None is the model's own question."""
        model = self.model
        head: Any = model.head
        if not pairs:
            return torch.empty(0, len(model.questions[question] if question else model.labels))
        if not question and not can_reuse_states(model):
            return predict(model, pairs)

        def logits(states: Tensor, batch: Batch) -> Tensor:
            return question_logits(model, head.read(states, batch), question) if question else head(states, batch)

        return over_kept_rows(model, pairs, self.kept, logits).softmax(dim=1)

    def _alone(self, events: Sequence[Event]) -> list[Pair]:
        """A question about one event is asked of the event paired with itself."""
        return [Pair(self.document, event, event) for event in events]

    def _in_one_row(self, pair: Pair) -> bool:
        return not lie_apart(pair, self.model.contexts, self.model.sentences)


def _pairs_to_ask(events: int) -> Ints:
    """(P, 2) numbers of events, the lower first. P grows in proportion to the events."""
    own = np.arange(events)[:, None]
    others = own + np.arange(1, NEXT + 1)
    if events > NEXT:
        others = np.hstack([others, np.random.default_rng(0).integers(events, size=(events, DISTANT))])
    first, second = np.minimum(own, others), np.maximum(own, others)
    is_pair = (first < second) & (second < events)
    return np.unique(np.dstack([first, second])[is_pair], axis=0)


def _before_and_after(probabilities: Tensor, labels: Sequence[str]) -> Tensor:
    """(P, C) to (P, 2): the probabilities that the source starts first, and that the target does."""
    starts = [START_POINTS.get(label, label) for label in map(standard, labels)]
    return probabilities @ torch.tensor([[start == "BEFORE", start == "AFTER"] for start in starts]).float()
