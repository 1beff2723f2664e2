"""Sweeps, `compare`, and the study of errors. All text here is invented or synthetic."""

from pathlib import Path

import pandas as pd
import pytest
from scipy import stats
from test_own_method import LinearHead, scaled

from etre_core.cli import main
from etre_core.data import Document, Event, Relation, load_corpus, pairs_of, write_documents
from etre_core.data.formats.scoring import score_files
from etre_core.errors import InputError
from etre_core.experiments import Experiment, compare, execution
from etre_core.inference import predict
from etre_core.intervals import gap
from etre_core.metrics import score
from etre_core.prediction import evaluate

SMALL = {"labelled": 0.1}


@pytest.fixture
def experiment(project):
    execution.latest.clear()
    return Experiment(profile="tiny")


def test_a_sweep_runs_every_combination_and_runs_csv_tells_them_apart(experiment):
    frame = experiment.sweep(lr=[1e-7, 1e-2], hidden=[4, 6], **SMALL)
    points = [[1e-7, 4], [1e-7, 6], [1e-2, 4], [1e-2, 6]]
    assert frame[["lr", "hidden"]].to_numpy().tolist() == points
    index = pd.read_csv("results/tiny/runs.csv").set_index("run").loc[frame["run"]]
    assert index[["lr", "hidden"]].to_numpy().tolist() == points and "clip" not in index
    assert list(frame["dev_f1"]) == pytest.approx(list(index["dev_f1"]), abs=1e-4)
    assert "1e-07" in experiment.save_table("sweep", frame, "A sweep").data


def test_a_sweep_takes_code_options_and_the_profiles_seeds(project):
    experiment, own = Experiment(profile="tiny", seeds=[1, 2]), SMALL | {"name": "mine", "version": 1}
    heads = experiment.sweep(head=["mean", LinearHead], **own)
    assert heads[["head", "seed"]].to_numpy().tolist() == [
        ["mean", 1],
        ["mean", 2],
        ["LinearHead", 1],
        ["LinearHead", 2],
    ]
    assert heads["run"][0] == experiment.run(**SMALL).name
    factors = experiment.sweep(loss=scaled, options={"factor": [1, 3]}, seed=1, **own)
    index = pd.read_csv("results/tiny/runs.csv").set_index("run")
    assert list(index.loc[factors["run"], "option factor"]) == [1, 3]
    assert list(index.loc[heads["run"][2:], "own head"]) == ["LinearHead"] * 2


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"lr": []}, "lr needs values"), ({"tau": [0.1, 0.2]}, "tau needs values"), ({"lr": [1e-3, -1]}, "lr")],
)
def test_a_mistaken_sweep_is_refused_before_any_training(experiment, project, changes, cause):
    with pytest.raises(InputError, match=cause):
        experiment.sweep(**changes)
    assert not list(project.glob("results/tiny/runs/*"))


def test_a_column_of_scores_is_rounded_though_a_setting_has_its_name(experiment):
    assert "| 71.70 " in experiment.save_table("mine", pd.DataFrame({"precision": [71.70011]}), "Mine").data


def answers(path, right):
    """Three documents of ten pairs, of which this many get BEFORE, the gold label."""
    lines = [f"d{d},a{n},b{n},{'BEFORE' if n < count else 'AFTER'}" for d, count in enumerate(right) for n in range(10)]
    path.write_text("\n".join(["document,source,target,label", *lines]))
    return path


@pytest.fixture
def gold(tmp_path):
    events = [
        Event(id=f"{k}{n}", start=4 * n + 2 * (k == "b"), end=4 * n + 2 * (k == "b") + 1)
        for n in range(10)
        for k in "ab"
    ]
    relations = [Relation(source=f"a{n}", target=f"b{n}", label="BEFORE") for n in range(10)]
    documents = [Document(id=f"d{d}", text="a b " * 10 + "." * d, events=events, relations=relations) for d in range(3)]
    write_documents(documents, path := tmp_path / "gold.jsonl")
    return path


