"""Corpora as other groups and tools write them. All text here is invented."""

import json

import pytest

from etre_core.cli import main
from etre_core.data import load_corpus, pairs_of, read_documents
from etre_core.data.formats.own import read_parts
from etre_core.data.shares import corpus_for, labelled_pairs
from etre_core.errors import InputError
from etre_core.settings import Settings

TEXT = "Ivo swam after it thawed."
TAGGED = 'Ivo <EVENT eid="e1">swam</EVENT> after it <EVENT eid="e2">thawed</EVENT>.'
INSTANCES = '<MAKEINSTANCE eiid="ei2" eventID="e1"/><MAKEINSTANCE eiid="ei1" eventID="e2"/>'
LINK = '<TLINK relType="AFTER" eventInstanceID="ei2" relatedToEventInstance="ei1"/>'
HEADERS = '<DOCID>a</DOCID><DCT><TIMEX3 tid="t0">May</TIMEX3></DCT>'
SPANS = "T1\tEvent 4 8\tswam\nT2\tEvent 18 24\tthawed\n"
HEADER = "text,source,target,label"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return folder


def triples(documents):
    return [(*pair.mentions, pair.label) for pair in pairs_of(documents)]


def line(text=TEXT, spans=((4, 8), (18, 24)), label="AFTER", **extra):
    events = [{"id": f"e{n}", "start": start, "end": end} for n, (start, end) in enumerate(spans)]
    return {
        "id": "d",
        "text": text,
        "events": events,
        "relations": [{"source": "e0", "target": "e1", "label": label}],
    } | extra


def maven(**changes):
    chains = [("A", [("swam", 0, 1)]), ("B", [("thawed", 0, 4)])]
    return {"id": "m", "tokens": [["Ivo", "swam", "after", "it", "thawed", "."]], "sentences": [TEXT]} | {
        "events": [
            {"id": name, "mention": [mention(*one) for one in mentions]}
            for name, mentions in changes.pop("chains", chains)
        ],
        "temporal_relations": {"BEFORE": [["B", "A"]]},
        **changes,
    }


def mention(word, sentence, token):
    return {"id": f"{word}{sentence}", "trigger_word": word, "sent_id": sentence, "offset": [token, token + 1]}


@pytest.mark.parametrize(
    "files",
    [
        {"a.tml": f"<TimeML>\n{HEADERS}{TAGGED}\n{INSTANCES}{LINK}</TimeML>"},
        {"a.xml": f'<TempEval>{TAGGED}<TLINK relType="after" eventID="e1" relatedToEvent="e2"/></TempEval>'},
        {"a.tml": f'<TimeML xmlns="urn:x"><text>{TAGGED}</text>{INSTANCES}{LINK}</TimeML>'},
        {
            "a.tml": f"<TimeML>{TAGGED}{INSTANCES.replace('eventID', 'eid')}"
            '<TLINK relType="AFTER" from="ei2" to="ei1"/></TimeML>'
        },
        {"a.tml": f"<TimeML>{TAGGED}{LINK.replace('ei2', 'e1').replace('ei1', 'e2')}</TimeML>"},
        {"a.txt": TEXT, "a.ann": SPANS + "R1\tAFTER Arg1:T1 Arg2:T2\t\nA1\tTense T1 past\n#1\tAnnotatorNotes T1\tok"},
        {"a.txt": TEXT, "a.ann": "\ufeff" + (SPANS + "R1\tafter Arg2:T2 Arg1:T1\n\n").replace("\n", "\r\n")},
        {
            "a.txt": TEXT,
            "a.ann": SPANS.replace("Event", "Move") + "E1\tMove:T1\nE2\tMove:T2 \nR1\tAFTER Arg1:E1 Arg2:E2",
        },
        {"a.txt": TEXT, "a.ann": SPANS + "R1\tAFTER Target:T2 Source:T1"},
        {"a.jsonl": maven(temporal_relations={"BEFORE": [], "AFTER": [["A", "B"]]})},
        {"a.csv": f"{HEADER},Source Start,target_start\n{TEXT},swam,thawed,After,4.0,NA"},
    ],
)
def test_each_dialect_gives_the_same_text_and_pair(tmp_path, capsys, files):
    [document] = read_parts(write(tmp_path, files))["documents"]
    assert (document.text, triples([document]), len(document.events)) == (TEXT, [("swam", "thawed", "AFTER")], 2)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("given", "label"), [("equal", "SIMULTANEOUS"), ("Contains", "INCLUDES"), ("is-included", "IS_INCLUDED")]
)
def test_every_reader_knows_the_other_names_of_our_labels(tmp_path, given, label):
    files = {
        "a.jsonl": line(label=given),
        "b.csv": f"{HEADER}\n{TEXT},swam,thawed,{given.replace('-', ' ')}",
        "c.tml": f"<TimeML>{TAGGED}{INSTANCES}{LINK.replace('AFTER', given)}</TimeML>",
        "e.txt": TEXT,
        "e.ann": f"{SPANS}R1\t{given} Arg1:T1 Arg2:T2",
        "f.jsonl": maven(temporal_relations={given: [["A", "B"]]}),
    }
    assert triples(read_parts(write(tmp_path, files))["documents"]) == [("swam", "thawed", label)] * 5
    assert triples(read_documents(tmp_path / "a.jsonl")) == [("swam", "thawed", label)]


