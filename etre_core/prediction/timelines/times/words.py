"""The English words of times and numbers, as patterns."""

import re

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # with their first month
PARTS = {"morning": 0, "afternoon": 12, "evening": 17, "night": 20}  # with their first hour
HOLIDAYS = {"christmas eve": (12, 24), "christmas day": (12, 25), "new year's eve": (12, 31), "new year's day": (1, 1)}

_CARDINALS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
)
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth"
)
_VALUES = [*range(1, 20), *range(20, 100, 10)]
CARDINALS = dict(zip(_CARDINALS.split(), _VALUES, strict=True))
ORDINALS = dict(zip(_ORDINALS.split(), _VALUES, strict=False))

TENS = f"(?:{'|'.join(list(CARDINALS)[9:])})"  # from ten up
MONTH = rf"(?:{'|'.join(MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)(?![a-z])(?:\.(?=,? ?'?\d))?)"
WEEKDAY = f"(?:{'|'.join(WEEKDAYS)})"
SEASON = f"(?:{'|'.join(SEASONS)})"
PART = f"(?:{'|'.join(PARTS)})"
UNIT = "(?:second|minute|hour|day|week|fortnight|month|year|decade|centur(?:y|ie))"
ORDINAL = rf"(?:(?:twenty[- ]|thirty[- ])?(?:{'|'.join(ORDINALS)})|\d\d?(?:st|nd|rd|th)|2?[23]d)"  # or "22d"
DAY = rf"(?:{ORDINAL}|\d\d?)"
YEAR = r"(?:1\d|20|21)\d\d"
ERA = r"(?-i:B\.? ?C\.?(?:E\.?)?|A\.?D\.?|C\.?E\.?)"
HALF_DAY = r"[ap](?:\.m\.?|m)"
ZONE = (  # "UTC+2", "EST", "+0530", "local time"
    r"(?:(?-i:(?:UTC|GMT)(?:[+-]\d\d?(?::?\d\d)?)?|Z|[ECMP]T|[CEW]ET|[A-Z]{1,2}[SD]T)|[+-](?:0\d|1[0-4])(?:00|30|45)"
    r"|(?:eastern|central|mountain|pacific) (?:standard|daylight) time|local time)"
)

_NUMBER = rf"(?:{'|'.join(CARDINALS)}|hundred|thousand|million|billion|dozen|half|\d[\d,.]{{0,12}}(?<![,.]))"
_MANY = (
    "(?:a (?:quarter|third) of an?|a few|few|several|some|many|a couple(?: of)?|a number of"
    "|(?:hundred|thousand|million|dozen)s of)"
)
HEDGE = "(?:about|around|almost|nearly|roughly|approximately|some|over|under|(?:more|less) than|at least|up to|within)"
# All the words that count, with their hedge, so that "two or three" and "nearly three" are never taken for three.
COUNT = (
    rf"(?:{HEDGE} )?(?:{_MANY}|(?:an? )?{_NUMBER}(?:(?:[- –]| and | and a | or | to ){_NUMBER}){{0,5}}|half an?|an?)"
)


def number_of(words: str) -> int | None:
    """Of "25", "3rd", "twenty-first" or "a hundred and ten". None if the words give no exact whole number."""
    if digits := re.fullmatch(r"(\d+|\d{1,3}(?:,\d{3})+)(?:st|nd|rd|th|d)?", words):
        return int(digits[1].replace(",", ""))
    total, values = 0, CARDINALS | ORDINALS | {"a": 1, "an": 1}
    for word in re.split("[- ]", re.sub("(hundred|thousand) and", r"\1", words.lower())):
        if word in ("hundred", "thousand"):
            total += (total % 1000 or 1) * (100 if word == "hundred" else 1000) - total % 1000
        elif word in values and total % (10 if values[word] < 10 else 100) == 0:
            total += values[word]
        else:
            return None
    return total


def place_of(word: str, names: list[str]) -> int:
    """Of a month or a weekday, which may be abbreviated. The first has 0."""
    return [name[:3] for name in names].index(word[:3].lower())
