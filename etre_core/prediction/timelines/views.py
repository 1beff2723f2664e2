"""A timeline as HTML and as plain text. Each shows the listed lines of its table, earliest first."""

from collections.abc import Sequence
from html import escape

from etre_core.prediction.timelines.language import notice_on
from etre_core.prediction.timelines.table import Line
from etre_core.prediction.timelines.times.moments import moment_of
from etre_core.support.files import digest

UNSURE = 0.8  # a line below this is marked
TITLES = {  # of the list's sections, by the kind of their events
    "event": "",
    "negated": "Did not happen, or denied",
    "possible": "Only planned or possible",
    "saying": "Who said what",
}
LEGEND = "Earliest first. The percentage is the chance that a line is in its place."
BLUE = "#2f81d6"  # readable on white and on black

# Colours come from the page, so that the view follows a light or a dark theme. The list is a table, which stays
# readable where an untrusted notebook drops the style.
STYLE = f"""
.etre {{display: flex; flex-wrap: wrap; gap: 1em 2em; line-height: 1.45; text-align: left}}
.etre > div {{flex: 2 1 16em; min-width: 0; max-height: 80vh; overflow: auto; overflow-wrap: anywhere}}
.etre > div:first-child {{flex: 3 1 26em}}
.etre p {{margin: .4em 0 !important}}
.etre small {{opacity: .75}}
.etre a[href] {{color: inherit !important; text-decoration: none}}
.etre table {{width: 100%; margin: 0 !important; border-collapse: collapse; table-layout: auto !important}}
.etre tr {{background: none !important; break-inside: avoid}}
.etre td, .etre th {{padding: .2em .4em !important; text-align: left !important; vertical-align: baseline !important}}
.etre th {{padding-top: 1em !important}}
.etre td:first-child {{border-left: 3px solid {BLUE}; white-space: nowrap}}
.etre td:last-child {{text-align: right !important; overflow-wrap: normal}}
.etre .unsure td:first-child {{border-left: 3px dotted #888}}
.etre .apart td:first-child {{border-left-color: #8886}}
.etre time {{font-weight: 600; margin-right: .4em}}
.etre mark {{background: {BLUE}33; color: inherit; border-radius: .2em}}
.etre mark.apart {{background: #8883}}
.etre u {{text-decoration: underline dotted}}
.etre sub {{line-height: 0}}
.etre :target, .etre .line:hover {{background: #e6a70055 !important}}
@media print {{.etre {{display: block}} .etre > div {{max-height: none; overflow: visible}}}}
"""
PAGE_START = (  # it loads nothing
    '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Timeline</title>'
    '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    "<style>:root {color-scheme: light dark} body {font-family: system-ui, sans-serif; max-width: 75em; "
    f"margin: auto; padding: 0 1em 1em; overflow-wrap: anywhere}}{STYLE}</style></head><body>\n"
)
PAGE_END = "</body></html>\n"
OPENING = '<div class="etre tex2jax_ignore mathjax_ignore">'  # these classes keep MathJax away from prices in dollars


def listed_lines(lines: Sequence[Line]) -> list[Line]:
    """The listed lines, with their positions counted again from 1."""
    listed = [line for line in lines if line["listed"]]
    positions = sorted({line["position"] for line in listed})
    numbers = {position: number for number, position in enumerate(positions, 1)}
    return [line | {"position": numbers[line["position"]]} for line in listed]


def of_kind(lines: Sequence[Line], kind: str) -> list[Line]:
    return [line for line in lines if line["kind"] == kind]


def shown_date(line: Line) -> str:
    """The date, or the text's own words where the date lacks its year."""
    date, until = line["date"], line["until"]
    if not date or date.startswith("X"):
        return " ".join(line["time"].split())
    return (f"{date} to {until}" if until else date).replace("T", " ")


def shown_phrase(line: Line) -> tuple[str, str, str]:
    """The phrase in three parts: before the event's word, the word, and after it."""
    phrase, start = line["phrase"], line["mark"]
    end = start + line["end"] - line["start"]
    return (phrase[:start], phrase[start:end], phrase[end:]) if start >= 0 else (phrase, "", "")


def _basis(line: Line) -> str:
    """What placed the line."""
    if line["basis"] == "inferred" and line["time"] != shown_date(line):
        return f"inferred from “{line['time']}”"
    return "your fix" if line["basis"] == "user" else line["basis"]


def shown_confidence(line: Line) -> str:
    confidence = line["confidence"]
    return f"unsure, {confidence:.0%}" if confidence < UNSURE else f"{confidence:.0%}"


