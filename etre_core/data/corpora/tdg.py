"""TDG (Yao et al., 2020): 500 Wikinews articles, whose events crowd workers linked to times and to each other."""

from itertools import accumulate, chain

from dateutil.parser import parse

from etre_core.data.corpora.download import fetch
from etre_core.data.corpora.tokens import as_text
from etre_core.data.documents import SPLITS, Document, Relation, Splits, build_document
from etre_core.data.formats.links import Skipped, merged
from etre_core.relations import INVERSE

FOLDER = "Jryao/temporal_dependency_graphs_crowdsourcing/8eac7a181398240b40409bd0e57218307ed0dd03/tdg_data"
LABELS = {"before": "BEFORE", "after": "AFTER", "overlap": "OVERLAP", "included": "IS_INCLUDED"}


def read_tdg() -> Splits:
    """Its train, dev and test documents. docs/data.md describes their labels, times and dates."""
    files = fetch([f"{FOLDER}/{split}.txt" for split in SPLITS])
    articles = (path.read_text(encoding="utf-8").split("filename:")[1:] for path in files)
    return {split: list(map(article_of, own)) for split, own in zip(SPLITS, articles, strict=True)}


def read_tdg_in_text_order() -> Splits:
    """With each link's source first in the text, as a model is asked. TDG's own links point back, to a parent."""
    return {split: list(map(_in_text_order, documents)) for split, documents in read_tdg().items()}


def _in_text_order(document: Document) -> Document:
    start, links = {event.id: event.start for event in document.events}, dict[tuple[str, str], Relation]()
    for link in document.relations:
        if start[link.source] > start[link.target]:
            label = INVERSE.get(str(link.label), link.label)  # OVERLAP holds both ways
            link = Relation(source=link.target, target=link.source, label=label)
        links.setdefault((link.source, link.target), link)  # two events may each be the other's parent
    return Document.model_validate(document.model_dump(exclude_unset=True) | {"relations": list(links.values())})


def article_of(article: str) -> Document:
    """A node is `sentence_first_last`, in tokens. Sentence 0 is the article's date, and no part of its text."""
    head, _, rest = article.partition("SNT_LIST\n")
    lines, _, edges = rest.partition("EDGE_LIST\n")
    date, *sentences = (line.split(" ") for line in lines.removesuffix("\n").split("\n"))
    text, spans = as_text(list(chain(*sentences)))
    starts = [0, *accumulate(map(len, sentences), initial=0)]  # each sentence's first token
    rows = [line.split("\t") for line in edges.split("\n") if line.strip()]
    events: dict[str, object] = {}
    times: dict[str, object] = {}
    for node, kind, _, _ in rows:
        sentence, first, last = map(int, node.split("_"))
        if sentence:
            start, end = spans[starts[sentence] + first][0], spans[starts[sentence] + last][1]
            nodes = events if kind == "Event" else times
            nodes[node] = {"id": node, "start": start, "end": end}
    links, time_links = [], []
    for child, _, parent, label in rows:
        if child not in events or label not in LABELS:
            continue
        if parent in events:
            links.append((child, parent, LABELS[label]))
        else:
            target = parent if parent in times else "date"
            time_links.append({"source": child, "target": target, "label": LABELS[label]})
    return build_document(
        "tdg-" + head.split('"')[1],
        text,
        events.values(),
        merged(links, Skipped()),
        times=list(times.values()),
        time_links=time_links,
        date=parse(as_text(date)[0]).date().isoformat(),
    )
