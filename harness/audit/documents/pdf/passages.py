"""The blocks of text outside the tables, joined into paragraphs under their headings."""

import re
from dataclasses import dataclass

from harness.audit.documents.captions import is_section_heading, next_section, section_at, section_named
from harness.audit.documents.model import Passage
from harness.audit.documents.pdf.phrases import Block, unwrapped

_SMALL_PRINT = re.compile(
    r"(?i).{0,150}?(?:©|copyright|creative commons|open.access article|correspond(?:ence|ing author)|citation:)"
)
_PART = re.compile(r"(?i)(?:background|purpose|objectives?|aims?|methods?|results|discussion|conclusions?)[:.]")


@dataclass
class _Paragraph:
    text: str
    section: str
    page: int
    size: float


def passages_of(blocks: list[tuple[int, Block]], size: float) -> list[Passage]:
    paragraphs: list[_Paragraph] = []
    section, parts = "", list[str]()  # the headings inside the abstract
    broken: _Paragraph | None = None  # by the end of a column or page
    for page, block in blocks:
        text, first = block.text, block.lines[0]
        stands_out = len(block.lines) < 3 and (first.bold or first.size > 1.1 * size or text.isupper())
        abstract = [p for p in paragraphs if p.section == "Abstract"] if section == "Abstract" else []
        if is_section_heading(text) or (stands_out and re.match(r"(?:\d\.?|[IVX]+\.) [A-Z][A-Za-z]", text)):
            name = section_named(text).casefold()
            # An abstract with headings starts with one, and has each once.
            inside = not abstract or (bool(parts) and name not in parts)
            if section == "Abstract":
                parts.append(name)
            section, broken = next_section(section if inside else "", text), None
        elif re.search("[A-Za-z]{2}", text):
            if broken and re.match(r"[a-z\d(]", text) and abs(first.size - broken.size) < 0.3:
                paragraph = broken
                paragraph.text = unwrapped([paragraph.text, text])
            else:
                section = section_at(section, text)
                aside = section == "Abstract" and _is_aside(text, page, first.size, abstract, bool(parts))
                paragraphs.append(paragraph := _Paragraph(text, "" if aside else section, page, first.size))
            if block.is_prose and not block.is_picture_caption and (not broken or first.size > broken.size - 0.3):
                broken = None if re.search(r"[.?!:]$", text) else paragraph
    if all(paragraph.section != "Abstract" for paragraph in paragraphs):
        _mark_abstract([paragraph for paragraph in paragraphs if paragraph.page == 1])
    return [Passage(paragraph.text, paragraph.section, paragraph.page) for paragraph in paragraphs]


def _is_aside(text: str, page: int, size: float, abstract: list[_Paragraph], has_headings: bool) -> bool:
    """Affiliations, a licence, or an introduction without a heading."""
    start = next((paragraph for paragraph in abstract if len(paragraph.text) > 100), None)
    if start is None or _PART.match(text):
        return False
    return abs(size - start.size) > 0.3 or bool(_SMALL_PRINT.match(text)) or (page > start.page and not has_headings)


def _mark_abstract(opening: list[_Paragraph]) -> None:
    """Some journals give it no heading: it is in labelled parts, or is the first long paragraph."""
    found = [paragraph for paragraph in opening if _PART.match(paragraph.text)]
    long = [p for p in opening if not p.section and len(p.text) > 500 and p.text.count(". ") > 2]
    long = [paragraph for paragraph in long if not _SMALL_PRINT.match(paragraph.text)]
    for paragraph in found if len(found) > 2 else long[:1]:
        paragraph.section = "Abstract"
