"""Filling the templates. All text is escaped; styles and scripts are copied in from `static/`."""

import base64
import gzip
import math
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from harness import __version__
from harness.audit.probes import PROBES
from harness.files import digest
from harness.metrics import BOARD_METRICS, metric_title
from harness.report import glossary, headlines, methods, words
from harness.results.context import Picture
from harness.scoring.answers import QUESTIONS
from harness.scoring.audits import DataAudit
from harness.scoring.claims import as_fraction
from harness.scoring.leaderboard import titles
from harness.scoring.leaderboard.detail import Plot
from harness.scoring.leaderboard.measure import SYNTHETIC
from harness.scoring.leaderboard.records import BoardView, Line, Published, Report, RowView
from harness.stats.intervals import Estimate
from harness.text import UNDEFINED, counted, number, p_text


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    for_text = (as_fraction, counted, metric_title, number, p_text, one_a_paper)
    for_charts = (audit_start, axis_start, board_starts, leak_free_floor, line_figures, line_start, plot_json)
    for_markup = (digest, picture_id, png_address, rank_codes, static, zip)
    templates.globals.update({helper.__name__: helper for helper in (*for_text, *for_charts, *for_markup)})
    templates.globals.update(glossary=glossary, headlines=headlines, methods=methods, titles=titles, words=words)
    templates.globals.update(BOARD_METRICS=BOARD_METRICS, PROBES=PROBES, QUESTIONS=QUESTIONS)
    templates.globals.update(SYNTHETIC=SYNTHETIC, UNDEFINED=UNDEFINED, version=__version__)
    templates.filters.update(packed=packed, explained=glossary.explained)
    return templates


def index_page(report: Report) -> str:
    has_plots = any(one.row.detail.plots for one in report.rows) or any(study.sweeps for study in report.studies)
    return environment().get_template("index.html").render(report=report, plotly=_plotly() if has_plots else None)


def static(name: str) -> Markup:
    return Markup(files("harness.report").joinpath("static", name).read_text(encoding="utf-8"))


def _plotly() -> Markup:
    return Markup(files("plotly").joinpath("package_data", "plotly.min.js").read_text(encoding="utf-8"))


def plot_json(plot: Plot) -> Markup:
    return htmlsafe_json_dumps(msgspec.to_builtins(plot), separators=(",", ":"))


def rank_codes(row: RowView) -> str:
    """For each board metric in turn, RANK-BEST-WORST."""
    ranks = {metric: (one.rank, *one.rank_interval) for metric, one in row.ranks.items()}
    return " ".join("-".join(map(str, ranks.get(metric, ()))) for metric in BOARD_METRICS)


def packed(html: str) -> str:
    """The details of a board's rows are most of a page's weight, and are needed only when one is opened."""
    return base64.b64encode(gzip.compress(html.encode(), compresslevel=6, mtime=0)).decode()


def png_address(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def picture_id(picture: Picture) -> str:
    return f"p-{digest(picture.title, picture.data_fingerprint, picture.study, picture.job_key)[:10]}"


def axis_start(values: Iterable[float | None]) -> float:
    """The tenth below the least value. Every axis ends at 1."""
    return math.floor(10 * min([0.9, *(value for value in values if value is not None)])) / 10


def audit_start(audits: Iterable[DataAudit]) -> float:
    lows: list[float | None] = []
    for audit in audits:
        lows += [audit.chance, audit.claimed, *(one.metrics[audit.metric].low for one in audit.rungs + audit.controls)]
    return axis_start(lows)


def board_starts(board: BoardView) -> dict[str, float]:
    measured = [row.metrics for row in board.rows] + ([board.floor] if board.floor else [])
    printed = [one.metrics for row in board.rows if row.judged for one in row.published]
    return {
        metric: axis_start([*(one[metric].low for one in measured), *(one.get(metric) for one in printed)])
        for metric in BOARD_METRICS
    }


def one_a_paper(row: RowView, metric: str) -> list[Published]:
    """The first figure that each paper printed for this metric."""
    found: dict[str, Published] = {}
    for one in row.published:
        if metric in one.printed:
            found.setdefault(one.study, one)
    return list(found.values())


def line_figures(line: Line) -> dict[str, Estimate | None]:
    """A claim's three measured figures. The floor is that of the first board shown."""
    first, second, main = (one.row.judged if one else None for one in (line.reproduced, line.leak_free, line.main))
    return {
        "reproduced": first.ours if first else None,
        "leak-free": second.ours if second else None,
        "floor": main.floor if main else None,
    }


def leak_free_floor(line: Line) -> Estimate | None:
    """A second floor, where the first is that of the paper's splits: leaks raise the floor too."""
    judged = line.reproduced and line.leak_free and line.leak_free.row.judged
    return judged.floor if judged else None


def line_start(lines: Iterable[Line]) -> float:
    lows: list[float | None] = [0.5]
    for line in lines:
        measured = (*line_figures(line).values(), leak_free_floor(line))
        lows += [line.claim.claim.figures[line.metric].low, *(one.low for one in measured if one)]
    return axis_start(lows)
