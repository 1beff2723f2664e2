"""A trained model with its event tagger: it takes raw text, and gives relations or a timeline."""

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
from etre_core.prediction.texts import as_documents, with_nearby_pairs
from etre_core.prediction.timeline import Timeline
from etre_core.prediction.timelines.days import day_of_writing
from etre_core.prediction.timelines.fixes import Fixes, read_fixes
from etre_core.prediction.timelines.language import notice_on
from etre_core.prediction.timelines.reading import Reading, can_reuse_states
from etre_core.prediction.timelines.table import analyse, tables
from etre_core.relations import inverse_ids
from etre_core.settings import Han
from etre_core.support.progress import say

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
        """Put a text's events in order, with their dates: see docs/timelines.md.

        `date` is the day of writing, and `fixes` are a user's corrections. The other options affect only the
        timeline's `links` and `order`.
        """
        [document] = as_documents([text])
        today, corrections = day_of_writing(document, date), read_fixes(fixes)
        if notice := notice_on(document.text):
            say(f"document {document.id!r}: {notice}")
        reading = self.reading(document)
        analysis = analyse(reading.document, today, reading, corrections)
        [document] = self._with_labels([reading.document], consistent, reading.kept)
        return Timeline(document.model_copy(update={"timeline": tables(document, analysis)}), threshold)

    def reading(self, document: Document) -> Reading:
        """The document `with_pairs`, together with the model and the states from which a timeline gets its answers."""
        kept = KeptStates()
        [document] = self._with_pairs([document], kept)
        return Reading(self.model, document, kept)

    def predict(self, texts: Iterable[str | Document], *, consistent: bool | None = None) -> list[Document]:
        """Each document with a label and a probability on every relation. Labels that it came with are replaced.

        `consistent` decodes with the integer program, and marks each link that this changes with `changed_from`.
        It is on by default for a model trained by Han et al.'s method, of which it is a part.
        """
        groups: list[list[Document]] = []
        for document in as_documents([texts] if isinstance(texts, str | Document) else texts):
            if not groups or not self.shares_batches([*groups[-1], document]):
                groups.append([])
            groups[-1].append(document)
        predicted = []
        for group in groups:
            kept = KeptStates()
            predicted += self._with_labels(self._with_pairs(group, kept), consistent, kept)
        return predicted

    def with_pairs(self, document: Document) -> Document:
        """The document with the tagger's events if it has none, and all nearby pairs if it has no relations."""
        return self._with_pairs([document], None)[0]

    def shares_batches(self, documents: Sequence[Document]) -> bool:
        """Whether these are predicted together. A model of format 1 or 2 reads each alone, as it always has."""
        return self.tagger.layer is not None and sum(len(d.text) + 1 for d in documents) <= GROUP_CHARACTERS

    @property
    def _one_pass(self) -> bool:
        """Whether the states that the tagger has read serve the relations too."""
        return self.tagger.layer is not None and can_reuse_states(self.model)

    def _with_pairs(self, documents: Sequence[Document], kept: KeptStates | None) -> list[Document]:
        untagged = [document.text for document in documents if not document.events]
        events = iter(find_events(self.tagger, self.model, untagged, kept if self._one_pass else None))
        paired = []
        for document in documents:
            if not document.events:
                # Made anew, because a copy would keep the sentences that were found without the events.
                document = Document.model_validate(document.model_dump(exclude_unset=True) | {"events": next(events)})
            paired.append(with_nearby_pairs(document))
        return paired

    def _with_labels(self, documents: list[Document], consistent: bool | None, kept: KeptStates) -> list[Document]:
        if consistent is None:
            consistent = method_named(self.card["settings"]["method"]).consistent
        for document in documents:
            if consistent and len(document.relations) > MAX_CONSISTENT_PAIRS:
                raise InputError(
                    f"document {document.id!r}: {len(document.relations):,} pairs, and the limit for consistent "
                    f"decoding is {MAX_CONSISTENT_PAIRS:,}; split it, or decode plainly"
                )
        if not (pairs := pairs_of(documents)):
            return documents
        parts = self._probabilities(pairs, kept).split([len(document.relations) for document in documents])
        return [self._decode(document, part, consistent) for document, part in zip(documents, parts, strict=True)]

    def _decode(self, document: Document, probabilities: Tensor, consistent: bool) -> Document:
        """Write a label and its probability on each relation. probabilities: (relations, C)."""
        labels, links = self.model.labels, document.relations
        chosen = best = probabilities.argmax(dim=1)
        if consistent:
            nodes = self.card["settings"].get("solver_nodes", Han().solver_nodes)  # as when the model was scored
            chosen = decode_consistently(pairs_of([document]), probabilities, labels, nodes=nodes)
        relations = []
        for link, row, new, old in zip(links, probabilities.tolist(), chosen.tolist(), best.tolist(), strict=True):
            fields = link.model_dump(exclude={"changed_from"})
            fields.update(label=labels[new], probability=round(row[new], 4))
            if new != old:
                fields["changed_from"] = labels[old]
            relations.append(Relation(**fields))
        return document.model_copy(update={"relations": tuple(relations)})

    def _probabilities(self, pairs: Sequence[Pair], kept: KeptStates) -> Tensor:
        """(N, C). The model has only seen pairs in the order of the text, so a reversed one gets its twin's inverse."""
        model = self.model
        ordered = in_text_order(pairs, model.labels)
        if self._one_pass and kept.known:
            probabilities = over_kept_rows(model, ordered, kept, model.head).softmax(dim=1)
        else:
            probabilities = predict(model, ordered)
        is_reversed = torch.tensor([new is not old for new, old in zip(ordered, pairs, strict=True)])
        return torch.where(is_reversed[:, None], probabilities[:, inverse_ids(model.labels)], probabilities)

    def __repr__(self) -> str:
        settings, f1 = self.card["settings"], self.card["scores"]["dev"]["f1"]
        return (
            f"{settings['method']} on {self.card['data']}, {settings['encoder']}: dev F1 {f1:.1f} ({self.card['rule']})"
        )
