"""Tables whose columns only spaces part: a terminal's aligned output, or text copied out of a PDF."""

import re
from collections import Counter
from typing import NamedTuple

from harness.audit.documents.captions import caption_label, is_footnote
from harness.audit.documents.inline import is_number, is_number_or_gap, tidy
from harness.audit.documents.model import Cell, Grid, placed

# A word, with any spread, interval or per cent sign that follows it.
_WORD = re.compile(
    r"(?:[<>≤≥] )?(?:[(\[][^()\[\]]*[)\]]|\S)+(?: +%)?"
    r"(?: *(?:±|\+/?-) *\S+|(?<=±) +\S+| \([^()]*\)\S*| \[\d*\.\d+[^\[\]]*\])*"
)
_WEKA_ROW = re.compile(r"((?: +(?:-?\d[.,]\d{3}|\?)){4,}) {2,}(?!-?\d[.,]\d{3}|\?)(\S.*)")
_LONGEST = 400  # characters in a line of a table


class _Word(NamedTuple):
    text: str
    start: int
    end: int


class _Row(NamedTuple):
    name: str
    values: list[_Word]


def spaced_table(lines: list[str], at: int) -> tuple[Grid, int] | None:
    """The table whose header is this line, and how many lines it takes."""
    header = lines[at]
    if len(header) > _LONGEST or caption_label(header) or header.lstrip().startswith(("#", "===")):
        return None
    if len(numbers := _row(header).values) > 1 and any("." in word.text for word in numbers[-2:]):
        return None
    if all(map(is_number_or_gap, header.split())) and not header.startswith(" "):
        return None
    rows, taken = _body(lines, at + 1)
    counts = Counter(len(row.values) for row in rows if len(row.values) > 1)
    width = max(counts, key=lambda count: (counts[count], count), default=0)
    # The 1 of "Reader 1" is no column if other rows have no whole number there.
    whole, shorter = ({r.values[0].text.isdigit() for r in rows if len(r.values) == n > 0} for n in (width, width - 1))
    if width > 2 and whole == {True} and shorter == {False}:
        width -= 1
    if width < 2 or len(header.split()) < 2:
        return None
    full = [row.values for row in rows if len(row.values) == width]
    aligned = any(re.search(r"\S {2,}\S", line) for line in lines[at : at + 1 + taken]) and all(
        word.start < first.end and first.start < word.end
        for row in full
        for word, first in zip(row, full[0], strict=True)
    )
    if not aligned and (len(header.split()) < width or header.rstrip().endswith((".", ":"))):
        return None
    doubt, cells = "", []
    for row in rows:
        name, values = row.name, [word.text for word in row.values]
        if len(values) > width:
            name = " ".join([name, *values[:-width]])
            doubt = f"it is unclear where the name {name!r} ends" if "." in "".join(values[:-width]) else doubt
            values = values[-width:]
        elif 0 < len(values) < width:
            under = [_under(word, full[0]) for word in row.values] if aligned else []
            if _is_report(header) and name == "accuracy" and len(values) == 2:
                values = ["", "", *values]
            elif under and None not in under and len(set(under)) == len(under):
                values = [values[under.index(column)] if column in under else "" for column in range(width)]
            else:
                doubt = f"the row {name!r} has {len(values)} figures where others have {width}"
        elif values and name and values[0].isdigit() and sum(not r[0].text.isdigit() for r in full) > len(full) / 2:
            doubt = f"{values[0]} may be a part of the name {name!r}"
        cells.append(_cells([name, *values]))
    return Grid(placed([_header(header, full[0], aligned), *cells]), doubt=doubt), taken + 1


def _is_report(header: str) -> bool:
    """scikit-learn's, whose accuracy stands under the third column even when the spaces are lost."""
    return header.casefold().split() == ["precision", "recall", "f1-score", "support"]


def _cells(texts: list[str]) -> list[Cell]:
    return [Cell(tidy(text)) for text in texts]


def _row(line: str) -> _Row:
    words = [_Word(found[0], *found.span()) for found in _WORD.finditer(line[:_LONGEST])]
    # Weka ends each row with the name of its class.
    if last := _WEKA_ROW.fullmatch(line.rstrip()):
        return _Row(last[2], [word for word in words if word.end <= last.end(1)])
    start = len(words)
    while start and is_number_or_gap(words[start - 1].text):
        start -= 1
    if not any(is_number(word.text) for word in words[start:]):
        start = len(words)
    return _Row(" ".join(word.text for word in words[:start]), words[start:])


def _body(lines: list[str], at: int) -> tuple[list[_Row], int]:
    rows: list[_Row] = []
    kept = taken = 0
    for look in range(at, len(lines)):
        line = lines[look]
        if look - at - taken > 2 or len(line) > _LONGEST or caption_label(line) or re.search(r"[\t|]| : |\[\[", line):
            break
        if not re.search(r"\w", line):
            continue
        row = _row(line)
        if len(row.values) > 1:
            rows.append(row)
            kept, taken = len(rows), look - at + 1
        elif (
            len(line.split()) > 4
            or _is_report(line)
            or is_footnote(line)
            or re.search(r"\S {2,}\S|:", line)
            or (not rows and (look > at or len(line.split()) > 1))
        ):
            break
        else:
            rows.append(_Row(line, []))
    return rows[:kept], taken


def _under(word: _Word, columns: list[_Word]) -> int | None:
    found = [index for index, column in enumerate(columns) if word.start < column.end and column.start < word.end]
    return found[0] if len(found) == 1 else None


def _header(line: str, columns: list[_Word], aligned: bool) -> list[Cell]:
    """One cell over the whole row, if its words could be parted in several ways."""
    width = len(columns)
    line = re.sub(r" {2,}Class\s*$", "", line)
    for parts in (re.split(r" {2,}", line.strip()), line.split() if aligned or _is_report(line) else []):
        has_corner = len(parts) == width + 1 and line.index(parts[0]) + len(parts[0]) <= columns[0].start
        if len(parts) == width or has_corner:
            return _cells(["", *parts][-width - 1 :])
    return [Cell(tidy(line), columns=width + 1)]
