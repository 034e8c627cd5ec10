"""`harness run`."""

import sys
from typing import Annotated, Literal

import typer
from typer import Option

from harness.cli.options import Columns, Device, Names, Out, Positive
from harness.errors import InputError
from harness.paths import DEFAULT_OUT
from harness.plan.options import RunOptions, Slurm
from harness.study.schema import Precision, Profile, Protocol


def command(
    studies: Annotated[Names, typer.Argument(metavar="[STUDY]...", help="Bundled names or folders.")] = None,
    every: Annotated[bool, Option("--all", help="Every bundled study whose data is registered.")] = False,
    models: Annotated[Names, Option("-m", "--model", help="A bundled name, timm:NAME or FILE.py:FUNCTION.")] = None,
    data: Annotated[Names, Option(metavar="PATH", help="Replaces the task's data. Repeat it to pool.")] = None,
    external: Annotated[Names, Option(metavar="PATH", help="A further data set to test on.")] = None,
    positive: Positive = None,
    columns: Columns = None,
    task: Annotated[str | None, Option(metavar="NAME", help="Only this task.")] = None,
    variants: Annotated[Names, Option("--variant", metavar="NAME", help="An ablation or sweep, or `all`.")] = None,
    profile: Annotated[Profile, Option(help="`paper` is the recipe in full.")] = "quick",
    protocol: Annotated[Protocol | None, Option(help="Only this protocol.")] = None,
    split: Annotated[str | None, Option(metavar="KIND", help="given, holdout, kfold, by:COLUMN or all.")] = None,
    seeds: Annotated[int | None, Option(help="How many seeds.")] = None,
    epochs: Annotated[int | None, Option()] = None,
    size: Annotated[int | None, Option(metavar="PX")] = None,
    batch_size: Annotated[int | None, Option()] = None,
    weights: Annotated[str | None, Option(metavar="NAME", help="imagenet, none, a checkpoint or a timm tag.")] = None,
    frozen: Annotated[bool, Option("--frozen", help="Fit only a linear classifier on pretrained features.")] = False,
    precision: Annotated[Precision | None, Option(help="`auto` is bf16 where the hardware has it.")] = None,
    by: Annotated[Names, Option(metavar="COLUMN", help="Also score by this column of the manifest.")] = None,
    images: Annotated[bool, Option("--images", help="Put pictures from the data on the page.")] = False,
    keep_models: Annotated[bool, Option("--keep-models", help="Save trained models in DIR/models.")] = False,
    out: Out = DEFAULT_OUT,
    jobs: Annotated[int | None, Option("-j", "--jobs", help="Jobs at a time; by default, what fits.")] = None,
    threads: Annotated[int | None, Option(help="Threads a job on a CPU. It pins how sums are rounded.")] = None,
    device: Device = "auto",
    executor: Literal["local", "slurm"] = "local",
    partition: Annotated[str | None, Option(help="Slurm: the partition.")] = None,
    minutes: Annotated[int, Option("--time", help="Slurm: minutes until a job is requeued.")] = Slurm.minutes,
    gpus: Annotated[int, Option(help="Slurm: GPUs a job.")] = Slurm.gpus,
    cpus: Annotated[int, Option(help="Slurm: cores a job.")] = Slurm.cpus,
    memory: Annotated[int | None, Option(help="Slurm: gigabytes a job.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the jobs and stop.")] = False,
    force: Annotated[bool, Option("--force", help="Train again what is finished already.")] = False,
) -> None:
    """Train what is missing, then render the leaderboard. Without a study: all models on one recipe."""
    given = {name: value for name, value in locals().items() if name in RunOptions.__annotations__}
    from harness.execute.run import run
    from harness.report.terminal import print_summary
    from harness.study.load import bundled_studies

    slurm = Slurm(partition=partition, minutes=minutes, gpus=gpus, cpus=cpus, memory_gb=memory)
    if executor == "local" and slurm != Slurm():
        raise InputError("--partition, --time, --gpus, --cpus and --memory need --executor slurm.")
    options = RunOptions(**given, slurm=slurm if executor == "slurm" else None)
    result = run([*(bundled_studies() if every else ()), *(studies or ())], options)
    if result.report:
        print_summary(result.report, result.jobs)
    for title, reason in result.failures.items():
        print(f"Failed: {title}: {reason}", file=sys.stderr)
    if result.failures:
        raise typer.Exit(3)
