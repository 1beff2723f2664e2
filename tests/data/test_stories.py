"""The invented stories, and what their marks mean."""

from collections import Counter

from etre_core.data import pairs_of, read_sketches, read_stories
from etre_core.data.questions import questions_of
from etre_core.data.synthetic.stories import unmarked
from etre_core.experiments.studies.timeline_measures import read_cases

MARKED = "On {Monday|3-4} the [fire|3] [spread|4].\nA pump, [fitted|1-3] in {May|}, was [burning|3]."


def test_marks_become_events_times_and_a_label_on_every_pair():
    document = unmarked("a", MARKED)
    assert document.text == "On Monday the fire spread.\n\nA pump, fitted in May, was burning."
    assert {pair.mentions: pair.label for pair in pairs_of([document])} == {
        ("fire", "spread"): "BEFORE",
        ("fire", "fitted"): "VAGUE",
        ("fire", "burning"): "SIMULTANEOUS",
        ("spread", "fitted"): "AFTER",
        ("spread", "burning"): "AFTER",
        ("fitted", "burning"): "VAGUE",
    }
    order, own_time = questions_of("stories", [document])
    assert order.name == next(questions_of("omnitemp", [document])).name
    own = [pair.mentions for pair in own_time.pairs if pair.label == "YES"]
    assert own == [("fire", "Monday"), ("spread", "Monday"), ("burning", "Monday")] and len(own_time.pairs) == 6


def test_no_mark_is_left_in_a_text_no_text_is_repeated_and_each_split_has_every_kind():
    splits = read_stories()
    texts = [document.text for documents in splits.values() for document in documents]
    assert len(set(texts)) == len(texts) == 270 and not set("[]{}|") & set("".join(texts))
    assert [len(Counter(document.kind for document in documents)) for documents in splits.values()] == [7, 7, 7]


def test_the_sketches_have_no_mark_left_and_share_no_text_with_each_other_or_with_a_hard_case():
    texts = [document.text for documents in read_sketches().values() for document in documents]
    assert len(set(texts)) == len(texts) == 290 and not set("[]{}|") & set("".join(texts))
    assert not [case for split in ("dev", "test") for case in read_cases(split) if case["text"] in "\n".join(texts)]
