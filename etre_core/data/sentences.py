"""A rule splitter for English news. It errs towards long sentences, so that few labelled pairs fall far apart."""

import re
from itertools import pairwise

__all__: list[str] = []

_ABBREVIATIONS = re.compile(
    r"(?:Mr|Mrs|Ms|Messrs|Dr|Prof|Sen|Sens|Rep|Reps|Gov|Gen|Lt|Col|Maj|Capt|Sgt|Adm|Cmdr|Rev|St|Mt|Ft|Jr|Sr"
    r"|Inc|Corp|Co|Cos|Ltd|Bros|No|Nos|vs|Ave|Blvd|Jan|Feb|Mar|Apr|Aug|Sep|Sept|Oct|Nov|Dec"
    r"|Ala|Ariz|Calif|Colo|Conn|Del|Fla|Ga|Ill|Ind|Kan|Ky|La|Mass|Md|Mich|Minn|Mo|Neb|Okla|Ore|Pa|Tenn|Va|Vt|Wash|Wis"
    r"|(?:[A-Za-z]\.)*[A-Za-z])\."  # initials, U.S., p.m.
)
_OPENING, _CLOSING = "\"'`“‘([{", "\"'”’)]}"


def sentence_starts(text: str) -> list[int]:
    """The offset at which each sentence starts. The first is always 0."""
    starts = [0]
    for word, following in pairwise(re.finditer(r"\S+", text)):
        bare, first = word.group().lstrip(_OPENING), following.group().lstrip(_OPENING)[:1]
        ends = bare.rstrip(_CLOSING).endswith((".", "!", "?")) and not _ABBREVIATIONS.fullmatch(bare)
        if ends and (first.isupper() or first.isdigit()):
            starts.append(following.start())
    return starts
