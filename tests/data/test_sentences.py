"""Splitting people's text into sentences, and the rows that long text makes. All text here is invented."""

import textwrap
from itertools import pairwise

import pytest
from conftest import make_tokenizer
from hypothesis import given
from hypothesis import strategies as st

from etre_core.data import Document, Event, Pair, pairs_of
from etre_core.data.contexts import encode
from etre_core.prediction import nearby_pairs

PROSE = [
    "The barge left Port Ellen at 5 p.m. on Monday, with Dr. J. Quill and approx. forty sheep - most of them lambs.",
    '"Is it far?" she asked The Daily Tide, which had paid for the trip in 1998.',
    "Fog closed the lock (see Fig. 3 of Reed et al. 2020) until Dec. 15.",
    "It reopened... slowly, and a non-U.S. crew took over from Yahoo! in March.",
]


def split(text, events=()):
    return [text[start:end].strip() for start, end in pairwise(Document(id="d", text=text, events=events).boundaries)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        'Dr. J. Quill of Acme Inc. rowed at 5 p.m. Monday. ¦"Is it far?" she asked. ¦"No!"\n¦It was.',
        "- The barge left.\n¦- Fog fell.\n¦- a tug came",
        "What we did on the river yesterday\n¦* loaded hay\n¦* cast off\n  ¦* waited",
        "Steps:\n¦1. The barge left.\n¦2. Fog fell over the\n   lock at noon.\n¦10) A tug came.",
        "a) loaded hay\n¦b) cast off\n¦(iv) waited",
        "•loaded hay\n¦•cast off",
        "# The long voyage of the barge\n¦it left.\n\n¦## Later\n¦**Fog fell.** ¦*A tug came.*",
        "Barge lost\n==========\n¦Crew found it.",
        "Barge lost\n¦Crews searched the river until the night fell.",
        "Barge lost in fog near the lock\n¦The crew swam.",
        "no stop here\n\n¦nor here\n \n¦Or here",
        "Loaded hay at the farm\n¦Cast off before noon\n¦Waited at the old lock",
        "woke up\n¦loaded all the hay at the farm\n¦cast off",
        "From: Ada\n¦To: Ben\n¦Subject: the barge\n\n¦On Monday, Ben wrote:\n¦> It left. ¦Fog fell on\n> the lock.\n"
        "¦> A tug came.\n>\n¦> > who called it\n¦i did",
        "09:10 pump filled the lock.\n¦14:30 barge hit the gate\n¦15:00 we went home.",
        "It left.[1] ¦Fog fell.[2][3] ¦It sank. [4, 5] ¦We swam.[citation needed] ¦It froze.² ¦All cheered.12 ¦End.",
        "the barge left. ¦mr. reed waved at 5 p.m. and said no. ¦did it sink? ¦it did! ¦we swam, dived, etc. and left.",
        "The barge left. ¦the crew cheered. ¦fog fell.",
        "Hay rose.\n¦farm\ttons\n¦mill\t1,200\n¦then it fell.",
        "| farm | tons |\n|---|---|\n¦| mill | 12 |\n¦| weir | 7 |",
        "farm     tons\n¦mill       12",
        "opened  1901  mill\n¦burned  1920  weir",
        "opened|1901|mill\n¦burned|1920|weir",
        "opened,1901,mill\n¦burned,1920,weir",
        "The  barge   left  the  lock  after\nthe   fog   lifted  and  the   crew\nwent home.",
        "The barge left the lock.   ¦The crew then\nwent home\tafter the fog had lifted from\nthe river.",
        "The barge left after its master met\nAda Reed and then went on to see\nBen Oak at example.org/"
        + "a" * 50
        + ".",
        "Hay rose by 1,200 tons to 3,400 as\nstraw fell by 2,100 tons to 900,000\nin all.",
        "-loaded the hay\n¦-left the locks\n¦-sold the sheep",
        "✅ loaded the hay\n¦⛵️ left the locks\n¦o sold the sheep\n¦o sold the goats",
        "* opened in 1901\n¦** burned in 1920\n¦** rebuilt in 1925",
        "ann: loaded the hay\n¦ben: left the locks",
        "Fed the horse\n¦Checked it in\n¦Mended a gate\n¦Went to bed.",
        "1901 - The mill opened to all\n¦1920 - Fire took its roof.",
        "Mar 12 09:10:01 pump started\n¦12/03/2024, 09:10 - Ann: it stopped.",
        "The mill opened in 1901.\n¦== Later years ==\n¦workers left.",
        "Subject: Checking in\n¦Date: Monday",
        "It left.[1]: 23 ¦It sank.[2]¦It froze.[[3]](#c3) ¦We won! 🎉 ¦He waited… ¦Then he left.",
        'he said "stop." ¦we left.',
        "The barge left the\nharbour,\nand Ada met Mr.\nReed at the lock long before the night fell.",
    ],
)
def test_a_sentence_starts_at_each_mark_and_nowhere_else(text, line_end):
    text = text.replace("\n", line_end)
    assert split(text.replace("¦", "")) == [sentence.strip() for sentence in text.split("¦")]


