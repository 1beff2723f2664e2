"""A model's folder: `model.json`, the encoder with its tokenizer, and the weights of the head and of the tagger."""

import json
import shutil
import tempfile
from pathlib import Path

import pooch
from safetensors.torch import load_file, save_file
from torch import nn

from etre_core.errors import InputError
from etre_core.models import RelationModel
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.tagger import Tagger
from etre_core.settings import validated
from etre_core.support.encoders import quietly
from etre_core.support.files import digest, read_text

__all__ = ["load_model", "save_model"]

FORMAT = 1
CARD, HEADS, ENCODER = "model.json", "heads.safetensors", "encoder"


def check_destination(folder: Path) -> None:
    """Saving replaces the whole folder, so it may hold nothing but an earlier model."""
    names = {path.name for path in folder.iterdir()} - {".DS_Store"} if folder.exists() else set()
    if names and (CARD not in names or names - {CARD, HEADS, ENCODER}):
        other = min(names - {CARD, HEADS, ENCODER} or names)
        raise InputError(
            f"{folder}: it holds {other!r}, which saving a model there would delete; choose another folder"
        )
    if folder.resolve().is_mount():
        raise InputError(f"{folder}: a mount point cannot be replaced; choose a folder inside it")
    try:
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        with _scratch_beside(folder) as scratch:
            Path(scratch, CARD).write_text("{}")
    except OSError as error:
        raise InputError(f"{folder}: a model cannot be saved there: {error.strerror}") from None


def check_room(folder: Path, model: nn.Module) -> None:
    needed, free = sum(weight.nbytes for weight in model.parameters()), shutil.disk_usage(folder.resolve().parent).free
    if free < needed:
        raise InputError(f"{folder}: the model needs {needed:,} bytes, and the disk has {free:,} free")


def _scratch_beside(folder: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(".partial", f".{folder.resolve().name}.", folder.resolve().parent)


def save_model(predictor: Predictor, folder: str | Path) -> None:
    """An earlier model in that folder is replaced only once the new one is whole."""
    check_destination(Path(folder))
    target = Path(folder).resolve()
    with _scratch_beside(target) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        try:
            _write(predictor, new)
        except Exception as error:  # on a full disk, safetensors and tokenizers each raise an error of their own
            raise OSError(f"{folder}: the model could not be saved: {' '.join(str(error).split())}") from error
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def _write(predictor: Predictor, folder: Path) -> None:
    model = predictor.model
    with quietly():
        model.encoder.save_pretrained(folder / ENCODER)
        model.tokenizer.save_pretrained(folder / ENCODER)
    heads = _heads(model, predictor.tagger).state_dict()
    save_file({name: weight.cpu().clone() for name, weight in heads.items()}, folder / HEADS)
    paths = [path for path in folder.rglob("*") if path.is_file()]
    files = {path.relative_to(folder).as_posix(): pooch.file_hash(str(path)) for path in paths}
    card = {"format": FORMAT, **predictor.card, "files": files}
    (folder / CARD).write_text(json.dumps(card | {"checksum": digest(card)}, indent=1) + "\n")
    for name in files:  # safetensors writes files that only their owner can read
        shutil.copymode(folder / CARD, folder / name)


def load_model(folder: str | Path, *, device: str = "auto") -> Predictor:
    """Needs no network."""
    folder = Path(folder)
    try:
        card = json.loads(read_text(folder / CARD))
        if (found := card["format"]) != FORMAT:
            raise InputError(
                f"{folder}: a model of format {found}, and this release reads format {FORMAT}; upgrade etre"
            )
        sound = card.pop("checksum") == digest(card)
    except (json.JSONDecodeError, KeyError, TypeError):
        sound = False
    if not sound:
        raise InputError(f"{folder / CARD}: damaged or edited; copy the model again")
    for name, checksum in card["files"].items():
        if not (folder / name).is_file() or pooch.file_hash(str(folder / name)) != checksum:
            raise InputError(f"{folder / name}: missing or damaged; copy the model again")
    # The precision that its scores were measured in, except that bf16 is too slow where it is emulated.
    precision = "fp32" if card["hardware"]["precision"] == "fp32" else "auto"
    here = {"encoder": str(folder / ENCODER), "device": device, "precision": precision, "reuse_frozen": False}
    settings = validated({"share_long": True} | card["settings"] | here, str(folder))  # an older card lacks that one
    model = RelationModel(settings, card["labels"]).eval()
    tagger = Tagger(model.encoder.config.hidden_size).eval()
    _heads(model, tagger).load_state_dict(load_file(folder / HEADS))
    return Predictor(model, tagger, {key: value for key, value in card.items() if key not in ("format", "files")})


def _heads(model: RelationModel, tagger: Tagger) -> nn.Module:
    return nn.ModuleDict({"relations": model.head, "events": tagger})
