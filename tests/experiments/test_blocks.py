"""Blocks and repeats: what the runs of a block share, and the gaps that are read from them."""

import json
import re
import shutil
from concurrent.futures import Future
from dataclasses import replace

import pandas as pd
import pytest
import torch
from conftest import add_notebook

from etre_core.cli import main
from etre_core.data import load_corpus, pairs_of
from etre_core.data.shares import corpus_for, labelled_pairs, pool_candidates
from etre_core.errors import InputError
from etre_core.experiments import Experiment, blocks, contrast, execution, scored_counts
from etre_core.experiments.batch.jobs import Scheduler, has_one_kind_of_device, train_here
from etre_core.experiments.reports.notes import about_gaps, about_scores
from etre_core.experiments.reports.score_tables import ScoreTable
from etre_core.intervals import Gap, gap, paired_gap
from etre_core.support import cache

pytestmark = pytest.mark.slow

STUDENTS = {
    "title": "Students",
    "paper": "uast",
    "all": {"labelled": 0.1, "unlabelled": 0.1, "choose_on_dev": False, "like_batches": True},
    "rows": {"Teacher": {}, "Control": {"method": "control"}, "UAST": {"method": "uast"}},
    "corpora": {"tbdense": {"repeats": 1}},
    "main": [("UAST", "Teacher")],
    "quotes": {"Teacher": "uast_1/PLM+BiLSTM/30%", "UAST": "uast_1/UAST/30%"},
}
CONTRASTIVE = {
    "title": "Contrastive",
    "paper": "tempacl",
    "all": {"key_seed": 1, "labelled": 1},
    "rows": {"Baseline": {}, "A": {"method": "tempacl"}, "B": {"method": "tempacl", "beta": 0.5}},
    "corpora": {"tbdense": {"repeats": 2}},
}


def declaring(**tables):
    return Experiment.from_notebook({"profile": "tiny", "TABLES": tables})


def trained(design):
    (experiment := declaring(mine=design)).train("mine")
    return experiment, {line.arm: experiment.store.path(line.run) for line in experiment.blocks("mine").itertuples()}


def change(path, how):
    how(record := json.loads(path.read_text()))
    path.write_text(json.dumps(record))


def written(paths):
    return {arm: path.stat().st_mtime_ns for arm, path in paths.items() if path.exists()}


def test_a_table_with_repeats_is_listed_trained_in_jobs_and_shown_from_its_one_cell(project, capsys):
    design = STUDENTS | {"corpora": {"tbdense": {"repeats": 2}}}
    show = 'experiment.save_table("mine", experiment.contrasts().query("design == \'mine\'"), "Mine")'
    add_notebook(project, f"TABLES = { ({'mine': design})!r}", show)
    assert main(["run", "params/tiny.yml", "--only", "20", "--dry-run"]) == 0
    assert "a block of 3 runs: mine/demo/usual/2\n" in capsys.readouterr().out
    assert main(["run", "params/tiny.yml", "--only", "20", "--jobs", "2"]) == 0
    [line] = pd.read_csv(project / "results/tiny/tables/mine.csv").to_dict("records")
    records = [json.loads((project / f"results/tiny/runs/{name}.json").read_text()) for name in line["runs"].split()]
    f1 = pd.Series([r["scores"]["test"]["f1"] for r in records], [r["settings"]["method"] for r in records])
    assert line["gap"] == pytest.approx(f1["uast"].mean() - f1["baseline"].mean(), abs=1e-5)
    assert (line["paper"], line["main"], line["repeats"], line["documents"]) == (4.9, True, 2, 24)
    assert [r["settings"]["split_seed"] for r in records] == [1, 1, 2, 2]


