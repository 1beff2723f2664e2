"""A subclass takes its base class's shortcuts, but no shortcut passes over a method that it overrides."""

import copy

import pytest
import torch

from etre_core.inference import predict, representations
from etre_core.models import MeanHead, RelationModel, pair_states

REUSE = {"frozen_layers": 1, "reuse_frozen": True}
WAYS = [way | {"lean": lean} for way in ({}, REUSE, {"frozen_encoder": True}) for lean in (False, True)]


@pytest.fixture(params=WAYS, ids=str)
def way(request, settings, encoder_without_dropout):
    return settings.replace(encoder=encoder_without_dropout, dropout=0, **request.param)


def with_first_token(states):
    """Mixes in a token that is no event's."""
    return states + states[:, :1]


class OwnStates(RelationModel):
    def states(self, batch):
        return [with_first_token(layer) for layer in super().states(batch)]


class OwnLastStates(RelationModel):
    def last_states(self, batch, *, events_only=False):
        return with_first_token(super().last_states(batch))


class OwnRead(MeanHead):
    def read(self, states, batch):
        return pair_states(with_first_token(states), batch)


class OwnForward(MeanHead):
    def forward(self, states, batch):
        return super().forward(with_first_token(states), batch)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("own", [OwnStates, OwnLastStates, OwnRead, OwnForward])
def test_an_overridden_method_is_called_and_sees_every_token(task, way, own, training):
    plain = RelationModel(way, task.labels)
    batch = plain.batch(plain.rows(task.train)[:5])
    expected = plain.head(with_first_token(plain.states(batch)[-1]), batch)
    if issubclass(own, RelationModel):
        model = own(way, task.labels)
    else:
        (model := plain).head.__class__ = own
    torch.testing.assert_close(model.train(training)(batch), expected)


def test_representations_come_from_a_subclasss_own_states(task, way):
    model = OwnStates(way, task.labels)
    every = representations(model, rows := model.rows(task.dev), [0, 1, 2, 3])
    for layers in ([3], [1, 3]):
        assert torch.equal(representations(model, rows, layers), every[:, layers])


def test_a_subclass_that_overrides_none_of_them_does_the_same_work_as_its_base(task, way):
    class Model(RelationModel):
        pass

    class Head(MeanHead):
        def combine(self, events):
            return events

    def shapes_read(model):
        shapes = []
        for part in (model.encoder.encoder.layer[-1].intermediate, model.head):
            part.register_forward_pre_hook(lambda _, arguments: shapes.append(arguments[0].shape))
        predict(model, task.dev)
        return shapes

    predict(base := RelationModel(way, task.labels), task.dev)  # which fills the cache of a frozen encoder
    (subclass := Model(way, task.labels)).head.__class__ = Head
    assert shapes_read(subclass) == shapes_read(base)


def test_a_copy_runs_its_own_encoder_and_so_does_a_model_that_is_given_another(task, way):
    model = RelationModel(way, task.labels)
    before, changed = predict(model, task.dev), copy.deepcopy(model)
    changed.encoder.encoder.layer[-1].output.dense.weight.detach().mul_(2)
    after = predict(changed, task.dev)
    assert not torch.allclose(after, before) and torch.equal(predict(model, task.dev), before)
    model.encoder = changed.encoder
    assert torch.equal(predict(model, task.dev), after)


def test_own_states_may_use_weights_that_the_subclass_adds(task, way):
    class Mixing(RelationModel):
        def __init__(self, settings, labels):
            super().__init__(settings, labels)
            self.scale = torch.nn.Parameter(torch.tensor(1.0))

        def states(self, batch):
            return [self.scale * layer for layer in super().states(batch)]

    expected = predict(RelationModel(way, task.labels), task.dev)
    torch.testing.assert_close(predict(Mixing(way, task.labels), task.dev), expected)


def test_a_model_that_is_given_another_encoder_forgets_the_states_of_its_frozen_layers(task, way):
    model, changed = RelationModel(way, task.labels), RelationModel(way, task.labels)
    changed.encoder.encoder.layer[0].output.dense.weight.detach().mul_(2)
    predict(model, task.dev)
    model.encoder = changed.encoder
    assert torch.equal(predict(model, task.dev), predict(changed, task.dev))
