"""Read a TimeML file. ElementTree never loads an external entity: it refuses the file."""

from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

from etre_core.data.documents import Event, Link
from etre_core.data.formats.links import Skipped, merged, our_label
from etre_core.errors import InputError, OtherFormat
from etre_core.support.files import read_bytes

_OF_WRITING = ("CREATION_TIME", "PUBLICATION_TIME")
_NOT_TEXT = {"DOCID", "DOCNO", "DCT", "EXTRAINFO", "LASTEXTRAINFO"}  # where there is no <TEXT> to say what is
_BLOCKS = {"P", "S", "TITLE", "HEADLINE", "DATE_TIME", "TURN"}  # two of these may follow each other without a space
# The attributes that name a link's ends: TimeML's, then TempEval's, then those of converters.
_SOURCES = ("eventInstanceID", "timeID", "eventID", "from", "fromID")
_TARGETS = ("relatedToEventInstance", "relatedToTime", "relatedToEvent", "relatedToEventID", "to", "toID")


class TimeML:
    """A file's text, and its markup. Events and times that are tagged in the headers are among `tags` alone."""

    def __init__(self, path: Path) -> None:
        self.root = root = _parse(path)
        self.tags = {_id(tag): tag for tag in root.iter() if tag.tag in ("EVENT", "TIMEX3")}
        try:
            self.text, self.events, self.times = _read_body(root)
        except RecursionError:
            raise InputError(f"{path}: the tags in the text are nested too deeply") from None
        self._check_events(path)
        self.instances = {  # eiid -> eid
            tag.attrib["eiid"]: tag.get("eventID") or _id(tag)
            for tag in (*root.iter("MAKEINSTANCE"), *root.iter("EVENT"))
            if "eiid" in tag.attrib
        }
        # The day of writing is the time in <DCT>, or else one that is marked so.
        in_dct = [_id(tag) for tag in root.findall(".//DCT/TIMEX3")[:1] if _id(tag)]
        names = in_dct or [name for name, tag in self.tags.items() if tag.get("functionInDocument") in _OF_WRITING]
        self.creation_time = names[0] if names else None
        self.date = {"date": self.tags[names[0]].get("value", "").partition("T")[0]} if names else {}  # for a Document

    def _check_events(self, path: Path) -> None:
        if not self.events:
            has_empty_event = any(not "".join(tag.itertext()).strip() for tag in self.root.iter("EVENT"))
            is_timeml = self.root.tag in ("TIMEML", "TEMPEVAL") or any(self.tags)
            if has_empty_event or self.root.findall("TAGS") or not is_timeml:
                raise OtherFormat(path, "XML, but not TimeML, which has its <EVENT> tags around words of the text")
        for event in self.events:
            if not event.id:
                cause = f"the <EVENT> around {self.text[event.start : event.end]!r:.60} has no eid"
                raise InputError(f"{path}: {cause}") if self.root.tag == "TIMEML" else OtherFormat(path, cause)

    def event_links(self, skipped: Skipped) -> list[Link]:
        """The TLINKs between two events of the text, each pair once. `skipped` counts the others."""
        in_text = {event.id for event in self.events}
        times = {name for name, tag in self.tags.items() if tag.tag == "TIMEX3"}
        links = []
        for link in self.root.iter("TLINK"):
            source, target = self.ends(link)
            if link.get("timeID") or link.get("relatedToTime") or {source, target} & times:
                skipped["links to times"] += 1
            elif not source or not target:
                skipped["links that do not name both their ends"] += 1
            elif not {source, target} <= self.tags.keys():
                skipped["links to an unknown id"] += 1
            elif not {source, target} <= in_text:
                skipped["links to an event that the text lacks"] += 1
            elif label := our_label(link.get("relType") or link.get("reltype") or link.get("type", ""), skipped):
                links.append((source, target, label))
        return merged(links, skipped)

    def ends(self, link: Element) -> Iterator[str]:
        """The ids of a TLINK's source and target: events or times, and not instances."""
        for attributes in (_SOURCES, _TARGETS):
            attribute = next(filter(link.get, attributes), "")
            given = link.get(attribute, "").strip()
            names_event = attribute in ("eventID", "relatedToEvent", "relatedToEventID") and given in self.tags
            yield given if names_event else self.instances.get(given, given)


def _parse(path: Path) -> Element:
    content = read_bytes(path)
    try:
        root = fromstring(content)
    except (ParseError, LookupError, ValueError) as error:  # the last two for its encoding
        raise InputError(f"{path}: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].upper()  # without a namespace
    if len(list(root.iter("TIMEML"))) > 1:
        raise InputError(f"{path}: it holds several <TimeML> documents; give each a file of its own")
    return root


def _id(tag: Element) -> str:
    return tag.get("eid") or tag.get("tid") or tag.get("id") or ""


def _read_body(root: Element) -> tuple[str, list[Event], list[Event]]:
    """The text, with the places of its events and of its times."""
    bodies, written, spans = root.findall(".//TEXT"), StringIO(), []

    def walk(element: Element) -> None:
        start = written.tell()
        written.write(element.text or "")
        for child in element:
            if bodies or child.tag not in _NOT_TEXT:
                walk(child)
            written.write(child.tail or ("\n\n" if child.tag in _BLOCKS and child is not element[-1] else ""))
        spans.append((element, start, written.tell()))

    for body in bodies or [root]:
        walk(body)
        written.write("\n\n")
    text = written.getvalue().removesuffix("\n\n")
    margin = 0 if bodies else len(text) - len(text.lstrip())  # without <TEXT>, the line ends around it are the file's
    found: dict[str, list[Event]] = {"EVENT": [], "TIMEX3": []}
    for element, start, end in spans:
        if element.tag in found and (words := text[start:end].strip()):  # a few tags enclose a space too
            first = text.index(words, start) - margin
            found[element.tag].append(Event(id=_id(element), start=first, end=first + len(words)))
    return text if bodies else text.strip(), found["EVENT"], found["TIMEX3"]
