"""From studies and options to the trainings that they need. Nothing here trains or writes results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.data.dataset import DataSet
from harness.data.open import DataMissingError
from harness.errors import InputError, one_of
from harness.plan.options import RunOptions
from harness.plan.task_data import TaskData, open_task
from harness.plan.task_plan import TaskPlanner
from harness.study.load import StudyFolder
from harness.study.variants import EVERY_VARIANT, check_study, entries, model_names
from harness.train.spec import Examples, Training


@dataclass
class Plan:
    studies: list[StudyFolder] = field(default_factory=list)
    datasets: dict[str, DataSet] = field(default_factory=dict)  # by fingerprint
    trainings: dict[str, Training] = field(default_factory=dict)  # by key
    notes: list[str] = field(default_factory=list)
    tasks: dict[tuple[str, str], TaskData] = field(default_factory=dict)  # by study and task

    def add_task(self, planner: TaskPlanner, data: TaskData, trainings: Iterable[Training]) -> None:
        for training in trainings:
            first = self.trainings.get(training.key, replace(training, jobs=()))
            new = [job for job in training.jobs if all(job.run != other.run for other in first.jobs)]
            self.trainings[training.key] = replace(first, jobs=(*first.jobs, *new))
        self.notes += [*data.notes, *planner.notes]
        self.tasks[planner.found.study.name, planner.task_name] = data
        self.datasets |= {each.fingerprint: each for each in (data.dataset, *(e.dataset for e in data.externals))}
        if planner.found not in self.studies:
            self.studies.append(planner.found)

    def dropped(self, training: Training) -> Examples:
        """The task's images that are in no part of this training's split."""
        examples = self.tasks[training.run.study, training.run.task].examples
        own = [job.test for job in training.jobs if not job.run.external]
        used = np.concatenate([part.rows for part in (training.train, training.validation, *own)])
        return examples.take(~np.isin(examples.rows, used))


def make_plan(studies: Sequence[StudyFolder], options: RunOptions) -> Plan:
    _check_request(studies, options)
    plan = Plan()
    missing: dict[tuple[str, str], DataMissingError] = {}  # by study and task
    for fallback in (False, True):
        for found in studies:
            for name in _task_names(found, options, fallback=fallback):
                try:
                    _plan_task(plan, found, name, options)
                except DataMissingError as error:
                    if options.data or options.external:
                        raise
                    missing[found.study.name, name] = error
        if plan.trainings:
            break
    if not plan.trainings and missing:
        reasons = dict.fromkeys(map(str, missing.values()))
        raise InputError("\n".join([*reasons, "To try it without a download, add `--data phantom`."]))
    if not plan.trainings:
        raise InputError("Nothing to run: the --variant does not apply to this --task or these models.")
    plan.notes = list(dict.fromkeys([*_skipped(missing, plan), *plan.notes]))
    return plan


def _skipped(missing: Mapping[tuple[str, str], DataMissingError], plan: Plan) -> list[str]:
    if not missing:
        return []
    names = ", ".join(dict.fromkeys(error.name for error in missing.values()))
    partly = {study for study, _ in plan.tasks}
    tasks = ", ".join(dict.fromkeys(f"{study}/{task}" if study in partly else study for study, task in missing))
    lines = [f"Skipped for lack of data: {tasks}."]
    if all(dataset.synthetic for dataset in plan.datasets.values()):
        lines.insert(0, "This run uses the phantom: synthetic chest images that need no download.")
    return [
        *lines,
        f"  They need {names}.",
        *(f"  {error.name} is no longer at {error.moved_from}." for error in missing.values() if error.moved_from),
        "  Download one with `harness data get NAME`, or register your copy with `harness data add NAME PATH`.",
    ]


def _check_request(studies: Sequence[StudyFolder], options: RunOptions) -> None:
    for found in studies:
        try:
            check_study(found.study)
        except InputError as error:
            raise InputError(f"{found.folder / 'study.toml'}: {error}") from error
        if any(other.study.name == found.study.name and other.folder != found.folder for other in studies):
            raise InputError(f"Two studies are called {found.study.name!r}. Give one another `name`.")
    if options.task:
        one_of("task", options.task, {name for found in studies for name in found.study.tasks})
    for variant in options.variants:
        one_of("variant", variant, {EVERY_VARIANT, *(name for found in studies for name in found.study.variants)})


def _task_names(found: StudyFolder, options: RunOptions, *, fallback: bool) -> list[str]:
    tasks = found.study.tasks
    if options.task or options.data:
        named = options.task or next(iter(tasks))
        return [named] if named in tasks and not fallback else []
    return [name for name, task in tasks.items() if task.fallback == fallback]


def _plan_task(plan: Plan, found: StudyFolder, name: str, options: RunOptions) -> None:
    if not options.models and not model_names(found.study, found.study.tasks[name]):
        raise InputError(f"{found.study.name}/{name} has no model. List some under `run` in study.toml, or give -m.")
    chosen = entries(found.study, name, options.models, options.variants)
    if not chosen:
        return
    planner = TaskPlanner(found, name, chosen, options)
    data = open_task(found.study.tasks[name], found.folder, options, planner.shapes)
    plan.add_task(planner, data, planner.trainings(data))
