"""Find a saved model, read its card (`model.json`), and start a new model from its weights."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor

from etre_core.encoders.hub import encoder_files, hub_file
from etre_core.encoders.loading import encoder_checksum, encoder_commit, refusing
from etre_core.errors import InputError
from etre_core.settings import Settings, validated
from etre_core.support.files import digest, encoder_identity, has_checksum, project_above, read_text, with_home

FORMAT = 4
CARD, HEADS, ENCODER, ADAPTERS, CODE = "model.json", "heads.safetensors", "encoder", "adapters.safetensors", "code.py"
README = "README.md"  # no part of the model, so that its author may edit it
NEWS = Path(__file__).parents[1] / "news"  # the model that ships
SHAPE = ("max_layers", "frozen_layers", "adapters", "frozen_encoder", "head", "hidden")  # which weights there are


def model_folder(name: str | Path) -> Path:
    """With `~` expanded. A path that is not there may start at the project's root, as a notebook's paths do.

    `news` is the model that ships, unless a folder of that name holds a model. A string `owner/name` or
    `owner/name@revision` is fetched from the Hugging Face hub.
    """
    folder, root = with_home(name), project_above(Path.cwd())
    if root and not folder.exists() and (root / folder / CARD).exists():
        return root / folder
    if folder == Path(NEWS.name) and not (folder / CARD).exists() and not (folder / HEADS).exists():
        return NEWS
    if is_on_hub(name):
        repository, _, revision = str(name).partition("@")
        return _fetched(repository, revision or None)
    return folder


def is_on_hub(name: str | Path) -> bool:
    """Whether it has the form of a name there. Where `owner` is a folder, it is a path, even if a mistyped one."""
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@.+)?", name)):
        return False
    owner, root = name.partition("/")[0], project_above(Path.cwd())
    return not Path(owner).exists() and not (root and (root / owner).exists())


def _fetched(name: str, revision: str | None) -> Path:
    """The model's folder in the Hugging Face cache, with the files that its card lists."""
    with refusing(f"{name}: no such folder, and no such model could be fetched from the Hugging Face hub"):
        folder = hub_file(name, CARD, revision).parent
    for file in _card_alone(folder)["files"]:
        with refusing(f"{name}: cannot fetch {file}"):
            hub_file(name, file, revision=folder.name)  # the commit
    return folder


def starting_from(model: str | Path) -> dict[str, Any]:
    """The settings with which training continues this saved model."""
    card = read_card(folder := model_folder(model))
    base = base_of(card, folder)
    return {"start": str(model), **_shape_of(card, folder), "encoder": base["encoder"], "revision": base["revision"]}


def _shape_of(card: dict[str, Any], folder: Path) -> dict[str, Any]:
    if "classes" in card:
        raise InputError(f"start: {folder} has classes of its author's own, so training cannot start from it")
    own = Settings.model_construct(**card["settings"])
    return {key: getattr(own, key) for key in (*SHAPE, "contexts", "sentences")}


def with_starting_encoder(settings: Settings) -> Settings:
    """With the very encoder that the model `start` was trained on, since its weights fit no other."""
    if not settings.start:
        return settings
    card = read_card(folder := model_folder(settings.start))
    base = settings.replace(**encoder_of(card, folder, settings.encoder, settings.trust_code))
    if base.revision and settings.revision and encoder_commit(settings) != encoder_commit(base):
        raise InputError(f"revision: it must be {base.revision!r}, as in {settings.start}, which training starts from")
    return base.replace(revision=base.revision or settings.revision)


def starting_weights(settings: Settings, labels: Sequence[str], fresh: dict[str, Tensor]) -> dict[str, Tensor]:
    """The untrained weights `fresh`, replaced by those of the model `start`. A label that it lacks stays untrained."""
    assert settings.start
    card = read_card(folder := model_folder(settings.start))
    for key, value in _shape_of(card, folder).items():
        if key in SHAPE and getattr(settings, key) != value:
            raise InputError(f"{key}: it must be {value!r}, as in {settings.start}, which training starts from")
    weights = {
        name.replace("relations.", "head.", 1): weight
        for name, weight in load_file(folder / HEADS).items()
        if name.startswith("relations.")
    }
    head_names = [name for name in fresh if name.startswith("head.")]
    for name in head_names[-2:]:  # the last layer's matrix and bias, which have a row for each label
        rows = fresh[name].cpu().clone()
        for label in set(labels) & set(card["labels"]):
            rows[labels.index(label)] = weights[name][card["labels"].index(label)]
        weights[name] = rows
    return fresh | weights | (load_file(folder / ADAPTERS) if "base" in card else {})


