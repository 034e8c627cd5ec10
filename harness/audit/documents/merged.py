"""Rows whose merged cells were lost in copying, put back under their columns."""

from collections import Counter
from dataclasses import replace

from harness.audit.documents.inline import is_number, is_number_or_gap
from harness.audit.documents.model import Cell, Grid, placed

_EMPTY = Cell("")


def realigned(rows: list[list[Cell]], padded: bool = False) -> Grid:
    """A browser copies a merged cell once, so the cells after it slide left. Converters then pad the row."""
    if not padded and len({len(row) for row in rows if len(row) > 1}) < 2:
        return Grid(placed(rows))
    top = next((index for index, row in enumerate(rows) if any(is_number(cell.text) for cell in row[1:])), len(rows))
    full = [row for row in map(_trimmed, rows[top:]) if any(is_number(cell.text) for cell in row[1:])]
    if not full:
        return Grid(placed(rows))
    width = max(map(len, full))
    names = max(1, _names([row for row in full if len(row) == width])) if top else 0
    if top and len(_trimmed(rows[top - 1])) >= width:
        width = len(_trimmed(rows[top - 1]))
    doubts: list[str] = []
    lines = _headers(rows[:top], width, names, doubts)
    for row in rows[top:]:
        lost = width - len(row)
        own = next((index for index, cell in enumerate(row) if is_number_or_gap(cell.text)), None)
        if own is not None and lost > 0 and len(row) > 1:
            if own + lost == names:
                row = _moved_right(row, lost, lines[top:])
            else:
                doubts.append(f"the row {row[0].text!r} has {len(row)} cells where others have {width}")
        elif own is not None and padded and row[0].text:
            has_all_figures = len(_trimmed(row)) - own == width - names
            if has_all_figures and own < (names - 1 if own else names):
                row = _moved_right(_trimmed(row), names - own, lines[top:])
        lines.append(row)
    return Grid(placed(lines, filled=True), doubt=doubts[0] if doubts else "")


def _trimmed(row: list[Cell]) -> list[Cell]:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell.text), default=0)]


def _names(rows: list[list[Cell]]) -> int:
    """How many columns stand before the figures."""
    starts = [next(index for index, cell in enumerate(row) if is_number_or_gap(cell.text)) for row in rows]
    return Counter(starts).most_common(1)[0][0]


def _moved_right(row: list[Cell], columns: int, above: list[list[Cell]]) -> list[Cell]:
    """The first cells of an earlier row then reach down to this one."""
    for column in range(columns):
        for height, line in enumerate(reversed(above), start=2):
            if column < len(line) and line[column].text:
                line[column] = replace(line[column], rows=height)
                break
    return [_EMPTY] * columns + row


def _headers(rows: list[list[Cell]], width: int, names: int, doubts: list[str]) -> list[list[Cell]]:
    figures = width - names
    lines: list[list[Cell]] = []
    corner_lost = False  # in the row below, so this row holds it
    for given in reversed(rows):
        row, below = _trimmed(given), lines[0] if lines else []
        if len(row) < 2 or len(row) >= width or (len(given) >= width and not all(cell.text for cell in row[names:])):
            line = row
        elif len(row) >= figures and not corner_lost:
            lost = width - len(row)
            corner_lost = len(row) == figures
            line = [_EMPTY] * lost + row if corner_lost else [replace(row[0], columns=lost + 1), *row[1:]]
        elif not any(cell.text for cell in below[1:]):
            line = row
            doubts.append(f"its header has {len(row)} cells for {width} columns")
        else:
            line = _grouped(row, below[-figures:], names, corner_lost, doubts)
            corner_lost = False
        lines.insert(0, line)
    return lines


def _grouped(row: list[Cell], below: list[Cell], names: int, corner_lost: bool, doubts: list[str]) -> list[Cell]:
    """Headers over groups of columns. A group starts wherever the first header below comes again."""
    starts = [index for index, cell in enumerate(below) if cell.text == below[0].text]
    if len(starts) > 1 and 0 <= len(row) - len(starts) <= names:
        corner = len(row) - len(starts)
    else:
        corner = min(names, len(row) - 1) if corner_lost or not row[0].text or len(below) % len(row) else 0
        groups = len(row) - corner
        starts = [-(-index * len(below) // groups) for index in range(groups)]
        if groups > 1:
            doubts.append("its merged headers were lost in copying, so the columns under each are a guess")
    spans = [end - start for start, end in zip(starts, [*starts[1:], len(below)], strict=True)]
    heads = [replace(cell, columns=span) for cell, span in zip(row[corner:], spans, strict=True)]
    return [*row[:corner], *[_EMPTY] * (names - corner), *heads]
