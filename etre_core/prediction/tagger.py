"""Find events: a small classifier of words, on the states of the relation model's own encoder."""

import random
import re
from collections.abc import Callable, Sequence
from itertools import accumulate, chain

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from etre_core.data.batches import Batch
from etre_core.data.contexts import encode
from etre_core.data.documents import Document, Event, Pair
from etre_core.encoders.states import KeptStates
from etre_core.inference import layer_states, over_rows
from etre_core.metrics import confusion_matrix, label_scores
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
    """Each is one word. The last layer's states go into `kept`, for the relations."""
    by_text = [_words(Document(id="text", text=text)) for text in texts]
    words = list(chain(*by_text))
    logits = iter(_read(model, words, tagger.layer, tagger.eval(), kept).tolist())
    found = ([word.source for word in own if next(logits) > 0] for own in by_text)
    return [tuple(Event(id=f"e{n}", start=e.start, end=e.end) for n, e in enumerate(own, 1)) for own in found]


def train_tagger(model: RelationModel, documents: Sequence[Document], seed: int, effort: int = 1) -> Tagger:
    """From a seeded sample of the documents. Of an event of several words it learns the last.

    `effort` multiplies the size of the sample and the number of steps.
    """
    sample = random.Random(seed).sample(list(documents), len(documents))
    before = accumulate((len(document.text.split()) for document in sample), initial=0)
    words: list[Pair] = []
    targets: list[float] = []
    for document in (document for document, seen in zip(sample, before, strict=False) if seen < effort * WORDS):
        ends, found = {event.end for event in document.events}, _words(document)
        words += found
        targets += [float(word.source.end in ends) for word in found]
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
    is_gold, is_found = (torch.tensor([span in part for span in gold | found]).long() for part in (gold, found))
    return label_scores(confusion_matrix(is_gold, is_found, 2), ["other", "event"])["event"]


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
    def read(batch: Batch) -> Tensor:
        lower, last = layer_states(model, batch, [model.depth // 2 if layer is None else layer, model.depth])
        if kept is not None:
            kept.keep(batch.rows(), last)
        return then(torch.cat([_means(lower, batch), _means(last, batch)], dim=1))  # (W, 2H)

    contexts = "wide" if layer is not None and model.contexts == "wide" else "exact"
    rows = encode(words, model.tokenizer, contexts, model.max_tokens, sentences=model.sentences, share_long=True)
    return over_rows(model.eval(), rows, read)


def _means(states: Tensor, batch: Batch) -> Tensor:
    """Of each word's subwords: (W, H). With so many words, `pair_states` would cost a tenth of the encoder's time."""
    starts, ends = batch.spans[:, 0].unbind(dim=1)
    offsets = (sizes := ends - starts).cumsum(dim=0) - sizes
    places = torch.arange(int(sizes.sum())) + (starts - offsets).repeat_interleave(sizes)
    return F.embedding_bag(places, states.flatten(0, 1).cpu(), offsets, mode="mean")
