import functools
import hashlib
import http.server
import threading
from collections import Counter

import pytest
import torch
from conftest import real

from etre_core.cli import main
from etre_core.consistency import triangles, violations
from etre_core.data import load_corpus, pairs_of, read_silver, read_tdg, write_documents
from etre_core.data.corpora import download
from etre_core.data.formats.scoring import score_files
from etre_core.data.formats.timeml import TimeML
from etre_core.data.shares import labelled_pairs, pool_candidates
from etre_core.data.synthetic.demo import stories
from etre_core.errors import InputError
from etre_core.metrics import confusion_matrix, score
from etre_core.settings import Settings

NAME, CONTENT = "owner/repo/commit/labels.txt", b"invented\n"


@pytest.fixture(params=["folder", "http"])
def mirror(request, tmp_path, monkeypatch):
    """A mirror of one invented file. Returns the path of the file that it serves."""
    served = tmp_path / "mirror" / NAME
    served.parent.mkdir(parents=True)
    served.write_bytes(CONTENT)
    monkeypatch.setattr(download, "checksums", lambda: {NAME: hashlib.sha256(CONTENT).hexdigest()})
    monkeypatch.setenv("ETRE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("ETRE_MIRROR", address if request.param == "http" else str(tmp_path / "mirror"))
        yield served
        server.shutdown()


def test_a_file_is_fetched_once_and_again_only_if_damaged(mirror):
    [copy] = download.fetch([NAME])
    copy.write_bytes(b"inv")
    assert download.fetch([NAME])[0].read_bytes() == CONTENT
    mirror.unlink()
    assert download.fetch([NAME])[0].read_bytes() == CONTENT


@pytest.mark.parametrize("fault", ["wrong checksum", "cannot fetch"])
def test_a_failed_download_names_the_file_and_leaves_nothing(mirror, tmp_path, fault):
    mirror.write_bytes(b"changed") if fault == "wrong checksum" else mirror.unlink()
    with pytest.raises(InputError, match=fault) as error:
        download.fetch([NAME])
    assert NAME in str(error.value)
    assert [path for path in (tmp_path / "cache").rglob("*") if path.is_file()] == []


def test_timeml_offsets_point_into_the_text_element(tmp_path):
    (tmp_path / "a.tml").write_text(
        '<TimeML><TITLE><EVENT eid="e9">Flood</EVENT></TITLE><TEXT>Rain &amp; hail<EVENT eid="e1"> fell</EVENT> on '
        '<TIMEX3>Friday</TIMEX3> and <EVENT eid="e2">froze</EVENT>.</TEXT>'
        '<MAKEINSTANCE eiid="ei1" eventID="e2"/></TimeML>'
    )
    found = TimeML(tmp_path / "a.tml")
    assert found.text == "Rain & hail fell on Friday and froze."
    assert {event.id: found.text[event.start : event.end] for event in found.events} == {"e1": "fell", "e2": "froze"}
    assert found.instances == {"ei1": "e2"}


def test_stories_follow_their_seed_and_use_every_label():
    assert stories(3, seed=1) == stories(3, seed=1) != stories(3, seed=2)
    for name in ("demo", "demo4"):
        corpus = load_corpus(name)
        assert {pair.label for pair in pairs_of(corpus.test)} == set(corpus.labels)
        assert not {document.text for document in corpus.train} & {document.text for document in corpus.test}


@pytest.mark.parametrize(
    "name", ["demo", "demo4", pytest.param("tbdense", marks=real), pytest.param("matres", marks=real)]
)
def test_gold_labels_break_no_constraint(name):
    corpus, checked = load_corpus(name), 0
    for document in corpus.train:
        found = triangles([(link.source, link.target) for link in document.relations])
        assert violations([corpus.labels.index(link.label) for link in document.relations], found, corpus.labels) == []
        checked += len(found)
    assert checked > 1000


@real
@pytest.mark.parametrize(
    ("name", "split", "sizes", "guessing"),
    [
        ("tbdense", "tempacl", [(22, 4032), (5, 629), (9, 1427)], 44.71),
        ("matres", "tempacl", [(204, 10097), (51, 2643), (20, 837)], 54.32),
        ("matres", "timebank", [(182, 6336), (73, 6404), (20, 837)], 54.32),
        ("matres", "timebank-small", [(182, 6336), (18, 1598), (20, 837)], 54.32),
    ],
)
def test_the_real_corpora_have_their_published_sizes(name, split, sizes, guessing):
    corpus = load_corpus(name, split)
    assert [(len(documents), len(pairs_of(documents))) for documents in corpus.splits.values()] == sizes
    [(commonest, _)] = Counter(pair.label for pair in pairs_of(corpus.train)).most_common(1)
    gold = torch.tensor([corpus.labels.index(pair.label) for pair in pairs_of(corpus.test)])
    confusion = confusion_matrix(gold, torch.full_like(gold, corpus.labels.index(commonest)), len(corpus.labels))
    assert score(confusion, corpus.labels, corpus.rule)["f1"] == pytest.approx(guessing, abs=0.005)
    assert all(pair.source.start < pair.target.start for pair in pairs_of(corpus.train))


# For train, dev and test: the number of documents, then the pairs of each label, in the corpus's order of labels.
COUNTS = {
    "tbdense": [(22, 808, 674, 206, 273, 59, 2012), (5, 156, 172, 14, 21, 12, 254), (9, 384, 274, 56, 53, 22, 638)],
    "tddman": [(21, 983, 613, 1299, 1016, 64), (4, 172, 253, 124, 72, 29), (9, 401, 188, 572, 293, 46)],
    "tddauto": [(22, 9873, 11136, 3289, 3794, 4515), (5, 327, 440, 66, 98, 504), (9, 1377, 1190, 487, 515, 689)],
    "omnitemp": [(15, 869, 608, 68, 189), (5, 250, 308, 22, 87), (10, 419, 431, 60, 172)],
    "tdg": [(400, 3029, 2626, 3021), (50, 438, 368, 480), (50, 210, 163, 333)],
    "matres/tempacl": [(204, 5119, 3386, 341, 1251), (51, 1343, 921, 99, 280), (20, 424, 269, 31, 113)],
    "matres/timebank": [(182, 3229, 2044, 208, 855), (73, 3233, 2263, 232, 676), (20, 424, 269, 31, 113)],
    "matres/timebank-small": [(182, 3229, 2044, 208, 855), (18, 799, 582, 60, 157), (20, 424, 269, 31, 113)],
}


@real
@pytest.mark.parametrize("key", COUNTS)
def test_the_real_corpora_have_their_counts_by_label(key):
    corpus = load_corpus(*key.split("/"))
    for documents, expected in zip(corpus.splits.values(), COUNTS[key], strict=True):
        pairs = Counter(pair.label for pair in pairs_of(documents))
        assert (len(documents), *(pairs[label] for label in corpus.labels)) == expected


@real
def test_tddman_written_out_and_read_as_ones_own_corpus_is_the_same_data(tmp_path):
    assert main(["data", "tddman", "--out", str(tmp_path)]) == 0
    own, built_in = load_corpus(str(tmp_path)), load_corpus("tddman")
    assert own.fingerprint() == built_in.fingerprint()
    assert [len(pairs_of(documents)) for documents in own.splits.values()] == [4000 - 13 - 12, 650, 1500]


@real
def test_the_silver_documents_are_new_text():
    def openings(documents):
        return {" ".join(document.text.split())[:100] for document in documents}

    silver = read_silver()
    assert (len(silver), sum(len(document.events) for document in silver)) == (400, 14618)
    for corpus in map(load_corpus, ("tbdense", "matres")):
        assert not openings(silver) & openings([*corpus.train, *corpus.dev, *corpus.test])


def ids(pairs):
    return [(pair.document.id, pair.source.id, pair.target.id) for pair in pairs]


@pytest.mark.parametrize("split_by", ["pair", "document"])
def test_shares_nest_and_the_pool_is_apart_from_labels_dev_and_test(split_by):
    corpus, base = load_corpus("demo"), Settings(corpus="demo", method="uast", labelled=0.4, split_by=split_by)
    large, small = labelled_pairs(corpus, base), labelled_pairs(corpus, base.replace(labelled=0.3, seed=7))
    pool, small_pool = (pool_candidates(corpus, base.replace(unlabelled=share)).pool for share in (0.6, 0.3))
    assert set(ids(small)) < set(ids(large)) and set(ids(small_pool)) < set(ids(pool))
    assert sorted(ids(large) + ids(pool)) == sorted(ids(pairs_of(corpus.train)))
    assert {pair.label for pair in pool} == {None}
    shared_documents = {pair.document.id for pair in pool} & {pair.document.id for pair in large}
    assert bool(shared_documents) == (split_by == "pair")


@real
@pytest.mark.parametrize("split", ["tempacl", "timebank"])
def test_the_other_corpus_as_a_pool_holds_no_dev_or_test_document(split):
    def leaked(name, **changes):
        corpus = load_corpus(name, split)
        base = Settings(corpus=name, matres_split=split, method="uast", pool="other", unlabelled=1, **changes)
        held_out = {document.id for document in (*corpus.dev, *corpus.test)}
        return [pair for pair in pool_candidates(corpus, base).pool if pair.document.id in held_out]

    assert leaked("tbdense") == leaked("matres") == []
    assert len(leaked("tbdense", keep_leak=True)) == 539


@real
def test_tdg_stands_in_the_order_of_the_text_and_takes_answers_in_its_own_direction(tmp_path):
    assert all(pair.source.start <= pair.target.start for pair in pairs_of(load_corpus("tdg").train))
    write_documents(read_tdg()["test"], tmp_path / "own.jsonl")
    assert score_files("tdg", tmp_path / "own.jsonl")["f1"] == 100
