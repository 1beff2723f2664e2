"""A head, a loss or an input format of one's own: trained, resumed, and saved for `etre predict`."""

import json
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from conftest import same_weights
from torch import nn

from etre_core.data.contexts import context
from etre_core.errors import InputError
from etre_core.experiments import Experiment, execution
from etre_core.inference import predict
from etre_core.methods.baseline import baseline
from etre_core.models import RelationModel, pair_states
from etre_core.prediction import load_model, tagger
from etre_core.training import snapshot

pytestmark = pytest.mark.slow

MARKER = "<pair>"
SMALL = {"labelled": 0.1, "batch_size": 16}
NAMED = SMALL | {"name": "mine", "version": 1}
STORY = "Cleo sailed after Dev shouted."


class Prefixed(RelationModel):
    def __init__(self, settings, labels):
        super().__init__(settings, labels)
        self.add_tokens([MARKER])

    def rows(self, pairs, suffixes=None):
        def moved(span):
            return span[0] + len(MARKER), span[1] + len(MARKER)

        return self.rows_from([(MARKER + text, moved(a), moved(b)) for text, a, b in map(context, pairs)])


class Resized(Prefixed):
    """As the transformers manual adds tokens."""

    def add_tokens(self, tokens):
        self.tokenizer.add_tokens(tokens)
        self.encoder.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)


class LinearHead(nn.Module):
    def __init__(self, width, hidden, classes, dropout):
        super().__init__()
        self.linear = nn.Linear(2 * width, classes)

    def forward(self, states, batch):
        return self.linear(pair_states(states, batch))


def scaled(logits, targets, factor=1):
    return factor * F.cross_entropy(logits, targets, reduction="none")


@pytest.fixture
def experiment(project, monkeypatch):
    monkeypatch.setattr(tagger, "STEPS", 100)
    execution.latest.clear()
    return Experiment(profile="tiny")


@pytest.mark.parametrize("kind", [Prefixed, Resized])
@pytest.mark.parametrize("frozen", [{"frozen_words": True}, {"frozen_layers": 1, "reuse_frozen": True}])
def test_a_new_token_learns_while_the_frozen_words_stay(task, settings, kind, frozen):
    settings = settings.replace(weight_decay=0.1, **frozen)
    words = (model := kind(settings, task.labels)).encoder.get_input_embeddings().weight
    before = words.detach().clone()
    baseline(task, settings, model)
    assert (words != before).any(dim=1).nonzero().tolist() == [[model.tokenizer.convert_tokens_to_ids(MARKER)]]


def test_an_input_format_points_at_its_events(task, settings):
    model, pair = Prefixed(settings, task.labels), task.train[0]
    [row] = model.rows([pair])
    assert model.tokenizer.convert_ids_to_tokens(row.tokens[1]) == MARKER
    events = [model.tokenizer.encode(words, add_special_tokens=False) for words in pair.mentions]
    assert [list(row.tokens[start:end]) for start, end in row.spans[0]] == events


def test_a_long_text_keeps_both_events_and_an_event_outside_its_text_is_refused(task, settings):
    model = RelationModel(settings, task.labels)
    [row] = model.rows_from([("b " + "a " * 600 + "c", (0, 1), (1202, 1203))])
    assert [model.tokenizer.decode(row.tokens[start:end]) for start, end in row.spans[0]] == ["b", "c"]
    assert len(row.tokens) <= 512
    with pytest.raises(InputError, match="text 0 has 10 characters"):
        model.rows_from([("It rained.", (3, 9), (8, 44))])


def test_cross_entropy_as_a_loss_of_ones_own_is_the_baseline_and_takes_options(experiment):
    plain, own = experiment.run(**SMALL), experiment.run(loss=scaled, **NAMED)
    doubled = experiment.run(loss=scaled, options={"factor": 2}, **NAMED)
    assert own.curve["loss"][0] == pytest.approx(plain.curve["loss"][0], rel=1e-4)
    assert doubled.curve["loss"][0] == pytest.approx(2 * plain.curve["loss"][0], rel=0.01)