@pytest.mark.parametrize("quote", ["", "> "])
def test_prose_has_the_same_sentences_at_every_width(quote):
    for width in range(30, 130):
        text = textwrap.indent(textwrap.fill(" ".join(PROSE), width, break_on_hyphens=False), quote)
        assert [" ".join(sentence.replace(">", "").split()) for sentence in split(text)] == PROSE, width


@given(st.text(alphabet="aB1 .\n\r\t>-#[]|", max_size=60))
def test_boundaries_rise_from_the_start_to_the_end_of_any_text(text):
    bounds = Document(id="d", text=text).boundaries
    assert (bounds[0], bounds[-1]) == (0, len(text)) and all(a < b or not text for a, b in pairwise(bounds))


def test_no_sentence_boundary_cuts_an_event():
    document = Document(id="d", text="It was Go. Stop. We ate.", events=[Event(id="e", start=7, end=15)])
    assert document.boundaries == [0, 17, 24]


def test_an_overlong_sentence_is_cut_after_commas_or_spaces_and_a_long_one_is_not():
    clause = "and the barge drifted on, "
    assert len(split(clause * 38)) == 1
    assert split(clause * 40) == [(clause * count).strip() for count in (19, 19, 2)]
    assert [len(piece) for piece in split("drift " * 200)] == [497, 497, 203]
    assert [len(piece) for piece in split("x" * 1200)] == [500, 500, 200]


def with_events(text, word):
    starts = [n for n in range(len(text)) if text.startswith(word, n)]
    document = Document(id="d", text=text, events=[Event(id=n, start=n, end=n + len(word)) for n in starts])
    return document.model_copy(update={"relations": nearby_pairs(document)})


def test_a_sentence_with_too_many_events_is_cut_between_them():
    assert [piece.count("ran") for piece in split("ran " * 60, with_events("ran " * 60, "ran").events)] == [25, 25, 10]
    assert len(with_events("ran " * 50, "ran").boundaries) == 2


@pytest.mark.parametrize(("clauses", "most_rows"), [(10, 15), (25, 15), (42, 80)])
def test_pairs_share_rows_where_the_window_is_too_long_and_keep_their_events(clauses, most_rows):
    tokenizer, text = make_tokenizer(), "".join(f"Ada {n} {'sailed as the xyzq and ' * clauses}end. " for n in range(8))
    pairs = pairs_of([with_events(text, "sailed")])
    rows = encode(pairs, tokenizer, "wide", 512, sentences=6, share_long=True)
    assert len(rows) <= most_rows and 4 * len(rows) < len(encode(pairs, tokenizer, "wide", 512, sentences=6))
    assert sorted(index for row in rows for index in row.index) == list(range(len(pairs)))
    assert max(len(row.tokens) for row in rows) <= 512
    read = {row.tokens[start:end] for row in rows for spans in row.spans for start, end in spans}
    assert read == {tuple(tokenizer.convert_tokens_to_ids(["sail", "##ed"]))}


@given(before=st.integers(0, 60), length=st.integers(1, 7), after=st.integers(0, 60), limit=st.integers(16, 60))
def test_an_event_of_several_tokens_stays_whole_on_the_grid(before, length, after, limit):
    tokenizer, words = make_tokenizer(), " ".join(["while"] * length)
    event = Event(id="e", start=4 * before, end=4 * before + len(words))
    document = Document(id="d", text=f"{'and ' * before}{words}{' as' * after}", events=[event])
    [row] = encode([Pair(document, event, event)], tokenizer, "exact", limit, share_long=True)
    start, end = row.spans[0][0]
    assert tokenizer.convert_ids_to_tokens(row.tokens[start:end]) == ["while"] * length and len(row.tokens) <= limit
