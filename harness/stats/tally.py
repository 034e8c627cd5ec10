"""Predictions reduced to counts for each group and run, which is all that intervals and tests need."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from harness.errors import InputError, unknown_name
from harness.metrics import METRICS
from harness.stats.outcomes import Floats, Ints, Mask, Outcomes, lines_by_value

# The first axis of every array of counts; the second is the scored class.
# A line's loss is the share of the other side that is ranked wrongly against it, with ties as halves.
TP, FN, FP, TN, POSITIVE_LOSS, NEGATIVE_LOSS = range(6)
CELLS = 6


def ratios(metric: str, counts: Floats) -> tuple[Floats, Floats]:
    """Any metric but AUC as its (ratios, ...) parts and wholes, from (cells, classes, ...) counts."""
    formula = METRICS[metric].formula
    assert formula
    return formula(*counts[:4])


def from_counts(metric: str, counts: Floats) -> Floats:
    """Any metric but AUC from (cells, classes, ...) counts."""
    with np.errstate(divide="ignore", invalid="ignore"):
        parts, wholes = ratios(metric, counts)
        return np.asarray((parts / wholes).mean(0))


def misranked_share(counts: Floats) -> Floats:
    """1 − AUC for each class, from unweighted counts."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(counts[FP] + counts[TN] > 0, counts[POSITIVE_LOSS] / (counts[TP] + counts[FN]), np.nan)


def reweighted_auc(sums: Floats, misranked: Floats) -> Floats:
    """AUC for each class after the groups were weighted, given the unweighted `misranked` share.

    Reweighting scales the share of misranked pairs by one factor for the positives and one for the negatives. That is
    right to first order, and exact when the misranked pairs form one block, as they tend to near AUC 1. It needs no
    pass over the lines, so a draw costs the same for AUC as for the other metrics.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        positives = sums[POSITIVE_LOSS] / (sums[TP] + sums[FN])
        negatives = sums[NEGATIVE_LOSS] / (sums[FP] + sums[TN])
    tiny = 1e-30
    above_chance = 1 - positives * negatives / np.maximum(misranked, tiny)
    below_chance = (1 - positives) * (1 - negatives) / np.maximum(1 - misranked, tiny)
    return np.asarray(np.where(misranked <= 0.5, above_chance, below_chance).clip(0, 1))


def midranks(levels: Ints, counted: Mask | None = None) -> Floats:
    """For each level, how many of the counted lines lie below it, with ties as halves."""
    sizes = np.bincount(levels, counted)
    return np.asarray(sizes.cumsum() - sizes / 2)


class Ranking(NamedTuple):
    """One class's scores in one run, by group, label and score: an order that paired models share."""

    groups: Ints
    positive: Mask
    scores: Floats
    ranks: Floats


@dataclass(frozen=True, eq=False)
class Tally:
    """A run is what one value of a metric is computed on. A metric is the mean over a seed's runs, then over seeds."""

    table: Floats  # (cells, classes, runs, groups)
    totals: Floats  # (cells, classes, runs), in double precision
    seed_means: Floats  # (seeds, runs): the matrix that averages each seed's runs
    names: Ints  # of the groups
    outcomes: Outcomes  # with groups numbered as in the table
    runs: list[Ints]  # each run's lines
    _values: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def rankings(self) -> list[Ranking]:
        """For each run, then each class."""
        found, outcomes = [], self.outcomes
        assert outcomes.scores is not None
        for lines, scored in product(self.runs, outcomes.scored_classes):
            groups, positive, scores = outcomes.groups[lines], outcomes.labels[lines] == scored, outcomes.scores[lines]
            levels = np.unique(scores[:, scored], return_inverse=True)[1]
            order = np.argsort((2 * groups + positive) * len(lines) + levels)
            found.append(
                Ranking(groups[order], positive[order], scores[order, scored], midranks(levels)[levels[order]])
            )
        return found

    def run_values(self, metric: str) -> Floats:
        if metric not in METRICS:
            raise unknown_name("metric", metric, METRICS)
        if metric != "auc":
            return from_counts(metric, self.totals)
        return np.asarray(1 - misranked_share(self.totals).mean(0) + (np.nan if self.outcomes.scores is None else 0))

    def seed_values(self, metric: str) -> Floats:
        if metric not in self._values:
            self._values[metric] = self.seed_means @ self.run_values(metric)
        return self._values[metric]

    def value(self, metric: str) -> float | None:
        """None if the metric is undefined in any run: leaving that run out would flatter the model."""
        value = float(self.seed_values(metric).mean())
        return None if np.isnan(value) else value

    def group_shares(self, *, run_alone: bool = False) -> Floats:
        """(2, classes, runs or 1): one effective group's share of the positives, and of the negatives.

        It is 1/n for n equal groups, and more when a few groups hold most of the images.
        """
        return self._shares(run_alone) if run_alone else self._pooled_shares

    @cached_property
    def _pooled_shares(self) -> Floats:
        return self._shares(run_alone=False)

    def _shares(self, run_alone: bool) -> Floats:
        sides = []
        for right, wrong in ((TP, FN), (TN, FP)):
            shares = self.table[right] + self.table[wrong]
            shares /= np.maximum(self.totals[right] + self.totals[wrong], 1)[..., None]
            if not run_alone:
                shares = shares.mean(1, keepdims=True)
            # Sorted, so that the rounding of the sum does not depend on how groups are numbered.
            shares.sort(axis=-1)
            sides.append(np.square(shares, out=shares).sum(-1, dtype=np.float64))
        return np.stack(sides)


