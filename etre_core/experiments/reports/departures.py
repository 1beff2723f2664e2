"""How a profile's runs differ from the papers' own, in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from etre_core.data import CORPORA
from etre_core.experiments.parameters import load_profile
from etre_core.experiments.profiles import Profile
from etre_core.experiments.reports.output import save_table
from etre_core.experiments.reports.published import read_published
from etre_core.experiments.runs import described
from etre_core.experiments.table_runs import TableRun
from etre_core.experiments.tables import Tables

TITLE = "How our runs differ from the papers'"
NOTE = (
    "The last column is each paper's own value, or our choice where it states none. The profile 'paper' has these "
    "values, but it too keeps dev and test documents out of the pool."
)
PAPERS = {"uast": "UAST", "tempacl": "TempACL"}
# What the papers' own tables vary, and so is no departure.
VARIED = ["method", "seed", "split_seed", "folds", "fold", "labelled", "unlabelled", "pool", "encoder"]
VARIED += ["selection", "selected", "weighting", "weight_scale", "layers", "label_aware", "beta"]
WORDS = {
    "rule": "the scoring rule",
    "max_layers": "layers of the encoder that are kept",
    "frozen_layers": "lower layers that do not train",
    "frozen_words": "the word embeddings do not train",
    "reuse_frozen": "the frozen layers run once for each passage, without dropout",
    "frozen_encoder": "no layer of the encoder trains",
    "lean": "faster arithmetic, with other rounding",
    "head": "the classifier on the encoder",
    "hidden": "hidden units of the classifier",
    "contexts": "what one pass of the encoder reads",
    "sentences": "sentences in a passage",
    "epochs": "epochs",
    "batch_size": "pairs in a batch",
    "lr": "the encoder's learning rate",
    "head_lr": "the classifier's learning rate",
    "warmup": "warm-up: the share of steps with a rising learning rate",
    "dropout": "dropout before the classifier",
    "matres_split": "MATRES's training and dev documents",
    "student_epochs": "a student's epochs in a round",
    "student_rate": "a student's learning rates, as a multiple of its teacher's",
    "like_batches": "all students get the same batches",
    "choose_on_dev": "the best epoch on dev is kept, and not the last",
    "rounds": "rounds of self-training, at most",
    "passes": "passes with dropout",
    "average_decay": "Mean Teacher's decay",
    "keep_leak": "the pool may hold dev and test documents",
    "key_seed": "the seed of Encoder K",
    "key_epochs": "epochs of Encoder K",
    "key_steps": "steps in an epoch of Encoder K",
    "key_tolerance": "the gain in silhouette below which Encoder K stops",
    "key_stop": "epochs after which Encoder K stops",
    "key_batch_size": "pairs in a batch of Encoder K",
    "key_lr": "Encoder K's learning rate",
    "queue": "keys in the queue",
    "templates": "the sentences that state a label",
    "cert_epochs": "epochs of CERT's contrastive stage",
}
VALUES: dict[tuple[str, Any], str] = {
    ("contexts", "pair"): "one pair",
    ("contexts", "exact"): "all pairs of the same sentences",
    ("contexts", "wide"): "all pairs of a passage",
    ("head", "mean"): "two layers",
    ("head", "bilstm"): "a BiLSTM",
    ("matres_split", "tempacl"): "TempACL's split",
    ("matres_split", "timebank"): "train: TimeBank; dev: AQUAINT",
    ("matres_split", "timebank-small"): "train: TimeBank; dev: 18 documents of AQUAINT",
    ("rule", None): "the corpus's own",
    ("max_layers", None): "all",
    ("key_seed", None): "each run's own",
    ("key_tolerance", None): "it does not stop early",
    ("key_steps", None): "one pass over all the pairs",
    ("templates", None): "the paper's",
}


def departures_table(tables: Tables, stem: Path) -> str:
    """Save a line for each setting in which the runs of the papers' tables differ from the profile `paper`."""
    paper = load_profile(tables.root, "paper")
    corpora, remarks = defaultdict(list), []  # by line, the corpora that it holds for
    names = read_published(tables.root)["table"].unique().tolist()
    for item in tables.runs(names, check_searches=False):  # what a search chooses is no departure
        run = item.run
        for difference in _differences(item, paper):
            corpora[PAPERS[run.paper], *difference].append(CORPORA[item.corpus].title)
        if remark := run.method.note(run.settings):
            remarks.append((PAPERS[run.paper], "", remark, "", ""))
    lines = [(whose, ", ".join(dict.fromkeys(titles)), *rest) for (whose, *rest), titles in corpora.items()]
    columns = ["paper", "corpora", "what", "ours", "the paper's, or our choice"]
    frame = pd.DataFrame([*lines, *dict.fromkeys(remarks)], columns=columns)
    frame = frame.sort_values("paper", ascending=False, kind="stable")
    return save_table(frame, frame, TITLE, NOTE, stem)


def in_words(items: Sequence[TableRun], root: Path) -> str:
    """The same as one sentence, for the runs of a table that starts from the profile `paper`."""
    paper = load_profile(root, "paper")
    values = defaultdict(list)
    for what, ours, _ in dict.fromkeys(found for item in items for found in _differences(item, paper)):
        values[what].append(ours)
    said = "; ".join(what if own == ["yes"] else f"{what} ({' or '.join(own)})" for what, own in values.items())
    return (
        f"It differs from the profile 'paper' in these: {said}"
        if said
        else "It has the settings of the profile 'paper'"
    )


def _differences(item: TableRun, paper: Profile) -> Iterator[tuple[str, str, str]]:
    """Each setting in which a run differs from that profile: what it is, our value, and the profile's."""
    run, corpus = item.run, CORPORA[item.corpus].like
    theirs = paper.run("params/paper.yml", run.paper, corpus=corpus).settings.model_dump(mode="json")
    theirs["keep_leak"] = run.settings.pool == "other"  # as in the paper, which no profile follows in this
    for key, value in described(run.settings).items():
        if key not in VARIED and value != theirs[key]:
            yield WORDS.get(key, key), _said(key, value), _said(key, theirs[key])


def _said(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict | list):
        return "our own"
    return VALUES.get((key, value), str(value))
