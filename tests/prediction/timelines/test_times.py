"""Time expressions: where they are, what they mean, and how the text completes them. All the text is invented."""

import re
from contextlib import suppress
from itertools import product
from types import SimpleNamespace

import pytest
from conftest import marked
from hypothesis import given
from hypothesis import strategies as st

from etre_core.prediction.timelines.dating import date_events
from etre_core.prediction.timelines.mentions import mentions_of
from etre_core.prediction.timelines.times.moments import Moment, moment_of
from etre_core.prediction.timelines.times.words import number_of

FRIDAY = "2024-03-15"


def values(text, **keys):
    return list(marked(text, **keys).times["value"])


def dates(text, **keys):
    """Of the events, in the order of the text, with - for none."""
    return " ".join(date or "-" for date in marked(text, **keys).events.sort_values("start")["date"])


@pytest.mark.parametrize(
    "text",
    [
        "It sank on <3 March 2019 at 14:30>, and was raised in <May 2020>.",
        "From <March 3rd, 2019> to <the 12th of Sept 2021>, or <2021-09-12T08:15:02>.",
        "She left at <9 a.m. on Tuesday>; <two days later> she came back.",
        "In <1994> he paid $1995 for 2000 sheep and 1,2019 eggs, by 1500 hours.",
        "You may march. In May Smith's view it ended 3:2, after version 10.2.20190.",
        "It fell in <early June>; in <the 1980s>; <last year>; and <yesterday evening>.",
        "It sank on <3\r\nMarch> in mid-afternoon.",
        "<1948>: born.\n- <1969>: wed.",
        "Born.\n\n---\n \n* <1969>: wed.",
        "He read John 3:16 in room 1904, won the set 21:15, and built a total of 1800 homes.",
        "Deaths fell to 490 in <November 2008>, and 1 in 500, in the third quarter or the second half.",
        "It ran on <March 3>–<5, 2019>, and in <1914>–<18>.",
    ],
)
def test_whole_expressions_are_found_and_other_numbers_are_not(text):
    assert list(marked(re.sub("[<>]", "", text)).times["words"]) == re.findall("<(.*?)>", text, re.DOTALL)


