"""Time expressions: where they are, what they mean, and how they order events. All the text is invented."""

import re
from datetime import date

import pytest

from etre_core.data import Document, Event
from etre_core.prediction import Timeline
from etre_core.prediction.timelines.expressions import find_times
from etre_core.prediction.timelines.values import value_of

FRIDAY = date(2024, 3, 15)


def marked(text, **keys):
    """A timeline without a model, of the events in [brackets]."""
    starts = [(found.start() - 2 * n, found[1]) for n, found in enumerate(re.finditer(r"\[(.*?)\]", text))]
    events = [Event(id=word, start=start, end=start + len(word)) for start, word in starts]
    return Timeline(Document(id="d", text=re.sub(r"[][]", "", text), events=events, **keys))


@pytest.mark.parametrize(
    "text",
    [
        "It sank on <3 March 2019> at <14:30>, and was raised in <May 2020>.",
        "From <March 3rd, 2019> to <the 12th of Sept 2021>, or <2021-09-12T08:15:02>.",
        "She left at <9 a.m.> on <Tuesday>, <two days later>, and again at <9.45pm>.",
        "In <1994> he paid $1995 for 2000 sheep and 1,2019 eggs, by 1500 hours.",
        "You may march. In May Smith's view it ended 3:2, after version 10.2.20190.",
        "It fell in <early June>, in <the 1980s>, <last year> and <yesterday evening>.",
        "It sank on <3\r\nMarch> in mid-afternoon.",
        "<1948>: born.\n- <1969>: wed.",
        "Born.\n\n---\n \n* <1969>: wed.",
    ],
)
def test_the_expressions_of_a_text_are_found_and_other_numbers_are_not(text):
    plain = re.sub("[<>]", "", text)
    assert [plain[start:end] for start, end in find_times(plain)] == re.findall("<(.*?)>", text, re.DOTALL)


@pytest.mark.parametrize(
    ("words", "alone", "on_friday"),
    [
        ("3 March 2019", "2019-03-03", "2019-03-03"),
        ("Sept. 30, 1989", "1989-09-30", "1989-09-30"),
        ("the 2nd of March", "XXXX-03-02", "2024-03-02"),
        ("29 February", "XXXX-02-29", "2024-02-29"),
        ("31 June 2020", "", ""),
        ("last March", "", "2023-03"),
        ("next March", "", "2025-03"),
        ("June last year", "", "2023-06"),
        ("the summer of 1961", "1961-SU", "1961-SU"),
        ("the 1980s", "198", "198"),
        ("Tuesday", "XXXX-WXX-2", "2024-03-12"),
        ("Friday night", "XXXX-WXX-5TNI", "2024-03-15TNI"),
        ("last Friday", "", "2024-03-08"),
        ("last night", "", "2024-03-14TNI"),
        ("tomorrow", "", "2024-03-16"),
        ("last year", "", "2023"),
        ("three months ago", "", "2023-12"),
        ("next week", "", "2024-W12"),
        ("two days later", "", ""),
        ("the next year", "", ""),
        ("12 a.m.", "T00:00", "T00:00"),
        ("9.45pm", "T21:45", "T21:45"),
        ("2021-09-12T08:15:02", "2021-09-12T08:15:02", "2021-09-12T08:15:02"),
        ("25/12/2020", "2020-12-25", "2020-12-25"),
        ("03/04/2020", "2020", "2020"),
        ("three years", "P3Y", "P3Y"),
        ("several hours", "PTXH", "PTXH"),
    ],
)
def test_an_expression_has_its_value_and_without_a_date_nothing_is_guessed(words, alone, on_friday):
    assert (value_of(words), value_of(words, FRIDAY)) == (alone, on_friday)


def test_the_tense_says_which_tuesday_is_meant():
    timeline = marked("It [closed] on Tuesday. On Tuesday, it will [open].", date="2024-03-15")
    assert list(timeline.events["date"]) == ["2024-03-12", "2024-03-19"]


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
        ("It [shut] on 2 May. It [opened] on April 30.", "opened shut"),
        ("It [shut] on 28 December. It [opened] on 3 January.", "shut opened"),
        ("At 23:50 it [stopped]. At 00:10 it [started]. At 23:40 it had [slowed].", "slowed stopped started"),
        (
            "On 4 May 2020 at 08:00 it [ran]. On 3 May 2020 it [failed] at 17:00. At 09:00 it [shook].",
            "shook failed ran",
        ),
    ],
)
def test_explicit_times_decide_the_order(text, order):
    events = marked(text).events
    assert list(events["event"]) == order.split() and events["position"].is_unique


@pytest.mark.parametrize(
    "text",
    [
        "It [failed] at 17:00. The next morning, it [ran] at 08:00.",
        "On Monday it [failed] at 17:00. On Tuesday it [ran] at 08:00.",
        "It [failed] in June. A year later, in 2020, it was old. It [ran] in March.",
        "It [failed] in 2019. It [ran] in March 2019.",
        "It [failed] in 2019. It [ran] after 2001.",
        "It [failed] yesterday. It [ran] last year.",
    ],
)
def test_times_that_cannot_be_compared_decide_nothing(text):
    events = marked(text).events
    assert list(events["position"]) == [1, 1] and list(events["confidence"]) == [0.5, 0.5]


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (
            "At 09:10, workers [left] the building before the roof [fell].",
            ["workers left the building", "the roof fell"],
        ),
        ("Mina [packed] her van and then [left].", ["Mina packed her van", "Mina … left"]),
        ("Police [said] a [landslide] had [closed] it.", ["Police said", "a landslide", "a landslide had closed it"]),
        ("Salt and pepper were [sold] on 3 March 2019.", ["Salt and pepper were sold"]),
        ("The bill [reached] $2,000, which [hurt].", ["The bill reached $2,000", "hurt"]),
    ],
)
def test_a_phrase_is_its_events_clause_without_the_time(text, phrases):
    assert list(marked(text).events.sort_values("start")["phrase"]) == phrases


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("The alarm did not [ring].", "negated"),
        ("It doesn’t really [ring].", "negated"),
        ("It did not [ring] until noon.", "event"),
        ("It may [ring].", "possible"),
        ("If it [rings], run.", "possible"),
        ("In May it [rang].", "event"),
        ("It rang, she [said].", "saying"),
        ("It rang, she [added].", "saying"),
        ("She [added] salt.", "event"),
        ("It will [ring].", "event"),
    ],
)
def test_what_did_not_happen_or_was_only_said_is_set_apart(text, kind):
    assert list(marked(text).events["kind"]) == [kind]
