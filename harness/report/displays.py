"""Each kind of result as a data frame's lines, and as a notebook shows it."""

from collections.abc import Mapping

from msgspec.structs import asdict

from harness.audit.claims.audit import Audit
from harness.metrics import metric_title
from harness.report import captions, words
from harness.report.exports import estimates, report_lines, table_lines
from harness.report.gate import headline, model_table, remarks
from harness.scoring.audits import DataAudit
from harness.scoring.compare import Comparison
from harness.scoring.leaderboard.records import Report
from harness.scoring.leaderboard.table import Table, usual_metrics
from harness.scoring.score import Score, Scores
from harness.stats.intervals import Estimate
from harness.tables.display import Lines, Shown, lines_of, shown
from harness.text import aligned, counted, p_text, printable

_USUAL = ("accuracy", "sensitivity", "specificity", "auc")

lines_of.register(Report, report_lines)
lines_of.register(Table, table_lines)


def _worded(metrics: Mapping[str, Estimate], names: tuple[str, ...]) -> dict[str, str]:
    return {metric_title(name, capital=True): str(metrics[name]) for name in dict.fromkeys(names) if name in metrics}


def _parts(score: Score) -> list[tuple[str | None, str | None, int | None, Mapping[str, Estimate]]]:
    """All images, each class against the rest, and each subgroup."""
    kind = "finding" if score.findings else "class"
    return [
        (None, None, score.n, score.metrics),
        *((kind, name, None, metrics) for name, metrics in score.per_class.items()),
        *((by, name, one.n, one.metrics) for by, parts in score.subgroups.items() for name, one in parts.items()),
    ]


@lines_of.register
def _score_lines(score: Score) -> Lines:
    about = {"unit": score.unit, "seeds": score.seeds, "positive": score.positive}
    return [
        {"model": score.model, "by": by, "value": value, "n": size} | about | estimates(metrics)
        for by, value, size, metrics in _parts(score)
    ]


@shown.register
def _score_shown(score: Score) -> list[Shown]:
    columns = {f"{by}: {value}" if by else "Value [95% interval]": metrics for by, value, _, metrics in _parts(score)}
    lines = [
        {"Metric": metric_title(metric, capital=True)} | {name: one[metric] for name, one in columns.items()}
        for metric in score.metrics
    ]
    reading = f"positive class {score.positive}" if score.positive else "macro averages"
    title = f"{score.model or 'Predictions'}: {counted(score.n, score.unit)}, {reading}"
    verdict = [f"Verdict: {score.claim.verdict}. {score.claim.reason}"] if score.claim else []
    return [Shown(title, lines, verdict + score.notes)]


@lines_of.register
def _scores_lines(scores: Scores) -> Lines:
    return [line for score in scores for line in lines_of(score)]


@shown.register
def _scores_shown(scores: Scores) -> list[Shown]:
    return [part for score in scores for part in shown(score)]


@lines_of.register
def _comparison_lines(comparison: Comparison) -> Lines:
    """A model that could not be compared keeps one line, without figures."""
    lines: list[dict[str, object]] = []
    for model in comparison.models:
        about = {"model": model.model, "board": model.board, "status": model.status, "passed": not model.failures}
        lines += [about | {"metric": name} | asdict(drop) for name, drop in model.metrics.items()] or [about]
    return lines


@shown.register
def _comparison_shown(comparison: Comparison) -> list[Shown]:
    parts = [Shown(headline(comparison), notes=comparison.notes)]
    for model in comparison.models:
        head, *rows = model_table(model)
        lines = [dict(zip(head, row, strict=True)) for row in rows]
        parts.append(Shown(" on ".join(filter(None, [model.model, model.board])), lines, remarks(model)))
    return parts


@lines_of.register
def _check_lines(audit: Audit) -> Lines:
    return [
        {"id": claim.id, "where": claim.where, "model": claim.model, "verdict": finding.verdict}
        | {"reason": finding.reason, "needs": finding.needs}
        | {metric: figure.value for metric, figure in claim.figures.items()}
        for claim, finding in audit.pairs
    ]


@shown.register
def _check_shown(audit: Audit) -> list[Shown]:
    lines = [
        {
            "Claim": claim.id,
            "Printed": ", ".join(f"{metric_title(name)} {figure.text}" for name, figure in claim.figures.items()),
            "Verdict": finding.verdict,
            "Reason": finding.reason,
        }
        for claim, finding in audit.pairs
    ]
    return [Shown(f"{audit.name}: {counted(len(lines), 'claim')}", lines, audit.table.notes)]


@lines_of.register
def _audit_lines(audit: DataAudit) -> Lines:
    rungs = (*audit.rungs, *audit.controls)
    return [
        {"data": audit.data, "model": one.model, "protocol": one.protocol} | estimates(one.metrics) for one in rungs
    ]


@shown.register
def _audit_shown(audit: DataAudit) -> list[Shown]:
    lines = [
        {"Model": one.model, "Protocol": one.protocol} | _worded(one.metrics, (audit.metric, *_USUAL))
        for one in (*audit.rungs, *audit.controls)
    ]
    return [Shown(f"{audit.data}: {audit.headline}", lines, [" ".join(audit.sentences), *audit.notes])]


@shown.register
def _report_shown(report: Report) -> list[Shown]:
    parts = []
    for board in report.own_boards:
        metrics = usual_metrics(board)
        rows = [(words.full_rank(row), words.row_label(row), row.metrics) for row in board.rows]
        rows += [("", "Shortcut floor", board.floor)] if board.floor else []
        lines = [{"Rank": rank, "Model": name} | _worded(figures, metrics) for rank, name, figures in rows]
        notes = [words.purpose_sentence(board), words.leak_sentence(board), *board.notes, *captions.verdicts(board)]
        parts.append(Shown(f"{board.title}: {', '.join(words.conditions(board))}", lines, notes))
    return [*parts, Shown(f"Leaderboard: {report.page}", notes=[f"Not counted: {one}" for one in report.damaged])]


def _table_cells(table: Table, metrics: tuple[str, ...]) -> list[dict[str, str]]:
    lines = []
    for one in table.rows:
        note = captions.distinction(one, table)
        lines.append({"Row": f"{one.name} [{note}]" if note else one.name} | _worded(one.row.metrics, metrics))
        if table.against:
            lines[-1][f"Minus {table.against.name}"] = words.difference(one.difference) if one.difference else ""
            lines[-1]["p"] = p_text(one.difference.p_value) if one.difference else ""
    if table.floor:
        lines.append(dict.fromkeys(lines[0], "") | {"Row": "shortcut floor"} | _worded(table.floor, metrics))
    return lines


def _written(table: Table) -> str:
    return f"Wrote {table.files[0].parent}: {', '.join(file.name for file in table.files)}" if table.files else ""


@shown.register
def _table_shown(table: Table) -> list[Shown]:
    notes = [captions.caption(table), *table.notes, _written(table)]
    return [Shown(table.board.title, _table_cells(table, table.metrics), notes)]


def table_text(table: Table) -> str:
    """For the terminal, with the metric that is compared."""
    lines = _table_cells(table, table.metrics[:1])
    cells = [list(lines[0]), *(list(line.values()) for line in lines)]
    return "\n".join([*aligned(cells), "", *map(printable, [*table.notes, _written(table)])])
