"""Patterns that pick runs: table/corpus/row/column with shell wildcards, which may stop after any part."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from etre_core.data import CORPORA
from etre_core.errors import InputError, nearest
from etre_core.support.progress import warn

Address = Sequence[str]


def matches(address: Address, patterns: Sequence[str]) -> bool:
    split_patterns = (pattern.split("/") for pattern in patterns)
    return any(len(parts) <= len(address) and all(map(fnmatchcase, address, parts)) for parts in split_patterns)


def check_pattern(pattern: str, addresses: Sequence[Address], place: str, *, strict: bool) -> None:
    """Refuse a pattern that nearly matches, or with `strict` any that does not. Otherwise warn of it."""
    for depth, part in enumerate(pattern.split("/")):
        names = {address[depth] for address in addresses if len(address) > depth}
        addresses = [address for address in addresses if matches(address[depth:], [part])]
        if addresses:
            continue
        may_be_a_slip = part not in CORPORA and not part[:1].isdigit()
        near = nearest(part, names, 0.8) if may_be_a_slip else None
        advice = f"did you mean {near!r}?" if near else "a pattern is table/corpus/row/column"
        message = f"{place}: {pattern!r} matches no cell; {advice}"
        if strict or near:
            raise InputError(message)
        warn(message)
        return
