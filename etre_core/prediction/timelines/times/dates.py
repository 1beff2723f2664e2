"""The pieces that name a day, a month, a year or a longer period. dateparser reads the dates in figures."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from etre_core.prediction.timelines.times import words as w
from etre_core.prediction.timelines.times.written import LINE, NEVER, UNREAD, Kind, Match, Written, parsed

# 3.5.2019, 3/5/19, or without its year, on 3/5
FIGURES = rf"(\d\d?)([/.-])(\d\d?)\2{w.YEAR}|\d\d?/\d\d?/\d\d|(?<=\bon )\d\d?/\d\d?(?! of)"
CAPITAL = "(?-i:(?=[A-Z]))"
DAY, MONTH, YEAR = f"(?P<day>{w.DAY})", f"(?P<month>{w.MONTH})", f"(?P<year>{w.YEAR})"
# Words that may stand before a time.
WHEN = r"\b(?:in|since|until|till|from|to|by|of|before|after|during|between|through|throughout|around|about|for|and) "
EARLY = r"\b(?:early|late|mid)[ -]"
OF_YEAR = r"\b(?:in|since|until|till|during|circa|ca?\.|years?|born|died|into|due|fiscal|christmas|easter) "
OWNER = r"\b(?:the|an?|his|her|its|their) "


def in_figures(words: str, orders: Sequence[str]) -> Written:
    """If the `orders` give two days, as for 03/04/2020, only the year counts."""
    numbers = [int(number) for number in re.findall(r"\d+", words)]
    if len(numbers) == 2:
        in_leap_year = in_figures(f"{words}/2000", orders)
        return replace(in_leap_year, year=None) if in_leap_year.day else UNREAD
    possible = [order for order in orders if numbers[order.index("M")] <= 12]
    days = {day for order in possible if (day := parsed(words, order))}
    year = numbers[orders[0].index("Y")]
    if not days:
        return UNREAD
    written = Written(year=year) if year > 99 else Written(short_year=year)
    return replace(written, month=min(days).month, day=min(days).day) if len(days) == 1 else written


def _iso_day(found: Match) -> Written:
    return in_figures("-".join(found.group("year", "month", "day")), ["YMD"])


def _date(found: Match) -> Written:
    """Read the groups `year`, `month` and `day`, as far as the pattern has them."""
    year, month, day = map(found.groupdict().get, ("year", "month", "day"))
    parts: dict[str, Any] = {}
    if year:
        parts["year" if len(year) > 2 else "short_year"] = int(year)
    if month:
        parts["month"] = int(month) if month.isdigit() else w.place_of(month, w.MONTHS) + 1
    if day:
        parts["day"] = w.number_of(day)
    return Written(**parts)


def _weekday(found: Match) -> Written:
    return Written(weekday=w.place_of(found[0], w.WEEKDAYS))


def _season(found: Match) -> Written:
    return Written(month=w.SEASONS[found[1].lower()], period="season")


def _holiday(found: Match) -> Written:
    month, day = w.HOLIDAYS[found[0].lower()]
    return Written(month=month, day=day)


def _part_of_year(found: Match) -> Written:
    period, months = ("half", 6) if "half" in found[0].lower() else ("quarter", 3)
    number = w.number_of(found[1] or found[2]) or 12 // months  # "the last quarter"
    return Written(month=(number - 1) * months + 1, period=period)


def _spoken_year(found: Match) -> Written:
    century, rest = map(w.number_of, found.groups())
    return Written(year=100 * century + rest) if century and rest else UNREAD


def _era(found: Match) -> str:
    return "BC" if (found["era"] or "").startswith("B") else "AD"


def _year_of_era(found: Match) -> Written:
    year, era = int(found["year"].replace(",", "")), _era(found)
    return Written(year=-year if era == "BC" else year, era=era)


def _decade(found: Match) -> Written:
    year, era = int(found[1]), _era(found)
    if year < 100 and not found["era"]:
        return Written(short_year=year, period="decade")
    # "The 1800s" may be either, and the century holds the decade.
    period, years = ("century", 100) if year % 100 == 0 and year != 2000 else ("decade", 10)
    return Written(year=1 - year - years if era == "BC" else year, period=period, era=era)


def _century(found: Match) -> Written:
    end, era = 100 * (w.number_of(found[1]) or 1), _era(found)
    return Written(year=1 - end if era == "BC" else end - 100, period="century", era=era)


KINDS = [
    # 2021-03-08, 20210308T..., 2021-Mar-08, 08-Mar-21
    Kind(rf"{YEAR}([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?:T(?=\d))?", _iso_day),
    Kind(rf"{YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)T(?=\d{{4}})", _iso_day),
    Kind(rf"{YEAR}([-/ ]){MONTH}\2(?P<day>\d\d?)", _date),
    Kind(rf"(?P<day>\d\d?)([-/]?){MONTH}\2(?P<year>{w.YEAR}|\d\d):?", _date),
    # 8 March, March 8. "In March 20 people" has no day, and "3 may" needs an "on".
    Kind(rf"(?:the )?{DAY}(?: day)?(?: of |\.? |-){CAPITAL}{MONTH}", _date),
    Kind(rf"(?:the )?{DAY}(?: of | ){MONTH}", _date, r"\bon "),
    Kind(rf"(?<!\bin ){CAPITAL}{MONTH} ?(?:the )?{DAY}(?!-(?-i:[a-z]))", _date),
    Kind(rf"{MONTH} {DAY}(?=,? {w.YEAR})", _date),
    Kind(rf"(?<=\bon ){MONTH} {DAY}", _date),
    Kind(rf"(?P<day>\d\d?)/\d\d? {MONTH}", _date),  # the night of 16/17 September
    Kind("|".join(w.HOLIDAYS), _holiday),
    # on the 8th, but not on the 8th floor
    Kind(
        rf"the (?P<day>{w.ORDINAL})(?= ?[,.;:)]| (?:of (?:last|this|that|next)|and|at|the|when|he|she|they|we|I|it)\b)",
        _date,
        r"\bon ",
    ),
    # the "8th" of Monday 8th, Monday itself, and Mon.
    Kind(r"(?<=day )(?:the )?(?P<day>\d\d?(?:st|nd|rd|th))(?! [a-z])", _date, NEVER),
    Kind(rf"{w.WEEKDAY}(?! (?-i:Night|Times|Telegraph|School))", _weekday),
    Kind(r"(?-i:Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun)\.?", _weekday, NEVER),
    # 2021-03 and 03/2021, but 2006-07 is a range
    Kind(rf"{YEAR}(?<!200\d)-(?P<month>0[1-9])(?!-)", _date, f"{OF_YEAR}|{LINE}"),
    Kind(rf"(?P<month>0?[1-9]|1[0-2])/{YEAR}", _date, WHEN),
    # until May, but not until May Smith came
    Kind(rf"{CAPITAL}{MONTH}(?! (?-i:[A-Z][a-z])|'s)", _date, f"{WHEN}|{EARLY}"),
    Kind(rf"(?!(?-i:ma[ry])){MONTH}(?! \w+'s)", _date, rf"\bin |{EARLY}"),
    # in the fall, but not in the fall of Rome
    Kind(
        rf"(?:the )?({w.SEASON})(?! of (?!\d|that|last|this|the (?:same|following|next)))",
        _season,
        rf"\b(?:in|during|by|until|over|throughout|through) |{EARLY}",
    ),
    # the third quarter, Q3
    Kind(r"(?:the )?(?:(first|second|third|fourth|last|latter)[ -](?:quarter|half)|Q([1-4]))", _part_of_year, NEVER),
    # 146 BC, AD 79, the early 1980s, the '80s, the 19th century
    Kind(rf"(?P<year>\d{{1,4}}|\d\d?,\d{{3}}) ?(?P<era>{w.ERA})", _year_of_era),
    Kind(r"(?P<era>(?-i:A\.?D\.?)) (?P<year>\d{1,4})", _year_of_era),
    Kind(rf"(?:the )?(?:{EARLY})?((?:1\d|20)\d0|\d\d0(?='?s {w.ERA}))'?s(?: (?P<era>{w.ERA}))?", _decade),
    Kind(rf"(?:the )?(?:{EARLY})?'(\d0)s(?P<era>)", _decade),  # `era` stays empty
    Kind(rf"(?:the )?({w.ORDINAL})[ -]century(?: (?P<era>{w.ERA}))?", _century),
    # in 1994, the year 793, in 793, in '94, in nineteen eighty-four
    Kind(YEAR, _date, rf"{WHEN}|{EARLY}|{OF_YEAR}|{OWNER}|{LINE}|\("),
    Kind(r"\d{3,4} ?(?-i:AH|A\.H\.|BP)", lambda _: UNREAD),  # of other calendars
    Kind(r"the year (?:of our Lord )?(?P<year>\d{3,4})", _date),
    Kind(r"(?P<year>[1-9]\d\d)", _date, r"(?<!\d )(?<!one )\bin "),
    Kind(r"'(?P<year>\d\d)(?!')", _date, WHEN),
    Kind(rf"((?:six|seven|eigh|nine)teen|twenty) ({w.TENS}(?:-[a-z]{{3,5}})?)(?! {w.UNIT})", _spoken_year, OF_YEAR),
]
