"""Run names, records and the cache."""

import json
import shutil
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd
import pytest
import torch
from conftest import ROOT

from etre_core.data import load_corpus, pairs_of
from etre_core.errors import InputError
from etre_core.experiments import Experiment, execution
from etre_core.experiments.runs import Run
from etre_core.inference import predict
from etre_core.methods.baseline import baseline
from etre_core.settings import GROUPS, Data, Hardware, Settings

pytestmark = pytest.mark.slow


def name(**settings):
    return Run(Settings(**settings)).name


def test_known_run_names_are_pinned():
    found = [name(), name(corpus="matres", method="tempacl"), name(corpus="demo", method="uast", labelled=0.3)]
    assert found == ["tbdense-baseline-7c6cbc862c3e", "matres-tempacl-485d97f6bfe3", "demo-uast-1a461d966c3f"]


def test_the_defaults_are_pinned_because_names_leave_them_out():
    released = json.loads((ROOT / "tests/released_defaults.json").read_text())
    assert Settings().model_dump(mode="json", include=set(released)) == released


def test_every_setting_belongs_to_a_group():
    groups = {group for groups in GROUPS.values() for group in groups} | {Data, Hardware}
    assert {key for group in groups for key in group.model_fields} == set(Settings.model_fields) - {"method"}


def test_a_name_follows_what_affects_the_run_and_nothing_else():
    assert name() == name(device="cpu", precision="bf16", beta=0.1, passes=3, matres_split="timebank", lr="3e-5")
    changed = [
        name(),
        name(seed=2),
        name(lr=1e-5),
        name(corpus="matres"),
        name(corpus="matres", matres_split="timebank"),
    ]
    assert len(set(changed)) == len(changed)


def test_students_share_a_teacher_and_seeds_can_share_a_k():
    students = [Run(Settings(method=method, labelled=0.3, passes=5)) for method in ("uast", "han", "control")]
    assert {run.parent.name for run in students} == {name(labelled=0.3)}
    for key_seed, count in ((1, 1), (None, 2)):
        runs = [
            Run(Settings(method="tempacl", seed=seed, key_seed=key_seed, epochs=seed, beta=seed)) for seed in (1, 2)
        ]
        assert len({run.parent.name for run in runs}) == count


def test_an_encoder_folder_enters_by_its_files(encoder, tmp_path):
    moved = shutil.copytree(encoder, tmp_path / "moved")
    assert name(encoder=str(moved)) == name(encoder=encoder)
    (moved / "config.json").write_text("{}")
    assert name(encoder=str(moved)) != name(encoder=encoder)


@pytest.fixture
def experiment(project):
    return Experiment(profile="tiny")


def test_a_figures_title_counts_the_seeds_of_each_system(experiment):
    results = [experiment.run(seed=1), experiment.run(seed=2), experiment.run(seed=3), experiment.run(paper="uast")]
    del results[0].record["settings"]["reuse_frozen"]  # as in a record older than that setting
    experiment.save_figure("curves", figure := plt.figure(), "Curves", [*results, results[1]])
    assert figure.get_suptitle().endswith(", 1 or 3 seeds")


def test_a_figures_title_tells_apart_own_methods_that_share_their_settings(experiment):
    results = [experiment.run(fit=baseline, name=name, version=1) for name in ("one", "another")]
    experiment.save_figure("curves", figure := plt.figure(), "Curves", results)
    assert figure.get_suptitle().endswith(", 1 seed")


def test_a_record_agrees_with_its_predictions_its_model_and_the_index(experiment):
    result = experiment.run(paper="uast")
    pairs, model = result.predictions(), result.model()
    assert result.f1() == pytest.approx(100 * (pairs["gold"] == pairs["predicted"]).mean())
    assert result.f1("dev") == result.curve["dev_f1"].max()
    assert result.confusion().loc["BEFORE", "VAGUE"] == len(pairs.query("gold == 'BEFORE' and predicted == 'VAGUE'"))
    again = predict(model, pairs_of(load_corpus("demo").test)).argmax(dim=1)
    assert [model.labels[label] for label in again] == list(pairs["predicted"])
    [line] = pd.read_csv("results/tiny/runs.csv").itertuples()
    assert (line.run, line.labelled, line.unlabelled, line.test_f1) == (
        result.name,
        1,
        0,
        pytest.approx(result.f1(), abs=1e-3),
    )