@pytest.mark.parametrize(
    ("words", "alone", "on_friday"),
    [
        ("on 3 March 2019", "2019-03-03", "2019-03-03"),
        ("on Sept. 30, '89", "1989-09-30", "1989-09-30"),
        ("on 02-Feb-16", "2016-02-02", "2016-02-02"),
        ("on 2022-Aug-09", "2022-08-09", "2022-08-09"),
        ("on the twenty-first of May 1904", "1904-05-21", "1904-05-21"),
        ("on June 2, 2010.7", "2010-06-02", "2010-06-02"),
        ("on Fri Jul 21 18:02:11 2017", "2017-07-21T18:02:11", "2017-07-21T18:02:11"),
        ("on the 2nd of March", "XXXX-03-02", "2024-03-02"),
        ("on 29 February", "XXXX-02-29", "2024-02-29"),
        ("on Monday 2 March", "XXXX-03-02", "XXXX-03-02"),  # in 2024 that was a Saturday
        ("on 30 February", "", ""),
        ("on 31 June 2020", "", ""),
        ("last March", "", "2023-03"),
        ("next March", "", "2025-03"),
        ("in June last year", "", "2023-06"),
        ("in the summer of 1961", "1961-SU", "1961-SU"),
        ("in the 1980s", "198", "198"),
        ("in the 1800s", "18", "18"),
        ("in 146 BC", "BC0146", "BC0146"),
        ("on 15 March 44 B.C.", "BC0044-03-15", "BC0044-03-15"),
        ("in AD 79", "0079", "0079"),
        ("in the 470s BC", "BC047", "BC047"),
        ("in the 4th century BC", "BC03", "BC03"),
        ("in 9000 BC", "", ""),
        ("on Tuesday", "XXXX-WXX-2", "2024-03-12"),
        ("on Friday night", "XXXX-WXX-5TNI", "2024-03-15TNI"),
        ("last Friday", "", "2024-03-08"),
        ("on Thursday of last week", "", "2024-03-07"),
        ("every Tuesday", "", ""),
        ("last night", "", "2024-03-14TNI"),
        ("the day after tomorrow", "", "2024-03-17"),
        ("two years ago today", "", "2022-03-15"),
        ("three months ago", "", "2023-12"),
        ("a hundred and ten years ago", "", "1914"),
        ("1,000 years ago", "", "1024"),
        ("two or three years ago", "", ""),
        ("nearly four years ago", "", ""),
        ("two and a half years ago", "", ""),
        ("two hours ago", "", ""),
        ("next week", "", "2024-W12"),
        ("two days later", "", ""),
        ("the next year", "", ""),
        ("at 12 a.m.", "T00:00", "T00:00"),
        ("at 9.45pm", "T21:45", "T21:45"),
        ("at 14h30", "T14:30", "T14:30"),
        ("at 0415 hours", "T04:15", "T04:15"),
        ("at a quarter to nine in the evening", "T20:45", "T20:45"),
        ("at midnight on 3 May 2020", "2020-05-03T24:00", "2020-05-03T24:00"),
        ("on 25/12/2020", "2020-12-25", "2020-12-25"),
        ("on 1/27", "XXXX-01-27", "2024-01-27"),
        ("on 2/3", "", ""),
        ("on 03/04/2020", "2020", "2020"),
        ("for three years", "P3Y", "P3Y"),
        ("for one centurie", "P1CE", "P1CE"),
        ("for several hours", "PTXH", "PTXH"),
    ],
)
def test_an_expression_has_its_value_and_what_is_not_known_is_not_guessed(words, alone, on_friday):
    text = f"It [fell] {words}"
    assert (values(text), values(text, date=FRIDAY)) == ([alone], [on_friday])


