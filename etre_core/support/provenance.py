"""Where a stored result came from: versions, commit and time."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any


def provenance(**versions: object) -> dict[str, Any]:
    packages = {package: version(package) for package in ("etre", "torch", "transformers")}
    return {
        "versions": versions | {"python": sys.version.split()[0]} | packages,
        "commit": _commit(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _commit() -> str | None:
    """The commit of the checkout that this package runs from, if it runs from one."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists() or not shutil.which("git"):
        return None

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=checkout, capture_output=True, text=True).stdout.strip()

    # Only the package's own changes count: a run always changes the results.
    return git("rev-parse", "--short=12", "HEAD") + ("-dirty" if git("status", "--porcelain", "etre_core") else "")
