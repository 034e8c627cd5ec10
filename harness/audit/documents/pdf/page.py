"""The words and rules of a page, from PDFium. Lengths are in points, with y downwards."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, raw

MAX_OBJECTS = 20_000  # looked at in a page or a figure; only a chart has more
_MAX_DEPTH = 6
_BOLD_FONT = re.compile(rb"(?i)bold|black|demi|heavy|-medi(?!um)|cmbx|sfbx|[.-]b[i]?(?:\+\d+)?$|-bd")
_THIN = 2.5
# Typesetters' symbol fonts give their signs the codes of other characters.
_SIGNS = {2: "-", 0xAD: "-", 0xFFFE: "-", 0xFE: "+", 0xBC: "=", 0xF0B1: "±", 0xF02D: "−", 0xF025: "%", 0xF06B: "κ"}
_DIGITS_AS_SIGNS = {"2": "−", "6": "±"}


Area = tuple[float, float, float, float]  # left, bottom, right and top


@dataclass(slots=True)
class Word:
    text: str
    left: float
    right: float
    y: float  # of the baseline
    size: float
    bold: bool
    scanned: bool  # invisible text that OCR laid over a picture
    after_space: bool
    raised: bool = False


class Rule(NamedTuple):
    """A horizontal line from `start` to `end` at height `at`, or a vertical one."""

    at: float
    start: float
    end: float

    def overlap(self, start: float, end: float) -> float:
        return min(self.end, end) - max(self.start, start)


class Rules(NamedTuple):
    horizontal: list[Rule]
    vertical: list[Rule]
    shading: list[Rule]  # the upper and lower edges of filled areas

    def walls_at(self, y: float) -> list[float]:
        return [rule.at for rule in self.vertical if rule.start < y < rule.end]


class _Drawn(NamedTuple):
    """Something that a page draws. A pasted figure often carries a whole page of text, clipped out of sight."""

    handle: Any
    kind: int
    outer: Any  # the matrix from its figure to the page
    clips: tuple[Area, ...]  # those of the figures around it

    def matrix(self) -> Any:
        raw.FPDFPageObj_GetMatrix(self.handle, own := raw.FS_MATRIX())
        return PdfMatrix.from_raw(own).multiply(self.outer)

    def is_hidden(self) -> bool:
        if not self.clips:
            return False
        raw.FPDFPageObj_GetBounds(self.handle, *(bounds := [ctypes.c_float() for _ in range(4)]))
        left, bottom, right, top = self.outer.on_rect(*(side.value for side in bounds))
        x, y = (left + right) / 2, (bottom + top) / 2
        return not all(a - 1 <= x <= c + 1 and b - 1 <= y <= d + 1 for a, b, c, d in (*self.clips, *self.own_clips()))

    def own_clips(self) -> Iterator[Area]:
        clip, x, y = raw.FPDFPageObj_GetClipPath(self.handle), ctypes.c_float(), ctypes.c_float()
        for path in range(raw.FPDFClipPath_CountPaths(clip)):
            points = []
            if 0 < (count := raw.FPDFClipPath_CountPathSegments(clip, path)) < 20:
                for index in range(count):
                    raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(clip, path, index), x, y)
                    points.append(self.outer.on_point(x.value, y.value))
                xs, ys = zip(*points, strict=True)
                yield min(xs), min(ys), max(xs), max(ys)


def _address(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def _drawn_on(page: Any, kinds: set[int], only_in_figures: bool = False) -> Iterator[_Drawn]:
    def walk(handles: Iterator[Any], outer: Any, clips: tuple[Area, ...], depth: int) -> Iterator[_Drawn]:
        for handle in handles:
            kind = raw.FPDFPageObj_GetType(handle)
            if kind == raw.FPDF_PAGEOBJ_FORM and depth < _MAX_DEPTH:
                form = _Drawn(handle, kind, outer, clips)
                count = min(raw.FPDFFormObj_CountObjects(handle), MAX_OBJECTS)
                inner = (raw.FPDFFormObj_GetObject(form.handle, index) for index in range(count))
                yield from walk(inner, form.matrix(), (*(clips or [page.get_bbox()]), *form.own_clips()), depth + 1)
            elif kind in kinds and (depth or not only_in_figures):
                yield _Drawn(handle, kind, outer, clips)

    count = min(raw.FPDFPage_CountObjects(page.raw), MAX_OBJECTS)
    return walk((raw.FPDFPage_GetObject(page.raw, index) for index in range(count)), PdfMatrix(), (), 0)


def _turned(x: float, y: float, turns: int) -> tuple[float, float]:
    """A point as it lies once text that runs at `turns` right angles is upright."""
    return ((x, -y), (y, x), (-x, y), (-y, -x))[turns]


def _characters(handle: Any) -> Iterator[tuple[int, str]]:
    high = 0
    for index in range(raw.FPDFText_CountChars(handle)):
        code = raw.FPDFText_GetUnicode(handle, index)
        if 0xD800 <= code < 0xDC00:
            high = code
        elif 0xDC00 <= code < 0xE000 or code > 0xFFFF:
            code = 0x10000 + (high & 0x3FF) * 0x400 + (code & 0x3FF) if code < 0xE000 else min(code, 0x10FFFF)
            yield index, unicodedata.normalize("NFKC", chr(code))  # a letter in the italic of formulas
        else:
            unknown = (code < 32 and code not in (9, 10, 13)) or 0xE000 <= code < 0xF900
            yield index, _SIGNS.get(code) or ("�" if unknown else chr(code))


def read_words(page: Any) -> dict[int, list[Word]]:
    """The words in the order in which they are drawn, for each direction of text. Slanted watermarks are left out."""
    text_page = page.get_textpage()
    handle, box, matrix = text_page.raw, raw.FS_RECTF(), raw.FS_MATRIX()
    x, y, name = ctypes.c_double(), ctypes.c_double(), ctypes.create_string_buffer(200)
    in_figures = _drawn_on(page, {raw.FPDF_PAGEOBJ_TEXT}, only_in_figures=True)
    west, south, east, north = page.get_bbox()  # some publishers leave a whole page of text beside the page
    hidden = {_address(text.handle) for text in in_figures if text.is_hidden()}

    def font(index: int) -> bytes:
        name.value = b""
        raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
        return re.sub(rb"^[A-Z]{6}\+", b"", name.value)

    words: dict[int, list[Word]] = {}
    word, turns, last_left = None, 0, 0.0
    for index, char in _characters(handle):
        if char.isspace() or (hidden and _address(raw.FPDFText_GetTextObject(handle, index)) in hidden):
            word = None
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        if word:
            left, baseline = _turned(x.value, y.value, turns)
            follows = last_left - 0.3 * word.size < left < word.right + 0.2 * word.size
            if follows and abs(baseline - word.y) < 0.1 * word.size:
                if char.isdigit() and word.text[-1].isdigit() and font(index) != font(index - 1):
                    # One of the two is a sign: what is printed as −0.3 or 0.9±0.1 would read 20.3 or 0.960.1.
                    if not word.text[-2:-1].isdigit() and word.text[-2:-1] != ".":
                        word.text = word.text[:-1] + _DIGITS_AS_SIGNS.get(word.text[-1], "�")
                    else:
                        char = _DIGITS_AS_SIGNS.get(char, "�")
                word.text, last_left = word.text + char, left
                word.right = max(word.right, (box.right, box.top, -box.left, -box.bottom)[turns])
                continue
        raw.FPDFText_GetMatrix(handle, index, matrix)
        angle = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
        size = abs(raw.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d)
        if not (abs(angle % 1 - 0.5) > 0.45 and size >= 1 and west <= x.value <= east and south <= y.value <= north):
            word = None
            continue
        turns = round(angle) % 4
        last_left, baseline = _turned(x.value, y.value, turns)
        mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(handle, index))
        bold = bool(_BOLD_FONT.search(font(index))) or mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
        right = max(last_left, (box.right, box.top, -box.left, -box.bottom)[turns])
        scanned = mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        word = Word(char, last_left, right, baseline, size, bold, scanned, after_space=word is None)
        words.setdefault(turns, []).append(word)
    text_page.close()
    return words


def read_rules(page: Any, turns: int) -> Rules:
    rules = Rules([], [], [])
    for points, stroked in _outlines(page):
        points = [_turned(x, y, turns) for x, y in points]
        xs, ys = [x for x, _ in points], [y for _, y in points]
        left, right, top, bottom = min(xs), max(xs), min(ys), max(ys)
        if bottom - top <= _THIN and right - left >= bottom - top:
            rules.horizontal.append(Rule((top + bottom) / 2, left, right))
        elif right - left <= _THIN:
            rules.vertical.append(Rule((left + right) / 2, top, bottom))
        else:
            for (x0, y0), (x1, y1) in pairwise([*points, *points[:1]] if len(points) == 4 else points):
                if abs(y1 - y0) < 0.5:
                    (rules.horizontal if stroked else rules.shading).append(Rule(y0, min(x0, x1), max(x0, x1)))
                elif abs(x1 - x0) < 0.5 and stroked:
                    rules.vertical.append(Rule(x0, min(y0, y1), max(y0, y1)))
    return Rules(*map(joined_rules, rules))


def joined_rules(pieces: list[Rule], gap: float = 1.5) -> list[Rule]:
    """Word processors draw a rule cell by cell."""
    levels: list[list[Rule]] = []
    for piece in sorted(pieces):
        if not levels or piece.at - levels[-1][0].at > 1:
            levels.append([])
        levels[-1].append(piece)
    rules: list[Rule] = []
    for level in levels:
        for index, piece in enumerate(sorted(level, key=lambda rule: rule.start)):
            if index and piece.start - rules[-1].end <= gap:
                rules[-1] = rules[-1]._replace(end=max(rules[-1].end, piece.end))
            else:
                rules.append(piece._replace(at=level[0].at))
    return [rule for rule in rules if rule.end - rule.start > 5]


def _outlines(page: Any) -> Iterator[tuple[list[tuple[float, float]], bool]]:
    """The corners of each visible shape with few of them, and whether it is stroked."""
    x, y, fill, stroke = ctypes.c_float(), ctypes.c_float(), ctypes.c_int(), ctypes.c_int()
    colour = [ctypes.c_uint() for _ in "rgba"]
    for shape in _drawn_on(page, {raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH}):
        if shape.kind == raw.FPDF_PAGEOBJ_IMAGE:  # some printers draw a rule as a stretched pixel
            parts, stroked = [[(0.0, 0.0), (1.0, 1.0)]], False
        elif (count := raw.FPDFPath_CountSegments(shape.handle)) < 2000:
            raw.FPDFPath_GetDrawMode(shape.handle, fill, stroke)
            raw.FPDFPageObj_GetFillColor(shape.handle, *colour)
            if not (stroked := bool(stroke.value)) and (not fill.value or all(c.value == 255 for c in colour[:3])):
                continue
            parts = []
            for index in range(count):
                segment = raw.FPDFPath_GetPathSegment(shape.handle, index)
                kind = raw.FPDFPathSegment_GetType(segment)
                if kind == raw.FPDF_SEGMENT_BEZIERTO:
                    break
                raw.FPDFPathSegment_GetPoint(segment, x, y)
                if kind == raw.FPDF_SEGMENT_MOVETO or not parts:
                    parts.append([])
                parts[-1].append((x.value, y.value))
        else:
            continue
        matrix = shape.matrix()
        if shape.is_hidden():
            continue
        yield from (([matrix.on_point(*point) for point in part], stroked) for part in parts if 1 < len(part) < 8)
