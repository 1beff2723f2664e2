"""The title of a saved figure."""

from collections import Counter
from collections.abc import Iterable

from matplotlib.figure import Figure

from etre_core.data.corpora.catalog import CORPORA
from etre_core.experiments.results import Result, system_of


def set_title(figure: Figure, title: str, results: Iterable[Result], file: str) -> None:
    """A second line names the data, encoder and seeds of `results`. The figure's label tells the site its file."""
    records = {result.name: result.record for result in results}.values()
    facts = [CORPORA[record["settings"]["corpus"]].title for record in records]
    facts += [record["settings"]["encoder"] for record in records]
    if seeds := sorted(set(Counter(map(system_of, records)).values())):
        facts.append(" or ".join(map(str, seeds)) + (" seeds" if seeds[-1] > 1 else " seed"))
    figure.suptitle(f"{title}\n{', '.join(dict.fromkeys(facts))}".strip(), parse_math=False)  # a $ stays a $
    figure.set_label(figure.get_suptitle().replace("\n", ". ") + f" [figures/{file}.png]")
