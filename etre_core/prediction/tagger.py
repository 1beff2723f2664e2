"""Find events: a small classifier of words, on the states of the relation model's own encoder."""

import random
import re
from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.data.batches import Batch
from etre_core.data.contexts import encode
from etre_core.data.documents import Document, Event, Pair
from etre_core.inference import over_rows
from etre_core.metrics import confusion_matrix, label_scores
from etre_core.models import RelationModel, pair_states

__all__: list[str] = []

WORD = re.compile(r"(?<!\w)[^\W\d_][\w\u0300-\u036f]*")  # starts with a letter, and keeps its combining accents
LONGEST_WORD = 40  # in characters; a longer one is a key, a hash or the like
TRAINING_WORDS, STEPS, BATCH, HIDDEN = 40_000, 600, 256, 128


class Tagger(nn.Module):
    """Reads a word's states in the middle layer, which knows its syntax, and in the last."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.classifier = nn.Sequential(
            nn.BatchNorm1d(2 * width), nn.Dropout(0.3), nn.Linear(2 * width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.classifier(features).squeeze(1)  # (W,) logits


def find_events(tagger: Tagger, model: RelationModel, text: str) -> tuple[Event, ...]:
    """Each is one word."""
    words = _words(Document(id="text", text=text))
    with torch.no_grad():
        logits = _read(model, words, tagger.eval()).tolist() if words else []
    found = [word.source for word, logit in zip(words, logits, strict=True) if logit > 0]
    return tuple(Event(id=f"e{number}", start=event.start, end=event.end) for number, event in enumerate(found, 1))


def train_tagger(model: RelationModel, documents: Sequence[Document], seed: int) -> Tagger:
    """From a seeded sample of the documents. Of an event of several words it learns the last."""
    sample = random.Random(seed).sample(list(documents), len(documents))
    before = accumulate((len(document.text.split()) for document in sample), initial=0)
    words: list[Pair] = []
    targets: list[float] = []
    for document in (document for document, seen in zip(sample, before, strict=False) if seen < TRAINING_WORDS):
        ends, found = {event.end for event in document.events}, _words(document)
        words += found
        targets += [float(word.source.end in ends) for word in found]
    features, gold = _read(model, words, nn.Identity()), torch.tensor(targets)
    torch.manual_seed(seed)
    tagger = Tagger(features.shape[1] // 2)
    optimizer = torch.optim.AdamW(tagger.parameters(), 2e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for batch in torch.randint(len(gold), (STEPS, BATCH)):
        F.binary_cross_entropy_with_logits(tagger(features[batch]), gold[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return tagger.eval()


def span_scores(tagger: Tagger, model: RelationModel, documents: Sequence[Document]) -> dict[str, float]:
    """Precision, recall and F1 in percent. An event is right only if both its ends are."""
    gold = {(d.id, event.start, event.end) for d in documents for event in d.events}
    found = {(d.id, event.start, event.end) for d in documents for event in find_events(tagger, model, d.text)}
    is_gold, is_found = (torch.tensor([span in part for span in gold | found]).long() for part in (gold, found))
    return label_scores(confusion_matrix(is_gold, is_found, 2), ["other", "event"])["event"]


def _words(document: Document) -> list[Pair]:
    """Each word paired with itself, so that the relation model's rows can hold it."""
    events = (Event(id=word.group(), start=word.start(), end=word.end()) for word in WORD.finditer(document.text))
    return [Pair(document, event, event) for event in events if len(event.id) <= LONGEST_WORD]


def _read(model: RelationModel, words: Sequence[Pair], then: nn.Module) -> Tensor:
    def read(batch: Batch) -> Tensor:
        states = model.states(batch)
        layers = [pair_states(states[layer], batch).chunk(2, dim=1)[0] for layer in (model.depth // 2, model.depth)]
        return then(torch.cat(layers, dim=1).cpu())  # (W, 2H)

    rows = encode(words, model.tokenizer, "exact", model.max_tokens, share_long=True)
    return over_rows(model.eval(), rows, read)
