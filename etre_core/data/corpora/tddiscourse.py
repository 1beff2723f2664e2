"""TDDiscourse (Naik et al., 2019): TB-Dense's documents, with pairs that lie far apart."""

from etre_core.data.corpora.download import TIMEBANK, fetch_labelled
from etre_core.data.corpora.tbdense import CODES
from etre_core.data.documents import Splits, build_document, empty_splits
from etre_core.data.formats.links import Skipped, merged, report
from etre_core.data.formats.timeml import TimeML

LABEL_FOLDER = "aakanksha19/TDDiscourse/f593085388ccff29e752f45f48a5dd618a6d0fbd"


def read_tddiscourse(part: str) -> Splits:
    """People labelled the part TDDMan. Its authors derived TDDAuto from the events' dates, by rule."""
    splits, skipped = empty_splits(), Skipped()
    for split, documents in splits.items():
        for path, rows in fetch_labelled(f"{LABEL_FOLDER}/{part}/{part}{split.title()}.tsv", TIMEBANK).items():
            timeml, links = TimeML(path), []
            known = {event.id for event in timeml.events}
            for source, target, code in rows:
                if source in known and target in known:
                    links.append((source, target, CODES[code]))
                else:
                    skipped["links to an event that the text lacks"] += 1
            documents.append(build_document(path.stem, timeml.text, timeml.events, merged(links, skipped)))
    report(part, skipped)
    return splits
