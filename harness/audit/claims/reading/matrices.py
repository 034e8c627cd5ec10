"""Confusion matrices, and the results that they belong to."""

import re
from collections.abc import Sequence

from harness.audit.claims.reading.cells import count_in, plain
from harness.audit.claims.reading.entry import Entry
from harness.audit.claims.reading.layout import Block
from harness.tables.table import header_key

_PREDICTED = re.compile(r"\b(?:predict\w*|pred|output|classified(?: as)?)\b", re.IGNORECASE)
_TRUE = re.compile(r"\b(?:actual|true|truth|reference|target|ground|observed|gold)\b", re.IGNORECASE)
_NAME = re.compile(r"[^\W\d]|^[-+]$")
_MARGIN = re.compile(r"totals?|sum|all|.*%.*", re.IGNORECASE)


def read_matrix(block: Block, caption: str) -> Entry | None:
    """A square of counts is a confusion matrix if its rows and columns name the same classes, or words say so."""
    columns = [
        column
        for column in block.columns
        if (texts := block.texts(column))
        and len(texts) == len(block.rows)
        and all(count_in(text) is not None for text in texts)
        and not any(map(_MARGIN.fullmatch, block.headers(column)[-1:]))
    ]
    names = {
        index: [plain(cell.text) for at, cell in sorted(row.items()) if at not in columns and _NAME.search(cell.text)]
        for index, row in block.rows.items()
    }
    rows = [index for index in block.rows if not any(map(_MARGIN.fullmatch, names[index][-1:]))]
    if len(columns) == len(rows) + 1 and not names[rows[0]] and block.header:  # classes that are numbered
        first = columns.pop(0)
        names = {index: [plain(block.rows[index][first].text)] for index in rows}
    if not 2 <= len(rows) == len(columns):
        return None
    down = [_label(names[index]) for index in rows]
    across = [_label(block.headers(column)) for column in columns]
    beside = " ".join(name for index in rows for name in names[index])
    above = " ".join(name for column in columns for name in block.headers(column))
    corner = " ".join(name for column in block.columns if column < columns[0] for name in block.headers(column))
    same = all(down) and sorted(map(header_key, down)) == sorted(map(header_key, across))
    bare = not block.header and not beside and len(block.columns) == len(columns)
    said = re.search("confusion", caption, re.IGNORECASE) or _PREDICTED.search(f"{beside} {above} {corner}")
    if not (same or bare or said):
        return None
    if same:
        columns = [columns[list(map(header_key, across)).index(header_key(label))] for label in down]
    matrix = tuple(tuple(count_in(block.rows[row][column].text) or 0 for column in columns) for row in rows)
    if not any(map(any, matrix)):
        return None
    if _PREDICTED.search(beside) or (_TRUE.search(above) and not _PREDICTED.search(above)):
        matrix = tuple(zip(*matrix, strict=True))
    entry = Entry({"id": "confusion matrix"}, matrix=matrix, row=rows[0] + 1)
    entry.matrix_labels = tuple(down) if all(down) and len(set(down)) == len(down) else ()
    entry.places = {f"matrix {row} {column}": block.rows[row][column] for row in rows for column in columns}
    return entry


def _label(names: Sequence[str]) -> str:
    """Weka writes `a = normal`."""
    return re.sub(r"^\w+ = ", "", _TRUE.sub("", _PREDICTED.sub("", plain(names[-1])))).strip(" :()") if names else ""


def join_output(tables: Sequence[list[Entry]]) -> None:
    """A program prints a run's matrix, its report and its summary lines apart. They are one result."""
    matrices = [table for table in tables if len(table) == 1 and table[0].matrix]
    reports = [table for table in tables if any(entry.cells.get("label") for entry in table)]
    if not matrices or len(reports) not in (0, len(matrices)):
        return
    for (matrix,), report in zip(matrices, reports, strict=False):
        labels = [entry.cells["label"] for entry in report if entry.cells.get("label")]
        totals = {count_in(entry.cells.get("total", "")) for entry in report} - {None}
        if len(labels) == len(matrix.matrix) and totals <= {sum(map(sum, matrix.matrix))}:
            matrix.matrix_labels = matrix.matrix_labels or tuple(labels)
            if set(labels) == set(matrix.matrix_labels):
                matrix.cells |= {name: report[0].cells[name] for name in ("table", "task")}
    lines = [table[0] for table in tables if len(table) == 1 and not table[0].matrix and not table[0].names]
    summaries = [entry for entry in lines if not entry.cells.get("label")]
    figures = [name for entry in summaries for name in entry.places]
    if len(matrices) == 1 and len(set(figures)) == len(figures):
        for entry in summaries:
            entry.matrix, entry.matrix_labels = matrices[0][0].matrix, matrices[0][0].matrix_labels