@pytest.mark.parametrize(
    ("words", "date", "until"),
    [
        ("from 1979 to 1985", "1979", "1985"),
        ("in 1998–02", "1998", "2002"),
        ("from 264 to 241 BC", "BC0264", "BC0241"),
        ("on June 7–9, 2018", "2018-06-07", "2018-06-09"),
        ("between 2 and 11 July 2016", "2016-07-02", "2016-07-11"),
        ("from 28 December to 3 January 2020", "2019-12-28", "2020-01-03"),
        ("from 2 to 4 pm", "14:00", "16:00"),
    ],
)
def test_a_range_keeps_both_its_ends(words, date, until):
    assert marked(f"It [ran] {words}.").events.loc[0, ["date", "until"]].tolist() == [date, until]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("In 2017, the barn [fell] on 2 March.", "2017-03-02"),
        (
            "It [began] on 5 November 1790. It [paused] in October. It [ended] on 2 April.",
            "1790-11-05 1790-10 1791-04-02",
        ),
        (
            "We [left] on 30 May 2001. The next day it [snowed]. A week later it [thawed].",
            "2001-05-30 2001-05-31 2001-06-07",
        ),
        ("It [opened] in 1950. The following year it [grew]. Two years later it [shut].", "1950 1951 1953"),
        ("He [died] in 1990. He had [retired] six years earlier. A year later she [left].", "1990 1984 1991"),
        ("It [sank] in 1985. She had [wed] in 1960; he [died] three years later.", "1985 1960 1963"),
        (
            "On 5 May 2022 he [came]. It had [begun] on 1 May, and [spread] a day later.",
            "2022-05-05 2022-05-01 2022-05-02",
        ),
        ("He [died] on 15 March 44 BC. Thirteen years later she [won].", "BC0044-03-15 BC0031"),
        ("It [broke] at midnight on 4 May 2019. An hour later he [came].", "2019-05-04T24:00 2019-05-05T01:00"),
        ("He was [jailed] for two weeks on Monday.", "2024-03-11"),
        ("She was [discharged] on 9 May 2022. She [fell] two days after discharge.", "2022-05-09 2022-05-11"),
        ("It [began] in 221 BC. It [ended] in 218. The next year he [fled].", "BC0221 BC0218 BC0217"),
        ("It [fell] in 1 BC. A year later it [rose].", "BC0001 0001"),
        ("He [left] on 3 June 2010. See Ames (Ohio 2005). He [sued] on 5 July.", "2010-06-03 2010-07-05"),
        ("In 1975 he [sailed]. He planned to [return] in 1976. He [sank] on 2 May.", "1975 1976 1975-05-02"),
        ("At 5 pm he [left] on 3 May 2020.", "2020-05-03T17:00"),
        ("On 3 May 2020 it [shut] at 23:00. It [opened] at 01:30.", "2020-05-03T23:00 2020-05-04T01:30"),
        ("On July 8, 2019, about 1645, it [fell]. At 1641, he [called].", "2019-07-08T16:45 2019-07-08T16:41"),
        ("It [began] in 218 BC. He [won] in June 217 and [lost] the next year.", "BC0218 BC0217-06 BC0216"),
        ("They [finished] 12th in 2022-23. He [left] in April.", "2022 2023-04"),
        ("In December 1944 it [fell]. In April it [rose]. In June 1944 it [shook].", "1944-12 1944-04 1944-06"),
        ("She [returns] a week from Monday.", "2024-03-25"),
        (
            "Monday, 29 December 1941\nHe [left] yesterday.\n\nWednesday 31st\nWe [sang].\n\nJan. 2nd\nHe [came].",
            "1941-12-28 1941-12-31 1942-01-02",
        ),
        ("## 2.1 - 2023-11-05\n### New\n- [Fixed] it.\n\n## Notes\n\nWe [left].", "2023-11-05 -"),
        ("It [rose] and he [left] in 1994 and 1996, respectively.", "1994 1996"),
        ("The pier, [built] in 1931, [shut] on 2 March. It will [open] next month.", "1931 2024-03-02 2024-04"),
        (
            "Yesterday I [read] it. It [began] on 3 March 1811. It [ended] on 9 June.",
            "2024-03-14 1811-03-03 1811-06-09",
        ),
        ("It [closed] on Tuesday. On Tuesday, it will [open].", "2024-03-12 2024-03-19"),
        ("She [said] on Monday she will [go].", "2024-03-11 -"),
        ('On 9 May 1932 she [wrote], "It [failed] yesterday."', "1932-05-09 1932-05-08"),
        (
            "# 4 May 2020\n\nWe [dug]. It had [rained].\n\n# 6 May 2020\n\nIt [fell] yesterday.",
            "2020-05-04 - 2020-05-05",
        ),
        (
            "Date: 9 May 2021\n\nOn 2 May 2021, Bo wrote:\n> It [broke] yesterday.\n\nI [fixed] it today.",
            "2021-05-01 2021-05-09",
        ),
    ],
)
def test_the_text_completes_a_date(text, meant):
    assert dates(text, date=FRIDAY) == meant


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("We [left] on 3 May 2001. Weeks later we [landed]. The next day we [ate].", "2001-05-03 - -"),
        ("We [left] on 3 May 2001. We [sailed] for six weeks. The next day we [ate].", "2001-05-03 - -"),
        ("We [left] in May 2001. Years later we [met]. We [wed] on 2 June.", "2001-05 - XXXX-06-02"),
        ("We [left] in 2001. Two days later we [ate].", "2001 -"),
        ("She was [born] in 1931. She [married] on 4 August.", "1931 XXXX-08-04"),
        ("It [sank] on 3 May 1811. They [fled] on Tuesday.", "1811-05-03 -"),
        ("It [sank] on 3 May 1811. They [fled] two days after the fleet came.", "1811-05-03 -"),
        ("The 1998 treaty was [repealed]. It [ran] after 2001. It has [run] since Monday.", "- - -"),
        ("In 1897 she [wed]. Her book (1903) [won] the following year.", "1897 -"),
        ("It [fell] in 1950. It was later [sold]. Two years later it [shut].", "1950 - -"),
        ("On 12 May 2020 it [failed]. It was [made] on 2 May.\n\n- 23:41 It [ran].", "2020-05-12 2020-05-02 23:41"),
        ("Caesar (100–44 BC) [planned] it. It was [crowned] in 1066 AH.", "- -"),
        ("Prices [rose] from a year earlier. It was [postponed] from 3 May 2020 to 9 May 2020.", "- -"),
        ("He [ran] in the 1500. They were [shot] on Bloody Sunday.", "- -"),
        ("It [fell] in 2000. It will [rise] 399 years later.", "2000 -"),
        ("It [fell] in Aug.2022.", "-"),
        ("It [shut] in 1998. It had [opened] in 1950. Ten years later it [grew].", "1998 1950 -"),
        (
            "It [shut] in 1998. It had [opened] in 1950, and [grew] a year later. That year he [left].",
            "1998 1950 1951 -",
        ),
        ("She was [born] in 1950. At the age of ten she [moved]. Two years later he [died].", "1950 - -"),
        ("It [passed] in 2010. After a long dispute it [fell]. The next year it [rose].", "2010 - -"),
        ("He [joined] in 1940. When he was 30 he [left]. The next year he [wed].", "1940 - -"),
        ("It [opened] in 1990. During the slump it [shrank]. Two years later it [shut].", "1990 - -"),
        ("She [came] in 1920. Over the next decade she [wrote]. The next year she [left].", "1920 - -"),
        ("She [came] in 1920. She [wrote] for ten years. The next year she [left].", "1920 - -"),
        ("It [left] at 9 pm on 4 May 2019. After 11 pm it [broke]. An hour later he [came].", "2019-05-04T21:00 - -"),
        ("We [came] on 2 July 2018. We [stayed] overnight. At 7 am we [left].", "2018-07-02 - 07:00"),
        ("It [fell] 30 days after the invoice of 1 March 2023.", "-"),
        ("In the winter of 1946 it [froze]. That April it [flooded].", "1946-WI XXXX-04"),
        ("We [meet] a week on Friday. They [sail] a fortnight today.", "- -"),
        ("We [meet] on Saturday week. She [leaves] Monday after next.", "- -"),
        ("> It [broke] yesterday.", "-"),
    ],
)
def test_a_date_that_does_not_follow_is_coarser_or_missing(text, meant):
    assert dates(text, date=FRIDAY) == meant


