"""How the text tells each event: in which clause and tense, and whether it says that the event happened."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from etre_core.data import Document, Event
from etre_core.prediction.timelines.clauses import Span, clause_around
from etre_core.prediction.timelines.reading import Reading

# Each pattern is looked for in the words of the clause that stand before the event.
_ADVERBS = r"(?: (?:\w+ly|not|never|also|then|later|first|just|already|yet|ever|even|still|soon|now|all|both|to))*"
_VERBS = rf"{_ADVERBS}(?: (?:be|been|being|have|get|able to))*{_ADVERBS} $"
_OBJECT = r"(?: (?!(?:and|but|to)\b)[\w'-]+){0,5} $"
PERFECT = re.compile(rf"(?:\bhad|\bhaving|['’]d){_VERBS}")
FUTURE = re.compile(rf"(?:\bwill|\bshall|\bwon['’]t|['’]ll|\b(?:is|are|am)(?: \w+)? (?:to|for)){_VERBS}")
NOUN = re.compile(r"\b(?:an?|the|his|her|its|their|of|this|no) $")
NEGATED = re.compile(
    rf"(?:\bnot(?! only| just)|n['’]t|\bnever|\bcannot|\bno longer|\b(?:fail|refus|declin)\w+ to|\bunable to){_VERBS}"
    r"|\b(?:without|no|neither|nor|den(?:y|ies|ied|ying)|instead of|rather than)(?: any| having| ever)? $"
    r"|\bden(?:y|ies|ied|ying)(?: \w+){0,3} that .*$"
    r"|\b(?:prevent|stopp|kept|barr|prohibit)\w*(?: \w+){0,4} from(?: being)? $"
    r"|^\W*(?:at no (?:point|time)|never|none|neither|nobody|nothing"
    r"|no(?! (?:sooner|doubt|wonder|fewer|less|more|later|\d))) [^,]*$"
)
POSSIBLE = re.compile(
    rf"\b(?:(?-i:may)|might|could(?! finally)|can|should|must"
    rf"|would(?! later| eventually)|perhaps|possibly|let['’]s|please){_VERBS}"
    r"|\b(?:hop|plan|want|intend|aim|threaten|need|ought|expect|propos|promis|offer|agree|seek|schedul|due|set|likely"
    rf"|vow|pledg|wish)\w* to{_VERBS}|\b(?:ask|urg|tell|told|want|expect|advis)\w*(?: \w+){{1,3}} to{_VERBS}"
    rf"|\b(?:(?:schedul|plann|propos)ed|plans?|call(?:s|ed)?) for{_OBJECT}"
)
INVERTED = re.compile(r" (?:Had|Should|Could|Can|Would) (?:the|he|she|they|it|we|I|you) ")  # "Had she seen it, ..."
INTENDS = re.compile(r"(?:need|hop|plan|want|intend|aim|ought|due|schedul|expect|wish)\w* to\b")  # the event itself
DUE = re.compile(rf"{INTENDS.pattern}|\w+ing(?: \w+){{0,3}} on \w+day")  # after "is"
# And these in the words that lead into the clause.
DENIED = re.compile(r"\bden(?:y|ies|ied|ying)(?: \w+){0,3} that$")
SUPPOSED = re.compile(r"(?<!even )\b(?:if|unless|whether|in case)$")
SAYING = re.compile(r"sa(?:id|ys?|ying)|according|told|tells?|adding|(?P<verb>add|stat|not|report|explain)(?:ed|e?s)")


@dataclass(frozen=True)
class Mention:
    event: Event
    clause: Span
    kind: str  # event, negated, possible, or saying for a bare "said" or "according"
    is_noun: bool
    is_infinitive: bool
    is_perfect: bool  # "had left" or "having left"
    is_ahead: bool | None  # of the day of writing. None if nothing tells.


def mentions_of(document: Document, events: Sequence[Event], reading: Reading | None) -> list[Mention]:
    """Where the model has learnt tenses and the day of writing, its answers take the place of the patterns'."""
    tenses = reading and reading.chances(events, "tense")
    sides = reading and reading.chances(events, "tdg date")
    mentions = []
    for number, event in enumerate(events):
        clause = clause_around(document, event.start, event.end)
        before = " " + re.sub(r"\s+", " ", document.text[clause[0] : event.start])[-200:]
        lower = before.lower()
        is_noun = bool(NOUN.search(lower))
        if tenses and not document.text.endswith("ed", 0, event.end):
            opens_clause = not re.search(r"\w", lower)
            is_noun = tenses[number]["NONE"] > (0.1 if is_noun or opens_clause else 0.5)
        is_due = lower.endswith((" is ", " are ", " am ")) and DUE.match(document.text, event.start, clause[1])
        if is_due or FUTURE.search(lower):
            is_ahead: bool | None = True
        elif sides:
            is_past = tenses and tenses[number]["PAST"] > 0.5
            is_ahead = sides[number]["AFTER"] > sides[number]["BEFORE"] and not is_past
        else:
            is_ahead = None if is_noun else False
        kind = _kind(document.text, event, clause, before)
        is_infinitive = bool(re.search(r"\bto(?: be| \w+ly)? $", lower))
        mentions.append(Mention(event, clause, kind, is_noun, is_infinitive, bool(PERFECT.search(lower)), is_ahead))
    return mentions


def _kind(text: str, event: Event, clause: Span, before: str) -> str:
    """`before` has the words of the clause that stand before the event."""
    first, last = clause
    lead = " ".join(text[max(0, first - 60) : first].lower().split())
    is_late = "until" in text[event.end : last + 5]  # "it did not ring until noon"
    if (NEGATED.search(before.lower()) and not is_late) or DENIED.search(lead):
        return "negated"
    opening_in_lower_case = re.sub(r"^ (?!May)\w+", lambda word: word[0].lower(), before)  # but not the month May
    is_supposed = INVERTED.match(before) or SUPPOSED.search(lead)
    if POSSIBLE.search(opening_in_lower_case) or is_supposed or INTENDS.match(text, event.start):
        return "possible"
    saying = SAYING.fullmatch(text[event.start : event.end].lower())
    has_object = re.search(r"\w", text[event.end : last]) or text[event.start].isupper()  # "she added salt"
    return "saying" if saying and not (saying["verb"] and has_object) else "event"
