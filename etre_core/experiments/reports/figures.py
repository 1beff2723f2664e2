"""Save a figure as PNG and PDF, under a title that says what it was drawn from."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from etre_core.data import CORPORA
from etre_core.experiments.results import Result, system_of
from etre_core.support.files import replacing


def save_figure(figure: Figure, title: str, results: Iterable[Result], stem: Path) -> None:
    """A second line names the data, encoder and seeds of `results`. The figure's label tells the site its file."""
    records = {result.name: result.record for result in results}.values()
    facts = [CORPORA[record["settings"]["corpus"]].title for record in records]
    facts += [record["settings"]["encoder"] for record in records]
    if seeds := sorted(set(Counter(map(system_of, records)).values())):
        facts.append(" or ".join(map(str, seeds)) + (" seeds" if seeds[-1] > 1 else " seed"))
    figure.suptitle(f"{title}\n{', '.join(dict.fromkeys(facts))}".strip(), parse_math=False)  # a $ stays a $
    figure.set_label(figure.get_suptitle().replace("\n", ". ") + f" [figures/{stem.name}.png]")
    for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):  # no date, so a redrawn file is the same
        with replacing(stem.with_name(f"{stem.name}.{kind}")) as scratch:
            figure.savefig(scratch, format=kind, dpi=150, metadata=metadata)
