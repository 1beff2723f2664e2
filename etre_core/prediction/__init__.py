"""From one's own text to a timeline: saved models, finding events, and ordering them."""

from etre_core.prediction.evaluation import evaluate
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.recipe import train_model
from etre_core.prediction.saved import load_model, save_model
from etre_core.prediction.texts import nearby_pairs, read_texts
from etre_core.prediction.timeline import Timeline

__all__ = ["Predictor", "Timeline", "evaluate", "load_model", "nearby_pairs", "read_texts", "save_model", "train_model"]
