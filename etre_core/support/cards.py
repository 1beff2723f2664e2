"""Find a saved model, read its card (`model.json`), and start a new model from its weights."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pooch
from safetensors.torch import load_file
from torch import Tensor

from etre_core.errors import InputError
from etre_core.settings import Settings
from etre_core.support.files import digest, encoder_identity, project_above, read_text, with_home

__all__: list[str] = []

FORMAT = 4
CARD, HEADS, ENCODER, ADAPTERS, CODE = "model.json", "heads.safetensors", "encoder", "adapters.safetensors", "code.py"
NEWS = Path(__file__).parents[1] / "news"  # the model that ships
SHAPE = ("max_layers", "frozen_layers", "adapters", "frozen_encoder", "head", "hidden")  # which weights there are


def model_folder(name: str | Path) -> Path:
    """With `~` expanded. A path that is not there may start at the project's root, as a notebook's paths do.

    `news` is the model that ships, unless a folder of that name holds a model.
    """
    folder, root = with_home(name), project_above(Path.cwd())
    if root and not folder.exists() and (root / folder / CARD).exists():
        return root / folder
    return NEWS if folder == Path(NEWS.name) and not any((folder / f).exists() for f in (CARD, HEADS)) else folder


def starting_from(model: str | Path) -> dict[str, Any]:
    """The settings with which training continues this saved model."""
    card = read_card(folder := model_folder(model))
    if "classes" in card:
        raise InputError(f"start: {folder} has classes of its author's own, so training cannot start from it")
    own = Settings.model_construct(**card["settings"])
    shape = {key: getattr(own, key) for key in (*SHAPE, "contexts", "sentences")}
    return {"start": str(model), **shape, **encoder_of(card, folder, None)}


def starting_weights(settings: Settings, labels: Sequence[str], fresh: dict[str, Tensor]) -> dict[str, Tensor]:
    """`fresh` has an untrained model's weights. A label that the saved model lacks keeps its line of those."""
    assert settings.start
    for key, value in starting_from(settings.start).items():
        if key in (*SHAPE, "encoder") and getattr(settings, key) != value:
            raise InputError(f"{key}: it must be {value!r}, as in {settings.start}, which training starts from")
    card = read_card(folder := model_folder(settings.start))
    heads = {name.replace("relations.", "head.", 1): weight for name, weight in load_file(folder / HEADS).items()}
    weights = {name: weight for name, weight in heads.items() if name.startswith("head.")}
    known = [label for label in labels if label in card["labels"]]
    for name in [name for name in fresh if name.startswith("head.")][-2:]:  # the last layer's matrix and bias
        lines = fresh[name].cpu().clone()
        lines[list(map(labels.index, known))] = weights[name][list(map(card["labels"].index, known))]
        weights[name] = lines
    return fresh | weights | (load_file(folder / ADAPTERS) if "base" in card else {})


def read_card(folder: Path) -> dict[str, Any]:
    try:
        card = json.loads(read_text(folder / CARD))
        if (found := card["format"]) not in range(1, FORMAT + 1):
            raise InputError(f"{folder}: a model of format {found}, and this release reads 1 to {FORMAT}; upgrade etre")
        sound = card.pop("checksum") == digest(card)
    except (json.JSONDecodeError, KeyError, TypeError):
        sound = False
    if not sound:
        raise InputError(f"{folder / CARD}: damaged or edited; copy the model again")
    for name, checksum in card["files"].items():
        if not (folder / name).is_file() or pooch.file_hash(str(folder / name)) != checksum:
            raise InputError(f"{folder / name}: missing or damaged; copy the model again")
    return card


def encoder_of(card: dict[str, Any], folder: Path, moved: str | Path | None) -> dict[str, Any]:
    """As settings. Adapters on another encoder would give wrong answers and no error, so a folder is checked."""
    base = card.get("base", {"encoder": str(folder / ENCODER), "revision": None})
    if "files" not in base:
        if moved is not None:
            raise InputError(f"encoder: {folder} was not trained on an encoder's folder that it needs, so leave it out")
        return base
    path = with_home(base["encoder"] if moved is None else moved)
    found = encoder_identity(str(path))
    if not isinstance(found, dict) or not base["files"].items() <= found.items():
        raise InputError(
            f"{folder}: its base encoder {path} is missing or has changed; give the folder that it was trained on "
            "with --encoder, or encoder="
        )
    return {"encoder": str(path), "revision": None}
