import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from etre_core.cli import main
from etre_core.data import Document, read_documents, write_documents

GOOD = {
    "id": "d1",
    "text": "She left after it rained.",
    "events": [{"id": "e1", "start": 4, "end": 8}, {"id": "e2", "start": 18, "end": 24}],
    "relations": [{"source": "e1", "target": "e2", "label": "AFTER"}],
}


def write(path, *documents):
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path


def test_a_file_is_written_back_whole_with_the_users_own_keys(tmp_path):
    document = GOOD | {"source": "diary", "relations": [GOOD["relations"][0] | {"probability": 0.5, "by": "me"}]}
    write_documents(read_documents(write(tmp_path / "in.jsonl", document)), tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == document


@given(text=st.text())
def test_any_text_survives_a_round_trip(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round-trip.jsonl"
    write_documents([Document(id="d", text=text + "\u2028\r\n😀")], path)
    assert read_documents(path)[0].text == text + "\u2028\r\n😀"


def test_a_bom_crlf_blank_lines_and_lower_case_labels_read_like_a_clean_file(tmp_path):
    (tmp_path / "saved.jsonl").write_bytes(f"\ufeff{json.dumps(GOOD).replace('AFTER', 'after')}\r\n\r\n".encode())
    assert read_documents(tmp_path / "saved.jsonl") == read_documents(write(tmp_path / "clean.jsonl", GOOD))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"events": [{"id": "e1", "start": 20, "end": 99}]}, "event 'e1': 20 to 99 lies outside the text"),
        ({"events": [{"id": "e1", "start": -1, "end": 3}]}, "outside the text"),
        ({"events": [{"id": "e1", "start": 3, "end": 4}]}, "covers no text"),
        ({"events": GOOD["events"] * 2}, "the id is used twice"),
        ({"relations": [{"source": "e1", "target": "e9"}]}, "no event has the id 'e9'"),
        ({"relations": [{"source": "e1", "target": "e1"}]}, "related to itself"),
        ({"relations": GOOD["relations"] * 2}, "listed twice"),
        ({"relations": [{"source": "e1", "target": "e2", "label": "SOON"}]}, "unknown label 'SOON'"),
        ({"text": None}, "text: Input should be a valid string"),
        ({"id": "d1"}, "the document id 'd1' is used twice"),
    ],
)
def test_a_bad_document_is_refused_with_its_line_and_cause(tmp_path, refused, change, cause):
    path = write(tmp_path / "bad.jsonl", GOOD, GOOD | {"id": "d2"} | change)
    message = refused("data", path, "--out", tmp_path / "out")
    assert "bad.jsonl, line 2" in message and cause in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("content", "cause"), [(b'{"id": ', "line 1: Invalid JSON"), (b'{"id": "\xe9"}', "UTF-8")])
def test_a_file_that_is_not_json_lines_is_refused(tmp_path, refused, content, cause):
    (tmp_path / "bad.jsonl").write_bytes(content)
    assert cause in refused("data", tmp_path / "bad.jsonl", "--out", tmp_path)


def test_etre_data_writes_splits_that_it_reads_again(tmp_path, refused):
    assert main(["data", "demo", "--out", str(tmp_path / "a")]) == 0
    assert main(["data", str(tmp_path / "a"), "--out", str(tmp_path / "b")]) == 0
    assert main(["data", str(tmp_path / "a/dev.jsonl"), "--out", str(tmp_path / "c")]) == 0
    assert len(read_documents(tmp_path / "b/train.jsonl")) > len(read_documents(tmp_path / "b/test.jsonl")) > 0
    assert (tmp_path / "c/documents.jsonl").read_text() == (tmp_path / "a/dev.jsonl").read_text()
    assert "no such file" in refused("data", "tbdens", "--out", tmp_path)
    (tmp_path / "a/train.jsonl").unlink()
    assert "train.jsonl" in refused("data", tmp_path / "a", "--out", tmp_path)
