"""`etre train news`: the recipe of the model that ships, and what its card says beyond any other's."""

from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from etre_core.data import load_corpus
from etre_core.data.synthetic.plain.sentences import plain_suite
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.recipe import train_model
from etre_core.prediction.saved import save_model
from etre_core.prediction.tagger import span_scores
from etre_core.support.progress import say

SETTINGS: dict[str, Any] = {
    "method": "joint",
    "extra": (
        "timebank",
        "tddman",
        "tdg",
        "tdg-far",
        "omnitemp",
        "maccrobat",
        "caters",
        "plain",
        "stories",
        "sketches",
    ),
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
    card = predictor.card
    dev = span_scores(predictor.tagger, predictor.model, load_corpus("matres").dev)
    card["event_scores"] = {"dev": dev} | card["event_scores"]
    card["plain"] = {split: plain_scores(predictor, split) for split in ("dev", "test")}
    card.update(sources=SOURCES, terms=TERMS, limits=LIMITS)
    save_model(predictor, out)
    return predictor


def plain_scores(predictor: Predictor, split: str = "dev") -> dict[str, Any]:
    """The percentage of a suite's pairs that a model gets right: in `all`, and for each of its `forms`.

    `held_out` lists the forms that no training set has. The order of the text would score 50 on each form.
    """
    suite, marks, held_out = plain_suite(split), defaultdict(list), set()
    for gold, predicted in zip(suite, predictor.predict(suite), strict=True):
        facts = gold.model_extra or {}
        marks[facts["form"]].append(predicted.relations[0].label == gold.relations[0].label)
        if facts["held_out"]:
            held_out.add(facts["form"])
    forms = {form: 100 * mean(right) for form, right in marks.items()}
    return {"all": mean(forms.values()), "pairs": len(suite), "forms": forms, "held_out": sorted(held_out)}
