"""The `etre` command. Each subcommand imports what it needs, so that `--help` does not wait for torch."""

import argparse
import contextlib
import json
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from etre_core.errors import InputError, RunError

__all__ = ["main"]

SOURCES = "tbdense, matres, tddman, demo, demo4, or a file or folder of JSON Lines, TimeML or CSV"


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for a user's mistake, 1 for another failure."""
    options = _parser().parse_args(arguments)
    earlier = signal.signal(signal.SIGTERM, _terminate)
    try:
        options.command(options)
    except (InputError, RunError, FloatingPointError, OSError) as error:
        print(f"etre: {error}", file=sys.stderr)
        mistakes = (InputError, FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError)
        return 2 if isinstance(error, mistakes) else 1
    except KeyboardInterrupt as interruption:
        cause = interruption.args[0] if interruption.args else signal.SIGINT
        hint = "; the same command carries on" if options.command is _run else ""
        print(f"etre: stopped by {cause.name}{hint}", file=sys.stderr)
        return 128 + cause
    finally:
        signal.signal(signal.SIGTERM, earlier)
    return 0


def _terminate(_number: int, _frame: object) -> None:
    raise KeyboardInterrupt(signal.SIGTERM)  # unwinds like Ctrl-C, so that jobs are stopped and scratch files removed


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("etre", description="Event temporal relation extraction.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="train a profile's runs and execute its notebooks")
    run.add_argument("params", type=Path, help="a params file, such as params/demo.yml")
    run.add_argument("--only", nargs="+", action="extend", default=[], metavar="NOTEBOOK", help="by name or number")
    run.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change a setting")
    run.add_argument("--results", type=Path, metavar="DIR", help="instead of results/<profile>")
    run.add_argument("--no-train", action="store_true", help="render the stored runs, and train nothing")
    run.add_argument("--dry-run", action="store_true", help="list the runs done and to do")
    run.add_argument("--jobs", type=int, metavar="N", help="train up to N independent runs at once")
    run.add_argument("--slurm", action="store_true", help="send each run to a SLURM cluster")
    run.set_defaults(command=_run)

    pages = commands.add_parser("html", help="write rendered notebooks as web pages, with an index")
    pages.add_argument("results", type=Path, help="a results folder, such as results/cpu")
    pages.set_defaults(command=_html)

    data = commands.add_parser("data", help="write a corpus as JSON Lines")
    data.add_argument("source", help=SOURCES)
    data.add_argument("--out", type=Path, required=True, metavar="DIR")
    data.add_argument("--matres-split", default="tempacl", help="tempacl (the default), timebank or timebank-small")
    data.set_defaults(command=_data)

    score = commands.add_parser("score", help="score predicted relations against gold ones")
    score.add_argument("gold", type=Path)
    score.add_argument("predicted", type=Path)
    score.add_argument("--rule", default="all", help="all (the default), vague-negative or drop-vague")
    score.add_argument("--json", action="store_true")
    score.set_defaults(command=_score)

    train = commands.add_parser("train", help="train one model and save it as a folder")
    train.add_argument("source", help=SOURCES)
    train.add_argument("--out", type=Path, required=True, metavar="MODEL")
    methods = "baseline (the default), uast, self-training, control, mean-teacher, han, tempacl or cert"
    train.add_argument("--method", default="baseline", help=methods)
    train.add_argument("--unlabelled", metavar="PATH", help="text for self-training: a file or a folder")
    train.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change a setting")
    train.set_defaults(command=_train)

    predict = commands.add_parser("predict", help="find events and their relations with a saved model")
    predict.add_argument("model", type=Path)
    predict.add_argument(
        "input", nargs="?", default="-", help="a .txt or .jsonl file, a folder, or - for standard input"
    )
    predict.add_argument("--out", type=Path, metavar="FILE", help="instead of standard output")
    predict.add_argument("--consistent", action=argparse.BooleanOptionalAction, help="decode with the integer program")
    predict.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    predict.set_defaults(command=_predict)

    init = commands.add_parser("init", help="copy the notebooks and params files into a folder")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.set_defaults(command=_init)
    return parser


def _run(options: argparse.Namespace) -> None:
    from etre_core.experiments.runner import run_notebooks

    run_notebooks(
        options.params,
        only=options.only,
        assignments=options.set,
        results=options.results,
        train=not options.no_train,
        dry_run=options.dry_run,
        jobs=options.jobs,
        slurm=options.slurm,
    )


def _html(options: argparse.Namespace) -> None:
    from etre_core.experiments.pages import write_pages

    print(write_pages(options.results))


def _data(options: argparse.Namespace) -> None:
    from etre_core.data.corpora import read_source
    from etre_core.data.documents import write_documents

    for name, documents in read_source(options.source, options.matres_split).items():
        write_documents(documents, target := options.out / f"{name}.jsonl")
        print(f"{target}: {len(documents)} documents, {sum(len(d.relations) for d in documents)} pairs")


def _train(options: argparse.Namespace) -> None:
    from etre_core.experiments.parameters import settings_from_assignments
    from etre_core.prediction import save_model, train_model
    from etre_core.prediction.saved import check_destination

    changes = {"method": options.method} | settings_from_assignments(options.set)
    check_destination(options.out)
    predictor = train_model(options.source, texts=options.unlabelled, **changes)
    save_model(predictor, options.out)
    test, events = predictor.card["scores"]["test"]["f1"], predictor.card["event_scores"]["test"]["f1"]
    print(f"{predictor}, test F1 {test:.1f}; events' span F1 on test {events:.1f}. Saved in {options.out}")


def _predict(options: argparse.Namespace) -> None:
    from etre_core.data.documents import as_lines, write_documents
    from etre_core.prediction import load_model, read_texts

    if options.out and options.out.is_dir():
        raise InputError(f"--out: {options.out} is a folder, and a file is needed")
    if options.out and options.out.resolve() == Path(options.input).resolve():
        raise InputError(f"--out: {options.out} is the input, which would be lost")
    with contextlib.redirect_stdout(sys.stderr):  # progress must not mix with the documents
        texts, predictor = read_texts(options.input), load_model(options.model, device=options.device)
        documents = predictor.predict(texts, consistent=options.consistent)
    if options.out:
        write_documents(documents, options.out)
    else:
        sys.stdout.buffer.write(as_lines(documents).encode())


def _init(options: argparse.Namespace) -> None:
    from etre_core.project import copy_project

    copy_project(options.folder)
    print(f"{options.folder} now has notebooks/ and params/. From there, try: etre run params/demo.yml")


def _score(options: argparse.Namespace) -> None:
    from etre_core.data.scoring import score_files

    scores = score_files(options.gold, options.predicted, options.rule)
    line = "precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f} ({pairs} pairs, rule: {rule})"
    print(json.dumps(scores) if options.json else line.format(**scores))
