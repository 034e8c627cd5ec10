"""Words to phrases, lines and paragraphs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from harness.audit.documents.captions import KEYWORDS, caption_label, is_section_heading
from harness.audit.documents.inline import Run, is_number, prose
from harness.audit.documents.pdf.page import Word

HYPHENATION = re.compile(r"(?<=[a-z])-\n(?=[a-z])")
_PICTURE_CAPTION = re.compile(r"(?i:fig(?:ure)?\.?) ?S?\d+(?:[.:|]| [A-Z|(]|$)|F I G U R E")


@dataclass(eq=False)
class Phrase:
    """Words that follow each other on a line."""

    words: list[Word]

    def __post_init__(self) -> None:
        main = max(self.words, key=lambda word: (not word.raised, round(word.size), len(word.text)))
        self.left, self.right = self.words[0].left, max(word.right for word in self.words)
        self.y, self.size, self.bold = main.y, main.size, main.bold
        self.middle = (self.left + self.right) / 2
        self.waist = self.y - 0.3 * self.size  # a height inside its letters

    def runs(self) -> Iterator[Run]:
        for before, word in zip([None, *self.words], self.words, strict=False):
            if before:
                least_gap = -0.04 if word.after_space and before.text[-1].isalpha() and not word.raised else 0.11
                if word.left - before.right > least_gap * self.size:
                    yield Run(" ", raised=before.raised and word.raised)
            yield Run(word.text, word.bold, word.raised)

    @cached_property
    def text(self) -> str:
        return prose(self.runs())

    @cached_property
    def is_number(self) -> bool:
        return is_number(self.text) and not re.fullmatch(r"\[[\d,– -]+\]|[(\[]?9\d ?% ?CI[)\]]?", self.text)

    def overlap(self, left: float, right: float) -> float:
        return min(self.right, right) - max(self.left, left)


Line = list[Phrase]


@dataclass(eq=False)
class Block:
    """A paragraph, a caption or a phrase that stands alone."""

    lines: list[Phrase]
    label: str = ""  # of a table's caption
    is_prose: bool = False

    @property
    def left(self) -> float:
        return min(line.left for line in self.lines)

    @property
    def right(self) -> float:
        return max(line.right for line in self.lines)

    @property
    def top(self) -> float:
        return self.lines[0].y - self.lines[0].size

    @property
    def bottom(self) -> float:
        return self.lines[-1].y

    @property
    def is_picture_caption(self) -> bool:
        return bool(_PICTURE_CAPTION.match(self.lines[0].text))

    @property
    def text(self) -> str:
        return unwrapped(line.text for line in self.lines)


def unwrapped(lines: Iterable[str]) -> str:
    return re.sub(r"(?<=\S[-–/])\n", "", HYPHENATION.sub("", "\n".join(lines))).replace("\n", " ")


def phrases_by_direction(words: dict[int, list[Word]]) -> dict[int, list[Phrase]]:
    """Headers set on end, side by side, are laid flat over their columns."""
    phrases = {turns: _phrases(own) for turns, own in words.items()}
    on_end = phrases.get(1, [])
    if 0 in phrases and len(on_end) < 100 and not any(p.is_number or caption_label(p.text) for p in on_end):
        heads = [p for p in on_end if sum(abs(other.left - p.left) < 1 and other.y != p.y for other in on_end)]
        for head in heads:
            flat = replace(head.words[0], left=head.y - 0.7 * head.size, right=head.y, y=-head.left)
            phrases[0].append(Phrase([replace(flat, text=head.text, raised=False)]))
            on_end.remove(head)
    return phrases


def _phrases(words: Sequence[Word]) -> list[Phrase]:
    """Parted wherever the space is wider than the type is high. Superscripts are marked."""
    groups: list[list[Word]] = []
    main = None
    for word in words:
        size = max(word.size, main.size) if main else 0
        if main and abs(word.y - main.y) < 0.62 * size and -0.6 * size < word.left - groups[-1][-1].right < size:
            if word.size < 0.88 * main.size and word.y < main.y - 0.15 * size:
                word.raised = True
            elif main.size < 0.88 * word.size and main.y < word.y - 0.15 * size and len(groups[-1]) == 1:
                main.raised, main = True, word
            elif word.size >= 0.88 * main.size and word.text[0].isalnum():
                if abs(word.y - main.y) > 0.35 * size:
                    groups.append([])
                main = word
            groups[-1].append(word)
        else:
            groups.append([word])
            main = word
    return list(map(Phrase, groups))


def lines_of(phrases: Iterable[Phrase]) -> list[Line]:
    lines: list[Line] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.y):
        if not lines or phrase.y - lines[-1][0].y > 0.3 * phrase.size:
            lines.append([])
        lines[-1].append(phrase)
    return [sorted(line, key=lambda phrase: phrase.left) for line in lines]


def is_wordy(phrase: Phrase) -> bool:
    """Like a line of a sentence, and unlike a header, whose words have capitals."""
    return len(phrase.words) >= 5 and sum(bool(re.match(r"[a-z]{2}", word.text)) for word in phrase.words) >= 2


def body_type(phrases: Iterable[Phrase]) -> tuple[float, float]:
    """The size of the running text, and the width of its column."""
    wordy = list(filter(is_wordy, phrases))
    if not wordy:
        return 10, 300
    size = Counter(round(phrase.size, 1) for phrase in wordy).most_common(1)[0][0]
    widths = sorted(phrase.right - phrase.left for phrase in wordy if abs(phrase.size - size) < 0.3)
    return size, widths[len(widths) // 2]


def blocks_of(phrases: list[Phrase], width: float) -> list[Block]:
    """`width` is that of a column of text: the lines of a table's cells are shorter."""
    blocks: list[Block] = []
    for phrase in _rejoined(phrases):
        last = blocks[-1] if blocks else None
        full = is_wordy(phrase) and phrase.right - phrase.left > 0.7 * min(width, 300)
        label = caption_label(phrase.text)
        if last and _continues(last, phrase, label) and not (last.label and _shares_line(phrase, last, phrases)):
            last.lines.append(phrase)
        else:
            blocks.append(Block([phrase], label, full or bool(label or _PICTURE_CAPTION.match(phrase.text))))
    for block in blocks:
        if block.label and len(block.lines) > 1 and not caption_label(f"{block.lines[0].text} {block.lines[1].text}"):
            block.label = block.label if block.lines[1].text[:1].isupper() else ""
    return _without_cells(blocks, phrases)


