"""A model at an OpenAI-compatible address. Each answer is kept as it arrives, so that none is paid for twice."""

import os
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openai

from etre_core.errors import InputError
from etre_core.experiments.profiles import LanguageModel
from etre_core.support.files import cache_folder, digest
from etre_core.support.progress import bar

RETRIES = 8  # of a request that meets a rate limit or a server's fault; the client waits longer each time
REFUSAL = ""


def remote_answers(about: LanguageModel, prompts: Sequence[str]) -> list[str]:
    """An answer may quote the corpus, so they are kept in the cache and not among the results."""
    names = {prompt: digest([about.name, about.address, about.request, prompt]) for prompt in prompts}
    cache_folder().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_folder() / "answers.sqlite", isolation_level=None)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS answers (name TEXT PRIMARY KEY, answer TEXT)")
        kept = dict(database.execute("SELECT name, answer FROM answers"))
        missing = [prompt for prompt, name in names.items() if name not in kept]

        # Not OPENAI_API_KEY, which would go to any address that is named.
        key = os.environ.get("ETRE_API_KEY", "").strip() or "no-key"
        client = openai.OpenAI(base_url=about.address, api_key=key, max_retries=RETRIES)
        with client, ThreadPoolExecutor(about.batch_size) as threads:
            for start in bar(range(0, len(missing), about.batch_size), about.name):
                batch = missing[start : start + about.batch_size]
                requests = {names[prompt]: threads.submit(_ask, client, about, prompt) for prompt in batch}
                errors = list(filter(None, (request.exception() for request in requests.values())))
                arrived = {name: request.result() for name, request in requests.items() if not request.exception()}
                database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", arrived.items())
                kept |= arrived
                if errors:
                    cause = f"{_cause(errors[0]).replace(key, '[key]'):.300}"
                    raise InputError(f"{about.name} at {about.address}: {cause}. The answers so far are kept")
    return [kept[names[prompt]] for prompt in prompts]


def _ask(client: openai.OpenAI, about: LanguageModel, prompt: str) -> str:
    try:
        reply = client.chat.completions.create(
            model=about.name, messages=[{"role": "user", "content": prompt}], extra_body=about.request
        )
    except openai.BadRequestError as error:
        if error.code == "content_filter":
            return REFUSAL
        raise
    if not getattr(reply, "choices", None):
        raise InputError("its reply is no chat completion; an address usually ends in /v1")
    return reply.choices[0].message.content or REFUSAL


def _cause(error: BaseException) -> str:
    if isinstance(error, openai.AuthenticationError):  # whose message may quote a part of the key
        return "it does not accept the key in ETRE_API_KEY"
    return " ".join(str(error).split()).rstrip(".")
