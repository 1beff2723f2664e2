"""One model from several corpora: the leak guard, the steps, and what is saved."""

import json
import random
from collections import Counter

import pytest
import torch
from conftest import real

from etre_core.cli import main
from etre_core.data import Document, load_corpus, pairs_of, write_documents
from etre_core.data.contexts import lie_apart
from etre_core.data.corpora.catalog import public_held_out
from etre_core.data.leaks import without_copies
from etre_core.data.passages import mixed_steps
from etre_core.data.questions import extra_documents, questions_of
from etre_core.data.shares import corpus_for
from etre_core.data.synthetic.plain.sentences import plain_sentences
from etre_core.experiments import Experiment
from etre_core.inference import predict
from etre_core.methods.joint import joint
from etre_core.methods.last_layers import add_questions, all_logits
from etre_core.models import PairHead, RelationModel
from etre_core.prediction import evaluate, load_model, news, tagger
from etre_core.settings import Settings

STORY = (
    "The night ferry left Kirkwall with forty head of cattle on board. Fog closed in off the point, and the master "
    "turned back towards the harbour. She tied up again shortly before dawn, and nobody on board was hurt."
)
OTHER = "The council met on Monday and argued about the price of hay for most of a long afternoon. "


@pytest.fixture(autouse=True)
def short_tagger(monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 10)


@pytest.mark.parametrize(
    ("trained_on", "scored", "kept"),
    [
        (STORY, STORY.upper().replace(".", " .").replace(" ", "\n"), False),
        (STORY, "Fog closed in off the point, and the master turned back towards the harbour.", False),
        (STORY, "Fog closed in.", False),
        (STORY, 5 * OTHER + STORY, False),
        (STORY, STORY.replace("forty", "40").replace("hurt", "injured"), False),
        (STORY, OTHER + "It ended shortly before dawn, and nobody on board was hurt.", True),
        (STORY, "Fog lifted.", True),
        ("", "", True),
    ],
)
def test_a_copy_is_known_by_its_words_and_a_stock_phrase_makes_none(trained_on, scored, kept):
    documents = [Document(id="a", text=trained_on)]
    assert without_copies(documents, [Document(id="b", text=scored)]) == documents * kept


@pytest.mark.parametrize("folds", [None, 2])
def test_scored_documents_leave_the_other_corpus_whatever_their_ids(tmp_path, settings, folds):
    demo, others = load_corpus("demo"), load_corpus("demo4")
    copies = [d.model_copy(update={"id": f"x{n}"}) for n, d in enumerate([*demo.train, *demo.dev, *demo.test])]
    for split, documents in {"train": copies, "dev": others.dev, "test": others.test}.items():
        write_documents(documents, tmp_path / f"{split}.jsonl")
    asked = settings.replace(method="joint", extra=[str(tmp_path), "demo"], folds=folds)
    [found] = extra_documents(asked).values()
    allowed = {document.text for document in corpus_for(asked).train}
    assert found and {document.text for document in found} <= allowed


@real
def test_the_corpora_of_news_hold_no_dev_or_test_document_of_any():
    settings = Settings(corpus="matres", **news.SETTINGS)
    trained_on = [*corpus_for(settings).train, *(d for own in extra_documents(settings).values() for d in own)]
    held_out = public_held_out()
    assert len(held_out) == 14 + 71 and len(corpus_for(settings).train) == 189
    assert not {document.id for document in trained_on} & {document.id for document in held_out}
    assert not {f"omnitemp-{n}" for n in (*range(1, 11), *range(26, 31))} & {document.id for document in trained_on}


@real
def test_another_corpus_on_timebanks_text_never_brings_a_public_test_document():
    found = extra_documents(Settings(corpus="demo", method="joint", extra=["matres"]))["matres"]
    assert len(found) == 189 and not {d.id for d in found} & {d.id for d in load_corpus("tbdense").test}


def test_timebanks_markup_becomes_questions():
    text = "Ada may sail at noon today. Ben left."
    events = [
        {"id": "e1", "start": 8, "end": 12, "class": "OCCURRENCE", "polarity": "POS", "modality": "may"},
        {"id": "e2", "start": 32, "end": 36, "tense": "PAST", "polarity": "POS"},
    ]
    times = [{"id": "t1", "start": 13, "end": 20}, {"id": "t2", "start": 21, "end": 26}]
    links = [
        {"source": "e1", "target": "t1", "label": "IS_INCLUDED"},
        {"source": "e2", "target": "date", "label": "BEFORE"},
    ]
    relations = [{"source": "e2", "target": "e1", "label": "BEFORE"}]
    document = Document(id="a", text=text, events=events, relations=relations, times=times, time_links=links)

    def asked(corpus):
        return {q.name: [(*p.mentions, p.label) for p in q.pairs] for q in questions_of(corpus, [document])}

    found = asked("timebank")
    assert found["timebank"] == [("sail", "left", "AFTER")] and found["timebank date"] == [("left", "left", "BEFORE")]
    assert found["timebank time"] == [("sail", "at noon", "IS_INCLUDED")]
    assert [label for *_, label in found["word"]] == [
        "OTHER",
        "OTHER",
        "EVENT",
        "TIME",
        "TIME_GOES_ON",
        "TIME",
        "OTHER",
        "EVENT",
    ]
    assert [label for *_, label in found["modality"]] == ["YES", "NO"] and found["tense"] == [("left", "left", "PAST")]
    assert [label for *_, label in asked("tdg")["own time"]] == ["YES", "NO", "NO", "NO"]


