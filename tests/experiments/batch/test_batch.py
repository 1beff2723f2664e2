"""Parallel jobs, SLURM's local stand-in, and faults."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest
import torch
from conftest import ROOT

from etre_core import training
from etre_core.cli import main
from etre_core.experiments import Experiment, execution

pytestmark = pytest.mark.slow

COMMAND = "from etre_core import cli; raise SystemExit(cli.main())"
STUDENTS = ["run", "params/tiny.yml", "--only", "03", "--set", "cells=uast_1/*/UAST"]


def shorten(project, code="pass"):
    """These tests are about the runs, so the notebooks need do nothing."""
    for path in project.glob("notebooks/*.ipynb"):
        notebook = nbformat.read(ROOT / "notebooks" / path.name, 4)
        tables = [cell for cell in notebook.cells if "tables" in cell.metadata.get("tags", ())]
        # Its text stays, since a setting that no notebook names gets a warning.
        text = nbformat.v4.new_raw_cell("\n".join(cell.source for cell in notebook.cells))
        notebook.cells[2:] = [*tables, nbformat.v4.new_code_cell(code), text]
        nbformat.write(notebook, path)


@pytest.fixture(autouse=True)
def short_notebooks(project):
    shorten(project)


def outcomes(folder):
    records = [json.loads(path.read_text()) for path in Path(folder).glob("runs/*.json")]
    return {r["run"]: (r["test_predictions"], [point["loss"] for point in r["curve"]]) for r in records}


def start(*arguments):
    # A test suite started in the background would pass on that Ctrl-C is ignored.
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    command = [sys.executable, "-c", interruptible + COMMAND, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def read_until(process, text):
    assert any(text in line for line in process.stdout), process.stderr.read()


def assert_ended(processes):
    def alive():
        return {p.pid for p in psutil.process_iter(["status"]) if p in processes and p.info["status"] != "zombie"}

    deadline = time.monotonic() + 30
    while alive() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not alive()


@pytest.mark.parametrize("flags", [["--jobs", "2"], ["--slurm", "--set", "slurm_local=true", "slurm_gpus=0"]])
def test_jobs_train_teachers_first_and_give_the_results_of_one_process(project, monkeypatch, flags):
    assert main([*STUDENTS, *flags]) == 0
    monkeypatch.setenv("ETRE_CACHE", str(project / "other-cache"))
    assert main([*STUDENTS, "--results", "plain"]) == 0
    assert outcomes("results/tiny") == outcomes("plain") and len(outcomes("plain")) == 2
    assert (project / "results/tiny/notebooks/03_uast.ipynb").exists()


ON_NODE = "import os, pathlib; pathlib.Path('job').write_text(os.environ['SUBMITIT_LOCAL_JOB_ID'])"


def test_with_slurm_the_notebooks_run_on_a_node_and_a_failure_there_is_one_line(project, capsys):
    arguments = ["run", "params/tiny.yml", "--only", "12", "--slurm", "--set", "slurm_local=true", "slurm_gpus=0"]
    shorten(project, f"{ON_NODE}; 1 / 0")
    assert main(arguments) == 1
    log, errors = capsys.readouterr()
    assert f"job {(project / 'job').read_text()}, logging to" in log
    assert errors.startswith("etre: 12_your_method.ipynb, cell") and errors.count("\n") == 1


def test_two_commands_that_share_a_store_train_each_run_once():
    processes = [start(*STUDENTS) for _ in range(2)]
    logs = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert logs.count("epoch 1 of 1") == len(outcomes("results/tiny")) == 2


def test_a_dry_run_estimates_the_time_left_from_like_runs(project, capsys):
    path = project / f"results/tiny/runs/{Experiment(profile='tiny').run().name}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"seconds": 600}))
    assert main(["run", "params/tiny.yml", "--only", "02", "--set", "seeds=1,2", "--dry-run"]) == 0
    assert "1 done, 3 to do: about 30 minutes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "epochs_before"),
    [
        ({"method": "baseline", "epochs": 3}, 2),
        ({"method": "uast", "student_epochs": 2}, 1),
        ({"method": "control", "student_epochs": 2, "rounds": 2}, 3),
        ({"method": "mean-teacher", "student_epochs": 2}, 1),
        ({"method": "han", "student_epochs": 2}, 1),
        ({"method": "tempacl", "epochs": 2, "queue": 500}, 1),
        ({"method": "encoder-k", "key_epochs": 2}, 1),
        ({"method": "cert", "cert_epochs": 2}, 1),
    ],
    ids=lambda value: value["method"] if isinstance(value, dict) else "",
)
def test_each_method_carries_on_to_the_undisturbed_result(project, monkeypatch, capsys, changes, epochs_before):
    changes, epochs = changes | {"labelled": 0.05, "unlabelled": 0.05, "batch_size": 32, "checkpoint_seconds": 0}, []
    undisturbed = Experiment(profile="tiny").run(**changes)
    (project / f"results/tiny/runs/{undisturbed.name}.json").unlink()

    def interrupt(line):
        epochs.append(line)
        if len(epochs) == epochs_before:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "say", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Experiment(profile="tiny").run(**changes)
    resumed = Experiment(profile="tiny").run(**changes)
    assert "carrying on" in capsys.readouterr().out
    assert len(epochs) == len(resumed.curve) + len(resumed.record["details"].get("pretraining", []))
    assert resumed.curve.drop(columns="seconds").equals(undisturbed.curve.drop(columns="seconds"))
    assert resumed.record["test_predictions"] == undisturbed.record["test_predictions"]
    assert list(project.glob("cache/runs/*checkpoint*")) == []


@pytest.mark.parametrize(("cause", "jobs"), [(signal.SIGINT, "1"), (signal.SIGTERM, "2"), (signal.SIGKILL, "2")])
def test_a_signal_in_mid_run_leaves_no_process_and_the_run_carries_on(project, capsys, cause, jobs):
    arguments = ["run", "params/tiny.yml", "--only", "02", "--set", "epochs=8", "cells=baselines/*/Baseline"]
    arguments.append("checkpoint_seconds=0")
    process = start(*arguments, "--jobs", jobs)
    read_until(process, "epoch 1 of 8")
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(cause)
    _, errors = process.communicate()
    assert process.returncode == (-cause if cause == signal.SIGKILL else 128 + cause)
    assert cause == signal.SIGKILL or errors == f"etre: stopped by {cause.name}; the same command carries on\n"
    assert_ended(children)
    assert outcomes("results/tiny") == {}
    assert main(arguments) == 0 and "carrying on" in capsys.readouterr().out
    assert main([*arguments, "--results", "plain"]) == 0
    assert outcomes("results/tiny") == outcomes("plain")


@pytest.mark.parametrize("cause", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_mid_notebook_leaves_no_kernel(project, cause):
    shorten(project, "import pathlib, time; pathlib.Path('started').touch(); time.sleep(120)")
    process = start("run", "params/tiny.yml", "--only", "02", "--no-train")
    while not (project / "started").exists() and process.poll() is None:
        time.sleep(0.1)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(cause)
    assert children and process.wait() in (128 + cause, -signal.SIGKILL)
    assert_ended(children)
    assert not (project / "results/tiny/notebooks/02_baselines.ipynb").exists()


def test_a_job_that_the_system_kills_does_not_stop_the_other():
    process = start("run", "params/tiny.yml", "--only", "02", "--jobs", "2", "--set", "epochs=5")
    read_until(process, "epoch 1 of 5")
    jobs = [job for server in psutil.Process(process.pid).children() for job in server.children()]
    os.kill(jobs[0].pid, signal.SIGKILL)
    _, errors = process.communicate()
    assert process.returncode == 1 and "perhaps for lack of memory" in errors
    assert len(outcomes("results/tiny")) == 1


def run_out_of_memory(monkeypatch):
    monkeypatch.setattr("etre_core.models.pack_padded_sequence", lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))


def turn_nan(monkeypatch):
    monkeypatch.setattr(
        execution.RelationModel,
        "forward",
        lambda model, batch: (
            model.head(model.states(batch)[-1], batch) * (torch.nan if hasattr(model.head, "lstm") else 1)
        ),
    )


@pytest.mark.parametrize(("fault", "cause"), [(run_out_of_memory, "allocate"), (turn_nan, "not finite")])
def test_a_failed_teacher_stops_its_students_alone_and_the_same_command_finishes(project, capsys, fault, cause):
    arguments = [
        "run",
        "params/tiny.yml",
        "--only",
        "03",
        "04",
        "--set",
        "cells=[uast_1/*/Control, tempacl_3/*/Baseline]",
    ]
    with pytest.MonkeyPatch.context() as patch:
        fault(patch)
        assert main(arguments) == 1
    log, errors = capsys.readouterr()
    assert cause in errors and "failed: it needs demo-baseline" in log
    assert [path.name for path in project.glob("results/tiny/notebooks/*")] == ["04_tempacl.ipynb"]
    [finished] = outcomes("results/tiny").items()
    assert not list(project.rglob("*.partial")) and [p.stem for p in project.rglob("*.safetensors")] == [finished[0]]
    assert main(arguments) == 0
    assert len(outcomes("results/tiny")) == 3 and finished in outcomes("results/tiny").items()


def test_impossible_jobs_and_an_absent_cluster_are_refused(refused, monkeypatch):
    assert "--jobs" in refused("run", "params/tiny.yml", "--jobs", "0")
    monkeypatch.setenv("PATH", "")
    assert "no srun" in refused("run", "params/tiny.yml", "--slurm")


@pytest.mark.parametrize(("requeues", "status"), [(1, 0), (0, 1)])
def test_a_job_that_times_out_is_requeued_and_carries_on(project, requeues, status):
    arguments = ["run", "params/tiny.yml", "--only", "02", "--set", "epochs=8", "cells=baselines/*/Baseline"]
    # With a limit under ten minutes, submitit takes its signal for a timeout whenever it comes.
    slurm = ["slurm_local=true", "slurm_gpus=0", "slurm_minutes=9", f"slurm_requeues={requeues}", "--slurm"]
    process = start(*arguments, "checkpoint_seconds=0", *slurm)
    job, log = re.search(r"job (\d+), logging to (.+)", next(x for x in process.stdout if "logging to" in x)).groups()
    while process.poll() is None and not (Path(log).exists() and "epoch 1 of 8" in Path(log).read_text()):
        time.sleep(0.02)
    [task] = psutil.Process(int(job)).children()
    task.send_signal(signal.SIGUSR2)
    _, errors = process.communicate()
    assert process.returncode == status, errors
    if status:
        assert "timed-out too many times" in errors
    else:
        assert "carrying on" in Path(log).read_text() and Path(log).read_text().count("epoch 1 of 8") == 1
        assert main([*arguments, "--results", "plain"]) == 0
        assert outcomes("results/tiny") == outcomes("plain")


@pytest.fixture
def refusing_cluster(project, monkeypatch):
    """An sbatch that keeps a copy of the file that it is given, and refuses it. Returns the copy's path."""
    (project / "bin").mkdir()
    for name in ("srun", "sbatch"):
        (script := project / "bin" / name).write_text(
            '#!/bin/sh\ncp "$1" job.sh\necho "sbatch: error: no such\nsbatch: error: Invalid account" >&2\nexit 1\n'
        )
        script.chmod(0o755)
    monkeypatch.setenv("PATH", str(project / "bin"), prepend=os.pathsep)
    return project / "job.sh"


