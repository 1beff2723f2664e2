"""TB-Dense (Cassidy et al., 2014): six labels on 36 TimeBank documents."""

from collections import defaultdict

from etre_core.data.corpora.download import fetch
from etre_core.data.documents import Document, Relation
from etre_core.data.formats.timeml import TIMEBANK, read_timeml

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


def read_tbdense() -> dict[str, list[Document]]:
    relations = defaultdict(list)
    for line in fetch([LABEL_FILE])[0].read_text().splitlines():
        name, source, target, code = line.split()
        if source.startswith("e") and target.startswith("e"):  # the other rows link time expressions
            relations[name].append(Relation(source=source, target=target, label=CODES[code]))
    splits: dict[str, list[Document]] = {"train": [], "dev": [], "test": []}
    for path in fetch([f"{TIMEBANK}/{name}.tml" for name in sorted(relations)]):
        name, timeml = path.stem, read_timeml(path)
        split = "dev" if name in DEV else "test" if name in TEST else "train"
        splits[split].append(
            Document(id=name, text=timeml.text, events=timeml.events, relations=tuple(relations[name]))
        )
    return splits
