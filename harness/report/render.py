"""`report`: from a results folder to the page and its exports."""

from pathlib import Path

from harness.errors import InputError
from harness.files import PAGE_MARK, refuse_to_overwrite, write_atomically
from harness.paths import DEFAULT_OUT
from harness.report.exports import as_csv, as_json, as_markdown, subgroups_csv
from harness.report.latex import MARK, as_latex
from harness.report.page import index_page
from harness.results.store import results_folder
from harness.scoring.leaderboard import leaderboard
from harness.scoring.leaderboard.records import Report
from harness.scoring.scorer import Scoring, Unit
from harness.stats.pooling import Rule

# Each with a pattern that the start of an earlier one matches, whichever release wrote it.
_EXPORTS = {
    "leaderboard.json": (as_json, r'\A\{\s*"format": \d+,\s*"(rows|papers)"'),
    "leaderboard.csv": (as_csv, r"\A\W?(row,)?study,task,data,test,protocol,"),
    "leaderboard-subgroups.csv": (subgroups_csv, r"\A\W?row,study,task,"),
    "leaderboard.md": (as_markdown, r"\A# Does the published figure hold"),
    "leaderboard.tex": (as_latex, MARK),
}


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
    page = page_in(out)
    made = leaderboard(results_folder(out), page, scoring, bundled=bundled, images=images)
    write_atomically(made.page, index_page(made))
    for name, (export, _) in _EXPORTS.items():
        if text := export(made):
            write_atomically(page.with_name(name), text)
        else:
            page.with_name(name).unlink(missing_ok=True)
    return made


def page_in(out: Path) -> Path:
    """Where the page goes, unless something else is there."""
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, not a folder.")
    refuse_to_overwrite(page := out / "reports" / "index.html", PAGE_MARK)
    for name, (_, mark) in _EXPORTS.items():
        refuse_to_overwrite(page.with_name(name), mark)
    return page
