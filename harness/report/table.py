"""`table`: from a results folder to one table for a paper, with its methods and plots."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from harness.errors import InputError, as_list, one_of
from harness.files import refuse_to_overwrite, write_atomically
from harness.paths import DEFAULT_OUT
from harness.report import latex
from harness.report.exports import as_spreadsheet, table_lines
from harness.results.store import results_folder
from harness.scoring.leaderboard.table import Table, choose_table
from harness.scoring.scorer import Scoring, Unit
from harness.stats.pooling import Rule

_OPTIONAL = ("subgroups.tex", "roc.pdf", "roc.svg", "intervals.pdf", "intervals.svg")


def table(
    out: Path | str = DEFAULT_OUT,
    *,
    board: str = "",
    rows: Sequence[str] | Mapping[str, str] = (),
    metrics: Sequence[str] = (),
    against: str | None = None,
    columns: int = 2,
    plots: Literal["pdf", "svg", "none"] = "pdf",
    name: str = "table",
    unit: Unit = "image",
    threshold: float | None = None,
    pool: Rule = "mean",
) -> Table:
    """Write `out/reports/NAME/`. The options are those of `harness table`; `rows` may map names to labels."""
    one_of("number of columns", str(columns), ("1", "2"))
    one_of("format of plots", plots, ("pdf", "svg", "none"))
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise InputError(f"--name {name!r} names a folder and a LaTeX label, so it takes only a to z, digits, - and _.")
    folder = Path(out) / "reports" / name
    refuse_to_overwrite(folder / "table.tex", re.escape(latex.MARK))
    if folder.exists() and not (folder / "table.tex").exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an earlier table, so it is not overwritten. Give another --name.")
    labels = dict(rows if isinstance(rows, Mapping) else (row.partition(" as ")[::2] for row in as_list(rows)))
    wanted = [metric.strip().lower() for given in as_list(metrics) for metric in given.split(",")]
    made = choose_table(results_folder(Path(out)), Scoring(unit, threshold, pool), board, labels, wanted, against)
    files: dict[str, str | bytes] = {
        "table.tex": latex.table_latex(made, name, columns),
        "methods.tex": latex.methods_latex(made),
        "table.csv": as_spreadsheet(table_lines(made)),
    }
    if any(one.row.subgroups for one in made.rows):
        files["subgroups.tex"] = latex.subgroups_latex(made, name, columns)
    if plots != "none":
        from harness.report.figures import figures  # matplotlib is slow to import

        files |= figures(made, columns, plots)
    for file, content in files.items():
        write_atomically(folder / file, content)
    for stale in set(_OPTIONAL) - files.keys():  # it would show an earlier choice of rows
        (folder / stale).unlink(missing_ok=True)
    return replace(made, files=[folder / file for file in files])
