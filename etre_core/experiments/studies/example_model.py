"""The model that `etre train` makes for a profile, which the studies measure. Its weights are cached."""

from functools import cached_property

from etre_core.data.corpora.catalog import fingerprint
from etre_core.errors import InputError
from etre_core.experiments.tables import Tables
from etre_core.prediction import Predictor, load_model, recipe, save_model
from etre_core.support.cache import say_unsaved
from etre_core.support.files import cache_folder, digest, encoder_identity
from etre_core.support.progress import say


class ExampleModel:
    """What `etre train` makes of MATRES, or else of the profile's first corpus."""

    def __init__(self, tables: Tables) -> None:
        plan = tables.profile.plan
        self.corpus = "matres" if "matres" in plan.corpus else plan.corpus[0]
        settings = tables.profile.run("settings", corpus=self.corpus).settings
        self.device = settings.device
        self.changes = {"encoder": settings.encoder} | plan.model_settings
        identity = self.changes | {"encoder": encoder_identity(self.changes["encoder"])}
        self.name = digest([recipe.VERSION, fingerprint(self.corpus, "tempacl"), identity])
        self.folder = cache_folder() / "models" / self.name

    @cached_property
    def predictor(self) -> Predictor:
        """From the cache, or trained now."""
        if not self.folder.exists():
            say(f"training a model on {self.corpus}, as `etre train` does")
            trained = recipe.train_model(self.corpus, **self.changes | {"device": self.device})
            if not self.save(trained):
                return trained
        return load_model(self.folder, device=self.device)

    def save(self, trained: Predictor) -> bool:
        """Put the model in the cache, and return whether that worked."""
        try:
            save_model(trained, self.folder)
        except (OSError, InputError) as error:
            say_unsaved("the model", error)
            return False
        return True
