"""TDDiscourse's manually labelled part (Naik et al., 2019): TB-Dense's documents, with pairs that lie far apart."""

from collections import Counter, defaultdict

from etre_core.data.corpora.download import fetch
from etre_core.data.corpora.tbdense import CODES
from etre_core.data.documents import Document, Relation
from etre_core.data.formats.links import merged, report
from etre_core.data.formats.timeml import TIMEBANK, read_timeml

LABEL_FOLDER = "aakanksha19/TDDiscourse/f593085388ccff29e752f45f48a5dd618a6d0fbd/TDDMan"


def read_tddman() -> dict[str, list[Document]]:
    splits, skipped = defaultdict(list), Counter[str]()
    for split in ("train", "dev", "test"):
        links = defaultdict(list)
        for line in fetch([f"{LABEL_FOLDER}/TDDMan{split.title()}.tsv"])[0].read_text().splitlines():
            name, source, target, code = line.split()
            links[name].append(Relation(source=source, target=target, label=CODES[code]))
        for path in fetch([f"{TIMEBANK}/{name}.tml" for name in sorted(links)]):
            timeml = read_timeml(path)
            known = {event.id for event in timeml.events}
            sound = [link for link in links[path.stem] if {link.source, link.target} <= known]
            skipped += Counter({"links to an event that the text lacks": len(links[path.stem]) - len(sound)})
            relations = merged(sound, skipped)
            splits[split].append(Document(id=path.stem, text=timeml.text, events=timeml.events, relations=relations))
    report("TDDMan", skipped)
    return dict(splits)
