"""`harness table`."""

from typing import Annotated, Literal

from typer import Option

from harness.cli.options import Names, Out, Pool, Threshold, Unit
from harness.paths import DEFAULT_OUT


def command(
    out: Out = DEFAULT_OUT,
    board: Annotated[str, Option(metavar="NAME", help="Which board, if there are several.")] = "",
    rows: Annotated[Names, Option("--row", metavar="NAME", help="A row, or 'NAME as LABEL'. Repeat it.")] = None,
    metrics: Annotated[Names, Option("--metric", metavar="NAME,...", help="Differences are in the first.")] = None,
    against: Annotated[str | None, Option(metavar="ROW", help="The row to subtract; else the first.")] = None,
    columns: Annotated[int, Option(metavar="1|2", help="1: one column of a two-column page. 2: its width.")] = 2,
    plots: Annotated[Literal["pdf", "svg", "none"], Option(help="The format of the plots.")] = "pdf",
    name: Annotated[str, Option(help="Names the folder in DIR/reports/, and the LaTeX label.")] = "table",
    unit: Unit = "image",
    pool: Pool = "mean",
    threshold: Threshold = None,
) -> None:
    """Write one table for a paper: LaTeX, CSV, a methods paragraph, and ROC and interval plots."""
    options = {name: value for name, value in locals().items() if value is not None}
    from harness.report.displays import table_text
    from harness.report.table import table

    print(table_text(table(**options)))
