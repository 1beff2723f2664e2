"""`etre check`: its trials can fail, and its count of the work is that of real runs."""

import re
from dataclasses import replace

import pytest
import torch
from conftest import make_tokenizer, real

from etre_core.cli import main
from etre_core.data import load_corpus
from etre_core.encoders.packing import Packing
from etre_core.errors import RunError
from etre_core.experiments import Experiment, execution
from etre_core.experiments.check import command, trials
from etre_core.experiments.check import work as counting_work
from etre_core.experiments.check.rates import Rates, steps_a_second
from etre_core.experiments.check.work import PUBLIC_SIZES, Work, count, work_of
from etre_core.experiments.runs import Run
from etre_core.methods.registry import METHODS
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.support.checkpoints import TrainingState


@pytest.mark.slow
def test_a_check_tries_every_method_and_estimates_a_profile_without_touching_it(project, monkeypatch, capsys):
    save = command.save_random_encoder
    in_new_process = command.in_new_process

    def with_a_small_encoder(function, *arguments):
        return save(arguments[0], True) if function is save else in_new_process(function, *arguments)

    monkeypatch.setattr(command, "in_new_process", with_a_small_encoder)
    assert main(["check", "params/tiny.yml", "--only", "02", "12"]) == 0
    report = capsys.readouterr().out
    assert set(re.findall(r"(?m)^  ok +(\S+)", report)) >= METHODS.keys() - {"own"} | {"logits", "checkpoint"}
    assert "of the 2 runs to train" in report and re.search(r"Estimate: about \d+ minutes", report)
    assert "own kernels: 12_your_method" in report
    assert not (project / "results").exists() and not list(project.glob("cache/runs/*"))


def lose_the_moments(monkeypatch):
    restore = TrainingState.restore
    monkeypatch.setattr(TrainingState, "restore", lambda state: (restore(state), state.optimizer.state.clear()))


def lose_the_checkpoint(monkeypatch):
    monkeypatch.setattr(TrainingState, "save", lambda _: None)


def lose_the_seed(monkeypatch):
    monkeypatch.setattr(torch, "manual_seed", lambda _: None)


def round_coarsely(monkeypatch):
    pack = Packing.pack
    monkeypatch.setattr(Packing, "pack", lambda packing, padded: pack(packing, padded).bfloat16().float())


def save_other_weights(monkeypatch):
    save = trials.save_model

    def save_and_change(predictor, folder):
        save(predictor, folder)
        predictor.model.head.classifier[-1].bias.data[0] += 1

    monkeypatch.setattr(trials, "save_model", save_and_change)
    monkeypatch.setattr("etre_core.prediction.tagger.STEPS", 2)


@pytest.mark.parametrize(
    ("fault", "name", "cause"),
    [
        (lose_the_moments, "checkpoint", "weights that differ"),
        (lose_the_checkpoint, "checkpoint", "no checkpoint"),
        (lose_the_seed, "repeat", "weights that differ"),
        (round_coarsely, "logits", "differ from the CPU's"),
        (save_other_weights, "saved model", "not close"),
    ],
)
def test_each_trial_finds_its_fault(project, encoder, monkeypatch, fault, name, cause):
    by_name = trials.Trials.by_name
    monkeypatch.setattr(trials.Trials, "by_name", lambda self: {name: by_name(self)[name]})
    fault(monkeypatch)
    [(_, passed, found)] = trials.run_trials(Settings(encoder=encoder, device="cpu", precision="fp32"), project)
    assert not passed and cause in found


def test_a_failed_trial_ends_the_check_with_status_1(monkeypatch, capsys):
    monkeypatch.setattr(command, "start_fork_server", lambda: None)
    monkeypatch.setattr(command, "in_new_process", lambda *_: [("uast", False, "no memory"), ("han", True, "")])
    assert main(["check"]) == 1
    report, errors = capsys.readouterr()
    assert re.search("FAILED +uast +no memory", report) and errors == "etre: these trials failed: uast\n"


def test_options_that_need_a_profile_are_refused_without_one(refused):
    assert "name a params file" in refused("check", "--only", "03")
    assert "not lr" in refused("check", "--set", "lr=0.1")