def test_folds_score_every_document_once_and_tuning_documents_can_be_left_out(project):
    arms = {"rows": {"Teacher": {}, "UAST": {"hidden": 4}}, "all": {"labelled": 0.1, "choose_on_dev": False}}
    folded = STUDENTS | arms | {"corpora": {"tbdense": {"repeats": 2, "folds": 2}}}
    experiment = declaring(folded=folded, tune=STUDENTS | arms | {"tuning": True, "main": []})
    experiment.train("folded/*/[01]", "tune")
    assert contrast(experiment.blocks("folded"), "UAST", "Teacher") is None
    assert list(experiment.contrasts().query("design == 'folded'")["verdict"]) == ["not run"]
    experiment.train("folded")
    corpus, runs = load_corpus("demo"), experiment.blocks("folded")
    counts, folds = scored_counts(runs, "UAST")
    pairs = sum(len(document.relations) for part in corpus.splits.values() for document in part)
    assert counts.sum(dim=(1, 2, 3)).tolist() == [pairs, pairs] and folds.count("usual") == len(corpus.test)
    [line] = experiment.contrasts().query("design == 'folded'").to_dict("records")
    rest = contrast(runs, "UAST", "Teacher", without=[document.id for document in corpus.dev])
    assert line["gap_untuned"] == rest.points != line["gap"]
    assert len({result.record["settings"]["split_seed"] for result in runs["result"]}) == 6
    assert set(experiment.blocks("tune")["seed"]) == {101}
    table = experiment.table("folded")
    assert table.gaps[["gap", "paper", "verdict"]].to_numpy().tolist() == [[line["gap"], 4.9, line["verdict"]]]
    assert "on test and the folds" in repr(table) and line["verdict"] in repr(table)


def test_folds_without_dev_hold_training_documents_alone(settings):
    held_out, whole = corpus_for(settings.replace(folds=5, fold_dev=False)), load_corpus("demo")
    assert sorted(d.id for d in (*held_out.train, *held_out.dev)) == sorted(d.id for d in whole.train)


@pytest.mark.parametrize("seed", range(5))
def test_a_share_of_uneven_documents_can_count_pairs(settings, seed):
    whole = load_corpus("demo")
    cut = [d if n < 6 else d.model_copy(update={"relations": d.relations[:1]}) for n, d in enumerate(whole.train[:30])]
    corpus, largest = replace(whole, train=cut), max(len(document.relations) for document in cut)
    own = settings.replace(labelled=0.3, split_by="document", count_pairs=True, split_seed=seed)
    labelled, pool, total = labelled_pairs(corpus, own), pool_candidates(corpus, own).pool, len(pairs_of(cut))
    assert abs(len(labelled) - 0.3 * total) <= largest / 2 and abs(len(pool) - 0.5 * total) <= largest / 2
    assert not {pair.document.id for pair in labelled} & {pair.document.id for pair in pool}


def test_a_block_that_was_cut_short_goes_on_where_nothing_is_lost(project):
    experiment, paths = trained(STUDENTS)
    paths["UAST"].unlink()
    before = written(paths)
    assert experiment.blocks("mine")["result"].isna().all()
    experiment.train("mine")
    assert before.items() < written(paths).items() and experiment.blocks("mine")["result"].notna().all()


@pytest.mark.parametrize(
    "how",
    [
        lambda record: record["hardware"].update(processor="another"),
        lambda record: record["hardware"].update(precision="bf16"),
        lambda record: record["parent"].update(checksum="another"),
    ],
)
def test_a_block_whose_runs_do_not_share_all_does_not_count_and_is_trained_anew(project, how):
    experiment, paths = trained(STUDENTS)
    change(paths["Control"], how)
    before = written(paths)
    assert experiment.blocks("mine")["result"].isna().all()
    experiment.train("mine")
    assert not before.items() & written(paths).items() and experiment.blocks("mine")["result"].notna().all()


