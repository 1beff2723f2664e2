"""Every notebook, executed by papermill on a tiny encoder, and the files that it leaves."""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from statistics import fmean
from symtable import symtable

import nbformat
import pandas as pd
import pytest
import yaml
from conftest import ROOT, edit, make_decoder, make_project, tiny_profile

from etre_core.cli import main
from etre_core.data import load_corpus, pairs_of
from etre_core.experiments import Experiment
from etre_core.experiments.parameters import Parameters

pytestmark = pytest.mark.slow

SOURCES = sorted(ROOT.glob("notebooks/*.ipynb"))
SCORE_TABLES = [*(f"uast_{n}" for n in range(1, 7)), "tempacl_3", "tempacl_4", "tempacl_5"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny):
    project = make_project(tmp_path_factory.mktemp("project"), tiny)
    profile = tiny_profile(tiny)
    decoder = make_decoder(tmp_path_factory.mktemp("models") / "decoder")
    profile["settings"]["language_models"] = [{"name": decoder, "tuning": {"pairs": 32}, "batch_size": 64}]
    (project / "params/tiny.yml").write_text(yaml.safe_dump(profile))
    assert main(["run", str(project / "params/tiny.yml")]) == 0
    return project


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


def contents(folder, pattern):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def papermill(project, *arguments):
    command = [sys.executable, "-m", "papermill", "02_baselines.ipynb", "../out.ipynb", "-f", "../params/tiny.yml"]
    return subprocess.run([*command, *arguments], cwd=project / "notebooks", capture_output=True, text=True)


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_a_source_has_the_shared_parameters_and_no_output(path):
    [cell] = [cell for cell in nbformat.read(path, 4).cells if "parameters" in cell.metadata.get("tags", [])]
    assert [line.split()[0] for line in cell.source.splitlines()] == list(Parameters.model_fields)
    assert outputs(path) == []


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_no_later_cell_overwrites_a_parameter(path):
    later = "\n".join(cell.source for cell in nbformat.read(path, 4).cells[2:] if cell.cell_type == "code")
    assigned = {
        symbol.get_name() for symbol in symtable(later, path.name, "exec").get_symbols() if symbol.is_assigned()
    }
    assert "experiment" in assigned and assigned & Parameters.model_fields.keys() == set()


def test_a_text_of_ones_own_is_not_scored_and_stays_out_of_git_and_of_the_tables(finished, project):
    results = shutil.copytree(finished / "results/tiny", project / "results/tiny")
    notebook = project / "notebooks/10_your_text.ipynb"
    shutil.copytree(ROOT / "tests/format_1/model", project / "news")  # so that nothing is downloaded
    edit(notebook, '"Nadia missed the', '"Zoltan missed the')
    before = [contents(results, f"{folder}/*") for folder in ("tables", "studies", "notebooks")]
    assert main(["run", "params/tiny.yml", "--only", "10"]) == 0
    assert before == [contents(results, f"{folder}/*") for folder in ("tables", "studies", "notebooks")]
    [trial] = results.glob("trials/*")
    scored = [set(pd.read_csv(folder / "tables/your_text.csv")["text"]) for folder in (results, trial)]
    assert scored[0] - scored[1] == {"a story"}
    subprocess.run(["git", "init", "--quiet"], check=True)
    seen = subprocess.run(["git", "grep", "--untracked", "-l", "Zoltan"], capture_output=True, text=True).stdout
    assert seen.split() == ["notebooks/10_your_text.ipynb"]
    assert "Zoltan" in (trial / "notebooks" / notebook.name).read_text()


def test_rendered_notebooks_hold_no_error_output_no_training_and_no_path(finished):
    rendered = sorted(finished.glob("results/tiny/notebooks/*"))
    assert [path.name for path in rendered] == [path.name for path in SOURCES]
    for path in rendered:
        assert [output for output in outputs(path) if output.get("name") == "stderr"] == []
        assert "run 1 of" not in path.read_text(), f"{path.name} needs runs that its cell of tables does not list"
        assert "All of this is synthetic" in path.read_text() and str(finished) not in path.read_text()


@pytest.mark.parametrize("name", SCORE_TABLES)
def test_every_cell_is_filled_from_the_runs_that_it_names(finished, name):
    results = finished / "results/tiny"
    table = pd.read_csv(results / f"tables/{name}.csv")
    assert list(table) == "row corpus column split metric mean sd best seeds paper source runs".split()  # noqa: SIM905
    assert set(table["source"]) - {"quoted"} == {"measured"}
    for cell in table.query("source == 'measured'").itertuples():
        record = json.loads((results / f"runs/{cell.runs}.json").read_text())
        assert cell.mean == cell.best == pytest.approx(record["scores"][cell.split][cell.metric])
    assert all("SYNTHETIC" in (results / f"tables/{name}.{kind}").read_text() for kind in ("md", "tex"))