def as_html(text: str, lines: Sequence[Line], times: Sequence[Line]) -> str:
    """The list beside the text, or above it on a narrow screen. A line and its word link to each other."""
    lines, rows = listed_lines(lines), ""
    key = digest([text, lines[0]["document"] if lines else ""])  # a page may hold several timelines
    for number, line in enumerate(lines):
        line["anchor"] = f"t{key}-{number}"
    for kind, title in TITLES.items():
        section = of_kind(lines, kind)
        if section and title:
            rows += f'<tr><th colspan="3">{title}</th></tr>'
        rows += _html_rows(section, "position")
    listing = f"<p><small>{LEGEND}</small></p><table>{rows}</table>" if lines else "<p>No events.</p>"
    if notice := notice_on(text):
        listing = f"<p><b>{escape(notice)}</b></p>{listing}"
    marked = _marked_text(text, lines, times)
    return f'{OPENING}<div>{listing}</div><div><p style="white-space: pre-wrap">{marked}</p></div></div>'


def _html_rows(lines: Sequence[Line], first_column: str) -> str:
    rows = ""
    for line in lines:
        classes = "line unsure" if line["confidence"] < UNSURE else "line"
        if line["kind"] != "event":
            classes += " apart"
        attributes = f'class="{classes}" title="{escape(line["sentence"])}"'
        before, word, after = map(escape, shown_phrase(line))
        phrase = f"{before}<mark>{word}</mark>{after}"
        if anchor := line.get("anchor"):
            attributes += f' id="{anchor}"'
            phrase = f'<a href="#{anchor}w">{phrase}</a>'
        if when := shown_date(line):
            phrase = f"<time><b>{escape(when)}</b></time> {phrase}"
        rows += (
            f"<tr {attributes}><td>{escape(str(line[first_column]))}</td><td>{phrase}</td>"
            f"<td><small>{escape(_basis(line))}; {shown_confidence(line)}</small></td></tr>"
        )
    return rows


def _marked_text(text: str, lines: Sequence[Line], times: Sequence[Line]) -> str:
    """The text as HTML, with its events marked and its times underlined."""
    marks = []  # start, end, opening tags, closing tags
    for line in lines:
        apart = "" if line["kind"] == "event" else ' class="apart"'
        opening = f'<a href="#{line["anchor"]}" id="{line["anchor"]}w"><mark{apart}>'
        marks.append((line["start"], line["end"], opening, f"<sub>{line['position']}</sub></mark></a>"))
    marks += [(time["start"], time["end"], f'<u title="{escape(time["value"])}">', "</u>") for time in times]
    html, done = "", 0
    for start, end, opening, closing in sorted(marks, key=lambda mark: mark[0]):
        if start >= done:  # of two that overlap, the first is marked
            html += f"{escape(text[done:start])}{opening}{escape(text[start:end])}{closing}"
            done = end
    return html + escape(text[done:])


def as_chronology(lines: Sequence[Line], form: str) -> str:
    """The events that have a year, as `text` or as `html`."""
    events = listed_lines(of_kind(lines, "event"))
    dated = [line for line in events if moment_of(line["date"])]
    note = f"By date. Lines without a year, which are left out: {len(events) - len(dated)}."
    if form == "text":
        return "\n".join([*_text_rows(dated, "document"), note, ""])
    rows = _html_rows(dated, "document")
    return f"<h2>Chronology</h2>{OPENING}<div><p><small>{note}</small></p><table>{rows}</table></div></div>\n"


def printable(text: str) -> str:
    """Without the characters that would steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(lines: Sequence[Line]) -> str:
    lines, rows = listed_lines(lines), []
    for kind, title in TITLES.items():
        section = of_kind(lines, kind)
        if section and title:
            rows.append(f"{title}:")
        rows += _text_rows(section, "position")
    return "\n".join(rows) or "No events."


def _text_rows(lines: Sequence[Line], first_column: str) -> list[str]:
    first_width = max([3, *(len(str(line[first_column])) for line in lines)])
    date_width = max((len(when) + 2 for when in map(shown_date, lines) if when), default=0)
    rows = []
    for line in lines:
        before, word, after = shown_phrase(line)
        phrase = f"{before}*{word}*{after}" if word else before
        row = f"{line[first_column]:{first_width}}  {shown_date(line):{date_width}}{phrase}"
        rows.append(printable(f"{row}  ({_basis(line)}; {shown_confidence(line)})"))
    return rows