@pytest.mark.parametrize(
    "changes",
    [
        {"contexts": "pair", "epochs": 2},
        {"method": "uast", "contexts": "exact", "student_epochs": 2},
        {"method": "self-training", "like_batches": True},
        {"method": "control", "rounds": 2, "contexts": "exact"},
        {"method": "mean-teacher"},
        {"method": "encoder-k", "key_epochs": 2},
    ],
    ids=lambda changes: changes.get("method", "baseline"),
)
def test_the_counted_steps_and_tokens_are_those_of_the_real_run(project, settings, monkeypatch, changes):
    settings, trained = settings.replace(labelled=0.3, max_layers=1, **changes), []
    if parent := Run(settings).parent:
        execution.weights_of(parent)
    forward = RelationModel.forward

    def counting(model, batch):
        trained.append(batch.tokens.numel() * torch.is_grad_enabled())
        return forward(model, batch)

    monkeypatch.setattr(RelationModel, "forward", counting)
    record, _ = execution.execute(Run(settings))
    text = " ".join(story.text for story in load_corpus("demo").train)  # its words are shorter than those of news
    monkeypatch.setattr(counting_work, "CHARACTERS_A_TOKEN", len(text) / len(make_tokenizer().encode(text)))
    monkeypatch.setattr(counting_work, "size_of", count)
    work = work_of(settings)
    assert work.steps == pytest.approx(sum(point["steps"] for point in record["curve"]), abs=2)
    assert work.trained == pytest.approx(sum(trained), rel=0.25)


def test_a_runs_seconds_are_its_start_its_steps_and_its_passes():
    rates = Rates(start=5, step={100: 1, 300: 2}, predicted=0.01, passed=0.002, peak_mb=0)
    assert rates.seconds(Work(steps=10, trained=2000, predicted=300, passed=1000)) == pytest.approx(5 + 15 + 3 + 2)


def test_only_a_teachers_first_student_pays_for_its_passes_and_an_absent_encoder_has_a_stand_in(settings):
    first = Run(settings.replace(method="uast", labelled=0.3, encoder="nobody/nothing"))
    second = replace(first, settings=first.settings.replace(selection="hard"))
    works, stood_in = command.work_by_model([first, second], settings)
    [(model, own)] = works.items()
    assert own[0].passed > 0 == own[1].passed and stood_in == ["nobody/nothing"] and settings.encoder in model


@pytest.mark.parametrize(
    ("speeds", "memory_mb", "expected"),
    [
        ({1: 10, 2: 19, 4: 30, 8: 32}, 10**6, (4, 3)),
        ({1: 10, 2: 19, 4: 30, 8: 60}, 10**6, (8, 6)),  # as many as there are cores
        ({1: 10, 2: 19}, 4000, (2, 1.9)),  # and as the memory holds
        ({1: 10}, 10**6, (1, 1)),  # a second job cannot start
    ],
)
def test_the_jobs_are_doubled_while_that_pays(monkeypatch, speeds, memory_mb, expected):
    def timed(_settings, _tokens, jobs):
        if jobs not in speeds and len(speeds) == 1:
            raise RunError("the GPU is busy")
        return speeds[jobs]

    monkeypatch.setattr(command, "steps_a_second", timed)
    monkeypatch.setattr(command, "memory_mb", lambda _: memory_mb)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    assert command._choose_jobs(Settings(device="cpu"), 64, peak_mb=1000) == expected


@pytest.mark.slow
def test_jobs_are_timed_together_and_a_failing_one_ends_them(settings):
    assert steps_a_second(settings, 64, jobs=2) > 0
    with pytest.raises(ValueError, match="cannot load the encoder"):
        steps_a_second(settings.replace(encoder="nobody/nothing"), 64, jobs=2)


def test_the_paper_profile_is_counted_without_its_corpora(project, monkeypatch):
    monkeypatch.delenv("ETRE_MIRROR", raising=False)
    monkeypatch.setattr("etre_core.experiments.check.work.load_corpus", None)
    runs = [run for block in Experiment(profile="paper").tables.planned(["uast_[13]"]) for run in block.runs]
    assert all(work_of(run.settings).predicted > 0 for run in runs) and len(runs) > 100


@real
@pytest.mark.parametrize("name", PUBLIC_SIZES)
def test_the_stated_sizes_are_the_corporas(name):
    corpus, _, split = name.partition("/")
    assert count(corpus, split or "tempacl") == PUBLIC_SIZES[name]
