"""What every statistic takes: one model's predictions, as arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harness.errors import InputError

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

# With fewer seeds their spread says next to nothing, so it is left out and the result must say so.
MIN_SEEDS = 3


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One line a prediction, in any order, with all seeds and folds stacked.

    A group has the same number in every seed and fold, and in every model that it is compared with. Without patient
    ids each image is a group. With `positive`, that class stands against the rest; None gives the macro average.
    """

    labels: Ints  # class numbers, from 0
    predicted: Ints
    scores: Floats | None  # (lines, classes)
    groups: Ints
    seeds: Ints | None = None
    folds: Ints | None = None
    positive: int | None = 1
    n_classes: int = 2
    patients: Ints | None = None  # where a group may hold several; otherwise each group is taken for a patient

    def __post_init__(self) -> None:
        lines = len(self.labels)
        if not lines:
            raise InputError("There are no predictions to score.")
        columns = (self.labels, self.predicted, self.groups, self.seeds, self.folds)
        if any(column is not None and column.shape != (lines,) for column in columns):
            raise InputError("Labels, predictions, groups, seeds and folds must each have one entry a prediction.")
        for classes in (self.labels, self.predicted, np.array([self.positive or 0])):
            if classes.min() < 0 or classes.max() >= self.n_classes:
                raise InputError(f"Class numbers must lie between 0 and {self.n_classes - 1}.")
        if self.scores is not None:
            if self.scores.shape != (lines, self.n_classes):
                raise InputError(f"Scores must have the shape {(lines, self.n_classes)}, not {self.scores.shape}.")
            if not np.isfinite(self.scores).all():
                raise InputError("Scores must be finite numbers.")

    @property
    def n_seeds(self) -> int:
        return 1 if self.seeds is None else len(np.unique(self.seeds))

    @property
    def includes_training_noise(self) -> bool:
        """Whether intervals and tests allow for the spread between seeds."""
        return self.n_seeds >= MIN_SEEDS

    @property
    def scored_classes(self) -> list[int]:
        """The classes that are each held against the rest."""
        return list(range(self.n_classes)) if self.positive is None else [self.positive]

    @property
    def patient_numbers(self) -> Ints:
        return self.groups if self.patients is None else self.patients

    def select(self, lines: Mask | Ints) -> Self:
        """Some of the lines, such as a subgroup or one seed."""
        return replace(
            self,
            labels=self.labels[lines],
            predicted=self.predicted[lines],
            scores=None if self.scores is None else self.scores[lines],
            groups=self.groups[lines],
            seeds=None if self.seeds is None else self.seeds[lines],
            folds=None if self.folds is None else self.folds[lines],
            patients=None if self.patients is None else self.patients[lines],
        )


def lines_by_value(values: Ints | None, lines: Ints) -> list[Ints]:
    """Split line numbers by the value that each has in a column, in rising order of value."""
    if values is None:
        return [lines]
    ordered = lines[np.argsort(values[lines], kind="stable")]
    return list(np.split(ordered, np.flatnonzero(np.diff(values[ordered])) + 1))


def components(size: int, links: ArrayLike) -> Ints:
    """Numbers `size` things from 0, as they first appear; those that (links, 2) join share a number."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.reshape(np.asarray(links, np.int64), (-1, 2)).T
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (size, size)), directed=False)[1]


def decide(scores: Floats, positive: int | None, threshold: float | None) -> Ints:
    """The positive class from `threshold` on or, without one, where none is more probable; else the most probable."""
    if positive is None:
        return np.asarray(scores.argmax(1))
    rest = np.where(np.arange(scores.shape[1]) == positive, -np.inf, scores)
    return np.where(scores[:, positive] >= (rest.max(1) if threshold is None else threshold), positive, rest.argmax(1))