def read_card(folder: Path) -> dict[str, Any]:
    """A saved model's card, once every file that it lists has been checked."""
    card = _card_alone(folder)
    for name, checksum in card["files"].items():
        if not has_checksum(folder / name, checksum):
            raise InputError(f"{folder / name}: missing or damaged; copy the model again")
    return card


def _card_alone(folder: Path) -> dict[str, Any]:
    try:
        card = json.loads(read_text(folder / CARD))
        if (found := card["format"]) not in range(1, FORMAT + 1):
            raise InputError(f"{folder}: a model of format {found}, and this release reads 1 to {FORMAT}; upgrade etre")
        sound = card.pop("checksum") == digest(card)
    except (json.JSONDecodeError, KeyError, TypeError):
        sound = False
    if not sound:
        raise InputError(f"{folder / CARD}: damaged or edited; copy the model again")
    return card


def saved_files(folder: Path) -> set[Path]:
    """The files of the model in this folder that are still as they were saved. Empty if it holds no model."""
    try:
        card = _card_alone(folder)
    except InputError:
        return set()
    listed = card["files"] | ({README: card["readme"]} if "readme" in card else {})
    unchanged = [name for name, checksum in listed.items() if has_checksum(folder / name, checksum)]
    return {folder / name for name in (CARD, *unchanged)}


def files_loaded(model: str | Path, encoder: str | Path | None = None) -> list[Path]:
    """What loading this model reads: its own files, and those of its base encoder."""
    folder = model_folder(model)
    files = [folder / CARD]
    with suppress(InputError):  # loading will name the fault
        card = _card_alone(folder)
        files += [folder / name for name in card["files"]]
        base = base_of(card, folder)
        files += encoder_files(str(with_home(encoder or base["encoder"])), base["revision"])
    return files


def files_read(settings: Settings) -> list[Path]:
    """What building a model for training reads: its encoder, and the saved model that it starts from."""
    return encoder_files(settings.encoder, settings.revision) + (files_loaded(settings.start) if settings.start else [])


def base_of(card: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Where a model's encoder was when the model was saved."""
    if "base" not in card:
        return {"encoder": str(folder / ENCODER), "revision": None}
    # A card may lack the commit, and then the revision that its user asked for is the best that is known.
    return card["base"] | {"revision": card["base"]["revision"] or card["settings"].get("revision")}


def encoder_of(
    card: dict[str, Any], folder: Path, given: str | Path | None, trust_code: bool = False
) -> dict[str, Any]:
    """The settings `encoder` and `revision` with which to load a saved model. `given` is the user's own choice.

    Adapters on another encoder would give wrong answers and no error, so a folder is checked.
    """
    base = base_of(card, folder)
    if "files" not in base and given in (None, base["encoder"]):
        return base
    if "base" not in card:
        raise InputError(f"encoder: {folder} holds its own, so leave it out, or give {base['encoder']}")
    path = with_home(given or base["encoder"])
    if path.is_dir() and _holds_base(path, card, trust_code):
        return {"encoder": str(path), "revision": None}
    if "files" in base:
        raise InputError(
            f"{folder}: its base encoder {path} is missing or has changed; give the folder that it was trained on "
            "with --encoder, or encoder="
        )
    if base["revision"] is None:
        raise InputError(f"encoder: {folder} does not name its encoder's revision, so {path} cannot be checked")
    wanted = f"{base['encoder']} at the revision {base['revision']}"
    named = "" if "base_checksum" in card else ", in a folder named by that revision"
    raise InputError(f"encoder: {path} is not what {folder} was trained on, which is {wanted}{named}")


def _holds_base(path: Path, card: dict[str, Any], trust_code: bool) -> bool:
    if "files" in card["base"]:
        found = encoder_identity(str(path))
        return isinstance(found, dict) and card["base"]["files"].items() <= found.items()
    if "base_checksum" not in card:  # then only its name, as in the Hugging Face cache, tells what a folder holds
        return path.resolve().name == card["base"]["revision"]
    own = {"encoder": str(path), "max_layers": card["settings"]["max_layers"], "trust_code": trust_code}
    return encoder_checksum(validated(own, "encoder")) == card["base_checksum"]
