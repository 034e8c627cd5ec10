"""A PDF to its tables and paragraphs."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

import pypdfium2

from harness.audit.documents.captions import caption_label, labelled
from harness.audit.documents.model import Document, Grid
from harness.audit.documents.pdf.page import read_rules, read_words
from harness.audit.documents.pdf.passages import passages_of
from harness.audit.documents.pdf.phrases import Block, Phrase, blocks_of, body_type, lines_of, phrases_by_direction
from harness.audit.documents.pdf.regions import Region, figures_in, find_regions
from harness.audit.documents.pdf.table import grid_of
from harness.errors import InputError
from harness.text import some

MAX_PAGES = 300
MAX_PHRASES = 4000  # on one page


class _Sheet(NamedTuple):
    """The text of a page that runs in one direction."""

    page: int
    turns: int
    phrases: list[Phrase]


def read_pdf(content: bytes, name: str) -> Document:
    try:
        with pypdfium2.PdfDocument(content) as pdf:
            return _read(pdf, Document(name))
    except pypdfium2.PdfiumError as error:
        if re.search("(?i)password|security", str(error)):
            raise InputError("it is encrypted. Save a copy without the password") from error
        raise InputError("it is damaged, or not a PDF") from error


def _read(pdf: Any, document: Document) -> Document:
    if len(pdf) > MAX_PAGES:
        raise InputError(f"it has {len(pdf):,} pages, over the limit of {MAX_PAGES}. Save those with results apart")
    pages = list(pdf)
    sheets = [
        _Sheet(number, turns, phrases)
        for number, page in enumerate(pages, start=1)
        for turns, phrases in phrases_by_direction(read_words(page)).items()
    ]
    sheets = _without_margins(sheets, len(pages))
    size, width = body_type(phrase for sheet in sheets for phrase in sheet.phrases)
    text: list[tuple[int, Block]] = []
    tables = _Tables(document)
    for sheet in sheets:
        if len(sheet.phrases) > MAX_PHRASES:
            document.unread.append(f"Page {sheet.page}: it is over the limit of {MAX_PHRASES:,} pieces of text")
            continue
        blocks, regions = blocks_of(sheet.phrases, width), []
        rows = sum(len(line) > 1 and figures_in(line) > 1 for line in lines_of(sheet.phrases))
        if rows > 1 or any(block.label for block in blocks):
            rules = read_rules(pages[sheet.page - 1], sheet.turns)
            found = find_regions(blocks, rules, size)
            regions = [region for region in found if tables.add(region, *grid_of(region, rules, sheet.page), blocks)]
        captions = [region.caption for region in regions]
        tables.waiting += [(sheet.page, block) for block in blocks if block.label and block not in captions]
        taken = {phrase for region in regions for phrase in region.phrases + region.footnotes}
        if sum(map(_is_stray_row, lines_of(p for p in sheet.phrases if p not in taken))) > 1:
            document.unread.append(f"Page {sheet.page}: some rows of figures fit no table that was found")
        text += [(sheet.page, block) for block in blocks if not block.label and block.lines[0] not in taken]
    tables.name_unread()
    letters = Counter[int]()
    for sheet in sheets:
        letters[sheet.page] += sum(char.isalnum() for phrase in sheet.phrases for char in phrase.text)
    if blank := [str(number) for number in range(1, len(pages) + 1) if letters[number] < 20]:
        document.unread.append(f"Page{'s' if blank[1:] else ''} {some(blank, 12)}: no text, as in a scan or a picture")
    document.passages.extend(passages_of(text, size))
    return document


def _is_stray_row(line: list[Phrase]) -> bool:
    """A name and then decimals, which unlike those of an axis are not evenly spaced."""
    values = [float(found[0]) for p in line[1:] if p.is_number and (found := re.match(r"\d+\.\d+", p.text))]
    steps = {round(abs(b - a), 6) for a, b in pairwise(values)}
    return not line[0].is_number and len(line[0].words) < 6 and len(steps) > 1 and 2 * len(values) > len(line)


def _without_margins(sheets: list[_Sheet], pages: int) -> list[_Sheet]:
    """Running heads and page numbers are the outermost lines, and come again at the same height."""

    def key(phrase: Phrase) -> tuple[str, int]:
        return re.sub(r"\d+", "0", phrase.text), round(phrase.y / 3)

    outer = [
        [phrase for line in lines[:2] + lines[2:][-2:] if figures_in(line) < 2 and len(line) < 4 for phrase in line]
        for lines in (lines_of(sheet.phrases) for sheet in sheets)
    ]
    seen = Counter(found for phrases in outer for found in set(map(key, phrases)))
    margins = {p for p in chain(*outer) if seen[key(p)] > max(2, pages / 3) and not caption_label(p.text)}
    return [sheet._replace(phrases=[phrase for phrase in sheet.phrases if phrase not in margins]) for sheet in sheets]


class _Tables:
    """Keeps the regions that are tables, and joins up those that run over a page."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.waiting: list[tuple[int, Block]] = []  # captions without a table
        self.depth = 0  # of the last table's header
        self.right = 0.0  # its right edge

    def add(self, region: Region, grid: Grid, depth: int, blocks: list[Block]) -> bool:
        last = self.document.grids[-1] if self.document.grids else None
        first_on_page = not any(b.is_prose and b.bottom < region.top for b in filter(region.shares_width, blocks))
        next_page = bool(last and last.page and grid.page == last.page + 1)
        next_column = bool(last and grid.page == last.page and self.right < region.left)
        goes_on = first_on_page and (next_page or next_column) and _is_table(region, blocks)
        if last and (grid.label == last.label != "" or (not grid.label and goes_on and grid.width == last.width)):
            if not depth and grid.width == last.width:
                header = [cell for cell in last.cells if cell.row < self.depth]
                cells = header + [replace(cell, row=cell.row + self.depth) for cell in grid.cells]
                doubt = grid.doubt or ("" if grid.label else "its header was taken from the table before it")
                grid, depth = replace(grid, cells=cells, doubt=doubt), self.depth
            if not grid.label or len(grid.caption) < 20:
                grid = replace(grid, label=last.label, caption=last.caption)
        elif not grid.label:
            if grid.width < 2 or not depth or not _is_table(region, blocks):
                return False
            if first_on_page and self.waiting and self.waiting[-1][0] + 1 == grid.page:
                label, caption = labelled(self.waiting.pop()[1].text)
                grid = replace(grid, label=label, caption=caption)
            elif not region.ruled:
                grid = replace(grid, doubt=grid.doubt or "it has neither a caption nor rules, and may be no table")
        elif grid.width < 2:
            return False
        self.document.grids.append(grid)
        self.depth, self.right = depth, region.right
        return True

    def name_unread(self) -> None:
        named = {grid.label for grid in self.document.grids}
        for page, block in self.waiting:
            if block.label not in named or re.search(r"(?i)\bcont(?:inued|\.)", block.text[:40]):
                named.add(block.label)
                self.document.unread.append(
                    f"{block.label}, page {page}: no rows of text were found by its caption; it may be a picture"
                )


def _is_table(region: Region, blocks: list[Block]) -> bool:
    """Without a caption, the numbers on a chart's axes and the parts of a formula must not pass for one."""
    rows = [figures for line in region.lines if (figures := sum(phrase.is_number for phrase in line))]
    pictured = any(b.is_picture_caption and 0 < b.top - region.bottom < 60 for b in filter(region.shares_width, blocks))
    worded = sum(bool(re.search("[A-Za-z]{2}", phrase.text)) for phrase in region.phrases) > 2
    filled = 3 * sum(rows) > len(region.phrases) and (region.ruled or Counter(rows).most_common(1)[0][1] > 1)
    ticks = sum(len(line) == 1 and line[0].is_number for line in region.lines)
    return filled and worded and not pictured and 2 * ticks < len(rows)
