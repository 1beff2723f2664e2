"""The note under a score table: scoring rule, encoder, seeds, precision, and departures from the paper's settings."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from etre_core.data.corpora import CORPORA
from etre_core.experiments.grids import MORE_ROUNDS, Cell, stands_for
from etre_core.experiments.profiles import Profile, paper_of
from etre_core.experiments.store import Record, Store
from etre_core.experiments.tables import ON_DEV
from etre_core.settings import Pool

__all__: list[str] = []

# What tells a table's cells apart, and so is no departure.
GRID_KEYS = {"seed", "labelled", "unlabelled", "pool", "selection", "weighting", "layers", "label_aware", "beta"}


def table_note(cells: Sequence[Cell], store: Store, profile: Profile, paper: Profile) -> str:
    runs = [run.settings for cell in cells for run in cell.runs]
    corpora = dict.fromkeys(settings.corpus for settings in runs)
    seeds = dict.fromkeys(settings.seed for settings in runs)
    records = list(filter(None, map(store.read, {run.name for cell in cells for run in cell.runs})))
    quotes = not profile.synthetic and cells[0].table not in (*ON_DEV, "tddman")
    sentences = [
        "SYNTHETIC DATA: these scores say nothing about the papers" if profile.synthetic else "",
        "Dev F1 in percent" if cells[0].table in ON_DEV else "Test scores in percent, at the best epoch on dev",
        "Scoring rule: " + ", ".join(f"{CORPORA[corpus].rule} on {CORPORA[corpus].title}" for corpus in corpora),
        "Encoder: " + ", ".join(dict.fromkeys(settings.encoder for settings in runs)),
        "Seeds: " + ", ".join(map(str, seeds)) + (" (mean ± sd); a cell without ± has one" if len(seeds) > 1 else ""),
        _precisions(records),
        _other_parents(records, store),
        "A column headed 'paper' is F1 quoted from the paper" if quotes else "",
        _departures(cells, profile, paper),
    ]
    betas = {(CORPORA[s.corpus].title, s.beta): None for s in runs if s.method == "tempacl"}
    if betas and cells[0].table != "tempacl_beta":
        values = ", ".join(f"{beta:g} on {title}" for title, beta in betas)
        sentences.append(f"TempACL's beta is {values}; the table tempacl_beta shows its search on dev")
    if any(settings.method == "control" for settings in runs):
        sentences.append("Control is ours: the teacher trained on for as many steps as UAST, without pseudo-labels")
    if any(settings.uses(Pool) and settings.pool == "other" and not settings.keep_leak for settings in runs):
        sentences.append("Unlike in the paper, the pool leaves out the dev and test documents")
    if any(settings.method == "cert" and not settings.back_translation for settings in runs):
        sentences.append("CERT's views swap and delete words, where the original back-translates")
    return ". ".join(filter(None, sentences)) + "."


def _precisions(records: Sequence[Record]) -> str:
    """The hardware chooses the precision, so one table can hold runs of both."""
    counts = Counter(record["hardware"]["precision"] for record in records)
    shares = [f"{name} in {count} of {counts.total()} runs" for name, count in sorted(counts.items())]
    return "Precision: " + ", ".join(shares if len(counts) > 1 else counts) if counts else ""


def _other_parents(records: Sequence[Record], store: Store) -> str:
    """A teacher or K that left the cache is trained again, and on other hardware it comes out as another model."""
    used = [(parent["scores"], store.read(parent["run"])) for record in records if (parent := record["parent"])]
    count = sum(scores != recorded["scores"] for scores, recorded in used if recorded)
    words = "a teacher or K was trained again on other hardware, which changes it as another seed would"
    return f"For {count} of {len(records)} runs, {words}" if count else ""


def _departures(cells: Sequence[Cell], profile: Profile, paper: Profile) -> str:
    changes: dict[str, dict[str, None]] = defaultdict(dict)  # ordered sets, by corpus
    for settings in (cell.runs[0].settings for cell in cells if not cell.row.startswith(MORE_ROUNDS)):
        real = stands_for(settings.corpus)
        theirs = paper.resolve(paper_of(settings.method, settings.head), corpus=real).model_dump(mode="json")
        ours = settings.relevant() | ({"matres_split": settings.matres_split} if settings.corpus == "matres" else {})
        for key, value in ours.items():
            if key not in GRID_KEYS | {"encoder"} and value != theirs[key]:
                shown = "own templates" if key == "templates" else f"{key} {value} ({theirs[key]})"
                changes[CORPORA[settings.corpus].title][shown] = None
    shared = [change for change in next(iter(changes.values()), {}) if all(change in own for own in changes.values())]
    parts = [", ".join(shared)] if shared else []
    for title, own in changes.items():
        if rest := [change for change in own if change not in shared]:
            parts.append(f"on {title}, {', '.join(rest)}")
    if not parts:
        return "The settings are the paper's, and ours where it states none"
    return "Departures from the 'paper' profile, with its values in brackets: " + "; ".join(parts)
