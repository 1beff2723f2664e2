"""What etre does with the answers that torch and the driver give on a GPU box. Those answers are mocked."""

import os
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from etre_core.cli import main
from etre_core.errors import InputError
from etre_core.experiments import execution
from etre_core.experiments.batch import jobs, runner, slurm
from etre_core.support import devices
from etre_core.support.devices import choose_device, choose_precision, configure, gpu_fault, repeatable

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
V100, T4, A100 = ("Tesla V100", (7, 0)), ("Tesla T4", (7, 5)), ("A100", (8, 0))


@pytest.fixture(autouse=True)
def forgetful(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    for cached in (devices.ask_driver, devices._warn_once):
        cached.cache_clear()
    yield
    devices.ask_driver.cache_clear()


@pytest.fixture
def box(monkeypatch):
    """Gives torch these GPUs. Returns the list of the GPUs that are taken from then on."""

    def with_gpus(*gpus, built_for=CUDA_13):
        def gpu(device):
            return gpus[getattr(device, "index", device) or 0]

        taken = []
        answers = {"is_available": lambda: True, "device_count": lambda: len(gpus), "get_arch_list": lambda: built_for}
        answers |= {"get_device_name": lambda device: gpu(device)[0], "set_device": taken.append}
        answers |= {"get_device_capability": lambda device: gpu(device)[1]}
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)
        return taken

    return with_gpus


@pytest.fixture
def old_driver(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (script := tmp_path / "bin/nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA A100-SXM4-40GB, 535.104.05'\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
    monkeypatch.setattr(torch.version, "cuda", "13.0")


def test_with_an_old_driver_auto_warns_once_and_cuda_is_refused(old_driver, capsys):
    assert choose_device("auto") == choose_device("auto") == torch.device("cpu")
    [warning] = capsys.readouterr().err.splitlines()
    assert "built for CUDA 13.0, and cannot start the NVIDIA A100-SXM4-40GB with driver 535.104.05" in warning
    with pytest.raises(InputError, match="driver 535"):
        choose_device("cuda")


def test_a_build_without_cuda_is_named_and_a_hidden_gpu_is_no_fault(old_driver, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "built without CUDA" in gpu_fault()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu_fault() is None


@pytest.mark.parametrize(
    ("answer", "is_fault"), [("Driver/library version mismatch", True), ("No devices were found", False)]
)
def test_a_driver_that_was_upgraded_is_a_fault_and_one_without_a_gpu_is_none(old_driver, tmp_path, answer, is_fault):
    (tmp_path / "bin/nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'\nexit 6\n")
    assert ("reboot" in str(gpu_fault())) == is_fault == (gpu_fault() is not None)


def test_a_real_profile_does_not_train_on_the_cpu_beside_a_gpu_unless_asked(project, old_driver, refused, monkeypatch):
    monkeypatch.setattr(runner, "check_runs", lambda *_, **__: (_ for _ in ()).throw(InputError("the next step")))
    for command, notebook in (("run", "02"), ("run", "12"), ("check", "02")):  # 12 trains in its own kernel
        line = refused(command, "params/paper.yml", "--only", notebook)
        assert "driver 535" in line and "--set device=cpu" in line
    assert "the next step" in refused("run", "params/paper.yml", "--only", "02", "--set", "device=cpu")


@pytest.mark.parametrize(
    ("capability", "built_for", "usable"),
    [
        ((7, 0), CUDA_13, False),
        ((7, 0), ["sm_50", "sm_60", "sm_70", "sm_90"], True),
        ((8, 9), CUDA_13, True),
        ((13, 0), CUDA_13, True),
        ((12, 0), ["sm_80", "sm_90", "sm_90a"], False),
    ],
)
def test_a_gpu_needs_kernels_of_its_generation(box, capability, built_for, usable):
    box(("GPU", capability), built_for=built_for)
    assert choose_device("auto").type == ("cuda" if usable else "cpu")


def test_on_a_v100_the_error_names_the_gpu_and_not_the_encoder(box, settings):
    box(V100)
    with pytest.raises(InputError, match=r"^device: .* no kernels for the Tesla V100 \(sm_70\)"):
        execution.RelationModel(settings.replace(device="cuda"), ["BEFORE", "AFTER"])


def test_bf16_is_asked_of_the_chosen_gpu(box):
    box(T4, A100)
    assert [choose_precision("auto", torch.device("cuda", index)) for index in (0, 1)] == ["fp32", "bf16"]


def test_fp32_on_cuda_is_not_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    configure(torch.device("cuda"))
    assert not torch.backends.cudnn.allow_tf32 and os.environ["CUBLAS_WORKSPACE_CONFIG"] == ":16:8"


@pytest.mark.parametrize(
    ("device", "wanted", "on"), [("cuda", True, True), ("cuda", False, False), ("cpu", True, False)]
)
def test_training_on_cuda_is_deterministic_unless_that_is_turned_off(device, wanted, on):
    with repeatable(torch.device(device), wanted):
        assert torch.are_deterministic_algorithms_enabled() == on
        assert not torch.is_deterministic_algorithms_warn_only_enabled()
    assert not torch.are_deterministic_algorithms_enabled()


def test_an_operator_without_a_deterministic_form_names_the_setting():
    with (
        pytest.raises(InputError, match="deterministic: set it to false.*put_"),
        repeatable(torch.device("cuda"), True),
    ):
        torch.zeros(2).put_(torch.tensor([0]), torch.ones(1))
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize(("device", "expected"), [("auto", [0, 1, 0, 1]), ("cuda:1", [1, 1, 1, 1]), ("cpu", [])])
def test_jobs_go_round_the_gpus_that_they_may_use(box, device, expected):
    taken = box(A100, A100)
    for slot in range(4):
        jobs.take_slot(device, slot, torch.get_num_threads())
    assert taken == expected


@pytest.mark.parametrize("count", ["1", "2"])
def test_the_command_itself_puts_nothing_on_a_gpu(project, box, monkeypatch, count):
    """This torch has no real CUDA, so the command would fail if it built a model there."""
    taken, started = box(A100, A100), []

    def start_process(block, store, slot, slots):
        started.append(block.name)
        return jobs.train_here(jobs.Block("nothing", []), store, slot)

    monkeypatch.setattr(runner, "start_process", start_process)
    monkeypatch.setattr(runner, "render_all", lambda *_: None)
    assert main(["run", "params/tiny.yml", "--only", "02", "--jobs", count, "--set", "device=cuda"]) == 0
    assert len(set(started)) == 2 and taken == []


@pytest.mark.parametrize(
    ("asked", "device", "fails"),
    [
        ({"slurm_gpus": 1}, "auto", True),
        ({"slurm_gpus": 0, "slurm_options": "--gres=gpu:a100:1"}, "auto", True),
        ({"slurm_gpus": 0}, "auto", False),
        ({"slurm_gpus": 1}, "cpu", False),
    ],
)
def test_a_slurm_job_that_asked_for_a_gpu_fails_without_one(monkeypatch, asked, device, fails):
    def submit(function, *arguments):
        outcome = function(*arguments)
        return Mock(**{"exception.return_value": None, "result.return_value": outcome})

    monkeypatch.setattr(slurm, "_executor", lambda *_: Mock(submit=submit))
    with pytest.raises(InputError, match="torch sees 0 CUDA devices") if fails else nullcontext():
        assert slurm.Cluster(slurm.Slurm(**asked), Path("results"), device).submit(lambda: "done").result() == "done"