@pytest.mark.parametrize("lost", ["machine", "teacher"])
def test_an_unfinished_block_that_lost_its_machine_or_its_teacher_is_trained_anew(project, lost):
    experiment, paths = trained(STUDENTS)
    paths["UAST"].unlink()
    if lost == "teacher":
        cache.remove(paths["Teacher"].stem)
    for arm in ("Teacher", "Control") if lost == "machine" else ():
        change(paths[arm], lambda record: record["hardware"].update(processor="another"))
    before, finished = written(paths), {path.name: path.read_text() for path in paths.values() if path.exists()}
    experiment.train("mine")
    assert not before.items() & written(paths).items() and experiment.blocks("mine")["result"].notna().all()
    assert {path.name: path.read_text() for path in project.glob("results/tiny/set-aside/*/*")} == finished


def test_records_that_are_set_aside_never_replace_earlier_ones(project):
    experiment, paths = trained(STUDENTS)
    for processor in ("one", "another"):
        change(paths["Control"], lambda record, name=processor: record["hardware"].update(processor=name))
        experiment.train("mine")
    assert len(list(project.glob("results/tiny/set-aside/*/*"))) == 2 * len(paths)


@pytest.mark.parametrize(("gpu", "goes_on"), [("GPU A", True), ("GPU B", False)])
def test_a_block_on_a_gpu_goes_by_the_gpu_and_not_by_the_processor(project, monkeypatch, gpu, goes_on):
    def move_to(**hardware):
        for module in (blocks, execution):
            monkeypatch.setattr(module, "describe", lambda _: hardware)

    move_to(device="GPU A", processor="one")
    experiment, paths = trained(STUDENTS)
    paths["UAST"].unlink()
    before = written(paths)
    move_to(device=gpu, processor="another")
    experiment.train("mine")
    assert (before.items() < written(paths).items()) == goes_on and experiment.blocks("mine")["result"].notna().all()


def test_a_whole_block_stays_on_any_machine_and_without_the_cache(project):
    experiment, paths = trained(STUDENTS)
    for path in paths.values():
        change(path, lambda record: record["hardware"].update(processor="another"))
    shutil.rmtree(project / "cache")
    before = written(paths)
    experiment.train("mine")
    assert written(paths) == before and experiment.blocks("mine")["result"].notna().all()


def test_a_table_with_repeats_takes_no_run_from_another(project):
    teacher = Experiment(profile="tiny").run(paper="uast")
    _, paths = trained(STUDENTS | {"all": {}, "rows": {"Teacher": {}, "UAST": {"method": "han"}}})
    assert teacher.name != paths["Teacher"].stem == json.loads(paths["UAST"].read_text())["parent"]["run"]


def test_one_k_serves_all_repeats_and_a_table_may_keep_its_records_brief(project):
    experiment, _ = trained(CONTRASTIVE | {"predictions": False})
    results = experiment.blocks("mine")["result"]
    assert len({result.record["parent"]["checksum"] for result in results if result.record["parent"]}) == 1
    assert set(results[1].record["details"]["test_geometry"]["layers"][0]).isdisjoint("xy")
    with pytest.raises(InputError, match="keeps counts and no predictions"):
        results[1].predictions()


def test_the_projects_tables_with_repeats_train_only_what_the_profile_asks_for(project, capsys):
    def blocks_to_do(profile, *settings):
        assert (
            main(["run", f"params/{profile}.yml", "--only", "13", "--dry-run", "--set", "train=true", *settings]) == 0
        )
        return re.findall(r"runs: (\S+)", capsys.readouterr().out)

    assert blocks_to_do("quick") == []
    assert blocks_to_do("tiny", "cells=uast_*") == ["uast_documents/demo/0/1", "uast_documents/demo/0/2"]
    assert blocks_to_do("cpu", "cells=uast_1/tbdense/0") == [f"uast_pairs/tbdense/0/{n}" for n in (1, 2, 3, 4)]


WIDTHS = {"title": "Widths", "all": {"labelled": 0.1}, "rows": {"Narrow": {"hidden": 4}, "Wide": {"hidden": 12}}}


def counts_of(experiment, row):
    return [result.confusions() for result in experiment.grid(f"mine/*/{row}")["result"]]


