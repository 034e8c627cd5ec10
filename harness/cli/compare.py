from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Columns, Json, Logits, Positive, Threshold
from harness.cli.output import Output
from harness.errors import InputError
from harness.text import json_text


def command(
    base: Annotated[Path, typer.Argument(help="The baseline: a results folder or a predictions file.")],
    new: Annotated[Path, typer.Argument(help="What is held against it.")],
    margin: Annotated[float, typer.Option(help="The drop that is tolerated.")] = 0.01,
    floors: Annotated[
        list[str] | None, typer.Option("--min", metavar="METRIC=VALUE", help="Fail below this value (repeatable).")
    ] = None,
    metric: Annotated[list[str] | None, typer.Option(help="Test only this metric (repeatable).")] = None,
    non_inferiority: Annotated[
        bool, typer.Option("--non-inferiority", help="Fail unless a drop past the margin is ruled out.")
    ] = False,
    useful_drop: Annotated[float, typer.Option(help="Say so if a drop of this size could not be detected.")] = 0.05,
    retrained: Annotated[
        bool | None,
        typer.Option(
            "--retrained/--not-retrained",
            help="With under three seeds: allow for training noise. Default: for jobs, but not for plain files.",
        ),
    ] = None,
    columns: Columns = None,
    positive: Positive = None,
    threshold: Threshold = None,
    logits: Logits = False,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a pull request comment.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    json: Json = False,
) -> None:
    """Has any model become worse than its baseline? Exit status 1 if so."""
    from harness.report import gate
    from harness.scoring.compare import compare, parse_floors

    if markdown and junit and markdown.resolve() == junit.resolve():
        raise InputError("--markdown and --junit name the same file.")
    comment = Output(markdown, gate.MARKDOWN_MARK, [base, new])
    xml = Output(junit, gate.JUNIT_MARK, [base, new])
    try:
        comparison = compare(
            base,
            new,
            margin=margin,
            floors=parse_floors(floors or ()),
            metrics=metric or (),
            non_inferiority=non_inferiority,
            useful_drop=useful_drop,
            retrained=retrained,
            positive=positive,
            threshold=threshold,
            logits=logits,
            columns=columns,
        )
    except (InputError, OSError) as error:
        # Otherwise CI would show no report, or an earlier run's.
        comment.write(gate.refusal_as_markdown(str(error)))
        xml.write(gate.refusal_as_junit(str(error)))
        raise
    comment.write(gate.as_markdown(comparison))
    xml.write(gate.as_junit(comparison))
    typer.echo(json_text(comparison) if json else gate.as_text(comparison))
    raise typer.Exit(0 if comparison.passed else 1)
