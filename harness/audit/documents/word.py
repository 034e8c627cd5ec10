"""Word's docx."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace

import docx
from docx.oxml.ns import qn
from docx.table import Table
from lxml.etree import _Element as Element

from harness.audit.documents.captions import (
    caption_label,
    is_footnote,
    is_section_heading,
    labelled,
    next_section,
    section_at,
)
from harness.audit.documents.inline import Run, cell_of, note, prose
from harness.audit.documents.model import Cell, Document, Grid, Passage, placed
from harness.errors import InputError
from harness.tables.formats import MAX_BYTES

_SIGNS = {qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:tab"): " ", qn("w:noBreakHyphen"): "-"}
_SYMBOLS = {"F0B1": "±", "F02D": "−", "F0A3": "≤", "F0B3": "≥", "F0B4": "×", "F06B": "κ", "F025": "%"}


def read_docx(content: bytes, name: str) -> Document:
    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise ValueError(f"unpacked, it is over the limit of {MAX_BYTES // 2**20} MiB")
        source = docx.Document(io.BytesIO(content))
        blocks = list(source.iter_inner_content())
    except Exception as error:  # python-docx passes on whatever its zip and XML readers raise
        raise InputError(f"it is damaged, has a password or is not docx ({error})") from error
    blocks = [block for block in blocks if isinstance(block, Table) or prose(_runs(block._p))]
    texts = ["" if isinstance(block, Table) else prose(_runs(block._p)) for block in blocks]
    document, section, used = Document(name), "", set[int]()
    for index, block in enumerate(blocks):
        if isinstance(block, Table):
            near = [i for i in (index - 1, index - 2, index + 1) if 0 <= i < len(texts) and i not in used]
            at = next((i for i in near if caption_label(texts[i])), None)
            own = range(0) if at is None else range(at, max(index, at + 1))  # a caption above may take two lines
            used.update(own)
            after = blocks[index + 1] if index + 1 < len(blocks) else block
            footnotes = "" if isinstance(after, Table) else note(_runs(after._p))
            footnotes = footnotes if is_footnote(footnotes) else ""
            label, caption = labelled(" ".join(texts[i] for i in own))
            document.grids.append(Grid(_cells(block._tbl), label, caption.strip(), footnotes))
    for index, (block, text) in enumerate(zip(blocks, texts, strict=True)):
        if isinstance(block, Table) or index in used:
            continue
        if label := caption_label(text):
            if all(grid.label != label for grid in document.grids):
                document.unread.append(f"{label}: no table stands beside its caption; it may be a picture")
        elif (block._p.style or "").startswith("Heading") or is_section_heading(text):
            section = next_section(section, text)
        else:
            section = section_at(section, text)
            document.passages.append(Passage(text, section))
    return document


def _setting(element: Element, *path: str) -> str | None:
    found = element.find("/".join(map(qn, path)))
    return None if found is None else found.get(qn("w:val")) or ""


def _runs(element: Element) -> Iterator[Run]:
    """With tracked changes accepted: deleted text is in another element."""
    for paragraph in element.iter(qn("w:p")):
        for run in paragraph.iter(qn("w:r"), qn("m:r")):
            if next(run.iterancestors(qn("w:moveFrom")), None) is not None:
                continue
            text = "".join(map(_characters, run))
            bold = _setting(run, "w:rPr", "w:b") not in (None, "0", "false")
            yield Run(text, bold, _setting(run, "w:rPr", "w:vertAlign") == "superscript")
        yield Run("\n")


def _characters(part: Element) -> str:
    if part.tag in (qn("w:t"), qn("m:t")):
        return part.text or ""
    return _SIGNS.get(part.tag) or _SYMBOLS.get(part.get(qn("w:char")) or "", "")


def _cells(table: Element) -> list[Cell]:
    def amount(element: Element, *path: str) -> int:
        return int(value) if (value := _setting(element, *path) or "").isdecimal() else 0

    rows: list[list[Cell]] = []
    above: dict[int, tuple[int, int]] = {}  # the cell that a merge in this column would lengthen
    for row in table.findall(qn("w:tr")):
        column = amount(row, "w:trPr", "w:gridBefore")
        rows.append([Cell("", columns=column)] if column else [])
        for cell in row.findall(qn("w:tc")):
            width = amount(cell, "w:tcPr", "w:gridSpan") or 1
            if _setting(cell, "w:tcPr", "w:vMerge") in ("", "continue") and column in above:
                line, index = above[column]
                rows[line][index] = replace(rows[line][index], rows=len(rows) - line)
            else:
                above[column] = len(rows) - 1, len(rows[-1])
                rows[-1].append(cell_of(_runs(cell), columns=width))
            column += width
    return placed(rows)