@pytest.mark.parametrize(("parameters", "keys"), [({"seeds": [1, 2, 3]}, {}), ({}, {"repeats": 3})])
def test_a_row_that_is_added_comes_with_its_paired_interval_and_its_predictions(project, parameters, keys):
    namespace = {"profile": "tiny", "TABLES": {"mine": WIDTHS | keys}, **parameters}
    (experiment := Experiment.from_notebook(namespace)).train("mine")
    namespace["TABLES"]["mine"]["rows"] = WIDTHS["rows"] | {"Added": {"hidden": 20}}
    experiment.train("mine")
    table, corpus = experiment.table("mine"), load_corpus("demo")
    expected = paired_gap(counts_of(experiment, "Added"), counts_of(experiment, "Narrow"), corpus.labels, corpus.rule)
    line = table.gaps.set_index("row").loc["Added"]
    assert list(line[["over", "interval", "repeats"]]) == ["Narrow", "paired", 3]
    assert Gap(*line[["gap", "low", "high"]]) == expected and expected.low < expected.high
    means = table.measured().set_index("row")["mean"]
    assert line["gap"] == pytest.approx(means["Added"] - means["Narrow"])
    assert f"({expected.low:+z.1f} to {expected.high:+z.1f})" in (experiment.folder / "tables/mine_gaps.md").read_text()
    assert len(experiment.grid("mine")["result"].iloc[-1].predictions()) == len(pairs_of(corpus.test))


def test_a_plain_tables_runs_from_other_machines_stay_and_get_the_unpaired_interval(project):
    experiment = Experiment.from_notebook({"profile": "tiny", "seeds": [1, 2], "TABLES": {"mine": WIDTHS}})
    experiment.train("mine")
    path = experiment.store.path(experiment.grid("mine")["run"][0])
    change(path, lambda record: record["hardware"].update(processor="another"))
    stored = path.read_text()
    experiment.train("mine")
    [line], corpus = experiment.table("mine").gaps.to_dict("records"), load_corpus("demo")
    expected = gap(counts_of(experiment, "Wide"), counts_of(experiment, "Narrow"), corpus.labels, corpus.rule)
    assert (line["interval"], line["low"], line["high"]) == ("unpaired", expected.low, expected.high)
    assert path.read_text() == stored


def test_one_seeds_interval_says_what_it_leaves_out_and_decides_no_verdict(project):
    quotes = {"Narrow": "uast_1/PLM+BiLSTM/30%", "Wide": "uast_1/UAST/30%"}
    experiment, _ = trained(WIDTHS | {"main": [("Wide", "Narrow")], "quotes": quotes})
    table = experiment.table("mine")
    assert list(table.gaps["interval"]) == ["documents alone"] and "ignores the variation" in repr(table)
    [line] = experiment.contrasts().query("design == 'mine'").to_dict("records")
    assert pd.isna(line["low"]) and line["verdict"] == "too few seeds" and line["interval"] == "documents alone"
    expected = f": {line['gap']:+z.1f}, where the paper has +4.9: *too few seeds*."
    assert table.verdicts("Wide", "Narrow").endswith(expected)


def test_a_note_says_for_each_column_what_is_scored_and_which_epoch_is_kept(project):
    layouts = [
        {"cells": "uast_4/*/*/30%", "repeats": 2, "scored": ["dev", "test"], "settings": {"choose_on_dev": False}},
        {"cells": "uast_4/tbdense/*/30%", "scored": ["test"]},
        {"cells": "uast_4/tbdense/Easy/30%", "folds": 2},
    ]
    items = Experiment(profile="cpu", train=False, settings={"layouts": layouts}).tables.runs(["uast_4"])
    assert (
        "on test and any folds that both rows have (TB-Dense 30%) or test (TB-Dense 40%, MATRES 40%) "
        "or dev and test (MATRES 30%), with"
    ) in about_gaps(items, [])[0]
    assert (
        "at the last epoch (TB-Dense 30%, MATRES 30%) or the best epoch on dev (TB-Dense 40%, MATRES 40%), as"
    ) in about_scores(items, "test", has_single_runs=False)[0]


