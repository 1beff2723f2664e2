"""Lay the pages out as a Sphinx project, and build it. The site loads nothing from another host."""

import io
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

import nbformat
from sphinx.application import Sphinx
from sphinx.search import js_index
from sphinx.util.docutils import docutils_namespace

from etre_core.errors import InputError
from etre_core.experiments.reports.site.pages import PROJECT, Pages
from etre_core.support.files import read_text
from etre_core.support.overwriting import check_replaceable, everything_in
from etre_core.support.progress import warn

CONFIGURATION = {
    "project": "etre",
    "extensions": ["myst_nb", "etre_core.experiments.reports.site.equations"],
    "html_theme": "furo",
    "html_title": "etre",
    "html_static_path": ["static"],
    "html_extra_path": ["files"],
    "html_css_files": ["site.css"],
    "html_copy_source": False,
    "html_show_copyright": False,
    "html_use_index": False,
    "html_math_renderer": "mathml",
    "exclude_patterns": ["files"],
    "smartquotes": False,
    "myst_enable_extensions": ["dollarmath"],
    "myst_dmath_double_inline": True,
    "myst_heading_anchors": 4,
    "nb_execution_mode": "off",
    "nb_render_markdown_format": "myst",
    "nb_code_prompt_show": "Show the code",
    "nb_code_prompt_hide": "Hide the code",
}


def build_site(results: Path) -> Path:
    """Build the site of a results folder into its `html/`, and return the front page."""
    paths = [path for path in sorted(results.glob("notebooks/[!.]*.ipynb")) if not path.stem.endswith(".failed")]
    if not paths:
        raise InputError(f"{results}: there is no rendered notebook in its notebooks/; `etre run` makes them")
    notebooks = {path.stem: _read(path) for path in paths}
    site = results / "html"
    is_ours = all((site / "_static" / name).is_file() for name in ("site.css", "math.ttf"))  # an earlier build's
    check_replaceable([site / "index.html"], is_own=lambda _: is_ours)  # the likely clash, before the long work
    with tempfile.TemporaryDirectory() as scratch, docutils_namespace():
        source, built = Path(scratch, "source"), Path(scratch, "built", "html")
        pages = Pages(results, source, notebooks)
        pages.write_all()
        static = source / "static"
        static.mkdir()
        shutil.copyfile(Path(__file__).with_name("site.css"), static / "site.css")
        (static / "math.ttf").write_bytes((files("ziamath.fonts") / "STIXTwoMath-Regular.ttf").read_bytes())
        for folder in filter(Path.is_dir, (results / "tables", results / "figures")):
            shutil.copytree(folder, source / "files" / folder.name)
        shutil.copytree(PROJECT / "docs", source / "files/manual", ignore=shutil.ignore_patterns("*.md"))
        doctrees = Path(scratch, "doctrees")
        Sphinx(source, None, built, doctrees, "html", dict(CONFIGURATION), status=None, warning=io.StringIO()).build()
        check_replaceable([site / path.relative_to(built) for path in everything_in(built)], is_own=lambda _: is_ours)
        gone = _page_names(site) - _page_names(built) if is_ours else set()
        shutil.copytree(built, site, dirs_exist_ok=True)
        for name in gone:
            (site / f"{name}.html").unlink(missing_ok=True)
    if unlinked := sorted(pages.unlinked):
        warn(f"the site lacks the targets of {len(unlinked)} links, which are plain text: {', '.join(unlinked):.200}")
    return site / "index.html"


def _page_names(site: Path) -> set[str]:
    """The pages that a build made, by its search index. A user's copy of one is not among them."""
    index = site / "searchindex.js"
    return set(js_index.loads(read_text(index))["docnames"]) if index.is_file() else set()


def _read(path: Path) -> nbformat.NotebookNode:
    try:
        return nbformat.reads(read_text(path), 4)
    except nbformat.reader.NotJSONError:
        raise InputError(f"{path}: not a whole notebook; render it again") from None
