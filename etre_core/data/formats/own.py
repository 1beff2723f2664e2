"""One's own corpus: one file, a folder of files, or a folder of splits."""

import re
from collections import Counter
from pathlib import Path

from etre_core.data.documents import SPLITS, Found, Splits, pairs_of
from etre_core.data.formats.links import Skipped, check_slips, report
from etre_core.data.formats.offsets import check_offsets
from etre_core.data.formats.readers import SUFFIXES, files_to_read, read_file, report_unread, without_brat_texts
from etre_core.data.splits import SPLIT_NAMES
from etre_core.errors import InputError, OtherFormat
from etre_core.relations import INTERVAL_LABELS, INVERSE
from etre_core.support.files import files_in
from etre_core.support.progress import say


def read_parts(path: Path, *, refuse_offsets: bool = True) -> Splits:
    """The documents by split, or all under `documents` if neither the path nor a column gives splits."""
    files, skipped = _files_by_split(path), Skipped()
    found = _read_all(path, files, skipped)
    if not found:
        raise InputError(f"{path}: it holds no document")
    doubts = check_slips(found)
    check_offsets(found, refuse=refuse_offsets)
    parts = _by_split(path, found, by_file=any(files.values()))
    report(path, skipped)
    for doubt in doubts:
        say(doubt)
    _report_doubtful_splits(parts, path)
    return parts


def _files_by_split(path: Path) -> dict[Path, str | None]:
    if not path.is_dir():
        return dict.fromkeys(files_in(path))
    files = without_brat_texts(files_to_read(path, SUFFIXES))
    if not (readable := [file for file in files if file.suffix.lower() in SUFFIXES]):
        example = f"; it has {files[0].relative_to(path)}" if files else ""
        raise OtherFormat(path, f"the folder holds no {', '.join(SUFFIXES)} file{example}")
    report_unread(path, [file for file in files if file.suffix.lower() not in SUFFIXES], "files of other formats")
    tops = {file: Path(file.relative_to(path).parts[0]).stem.lower() for file in readable}
    if not (named := set(tops.values()) & set(SPLITS)):
        # Names such as data/news_train.v1.jsonl count only if every file has one: train_crash.tml is a story.
        splits = {file: _split_in(file.relative_to(path)) for file in readable}
        return splits if all(splits.values()) and len(set(splits.values())) > 1 else dict.fromkeys(readable)
    # A name such as `valid` stands for its split only where nothing has the split's own name.
    names = {name: split for name, split in SPLIT_NAMES.items() if name == split or split not in named}
    report_unread(path, [file for file, top in tops.items() if top not in names], "files that are in no split")
    return {file: names[top] for file, top in tops.items() if top in names}


def _split_in(file: Path) -> str | None:
    return next((SPLIT_NAMES[word] for word in re.findall("[a-z]+", str(file).lower()) if word in SPLIT_NAMES), None)


def _read_all(path: Path, files: dict[Path, str | None], skipped: Skipped) -> list[Found]:
    """Each document, with its split. A file in another format is skipped if no file of its suffix could be read."""
    stems, found, suffixes_read = Counter(file.stem for file in files), [], set()
    places: dict[object, str] = {}
    unread: dict[Path, OtherFormat] = {}
    for file, split in files.items():
        # Files of one name are told apart by their folders: the documents of train/a.csv are train/a-2 and so on.
        name = file.stem if stems[file.stem] == 1 else file.relative_to(path).with_suffix("").as_posix()
        for item in read_file(file, name, skipped, labelled=True):
            if isinstance(item, Found):
                _check_is_new(item, item.document.id.replace(name, file.stem, 1), places)
                found.append(item._replace(split=item.split or split))
                suffixes_read.add(file.suffix.lower())
            elif isinstance(item, OtherFormat) and split is None:
                unread.setdefault(file, item)
            else:
                raise item
    for file, error in unread.items():  # such as metadata.csv among TimeML; among other CSV files it is a mistake
        if not found or file.suffix.lower() in suffixes_read:
            raise error
        say(f"{error.place}: skipped: {error.cause}")
    return found


def _check_is_new(found: Found, short_id: str, places: dict[object, str]) -> None:
    """Refuse an id that was seen before, and a file's copy in another folder. `short_id` lacks the folder."""
    for key in (found.document.id, (short_id, found.document.text)):
        if key in places:
            raise InputError(f"{found.place}: the document id {short_id!r} is used twice, also in {places[key]}")
        places[key] = found.place


def _by_split(path: Path, found: list[Found], *, by_file: bool) -> Splits:
    """`by_file` tells that the names of files give the splits. Otherwise a column does, if it names several."""
    splits = {one.split for one in found}
    if not by_file and len(splits) == 1:
        return {"documents": [one.document for one in found]}
    parts: Splits = {split: [] for split in SPLITS if split in splits}
    first: dict[str, Found] = {}
    for one in found:
        place, document, split = one
        if split is None:
            raise InputError(f"{place}: it names no split, and the corpus's other files do")
        other = first.setdefault(document.whole, one)
        if other.split != split:
            raise InputError(
                f"{place}: the document {document.whole!r} is in {split} here, and in {other.split} at "
                f"{other.place}; a document must lie in one split"
            )
        parts[split].append(document)
    if not by_file and splits == {"train", "dev"}:
        say(f"{path}: no row's split is test, so the rows of dev serve as test")
        parts["test"] = parts.pop("dev")
    return parts


def _report_doubtful_splits(parts: Splits, path: Path) -> None:
    if any(hasattr(document, "split") for document in parts.get("documents", ())):
        say(f"{path}: the key 'split' is not read in JSON Lines; files named train, dev and test give the splits")
    trained = {document.text_hash for document in parts.get("train", ())}
    for split in ("dev", "test"):
        if copies := sum(document.text_hash in trained for document in parts.get(split, ())):
            say(f"{path}: {split} documents with the text of one in train: {copies}")


def labels_of(parts: Splits) -> tuple[str, ...]:
    """Those that occur, with their inverses: ours first, in their usual order."""
    found = {str(pair.label) for documents in parts.values() for pair in pairs_of(documents)}
    ours = [label for label in INTERVAL_LABELS if {label, INVERSE[label]} & found]
    return (*ours, *sorted(found - set(ours)))
