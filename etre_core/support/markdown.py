"""A user's text in Markdown."""

import re


def as_markdown(text: object) -> str:
    """Escape the characters that Markdown would interpret. An underscore inside a word needs no escape."""
    plain = str(text).replace("&", "&amp;").replace("<", "&lt;").replace("\n", " ")
    return re.sub(r"([\\|*`\[$]|\b_|_\b)", r"\\\1", plain)
