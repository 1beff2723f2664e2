"""A user's corpus gets another fingerprint when its files change, or when a release reads them differently."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from etre_core.data.corpora import CORPORA, fingerprint
from etre_core.errors import InputError
from etre_core.experiments.runs import Run
from etre_core.experiments.store import Record, Store
from etre_core.settings import Settings
from etre_core.support.files import digest

__all__: list[str] = []


def other_reading(name: str, corpus: str) -> str:
    return (
        f"{name} was made from another reading of {corpus} "
        "(its files changed, or this release reads it differently: see docs/your-corpus.md)"
    )


def check_reading(name: str, settings: Mapping[str, Any], fingerprints: Sequence[str]) -> None:
    """Refuse to pair a run with documents that are not the ones it stands for."""
    if fingerprint(settings["corpus"], settings["matres_split"], settings["split_seed"]) != fingerprints[0]:
        raise InputError(f"{other_reading(name, settings['corpus'])}, so its pairs are not the corpus's; run it again")


def earlier_readings(missing: Sequence[Run], store: Store) -> Iterator[tuple[Run, Record]]:
    """Each run on a user's corpus with the latest record that differs from it in the fingerprint alone."""
    own = [run for run in missing if run.settings.corpus not in CORPORA]
    records = sorted(store.records(), key=lambda record: str(record.get("finished")), reverse=True) if own else []
    for run in own:
        if record := next((record for record in records if _differs_in_reading(run, record)), None):
            yield run, record


def _differs_in_reading(run: Run, record: Record) -> bool:
    settings, corpus = run.settings, record["settings"]["corpus"]
    if corpus in CORPORA or record["settings"]["method"] != settings.method:
        return False
    # An older record lacks the newer settings.
    recorded = Settings.model_validate({}).model_dump(mode="json") | record["settings"]
    return (
        Path(corpus).resolve() == Path(settings.corpus).resolve()
        and settings.relevant().items() <= recorded.items()
        and digest(record.get("custom")) == digest(run.custom and run.custom.identity())
        and record["data"]["fingerprints"][:1] != run.data[:1]
    )
