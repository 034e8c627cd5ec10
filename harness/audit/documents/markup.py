"""HTML and JATS, whose tables have the same elements."""

import re
from collections.abc import Iterator
from html import unescape
from itertools import islice, takewhile

from lxml import etree
from lxml.etree import _Element as Element

from harness.audit.documents.captions import LABEL, caption_label, labelled, next_section, section_named
from harness.audit.documents.inline import Run, cell_of, note, prose
from harness.audit.documents.latex import inline_runs
from harness.audit.documents.model import Cell, Document, Grid, Passage, placed
from harness.errors import InputError

_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = {"p", "div", "li", "tr", "title", "list-item", "def-item", "fn", "dd", "section", "figcaption", *_HEADINGS}
_EDGES = dict.fromkeys(_BLOCKS, "\n") | {"td": " ", "label": " "}  # what parts an element from the text around it
_SKIPPED = {"script", "style", "head", "nav", "button", "noscript", "annotation", "annotation-xml", "object-id"}
_FLOATS = {"table", "table-wrap", "fig", "ref-list"}
_BOLD_STYLE = re.compile(r"font-weight:\s*(?:bold|[6-9]00)|ltx_font_bold")


def read_html(text: str, name: str) -> Document:
    document = Document(name)
    if (root := _html(text)) is not None:
        _walk_html(root, document, "")
    return document


def inline_cell(html: str) -> Cell:
    root = _html(f"<p>{html}</p>")
    return cell_of(() if root is None else _runs(root))


def read_jats(content: bytes, name: str) -> Document:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, remove_comments=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"it is not well-formed XML ({error.msg})") from error
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2]
    if root.tag == "html":
        return read_html(etree.tostring(root, encoding="unicode"), name)
    if next(root.iter("article-meta", "body", "table-wrap"), None) is None:
        raise InputError("it is XML, but not a JATS article")
    etree.strip_elements(root, "sub-article", "response")  # reviews and replies
    document = Document(name)
    for wrap in root.iter("table-wrap", "array"):
        label, caption = labelled(" ".join(map(_prose, [*wrap.findall("label"), *wrap.findall("caption")])))
        footnotes = " ".join(note(_runs(foot)) for foot in wrap.iter("table-wrap-foot"))
        tables = [cells for table in (list(wrap.iter("table")) or [wrap]) if (cells := _cells(table))]
        document.grids.extend(Grid(cells, label, caption, footnotes) for cells in tables)
        if not tables:
            document.unread.append(f"{label or 'A table'}: the file holds only a picture of it, or no rows")
    for paragraph in root.iter("p"):
        around = list(paragraph.iterancestors())
        tags = {parent.tag for parent in around}
        if tags & {"abstract", "body", "app"} and not tags & {*_FLOATS, "p"} and (text := _prose(paragraph)):
            titles = [title for parent in around if parent.tag == "sec" for title in parent.findall("title")]
            section = "Abstract" if "abstract" in tags else section_named("".join(map(_prose, titles[-1:])))
            document.passages.append(Passage(text, section))
    return document


def _html(text: str) -> Element | None:
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True)
    return etree.fromstring(text.encode(errors="replace"), parser) if text.strip() else None


def _runs(element: Element, bold: bool = False, raised: bool = False) -> Iterator[Run]:
    tag = element.tag
    bold = bold or tag in ("b", "strong", "bold") or bool(_BOLD_STYLE.search(_styles(element)))
    raised = raised or tag == "sup" or element.get("ref-type") in ("table-fn", "fn")
    text = element.text or ""
    if tag == "tex-math":
        yield from inline_runs(text)
        return
    yield Run(re.sub(r"\s+", " ", text), bold, raised)
    children = list(element)
    if tag == "alternatives":
        children = [child for child in children if child.tag == "math"][:1] or children
    for index, child in enumerate(children):
        if child.tag is etree.Entity:
            yield Run(unescape(child.text or ""), bold, raised)
        elif child.tag in ("br", "break"):
            yield Run("\n")
        elif isinstance(child.tag, str) and child.tag not in _SKIPPED and (child.tag not in _FLOATS or _in_cell(child)):
            edge = Run(_EDGES.get(child.tag, ""))
            yield from (edge, *_runs(child, bold, raised or (tag == "msup" and index == 1)), edge)
        yield Run(re.sub(r"\s+", " ", child.tail or ""), bold, raised)


