"""The run store: a small JSON record a run, and `runs.csv`, which lists them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import BaseFileLock, FileLock

from etre_core.errors import InputError
from etre_core.files import read_text, write_text
from etre_core.provenance import provenance

__all__: list[str] = []

FORMAT = 1
Record = dict[str, Any]
COLUMNS = "run corpus method head encoder labelled unlabelled seed dev_f1 test_f1 rule seconds parent".split()  # noqa: SIM905


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        return self.folder / "runs" / f"{name}.json"

    def read(self, name: str) -> Record | None:
        return _read(self.path(name))

    def write(self, record: Record) -> None:
        _write(self.path(record["run"]), record)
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
            records = [self.read(path.stem) for path in sorted(self.folder.glob("runs/*.json"))]
            index = pd.DataFrame([_summary(record) for record in records if record], columns=COLUMNS)
            write_text(self.folder / "runs.csv", index.to_csv(index=False))

    def lock(self, name: str) -> BaseFileLock:
        """Held while a run trains, so that two processes that share the store never train it twice."""
        (self.folder / ".locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".locks" / f"{name}.lock")


def _read(path: Path) -> Record | None:
    if not path.exists():
        return None
    try:
        record = json.loads(read_text(path))
        found = record["format"]
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a whole run record ({error}); delete it to train the run again") from None
    if found != FORMAT:
        raise InputError(f"{path}: a record of format {found}, and this release reads format {FORMAT}; upgrade etre")
    return record


def _write(path: Path, record: Record) -> None:
    # A key a line keeps the file small, and its history readable.
    lines = [f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in record.items()]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _summary(record: Record) -> dict[str, Any]:
    settings = record["settings"]
    return {
        **settings,
        **({"method": record["custom"]["name"]} if settings["method"] == "own" else {}),
        **{key: record[key] for key in ("run", "rule", "seconds")},
        **{f"{split}_f1": round(scores["f1"], 4) for split, scores in record["scores"].items()},
        "unlabelled": 0 if settings["method"] == "control" else settings.get("unlabelled", 0),
        "parent": (record["parent"] or {}).get("run"),
    }
