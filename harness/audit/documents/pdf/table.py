"""A region of a page to a grid."""

import re
from dataclasses import replace

from harness.audit.documents.captions import labelled
from harness.audit.documents.inline import Run, cell_of, note
from harness.audit.documents.model import Cell, Grid
from harness.audit.documents.pdf.columns import Box, boxes_in, cells_in, find_columns, fitted, header_boxes
from harness.audit.documents.pdf.page import Rules
from harness.audit.documents.pdf.phrases import HYPHENATION, Line
from harness.audit.documents.pdf.regions import Region
from harness.audit.documents.pdf.rows import body_boxes


def grid_of(region: Region, rules: Rules, page: int) -> tuple[Grid, int]:
    """The grid, and how many of its rows are the header."""
    lines = [cells_in(line, rules) for line in region.lines]
    start = _body_start(lines, region, rules)
    header, body = lines[:start], lines[start:]
    full = [line for line in body if any(phrase.is_number for phrase in line[1:] or line)]
    if 3 * len(full) < len(body):  # a table of words
        full = [line for line in body if len(line) > 1] or body
    columns = find_columns(full)
    # A name that stands between its rows is on a line without figures.
    columns = find_columns(full + [[p] for line in body for p in line if p.right < columns[0].left])
    columns = fitted(columns, header, full)
    doubts: list[str] = []
    names = 0 if all(re.fullmatch(r"\d*\.\d+.*", line[0].text) for line in full) else 1
    heads = header_boxes(header, columns, names, rules, doubts)
    # A long name may all but touch its only figure.
    figured = full + [line for line in body if re.fullmatch(r"\d*\.\d+%?", line[-1].words[-1].text)]
    boxes = body_boxes([boxes_in(line, columns, divide=line in figured) for line in body], columns, rules, doubts)
    depth = max((box.bottom + 1 for box in heads), default=0)
    cells = [_cell(box, 0) for box in heads] + [_cell(box, depth) for box in boxes]
    doubts += _doubts(boxes, heads)
    if any(word.scanned for phrase in region.phrases for word in phrase.words):
        doubts.insert(0, "it is a scan, whose digits were recognised by a program")
    label, caption = labelled(region.caption.text) if region.caption else ("", "")
    footnotes = note(run for phrase in region.footnotes for run in (*phrase.runs(), Run(" ")))
    cells.sort(key=lambda cell: (cell.row, cell.column))
    return Grid(cells, label, caption, footnotes, page, doubts[0] if doubts else ""), depth


def _body_start(lines: list[Line], region: Region, rules: Rules) -> int:
    """The first line with figures, or the rule across the table just above it: a group's heading may come between."""

    def figures(line: Line) -> list[str]:
        return [phrase.text for phrase in line[1:] or line if phrase.is_number and phrase.text[0] not in "(["]

    def has_decimals(line: Line) -> bool:
        return any(re.search(r"\d[.%]", text) for text in figures(line))

    def has_figures(line: Line) -> bool:
        return has_decimals(line) or 3 * len(figures(line)) >= len(line)

    width = region.right - region.left
    across = [r.at for r in rules.horizontal + rules.shading if r.overlap(region.left, region.right) > 0.7 * width]
    ruled = [i for i in range(1, len(lines)) if any(lines[i - 1][0].y < at < lines[i][0].y for at in across)]
    first = next((index for index, line in enumerate(lines) if has_figures(line)), min(1, len(lines) - 1))
    if ruled and first < ruled[0] <= min(first + 2, 3) and not any(map(has_decimals, lines[: ruled[0]])):
        return ruled[0]  # whole numbers, such as years, head the columns
    start = max((index for index in ruled if index <= first), default=first)
    if first > 6 and ruled and ruled[0] < 6:  # rows of words come before any figure
        return ruled[0]
    # Below a rule, a line with words over the figures is still a part of the header.
    edge = next((phrase.left for phrase in lines[first][1:] if phrase.is_number), region.right)
    over = [index for index in range(start, first) if sum(phrase.right > edge for phrase in lines[index]) > 1]
    start = max(over) + 1 if over and len(over) < 4 else start
    while start > 1 and len(lines[start - 1]) == 1 and any(len(line) > 1 for line in lines[: start - 1]):
        at_left = lines[start - 1][0].left < region.left + 0.1 * width
        if start - 1 not in ruled and (start in ruled or not at_left):
            break
        start -= 1
    return start


def _cell(box: Box, offset: int) -> Cell:
    runs = [run for phrase in box.phrases for run in (*phrase.runs(), Run("\n"))]
    cell = cell_of(runs, box.bottom - box.top + 1, box.last - box.first + 1)
    return replace(cell, text=HYPHENATION.sub("", cell.text), row=box.top + offset, column=box.first)


def _doubts(boxes: list[Box], heads: list[Box]) -> list[str]:
    doubts = []
    for box in boxes:
        phrase = box.phrases[0]
        if phrase.is_number and box.first:
            if box.last > box.first and any(box.first < head.first <= box.last for head in heads):
                doubts.append(f"{phrase.text!r} stands under more than one header")
            elif re.search(r"\d\.\d+\.\d|^�|\d�\d", phrase.text):
                doubts.append(f"a sign in {phrase.text!r} has no known character in the PDF")
    return doubts
