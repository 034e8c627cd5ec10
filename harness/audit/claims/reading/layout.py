"""Which cells of a grid are headers, names and values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from harness.audit.claims.reading.cells import is_aside, is_value, plain
from harness.audit.claims.reading.headings import (
    COLUMNS,
    heading,
    metric_in,
    names_figure,
    names_interval,
    split_header,
)
from harness.audit.documents.model import Cell, Grid, Row


@dataclass
class Line:
    """A row or a column of values."""

    index: int
    names: list[str]  # from the outermost header to the innermost
    asides: list[int] = field(default_factory=list)  # the lines that hold its intervals or spreads

    @property
    def name(self) -> str:
        return self.names[-1] if self.names else ""


@dataclass
class Block:
    """A header and the rows under it. A table that repeats its header has several."""

    header: list[Row] = field(default_factory=list)
    rows: dict[int, Row] = field(default_factory=dict)
    sections: dict[int, str] = field(default_factory=dict)  # by row: the heading of its group of rows
    title: str = ""
    typed: bool = False  # it is a claims file, with our own column names

    @property
    def columns(self) -> list[int]:
        return sorted({column for row in (*self.header, *self.rows.values()) for column in row})

    @property
    def value_columns(self) -> list[int]:
        return list(filter(self.holds_values, self.columns))

    def texts(self, column: int) -> list[str]:
        return [text for row in self.rows.values() if column in row and (text := plain(row[column].text))]

    def holds_values(self, column: int) -> bool:
        texts = self.texts(column)
        return 2 * sum(map(is_value, texts)) >= len(texts) > 0

    def headers(self, column: int) -> list[str]:
        """From the top down. A name that was wrapped over several lines is put together again."""
        cells = list(dict.fromkeys(row[column] for row in self.header if column in row))
        names: list[str] = []
        for above, cell in zip([None, *cells], cells, strict=False):
            text = " ".join(cell.text.split())
            if above and (above.column, above.columns) == (cell.column, cell.columns) and _wraps(names[-1], text):
                names[-1] += f" {text}"
            else:
                names.append("" if self._only_groups(cell) else text)
        return list(filter(None, names))

    def _only_groups(self, cell: Cell) -> bool:
        """As `Diagnostic accuracy` does, above `Cut-off`, `Sensitivity` and `Specificity`."""
        under = (row.get(cell.column + i) for row in self.header for i in range(cell.columns))
        return (
            cell.columns > 1
            and names_figure(cell.text)
            and any(other and other.row > cell.row and names_figure(other.text) for other in under)
        )


def _wraps(above: str, below: str) -> bool:
    whole, last = heading(f"{above} {below}"), heading(below)
    if last and last.is_figure and not last.rest:
        return bool(whole and not whole.rest and len(whole.fields) == 1)
    return True


def is_typed(row: Row) -> bool:
    """Whether a header is that of a claims file."""
    texts = [cell.text.strip() for cell in row.values()]
    known = [text for text in texts if heading(text)]
    if not any(map(names_figure, known)) and not set(known) - {"id"} & COLUMNS.keys():
        return False
    return "id" in map(str.casefold, texts) or (len(known) > 1 and all(text in COLUMNS for text in known))


def blocks(grid: Grid) -> list[Block]:
    found = list(_blocks(grid))
    sections = {section for block in found for section in block.sections.values()}
    if len(sections) == 1 and not names_figure(*sections):  # a title, which tells no rows apart
        for block in found:
            block.title, block.sections = next(iter(sections)), dict.fromkeys(block.sections, "")
    return found


def _blocks(grid: Grid) -> Iterator[Block]:
    rows = grid.rows()
    block, section = Block(), ""
    for index, row in rows.items():
        own = [cell for cell in dict.fromkeys(row.values()) if cell.row == index and plain(cell.text)]
        if block.typed:
            if [cell.text for cell in row.values()] != [cell.text for cell in block.header[0].values()]:
                block.rows[index] = row
        elif not own or _has_only_gaps(row, block):
            continue
        elif _has_values(own, block):
            block.rows[index], block.sections[index] = row, section
        elif not block.rows and is_typed(row):
            block = Block([row], typed=True)
        elif len(own) == 1 and _stands_alone(own[0], rows, block):
            if (above := block.rows.get(index - 1)) and _continues(above, own[0]):
                cell = above[own[0].column]
                block.rows[index - 1] = above | {own[0].column: replace(cell, text=f"{cell.text} {own[0].text}")}
            elif own[0].column == 0 or not above or block.holds_values(own[0].column):
                section = " ".join(own[0].text.split())
        elif not block.rows:
            block.header.append(row)
        elif _starts_again(own, block):
            yield block
            block = Block([row])
    if block.rows:
        yield block


def _has_only_gaps(row: Row, block: Block) -> bool:
    """Whether a row says "not reported" under every metric."""
    under = [row[c].text for line in block.header for c in line.keys() & row.keys() if names_figure(line[c].text)]
    return bool(under) and not any(map(plain, under)) and not any(is_value(row[c].text) for c in row if c)


def _has_values(cells: Sequence[Cell], block: Block) -> bool:
    values = [cell for cell in cells if is_value(cell.text)]
    if block.rows or not values:
        return any(cell.column > 0 for cell in values) or len(values) == len(cells)
    # A header may hold numbers too: folds, thresholds, years.
    if named := [cell.column for cell in cells if cell.column > values[0].column and names_figure(cell.text)]:
        # But a turned table may number its rows: `1`, `Accuracy`, `0.82`.
        return bool(block.header) and values[-1].column > named[-1] and bool(re.search("[.%]", values[-1].text))
    numbers = [plain(cell.text) for cell in values]
    if len(numbers) > 2 and numbers == [str(n + 1) for n in range(len(numbers))] and not names_figure(cells[0].text):
        return False
    return values[-1].column > 0 or len(cells) == 1


def _stands_alone(cell: Cell, rows: dict[int, Row], block: Block) -> bool:
    """Whether the only cell of its row heads a group of rows or ends a row's name, and so is no part of the header."""
    if block.rows:
        return True
    below = rows.get(cell.row + 1, {})
    if names_figure(cell.text) and below.keys() == {cell.column} and is_value(below[cell.column].text):
        return False  # the header of a table of one column
    above = block.header[-1] if block.header else {}
    joined = heading(f"{above[cell.column].text} {cell.text}") if cell.column in above else None
    metrics = {other for other in above.values() if names_figure(other.text)}
    wrapped = not cell.text[:1].isupper() or (joined and not joined.rest)
    return cell.column == 0 or (len(metrics) > 1 and not wrapped)


