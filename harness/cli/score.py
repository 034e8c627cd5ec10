from pathlib import Path
from typing import Annotated, Literal

import typer

from harness.cli.options import Columns, Json, Logits, Positive, Threshold, Unit
from harness.errors import InputError


def command(
    file: Annotated[Path | None, typer.Argument(help="A table with id, label and score or prediction.")] = None,
    columns: Columns = None,
    positive: Positive = None,
    threshold: Threshold = None,
    logits: Logits = False,
    unit: Unit = "image",
    pool: Annotated[
        Literal["mean", "max", "vote"] | None,
        typer.Option(help="How a patient's images are pooled. Default: mean, or vote without scores."),
    ] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Also score each subgroup.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Score only this model of the file.")] = None,
    claim: Annotated[
        list[str] | None,
        typer.Option(help="Hold the result against STUDY:ID, FILE:ID, or figures such as accuracy=0.97 (repeatable)."),
    ] = None,
    add_to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add an outside row to a board in DIR, or to a bundled one.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The outside row's name. Default: the model's or file's.")] = None,
    board: Annotated[str | None, typer.Option(help="Parts of the board's name, such as STUDY/TASK/PROTOCOL.")] = None,
    test_ids: Annotated[
        str | None, typer.Option(metavar="BOARD", help="Score nothing: print the board's test images as CSV.")
    ] = None,
    json: Json = False,
) -> None:
    """Metrics and intervals of anybody's predictions."""
    options = {name: value for name, value in locals().items() if name not in ("test_ids", "json")}
    from harness.report.score_text import scores_json, scores_text
    from harness.scoring.outside import list_test_ids
    from harness.scoring.score import score

    if test_ids is not None:
        if file is not None or json:
            raise InputError("--test-ids prints CSV, and takes no predictions file. Send it to a file with `> FILE`.")
        typer.echo(list_test_ids(test_ids, add_to), nl=False)
        return
    if file is None:
        raise InputError("Give a predictions file, as in `harness score predictions.csv`.")
    scores = score(**options)
    typer.echo(scores_json(scores) if json else scores_text(scores))
