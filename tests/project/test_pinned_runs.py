"""Small fp32 runs repeat those of the release dd2e8bb, for each method and each way to compute the encoder's states."""

import json

import pytest
from conftest import ROOT

from etre_core.experiments import Experiment

PINNED = json.loads((ROOT / "tests/released_runs.json").read_text())


@pytest.mark.parametrize("pinned", PINNED, ids=lambda pinned: "-".join(map(str, pinned["changes"].values())))
def test_a_run_repeats_the_releases_losses(project, pinned):
    result = Experiment(profile="tiny").run(labelled=0.1, unlabelled=0.1, batch_size=32, epochs=2, **pinned["changes"])
    assert list(result.curve["loss"]) == pytest.approx(pinned["losses"], rel=1e-3)  # processors round differently