def test_the_settings_reach_sbatch_and_its_refusal_is_one_line(refused, refusing_cluster):
    options = "slurm_options=--mail-type=END,FAIL --exclusive --begin=16:00 --comment='two words' --cpus-per-task=8"
    assert "Invalid account" in refused(*STUDENTS, "slurm_account=1234", "slurm_qos=long", options, "--slurm")
    asked = re.findall("#SBATCH --(.+)", refusing_cluster.read_text())
    assert {"account=1234", "qos=long", "mail-type=END,FAIL", "exclusive", "begin=16:00"} <= set(asked)
    assert {"comment='two words'", "time=240", "requeue", "signal=USR2@90"} <= set(asked)
    assert [line for line in asked if line.startswith("cpus")] == ["cpus-per-task=8"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [("-C a100", "--name=value"), ("--time=5", "slurm_minutes"), ("--output=x", "follow"), ("--comment='a", "quot")],
)
def test_sbatch_options_that_cannot_work_are_refused(refused, options, cause):
    line = refused(*STUDENTS, f"slurm_options={options}", "--dry-run")
    assert "slurm_options" in line and cause in line


def test_the_cluster_settings_make_no_trial_and_change_no_name():
    settings = {"slurm_account": "lab", "slurm_qos": "long", "slurm_options": "--exclusive", "slurm_requeues": 9}
    plain, cluster = Experiment(profile="tiny"), Experiment(profile="tiny", settings=settings)
    assert cluster.folder == plain.folder and list(cluster.grid("*")["run"]) == list(plain.grid("*")["run"])


@pytest.mark.parametrize("results", ["30%job", "back\\slash"])
def test_job_files_keep_out_of_a_path_that_slurm_would_rewrite(project, refused, refusing_cluster, results):
    refused(*STUDENTS, "--slurm", "--results", results)
    assert f"#SBATCH --output={project}/cache/slurm/%j_0_log.out" in refusing_cluster.read_text()


def test_a_cluster_is_refused_if_slurm_would_rewrite_the_caches_path_too(refused, refusing_cluster, monkeypatch):
    monkeypatch.setenv("ETRE_CACHE", "40%cache")
    assert "ETRE_CACHE" in refused(*STUDENTS, "--slurm", "--results", "30%job")
    assert not refusing_cluster.exists()
