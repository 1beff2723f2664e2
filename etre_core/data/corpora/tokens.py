"""Put a corpus's tokens back into ordinary text, so that a model does not learn a style that nobody writes."""

import re
from collections.abc import Sequence

TREEBANK = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "``": '"',
    "''": '"',
    "`": "'",
}
JOINS_LEFT = re.compile(r"[.,;:!?%)\]}”…]|\.\.\.|''|-R[RSC]B-|n['’]t|['’](?:s|re|ve|ll|d|m)", re.IGNORECASE)
JOINS_RIGHT = re.compile(r"[(\[{“#£€]|[A-Z]*\$|``?|-L[RSC]B-")


def as_text(tokens: Sequence[str], *, split_hyphens: bool = False) -> tuple[str, list[tuple[int, int]]]:
    """The text, and where each token lies in it. With `split_hyphens`, a lone hyphen stood inside a word."""
    text, spans, joined, quoted = "", [], True, False
    for place, token in enumerate(tokens):
        left, right = bool(JOINS_LEFT.fullmatch(token)), bool(JOINS_RIGHT.fullmatch(token))
        if token == '"':  # a straight one does not say whether it opens or closes
            left, right, quoted = quoted, not quoted, not quoted
        elif token == "'":
            right = place == 0 or tokens[place - 1] in (":", '"') and not text.endswith('."')
            left = not right
        elif token == "-" and split_hyphens:
            left = right = True
        text += "" if joined or left else " "
        start = len(text)
        text += TREEBANK.get(token, token)
        spans.append((start, len(text)))
        joined = right
    return text, spans
