"""Claims from a paper, a file, pasted text or single values."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.audit.claims.claim import COUNTS, Claim
from harness.audit.claims.reading.cells import plain
from harness.audit.claims.reading.context import (
    apply_options,
    read_context,
    says_more_classes,
    says_two_classes,
    settle_prevalence,
    speaks_of_means,
    speaks_of_prevalence,
)
from harness.audit.claims.reading.entry import MAY_BE_MEANS, Entry
from harness.audit.claims.reading.headings import COLUMNS, FIGURES, definitions, heading, names_figure
from harness.audit.claims.reading.layout import blocks, under_one_metric, with_split_header
from harness.audit.claims.reading.matrices import join_output, read_matrix
from harness.audit.claims.reading.rows import CLASS_FIELDS, read_names
from harness.audit.claims.reading.sentences import read_sentences
from harness.audit.claims.reading.tables import read_block
from harness.audit.documents.model import Cell, Document, Grid
from harness.audit.documents.read import read_document, read_text
from harness.errors import InputError
from harness.metrics import CHECKED
from harness.text import itemised, joined

MAX_CLAIMS = 100_000
_PAPER_FROM = 2000  # characters of running text


@dataclass(frozen=True)
class Source:
    """Where a claim was read: cells of a table, or a sentence."""

    name: str  # without its table's
    grid: int | None = None
    cells: Mapping[str, Cell] = field(default_factory=dict)  # by field
    quote: str = ""


@dataclass(frozen=True)
class ClaimsTable:
    claims: list[Claim]
    headers: dict[str, str]  # our name of each column → as typed
    notes: list[str]  # what was assumed or passed over
    grids: list[Grid] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)  # by claim id
    is_paper: bool = False


def read_claims(path: Path) -> list[Claim]:
    """The claims in a table or a paper. Whatever is passed over raises a warning."""
    table = read_claims_table(path)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.claims


def read_claims_table(path: Path, defaults: Mapping[str, str] | None = None) -> ClaimsTable:
    """`defaults`, by column name, fill the cells that a row leaves empty."""
    return _interpret(read_document(path), defaults or {})


def parse_claims(text: str, source: str = "pasted table", defaults: Mapping[str, str] | None = None) -> ClaimsTable:
    """As `read_claims_table`."""
    return _interpret(read_text(text, source), defaults or {})


def make_claim(**printed: str | int) -> Claim:
    """One claim, by column name. Give figures as text, so that `"0.90"` keeps its digits."""
    if unknown := printed.keys() - COLUMNS.keys():
        raise InputError(f"Unknown: {', '.join(sorted(unknown))}. Valid: {', '.join(COLUMNS)}.")
    entry = Entry({"id": "claim"} | {name: str(value) for name, value in printed.items()})
    settle_prevalence(entry)
    return entry.claim()


def place(label: str, page: int | None) -> str:
    return f"{label}, page {page}" if page else label


@dataclass(frozen=True)
class _Paper:
    """What holds for all its tables."""

    name: str
    defaults: Mapping[str, str]
    defined: Mapping[str, str]  # its own abbreviations
    more_classes: bool


@dataclass
class _Table:
    grid: Grid
    label: str
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    typed: bool = False


def _interpret(document: Document, defaults: Mapping[str, str]) -> ClaimsTable:
    Entry({"id": "", "accuracy": "1", **defaults}).claim()  # a bad option is an error, never a note on each row
    text = " ".join(passage.text for passage in document.passages)
    is_paper = len(text) > _PAPER_FROM
    defined = definitions(" ".join([text, *(f"{grid.caption}. {grid.footnotes}" for grid in document.grids)]))
    words = " ".join([text, *(grid.caption for grid in document.grids)])
    paper = _Paper(document.name, defaults, defined, says_more_classes(words) or bool(defaults.keys() & CLASS_FIELDS))
    tables = [_read_table(grid, label, paper) for grid, label in _labelled(document)]
    typed = any(table.typed for table in tables)
    if not is_paper:
        join_output([table.entries for table in tables])
    found = [(i, entry) for i, table in enumerate(tables) for entry in table.entries]
    sentences = [] if typed else list(_read_passages(document, is_paper))
    if len(found) + len(sentences) > MAX_CLAIMS:
        raise InputError(f"{document.name} is over the limit of {MAX_CLAIMS:,} claims.")
    result = ClaimsTable([], {}, list(document.unread), [table.grid for table in tables], is_paper=is_paper)
    result.notes.extend(note for table in tables for note in table.notes)
    if others := [place(table.label, table.grid.page) for table in tables if not table.entries and not table.notes]:
        result.notes.append(f"No classification figures were found in {'; '.join(others)}.")
    if not is_paper:
        quotes = " ".join(entry.quote for entry in sentences)
        with_figures = [passage.text for passage in document.passages if re.search(r"\d[.,]\d", passage.text)]
        skipped = [line for line in with_figures if plain(line)[:30] not in quotes]
        result.notes.extend(f"{document.name}: passed over the text {line[:60]!r}." for line in skipped)
    several = len({entry.cells.get("table") for _, entry in found}) + len(sentences) > 1
    if says_two_classes(words) and not typed:
        defaults = {"classes": "2", **defaults}
    prefixed = is_paper or sum(bool(table.entries) for table in tables) > 1
    may_be_means, uses = speaks_of_means(text), Counter[str]()
    in_tables = (part for g in document.grids for part in (g.caption, g.footnotes, *(cell.text for cell in g.cells)))
    silent = not speaks_of_prevalence(" ".join([text, *in_tables]))
    at_its_word = typed or (silent and defaults.keys() >= {"positives", "negatives"})
    for index, entry in [*found, *((None, entry) for entry in sentences)]:
        table = None if index is None else tables[index]
        name = entry.cells.get("id") or (f"row {entry.row}" if (table and table.entries[1:]) or typed else "")
        prefix = table.label if table and prefixed and not table.typed else ""
        key = ": ".join(filter(None, (prefix, name))) or "claim"
        if key in result.sources:
            uses[key] += 1
            with_row = f"{key} (row {entry.row})"
            key = with_row if table and with_row not in result.sources else f"{key} ({uses[key] + 1})"
        entry.cells["id"] = key
        if may_be_means and not typed and not entry.matrix:
            entry.doubts.append(MAY_BE_MEANS)
        apply_options(entry, defaults, typed, several and (is_paper or bool(sentences)))
        settle_prevalence(entry, silent and is_paper, at_its_word)
        try:
            result.claims.append(entry.claim())
        except InputError as error:
            if typed:
                raise InputError(f"{document.name}, row {entry.row}: {error}") from error
            result.notes.append(f"{key}: not read: {error}")
            continue
        result.sources[key] = Source(name or key, index, entry.places, entry.quote)
        result.headers.update({name: header for name, header in entry.headers.items() if name not in result.headers})
    if not result.claims:
        expected = f"A table needs a header that names any of: {', '.join([*CHECKED, *COUNTS])}."
        causes = result.notes[:20] if is_paper else [*result.notes[:20], expected]
        headline = f"{document.name} has no figure to check"
        raise InputError(itemised(headline, causes or ["No table or sentence gives a metric."]))
    return result


def _labelled(document: Document) -> Iterator[tuple[Grid, str]]:
    for number, grid in enumerate(document.grids, start=1):
        unnamed = f"table {number}" if not any(other.label for other in document.grids) else f"unnamed table {number}"
        yield with_split_header(grid), grid.label or (unnamed if document.grids[1:] else "the table")


def _read_table(grid: Grid, label: str, paper: _Paper) -> _Table:
    source, (spelt, notes) = paper.name, _spelt_out(grid, paper.defined)
    table, unchecked = _Table(grid, label), list[str]()
    for number, block in enumerate(blocks(spelt)):
        if len(block.rows) > MAX_CLAIMS:
            raise InputError(f"{source} is over the limit of {MAX_CLAIMS:,} claims.")
        table.typed |= block.typed
        captioned = under_one_metric(block, grid.caption or block.title)
        try:
            results = read_block(block)
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
        entries, passed = read_names(results.entries, block.typed, paper.defaults)
        notes += [*results.notes, *passed]
        unchecked += results.unchecked
        headings = (block.title, *block.sections.values())  # a row whose figure ran into its name looks like one
        unchecked += [name for name in headings if entries and re.search(r"\s\d*\.\d+%?$", name)]
        for entry in entries:
            if grid.page and results.uneven:
                entry.doubt("which columns each header over a group spans")
            if found := heading(captioned):
                entry.doubt(f"whether the figure is the caption's {captioned}", *found.fields)
        if entries and captioned:
            notes.append(f"its figures are read as {captioned}, which only the caption names.")
        if not block.typed:
            notes += read_context(entries, f"{grid.caption} {block.title} {grid.footnotes}", paper.more_classes)
            entries = [entry for entry in entries if entry.cells.keys() & FIGURES]
            if matrix := None if entries else read_matrix(block, grid.caption):
                entries = [matrix]
            elif not results.entries and table.entries:
                notes.append(f"the rows from row {min(block.rows) + 1} on stand under no metric, and are not read.")
            key = f"{place(label, grid.page)}{f', part {number + 1}' if number else ''}"
            for entry in entries:
                entry.cells |= {"table": key, "task": key, "page": str(grid.page or "")}
                entry.cells.setdefault("where", place(label, grid.page))
                if grid.doubt:
                    entry.doubt(f"whether each figure stands under its own header ({grid.doubt.rstrip('.')})")
        table.entries += entries
    if names := [repr(name) for name in dict.fromkeys(unchecked)]:
        notes.append(f"{joined(names)} {'are' if names[1:] else 'is'} not checked.")
    if not table.entries and not notes and any(names_figure(cell.text) for cell in grid.cells):
        notes.append("it names a metric, but no figure could be placed under one.")
    where = source if label == "the table" else place(label, grid.page)
    table.notes = [f"{where}{', ' if note.startswith('row ') else ': '}{note}" for note in notes]
    return table


def _spelt_out(grid: Grid, defined: Mapping[str, str]) -> tuple[Grid, list[str]]:
    """With the metrics' names in place of the paper's own abbreviations, and a note on each."""
    used = {cell: short for cell in grid.cells if (short := re.sub(r"\W*(?:%\W*)?$", "", cell.text)) in defined}
    if set(used.values()) == {"P"}:  # a p-value
        return grid, []
    cells = [replace(c, text=c.text.replace(used[c], defined[used[c]])) if c in used else c for c in grid.cells]
    notes = [f"{short!r} is read as {defined[short]}, as the paper defines it." for short in used.values()]
    return replace(grid, cells=cells), list(dict.fromkeys(notes))


def _read_passages(document: Document, is_paper: bool) -> Iterator[Entry]:
    for passage in document.passages:
        abstract = passage.section == "Abstract"
        if passage.section.casefold() in ("references", "bibliography"):
            continue
        for entry in read_sentences(passage.text, sure=abstract or not is_paper):
            where = place("Abstract" if abstract else passage.section[:60] or "Text", passage.page)
            entry.cells |= {"id": where, "where": where, "page": str(passage.page or "")}
            entry.cells["part"] = "abstract" if abstract else "text"
            yield entry
