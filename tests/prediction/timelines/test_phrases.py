"""What a timeline's line quotes, which events get a line, and which are set apart."""

import pytest
from conftest import marked

from etre_core.prediction.timelines.language import notice_on


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("At 09:10, workers [left] the hall before the roof [fell].", ["workers left the hall", "the roof fell"]),
        ("Mina [packed] her van and then [left].", ["Mina packed her van", "Mina packed her van and then left"]),
        ("From 1979 to 1985 she [worked] in\n  Oslo.", ["From 1979 to 1985 she worked in Oslo"]),
        (
            "The bill [reached] $2,000, which [hurt].",
            ["The bill reached $2,000", "The bill reached $2,000, which hurt"],
        ),
        ("> He [fell] five days\n> before [admission].", ["He fell five days before admission"] * 2),
        ("- 09:10 The fan [stopped] in the U.S.", ["09:10 The fan stopped in the U.S."]),
    ],
)
def test_a_phrase_is_a_plain_quotation(text, phrases):
    assert list(marked(text).events.sort_values("start")["phrase"]) == phrases


def test_a_pronoun_that_a_tagger_took_for_an_event_gets_no_line():
    events = marked("She [sailed] north, [where] [it] [met] ice.").events
    assert list(events.query("listed")["event"]) == ["sailed", "met"] and len(events) == 4


def test_the_printed_list_has_a_clause_once_with_its_word_marked_and_the_table_has_every_event():
    timeline = marked("Police [said] a [landslide] had [closed] it in 2019. It did not [open]. We hope to [dig].")
    assert len(timeline.events) == 5 and timeline.events["sentence"].iloc[-1] == "We hope to dig."
    assert [line.split("  (")[0].lstrip(" 1") for line in repr(timeline).splitlines()] == [
        "2019  a landslide had *closed* it in 2019",
        "Did not happen, or denied:",
        "It did not *open*",
        "Only planned or possible:",
        "We hope to *dig*",
        "Who said what:",
        "Police *said*",
    ]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("The alarm did not [ring].", "negated"),
        ("It doesn’t really [ring].", "negated"),
        ("None of the bells [rang].", "negated"),
        ("Neither bell [rang].", "negated"),
        ("He left without [ringing].", "negated"),
        ("He denied that it [rang].", "negated"),
        ("It did not [ring] until noon.", "event"),
        ("Without warning it [rang].", "event"),
        ("The No 5 bell [rang].", "event"),
        ("It may [ring].", "possible"),
        ("We need to [ring].", "possible"),
        ("If it [rings], run.", "possible"),
        ("May [rang].", "event"),
        ("It would later [ring].", "event"),
        ("In May it [rang].", "event"),
        ("It rang, she [said].", "saying"),
        ("It rang, she [added].", "saying"),
        ("She [added] salt.", "event"),
        ("It will [ring].", "event"),
    ],
)
def test_what_did_not_happen_or_was_only_said_is_set_apart(text, kind):
    assert list(marked(text).events["kind"]) == [kind]


@pytest.mark.parametrize(
    ("text", "is_english"),
    [
        ("Der Zug fuhr ab, nachdem es in der Nacht geschneit hatte.", False),
        ("Le train est parti à midi, et on a attendu sur le quai.", False),
        ("De trein was vertrokken, en we stonden in de regen.", False),
        ("Поезд ушёл в полдень, и мы долго ждали на платформе.", False),
        ("Pump failed. Alarm rang. Crew arrived, valve replaced.", True),
        ("Rain fell.", True),
    ],
)
def test_a_text_that_does_not_look_like_english_gets_a_notice(text, is_english):
    assert bool(notice_on(text)) != is_english and ("English" in marked(text)._repr_html_()) != is_english
