"""A model at an OpenAI-compatible address. Each answer is kept as it arrives, so that none is paid for twice."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import openai

from etre_core.errors import InputError
from etre_core.experiments.language_models import LanguageModel
from etre_core.support.files import cache_folder, digest
from etre_core.support.progress import bar

RETRIES = 8  # of a request that meets a rate limit or a server's fault; the client waits longer each time
REFUSAL = ""
REFUSAL_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")  # of errors that refuse one prompt


def probe(about: LanguageModel) -> None:
    """Ask a question of our own. A server's complaint about it cannot quote the corpus, and so is shown in full."""
    with _client(about, show_message=True) as client:
        _ask(client, about, "Reply with one word.")


def remote_answers(about: LanguageModel, prompts: Sequence[str]) -> list[str]:
    """An answer may quote the corpus, so they are kept in the cache and not among the results."""
    names = {prompt: digest([about.name, about.address, about.request, prompt]) for prompt in prompts}
    kept = dict(_in_database("SELECT name, answer FROM answers"))
    missing = [prompt for prompt, name in names.items() if name not in kept]

    with _client(about, show_message=False) as client, ThreadPoolExecutor(about.batch_size) as threads:

        def ask_and_keep(prompt: str) -> None:
            kept[names[prompt]] = answer = _ask(client, about, prompt)
            _in_database("INSERT OR REPLACE INTO answers VALUES (?, ?)", names[prompt], answer)

        for start in bar(range(0, len(missing), about.batch_size), about.name):
            requests = [threads.submit(ask_and_keep, prompt) for prompt in missing[start : start + about.batch_size]]
            for request in requests:
                request.result()
    return [kept[names[prompt]] for prompt in prompts]


def _ask(client: openai.OpenAI, about: LanguageModel, prompt: str) -> str:
    try:
        reply = client.chat.completions.create(
            model=about.name, messages=[{"role": "user", "content": prompt}], extra_body=about.request
        )
    except openai.APIStatusError as error:
        if error.code in REFUSAL_CODES:
            return REFUSAL
        raise
    if not getattr(reply, "choices", None):
        raise InputError(f"{about.name} at {about.address}: its reply is no chat completion; addresses end in /v1")
    content = getattr(reply.choices[0].message, "content", None)
    if isinstance(content, list):  # some servers give their reasoning and their answer as parts
        content = "\n".join(part["text"] for part in content if part.get("type") == "text")
    return content or REFUSAL


@contextmanager
def _client(about: LanguageModel, *, show_message: bool) -> Iterator[openai.OpenAI]:
    """A client that sends no key but the model's own. Its errors become one line, which never shows that key."""
    key = os.environ.get(about.key_variable, "").strip() if about.key_variable else "no-key"
    if not key:
        raise InputError(f"{about.name}: key_variable: the environment variable {about.key_variable} is not set")
    # The client would send what these hold to any address.
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        client = openai.OpenAI(base_url=about.address, api_key=key, max_retries=RETRIES)
    finally:
        os.environ.update(hidden)
    try:
        with client:
            yield client
    except openai.APIError as error:
        if isinstance(error, openai.AuthenticationError):  # whose message may quote a part of the key
            cause = "it wants a valid key, in the environment variable that key_variable names"
        elif isinstance(error, openai.APIStatusError) and not show_message:
            cause = f"status {error.status_code}, {error.code or type(error).__name__}. The answers so far are kept"
        else:
            cause = " ".join(str(error).split())
        raise InputError(f"{about.name} at {about.address}: {cause.replace(key, '[key]'):.300}") from None


def _in_database(statement: str, *values: str) -> list[tuple[str, str]]:
    path = cache_folder() / "answers.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS answers (name TEXT PRIMARY KEY, answer TEXT)")
            return database.execute(statement, values).fetchall()
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{path}: it cannot keep the answers ({error}); set ETRE_CACHE to another folder") from None
