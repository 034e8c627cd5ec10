"""CSV files and workbooks, whose cells stay as they are, and where they are."""

import re
from collections.abc import Iterable

from harness.audit.documents.model import MAX_CELLS, Cell, Document, Grid
from harness.errors import InputError
from harness.tables.formats import Row, text_layouts, workbook_layouts

SEPARATORS = "\t;,"  # in the order of `text_layouts`

_ID_HEADER = re.compile(r'(?im)(?:^|[\t;,]) *"?id"? *[\t;,]|[\t;,] *"?id"? *\r?$')


def read_workbook(content: bytes, name: str) -> Document:
    grids = [Grid(_cells(layout.rows()), label=layout.sheet) for layout in workbook_layouts(content, "it")]
    return Document(name, [grid for grid in grids if grid.cells])


def has_id_column(text: str) -> bool:
    """Such text was written as one table, and not copied out of a paper."""
    return any(_ID_HEADER.search(line) and ". " not in line for line in text[:9999].strip().splitlines()[:4])


def read_sheet(text: str, name: str) -> Document:
    """One grid. Decimal commas and notes hold separators too, so the one that parts the rows evenly is taken."""
    lines = [re.sub(r'"[^"]*"', "x", line) for line in text[:9999].splitlines()]
    start = [line for line in lines if line.strip(f"{SEPARATORS} ")][:6]

    def agreeing(sign: str) -> int:
        """The lines from a header on that have as many cells as it has, if it is one of the first three."""
        counts = [line.count(sign) for line in start]
        return max((2 * counts[top:].count(count) - top for top, count in enumerate(counts[:3]) if count), default=0)

    separator = max(SEPARATORS, key=agreeing)
    grid = delimited(text, separator)
    return Document(name, [grid] if grid.cells else [])


def delimited(text: str, separator: str, first_line: int = 0) -> Grid:
    """A cell's row is its line of the text, so that a message can name it."""
    rows = [(first_line + number, cells) for number, cells in split(text, separator) if any(cells)]
    widths = [(number, len(cells)) for number, cells in rows if any(cells[1:])]
    first = widths[0][1] if widths else 0
    odd = (f"row {number} has {width} cells where the first has {first}" for number, width in widths if width != first)
    return Grid(_cells(rows), doubt=next(odd, ""))


def split(text: str, separator: str) -> Iterable[Row]:
    return text_layouts(text, "the table")[SEPARATORS.index(separator)].rows()


def _cells(rows: Iterable[Row]) -> list[Cell]:
    cells: list[Cell] = []
    size = 0
    for number, texts in rows:
        if (size := size + max(1, len(texts))) > MAX_CELLS:
            raise InputError(f"a table is over the limit of {MAX_CELLS:,} cells")
        cells += [Cell(text, number - 1, column) for column, text in enumerate(texts) if text]
    return cells