@pytest.mark.parametrize(("other", "meant"), [("25/12/2019", "2020-04-03"), ("12/25/2019", "2020-03-04")])
def test_a_date_in_figures_is_read_as_the_documents_others(other, meant):
    assert marked(f"It [opened] on {other}. It [closed] on 03/04/2020.").events["date"][1] == meant


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("It [crashed] at 14:30, and the disk [filled] at 09:10.", "filled crashed"),
        ("It [crashed] at 09:10, and the disk [filled] at 14:30.", "crashed filled"),
        ("It [crashed] at 1 p.m. The disk [filled] at 11:59 am.", "filled crashed"),
        ("She [died] in 2011. In March 1994, she [retired]. She was [born] in the 1920s.", "born retired died"),
        ("It [fell] in 40 BC. It [rose] in 300 BC. It [burned] in AD 20.", "rose fell burned"),
        ("It [shut] on 2 May. It [opened] on April 30.", "opened shut"),
        ("It [shut] on 28 December. It [opened] on 3 April.", "shut opened"),
        ("It [shut] in October. It [opened] the following July.", "shut opened"),
        ("It [shut] at 9 pm. The next morning, it [opened] at 7 am.", "shut opened"),
        ("On Monday it [failed] at 17:00. On Tuesday it [ran] at 08:00.", "failed ran"),
        ("He [came] at 8:30. He [ate] at 12:15. He [left] at 4:45.", "came ate left"),
        ("It [failed] at 09:30 PST. It [shook] at 16:00 UTC.", "shook failed"),
        ("At 23:50 it [stopped]. At 00:10 it [started]. At 23:40 it had [slowed].", "slowed stopped started"),
        (
            "On 4 May 2020 at 08:00 it [ran]. On 3 May 2020 it [failed] at 17:00. At 09:00 it [shook].",
            "shook failed ran",
        ),
    ],
)
def test_times_decide_the_order(text, order):
    events = marked(text).events
    assert list(events["event"]) == order.split() and events["position"].is_unique


