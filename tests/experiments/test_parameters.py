"""Profiles, overrides, trials, and the mistakes that are refused before any training."""

import json

import pytest
from conftest import ROOT

from etre_core.cli import main
from etre_core.data import CORPORA
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.experiments.reports.output import save_table
from etre_core.support.files import digest


def test_a_narrower_scope_wins_within_a_file_and_an_override_wins_over_all(project):
    def hidden(**parameters):
        experiment = Experiment(profile="paper", **parameters)
        runs = [("uast", "tbdense"), ("uast", "matres"), ("tempacl", "matres")]
        return [experiment.settings(method=method, corpus=corpus, labelled=0.3).hidden for method, corpus in runs]

    assert hidden() == [60, 40, 36]
    assert hidden(settings={"hidden": 5}) == [5, 5, 5]
    assert hidden(settings={"matres": {"hidden": 5}}) == [60, 5, 5]


def test_only_a_real_departure_is_a_trial(project):
    profile = Experiment(profile="cpu")
    same = Experiment(
        profile="cpu", device="cpu", seeds="1,2,3", train=False, settings={"cells": "uast_1", "tau": "1e-1"}
    )
    assert profile.folder == same.folder == project / "results/cpu"
    trials = {
        Experiment(profile="cpu", **change).folder
        for change in ({"epochs": 9}, {"seeds": [1, 7]}, {"corpus": "matres"})
    }
    assert len(trials) == 3 and {folder.parent for folder in trials} == {profile.folder / "trials"}


def test_a_trial_keeps_its_folder_when_a_corpus_or_a_setting_is_added(project, monkeypatch):
    before = Experiment(profile="cpu", epochs=9).folder
    assert before.name == digest({"uast.epochs": 9, "tempacl.epochs": 9})[:8]
    monkeypatch.setitem(CORPORA, "added", CORPORA["matres"])
    assert Experiment(profile="cpu", epochs=9).folder == before


def test_a_bilstm_head_needs_the_paper_whose_settings_it_takes(project):
    experiment, run = Experiment(profile="cpu"), {"corpus": "matres", "head": "bilstm"}
    alone, named = (experiment.settings(paper=paper, **run) for paper in ("tempacl", "uast"))
    assert alone == experiment.settings(corpus="matres").replace(head="bilstm")
    assert named == experiment.settings(corpus="matres", paper="uast") != alone
    with pytest.raises(InputError, match='add paper="uast"'):
        experiment.settings(**run)


def test_a_notebooks_own_setting_is_in_the_plan_and_a_slip_in_its_name_is_noticed(project, capsys):
    assert Experiment(profile="tiny", settings={"beyond_repeats": 5}).plan["beyond_repeats"] == 5
    assert capsys.readouterr().err == ""
    Experiment(profile="tiny", settings={"large_settings": {"lr": 1e-5}})
    assert "no notebook reads the setting 'large_settings'" in capsys.readouterr().err


def in_jupyter(*cells):
    namespace = {"In": ["", *cells]}
    exec("\n".join(cells), namespace)
    return Experiment.from_notebook(namespace)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("trian = False", "'train'"),
        ("epoch = 1", "'epochs'"),
        ("seed = 2", "'seeds'"),
        ("batchsize = 8", "settings = {'batch_size': ...}"),
        ("settings = {'pool_size': [0.3]}", "'pool_sizes'"),
    ],
)
def test_a_near_miss_in_the_parameters_cell_is_refused_in_one_line(project, line, advice):
    with pytest.raises(InputError) as caught:
        in_jupyter(f"profile = 'tiny'\n{line}", "import json")
    [shown] = caught.value._render_traceback_()
    assert shown.endswith(f"did you mean {advice}?")


def test_any_other_name_there_gets_a_warning_and_a_later_cells_names_get_none(project, capsys):
    in_jupyter("profile = 'tiny'\nlr = 1\nbanana = 2", "result = len('a')")
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith("write settings = {'lr': ...}") and "'banana', which the experiment ignores" in second


@pytest.mark.parametrize("call", ["train", "grid", "table"])
def test_a_near_miss_of_a_table_is_refused(project, call):
    with pytest.raises(InputError, match="did you mean 'uast_1'"):
        getattr(Experiment(profile="tiny"), call)("uast1")


def test_a_pattern_that_is_like_no_cell_gets_a_warning(project, capsys):
    Experiment(profile="tiny").train("banana")
    assert "'banana' matches no cell" in capsys.readouterr().err


def test_quick_names_its_runs_as_cpu_does_without_its_layouts(project):
    experiments = (Experiment(profile=name, settings={"layouts": []}) for name in ("quick", "cpu"))
    quick, cpu = (set(own.grid("uast_1/tbdense", "tempacl_3/tbdense")["run"]) for own in experiments)
    assert quick < cpu


@pytest.mark.parametrize("profile", ["demo", "quick", "cpu", "paper"])
@pytest.mark.slow
def test_a_dry_run_needs_no_corpus_and_writes_nothing(project, monkeypatch, capsys, profile):
    monkeypatch.setenv("ETRE_MIRROR", str(project / "nowhere"))
    assert main(["run", f"params/{profile}.yml", "--dry-run"]) == 0
    *lines, total = capsys.readouterr().out.splitlines()
    blocks = sum("a block of" in line for line in lines)
    assert total == f"0 done, {len(lines) - blocks} to do" + f"; blocks to do: {blocks}" * bool(blocks)
    assert len(lines) - blocks >= 7
    assert not (project / "results").exists() and not (project / "cache").exists()