def _rejoined(phrases: list[Phrase]) -> list[Phrase]:
    """A caption's label is often set apart from its words, and a loose line of justified text falls to pieces."""
    joined: list[Phrase] = []
    for phrase in phrases:
        last = joined[-1] if joined else None
        if last and abs(phrase.y - last.y) < 0.3 * last.size and 0 < phrase.left - last.right < 4 * last.size:
            label_alone = len(last.words) < 8 and len(last.text) < 14 and re.match(r"(?i)t ?a ?b|fig", last.text)
            if (label_alone and (caption_label(last.text) or _PICTURE_CAPTION.match(last.text))) or (
                last.text.casefold() == "table" and caption_label(f"Table {phrase.text}")
            ):
                joined[-1] = Phrase(last.words + phrase.words)
                continue
        joined.append(phrase)
    return joined


def _continues(block: Block, phrase: Phrase, label: str) -> bool:
    last = block.lines[-1]
    step = phrase.y - last.y
    if not block.is_prose or not 0.5 * last.size < step or phrase.overlap(last.left, last.right) <= 0:
        return False
    if block.label and len(block.lines) == 1 and len(last.text) < len(block.label) + 3:
        return step < 2.2 * last.size and not label and not phrase.is_number
    is_heading = phrase.text[:1].isupper() and is_section_heading(phrase.text) and phrase.text[-1] != "."
    if is_heading or KEYWORDS.match(phrase.text):
        return False
    usual = last.y - block.lines[-2].y if len(block.lines) > 1 else None
    spacing = 1.5 if block.label or last.text.endswith(".") else 2.5  # manuscripts are double-spaced
    if step > (1.25 * usual if usual else spacing * last.size):
        return False
    if abs(phrase.size - last.size) > 0.06 * last.size and not (block.label and phrase.text.isupper()):
        return False
    set_off = step > (1.1 * usual if usual else 1.4 * last.size) or (phrase.words[0].bold and not last.bold)
    if label and (set_off or last.text.endswith(".")):
        return False
    flush = -2.5 * last.size < phrase.left - last.left < (0.5 if len(block.lines) > 1 else 2) * last.size
    if block.label:
        return flush or abs(phrase.middle - last.middle) < 2 * last.size or is_wordy(phrase)
    return flush and last.right - last.left > 0.6 * (block.right - block.left)


def _shares_line(phrase: Phrase, caption: Block, phrases: list[Phrase]) -> bool:
    """A line in several pieces under a caption is the table's header."""
    beside = (other for other in phrases if abs(other.y - phrase.y) < 0.3 * phrase.size and other.left > phrase.right)
    return not is_wordy(phrase) and any(other.left < caption.right for other in beside)


def _without_cells(blocks: list[Block], phrases: list[Phrase]) -> list[Block]:
    """A line with a cell beside it, drawn next, is the start of a table and not the end of the text above."""
    beside = {
        id(first.words[0])
        for first, second in pairwise(phrases)
        if abs(second.y - first.y) < 0.7 * first.size and second.left > first.right and not is_wordy(second)
    }
    kept: list[Block] = []
    for block in blocks:
        last = block.lines[-1]
        if len(block.lines) > 1 and id(last.words[0]) in beside and not is_wordy(last):
            kept += [Block(block.lines[:-1], block.label, True), Block([last])]
        else:
            kept.append(block)
    return kept
