"""A system's answers as a graph for each document, and the counts from which the graphs are scored."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from etre_core.awareness import Link, awareness_counts
from etre_core.consistency import triangles, violations
from etre_core.data.formats.answers import Key
from etre_core.relations import INTERVAL_LABELS, POINT_LABELS, START_POINTS

NO_ANSWER = ""  # a class of its own. Unlike VAGUE, it lowers precision under every rule, so silence never pays.


@dataclass(frozen=True)
class Answered:
    """The gold pairs' labels, with a system's answer to each."""

    gold: Mapping[Key, str]
    answers: Mapping[Key, str]
    others: Mapping[Key, str] = field(default_factory=dict)  # its links between gold events that are no gold pairs

    @property
    def documents(self) -> list[str]:
        return sorted({document for document, _, _ in self.gold})

    def awareness_counts(self) -> Tensor:
        """(D, 2, 2), as `awareness` takes them."""
        gold, system = _by_document(self.gold), _by_document({**self.answers, **self.others})
        return torch.stack([awareness_counts(gold[name], system[name]) for name in self.documents])

    def triangle_counts(self) -> Tensor:
        """(D, 2): the triangles of answered gold pairs that break transitivity, and all of them."""
        ours: tuple[str, ...] = INTERVAL_LABELS
        answers = self.answers
        if START_POINTS.keys().isdisjoint(self.gold.values()):  # the gold labels alone decide, for every system alike
            answers = {pair: START_POINTS.get(label, label) for pair, label in answers.items()}
            ours = POINT_LABELS
        labels, links, counts = (*ours, *sorted(set(answers.values()).difference(ours))), _by_document(answers), []
        for name in self.documents:
            found = triangles([link[:2] for link in links[name]])
            broken = violations([labels.index(link[2]) for link in links[name]], found, labels)
            counts.append((len(broken), len(found)))
        return torch.tensor(counts)


def broken_share(counts: Tensor) -> Tensor:
    """In percent, from (..., 2) counts of triangles."""
    return 100 * counts[..., 0].double() / counts[..., 1].clamp_min(1e-9)


def _by_document(labels: Mapping[Key, str]) -> dict[str, list[Link]]:
    links = defaultdict(list)
    for (document, source, target), label in labels.items():
        if label != NO_ANSWER:
            links[document].append((source, target, label))
    return links