@pytest.mark.parametrize("way", ["parts", "fit"])
def test_an_interrupted_run_carries_on_to_the_same_weights(experiment, monkeypatch, capsys, way):
    def fit(task, settings):
        return baseline(task, settings, Prefixed(settings, task.labels))

    code = {"fit": fit} if way == "fit" else {"model": Prefixed, "head": LinearHead, "loss": scaled}
    own = code | NAMED | {"epochs": 3, "checkpoint_seconds": 0, "frozen_words": True}
    undisturbed = snapshot(experiment.run(**own).model())
    scores, working = [], execution.Task.dev_f1

    def interrupted(task, model):
        scores.append(working(task, model))
        if len(scores) == 3:
            raise KeyboardInterrupt
        return scores[-1]

    monkeypatch.setattr(execution.Task, "dev_f1", interrupted)
    with pytest.raises(KeyboardInterrupt):
        experiment.run(**own | {"version": 2})
    assert same_weights(undisturbed, snapshot(experiment.run(**own | {"version": 2}).model()))
    assert len(scores) == 4 and "carrying on after epoch 2" in capsys.readouterr().out


def test_changed_code_under_the_same_version_is_pointed_out(experiment, capsys):
    def loss(logits, targets):
        return F.cross_entropy(logits, targets)

    first = experiment.run(loss=loss, **NAMED)
    experiment.run(loss=loss, **NAMED)
    assert "has changed" not in capsys.readouterr().out

    def loss(logits, targets):
        return 2 * F.cross_entropy(logits, targets)

    assert experiment.run(loss=loss, **NAMED).name == first.name
    assert "The code of 'mine' has changed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"loss": "focal"}, "loss: should be a function or a class"),
        ({"loss": scaled, "method": "uast"}, "belong to the method own, not to uast"),
        ({"loss": scaled, "fit": baseline}, "fit is a whole method"),
        ({"head": LinearHead, "options": {"a": 1}}, "options and the fit or loss"),
        ({"head": LinearHead, "name": "mine"}, "name and version go together"),
        ({"loss": lambda logits, targets: logits}, "a value for each pair, or their mean"),
        ({"fit": lambda task, settings: None}, "must return a Trained"),
    ],
)
def test_mistaken_code_is_refused(experiment, arguments, cause):
    with pytest.raises(InputError, match=cause):
        experiment.run(**SMALL | arguments)


def test_a_saved_model_with_its_own_classes_predicts_in_another_process(experiment, project, refused, task):
    result = experiment.run(model=Prefixed, head=LinearHead, **NAMED)
    kept = result.save("models/mine")
    (project / "story.txt").write_text(STORY)
    assert "--trust-code" in refused("predict", "models/mine", "story.txt")
    assert json.loads((project / "models/mine/model.json").read_text())["classes"]["head"] == "LinearHead"
    assert torch.equal(
        predict(load_model("models/mine", trust_code=True).model, task.dev), predict(result.model(), task.dev)
    )
    command = [sys.executable, "-c", "from etre_core.cli import main; raise SystemExit(main())", "predict"]
    done = subprocess.run([*command, "models/mine", "story.txt", "--trust-code"], capture_output=True, text=True)
    expected = [relation.label for relation in kept.predict([STORY])[0].relations]
    assert expected and [relation["label"] for relation in json.loads(done.stdout)["relations"]] == expected
    with (project / "models/mine/code.py").open("a") as file:
        file.write("raise SystemExit")
    assert "code.py: missing or damaged" in refused("predict", "models/mine", "story.txt", "--trust-code")


def test_a_model_of_the_librarys_classes_is_saved_without_code(experiment, project):
    result = experiment.run(loss=scaled, **NAMED)
    result.save("models/mine")
    assert not (project / "models/mine/code.py").exists()
    assert load_model("models/mine").card["scores"]["dev"]["f1"] == pytest.approx(result.f1("dev"))


def test_a_model_that_its_classes_cannot_rebuild_is_not_saved(experiment, project):
    def fit(task, settings):
        trained = baseline(task, settings)
        trained.model.head.register_forward_hook(lambda _head, _inputs, logits: -logits)
        return trained

    with pytest.raises(InputError, match="the copy gives other answers"):
        experiment.run(fit=fit, **NAMED).save("models/mine")
    assert list((project / "models").iterdir()) == []


def test_saving_leaves_a_users_own_code_file_alone(experiment, project):
    (result := experiment.run(**SMALL)).save("model")
    (project / "model/code.py").write_text("mine")
    with pytest.raises(InputError, match=r"code\.py: it exists"):
        result.save("model")


def test_a_models_path_may_start_at_the_project_or_at_home(experiment, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    experiment.run(**SMALL).save("~/models/mine")
    monkeypatch.chdir(project / "notebooks")
    assert load_model("models/mine").card == load_model("~/models/mine").card