def test_the_figures_are_saved_in_both_formats(finished):
    stems = [{path.stem for path in finished.glob(f"results/tiny/figures/*.{kind}")} for kind in ("png", "pdf")]
    assert stems[0] == stems[1] > {"tempacl_3", "uast_bald_demo", "uast_6_demo", "tempacl_beta_demo", "confusions_demo"}


def test_the_benchmark_has_every_loop_and_its_ratios(finished):
    speed = pd.read_csv(finished / "results/tiny/tables/speed.csv").set_index(["task", "loop"])
    assert {(task, loop) for task in ("train", "predict") for loop in ("conventional", "tuned", "ours")} < set(
        speed.index
    )
    rates = speed.loc["train", "pairs_per_second"]
    assert speed.loc[("train", "ours"), "times_tuned"] == pytest.approx(rates["ours"] / rates["tuned"])
    assert (speed[["pairs_per_second", "peak_mb"]] > 0).all(axis=None)


def test_a_claims_gap_is_that_of_its_table(finished):
    claims, table = (pd.read_csv(finished / f"results/tiny/tables/{name}.csv") for name in ("claims", "tempacl_5"))
    means = table.query("split == 'test' and metric == 'f1'").set_index("row")["mean"]
    assert claims.set_index("contrast").loc["LACL over TCL", "gap"] == pytest.approx(
        means["LACL"] - means["TCL"], abs=1e-5
    )


def test_the_chosen_recipe_is_the_best_of_the_search(finished):
    results = finished / "results/tiny"
    search, cells = (pd.read_csv(results / f"tables/{name}.csv") for name in ("beyond_plateau", "beyond"))
    scores = search.set_index("recipe")["F1"].str.split().str[0].astype(float)
    [best] = re.findall(r"The best recipe is \*([\w ]+)\*", (results / "notebooks/09_beyond.ipynb").read_text())
    assert len(scores) == 9 and scores[best] == scores.max()
    tried, final = (
        json.loads((results / f"runs/{cells.query(query)['runs'].iloc[0].split()[0]}.json").read_text())
        for query in (f"row == {best!r} and column == 'plateau'", "column == 'chosen'")
    )
    differing = {key for key, value in final["settings"].items() if tried["settings"][key] != value}
    assert differing == {"folds", "seed", "choose_on_dev"}
    matched = json.loads(
        (results / f"runs/{cells.set_index('row')['runs']['Matched baseline'].iloc[0]}.json").read_text()
    )
    alike = ("head", "hidden", "lr", "lean", "max_layers")
    assert matched["custom"] is None and [matched["settings"][k] for k in alike] == [
        final["settings"][k] for k in alike
    ]


def test_the_rules_beside_the_default_recipe_score_what_counting_gives(finished):
    table = pd.read_csv(finished / "results/tiny/tables/language_models.csv").query("measure == 'F1'")
    table, corpus = table.set_index("system"), load_corpus("demo")
    [(commonest, _)] = Counter(pair.label for pair in pairs_of(corpus.train)).most_common(1)
    test = pairs_of(corpus.test)
    in_order = [pair.label == ("BEFORE" if pair.source.start < pair.target.start else "AFTER") for pair in test]
    assert list(table.index) == ["Default recipe", "Commonest label", "Order of the text", "decoder with adapters"]
    assert table.loc["Commonest label", "mean"] == pytest.approx(100 * fmean(p.label == commonest for p in test))
    assert table.loc["Order of the text", "mean"] == pytest.approx(100 * fmean(in_order))
    assert list(table["gap"][1:]) == pytest.approx(list(table["mean"][1:] - table["mean"].iloc[0]), abs=1e-4)


def test_the_pages_have_an_index_that_links_them_all(finished, refused):
    assert main(["html", str(finished / "results/tiny")]) == 0
    index = (finished / "results/tiny/html/index.html").read_text()
    for path in SOURCES:
        assert f'href="{path.stem}.html"' in index
        assert "All of this is synthetic" in (finished / f"results/tiny/html/{path.stem}.html").read_text()
    assert "no rendered notebook" in refused("html", finished / "nowhere")


