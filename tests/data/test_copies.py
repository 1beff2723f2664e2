"""Where etre draws the splits or the folds, all copies of a text lie on one side. All text here is invented."""

import csv
import random
import string
import unicodedata

import pytest

from etre_core.data import Document, Event, Relation, load_corpus, write_documents
from etre_core.data.leaks import originals
from etre_core.data.shares import corpus_for
from etre_core.errors import InputError
from etre_core.experiments.runs import Run
from etre_core.prediction import train_model

PEOPLE = [f"Zoë{letter}" for letter in string.ascii_lowercase[:12]]
SENTENCE = "baked two loaves for the harbour master before the last ferry left, and then dozed until noon."


def story(person):
    words = ("".join(random.Random(f"{person}{n}").choices(string.ascii_lowercase, k=5)) for n in range(40))
    return f"{person} baked, and then dozed. {' '.join(words)}."


COPIES = {
    "the same": lambda text: text,
    "spaces": lambda text: f"{text.replace(' ', '  ')} ",
    "case and marks": lambda text: text.replace("Zoë", "“ZOË").replace(",", " –"),
    "accents": lambda text: unicodedata.normalize("NFD", text),
    "a footer": lambda text: f"{text} Sent from the kitchen.",
    "one word": lambda text: text.rpartition(" ")[0] + " more.",
    "a passage": lambda text: text.partition(".")[0],
}


def sheet(path, copy, people=PEOPLE, split=None):
    rows = [(person, text) for person in people for text in (story(person), copy(story(person)))]
    with path.open("w", newline="") as file:
        csv.writer(file).writerow(["doc_id", "text", "source", "target", "label", "split"])
        for number, (person, text) in enumerate(rows):
            csv.writer(file).writerow([f"{person}-{number}", text, "baked", "dozed", "BEFORE", split and split(person)])
    return str(path)


def assert_apart(corpus):
    people = [{document.id.partition("-")[0] for document in part} for part in corpus.splits.values()]
    assert all(people) and sorted(person for part in people for person in part) == PEOPLE


@pytest.mark.parametrize("kind", COPIES)
def test_copies_stay_in_one_split(tmp_path, kind):
    path = sheet(tmp_path / "a.csv", COPIES[kind])
    for seed in range(5):
        assert_apart(load_corpus(path, split_seed=seed))


def test_copies_stay_together_when_dev_or_a_fold_is_drawn(tmp_path, settings):
    path = sheet(tmp_path / "a.csv", COPIES["spaces"], split=lambda person: "test" if person == PEOPLE[0] else "train")
    for seed in range(5):
        assert_apart(load_corpus(path, split_seed=seed))
        assert_apart(corpus_for(settings.replace(corpus=path, folds=5, fold=seed)))


def test_a_fold_that_copies_have_changed_has_another_name(tmp_path, settings, monkeypatch):
    folded = settings.replace(corpus=sheet(tmp_path / "a.csv", COPIES["spaces"]), folds=3)
    name = Run(folded).name
    monkeypatch.setattr("etre_core.data.corpora.catalog.Corpus.original_of", property(lambda _: {}))
    assert Run(folded).name != name


def test_too_few_different_texts_are_refused(tmp_path):
    with pytest.raises(InputError, match="it has 2, as the copies of a text count as one"):
        load_corpus(sheet(tmp_path / "a.csv", COPIES["spaces"], PEOPLE[:2]))


def test_a_copy_joins_the_whole_documents_that_its_passages_belong_to():
    texts = {"a1": story("Ann"), "a2": story("Bo"), "b1": story("Bo"), "b2": story("Cy"), "c1": story("Cy")}
    documents = [Document(id=name, text=text, passage_of=name[0]) for name, text in texts.items()]
    assert originals([*documents, Document(id="d", text=story("Di"))]) == {"b": "a", "c": "a"}


def labelled(texts):
    """Each text has one pair, in the sentence with "baked" and "dozed"."""

    def document(number, text):
        events = [Event(id=word, start=text.index(word), end=text.index(word) + 5) for word in ("baked", "dozed")]
        link = Relation(source="baked", target="dozed", label="BEFORE")
        return Document(id=str(number), text=text, events=events, relations=[link])

    return [document(number, text) for number, text in enumerate(texts)]


def test_a_template_or_a_common_footer_makes_no_copy():
    assert originals(labelled(f"{person} {SENTENCE}" for person in PEOPLE)) == {}
    footer = story("Post").partition(". ")[2].capitalize()
    texts = [f"{person} baked and dozed. {footer * (number < 3)}" for number, person in enumerate(PEOPLE)]
    assert originals(labelled(texts)) == {}


@pytest.mark.parametrize("place", range(17))
def test_a_sentence_of_17_words_with_one_changed_is_a_copy(place):
    words = SENTENCE.split()
    words[place] += "x"
    assert len(words) == 17
    assert originals(labelled([SENTENCE, *map(story, PEOPLE), " ".join(words)])) == {"13": "0"}


def test_windows_that_share_their_labelled_sentence_are_copies():
    windows = ["It was a cold and windy day. Ann baked and dozed.", "Ann baked and dozed. Nobody came to the door."]
    assert originals(labelled([*windows, *map(story, PEOPLE)])) == {"1": "0"}


def test_unlabelled_text_holds_no_near_copy_of_a_test_document(tiny):
    text = f"{load_corpus('demo').test[0].text} All rights reserved."
    with pytest.raises(InputError, match="apart from the corpus's dev and test documents"):
        train_model("demo", "uast", [text], **tiny)


def test_a_corpus_without_copies_keeps_the_splits_that_it_was_released_with(tmp_path):
    write_documents(load_corpus("demo").train[:30], tmp_path / "a.jsonl")
    assert load_corpus(str(tmp_path / "a.jsonl")).fingerprint() == "00333f03ade8"
