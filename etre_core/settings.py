"""Everything that decides one run, in groups. A method is affected by some groups only (see `GROUPS`).

A run's name leaves out the settings that stand at their default. So a default never changes once it is released,
and a new setting defaults to the behaviour that came before it. The profiles in `params/` hold the tuned values.
"""

import os
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from etre_core.errors import InputError, did_you_mean, explain

__all__ = ["Settings"]


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):  # YAML reads "yes" and "on" so, and Python would count it as 1
        raise ValueError(f"should be a number, got {value}")
    return value


def _known_device(value: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value):
        raise ValueError(f"should be auto, cpu, cuda (an NVIDIA GPU), cuda:N or mps (an Apple GPU), got {value!r:.60}")
    return value


Whole = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_no_boolean)]
Count = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_no_boolean)]
Weight = Annotated[float, Field(ge=0), BeforeValidator(_no_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_no_boolean)]
Share = Annotated[float, Field(gt=0, le=1), BeforeValidator(_no_boolean)]
Rate = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_no_boolean)]

Strategy = Literal["last-one", "last-four", "skip", "every"]


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Hardware(Group):
    """How a run is carried out. No part of its name."""

    device: Annotated[str, AfterValidator(_known_device)] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    deterministic: bool = True  # on CUDA, train with kernels that give the same result each time
    checkpoint_seconds: Weight = 60.0  # the least time between two checkpoints
    trust_code: bool = False  # run the code that an encoder or a translation model comes with, if it needs any


class Data(Group):
    """These enter a run's name through the fingerprint of the data."""

    corpus: str = Field("tbdense", min_length=1)  # a built-in one, or a path
    matres_split: Literal["tempacl", "timebank", "timebank-small"] = "tempacl"


class Shared(Group):
    seed: Whole = 1
    rule: Literal["all", "vague-negative", "drop-vague"] | None = None  # of scoring; None: the corpus's own
    labelled: Share = 1.0  # of the training pairs
    split_by: Literal["pair", "document"] = "pair"
    count_pairs: bool = False  # a share that is drawn by document still counts pairs, as nearly as it can
    split_seed: Whole = 0  # apart from `seed`, so that all methods and seeds see the same data
    folds: Annotated[Count, Field(ge=2)] | None = None  # cross-validate over the training and dev documents
    fold: Whole = 0  # the one that serves as dev
    fold_dev: bool = True  # false: the folds hold training documents alone, and the dev documents stay unseen
    hold_out_public: bool = False  # no training document is a copy of a dev or test document of a public corpus

    # A Hugging Face name, or a folder.
    encoder: Annotated[str, Field(min_length=1), AfterValidator(os.path.expanduser)] = "FacebookAI/roberta-base"
    revision: Annotated[str, Field(min_length=1)] | None = None  # on the hub; None: the cached one, or the latest
    start: Annotated[str, Field(min_length=1)] | None = None  # a saved model, whose weights training starts from
    max_layers: Count | None = None  # keep at most this many of the encoder's first layers
    frozen_layers: Whole = 0  # freezes the embeddings too, if above 0
    frozen_words: bool = False  # freezes the word embeddings alone
    reuse_frozen: bool = False  # the frozen layers run once for each row, and so without dropout
    frozen_encoder: bool = False  # no layer trains or has dropout, and the last one's states are kept on disk
    adapters: Count | None = None  # the rank of low-rank updates, which train in place of the free layers' weights
    lean: bool = False  # faster arithmetic, with other rounding and other dropout masks
    head: Literal["mean", "bilstm", "pair"] = "mean"
    hidden: Count = 36
    contexts: Literal["pair", "exact", "wide"] = "exact"
    sentences: Annotated[Count, Field(ge=2)] = 2  # in a `wide` row
    max_tokens: Annotated[Count, Field(ge=16)] = 512  # or the encoder's own limit, if lower
    share_long: bool = False  # pairs share rows even where their context is longer than max_tokens

    head_lr: Positive = 5e-4
    warmup: Rate = 0.1  # share of the steps; a linear decay to zero follows
    weight_decay: Weight = 0.0  # at 0, AdamW is Adam
    clip: Weight = 1.0  # on the gradient's norm; 0 turns it off


