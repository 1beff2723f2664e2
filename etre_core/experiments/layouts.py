"""How a table's entries are repeated and scored. A table gives its layout, and a profile may change that."""

from typing import Annotated, Any, Literal

from pydantic import Field

from etre_core.settings import Count, Group

TUNING_SEEDS = 100  # those of tuning start above it, so that no run of a contrast has helped to choose a setting

Changes = dict[str, Any]  # settings, by name
Repeats = Annotated[Count, Field(le=TUNING_SEEDS)]
Folds = Annotated[Count, Field(ge=2)]
Split = Literal["dev", "test"]


class Layout(Group):
    """docs/tables.md describes each key."""

    repeats: Repeats | None = None
    folds: Folds | None = None
    scored: list[Split] | None = None
    predictions: bool = True
    diagnostics: bool = True
    design: Annotated[str, Field(pattern=r"^\w+$")] | None = None  # entries that name the same one share their blocks

    @property
    def repeated(self) -> bool:
        """Whether the runs are the entry's own, and train in strict blocks. Otherwise any table may share them."""
        return bool(self.repeats or self.design)

    def changed_by(self, other: "Layout") -> "Layout":
        """With the keys that `other` was given."""
        given = other.model_dump(include=set(Layout.model_fields), exclude_unset=True)
        return self.model_copy(update=given)

    def mistake(self, split: Split, *, tuning: bool) -> str | None:
        """Why it cannot work, in a table with these two keys."""
        has_splits = self.folds or self.scored is not None
        shortens_records = not (self.predictions and self.diagnostics)
        scored = [split] if self.scored is None else self.scored
        if not self.repeated and (has_splits or shortens_records):
            return "repeats: give them for every corpus, since the table has keys that need them"
        if tuning and not self.repeats:  # the profile's seeds would be those of the contrasts
            return "tuning: such a table needs repeats"
        if tuning and has_splits:
            return "tuning: such a table scores dev alone, so it takes neither scored nor folds"
        if self.folds and "dev" in scored:
            return "scored: the folds score the dev documents already"
        if not scored and not self.folds:
            return "scored: without folds it needs dev, test or both"
        return None
