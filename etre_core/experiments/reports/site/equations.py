"""A Sphinx extension that writes equations as MathML, which a browser sets without a script or a network."""

import re
from html import escape
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert

NUMBER = re.compile(r"\\tag\{(.*?)\}")


def setup(app: Any) -> None:
    app.add_html_math_renderer("mathml", (_inline, None), (_block, None))


def _inline(writer: Any, node: nodes.math) -> None:
    writer.body.append(_mathml(node.astext(), "inline"))
    raise nodes.SkipNode


def _block(writer: Any, node: nodes.math_block) -> None:
    number = "".join(f"<span>({escape(tag)})</span>" for tag in NUMBER.findall(node.astext()))
    equation = _mathml(NUMBER.sub("", node.astext()), "block")
    writer.body.append(f'<div class="equation"><div>{equation}</div>{number}</div>')
    raise nodes.SkipNode


def _mathml(latex: str, display: str) -> str:
    try:
        return convert(latex, display=display)
    except Exception:  # its errors share no base class. Two prices in a sentence, say, are no equation.
        return f"<code>{escape(latex)}</code>"
