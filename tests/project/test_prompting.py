"""Notebook 14's prompts, its local models, and its client, against a server on this machine."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from conftest import make_decoder, pair_in
from prompting import remote
from prompting.local import Local, answer_loss, read_config, tune
from prompting.prompts import marked, prompt, read_label
from prompting.records import ask, check, predictions_file
from prompting.remote import remote_answers
from transformers import T5Config

from etre_core.data import Document, Event, Pair, load_corpus, pairs_of, write_documents
from etre_core.errors import InputError
from etre_core.experiments import Experiment, compare
from etre_core.experiments.language_models import LanguageModel
from etre_core.relations import INTERVAL_LABELS, POINT_LABELS

KEY = "sk-not-a-real-key"


def test_a_prompt_marks_the_source_as_a_wherever_it_stands():
    text = "The ferry sailed after the storm passed."
    assert marked(pair_in(text, "passed", "sailed")) == "The ferry [B: sailed] after the storm [A: passed]."
    first, second = Event(id="1", start=0, end=2), Event(id="2", start=2, end=6)
    assert marked(Pair(Document(id="d", text="reopen"), first, second)) == "[A: re][B: open]"


def test_a_prompt_offers_the_corpus_own_labels_and_never_the_gold_one():
    pair = pair_in("It rained and froze.", "rained", "froze")
    assert "A starts before B starts" in prompt(pair, POINT_LABELS) and "- includes" not in prompt(pair, POINT_LABELS)
    assert "A ends before B starts" in prompt(pair, INTERVAL_LABELS) and "- is included" in prompt(
        pair, INTERVAL_LABELS
    )
    labelled = Pair(pair.document, pair.source, pair.target, "AFTER")
    assert prompt(labelled, POINT_LABELS) == prompt(pair, POINT_LABELS)


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        (" before", "BEFORE"),
        ("**Answer:** Is included.", "IS_INCLUDED"),
        ("The storm came before it.\n\nafter", "AFTER"),
        ("- equal", "SIMULTANEOUS"),
        ("ends on", "ENDS_ON"),
        ("ENDS_ON", "ENDS_ON"),
        ("It is not before.", None),
        ("before\nafter", None),
        ("before (A ends first); after (A starts", None),
        ("", None),
    ],
)
def test_an_answer_counts_only_with_one_label_on_a_line_of_its_own(answer, label):
    assert read_label(answer, (*INTERVAL_LABELS, "ENDS_ON")) == label


@pytest.fixture
def server(monkeypatch, tmp_path):
    """`server.reply(prompt)` gives a status and a message, or an error's fields. `server.asked` logs the requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
            mock.asked.append((question, self.headers["Authorization"]))
            status, fields = mock.reply(question)
            body = json.dumps({"choices": [{"message": fields}]} if status == 200 else {"error": fields}).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Retry-After-Ms": "1"}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("ETRE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MOCK_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.asked, mock.reply = [], lambda _: (200, {"content": "before"})
        address = f"http://127.0.0.1:{mock.server_port}/v1"
        mock.model = LanguageModel(name="mock", address=address, key_variable="MOCK_KEY", batch_size=2)
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        yield mock
        mock.shutdown()


def test_a_rate_limit_is_waited_out_a_refusal_is_an_answer_and_a_second_run_asks_nothing(server):
    replies = {
        "limited": [(200, {"content": "after"}), (429, {"message": "slow down"})],
        "refused": [(200, {"content": None, "refusal": "No."})],
        "filtered": [(400, {"code": "content_filter"})],
        "withheld": [(200, None)],
        "parts": [(200, {"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "vague"}]})],
        "odd": [(200, {"content": "Who knows?"})],
    }
    server.reply = lambda question: replies[question].pop()
    for _ in range(2):
        assert remote_answers(server.model, [*replies, "odd"]) == [
            "after",
            "",
            "",
            "",
            "vague",
            "Who knows?",
            "Who knows?",
        ]
        assert len(server.asked) == 7


def test_a_failure_keeps_every_answer_that_arrived_and_does_not_quote_the_prompt(server, monkeypatch):
    monkeypatch.setattr(remote, "RETRIES", 1)
    server.reply = lambda asked: (429, {"message": f"No {asked}"}) if asked == "Zoltan" else (200, {"content": "x"})
    prompts = ["a", "b", "Zoltan", "d", "e"]
    with pytest.raises(InputError, match=r"mock at http\S+ status 429, RateLimitError. The answers so far are kept$"):
        remote_answers(server.model, prompts)
    server.asked, server.reply = [], lambda _: (200, {"content": "y"})
    assert remote_answers(server.model, prompts) == list("xxyxy") and len(server.asked) == 2


def test_the_key_of_another_service_is_not_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    remote_answers(server.model.model_copy(update={"key_variable": None}), ["a"])
    assert server.asked == [("a", "Bearer no-key")] and os.environ["OPENAI_API_KEY"] == KEY


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {"message": f"Wrong key: {KEY[:8]}***"}), "it wants a valid key"),
        ((404, {"message": f"No such model for {KEY}"}), r"No such model for \[key\]"),
    ],
)
def test_a_wrong_key_or_name_is_found_before_any_of_the_corpus_is_sent(server, project, reply, cause):
    server.reply = lambda _: reply
    check(Experiment(profile="tiny", train=False), server.model)
    assert server.asked == []
    with pytest.raises(InputError, match=cause) as raised:
        check(Experiment(profile="tiny"), server.model)
    assert KEY[:8] not in str(raised.value) and len(server.asked) == 1


