"""MATRES (Ning et al., 2018): four labels on the start points of verbs, in 275 documents."""

from pathlib import Path

from etre_core.data.corpora.download import AQUAINT, PLATINUM, TIMEBANK, fetch_labelled
from etre_core.data.documents import Document, Splits, build_document
from etre_core.data.formats.timeml import TimeML
from etre_core.errors import InputError
from etre_core.relations import standard

LABEL_FOLDER = "qiangning/MATRES/ccac302b546401a1e55f2bd6097913083b5cd8d6"
LOST_INSTANCES = {("WSJ910225-0066", "0"): "e369"}  # four rows name an instance that the TimeML file lacks


def read_matres(split: str) -> Splits:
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


def dev_names() -> list[str]:
    return Path(__file__).with_name("matres-dev.txt").read_text().split()


def _read_part(part: str, folder: str) -> list[Document]:
    return [_join(path, rows) for path, rows in fetch_labelled(f"{LABEL_FOLDER}/{part}.txt", folder).items()]


def _join(path: Path, rows: list[list[str]]) -> Document:
    timeml = TimeML(path)
    mentions = {event.id: timeml.text[event.start : event.end] for event in timeml.events}

    def event_id(number: str, verb: str) -> str:
        # The number is an instance's. Reading it as e<number> raises no error, and is wrong in 451 rows.
        eid = LOST_INSTANCES.get((path.stem, number)) or timeml.instances[f"ei{number}"]
        if mentions[eid] != verb:
            raise InputError(f"{path}: instance ei{number} is {mentions[eid]!r}, but the label file says {verb!r}")
        return eid

    links = [
        (event_id(number1, verb1), event_id(number2, verb2), standard(label))
        for verb1, verb2, number1, number2, label in rows
    ]
    return build_document(path.stem, timeml.text, timeml.events, links)
