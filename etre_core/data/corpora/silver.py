"""A pool of new text: 400 news documents of TempEval-3's silver data, whose events were tagged by machine."""

from etre_core.data.corpora.download import SILVER, fetch_folder
from etre_core.data.documents import Document
from etre_core.data.formats.timeml import TimeML


def read_silver() -> list[Document]:
    """Texts and events, without relations. None of the documents is in TB-Dense or MATRES."""
    files = {path.stem: TimeML(path) for path in fetch_folder(SILVER)}
    return [Document(id=name, text=timeml.text, events=tuple(timeml.events)) for name, timeml in files.items()]
