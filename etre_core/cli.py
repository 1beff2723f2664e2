"""The `etre` command. Each subcommand imports what it needs, so that `--help` does not wait for torch."""

import argparse
import json
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from etre_core.errors import InputError, RunError

__all__ = ["main"]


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
        print(f"etre: stopped by {cause.name}; the same command carries on", file=sys.stderr)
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
    data.add_argument("source", help="tbdense, matres, demo, demo4, a JSON Lines file, or a folder with one a split")
    data.add_argument("--out", type=Path, required=True, metavar="DIR")
    data.add_argument("--matres-split", default="tempacl", help="tempacl (the default), timebank or timebank-small")
    data.set_defaults(command=_data)

    score = commands.add_parser("score", help="score predicted relations against gold ones")
    score.add_argument("gold", type=Path)
    score.add_argument("predicted", type=Path)
    score.add_argument("--rule", default="all", help="all (the default), vague-negative or drop-vague")
    score.add_argument("--json", action="store_true")
    score.set_defaults(command=_score)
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
    from etre_core.data.corpora import CORPORA, SPLITS, load_corpus
    from etre_core.data.documents import read_documents, write_documents

    path = Path(options.source)
    if options.source in CORPORA:
        parts = load_corpus(options.source, options.matres_split).splits
    elif path.is_dir():
        parts = {split: read_documents(path / f"{split}.jsonl") for split in SPLITS}
    elif path.exists():
        parts = {"documents": read_documents(path)}
    else:
        raise InputError(f"{path}: no such file or folder, and none of the corpora {', '.join(CORPORA)}")
    for name, documents in parts.items():
        write_documents(documents, target := options.out / f"{name}.jsonl")
        print(f"{target}: {len(documents)} documents, {sum(len(d.relations) for d in documents)} pairs")


def _score(options: argparse.Namespace) -> None:
    from etre_core.data.scoring import score_files

    scores = score_files(options.gold, options.predicted, options.rule)
    line = "precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f} ({pairs} pairs, rule: {rule})"
    print(json.dumps(scores) if options.json else line.format(**scores))
