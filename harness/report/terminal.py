"""The compact tables that end a run."""

from collections.abc import Collection, Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.metrics import metric_title
from harness.report import words
from harness.report.headlines import QUESTION_TITLES, answer_word
from harness.results.store import StoredJob
from harness.scoring.claims import as_fraction
from harness.scoring.leaderboard.records import BoardView, Report, RowView, StudyView
from harness.text import counted, number, printable

MAX_BOARDS = 8
MAX_FLOOR_LINES = 4
_BESIDE = ("sensitivity", "specificity", "auc")


def print_summary(report: Report, jobs: Collection[StoredJob] | None = None, console: Console | None = None) -> None:
    """Print the boards that hold any of `jobs` (without them, the results folder's own), and the page's path."""
    console = console or Console(highlight=False)
    boards = report.own_boards
    if jobs is not None:
        places = {(job.run.study, job.folder.name) for job in jobs}
        boards = [board for board in boards if places & _places(board)] or boards
    for board in boards[:MAX_BOARDS]:
        _print_title(console, board.title)
        _print(console, ", ".join(words.tags(board)), "dim")
        console.print(_table(board))
        for line in filter(None, _remarks(board)):
            _print(console, line)
        if board.subgroups:
            console.print()
            console.print(_subgroups(board))
    if len(boards) > MAX_BOARDS:
        console.print(f"\nThe page has {counted(len(boards) - MAX_BOARDS, 'more board')}.")
    if not boards:
        console.print("This folder has no results yet; the page shows what is bundled. `harness run` adds yours.")
    for study in report.papers:
        _print_answers(study, {board.id for board in boards}, console)
    for message in report.damaged:
        _print(console, f"Not counted: {message}", "yellow")
    _print_title(console, f"Leaderboard: {report.page}")


def _print(console: Console, line: str, style: str = "") -> None:
    console.print(_text(line, style), soft_wrap=True)


def _print_title(console: Console, title: str) -> None:
    console.print()
    _print(console, title, "bold")


def _print_answers(study: StudyView, boards: Collection[str], console: Console) -> None:
    """For the claims that were run on these boards."""
    lines = [line for line in study.lines if line.main and line.main.board.id in boards]
    if not (lines and study.summary):
        return
    own = any(line.main and not line.main.board.bundled for line in lines)
    origin = ", with the bundled results" if own and study.summary.bundled else ""
    _print_title(console, f"{study.name}{origin}. {study.summary.headline}")
    for line in lines:
        claim = line.claim.claim
        figure = f"{metric_title(line.metric)} {words.published(claim.figures[line.metric])}"
        _print(console, f"{claim.model}, {words.claim_subject(claim)}: {figure}")
        table = Table.grid(padding=(0, 2))
        for key, answer in line.answers.items():
            table.add_row(*map(_text, (f"  {QUESTION_TITLES[key]}", answer_word(answer), answer.reason)))
        table.columns[0].no_wrap = table.columns[1].no_wrap = True
        console.print(table)


def _places(board: BoardView) -> set[tuple[str, str]]:
    return {(board.study, job.folder.rpartition("/")[2]) for row in board.rows for job in row.jobs}


def _text(text: str, style: str = "") -> Text:
    """Neither markup nor control codes in a name reach the terminal."""
    return Text(printable(text), style=style)


def _table(board: BoardView) -> Table:
    beside = [metric for metric in _BESIDE if metric != board.primary]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Rank", no_wrap=True)
    table.add_column("Model", overflow="fold")
    table.add_column(f"{metric_title(board.primary, capital=True)} (95%)", no_wrap=True)
    for metric in beside:
        table.add_column("AUC" if metric == "auc" else f"{metric[:4].capitalize()}.", no_wrap=True)
    if has_published := board.has_published and not board.synthetic:
        table.add_column("Published", overflow="fold")
    lines = [(words.full_rank(row), words.row_label(row), row.metrics, _published(board, row)) for row in board.rows]
    for rank, name, metrics, published in lines + ([("floor", "border only", board.floor, "")] if board.floor else []):
        figures = [str(metrics[board.primary]), *(number(metrics[one].value) for one in beside)]
        table.add_row(*map(_text, (rank, name, *figures, *([published] if has_published else []))))
    return table


def _subgroups(board: BoardView) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Model", overflow="fold")
    table.add_column("Subgroup", overflow="fold")
    table.add_column(f"{board.unit.capitalize()}s", justify="right")
    table.add_column(f"{metric_title(board.primary, capital=True)} (95%)", no_wrap=True)
    for row, part in board.subgroups:
        cells = (row.name, f"{part.column}: {part.value}", f"{part.images:,}", str(part.metrics[board.primary]))
        table.add_row(*map(_text, cells))
    return table


def _published(board: BoardView, row: RowView) -> str:
    """The published figure, or the range of several."""
    values = [one.metrics[board.primary] for one in row.published if board.primary in one.metrics]
    if len(values) < 2:
        return as_fraction(values[0]) if values else ""
    # Two decimals keep the table narrow, but must not turn an imperfect score into 1.00.
    ends = (f"{value:.2f}" if value < 0.995 else as_fraction(value) for value in (min(values), max(values)))
    return "–".join(dict.fromkeys(ends))


def _remarks(board: BoardView) -> Iterator[str]:
    yield from (words.purpose_sentence(board), words.leak_sentence(board), *board.notes, words.floor_sentence(board))
    if len(board.rows) <= MAX_FLOOR_LINES:
        yield from (f"{row.name}: {found}." for row in board.rows if (found := words.over_floor(row)))
    if board.choosing:
        yield from (f"{row.name}: validation accuracy {number(row.validation_accuracy)}." for row in board.rows)
    if not board.synthetic and any(row.published and not row.judged for row in board.rows):
        yield "Published figures were measured on the papers' own data; the page names each source."
    for row in board.rows:
        if row.judged and board.protocol == "paper":
            beside = f" {words.rebuild_sentence(row)}" if row.has_verdict else ""
            yield f"{row.name}: {row.verdict}. {row.verdict_reason}{beside}"
        if (gap := row.protocol_gap) and not row.sweep:
            yield f"{row.name}: paper minus leak-free {metric_title(gap.metric)}, {words.difference(gap.difference)}."
        if chosen := [f"{one.values} ({counted(one.chosen, 'job')})" for one in row.tuned if one.chosen]:
            yield f"{row.name}: chosen on validation images: {'; '.join(chosen)}."
        if row.by_relative and row.judged:
            yield f"{row.name}: {words.relatives_sentence(row)}"
