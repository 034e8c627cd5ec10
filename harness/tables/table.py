"""The one reader for tables as people save or paste them: manifests and predictions."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError
from harness.files import decode
from harness.tables.formats import MAX_BYTES, Displayed, Layout, Row, text_layouts, workbook_layouts
from harness.tables.frames import PARQUET_MARK, Frame, frame_columns, open_parquet
from harness.text import some

MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000
MAX_ROW_LENGTH = 250_000  # characters
_HEADER_WITHIN = 50  # rows

Synonyms = Mapping[str, Sequence[str]]

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?\s*%?")
_NAME = r"|(?!.*\.[A-Za-z]{3,4}$).*[^\W\d].*"  # of a column: no number, and no file
_RULE = re.compile(r"[-=:+|_─━\s]*[-=_─━]{2}[-=:+|_─━\s]*|\\(?:hline|\w+rule|end\{\w+\})|```\w*")
_REMARK = re.compile(r"[#*†]\s|(?:notes?|sources?|generated|exported|created|end of)\b[: ]", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    source: str
    others: dict[str, list[str]] = field(default_factory=dict)  # columns without a role, by their header
    columns: dict[str, list[str]] = field(default_factory=dict)  # by role, once `Roles` has found it
    headers: dict[str, str] = field(default_factory=dict)  # role → its column's header
    row_numbers: list[int] = field(default_factory=list)  # as an editor or a spreadsheet counts them
    notes: list[str] = field(default_factory=list)  # what was assumed or passed over: show these to the user
    stored: dict[str, dict[int, float]] = field(default_factory=dict)  # a workbook's unrounded numbers, by header

    def __len__(self) -> int:
        return len(self.row_numbers)

    def error(self, index: int, message: str) -> InputError:
        return InputError(f"{self.source}, row {self.row_numbers[index]}: {message}")

    def keep(self, rows: Sequence[int]) -> None:
        """Drop all other rows."""
        for home in (self.columns, self.others):
            home.update({name: [cells[row] for row in rows] for name, cells in home.items()})
        for header, numbers in self.stored.items():
            self.stored[header] = {new: numbers[old] for new, old in enumerate(rows) if old in numbers}
        self.row_numbers[:] = [self.row_numbers[row] for row in rows]

    def cells(self, name: str) -> list[str]:
        """A column by its role, or one without a role by its header."""
        return self.columns[name] if name in self.columns else self.others[name]

    def numbers(self, name: str, *, unit_in_header: bool = True) -> NDArray[np.float64]:
        """Finite numbers, with percentages as fractions. A spreadsheet gives the digits it stores."""
        cells, header = self.cells(name), self.headers.get(name, name)
        values = np.empty(len(cells))
        for i, text in enumerate(self._decimal_text(name)):
            try:
                values[i] = _number(text)
            except ValueError:
                values[i] = np.nan
        for i, value in self.stored.get(header, {}).items():
            values[i] = value
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            found = repr(cells[bad[0]][:60]) if cells[bad[0]] else "empty"
            raise self.error(int(bad[0]), f"{header} is {found}; it must be a number.")
        if unit_in_header and "%" in header and (bare := [i for i, cell in enumerate(cells) if not cell.endswith("%")]):
            if values[bare].max() <= 1:
                raise InputError(f"{self.source}: {header!r} says per cent, but no value is over 1. Correct either.")
            values[bare] /= 100
        return values

    def _decimal_text(self, name: str) -> Iterator[str]:
        """Cells with decimal points and no thousands separators. Digits and `%` are kept."""
        mark = None
        for i, cell in enumerate(self.cells(name)):
            text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
            if text.startswith("0."):
                yield text
            elif not (grouped := _GROUPED.fullmatch(text)):
                yield re.sub(r"(?<![^\s\d-]),(?=\d)", ".", text) if "," in text else text
            elif not _EITHER_WAY.fullmatch(text):
                yield text.replace(grouped[1], "").replace(",", ".")
            elif "." in text:
                yield text
            elif mark := mark or self._decimal_mark(name):
                yield text.replace(",", "." if mark == "," else "")
            else:
                ways = f"{text.replace(',', '')} or {text.replace(',', '.')}"
                raise self.error(i, f"{text!r} could be {ways}. Write it in one of these ways.")

    def _decimal_mark(self, name: str) -> str | None:
        """The mark that this column uses where there is no doubt, or else the rest of the table."""
        for cells in (self.cells(name), chain(*self.columns.values())):
            plain = (_DECIMAL.fullmatch(cell) for cell in cells if not _EITHER_WAY.fullmatch(cell))
            if len(marks := {match[1] for match in plain if match}) == 1:
                return marks.pop()
        return None


def header_key(header: str) -> str:
    """A header without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


