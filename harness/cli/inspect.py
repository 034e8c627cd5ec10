"""`harness inspect`: copies, leaks and shortcuts in a data set."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Columns, Data, Positive
from harness.cli.output import Output
from harness.errors import InputError
from harness.files import PAGE_MARK
from harness.text import counted, json_text


def command(
    data: Data,
    positive: Positive = None,
    columns: Columns = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every finding as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with no file names.")] = None,
    images: Annotated[bool, typer.Option("--images", help="Show the copies on that page, with their names.")] = False,
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a CSV without the leaks, groups and conflicts marked.")
    ] = None,
) -> None:
    """Find copies, leaks and shortcuts in a data set. Exit status 1 if its own split leaks."""
    from harness.audit.inspection import inspect
    from harness.audit.inspection.cleaned import MARK, cleaned_manifest
    from harness.data.open import open_dataset
    from harness.report.inspection_text import describe

    if images and not html:
        raise InputError("--images puts pictures on the page. Add --html FILE.")
    if manifest and (manifest.suffix.lower() != ".csv" or (html and html.resolve() == manifest.resolve())):
        raise InputError("--manifest needs a .csv file of its own.")
    source = Path(data).expanduser()
    page = Output(html, PAGE_MARK, [source])
    # A table in the data's folder may be where its labels come from.
    inside = manifest if manifest and manifest.resolve().is_relative_to(source.resolve()) else None
    table = Output(manifest, MARK, [source, inside])
    dataset = open_dataset(data, columns=columns, positive=positive)
    inspection = inspect(dataset, positive=positive)
    if html:
        from harness.audit.inspection.evidence import gather_evidence
        from harness.report.inspection_page import inspection_page

        page.write(inspection_page(inspection.summary, dataset, gather_evidence(dataset) if images else None))
    if manifest:
        text, dropped = cleaned_manifest(dataset, manifest.parent)
        table.write(text)
        if dropped:
            typer.echo(f"It leaves out {counted(dropped, 'image')} with a relative later in the split.", err=True)
    typer.echo(json_text(inspection.as_json()) if as_json else describe(inspection))
    raise typer.Exit(1 if inspection.leaks else 0)