def test_two_files_get_the_paired_t_test_over_their_documents(tmp_path, gold):
    theirs, mine = answers(tmp_path / "theirs.csv", [5, 5, 3]), answers(tmp_path / "mine.csv", [6, 7, 9])
    line = compare({"Theirs": theirs, "Mine": str(mine)}, gold=gold).iloc[1]
    test = stats.ttest_rel([60, 70, 90], [50, 50, 30])
    assert list(line[["mean", "gap", "low", "high", "p"]]) == pytest.approx(
        [220 / 3, 30, *test.confidence_interval(), test.pvalue]
    )
    assert line["covers"] == "documents alone"


def test_files_for_several_seeds_get_welchs_test(tmp_path, gold):
    systems = {
        name: [answers(tmp_path / f"{name}{count}.csv", [count] * 3) for count in counts]
        for name, counts in {"Theirs": [2, 3, 7], "Mine": [7, 8, 9]}.items()
    }
    frame = compare(systems, gold=gold)
    assert list(frame["F1"]) == ["40.0 ± 26.5", "80.0 ± 10.0"]
    assert frame["p"][1] == pytest.approx(stats.ttest_ind([7, 8, 9], [2, 3, 7], equal_var=False).pvalue)


def test_results_compare_as_their_confusions_and_as_their_predictions_in_a_file(experiment, project):
    slow, fast = (experiment.sweep(lr=lr, head_lr=lr, seed=[1, 2], **SMALL) for lr in (1e-5, 1e-2))
    line = compare({"Slow": slow, "Fast": list(fast["result"])}).iloc[1]
    counts = [[result.confusions() for result in frame["result"]] for frame in (fast, slow)]
    found = gap(*counts, load_corpus("demo").labels, "all")
    assert list(line[["gap", "low", "high", "p"]]) == pytest.approx([found.points, found.low, found.high, found.p])
    assert line["gap"] == pytest.approx(fast["test_f1"].mean() - slow["test_f1"].mean()) != 0
    for split in ("dev", "test"):
        result = fast["result"][0]
        result.predictions(split).rename(columns={"predicted": "label"}).to_csv("mine.csv", index=False)
        same = compare({"Run": result, "File": "mine.csv"}, split)
        assert list(same["mean"]) == pytest.approx([result.f1(split)] * 2) and same["p"][1] == 1


@pytest.mark.parametrize(("split", "drawn"), [("test", {}), ("test", {"split_seed": 5}), ("dev", {"folds": 3})])
def test_a_file_is_scored_on_the_documents_that_were_drawn_for_the_results(experiment, project, split, drawn):
    write_documents(load_corpus("demo").train[:30], project / "unsplit.jsonl")
    result = experiment.run(corpus="unsplit.jsonl", **drawn)
    result.predictions(split).rename(columns={"predicted": "label"}).to_csv("mine.csv", index=False)
    assert list(compare({"Run": result, "File": "mine.csv"}, split)["mean"]) == pytest.approx([result.f1(split)] * 2)


def test_a_pair_without_an_answer_is_refused_or_counts_as_wrong(tmp_path, gold, capsys):
    systems = {"Short": answers(tmp_path / "short.csv", [9, 6])}
    with pytest.raises(InputError, match='10 of 30 gold pairs have none.; missing="wrong" counts'):
        compare(systems, gold=gold)
    with pytest.raises(InputError, match="missing: should be refuse or wrong"):
        compare(systems, gold=gold, missing="skip")
    assert compare(systems, gold=gold, missing="wrong")["mean"][0] == pytest.approx(50)
    assert "short.csv: No answer for 10 of 30" in capsys.readouterr().out


