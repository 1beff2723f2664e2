"""A model's folder: `model.json`, the encoder with its tokenizer, and the weights of the head and of the tagger.

With adapters or a frozen encoder, the folder names its base encoder and holds only what was learnt. With a user's own
classes, it holds their source too. Formats 1 and 2 (with classes) have a tagger that reads the text apart.
"""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import Any

import pooch
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from etre_core.data import Document, Event, Pair
from etre_core.encoders.adapters import merge_adapters
from etre_core.encoders.cards import (
    ADAPTERS,
    CARD,
    CODE,
    ENCODER,
    FORMAT,
    HEADS,
    README,
    encoder_of,
    is_on_hub,
    model_folder,
    read_card,
    saved_files,
)
from etre_core.encoders.lean import has_int8, use_int8
from etre_core.encoders.loading import encoder_checksum, quietly, refusing
from etre_core.errors import InputError
from etre_core.inference import predict
from etre_core.methods.last_layers import add_questions
from etre_core.methods.own import build
from etre_core.methods.registry import named_by_user
from etre_core.models import HEADS as HEAD_CLASSES
from etre_core.models import RelationModel
from etre_core.prediction.code import saved_classes, source_of
from etre_core.prediction.predictor import Predictor
from etre_core.prediction.readme import readme_of
from etre_core.prediction.tagger import Tagger
from etre_core.settings import validated
from etre_core.support.checkpoints import learnt, load_learnt
from etre_core.support.files import digest, encoder_identity, with_home
from etre_core.support.overwriting import check_replaceable, everything_in

PRECISIONS = ("auto", "fp32", "bf16", "int8")
# The keys of a card that describe its folder. They are written anew each time that a model is saved.
FOLDER_KEYS = ("format", "files", "readme", "classes", "base", "base_checksum", "tagger_layer", "questions")
PROBE = "The ferry sailed after the storm passed. Mina slept."


