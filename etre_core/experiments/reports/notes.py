"""The note under a score table: how its runs were trained and scored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from etre_core.data import CORPORA
from etre_core.experiments.declarations import Table
from etre_core.experiments.reports import departures
from etre_core.experiments.store import Record, Store
from etre_core.experiments.table_runs import USUAL, TableRun
from etre_core.experiments.tables import Tables

INTERVALS = {
    "paired": "'paired' means that each seed's two runs shared a machine, a precision and any model they learnt from",
    "unpaired": "'unpaired' means that the two rows differ in seeds, machine, precision or the model they learnt from",
    "documents alone": "'documents alone' has one seed and ignores the variation between seeds, so it is too narrow",
}


def about_gaps(items: Sequence[TableRun], intervals: Collection[str]) -> list[str]:
    seeds = ", ".join(dict.fromkeys(str(item.seed) for item in items))
    gaps = f"Gaps in F1 points on {_by_column(items, _scored)}, with seed(s) {seeds}"
    gaps += "; no interval is corrected for the others"
    return [gaps, *(meaning for kind, meaning in INTERVALS.items() if kind in intervals)]


def about_scores(items: Sequence[TableRun], split: str, *, has_single_runs: bool) -> list[str]:
    if split == "cv":
        return ["F1 in percent, as mean ± sd over the folds and repeats"]
    score = "Dev F1 in percent" if split == "dev" else f"Test F1 in percent at {_by_column(items, _kept_epoch)}"
    seeds = list(dict.fromkeys(str(item.seed) for item in items))
    if len(seeds) == 1:
        return [f"{score}, with seed {seeds[0]}"]
    counts = Counter(item.entry for item in items if item.fold == USUAL).values()
    some = "" if len(set(counts)) == 1 else "some or all of the "
    single = " (a score without ± has one seed)" if has_single_runs else ""
    return [f"{score}, as mean ± sd over {some}seeds {', '.join(seeds)}{single}"]


def _by_column(items: Sequence[TableRun], describe: Callable[[Sequence[TableRun]], str]) -> str:
    """What `describe` says of each column's runs. If the columns differ, each is named."""
    columns, places = defaultdict(list), defaultdict(list)
    for item in items:
        columns[f"{CORPORA[item.corpus].title} {item.column}".rstrip()].append(item)
    for place, own in columns.items():
        places[describe(own)].append(place)
    if len(places) == 1:
        return next(iter(places))
    return " or ".join(f"{words} ({', '.join(own)})" for words, own in places.items())


def _scored(items: Sequence[TableRun]) -> str:
    splits = list(dict.fromkeys(" and ".join(item.scored) for item in items if item.fold == USUAL))
    with_folds = {item.row for item in items if item.fold != USUAL}
    parts = [" or ".join(splits)] if splits else []
    if with_folds:
        parts.append("the folds" if with_folds == {item.row for item in items} else "any folds that both rows have")
    return " and ".join(parts)


def _kept_epoch(items: Sequence[TableRun]) -> str:
    chosen = {item.run.settings.choose_on_dev for item in items}
    if len(chosen) > 1:
        return "the last epoch or the best on dev, as each run's setting choose_on_dev says"
    return "the best epoch on dev" if True in chosen else "the last epoch"


def table_note(table: Table, items: Sequence[TableRun], tables: Tables, shown: Sequence[str]) -> str:
    """`shown` says what the numbers are. Each list of clauses below makes one sentence."""
    if not items:
        return "Not run."
    settings = [item.run.settings for item in items]
    corpora = [CORPORA[corpus] for corpus in dict.fromkeys(item.corpus for item in items)]
    records = list(filter(None, map(tables.store.read, {item.run.name for item in items})))

    warnings, model = [], []
    if any(corpus.synthetic for corpus in corpora):
        warnings.append("SYNTHETIC DATA: these scores say nothing about the papers")
    if not records:
        warnings.append("None of these runs has been trained, so what follows is the plan")
    if any(own.frozen_encoder for own in settings):
        model.append("No encoder layer trains, so the model is far smaller than the paper's")
    if any(item.row == "PLM+BiLSTM" and item.run.settings.head == "mean" for item in items):
        model.append("PLM+BiLSTM has no BiLSTM here")

    encoder = "The encoder is " + ", ".join(dict.fromkeys(own.encoder for own in settings))
    if records:
        encoder += " in " + " or ".join(sorted({record["hardware"]["precision"] for record in records}))
    rules = (f"'{own.rule or CORPORA[own.corpus].rule}' on {CORPORA[own.corpus].title}" for own in settings)
    method = [encoder, "the scoring rule is " + " and ".join(dict.fromkeys(rules))]
    chosen = [
        f"{key} {value} on {CORPORA[item.corpus].title}"
        for item in items
        if item.search
        for key, value in item.search[0].column_settings.items()
    ]
    if chosen:
        method.append("dev chose " + " and ".join(dict.fromkeys(chosen)))

    limits = [f'The table "{departures.TITLE}" lists the departures']
    if table.profile == "paper":
        limits = [departures.in_words(items, tables.root)]
    if rebuilt := sum(_has_another_parent(record, tables.store) for record in records):
        parent = "Encoder K" if any(item.run.method.contrastive for item in items) else "teacher"
        limits.append(f"in {rebuilt} of these {len(records)} runs, the {parent} was trained again on other hardware")

    sentences = ["; ".join(clauses) for clauses in (warnings, model, shown, method, limits)]
    return " ".join(f"{sentence}." for sentence in (*sentences, table.note.rstrip(".")) if sentence)


def _has_another_parent(record: Record, store: Store) -> bool:
    """Whether the teacher or K that the run used scored otherwise than its own record says."""
    used = record["parent"]
    recorded = store.read(used["run"]) if used else None
    return recorded is not None and recorded["scores"] != used["scores"]
