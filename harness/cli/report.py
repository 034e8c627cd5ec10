"""`harness report`."""

from typing import Annotated

import typer

from harness.cli.options import Out, Pool, Threshold, Unit
from harness.paths import DEFAULT_OUT


def command(
    out: Out = DEFAULT_OUT,
    bundled: Annotated[bool, typer.Option(help="Show the bundled findings beside your own.")] = True,
    images: Annotated[
        bool, typer.Option("--images", help="Show the pictures that `run --images` stored. They hold your pixels.")
    ] = False,
    unit: Unit = "image",
    pool: Pool = "mean",
    threshold: Threshold = None,
) -> None:
    """Render DIR/reports/ from DIR/results/: the leaderboard page and its exports."""
    from harness.report.render import report
    from harness.report.terminal import print_summary

    print_summary(report(out, bundled=bundled, images=images, unit=unit, threshold=threshold, pool=pool))
