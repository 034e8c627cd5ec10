"""Boards and tables as JSON, as Markdown, and as flat lines for CSV files and data frames."""

import csv
import io
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment
from msgspec import Struct
from msgspec.structs import asdict, astuple

from harness.metrics import BOARD_METRICS
from harness.report.captions import label
from harness.report.methods import intervals, methods_of
from harness.report.page import environment
from harness.report.recipes import origin
from harness.scoring.answers import QUESTIONS
from harness.scoring.leaderboard.records import BoardView, Line, OverFloor, Report, RowView, StudyView
from harness.scoring.leaderboard.table import Table
from harness.stats.intervals import Estimate
from harness.stats.paired import Difference
from harness.tables.display import Lines
from harness.text import json_text, markdown_text, spreadsheet_text

LEADERBOARD_FORMAT = 1
_FROM_BOARD = ("study", "task", "data", "test", "protocol", "profile", "overrides", "weights", "synthetic")
_FROM_ROW = ("model", "variant", "bundled", "outside", "complete", "rank", "verdict", "parameters", "train_seconds")
_ENDS = ("", "_low", "_high", "_p")


def as_json(report: Report) -> str:
    document = {
        "format": LEADERBOARD_FORMAT,
        "papers": [_paper(study) for study in report.papers],
        "rows": [_where(one.board) | _without(one.row, "detail") for one in report.rows],
        "boards": [_board(board) for board in report.boards],
        "claims": [
            {"study": study.study.name, "claim": view.claim, "finding": view.finding}
            for study in report.studies
            for view in study.claims
        ],
        "datasets": report.datasets,
        "audits": report.audits,
        "methods": intervals(report.boards),
        "damaged": report.damaged,
    }
    return json_text(document, indent=1) + "\n"


def _paper(view: StudyView) -> dict[str, Any]:
    assert view.summary
    claims = [
        {
            "claim": line.claim.claim.id,
            "row": line.main and line.main.row.id,
            "verdict": line.verdict,
            "answers": line.answers,
        }
        for line in view.lines
    ]
    return {"study": view.study.name} | asdict(view.summary) | {"claims": claims}


def _board(board: BoardView) -> dict[str, Any]:
    split = asdict(board.split) | ({"related_share": None} if board.related_share is None else {})
    return _without(board, "rows") | {
        "split": split,
        "related_share": board.related_share,
        "methods": methods_of(board),
    }


def _without(view: Struct, left_out: str) -> dict[str, Any]:
    return {name: value for name, value in asdict(view).items() if name != left_out}


@cache
def _markdown() -> Environment:
    """Every value that a template prints is escaped."""
    return environment().overlay(autoescape=False, finalize=markdown_text, cache_size=10)


def as_markdown(report: Report) -> str:
    return _markdown().get_template("leaderboard.md").render(report=report)


def _where(board: BoardView) -> dict[str, Any]:
    return {name: getattr(board, name) for name in (*_FROM_BOARD, "unit", "threshold")} | {"board": board.id}


def estimates(metrics: Mapping[str, Estimate | None]) -> dict[str, object]:
    return {key: value for name, one in metrics.items() for key, value in _figures(name, one, 3).items()}


def _figures(name: str, one: Estimate | Difference | OverFloor | None, amount: int) -> dict[str, object]:
    return {name + end: astuple(one)[i] if one else None for i, end in enumerate(_ENDS[:amount])}


def report_lines(report: Report) -> Lines:
    claims = {line.main.row.id: line for study in report.studies for line in study.lines if line.main}
    return [_line(one.board, one.row, claims.get(one.row.id)) for one in report.rows]


def _line(board: BoardView, row: RowView, claim: Line | None) -> dict[str, object]:
    source = next((one for one in row.published if board.primary in one.metrics), None)
    standing = row.ranks.get(board.primary)
    against = next((other for other in board.rows if standing and other.id == standing.against), None)
    return {
        "row": row.id,  # first, since a reader that ignores the byte order mark garbles the first name
        **_where(board),
        "overrides": " ".join(f"{name}={value}" for name, value in board.overrides.items()),
        **{name: getattr(row, name) for name in _FROM_ROW},
        **estimates({metric: row.metrics[metric] for metric in BOARD_METRICS}),
        **dict(zip(("rank_low", "rank_high"), row.rank_interval or (None, None), strict=True)),
        "seeds": len(row.seeds),
        "primary": board.primary,
        **estimates({"floor": board.floor[board.primary] if board.floor else None}),
        "related_share": board.related_share,
        "published": source and source.metrics[board.primary],
        "published_in": source and f"{source.paper}, {source.where}: {source.task}. {source.data}",
        "stand_in": board.stand_in,
        "validation_accuracy": row.validation_accuracy,
        "related_share_at_least": board.related_share_at_least,
        "test_size": row.tested,
        "positive": board.positive,
        "against": against and against.name,
        **_figures("difference", standing.difference if standing else None, 4),
        **_figures("over_floor", row.over_floor, 4),
        **{f"answer_{key}": claim and claim.answers[key].answer for key in QUESTIONS},
    }


def subgroups_csv(report: Report) -> str:
    """Empty without subgroups."""
    lines = [
        {"row": one.row.id}
        | {name: getattr(one.board, name) for name in ("study", "task", "test", "protocol", "weights", "unit")}
        | {name: getattr(one.row, name) for name in ("model", "variant", "complete")}
        | {"column": part.column, "value": part.value, "test_size": part.images}
        | estimates(part.metrics)
        for one in report.rows
        for part in one.row.subgroups
    ]
    return as_spreadsheet(lines) if lines else ""


def table_lines(table: Table) -> Lines:
    floor = estimates({"floor": table.floor[table.metrics[0]] if table.floor else None})
    return [
        {"row": one.name, "label": label(one), "origin": origin(one.row)}
        | estimates({metric: one.row.metrics[metric] for metric in table.metrics})
        | {"best": " ".join(one.best), "compared_in": table.metrics[0], "against": table.against and table.against.name}
        | _figures("difference", one.difference, 4)
        | floor
        | {"test": one.board.test, "test_size": one.row.tested, "unit": one.board.unit}
        | {"positive": one.board.positive, "seeds": len(one.row.seeds)}
        for one in table.rows
    ]


def as_spreadsheet(lines: Lines, columns: Sequence[str] = ()) -> str:
    """CSV with a byte order mark, without which Excel garbles accents. `columns` serve where there are no lines."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(lines[0] if lines else columns)
    writer.writerows(map(_cell, line.values()) for line in lines)
    return "\ufeff" + text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return spreadsheet_text(value) if isinstance(value, str) else value


def as_csv(report: Report) -> str:
    metrics = estimates(dict.fromkeys(BOARD_METRICS))
    return as_spreadsheet(report_lines(report), ["row", *_FROM_BOARD, *_FROM_ROW, *metrics])
