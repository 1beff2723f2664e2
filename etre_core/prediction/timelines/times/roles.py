"""A `Time` knows what an expression does in its text: it may date an event, head an entry, or be only an aside."""

import re

from etre_core.data import Document
from etre_core.prediction.timelines.clauses import clause_around, sentence_around, sentence_at
from etre_core.prediction.timelines.mentions import Mention
from etre_core.prediction.timelines.times.finding import Expression
from etre_core.prediction.timelines.times.headings import Surroundings
from etre_core.prediction.timelines.times.moments import Moment

LIMITS = ("before", "after", "since", "until", "till", "by", "to", "than", "ahead of", "as of", "compared with")
DEADLINES = ("before", "until", "till", "by", "to", "for")
DETERMINERS = ("the", "a", "an", "his", "her", "its", "their")
COMPARED = ("year", "month", "quarter")
LEAD = re.compile(  # "since ", "at about "
    rf"\b({'|'.join([*LIMITS, *DETERMINERS])}|for|in|on|at|from|between)\s+(?:(?:about|around|at least)\s+)?$", re.I
)
# "built ", "first published "
PARTICIPLE = re.compile(r"\s*(?:(?:first|originally|last) )?(?:[a-z]+ed|built|made|begun|written|won|held)\s", re.I)
RESCHEDULED = re.compile(r"\b(?:postponed|rescheduled|adjourned|delayed|extended|brought forward|(?:was|been) moved)\b")
BEGINNING = re.compile(r"\b(?:born|founded|established)\b", re.IGNORECASE)


class Time:
    """A time expression with its role in the text. `complete` gives it its moment."""

    moment: Moment | None = None
    is_stated = False  # the expression writes all that is known of the moment
    preceding: "Time | None" = None  # in the text
    range_end: "Time | None" = None  # if it opens a range

    def __init__(self, document: Document, expression: Expression, owner: Mention | None, is_undated: bool) -> None:
        """`owner` is the event whose time it most likely is. A text `is_undated` if no day of writing comes with it."""
        text, start, end, written = document.text, expression.start, expression.end, expression.written
        self.start, self.end, self.written, self.ends_range = start, end, written, expression.ends_range
        self.words, self.sentence = text[start:end].lower(), sentence_at(document, start)
        clause_start, self.clause_end = clause_around(document, start, end)
        self.line = line = Surroundings(text, expression)
        self.is_heading = line.is_heading or (line.is_caption and owner is None)
        self.dates_depth = line.dates_depth(is_undated)

        found = LEAD.search(text, max(0, start - 40), start)
        self.lead = lead = found[1].lower() if found and not self.ends_range else ""  # a preposition or a determiner
        # As in "the 1998 treaty" or "Monday's vote".
        self.modifies_noun = bool(re.match(r" [A-Za-z]" if lead in DETERMINERS else "['’]s ", line.after))
        is_rescheduled = RESCHEDULED.search(text, clause_start, start)
        is_comparison = written.step and written.step.unit in COMPARED  # "up from last year"
        # "Before 2019" and "since Monday" do not say when an event was.
        self.is_limit = lead in LIMITS or (lead == "from" and bool(is_rescheduled or is_comparison))
        # After a birth or a founding, the next date may be many years later.
        self.is_beginning = bool(BEGINNING.search(text, clause_start, start))

        self.is_perfect = bool(owner and owner.is_perfect)  # its event is told in the past perfect
        self.is_ahead = owner.is_ahead if owner else None  # of the day of writing. None if nothing tells.
        if (is_rescheduled and lead in DEADLINES) or " from " in text[start:end]:
            self.is_ahead = True
        elif not self.is_ahead and (lead in DEADLINES or self.modifies_noun):  # which may lie ahead, whatever the tense
            self.is_ahead = None

        paragraph = text[max(0, start - 1000) : start].rpartition("\n")[2]
        self.is_quoted = paragraph.count('"') % 2 == 1 or paragraph.count("“") > paragraph.count("”")
        self.in_brackets = line.before.count("(") > line.before.count(")")
        self.is_aside = not self.is_heading and (  # the story does not go on from an aside
            self.in_brackets
            or self._in_side_clause(document, clause_start)
            or lead in ("since", "than", "for")
            or (owner and owner.kind == "possible")
            or (self.modifies_noun and not written.names_day)
        )

    def _in_side_clause(self, document: Document, clause_start: int) -> bool:
        """As in "the pier, which opened in 1931" or "the pier, built in 1931, closed"."""
        text, (opening, closing) = document.text, sentence_around(document, self.start)
        if re.search(r"\b(?:which|who|whose)$", text[max(0, clause_start - 6) : clause_start]):
            return True
        is_set_off = text[opening:clause_start].strip()[-1:] in ("", ",") and "," in text[self.end : closing]
        return is_set_off and bool(PARTICIPLE.match(text, clause_start))
