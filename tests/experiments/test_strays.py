"""Damaged and stray files in a store."""

import json
import shutil

import pandas as pd
import pytest
from conftest import ROOT

from etre_core.cli import main
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.experiments.store import Store

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        \x00\x02\x00\x00\x0e\xb0\xff"
COMMITTED = ROOT / "results/cpu"


def without(record, key):
    first, _, rest = key.partition(".")
    return record | {first: without(record[first], rest)} if rest else {k: v for k, v in record.items() if k != key}


def copy_of(pattern, folder):
    source = min([*COMMITTED.glob(pattern)] or (ROOT / "tests/format_1").glob(pattern))
    (folder / source.parent.name).mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(source, folder / source.parent.name / source.name)


def test_the_committed_records_all_open_and_give_the_committed_index(tmp_path, capsys):
    for name in ("runs", "studies"):
        shutil.copytree(COMMITTED / name, tmp_path / name)
    Store(tmp_path).name_strays()
    Store(tmp_path).write_index()
    assert capsys.readouterr().out == ""
    assert (tmp_path / "runs.csv").read_text() == (COMMITTED / "runs.csv").read_text()


@pytest.mark.parametrize(
    ("pattern", "key"),
    [
        *(("runs/*-uast-*", key) for key in ("format", "run", "scores", "scores.test.f1", "settings.method", "rule")),
        *(("runs/*-uast-*", key) for key in ("seconds", "parent", "parent.scores", "hardware.precision", "data")),
        ("runs/*-ensemble-*", "custom"),
    ],
)
def test_a_record_that_lacks_a_key_is_left_out_of_the_index_and_refused_when_read(tmp_path, capsys, pattern, key):
    store, sound, path = Store(tmp_path), copy_of("runs/*-baseline-*", tmp_path), copy_of(pattern, tmp_path)
    path.write_text(json.dumps(without(json.loads(path.read_text()), key)))
    store.write_index()
    assert f"{path.name}: not a whole run record (it lacks {key})" in capsys.readouterr().out
    assert list(pd.read_csv(tmp_path / "runs.csv")["run"]) == [sound.stem]
    with pytest.raises(InputError, match=f"{path.name}.*lacks {key}"):
        store.read(path.stem)


@pytest.mark.parametrize(
    ("pattern", "key"),
    [
        ("timelines-*-scores.json", "orders"),
        ("timelines-*[0-9a-f].json", "documents"),
        ("speed-matres-*", "hardware"),
        ("*", "study"),
    ],
)
def test_a_study_that_lacks_a_key_is_refused_and_not_measured_over(tmp_path, pattern, key):
    path = copy_of(f"studies/{pattern}", tmp_path)
    path.write_text(text := json.dumps(without(json.loads(path.read_text()), key)))
    with pytest.raises(InputError, match=f"{path.name}.*lacks {key}"):
        Store(tmp_path).study(path.stem, dict)
    assert path.read_text() == text


@pytest.mark.slow
def test_strays_are_named_once_and_change_no_count_no_index_and_no_table(project, capsys):
    experiment, folder = Experiment(profile="tiny"), project / "results/tiny"
    record, study = folder / f"runs/{experiment.run().name}.json", copy_of("studies/text-*", folder)
    table = experiment.table("baselines").markdown
    strays = {
        record.with_name(f"._{record.name}"): APPLE_DOUBLE,
        record.with_stem(f"{record.stem} (1)"): record.read_bytes(),
        record.with_stem("list"): b'["format"]',
        record.with_stem("null"): json.dumps(json.loads(record.read_text()) | {"run": "null", "scores": None}).encode(),
        study.with_name(f"._{study.name}"): APPLE_DOUBLE,
        study.with_stem(f"{study.stem} (1)"): study.read_bytes(),
    }
    for path, content in strays.items():
        path.write_bytes(content)
    assert experiment.table("baselines").markdown == table
    for flags, expected in ((["--dry-run"], "1 done, 1 to do"), ([], "run 1 of 1")):
        assert main(["run", "params/tiny.yml", "--only", "02", *flags]) == 0
        log = capsys.readouterr().out
        assert expected in log and [log.count(f"{path}:") for path in strays] == [1] * len(strays)
    assert len(pd.read_csv(folder / "runs.csv")) == 2
    assert {path: path.read_bytes() for path in strays} == strays
    (folder / "notebooks/._02_baselines.ipynb").write_bytes(APPLE_DOUBLE)
    assert main(["html", str(folder)]) == 0


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--no-train"]])
def test_a_damaged_record_that_is_needed_is_refused_before_any_work(project, refused, flags):
    path = Store(project / "results/tiny").path(Experiment(profile="tiny").grid("baselines")["run"][0])
    path.parent.mkdir(parents=True)
    path.write_text('{"format": 1}')
    assert refused("run", "params/tiny.yml", "--only", "02", *flags).startswith(f"etre: {path}: not a whole")
    assert [file for file in project.glob("results/**/*") if file.is_file()] == [path]


def test_a_damaged_record_of_the_search_stops_only_the_tables_that_take_its_beta(project):
    path = Store(project / "results/tiny").path(Experiment(profile="tiny").grid("tempacl_beta")["run"][1])
    path.parent.mkdir(parents=True)
    path.write_text('{"format": 1}')
    assert "not run" in Experiment(profile="tiny").table("baselines").markdown
    with pytest.raises(InputError, match=path.name):
        Experiment(profile="tiny").table("tempacl_3")
