"""Find events: a small classifier of words, on the states of the relation model's own encoder."""

import random
import re
from collections.abc import Callable, Sequence
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.data import Document, Event, Pair
from etre_core.data.batches import Batch
from etre_core.data.contexts import encode
from etre_core.encoders.states import KeptStates
from etre_core.inference import layer_states, over_rows
from etre_core.metrics import label_scores
from etre_core.models import RelationModel

WORD = re.compile(r"(?<!\w)[^\W\d_][\w\u0300-\u036f]*")  # starts with a letter, and keeps its combining accents
LONGEST_WORD = 40  # in characters; a longer one is a key, a hash or the like
WORDS, STEPS, BATCH, HIDDEN = 40_000, 600, 256, 128


class Tagger(nn.Module):
    """Reads a word's states in a lower layer, which knows its syntax, and in the last.

    With a `layer` it reads the relation model's own rows. Without, as in the models of formats 1 and 2, it reads the
    middle layer, and each sentence alone.
    """

    def __init__(self, width: int, layer: int | None = None) -> None:
        super().__init__()
        self.layer = layer
        self.classifier = nn.Sequential(
            nn.BatchNorm1d(2 * width), nn.Dropout(0.3), nn.Linear(2 * width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.classifier(features).squeeze(1)  # (W,) logits


def find_events(
    tagger: Tagger, model: RelationModel, texts: Sequence[str], kept: KeptStates | None = None
) -> list[tuple[Event, ...]]:
    """Each text's events, which are single words. The last layer's states go into `kept`, for the relations."""
    by_text = [_words(Document(id="text", text=text)) for text in texts]
    logits = iter(_read(model, list(chain(*by_text)), tagger.layer, tagger.eval(), kept).tolist())
    events = []
    for words in by_text:
        found = [word.source for word in words if next(logits) > 0]
        events.append(tuple(word.model_copy(update={"id": f"e{n}"}) for n, word in enumerate(found, 1)))
    return events


def train_tagger(model: RelationModel, documents: Sequence[Document], seed: int, effort: int = 1) -> Tagger:
    """Train on a seeded sample of the documents. Of an event of several words it learns the last.

    `effort` multiplies the size of the sample and the number of steps.
    """
    words, targets, size = [], [], 0
    for document in random.Random(seed).sample(documents, len(documents)):
        if size >= effort * WORDS:
            break
        size += len(document.text.split())
        ends = {event.end for event in document.events}
        for word in _words(document):
            words.append(word)
            targets.append(float(word.source.end in ends))
    layer = model.backbone.reused_layers or model.depth // 2  # the frozen layers' states are at hand
    features, gold = _read(model, words, layer, Tensor.bfloat16), torch.tensor(targets)
    torch.manual_seed(seed)
    tagger = Tagger(features.shape[1] // 2, layer)
    optimizer = torch.optim.AdamW(tagger.parameters(), 2e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, effort * STEPS)
    for batch in torch.randint(len(gold), (effort * STEPS, BATCH)):
        F.binary_cross_entropy_with_logits(tagger(features[batch].float()), gold[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return tagger.eval()


def span_scores(tagger: Tagger, model: RelationModel, documents: Sequence[Document]) -> dict[str, float]:
    """Precision, recall and F1 in percent. An event is right only if both its ends are."""
    gold = {(d.id, event.start, event.end) for d in documents for event in d.events}
    events = find_events(tagger, model, [document.text for document in documents])
    found = {(d.id, event.start, event.end) for d, own in zip(documents, events, strict=True) for event in own}
    confusion = torch.tensor([[0, len(found - gold)], [len(gold - found), len(gold & found)]])
    return label_scores(confusion, ["other", "event"])["event"]


def _words(document: Document) -> list[Pair]:
    """Each word paired with itself, so that the relation model's rows can hold it."""
    events = (Event(id=word.group(), start=word.start(), end=word.end()) for word in WORD.finditer(document.text))
    return [Pair(document, event, event) for event in events if len(event.id) <= LONGEST_WORD]


def _read(
    model: RelationModel,
    words: Sequence[Pair],
    layer: int | None,
    then: Callable[[Tensor], Tensor],
    kept: KeptStates | None = None,
) -> Tensor:
    """Apply `then` to the words' features, which are their states in `layer` and in the last layer."""

    def read(batch: Batch) -> Tensor:
        lower, last = layer_states(model, batch, [model.depth // 2 if layer is None else layer, model.depth])
        if kept is not None:
            kept.keep(batch.rows(), last)
        return then(torch.cat([_means(lower, batch), _means(last, batch)], dim=1))  # (W, 2H)

    contexts = "wide" if layer is not None and model.contexts == "wide" else "exact"
    rows = encode(words, model.tokenizer, contexts, model.max_tokens, sentences=model.sentences, share_long=True)
    return over_rows(model.eval(), rows, read)


def _means(states: Tensor, batch: Batch) -> Tensor:
    """The mean of each word's subwords: (W, H). `pair_states` would cost a tenth of the encoder's time here."""
    starts, ends = batch.spans[:, 0].T
    sizes = ends - starts
    offsets = sizes.cumsum(dim=0) - sizes
    places = torch.arange(int(sizes.sum())) + (starts - offsets).repeat_interleave(sizes)  # of all their subwords
    return F.embedding_bag(places, states.flatten(0, 1).cpu(), offsets, mode="mean")
