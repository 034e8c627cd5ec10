"""Predictions with the names behind their numbers, from a file or from stored jobs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from harness.results.records import Run
from harness.results.store import JobPredictions, StoredJob
from harness.stats.outcomes import Ints, Outcomes, lines_by_value


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as numbers that index its distinct names, which are sorted so that row order changes nothing."""

    names: Sequence[str]
    codes: Ints

    @classmethod
    def of(cls, cells: Sequence[str], spelling: Callable[[str], str] | None = None) -> "Coded":
        names = sorted(set(cells), key=_natural)
        number = {name: i for i, name in enumerate(names)}
        coded = cls(names, np.fromiter(map(number.__getitem__, cells), np.int64, len(cells)))
        return coded.renamed(spelling) if spelling else coded

    def renamed(self, spelling: Callable[[str], str]) -> "Coded":
        """Names that are then spelt alike become one."""
        if (respelt := list(map(spelling, self.names))) == self.names:
            return self
        merged = Coded.of(respelt)
        return Coded(merged.names, merged.codes[self.codes])

    def __getitem__(self, line: int | np.integer) -> str:
        return self.names[int(self.codes[line])]

    def select(self, lines: Ints) -> "Coded":
        kept, codes = np.unique(self.codes[lines], return_inverse=True)
        return Coded([self.names[i] for i in kept], codes)

    def lines(self) -> dict[str, Ints]:
        order = np.argsort(self.codes, kind="stable")
        return dict(zip(self.names, np.split(order, np.bincount(self.codes).cumsum()[:-1]), strict=True))


@dataclass(frozen=True, eq=False)
class Predictions:
    """One model's predictions. Every column has one entry for each line of `outcomes`."""

    classes: tuple[str, ...]
    outcomes: Outcomes
    ids: Coded
    seeds: Coded
    folds: Coded
    grouped: bool  # False if each image is taken for a group of its own
    subgroups: dict[str, Coded] = field(default_factory=dict)
    threshold: float | None = None  # None where the predicted classes were given, or are the most probable ones

    @property
    def positive(self) -> str | None:
        return None if self.outcomes.positive is None else self.classes[self.outcomes.positive]

    def select(self, lines: Ints) -> Self:
        return replace(
            self,
            outcomes=self.outcomes.select(lines),
            ids=self.ids.select(lines),
            seeds=self.seeds.select(lines),
            folds=self.folds.select(lines),
            subgroups={name: column.select(lines) for name, column in self.subgroups.items()},
        )

    def folds_of(self, lines: Ints) -> list[Ints]:
        return lines_by_value(self.folds.codes, lines)

    def renumbered(self, classes: tuple[str, ...], numbers: Ints) -> Self:
        """`numbers` gives the place of each of our classes among `classes`."""
        old = self.outcomes
        outcomes = replace(
            old,
            labels=numbers[old.labels],
            predicted=numbers[old.predicted],
            scores=None if old.scores is None else old.scores[:, np.argsort(numbers)],
            positive=None if old.positive is None else int(numbers[old.positive]),
        )
        return replace(self, classes=classes, outcomes=outcomes)

    def with_groups(self, groups: Ints) -> Self:
        return replace(self, outcomes=replace(self.outcomes, groups=groups), grouped=True)


def stacked(runs: Sequence[Run], parts: Sequence[JobPredictions]) -> Outcomes:
    """The predictions of one row's jobs, one after the other."""
    run, sizes = runs[0], [len(part.labels) for part in parts]
    scores = [part.scores for part in parts if part.scores is not None]
    return Outcomes(
        labels=np.concatenate([part.labels for part in parts]),
        predicted=np.concatenate([part.predicted for part in parts]),
        scores=np.concatenate(scores) if len(scores) == len(parts) else None,
        groups=np.concatenate([part.groups for part in parts]),
        seeds=np.repeat([run.seed for run in runs], sizes),
        folds=np.repeat([run.fold for run in runs], sizes),
        positive=None if run.positive is None else run.classes.index(run.positive),
        n_classes=len(run.classes),
    )


def from_jobs(jobs: Sequence[StoredJob]) -> Predictions:
    runs, parts = [job.run for job in jobs], [job.predictions() for job in jobs]
    lines = [(name, str(run.seed), str(run.fold)) for run, part in zip(runs, parts, strict=True) for name in part.ids]
    ids, seeds, folds = map(Coded.of, zip(*lines, strict=True))
    return Predictions(runs[0].classes, stacked(runs, parts), ids, seeds, folds, grouped=True)


def _natural(name: str) -> str:
    """Sorts seed 2 before seed 10."""
    return name.rjust(24, "\0") if name.isdecimal() else name