def _continues(above: Row, cell: Cell) -> bool:
    text = cell.text.lstrip()
    wrapped = text[:1].islower() or bool(re.match(r"\[\d|\((?!\w\))", text))
    return wrapped and cell.columns == 1 and cell.column in above and not is_value(above[cell.column].text)


def _starts_again(cells: Sequence[Cell], block: Block) -> bool:
    """Whether a row of words under rows of values is a new header."""
    values = block.value_columns
    over = [cell for cell in cells if cell.column in values]
    return any(names_figure(cell.text) for cell in over) or 2 * sum(cell.columns for cell in over) > len(values)


def with_split_header(grid: Grid) -> Grid:
    """A header line in which only spaces part the names comes as one cell. Its names are counted from the right."""
    rows, width = grid.rows(), grid.width
    for index, row in rows.items():
        if any(is_value(cell.text) for cell in row.values()):
            break
        line = row.get(0)
        if not line or line.columns != width or width < 2:
            continue
        names = split_header(line.text)
        if index > min(rows) and not any(map(names_figure, names)):
            continue
        below = [later for at, later in rows.items() if at > index]
        values = [c for c in range(width) if any(c in later and is_value(later[c].text) for later in below)]
        turned = any(names_figure(later[0].text) for later in below if 0 in later)
        if turned and not any(map(names_figure, names)):
            names = re.findall(r"(?:Class: )?\S+", line.text)
            if len(names) - len(values) not in (0, 1) or len(values) < 2:
                continue
        elif not values or sum(map(names_figure, names)) < (2 if turned else 1):
            continue
        first = next((i for i, name in enumerate(names) if names_figure(name)), len(names))
        start = max(values[0], width - len(names))
        kept = names[start - width :]
        if len(names) - len(kept) > first or len(names) < len(values) - 1 or (len(names) == 1 and len(values) > 1):
            continue  # the names do not pair off with the columns
        cells = [Cell(name, index, start + i) for i, name in enumerate(kept)]
        if len(names) > len(kept) and start > 0:
            cells.append(Cell(" ".join(names[: -len(kept)]), index, 0, columns=start))
        # In a short row, the 16 of "VGG 16" would pass for a figure.
        short = any(
            re.fullmatch(r"[1-4]?\d", later[start].text) and names_figure(kept[0]) and "." in later[width - 1].text
            for later in below
            if later.keys() >= {start, width - 1}
        )
        doubt = grid.doubt or ("it is unclear where the names end" if short or len(names) < len(values) else "")
        return replace(grid, cells=[*(cell for cell in grid.cells if cell is not line), *cells], doubt=doubt)
    return grid


def under_one_metric(block: Block, caption: str) -> str:
    """Where only a title or the caption names a metric, it becomes the header of every column of decimals.

    Returns that name if it comes from the caption.
    """
    named = {cell for row in (*block.header, *block.rows.values()) for cell in row.values() if names_figure(cell.text)}
    columns = [c for c in block.value_columns if all("." in text for text in block.texts(c))]
    if block.typed or not block.header or not columns or any(map(names_figure, block.sections.values())):
        return ""
    if len(block.header) > 1 and len(named) == 1 and named == set(block.header[0].values()):
        name, columns = "", block.value_columns
        header = block.header.pop(0).popitem()[1].text
    else:
        name = header = "" if named else metric_in(caption)
    if header:
        block.header.insert(0, dict.fromkeys(columns, Cell(header, -1, columns[0], columns=len(block.columns) + 1)))
    return name


def with_asides(lines: Sequence[Line], texts: Sequence[Sequence[str]]) -> list[Line]:
    """A row or column of intervals is joined to the one before it. `texts` are each line's values."""
    kept: list[Line] = []
    for line, values in zip(lines, texts, strict=True):
        if kept and (names_interval(line.name) or (values and all(map(is_aside, values)))):
            kept[-1].asides.append(line.index)
        else:
            kept.append(line)
    return kept


def regroup(lines: Sequence[Line]) -> bool:
    """Where the innermost names come round again and again, each round shares the outer names that stand beside it.

    A name that is centred beside its group then reaches the lines before it too. Whether that was so.
    """
    inner = [line.name for line in lines]
    period = inner.index(inner[0], 1) if inner and inner[0] and inner[0] in inner[1:] else 0
    if period < 2 or len(inner) % period or inner != inner[:period] * (len(inner) // period):
        return False
    rounds = [lines[start : start + period] for start in range(0, len(lines), period)]
    outer = [list(dict.fromkeys(name for line in each for name in line.names[:-1])) for each in rounds]
    full = all(len(line.names) == len(lines[0].names) > 1 for line in lines)
    if full or len(set(inner)) < period or any(len(names) > 3 for names in outer):
        return False
    for each, names in zip(rounds, outer, strict=True):
        for line in each:
            line.names = [*names, line.name]
    return True
