"""Load transformers' files from a folder, the Hugging Face cache or the hub, and run no code that is not trusted."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub  # which loads its parts when they are first used

CONFIG = "config.json"
# Newer releases of transformers would by default fetch compiled code from the hub, and swap it into a model's layers.
NO_KERNELS: dict[str, Any] = {"use_kernels": False}


def cached_snapshot(name: str, revision: str | None) -> Path | None:
    """The folder in the cache that holds this revision of a hub model. It is named by its commit."""
    config = huggingface_hub.try_to_load_from_cache(name, CONFIG, revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def hub_file(name: str, file: str, revision: str | None) -> Path:
    """One file of a hub model. The hub is asked only if the cache lacks it."""
    cached = huggingface_hub.try_to_load_from_cache(name, file, revision=revision)
    return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, file, revision=revision))


def encoder_files(name: str, revision: str | None) -> list[Path]:
    """Those of a folder, or those of a hub model that are in the cache."""
    with suppress(ValueError):  # it is neither a folder nor a name on the hub
        folder = Path(name) if Path(name).is_dir() else cached_snapshot(name, revision)
        if folder:
            return list(folder.iterdir())
    return []


def commit_of(name: str, revision: str | None) -> str | None:
    """The commit that a hub model's revision stands for, or None for a folder. The cache is asked before the hub."""
    if Path(name).is_dir():
        return None
    if snapshot := cached_snapshot(name, revision):
        return snapshot.name
    if revision not in (None, "main"):
        # While there is a network, let the cache learn the latest commit. If it is this one, it then serves both.
        with suppress(OSError):
            commit_of(name, None)
    return Path(huggingface_hub.hf_hub_download(name, CONFIG, revision=revision)).parent.name


def pretrained(kind: Any, name: str, commit: str | None, trust_code: bool, /, **options: Any) -> Any:
    """`kind.from_pretrained`, which asks the hub only if the cache lacks a file that is needed.

    Given a hub name, transformers asks about optional files even with `local_files_only`, and without a network it
    retries for minutes. So it is given the cache's folder.
    """
    if commit and (snapshot := cached_snapshot(name, commit)):
        with suppress(OSError, ValueError):  # a tokenizer that lacks one of its files raises the second
            cached = _load(kind, str(snapshot), trust_code, **options)
            if not lacks_vocabulary(cached):
                return cached
    return _load(kind, name, trust_code, revision=commit, **options)


def lacks_vocabulary(loaded: Any) -> bool:
    """A tokenizer without any of its files raises no error, and has only its special tokens."""
    return hasattr(loaded, "all_special_tokens") and len(loaded) <= len(loaded.all_special_tokens)


def _load(kind: Any, name: str, trust_code: bool, **options: Any) -> Any:
    """A model's own code runs only if it is trusted, and transformers has no class for the model."""
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
    if not trust_code:
        raise ValueError("it runs code of its own. If you trust that, add --trust-code, or set trust_code to true")
    return kind.from_pretrained(name, trust_remote_code=True, **options)
