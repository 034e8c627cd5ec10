"""`harness splits`: a run's splits for anybody's training code, and the board that their predictions go on."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from harness.errors import InputError
from harness.plan.context import gather_context
from harness.plan.options import RunOptions
from harness.plan.studies import Plan, make_plan
from harness.results.boards import BoardKey, board_name
from harness.results.records import Run
from harness.results.store import JobPredictions, results_folder, write_job, write_record
from harness.scoring.outside import offered_in
from harness.study.load import bundled_studies, find_study
from harness.text import counted
from harness.train.spec import Training


@dataclass(frozen=True)
class Splits:
    csv: str  # id,label,group,seed,fold,part
    board: str
    notes: list[str]


def splits(study: str | Path | None = None, options: RunOptions | None = None) -> Splits:
    """The splits that `run` would use. The board is noted in `options.out`, so that `score` can add a row to it."""
    options = options or RunOptions()
    found = find_study(study) if study else next(one for one in bundled_studies().values() if one.study.paper is None)
    protocol = options.protocol or ("leak-free" if "leak-free" in found.study.protocols else "paper")
    plan = make_plan([found], replace(options, protocol=protocol, dry_run=True))
    chosen = _one_a_split(plan, variants=bool(options.variants))
    first, results = chosen[0].run, results_folder(options.out)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["id", "label", "group", "seed", "fold", "part"])
    for training in chosen:
        run, test = training.run, training.jobs[0].test
        parts = {"train": training.train, "val": training.validation, "test": test, "dropped": plan.dropped(training)}
        for name, part in parts.items():
            lines = sorted(zip(part.ids.tolist(), part.labels.tolist(), part.groups.tolist(), strict=True))
            writer.writerows((id_, run.classes[label], group, run.seed, run.fold, name) for id_, label, group in lines)
        unanswered = JobPredictions(test.ids.tolist(), test.labels, np.zeros_like(test.labels), None, test.groups)
        write_job(offered_in(results), _blank(run), unanswered)
    for path, record in gather_context(plan, (), results).items():
        write_record(path, record)
    board = board_name(BoardKey.of(first))
    notes = [
        *plan.tasks[first.study, first.task].notes,
        f"{board}: {first.split.rule.kind} split, {counted(first.seeds, 'seed')} of {counted(first.folds, 'fold')}.",
    ]
    if any(one.run.split.dropped for one in chosen):
        notes.append("Do not train on images marked `dropped`: they are relatives of test images.")
    notes.append(f"To be ranked, add a score to each test row and run `harness score FILE --add-to {options.out}`.")
    return Splits(text.getvalue(), board, notes)


def _one_a_split(plan: Plan, *, variants: bool) -> Sequence[Training]:
    """Of the first task: for each seed and fold, a training of its main rows or of the variant that was asked for."""
    rows = [one for one in plan.trainings.values() if one.run.kind == "network"]
    rows = [one for one in rows if one.run.task == rows[0].run.task]
    rows = [one for one in rows if bool(one.run.variant) == variants] or rows
    if variants and len({one.run.split_key for one in rows}) > 1:
        raise InputError(
            "These variants split in several ways, and the file holds one. Name one variant, and no sweep."
        )
    if (first := rows[0].run).external:
        raise InputError("This split trains on every image, so there are no parts to list. Choose another --split.")
    return [one for one in rows if (one.run.model, one.run.variant) == (first.model, first.variant)]


def _blank(run: Run) -> Run:
    """The record without all that is about its model."""
    run = msgspec.structs.replace(run, variant=None, sweep=None, recipe=None, model_args={}, imagenet=None, command="")
    key = f"{run.split_key}-{run.weights}"
    return msgspec.structs.replace(run, kind="outside", model="splits", key=key, setting="")
