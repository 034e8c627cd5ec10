"""Where on a page the tables are, and which caption and footnotes belong to each."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from harness.audit.documents.captions import is_footnote, is_section_heading
from harness.audit.documents.pdf.page import Rule, Rules, joined_rules
from harness.audit.documents.pdf.phrases import Block, Line, Phrase, is_wordy, lines_of


@dataclass(eq=False)
class Region:
    left: float
    right: float
    lines: list[Line]
    ruled: bool
    caption: Block | None = None
    footnotes: list[Phrase] = field(default_factory=list)

    @property
    def top(self) -> float:
        return self.lines[0][0].y - self.lines[0][0].size

    @property
    def bottom(self) -> float:
        return self.lines[-1][0].y

    @property
    def phrases(self) -> list[Phrase]:
        return [phrase for line in self.lines for phrase in line]

    def shares_width(self, block: Block) -> bool:
        return block.left < self.right and self.left < block.right


def figures_in(line: Line) -> int:
    """Two columns that almost touch make one phrase, so numbers are counted and not phrases."""
    return sum(sum(word.text[0].isdigit() for word in phrase.words) or 1 for phrase in line if phrase.is_number)


def find_regions(blocks: list[Block], rules: Rules, body_size: float) -> list[Region]:
    """Between rules of one length where there are such, and otherwise around rows of figures."""
    page = _Page(blocks)
    edges = joined_rules(rules.horizontal + rules.shading, gap=5)
    for stack in _stacks([rule for rule in edges if rule.end - rule.start > 70]):
        page.add_ruled(stack)
    page.add_unruled()
    regions = sorted(page.regions, key=lambda region: (region.top, region.left))
    for region in regions:
        region.footnotes = page.footnotes(region, body_size)
    _caption(regions, blocks)
    return regions


def _stacks(rules: list[Rule]) -> list[list[Rule]]:
    """Rules with the same ends, the longest first."""
    stacks: list[list[Rule]] = []
    for rule in sorted(rules, key=lambda rule: rule.start - rule.end):
        same = (s for s in stacks if abs(s[0].start - rule.start) < 5 and abs(s[0].end - rule.end) < 5)
        if stack := next(same, None):
            stack.append(rule)
        else:
            stacks.append([rule])
    return [sorted(stack) for stack in stacks]


class _Page:
    def __init__(self, blocks: list[Block]) -> None:
        self.block = {line: block for block in blocks for line in block.lines}
        self.regions: list[Region] = []
        self.taken: set[Phrase] = set()

    def within(self, left: float, right: float) -> list[Line]:
        return lines_of(phrase for phrase in self.block if phrase.overlap(left, right) > 1)

    def is_barrier(self, line: Line, left: float, right: float) -> bool:
        """A caption, running text, or something that is not inside these bounds."""
        for phrase in line:
            block = self.block[phrase]
            if phrase in self.taken or block.label or block.is_picture_caption:
                return True
            if phrase.left < left - 2 * phrase.size or phrase.right > right + 2 * phrase.size:
                return True
        return all(self.block[phrase].is_prose and len(self.block[phrase].lines) > 1 for phrase in line)

    def add_ruled(self, stack: list[Rule]) -> None:
        left, right = stack[0].start, stack[0].end
        lines = self.within(left, right)
        runs: list[list[Line]] = [[]]
        for upper, lower in pairwise(stack):
            band = [line for line in lines if upper.at < line[0].waist < lower.at]
            heights = [upper.at, *(line[0].y for line in band), lower.at]
            has_gap = any(b - a > 45 for a, b in pairwise(heights))
            if has_gap or any(self.is_barrier(line, left, right) for line in band) or self._is_text(band):
                runs.append([])
            else:
                runs[-1] += band
        for run in runs:
            if any(len(line) > 1 or figures_in(line) > 1 for line in run) and self.taken.isdisjoint(run[0]):
                self._add(Region(left, right, run, ruled=True), lines)

    def _is_text(self, band: list[Line]) -> bool:
        in_prose = sum(any(self.block[phrase].is_prose for phrase in line) for line in band)
        return in_prose > 2 and 2 * in_prose > len(band) and not any(map(figures_in, band))

    def add_unruled(self) -> None:
        free = [phrase for phrase, block in self.block.items() if not block.is_prose and phrase not in self.taken]
        captions = [block for block in set(self.block.values()) if block.label]
        for line in lines_of(free):
            for part in self._parts(line, captions):
                by_caption = any(
                    0 < part[0].y - caption.bottom < 50 and part[0].overlap(caption.left - 99, caption.right) > 0
                    for caption in captions
                )
                if len(part) > 1 and figures_in(part) > (0 if by_caption else 1) and self.taken.isdisjoint(part):
                    left, right = self._room(part, captions)
                    lines = self.within(left, right)
                    if seed := [line for line in lines if part[0] in line and not self.is_barrier(line, left, right)]:
                        self._add(Region(left, right, seed, ruled=False), lines)

    def _walls(self, y: float, captions: list[Block]) -> list[tuple[float, float]]:
        """What stands beside a table at this height: text, another table, or the start of a second caption."""
        walls = [
            (phrase.left, phrase.right)
            for phrase, block in self.block.items()
            if abs(phrase.y - y) < 0.8 * phrase.size and (block.is_prose or phrase in self.taken)
        ]
        near = [caption for caption in captions if abs(caption.top - y) < 200]
        pairs = [(a, b) for a in near for b in near if a.right < b.left and abs(a.top - b.top) < 150]
        middles = [max((a.right + b.left) / 2, b.left - 12) for a, b in pairs]
        return walls + [(middle, middle) for middle in middles]

    def _parts(self, line: Line, captions: list[Block]) -> list[Line]:
        walls = self._walls(line[0].y, captions) if figures_in(line) else []
        parts = [line[:1]]
        for before, phrase in pairwise(line):
            if any(before.right <= start and end <= phrase.left for start, end in walls):
                parts.append([])
            parts[-1].append(phrase)
        return parts

    def _room(self, part: Line, captions: list[Block]) -> tuple[float, float]:
        walls = self._walls(part[0].y, captions)
        left = max((end + 3 for _, end in walls if end <= part[0].left), default=part[0].left - 150)
        return left, min((start - 3 for start, _ in walls if start >= part[-1].right), default=part[-1].right + 60)

    def _add(self, region: Region, lines: list[Line]) -> None:
        """A header may stand above the first rule, and rows below the last."""
        first, last = lines.index(region.lines[0]), lines.index(region.lines[-1])
        for step in (1, -1):
            look = last if step > 0 else first
            # Rules that close a header and figures in already bound the table.
            has_body = any(map(figures_in, region.lines))
            strict = region.ruled and has_body and (step > 0 or not figures_in(region.lines[0]))
            while 0 <= look + step < len(lines):
                line = lines[look := look + step]
                distance = abs(line[0].y - lines[look - step][0].y) / line[0].size
                if distance > (2.2 if strict else 3.2) or self.is_barrier(line, region.left, region.right):
                    break
                # Such as "Predicted" over the columns of a matrix.
                heads = look == first - 1 and distance < 1.7 and len(line[0].words) < 5 and not strict
                if heads and len(line) == 1 and line[0].left > lines[last][0].right:
                    first = look
                elif len(line) > 1 and (figures_in(line) > 1 if strict else not all(map(is_wordy, line))):
                    first, last = min(first, look), max(last, look)
                elif strict or is_section_heading(line[0].text) or not first - 3 <= look <= last + 3:
                    break
        region.lines = lines[first : last + 1]
        while len(region.lines) > 1 and self._is_note(region.lines[-1], region):
            region.lines.pop()
        if len(region.lines) > 1 or region.ruled:
            if not region.ruled:
                region.left, region.right = min(p.left for p in region.phrases), max(p.right for p in region.phrases)
            self.regions.append(region)
            self.taken.update(region.phrases)

    def _is_note(self, line: Line, region: Region) -> bool:
        wide = line[0].right - line[0].left > 0.5 * (region.right - region.left) and not figures_in(line)
        return len(line) == 1 and (wide or line[0].words[0].raised or is_footnote(line[0].text))

    def footnotes(self, region: Region, body_size: float) -> list[Phrase]:
        notes: list[Phrase] = []
        y = region.bottom
        for line in self.within(region.left, region.right):
            first, block = line[0], self.block[line[0]]
            if first.y <= region.bottom + 1:
                continue
            if first.y - y > (1.8 if notes else 3) * first.size or first in self.taken or block.is_picture_caption:
                break
            same = bool(notes) and block is self.block[notes[-1]]
            like_note = first.size < 0.94 * body_size or re.match(r"[*†‡]|Notes?\b|Abbrev", first.text)
            if block.label or not (same or like_note):
                break
            notes += line
            y = first.y
        return notes


def _distance(region: Region, block: Block) -> float | None:
    """How far a caption is from a table that it could belong to. It is negative below the table."""
    if min(region.right, block.right) - max(region.left, block.left) < 0:
        gap = min(abs(region.left - block.right), abs(block.left - region.right))
        if abs(block.top - region.top) < 20 and gap < 110:
            return 25  # in the margin
        if block.left > region.right or region.left - block.right > 150:
            return None
    if block.top < region.top:
        return max(region.top - block.bottom, 0.1) if region.top - block.bottom < 60 else None
    bottom = max([region.bottom, *(note.y for note in region.footnotes if note.y < block.top)])
    return min(bottom - block.top, -0.1) if block.top - bottom < 60 else None


def _caption(regions: list[Region], blocks: list[Block]) -> None:
    """Captions stand all above or all below their tables, so the side that pairs more of them is taken first."""
    captions = [block for block in blocks if block.label]
    pairs = [(d, r, c) for r in regions for c in captions if (d := _distance(r, c)) is not None]

    def paired(side: int) -> list[tuple[float, Region, Block]]:
        chosen: list[tuple[float, Region, Block]] = []
        for distance, region, caption in sorted(pairs, key=lambda pair: (pair[0] * side < 0, abs(pair[0]))):
            if all(region is not r and caption is not c for _, r, c in chosen):
                chosen.append((distance, region, caption))
        return chosen

    def merit(chosen: list[tuple[float, Region, Block]]) -> tuple[int, float]:
        return len(chosen), -sum(distance if distance > 0 else 12 - distance for distance, _, _ in chosen)

    for _, region, caption in max(paired(1), paired(-1), key=merit):
        region.caption = caption
