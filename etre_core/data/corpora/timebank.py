"""The TimeML markup that TimeBank, AQUAINT and TempEval-3's platinum set came with: links, times and attributes."""

from collections import Counter
from pathlib import Path

from etre_core.data.corpora import tbdense
from etre_core.data.corpora.download import fetch_folder
from etre_core.data.corpora.matres import dev_names
from etre_core.data.documents import Document
from etre_core.data.formats.timeml import AQUAINT, OF_TIMEML, PLATINUM, TIMEBANK, read_linked, read_timeml
from etre_core.relations import INVERSE

ATTRIBUTES = ("class", "tense", "aspect", "polarity", "modality")


def read_timebank() -> dict[str, list[Document]]:
    """Dev and test are MATRES's. The dev and test documents of TB-Dense are in no split."""
    splits: dict[str, list[Document]] = {"train": [], "dev": [], "test": []}
    for folder in (TIMEBANK, AQUAINT, PLATINUM):
        for path in fetch_folder(folder):
            if path.stem not in (*tbdense.DEV, *tbdense.TEST):
                split = "test" if folder == PLATINUM else "dev" if path.stem in dev_names() else "train"
                splits[split].append(marked_up(path))
    return splits


def marked_up(path: Path) -> Document:
    timeml, values = read_timeml(path), read_linked(path, path.stem, Counter()).model_dump(exclude_unset=True)
    for event in values["events"]:
        event |= {key: value for key, value in timeml.attributes[event["id"]].items() if key in ATTRIBUTES}
    times = [
        time.model_dump() | {key: timeml.attributes[time.id].get(key, "") for key in ("type", "value")}
        for time in timeml.times
    ]
    dates = [name for name, own in timeml.attributes.items() if own.get("functionInDocument") == "CREATION_TIME"]
    targets = {time.id: time.id for time in timeml.times} | dict.fromkeys(dates[:1], "date")
    in_text, links = {event.id for event in timeml.events}, []
    for link in timeml.links:
        event = timeml.instances.get(link.get("eventInstanceID") or link.get("relatedToEventInstance", ""))
        time, label = link.get("relatedToTime") or link.get("timeID"), OF_TIMEML.get(link["relType"])
        if event in in_text and time in targets and label:
            links.append(
                {"source": event, "target": targets[time], "label": INVERSE[label] if "timeID" in link else label}
            )
    date = {"date": timeml.attributes[dates[0]]["value"][:10]} if dates else {}
    return Document.model_validate(values | {"times": times, "time_links": links} | date)
