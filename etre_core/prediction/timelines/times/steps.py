"""The pieces that count from another time, such as "yesterday" or "two days later", and durations."""

import re

from etre_core.prediction.timelines.times import words as w
from etre_core.prediction.timelines.times.written import (
    CONTEXT,
    EITHER,
    NEVER,
    TODAY,
    UNREAD,
    Kind,
    Match,
    Step,
    Written,
)

SIDES = {  # those with "the" or "that" count from the story's time, and the others from the day of writing
    "last": -1,
    "this past": -1,
    "this coming": 1,
    "this": 0,
    "next": 1,
    "the previous": -1,
    "the preceding": -1,
    "the prior": -1,
    "that same": 0,
    "the same": 0,
    "that": 0,
    "the following": 1,
    "the next": 1,
}
SIDE = f"(?<!the )(?<!his )(?<!her )(?<!its )(?<!their )({'|'.join(SIDES)})"  # "his last year" is not last year
COUNT, UNITS = f"(?P<count>{w.COUNT})", f"(?P<unit>{w.UNIT}s?)"
WAY = (
    "(?P<way>ago|earlier|later|previously|before(?:hand)?|after(?:wards?)?|thereafter|prior(?: to)?|from now"
    "|following(?=[,.])|on(?=,))"
)


def _step(count: str | None, unit: str, sign: int, origin: str) -> Step:
    """Without a count, "days" are several, and "the day" is one."""
    unit = unit.lower()
    if not count:
        count = "several" if unit.endswith("s") else "one"
    number = w.number_of(count)
    unit = re.sub("ies?$", "y", unit).removesuffix("s")
    unit, times = {"fortnight": ("week", 2), "decade": ("year", 10)}.get(unit, (unit, 1))
    return Step(None if number is None else sign * times * number, unit, origin)


def _counted(found: Match) -> Written:
    """Such as "two days later", "a year ago today" or "five days before admission"."""
    way, following = found["way"].lower(), found.string[found.end() : found.end() + 40]
    sign = -1 if re.match("ago|earlier|before|previously|prior", way) else 1
    step = _step(found["count"], found["unit"], sign, TODAY if way in ("ago", "from now") else CONTEXT)
    if way == "ago" and re.match(rf" (?:today|yesterday|tomorrow|{w.WEEKDAY})", following, re.IGNORECASE):
        return Written(offset=step)
    anchor = re.match(r" (?:(?:the|his|her|its|their|my|our) )?(\w+)", following)
    if way in ("before", "after", "prior to", "from") and anchor and anchor[1] not in ("that", "this"):
        return Written(offset=step, anchor=anchor[1].lower())
    return Written(step=step)


def _beside(found: Match) -> Written:
    """Such as "last year", "that evening" or "the following July"."""
    side, word = found[1].lower(), found[2].lower()
    if word in w.PARTS or word in ("day", "date"):
        is_from_today = (side, word) == ("last", "night") or (side == "this" and word in w.PARTS)
        return Written(step=Step(SIDES[side], "day", TODAY if is_from_today else CONTEXT), part=w.PARTS.get(word))
    step = Step(SIDES[side], word, CONTEXT if side.startswith(("the", "that")) else TODAY)
    return Written(step=step) if word else Written(side=step)  # the "July" is a piece of its own


def _from_today(found: Match) -> Written:
    word = found[0].lower()
    days = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}[word]
    return Written(step=Step(days, "day", TODAY), part=w.PARTS["night"] if word == "tonight" else None)


def _current(found: Match) -> Written:
    return Written(step=Step(0, found[1].lower(), EITHER))


def _duration(found: Match) -> Written:
    return Written(duration=_step(found["count"], found["unit"], 1, TODAY))


KINDS = [
    Kind("yesterday|today|tonight|tomorrow", _from_today),
    # last week, and the "last" of last July
    Kind(rf"{SIDE} ({w.PART}|day|date|week|month|quarter|year|decade|century)", _beside),
    Kind(rf"{SIDE}()(?= (?:(?-i:(?=[A-Z])){w.MONTH}|{w.WEEKDAY}|{w.SEASON})(?!\w))", _beside, NEVER),
    # the end of the year, year-end
    Kind(r"the (year|month)(?! \d| of)", _current, r"\b(?:(?:end|rest|start|part) of|(?:later?|earl(?:y|ier)) in) "),
    Kind(r"(year|month)(?:'s |[ -])end", _current),
    # two days later, a week from today
    Kind(rf"(?:{COUNT} |the )?{UNITS}(?: or (?:so|two))? {WAY}", _counted),
    Kind(rf"{COUNT} {UNITS} (?P<way>from)(?= (?:today|tomorrow|{w.WEEKDAY}))", _counted),
    # three years, but not three years old
    Kind(rf"{COUNT}[ -]{UNITS}(?![ -]old| of age)", _duration),
    Kind(rf"all (?:day|{w.PART})", lambda _: Written(duration=Step(None, "hour", TODAY))),
    Kind(r"(?:one|another|some) (?:day|night|morning|evening)|(?:day|week) \d+", lambda _: UNREAD),
]
