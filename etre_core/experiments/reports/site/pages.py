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

from etre_core.experiments.display import FIGURE_FILE
from etre_core.experiments.reports.output import as_markdown
from etre_core.support.files import read_text, write_text

PACKAGE = Path(__file__).parents[3]
PROJECT = PACKAGE / "project"
LINK = re.compile(r"(!?)\[([^\[\]]*)\]\((?!\w+:)([^()\s#]+\.\w+)(#[^()\s]*)?\)")  # to a file of the project
TOP_PAGES = {"README.md": "start", "CHANGELOG.md": "changelog"}  # as the manual names them
PARAMETERS = {"parameters", "injected-parameters"}


@dataclass
class Pages:
    results: Path
    folder: Path
    notebooks: Mapping[str, NotebookNode]
    _written: set[str] = field(default_factory=set)

    def write_all(self) -> None:
        readme = read_text(PROJECT / "README.md")
        manual = dict.fromkeys(re.findall(r"\(docs/([\w-]+)\.md", readme.partition("## Manual")[2]))
        manual |= dict.fromkeys(sorted(path.stem for path in PROJECT.glob("docs/*.md")))
        for name in manual:
            self._write(f"manual/{name}", read_text(PROJECT / f"docs/{name}.md"))
        self._write("manual/start", "# Getting started\n" + readme.partition("\n")[2])
        self._write("manual/changelog", read_text(PROJECT / "CHANGELOG.md"))
        tables = {read_text(path): path.stem for path in self.results.glob("tables/[!.]*.md")}
        for name, notebook in self.notebooks.items():
            write_text(self.folder / f"{name}.ipynb", nbformat.writes(self._notebook(notebook, tables)))
        questions = (notebook.cells[0].source.partition("\n")[0].lstrip("# ") for notebook in self.notebooks.values())
        numbered = [f"{name.partition('_')[0]} {q} <{name}>" for name, q in zip(self.notebooks, questions, strict=True)]
        contents = {"Results": numbered, "Manual": [f"manual/{name}" for name in ("start", *manual, "changelog")]}
        trees = [
            f"```{{toctree}}\n:caption: {title}\n:maxdepth: 1\n" + "\n".join(own) for title, own in contents.items()
        ]
        self._write("index", self._front() + "".join(f"\n{tree}\n```\n" for tree in trees))

    def _front(self) -> str:
        """The verdicts are the answer of the summary notebook, as it was computed."""
        page = read_text(Path(__file__).with_name("front.md"))
        summary = self.notebooks.get("11_summary", NotebookNode(cells=[]))
        outputs = (output for cell in summary.cells for output in cell.get("outputs", ()))
        answers = [output.data["text/markdown"] for output in outputs if output.get("metadata", {}).get("answer")]
        verdicts = answers[0] if answers else "The summary has not been rendered in this folder."
        return page.format(verdicts=verdicts, results=as_markdown(self.results.resolve().name))

    def _notebook(self, notebook: NotebookNode, tables: Mapping[str, str]) -> NotebookNode:
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = self._linked(cell.source, "")
            if PARAMETERS & set(cell.metadata.get("tags", ())):  # the answer names the profile
                cell.metadata.tags = ["remove-cell"]
            elif cell.cell_type == "code" and re.fullmatch(r"source\(.*\)", cell.source):  # its output is the code
                cell.metadata.tags = ["remove-input"]
            for data in (output.data for output in cell.get("outputs", ()) if "data" in output):
                if "text/markdown" in data:
                    name = tables.get(data["text/markdown"])
                    data["text/markdown"] = self._linked(data["text/markdown"], "") + (
                        _files_of(name, "") if name else ""
                    )
                elif (saved := FIGURE_FILE.fullmatch(data.get("text/plain", ""))) and (
                    self.results / saved[2]
                ).exists():
                    data["text/html"] = _picture(saved[1], saved[2])
                    data.pop("image/png", None)
        return notebook

    def _write(self, page: str, markdown: str) -> None:
        self._written.add(page)  # first, since it may link to itself
        write_text(self.folder / f"{page}.md", self._linked(markdown, posixpath.dirname(page)))

    def _linked(self, markdown: str, folder: str) -> str:
        """A link whose target this site lacks leaves its words."""

        def turned(link: re.Match[str]) -> str:
            image, words, target, anchor = link.groups("")
            if (found := self._target(target, folder)) is None:
                return "" if image else words
            path = posixpath.relpath(found, folder or ".")
            if found.endswith((".md", ".ipynb")):
                return f"[{words}]({path}{anchor.lower()})"
            return _picture(words, path) if image else f'<a href="{quote(path)}">{escape(words)}</a>'

        return LINK.sub(turned, markdown)

    def _target(self, link: str, folder: str) -> str | None:
        """By the end of its path, so that a results folder may lie anywhere. Some pages are written only now."""
        *_, parent, name = ["", *link.split("/")]
        stem, suffix = posixpath.splitext(name)
        if suffix == ".ipynb":
            return name if stem in self.notebooks else None
        if parent in ("tables", "figures") and (self.results / parent / name).is_file():
            if suffix == ".md" and f"tables/{stem}" not in self._written:
                title, _, rest = read_text(self.results / parent / name).partition("\n")
                self._write(f"tables/{stem}", f"{_ORPHAN}# {title.strip('*')}\n{rest}{_files_of(stem, '../')}")
            return f"{parent}/{name}"
        if name in TOP_PAGES:
            return f"manual/{TOP_PAGES[name]}.md"
        if (parent == "docs" or (folder == "manual" and link == name)) and (PROJECT / "docs" / name).is_file():
            return f"manual/{name}"
        if (code := re.search(r"(etre_core|params)/[\w/]+\.(py|yml)$", link)) is None:
            return None
        if not (path := (PACKAGE.parent if code[1] == "etre_core" else PROJECT) / code[0]).is_file():
            return None
        listing = f"{_ORPHAN}# {code[0]}\n\n````{'python' if code[2] == 'py' else 'yaml'}\n{read_text(path)}````\n"
        write_text(self.folder / f"source/{code[0]}.md", listing)
        return f"source/{code[0]}.md"


_ORPHAN = "---\norphan: true\n---\n"  # a page that is linked to, and not in the contents


def _files_of(table: str, up: str) -> str:
    links = (
        f'<a href="{up}tables/{quote(table)}.{kind}">{name}</a>' for kind, name in (("csv", "CSV"), ("tex", "LaTeX"))
    )
    return f"\n<p>This table as {' or '.join(links)}.</p>\n"


def _picture(words: str, path: str) -> str:
    return f'<a href="{quote(path)}" title="Full size"><img src="{quote(path)}" alt="{escape(words)}"></a>'
