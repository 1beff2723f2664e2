"""One's own corpus: TimeML, spreadsheets and JSON Lines, with or without splits. All text here is invented."""

import pandas as pd
import pytest

from etre_core.cli import main
from etre_core.data import load_corpus, pairs_of, read_documents, write_documents
from etre_core.data.formats.links import OF_TIMEML
from etre_core.data.formats.own import read_parts
from etre_core.errors import InputError
from etre_core.experiments import Experiment
from etre_core.relations import INVERSE

SHEET = """text,source,target,label
"Zoë packed, then left.",packed,left,BEFORE
It thawed after it froze.,thawed,froze,AFTER
"""


def timeml(*links, head=""):
    tags = "".join(
        f'<TLINK lid="l{n}" relType="{kind}" eventInstanceID="{source}" '
        + (f'relatedToTime="{target}"/>' if target.startswith("t") else f'relatedToEventInstance="{target}"/>')
        for n, (source, kind, target) in enumerate(map(str.split, links))
    )
    return (
        f'{head}<TimeML><TEXT>Ada <EVENT eid="e1">packed</EVENT> &amp; <EVENT eid="e2">left</EVENT> '
        '<TIMEX3 tid="t1">today</TIMEX3>.</TEXT>'
        f'<MAKEINSTANCE eiid="ei2" eventID="e1"/><MAKEINSTANCE eiid="ei1" eventID="e2"/>{tags}</TimeML>'
    )


def read(folder, name, content):
    (path := folder / name).write_bytes(content.encode())
    return [(*pair.mentions, pair.label) for pair in pairs_of(read_parts(path)["documents"])]


@pytest.mark.parametrize(
    ("links", "expected", "reported"),
    [
        (["ei2 IBEFORE ei1"], ("packed", "left", "BEFORE"), ""),
        (["ei1 NONE ei2"], ("left", "packed", "VAGUE"), ""),
        (["ei2 BEFORE ei1", "ei2 DURING t1"], ("packed", "left", "BEFORE"), "links to times: 1"),
        (["ei2 BEFORE ei1", "ei1 AFTER ei2"], ("packed", "left", "BEFORE"), "repeated links: 1"),
        (
            ["ei2 NONE ei1", "ei1 INCLUDES ei2"],
            ("packed", "left", "IS_INCLUDED"),
            "in conflict with a definite label: 1",
        ),
        (["ei2 BEFORE ei1", "ei1 NONE ei2"], ("packed", "left", "BEFORE"), "in conflict with a definite label: 1"),
        (["ei2 OVERLAP ei1", "ei2 BEFORE ei1"], ("packed", "left", "BEFORE"), "labelled OVERLAP, which none"),
        (["ei2 BEFOER ei1", "ei2 AFTER ei1"], ("packed", "left", "AFTER"), "BEFOER (a slip for BEFORE?)"),
        (["ei2 BEFORE ei9", "ei2 equal ei1"], ("packed", "left", "SIMULTANEOUS"), "links to an unknown id: 1"),
        (["ei2 BEFORE ei1", "ei1 BEFORE ei2"], ("packed", "left", "BEFORE"), "in conflict with an earlier one: 1"),
    ],
)
def test_links_lead_through_instances_and_a_pair_is_kept_once(tmp_path, capsys, links, expected, reported):
    assert read(tmp_path, "a.tml", timeml(*links)) == [expected]
    log = capsys.readouterr().out
    assert reported in log and bool(log) == bool(reported)


def test_a_timeml_relation_and_its_converse_map_to_inverse_labels():
    converses = ["IBEFORE IAFTER", "BEGINS BEGUN_BY", "ENDS ENDED_BY", "DURING DURING_INV", "IDENTITY IDENTITY"]
    assert all(INVERSE[OF_TIMEML[one]] == OF_TIMEML[other] for one, other in map(str.split, converses))


def test_xml_never_loads_an_external_entity(tmp_path):
    (secret := tmp_path / "other.txt").write_text("hidden")
    head = f'<!DOCTYPE TimeML [<!ENTITY x SYSTEM "{secret.as_uri()}">]>'
    with pytest.raises(InputError, match=r"a\.tml: undefined entity"):
        read(tmp_path, "a.tml", timeml(head=head).replace("&amp;", "&x;"))


@pytest.mark.parametrize(
    "content",
    [
        SHEET,
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        "Our labels; second round\n\n" + SHEET,
        "\n" + SHEET.replace("\n", "\n,,,\n\n"),
        "Text;Source;Target;Label;\nZoë packed, then left.;packed;left;before;\n"
        "It thawed after it froze.; thawed ;froze; After ;\n",
    ],
)
def test_a_spreadsheet_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert read(tmp_path, "a.csv", content) == [("packed", "left", "BEFORE"), ("thawed", "froze", "AFTER")]