def test_an_epoch_holds_each_pair_once_and_a_far_pair_points_at_its_events_in_two_rows(settings):
    model = RelationModel(settings.replace(sentences=3), load_corpus("demo").labels)
    pairs = pairs_of(plain_sentences(120))
    far = [lie_apart(pair, "wide", 3) for pair in pairs]
    deal = mixed_steps(pairs, far, 10, model.rows, model.batch)
    steps = deal(random.Random(1))
    seen, across = Counter(), 0
    for batch in (batch for step in steps for batch in step):
        for place, spans in zip(batch.index.tolist(), batch.spans.tolist(), strict=True):
            read = [batch.tokens.flatten()[start:end].tolist() for start, end in spans]
            assert read == model.tokenizer(list(pairs[place].mentions), add_special_tokens=False)["input_ids"]
            across += spans[0][0] // batch.tokens.shape[1] != spans[1][0] // batch.tokens.shape[1]
            seen[place] += 1
    assert len(steps) == len(deal(random.Random(2))) == 10 and seen == Counter(range(len(pairs)))
    assert across == sum(far) > 20


def test_the_pair_head_reads_both_events_their_product_and_their_distance(settings, task):
    model = RelationModel(settings, task.labels)
    batch, head = model.batch(model.rows(task.train[:1])), PairHead(2, 2, 3, 0)
    head.project[1].load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    states = torch.zeros(*batch.tokens.shape, 2)
    for (start, end), values in zip(batch.spans[0], ([1.0, -2.0], [3.0, 4.0]), strict=True):
        states[0, start:end] = torch.tensor(values)
    assert head.read(states, batch).tolist() == [[1, -2, 3, 4, 3, -8, 2, 6]]


def test_each_corpus_trains_its_own_last_layer_and_plain_sentences_train_the_scored_one(settings, task, monkeypatch):
    monkeypatch.setattr("etre_core.data.questions._read", lambda name: plain_sentences(60))
    asked = settings.replace(method="joint", extra=["demo4", "plain"], head="pair", last_epochs=1)
    trained = joint(task, asked)
    model, untrained = trained.model, RelationModel(asked, task.labels)
    assert model.questions.keys() == {"demo4", "own time", "far"} and len(trained.curve) == 2
    add_questions(untrained, model.questions)
    assert not any(a.weight.equal(b.weight) for a, b in zip(model.last_layers, untrained.last_layers, strict=True))
    batch = model.eval().batch(model.rows(task.dev)[:2])
    own, of_demo4, *_ = all_logits(model, batch)
    assert own.equal(model(batch)) and of_demo4.shape == (len(own), 4)


def test_a_model_with_other_corpora_is_saved_whole_and_knows_what_it_has_seen(tmp_path, encoder):
    small = [f"encoder={encoder}", "epochs=1", "last_epochs=1", "adapters=2", "hidden=8", "batch_size=200"]
    assert main(["train", "demo4", "--with", "demo", "--out", str(tmp_path), "--set", *small]) == 0
    loaded, card = load_model(tmp_path), json.loads((tmp_path / "model.json").read_text())
    assert loaded.model.questions == {"demo": tuple(sorted(load_corpus("demo").labels))}
    assert evaluate(loaded, "demo4")["f1"] == pytest.approx(card["scores"]["test"]["f1"])
    assert evaluate(loaded, "demo", split="train")["overlap"]["other"] == 100
    assert evaluate(loaded, "demo")["overlap"]["other"] == 0


def test_a_joint_run_is_named_by_its_corpora_and_gives_its_model_back(project):
    experiment = Experiment(profile="tiny")
    write_documents(load_corpus("demo4").train[:10], "mine.jsonl")
    first = experiment.run(method="joint", extra=["mine.jsonl"])
    labels, pairs = load_corpus("demo").labels, pairs_of(load_corpus("demo").test)
    assert [labels[n] for n in predict(first.model(), pairs).argmax(dim=1)] == first.record["test_predictions"]
    write_documents(load_corpus("demo4").train[10:20], "mine.jsonl")
    assert experiment.run(method="joint", extra=["mine.jsonl"]).name != first.name


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--with", "--method", "han"], "--with, or extra: the method han learns from one corpus alone"),
        (["--set", "extra=[demo4]"], "extra: the method baseline learns from one corpus alone"),
        (["--with", "demo"], "extra: it names no document but the scored corpus's own"),
        (["--with", "omnitmep"], "corpus 'omnitmep': no such file or folder"),
    ],
)
def test_a_mistake_about_the_other_corpora_is_refused(tmp_path, encoder, refused, arguments, cause):
    assert cause in refused("train", "demo", "--out", tmp_path / "model", "--set", f"encoder={encoder}", *arguments)
