"""`etre html`: the rendered notebooks as web pages, with an index."""

import html
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbconvert import HTMLExporter

from etre_core.errors import InputError
from etre_core.support.files import read_text, write_text

__all__: list[str] = []

INDEX = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<body style="font: 1.1em/1.7 sans-serif; max-width: 50em; margin: 3em auto">
<h1>{title}</h1>
<ul>
{items}
</ul>
"""
# Without it, nbconvert sets a source listing in the font of the prose.
LISTINGS = "<style>.jp-RenderedMarkdown .highlight pre { font-family: var(--jp-code-font-family) }</style>"


def write_pages(results: Path) -> Path:
    """Returns the index."""
    paths = [path for path in sorted(results.glob("notebooks/[!.]*.ipynb")) if not path.stem.endswith(".failed")]
    if not paths:
        raise InputError(f"{results}: there is no rendered notebook in its notebooks/; `etre run` makes them")
    exporter, items = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True), []
    for path in paths:
        try:
            notebook = nbformat.reads(read_text(path), 4)
        except nbformat.reader.NotJSONError:
            raise InputError(f"{path}: not a whole notebook; render it again") from None
        page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": path.stem}})
        write_text(results / "html" / f"{path.stem}.html", page.replace("</head>", f"{LISTINGS}</head>", 1))
        question = notebook.cells[0].source.partition("\n")[0].lstrip("# ")
        items.append(
            f'<li><a href="{quote(path.stem)}.html">{html.escape(path.stem)}</a>: {html.escape(question)}</li>'
        )
    title = html.escape(f"Event temporal relations: the results of {results.resolve().name}")
    write_text(index := results / "html/index.html", INDEX.format(title=title, items="\n".join(items)))
    return index
