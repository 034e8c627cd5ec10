"""Plain text and Markdown: tables parted by tabs, pipes, commas or spaces, the output of tools, and paragraphs."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING

from harness.audit.documents.captions import (
    caption_label,
    is_footnote,
    is_section_heading,
    labelled,
    next_section,
    section_at,
)
from harness.audit.documents.inline import is_number, is_number_or_gap, prose, tidy
from harness.audit.documents.latex import inline_runs, read_latex
from harness.audit.documents.markup import inline_cell, read_html, read_jats
from harness.audit.documents.merged import realigned
from harness.audit.documents.model import Cell, Document, Grid, Passage, placed
from harness.audit.documents.sheets import delimited, split
from harness.audit.documents.spaced import spaced_table
from harness.errors import InputError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Found = tuple[Grid, int] | None  # a table, and how many lines it takes

_RULE = re.compile(r"(?=.*(?:[-=_─━═]{2}|-[ :]?\|))[\s|:+=_─-╿-]+|\s*```\w*\s*")
_PAIR = re.compile(
    r"\s*(?:[-*+•]\s+)?([^\W\d][^:=|\t]{0,60}?|95% CI)(?:\s*[:=]\s*|\s{3,})([(\[<-]?\s?\.?\d[^A-Za-z]*(?:e-\d+)?)"
)
_MATRIX_ROW = re.compile(r"\s*(?:\w+\()?\[?\[([\d\s,.]+)\][\],)]*(?:\s*dtype=\S+)?\s*")
_BLOCK = re.compile(
    r"(?is)<table\b.*?(?:</table>|\Z)|\\begin\{((?:sideways|long)?table\*?|tabular[x*]?)\}.*?(?:\\end\{\1\}|\Z)"
)
_WRAPPER = re.compile(r"</?(?:div|center)[^>]*>")  # around such a block


def read_pasted(text: str, name: str) -> Document:
    text = re.sub(r"\r\n?|\f", "\n", re.sub("\ufeff|\x1b\\[[0-9;]*m", "", text))
    if "\\begin{document}" in text or (re.search(r"(?m)&.*\\\\", text) and not _BLOCK.search(text)):
        return read_latex(text, name)
    if re.match(r"(?i)\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)", text):
        return read_html(text, name)
    if re.match(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!DOCTYPE article|<article(?:>| [^>]*>)\s*<front|<table-wrap)", text):
        return read_jats(re.sub(r"^\s*<\?xml[^>]*>", "", text).encode(errors="replace"), name)
    reader, start = _Lines(Document(name)), 0
    for found in _BLOCK.finditer(text):
        reader.read(_WRAPPER.sub("", text[start : found.start()]).split("\n"))
        inner = read_latex(found[0], name) if found[1] else read_html(found[0], name)
        for grid in inner.grids:
            reader.add(replace(grid, label="") if found[1] else grid)
        reader.document.unread.extend(inner.unread)
        start = found.end()
    reader.read((_WRAPPER.sub("", text[start:]) if start else text).split("\n"))
    reader.end_paragraphs()
    return reader.document


class _Lines:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.section = ""
        self.waiting: list[str] = []  # the lines since the last table
        self.after_table = False

    def read(self, lines: list[str]) -> None:
        at = 0
        while at < len(lines):
            found = None
            if lines[at].strip() and not _RULE.fullmatch(lines[at]):
                finders = (_matrix, _tabbed, _weka_matrix, _piped, _separated, _pairs, spaced_table)
                found = next(filter(None, (find(lines, at) for find in finders)), None)
            if found:
                self.add(found[0])
            else:
                self.waiting.append("" if _RULE.fullmatch(lines[at]) else lines[at].strip())
            at += found[1] if found else 1

    def add(self, grid: Grid) -> None:
        written = [index for index, line in enumerate(self.waiting) if line]
        start = next((i for i in reversed(written[-5:]) if caption_label(_plain(self.waiting[i]))), None)
        title = ""
        if start is not None:
            title, self.waiting = " ".join(map(_plain, self.waiting[start:])), self.waiting[:start]
        elif written and len(last := self.waiting[written[-1]]) < 200 and not is_footnote(_plain(last)):
            title = _plain(last)
        label, caption = labelled(tidy(title))
        self.end_paragraphs()
        self.document.grids.append(replace(grid, label=grid.label or label, caption=grid.caption or caption))
        self.after_table = True

    def end_paragraphs(self) -> None:
        for paragraph in re.split(r"\n{2,}|\n(?=#|[-*•] )", "\n".join(map(_set_off, self.waiting)).strip()):
            text = _plain(paragraph)
            if paragraph.startswith("#") or is_section_heading(text):
                self.section = next_section(self.section, text)
            elif self.after_table and is_footnote(text):
                last = self.document.grids[-1]
                self.document.grids[-1] = replace(last, footnotes=f"{last.footnotes} {text}".strip())
                continue
            elif label := caption_label(text):
                self._name_below(label, labelled(text)[1])
            elif text:
                self.section = section_at(self.section, text)
                self.document.passages.append(Passage(text, self.section))
            self.after_table = False
        self.waiting = []

    def _name_below(self, label: str, caption: str) -> None:
        """A caption that no table follows belongs to the one just above, or else to one that was not read."""
        grids = self.document.grids
        if self.after_table and not grids[-1].label:
            grids[-1] = replace(grids[-1], label=label, caption=caption)
        elif all(grid.label != label for grid in grids):
            self.document.unread.append(f"{label}: no rows were found by its caption. Part the columns with tabs")


def _set_off(line: str) -> str:
    return f"\n{line}\n" if line.startswith("#") or is_section_heading(line) else line


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt()


def _cell(text: str) -> Cell:
    text = text.strip()
    if re.search(r"\$[^$]*[\\^_][^$]*\$|\\(?:textbf|pm)\b", text):
        text = re.sub(r"\$[^$]*\$|\\textbf\{[^{}]*\}|\\pm\b", lambda math: prose(inline_runs(math[0])), text)
    if re.search(r"\*.+\*|__.+__|`.+`|</?[a-z]+ ?/?>|\]\(|&#?\w+;|\\\W", text):
        return inline_cell(_markdown().renderInline(text))
    return Cell("\n".join(map(tidy, text.split("\n"))))


def _grid(rows: Iterable[Iterable[str]]) -> Grid:
    return Grid(placed([list(map(_cell, row)) for row in rows]))


def _plain(text: str) -> str:
    return tidy(_cell(re.sub(r"^(?:#+|[-•]|={3})\s+|\s={3}$", "", text)).text)


def _run(lines: Sequence[str], at: int, belongs: Callable[[str], object]) -> list[str]:
    return list(takewhile(belongs, (lines[index] for index in range(at, len(lines)))))


def _matrix(lines: list[str], at: int) -> Found:
    """As numpy and torch print one."""
    block = _run(lines, at, _MATRIX_ROW.fullmatch) if "[[" in lines[at] else []
    block = block[: next((n + 1 for n, line in enumerate(block) if "]]" in line), len(block))]
    if not block and re.fullmatch(r"\s*(?:\w+\()?\[\[[\d\s,.\[\]]+\]\]\)?\s*", lines[at]):
        block = [lines[at]]
    rows = [re.findall(r"\d+(?:\.\d+)?", row) for row in re.findall(r"\[([\d\s,.]+)\]", " ".join(block))]
    return (_grid(rows), len(block)) if len(rows) > 1 else None


def _weka_matrix(lines: list[str], at: int) -> Found:
    if "<-- classified as" not in lines[at]:
        return None
    block = [line.split("|", 1) for line in _run(lines, at + 1, lambda line: re.match(r"[\d\s.]+\|.*=", line))]
    names = [name.split("=", 1)[1].strip() for _, name in block]
    rows = [["", *(f"Predicted {name}" for name in names)]]
    rows += [[f"Actual {name}", *counts.split()] for name, (counts, _) in zip(names, block, strict=True)]
    return _grid(rows), len(block) + 1


def _block(lines: list[str], at: int, separator: str) -> list[str]:
    """The lines with this separator, and between them names of groups, rules and empty lines."""
    end = look = at
    while look < len(lines) and look - end < 3:
        line = lines[look]
        if line.count('"') % 2 and re.search(f'(?:^|{separator}) *"[^"]*$', line):  # a cell of several lines
            closing = next((i for i in range(look + 1, min(look + 20, len(lines))) if lines[i].count('"') % 2), look)
            line, look = " ".join(lines[look : closing + 1]), closing
        is_caption = caption_label(line) and line.rstrip(f"{separator} ").count(separator) < 2
        if separator in line and not is_caption:
            # After an empty line, a row without figures is the header of another table.
            after_gap = look > end and not lines[look - 1].strip()
            if after_gap and end - at > 1 and not re.search(r"\d", line.replace("F1", "")):
                break
            end = look + 1
        elif look == at or len(line) > 80 or line.startswith("#") or is_caption:
            break
        look += 1
    return lines[at:end]


def _tabbed(lines: list[str], at: int) -> Found:
    block = _block(lines, at, "\t") if "\t" in lines[at].strip() else []
    return (realigned(_split(block, "\t")), len(block)) if len(block) > 1 else None


def _separated(lines: list[str], at: int) -> Found:
    """Sentences have commas too, but no figures alone between them."""
    for separator in ";,":
        start = _block(lines[at : at + 30], 0, separator) if not _PAIR.fullmatch(lines[at]) else []
        if not any(is_number(part.strip(' "')) for line in start[1:] for part in line.split(separator)[1:]):
            continue
        try:
            rows = [row for row in _split(start, separator) if len(row) > 1]
        except InputError:
            if start[0].count(separator) > 1 and " " not in start[0]:
                raise
            continue
        widths, texts = [len(row) for row in rows], [cell.text for row in rows for cell in row]
        wordy = 4 * sum(len(text.split()) > 6 for text in texts) >= len(texts)
        spaced = any(re.search(r"\d%? +\(?\d+\.\d+%? +\(?\d+\.\d+%?(?: |$)", text) for text in texts)
        if len(rows) < 2 or spaced or (f"{separator} " in start[0] and any(is_number(cell.text) for cell in rows[0])):
            continue
        if len(set(widths)) == 1 or (not wordy and 2 * widths[0] >= max(widths)):
            block = _block(lines, at, separator)
            return delimited("\n".join(block), separator, at), len(block)
    return None


def _split(block: list[str], separator: str) -> list[list[Cell]]:
    return [[Cell(text) for text in cells] for _, cells in split("\n".join(block), separator) if any(cells)]


def _piped(lines: list[str], at: int) -> Found:
    block = _run(lines, at, lambda line: re.search("[|│┃]", line) or (_RULE.fullmatch(line) and "`" not in line))
    texts = [re.sub("[│┃]", "|", line).strip() for line in block if not _RULE.fullmatch(line)]
    if len(texts) < 2 or caption_label(lines[at]):
        return None
    edge = r"^\||\|$" if all(text.startswith("|") for text in texts) else r"\|$"
    rows = [list(map(_cell, re.split(r"(?<!\\)\|", re.sub(edge, "", text)))) for text in texts]
    return realigned(rows, padded=True), len(block)


def _pairs(lines: list[str], at: int) -> Found:
    """Lines of one name and its figure, as in a list or the output of caret and Weka."""

    def pair(line: str) -> list[Cell]:
        found = _PAIR.fullmatch(line.replace("**", "").rstrip()) if len(line) < 200 else None
        if not found:
            return []
        numbers = sum(map(is_number_or_gap, re.split(r"\s{2,}", found[2])))
        most = 2 if found[2].endswith(" %") else 1  # Weka prints a count and its share
        return [_cell(found[1]), _cell(found[2])] if numbers <= most else []

    if not pair(lines[at]):
        return None
    rows: dict[str, list[Cell]] = {}
    end = at
    while end < len(lines):
        line = lines[end]
        row = list(map(_cell, line.split(":"))) if re.match(r"\s*'Positive' Class", line) else pair(line)
        if line.strip() and (not row or row[0].text in rows):  # a name that comes again starts another result
            break
        if row:
            rows[row[0].text] = row
        end += 1
    return Grid(placed(list(rows.values()))), end - at
