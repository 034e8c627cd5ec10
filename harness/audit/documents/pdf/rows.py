"""The lines of a table's body to rows: wrapped cells are joined, and names of groups reach over their rows."""

import re
from dataclasses import dataclass
from itertools import pairwise

from harness.audit.documents.inline import is_number_or_gap
from harness.audit.documents.pdf.columns import Box, Column
from harness.audit.documents.pdf.page import Rules

_GOES_ON = re.compile(r"(?:[-–+±,/&(\[]|\b(?:and|with|of|for|to|et|vs\.?))$|\([^)]*$|\[[^]]*$")
_CONTINUES = re.compile(r"[a-z]{2}|[(\[+&±]")


@dataclass(eq=False)
class _Row:
    boxes: list[Box]
    y: float
    has_figures: bool

    def at(self, box: Box) -> Box | None:
        return next((own for own in self.boxes if own.first <= box.last and box.first <= own.last), None)

    def take(self, boxes: list[Box]) -> None:
        for box in boxes:
            if own := self.at(box):
                own.phrases = sorted(own.phrases + box.phrases, key=lambda phrase: phrase.y)
            else:
                self.boxes.append(box)


def body_boxes(lines: list[list[Box]], columns: list[Column], rules: Rules, doubts: list[str]) -> list[Box]:
    numeric = {
        index
        for index in range(1, len(columns))
        if (own := [is_number_or_gap(box.phrases[0].text) for line in lines for box in line if box.first == index])
        and 2 * sum(own) >= len(own)
    }
    rows = [
        _Row(line, line[0].phrases[0].y, any(b.last in numeric and is_number_or_gap(b.phrases[0].text) for b in line))
        for line in lines
    ]
    if any(row.has_figures for row in rows):
        size = lines[0][0].phrases[0].size
        walls = [[r.at for r in rules.horizontal if r.start < c.middle < r.end] for c in columns]
        rows = _joined_figures(rows, numeric, walls, size, doubts)
        labels = {index: _lifted_labels(rows, index, walls[index], size) for index in range(min(numeric) - 1)}
        rows = _joined_text([row for row in rows if row.boxes], numeric, walls, size)
        for index, found in labels.items():
            _spread(found, rows, walls[index])
        _lengthen_shared(rows, numeric, walls)
    for number, row in enumerate(rows):
        for box in row.boxes:
            box.top, box.bottom = number, number + box.bottom
    return [box for row in rows for box in row.boxes]


def _parted(walls: list[float], upper: float, lower: float) -> bool:
    """Whether a rule runs between two baselines."""
    return any(min(upper, lower) - 1 < wall < max(upper, lower) - 2 for wall in walls)


def _joined_figures(
    rows: list[_Row], numeric: set[int], walls: list[list[float]], size: float, doubts: list[str]
) -> list[_Row]:
    """A line of intervals or spreads belongs to the figures above it, as do figures set half a line lower."""
    kept: list[_Row] = []
    for row in rows:
        above = next((other for other in reversed(kept[-3:]) if other.has_figures), None)
        figures = [box for box in row.boxes if box.last in numeric]
        if above and figures and not _parted(walls[figures[0].last], above.y, row.y):
            over = [above.at(box) for box in figures]
            wrapped = all(
                own and (re.match(r"[(\[±]", box.phrases[0].text) or _GOES_ON.search(own.phrases[-1].text[1:]))
                for box, own in zip(figures, over, strict=True)
            )
            if (wrapped and row.y - above.y < 4 * size) or (row.y - above.y < 0.9 * size and not any(over)):
                above.take(figures)
                above.y = above.y if wrapped or 2 * len(figures) < len(above.boxes) else row.y
                row = _Row([box for box in row.boxes if box not in figures], row.y, False)
                if wrapped and not any(above.at(box) is None for box in row.boxes):
                    above.take(row.boxes)
                    continue
            elif row.has_figures and row.y - above.y < 0.8 * size:
                doubts.append("some of its figures stand between two rows")
        if row.boxes:
            kept.append(row)
    return kept


def _lifted_labels(rows: list[_Row], column: int, walls: list[float], size: float) -> list[Box]:
    """The names in a column that has fewer of them than rows, taken out of their lines."""
    anchors = [row for row in rows if row.has_figures]
    found = [(row, box) for row in rows for box in row.boxes if box.first == box.last == column]
    labels: list[Box] = []
    ruled = any(_parted(walls, a.y, b.y) for a, b in pairwise(anchors))
    lifted = []
    for row, box in found:
        phrase = box.phrases[0]
        alone = len(row.boxes) == 1 and all(abs(row.y - other.y) > 1.05 * size for other in anchors)
        if alone and not ruled and not (labels and _CONTINUES.match(phrase.text)):
            continue  # the heading of a group, on a line of its own
        last = labels[-1].phrases[-1] if labels else None
        near = last and not phrase.is_number and phrase.y - last.y < 1.6 * size and not _parted(walls, last.y, phrase.y)
        goes_on = _CONTINUES.match(phrase.text) or (last and _GOES_ON.search(last.text))
        if near and (ruled or not row.has_figures or goes_on):
            labels[-1].phrases += box.phrases
        else:
            labels.append(Box(list(box.phrases), column, column))
        lifted.append((row, box))
    too_long = any(len(label.phrases) > 4 for label in labels)  # these are the names of as many rows
    if too_long or len(labels) >= len(anchors) or len({row for row, _ in lifted} & set(anchors)) > 0.85 * len(anchors):
        return []
    for row, box in lifted:
        row.boxes.remove(box)
    return labels


