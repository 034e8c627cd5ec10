"""The ways in which a file may split into rows and cells. `table` picks the one that shows a header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial
from typing import Any, Literal

from harness.errors import InputError

MAX_BYTES = 256 * 2**20  # of a file, and of an unpacked workbook

Row = tuple[int, list[str]]  # its number from 1, and its stripped cells
RowNames = Literal["any", "numbers", ""]
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060]|\x1b\\[[0-9;]*m|\x1a$")  # and a terminal's colours


@dataclass(frozen=True)
class Layout:
    rows: Callable[[], Iterator[Row]]
    sheet: str = ""
    by_spaces: bool = False
    ragged_hint: str = ""
    row_names: RowNames = ""  # that may explain one more cell in each row than in the header


class Displayed(str):
    """A spreadsheet's number as its cell shows it, with the stored value beside it."""

    value: float


def text_layouts(text: str, source: str) -> list[Layout]:
    content = _INVISIBLE.sub("", text).encode(errors="replace")

    def lines() -> Iterator[str]:
        # StringIO would hold four bytes a character.
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")

    def delimited(separator: str) -> Iterator[Row]:
        source_lines = map(str.strip, lines()) if separator == " " else lines()
        reader = csv.reader(source_lines, delimiter=separator, skipinitialspace=True)
        number = 1
        try:
            for cells in reader:
                # An open quote swallows the rows below it, which must not vanish unnoticed.
                if reader.line_num > number and any(_holds_rows(cell, separator, len(cells)) for cell in cells):
                    raise csv.Error("a cell runs over several rows")
                yield number, [cell.strip() for cell in cells]
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{source}, row {number}: {error}. Is a quotation mark left open?") from error

    def typeset(separator: str, edges: str) -> Iterator[Row]:
        for number, line in enumerate(lines(), start=1):
            cells = re.split(separator, re.sub(edges, "", line.strip()))
            yield number, [re.sub(r"^\*\*(.+)\*\*$", r"\1", cell.strip()).replace("\\%", "%") for cell in cells]

    spaces_hint = "Separate the columns with tabs or commas."
    comma_hint = "Put quotes around cells with commas, or separate with ';'."
    # A decimal comma, or a space in a name, also makes one cell too many. R shows itself by its quotes.
    from_r = bool(re.search(rb'(?m)^".*"\s*^"', content[:9999]))
    is_markdown = re.search(r"(?m)^ *\|", text[:9999])
    row_names: RowNames = "any" if from_r else "numbers"
    return [
        Layout(partial(delimited, "\t"), row_names="any"),
        Layout(partial(delimited, ";"), row_names=row_names),
        Layout(partial(delimited, ","), ragged_hint=comma_hint, row_names="any" if from_r else ""),
        Layout(partial(typeset, r"\|", r"^\||\|$") if is_markdown else partial(delimited, "|")),
        Layout(partial(typeset, "&", r"\\\\.*$")),
        Layout(partial(typeset, r"\s{2,}", "^$"), by_spaces=True, ragged_hint=spaces_hint),
        Layout(partial(delimited, " "), by_spaces=True, ragged_hint=spaces_hint, row_names=row_names),
    ]


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= max(1, width - 1) for line in cell.splitlines()[1:])


def workbook_layouts(content: bytes, source: str) -> list[Layout]:
    import openpyxl

    def unreadable(error: Exception) -> InputError:
        return InputError(f"{source} cannot be read as an xlsx workbook ({error}). Save it as xlsx or CSV.")

    def rows(sheet: Any) -> Iterator[Row]:
        try:
            sheet.reset_dimensions()  # some writers record too small a range
            for number, row in enumerate(sheet.iter_rows(), start=1):
                yield number, [_displayed(cell.value, cell.number_format or "General") for cell in row]
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise unreadable(error) from error

    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise ValueError(f"unpacked, it is over the limit of {MAX_BYTES // 2**20} MiB")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except Exception as error:
        raise unreadable(error) from error
    return [Layout(partial(rows, s), sheet=s.title) for s in book.worksheets if s.sheet_state == "visible"]


def _displayed(value: object, number_format: str) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else _INVISIBLE.sub("", str(value)).strip()
    pattern = re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].', "", number_format).split(";")[0]
    unit, shift = ("%", 2) if "%" in pattern else ("", 0)
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}").scaleb(shift)
    digits = re.search(r"([0#,]+)(?:\.(0*)(#*))?", pattern)
    if digits is None or digits[3] or "E" in pattern.upper():
        text = f"{number:f}"
    else:
        places = len(digits[2] or "")
        rounded = number.quantize(Decimal(1).scaleb(-places), context=Context(prec=400, rounding=ROUND_HALF_UP))
        text = f"{rounded:f}".zfill(digits[1].count("0") + (places + 1 if places else 0))
    shown = Displayed(text + unit)
    shown.value = float(value)
    return shown
