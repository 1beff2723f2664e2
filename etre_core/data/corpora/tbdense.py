"""TB-Dense (Cassidy et al., 2014): six labels on 36 TimeBank documents."""

from etre_core.data.corpora.download import TIMEBANK, fetch_labelled
from etre_core.data.documents import Splits, build_document, empty_splits
from etre_core.data.formats.timeml import TimeML

LABEL_FILE = "paramitamirza/CATENA/2d826899876ff46c4523875537e9c64f483995ec/data/TimebankDense.T3.txt"
CODES = {"b": "BEFORE", "a": "AFTER", "i": "INCLUDES", "ii": "IS_INCLUDED", "s": "SIMULTANEOUS", "v": "VAGUE"}
DEV = ("APW19980227.0487", "CNN19980223.1130.0960", "NYT19980212.0019", "PRI19980216.2000.0170", "ed980111.1130.0089")
TEST = (
    "APW19980227.0489",
    "APW19980227.0494",
    "APW19980308.0201",
    "APW19980418.0210",
    "CNN19980126.1600.1104",
    "CNN19980213.2130.0155",
    "NYT19980402.0453",
    "PRI19980115.2000.0186",
    "PRI19980306.2000.1675",
)


def read_tbdense() -> Splits:
    splits = empty_splits()
    for path, rows in fetch_labelled(LABEL_FILE, TIMEBANK).items():
        name, timeml = path.stem, TimeML(path)
        # The other rows link time expressions.
        links = [(source, target, CODES[code]) for source, target, code in rows if source[0] == target[0] == "e"]
        split = "dev" if name in DEV else "test" if name in TEST else "train"
        splits[split].append(build_document(name, timeml.text, timeml.events, links))
    return splits