def test_a_mistaken_comparison_is_refused(experiment):
    one, other, fold = (experiment.run(**SMALL | changes) for changes in ({}, {"hidden": 4}, {"folds": 2}))
    for systems, split, cause in [
        ([one, other], "test", "give each system a name"),
        ({"A": "a.csv"}, "test", "need gold"),
        ({"A": one, "B": [None]}, "test", "must have been trained"),
        ({"A": [one, other]}, "test", "differ in more than their seeds"),
        ({"A": [one, one]}, "test", "lists a run twice"),
        ({"A": one, "B": fold}, "dev", "not all scored on the same pairs"),
        ({"A": one, "B": other}, "train", "should be dev or test"),
    ]:
        with pytest.raises(InputError, match=cause):
            compare(systems, split)


@pytest.mark.parametrize("split", ["dev", "test"])
def test_the_errors_are_the_wrong_pairs_with_their_words_and_probability(experiment, split):
    result, pairs = experiment.run(**SMALL), pairs_of(load_corpus("demo").splits[split])
    errors, best = result.errors(split), predict(result.model(), pairs).max(dim=1).values
    assert 100 * (1 - len(errors) / len(pairs)) == pytest.approx(result.f1(split))
    assert list(errors["probability"]) == pytest.approx(best[list(errors.index)].tolist())
    for line in errors.itertuples():
        assert (line.source_words, line.target_words, line.gold) == (
            *pairs[line.Index].mentions,
            pairs[line.Index].label,
        )
        assert line.source_words in line.context and line.target_words in line.context


def test_errors_train_nothing_and_give_no_probability_of_other_weights(experiment, capsys):
    own = SMALL | {"head": LinearHead, "name": "mine", "version": 1}
    kept, lost = experiment.run(keep=True, **own), experiment.run(seed=2, **own)
    execution.latest.clear()
    capsys.readouterr()
    assert kept.errors()["probability"].notna().all() and lost.errors()["probability"].isna().all()
    kept.record["scores"]["dev"]["f1"] += 1
    assert kept.errors()["probability"].isna().all() and capsys.readouterr().out == ""


def test_a_record_without_dev_predictions_says_so(experiment):
    del (result := experiment.run(**SMALL)).record["dev_predictions"]
    with pytest.raises(InputError, match="has no dev predictions"):
        result.errors("dev")


@pytest.mark.parametrize(
    ("measure", "heading", "key"),
    [
        ("macro_f1", "macro-F1", lambda scores: scores["macro_f1"]),
        ("awareness", "awareness", lambda scores: scores["awareness"]["f1"]),
        ("transitivity", "broken triangles", lambda scores: scores["transitivity"]["share"]),
    ],
)
def test_each_measure_is_that_of_etre_score_for_a_result_and_for_its_file(project, measure, heading, key):
    result = Experiment(profile="tiny").run(epochs=2)
    answers = result.predictions()
    answers.assign(label=answers["predicted"]).to_csv("run.csv")
    answers.assign(label=answers["gold"]).to_csv("gold.csv")
    table = compare({"Gold": "gold.csv", "Run": result, "File": "run.csv"}, measure=measure).set_index("system")
    expected, best = (key(score_files("demo", Path(name))) for name in ("run.csv", "gold.csv"))
    assert list(table["mean"]) == pytest.approx([best, expected, expected]) and expected != best
    assert table.loc["Run", "low"] < expected - best < table.loc["Run", "high"] and heading in table


def test_a_rule_of_ones_own_scores_the_run_names_it_and_stands_under_its_table(project):
    assert main(["data", "demo4", "--out", "mine"]) == 0
    plain = Experiment(profile="tiny", corpus="mine")
    ruled = Experiment(profile="tiny", corpus="mine", settings={"rule": "vague-negative"})
    result = ruled.run()
    assert result.name != plain.run().name and (plain.rule("mine"), ruled.rule("mine")) == ("all", "vague-negative")
    assert result.f1() == score(result.confusions().sum(dim=0), result.record["labels"], "vague-negative")["f1"]
    assert "'vague-negative' on mine" in ruled.table("baselines").markdown
    assert evaluate(result.save("model"), "mine")["rule"] == "vague-negative"
    assert evaluate(ruled.run(corpus="demo").save("model"), "demo")["rule"] == "vague-negative"
