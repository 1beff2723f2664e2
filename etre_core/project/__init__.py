"""`etre init`. The folders here link to the checkout's, so that an installed package carries copies of them."""

import shutil
from pathlib import Path

from etre_core.errors import InputError

__all__: list[str] = []


def copy_project(folder: Path) -> None:
    """A file that the user has changed is never overwritten."""
    here = Path(__file__).parent
    names = [path.relative_to(here) for pattern in ("notebooks/*.ipynb", "params/*.*") for path in here.glob(pattern)]
    for name in names:
        if (folder / name).exists() and (folder / name).read_bytes() != (here / name).read_bytes():
            raise InputError(f"{folder / name}: it exists, and differs from the package's; choose another folder")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(here / name, folder / name)
    if not (folder / "docs").exists():  # the manual, which the notebooks link to
        shutil.copytree(here / "docs", folder / "docs")