def read_table(source: Path | Frame, known: Synonyms) -> Table:
    """Read a text table, an xlsx workbook, Parquet or a data frame. The `known` names help to find the header row."""
    if not isinstance(source, Path):
        return _frame_table(source, "The table")
    try:
        with source.open("rb") as file:
            if file.peek(4).startswith(PARQUET_MARK):
                return _parquet_table(source)
            content = b"" if source.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error
    if max(len(content), source.stat().st_size) > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES // 2**20} MiB a table.")
    if content.startswith(b"PK\x03\x04"):
        return _filled(Table(str(source)), workbook_layouts(content, str(source)), known)
    text, notes = decode(content, str(source))
    del content  # a large file must not be held three times over
    layouts = _text_layouts(text, str(source))
    del text
    return _filled(Table(str(source), notes=notes), layouts, known)


def _parquet_table(path: Path) -> Table:
    with open_parquet(path) as file:
        rows, cells = file.metadata.num_rows, file.metadata.num_rows * file.metadata.num_columns
        frame = file.read() if rows <= MAX_ROWS and cells <= MAX_CELLS else None
    if frame is None:
        raise _too_large(str(path))
    return _frame_table(frame, str(path))


def _frame_table(frame: Frame, source: str) -> Table:
    columns = frame_columns(frame, source)
    table = Table(source, row_numbers=list(range(1, max(map(len, columns.values())) + 1)))
    _add_columns(table, columns.items(), source)
    return table


def _text_layouts(text: str, source: str) -> list[Layout]:
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + _HEADER_WITHIN:
        raise _too_large(source)
    start = 0
    while (end := start + MAX_ROW_LENGTH + 1) <= len(text):
        if not (start := max(text.rfind("\n", start, end), text.rfind("\r", start, end)) + 1):
            raise InputError(f"{source} has a row over the limit of {MAX_ROW_LENGTH:,} characters.")
    return text_layouts(text, source)


def _number(text: str) -> float:
    if "_" in text:  # Python would read 1_0 as ten
        raise ValueError(text)
    return float(text[:-1].rstrip() + "e-2") if text.endswith("%") else float(text)


def _too_large(source: str) -> InputError:
    return InputError(f"{source} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells a table.")


@dataclass(frozen=True)
class _Header:
    layout: Layout
    number: int
    cells: list[str]
    fit: tuple[bool, int, int]  # separated for certain; known names; cells


def _filled(table: Table, layouts: Iterable[Layout], known: Synonyms) -> Table:
    header = _find_header(layouts, table.source, known)
    if _has_row_names(header):
        header = replace(header, cells=["", *header.cells])
    columns = zip(header.cells, _read_body(table, header), strict=False)
    _add_columns(table, columns, f"{table.source}, row {header.number}")
    return table


def _find_header(layouts: Iterable[Layout], source: str, known: Synonyms) -> _Header:
    role_of = {header_key(synonym): role for role, synonyms in known.items() for synonym in synonyms}
    role_of |= {header_key(role): role for role in known}
    candidates = [header for layout in layouts for header in _candidates(layout, role_of)]
    if not candidates:
        raise InputError(f"{source} is empty.")
    header = max(candidates, key=lambda candidate: candidate.fit)
    if not any(header_key(cell) in role_of for cell in header.cells):
        # Names that are all new to us still head the table, so that the user can be asked about them.
        header = max(candidates, key=lambda one: (not one.layout.by_spaces and len(one.cells) > 1, len(one.cells)))
        if not all(re.fullmatch(_NAME, cell) for cell in header.cells):
            expected = ", ".join(known)
            raise InputError(f"{source} has no header row in its first {_HEADER_WITHIN} rows. Expected: {expected}.")
    sheets = {c.layout.sheet: None for c in candidates if c.layout.sheet and c.fit[:2] == header.fit[:2]}
    if len(sheets) > 1:
        raise InputError(f"{source} has such a table on several sheets ({', '.join(sheets)}). Save one by itself.")
    return header