def check_destination(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """Saving replaces the whole folder, so it may hold nothing but an earlier model, as that was saved."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is a file, and a model needs a folder")
    there = [path for path in everything_in(folder) if path.name != ".DS_Store"]  # macOS's note of a window's layout
    check_replaceable(there, is_own=saved_files(folder).__contains__, inputs=inputs)
    if folder.resolve().is_mount():
        raise InputError(f"{folder}: a mount point cannot be replaced; choose a folder inside it")
    try:
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        with _scratch_beside(folder) as scratch:
            Path(scratch, CARD).write_text("{}")
    except OSError as error:
        raise InputError(f"{folder}: a model cannot be saved there: {error.strerror}") from None


def check_room(folder: Path, model: RelationModel) -> None:
    weights = learnt(model) if _needs_base(model) else model.state_dict()
    needed = sum(weight.nbytes for weight in weights.values())
    free = shutil.disk_usage(folder.resolve().parent).free
    if free < needed:
        raise InputError(f"{folder}: the model needs {needed:,} bytes, and the disk has {free:,} free")


def _scratch_beside(folder: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(".partial", f".{folder.resolve().name}.", folder.resolve().parent)


def save_model(predictor: Predictor, folder: str | Path) -> None:
    """Save the model as a folder. An earlier model there is replaced only once the new one is whole."""
    folder = with_home(folder)
    check_destination(folder)
    target = folder.resolve()
    with _scratch_beside(target) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        try:
            _write(predictor, new)
        except Exception as error:  # on a full disk, safetensors and tokenizers each raise an error of their own
            raise OSError(f"{folder}: the model could not be saved: {' '.join(str(error).split())}") from error
        if _own_classes(predictor.model) or named_by_user(predictor.card["settings"]["method"]):
            with refusing(f"{folder}: the model was not saved, as it cannot be built from its classes"):
                _check_copy(predictor.model, new)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def _write(predictor: Predictor, folder: Path) -> None:
    model = predictor.model
    card = {"format": FORMAT, **predictor.card, "tagger_layer": predictor.tagger.layer}
    folder.mkdir()
    if _needs_base(model):
        own = {name: weight.cpu() for name, weight in learnt(model).items() if name.startswith("encoder.")}
        save_file(own, folder / ADAPTERS)
        card |= _base(model)
    else:
        with quietly():
            model.encoder.save_pretrained(folder / ENCODER)
            model.tokenizer.save_pretrained(folder / ENCODER)
    if model.questions:
        card["questions"] = model.questions
    if classes := _own_classes(model):
        (folder / CODE).write_text(source_of(classes.values()), encoding="utf-8")
        card["classes"] = {part: kind.__name__ for part, kind in classes.items()}
    heads = _heads(model, predictor.tagger).state_dict()
    save_file({name: weight.cpu().clone() for name, weight in heads.items()}, folder / HEADS)

    paths = everything_in(folder)
    card["files"] = {path.relative_to(folder).as_posix(): pooch.file_hash(str(path)) for path in paths}
    (folder / README).write_text(readme_of(card), encoding="utf-8")
    card["readme"] = pooch.file_hash(str(folder / README))  # so that saving here again does not lose an edited one
    card["checksum"] = digest(card)
    (folder / CARD).write_text(json.dumps(card, indent=1) + "\n")
    for path in paths:  # safetensors writes files that only their owner can read
        shutil.copymode(folder / CARD, path)


def _needs_base(model: RelationModel) -> bool:
    """Whether the model is saved without its encoder's pre-trained weights."""
    return bool(model.settings.adapters or model.settings.frozen_encoder)


def _base(model: RelationModel) -> dict[str, Any]:
    """What the card says of the base encoder, with the checksums by which a copy of it can be recognised."""
    name = model.settings.encoder
    if Path(name).is_dir():
        return {"base": {"encoder": str(Path(name).resolve()), "revision": None, "files": encoder_identity(name)}}
    checksum = encoder_checksum(model.settings.replace(revision=model.revision))
    return {"base": {"encoder": name, "revision": model.revision}, "base_checksum": checksum}


def _own_classes(model: RelationModel) -> dict[str, type]:
    classes = {"model": type(model), "head": type(model.head)}
    return {part: kind for part, kind in classes.items() if kind not in (RelationModel, *HEAD_CLASSES.values())}


def _check_copy(model: RelationModel, folder: Path) -> None:
    """A user's code may have changed the model in ways that no file holds, so try that the copy gives its answers."""
    events = tuple(Event(id=w[0], start=w.start(), end=w.end()) for w in re.finditer("sailed|passed|slept", PROBE))
    document = Document(id="probe", text=PROBE, events=events)
    pairs = [Pair(document, *both) for both in combinations(events, 2)]
    copy = load_model(folder, device=str(model.device), trust_code=True).model
    copy.precision = model.precision
    if not torch.allclose(predict(copy, pairs), predict(model, pairs), atol=1e-4):
        raise ValueError("the copy gives other answers; put every change into a subclass of RelationModel")


def load_model(
    folder: str | Path,
    *,
    device: str = "auto",
    precision: str | None = None,
    encoder: str | Path | None = None,
    trust_code: bool = False,
    revision: str | None = None,
) -> Predictor:
    """Open a saved model's folder, the model `news`, or `owner/name` on the Hugging Face hub, at its `revision`.

    `precision` is auto, fp32, bf16 or int8; by default the one that the model was trained in, if that is fast here.
    A model with adapters or a frozen encoder fetches its base encoder, and any other needs no network. `encoder` is a
    folder that holds the base encoder. A model or an encoder that runs code of its own needs `trust_code`.
    """
    if precision not in (None, *PRECISIONS):
        raise InputError(f"precision: should be {', '.join(PRECISIONS[:-1])} or {PRECISIONS[-1]}, got {precision!r}")
    if revision and not is_on_hub(folder):
        raise InputError(f"revision: it is for a model on the Hugging Face hub, and {folder} names a folder")
    folder = model_folder(f"{folder}@{revision}" if revision else folder)
    card = read_card(folder)
    # A model that was trained in bf16 gets "auto", since bf16 is too slow where it is emulated.
    precision = precision or ("fp32" if card["hardware"]["precision"] == "fp32" else "auto")
    values = {"share_long": True} | card["settings"]  # an older card lacks that one
    values.update(device=device, precision=precision, reuse_frozen=False, start=None, trust_code=trust_code)
    values |= encoder_of(card, folder, encoder, trust_code)
    if precision == "int8":
        if not has_int8() or device not in ("auto", "cpu"):
            raise InputError("precision: int8 runs on an Intel or AMD processor with AVX2, and on no other device")
        values.update(device="cpu", precision="fp32", lean=True)
    settings = validated(values, str(folder))
    classes, code = {}, folder / CODE
    if "classes" in card:
        if not trust_code:
            raise InputError(f"{code}: the model runs this code. If you trust it, add --trust-code, or trust_code=True")
        with refusing(f"{code}: it does not run"):
            classes = saved_classes(code, card["classes"])
    model = build(settings, card["labels"], **classes).eval()
    model.backbone.stop_caching()  # the states of a user's texts stay off the disk
    add_questions(model, card.get("questions", {}))
    if "base" in card:
        load_learnt(model, learnt(model) | load_file(folder / ADAPTERS))
        merge_adapters(model.encoder)
    if precision == "int8":
        use_int8(model.encoder)
    tagger = Tagger(model.encoder.config.hidden_size, card.get("tagger_layer")).eval()
    _heads(model, tagger).load_state_dict(load_file(folder / HEADS))
    return Predictor(model, tagger, {key: value for key, value in card.items() if key not in FOLDER_KEYS})


def _heads(model: RelationModel, tagger: Tagger) -> nn.Module:
    """All the weights but the encoder's, under the names that they have in their file."""
    heads = nn.ModuleDict({"relations": model.head, "events": tagger})
    # The last layers of other questions, and what a subclass has added.
    for name, part in (*model.named_children(), *model.named_parameters(recurse=False)):
        if name not in ("encoder", "head"):
            setattr(heads, f"own_{name}", part)
    for name, values in model.named_buffers(recurse=False):
        heads.register_buffer(f"own_{name}", values)
    return heads
