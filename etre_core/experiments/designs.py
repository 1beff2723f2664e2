"""From the declared designs and a profile to their blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from etre_core.data.corpora import CORPORA
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.blocks import Block
from etre_core.experiments.declarations import Design, Layout
from etre_core.experiments.grids import Grids, matches
from etre_core.experiments.parameters import read_profile
from etre_core.experiments.profiles import Layer, Profile
from etre_core.experiments.runs import Run

__all__: list[str] = []

USUAL = "usual"  # the corpus's own split


@dataclass(frozen=True)
class Designs:
    grids: Grids
    root: Path
    overrides: Sequence[Layer]  # a user's, which also go over a design's own profile

    def blocks(self, names: Sequence[str]) -> list[Block]:
        """Those that the profile has."""
        known = self.grids.declared.designs
        for name in (name for name in names if name not in known):
            raise InputError(f"unknown design {name!r}{did_you_mean(name, known)}")
        return [block for name in names for block in self._blocks(name, known[name])]

    def missing(self, names: Sequence[str]) -> list[Block]:
        """Those that the profile trains, and that are not whole."""
        wanted = (block for block in self.blocks(names) if self.grids.wants(*block.parts))
        return [block for block in wanted if not block.whole(self.grids.store)]

    def _blocks(self, name: str, design: Design) -> Iterator[Block]:
        profile = self.grids.profile
        if design.profile and not profile.synthetic:
            base = read_profile(self.root, design.profile).layers(f"params/{design.profile}.yml")
            profile = Profile([*base, *self.overrides])
        for given, layout in design.corpora.items():
            corpus = self.grids.stand_in(given)
            folds = [*map(str, range(layout.folds or 0)), USUAL]
            for fold, seed in product(folds, layout.seeds):
                if matches((name, corpus, fold, str(seed)), self.grids.profile.plan.blocks):
                    arms = {arm: self._run(profile, name, arm, layout, corpus, fold, seed) for arm in design.arms}
                    scored = tuple(design.scored) if fold == USUAL else ("dev",)
                    yield Block(name, corpus, fold, seed, arms, scored, design.diagnostics)

    def _run(self, profile: Profile, name: str, arm: str, layout: Layout, corpus: str, fold: str, seed: int) -> Run:
        design, place = self.grids.declared.designs[name], f"{self.grids.declared.places[name]}, arm {arm!r}"
        changes = design.all | layout.all | design.arms[arm] | self.grids.profile.plan.block_settings
        for key in changes.keys() & {"seed", "split_seed", "corpus"}:
            raise InputError(f"{place}: {key} cannot be set here; the design's corpora and seeds decide it")
        changes |= {} if fold == USUAL else {"folds": layout.folds, "fold": int(fold)}
        run = profile.run(place, design.paper, corpus=corpus, seed=seed, **changes)
        if run.settings.choose_on_dev and (fold != USUAL or "dev" in design.scored):
            raise InputError(f"{place}: set choose_on_dev to false, since an epoch chosen on scored documents flatters")
        if run.settings.labelled < 1 and corpus in CORPORA:  # each repeat draws its own labelled set
            return profile.run(place, design.paper, corpus=corpus, seed=seed, split_seed=seed, **changes)
        return run
