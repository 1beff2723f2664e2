"""Every method, with all that `etre run` and `etre train` must know of it. A new method is its file and a line here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from etre_core.data import Corpus, Pair
from etre_core.data.questions import extra_documents, identity
from etre_core.data.shares import copies_in_folds
from etre_core.encoders.cards import model_folder, read_card
from etre_core.errors import InputError
from etre_core.methods import checks, diagnostics
from etre_core.methods.baseline import baseline
from etre_core.methods.cert import cert
from etre_core.methods.encoder_k import compute_keys, encoder_k
from etre_core.methods.han import han
from etre_core.methods.joint import joint
from etre_core.methods.mean_teacher import mean_teacher
from etre_core.methods.own import own
from etre_core.methods.tempacl import tempacl
from etre_core.methods.uast import control, gold_pool, self_training, uast
from etre_core.models import RelationModel
from etre_core.settings import Settings
from etre_core.training import Task, Trained


@dataclass(frozen=True)
class Method:
    function: Callable[..., Trained]  # ([teacher or keys,] task, [pool,] settings)
    version: int = 1  # raise it when the behaviour changes. Old records stay readable, but no table uses them.
    paper: str | None = "tempacl"  # whose settings a profile gives it; None for the paper whose head it has
    parent: Callable[[Settings], Settings] | None = None  # the run that it starts from
    pool: bool = False  # it takes unlabelled pairs
    pool_unread: bool = False  # only their number matters
    pool_labels: bool = False  # it is told their hidden labels
    extra: bool = False  # it learns from other corpora too
    passes: bool = False  # it takes its teacher's MC passes over the pool, which students share
    takes: tuple[str, ...] = ()  # the arguments of `experiment.run` that put a user's code into it
    keys: Callable[[RelationModel, Task, Settings], Tensor] | None = None  # what it hands on in place of its model
    is_parent: bool = False  # so its weights or keys are kept
    contrastive: bool = False  # it needs layers that are not frozen
    consistent: bool = False  # it decodes with the integer program
    check: Callable[[RelationModel, Task, Settings], object] = lambda *_: None  # on an untrained model
    report: Callable[[RelationModel, Corpus, Settings], dict[str, Any]] = lambda *_: {}  # for the record's details
    note: Callable[[Settings], str] = lambda _: ""  # for a table that shows it

    def train(self, parent: object, task: Task, pool: Sequence[Pair], settings: Settings, **extras: Any) -> Trained:
        """Call the function, with the parent and the pool only if it takes them."""
        arguments = (task, pool, settings) if self.pool else (task, settings)
        return self.function(parent, *arguments, **extras) if self.parent else self.function(*arguments, **extras)


def teacher_of(settings: Settings) -> Settings:
    return settings.replace(method="baseline")


def encoder_k_of(settings: Settings) -> Settings:
    seed = settings.seed if settings.key_seed is None else settings.key_seed
    return settings.replace(method="encoder-k", seed=seed, key_seed=None)


def _control_note(_settings: Settings) -> str:
    return "Control is ours: the teacher trained on for as many steps as UAST, without pseudo-labels"


def _cert_note(settings: Settings) -> str:
    return "" if settings.back_translation else "CERT's views swap and delete words, where the original back-translates"


STUDENT: dict[str, Any] = {"paper": "uast", "parent": teacher_of}
METHODS = {
    "baseline": Method(baseline, paper=None, is_parent=True, report=diagnostics.base_geometry),
    "uast": Method(uast, **STUDENT, pool=True, passes=True, takes=("select", "weigh"), check=checks.has_dropout),
    "self-training": Method(self_training, **STUDENT, pool=True),
    "control": Method(control, **STUDENT, pool=True, pool_unread=True, note=_control_note),
    "gold-pool": Method(gold_pool, **STUDENT, pool=True, pool_labels=True, check=checks.knows_pool_labels),
    "mean-teacher": Method(mean_teacher, **STUDENT, pool=True),
    "han": Method(han, **STUDENT, consistent=True, report=diagnostics.all_triangles),
    "encoder-k": Method(encoder_k, keys=compute_keys, is_parent=True, check=checks.can_make_keys),
    "tempacl": Method(
        tempacl, parent=encoder_k_of, contrastive=True, check=checks.can_contrast, report=diagnostics.query_geometry
    ),
    "cert": Method(cert, contrastive=True, check=checks.can_pretrain, note=_cert_note),
    "joint": Method(joint, extra=True, check=lambda _, __, settings: extra_documents(settings)),
    "own": Method(own, paper=None, takes=("fit", "model", "head", "loss")),
}
OWN = "own"  # the method of a run that is all its user's code


def method_named(name: str, place: str = "") -> Method:
    if not isinstance(name, str) or name not in METHODS:
        prefix = f"{place}: " if place else ""
        raise InputError(f"{prefix}method: unknown method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name]


def other_inputs(settings: Settings) -> dict[str, Any]:
    """For a name: what stands for the other corpora that a run reads, the model that it starts from, and its fold."""
    inputs: dict[str, Any] = {}
    if method_named(settings.method).extra:
        inputs["extra"] = [identity(name, settings) for name in settings.extra]
    if settings.start:
        inputs["start"] = read_card(model_folder(settings.start))["files"]
    if copies := copies_in_folds(settings):
        inputs["copies"] = copies
    return inputs


def named_by_user(name: str) -> bool:
    """Whether a run of this method is nothing without its user's code, and so goes by the name that they gave it."""
    return name == OWN
