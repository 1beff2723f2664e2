"""TDG (Yao et al., 2020): 500 Wikinews articles, whose events crowd workers linked to times and to each other."""

from collections import Counter
from itertools import accumulate, chain
from typing import Any

from dateutil.parser import parse

from etre_core.data.corpora.download import fetch
from etre_core.data.corpora.tokens import as_text
from etre_core.data.documents import Document, Relation
from etre_core.data.formats.links import merged
from etre_core.data.splits import SPLITS

FOLDER = "Jryao/temporal_dependency_graphs_crowdsourcing/8eac7a181398240b40409bd0e57218307ed0dd03/tdg_data"
LABELS = {"before": "BEFORE", "after": "AFTER", "overlap": "OVERLAP", "included": "IS_INCLUDED"}


def read_tdg() -> dict[str, list[Document]]:
    """Its train, dev and test documents. docs/data.md describes their labels, times and dates."""
    files = fetch([f"{FOLDER}/{split}.txt" for split in SPLITS])
    articles = (path.read_text(encoding="utf-8").split("filename:")[1:] for path in files)
    return {split: list(map(article_of, own)) for split, own in zip(SPLITS, articles, strict=True)}


def article_of(article: str) -> Document:
    """A node is `sentence_first_last`, in tokens. Sentence 0 is the article's date, and no part of its text."""
    head, _, rest = article.partition("SNT_LIST\n")
    lines, _, edges = rest.partition("EDGE_LIST\n")
    date, *sentences = (line.split(" ") for line in lines.removesuffix("\n").split("\n"))
    text, spans = as_text(list(chain(*sentences)))
    starts = [0, *accumulate(map(len, sentences), initial=0)]
    nodes: dict[str, dict[str, dict[str, Any]]] = {"Event": {}, "Timex": {}}
    rows = [line.split("\t") for line in edges.split("\n") if line.strip()]
    for node, kind, _, _ in rows:
        sentence, first, last = map(int, node.split("_"))
        if sentence:
            start, end = spans[starts[sentence] + first][0], spans[starts[sentence] + last][1]
            nodes[kind][node] = {"id": node, "start": start, "end": end}
    events, times = nodes.values()
    links = [(child, parent, LABELS[label]) for child, _, parent, label in rows if child in events and label in LABELS]
    between = (Relation(source=child, target=parent, label=label) for child, parent, label in links if parent in events)
    to_times = [
        {"source": child, "target": parent if parent in times else "date", "label": label}
        for child, parent, label in links
        if parent not in events
    ]
    return Document.model_validate(
        {"id": "tdg-" + head.split('"')[1], "text": text, "events": list(events.values())}
        | {"relations": merged(between, Counter()), "times": list(times.values()), "time_links": to_times}
        | {"date": parse(as_text(date)[0]).date().isoformat()}
    )