def tally(outcomes: Outcomes, *, by_fold: bool = False) -> Tally:
    """Count by group and run. A seed's folds are one run, unless `by_fold` or they all predict the same images."""
    made = _TALLIES.setdefault(outcomes, {})
    if by_fold not in made:
        made[by_fold] = _tally(outcomes, by_fold)
    return made[by_fold]


_TALLIES: WeakKeyDictionary[Outcomes, dict[bool, Tally]] = WeakKeyDictionary()


def _tally(outcomes: Outcomes, by_fold: bool) -> Tally:
    names, groups = np.unique(outcomes.groups, return_inverse=True)
    runs_of_seeds = runs_by_seed(outcomes, by_fold=by_fold)
    runs = [run for seed_runs in runs_of_seeds for run in seed_runs]
    shape = (CELLS, len(outcomes.scored_classes), len(runs))
    table, totals = np.zeros((*shape, len(names)), np.float32), np.zeros(shape)
    for run, lines in enumerate(runs):
        for column, scored in enumerate(outcomes.scored_classes):
            counts, sums = _count(outcomes, lines, scored, groups[lines], len(names))
            table[:, column, run], totals[:, column, run] = counts, sums
    sizes = np.array([len(seed_runs) for seed_runs in runs_of_seeds])
    seed_means = np.repeat(np.diag(1 / sizes), sizes, axis=1)
    return Tally(table, totals, seed_means, names, replace(outcomes, groups=groups), runs)


def paired_tallies(models: Sequence[Outcomes]) -> list[Tally]:
    """Tallies of models that must have been tested on the same groups with the same labels, seed by seed."""
    tallies = [tally(model) for model in models]
    first = tallies[0]
    for other in tallies[1:]:
        if not (
            other.outcomes.scored_classes == first.outcomes.scored_classes
            and np.array_equal(other.names, first.names)
            and np.array_equal(other.seed_means, first.seed_means)
            and np.array_equal(other.table[TP] + other.table[FN], first.table[TP] + first.table[FN])
            and np.array_equal(other.table[TN] + other.table[FP], first.table[TN] + first.table[FP])
        ):
            raise InputError("A paired comparison needs the same images, labels, groups, seeds and positive class.")
    return tallies


def runs_by_seed(outcomes: Outcomes, *, by_fold: bool = False) -> list[list[Ints]]:
    """For each seed, the line numbers of its runs."""
    runs = []
    for lines in lines_by_value(outcomes.seeds, np.arange(len(outcomes.labels))):
        folds = lines_by_value(outcomes.folds, lines)
        runs.append(folds if by_fold or _repeat_one_test_set(outcomes, folds) else [lines])
    return runs


def _repeat_one_test_set(outcomes: Outcomes, folds: list[Ints]) -> bool:
    """Each fold's model predicts an external test set anew, and their scores must not be ranked together."""
    if len(folds) == 1:
        return False
    first = np.sort(outcomes.groups[folds[0]])
    return all(np.array_equal(np.sort(outcomes.groups[fold]), first) for fold in folds[1:])


def _count(outcomes: Outcomes, lines: Ints, scored: int, groups: Ints, n_groups: int) -> tuple[Floats, Floats]:
    """One class against the rest in one run: (cells, groups) counts, and their totals."""
    positive = outcomes.labels[lines] == scored
    cell = np.where(positive, TP, FP) + (outcomes.predicted[lines] != scored)
    counts = np.bincount(cell * n_groups + groups, minlength=CELLS * n_groups).reshape(CELLS, -1).astype(float)
    sides = np.ones(CELLS)
    if outcomes.scores is not None and positive.any() and not positive.all():
        _, level = np.unique(outcomes.scores[lines, scored], return_inverse=True)
        sides[[POSITIVE_LOSS, NEGATIVE_LOSS]] = (~positive).sum(), positive.sum()
        negatives_above, positives_below = sides[POSITIVE_LOSS] - midranks(level, ~positive), midranks(level, positive)
        # Whole and half pairs add up exactly in any order; they become shares only afterwards.
        counts[POSITIVE_LOSS] = np.bincount(groups, negatives_above[level] * positive, n_groups)
        counts[NEGATIVE_LOSS] = np.bincount(groups, positives_below[level] * ~positive, n_groups)
    return counts / sides[:, None], counts.sum(1) / sides
