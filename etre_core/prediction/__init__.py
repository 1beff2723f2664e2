"""From one's own text to a timeline: saved models, finding events, and ordering them."""

from etre_core.encoders.cards import starting_from
from etre_core.prediction.evaluation import evaluate
from etre_core.prediction.news import plain_scores, train_news
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.recipe import default_settings, train_model
from etre_core.prediction.saved import load_model, save_model
from etre_core.prediction.texts import nearby_pairs, read_texts
from etre_core.prediction.timeline import Timeline, chronology

__all__ = [
    "Predictor",
    "Timeline",
    "chronology",
    "default_settings",
    "evaluate",
    "load_model",
    "nearby_pairs",
    "plain_scores",
    "read_texts",
    "save_model",
    "starting_from",
    "train_model",
    "train_news",
]
