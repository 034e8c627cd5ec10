"""The jobs of an audit: a frozen study of one data set, made on the spot."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from harness.audit.scan import SHAPE
from harness.data.dataset import DataSet
from harness.data.labels import infer_positive
from harness.data.open import open_dataset
from harness.errors import InputError
from harness.files import digest, safe_name
from harness.plan.command import audit_command
from harness.plan.options import RunOptions
from harness.plan.partition import Partition, part_size, partitions, settled, split_key
from harness.plan.studies import Plan
from harness.plan.task_data import TaskData, open_task
from harness.plan.task_plan import TaskPlanner
from harness.scoring.audits import THINNED
from harness.study.load import StudyFolder, bundled_models
from harness.study.schema import Protocol, Split, Study, Task, Variant
from harness.study.variants import Entry
from harness.train.frozen import LINEAR, LOOKUP, RIM
from harness.train.spec import Training, View

STUDY = "audit"
PROTOCOLS: tuple[Protocol, ...] = ("paper", "leak-free")
_FOLDS, _REPEATS = 5, 3  # of cross-validation
_THINNINGS = 5
_LARGEST_SIZE, _USUAL_SIZE = 384, 224  # a backbone made for larger images, as DINOv2 is, gets the usual size


def plan_audit(options: RunOptions, *, needs_positive: bool) -> Plan:
    """`options` name one data set, and the backbone as their one model."""
    dataset = open_dataset(options.data[0], columns=options.columns, positive=options.positive)
    positive, notes = (None, []) if options.positive or needs_positive else _some_positive(dataset)
    name, task = safe_name(dataset.name), Task(data=dataset.name, positive=positive)
    study = Study(name=STUDY, title="Audits of data sets", protocols=PROTOCOLS, tasks={name: task})
    found, entry = StudyFolder(Path(), study), Entry(_model(options.models[0]))
    planner = TaskPlanner(found, name, [entry], options)
    if planner.rows[0].view.size > _LARGEST_SIZE:
        planner = TaskPlanner(found, name, [replace(entry, changes=Variant(recipe={"size": _USUAL_SIZE}))], options)
    data = open_task(task, Path(), options, planner.shapes)
    rule = _rule(data, options, notes)
    planner.seeds = 1 if rule.kind == "given" else _REPEATS  # on one split, these fits have nothing random
    plan = Plan(notes=notes)
    drawn = {protocol: list(partitions(data, rule, protocol, planner.seeds, twins=False)) for protocol in PROTOCOLS}
    for protocol, parts in drawn.items():
        plan.add_task(planner, data, _trainings(planner, data, protocol, parts, {}))
    [paper, *_], [leak_free, *_] = drawn.values()
    if rule.kind == "given" and len(leak_free.train) < len(paper.train):
        planner.seeds = _THINNINGS
        thinned = [_thinned(paper, leak_free, data, seed) for seed in range(_THINNINGS)]
        plan.add_task(planner, data, _trainings(planner, data, "paper", thinned, {"training": THINNED}))
    plan.notes = list(dict.fromkeys(plan.notes))
    return plan


def _model(backbone: str) -> str:
    if backbone in bundled_models() or ".py" in backbone:
        return backbone
    return "timm:" + backbone.removeprefix("timm:").removeprefix("timm/")


def _some_positive(dataset: DataSet) -> tuple[str | None, list[str]]:
    """Accuracy and AUC are the same whichever class is positive, so an audit need not stop to ask."""
    if len(dataset.classes) != 2 or infer_positive(dataset.classes):
        return None, []
    return dataset.classes[0], [f"{dataset.classes[0]!r} is taken for the positive class; --positive changes that."]


def _rule(data: TaskData, options: RunOptions, notes: list[str]) -> Split:
    """The data's own split, unless it has none or its relatives are all there is to train on."""
    if options.split != "kfold" and (own := settled(Split(kind=options.split or "auto"), data)).kind == "given":
        try:
            next(partitions(data, own, "leak-free", 1, twins=False))
        except InputError as error:
            if options.split:
                raise
            notes.append(
                f"The audit cross-validates instead of using the data's own split. {str(error).split('. ')[0]}."
            )
        else:
            return own
    labels, groups = data.examples.labels, data.examples.groups
    fewest = min(len(np.unique(groups[labels == label])) for label in range(len(data.classes)))
    return Split(kind="kfold", folds=max(2, min(_FOLDS, fewest)))


def _trainings(
    planner: TaskPlanner, data: TaskData, protocol: Protocol, parts: list[Partition], changes: dict[str, str]
) -> Iterator[Training]:
    [row], options = planner.rows, planner.options
    key = split_key(data, parts[0].tests[0].summary.rule, protocol, None)
    overrides = {**row.overrides, "backbone": row.name, **changes}
    command = audit_command(options, row.name)
    for part in parts:
        records = planner.records(data, part, protocol, digest(key, changes) if changes else key)
        for head in (LOOKUP, LINEAR) if changes else (LOOKUP, LINEAR, RIM):
            named = [
                structs.replace(one, model=head.name, command=command) for one in planner.named(row, records, overrides)
            ]
            yield planner.frozen_training(row, head, part, named)
        yield from planner.probe_trainings(View(*SHAPE), part, records)


def _thinned(paper: Partition, leak_free: Partition, data: TaskData, seed: int) -> Partition:
    """The paper's split with as many training images of each class as the leak-free one, picked at random."""
    train, [tested] = paper.train, paper.tests
    order = np.argsort([digest(seed, row) for row in train.rows.tolist()])
    counts = np.bincount(leak_free.train.labels)
    kept = train.take(np.sort(np.concatenate([order[train.labels[order] == i][:n] for i, n in enumerate(counts)])))
    size = part_size(data.dataset, kept, data.classes)
    related = np.isin(tested.examples.groups, np.concatenate([kept.groups, paper.validation.groups]))
    summary = structs.replace(tested.summary, train=size, related_share=float(related.mean()))
    return replace(paper, seed=seed, train=kept, tests=(replace(tested, summary=summary),))