def test_a_second_call_trains_nothing(finished, capsys):
    before = contents(finished, "results/tiny/runs/*"), contents(finished, "results/tiny/tables/*")
    assert main(["run", str(finished / "params/tiny.yml"), "--only", "05"]) == 0
    assert main(["run", str(finished / "params/tiny.yml"), "--dry-run"]) == 0
    log = capsys.readouterr().out
    records = [json.loads(path.read_text()) for path in finished.glob("results/tiny/runs/*.json")]
    # Notebooks 08, 09, 12 and 14 make runs of their own as they go, and those of 13 keep no predictions.
    listed = (r for r in records if not (r["custom"] or r["settings"]["folds"] or r["settings"]["lean"]))
    planned = sum(bool(r["test_predictions"]) for r in listed)
    assert "epoch" not in log and log.endswith(f"{planned} done, 0 to do\n")
    assert before == (contents(finished, "results/tiny/runs/*"), contents(finished, "results/tiny/tables/*"))


def test_plain_papermill_trains_a_trial_from_any_folder_and_leaves_the_tables_alone(finished, project):
    results = shutil.copytree(finished / "results/tiny", project / "results/tiny")
    tables, runs = contents(results, "tables/*"), len(contents(results, "runs/*"))
    done = papermill(project, "-p", "seeds", "1,2", "--log-output")
    assert done.returncode == 0 and "epoch 1 of 1: loss" in done.stderr, done.stderr
    assert not any("\r" in output.get("text", "") for output in outputs(project / "out.ipynb"))
    assert contents(results, "tables/*") == tables and len(contents(results, "runs/*")) == runs + 2
    [trial] = results.glob("trials/*/tables/baselines.csv")
    cell = pd.read_csv(trial).query("row == 'Baseline' and split == 'test' and metric == 'f1'").iloc[0]
    a, b = (
        json.loads((results / f"runs/{run}.json").read_text())["scores"]["test"]["f1"] for run in cell["runs"].split()
    )
    assert list(cell[["mean", "sd", "best"]]) == pytest.approx([(a + b) / 2, abs(a - b) / 2**0.5, max(a, b)], abs=1e-5)


def test_plain_papermill_refuses_an_unknown_name(project):
    done = papermill(project, "-p", "epoch", "1")
    assert done.returncode != 0 and "unknown parameter 'epoch'" in done.stderr
    assert not (project / "results").exists()


@pytest.mark.parametrize(
    ("code", "cause"), [("1 / 0", "ZeroDivisionError"), ("import os; os._exit(1)", "the kernel died")]
)
@pytest.mark.parametrize("kernels", ["1", "2"])
def test_a_failed_notebook_leaves_its_earlier_rendering(project, capsys, code, cause, kernels):
    notebook = nbformat.read(SOURCES[0], 4)
    notebook.cells[2:] = [nbformat.v4.new_code_cell(code)]
    nbformat.write(notebook, project / "notebooks/99_broken.ipynb")
    (earlier := project / "results/tiny/notebooks/99_broken.ipynb").parent.mkdir(parents=True)
    earlier.write_text(rendering := (ROOT / "results/cpu/notebooks/01_data.ipynb").read_text())
    assert main(["run", "params/tiny.yml", "--only", "99", "--kernels", kernels]) == 1
    assert cause in capsys.readouterr().err and earlier.read_text() == rendering


def test_a_forked_kernel_renders_what_a_fresh_one_does_and_closes_its_files(project):
    notebook = nbformat.read(SOURCES[0], 4)
    cells = [
        "import matplotlib.pyplot as plt, pandas as pd\npd.DataFrame([range(30)])",
        "plt.plot([0, 1]);",
        "import beside\nleft_open = open('left.txt', 'w')\nprint(beside.WORD, file=left_open)",
    ]
    notebook.cells[2:] = map(nbformat.v4.new_code_cell, cells)
    nbformat.write(notebook, project / "notebooks/99_mine.ipynb")
    (project / "beside.py").write_text("WORD = 'kept'")
    rendered = []
    for kernels in ("1", "2"):
        assert main(["run", "params/tiny.yml", "--only", "99", "--kernels", kernels]) == 0
        rendered.append((project / "results/tiny/notebooks/99_mine.ipynb").read_text())
        assert (project / "left.txt").read_text() == "kept\n"
    assert rendered[0] == rendered[1] and "image/png" in rendered[0]


def test_a_failed_notebook_stops_the_one_beside_it(project):
    wait = "import pathlib, time\nwhile not pathlib.Path('started').exists(): time.sleep(0.05)\n1 / 0"
    for name, code in {"98_long": "import time\nopen('started', 'w')\ntime.sleep(600)", "99_broken": wait}.items():
        notebook = nbformat.read(SOURCES[0], 4)
        notebook.cells[2:] = [nbformat.v4.new_code_cell(code)]
        nbformat.write(notebook, project / f"notebooks/{name}.ipynb")
    assert main(["run", "params/tiny.yml", "--only", "98", "99", "--kernels", "2"]) == 1
    assert multiprocessing.active_children() == []