def test_a_teacher_and_its_passes_are_computed_once(experiment, capsys):
    for changes in ({}, {"selection": "hard"}, {"unlabelled": 0.3}, {"method": "control"}, {}):
        experiment.run(**{"method": "uast", "labelled": 0.3} | changes)
    log = capsys.readouterr().out
    assert (log.count("demo-baseline"), log.count("passes with dropout"), log.count("round 1")) == (1, 1, 4)


def test_a_lost_teacher_is_rebuilt_and_its_record_stays(experiment, project, capsys):
    first = experiment.run(method="control", labelled=0.3)
    record = project / f"results/tiny/runs/{first.record['parent']['run']}.json"
    stored = record.read_text()
    shutil.rmtree(project / "cache")
    second = experiment.run(method="han", labelled=0.3)
    assert "trained again" in capsys.readouterr().out
    assert second.record["parent"] == first.record["parent"] and record.read_text() == stored


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-100], lambda data: data[:-100] + bytes(100)], ids=["cut", "changed"]
)
def test_a_damaged_key_cache_is_rebuilt_with_a_message(experiment, project, capsys, damage):
    first = experiment.run(method="tempacl", labelled=0.1)
    [keys] = project.glob("cache/runs/*encoder-k*.safetensors")
    keys.write_bytes(damage(keys.read_bytes()))
    second = experiment.run(method="tempacl", labelled=0.1, layers="skip")
    assert "is damaged, and is being rebuilt" in capsys.readouterr().out
    assert second.record["parent"] == first.record["parent"]


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format": 1, "ru', "not a whole run record"), ('{"format": 99}', "format 99")]
)
def test_a_cut_or_newer_record_is_refused_and_left_alone(experiment, project, text, cause):
    path = project / f"results/tiny/runs/{Run(experiment.settings()).name}.json"
    path.parent.mkdir(parents=True)
    path.write_text(text)
    with pytest.raises(InputError, match=f"{path.name}.*{cause}"):
        experiment.run()
    assert path.read_text() == text


def test_a_sampler_of_ones_own_is_stored_only_under_a_name_and_version(experiment, project):
    def lowest(pool, size, _generator):
        return pool.bald.argsort()[:size]

    def stored():
        return len(list(project.glob("results/tiny/runs/*uast*")))

    unnamed = experiment.run(labelled=0.3, select=lowest)
    assert stored() == 0
    named = [experiment.run(labelled=0.3, select=lowest, name="lowest", version=version) for version in (1, 2)]
    library = experiment.run(method="uast", labelled=0.3)
    assert stored() == 3
    assert unnamed.curve["loss"][0] == named[0].curve["loss"][0] != library.curve["loss"][0]


@pytest.mark.parametrize("method", ["uast", "tempacl"])
def test_scrambling_hidden_and_test_labels_changes_no_weight_and_no_prediction(project, monkeypatch, method):
    def outcome(folder):
        monkeypatch.setenv("ETRE_CACHE", str(project / folder))
        result = Experiment(profile="tiny", results=folder).run(method=method, labelled=0.2)
        return result.record, result.model().state_dict()

    def scramble(document, keep=()):
        links = [
            link
            if (document.id, link.source, link.target) in keep
            else link.model_copy(update={"label": labels[n % 6]})
            for n, link in enumerate(document.relations)
        ]
        return document.model_copy(update={"relations": tuple(links)})

    corpus, task = execution.load_task(Settings(corpus="demo", labelled=0.2))
    labels, known = corpus.labels, {(pair.document.id, pair.source.id, pair.target.id) for pair in task.train}
    honest, weights = outcome("honest")
    scrambled = replace(
        corpus, train=[scramble(d, known) for d in corpus.train], test=[scramble(d) for d in corpus.test]
    )
    monkeypatch.setattr(execution, "corpus_for", lambda *_: scrambled)
    other, other_weights = outcome("scrambled")
    assert other["test_predictions"] == honest["test_predictions"]
    assert all(torch.equal(weight, other_weights[key]) for key, weight in weights.items())
    assert other["scores"]["test"] != honest["scores"]["test"] and other["details"] != honest["details"]
