"""The `etre` command. Each subcommand imports what it needs, so that `--help` does not wait for torch."""

import argparse
import atexit
import contextlib
import gc
import json
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from etre_core.errors import InputError, RunError

__all__ = ["main"]

SOURCES = (
    "tbdense, matres, tddman, tddauto, omnitemp, tdg, demo, demo4, "
    "or a file or folder of JSON Lines, CSV, TimeML, brat or MAVEN-ERE"
)
MODELS = "news, which ships with etre; a saved model's folder; or owner/name[@revision] on the Hugging Face hub"


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for a user's mistake, 1 for another failure."""
    options = vars(_parser().parse_args(arguments))
    command = options.pop("command")
    if arguments is None:  # the process is the command's own
        _collect_less_garbage()
    earlier = signal.signal(signal.SIGTERM, _terminate)
    try:
        return command(**options) or 0
    except (InputError, RunError, FloatingPointError, OSError) as error:
        print(f"etre: {error}", file=sys.stderr)
        mistakes = (InputError, FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError)
        return 2 if isinstance(error, mistakes) else 1
    except KeyboardInterrupt as interruption:
        cause = interruption.args[0] if interruption.args else signal.SIGINT
        hint = "; the same command carries on" if command in (_run, _train) else ""
        print(f"etre: stopped by {cause.name}{hint}", file=sys.stderr)
        return 128 + cause
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _collect_less_garbage() -> None:
    """Importing torch and transformers makes a million objects. Searching them took a third of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # which spares the last searches, as Python ends


def _terminate(_number: int, _frame: object) -> None:
    raise KeyboardInterrupt(signal.SIGTERM)  # unwinds like Ctrl-C, so that jobs are stopped and scratch files removed


def _parser() -> argparse.ArgumentParser:
    """A command's function is given its options as keyword arguments."""
    parser = argparse.ArgumentParser("etre", description="Event temporal relation extraction.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, function: Callable[..., int | None], summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary)
        command.set_defaults(command=function)
        return command

    run = add_command("run", _run, "train a profile's runs and execute its notebooks")
    run.add_argument("params", type=Path, help="a params file, such as params/demo.yml")
    run.add_argument("--no-train", action="store_true", help="render the stored runs, and train nothing")
    run.add_argument("--dry-run", action="store_true", help="list the runs done and to do")
    run.add_argument("--jobs", type=int, metavar="N", help="train up to N independent runs at once")
    run.add_argument("--kernels", type=int, default=1, metavar="N", help="execute up to N notebooks at once")
    run.add_argument("--slurm", action="store_true", help="send each run to a SLURM cluster")

    check = add_command("check", _check, "try the training code on this machine, and estimate a profile's hours")
    check.add_argument("params", type=Path, nargs="?", help="a params file, such as params/paper.yml")
    for command in (run, check):
        notebooks = "by name or number"
        command.add_argument("--only", nargs="+", action="extend", default=[], metavar="NOTEBOOK", help=notebooks)
        command.add_argument("--results", type=Path, metavar="DIR", help="instead of results/<profile>")

    pages = add_command("html", _html, "build one site of the rendered notebooks and the manual")
    pages.add_argument("results", type=Path, help="a results folder, such as results/cpu")

    data = add_command("data", _data, "write a corpus as JSON Lines")
    data.add_argument("source", help=SOURCES)
    data.add_argument("--out", type=Path, required=True, metavar="DIR")

    score = add_command("score", _score, "score predicted relations against gold ones")
    score.add_argument("gold", help=SOURCES)
    score.add_argument("predicted", type=Path, help="JSON Lines, or CSV with document, source, target and label")
    missing = "what to do about a missing or unreadable answer: refuse the file (the default), or count it as wrong"
    score.add_argument("--missing", choices=("refuse", "wrong"), default="refuse", help=missing)

    evaluate = add_command("evaluate", _evaluate, "score a saved model on a corpus's test set")
    evaluate.add_argument("model", help=MODELS)
    evaluate.add_argument("corpus", help=SOURCES)
    for command in (score, evaluate):
        command.add_argument("--rule", help="all, vague-negative or drop-vague; by default the corpus's own, or all")
        command.add_argument("--split", choices=("train", "dev", "test"), help="by default test, if there are splits")
        command.add_argument("--json", dest="as_json", action="store_true")
    for command in (data, score, evaluate):
        command.add_argument("--matres-split", default="tempacl", help="tempacl (default), timebank or timebank-small")

    train = add_command("train", _train, "train one model and save it as a folder")
    train.add_argument("source", help=f"{SOURCES}; or news, to train the model that ships again")
    train.add_argument("--out", type=Path, required=True, metavar="MODEL")
    methods = "baseline (the default), or another of docs/settings.md, such as uast or tempacl"
    train.add_argument("--method", help=methods)
    train.add_argument("--unlabelled", dest="texts", metavar="PATH", help="text for self-training: a file or a folder")
    others = "learn from other corpora too, by name or path; with none named, from all the public ones"
    train.add_argument("--with", dest="extra", nargs="*", metavar="CORPUS", help=others)
    train.add_argument("--from", dest="start", metavar="MODEL", help="start from a saved model, such as news")
    for command in (run, check, train):
        command.add_argument(
            "--set",
            dest="changes",
            nargs="+",
            action="extend",
            default=[],
            metavar="KEY=VALUE",
            help="change a setting",
        )

    predict = add_command("predict", _predict, "find events and their relations with a saved model")
    timeline = add_command("timeline", _timeline, "put a text's events in order, with their dates")
    for command in (predict, timeline):
        command.add_argument("model", help=MODELS)
        inputs = "a text or corpus file, a folder, or - for standard input"
        command.add_argument("source", nargs="?", default="-", metavar="input", help=inputs)
    written = 'the day of writing, from which "Tuesday" and "last year" are counted'
    timeline.add_argument("--date", metavar="YYYY-MM-DD", help=written)
    formats = "a .csv, .html or .jsonl file; otherwise it is printed"
    timeline.add_argument("--out", type=Path, metavar="FILE", help=formats)
    timeline.add_argument("--fixes", type=Path, metavar="FILE", help="a CSV file of your corrections")
    timeline.add_argument(
        "--chronology", dest="merged", action="store_true", help="one list for all the documents, by date"
    )
    predict.add_argument("--out", type=Path, metavar="FILE", help="instead of standard output")
    predict.add_argument("--consistent", action=argparse.BooleanOptionalAction, help="decode with the integer program")
    for command in (evaluate, predict, timeline):
        command.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
        precisions = "auto, fp32, bf16 or int8; by default the one that the model was trained in, if that is fast here"
        command.add_argument("--precision", help=precisions)
        command.add_argument("--encoder", metavar="DIR", help="a folder that holds the model's base encoder")
    for command in (train, evaluate, predict, timeline):
        command.add_argument("--trust-code", action="store_true", help="run code that a model or an encoder comes with")

    init = add_command("init", _init, "copy the notebooks and params files into a folder")
    init.add_argument("folder", type=Path, metavar="DIR")
    return parser


def _run(**options: Any) -> None:
    from etre_core.experiments.batch.runner import run_notebooks

    run_notebooks(**options)


def _check(**options: Any) -> None:
    from etre_core.experiments.check.command import check

    check(**options)


def _html(results: Path) -> None:
    from etre_core.experiments.reports.site.build import build_site

    print(build_site(results))


def _data(**options: Any) -> None:
    from etre_core.data.formats.export import export

    export(**options)


def _train(source: str, out: Path, changes: list[str], **flags: Any) -> None:
    from etre_core.experiments.parameters import settings_from_assignments
    from etre_core.prediction import train_model, train_news
    from etre_core.settings import Joint

    settings = {key: value for key, value in flags.items() if value not in (None, False)}
    if "extra" in settings:
        settings.setdefault("method", "joint")
        settings["extra"] = settings["extra"] or Joint().extra
    settings |= settings_from_assignments(changes)
    if source == "news" and not Path("news").exists():
        predictor = train_news(out, **settings)
    else:
        predictor = train_model(source, out=out, **settings)
    test, events = predictor.card["scores"]["test"]["f1"], predictor.card["event_scores"]["test"]["f1"]
    print(f"{predictor}, test F1 {test:.1f}; events' span F1 on test {events:.1f}. Saved in {out}")


def _predict(**options: Any) -> int:
    from etre_core.prediction.batch import predict_files

    return predict_files(**options)


def _timeline(**options: Any) -> int:
    from etre_core.prediction.batch import write_timelines

    return write_timelines(**options)


def _init(folder: Path) -> None:
    from etre_core.project import copy_project

    copy_project(folder)
    print(f"{folder} now has notebooks/ and params/. From there, try: etre run params/demo.yml")


def _score(missing: str, as_json: bool, **options: Any) -> None:
    from etre_core.data.formats.scoring import as_text, score_files

    with contextlib.redirect_stdout(sys.stderr):  # notices must not mix with the scores
        scores = score_files(lenient=missing == "wrong", **options)
    print(json.dumps(scores) if as_json else as_text(scores))


def _evaluate(model: str, corpus: str, as_json: bool, **options: Any) -> None:
    from etre_core.data.formats.scoring import as_text
    from etre_core.prediction import evaluate, load_model

    scoring = {key: options.pop(key) for key in ("rule", "split", "matres_split")}
    with contextlib.redirect_stdout(sys.stderr):
        scores = evaluate(load_model(model, **options), corpus, **scoring)
    print(json.dumps(scores) if as_json else as_text(scores))
