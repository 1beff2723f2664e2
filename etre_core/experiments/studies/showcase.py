"""What `etre train` makes for a profile. Its scores and its predictions are stored, and its weights cached."""

import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from etre_core.data.corpora.catalog import fingerprint, load_corpus
from etre_core.errors import InputError
from etre_core.experiments.grids import Grids
from etre_core.experiments.store import Record, Store
from etre_core.prediction import Predictor, load_model, recipe, save_model
from etre_core.support.cache import say_unsaved
from etre_core.support.files import cache_folder, digest, encoder_identity
from etre_core.support.hardware import describe
from etre_core.support.progress import say

OWN_TEXTS = "These texts are your own, so the results go where git ignores them: trials/"


class Showcase:
    """What `etre train` makes of MATRES, or else of the profile's first corpus."""

    def __init__(self, grids: Grids) -> None:
        plan, self.store = grids.profile.plan, grids.store
        self.corpus = "matres" if "matres" in plan.corpus else plan.corpus[0]
        settings = grids.profile.run("settings", corpus=self.corpus).settings
        self.device = settings.device
        self.changes = {"encoder": settings.encoder} | plan.model_settings
        self.wanted = grids.trains and grids.wants("saved_model", self.corpus)
        changes = self.changes | {"encoder": encoder_identity(self.changes["encoder"])}
        data = fingerprint(self.corpus, "tempacl")
        self.name, *self._earlier = (digest([version, data, changes]) for version in range(recipe.VERSION, 0, -1))

    @property
    def folder(self) -> Path:
        return cache_folder() / "models" / self.name

    @cached_property
    def model(self) -> Predictor:
        if not self.folder.exists():
            say(f"training a model on {self.corpus}, as `etre train` does")
            trained = recipe.train_model(self.corpus, **self.changes | {"device": self.device})
            if not self.keep(trained):
                return trained
        return load_model(self.folder, device=self.device)

    def keep(self, trained: Predictor) -> bool:
        """Whether the cache could take it."""
        try:
            save_model(trained, self.folder)
        except (OSError, InputError) as error:
            say_unsaved("the model", error)
            return False
        return True

    def predictions(self, texts: Sequence[str], private: Store | None) -> Record | None:
        """New ones go to `private`, if it is given."""

        def measure() -> dict[str, Any]:
            decoded = {"plain": self.model.predict(texts), "consistent": self.model.predict(texts, consistent=True)}
            timed = [document.text for document in load_corpus(self.corpus).test]  # repeated text would share its rows
            started = time.perf_counter()
            self.model.predict(timed)
            return {
                **{way: [d.model_dump(exclude_unset=True) for d in documents] for way, documents in decoded.items()},
                "words_per_second": len(" ".join(timed).split()) / (time.perf_counter() - started),
                "hardware": describe(self.model.model.device),
                "card": self.model.card,
            }

        for model in (self.name, *self._earlier):  # an earlier recipe's record is shown if none may be made
            name, own = f"text-{model}-{digest(texts)}", private or self.store
            if record := self.store.study(name, None) or own.study(name, measure if self.wanted else None):
                return record
        return None
