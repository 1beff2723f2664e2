"""MATRES (Ning et al., 2018): four labels on the start points of verbs, in 275 documents."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from etre_core.data.corpora.download import fetch
from etre_core.data.documents import Document, Relation
from etre_core.data.formats.timeml import AQUAINT, PLATINUM, TIMEBANK, read_timeml
from etre_core.errors import InputError

LABEL_FOLDER = "qiangning/MATRES/ccac302b546401a1e55f2bd6097913083b5cd8d6"
LOST_INSTANCES = {("WSJ910225-0066", "0"): "e369"}  # four rows name an instance that the TimeML file lacks


def read_matres(split: str) -> dict[str, list[Document]]:
    """`tempacl` holds out 51 documents as dev. `timebank` trains on TimeBank, with AQUAINT as dev.

    `timebank-small` keeps only those AQUAINT documents that are among the 51.
    """
    timebank, aquaint = _read_part("timebank", TIMEBANK), _read_part("aquaint", AQUAINT)
    held_out = dev_names()
    if split == "tempacl":
        train = [document for document in timebank + aquaint if document.id not in held_out]
        dev = [document for document in timebank + aquaint if document.id in held_out]
    else:
        train = timebank
        dev = [document for document in aquaint if split == "timebank" or document.id in held_out]
    return {"train": train, "dev": dev, "test": _read_part("platinum", PLATINUM)}


@cache
def dev_names() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("matres-dev.txt").read_text().split())


def _read_part(part: str, folder: str) -> list[Document]:
    [label_file] = fetch([f"{LABEL_FOLDER}/{part}.txt"])
    rows = defaultdict(list)
    for line in label_file.read_text().splitlines():
        name, *row = line.split("\t")
        rows[name].append(row)
    return [_join(path, rows[path.stem]) for path in fetch([f"{folder}/{name}.tml" for name in sorted(rows)])]


def _join(path: Path, rows: list[list[str]]) -> Document:
    timeml = read_timeml(path)
    mentions = {event.id: timeml.text[event.start : event.end] for event in timeml.events}

    def event_id(number: str, verb: str) -> str:
        # The number is an instance's. Reading it as e<number> raises no error, and is wrong in 451 rows.
        eid = LOST_INSTANCES.get((path.stem, number)) or timeml.instances[f"ei{number}"]
        if mentions[eid] != verb:
            raise InputError(f"{path}: instance ei{number} is {mentions[eid]!r}, but the label file says {verb!r}")
        return eid

    relations = tuple(
        Relation(source=event_id(n1, verb1), target=event_id(n2, verb2), label=label.replace("EQUAL", "SIMULTANEOUS"))
        for verb1, verb2, n1, n2, label in rows
    )
    return Document(id=path.stem, text=timeml.text, events=timeml.events, relations=relations)
