"""What a table for a paper says in words: its rows' names, its caption and its methods."""

from collections.abc import Iterator

from msgspec.structs import replace

from harness.metrics import metric_title
from harness.report import methods, words
from harness.report.recipes import origin
from harness.results.boards import row_name
from harness.scoring.leaderboard import titles
from harness.scoring.leaderboard.records import BoardView
from harness.scoring.leaderboard.table import Table, TableRow
from harness.stats.outcomes import MIN_SEEDS
from harness.text import counted


def label(one: TableRow) -> str:
    row = one.row
    variant = row.variant_title if row.variant_title and not row.sweep else row.variant
    return one.label or row_name(row.model, variant)


def distinction(one: TableRow, table: Table) -> str:
    """What sets a row's conditions apart from the others'. No label of the user's hides it."""
    others = [other for other in table.rows if other is not one]
    parts = [origin(one.row)] if any(origin(other.row) != origin(one.row) for other in others) else []
    for key, value in one.board.overrides.items():
        if key != "frozen" and any(other.board.overrides.get(key) != value for other in others):
            parts.append(f"{key.replace('_', ' ')} {value}")
    if one.row.superseded:
        parts.append("earlier rebuild")
    return ", ".join(parts)


def full_label(one: TableRow, table: Table) -> str:
    return f"{label(one)} [{note}]" if (note := distinction(one, table)) else label(one)


def caption(table: Table) -> str:
    return " ".join(filter(None, _caption(table)))


def _caption(table: Table) -> Iterator[str]:
    board, rows = table.board, [one.row for one in table.rows]
    origins, sizes, seeds = set(map(origin, rows)), {row.tested for row in rows}, {len(row.seeds) for row in rows}
    wary = [name for name, warns in words.conditions(replace(board, overrides={})).items() if warns]
    conditions = [
        titles.split_name(board),
        f"{board.protocol} protocol",
        *(origins if len(origins) == 1 else ()),
        *wary,
    ]
    tested = f"{counted(max(sizes), f'test {board.unit}')} of " if len(sizes) == 1 else ""
    trained = f", after training on {board.data}" if board.test != board.data else ""
    yield f"Results on {tested}{board.test}{trained} ({', '.join(conditions)})."
    over = f"{max(seeds)} seeds" if len(seeds) == 1 else "the seeds that each row has"
    noise = " that leave out training noise" if min(seeds) < MIN_SEEDS else ""
    yield f"Figures are {'from one seed' if seeds == {1} else f'means over {over}'}, with 95% intervals{noise}."
    yield f"The positive class is {board.positive}." if board.positive else "Classes are macro-averaged."
    if any(one.best for one in table.rows):
        yield "Bold marks the highest figure, which need not be significantly so."
    yield words.purpose_sentence(board)
    if table.against:
        yield f"Δ is the paired difference from {full_label(table.against, table)};"
        yield f"its 95% interval and p are corrected for all pairs of the {len(rows)} models."
    if table.floor:
        yield "The shortcut floor is a small model that sees only the images' outer border."


def table_methods(table: Table) -> str:
    names = [label(one) for one in table.rows]
    rows = [
        replace(one.row, model=full_label(one, table) if names.count(name) > 1 else name, variant=None)
        for one, name in zip(table.rows, names, strict=True)
    ]
    board = replace(table.board, rows=rows, seeds=rows[0].seeds, floor=table.floor)
    text = methods.methods_of(board)
    if further := table.unshown:
        text += f" {counted(further, 'further row')} on these splits {'is' if further == 1 else 'are'} not shown."
    return " ".join([text, methods.intervals([board], "P-values", "the table's models")])


def verdicts(board: BoardView) -> list[str]:
    """A printed figure is named only beside the row that rebuilds it, and with its source."""
    return [
        f"For {row.name}, {source.paper} ({source.where}) printed {metric_title(row.judged.metric)} "
        f"{source.printed[row.judged.metric]}; the verdict is: {row.verdict}."
        for row in board.rows
        for source in row.published
        if row.judged and row.has_verdict and source.anchor == row.judged.claim
    ]
