"""What every format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.errors import InputError

MAX_SPAN = 200  # columns
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Cell:
    text: str  # without footnote marks; a line break inside the cell is a newline
    row: int = 0
    column: int = 0
    rows: int = 1  # how many it spans
    columns: int = 1
    bold: bool = False
    marks: str = ""  # superscripts and footnote marks


Row = dict[int, Cell]  # by column; a merged cell stands in each place that it covers


@dataclass(frozen=True)
class Grid:
    """One table."""

    cells: list[Cell]
    label: str = ""  # as in "Table 2"
    caption: str = ""
    footnotes: str = ""
    page: int | None = None
    doubt: str = ""  # why its cells may stand in the wrong row or column

    @property
    def width(self) -> int:
        return max((cell.column + cell.columns for cell in self.cells), default=0)

    def rows(self) -> dict[int, Row]:
        rows: dict[int, Row] = {}
        for cell in sorted(self.cells, key=lambda cell: (cell.row, cell.column)):
            for row in range(cell.row, cell.row + cell.rows):
                rows.setdefault(row, {}).update(dict.fromkeys(range(cell.column, cell.column + cell.columns), cell))
        return dict(sorted(rows.items()))


@dataclass(frozen=True)
class Passage:
    """A paragraph of running text."""

    text: str
    section: str = ""  # "Abstract" for the abstract
    page: int | None = None


@dataclass(frozen=True)
class Document:
    name: str
    grids: list[Grid] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # each table or page that could not be read, and why


def placed(rows: Sequence[Sequence[Cell]], *, filled: bool = False) -> list[Cell]:
    """Each cell at the first place of its row that no span covers, as in HTML. Empty cells are left out.

    `filled`: the rows keep a cell under each span, as in LaTeX. Heights then move nothing, and stay as they are.
    """
    cells: list[Cell] = []
    covered_until: dict[int, int] = {}
    area = 0
    for row, given in enumerate(rows):
        column = 0
        for cell in given:
            while covered_until.get(column, 0) > row:
                column += 1
            height = 1 if filled else max(1, min(cell.rows, len(rows) - row))
            width = max(1, min(cell.columns, MAX_SPAN))
            if (area := area + height * width) > MAX_CELLS:
                raise InputError(f"a table is over the limit of {MAX_CELLS:,} cells")
            if cell.text or cell.marks:
                cells.append(replace(cell, row=row, column=column, rows=cell.rows if filled else height, columns=width))
            covered_until.update(dict.fromkeys(range(column, column + width), row + height))
            column += width
    return cells
