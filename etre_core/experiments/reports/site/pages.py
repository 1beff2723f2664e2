"""The site's pages as Markdown and notebooks, with each link turned to the page or file that it stands for."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode

from etre_core.errors import InputError
from etre_core.support.files import read_text, write_text
from etre_core.support.markdown import as_markdown

PACKAGE = Path(__file__).parents[3]
PROJECT = PACKAGE / "project"
LINK = re.compile(r"(!?)\[([^\[\]]*)\]\((?!\w+:)([^()\s#]+\.\w+)(#[^()\s]*)?\)")  # to a file of the project
FIGURE_LABEL = re.compile(r"(.*) \[(figures/[^/]+\.png)\]")  # its title and its file, as `save_figure` sets them
TOP_PAGES = {"README.md": "start", "CHANGELOG.md": "changelog"}  # as the manual names them
PARAMETERS = {"parameters", "injected-parameters"}
ORPHAN = "---\norphan: true\n---\n"  # starts a page that is linked to, and not in the contents


@dataclass
class Pages:
    """Writes the sources of the site for the folder `results` into `folder`."""

    results: Path
    folder: Path
    notebooks: Mapping[str, NotebookNode]
    unlinked: set[str] = field(default_factory=set)  # targets that the site lacks, whose links became plain text
    _written: set[str] = field(default_factory=set)

    def write_all(self) -> None:
        readme = read_text(PROJECT / "README.md")
        # The manual's pages in the README's order, and then any that it does not list.
        manual = dict.fromkeys(re.findall(r"\(docs/([\w-]+)\.md", readme.partition("## Manual")[2]))
        manual |= dict.fromkeys(sorted(path.stem for path in PROJECT.glob("docs/*.md")))
        for name in manual:
            self._write(f"manual/{name}", read_text(PROJECT / f"docs/{name}.md"))
        self._write("manual/start", "# Getting started\n" + readme.partition("\n")[2])
        self._write("manual/changelog", read_text(PROJECT / "CHANGELOG.md"))
        tables = {read_text(path): path.stem for path in self.results.glob("tables/[!.]*.md")}
        entries, front = [], self._front()  # before the summary's links are turned, or they would be turned twice
        for name, notebook in self.notebooks.items():
            for cell in notebook.cells:
                self._adapt_cell(cell, tables)
            write_text(self.folder / f"{name}.ipynb", nbformat.writes(notebook))
            question = notebook.cells[0].source.partition("\n")[0].lstrip("# ")
            entries.append(f"{name.partition('_')[0]} {question} <{name}>")
        manual_entries = [f"manual/{name}" for name in ("start", *manual, "changelog")]
        self._write("index", front + _toctree("Results", entries) + _toctree("Manual", manual_entries))

    def _front(self) -> str:
        """The front page. Its verdicts are the answer of the summary notebook."""
        page = read_text(Path(__file__).with_name("front.md"))
        summary = self.notebooks.get("11_summary", NotebookNode(cells=[]))
        outputs = (output for cell in summary.cells for output in cell.get("outputs", ()))
        answers = [output.data["text/markdown"] for output in outputs if output.get("metadata", {}).get("answer")]
        verdicts = answers[0] if answers else "The summary has not been rendered in this folder."
        return page.format(verdicts=verdicts, results=as_markdown(self.results.resolve().name))

    def _adapt_cell(self, cell: NotebookNode, tables: Mapping[str, str]) -> None:
        """Hide what a reader does not need, and link tables and figures to their files.

        `tables` gives the name of each saved table by its Markdown.
        """
        if cell.cell_type == "markdown":
            cell.source = self._relink(cell.source)
        if PARAMETERS & set(cell.metadata.get("tags", ())):  # the answer names the profile
            cell.metadata.tags = ["remove-cell"]
        elif cell.cell_type == "code" and re.fullmatch(r"source\(.*\)", cell.source):  # its output is the code
            cell.metadata.tags = ["remove-input"]
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            figure = FIGURE_LABEL.fullmatch(data.get("text/plain", ""))
            if markdown := data.get("text/markdown"):
                downloads = _downloads(tables[markdown], "tables") if markdown in tables else ""
                data["text/markdown"] = self._relink(markdown) + downloads
            elif figure and (self.results / figure[2]).exists():
                data["text/html"] = _picture(*figure.groups())
                data.pop("image/png", None)

    def _write(self, page: str, markdown: str) -> None:
        self._written.add(page)  # first, since it may link to itself
        write_text(self.folder / f"{page}.md", self._relink(markdown, posixpath.dirname(page)))

    def _relink(self, markdown: str, folder: str = "") -> str:
        """Point the links of a page in `folder` to this site. A results folder may well lack some of the targets."""

        def replace(link: re.Match[str]) -> str:
            image, words, target, anchor = link.groups("")
            if (found := self._target(target, folder)) is None:
                # A notebook may be of another release, whose manual had other pages.
                if folder == "manual" and re.fullmatch(r"(docs/)?[^/]+", target):
                    raise InputError(f"the link [{words}]({target}) leads to no page of the manual")
                self.unlinked.add(target)
                return "" if image else words
            path = posixpath.relpath(found, folder or ".")
            if found.endswith((".md", ".ipynb")):
                return f"[{words}]({path}{anchor.lower()})"
            return _picture(words, path) if image else f'<a href="{quote(path)}">{escape(words)}</a>'

        return LINK.sub(replace, markdown)

    def _target(self, link: str, folder: str) -> str | None:
        """The site's path for a link, or None. The page of a table or of a source file is written on first use.

        Only the end of the link counts, so that a results folder may lie anywhere.
        """
        *_, parent, name = ["", *link.split("/")]
        stem, suffix = posixpath.splitext(name)
        if suffix == ".ipynb":
            return name if stem in self.notebooks else None
        if parent in ("tables", "figures") and (self.results / parent / name).is_file():
            if suffix == ".md" and f"tables/{stem}" not in self._written:
                title, _, rest = read_text(self.results / parent / name).partition("\n")
                self._write(f"tables/{stem}", f"{ORPHAN}# {title.strip('*')}\n{rest}{_downloads(stem, '../tables')}")
            return f"{parent}/{name}"
        if name in TOP_PAGES:
            return f"manual/{TOP_PAGES[name]}.md"
        if (parent == "docs" or (folder == "manual" and link == name)) and (PROJECT / "docs" / name).is_file():
            return f"manual/{name}"
        return self._source_page(link)

    def _source_page(self, link: str) -> str | None:
        """Write a page that lists a file of the library or of params/, and return its path."""
        match = re.search(r"(etre_core|params)/[\w/]+\.(py|yml)$", link)
        if not match:
            return None
        name, top_folder, suffix = match.group(0, 1, 2)
        path = (PACKAGE.parent if top_folder == "etre_core" else PROJECT) / name
        if not path.is_file():
            return None
        language = "python" if suffix == "py" else "yaml"
        write_text(self.folder / f"source/{name}.md", f"{ORPHAN}# {name}\n\n````{language}\n{read_text(path)}````\n")
        return f"source/{name}.md"


def _toctree(caption: str, entries: list[str]) -> str:
    return f"\n```{{toctree}}\n:caption: {caption}\n:maxdepth: 1\n" + "\n".join(entries) + "\n```\n"


def _downloads(table: str, folder: str) -> str:
    stem = f"{folder}/{quote(table)}"
    return f'\n<p>This table as <a href="{stem}.csv">CSV</a> or <a href="{stem}.tex">LaTeX</a>.</p>\n'


def _picture(words: str, path: str) -> str:
    return f'<a href="{quote(path)}" title="Full size"><img src="{quote(path)}" alt="{escape(words)}"></a>'
