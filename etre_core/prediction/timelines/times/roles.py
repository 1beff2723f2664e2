"""What a time expression does in its text: whether it dates an event, heads an entry, or is only an aside."""

import re
from dataclasses import dataclass

from etre_core.data.documents import Document
from etre_core.prediction.timelines.clauses import clause_around, sentence_around
from etre_core.prediction.timelines.mentions import Mention
from etre_core.prediction.timelines.times.finding import Expression
from etre_core.prediction.timelines.times.headings import Surroundings

LIMITS = ("before", "after", "since", "until", "till", "by", "to", "than", "ahead of", "as of", "compared with")
DEADLINES = ("before", "until", "till", "by", "to", "for")
DETERMINERS = ("the", "a", "an", "his", "her", "its", "their")
COMPARED = ("year", "month", "quarter")
LEAD = re.compile(
    rf"\b({'|'.join([*LIMITS, *DETERMINERS])}|for|in|on|at|from|between)\s+(?:(?:about|around|at least)\s+)?$", re.I
)
PARTICIPLE = re.compile(r"\s*(?:(?:first|originally|last) )?(?:[a-z]+ed|built|made|begun|written|won|held)\s", re.I)
RESCHEDULED = re.compile(r"\b(?:postponed|rescheduled|adjourned|delayed|extended|brought forward|(?:was|been) moved)\b")
BEGINNING = re.compile(r"\b(?:born|founded|established)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Role:
    lead: str = ""  # the preposition or determiner before it
    is_limit: bool = False  # "before 2019" and "since Monday" do not say when an event was
    is_ahead: bool | None = None  # of the day of writing. None if nothing tells.
    is_perfect: bool = False  # its event is told in the past perfect
    is_aside: bool = False  # the story does not go on from it
    modifies_noun: bool = False  # as in "the 1998 treaty"
    is_beginning: bool = False  # a birth or a founding, after which the next date may be many years later
    in_brackets: bool = False
    is_quoted: bool = False
    opens_line: bool = False
    is_heading: bool = False
    depth: int = 0  # of quotation in a mail
    dates_depth: int | None = None  # it is the day of writing of the lines that follow at this depth


def role_of(document: Document, expression: Expression, owner: Mention | None, is_undated: bool) -> Role:
    """`owner` is the event whose time it most likely is. A text `is_undated` if no day of writing comes with it."""
    text, written, line = document.text, expression.written, Surroundings(document.text, expression)
    first, _ = clause_around(document, expression.start, expression.end)
    found = LEAD.search(text, max(0, expression.start - 40), expression.start)
    lead = found[1].lower() if found and not expression.ends_range else ""
    is_rescheduled = bool(RESCHEDULED.search(text, first, expression.start))
    is_comparison = written.step is not None and written.step.unit in COMPARED  # "up from last year"
    modifies_noun = bool(re.match(r" [A-Za-z]" if lead in DETERMINERS else "['’]s ", line.after))

    is_ahead = owner.is_ahead if owner else None
    if (is_rescheduled and lead in DEADLINES) or " from " in text[expression.start : expression.end]:
        is_ahead = True
    elif not is_ahead and (lead in DEADLINES or modifies_noun):  # which may lie ahead, whatever the tense
        is_ahead = None

    in_brackets = line.before.count("(") > line.before.count(")")
    is_heading = line.is_heading or (line.is_caption and owner is None)
    is_aside = in_brackets or _in_side_clause(document, expression, first) or lead in ("since", "than", "for")
    is_aside |= bool(owner and owner.kind == "possible") or (modifies_noun and not written.names_day)
    paragraph = text[max(0, expression.start - 1000) : expression.start].rpartition("\n")[2]
    return Role(
        lead=lead,
        is_limit=lead in LIMITS or (lead == "from" and (is_rescheduled or is_comparison)),
        is_ahead=is_ahead,
        is_perfect=bool(owner and owner.is_perfect),
        is_aside=is_aside and not is_heading,
        modifies_noun=modifies_noun,
        is_beginning=bool(BEGINNING.search(text, first, expression.start)),
        in_brackets=in_brackets,
        is_quoted=paragraph.count('"') % 2 == 1 or paragraph.count("“") > paragraph.count("”"),
        opens_line=line.opens_line,
        is_heading=is_heading,
        depth=line.depth,
        dates_depth=line.dates_depth(is_undated),
    )


def _in_side_clause(document: Document, expression: Expression, clause_start: int) -> bool:
    """As in "the pier, which opened in 1931" or "the pier, built in 1931, closed"."""
    text, (opening, closing) = document.text, sentence_around(document, expression.start)
    if re.search(r"\b(?:which|who|whose)$", text[max(0, clause_start - 6) : clause_start]):
        return True
    is_set_off = text[opening:clause_start].strip()[-1:] in ("", ",") and "," in text[expression.end : closing]
    return is_set_off and bool(PARTICIPLE.match(text, clause_start))