def test_beta_is_chosen_on_dev_and_passed_to_the_ablations(project):
    experiment = Experiment(profile="tiny")
    runs = experiment.grid("tempacl_beta").set_index("column")["run"]
    (folder := project / "results/tiny/runs").mkdir(parents=True)
    before = experiment.grid("tempacl_4/*/Skip")["run"][0]
    record = json.loads(min(ROOT.glob("results/cpu/runs/*-tempacl-*.json")).read_text())
    for beta, dev, test in (("0.005", 50, 90), ("0.01", 60, 10)):
        record["scores"]["dev"]["f1"], record["scores"]["test"]["f1"] = dev, test
        (folder / f"{runs[beta]}.json").write_text(json.dumps(record | {"run": runs[beta]}))
    assert set(experiment.grid("tempacl_3/*/TempACL", "tempacl_4/*/Last four", "tempacl_5/*/LACL")["run"]) == {
        runs["0.01"]
    }
    assert experiment.grid("tempacl_4/*/Skip")["run"][0] != before


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["epocs=2"], "--set: unknown setting 'epocs'; did you mean 'epochs'?"),
        (["uast.lr=-1"], "--set, under uast: lr: Input should be greater than 0"),
        (["plato_settings.lr=1"], "did you mean 'plateau_settings'?"),
        (["plateau_settings.lrr=1"], "under plateau_settings: unknown setting 'lrr'"),
        (["plateau_settings=3"], "should be a dictionary"),
        (["beyond_repeats=0"], "beyond_repeats"),
        (["epochs=0"], "--set: epochs"),
        (["epochs=yes"], "should be a number"),
        (["lr=.nan"], "lr"),
        (["epochs"], "expected key=value"),
        (["seeds=[1"], "broken YAML"),
        (["seeds=[1,1]"], "listed twice"),
        (["seed=3"], "use `seeds`"),
        (["corpus=timebank"], "corpus"),
        (["corpus=[demo,matres]"], "synthetic and real"),
        (["profile=fast"], "no params/fast.yml"),
        (["cells=uast_9"], "matches no cell"),
        (["device=cuda:99"], "cuda:99"),
        (["encoder=nobody/nothing"], "cannot load the encoder 'nobody/nothing'"),
        (["frozen_layers=4"], "frozen_layers"),
        (["labelled=0.6"], "add up to more than 1"),
        (["unlabelled=0.00001"], "pool of demo empty"),
        (["passes=1"], "passes"),
        (["tau=0"], "tau"),
        (["layers=[4]"], "no layer 4"),
        (["frozen_layers=1"], "layer 1 is frozen"),
        (["templates={BEFORE: '{e1} then {e2}'}"], "AFTER has no template"),
        (["templates={BEFORE: 'first {e1}'}"], "BEFORE must name both events"),
        (["back_translation=[[no/there, no/back]]"], "translation model 'no/there'"),
    ],
)
def test_a_bad_setting_is_refused_before_any_training(project, refused, assignments, cause):
    assert cause in refused("run", "params/tiny.yml", "--set", *assignments)
    assert not (project / "results").exists()


def test_an_encoder_without_dropout_is_refused_before_its_teacher_trains(project, refused, encoder_without_dropout):
    assert "all the same" in refused(
        "run", "params/tiny.yml", "--set", f"encoder={encoder_without_dropout}", "dropout=0"
    )
    assert not (project / "results").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("profile: tiny\nsettings: [\n  a: 1", "mine.yml, line 3: broken YAML"),
        ("profile: tiny\nepochs: 1\nepochs: 2", "mine.yml, line 3: broken YAML: the key 'epochs' is repeated"),
        ("profile: tiny\nlr: 1", "mine.yml: unknown parameter 'lr'"),
        ("profile: tiny\nsettings: {uast: 3}", "mine.yml: uast must hold settings"),
        ("profile: tiny\nsettings: {uast: {seeds: 3}}", "cannot be set for one paper"),
        ("profile: tiny\nnotebooks: [42]", "unknown notebook '42'"),
        ("", "mine.yml: expected lines"),
    ],
)
def test_a_bad_params_file_is_refused_with_its_place(project, refused, text, cause):
    (project / "mine.yml").write_text(text)
    assert cause in refused("run", "mine.yml")


def test_a_missing_file_notebook_or_corpus_is_refused(project, refused, monkeypatch):
    from etre_core.data.corpora.catalog import _built_in

    assert "absent.yml: No such file" in refused("run", "absent.yml")
    assert "unknown notebook '3x'" in refused("run", "params/tiny.yml", "--only", "3x")
    _built_in.cache_clear()
    monkeypatch.setenv("ETRE_MIRROR", str(project / "nowhere"))
    assert "cannot fetch" in refused("run", "params/tiny.yml", "--set", "corpus=tbdense")


def test_a_users_text_stays_text_in_markdown_and_latex(tmp_path):
    import pandas as pd

    frame = pd.DataFrame({"a_b": ["<b>50% | $x$ & \\y"]})
    markdown = save_table(frame, frame, "T", "my_encoder *#1*", tmp_path / "t")
    assert r"&lt;b>50% \| \$x\$ &amp; \\y" in markdown and r"my_encoder \*#1\*" in markdown
    latex = (tmp_path / "t.tex").read_text()
    assert all(part in latex for part in (r"a\_b", r"50\%", r"\$x\$ \&", r"\textbackslash{}y", r"my\_encoder *\#1*"))
    assert pd.read_csv(tmp_path / "t.csv").equals(frame)
