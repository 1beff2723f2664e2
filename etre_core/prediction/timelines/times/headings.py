"""Times that date the text below them: a heading, a dateline, a mail's header, or the line above a quoted mail."""

import re

from etre_core.prediction.timelines.times.finding import Expression

LONGEST_LINE = 200  # characters before and after a time that are looked at
HEADER = re.compile(r"[>\s*]*(?:Date|Sent|Dated):[\s*]*", re.IGNORECASE)
WROTE = re.compile(r"[^\n]{0,120}(?:\n[^\n]{0,80})?\bwrote:\s*?\n\s*(>[> ]*)?")
OTHER_DAY = re.compile(r"birth|born|DOB|due|deadline|expir|\b(?:by|for|to|until|before|after|since) $", re.IGNORECASE)


class Surroundings:
    """A time within its line of the text."""

    def __init__(self, text: str, expression: Expression) -> None:
        self.text, self.end, self.written = text, expression.end, expression.written
        start, end = expression.start, expression.end
        self.before = before = text[max(0, start - LONGEST_LINE) : start].rpartition("\n")[2]
        self.after = after = text[end : end + LONGEST_LINE].partition("\n")[0]
        self.depth = re.split("[^> ]", before)[0].count(">")  # of quotation in a mail

        # A line that only wraps the sentence above it opens nothing.
        line_start = start - len(before)
        above = text[max(0, line_start - 3) : line_start]
        is_wrapped = re.search(r"[\w,]\r?\n\Z", above) and not re.search(r"[-*•#|\[]", before)
        self.opens_line = not re.search(r"\w", before) and not is_wrapped

        # A heading is the time alone, or a title such as "2003: Invasion" or "## Version 2, 2023-11-05".
        is_alone = not re.search(r"\w", after) or re.fullmatch(r"\W*[:–—-][^.!?]{0,50}", after)
        self.is_heading = bool(before.startswith("#") or (self.opens_line and is_alone)) and not self.written.clock

    @property
    def is_caption(self) -> bool:
        """A whole date in a dateline, or in a short line above a paragraph, such as "Bath, 12 January 1821"."""
        written, before, after = self.written, self.before, self.after
        if not (written.day and written.year) or OTHER_DAY.search(before):
            return False
        if re.fullmatch(r"[A-Z]{3}[\w .,]{0,30}[,(] ?", before) and re.match(r"\)? (?:\(\w+\) )?[-–—]", after):
            return True
        line_end = self.end + len(after)
        is_above = re.match(r"\n[^\S\n]*[\n*•-]", self.text[line_end : line_end + 20])
        is_short = len(before) < 50 and after.strip() in ("", ")", "]")
        return bool(is_above) and is_short and not re.match(r"\s*[-*•]\s", before)

    def dates_depth(self, is_undated: bool) -> int | None:
        """The depth of the lines whose day of writing it is. A caption serves only a text that `is_undated`."""
        if re.fullmatch(r"[>\s]*On\s+", self.before) and (wrote := WROTE.match(self.text, self.end)):
            return (wrote[1] or "").count(">")
        dates_text = self.is_heading or HEADER.fullmatch(self.before) or (is_undated and self.is_caption)
        return self.depth if dates_text else None