class Supervised(Group):
    """What Encoder K has its own version of."""

    epochs: Count = 4
    batch_size: Count = 48  # in pairs
    lr: Positive = 3e-5  # the encoder's
    dropout: Rate = 0.1  # before the classifier
    choose_on_dev: bool = True  # false: the last epoch of the last round is kept, so dev can be scored like test


class Student(Group):
    student_epochs: Count = 3  # a round
    student_rate: Positive = 1.0  # a student's learning rates, as a multiple of its teacher's


class Pool(Group):
    pool: Literal["same", "other"] = "same"  # the rest of this corpus's training set, or the other corpus's
    unlabelled: Share = 0.5  # of that training set's pairs
    keep_leak: bool = False  # leave the dev and test documents in the other corpus's pool, as the paper does


class Rounds(Group):
    rounds: Count = 1  # at most


class Batching(Group):
    like_batches: bool = False  # a step holds a labelled batch and a pool batch, the same ones for every method


class Sample(Group):
    selected: Share = 0.5  # of the pool


class Uast(Group):
    passes: Annotated[Count, Field(ge=2)] = 10  # T
    selection: Literal["easy", "hard", "random", "probability", "easy-by-class"] = "easy"
    weighting: Literal["uncertainty", "scaled", "mean", "probability"] = "uncertainty"
    weight_scale: Positive = 1.0  # multiplies those weights
    variance_floor: Annotated[Positive, Field(lt=1)] = 1e-8


class MeanTeacher(Group):
    average_decay: Rate = 0.97  # remembers about 33 steps
    consistency: Weight = 1.0
    rampup: Share = 0.3  # share of the steps


class Han(Group):
    solver_nodes: Count = 200


class EncoderK(Group):
    key_seed: Whole | None = None  # None: the run's own seed
    key_epochs: Count = 10
    key_steps: Count | None = None  # an epoch is this many steps on pairs balanced by label; None: one pass
    key_tolerance: Positive | None = None  # stop once an epoch raises the keys' silhouette by less than this
    key_stop: Count | None = None  # stop after this many epochs, with the rates of all `key_epochs`
    key_batch_size: Count = 24
    key_lr: Positive = 3e-5
    key_dropout: Rate = 0.5
    templates: dict[str, str] | None = None  # by label, with {e1} and {e2}; None: the paper's Table 1


class TempAcl(Group):
    layers: Strategy | Annotated[tuple[Count, ...], Field(min_length=1)] = "last-four"
    label_aware: bool = True
    alpha: Positive = 1.0
    beta: Weight = 0.005
    tau: Positive = 0.1
    queue: Count = 3840


class Cert(Group):
    cert_epochs: Count = 2
    cert_batch_size: Count = 16  # in sentences
    cert_queue: Count = 96
    cert_tau: Positive = 0.07
    cert_momentum: Rate = 0.99
    cert_noise: Rate = 0.1  # share of the words to swap, and to delete
    back_translation: Annotated[tuple[tuple[str, str], ...], Field(max_length=2)] = ()  # (out, back) models, a view


class Joint(Group):
    extra: tuple[str, ...] = ("matres", "tbdense", "tddman", "timebank", "tdg", "omnitemp", "plain", "stories")
    last_epochs: Whole = 0  # on the scored corpus alone
    last_rate: Positive = 0.3  # their learning rates, as a multiple of the others


