"""The papers' own figures, which params/published.csv quotes."""

from pathlib import Path

import pandas as pd

from etre_core.errors import InputError
from etre_core.experiments.declarations import Table


def read_published(root: Path) -> pd.DataFrame:
    return pd.read_csv(root / "params/published.csv", keep_default_na=False)


def quotes_for(name: str, table: Table, published: pd.DataFrame) -> pd.DataFrame:
    """The figures that stand beside a table's entries, by its own row, corpus, column and metric."""
    own = published[published["kind"] != "cited"]
    if isinstance(table.quotes, list):
        found = [own[own["table"].isin(table.quotes or [name])]]
    else:
        rows = own["table"] + "/" + own["row"]
        entries = rows + "/" + own["column"]
        found = [own[:0]]
        for row, address in table.quotes.items():
            if address in set(rows):
                found.append(own[rows == address].assign(row=row))
            elif address in set(entries):
                found.append(own[entries == address].assign(row=row, column=""))
            else:
                raise InputError(f"table {name}, quotes, {row}: params/published.csv has no {address}")
    return pd.concat(found)[["row", "corpus", "column", "metric", "paper"]]


def borrowing_rows(table: Table) -> list[str]:
    """The rows that quote an earlier row's figure. Their gaps are held to it, but the paper has no score for them."""
    addresses = pd.Series(table.quotes if isinstance(table.quotes, dict) else {})
    return list(addresses.index[addresses.duplicated()])
