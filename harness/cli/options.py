"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Names = list[str] | None

Data = Annotated[str, Argument(help="A folder, a manifest, a registered data set, or `phantom`.")]
Out = Annotated[Path, Option(metavar="DIR", help="Holds results/ and reports/.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Positive = Annotated[str | None, Option(metavar="CLASS", help="The positive class, or one of several findings.")]
Columns = Annotated[str | None, Option(metavar="ROLE=NAME,...", help="Which column of the table is which.")]
Logits = Annotated[bool, Option("--logits", help="The scores are logits.")]

Unit = Annotated[Literal["image", "patient"], Option(help="What counts as one prediction.")]
Pool = Annotated[Literal["mean", "max", "vote"], Option(help="How a patient's images are pooled.")]
Threshold = Annotated[float | None, Option(help="Predict the positive class from this probability on.")]