def test_timeml_with_times_alone_gives_its_text_and_every_text_element_is_read(tmp_path):
    files = {
        "a.tml": '<!DOCTYPE TimeML SYSTEM "T.dtd">\n<TimeML>\nIvo swam <TIMEX3 tid="t1">today</TIMEX3>.\n</TimeML>',
        "b.tml": f"<TimeML><TEXT><P>First.</P><P>Next.</P></TEXT><TEXT>{TAGGED}</TEXT>{INSTANCES}{LINK}</TimeML>",
    }
    times, two = read_parts(write(tmp_path, files))["documents"]
    assert (times.text, times.events) == ("Ivo swam today.", ())
    assert (two.text, triples([two])) == (f"First.\n\nNext.\n\n{TEXT}", [("swam", "thawed", "AFTER")])


@pytest.mark.parametrize(
    ("link", "reason"),
    [
        ('relType="OVERLAP" from="e1" to="t1"', "links to times"),
        ('relType="BEFORE" from="e1" to="e0"', "links to an event that the text lacks"),
        ('relType="BEFORE" from="e1" to="e7"', "links to an unknown id"),
        ('relType="BEFORE" one="e1" other="e2"', "links that do not name both their ends"),
        ('from="e1" to="e2"', "links without a label"),
        ('relType="BEFORE" from="e1" to="ei2"', "links of an event to itself"),
    ],
)
def test_a_strange_link_is_counted_under_its_true_reason(tmp_path, capsys, link, reason):
    title = '<TITLE><EVENT eid="e0">Thaw</EVENT> <TIMEX3 tid="t1">today</TIMEX3></TITLE>'
    write(tmp_path, {"a.tml": f"<TimeML>{title}<TEXT>{TAGGED}</TEXT>{INSTANCES}<TLINK {link}/>{LINK}</TimeML>"})
    assert triples(read_parts(tmp_path)["documents"]) == [("swam", "thawed", "AFTER")]
    assert capsys.readouterr().out == f"{tmp_path}: skipped {reason}: 1\n"


def test_brat_keeps_events_alone_and_counts_the_rest(tmp_path, capsys):
    spans = "T1\tAct 0 4\tSwam\nT2\tAct 12 18;22 24\tcalled up\nT3\tPerson 19 21\tMo\n"
    spans += "T4\tTIMEX3 5 10\ttoday\nT5\tAct 26 29\tate\n"
    links = (
        "*\tSIMULTANEOUS T1 T2\nR1\tOVERLAP Arg1:T1 Arg2:T5\nR2\tCONTAINS Arg1:T4 Arg2:T1\nR3\tAgent Arg1:T2 Arg2:T3"
    )
    write(tmp_path, {"a.txt": "Swam\r\ntoday,\r\ncalled Mo up,\r\nate", "a.ann": spans + links})  # counted before CRLF
    [document] = read_parts(tmp_path)["documents"]
    assert triples([document]) == [("Swam", "called Mo up", "SIMULTANEOUS")]
    assert [event.id for event in document.events] == ["T1", "T2", "T5"]
    log = capsys.readouterr().out
    assert all(part in log for part in ("labelled OVERLAP", "links to times: 1", "labelled AGENT", "type Person: 1"))


