"""Fetch the corpora's raw files, once each, pinned by the checksums in `checksums.txt`."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry

from etre_core.errors import InputError
from etre_core.support.files import cache_folder, replacing
from etre_core.support.overwriting import has_checksum
from etre_core.support.progress import bar, say

ORIGIN = "https://raw.githubusercontent.com"
TIMEOUTS = (10, 30)  # seconds to connect, and of silence after that

# The three TimeML collections that several corpora label, and one that a machine tagged.
_TEMPEVAL3 = "qiangning/StructTempRel-EMNLP17/d6518a5a79d940d749c95ee5b72830714b132238/data/TempEval3"
TIMEBANK = f"{_TEMPEVAL3}/Training/TBAQ-cleaned/TimeBank"
AQUAINT = f"{_TEMPEVAL3}/Training/TBAQ-cleaned/AQUAINT"
PLATINUM = f"{_TEMPEVAL3}/Evaluation/te3-platinum"
SILVER = f"{_TEMPEVAL3}/Training/TE3-Silver-data-0"


class _SpokenRetry(Retry):
    def sleep_for_retry(self, response: BaseHTTPResponse) -> bool:
        if seconds := self.get_retry_after(response):
            say(f"  waiting {seconds:.0f} s, as the server asks")
        return super().sleep_for_retry(response)


# Waits 0, 2, 4 … 32 s, or as Retry-After says. A host that cannot be reached is tried just once more, without a wait.
RETRY = _SpokenRetry(
    total=6, connect=1, other=1, backoff_factor=1, status_forcelist=(429, *range(500, 600)), raise_on_status=False
)


@cache
def checksums() -> dict[str, str]:
    """The SHA-256 of each file, by its `owner/repository/commit/path`."""
    lines = Path(__file__).with_name("checksums.txt").read_text().splitlines()
    return dict(line.split() for line in lines)


def fetch(names: Sequence[str]) -> list[Path]:
    """The local copies of these files. One that is missing or damaged is fetched from `ETRE_MIRROR`, or from GitHub."""
    folder, source = cache_folder() / "corpora", (os.environ.get("ETRE_MIRROR") or ORIGIN).rstrip("/")
    if source.startswith("file://"):
        source = url2pathname(urlparse(source).path)
    missing = [name for name in names if not has_checksum(folder / name, checksums()[name])]
    if missing:
        # No path is named, since this line may end up in a rendered notebook that is shared.
        say(f"Fetching {len(missing)} corpus files from {'GitHub' if source == ORIGIN else 'ETRE_MIRROR'}")
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        for name in bar(missing, "fetching"):
            _retrieve(f"{source}/{name}", folder / name, checksums()[name], session)
    return [folder / name for name in names]


def fetch_folder(folder: str, suffix: str = "") -> list[Path]:
    """Fetch all the pinned files in a folder. Returns those with this suffix."""
    paths = fetch([name for name in checksums() if name.startswith(f"{folder}/")])
    return [path for path in paths if path.name.endswith(suffix)]


def fetch_labelled(label_file: str, folder: str) -> dict[Path, list[list[str]]]:
    """Fetch a table of labels, and the TimeML files that its first column names. Returns each file's rows."""
    rows = defaultdict(list)
    for line in fetch([label_file])[0].read_text().splitlines():
        name, *row = line.split("\t")
        rows[name].append(row)
    return {path: rows[path.stem] for path in fetch([f"{folder}/{name}.tml" for name in sorted(rows)])}


def _retrieve(address: str, copy: Path, checksum: str, session: requests.Session) -> None:
    try:
        content = _read(address, session)
    except OSError as error:
        raise InputError(
            f"cannot fetch {address}: {error.strerror or type(error).__name__ + ': ' + str(error)}. "
            "The files fetched so far are kept, and running again resumes. "
            "Or set ETRE_MIRROR to a folder or URL that holds the corpora."
        ) from None
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(f"{address}: wrong checksum; its SHA-256 should be {checksum}")
    try:
        with replacing(copy) as scratch:
            scratch.write_bytes(content)
    except OSError as error:
        raise InputError(
            f"cannot write {copy}: {error.strerror}. Make room, or set ETRE_CACHE; running again resumes."
        ) from None


def _read(address: str, session: requests.Session) -> bytes:
    if not address.startswith(("http://", "https://")):
        return Path(address).expanduser().read_bytes()

    def get() -> bytes:
        response = session.get(address, timeout=TIMEOUTS)
        response.raise_for_status()
        return response.content

    for _ in range(2):  # Retry ends with the headers, and so misses a connection that drops inside the body
        with suppress(requests.exceptions.ChunkedEncodingError):
            return get()
    return get()
