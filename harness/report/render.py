"""`report`: from a results folder to the page and its exports."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.errors import InputError
from harness.files import write_atomically
from harness.paths import DEFAULT_OUT, bundled_root
from harness.report.exports import as_csv, as_json
from harness.report.measure import measure_board
from harness.report.page import compile_templates, index_page
from harness.report.scoring import Scoring
from harness.report.sources import CheckedStudy, Source, checked_bundled_studies, read_source, with_guests_moved
from harness.report.studies import study_view
from harness.report.typeset import as_latex, as_markdown
from harness.report.views import BoardView, Report, Unit
from harness.results.store import results_folder
from harness.stats.pooling import Rule

__all__ = ["Report", "report"]


def report(
    out: Path | str = DEFAULT_OUT,
    *,
    bundled: bool = True,
    images: bool = False,
    unit: Unit = "image",
    threshold: float | None = None,
    pool: Rule = "mean",
) -> Report:
    """Write `out/reports/` from `out/results/` and, unless `bundled` is false, the bundled findings.

    `unit`, `threshold` and `pool` change how the results in `out` are scored. `images` shows the stored pictures.
    """
    out, scoring = Path(out), Scoring(unit, threshold, pool)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give the folder that holds results/.")
    known = checked_bundled_studies()
    own, shipped = results_folder(out).resolve(), results_folder(bundled_root()).resolve()
    mine = read_source(own, known, bundled=bundled and own == shipped, images=images)
    sources = [(mine, scoring)]
    if bundled and own != shipped:
        mine, theirs = with_guests_moved(mine, read_source(shipped, known, bundled=True, images=False))
        sources = [(mine, scoring), (theirs, Scoring())]
    papers = _papers(known)

    boards: list[BoardView] = []
    studies: dict[str, tuple[CheckedStudy, list[BoardView]]] = {paper.id: (paper, []) for paper in papers}
    for source, how in sources:
        for board in _in_order(source, [measure_board(board, source, papers, how) for board in source.boards]):
            boards.append(board)
            if study := source.studies.get(board.study):
                studies.setdefault(study.id, (study, []))[1].append(board)
    folder = out / "reports"
    made = Report(
        page=folder / "index.html",
        boards=boards,
        studies=[study_view(*found) for found in studies.values()],
        datasets=list({one.fingerprint: one for source, _ in sources for one in source.datasets}.values()),
        pictures=mine.pictures,
        damaged=[message for source, _ in sources for message in source.damaged],
        is_checkout=own == shipped,
    )
    write_atomically(made.page, index_page(made))
    for suffix, export in {"json": as_json, "csv": as_csv, "md": as_markdown, "tex": as_latex}.items():
        write_atomically(folder / f"leaderboard.{suffix}", export(made))
    return made


def prepare_report() -> None:
    """What needs none of a run's results: the templates, and the bundled findings, which take seconds at first."""
    compile_templates()
    known = checked_bundled_studies()
    source = read_source(results_folder(bundled_root()).resolve(), known, bundled=True, images=False)
    papers = _papers(known)
    for board in source.boards:
        measure_board(board, source, papers, Scoring())


def _papers(known: Mapping[str, CheckedStudy]) -> list[CheckedStudy]:
    return [study for study in known.values() if study.study.paper]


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