def test_mavens_chains_link_all_their_mentions_and_its_sentences_stay_apart(tmp_path, capsys):
    values = maven(
        tokens=[["Ivo", "swam", "in", "the", "U.S."], ["``", "Swimming", "''", "followed", "thaws"], ["a", "b"]],
        sentences=["Ivo swam in the U.S.", '"Swimming" followed thaws', "other words"],
        chains=[("A", [("swam", 0, 1), ("Swimming", 1, 1)]), ("B", [("thaws", 1, 4)])],
        TIMEX=[{"id": "T"}],
        temporal_relations={"CONTAINS": [["B", "A"], ["T", "A"]], "OVERLAP": [["A", "B"]], "ENDS-ON": [["A", "B"]]},
    )
    [document] = read_parts(write(tmp_path, {"a.jsonl": values}))["documents"]
    assert triples([document]) == [("thaws", "swam", "INCLUDES"), ("thaws", "Swimming", "INCLUDES")]
    assert document.text == 'Ivo swam in the U.S.\n\n"Swimming" followed thaws\n\na b' and len(document.boundaries) == 4
    log = capsys.readouterr().out
    assert all(part in log for part in ("labelled OVERLAP", "labelled ENDS-ON", "links to times: 1", "their place: 1"))


def test_mavens_folder_is_scored_on_its_valid_file_because_test_has_no_labels(tmp_path, capsys):
    test = {"id": "t", "tokens": [["It", "fell"]], "event_mentions": [mention("fell", 0, 1)]}
    train = "\n".join(json.dumps(maven(id=name)).replace("Ivo", f"Iv{name}") for name in "ab")
    corpus = load_corpus(str(write(tmp_path, {"train.jsonl": train, "valid.jsonl": maven(id="v"), "test.jsonl": test})))
    assert [d.id for d in corpus.test] == ["v"] and {d.id for d in (*corpus.train, *corpus.dev)} == {"a", "b"}
    assert "its dev split serves as test" in capsys.readouterr().out


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": f'<Task><TEXT>{TEXT}</TEXT><TAGS><VERB id="V0" spans="4~8"/></TAGS></Task>'},
        {"a.xml": f'<TimeML><TEXT>{TEXT}</TEXT><EVENT id="E0" start="4" end="8"/></TimeML>'},
        {"a.xml": '<Document><token id="1">swam</token><EVENT id="1">\n<token_anchor id="1"/>\n</EVENT></Document>'},
        {"a.xml": "<page><p>Ivo swam.</p></page>"},
        {"a.json": [{"id": 1, "data": {"text": TEXT}}]},
        {"a.jsonl": json.dumps(line(), indent=1)},
        {"a.jsonl": {"id": 1, "data": {"text": TEXT}}},
        {"a.jsonl": {"id": 1, "text": TEXT, "label": [[4, 8, "EVENT"]]}},
        {"a.jsonl": {"id": 1, "text": TEXT, "source": "swam", "target": "thawed", "label": "AFTER"}},
        {"a.jsonl": {"id": 1, "text": TEXT, "events": [], "tlinks": [{"from": "e1"}]}},
        {"a.conll": "Ivo\tO\nswam\tB-EVENT\n"},
        {"a.csv": "sentence,first,second\n"},
    ],
)
def test_another_format_is_refused_by_name_with_those_that_are_read(tmp_path, refused, files):
    [name] = files
    for path in (write(tmp_path, files) / name, tmp_path):
        message = refused("data", path, "--out", tmp_path / "out")
        assert name in message and "JSON Lines (ours or MAVEN-ERE's), CSV, TimeML and brat" in message