def _candidates(layout: Layout, role_of: Mapping[str, str]) -> Iterator[_Header]:
    """Each row near the top, with how well it would serve as the header."""
    top: list[Row] = []
    try:
        top.extend(row for row in islice(layout.rows(), _HEADER_WITHIN) if any(row[1]))
    except InputError:
        if layout.sheet:  # in text, quotes that make no sense with one separator may do with another
            raise
    for i, (number, cells) in enumerate(top):
        known = len({role_of.get(header_key(cell)) for cell in cells} - {None})
        width = sum(map(bool, cells))
        below = [len(later) > 1 for _, later in top[i + 1 : i + 4]]
        separated = not layout.by_spaces and known > 0 and width > 1 and (any(below) or not below)
        yield _Header(layout, number, list(map(str, cells)), (separated, known, width if separated else 0))


def _has_row_names(header: _Header) -> bool:
    """R's `write.table` starts each row with its name, and leaves that column out of the header."""
    if not header.layout.row_names or not all(header.cells):
        return False
    names, filled = set[str](), False
    for number, cells in header.layout.rows():
        if number > header.number and any(cells):
            if len(cells) != len(header.cells) + 1 or cells[0] in names:
                return False
            names.add(cells[0])
            filled = filled or bool(cells[-1])
    return filled and (header.layout.row_names == "any" or all(map(str.isdecimal, names)))


def _read_body(table: Table, header: _Header) -> list[list[str]]:
    width = max(i for i, cell in enumerate(header.cells) if cell) + 1
    names, limit = header.cells[:width], min(MAX_ROWS, MAX_CELLS // width)
    body: list[list[str]] = [[] for _ in names]
    recent: dict[str, str] = {}  # equal cells share one string, which saves much memory on labels
    # A spreadsheet gives the header blank cells when notes with commas have run over into further columns.
    has_notes = re.search(r"(?i)notes?$|comments?$", names[-1])
    run_over = []
    for number, cells in header.layout.rows():
        if number <= header.number or not any(cells):
            continue
        if cells[:width] == names or (_RULE.fullmatch(cells[0]) and _RULE.fullmatch("".join(cells))):
            continue  # files joined end to end repeat their header
        if width > 1 and not any(cells[1:]) and _REMARK.match(cells[0]):
            table.notes.append(f"{table.source}, row {number}: passed over the remark {cells[0][:60]!r}.")
            continue
        if has_notes and len(cells) == len(header.cells) and " " in "".join(cells[width:]):
            cells = [*cells[: width - 1], ", ".join(filter(None, cells[width - 1 :]))]
            run_over.append(str(number))
        if len(cells) != width:
            # Without separators, nothing tells which cell of a short row is the missing one.
            if any(cells[width:]) or header.layout.by_spaces:
                raise InputError(
                    f"{table.source}, row {number}: {len(cells)} cells under a header of {width}. "
                    f"{header.layout.ragged_hint}".rstrip()
                )
            cells = (cells + [""] * width)[:width]
        if header.layout.sheet:
            for name, cell in zip(names, cells, strict=True):
                if isinstance(cell, Displayed):
                    table.stored.setdefault(name, {})[len(table)] = cell.value
            cells = list(map(str, cells))
        for column, cell in zip(body, cells, strict=True):
            column.append(recent.setdefault(cell, cell))
        if len(recent) > 50_000:
            recent.clear()
        table.row_numbers.append(number)
        if len(table.row_numbers) > limit:
            raise _too_large(table.source)
    if run_over:
        table.notes.append(f"Text past the last column was added to it: rows {some(run_over)}.")
    if not table.row_numbers:
        raise InputError(f"{table.source} has a header (row {header.number}) but no rows under it.")
    return body


def _add_columns(table: Table, columns: Iterable[tuple[str, list[str]]], place: str) -> None:
    for position, (header, cells) in enumerate(columns, start=1):
        name = header or f"column {position}"
        if (header or any(cells)) and table.others.setdefault(name, cells) != cells:
            raise InputError(f"{place}: two columns both give {name!r}, and they differ. Remove or rename one.")
