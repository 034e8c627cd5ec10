"""`harness audit`: what a figure on a data set is worth."""

import sys
from contextlib import redirect_stdout
from typing import Annotated, Literal

import typer
from typer import Option

from harness.cli.options import Columns, Data, Device, Json, Out, Positive
from harness.paths import DEFAULT_OUT
from harness.text import json_text


def command(
    data: Data,
    claim: Annotated[list[str] | None, Option(metavar="METRIC=VALUE", help="As in accuracy=0.99.")] = None,
    backbone: Annotated[str, Option(metavar="MODEL", help="A bundled or timm name, or FILE.py:FUNCTION.")] = "resnet18",
    positive: Positive = None,
    columns: Columns = None,
    split: Annotated[Literal["given", "kfold"] | None, Option(help="`kfold` pools the data's own parts.")] = None,
    images: Annotated[bool, Option("--images", help="Show on the page what each model saw.")] = False,
    out: Out = DEFAULT_OUT,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """What memory and the rim alone score on a data set. Exit status 1 on a leak or a shortcut."""
    options = {name: value for name, value in locals().items() if name != "as_json" and value is not None}
    from harness.execute.audit import audit
    from harness.report.audit import audit_page_in, audit_text

    with redirect_stdout(sys.stderr):  # progress
        found = audit(**options)
        print()
    typer.echo(json_text(found) if as_json else f"{audit_text(found)}\n")
    typer.echo(f"Picture and reasons: {audit_page_in(out, found)}", err=as_json)
    raise typer.Exit(1 if found.has_finding else 0)