def rows(*labels):
    return HEADER + "".join(f"\nCrew {n} swam after it thawed.,swam,thawed,{label}" for n, label in enumerate(labels))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": rows("cause", "cause", "BEFOER")}, "line 4: unknown label 'BEFOER' (a slip for BEFORE?)"),
        ({"a.csv": rows("AFTR", "AFTR", *["after"] * 10)}, "line 2: unknown label 'AFTR'"),
        (
            {"a.csv": f"{HEADER},source_start\n{TEXT},swam,thawed,AFTER,5"},
            "source_start is 5, where the text has 'wam ', but 'swam' starts at 4; the offsets seem to count from 1",
        ),
        ({"a.csv": f"{HEADER},source_start\n{TEXT},swam,thawed,AFTER,4.5"}, "should be a whole number"),
        ({"a.csv": f"{HEADER},label\n{TEXT},swam,thawed,AFTER,BEFORE"}, "two columns for 'label'"),
        (
            {"a.jsonl": line(spans=[(4, 7), (18, 23)])},
            "4 to 7 covers 'swa', a part of 'swam'; the end seems to be included",
        ),
        (
            {"a.jsonl": line(spans=[(5, 9), (19, 25)])},
            "covers 'wam ', a part of 'swam'; the offsets seem to count from 1",
        ),
        ({"a.jsonl": line("Zoë Noël swam as it thawed in May.", [(11, 15), (22, 28)])}, "seem to count bytes"),
        ({"a.jsonl": line("😀😀 swam as it thawed in May.", [(5, 9), (16, 22)])}, "seem to count UTF-16 units"),
        ({"a.jsonl": line("A\r\n\r\nswam as it thawed.", [(3, 7), (14, 20)])}, "a CRLF line end as one character"),
        ({"a.txt": "And " + TEXT, "a.ann": SPANS}, "a.ann, line 1: 4 to 8 covers 'Ivo ', not 'swam'"),
        ({"a.txt": TEXT, "a.ann": SPANS + "R1\tAFTER T1"}, "a.ann, line 3: 'R1\\tAFTER T1' is no span"),
        ({"a.txt": TEXT, "a.ann": SPANS * 2}, "line 3: the id 'T1' is used twice"),
        ({"a.ann": SPANS}, "a.txt: No such file"),
        ({"a.jsonl": maven(chains=[("A", [("swam", 0, 2)])])}, "tokens 2 to 3 of sentence 0 are 'after', not 'swam'"),
        ({"a.jsonl": maven(chains=[("A", [("swam", -1, 1)])])}, "of sentence -1 do not exist"),
        ({"a.jsonl": "\n"}, "it holds no document"),
        ({"a.csv": rows("after,trian", "after,test").replace("label", "label,split")}, "line 2: the split is 'trian'"),
        ({"a.csv": rows("after"), "b.csv": "name,year"}, "b.csv, line 1: there is no column 'text'"),
        ({"a.tml": f"<All><TimeML>{TAGGED}</TimeML><TimeML/></All>"}, "several <TimeML> documents"),
        (
            {"a.csv": f"split,document,{HEADER}\ntrain,A,{TEXT},swam,thawed,AFTER\ntest,A,I ran; sat,ran,sat,AFTER"},
            "line 3: the document 'A' is in test here, and in train at",
        ),
        ({"train/a.csv": rows("after"), "test/a.csv": rows("after")}, "the document id 'a-2' is used twice"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_likely_cause(tmp_path, refused, files, message):
    assert message in refused("data", write(tmp_path, files), "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.csv": rows(*["cause"] * 5, "cuase")},
            "line 7: 'CUASE' (a slip for CAUSE?) is read as a label of your own",
        ),
        ({"a.jsonl": line(spans=[(4, 8), (18, 22)])}, "18 to 22 covers 'thaw', a part of 'thawed' (1 of 2 events"),
        ({"a.csv": rows("after"), "b.xlsx": "", "c.txt": ""}, "skipped files of other formats: b.xlsx, c.txt"),
        ({"train.csv": rows("after"), "test.csv": rows("after"), "b.csv": ""}, "files that are in no split: b.csv"),
        ({"train.csv": rows("after"), "test.csv": rows("after")}, "test documents with the text of one in train: 1"),
        ({"a.csv": rows("included", "included", *["includes"] * 3)}, "'INCLUDED' (a slip for INCLUDES?) is read as"),
        ({"a.csv": rows("after,1", "after,2").replace("label", "label,split")}, "the column split is not read"),
        ({"a.csv": rows("after,train", "after,val").replace("label", "label,split")}, "rows of dev serve as test"),
        ({"a.csv": rows("after,A", "after,").replace("label", "label,doc_id")}, "rows with an empty document"),
        ({"a.jsonl": line(), "sources.csv": "name,year"}, "sources.csv, line 1: skipped"),
        ({"a.txt": TEXT, "a.ann": f"{SPANS}E1\tEvent:T1 After:T2"}, "event arguments After: 1"),
        ({"a.txt": TEXT, "a.ann": SPANS.replace("Event", "Name") + "*\tIdentity T1 T2"}, "spans that are no events: 1"),
        ({"a.jsonl": line(split="test")}, "the key 'split' is not read"),
    ],
)
def test_what_may_be_meant_is_read_and_reported(tmp_path, capsys, files, message):
    assert read_parts(write(tmp_path, files))
    assert message in capsys.readouterr().out