def test_the_committed_records_rebuild_the_committed_tables_without_corpus_or_encoder(project):
    for records in ("results/cpu/runs", "results/cpu/studies"):
        shutil.copytree(ROOT / records, project / records)
    command = [sys.executable, "-c", "from etre_core.cli import main; raise SystemExit(main())"]
    environment = os.environ | {"ETRE_MIRROR": str(project / "nowhere"), "HF_HOME": str(project / "nowhere")}
    done = subprocess.run(
        [*command, "run", "params/cpu.yml", "--no-train", "--kernels", "2"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "01_data is left as it is" in done.stdout, done.stderr
    rebuilt, committed = (contents(folder, "results/cpu/tables/*.md") for folder in (project, ROOT))
    assert {f"{name}.md" for name in SCORE_TABLES} < rebuilt.keys() and rebuilt.items() <= committed.items()
    assert contents(project, "results/cpu/runs.csv") == contents(ROOT, "results/cpu/runs.csv")


def test_the_benchmark_renders_before_anything_is_timed(project):
    assert main(["run", "params/cpu.yml", "--no-train", "--only", "08"]) == 0
    assert "Not run" in (project / "results/cpu/tables/speed_steps.md").read_text()


def test_a_cell_that_was_not_run_says_so_beside_the_papers_figure(project):
    table = Experiment(profile="cpu", train=False).table("uast_3")
    f1 = table.cells.query("split == 'test' and metric == 'f1'").set_index("row")
    assert list(f1.loc["UAST", ["source", "paper", "seeds"]]) == ["not run", 80.5, 0]
    assert list(f1.loc["Wang et al. (2020)", ["source", "paper"]]) == ["quoted", 78.8]
    assert f1["mean"].isna().all() and "not run" in table.markdown


def test_a_tables_note_names_only_the_seeds_that_were_trained(project):
    experiment = Experiment(profile="tiny", settings={"seeds": [1, 2, 3]})
    assert "over seeds 1, 2, 3" in experiment.table("baselines").markdown
    experiment.run(head="mean", seed=2)
    assert "with seed 2" in experiment.table("baselines").markdown


def test_a_tables_note_tells_when_its_runs_differ_in_precision(project):
    experiment = Experiment(profile="tiny", settings={"precision": "fp32"})
    assert "fp32" not in experiment.table("baselines").markdown
    experiment.run(head="mean")
    assert " in fp32;" in experiment.table("baselines").markdown
    experiment.run(paper="uast", precision="bf16")
    assert " in bf16 or fp32;" in experiment.table("baselines").markdown


def test_a_tables_note_counts_the_students_of_a_teacher_that_came_out_otherwise(project):
    experiment = Experiment(profile="tiny")
    student = experiment.run(method="control", labelled=0.3)
    assert "trained again" not in experiment.table("uast_1").markdown
    path = project / f"results/tiny/runs/{student.name}.json"
    record = json.loads(path.read_text())
    record["parent"]["scores"]["dev"]["f1"] += 1
    path.write_text(json.dumps(record))
    assert "1 of these 2 runs, the teacher was trained" in Experiment(profile="tiny").table("uast_1").markdown


def test_notebooks_side_by_side_give_the_same_tables_and_a_timed_one_runs_alone(finished, project, capsys, refused):
    results = shutil.copytree(finished / "results/tiny", project / "results/tiny")
    shutil.rmtree(results / "tables")
    assert main(["run", "params/tiny.yml", "--only", "02", "08", "11", "--kernels", "2"]) == 0
    assert re.findall(r"rendering (\d+)", capsys.readouterr().out) == ["02", "11", "08"]
    rebuilt = contents(results, "tables/*.csv")
    assert {"baselines.csv", "speed.csv", "claims.csv"} < rebuilt.keys()
    assert rebuilt.items() <= contents(finished, "results/tiny/tables/*.csv").items()
    assert "--kernels: should be at least 1" in refused("run", "params/tiny.yml", "--kernels", "0")


def test_the_benchmark_has_whole_epochs_commands_raw_text_and_a_profile(finished):
    epochs, commands, text, profile = (
        pd.read_csv(finished / f"results/tiny/tables/speed_{name}.csv")
        for name in ("epochs", "commands", "text", "profile")
    )
    assert {"exact", "wide", "ours", "lean", "adapters"} < set(epochs["loop"]) and (epochs["ratio"] > 0).all()
    assert (commands["seconds"] > commands["seconds_in_epochs"]).all() and (text["words_per_second"] > 0).all()
    assert text["dev_f1"][0] == pytest.approx(commands["dev_f1"][0])
    shares = profile.set_index("loop").drop(columns="corpus")
    assert list(shares.sum(axis=1)) == pytest.approx([100] * 4) and (shares.loc["wide"] > 0).all()
