"""The pieces that name a day, a month, a year or a longer period. dateparser reads the dates in figures."""

import re
from dataclasses import replace

from etre_core.prediction.timelines.times import words as w
from etre_core.prediction.timelines.times.written import LINE, NEVER, Kind, Written, parsed

# A date that starts with its day or its month. One without its year needs an "on".
FIGURES = rf"(\d\d?)([/.-])(\d\d?)\2{w.YEAR}|\d\d?/\d\d?/\d\d|(?<=\bon )\d\d?/\d\d?(?! of)"
CAPITAL = "(?-i:(?=[A-Z]))"
DAY, MONTH = f"(?P<day>{w.DAY})", f"(?P<month>{w.MONTH})"
# Words that may stand before a time.
WHEN = r"\b(?:in|since|until|till|from|to|by|of|before|after|during|between|through|throughout|around|about|for|and) "
EARLY = r"\b(?:early|late|mid)[ -]"
OF_YEAR = r"\b(?:in|since|until|till|during|circa|ca?\.|years?|born|died|into|due|fiscal|christmas|easter) "
OWNER = r"\b(?:the|an?|his|her|its|their) "


def in_figures(words: str, orders: tuple[str, ...]) -> Written:
    """If the `orders` give two days, as for 03/04/2020, only the year counts."""
    numbers = [int(number) for number in re.findall(r"\d+", words)]
    if len(numbers) == 2:
        in_leap_year = in_figures(f"{words}/2000", orders)
        return replace(in_leap_year, year=None) if in_leap_year.day else Written(unread=True)
    possible = [order for order in orders if numbers[order.index("M")] <= 12]
    days = {day for order in possible if (day := parsed(words, order))}
    year = numbers[orders[0].index("Y")]
    if not days:
        return Written(unread=True)
    written = Written(year=year) if year > 99 else Written(short_year=year)
    return replace(written, month=min(days).month, day=min(days).day) if len(days) == 1 else written


def _iso_day(found: re.Match[str]) -> Written:
    return in_figures("-".join(found.group("year", "month", "day")), ("YMD",))


def _iso_month(found: re.Match[str]) -> Written:
    return Written(year=int(found["year"]), month=int(found["month"]))


def _month(found: re.Match[str]) -> Written:
    return Written(month=w.place_of(found["month"], w.MONTHS) + 1)


def _day_and_month(found: re.Match[str]) -> Written:
    written, year = replace(_month(found), day=w.number_of(found["day"])), found.groupdict().get("year")
    if year is None:
        return written
    return replace(written, year=int(year)) if len(year) > 2 else replace(written, short_year=int(year))


def _day(found: re.Match[str]) -> Written:
    return Written(day=w.number_of(found[1]))


def _weekday(found: re.Match[str]) -> Written:
    return Written(weekday=w.place_of(found[0], w.WEEKDAYS))


def _season(found: re.Match[str]) -> Written:
    return Written(month=w.SEASONS[found[1].lower()], period="season")


def _year(found: re.Match[str]) -> Written:
    return Written(year=int(found[1])) if len(found[1]) > 2 else Written(short_year=int(found[1]))


def _holiday(found: re.Match[str]) -> Written:
    month, day = w.HOLIDAYS[found[0].lower()]
    return Written(month=month, day=day)


def _part_of_year(found: re.Match[str]) -> Written:
    period = "half" if "half" in found[0].lower() else "quarter"
    number = w.number_of(found[1] or found[2]) or (2 if period == "half" else 4)  # the last one
    return Written(month=(number - 1) * (6 if period == "half" else 3) + 1, period=period)


def _spoken_year(found: re.Match[str]) -> Written:
    century, rest = map(w.number_of, found.groups())
    return Written(year=100 * century + rest) if century and rest else Written(unread=True)


def _year_of_era(found: re.Match[str]) -> Written:
    year, is_bc = int(found["year"].replace(",", "")), found["era"].startswith("B")
    return Written(year=-year if is_bc else year, era="BC" if is_bc else "AD")


def _decade(found: re.Match[str]) -> Written:
    year, is_bc = int(found[1]), (found[2] or "").startswith("B")
    if year < 100 and not found[2]:
        return Written(short_year=year, period="decade")
    period = "century" if year % 100 == 0 and year != 2000 else "decade"  # "the 1800s" may be either
    first = -year - (99 if period == "century" else 9) if is_bc else year
    return Written(year=first, period=period, era="BC" if is_bc else "AD")


def _century(found: re.Match[str]) -> Written:
    number, is_bc = w.number_of(found[1]) or 1, (found[2] or "").startswith("B")
    return Written(
        year=1 - 100 * number if is_bc else 100 * number - 100, period="century", era="BC" if is_bc else "AD"
    )


