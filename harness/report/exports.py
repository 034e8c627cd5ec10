"""The leaderboard as JSON and Markdown."""

from functools import cache
from typing import Any

import msgspec
from jinja2 import Environment

from harness.report.lines import where
from harness.report.methods import intervals, methods_of
from harness.report.page import environment
from harness.scoring.leaderboard.records import BoardView, Report, StudyView
from harness.text import json_text, markdown_text

LEADERBOARD_FORMAT = 1


def as_json(report: Report) -> str:
    document = {
        "format": LEADERBOARD_FORMAT,
        "papers": [_paper(study) for study in report.papers],
        "rows": [where(one.board) | _without(one.row, "detail") for one in report.rows],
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
    return {"study": view.study.name} | msgspec.structs.asdict(view.summary) | {"claims": claims}


def _board(board: BoardView) -> dict[str, Any]:
    split = msgspec.structs.asdict(board.split) | ({"related_share": None} if board.related_share is None else {})
    return _without(board, "rows") | {
        "split": split,
        "related_share": board.related_share,
        "methods": methods_of(board),
    }


def _without(view: msgspec.Struct, left_out: str) -> dict[str, Any]:
    return {name: value for name, value in msgspec.structs.asdict(view).items() if name != left_out}


@cache
def _markdown() -> Environment:
    """Every value that a template prints is escaped."""
    return environment().overlay(autoescape=False, finalize=markdown_text, cache_size=10)


def as_markdown(report: Report) -> str:
    return _markdown().get_template("leaderboard.md").render(report=report)
