"""How a profile names a language model. A rendered notebook shows these values, so none may be a secret."""

import re
from typing import Any, Self

from pydantic import model_validator

from etre_core.settings import Count, Group, Positive

KEY_ADVICE = "put a key in an environment variable, and name that in key_variable"


class Tuning(Group):
    """How a decoder's low-rank adapters learn to answer the prompts."""

    pairs: Count | None = None  # a random sample of the training pairs, or else all
    epochs: Count = 1
    lr: Positive = 2e-4
    rank: Count = 16


class LanguageModel(Group):
    """A transformers model that runs on this machine, or with an `address` a model of an OpenAI-compatible server."""

    name: str
    address: str | None = None
    key_variable: str | None = None  # the environment variable that holds the server's key
    request: dict[str, Any] = {"temperature": 0}  # further fields of each request
    tuning: Tuning | None = None
    batch_size: Count = 8  # prompts in a batch, or requests at once

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.address is not None and not re.fullmatch(r"https?://[^@?#\s]+", self.address):
            raise ValueError(f"address: should be like https://host/v1, with no password or query; {KEY_ADVICE}")
        if self.key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError(f"key_variable: should be a name such as OPENAI_API_KEY; {KEY_ADVICE}")
        if any(re.search(r"api.?key|auth|secret|password|header", field.lower()) for field in self.request):
            raise ValueError(f"request: it is stored, so {KEY_ADVICE}")
        if self.address and self.tuning:
            raise ValueError("tuning needs a model on this machine, and so no address")
        return self
