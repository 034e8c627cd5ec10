"""The rows of `--frozen`: each pretrained model as it starts, with no recipe but the way its images are made."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from harness.errors import InputError
from harness.plan.options import RunOptions
from harness.plan.rows import PlannedRow, settle_rows
from harness.study.load import StudyFolder
from harness.study.schema import Recipe, Task
from harness.study.variants import Entry
from harness.text import joined


def frozen_rows(
    found: StudyFolder, task: Task, entries: Sequence[Entry], options: RunOptions, notes: list[str]
) -> list[PlannedRow]:
    unfit = {
        "--epochs": options.epochs,
        "--batch-size": options.batch_size,
        "--executor slurm": options.slurm,
        "--keep-models": options.keep_models,
    }
    if given := [flag for flag, value in unfit.items() if value]:
        raise InputError(f"--frozen trains no network and runs on this machine, so it takes no {joined(given)}.")

    def pretrained(entry: Entry) -> Entry:
        if entry.recipe(found.study, task, options.profile).weights != "none":
            return entry
        recipe = entry.changes.recipe | {"weights": "imagenet"}
        return replace(entry, changes=structs.replace(entry.changes, recipe=recipe))

    rows, skipped = list[PlannedRow](), dict[str, None]()
    for row in settle_rows(found, task, [pretrained(entry) for entry in entries], options, []):
        was = row.network.recipe
        if was.weights == "none" and options.weights != "none":
            skipped[row.name] = None
            continue
        pixels = Recipe(size=was.size, weights=was.weights, enhance=was.enhance, enhanced=was.enhanced)
        recipe = structs.replace(pixels, epochs=0, classifier="logistic")
        network = replace(row.network, recipe=recipe, functions={})
        row = replace(row, network=network, overrides=row.overrides | {"frozen": "features"})  # a board of their own
        # A variant that changes only the training would repeat its main row.
        if all(_what(other, task) != _what(row, task) for other in rows):
            rows.append(row)
    if skipped:
        reason = f"--frozen leaves out models without ImageNet weights: {', '.join(skipped)}."
        if not rows:
            raise InputError(
                f"{reason} Say --weights imagenet if one loads its own, or --weights none for random ones."
            )
        notes.append(reason)
    return rows


def _what(row: PlannedRow, task: Task) -> object:
    return row.name, row.network, row.entry.split(task)