def test_nothing_is_sent_without_the_key_or_without_room_for_the_answers(server, monkeypatch, tmp_path):
    monkeypatch.delenv("MOCK_KEY")
    with pytest.raises(InputError, match="MOCK_KEY is not set"):
        remote_answers(server.model, ["a"])
    (tmp_path / "cache/answers.sqlite").write_text("no database")
    with pytest.raises(InputError, match="answers.sqlite: it cannot keep the answers"):
        remote_answers(server.model, ["a"])
    assert server.asked == []


@pytest.mark.parametrize(
    "given",
    [
        {"address": f"https://me:{KEY}@localhost/v1"},
        {"address": f"https://localhost/v1?key={KEY}"},
        {"key_variable": KEY},
        {"request": {"api_key": KEY}},
    ],
)
def test_a_setting_that_would_show_a_key_is_refused_without_showing_it(project, given):
    with pytest.raises(InputError, match="put a key in an environment variable") as raised:
        Experiment(profile="tiny", settings={"language_models": [{"name": "mock", **given}]})
    assert KEY not in str(raised.value)


@pytest.mark.slow
def test_a_servers_labels_are_scored_and_its_record_holds_neither_text_nor_key(server, project):
    pairs, experiment = pairs_of(load_corpus("demo").test), Experiment(profile="tiny")
    gold = {prompt(pair, INTERVAL_LABELS): pair.label for pair in pairs}
    server.reply = lambda asked: (200, {"content": f"{asked} Hm." if gold[asked] == "AFTER" else gold[asked]})
    record = ask(experiment, server.model, "demo", 1)
    file = predictions_file(experiment, "mock", pairs, record["labels"])
    right = sum(gold[prompt(pair, INTERVAL_LABELS)] == pair.label != "AFTER" for pair in pairs)
    assert compare({"Mock": file}, gold=load_corpus("demo"), missing="wrong")["mean"][0] == pytest.approx(
        100 * right / len(pairs)
    )
    assert {key for _, key in server.asked} == {f"Bearer {KEY}"}
    stored = "".join(path.read_text() for path in project.glob("results/**/*.json*"))
    assert KEY not in stored and "Text:" not in stored

    (project / "cache/answers.sqlite").unlink()
    server.asked = []
    check(experiment, server.model)
    assert ask(experiment, server.model, "demo", 1) == record and server.asked == []


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    return make_decoder(tmp_path_factory.mktemp("decoder"))


def test_padding_changes_neither_the_answers_nor_the_loss(decoder):
    local, prompts = Local(LanguageModel(name=decoder), "cpu", "fp32"), ["a b c d e f", "while", "x y"]
    assert local.answers(prompts) == [local.answers([one])[0] for one in prompts]

    rows, answers = local.encode(prompts), [[5, 3], [6, 7, 8, 3], [9, 3]]
    total = 0
    for row, answer in zip(rows, answers, strict=True):  # by transformers' own loss, one prompt at a time
        labels = torch.tensor([[-100] * len(row) + answer])
        total += local.model(torch.tensor([row + answer]), labels=labels).loss.item() * len(answer)
    assert answer_loss(local, rows, answers).item() == pytest.approx(total / 8, rel=1e-5)


def test_a_models_own_penalty_for_repeating_is_not_applied(decoder):
    local, prompts = Local(LanguageModel(name=decoder), "cpu", "fp32"), ["a b c d e f", "while"]
    greedy = local.answers(prompts)
    local.model.generation_config.repetition_penalty = 5.0
    assert local.answers(prompts) == greedy


def test_adapters_teach_a_tiny_decoder_to_answer_by_its_prompt(decoder):
    about = LanguageModel(name=decoder, tuning={"epochs": 150, "lr": 2e-2, "rank": 8})
    local, prompts, answers = Local(about, "cpu", "fp32"), ["will will", "had had had"], ["after", "before"]
    assert local.answers(prompts) != answers
    tune(local, prompts, answers, seed=1)
    assert local.answers(prompts) == answers


def test_a_model_that_cannot_do_the_work_is_refused(decoder, encoder, tmp_path):
    with pytest.raises(InputError, match="is an encoder"):
        read_config(LanguageModel(name=encoder))
    T5Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="tuning needs a decoder"):
        read_config(LanguageModel(name=str(tmp_path), tuning={}))
    with pytest.raises(InputError, match="cannot load 'no/such-model'"):
        read_config(LanguageModel(name="no/such-model"))
    with pytest.raises(InputError, match="reads 1024 tokens, and a prompt needs 1114"):
        Local(LanguageModel(name=decoder), "cpu", "fp32").answers(["a " * 1100])
    with pytest.raises(ValueError, match="tuning needs a model on this machine"):
        LanguageModel(name="mock", address="http://localhost/v1", tuning={})


def test_files_are_scored_on_the_test_split_of_a_corpus_that_etre_split(project):
    write_documents(load_corpus("demo").train[:30], project / "mine.jsonl")
    corpus = load_corpus(str(project / "mine.jsonl"), split_seed=3)
    pairs = pairs_of(corpus.test)
    file = predictions_file(Experiment(profile="tiny"), "right", pairs, [pair.label for pair in pairs])
    assert compare({"Right": file}, gold=corpus, missing="wrong")["mean"][0] == 100