def test_a_row_that_borrows_a_figure_is_held_to_it_but_shows_no_score_of_the_papers(project):
    experiment = Experiment(profile="cpu", train=False)
    paper = experiment.table("uast_stated").cells.query("metric == 'f1'").set_index("row")["paper"].dropna()
    assert paper.to_dict() == {"Teacher": 53.3, "Self-Training": 54.3, "UAST": 58.2}
    claimed = experiment.contrasts().query("design == 'uast_stated'").set_index("contrast")["paper"]
    assert claimed["UAST as in UST over Short control"] == pytest.approx(58.2 - 53.3)


def test_a_contrast_is_held_to_each_columns_figure_and_is_main_in_one_column(project):
    contrasts = Experiment(profile="cpu", train=False).contrasts().query("design == 'uast_1' and corpus == 'tbdense'")
    lines = contrasts.set_index("contrast").loc[["UAST over Control 30%", "UAST over Control 40%"]]
    assert list(lines["paper"]) == pytest.approx([58.2 - 53.3, 60.8 - 55.2])
    assert list(lines["main"]) == [True, False]


@pytest.mark.parametrize(
    ("lows", "seeds", "expected"),
    [
        ([0.1, -0.1], [3, 3], "helps in 1 of 2 cases."),
        ([0.1, -0.1], [1, 3], "no clear gain."),
        ([-1.1, -0.9], [3, 3], "no clear gain, and clearly does harm in 1 of 2 cases."),
        ([0.1], [1], "too few"),
    ],
)
def test_the_outcome_counts_the_intervals_that_leave_out_zero_and_rest_on_several_seeds(lows, seeds, expected):
    gaps = pd.DataFrame({"row": "Wide", "over": "Narrow", "low": lows, "fewest_seeds": seeds}).eval("high = low + 1")
    assert expected in ScoreTable(pd.DataFrame(), "", gaps, "").outcome("Wide", "Narrow")


def test_a_table_gives_its_named_contrasts_and_each_row_against_its_baseline(project):
    rows = WIDTHS["rows"] | {"Other documents": {"folds": 2}, "Third": {"hidden": 6}}
    experiment, _ = trained(
        WIDTHS | {"rows": rows, "baseline": "Wide", "contrasts": [("Third", "Narrow")], "split": "dev"}
    )
    gaps = experiment.table("mine").gaps
    assert gaps[["row", "over"]].to_numpy().tolist() == [["Third", "Narrow"], ["Narrow", "Wide"], ["Third", "Wide"]]


def test_on_a_cluster_a_block_is_one_job_and_a_shared_run_is_trained_once(project, capsys):
    students = {"title": "Students", "paper": "uast", "all": {"labelled": 0.1, "unlabelled": 0.1}}
    tables = {
        "first": students | {"rows": {"Teacher": {}, "Control": {"method": "control"}}},
        "second": students | {"rows": {"Teacher": {}, "UAST": {"method": "uast"}}},
    }
    add_notebook(project, f"TABLES = {tables!r}")
    assert main(["run", "params/tiny.yml", "--only", "20", "--slurm", "--set", "slurm_local=true", "slurm_gpus=0"]) == 0
    jobs = re.findall(r"block \d of 2: (\S+)", capsys.readouterr().out)
    assert jobs == ["first/demo/usual/1", "second/demo/usual/1"] and len(list(project.glob("results/tiny/runs/*"))) == 3


