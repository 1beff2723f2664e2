"""The generated sentences: their labels follow from their words, and the suites stay out of training."""

import re
from collections import Counter
from datetime import datetime
from types import SimpleNamespace

import pytest
from dateutil.parser import parse

from etre_core.data import pairs_of
from etre_core.data.documents import as_lines
from etre_core.data.synthetic.plain.clauses import verb_forms, words
from etre_core.data.synthetic.plain.sentences import FINGERPRINT, plain_sentences, plain_suite
from etre_core.prediction import plain_scores
from etre_core.support.files import digest


@pytest.fixture(scope="module")
def training():
    return plain_sentences()


@pytest.fixture(scope="module")
def suite():
    return plain_suite("test")


@pytest.mark.parametrize(
    "forms",
    ["open opens opened opened opening", "tie ties tied tied tying", "deny denies denied denied denying"]
    + ["log logs logged logged logging", "go goes went gone going", "see sees saw seen seeing"],
)
def test_a_verb_has_its_english_forms(forms):
    assert list(verb_forms(forms.split()[0]).values()) == forms.split()


def test_each_form_comes_in_both_orders_so_the_order_of_the_text_scores_50(suite):
    assert set(Counter((d.form, d.relations[0].label) for d in suite).values()) == {20}
    assert all(pair.source.start < pair.target.start for pair in pairs_of(suite))

    def in_text_order(documents):
        return [SimpleNamespace(relations=[SimpleNamespace(label="BEFORE")]) for _ in documents]

    scores = plain_scores(SimpleNamespace(predict=in_text_order), "test")
    assert {scores["all"], *scores["forms"].values()} == {50} and "prior to" in scores["held_out"]


@pytest.mark.parametrize(("word", "between"), [("after", "AFTER"), ("before", "BEFORE")])
def test_a_connective_gives_one_label_between_its_events_and_the_other_in_front_of_them(suite, word, between):
    pairs = pairs_of(document for document in suite if document.form == word)
    for pair in pairs:
        [place] = [found.start() for found in re.finditer(rf"\b{word}\b", pair.document.text.lower())]
        assert (pair.label == between) == (place > pair.source.start), pair.document.text
    assert len(pairs) == 40


@pytest.mark.parametrize(
    "form", ["years", "full dates", "days of months", "24-hour clock", "12-hour clock", "far apart"]
)
def test_a_date_parser_agrees_with_the_labels(suite, form):
    pairs = pairs_of(document for document in suite if document.form == form)
    for pair in pairs:
        said = {time["id"][1:]: pair.document.text[time["start"] : time["end"]] for time in pair.document.times}
        first, second = (
            parse(said[e.id], default=datetime(2001, 1, 1), fuzzy=True) for e in (pair.source, pair.target)
        )
        assert pair.label == ("BEFORE" if first < second else "AFTER"), pair.document.text
    assert len(pairs) == 40 and (form != "far apart" or min(pair.distance for pair in pairs) > 3)


def test_the_suites_share_no_text_word_list_or_held_out_form_with_training(training, suite):
    texts = [{document.text for document in part} for part in (training, plain_suite("dev"), suite)]
    assert sum(map(len, texts)) == len(set().union(*texts))
    for name in ("people", "acts", "moves", "happenings", "nouns"):
        assert max(Counter(entry for split in ("train", "dev", "test") for entry in words(name, split)).values()) == 1
    held_out = "prior to|subsequently|beforehand|in the wake|as soon as|summer of|ahead of|thereafter|before then|\\d0s"
    assert [text for text in texts[0] if re.search(held_out, text.lower())] == []
    assert not any("ferry" in text or "storm" in text for text in texts[0])  # the README's example


def test_no_mark_is_left_and_each_event_is_a_word(training):
    assert not any(re.search(r"[\[\]{}|@_]|  |\.\.", document.text) for document in training)
    assert all(d.text[event.start : event.end].isalpha() for d in training for event in d.events)


def test_the_training_set_is_the_one_that_runs_are_named_by(training):
    assert digest(as_lines(training)) == FINGERPRINT
