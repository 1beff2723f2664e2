"""WikiWars (Mazur and Dale, 2010): 16 history articles, with their time expressions and no events."""

from etre_core.data.corpora.download import fetch_folder
from etre_core.data.corpora.timebank import marked_up
from etre_core.data.documents import Splits, split_in_turn

FOLDER = "xszhong/syntime/1aef302b7d0682f2cd5f834b79ce267edfeb3cfa/syntime/resources/wikiwars/trainingset/tml"
SPLIT_OF = ("train", "dev", "train", "test")  # by an article's place in each four; the corpus has none


def read_wikiwars() -> Splits:
    """Its train, dev and test documents. Their `date` is the day of the download, long after what they tell."""
    return split_in_turn(map(marked_up, fetch_folder(FOLDER)), SPLIT_OF)
