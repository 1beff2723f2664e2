"""The pieces that name a time of day. dateparser reads the hour and the zone."""

import re
from dataclasses import replace
from datetime import datetime, time, timedelta

from etre_core.prediction.timelines.times import words as w
from etre_core.prediction.timelines.times.moments import MIDNIGHT
from etre_core.prediction.timelines.times.written import LINE, NEVER, UNREAD, Kind, Match, Written, parsed

# "John 3:16" and "won the set 21:15" have none of these before them.
AT = rf"\b(?:at|by|until|till|from|around|about|approximately|before|after|since|between|was) |{LINE}|[(\[@~|] ?"
ZONE = rf"(?: ?\(?(?P<zone>{w.ZONE})(?!\w)\)?)"
HOUR = rf"(?:1[0-2]|0?[1-9]|{'|'.join(list(w.CARDINALS)[:12])})"
HALF = f"(?P<half>{w.HALF_DAY})"
WITH_COLON = r"(?P<digits>(?:[01]?\d|2[0-3])(?::[0-5]\d){1,2})(?:[.,]\d{3,6})?"  # 21:45, 21:45:00.123
FOUR_DIGITS = r"(?P<digits>(?:[01]\d|2[0-3])[0-5]\d)"
MINUTES = "(half|quarter|five|ten|twenty(?:-five)?)"


def _clock(found: Match) -> Written:
    """Read the groups `digits`, `half` (am or pm) and `zone`, as far as the pattern has them."""
    digits, half, zone = (found.groupdict().get(key) or "" for key in ("digits", "half", "zone"))
    if not digits[0].isdigit():
        digits = "12" if digits.lower() in ("noon", "midday") else str(w.number_of(digits))
    numbers = re.findall(r"\d\d?", digits)
    if zone.lower().endswith(" time"):  # "central daylight time" is CDT
        zone = "" if zone.lower() == "local time" else "".join(word[0] for word in zone.upper().split())
    figures = ":".join(numbers) if len(numbers) > 1 else f"{numbers[0]}:00"
    clock = parsed(f"{figures} {half.replace('.', '')}")
    if clock is None:
        return UNREAD
    zoned = parsed(f"{figures} {zone}") if zone else None
    return Written(
        clock=clock.time(),
        has_seconds=len(numbers) > 2,
        either_half=not half and 0 < clock.hour < 12 and not re.match(r"0|\d{4}", digits),
        zone=zoned.utcoffset() if zoned else None,
    )


def _past_or_to(found: Match) -> Written:
    """Such as "a quarter to nine"."""
    written = _clock(found)
    minutes = timedelta(minutes={"half": 30, "quarter": 15}.get(found[1].lower()) or w.number_of(found[1]) or 0)
    hour = datetime.combine(datetime(2000, 1, 2), written.clock or time())
    moved = hour + minutes if found[2].lower() == "past" else hour - minutes
    return replace(written, clock=moved.time())


# In a text that writes clock times in four digits, "at 1641" is one too.
IN_FOUR_DIGITS = re.compile(
    rf"\b(?:at|about) {FOUR_DIGITS}(?: hours|{ZONE})|\d{{4}}, about \d{{4}}|\bat 0\d{{3}}\b", re.I
)
BARE = Kind(rf"(?:(?<=\bat )|(?<=\babout )){FOUR_DIGITS}(?=[,.]| (?:the|he|she|they|we|and|on)\b)", _clock)
KINDS = [
    # 9.45 pm, 21:45 UTC, 21:45, 21h45
    Kind(rf"(?P<digits>{HOUR}(?:[:.][0-5]\d){{0,2}}) ?{HALF}{ZONE}?", _clock),
    Kind(rf"{WITH_COLON}(?:{ZONE}| ?(?:hours|hrs))", _clock),
    Kind(WITH_COLON, _clock, AT),
    Kind(r"(?P<digits>\d\d:\d\d:\d\d)(?:\.\d+)?(?P<zone>[+-]\d\d:\d\d)", _clock, AT),
    Kind(rf"(?P<digits>(?:[01]?\d|2[0-3])h[0-5]\d){ZONE}?", _clock, AT),
    # 2145 UTC, at 2145 hours, at 0945, and the end of 20210308T214500Z
    Kind(rf"{FOUR_DIGITS}(?: ?(?:hours|hrs|h))?{ZONE}", _clock),
    Kind(rf"{FOUR_DIGITS} ?(?:hours|hrs)(?! of)", _clock, r"\bat (?:about |around |approximately )?"),
    Kind(r"(?P<digits>0\d[0-5]\d)(?: ?(?:hours|hrs))?", _clock, AT),
    Kind(rf"(?:(?<=\d{{4}}, about )|(?<=\d{{4}}, at )|(?<=\d{{4}} at )){FOUR_DIGITS}(?! (?-i:[A-Z]))", _clock),
    Kind(rf"(?<=\dT)(?P<digits>[0-2]\d[0-5]\d(?:[0-5]\d)?){ZONE}?", _clock),
    # at nine o'clock, at a quarter to nine, noon, and the "evening" of Monday evening
    Kind(rf"(?P<digits>{HOUR}(?:\.[0-5]\d)?)(?: o'clock|(?= (?:in the|that) {w.PART}| at night))", _clock, AT),
    Kind(rf"(?:a )?{MINUTES} (past|to) (?P<digits>{HOUR})(?: o'clock| ?{HALF})?", _past_or_to, r"\bat (?:about )?"),
    Kind(rf"(?:12 )?(?P<digits>noon|midday){ZONE}?", _clock),
    Kind("(?:12 )?midnight", lambda _: Written(clock=MIDNIGHT)),
    Kind(rf"(?:the (?:early |late )?)?({w.PART})(?: hours)?", lambda m: Written(part=w.PARTS[m[1].lower()]), NEVER),
]
