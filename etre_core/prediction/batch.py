"""`etre predict` and `etre timeline`: each document is written as soon as it is done, and a bad one stops no other."""

import contextlib
import errno
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from etre_core.data.documents import Document, Found, as_lines
from etre_core.encoders.cards import files_loaded
from etre_core.errors import InputError
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.saved import load_model
from etre_core.prediction.texts import each_text, input_files
from etre_core.support.overwriting import add_to_ledger, check_replaceable, lies_in, named_by_out

Convert = Callable[[Predictor, Sequence[Document]], list[str]]


def predict_files(model: Path, source: str, out: Path | None, consistent: bool | None, **loading: Any) -> int:
    """Returns the exit status: 2 if some input was bad, and 1 if a document failed for another reason."""
    if out is not None and out.suffix.lower() in (".csv", ".tsv", ".html", ".htm"):
        print(f"etre: {out} will hold JSON Lines. For CSV or HTML, use: etre timeline", file=sys.stderr)

    def convert(predictor: Predictor, documents: Sequence[Document]) -> list[str]:
        return [as_lines([document]) for document in predictor.predict(documents, consistent=consistent)]

    return process_files(model, source, out, convert, **loading)


def process_files(
    model: Path,
    source: str,
    out: Path | None,
    convert: Convert,
    start: str = "",
    end: Callable[[], str] = str,
    **loading: Any,
) -> int:
    """Write what `convert` makes of each document, with `start` before the first and `end` after the last."""
    loaded = cache(lambda: load_model(model, **loading))  # bad input need not wait for the model
    statuses, written = list[int](), 0

    def groups() -> Iterator[list[Found]]:
        waiting: list[Found] = []
        for found in each_text(source, out):
            if isinstance(found, InputError):
                statuses.append(_complain(found, str(found)))
                continue
            if waiting and not loaded().shares_batches([each.document for each in (*waiting, found)]):
                yield waiting
                waiting = []
            waiting.append(found)
        if waiting:
            yield waiting

    def predicted(predictor: Predictor, group: list[Found]) -> Iterator[str]:
        try:
            yield from convert(predictor, [found.document for found in group])
        except Exception as error:  # such as a lack of memory
            if len(group) > 1:  # find the one that fails
                yield from (text for found in group for text in predicted(predictor, [found]))
                return
            cause = str(error) if isinstance(error, InputError) else f"document {group[0].document.id!r}: {error!r}"
            statuses.append(_complain(error, f"{group[0].place}, {cause}"))

    output = _output(out, source, files_loaded(model, loading.get("encoder")))
    with output as file, contextlib.redirect_stdout(sys.stderr):  # progress must not mix with documents
        replaces = out is not None and out.is_file()
        for text in (text for group in groups() for text in predicted(loaded(), group)):
            line = (text if written else start + text).encode()
            if replaces and not written:  # an earlier output stays until there is something in its place
                file.truncate(0)
            file.write(line)
            file.flush()
            written += 1
        file.write(end().encode() if written else b"")
    if not statuses and not written:
        if Path(source).is_dir():
            raise InputError(f"{source}: the folder holds no document")
        if out:  # an empty file has an empty result
            out.write_bytes((start + end()).encode())
    if statuses and len(statuses) + written > 1:
        print(f"etre: documents written: {written}; faults, named above: {len(statuses)}", file=sys.stderr)
    return min(statuses, default=0)


def _complain(error: Exception, message: str) -> int:
    print(f"etre: {message}", file=sys.stderr)
    return 2 if isinstance(error, InputError) else 1


@contextlib.contextmanager
def _output(out: Path | None, source: str, model_files: Sequence[Path]) -> Iterator[BinaryIO]:
    if out is None:
        yield sys.stdout.buffer
        return
    if out.is_dir():
        raise InputError(f"--out: {out} is a folder, and a file is needed")
    check_replaceable([out], is_own=named_by_out, inputs=[*input_files(source), *model_files])
    is_new = not out.exists()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("ab") as file:
            yield file
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and out.is_file():  # keep the whole documents
            os.truncate(out, out.read_bytes().rfind(b"\n") + 1)
        raise type(error)(f"{error.filename or out}: {error.strerror}") from None
    finally:
        if is_new and out.is_file() and out.stat().st_size == 0:
            out.unlink()
        elif out.is_file() and source != "-" and lies_in(out, Path(source)):  # or it would be an input the next time
            with contextlib.suppress(OSError):  # a full disk has been reported already
                add_to_ledger(out, "predictions", Path(source))
