"""A model's folder: `model.json`, the encoder with its tokenizer, and the weights of the head and of the tagger."""

import json
import shutil
import tempfile
from pathlib import Path

import pooch
from safetensors.torch import load_file, save_file
from torch import nn

from etre_core.encoders import quietly
from etre_core.errors import InputError
from etre_core.files import digest, read_text
from etre_core.models import RelationModel
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.tagger import Tagger
from etre_core.settings import validated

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
    folder.resolve().parent.mkdir(parents=True, exist_ok=True)


def save_model(predictor: Predictor, folder: str | Path) -> None:
    """An earlier model in that folder is replaced only once the new one is whole."""
    check_destination(Path(folder))
    folder, model = Path(folder).resolve(), predictor.model
    scratch = Path(tempfile.mkdtemp(".partial", f".{folder.name}.", folder.parent))
    new, old = scratch / "new", scratch / "old"
    try:
        with quietly():
            model.encoder.save_pretrained(new / ENCODER)
            model.tokenizer.save_pretrained(new / ENCODER)
        heads = _heads(model, predictor.tagger).state_dict()
        save_file({name: weight.cpu().clone() for name, weight in heads.items()}, new / HEADS)
        paths = [path for path in new.rglob("*") if path.is_file()]
        files = {path.relative_to(new).as_posix(): pooch.file_hash(str(path)) for path in paths}
        card = {"format": FORMAT, **predictor.card, "files": files}
        (new / CARD).write_text(json.dumps(card | {"checksum": digest(card)}, indent=1) + "\n")
        for name in files:  # safetensors writes files that only their owner can read
            shutil.copymode(new / CARD, new / name)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(scratch)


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
    model = RelationModel(validated(card["settings"] | here, str(folder)), card["labels"]).eval()
    tagger = Tagger(model.encoder.config.hidden_size).eval()
    _heads(model, tagger).load_state_dict(load_file(folder / HEADS))
    return Predictor(model, tagger, {key: value for key, value in card.items() if key not in ("format", "files")})


def _heads(model: RelationModel, tagger: Tagger) -> nn.Module:
    return nn.ModuleDict({"relations": model.head, "events": tagger})
