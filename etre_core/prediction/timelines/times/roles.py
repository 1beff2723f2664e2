"""A `Time` knows what an expression does in its text: it may date an event, head an entry, or be only an aside."""

import re

from etre_core.data import Document
from etre_core.prediction.timelines.clauses import clause_around, sentence_around, sentence_at
from etre_core.prediction.timelines.mentions import Mention
from etre_core.prediction.timelines.times.finding import Expression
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

LONGEST_LINE = 200  # characters before and after a time that are looked at
HEADER = re.compile(r"[>\s*]*(?:Date|Sent|Dated):[\s*]*", re.IGNORECASE)  # "> **Sent:** "
# What follows the date in "On 3 May, Bo wrote:", with the marks of quotation that open the next line.
WROTE = re.compile(r"[^\n]{0,120}(?:\n[^\n]{0,80})?\bwrote:\s*?\n\s*(>[> ]*)?")
# Words that show a date not to be the day of writing, as in "Deadline: " or "Valid until ".
OTHER_DAY = re.compile(r"birth|born|DOB|due|deadline|expir|\b(?:by|for|to|until|before|after|since) $", re.IGNORECASE)


class Time:
    """A time expression with its role in the text. `complete` gives it its moment."""

    moment: Moment | None = None
    is_stated = False  # the expression writes all that is known of the moment
    preceding: "Time | None" = None  # in the text
    range_end: "Time | None" = None  # if it opens a range

    def __init__(self, document: Document, expression: Expression, owner: Mention | None, is_undated: bool) -> None:
        """`owner` is the event whose time it most likely is. A text `is_undated` if no day of writing comes with it."""
        text, start, end, written = document.text, expression.start, expression.end, expression.written
        self.document, self.start, self.end, self.written = document, start, end, written
        self.ends_range = expression.ends_range
        self.words, self.sentence = text[start:end].lower(), sentence_at(document, start)
        clause_start, self.clause_end = clause_around(document, start, end)

        # The rest of its line.
        self.before = before = text[max(0, start - LONGEST_LINE) : start].rpartition("\n")[2]
        self.after = after = text[end : end + LONGEST_LINE].partition("\n")[0]
        self.depth = re.split("[^> ]", before)[0].count(">")  # of quotation in a mail
        self.opens_line = self._opens_line()
        # A title is the time alone, or such as "2003: Invasion" or "## Version 2, 2023-11-05".
        is_alone = not re.search(r"\w", after) or re.fullmatch(r"\W*[:–—-][^.!?]{0,50}", after)
        is_title = (before.startswith("#") or (self.opens_line and is_alone)) and not written.clock
        is_caption = self._is_caption()
        self.is_heading = is_title or (is_caption and owner is None)

        self.dates_depth = None  # it is the day of writing of the lines that follow at this depth
        if re.fullmatch(r"[>\s]*On\s+", before) and (wrote := WROTE.match(text, end)):
            self.dates_depth = (wrote[1] or "").count(">")
        elif is_title or HEADER.fullmatch(before) or (is_undated and is_caption):
            self.dates_depth = self.depth

        found = LEAD.search(text, max(0, start - 40), start)
        self.lead = lead = found[1].lower() if found and not self.ends_range else ""  # a preposition or a determiner
        # As in "the 1998 treaty" or "Monday's vote".
        self.modifies_noun = bool(re.match(r" [A-Za-z]" if lead in DETERMINERS else "['’]s ", after))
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
        self.in_brackets = before.count("(") > before.count(")")
        self.is_aside = not self.is_heading and (  # the story does not go on from an aside
            self.in_brackets
            or self._in_side_clause(clause_start)
            or lead in ("since", "than", "for")
            or (owner and owner.kind == "possible")
            or (self.modifies_noun and not written.names_day)
        )

    def _opens_line(self) -> bool:
        """A line that only wraps the sentence above it opens nothing."""
        line_start = self.start - len(self.before)
        above = self.document.text[max(0, line_start - 3) : line_start]
        is_wrapped = re.search(r"[\w,]\r?\n\Z", above) and not re.search(r"[-*•#|\[]", self.before)
        return not re.search(r"\w", self.before) and not is_wrapped

    def _is_caption(self) -> bool:
        """A whole date in a dateline, or in a short line above a paragraph, such as "Bath, 12 January 1821"."""
        written, before, after = self.written, self.before, self.after
        if not (written.day and written.year) or OTHER_DAY.search(before):
            return False
        # "PARIS, 3 May 2019 (AFP) - "
        if re.fullmatch(r"[A-Z]{3}[\w .,]{0,30}[,(] ?", before) and re.match(r"\)? (?:\(\w+\) )?[-–—]", after):
            return True
        line_end = self.end + len(after)
        is_above = re.match(r"\n[^\S\n]*[\n*•-]", self.document.text[line_end : line_end + 20])  # a gap or a list
        is_short = len(before) < 50 and after.strip() in ("", ")", "]")
        return bool(is_above) and is_short and not re.match(r"\s*[-*•]\s", before)

    def _in_side_clause(self, clause_start: int) -> bool:
        """As in "the pier, which opened in 1931" or "the pier, built in 1931, closed"."""
        text = self.document.text
        opening, closing = sentence_around(self.document, self.start)
        if re.search(r"\b(?:which|who|whose)$", text[max(0, clause_start - 6) : clause_start]):
            return True
        is_set_off = text[opening:clause_start].strip()[-1:] in ("", ",") and "," in text[self.end : closing]
        return is_set_off and bool(PARTICIPLE.match(text, clause_start))
