"""`etre train news`: the recipe of the model that ships, and what its card says beyond any other's."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from etre_core.data.corpora.catalog import load_corpus
from etre_core.data.documents import Document
from etre_core.data.synthetic.plain.sentences import plain_suite
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.recipe import train_model
from etre_core.prediction.saved import save_model
from etre_core.prediction.tagger import span_scores
from etre_core.support.progress import say

__all__ = ["plain_scores", "train_news"]

NEWS_CORPORA = ("timebank", "tddman", "tdg", "tdg-far", "omnitemp")
SETTINGS: dict[str, Any] = {
    "method": "joint",
    "extra": (*NEWS_CORPORA, "maccrobat", "caters", "plain", "stories", "sketches"),
    "hold_out_public": True,
    "max_layers": 10,
    "frozen_layers": 6,
    "adapters": 32,
    "sentences": 8,
    "lr": 4e-4,
    "head_lr": 1e-3,
    "epochs": 4,
    "last_epochs": 0,  # they would undo what the other questions have learnt
    "choose_on_dev": False,
}
SOURCES = {
    "MATRES": "labels by Ning, Wu and Roth (2018)",
    "TimeBank and AQUAINT": "TimeML markup by Pustejovsky et al. (2003), as cleaned for TempEval-3 (2013)",
    "TDDiscourse (TDDMan)": "labels by Naik, Breitfeller and Rosé (2019)",
    "TDG": "Wikinews articles, labelled by crowd workers for Yao et al. (2020)",
    "OmniTemp": "labels by Eirew et al. (2025)",
    "MACCROBAT": "published clinical case reports, labelled for Caufield et al.",
    "CaTeRS": "short stories, labelled for Mostafazadeh et al. (2016)",
    "generated sentences": "synthetic, from templates and word lists that a language model wrote",
    "invented stories and sketches": "synthetic: a language model wrote them, and labelled the order of their events",
}
TERMS = (
    "The text belongs to its publishers, and the labels to their authors. The copies that it learnt from state no "
    "licence. The model holds no text of theirs. Check each corpus's terms before any use beyond research."
)
LIMITS = (
    "It learnt from English news, case reports, short stories and synthetic text. It compares the starts of two "
    "events. Its scores on generated sentences do not carry over to free prose."
)


def train_news(out: str | Path, **changes: Any) -> Predictor:
    """Train `news` again, and save it in the folder `out`. `changes` are settings."""
    predictor = train_model("matres", out=out, **SETTINGS | changes)
    say("  the suites of plain sentences")
    events = {"dev": span_scores(predictor.tagger, predictor.model, load_corpus("matres").dev)}
    facts = {"plain": {split: plain_scores(predictor, split) for split in ("dev", "test")}}
    card = predictor.card | facts | {"event_scores": events | predictor.card["event_scores"]}
    save_model(predictor := replace(predictor, card=card | {"sources": SOURCES, "terms": TERMS, "limits": LIMITS}), out)
    return predictor


def plain_scores(predictor: Predictor, split: str = "dev") -> dict[str, Any]:
    """The percentage of a suite's pairs that a model gets right: in `all`, and for each of its `forms`.

    `held_out` lists the forms that no training set has. The order of the text would score 50 on each form.
    """
    suite, right = plain_suite(split), defaultdict[str, list[bool]](list)
    for meant, said in zip(suite, predictor.predict(suite), strict=True):
        right[_fact(meant, "form")].append(said.relations[0].label == meant.relations[0].label)
    forms = {form: 100 * mean(marks) for form, marks in right.items()}
    held_out = sorted({_fact(document, "form") for document in suite if _fact(document, "held_out")})
    return {"all": mean(forms.values()), "pairs": len(suite), "forms": forms, "held_out": held_out}


def _fact(document: Document, key: str) -> Any:
    return (document.model_extra or {})[key]
