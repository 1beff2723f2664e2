"""A trained model as its user meets it: text in, relations out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from etre_core.data.documents import Document, Pair, Relation, pairs_of
from etre_core.errors import InputError
from etre_core.inference import predict
from etre_core.methods.han import decode_consistently
from etre_core.methods.registry import method_named
from etre_core.models import RelationModel
from etre_core.prediction.tagger import Tagger, find_events
from etre_core.prediction.texts import as_documents, check_limits, nearby_pairs
from etre_core.prediction.timeline import Timeline
from etre_core.relations import INVERSE, inverse_ids
from etre_core.settings import Han

__all__ = ["Predictor"]

MAX_CONSISTENT_PAIRS = 2_000  # in a document; the integer program's time grows faster than its size


@dataclass(frozen=True, repr=False)
class Predictor:
    model: RelationModel
    tagger: Tagger
    card: dict[str, Any]  # as in a saved model's `model.json`: labels, settings, scores

    def timeline(self, text: str | Document, *, consistent: bool | None = None, threshold: float = 0.5) -> Timeline:
        return Timeline(self.predict([text], consistent=consistent)[0], threshold)

    def predict(self, texts: Iterable[str | Document], *, consistent: bool | None = None) -> list[Document]:
        """Each document with a label and a probability on every relation. Labels that it came with are replaced.

        `consistent` decodes with the integer program, and marks each link that this changes with `changed_from`.
        It is on by default for a model trained by Han et al.'s method, of which it is a part.
        """
        documents = as_documents([texts] if isinstance(texts, str | Document) else texts)
        for document in documents:
            check_limits(document)
        if consistent is None:
            consistent = method_named(self.card["settings"]["method"]).consistent
        return [self._label(self.with_pairs(document), consistent) for document in documents]

    def with_pairs(self, document: Document) -> Document:
        """The document with the tagger's events if it has none, and all nearby pairs if it has no relations."""
        if not document.events:
            events = find_events(self.tagger, self.model, document.text)
            # Made anew, because a copy would keep the sentences that were found without the events.
            document = Document.model_validate(document.model_dump(exclude_unset=True) | {"events": events})
        return document.model_copy(update={"relations": document.relations or nearby_pairs(document)})

    def _label(self, document: Document, consistent: bool) -> Document:
        labels, links = self.model.labels, document.relations
        if not links:
            return document
        if consistent and len(links) > MAX_CONSISTENT_PAIRS:
            raise InputError(
                f"document {document.id!r}: {len(links):,} pairs, and the limit for consistent decoding is "
                f"{MAX_CONSISTENT_PAIRS:,}; split it, or decode plainly"
            )
        pairs = pairs_of([document])
        probabilities = self._probabilities(pairs)
        chosen = plain = probabilities.argmax(dim=1)
        if consistent:
            nodes = self.card["settings"].get("solver_nodes", Han().solver_nodes)  # as when the model was scored
            chosen = decode_consistently(pairs, probabilities, labels, nodes=nodes)
        relations = []
        for link, line, new, old in zip(links, probabilities.tolist(), chosen.tolist(), plain.tolist(), strict=True):
            values = link.model_dump(exclude={"changed_from"}) | {
                "label": labels[new],
                "probability": round(line[new], 4),
            }
            relations.append(Relation(**values | ({"changed_from": labels[old]} if new != old else {})))
        return document.model_copy(update={"relations": tuple(relations)})

    def _probabilities(self, pairs: Sequence[Pair]) -> Tensor:
        """(N, C). The model has only seen pairs in the order of the text, so a reversed one is turned round."""
        labels, turned = self.model.labels, in_text_order(pairs, self.model.labels)
        probabilities = predict(self.model, turned)
        was_turned = torch.tensor([new is not old for new, old in zip(turned, pairs, strict=True)])
        return torch.where(was_turned[:, None], probabilities[:, inverse_ids(labels)], probabilities)

    def __repr__(self) -> str:
        settings, f1 = self.card["settings"], self.card["scores"]["dev"]["f1"]
        return (
            f"{settings['method']} on {self.card['data']}, {settings['encoder']}: dev F1 {f1:.1f} ({self.card['rule']})"
        )


def in_text_order(pairs: Sequence[Pair], labels: Sequence[str]) -> list[Pair]:
    """With each source first in the text. A user's own labels have no known inverse, so their pairs stay put."""
    if not set(labels) <= INVERSE.keys():
        return list(pairs)
    return [
        Pair(pair.document, pair.target, pair.source, pair.label and INVERSE.get(pair.label))
        if (pair.source.start, pair.source.end) > (pair.target.start, pair.target.end)
        else pair
        for pair in pairs
    ]