def _prose(element: Element) -> str:
    return prose(_runs(element))


def _styles(element: Element) -> str:
    return " ".join(element.get(key) or "" for key in ("style", "class", "id"))


def _has_table(element: Element) -> bool:
    return next(element.iter("table"), None) is not None


def _in_cell(element: Element) -> bool:
    return next(element.iterancestors("td", "th"), None) is not None


def _cells(table: Element) -> list[Cell]:
    def span(cell: Element, key: str) -> int:
        found = re.match(r"\s*(\d{1,6})", cell.get(key) or "")
        return int(found[1]) if found else 1

    rows = [row for path in ("thead/tr", "tr", "tbody/tr", "tfoot/tr") for row in table.findall(path)]
    lines = []
    for row in rows:
        left = 1 + sum(1 for _ in row.itersiblings("tr")) if row.find("*[@rowspan]") is not None else 1
        # A span ends with its group of rows, and 0 means all of them.
        cells = row.iterchildren("td", "th")
        lines.append([cell_of(_runs(c), min(span(c, "rowspan") or left, left), span(c, "colspan")) for c in cells])
    return placed(lines)


def _walk_html(element: Element, document: Document, section: str) -> str:
    """Returns the section that the element ends in."""
    if element.tag in _SKIPPED:
        return section
    if element.tag == "table" and not any(len(inner.findall(".//td")) > 3 for inner in element.iterfind(".//table")):
        if cells := _cells(element):
            document.grids.append(_captioned(element, cells))
    elif element.tag in _HEADINGS:
        section = next_section(section, _prose(element))
    elif element.tag == "pre":
        from harness.audit.documents.pasted import read_pasted

        inner = read_pasted("".join(map(str, element.itertext())), document.name)
        document.grids.extend(inner.grids)
        document.passages.extend(inner.passages)
    elif any(inner.tag in _BLOCKS or inner.tag in ("table", "pre") for inner in element.iterdescendants()):
        before, count = section, len(document.passages)
        for child in element.iterchildren(etree.Element):
            section = _walk_html(child, document, section)
        if before != section == "Abstract" and len(document.passages) > count:
            section = ""  # it ends with its element, even if no heading follows
    elif text := _prose(element):
        if not (label := caption_label(text)):
            around = " ".join(map(_styles, element.iterancestors("div", "section")))
            in_abstract = re.search(r"(?i)\babstract|_abstract", around)
            document.passages.append(Passage(text, "Abstract" if in_abstract else section))
        elif labelled(text)[1] and not any(map(_has_table, _near(element))):
            document.unread.append(f"{label}: the page holds only its caption, with a picture or a link")
    return section


def _near(element: Element) -> Iterator[Element]:
    """The neighbours of an element and of its nearest ancestors, the closest first."""
    for node in [element, *element.iterancestors()][:4]:
        before = list(node.itersiblings(etree.Element, preceding=True))[:3]
        yield from (*before, *list(node.itersiblings(etree.Element))[:1])


def _captioned(table: Element, cells: list[Cell]) -> Grid:
    caption = " ".join(map(_prose, table.findall("caption")))
    captions = (near for near in _near(table) if not _has_table(near) and caption_label(_prose(near)))
    if not LABEL.match(caption) and (near := next(captions, None)) is not None:
        text, after = _prose(near), near.getnext()
        if LABEL.fullmatch(text) and after is not None and not _has_table(after):
            text = f"{text} {_prose(after)}"
        caption = f"{text} {caption}"
    later = (e for node in [table, *table.iterancestors()][:3] for e in islice(node.itersiblings(etree.Element), 3))
    before_next_table = takewhile(lambda element: not _has_table(element), later)
    notes = [element for element in before_next_table if re.search(r"(?i)foot(?!er)|legend|tnote", _styles(element))]
    return Grid(cells, *labelled(caption.strip()), note(_runs(notes[0])) if notes else "")
