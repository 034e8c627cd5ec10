"""From a block of a table to its results.

Each value has names along two axes. One axis names its metric; all the other names say which result it belongs to. So
a turned table, and results that stand side by side, are read as any other.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from harness.audit.claims.claim import Doubt
from harness.audit.claims.reading.cells import count_in, is_value, parse_cell, plain, stated_size
from harness.audit.claims.reading.entry import CHOICES, Entry
from harness.audit.claims.reading.headings import (
    FIGURES,
    Heading,
    compares,
    figure_headings,
    heading,
    is_abbreviation,
    measures_else,
    names_figure,
    names_spread,
    near_miss,
)
from harness.audit.claims.reading.layout import Block, Line, regroup, with_asides
from harness.audit.claims.reading.measures import Measure, are_uneven, join_qualified, read_averages
from harness.audit.claims.rounding import agree
from harness.audit.documents.model import Cell
from harness.errors import InputError
from harness.metrics import CHECKED, metric_title
from harness.tables.table import header_key

MAX_MEASURES = 2000

_COUNTING = ("positives", "negatives", "total", "folds", "classes", "fold")
_COUNTED_BY = {"sensitivity": "positives", "specificity": "negatives", "accuracy": "total"}
_CLASS_HEADER = re.compile(r"class(?:es|ification| ?(?:name|label)s?)?|categor(?:y|ies)|labels?", re.IGNORECASE)
_SETTING = re.compile(r"cut[- ]?off|threshold|fold|\brun|reader|epoch|features", re.IGNORECASE)
_PLAIN_TITLE = re.compile(r"metric|measure|performance|result|evaluation|criteria|ind(?:ex|ices)", re.IGNORECASE)
_ESTIMATE = re.compile(r"\W*(?:values?|(?:point )?estimate|results?|scores?|%)?\W*", re.IGNORECASE)


@dataclass
class Results:
    entries: list[Entry] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # the names of rows and columns of other numbers
    notes: list[str] = field(default_factory=list)
    uneven: bool = False  # its groups of columns differ in their metrics, so nothing confirms where each ends


def read_block(block: Block) -> Results:
    for index, row in block.rows.items():
        if block.typed and max(row) > (last := max(block.header[0])) and len(row) > 1:
            hint = "Put quotes around cells with commas."
            raise InputError(f"row {index + 1} has {max(row) + 1} cells under a header of {last + 1}. {hint}")
    across = {column: block.headers(column) for column in block.columns}
    values = block.value_columns
    metrics = [c for c in across if c not in values and sum(map(names_figure, block.texts(c))) > 1 and not block.typed]
    values = [column for column in values if not metrics or column > metrics[0]] or values
    leading = [column for column in across if not values or column < values[0]]
    leading = [column for column in leading if not block.holds_values(column)]
    down = {index: _row_names(block, index, leading) for index in block.rows}
    over_values = [names for column, names in across.items() if block.typed or column in values]
    by_column, by_row = ({found.fields for found in figure_headings(lines)} for lines in (over_values, down.values()))
    if not (by_column or by_row) or not (block.typed or _is_about_results([*across.values(), *down.values()])):
        return Results()
    if len(by_row) > len(by_column):
        rows = [Line(index, names) for index, names in down.items()]
        # A header that is centred over two columns may have been given to the left one alone.
        left = {column + 1: names for column, names in across.items() if column > 0}
        subjects = [Line(column, across[column] or list(left.get(column, ()))) for column in values]
        return _Reader(block, turned=True).read(rows, subjects)
    columns = [Line(column, names) for column, names in across.items() if block.texts(column)]
    naming = [line for line in columns if _names_rows(block, line, columns)]
    if not naming and not block.typed:
        texts = [line for line in columns if not (block.holds_values(line.index) or _field_of(block, line))]
        naming = [line for line in texts if not any(map(names_figure, line.names))][:1]
    rows = [Line(index, _row_names(block, index, [line.index for line in naming])) for index in block.rows]
    return _Reader(block, turned=False, naming=naming).read([line for line in columns if line not in naming], rows)


def _is_about_results(lines: Sequence[Sequence[str]]) -> bool:
    """One word that looks like a metric is not enough: `SE`, `F1` beside `F2`, `Sensitivity to cold`."""
    named = figure_headings(lines)
    fields = {name for found in named for name in found.fields}
    if "sensitivity" in fields and fields & {"specificity", "ppv"}:
        return True
    numbered = any(re.fullmatch(r"[A-Z][2-9]", name) for names in lines for name in names)
    clear = [found for found in named if not is_abbreviation(found.text) and not (numbered and found.text == "F1")]
    by_class = sum(bool(re.fullmatch(r"(?i)(?:class )?\d", found.rest)) for found in clear) > 1
    plainly = any(not found.rest or found.fields[0] in ("accuracy", "auc") for found in clear)
    return plainly or by_class or len(clear) > 2


def _row_names(block: Block, index: int, columns: Sequence[int]) -> list[str]:
    cells = dict.fromkeys(block.rows[index][column] for column in columns if column in block.rows[index])
    names = [plain(text) for text in (block.sections.get(index, ""), *(cell.text for cell in cells))]
    return [name for name in names if re.search(r"[^\W_]|^[-+]", name)]


def _field_of(block: Block, line: Line) -> Heading | None:
    """A paper's `Test`, `Average` or `Classes` need not mean what that column of a claims file does."""
    found = heading(line.name)
    if not found or found.is_figure:
        return found
    name, texts = found.fields[0], block.texts(line.index)
    if block.typed:  # papers head their column of row names so
        return None if name in ("fold", "folds", "classes") and not all(map(is_value, texts)) else found
    if name in CHOICES:
        return found if all(header_key(text) in CHOICES[name] or text == "%" for text in texts) else None
    if name in _COUNTING:
        return found if 2 * sum(count_in(text) is not None for text in texts) > len(texts) and name != "fold" else None
    return found if name in ("note", "where", "class_sizes", "set_sizes") else None


