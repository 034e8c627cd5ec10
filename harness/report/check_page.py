"""The findings of `harness check`, as one page that works offline."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.audit.claims.audit import Audit
from harness.audit.claims.claim import Claim, Finding
from harness.audit.claims.read import Source, place
from harness.audit.documents.model import Cell, Grid
from harness.metrics import metric_title
from harness.report import check_text
from harness.report.page import environment

_SHOWN_CELLS = 20_000  # of one table


@dataclass(frozen=True)
class Result:
    anchor: str
    claim: Claim
    finding: Finding
    source: Source


@dataclass(frozen=True)
class ShownCell:
    cell: Cell
    read_as: str = ""
    anchor: str = ""  # of its result
    mark: str = ""  # the verdict, where this cell is part of a misfit


@dataclass
class Part:
    """A table, or the sentences, with the results that were read there."""

    title: str
    grid: Grid | None = None
    results: list[Result] = field(default_factory=list)

    @property
    def rows(self) -> list[list[ShownCell]]:
        """With an empty cell in each gap."""
        if not self.grid or len(self.grid.cells) > _SHOWN_CELLS:
            return []
        read = {
            (cell.row, cell.column): (name, result)
            for result in self.results
            for name, cell in result.source.cells.items()
        }
        columns, shown = range(self.grid.width), []
        for index, row in self.grid.rows().items():
            cells = [row.get(column, Cell("", index, column)) for column in columns]
            starts = [cell for column, cell in enumerate(cells) if (cell.row, cell.column) == (index, column)]
            shown.append([_shown(cell, read.get((index, cell.column))) for cell in starts])
        return shown


def _shown(cell: Cell, read: tuple[str, Result] | None) -> ShownCell:
    if not read:
        return ShownCell(cell)
    name, result = read[0].split()[0], read[1]
    finding = result.finding
    misfit = finding.verdict == "impossible" or finding.needs
    marked = misfit and (name in finding.conflict or not finding.conflict)
    return ShownCell(cell, metric_title(name), result.anchor, finding.verdict if marked else "")


@dataclass(frozen=True)
class Paper:
    anchor: str
    audit: Audit
    parts: list[Part]
    misfits: list[list[Result]]  # those that the same fact would decide stand together


def _paper(audit: Audit, anchor: str) -> Paper:
    parts = {i: Part(place(grid.label or "Table", grid.page), grid) for i, grid in enumerate(audit.table.grids)}
    rest, results = Part("Abstract and text" if audit.table.sources else "As given"), {}
    for number, (claim, finding) in enumerate(audit.pairs, start=1):
        source = audit.table.sources.get(claim.id, Source(claim.id))
        results[claim.id] = Result(f"{anchor}-claim-{number}", claim, finding, source)
        (rest if source.grid is None else parts[source.grid]).results.append(results[claim.id])
    shown = sorted([*parts.values(), rest] if rest.results else parts.values(), key=lambda part: not part.results)
    return Paper(anchor, audit, shown, [[results[c.id] for c, _ in group] for group in check_text.misfits_of(audit)])


def check_page(audits: Sequence[Audit], options: Sequence[str] = ()) -> str:
    papers = [_paper(audit, f"paper-{number}") for number, audit in enumerate(audits, start=1)]
    return environment().get_template("check.html").render(papers=papers, options=options, text=check_text)
