"""A table for a paper: chosen rows that were tested on the same splits, each held against one of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import InputError, one_of
from harness.metrics import BOARD_METRICS
from harness.paths import bundled_root
from harness.results.boards import Board, Row
from harness.results.store import results_folder
from harness.scoring.leaderboard.measure import measure_boards
from harness.scoring.leaderboard.records import BoardView, Metrics, RowView
from harness.scoring.leaderboard.scores import BoardScores
from harness.scoring.leaderboard.sources import Source, read_source, with_outside_rows_placed
from harness.scoring.scorer import Scoring
from harness.stats.curves import Curve, roc_curve
from harness.stats.outcomes import Outcomes
from harness.stats.paired import Difference
from harness.stats.ranking import standings
from harness.tables.display import Tabular
from harness.text import counted, itemised, number

USUAL_METRICS = ("sensitivity", "specificity", "auc", "accuracy")  # after the task's primary one


class TableRow(Struct, frozen=True, kw_only=True):
    name: str  # as `--row` takes it
    label: str = ""  # the user's
    board: BoardView
    row: RowView
    best: tuple[str, ...] = ()  # the metrics in which no row prints a higher figure
    difference: Difference | None = None  # in the table's first metric
    roc: dict[str, Curve] = {}  # by class


class Table(Struct, Tabular, frozen=True, kw_only=True):
    rows: list[TableRow]
    metrics: tuple[str, ...]
    against: TableRow | None = None
    floor: Metrics | None
    unshown: int = 0  # further rows on these splits
    notes: list[str] = []
    files: list[Path] = []

    @property
    def board(self) -> BoardView:
        """For what all rows share."""
        return self.rows[0].board


class _Candidate(NamedTuple):
    scores: BoardScores
    stored: Row
    board: BoardView
    row: RowView

    @property
    def outcomes(self) -> Outcomes:
        return self.scores.outcomes(self.stored.on(self.row.seeds))


def whole_board(board: BoardView) -> Table:
    """Every finished row, without differences."""
    rows = [TableRow(name=row.name, board=board, row=row) for row in board.rows if row.complete]
    metrics = usual_metrics(board)
    return Table(rows=_best_marked(rows, metrics), metrics=metrics, floor=board.floor)


def choose_table(
    results: Path, scoring: Scoring, board: str, rows: Mapping[str, str], metrics: Sequence[str], against: str | None
) -> Table:
    """`rows` maps names to labels; without any, the table has every row that can be compared, best first."""
    for metric in metrics:
        one_of("metric", metric, BOARD_METRICS)
    found, notes = _named(_candidates(results, scoring, board)), list[str]()
    for name in (*rows, *filter(None, [against])):
        one_of("row", name, found)
    usual = usual_metrics(next(iter(found.values())).board)[:-1]  # one makes way for the difference
    shown = tuple(dict.fromkeys(metrics)) or usual
    names = list(rows) or _comparable(found, shown[0], notes)
    reference = against or names[0]
    chosen = {name: found[name] for name in (*names, reference)}
    _check_alike(chosen)
    outcomes, base = [one.outcomes for one in chosen.values()], list(chosen).index(reference)
    ranked = standings(outcomes, shown[0])
    lines = [
        TableRow(
            name=name,
            label=rows.get(name, ""),
            board=one.board,
            row=one.row,
            difference=ranked.difference(i, base) if i != base and ranked.ranks[i] and ranked.ranks[base] else None,
            roc={one.board.classes[k]: curve for k in own.scored_classes if (curve := roc_curve(own, k))},
        )
        for i, ((name, one), own) in enumerate(zip(chosen.items(), outcomes, strict=True))
    ]
    lines = _best_marked(lines, shown)
    floors = (line.board.floor for line in lines if line.board.seeds == line.row.seeds)
    return Table(
        rows=lines,
        metrics=shown,
        against=lines[base] if len(lines) > 1 else None,
        floor=next(filter(None, floors), None),
        unshown=len(found) - len(lines),
        notes=notes,
    )


def usual_metrics(board: BoardView) -> tuple[str, ...]:
    return tuple(dict.fromkeys((board.primary, *USUAL_METRICS)))[: len(USUAL_METRICS)]


def _best_marked(rows: Sequence[TableRow], metrics: Sequence[str]) -> list[TableRow]:
    rivals = {i: one.row for i, one in enumerate(rows) if one.row.competes and not one.board.choosing}
    best: dict[int, tuple[str, ...]] = dict.fromkeys(range(len(rows)), ())
    for metric in metrics:
        values = {i: value for i, row in rivals.items() if (value := row.metrics[metric].value) is not None}
        for i, value in values.items():
            if len(values) > 1 and number(value) == number(max(values.values())):
                best[i] += (metric,)
    return [replace(one, best=best[i]) for i, one in enumerate(rows)]


def _candidates(results: Path, scoring: Scoring, wanted: str) -> list[_Candidate]:
    own = read_source(results.resolve(), bundled=False)
    sources = [own]
    if any(board.only_outside for board in own.boards):
        shipped = read_source(results_folder(bundled_root()).resolve(), bundled=True)
        sources = list(with_outside_rows_placed(own, shipped))
    source, boards = _same_splits(results, sources, wanted)
    found = []
    for board, view in zip(boards, measure_boards(source, boards, scoring), strict=True):
        scores, views = BoardScores(board, source, scoring), {row.id: row for row in view.rows}
        found += [_Candidate(scores, row, view, views[scores.row_id(row)]) for row in board.rows]
    return found


def _same_splits(results: Path, sources: Sequence[Source], wanted: str) -> tuple[Source, list[Board]]:
    """The boards that `wanted` names. They differ in their weights or in what the command line changed."""
    families: dict[tuple[str, ...], tuple[Source, list[Board]]] = {}
    for source in sources:
        for board in source.boards:
            if not all(source.ships(row) for row in board.rows):
                key, origin = board.key, "bundled" if source.bundled else ""
                splits = f"{board.run.split.rule.kind}/{key.split_key[:4]}{key.test_fingerprint[:4]}"
                name = (key.study, key.task, key.test, key.protocol, key.profile, origin, splits)
                families.setdefault(name, (source, []))[1].append(board)
    if not families:
        raise InputError(f"{results} holds no results. `harness run` makes them, and --out names their folder.")
    names = {"/".join(filter(None, name)): family for name, family in families.items()}
    asked = Counter(filter(None, wanted.split("/")))
    fitting = [name for name in names if asked <= Counter(name.split("/"))]
    if len(fitting) == 1:
        return names[fitting[0]]
    problem = "There are several boards" if fitting else f"No board fits {wanted!r}"
    raise InputError(itemised(f"{problem}. Give --board one of these, or enough of its parts", fitting or names))


def _named(found: Sequence[_Candidate]) -> dict[str, _Candidate]:
    """MODEL or MODEL/VARIANT, and after an @ whatever tells it from its namesakes."""
    names, marks = [], []
    for _, _, board, row in found:
        name = f"{row.model}/{row.variant}" if row.variant else row.model
        names.append(f"{name}@frozen" if "frozen" in board.overrides else name)
        changed = ",".join(f"{key}={value}" for key, value in board.overrides.items() if key != "frozen")
        marks.append(("outside" if row.outside else "", board.weights, changed))
    for kind in zip(*marks, strict=True):
        pairs = set(zip(names, kind, strict=True))
        versions = Counter(name for name, _ in pairs)
        names = [f"{n}@{mark}" if mark and versions[n] > 1 else n for n, mark in zip(names, kind, strict=True)]
    return dict(zip(names, found, strict=True))


def _comparable(found: Mapping[str, _Candidate], metric: str, notes: list[str]) -> list[str]:
    finished = {name: one.row for name, one in found.items() if one.row.complete and one.row.competes}
    if not finished:
        raise InputError(itemised("No row here is finished and ranked. Name the rows with --row", found))
    counts = Counter(row.seeds for row in finished.values())
    seeds = max(counts, key=lambda each: (counts[each], len(each)))
    for name, one in found.items():
        if name in finished and one.row.seeds != seeds:
            notes.append(f"Left out: {name} has {counted(len(one.row.seeds), 'seed')}, and the table {len(seeds)}.")
        elif name not in finished:
            notes.append(f"Left out: {name} is {'not ranked; --row adds it' if one.row.complete else 'incomplete'}.")
    kept = [name for name, row in finished.items() if row.seeds == seeds]
    return sorted(kept, key=lambda name: -(finished[name].metrics[metric].value or 0))


def _check_alike(chosen: Mapping[str, _Candidate]) -> None:
    for name, one in chosen.items():
        if not one.row.complete:
            done = f"{len(one.row.jobs)} of its {one.row.jobs_expected} jobs"
            raise InputError(f"{name} has finished only {done}. Run it again, with as many seeds as its board.")
    if len({one.row.seeds for one in chosen.values()}) > 1:
        sizes = (f"{name}: {counted(len(one.row.seeds), 'seed')}" for name, one in chosen.items())
        raise InputError(itemised("Rows are paired seed by seed, so run them with the same --seeds", sizes))
    if len({one.scores.scorer.scoring for one in chosen.values()}) > 1:
        raise InputError("These rows cannot all be scored in this way. Try --pool vote, or leave out --threshold.")