def _spread(labels: list[Box], rows: list[_Row], walls: list[float]) -> None:
    """Each name over its rows: those between the same rules, or else those that it heads or is centred on."""
    anchors = [row for row in rows if row.has_figures]
    middles = [(label.phrases[0].y + label.phrases[-1].y) / 2 for label in labels]
    ruled = all(_parted(walls, a, b) for a, b in pairwise(middles))
    ruled = ruled and not all(_parted(walls, a.y, b.y) for a, b in pairwise(anchors))
    start = 0
    for number, (label, middle) in enumerate(zip(labels, middles, strict=True)):
        slack = 0.4 * label.phrases[0].size
        following = labels[number + 1].phrases[0].y - slack if number + 1 < len(labels) else float("inf")
        room = [row for row in anchors[start:] if row.y < following]
        if ruled and (inside := [row for row in room if not _parted(walls, row.y, middle)]):
            room = inside
        elif room and abs(labels[0].phrases[0].y - anchors[0].y) > slack:
            end = min(range(len(room)), key=lambda end: abs((room[0].y + room[end].y) / 2 - middle))
            room = room[: end + 1]
        room = room or [min(anchors, key=lambda row: abs(row.y - middle))]
        room = [row for row in room if rows.index(row) - rows.index(room[0]) == room.index(row)]
        label.bottom = len(room) - 1
        room[0].take([label])
        start = anchors.index(room[-1]) + 1


def _lengthen_shared(rows: list[_Row], numeric: set[int], walls: list[list[float]]) -> None:
    """A column with one figure for each group of rows, as an accuracy beside the classes, has it for all of them."""
    anchors = [row for row in rows if row.has_figures]
    for column in numeric:
        groups = [anchors[:1]]
        for above, row in pairwise(anchors):
            new_name = any(box.bottom and box.last < min(numeric) for box in row.boxes)
            if new_name or _parted(walls[column], above.y, row.y) or rows.index(row) > rows.index(above) + 1:
                groups.append([])
            groups[-1].append(row)
        found = [[(row, box) for row in group for box in row.boxes if column in box.columns] for group in groups]
        if any(len(own) > 1 for own in found):
            continue
        for group, own in zip(groups, found, strict=True):
            for row, box in own:
                centred = abs(box.phrases[0].y - (group[0].y + group[-1].y) / 2) < 0.5 * box.phrases[0].size
                among_figures = sum(other.first in numeric for other in row.boxes) > 1
                if (centred or row is group[0]) and box.first == box.last and among_figures:
                    row.boxes.remove(box)
                    group[0].boxes.append(box)
                    box.bottom = len(group) - 1


def _joined_text(rows: list[_Row], numeric: set[int], walls: list[list[float]], size: float) -> list[_Row]:
    """A line without figures wraps a cell of the row above or below, or else heads a group."""
    heights = [row.y for row in rows]
    pitches = [b.y - a.y for a, b in pairwise(rows) if a.has_figures and b.has_figures]
    tight = 0.88 * min(pitches) if pitches else 1.3 * size
    home = {index: index for index, row in enumerate(rows) if row.has_figures}
    anchors = sorted(home)
    for index, row in enumerate(rows):
        if row.has_figures or sum(box.first in numeric for box in row.boxes) > max(1, len(numeric) / 2):
            continue
        box = row.boxes[0]
        up = next((i for i in reversed(anchors) if i < index), None)
        down = next((i for i in anchors if i > index), None)
        if up is not None and (home.get(index - 1) != up or _parted(walls[box.first], rows[up].y, row.y)):
            up = None
        if down is not None and _parted(walls[box.first], row.y, rows[down].y):
            down = None
        above = row.y - heights[index - 1] if up is not None else float("inf")
        below = max(b - a for a, b in pairwise(heights[index : down + 1])) if down is not None else float("inf")
        own = rows[up].at(box) if up is not None else None
        goes_on = _CONTINUES.match(box.phrases[0].text) or (own and _GOES_ON.search(own.phrases[-1].text))
        boxed = anchors[1:] and all(_parted(walls[box.first], rows[a].y, rows[b].y) for a, b in pairwise(anchors))
        if down is not None and below < 0.9 * above and (below < tight or boxed or not rows[down].at(box)):
            home[index] = down
        elif up is not None and (above < tight or goes_on or boxed or box.first or len(row.boxes) > 1):
            home[index] = up
        elif down is not None and (box.first or not rows[down].at(box)) and box.first == box.last:
            home[index] = down
        if index in home:
            rows[home[index]].take(row.boxes)
    return [row for index, row in enumerate(rows) if home.get(index, index) == index]
