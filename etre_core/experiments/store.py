"""The run store: a small JSON record a run, and `runs.csv`, which lists them."""

import json
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import BaseFileLock, FileLock

from etre_core.data import CORPORA
from etre_core.errors import InputError
from etre_core.experiments.runs import Run, other_reading, with_parents
from etre_core.methods.registry import METHODS, named_by_user
from etre_core.settings import Settings
from etre_core.support.files import digest, read_bytes, write_text
from etre_core.support.overwriting import check_replaceable, everything_in
from etre_core.support.progress import say
from etre_core.support.provenance import provenance
from etre_core.support.spreadsheets import as_csv

FORMAT = 1
Record = dict[str, Any]
DEFAULTS = Settings.model_validate({}).model_dump(mode="json")  # an older record lacks the newer settings
COLUMNS = "run corpus method head encoder labelled unlabelled seed dev_f1 test_f1 rule seconds parent".split()  # noqa: SIM905

# What readers count on in a record: each key, with the type or the inner keys of its value.
_SCORES = dict.fromkeys(("precision", "recall", "f1"), int | float)
RUN_KEYS = {
    "settings": dict.fromkeys(("method", "corpus", "matres_split", "encoder"), str) | {"split_seed": int},
    "scores": {"dev": _SCORES, "test": _SCORES},
    "confusions": {"dev": dict, "test": dict},
    "data": {"fingerprints": list, "label_counts": list},
    "hardware": {"precision": str},
    **dict.fromkeys(("labels", "test_predictions", "curve"), list),
    **{"run": str, "rule": str, "parent": dict | None, "details": dict, "seconds": int | float},
}
STUDY_KEYS: dict[str, dict[str, Any]] = {  # by a pattern for the name; the first that fits counts
    "speed-scaling-*": {"settings": dict, "measurements": list},
    "speed-*": {"settings": dict, "measurements": list, "effort": dict, "hardware": dict},
    "timelines-*-scores*": {"orders": list, "times": list, "settings": dict},
    "timelines-*-lengths*": {"lengths": list},
    "timelines-*": {"documents": list},
    "answers-*": {"labels": list},
}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._said: set[str] = set()

    def path(self, name: str) -> Path:
        return self.folder / "runs" / f"{name}.json"

    def read(self, name: str) -> Record | None:
        return _read(self.path(name))

    def records(self, folder: str = "runs") -> list[Record]:
        """Every sound record. Any other JSON file is named, and stops only those who `read` it."""
        records = []
        for path in sorted((self.folder / folder).glob("*.json")):
            try:
                records.append(_read(path))
            except InputError as error:
                self.say_once(f"Ignoring {error}")
        return list(filter(None, records))

    def missing(self, runs: Sequence[Run]) -> list[Run]:
        return [run for run in with_parents(runs) if not self.read(run.name)]

    def explain(self, runs: Sequence[Run], *, training: bool) -> None:
        """Say why runs on a user's corpus are missing although the store seems to have them."""
        own = [run for run in runs if run.settings.corpus not in CORPORA and not self.path(run.name).exists()]
        if not own:
            return
        newest_first = sorted(self.records(), key=lambda record: str(record.get("finished")), reverse=True)
        for run in own:
            if record := next((record for record in newest_first if _differs_in_reading(run, record)), None):
                outcome = "is trained again" if training else "counts as not run until it is trained again"
                cause = other_reading(record["run"], run.settings.corpus)
                self.say_once(f"The record {cause}. It is kept, and the run {outcome}, as {run.name}.")

    def name_strays(self) -> None:
        """Say which JSON files are no sound records."""
        self.records("runs")
        self.records("studies")

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(message)

    def write(self, record: Record) -> None:
        _write(self.path(record["run"]), record)
        self.write_index()

    def set_aside(self, records: Sequence[Record]) -> Path:
        """Move these records to a folder of their own, which is returned. No table reads them there."""
        folder = self.folder / "set-aside" / digest(records)
        folder.mkdir(parents=True, exist_ok=True)
        for path in (self.path(record["run"]) for record in records):
            path.rename(folder / path.name)
        self.write_index()
        return folder

    def check_folder(self) -> None:
        """Tables, figures and the index are written over, so a folder that has any must be one of etre's."""
        index = self.folder / "runs.csv"
        check_replaceable([index], is_own=_is_index)
        if index.exists():
            return
        there = [path for name in ("tables", "figures") for path in everything_in(self.folder / name)]
        has_records = bool(there and (self.records() or self.records("studies")))
        check_replaceable(there, is_own=lambda _: has_records)

    def claim_folder(self) -> None:
        """Before anything is written, the index marks the folder as etre's."""
        self.check_folder()
        if not (self.folder / "runs.csv").exists():
            self.write_index()

    def study(self, name: str, measure: Callable[[], Record] | None) -> Record | None:
        """The record of a measurement that is no run, such as a benchmark. `measure` makes it if it is missing."""
        path = self.folder / "studies" / f"{name}.json"
        if measure:
            with self.lock(name):
                if not path.exists():
                    _write(path, {"format": FORMAT, "study": name, **measure(), **provenance()})
        return _read(path)

    def write_index(self) -> None:
        with self.lock("runs.csv"):
            records = self.records()
            index = pd.DataFrame(map(_summary, records), columns=COLUMNS)
            index = index.join(differing(list(map(_details, records))).drop(columns=COLUMNS, errors="ignore"))
            write_text(self.folder / "runs.csv", as_csv(index))

    def lock(self, name: str) -> BaseFileLock:
        """Held while a run trains, so that two processes that share the store never train it twice."""
        (self.folder / ".locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".locks" / f"{name}.lock")


def _is_index(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(",".join(COLUMNS).encode())


def _read(path: Path) -> Record | None:
    if not path.exists():
        return None
    kind = "run" if path.parent.name == "runs" else "study"

    def damaged(cause: str) -> InputError:
        return InputError(f"{path}: not a whole {kind} record ({cause}); restore it, or delete it")

    content = read_bytes(path)
    try:
        record = json.loads(content)
    except ValueError:
        raise damaged("it is cut short, or is not JSON") from None
    if not isinstance(record, dict) or "format" not in record:
        raise damaged("it lacks format")
    if (found := record["format"]) != FORMAT:
        raise InputError(f"{path}: a record of format {found}, and this release reads format {FORMAT}; upgrade etre")
    if lacking := list(_lacking(record, _needed_keys(record, kind))):
        raise damaged(f"it lacks {', '.join(lacking)}")
    if record[kind] != path.stem:
        raise InputError(f"{path}: a copy of the record {record[kind]} under another name; rename it, or delete it")
    return record


def _needed_keys(record: Record, kind: str) -> dict[str, Any]:
    if kind == "study":
        fitting = (keys for pattern, keys in STUDY_KEYS.items() if fnmatchcase(str(record.get("study")), pattern))
        return {"study": str} | next(fitting, {})
    keys: dict[str, Any] = dict(RUN_KEYS)
    if record.get("parent"):
        keys["parent"] = {"run": str, "scores": keys["scores"]}
    settings = record.get("settings")
    if isinstance(settings, dict) and named_by_user(str(settings.get("method"))):
        keys["custom"] = {"name": str}
    return keys


def _lacking(values: dict[str, Any], keys: dict[str, Any]) -> Iterator[str]:
    """The keys that are absent or hold another kind of value. Inner ones are joined with dots."""
    for key, wanted in keys.items():
        if key not in values or not isinstance(values[key], dict if isinstance(wanted, dict) else wanted):
            yield key
        elif isinstance(wanted, dict):
            yield from (f"{key}.{inner}" for inner in _lacking(values[key], wanted))


def _write(path: Path, record: Record) -> None:
    # A key a line keeps the file small, and its history readable.
    lines = [f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in record.items()]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _summary(record: Record) -> dict[str, Any]:
    """Its line of the index, with more keys than `COLUMNS`."""
    line = {"unlabelled": 0} | record["settings"] | record
    method = METHODS.get(line["method"])
    if method and method.pool_unread:
        line["unlabelled"] = 0
    if named_by_user(line["method"]):
        line["method"] = record["custom"]["name"]
    line["parent"] = record["parent"] and record["parent"]["run"]
    return line | {f"{split}_f1": round(record["scores"][split]["f1"], 4) for split in ("dev", "test")}


def _details(record: Record) -> dict[str, Any]:
    custom = dict(record.get("custom") or {})
    options = {f"option {key}": value for key, value in custom.pop("options", {}).items()}
    own = {key if key in ("name", "version") else f"own {key}": value for key, value in custom.items()}
    return record["settings"] | own | options | {"data": " ".join(map(str, record["data"]["fingerprints"]))}


def differing(lines: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """The keys on which the lines disagree. A value is blank where it is unset, or where its line has no use for it."""
    values = {}
    for key in dict.fromkeys(chain(*lines)):
        if len({digest(line.get(key, DEFAULTS.get(key))) for line in lines}) > 1:
            values[key] = ["" if line.get(key) is None else line[key] for line in lines]
    return pd.DataFrame(values, index=range(len(lines)), dtype=object)


def _differs_in_reading(run: Run, record: Record) -> bool:
    settings, corpus = run.settings, record["settings"]["corpus"]
    return (
        corpus not in CORPORA
        and Path(corpus).resolve() == Path(settings.corpus).resolve()
        and (settings.relevant() | {"method": settings.method}).items() <= (DEFAULTS | record["settings"]).items()
        and digest(record.get("custom")) == digest(run.custom and run.custom.identity())
        and record["data"]["fingerprints"][:1] != run.data[:1]
    )