@pytest.mark.parametrize(
    "text",
    [
        "It [failed] in June. It was old in 2020. It [ran] in March.",
        "It [failed] in 2019. It [ran] in March 2019.",
        "It [failed] in 2019. It [ran] after 2001.",
        "It [failed] between 2001 and 2009. It [ran] in 2004.",
        "It [failed] yesterday. It [ran] last year.",
        "It [failed] at 17:00. Some days later it [ran] at 08:00.",
    ],
)
def test_times_that_cannot_be_compared_decide_nothing(text):
    events = marked(text).events
    assert list(events["position"]) == [1, 1] and list(events["confidence"]) == [0.5, 0.5]


@pytest.mark.parametrize(("words", "dated"), [("within two days", [0]), ("for two days", [0, 1])])
def test_an_event_that_came_within_a_while_does_not_borrow_the_day(words, dated):
    document = marked(f"It [failed] on 3 May 2020 and was [tested] {words}.").document
    says_yes = SimpleNamespace(tagged_times=list, own_times=lambda *_: dict.fromkeys(product((0, 1), repeat=2), 0.9))
    _, datings = date_events(document, mentions_of(document, document.events, None), None, says_yes)
    assert sorted(datings) == dated


def test_the_basis_says_whether_the_text_states_the_date_and_a_completed_one_is_less_sure():
    stated = marked("It [rose] on 3 May 2020. It [fell] on 5 May 2020. It [shook].").events.set_index("event")
    completed = marked("It [rose] on 3 May 2020. It [fell] two days later.").events.set_index("event")
    assert stated["basis"].to_dict() == {"rose": "stated", "fell": "stated", "shook": "model"}
    assert completed.loc["fell", "basis"] == "inferred"
    assert completed.loc["fell", "confidence"] < stated.loc["fell", "confidence"] < 1


@pytest.mark.parametrize(
    ("words", "number"),
    [("twenty-five", 25), ("two thousand three hundred", 2300), ("1,200", 1200), ("seven a", None), ("1.5", None)],
)
def test_a_count_is_exact_or_unknown(words, number):
    assert number_of(words) == number


@given(st.integers(-3000, 2100).filter(bool), st.integers(1, 12), st.integers(1, 28), st.data())
def test_a_value_gives_its_moment_back(year, month, day, data):
    unit = data.draw(st.sampled_from(["day", "week", "month", "quarter", "year"]))
    moment = Moment.of(year, month, day).widened(unit)
    assert moment_of(moment.value) == moment and moment.holds(Moment.of(year, month, day))


WORDS = (
    "on in at the from to between and of - , . \n 0 3 29 31 99 0415 2019 9999 '98 12:30 24:00 5/6/2020 pm UTC BC "
    "May Feb Monday last next that night year days decades ago later before noon midnight half past hundred summer [x]"
)


@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=14), st.sampled_from([None, FRIDAY]))
def test_any_run_of_time_words_is_read_without_a_crash_and_without_overlaps(words, date):
    with suppress(ValueError):
        words[words.index("[x]")] = "[fell]"
    times = marked(" ".join(word for word in words if word != "[x]"), date=date).times
    assert all(times["start"] < times["end"]) and all(times["end"][:-1].values <= times["start"][1:].values)