# A method that is not listed, such as a user's own, may read any setting, so all of them enter its runs' names.
GROUPS: dict[str, tuple[type[Group], ...]] = {
    "baseline": (Shared, Supervised),
    "uast": (Shared, Supervised, Student, Pool, Rounds, Batching, Sample, Uast),
    "self-training": (Shared, Supervised, Student, Pool, Rounds, Batching),
    "gold-pool": (Shared, Supervised, Student, Pool, Rounds, Batching),
    "control": (Shared, Supervised, Student, Pool, Rounds, Batching, Sample),  # the pool's size sets its steps
    "mean-teacher": (Shared, Supervised, Student, Pool, Rounds, MeanTeacher),
    "han": (Shared, Supervised, Student, Han),
    "encoder-k": (Shared, EncoderK),
    "tempacl": (Shared, Supervised, EncoderK, TempAcl),
    "cert": (Shared, Supervised, Cert),
    "joint": (Shared, Supervised, Joint),
}


class Students(Han, MeanTeacher, Uast, Sample, Batching, Rounds, Pool, Student):
    """Of the methods that continue a teacher."""


class Settings(Joint, Cert, TempAcl, EncoderK, Students, Supervised, Shared, Data, Hardware):
    """The settings of one run. `docs/settings.md` describes each."""

    method: str = "baseline"  # one of `methods/registry.py`

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.uses(Pool) and self.pool == "same" and self.labelled + self.unlabelled > 1 + 1e-9:
            raise ValueError(
                f"the shares labelled ({self.labelled}) and unlabelled ({self.unlabelled}) add up to more than 1; "
                "lower one, or set pool to 'other'"
            )
        return self

    @model_validator(mode="after")
    def _fold_exists(self) -> Self:
        if self.fold >= (self.folds or 1):
            raise ValueError(f"fold ({self.fold}) counts from 0, and must be below folds ({self.folds})")
        return self

    @model_validator(mode="after")
    def _adapters_can_train(self) -> Self:
        if self.adapters and self.frozen_encoder:
            raise ValueError("adapters train the encoder, and frozen_encoder forbids that; set one of them alone")
        return self

    def uses(self, group: type[Group]) -> bool:
        return group in GROUPS.get(self.method, (Shared, Supervised))

    def relevant(self, *, exclude_defaults: bool = False) -> dict[str, Any]:
        """The settings that affect this run's method, as JSON values."""
        methods = [self.method] if self.method in GROUPS else GROUPS
        names = {name for method in methods for group in GROUPS[method] for name in group.model_fields}
        return self.model_dump(mode="json", include=names, exclude_defaults=exclude_defaults)

    def as_student(self) -> "Settings":
        """With a student's learning rates."""
        return self.replace(lr=self.lr * self.student_rate, head_lr=self.head_lr * self.student_rate, student_rate=1)

    def replace(self, **changes: Any) -> "Settings":
        """A copy with these changes, validated."""
        return validated(self.model_dump() | changes, "settings")


ANY_SHARES = {"pool": "other"}  # a pool from outside the corpus, so `labelled` and `unlabelled` need not fit together

USUAL_NAMES = {  # what other libraries call our settings, where the spelling would suggest another one or none
    **dict.fromkeys(("learning_rate", "learningrate", "learning-rate", "rate", "encoder_lr"), "lr"),
    **dict.fromkeys(("num_epochs", "num_train_epochs", "max_epochs", "n_epochs"), "epochs"),
    **dict.fromkeys(("model", "model_name", "model_name_or_path"), "encoder"),
    **dict.fromkeys(("max_length", "max_len", "max_seq_length"), "max_tokens"),
    **dict.fromkeys(("warmup_ratio", "warmup_steps"), "warmup"),
    "per_device_train_batch_size": "batch_size",
    "max_grad_norm": "clip",
    "temperature": "tau",
    "trust_remote_code": "trust_code",
}


def validated(values: dict[str, Any], place: str, also_known: Iterable[str] = ()) -> Settings:
    """`also_known` are further names that a mistyped one may have been meant for."""
    for key in values:
        if key not in Settings.model_fields:
            advice = did_you_mean(USUAL_NAMES.get(str(key).lower(), key), [*Settings.model_fields, *also_known])
            raise InputError(f"{place}: unknown setting {key!r}{advice}")
    try:
        return Settings(**values)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None
