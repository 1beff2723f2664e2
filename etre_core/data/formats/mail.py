"""Read a mail, as mail programs save it in an `.eml` file."""

import email.policy
from pathlib import Path

from etre_core.data.documents import Document
from etre_core.errors import InputError
from etre_core.support.files import decode, read_bytes


def read_mail(path: Path, name: str) -> Document:
    """Its plain text, with the header `Date` as its `date`. Attachments are left out."""
    mail = email.message_from_bytes(read_bytes(path).removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
    body = mail.get_body(preferencelist=("plain",))
    if body is None:
        raise InputError(f"{path}: the mail has no plain text; save it as text")
    content, charset = body.get_payload(decode=True), body.get_content_charset()
    try:
        text = content.decode(charset) if charset else decode(content, str(path))  # type: ignore[union-attr, arg-type]
    except (LookupError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: its text is not in the character set that it names: {error}") from None
    dates = [value for key, value in mail.raw_items() if key.lower() == "date"]
    return Document.model_validate({"id": name, "text": text} | ({"date": " ".join(dates[0].split())} if dates else {}))
