"""From the declared designs and a profile to their blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from etre_core.data.corpora.catalog import CORPORA
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.blocks import Block
from etre_core.experiments.declarations import Layout
from etre_core.experiments.grids import Grids, matches
from etre_core.experiments.parameters import read_profile
from etre_core.experiments.profiles import Layer, Profile
from etre_core.experiments.runs import Run

Parts = tuple[str, str, str, str]  # of a block: its design, corpus, fold and seed

USUAL = "usual"  # the corpus's own split


@dataclass(frozen=True)
class Designs:
    grids: Grids
    root: Path
    overrides: Sequence[Layer]  # a user's, which also go over a design's own profile

    def blocks(self, names: Sequence[str]) -> list[Block]:
        known = self.grids.declared.designs
        for name in (name for name in names if name not in known):
            raise InputError(f"unknown design {name!r}{did_you_mean(name, known)}")
        return [block for name in names for block in self._blocks(name, lambda _: True)]

    def missing(self, patterns: Sequence[str]) -> list[Block]:
        """Those that match, that the profile trains, and that are not whole."""

        def wanted(parts: Parts) -> bool:
            return matches(parts, patterns) and self._chosen(parts) and self.grids.wants(*parts)

        blocks = [block for name in self.grids.declared.designs for block in self._blocks(name, wanted)]
        return [block for block in blocks if not block.whole(self.grids.store)]

    def _chosen(self, parts: Parts) -> bool:
        """The project's designs take many hours, so a profile must ask for them. A user's own need no asking."""
        return matches(parts, self.grids.profile.plan.blocks) or parts[0] not in dict(self.grids.declared.pins)

    def _blocks(self, name: str, wanted: Callable[[Parts], bool]) -> Iterator[Block]:
        design, profile = self.grids.declared.designs[name], self.grids.profile
        for given, layout in design.corpora.items():
            corpus, folds = self.grids.stand_in(given), [*map(str, range(layout.folds or 0)), USUAL]
            every = [(name, corpus, fold, str(seed)) for fold, seed in product(folds, design.seeds(layout))]
            if (places := list(filter(wanted, [*filter(self._chosen, every)] or every))) and design.profile:
                base = read_profile(self.root, design.profile).layers(f"params/{design.profile}.yml")
                profile = profile if profile.synthetic else Profile([*base, *self.overrides])
            for _, _, fold, seed in places:
                arms = {arm: self._run(profile, layout, arm, (name, corpus, fold, seed)) for arm in design.arms}
                scored = ("dev",) if design.tuning or fold != USUAL else tuple(layout.scored or ["test"])
                if "dev" in scored and any(run.settings.choose_on_dev for run in arms.values()):
                    cause = "set choose_on_dev to false, since an epoch chosen on scored documents flatters them"
                    raise InputError(f"{self.grids.declared.places[name]}: {cause}")
                yield Block(name, corpus, fold, int(seed), arms, scored, design.diagnostics)

    def _run(self, profile: Profile, layout: Layout, arm: str, parts: Parts) -> Run:
        name, corpus, fold, repeat = parts
        seed = int(repeat) + (0 if fold == USUAL else 1000 * (1 + int(fold)))  # the interval needs folds independent
        design, place = self.grids.declared.designs[name], f"{self.grids.declared.places[name]}, arm {arm!r}"
        changes = design.all | layout.all | design.arms[arm] | self.grids.profile.plan.block_settings
        for key in changes.keys() & {"seed", "split_seed", "corpus", "paper"}:
            raise InputError(f"{place}: {key} cannot be set here; the design's paper, corpora and repeats decide it")
        changes |= {} if fold == USUAL else {"folds": layout.folds, "fold": int(fold)}
        if changes.get("labelled", 1) != 1 and corpus in CORPORA:  # for any other, this seed would also draw the splits
            changes["split_seed"] = seed  # each repeat draws its own labelled set
        run = profile.run(place, design.paper, corpus=corpus, seed=seed, **changes)
        return run if design.tuning else replace(run, design=name)  # tuning's seeds keep its runs apart
