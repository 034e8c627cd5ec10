"""The columns of a table, from the gaps between its cells, and the header above them."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from harness.audit.documents.inline import is_number_or_gap
from harness.audit.documents.pdf.page import Rules, Word
from harness.audit.documents.pdf.phrases import Line, Phrase

_OPEN_END = re.compile(r"(?:[±=<>≤≥/,;(\[~]|\d ?[-–]|\bto)$")


@dataclass
class Column:
    left: float
    right: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


@dataclass(eq=False)
class Box:
    """A cell in the making. Its last row and column are included."""

    phrases: list[Phrase]
    first: int
    last: int
    top: int = 0
    bottom: int = 0
    under: list["Box"] = field(default_factory=list)

    @property
    def columns(self) -> range:
        return range(self.first, self.last + 1)


def cells_in(line: Line, rules: Rules) -> Line:
    """The line parted at vertical rules, at gaps wider than a space, and between two numbers."""
    words = [word for phrase in line for word in phrase.words]
    size, walls = max(phrase.size for phrase in line), rules.walls_at(line[0].waist)
    groups = [words[:1]]
    for before, word in pairwise(words):
        gap = (word.left - before.right) / size
        bound = _OPEN_END.search(before.text) or word.text[0] in "±%=)]" or word.raised
        decimals = all(re.fullmatch(r"[-−]?\d*\.\d+%?", w.text) for w in (before, word))
        numbers = gap > 0.15 if decimals else gap > 0.42 and before.text.isdigit() and word.text.isdigit()
        if gap > (1 if bound else 0.55) or numbers or any(before.right - 1 < x < word.left + 1 for x in walls):
            groups.append([])
        groups[-1].append(word)
    return list(map(Phrase, groups))


def _touched(phrase: Phrase, columns: list[Column]) -> list[int]:
    return [index for index, column in enumerate(columns) if phrase.overlap(column.left, column.right) > 0]


def find_columns(body: list[Line]) -> list[Column]:
    """The fullest rows found them. A cell that touches two of them is merged, and widens neither."""
    columns: list[Column] = []
    for line in sorted(body, key=lambda line: (-sum(phrase.is_number for phrase in line), -len(line))):
        for phrase in line:
            found = _touched(phrase, columns)
            if not found:
                columns = sorted([*columns, Column(phrase.left, phrase.right)], key=lambda column: column.left)
            elif len(found) == 1:
                column = columns[found[0]]
                column.left, column.right = min(column.left, phrase.left), max(column.right, phrase.right)
    for index in reversed(range(len(columns) - 1)):
        spans = [[set(_touched(phrase, columns)) & {index, index + 1} for phrase in line] for line in body]
        apart = sum({index} in line and {index + 1} in line for line in spans)
        if sum({index, index + 1} in line for line in spans) > apart:
            columns[index : index + 2] = [Column(columns[index].left, columns[index + 1].right)]
    return columns


def fitted(columns: list[Column], header: list[Line], body: list[Line]) -> list[Column]:
    """A column of intervals without a header joins its figures, and a header without figures gets a column."""
    columns = list(columns)
    for index in reversed(range(1, len(columns))):
        own = [phrase.text for line in body for phrase in line if _touched(phrase, columns) == [index]]
        heads = [_touched(phrase, columns) for line in header for phrase in line]
        headed = any(index in found and index - 1 not in found for found in heads) and [index - 1] in heads
        if own and all(text[:1] in "([±" for text in own) and not headed:
            columns[index - 1 : index + 1] = [Column(columns[index - 1].left, columns[index].right)]
    for line in header[-1:]:
        for phrase in line:
            if not _touched(phrase, columns):
                near = _nearest(phrase, columns)
                if any(near in _touched(other, columns) for other in line) or phrase.right < columns[0].left - 30:
                    columns = sorted([*columns, Column(phrase.left, phrase.right)], key=lambda column: column.left)
    return columns


def _nearest(phrase: Phrase, columns: list[Column]) -> int:
    return max(range(len(columns)), key=lambda index: phrase.overlap(columns[index].left, columns[index].right))


def boxes_in(line: Line, columns: list[Column], divide: bool) -> list[Box]:
    """With `divide`, a phrase over several columns is taken for cells that nearly touch, if it parts cleanly."""
    boxes: list[Box] = []
    for whole in line:
        for phrase in _divided(whole, columns) if divide else [whole]:
            found = _touched(phrase, columns) or [_nearest(phrase, columns)]
            if boxes and (boxes[-1].first, boxes[-1].last) == (found[0], found[-1]):
                boxes[-1].phrases[-1] = Phrase(boxes[-1].phrases[-1].words + phrase.words)
            else:
                boxes.append(Box([phrase], found[0], found[-1]))
    for before, box in pairwise(boxes):  # a long cell may reach over the edge of its neighbour
        if before.last >= box.first:
            before.last = max(before.first, box.first - 1)
            box.first = min(box.last, before.last + 1)
    return boxes


def _divided(phrase: Phrase, columns: list[Column]) -> list[Phrase]:
    found = _touched(phrase, columns)
    words, parts = phrase.words, []
    for index in found[:-1]:
        start, end = columns[index].right, columns[index + 1].left
        cuts = [
            (after.left - before.right, at)
            for at, (before, after) in enumerate(pairwise(words), start=1)
            if after.left > start - 1 and before.right < end + 1 and _may_start(before, after)
        ]
        if not cuts:
            return [phrase]
        at = max(cuts)[1]
        parts.append(Phrase(words[:at]))
        words = words[at:]
    return [*parts, Phrase(words)]


def _may_start(before: Word, word: Word) -> bool:
    if word.left - before.right < 0.12 * word.size or word.raised or _OPEN_END.search(before.text):
        return False
    return (
        word.text[0].isupper()
        or (is_number_or_gap(word.text) and word.text[0] not in "([")
        or before.text.endswith(")")
    )


def header_boxes(header: list[Line], columns: list[Column], names: int, rules: Rules, doubts: list[str]) -> list[Box]:
    """From the bottom up, each phrase continues the header below it or stands over a group of them.

    The first `names` columns, which name the rows, belong to no group.
    """
    boxes: list[Box] = []
    highest: dict[int, Box] = {}
    for line in reversed(header):
        parted: Line = []
        for phrase in line:
            parted += [phrase] if highest.keys() & _touched(phrase, columns) else _divided(phrase, columns)
        found = boxes_in(parted, columns, divide=False)
        crowded = [b for b in found if b.first and b.phrases[0] not in parted and _widest_gap(b.phrases[0]) > 1.5]
        doubts += [f"two headers, {box.phrases[0].text!r}, stand over one column" for box in crowded]
        _widen(found, highest, columns, names, rules)
        unders = [list(dict.fromkeys(highest[i] for i in b.columns if i in highest)) for b in found]
        for box, below in zip(found, unders, strict=True):
            if any(set(below) & set(other) for other in unders if other is not below):
                doubts.append(f"it is unclear which columns are under {box.phrases[0].text!r}")
            phrase = box.phrases[0]
            same = len(below) == 1 and below[0].first <= box.first and box.last <= below[0].last
            if same and not _rule_under(phrase, below[0].phrases[0].y, rules):
                below[0].phrases.insert(0, phrase)
            else:
                box.under = below
                highest.update(dict.fromkeys(box.columns, box))
                boxes.append(box)
    depth = max(map(_height, boxes), default=0)
    for box in boxes:
        box.top = box.bottom = depth - _height(box)
    for box in highest.values():
        box.top = 0
    return boxes


def _widest_gap(phrase: Phrase) -> float:
    return max((after.left - before.right for before, after in pairwise(phrase.words)), default=0) / phrase.size


def _height(box: Box) -> int:
    return 1 + max(map(_height, box.under), default=0)


def _rule_under(phrase: Phrase, limit: float, rules: Rules) -> tuple[float, float] | None:
    lines = (r for r in rules.horizontal if phrase.y < r.at < limit - 2 and r.start < phrase.middle < r.end)
    return next(((rule.start, rule.end) for rule in lines), None)


def _widen(line: list[Box], highest: dict[int, Box], columns: list[Column], names: int, rules: Rules) -> None:
    """A header over a group is seldom as wide as the group. Rules show its extent, or headers that repeat below."""
    unsettled = []
    for box in [box for box in line if highest.keys() & box.columns]:
        phrase = box.phrases[0]
        limit = min(highest[index].phrases[0].y for index in box.columns if index in highest)
        extent = _rule_under(phrase, limit, rules)
        walls = rules.walls_at(phrase.waist)
        start = max([x for x in walls if x < phrase.middle] + [extent[0] if extent else -1e9])
        end = min([x for x in walls if x > phrase.middle] + [extent[1] if extent else 1e9])
        inside = [index for index, column in enumerate(columns) if start < column.middle < end]
        alone = not any(start < other.phrases[0].middle < end for other in line if other is not box)
        below = highest.get(box.first) if box.first == box.last else None
        if inside and alone and (extent or walls) and (inside[0] >= names or box.first < names):
            box.first, box.last = inside[0], inside[-1]
        elif box.first >= names and (extent or not (below and _wraps(phrase, below, line))):
            unsettled.append((box, bool(extent) or not (below and _is_aligned(phrase, below.phrases[0]))))
    if not unsettled:
        return
    open_boxes = [box for box, _ in unsettled]
    taken = {index for box in line if box not in open_boxes for index in box.columns}
    free = [index for index in sorted(highest) if index >= names and index not in taken]
    texts = [" ".join(phrase.text for phrase in highest[index].phrases) for index in free]
    starts = [index for index, name in enumerate(texts) if texts.count(name) == len(open_boxes) > 1]
    starts = [at for at in starts if texts[at] == texts[starts[0]] and highest[free[at]].first == free[at]]
    groups = [free[a:b] for a, b in pairwise([*starts, 2 * starts[-1] - starts[-2]])] if len(starts) > 1 else []
    pairs = list(zip(open_boxes, groups, strict=False))
    if len(groups) == len(open_boxes) and all(group[0] <= box.first <= group[-1] for box, group in pairs):
        for box, group in pairs:
            box.first, box.last = group[0], group[-1]
    elif any(is_group for _, is_group in unsettled) and 2 * len(open_boxes) <= len(free):
        _share(open_boxes, free, columns, highest)


def _is_aligned(phrase: Phrase, below: Phrase) -> bool:
    sides = (phrase.left - below.left, phrase.middle - below.middle, phrase.right - below.right)
    return min(map(abs, sides)) < 0.3 * phrase.size


def _wraps(phrase: Phrase, below: Box, line: list[Box]) -> bool:
    """Whether its words show that it is the first line of the header below. No two groups have one name."""
    is_repeated = sum(box.phrases[0].text == phrase.text for box in line) > 1
    goes_on = phrase.text.endswith((",", "-", " of")) or re.match(r"[(%]|[a-z]{3}", below.phrases[0].text)
    return _is_aligned(phrase, below.phrases[0]) and bool(is_repeated or goes_on)


def _share(boxes: list[Box], free: list[int], columns: list[Column], highest: dict[int, Box]) -> None:
    """Headers that start where a column does reach to the next header. Others are centred over their columns."""

    def edges(index: int) -> tuple[float, float]:
        own = [phrase for phrase in highest[index].phrases if highest[index].first == highest[index].last]
        return min([columns[index].left, *(p.left for p in own)]), max([columns[index].right, *(p.right for p in own)])

    flush = all(box.first in free and abs(box.phrases[0].left - edges(box.first)[0]) < 1.5 for box in boxes)
    start = 0
    for box, following in zip(boxes, [*boxes[1:], None], strict=True):
        room = [index for index in free if index >= start and (following is None or index < following.first)]
        spans = [(a, b) for a in room for b in room if a <= box.first and box.last <= b]
        spans = [(a, b) for a, b in spans if b - a == room.index(b) - room.index(a)]  # no column between is taken
        if flush:
            spans = [span for span in spans if span[0] == box.first]
        else:
            middle, size = box.phrases[0].middle, box.phrases[0].size
            spans = [(a, b) for a, b in spans if abs((edges(a)[0] + edges(b)[1]) / 2 - middle) < 1.2 * size]
        box.first, box.last = max(spans, key=lambda span: span[1] - span[0], default=(box.first, box.last))
        start = box.last + 1
