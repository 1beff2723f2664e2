"""How the text tells each event: in which clause and tense, and whether it says that the event happened."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from etre_core.data import Document, Event
from etre_core.prediction.timelines.clauses import clause_around
from etre_core.prediction.timelines.reading import Reading

# Each pattern is looked for in the words of the clause that stand before the event.
_ADVERBS = r"(?: (?:\w+ly|not|never|also|then|later|first|just|already|yet|ever|even|still|soon|now|all|both|to))*"
_VERBS = rf"{_ADVERBS}(?: (?:be|been|being|have|get|able to))*{_ADVERBS} $"
_OBJECT = r"(?: (?!(?:and|but|to)\b)[\w'-]+){0,5} $"
PERFECT = re.compile(rf"(?:\bhad|\bhaving|['’]d){_VERBS}")  # "had not yet been "
# "will soon ", "is expected to "
FUTURE = re.compile(rf"(?:\bwill|\bshall|\bwon['’]t|['’]ll|\b(?:is|are|am)(?: \w+)? (?:to|for)){_VERBS}")
NOUN = re.compile(r"\b(?:an?|the|his|her|its|their|of|this|no) $")
NEGATED = re.compile(  # "did not ", "without ", "denied that he ", "kept her from ", "Nobody had "
    rf"(?:\bnot(?! only| just)|n['’]t|\bnever|\bcannot|\bno longer|\b(?:fail|refus|declin)\w+ to|\bunable to){_VERBS}"
    r"|\b(?:without|no|neither|nor|den(?:y|ies|ied|ying)|instead of|rather than)(?: any| having| ever)? $"
    r"|\bden(?:y|ies|ied|ying)(?: \w+){0,3} that .*$"
    r"|\b(?:prevent|stopp|kept|barr|prohibit)\w*(?: \w+){0,4} from(?: being)? $"
    r"|^\W*(?:at no (?:point|time)|never|none|neither|nobody|nothing"
    r"|no(?! (?:sooner|doubt|wonder|fewer|less|more|later|\d))) [^,]*$"
)
POSSIBLE = re.compile(  # "might be ", "hopes to ", "urged them to ", "called for a new "
    rf"\b(?:(?-i:may)|might|could(?! finally)|can|should|must"
    rf"|would(?! later| eventually)|perhaps|possibly|let['’]s|please){_VERBS}"
    r"|\b(?:hop|plan|want|intend|aim|threaten|need|ought|expect|propos|promis|offer|agree|seek|schedul|due|set|likely"
    rf"|vow|pledg|wish)\w* to{_VERBS}|\b(?:ask|urg|tell|told|want|expect|advis)\w*(?: \w+){{1,3}} to{_VERBS}"
    rf"|\b(?:(?:schedul|plann|propos)ed|plans?|call(?:s|ed)?) for{_OBJECT}"
)
INVERTED = re.compile(r" (?:Had|Should|Could|Can|Would) (?:the|he|she|they|it|we|I|you) ")  # "Had she seen it, ..."
INTENDS = re.compile(r"(?:need|hop|plan|want|intend|aim|ought|due|schedul|expect|wish)\w* to\b")  # the event itself
DUE = re.compile(rf"{INTENDS.pattern}|\w+ing(?: \w+){{0,3}} on \w+day")  # "is due to", "is sailing on Monday"
# And these in the words that lead into the clause.
DENIED = re.compile(r"\bden(?:y|ies|ied|ying)(?: \w+){0,3} that$")
SUPPOSED = re.compile(r"(?<!even )\b(?:if|unless|whether|in case)$")
# The event's own word. A `verb` such as "added" may mean something else.
SAYING = re.compile(r"sa(?:id|ys?|ying)|according|told|tells?|adding|(?P<verb>add|stat|not|report|explain)(?:ed|e?s)")


class Mention:
    """`tense` and `side` (of the day of writing) are the model's probabilities. Without them, patterns decide."""

    def __init__(
        self, document: Document, event: Event, tense: dict[str, float] | None, side: dict[str, float] | None
    ) -> None:
        text = document.text
        self.event, self.word = event, text[event.start : event.end]
        self.clause = first, last = clause_around(document, event.start, event.end)
        before = " " + re.sub(r"\s+", " ", text[first : event.start])[-200:]
        lower = before.lower()
        self.kind = self._kind(text, before)
        self.is_perfect = bool(PERFECT.search(lower))  # "had left" or "having left"
        self.is_infinitive = bool(re.search(r"\bto(?: be| \w+ly)? $", lower))
        self.is_noun = bool(NOUN.search(lower))
        if tense and not text.endswith("ed", 0, event.end):
            opens_clause = not re.search(r"\w", lower)
            self.is_noun = tense["NONE"] > (0.1 if self.is_noun or opens_clause else 0.5)

        self.is_ahead = None if self.is_noun else False  # of the day of writing. None if nothing tells.
        is_due = lower.endswith((" is ", " are ", " am ")) and DUE.match(text, event.start, last)
        if is_due or FUTURE.search(lower):
            self.is_ahead = True
        elif side:
            is_past = tense and tense["PAST"] > 0.5
            self.is_ahead = side["AFTER"] > side["BEFORE"] and not is_past

    def _kind(self, text: str, before: str) -> str:
        """One of event, negated, possible and saying. `before` has the clause's words up to the event."""
        event, (first, last) = self.event, self.clause
        lead = " ".join(text[max(0, first - 60) : first].lower().split())
        is_late = "until" in text[event.end : last + 5]  # "it did not ring until noon"
        if (NEGATED.search(before.lower()) and not is_late) or DENIED.search(lead):
            return "negated"
        opening_in_lower_case = re.sub(r"^ (?!May)\w+", lambda word: word[0].lower(), before)  # but not the month May
        is_supposed = INVERTED.match(before) or SUPPOSED.search(lead)
        if POSSIBLE.search(opening_in_lower_case) or is_supposed or INTENDS.match(text, event.start):
            return "possible"
        saying = SAYING.fullmatch(self.word.lower())
        has_object = re.search(r"\w", text[event.end : last]) or self.word[0].isupper()  # "she added salt"
        return "saying" if saying and not (saying["verb"] and has_object) else "event"


def mentions_of(document: Document, events: Sequence[Event], reading: Reading | None) -> list[Mention]:
    tenses = reading.chances(events, "tense") if reading else []
    sides = reading.chances(events, "tdg date") if reading else []
    return [Mention(document, event, tense, side) for event, tense, side in zip_longest(events, tenses, sides)]
