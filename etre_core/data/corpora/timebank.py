"""The TimeML markup that TimeBank, AQUAINT and TempEval-3's platinum set came with: links, times and attributes."""

from pathlib import Path

from etre_core.data.corpora import tbdense
from etre_core.data.corpora.download import AQUAINT, PLATINUM, TIMEBANK, fetch_folder
from etre_core.data.corpora.matres import dev_names
from etre_core.data.documents import Document, Splits, build_document, empty_splits
from etre_core.data.formats.links import OF_TIMEML, Skipped
from etre_core.data.formats.timeml import TimeML
from etre_core.relations import INVERSE

ATTRIBUTES = ("class", "tense", "aspect", "polarity", "modality")


def read_timebank() -> Splits:
    """Dev and test are MATRES's. The dev and test documents of TB-Dense are in no split."""
    splits = empty_splits()
    for folder in (TIMEBANK, AQUAINT, PLATINUM):
        for path in fetch_folder(folder):
            if path.stem not in (*tbdense.DEV, *tbdense.TEST):
                split = "test" if folder == PLATINUM else "dev" if path.stem in dev_names() else "train"
                splits[split].append(marked_up(path))
    return splits


def marked_up(path: Path) -> Document:
    """A TimeML file as a document, with its events' attributes, its `times`, `time_links` and `date`."""
    timeml = TimeML(path)
    events = []
    for event in timeml.events:
        instance = timeml.root.find(f".//MAKEINSTANCE[@eventID='{event.id}']")
        attributes = ({} if instance is None else instance.attrib) | timeml.tags[event.id].attrib
        events.append(dict(event) | {key: value for key, value in attributes.items() if key in ATTRIBUTES})
    times = [dict(t) | {key: timeml.tags[t.id].get(key, "") for key in ("type", "value")} for t in timeml.times]

    sources = {event.id for event in timeml.events}
    targets = {time.id: time.id for time in timeml.times} | {timeml.creation_time: "date"}
    time_links = []
    for link in timeml.root.iter("TLINK"):
        source, target = timeml.ends(link)
        label = OF_TIMEML[link.attrib["relType"]]
        if source in targets:
            source, target, label = target, source, INVERSE[label]
        if source in sources and target in targets:
            time_links.append({"source": source, "target": targets[target], "label": label})
    links = timeml.event_links(Skipped())
    return build_document(path.stem, timeml.text, events, links, times=times, time_links=time_links, **timeml.date)
