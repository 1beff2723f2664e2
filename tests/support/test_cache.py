"""A cache that is full or read-only costs time, and never a record."""

import errno
import os
import shutil
from pathlib import Path

import pytest
import torch
from conftest import ROOT
from safetensors import SafetensorError

from etre_core.experiments import Experiment
from etre_core.methods.baseline import baseline
from etre_core.support import cache, checkpoints

pytestmark = pytest.mark.slow


def fill(_project, monkeypatch):
    def half_written(_tensors, path, *_):
        Path(path).write_bytes(b"half")
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    monkeypatch.setattr(cache, "save_file", half_written)
    monkeypatch.setattr("etre_core.prediction.saved.save_file", half_written)
    return "No space left on device"


def block(project, monkeypatch):
    """Below a plain file not even root can write, whether weights, a folder or a lock."""
    (project / "file").touch()
    monkeypatch.setenv("ETRE_CACHE", str(project / "file/cache"))
    return "Not a directory"


def deny(*_, **__):
    raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


@pytest.mark.parametrize("fault", [fill, block])
@pytest.mark.parametrize("method", ["uast", "tempacl"])
def test_a_run_and_its_parent_are_recorded_as_with_a_sound_cache(project, capsys, fault, method):
    changes = {"method": method, "labelled": 0.05, "unlabelled": 0.05, "checkpoint_seconds": 0}
    with pytest.MonkeyPatch.context() as patch:
        cause = fault(project, patch)
        result = Experiment(profile="tiny").run(**changes)
    assert cause in capsys.readouterr().out
    assert len(list(project.glob("results/tiny/runs/*.json"))) == 2
    assert list(project.rglob("*.partial")) == list(project.rglob("*.safetensors")) == []
    sound = Experiment(profile="tiny", results="sound").run(**changes)
    assert all(result.record[key] == sound.record[key] for key in ("parent", "test_predictions"))


@pytest.mark.parametrize("fault", [fill, block])
def test_checkpoints_that_cannot_be_written_give_one_line(project, monkeypatch, capsys, task, settings, fault):
    cause = fault(project, monkeypatch)
    with checkpoints.resumable("model", "", 0):
        trained = baseline(task, settings.replace(epochs=3))
    checkpoints.discard("model")
    [line] = [line for line in capsys.readouterr().out.splitlines() if "checkpoint" in line]
    assert cause in line and "training goes on" in line and len(trained.curve) == 3


def test_a_checkpoint_that_cannot_be_removed_costs_no_result(project, monkeypatch):
    unlink = Path.unlink
    monkeypatch.setattr(Path, "unlink", lambda p, **how: deny() if p.suffix == ".safetensors" else unlink(p, **how))
    result = Experiment(profile="tiny").run(labelled=0.05, checkpoint_seconds=0)
    assert len(list(project.glob(f"cache/runs/{result.name}-checkpoint*"))) == 1


def test_a_record_is_written_before_the_weights_can_take_its_room(project, monkeypatch):
    stored = []
    monkeypatch.setattr(cache, "save", lambda name, _: stored.append(Path(f"results/tiny/runs/{name}.json").exists()))
    Experiment(profile="tiny").run(paper="uast", labelled=0.05)
    assert stored == [True]


def test_a_cache_file_that_cannot_be_read_is_rebuilt(project, monkeypatch, capsys):
    cache.save("keys", cache.entry({"keys": torch.zeros(1)}))
    monkeypatch.setattr(cache, "safe_open", deny)
    assert cache.load_or_build("keys", lambda: cache.entry({"keys": torch.ones(1)})).tensors["keys"].item() == 1
    assert "keys.safetensors cannot be read" in capsys.readouterr().out


def test_discarding_takes_a_name_literally(project):
    for name in ("model[1]", "model1"):
        cache.save(f"{name}-checkpoint", cache.entry({"weight": torch.zeros(1)}))
    checkpoints.discard("model[1]")
    assert [path.stem for path in project.glob("cache/runs/*")] == ["model1-checkpoint"]


@pytest.mark.parametrize("fault", [fill, block])
def test_the_example_models_timelines_are_stored_without_its_weights(project, monkeypatch, capsys, fault):
    cause = fault(project, monkeypatch)
    shutil.copytree(ROOT / "tests/format_1/model", project / "news")  # so that nothing is downloaded
    study = Experiment(profile="tiny").timelines("Ada packed before she left.")["scores"]
    assert (project / f"results/tiny/studies/{study['study']}.json").exists()
    [line] = [line for line in capsys.readouterr().out.splitlines() if "cannot take the model" in line]
    assert cause in line