# Of the pieces that start at one place, the longest wins, and then the first that is listed.
DAYS = [
    # 2021-03-08, 20210308T..., 2021-Mar-08, 08-Mar-21
    Kind(rf"(?P<year>{w.YEAR})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?:T(?=\d))?", _iso_day),
    Kind(rf"(?P<year>{w.YEAR})(?P<month>[01]\d)(?P<day>[0-3]\d)T(?=\d{{4}})", _iso_day),
    Kind(rf"(?P<year>{w.YEAR})([-/ ]){MONTH}\2(?P<day>\d\d?)", _day_and_month),
    Kind(rf"(?P<day>\d\d?)([-/]?){MONTH}\2(?P<year>{w.YEAR}|\d\d):?", _day_and_month),
    # 8 March, March 8. "In March 20 people" has no day, and "3 may" needs an "on".
    Kind(rf"(?:the )?{DAY}(?: day)?(?: of |\.? |-){CAPITAL}{MONTH}", _day_and_month),
    Kind(rf"(?:the )?{DAY}(?: of | ){MONTH}", _day_and_month, r"\bon "),
    Kind(rf"(?<!\bin ){CAPITAL}{MONTH} ?(?:the )?{DAY}(?!-(?-i:[a-z]))", _day_and_month),
    Kind(rf"{MONTH} {DAY}(?=,? {w.YEAR})", _day_and_month),
    Kind(rf"(?<=\bon ){MONTH} {DAY}", _day_and_month),
    Kind(rf"(?P<day>\d\d?)/\d\d? {MONTH}", _day_and_month),  # the night of 16/17 September
    Kind("|".join(w.HOLIDAYS), _holiday),
    # on the 8th, but not on the 8th floor
    Kind(
        rf"the ({w.ORDINAL})(?= ?[,.;:)]| (?:of (?:last|this|that|next)|and|at|the|when|he|she|they|we|I|it)\b)",
        _day,
        r"\bon ",
    ),
    Kind(r"(?<=day )(?:the )?(\d\d?(?:st|nd|rd|th))(?! [a-z])", _day, NEVER),
    Kind(rf"{w.WEEKDAY}(?! (?-i:Night|Times|Telegraph|School))", _weekday),
    Kind(r"(?-i:Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun)\.?", _weekday, NEVER),
]
MONTHS = [
    # 2021-03 and 03/2021, but 2006-07 is a range
    Kind(rf"(?P<year>{w.YEAR})(?<!200\d)-(?P<month>0[1-9])(?!-)", _iso_month, f"{OF_YEAR}|{LINE}"),
    Kind(rf"(?P<month>0?[1-9]|1[0-2])/(?P<year>{w.YEAR})", _iso_month, WHEN),
    # until May, but not until May Smith came
    Kind(rf"{CAPITAL}{MONTH}(?! (?-i:[A-Z][a-z])|'s)", _month, f"{WHEN}|{EARLY}"),
    Kind(rf"(?!(?-i:ma[ry])){MONTH}(?! \w+'s)", _month, rf"\bin |{EARLY}"),
    # in the fall, but not in the fall of Rome
    Kind(
        rf"(?:the )?({w.SEASON})(?! of (?!\d|that|last|this|the (?:same|following|next)))",
        _season,
        rf"\b(?:in|during|by|until|over|throughout|through) |{EARLY}",
    ),
    Kind(r"(?:the )?(?:(first|second|third|fourth|last|latter)[ -](?:quarter|half)|Q([1-4]))", _part_of_year, NEVER),
]
YEARS = [
    Kind(rf"(?P<year>\d{{1,4}}|\d\d?,\d{{3}}) ?(?P<era>{w.ERA})", _year_of_era),
    Kind(r"(?P<era>(?-i:A\.?D\.?)) (?P<year>\d{1,4})", _year_of_era),
    Kind(rf"(?:the )?(?:{EARLY})?((?:1\d|20)\d0|\d\d0(?='?s {w.ERA}))'?s(?: ({w.ERA}))?", _decade),
    Kind(rf"(?:the )?(?:{EARLY})?'(\d0)s()", _decade),
    Kind(rf"(?:the )?({w.ORDINAL})[ -]century(?: ({w.ERA}))?", _century),
    Kind(f"({w.YEAR})", _year, rf"{WHEN}|{EARLY}|{OF_YEAR}|{OWNER}|{LINE}|\("),
    Kind(r"\d{3,4} ?(?-i:AH|A\.H\.|BP)", lambda _: Written(unread=True)),  # of other calendars
    Kind(r"the year (?:of our Lord )?(\d{3,4})", _year),
    Kind(r"([1-9]\d\d)", _year, r"(?<!\d )(?<!one )\bin "),
    Kind(r"'(\d\d)(?!')", _year, WHEN),
    Kind(rf"((?:six|seven|eigh|nine)teen|twenty) ({w.TENS}(?:-[a-z]{{3,5}})?)(?! {w.UNIT})", _spoken_year, OF_YEAR),
]
KINDS = [*DAYS, *MONTHS, *YEARS]
