"""A trained model as its user meets it: text in, relations out."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from etre_core.data.documents import Document, Pair, Relation, in_text_order, pairs_of
from etre_core.encoders.states import KeptStates
from etre_core.errors import InputError
from etre_core.inference import over_kept_rows, predict
from etre_core.methods.han import decode_consistently
from etre_core.methods.registry import method_named
from etre_core.models import RelationModel
from etre_core.prediction.tagger import Tagger, find_events
from etre_core.prediction.texts import as_documents, check_limits, nearby_pairs
from etre_core.prediction.timeline import Timeline
from etre_core.prediction.timelines.days import day_of_writing
from etre_core.prediction.timelines.fixes import Fixes, read_fixes
from etre_core.prediction.timelines.language import notice_on
from etre_core.prediction.timelines.reading import Reading
from etre_core.prediction.timelines.table import analyse, tables
from etre_core.relations import inverse_ids
from etre_core.settings import Han
from etre_core.support.progress import say

__all__ = ["Predictor"]

MAX_CONSISTENT_PAIRS = 2_000  # in a document; the integer program's time grows faster than its size
GROUP_CHARACTERS = 20_000  # of short documents that share batches: a few seconds' work


@dataclass(frozen=True, repr=False)
class Predictor:
    model: RelationModel
    tagger: Tagger
    card: dict[str, Any]  # as in a saved model's `model.json`: labels, settings, scores

    def timeline(
        self,
        text: str | Document,
        *,
        date: str | datetime.date | None = None,
        fixes: Fixes = (),
        consistent: bool | None = None,
        threshold: float = 0.5,
    ) -> Timeline:
        """`date` is the day of writing, and `fixes` are a user's corrections: see docs/timelines.md.

        The other options concern `links` and `order`.
        """
        [document] = as_documents([text])
        check_limits(document)
        today, corrections = day_of_writing(document, date), read_fixes(fixes)
        if notice := notice_on(document.text):
            say(f"document {document.id!r}: {notice}")
        reading = self.reading(document)
        found = tables(reading.document, analyse(reading.document, today, reading, corrections))
        [document] = self._predict([reading.document], self._is_consistent(consistent), reading.kept)
        return Timeline(document.model_copy(update={"timeline": found}), threshold)

    def reading(self, document: Document) -> Reading:
        """What a timeline puts its questions to. Its document has the tagger's events, if it came with none."""
        kept = KeptStates()
        [document] = self._with_pairs([document], kept if self._one_pass else None)
        return Reading(self.model, document, kept)

    def predict(self, texts: Iterable[str | Document], *, consistent: bool | None = None) -> list[Document]:
        """Each document with a label and a probability on every relation. Labels that it came with are replaced.

        `consistent` decodes with the integer program, and marks each link that this changes with `changed_from`.
        It is on by default for a model trained by Han et al.'s method, of which it is a part.
        """
        documents = as_documents([texts] if isinstance(texts, str | Document) else texts)
        for document in documents:
            check_limits(document)
        consistent = self._is_consistent(consistent)
        return [done for group in self._groups(documents) for done in self._predict(group, consistent, KeptStates())]

    def with_pairs(self, document: Document) -> Document:
        """The document with the tagger's events if it has none, and all nearby pairs if it has no relations."""
        return self._with_pairs([document], None)[0]

    def shares_batches(self, documents: Sequence[Document]) -> bool:
        """Whether these are predicted together. A model of format 1 or 2 reads each alone, as it always has."""
        return self.tagger.layer is not None and sum(len(d.text) + 1 for d in documents) <= GROUP_CHARACTERS

    def _groups(self, documents: Iterable[Document]) -> list[list[Document]]:
        groups: list[list[Document]] = []
        for document in documents:
            if groups and self.shares_batches([*groups[-1], document]):
                groups[-1].append(document)
            else:
                groups.append([document])
        return groups

    @property
    def _one_pass(self) -> bool:
        return self.tagger.layer is not None and type(self.model) is RelationModel  # a subclass may read otherwise

    def _is_consistent(self, asked: bool | None) -> bool:
        return method_named(self.card["settings"]["method"]).consistent if asked is None else asked

    def _predict(self, documents: Sequence[Document], consistent: bool, states: KeptStates) -> list[Document]:
        kept = states if self._one_pass else None
        documents = self._with_pairs(documents, kept)
        for document in documents:
            if consistent and len(document.relations) > MAX_CONSISTENT_PAIRS:
                raise InputError(
                    f"document {document.id!r}: {len(document.relations):,} pairs, and the limit for consistent "
                    f"decoding is {MAX_CONSISTENT_PAIRS:,}; split it, or decode plainly"
                )
        if not (pairs := pairs_of(documents)):
            return documents
        parts = self._probabilities(pairs, kept).split([len(document.relations) for document in documents])
        return [self._label(document, part, consistent) for document, part in zip(documents, parts, strict=True)]

    def _with_pairs(self, documents: Sequence[Document], kept: KeptStates | None) -> list[Document]:
        found = iter(find_events(self.tagger, self.model, [d.text for d in documents if not d.events], kept))
        # Made anew, because a copy would keep the sentences that were found without the events.
        marked = (
            d if d.events else Document.model_validate(d.model_dump(exclude_unset=True) | {"events": next(found)})
            for d in documents
        )
        return [d.model_copy(update={"relations": d.relations or nearby_pairs(d)}) for d in marked]

    def _label(self, document: Document, probabilities: Tensor, consistent: bool) -> Document:
        labels, links, pairs = self.model.labels, document.relations, pairs_of([document])
        if not links:
            return document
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

    def _probabilities(self, pairs: Sequence[Pair], kept: KeptStates | None) -> Tensor:
        """(N, C). The model has only seen pairs in the order of the text, so a reversed one is turned round."""
        labels, turned = self.model.labels, in_text_order(pairs, self.model.labels)
        if kept and kept.known:
            probabilities = over_kept_rows(self.model, turned, kept, self.model.head).softmax(dim=1)
        else:
            probabilities = predict(self.model, turned)
        was_turned = torch.tensor([new is not old for new, old in zip(turned, pairs, strict=True)])
        return torch.where(was_turned[:, None], probabilities[:, inverse_ids(labels)], probabilities)

    def __repr__(self) -> str:
        settings, f1 = self.card["settings"], self.card["scores"]["dev"]["f1"]
        return (
            f"{settings['method']} on {self.card['data']}, {settings['encoder']}: dev F1 {f1:.1f} ({self.card['rule']})"
        )
