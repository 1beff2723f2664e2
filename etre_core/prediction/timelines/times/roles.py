"""What a time expression does in its text: whether it heads an entry, dates a mail, or is only an aside."""

import re
from dataclasses import dataclass

from etre_core.data.documents import Document
from etre_core.prediction.timelines.clauses import clause_around, sentence_around
from etre_core.prediction.timelines.mentions import Mention
from etre_core.prediction.timelines.times.finding import Expression

__all__: list[str] = []

LEAD = re.compile(
    r"\b(before|after|since|until|till|by|to|than|ahead of|as of|for|in|on|at|from|between"
    r"|the|an?|his|her|its|their)\s+(?:(?:about|around|at least)\s+)?$",
    re.IGNORECASE,
)
LIMITS = ("before", "after", "since", "until", "till", "by", "to", "than", "ahead of", "as of")
DETERMINERS = ("the", "a", "an", "his", "her", "its", "their")
SIDE_CLAUSE = re.compile(r"\s*(?:(?:first|originally|last) )?(?:[a-z]+ed|built|made|begun|written|won|held)\s", re.I)
HEADER = re.compile(r"[>\s*]*(?:Date|Sent|Dated):[\s*]*", re.IGNORECASE)
WROTE = re.compile(r"[^\n]{0,120}(?:\n[^\n]{0,80})?\bwrote:\s*?\n\s*(>[> ]*)?")
OTHER_DAY = re.compile(r"birth|born|DOB|due|deadline|expir", re.IGNORECASE)
LONGEST_LINE = 200  # characters before and after a time, beyond which its line is no heading


@dataclass(frozen=True)
class Role:
    is_ahead: bool | None = None  # its event lies after the day of writing. None if there is none, or it does not tell.
    is_perfect: bool = False  # its event is told in the past perfect
    lead: str = ""  # the preposition or determiner before it
    is_aside: bool = False  # the story does not go on from it, as in "the 1998 treaty"
    modifies_noun: bool = False
    is_beginning: bool = False  # a birth or a founding, after which the next date may be many years later
    opens_line: bool = False
    is_heading: bool = False
    is_quoted: bool = False
    depth: int = 0  # of quotation in a mail
    dates_depth: int | None = None  # it is the day of writing of the lines that follow at this depth

    @property
    def is_limit(self) -> bool:
        """ "Before 2019" and "since Monday" do not say when an event was."""
        return self.lead in LIMITS


def _is_caption(text: str, expression: Expression, before: str, after: str) -> bool:
    """A whole date in a short line above a paragraph, as in "Bath, 12 January 1821", or in a dateline."""
    if not (expression.written.day and expression.written.year) or OTHER_DAY.search(before):
        return False
    if re.fullmatch(r"[A-Z]{3}[\w .,]{0,30}[,(] ?", before) and re.match(r"\)? (?:\(\w+\) )?[-–—]", after):
        return True
    is_above = re.match(r"\s*\n[^\S\n]*[\n*•-]", text[expression.end + len(after) :][:20])
    return (
        bool(is_above) and len(before) < 50 and not re.match(r"\s*[-*•]\s", before) and after.strip() in ("", ")", "]")
    )


def role_of(document: Document, expression: Expression, owner: Mention | None, is_undated: bool) -> Role:
    """`owner` is the event whose time it most likely is. A text `is_undated` if no day of writing comes with it."""
    is_ahead, is_perfect = (owner.is_ahead, owner.is_perfect) if owner else (None, False)
    text, start, end = document.text, expression.start, expression.end
    before = text[max(0, start - LONGEST_LINE) : start].rpartition("\n")[2]  # within its line
    after = text[end : end + LONGEST_LINE].partition("\n")[0]
    first, _ = clause_around(document, start, end)
    opening, closing = sentence_around(document, start)
    lead = (
        "" if expression.ends_range or not (found := LEAD.search(text, max(0, start - 40), start)) else found[1].lower()
    )

    in_brackets = before.count("(") > before.count(")")
    is_relative = bool(re.search(r"\b(?:which|who|whose)$", text[max(0, first - 6) : first]))
    is_participle = bool(SIDE_CLAUSE.match(text, first)) and text[opening:first].strip()[-1:] in ("", ",")
    is_aside = in_brackets or is_relative or (is_participle and "," in text[end:closing])
    modifies_noun = (lead in DETERMINERS and bool(re.match(r" [A-Za-z]", after))) or bool(re.match("['’]s ", after))
    is_aside |= bool(owner and owner.kind == "possible")
    is_aside |= lead in ("since", "than", "for") or (modifies_noun and not expression.written.names_day)

    depth = re.match(r"[> ]*", before)[0].count(">")  # type: ignore[index]
    opens_line = not re.search(r"\w", before) and text[opening:start].count("\n") == 0
    is_alone = not re.search(r"\w", after) and not text[end:closing].strip(" .:*#_=-]\r\n")
    is_title = "#" in before[:3] or (opens_line and re.fullmatch(r"\W*[:–—-][^.!?]{0,50}", after))
    is_bare = bool((opens_line and is_alone) or is_title) and not expression.written.clock
    is_caption = _is_caption(text, expression, before, after) and lead not in (*LIMITS, "for")
    is_heading = is_bare or (is_caption and owner is None)
    dates_depth = depth if is_bare or HEADER.fullmatch(before) or (is_caption and is_undated) else None
    if re.fullmatch(r"[>\s]*On\s+", before) and (wrote := WROTE.match(text, end)):
        dates_depth = (wrote[1] or "").count(">")
    paragraph = text[max(0, start - 1000) : start].rpartition("\n")[2]
    is_quoted = paragraph.count('"') % 2 == 1 or paragraph.count("“") > paragraph.count("”")
    if lead in ("by", "until", "till", "to", "for", "before") or modifies_noun:
        is_ahead = is_ahead or None  # a deadline may lie ahead, whatever the tense
    is_beginning = bool(re.search(r"\b(?:born|founded|established)\b", text[first:start], re.IGNORECASE))
    return Role(
        is_ahead=is_ahead,
        is_perfect=is_perfect,
        lead=lead,
        is_aside=is_aside and not is_heading,
        modifies_noun=modifies_noun,
        is_beginning=is_beginning,
        opens_line=opens_line,
        is_heading=is_heading,
        is_quoted=is_quoted,
        depth=depth,
        dates_depth=dates_depth,
    )
