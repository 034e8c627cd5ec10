"""Captions, footnotes and section headings, known by their words."""

import re

from harness.audit.documents.inline import tidy

LABEL = re.compile(
    r"((?:(?:Supplementary|Supplemental|Appendix|Extended Data|S\d+)\s+)?e?(?i:t ?a ?b ?l ?e|tab\.)\s*"
    r"(?:[A-Z]?[.-]?\d+(?:[.-]\d+)?[A-Za-z]?|[IVXL]+)\b)[\s.:|–—-]*"
)
KEYWORDS = re.compile(r"(?i)key ?words|index terms")
_PARTS = (
    r"introduction|(?:materials?|patients|subjects) and methods?|methodology|related works?|references|bibliography"
    r"|literature review|acknowledge?ments?|experiments?|(?:experimental )?results and discussions?|appendix"
)
_ALSO_IN_ABSTRACTS = r"background|methods?|results?|conclusions?|discussion|objectives?|purpose|aims?"
_FOOTNOTE = re.compile(
    r"[*†‡§¶#ǂ]|[a-h]\)? [A-Z]|(?:Notes?|Abbreviations?|Legend)\b|(?:Data|Values|Numbers) (?:are|in)\b|Bold\b"
    r"|[A-Z][A-Za-z0-9+-]*[A-Z0-9c-n]\s?[,:=]\s?\w[^.;]*[;,] *[A-Z]\w*\s?[,:=]|[A-Z]{2,}\s?[,:=] ?\w"
)


def labelled(caption: str) -> tuple[str, str]:
    """The label at the start of a caption, if it has one, and the rest."""
    found = LABEL.match(caption)
    if not found:
        return "", caption
    return re.sub(r"(?i)t ?a ?b ?l ?e\s*", "Table ", found[1]), caption[found.end() :]


def section_named(heading: str) -> str:
    heading = re.sub(r"^(?:\d+(?:\.\d+)*\.?|[IVX]+\.)\s*\|?\s*", "", tidy(heading)).rstrip(":.")
    return "Abstract" if heading.replace(" ", "").casefold() == "abstract" else heading


def caption_label(text: str) -> str:
    """The label, if this is a caption and not a sentence that starts with "Table 2"."""
    found = LABEL.match(text)
    if not found or re.match(r"[,;)]", rest := text[found.end() :]):
        return ""
    return labelled(text)[0] if not rest[:1].islower() or re.search("[.:|]", text[found.end(1) : found.end()]) else ""


def is_footnote(text: str) -> bool:
    return bool(_FOOTNOTE.match(text))


def is_section_heading(text: str) -> bool:
    like_title = len(text) < 50 and (not text.islower() or "a b s" in text)
    return like_title and bool(re.fullmatch(f"(?i)abstract|{_PARTS}|{_ALSO_IN_ABSTRACTS}", section_named(text)))


def next_section(section: str, heading: str) -> str:
    """A structured abstract has headings of its own."""
    inside = section == "Abstract" and re.fullmatch(f"(?i)(?:{_ALSO_IN_ABSTRACTS}):?", heading.strip())
    return section if inside else section_named(heading)


def section_at(section: str, paragraph: str) -> str:
    """An abstract may start and end without a heading."""
    if re.match(r"(?:Abstract|ABSTRACT)\s*(?:[-–—:.]|\s[A-Z])", paragraph):
        return "Abstract"
    return "" if section == "Abstract" and KEYWORDS.match(paragraph) else section
