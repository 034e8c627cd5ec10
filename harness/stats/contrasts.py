"""A difference between two models, taken apart by group for sign-flip permutation.

If the models are alike, swapping their predictions for one group is as likely as not, and a swap flips the sign of
that group's part of the difference.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.metrics import METRICS
from harness.stats.outcomes import MIN_SEEDS, Floats
from harness.stats.resampling import flipped_sums, generator
from harness.stats.swaps import auc_parts
from harness.stats.tally import FN, FP, NEGATIVE_LOSS, POSITIVE_LOSS, TN, TP, Tally, from_counts, misranked_share

# Draws are summed in single precision, and a draw that equals the observed statistic must count as reaching it.
TIE = 1 - 1e-4
ALPHA = 0.05
MAX_FREEDOM = 30  # more would cost draws and change little


@dataclass(frozen=True, eq=False)
class Contrast:
    """First model minus second."""

    value: float
    statistic: float  # the value, or the sum of its parts where that is nearer 0; they differ for curved metrics only
    parts: Floats  # (groups,)
    seeds: int
    spread: float = 0.0  # variance of the difference between seeds; 0 with too few
    expected_spread: float = 0.0  # as much of it as test sampling explains
    freedom: float = np.inf  # degrees of freedom of the spread
    share: float = 0.0  # of the spread, that the mean over seeds keeps

    @property
    def sampling_variance(self) -> float:
        return _ordered_sum(np.square(self.parts))


def contrast(first: Tally, second: Tally, metric: str) -> Contrast:
    """The metric must be defined for both."""
    by_seed = _parts(first, second, metric, -1)
    ours, theirs = first.seed_values(metric), second.seed_values(metric)
    parts, value, seeds = by_seed.mean(0), float((ours - theirs).mean()), len(ours)
    statistic = sorted([0.0, value, _ordered_sum(parts)])[1]
    if seeds < MIN_SEEDS:
        return Contrast(value, statistic, parts, seeds)
    # Between independent trainings the sum of two models varies as much as their difference, which doubles what a
    # few seeds can tell. It counts less the more the models move together, as they do when seeds change the split.
    expected, of_sum = (_ordered_sum(one.var(0, ddof=1)) for one in (by_seed, _parts(first, second, metric, 1)))
    weight = expected / of_sum if of_sum > expected else 1.0
    borrowed = max(float((ours + theirs).var(ddof=1)) - of_sum + expected, 0)
    spread = (float((ours - theirs).var(ddof=1)) + weight * borrowed) / (1 + weight)
    return Contrast(value, statistic, parts, seeds, spread, expected, (seeds - 1) * (1 + weight), 1 / seeds)


def with_lent_noise(found: Contrast, lender: Tally, metric: str) -> Contrast:
    """The second model has one training, which is taken to be as unsteady as the lender's many.

    Near 1 a bad seed falls further than a good one can rise, so the noise is taken midway between the two.
    """
    values = lender.seed_values(metric)
    growth = max(float(room(values.mean() - np.array(found.value / 2), metric) / room(values.mean(), metric)), 1)
    return replace(
        found,
        spread=growth * float(values.var(ddof=1)),
        expected_spread=growth * _ordered_sum(_parts(lender, lender, metric, 1).var(0, ddof=1)) / 4,
        freedom=len(values) - 1,
        share=1 + 1 / found.seeds,
    )


def room(value: Floats, metric: str) -> Floats:
    """p(1 − p), to which the differences between trainings are about proportional. It stays above 0 at the ends."""
    share = (value - METRICS[metric].lowest) / (1 - METRICS[metric].lowest)
    return np.asarray(share * (1 - share) + 0.01)


def seed_spreads(contrasts: Sequence[Contrast]) -> Floats:
    """(3, contrasts): spread, expected spread and freedom."""
    return np.array([(one.spread, one.expected_spread, one.freedom) for one in contrasts]).T


def null_draws(contrasts: Sequence[Contrast], draws: int, stream: int = 0) -> Floats:
    """(contrasts, draws): the differences that test sampling and training noise give between two like models.

    The contrasts are metrics of one pair. Those that move together from group to group do so from seed to seed too.
    """
    flipped = flipped_sums(np.stack([one.parts for one in contrasts]), draws).astype(float)
    rng = generator(5, stream)
    if share := contrasts[0].share:
        spread, expected, freedom = seed_spreads(contrasts)[..., None]
        # Student's t is a normal draw over the root mean square of `freedom` more; the last may count in part.
        terms = int(np.ceil(min(freedom.max(), MAX_FREEDOM)))
        weights = np.clip(freedom - np.arange(terms), 0, 1).astype(np.float32)
        normal = _correlation_root(flipped) @ rng.standard_normal((1 + terms, len(contrasts), draws), np.float32)
        inflation = weights.sum(1, keepdims=True) / np.einsum("ct,tcd,tcd->cd", weights, normal[1:], normal[1:])
        flipped += normal[0] * np.sqrt(np.maximum(spread * inflation - expected, 0) * share)
    # Every call uses the same signs; shuffled, the draws of separate streams are independent.
    return flipped[:, rng.permutation(draws)]


def critical_value(null: Floats, reaching: int | None = None) -> float:
    """What a statistic must pass for fewer than so many draws to reach it; by default, for a p-value of ALPHA."""
    reaching = reaching or max(int(ALPHA * (len(null) + 1) + 1e-9), 1)
    return max(float(np.partition(null, -reaching)[-reaching]), 0) / TIE + 2e-12


def p_value(null: Floats, statistic: float) -> float:
    """The chance of a draw at least as large. The observed value counts as one draw, so it is never 0."""
    return (int(np.count_nonzero(null >= least_tie(statistic))) + 1) / (len(null) + 1)


def least_tie(statistic: Floats | float) -> Floats:
    """The smallest draw that counts as reaching the statistic."""
    return np.asarray(np.minimum(statistic * TIE, statistic / TIE) - 1e-12)


def slopes(metric: str, totals: Floats) -> Floats:
    """(4, classes, runs): how a metric other than AUC changes with each count."""
    step, classes = 1e-3, totals.shape[1]
    nudges = step * np.eye(4 * classes).reshape(4, classes, -1, 1)
    counts = totals[:4, :, None]
    change = from_counts(metric, counts + nudges) - from_counts(metric, counts - nudges)
    return change.reshape(4, classes, -1) / (2 * step)


def _correlation_root(rows: Floats) -> Floats:
    """The matrix that gives independent normal draws the correlations of these rows, whose means are 0."""
    scaled = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    correlation = scaled @ scaled.T
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    return np.asarray(vectors * np.sqrt(values.clip(0)) @ vectors.T, np.float32)


def _parts(first: Tally, second: Tally, metric: str, sign: int) -> Floats:
    """(seeds, groups): each group's part in the models' difference (-1), or its influence on their sum (1)."""
    if metric == "auc":
        by_run = _auc_influence(first) + _auc_influence(second) if sign > 0 else auc_parts(first, second)
    else:
        # Slopes are taken midway between the models, a point that no swap moves.
        midway = slopes(metric, (first.totals + second.totals) / 2)
        by_run = np.einsum("ecr,ecrg->rg", midway, first.table[:4] + sign * second.table[:4])
    return np.asarray(np.einsum("sr,rg->sg", first.seed_means, by_run))


def _auc_influence(model: Tally) -> Floats:
    """(runs, groups): DeLong's components, which add up to 0."""
    typical = misranked_share(model.totals)[..., None]
    parts = np.zeros(model.table.shape[2:])
    for right, wrong, loss in ((TP, FN, POSITIVE_LOSS), (TN, FP, NEGATIVE_LOSS)):
        size = (model.totals[right] + model.totals[wrong])[..., None]
        parts += ((typical * (model.table[right] + model.table[wrong]) - model.table[loss]) / size).mean(0)
    return parts


def _ordered_sum(values: Floats) -> float:
    """A sum whose rounding does not depend on how groups are numbered."""
    return float(np.sort(values).sum())
