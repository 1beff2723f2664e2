"""Every run that the profile `paper` trains for a paper has each value that this paper states."""

import pytest

from etre_core.experiments import Experiment

# Cao et al., Sections 2.1, 2.4 and 3.2. Rounds go on until they stop helping, which we judge on dev.
UAST = {"head": "bilstm", "lr": 2e-5, "head_lr": 2e-5, "student_rate": 1, "warmup": 0, "weight_decay": 0}
# Sun and Li, Section 6.2.
TEMPACL = {"head": "mean", "hidden": 36, "lr": 5e-6, "head_lr": 5e-4, "batch_size": 24, "tau": 0.1}
ENCODER_K = {"key_lr": 5e-6, "key_batch_size": 24, "key_dropout": 0.5}
STATED = {
    ("uast", "tbdense"): UAST | {"hidden": 60},
    ("uast", "matres"): UAST | {"hidden": 40, "matres_split": "timebank"},
    ("tempacl", "tbdense"): TEMPACL | ENCODER_K | {"key_epochs": 10, "queue": 3840},
    ("tempacl", "matres"): TEMPACL | ENCODER_K | {"key_epochs": 20, "queue": 9600, "matres_split": "tempacl"},
}
NO_SHORTCUT = {
    "encoder": "FacebookAI/roberta-base",
    "contexts": "pair",
    "choose_on_dev": True,
    **dict.fromkeys(("max_layers", "adapters", "folds", "key_seed", "key_steps", "key_stop", "key_tolerance")),
    **dict.fromkeys(("frozen_layers", "frozen_words", "frozen_encoder", "reuse_frozen", "lean", "like_batches"), False),
}
OUR_OWN = ("01", "08", "09", "10", "12")  # notebooks that reproduce no paper


@pytest.mark.slow
def test_every_run_has_its_papers_values(project):
    tables = Experiment(profile="paper").tables
    notebooks = [own for name, own in tables.declared.notebooks.items() if not name.startswith(OUR_OWN)]
    runs = [run for block in tables.planned([name for own in notebooks for name in own.TABLES]) for run in block.runs]
    assert {(run.paper, run.settings.corpus) for run in runs} == STATED.keys()
    assert {"uast_stated", "uast_documents", "tempacl_stated"} < {run.owner for run in runs}
    for run in runs:
        wanted = STATED[run.paper, run.settings.corpus] | NO_SHORTCUT
        assert run.settings.model_dump(include=set(wanted)) == wanted
        assert run.settings.method != "uast" or run.settings.rounds > 1
        assert 0.001 <= run.settings.beta <= 0.01 and 0.7 <= run.settings.alpha <= 1.4
