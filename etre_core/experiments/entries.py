"""A table's entries and their settings, with what those take from the profile: lists, `$names` and conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from string import Template
from typing import Any

from etre_core.data import CORPORA
from etre_core.errors import InputError, did_you_mean
from etre_core.experiments.declarations import Axis, Table
from etre_core.experiments.layouts import Changes
from etre_core.experiments.profiles import Plan


@dataclass(frozen=True)
class Entry:
    """One row and one column of a table, on one corpus."""

    row: str
    column: str
    place: str  # for messages
    settings: Changes  # the arguments of `Profile.run`
    column_settings: Changes
    tuned_by: str
    members: Sequence[str]  # the rows whose models its `fit` is given


def entries_of(table: Table, on_corpus: Changes, plan: Plan, corpus: str, place: str) -> Iterator[Entry]:
    """The entries of a table on one corpus, without those that the profile leaves out. `on_corpus` is its `all`."""
    rows, columns = _named_settings(table.rows, plan), _named_settings(table.columns, plan)
    pairs = list(product(rows, columns))
    if isinstance(table.rows, dict):  # column by column, as the papers' tables are read
        pairs = [(row, column) for column, row in product(columns, rows)]
    for_all = {"paper": table.paper}, table.all, on_corpus
    names = {row: Template(row).safe_substitute(_variables(plan)) for row in rows}
    above = []
    for row, column in pairs:
        where = f"{place}, row {row!r}"
        settings = _merged([*for_all, rows[row], columns[column]], plan, corpus, where)
        if settings is None:
            continue
        tuned_by = str(settings.pop("tuned_by", None) or "")
        members = settings.pop("members", [])
        if not isinstance(members, list) or any((member, column) not in above for member in members):
            raise InputError(f"{where}: members must be a list of rows above this one, got {members!r}")
        above.append((row, column))
        member_names = [names[member] for member in members]
        yield Entry(names[row], column, where, settings | {"corpus": corpus}, columns[column], tuned_by, member_names)


def _named_settings(axis: Axis, plan: Plan) -> dict[str, Changes]:
    """Each row or column by its name, with the settings that it changes."""
    match axis:
        case "beta":
            return {f"{beta:g}": {"beta": beta} for beta in plan.beta}
        case "labelled":
            return {f"{100 * share:g}%": {"labelled": share} for share in plan.labelled}
        case "pool_sizes":
            fitting = [size for size in plan.pool_sizes if max(plan.labelled) + size <= 1 + 1e-9]
            sizes = fitting or plan.pool_sizes  # if none fits, Settings says why
            return {f"{100 * size:g}%": {"unlabelled": size} for size in sizes}
    return axis


def _variables(plan: Plan) -> dict[str, Any]:
    """What `$name` may stand for."""
    return dict(plan) | {"least_labelled": min(plan.labelled), "most_labelled": max(plan.labelled)}


def _merged(layers: Sequence[Changes], plan: Plan, corpus: str, place: str) -> Changes | None:
    """One entry's settings, of which the later layers win. None if the profile leaves the entry out."""
    known, changes, conditions = _variables(plan), Changes(), Changes()

    def resolved(value: Any) -> Any:
        if not (isinstance(value, str) and value.startswith("$")):
            return value
        if value[1:] not in known:
            raise InputError(f"{place}: {value} is no setting of the grids{did_you_mean(value[1:], known)}")
        return known[value[1:]]

    for layer in layers:
        for key, given in layer.items():
            value = resolved(given)
            if value is None and given is not None:
                return None
            if key in ("seed", "seeds", "corpus"):
                raise InputError(f"{place}: {key} cannot be set for a row or a column; the table or profile lists them")
            if key in ("with", "only") and not isinstance(value, dict):
                raise InputError(f"{place}: {key} must hold settings, as a dictionary")
            if key == "only":
                conditions |= value
            else:
                changes |= value if key == "with" else {key: value}

    facts = known | changes | {"corpus": CORPORA[corpus].like}
    for key, value in conditions.items():
        if key not in facts:
            raise InputError(f"{place}: only: unknown key {key!r}{did_you_mean(key, facts)}")
        if facts[key] != resolved(value):
            return None
    return changes
