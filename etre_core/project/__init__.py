"""`etre init`. The folders here link to the checkout's, so that an installed package carries copies of them."""

import shutil
from pathlib import Path

from etre_core.support.overwriting import check_replaceable, has_content


def copy_project(folder: Path) -> None:
    """A file that the user has changed is never overwritten."""
    here = Path(__file__).parent
    patterns = "notebooks/*.ipynb", "notebooks/[!.]*/*.py", "params/*.*"
    names = [path.relative_to(here) for pattern in patterns for path in here.glob(pattern)]
    contents = {folder / name: (here / name).read_bytes() for name in names}
    check_replaceable(contents, is_own=lambda target: has_content(target, contents[target]))
    for target, content in contents.items():
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
    if not (folder / "docs").exists():  # the manual, which the notebooks link to
        shutil.copytree(here / "docs", folder / "docs")
