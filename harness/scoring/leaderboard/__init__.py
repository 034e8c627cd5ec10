"""The leaderboard's figures and verdicts, from results folders. `report` only shows them."""

from collections.abc import Sequence
from pathlib import Path

from harness.paths import bundled_root
from harness.results.store import results_folder
from harness.scoring.leaderboard.measure import measure_boards
from harness.scoring.leaderboard.records import BoardView, Report
from harness.scoring.leaderboard.sources import Source, bundled_papers, read_source, with_outside_rows_placed
from harness.scoring.leaderboard.studies import study_view
from harness.scoring.leaderboard.titles import with_distinct_titles
from harness.scoring.scorer import Scoring


def leaderboard(results: Path, page: Path, scoring: Scoring, *, bundled: bool, images: bool) -> Report:
    """`scoring` applies to `results` alone, not to the bundled findings beside them."""
    own, shipped = results.resolve(), results_folder(bundled_root()).resolve()
    mine = read_source(own, bundled=bundled and own == shipped, images=images)
    sources = [mine]
    if bundled and own != shipped:
        sources = list(with_outside_rows_placed(mine, read_source(shipped, bundled=True)))
    measured = []
    for source in sources:
        found = measure_boards(source, source.boards, scoring if source is sources[0] else Scoring())
        measured += [(source, board) for board in _in_order(source, found)]
    boards = with_distinct_titles([board for _, board in measured])
    studies = {paper.id: (paper, list[BoardView]()) for paper in bundled_papers()}
    for (source, _), board in zip(measured, boards, strict=True):
        if study := source.studies.get(board.study):
            studies.setdefault(study.id, (study, []))[1].append(board)
    audits = [audit for source in sources for audit in source.audits]
    return Report(
        page=page,
        boards=boards,
        studies=[study_view(study, its, audits) for study, its in studies.values()],
        datasets=list({one.fingerprint: one for source in sources for one in source.datasets}.values()),
        audits=audits,
        own_audits=0 if mine.bundled else len(mine.audits),
        pictures=mine.pictures,
        damaged=[message for source in sources for message in source.damaged],
        is_checkout=own == shipped,
    )


def _in_order(source: Source, boards: Sequence[BoardView]) -> list[BoardView]:
    """Real data before the phantom, and a study's boards together: the user's newest study first."""
    newest = sorted(boards, key=lambda board: board.finished_at, reverse=True)
    names = [*(source.studies if source.bundled else ()), *(board.study for board in newest)]

    def place(board: BoardView) -> tuple[object, ...]:
        study = source.studies.get(board.study)
        tasks = [*(study.study.tasks if study else ()), board.task]
        side_show = all(row.variant for row in board.rows)
        first = (board.synthetic, names.index(board.study), side_show, board.profile != "paper")
        return *first, tasks.index(board.task), board.test != board.data, board.protocol != "paper"

    return sorted(boards if source.bundled else newest, key=place)