def test_designs_are_refused_with_the_step_and_stop_no_other_notebook(project, refused):
    old = {"mine": {"title": "Old", "paper": "uast", "arms": {"A": {}}, "corpora": {"tbdense": {"repeats": 1}}}}
    add_notebook(project, f"DESIGNS = {old!r}")
    assert "20_mine.ipynb: DESIGNS are now declared in TABLES" in refused("run", "params/tiny.yml", "--dry-run")
    assert main(["run", "params/tiny.yml", "--only", "02", "--dry-run"]) == 0
    with pytest.raises(InputError, match="DESIGNS are now declared in TABLES"):
        Experiment(profile="tiny").contrasts()
    with pytest.raises(InputError, match="DESIGNS are now declared in TABLES"):
        Experiment.from_notebook({"profile": "tiny", "DESIGNS": old}).train("mine")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"main": [("UAST", "Teachr")]}, "no row 'Teachr'.*'Teacher'"),
        ({"columns": {"Narrow": {}}, "main_column": "Narow"}, "no column 'Narow'.*'Narrow'"),
        ({"baseline": "Contrl"}, "no row 'Contrl'.*'Control'"),
        ({"corpora": {}, "folds": 2}, "repeats: give them"),
        ({"corpora": {}, "predictions": False}, "repeats: give them"),
        ({"corpora": {"tbdense": {"repeats": 1}, "matres": {}}}, "repeats: give them"),
        ({"corpus": "matres"}, "corpus cannot go with corpora"),
        ({"parents": True}, "nor parents with repeats"),
        ({"rows": STUDENTS["rows"] | {"At $most_labelled": {}}, "baseline": "At $most_labelled"}, "takes its name"),
        ({"scored": []}, "without folds it needs"),
        ({"all": {"split_seed": 3}}, "split_seed cannot be set"),
        ({"all": {"members": ["UAST"]}}, "members must be a list of rows above"),
        ({"rows": {"Teacher": {}, "UAST": {"loss": max}}}, "needs a name and a version"),
        ({"quotes": {"UAST": "uast_9/UAST", "Teacher": "uast_2/UAST"}}, "has no uast_9/UAST"),
        ({"all": {"seed": 3}}, "table mine, row 'Teacher': seed cannot be set"),
        ({"all": {"labelled": 0.1}, "corpora": {"tbdense": {"repeats": 2, "folds": 2}}}, "set choose_on_dev to false"),
        ({"corpora": {"tbdense": {"repeats": 2, "folds": 2, "scored": ["dev"]}}}, "score the dev documents already"),
        ({"corpora": {"tbdense": {"repeats": 2, "folds": 2}}, "split": "dev"}, "score the dev documents already"),
        ({"corpora": {"tbdense": {"repeats": 2, "scored": ["test"]}}, "tuning": True}, "scores dev alone"),
    ],
)
def test_a_mistake_in_a_tables_repeats_is_named(project, changes, message):
    with pytest.raises(InputError, match=message):
        declaring(mine=STUDENTS | changes).contrasts()


def test_the_runs_of_one_block_train_side_by_side_after_their_teacher(project):
    experiment, started, most = declaring(mine=STUDENTS), [], []

    def start(job, store, _slot):
        """A student's job stays open until the other one has started too."""
        started.append(future := Future())
        job.train(store)
        most.append(sum(not job.done() for job in started))
        for open_job in started if len(started) != 2 else ():
            if not open_job.done():
                open_job.set_result(None)
        return future

    (scheduler := Scheduler(experiment.store, start, slots=2)).fill(experiment.tables, ["mine"])
    assert most == [1, 1, 2] and experiment.blocks("mine")["result"].notna().all() and not scheduler.locks


def test_a_block_that_another_command_is_training_is_left_until_it_is_free(project):
    experiment, order = declaring(mine=WIDTHS | {"repeats": 2}), []
    first, _ = experiment.tables.planned(["mine"])
    (lock := first.lock(experiment.store)).acquire()

    def start(job, store, slot):
        order.append(job.runs[0].settings.seed)
        if len(order) == 2:
            lock.release()
        return train_here(job, store, slot)

    Scheduler(experiment.store, start).fill(experiment.tables, ["mine"])
    assert order == [2, 2, 1, 1]


def test_unlike_gpus_keep_a_block_in_one_job(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for names, alike in ((["A", "A"], True), (["A", "B"], False)):
        monkeypatch.setattr(torch.cuda, "get_device_name", names.__getitem__)
        assert has_one_kind_of_device() == alike
