"""A study seen whole: each claim beside its runs, and the sweeps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from harness.audit.claims.misfits import count_misfits
from harness.data.known import KNOWN
from harness.errors import as_list
from harness.metrics import metric_title
from harness.results.boards import is_reading
from harness.scoring.audits import DataAudit
from harness.scoring.claims import CheckedStudy, Match
from harness.scoring.leaderboard.answering import answered, summary
from harness.scoring.leaderboard.detail import Plot, Series
from harness.scoring.leaderboard.records import BoardView, Line, Placed, RowView, StudyView, Summary
from harness.study.load import bundled_studies
from harness.study.schema import Study


def study_view(checked: CheckedStudy, boards: Sequence[BoardView], audits: Sequence[DataAudit]) -> StudyView:
    study = checked.study
    headlines = checked.headlines
    own = [match for match in headlines if match.claim.model in study.models] or headlines
    # A paper's main claim comes first. It is chosen by what the paper printed, never by what we measured.
    tasks = {task: place for place, task in enumerate(study.tasks)}
    own.sort(
        key=lambda match: (
            bool(match.claim.variant or match.claim.test),
            tasks.get(match.claim.task, 0),
            -match.claim.figures[match.metric].value,
        )
    )
    lines = [answered(line, audits) for match in own for line in _lines(study, match, boards)]
    misfits = count_misfits([one.claim for one in checked.claims], [one.finding for one in checked.claims])
    found = summary(lines, misfits, sum(one.finding.verdict == "undecided" for one in checked.claims))
    return StudyView(
        id=checked.id,
        study=study,
        claims=checked.claims,
        misfits=misfits,
        summary=found,
        lead=_lead(lines, found) if found else [],
        lines=lines,
        boards=list(boards),
        sweeps=list(_sweeps(boards)),
    )


def _lead(lines: Sequence[Line], found: Summary) -> list[Line]:
    """The line that the headline is about, and beside it the closest run of the other origin."""
    first = next(line for line in lines if (line.claim.claim.id, line.bundled) == (found.claim, found.bundled))
    others = [line for line in lines if line.main and not line.claim.claim.variant and line.bundled != found.bundled]
    return [first, *sorted(others, key=lambda line: line.tier)[:1]]


def _faithfulness(placed: Placed) -> tuple[bool, bool, bool, str]:
    """Orders runs by how closely they follow the paper, then by age: never by their figures."""
    board, row = placed.board, placed.row
    return row.has_verdict, board.profile == "paper", not board.overrides, row.finished_at


def _lines(study: Study, match: Match, boards: Sequence[BoardView]) -> list[Line]:
    """One line for the bundled runs and one for the user's, or one that says how to run it."""
    task, model = match.task, study.models.get(match.claim.model)
    rows = {row.id: Placed(board, row) for board in boards for row in board.rows}
    held = [one for one in rows.values() if one.row.judged and one.row.judged.claim == match.anchor]
    held = [one for one in held if not one.row.superseded]
    blank = Line(
        claim=match,
        task_title=(task and task.title) or match.claim.task,
        model_title=(model and model.title) or match.claim.model,
        readings=[],
        commands=_commands(study, match),
    )
    lines = []
    for bundled in (True, False):
        found = sorted((one for one in held if one.board.bundled == bundled), key=_faithfulness, reverse=True)
        main = [one for one in found if not is_reading(one.row.variant)]
        if reproduced := next((one for one in main if one.board.protocol == "paper"), None):
            gap = reproduced.row.protocol_gap
            beside = [one for one in rows.values() if one.board.shares_splits_with(reproduced.board)]
            others = [one.row for one in beside if one in found and is_reading(one.row.variant)]
            leak_free = rows[gap.leak_free_row] if gap else None
            readings = [row for row in others if row.has_verdict]
            line = replace(blank, reproduced=reproduced, leak_free=leak_free, readings=readings)
            lines.append(replace(line, controls=_controls(reproduced.row, beside, line.metric)))
        elif main:
            lines.append(replace(blank, leak_free=main[0]))
    about = [one.row for one in rows.values() if any(claim.anchor == match.anchor for claim in one.row.published)]
    return lines or [replace(blank, unjudged=next((row.verdict_reason or "" for row in about), ""))]


def _controls(main: RowView, beside: Sequence[Placed], metric: str) -> list[Placed]:
    """A board's figures are for the positive class, so a claim about another has no control but in accuracy."""
    if metric != "accuracy" and main.published[0].about:
        return []
    seeds = {job.seed for job in main.jobs}
    plain = [one for one in beside if not (one.row.published or one.row.variant or one.row.outside)]
    alike = [one for one in plain if one.row.complete and set(one.row.seeds) == seeds]
    return sorted(alike, key=lambda one: -(one.row.metrics[metric].value or 0))


def _commands(study: Study, match: Match) -> list[str]:
    claim, task = match.claim, match.task
    if task is None:
        return []
    name = study.name if study.name in bundled_studies() else "STUDY"
    variant = f" --variant {claim.variant}" if claim.variant else ""
    fetch = [f"harness data get {one}" for one in (*as_list(task.data), claim.test) if one in KNOWN]
    return [*fetch, f"harness run {name} --task {claim.task}{variant} --profile paper"]


def _sweeps(boards: Sequence[BoardView]) -> Iterator[Plot]:
    """A sweep of the split has a board for each point, so points are gathered across boards."""
    sweeps: dict[tuple[object, ...], dict[str, list[Placed]]] = defaultdict(lambda: defaultdict(list))
    for board in boards:
        for row in board.rows:
            if row.sweep and row.complete:
                alike = (board.bundled, board.subject, board.data_fingerprint, board.profile, board.weights)
                key = (*alike, str(board.overrides), row.sweep.name, row.model)
                sweeps[key][board.protocol].append(Placed(board, row))
    for by_protocol in sweeps.values():
        first = next(iter(by_protocol.values()))[0]
        board, row = first.board, first.row
        assert row.sweep
        series = [_series(name, points) for name, points in sorted(by_protocol.items(), reverse=True)]
        changed = (f"{name} {value}" for name, value in board.overrides.items())
        origin = "bundled" if board.bundled else "your run"
        about = ", ".join([row.model, board.test, f"{board.profile} profile", *changed, origin])
        yield Plot(
            title=row.variant_title or row.sweep.name,
            caption=f"{about}, {series[0].name}" if len(series) == 1 else about,
            x=row.sweep.key.partition(".")[2].replace("_", " "),
            y=metric_title(board.primary, capital=True),
            series=series,
            mode="lines+markers",
            categories=isinstance(series[0].x[0], str),
        )


def _series(protocol: str, points: Sequence[Placed]) -> Series:
    found = {one.row.sweep.value: one.row.metrics[one.board.primary] for one in points if one.row.sweep}
    numeric = not any(isinstance(value, str | bool) for value in found)
    values = sorted(found, key=float if numeric else str)
    return Series(
        f"{protocol} protocol",
        [float(value) if numeric else str(value) for value in values],
        [found[value].value for value in values],
        [found[value].low for value in values],
        [found[value].high for value in values],
    )