def test_a_word_that_occurs_twice_is_found_by_its_start(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "text,source,target,label,source_start\nI ran and ran and sat.,ran,sat,before,10"
    )
    assert [(pair.source.start, pair.target.start) for pair in pairs_of(read_parts(path)["documents"])] == [(10, 18)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,source,label\n", "a.csv, line 1: there is no column 'target'"),
        ("a.csv", SHEET + "I ran and ran and sat.,ran,sat,BEFORE", "line 4: the source 'ran' starts at 2 or 10"),
        ("a.csv", SHEET + "I ran and sat.,run,sat,BEFORE", "line 4: the source 'run' is not in the text"),
        ("a.csv", SHEET + "I ran, and sat.,ran,sat,BEFORE", "line 4: more cells than the header"),
        ("a.csv", SHEET + "I ran and sat.,ran,sat,", "line 4: the label is empty"),
        ("a.csv", SHEET + "I ran and sat.,ran,sat,BEFOR", "unknown label 'BEFOR'"),
        ("a.tml", timeml()[:-3], "a.tml: unclosed token: line 1"),
    ],
)
def test_a_mistake_is_refused_with_its_place(tmp_path, refused, name, content, message):
    (tmp_path / name).write_text(content)
    assert message in refused("data", tmp_path / name, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_with_folders_of_train_and_dev_alone_dev_serves_as_test(tmp_path):
    for name in ("train/rained", "train/snowed", "dev/hailed"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.with_suffix(".txt").write_text(f"It {path.name} and froze.")
        events = f"T1\tEvent 3 9\t{path.name}\nT2\tEvent 14 19\tfroze\n"
        path.with_suffix(".ann").write_text(f"{events}R1\tBEFORE Arg1:T1 Arg2:T2\n")
    train, dev, test = ([d.id for d in part] for part in load_corpus(str(tmp_path)).splits.values())
    assert sorted(train + dev) == ["rained", "snowed"] and len(dev) == 1 and test == ["hailed"]


def test_folders_are_the_splits_and_a_missing_one_is_named(tmp_path):
    for split in ("train", "dev", "test"):
        with pytest.raises(
            InputError, match={"train": "holds no", "dev": "no folder test", "test": "needs two"}[split]
        ):
            load_corpus(str(tmp_path))
        (tmp_path / split).mkdir()
        (tmp_path / split / f"{split}-1.tml").write_text(timeml("ei2 BEFORE ei1"))
    corpus = load_corpus(str(tmp_path))
    assert [[d.id for d in part] for part in corpus.splits.values()] == [["train-1"], ["dev-1"], ["test-1"]]
    assert corpus.labels == ("BEFORE", "AFTER")


def test_a_corpus_without_splits_is_split_by_document_and_by_the_seed(tmp_path):
    write_documents(documents := load_corpus("demo").train[:20], path := tmp_path / "all.jsonl")
    first, second = (
        [[d.id for d in part] for part in load_corpus(str(path), split_seed=s).splits.values()] for s in (0, 1)
    )
    assert first != second and list(map(len, first)) == [16, 2, 2]
    assert sorted(sum(first, [])) == sorted(document.id for document in documents)


@pytest.fixture
def causes(project):
    """The synthetic stories under three labels of a user's own."""
    write_documents(load_corpus("demo4").train[:12], path := project / "causes.jsonl")
    text = path.read_text().replace("BEFORE", "cause").replace("AFTER", "effect")
    path.write_text(text.replace("SIMULTANEOUS", "none").replace("VAGUE", "none"))
    return path


@pytest.mark.slow
def test_one_setting_points_the_notebooks_at_a_corpus_with_its_own_labels(causes):
    assert main(["run", "params/tiny.yml", "--only", "01", "02", "--set", f"corpus={causes.name}"]) == 0
    [table] = causes.parent.glob("results/tiny/trials/*/tables/baselines.csv")
    assert set(map(tuple, pd.read_csv(table)[["corpus", "source"]].values)) == {(causes.name, "measured")}
    assert {link.label for d in read_documents(causes) for link in d.relations} == {"CAUSE", "EFFECT", "NONE"}


def test_tempacl_takes_any_labels_given_templates(causes):
    experiment = Experiment(profile="tiny", corpus=causes.name)
    with pytest.raises(InputError, match="CAUSE"):
        experiment.run(method="tempacl")
    templates = {label: f"{{e1}} is the {label} of {{e2}}" for label in ("cause", "effect", "none")}
    assert experiment.run(method="tempacl", templates=templates).record["labels"] == ["CAUSE", "EFFECT", "NONE"]