def _names_rows(block: Block, line: Line, columns: Sequence[Line]) -> bool:
    if _field_of(block, line) or any(map(names_figure, line.names)):
        return False
    header = line.name
    if block.typed:
        return not block.holds_values(line.index) and near_miss(header) not in (*CHOICES, *CHECKED, "class_sizes")
    first = next(other.index for other in columns if any(map(names_figure, other.names)))
    if not block.holds_values(line.index):
        again = line.name == columns[0].name
        return line.index < first or again or bool(_CLASS_HEADER.fullmatch(header))
    lone = line is columns[0] and all(block.holds_values(other.index) for other in columns if other.index < first)
    named = bool(_SETTING.search(header) or _CLASS_HEADER.fullmatch(header))
    return line.index < first and (lone or named) and not near_miss(header)


@dataclass
class _Reader:
    block: Block
    turned: bool
    naming: list[Line] = field(default_factory=list)  # the columns that name the rows
    everywhere: set[str] = field(default_factory=set)  # names above all the figures, which tell no results apart
    first_figure: int = 0  # its column
    results: Results = field(default_factory=Results)

    def cell(self, measure: int, subject: int) -> Cell | None:
        row, column = (measure, subject) if self.turned else (subject, measure)
        return self.block.rows[row].get(column)

    def text(self, measure: int, subject: int) -> str:
        return cell.text if (cell := self.cell(measure, subject)) else ""

    def read(self, fields: list[Line], subjects: list[Line]) -> Results:
        if len(fields) > MAX_MEASURES:
            raise InputError(f"a table is over the limit of {MAX_MEASURES:,} rows or columns that name metrics.")
        if not self.block.typed:
            grid = [[plain(self.text(line.index, subject.index)) for subject in subjects] for line in fields]
            fields = with_asides(fields, [list(filter(None, texts)) for texts in grid])
            subjects = with_asides(subjects, [list(filter(is_value, texts)) for texts in zip(*grid, strict=True)])
            for lines in (fields, subjects):
                if not regroup(lines) and (lines is fields) == self.turned:
                    self._carry_down(lines)
        measures = self._measures(fields, subjects)
        self.first_figure = min((m.line.index for m in measures if m.heading.is_figure), default=0)
        above = [set(measure.group) for measure in measures if measure.heading.is_figure]
        self.everywhere = {name for name in set.intersection(*above or [set()]) if _PLAIN_TITLE.search(name)}
        groups: dict[tuple[tuple[str, ...], int], list[Measure]] = {}
        for measure in measures:
            groups.setdefault((measure.group, measure.part), []).append(measure)
        results = [group for group in groups.values() if any(measure.heading.is_figure for measure in group)]
        shared = [measure for group in groups.values() if group not in results for measure in group]
        for subject in subjects:
            if self.turned and any(map(measures_else, subject.names)):
                self.results.unchecked.append(next(filter(measures_else, subject.names)))
                continue
            for group in results:
                common = [m for m in shared if m.group == group[0].group[: len(m.group)]]
                self.results.entries += self._entries([*group, *common], subject)
        return self.results

    def _carry_down(self, rows: Sequence[Line]) -> None:
        """A group's name stands in its first row only."""
        for above, line in pairwise(rows):
            start = min(self.block.rows[line.index]) - min(self.block.rows[rows[0].index])
            section = 1 if self.block.sections[line.index] else 0  # its first name
            same = self.block.sections[line.index] == self.block.sections[above.index]
            if start > 0 and same and section < len(line.names) < len(above.names):
                line.names = [*above.names[: section + len(above.names) - len(line.names)], *line.names[section:]]

    def _measures(self, lines: Sequence[Line], subjects: Sequence[Line]) -> list[Measure]:
        measures: list[Measure] = []
        for before, line in zip([None, *lines], lines, strict=False):
            follows = bool(measures) and measures[-1].line is before
            if follows and names_spread(line.name):
                measures[-1].spreads.append(line.index)
            elif measure := self._measure(line):
                measures.append(measure)
            elif any(is_value(self.text(line.index, subject.index)) for subject in subjects):
                self.results.unchecked.append((line.name if self.turned else " ".join(line.names)) or "(no header)")
        measures = self._without_errors(measures)
        self.results.uneven = not self.turned and are_uneven(measures)
        join_qualified(measures)
        seen: Counter[object] = Counter()
        for measure in measures:
            seen[key := (measure.group, header_key(measure.heading.text), measure.field)] += 1
            measure.part = max([seen[key] - 1, *(m.part for m in measures if m.group == measure.group)])
        if self.block.typed:  # the column under our own name for a field comes first
            measures.sort(key=lambda measure: measure.heading.text not in measure.heading.fields)
        return measures

    def _measure(self, line: Line) -> Measure | None:
        names = line.names
        at = next((i for i in reversed(range(len(names))) if names_figure(names[i])), None)
        if at is not None and (found := heading(names[at])):
            inner = names[at + 1 :]
            if any(map(measures_else, inner)) or any(map(compares, names[:at])):
                return None
            others = tuple(n for n in (*names[:at], *inner) if not _ESTIMATE.fullmatch(n) and not names_figure(n))
            return Measure(line, replace(found, text=f"{found.text} (%)") if "%" in inner else found, others)
        group = tuple(names[:-1])
        if self.turned:
            found = heading(line.name)
            return Measure(line, found, group) if found and found.fields == ("total",) else None
        if found := _field_of(self.block, line):
            return Measure(line, found, group)
        if not (meant := near_miss(line.name)):
            return None
        if self.block.typed and (meant in CHOICES or meant in CHECKED or self.block.holds_values(line.index)):
            raise InputError(f"unknown column {line.name!r}. Did you mean {meant!r}? Rename or remove it.")
        if meant in CHECKED and len(line.name) > 6:
            self.results.notes.append(f"{line.name!r} is read as {metric_title(meant)}.")
            doubt = Doubt(f"whether {line.name!r} stands for {metric_title(meant)}", (meant,))
            return Measure(line, Heading(line.name, (meant,)), group, doubt=doubt)
        return None

    def _without_errors(self, measures: list[Measure]) -> list[Measure]:
        """`SE` is sensitivity or a standard error."""
        short = [m for m in measures if header_key(m.heading.text) == "se"]
        fields = Counter(m.field for m in measures if m not in short)
        if short and (fields["sensitivity"] or set(fields) <= {"auc", "total"}):
            self.results.unchecked.append(short[0].heading.text)
            return [m for m in measures if m not in short]
        if fields["specificity"] < len(short):
            for measure in short:
                measure.doubt = Doubt("whether SE is sensitivity or a standard error", ("sensitivity",))
        return measures

    def _entries(self, group: Sequence[Measure], subject: Line) -> Iterator[Entry]:
        entry = Entry({}, row=(group[0].line.index if self.turned else subject.index) + 1)
        own = self._own_names(group, subject, entry)
        for name in (*own, *(name for name in group[0].group if name not in self.everywhere or not own)):
            entry.names.append(name)
            if size := stated_size(name)[1]:
                entry.cells["size"] = str(size)
        for at, measure in enumerate(group):
            lacking = measure.field not in entry.cells and any(other.field == measure.field for other in group[:at])
            self._add(entry, measure, subject)
            if lacking and measure.field in entry.cells.keys() & FIGURES and not self.block.typed:
                fact = f"what {measure.heading.text!r} is, as another column has that metric"
                entry.doubt(fact, *measure.heading.fields)
        figures = [cell for name, cell in entry.places.items() if name in FIGURES]
        if figures and all((cell.column if self.turned else cell.row) < subject.index for cell in figures):
            return  # merged cells, which the line before has given
        uneven = len({(cell.rows, cell.columns) for cell in figures}) > 1
        for name, cell in entry.places.items():
            if uneven and name in FIGURES and cell.rows * cell.columns > 1:
                entry.doubt(f"which result the merged cell {cell.text!r} describes", name)
        read_averages(entry, group)
        if figures or self.block.typed:
            yield entry

    def _own_names(self, group: Sequence[Measure], subject: Line, entry: Entry) -> list[str]:
        """Also takes the class and the fold from the columns that hold them."""
        if self.turned:
            return [name for name in subject.names if not _ESTIMATE.fullmatch(name)]
        names = list(subject.names)
        again = [line for line in self.naming if line.names and line.name == self.naming[0].name]
        # Tables side by side each have their own names.
        if again and again[-1].index > self.first_figure > again[0].index:
            start = max((line.index for line in again if line.index < group[0].line.index), default=0)
            beside = [line.index for line in self.naming if start <= line.index < group[0].line.index]
            names = _row_names(self.block, subject.index, beside)
        for line in self.naming:
            text, header = plain(self.text(line.index, subject.index)), line.name
            if text in names and _CLASS_HEADER.fullmatch(header) and not re.search(r"\bvs?\b|versus|class", text):
                entry.cells["label"] = text
            elif text in names and is_value(text) and header:
                names[names.index(text)] = f"{header} {text}"
        return names

    def _add(self, entry: Entry, measure: Measure, subject: Line) -> None:
        cell, fields = self.cell(measure.line.index, subject.index), measure.heading.fields
        if not cell or not (plain(cell.text) or measure.field == "id"):
            return
        asides = [self.text(index, subject.index) for index in measure.line.asides]
        asides += [self.text(measure.line.index, index) for index in subject.asides]
        text = " ".join([cell.text, *(f"({aside.strip('()[]')})" for aside in map(plain, asides) if aside)])
        text += "".join(f" ± {s}" for i in measure.spreads if not asides and (s := plain(self.text(i, subject.index))))
        parts = re.split(r"\s*(?:/|&|;|\band\b)\s*", plain(text)) if len(fields) > 1 else [text]
        if len(parts) != len(fields) or ("/" in measure.heading.text and measure.heading.rest and "/" in parts[0]):
            self.results.notes.append(f"{cell.text!r} under {measure.heading.text!r} is not read.")
            return
        for name, part in zip(fields, parts, strict=True):
            if name in entry.cells:
                if not _same(name, part, entry.cells[name]):
                    self._differs(entry, name, measure.heading.text, part)
                continue
            entry.cells[name], entry.headers[name], entry.places[name] = part, measure.heading.text, cell
            if measure.doubt:
                entry.doubts.append(measure.doubt)
            if measure.heading.size and name in _COUNTED_BY:
                entry.cells.setdefault(_COUNTED_BY[name], str(measure.heading.size))
                entry.doubt(f"what the n in {measure.heading.text!r} counts", _COUNTED_BY[name])

    def _differs(self, entry: Entry, name: str, header: str, text: str) -> None:
        first = entry.headers.get(name, name)
        if self.block.typed and (first != name or header == name):
            raise InputError(f"the columns {first!r} and {header!r} both give {name!r}, and differ. Remove one.")
        if name in FIGURES:
            subject = " ".join(entry.names) or f"row {entry.row}"
            self.results.notes.append(
                f"{subject} has both {first!r} {entry.cells[name]} and {header!r} {text}. Only the first is checked."
            )


def _same(name: str, *texts: str) -> bool:
    try:
        first, second = (parse_cell(plain(text), name).figure for text in texts)
    except (ValueError, KeyError):
        return len(set(map(plain, texts))) == 1
    return agree(first, second)
