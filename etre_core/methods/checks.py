"""Find the mistakes in a method's settings before it trains, not hours in. Each check takes an untrained model."""

import torch

from etre_core.errors import InputError
from etre_core.methods.cert import load_translator
from etre_core.methods.encoder_k import augmented_rows
from etre_core.methods.tempacl import contrasted_layers
from etre_core.methods.uast import mc_dropout
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.training import Task


@torch.no_grad()
def check_layers(model: RelationModel, task: Task, reader: str) -> None:
    """For a reader of more than the last layer. Funnel's middle layers, for one, are pooled."""
    layers = model.eval().states(model.batch(model.rows(task.train[:1])))
    if [states.shape for states in layers] != [layers[-1].shape] * (1 + model.depth):
        raise InputError(f"encoder: its layers do not each give one state for each token, which {reader} needs")


def has_dropout(model: RelationModel, task: Task, _settings: Settings) -> None:
    mc_dropout(model, task.dev[:1], 2, seed=0)


def knows_pool_labels(_model: RelationModel, _task: Task, settings: Settings) -> None:
    if settings.pool != "same":
        raise InputError("pool: gold-pool needs the same corpus's, since another's labels mean something else")


def trains_encoder(settings: Settings, method: str) -> None:
    if settings.frozen_encoder:
        raise InputError(
            f"frozen_encoder: {method} needs encoder layers that train, since its contrastive loss does nothing to "
            "frozen ones; set it to false, or take another profile, such as cpu"
        )


def can_make_keys(model: RelationModel, task: Task, settings: Settings) -> None:
    trains_encoder(settings, "TempACL")
    check_layers(model, task, "TempACL")
    augmented_rows(model, task, settings)


def can_contrast(model: RelationModel, _task: Task, settings: Settings) -> None:
    trains_encoder(settings, "TempACL")
    contrasted_layers(settings.layers, model.depth, settings.frozen_layers)


def can_pretrain(model: RelationModel, _task: Task, settings: Settings) -> None:
    trains_encoder(settings, "CERT")
    if settings.frozen_layers >= model.depth:
        raise InputError("frozen_layers: CERT trains the encoder, so one layer at least must be free")
    for name in dict.fromkeys(name for route in settings.back_translation for name in route):
        load_translator(name, settings.trust_code)
