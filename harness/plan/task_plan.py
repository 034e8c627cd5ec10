"""The trainings of one task: keys worked out and records begun."""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from harness.audit.probes import PROBES, Probe
from harness.audit.scan import SHAPE
from harness.data.pixels import Shape
from harness.files import digest
from harness.plan.command import repeating_command
from harness.plan.frozen import frozen_rows
from harness.plan.options import RunOptions
from harness.plan.partition import Partition, Tested, partitions, settled, split_key
from harness.plan.rows import PlannedRow, check_recipe, settle_rows, source_hash
from harness.plan.task_data import TaskData
from harness.results.records import Run
from harness.results.revisions import Revision
from harness.study.load import StudyFolder
from harness.study.schema import Protocol, Split
from harness.study.variants import Entry
from harness.train.frozen import LINEAR, Frozen, Head
from harness.train.network import Network
from harness.train.spec import Job, Training, View


class TaskPlanner:
    """Settles models and recipes when it is made, so that a typo is refused before any image is read."""

    def __init__(self, found: StudyFolder, task_name: str, entries: Sequence[Entry], options: RunOptions) -> None:
        self.found, self.task_name, self.options = found, task_name, options
        self.task = found.study.tasks[task_name]
        self.seeds = options.seeds or getattr(found.study.seeds, options.profile)
        self.notes: list[str] = []
        make_rows = frozen_rows if options.frozen else settle_rows
        self.rows = make_rows(found, self.task, entries, options, self.notes)

    @property
    def shapes(self) -> set[Shape]:
        return {row.view.shape for row in self.rows}

    def trainings(self, data: TaskData) -> Iterator[Training]:
        for protocol in [self.options.protocol] if self.options.protocol else self.found.study.protocols:
            drawn: dict[str, list[Partition]] = {}
            for row in self.rows:
                declared = row.entry.split(self.task)
                rule = settled(replace(declared, kind=self.options.split or declared.kind), data)
                overrides = row.overrides | self._split_override(declared, rule, data)
                if data.other_positive and data.positive:
                    overrides["positive"] = data.positive
                twins = row.view.enhance if row.view.twins else None
                key = split_key(data, rule, protocol, twins.source if twins else None)
                is_new = key not in drawn
                if is_new:
                    drawn[key] = list(partitions(data, rule, protocol, self.seeds, twins=bool(twins)))
                check_recipe(row, data, drawn[key][0])
                for part in drawn[key]:
                    records = self.records(data, part, protocol, key)
                    named = self.named(row, records, overrides)
                    if self.options.frozen:
                        yield self.frozen_training(row, LINEAR, part, named)
                    else:
                        yield self._network_training(row, part, named)
                    if is_new:
                        view = View(*SHAPE, twins, bool(twins), row.view.revision if twins else None)
                        yield from self.probe_trainings(view, part, records)

    def records(self, data: TaskData, part: Partition, protocol: Protocol, key: str) -> list[Run]:
        return [self._record(data, part, tested, protocol, key) for tested in part.tests]

    def frozen_training(self, row: PlannedRow, head: Head, part: Partition, named: list[Run]) -> Training:
        fit = digest(row.revision.key, head.name)
        named = [replace(record, setting=fit) for record in named]
        return self._training(fit, Frozen(row.network, head), row.view, part, named, row.revision)

    def probe_trainings(self, view: View, part: Partition, records: list[Run]) -> Iterator[Training]:
        for probe in PROBES.values():
            if probe.on_boards:
                fit = digest(probe.name, source_hash("audit/probes.py"), view.size, view.revision and view.revision.key)
                named = [replace(record, model=f"{probe.name}-probe", setting=fit) for record in records]
                yield self._training(fit, probe, view, part, named, None)

    def _split_override(self, declared: Split, used: Split, data: TaskData) -> dict[str, int | str]:
        if self.options.split in (None, declared.kind):
            return {}
        return {} if declared.kind == "auto" and settled(declared, data) == used else {"split": used.kind}

    def _record(self, data: TaskData, part: Partition, tested: Tested, protocol: Protocol, key: str) -> Run:
        """What a network's and a probe's record have in common."""
        rule, external = tested.summary.rule, tested.external
        return Run(
            study=self.found.study.name,
            task=self.task_name,
            data=data.dataset.name,
            test=tested.dataset.name,
            protocol=protocol,
            profile=self.options.profile,
            model="",
            weights="none",
            seed=part.seed,
            fold=part.fold,
            n_train=len(part.train),
            kind="probe",
            key=digest(tested.examples.content, tested.examples.naming, data.classes, data.positive),
            setting="",
            split_key=key,
            data_fingerprint=data.dataset.fingerprint,
            test_fingerprint=tested.dataset.fingerprint,
            external=external,
            seeds=self.seeds,
            folds=rule.trainings,
            classes=data.classes,
            positive=data.positive,
            synthetic=data.dataset.synthetic or tested.dataset.synthetic,
            paper_data=data.paper_data and (not external or tested.dataset.known in self.task.external),
            split=tested.summary,
        )

    def named(self, row: PlannedRow, records: list[Run], overrides: dict[str, int | str]) -> list[Run]:
        model, recipe = row.network.model, row.network.recipe
        imagenet = model.imagenet if recipe.weights != "none" else None
        named = [
            replace(
                record,
                kind="network",
                model=row.name,
                variant=row.entry.label,
                sweep=row.entry.sweep,
                weights=recipe.weights,
                overrides=overrides,
                recipe=recipe,
                model_args=model.args,
                imagenet=imagenet,
                setting=digest(row.revision.key, recipe),
            )
            for record in records
        ]
        return [replace(r, command=repeating_command(self.found, self.options, r, row.entry.variant)) for r in named]

    def _network_training(self, row: PlannedRow, part: Partition, named: list[Run]) -> Training:
        training = self._training(row.revision.key, row.network, row.view, part, named, row.revision)
        pictures = self.options.images and part.seed == part.fold == 0
        return dataclasses.replace(training, keep=self.options.keep_models, pictures=pictures)

    def _training(
        self,
        fit: str,
        method: Network | Frozen | Probe,
        view: View,
        part: Partition,
        records: list[Run],
        revision: Revision | None,
    ) -> Training:
        key = digest(fit, part.train.content, part.validation.content, part.seed, part.fold)
        jobs = tuple(
            Job(replace(record, key=digest(key, record.setting, record.key, record.split_key)), tested.examples)
            for record, tested in zip(records, part.tests, strict=True)
        )
        out, force = self.options.out.absolute(), self.options.force
        return Training(key, method, view, part.train, part.validation, jobs, out, revision=revision, force=force)
