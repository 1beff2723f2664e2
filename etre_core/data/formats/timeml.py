"""Read a TimeML file. ElementTree never loads an external entity: it refuses the file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from etre_core.data.documents import Document, Event, Relation, checked
from etre_core.data.formats.labels import hint
from etre_core.data.formats.links import merged
from etre_core.errors import InputError, OtherFormat
from etre_core.relations import standard
from etre_core.support.files import read_bytes

# The three TimeML collections that both corpora label, and one that a machine tagged.
_TEMPEVAL3 = "qiangning/StructTempRel-EMNLP17/d6518a5a79d940d749c95ee5b72830714b132238/data/TempEval3"
TIMEBANK = f"{_TEMPEVAL3}/Training/TBAQ-cleaned/TimeBank"
AQUAINT = f"{_TEMPEVAL3}/Training/TBAQ-cleaned/AQUAINT"
PLATINUM = f"{_TEMPEVAL3}/Evaluation/te3-platinum"
SILVER = f"{_TEMPEVAL3}/Training/TE3-Silver-data-0"

# Our labels, each with the relations of TimeML that it stands for.
RELATIONS = {
    "BEFORE": ("BEFORE", "IBEFORE"),
    "AFTER": ("AFTER", "IAFTER"),
    "INCLUDES": ("INCLUDES", "BEGUN_BY", "ENDED_BY", "DURING_INV"),
    "IS_INCLUDED": ("IS_INCLUDED", "BEGINS", "ENDS", "DURING"),
    "SIMULTANEOUS": ("SIMULTANEOUS", "IDENTITY"),
    "VAGUE": ("VAGUE", "NONE"),
}
OF_TIMEML = {name: ours for ours, names in RELATIONS.items() for name in names}

_OF_WRITING = ("CREATION_TIME", "PUBLICATION_TIME")
_NOT_TEXT = {"DOCID", "DOCNO", "DCT", "EXTRAINFO", "LASTEXTRAINFO"}  # where there is no <TEXT> to say what is
_BLOCKS = {"P", "S", "TITLE", "HEADLINE", "DATE_TIME", "TURN"}  # two of these may follow each other without a space
# The attributes that name a link's ends: TimeML's, then TempEval's, then those of converters.
_SOURCES = ("eventInstanceID", "timeID", "eventID", "from", "fromID")
_TARGETS = ("relatedToEventInstance", "relatedToTime", "relatedToEvent", "relatedToEventID", "to", "toID")


@dataclass(frozen=True)
class TimeML:
    text: str  # of the <TEXT> element; events tagged in the headers are left out
    events: tuple[Event, ...]
    instances: dict[str, str]  # eiid -> eid, from <MAKEINSTANCE>
    links: list[dict[str, str]]  # the attributes of each <TLINK>
    tags: dict[str, str]  # EVENT or TIMEX3, by id, in the whole file
    times: tuple[Event, ...]  # where the text has a <TIMEX3>
    attributes: dict[str, dict[str, str]]  # of each of `tags`; an event also has those of its first instance
    in_dct: str | None  # the id of the time in <DCT>

    @property
    def creation_time(self) -> str | None:
        """The id of the time that is marked as the day of writing."""
        marked = (name for name, own in self.attributes.items() if own.get("functionInDocument") in _OF_WRITING)
        return self.in_dct or next(marked, None)


def read_timeml(path: Path) -> TimeML:
    content = read_bytes(path)
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two for its encoding
        raise InputError(f"{path}: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].upper()  # without a namespace
    if len(list(root.iter("TIMEML"))) > 1:
        raise InputError(f"{path}: it holds several <TimeML> documents; give each a file of its own")
    tags = {_id(tag): tag.tag for tag in root.iter() if tag.tag in ("EVENT", "TIMEX3")}
    try:
        text, events, times = _read_body(root)
    except RecursionError:
        raise InputError(f"{path}: the tags in the text are nested too deeply") from None
    if not events:
        standoff = root.find("TAGS") is not None or any(
            not "".join(tag.itertext()).strip() for tag in root.iter("EVENT")
        )
        if standoff or (root.tag not in ("TIMEML", "TEMPEVAL") and not any(tags)):
            raise OtherFormat(path, "XML, but not TimeML, which has its <EVENT> tags around words of the text")
    if nameless := [event for event in events if not event.id]:
        cause = f"the <EVENT> around {text[nameless[0].start : nameless[0].end]!r:.60} has no eid"
        raise InputError(f"{path}: {cause}") if root.tag == "TIMEML" else OtherFormat(path, cause)
    instances = {
        tag.attrib["eiid"]: tag.get("eventID") or _id(tag)
        for tag in (*root.iter("MAKEINSTANCE"), *root.iter("EVENT"))
        if "eiid" in tag.attrib
    }
    attributes = {_id(tag): tag.attrib for tag in root.iter() if tag.tag in ("EVENT", "TIMEX3")}
    for tag in root.iter("MAKEINSTANCE"):
        if (event := tag.get("eventID", "")) in attributes:
            attributes[event] = tag.attrib | attributes[event]
    links, in_dct = [tag.attrib for tag in root.iter("TLINK")], root.find(".//DCT/TIMEX3")
    return TimeML(text, events, instances, links, tags, times, attributes, None if in_dct is None else _id(in_dct))


def _id(tag: ElementTree.Element) -> str:
    return tag.get("eid") or tag.get("tid") or tag.get("id") or ""


def _read_body(root: ElementTree.Element) -> tuple[str, tuple[Event, ...], tuple[Event, ...]]:
    """The text, with the places of its events and of its times."""
    parts, spans, bodies = list[str](), list[tuple[str, str, int, int]](), root.findall(".//TEXT")

    def walk(element: ElementTree.Element, start: int) -> int:
        parts.append(element.text or "")
        end = start + len(parts[-1])
        for child in element:
            end = end if child.tag in _NOT_TEXT and not bodies else walk(child, end)
            parts.append(child.tail or ("\n\n" if child.tag in _BLOCKS and child is not element[-1] else ""))
            end += len(parts[-1])
        if element.tag in ("EVENT", "TIMEX3"):
            spans.append((element.tag, _id(element), start, end))
        return end

    end = 0
    for number, body in enumerate(bodies or [root]):
        parts.append("\n\n" if number else "")
        end = walk(body, end + len(parts[-1]))
    text, found = "".join(parts), {tag: list[Event]() for tag in ("EVENT", "TIMEX3")}
    margin = 0 if bodies else len(text) - len(text.lstrip())  # without <TEXT>, the line ends around it are the file's
    for tag, name, start, end in spans:
        if (mention := text[start:end]).strip():
            first = end - len(mention.lstrip()) - margin  # a few tags enclose a space too
            found[tag].append(Event(id=name, start=first, end=first + len(mention.strip())))
    return text if bodies else text.strip(), tuple(found["EVENT"]), tuple(found["TIMEX3"])


def fitting(kind: str, skipped: Counter[str]) -> str | None:
    """Our label for a link of TimeML, brat or MAVEN-ERE. One that none fits, such as OVERLAP, is counted."""
    if label := OF_TIMEML.get(standard(kind).replace("-", "_")):
        return label
    named = f"links labelled {kind.strip().upper()}{hint(standard(kind))}, which none of our labels fits"
    skipped[named if kind.strip() else "links without a label"] += 1
    return None


def read_linked(path: Path, name: str, skipped: Counter[str], *, dated: bool = False) -> Document:
    """The file as a document, with its TLINKs between events, and if `dated` its `date`. `skipped` counts the rest."""
    timeml, links = read_timeml(path), []
    in_text = {event.id for event in timeml.events}

    def end_of(link: dict[str, str], attributes: tuple[str, ...]) -> str:
        attribute = next((attribute for attribute in attributes if link.get(attribute)), "")
        given = link.get(attribute, "").strip()
        names_event = attribute in ("eventID", "relatedToEvent", "relatedToEventID") and given in timeml.tags
        return given if names_event else timeml.instances.get(given, given)

    for link in timeml.links:
        source, target = ends = end_of(link, _SOURCES), end_of(link, _TARGETS)
        if link.get("timeID") or link.get("relatedToTime") or "TIMEX3" in map(timeml.tags.get, ends):
            skipped["links to times"] += 1
        elif not source or not target:
            skipped["links that do not name both their ends"] += 1
        elif not {source, target} <= timeml.tags.keys():
            skipped["links to an unknown id"] += 1
        elif not {source, target} <= in_text:
            skipped["links to an event that the text lacks"] += 1
        elif label := fitting(link.get("relType") or link.get("reltype") or link.get("type", ""), skipped):
            links.append(Relation(source=source, target=target, label=label))
    values = {"id": name, "text": timeml.text, "events": timeml.events, "relations": merged(links, skipped)}
    if dated and timeml.creation_time is not None:
        values["date"] = timeml.attributes[timeml.creation_time].get("value", "").partition("T")[0]
    return checked(Document, values, str(path))