def test_timemls_own_names_and_text_without_spaces_are_no_slips(tmp_path, capsys):
    files = {"a.csv": rows("IBEFORE", "IBEFORE", *["BEFORE"] * 20), "b.jsonl": line("他游泳了冰融化", [(1, 3), (5, 7)])}
    assert triples(read_parts(write(tmp_path, files))["documents"])[0][2] == "IBEFORE"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("converted", [False, True])
def test_a_documents_passages_stay_in_one_split_one_fold_and_one_share(tmp_path, converted):
    lines = [f"{name},{name} {n} swam after it thawed.,swam,thawed,AFTER" for n in range(3) for name in "ABCDEF"]
    path = write(tmp_path, {"a.csv": "\n".join([f"document,{HEADER}", *lines])}) / "a.csv"
    if converted:
        assert main(["data", str(path), "--out", str(path := tmp_path / "out")]) == 0
    for seed in range(4):
        settings = Settings(corpus=str(path), split_seed=seed, split_by="document", labelled=0.5)
        for corpus in (corpus_for(settings), corpus_for(settings.replace(folds=2))):
            names = [{document.text[0] for document in part} for part in corpus.splits.values()]
            assert sorted(name for part in names for name in part) == list("ABCDEF")
        labelled = [pair.document.text[0] for pair in labelled_pairs(corpus_for(settings), settings)]
        assert (len(labelled), len(set(labelled))) == (6, 2)


@pytest.mark.parametrize("by_column", [False, True])
def test_given_splits_are_kept_and_a_missing_dev_is_drawn_from_train(tmp_path, by_column):
    def corpus_of(folder, **sizes):
        lines = {s: [f"{s} {n} swam after it thawed.,swam,thawed,AFTER" for n in range(sizes[s])] for s in sizes}
        files = {f"{split}/data.csv": "\n".join([HEADER, *lines[split]]) for split in sizes}
        if by_column:
            files = {
                "a.csv": "\n".join([f"{HEADER},split", *(f"{row},{s.title()}" for s in sizes for row in lines[s])])
            }
        corpus = load_corpus(str(write(tmp_path / folder, files)))
        return [[document.text.split()[0] for document in part] for part in corpus.splits.values()]

    assert corpus_of("a", train=2, validation=3, test=4) == [["train"] * 2, ["validation"] * 3, ["test"] * 4]
    assert corpus_of("b", train=20, test=4) == [["train"] * 18, ["train"] * 2, ["test"] * 4]
    with pytest.raises(InputError, match="drawing dev from train needs two documents"):
        corpus_of("c", train=1, test=4)


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("training.csv testing.csv", ["train", "test"]),
        ("data/news_train.v1.csv data/news_test.v1.csv", ["train", "test"]),
        ("train_crash.csv test_flight.csv flood.csv", ["documents"]),
    ],
)
def test_a_splits_name_inside_a_files_name_counts_only_if_every_file_has_one(tmp_path, names, splits):
    assert list(read_parts(write(tmp_path, dict.fromkeys(names.split(), rows("after"))))) == splits


def test_etre_data_counts_the_labels_and_never_writes_over_its_input(tmp_path, capsys, refused):
    write(tmp_path, {"a.csv": rows("after", "before", "after"), "m/documents.jsonl": maven()})
    assert main(["data", str(tmp_path / "a.csv"), "--out", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().out.endswith("3 documents, 3 pairs, 6 events\n  AFTER 2, BEFORE 1\n")
    assert main(["data", str(tmp_path / "out"), "--out", str(tmp_path / "out")]) == 0
    assert "would be lost" in refused("data", tmp_path / "m", "--out", tmp_path / "m")
