"""The Bayesian bootstrap over groups, with one imaginary group.

A perfect sample resamples to nothing but perfect samples. The imaginary group stands for the patient not yet seen:
each draw is evaluated once with it right and once with it wrong, in the class where that moves the metric most.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from harness.metrics import METRICS
from harness.stats.outcomes import MIN_SEEDS, Floats
from harness.stats.resampling import even_weights, student_parts, weighted_sums
from harness.stats.tally import FN, FP, TN, TP, Tally, from_counts, misranked_share, ratios, reweighted_auc

TINY = 1e-30
BIAS_DRAWS = 256  # a mean needs far fewer draws than a tail does


@dataclass(frozen=True, eq=False)
class Bootstrap:
    tally: Tally
    sums: Floats  # (cells, classes, runs, draws)
    run_alone: bool = False  # size the imaginary group for one run's test set, not for all runs together

    def runs(self, metric: str) -> Floats:
        """(2, runs, draws): the metric with the imaginary group right, and wrong."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._auc() if metric == "auc" else self._counted(metric)

    def seeds(self, metric: str) -> Floats:
        """(2, seeds, draws)"""
        return self.tally.seed_means @ self.runs(metric)

    def mean(self, metric: str, *, noise_scale: float = 1, seeds: int = 0) -> Floats:
        """(2, draws): the mean over seeds, with its training noise times `noise_scale`, as if from so many `seeds`."""
        drawn, lowest = self.seeds(metric), METRICS[metric].lowest
        shifts = noise_scale * training_shifts(self.tally.seed_values(metric), drawn, seeds)
        if not shifts.any():
            return np.asarray(drawn.mean(1))
        # Near 1 a bad seed falls further than a good one can rise. On the arcsine scale the noise is about even.
        angles = np.arcsin(np.sqrt(np.clip((drawn.mean(1) - lowest) / (1 - lowest), 0, 1)))
        angles += shifts / (1 - lowest) / max(np.sin(2 * angles.mean()), 1e-9)
        return np.asarray(lowest + (1 - lowest) * np.sin(angles.clip(0, np.pi / 2)) ** 2)

    def _counted(self, metric: str) -> Floats:
        totals = self.tally.totals[:4]
        moved = from_counts(metric, totals[:, :, None, None] + self._places).sum(-1)
        parts, wholes = ratios(metric, self._counts(int(moved[0].argmax()), int(moved[1].argmin())))
        if len(parts) == 1:
            return np.asarray(parts[0] / wholes[0], float)
        part, whole = (one[:, None, :, None].astype(np.float32) for one in ratios(metric, totals))
        return _macro_average(parts / whole, wholes / whole, part / whole) - _macro_bias(metric, totals, self.sums)

    def _counts(self, right: int, wrong: int) -> Floats:
        """(4, classes, 2, runs, draws), with the imaginary group right in one place and wrong in another."""
        group = self._places[:, :, [0, 1], [right, wrong], :, None].astype(np.float32)
        counts = np.multiply(group, even_weights(self.sums.shape[-1])[0], order="C")
        counts += self.sums[:4, :, None]
        return np.asarray(counts)

    def _auc(self) -> Floats:
        """The imaginary group joins the side with the fewest groups, and wins all of its pairs or loses them all."""
        totals, shares = self.tally.totals, self.tally.group_shares(run_alone=self.run_alone)[..., None]
        positives, negatives = (
            (self.sums[right] + self.sums[wrong]) / (totals[right] + totals[wrong])[..., None]
            for right, wrong in ((TP, FN), (TN, FP))
        )
        weights = np.where(shares[0] >= shares[1], positives, negatives)
        misranked = misranked_share(totals)[..., None]
        real = reweighted_auc(self.sums, misranked)
        real = real[0] if len(real) == 1 else _macro_average(weights * real, weights, 1 - misranked)
        imaginary = shares.max((0, 1)) * even_weights(self.sums.shape[-1])[0]
        share = imaginary / (imaginary + weights.sum(0))
        return np.stack([real + share * (credit - real) for credit in (1, 0)])

    @cached_property
    def _places(self) -> Floats:
        """(4, classes, 2, places, runs): what the imaginary group adds to the counts, when right and when wrong.

        It may stand among the positives or among the negatives of any class, also where the sample has none.
        """
        totals, classes = self.tally.totals, self.tally.totals.shape[1]
        sizes = self.tally.group_shares(run_alone=self.run_alone) * (totals[[TP, TN]] + totals[[FN, FP]])
        sizes = np.where(sizes > 0, sizes, sizes.max(0))
        # Each place as shares of the group: by true class, and by the class that it is mistaken for.
        own = np.eye(classes)
        others = (1 - own) / max(classes - 1, 1)
        true, mistaken = np.hstack([own, others]), np.hstack([others, own])
        none = np.zeros_like(true)
        cells = np.array([[true, none], [none, true], [none, mistaken], [1 - true, 1 - true - mistaken]])
        return np.asarray(cells.swapaxes(1, 2)[..., None] * sizes.reshape(2 * classes, -1))


def bootstrap(tallies: Sequence[Tally], draws: int) -> list[Bootstrap]:
    """A group keeps one weight in every model, seed and fold. The models may share all of their groups, or any."""
    names = reduce(np.union1d, (one.names for one in tallies))
    tables = [one.table.reshape(-1, len(one.names)) for one in tallies]
    ends = np.cumsum([len(one) for one in tables])
    for place, one in enumerate(tallies):
        if len(one.names) < len(names):
            own, tables[place] = tables[place], np.zeros((one.totals.size, len(names)), np.float32)
            tables[place][:, np.searchsorted(names, one.names)] = own
    parts = np.split(weighted_sums(tables[0] if len(tables) == 1 else np.concatenate(tables), draws), ends[:-1])
    return [Bootstrap(one, part.reshape(*one.totals.shape, draws)) for one, part in zip(tallies, parts, strict=True)]


def training_shifts(values: Floats, drawn: Floats, as_if: int = 0) -> Floats:
    """(draws,): how far training noise may have moved the mean of the seeds' values, given their bootstrap."""
    _, seeds, draws = drawn.shape
    if seeds < MIN_SEEDS:
        return np.zeros(draws)
    # Test sampling alone makes seeds differ, and the bootstrap already carries that. Only the excess is added.
    middle = drawn.mean(0)
    from_sampling = (middle - middle.mean(0)).var(1).sum() / (seeds - 1)
    seeds = as_if or seeds
    normal, inflation = student_parts(seeds - 1, draws)
    return np.asarray(normal * np.sqrt(np.maximum(values.var(ddof=1) * inflation - from_sampling, 0) / seeds))


def central_interval(value: float, drawn: Floats, lowest: float, highest: float) -> tuple[float, float]:
    """The middle 95% of (2, draws) higher and lower draws, kept within the possible range and holding the value.

    At each end the draws that lean its way count double. Counted alike they give the mid-p interval, which misses a
    share on one side up to 5% of the time; this way the limit is 3.75%.
    """
    higher, lower = np.sort(drawn)
    tail = int(0.025 * 3 * len(higher))
    low = np.sort(np.concatenate([one[: tail + 1] for one in (lower, lower, higher)]))[tail]
    high = np.sort(np.concatenate([one[-1 - tail :] for one in (higher, higher, lower)]))[-1 - tail]
    return min(max(float(low), lowest), value), max(min(float(high), highest), value)


def _macro_average(parts: Floats, wholes: Floats, values: Floats) -> Floats:
    """The classes pooled, each with the same expected weight. Classes are the first axis, and draws the last.

    `values` are the ratios in the sample; `parts` and `wholes` are drawn, and divided by the sample's whole.

    A class of a few images hardly varies within itself, and one of a single image not at all: its luck shows only in
    how it differs from the other classes. Pooling counts those differences, less what is too large to be luck.
    """
    mean = values.mean(0)
    luck = mean * (1 - mean) * (_mean_product(wholes, wholes) - wholes.mean(-1, keepdims=True) ** 2).mean(0)
    real = 1 - np.sqrt(np.clip(luck / np.maximum(values.var(0), TINY), 0, 1))
    explained = real * np.einsum("c...,c...->...", values - mean, wholes)
    return np.asarray((parts.sum(0) - explained) / wholes.sum(0), float)


def _macro_bias(metric: str, totals: Floats, sums: Floats) -> Floats:
    """(2, runs, 1): how far the sample's average may lean down (negative) and up, from its counts and their draws.

    A ratio leans by minus its covariance with its whole. More classes shrink the noise but not this lean, which
    depends on whether the class sizes were left to chance or fixed. The predictions do not say, so both are allowed.
    """
    sums = sums[..., :BIAS_DRAWS]
    (part, whole), (parts, wholes) = ratios(metric, totals[..., None]), ratios(metric, sums)
    errors, wholes, sizes = (parts - part / whole * wholes) / whole, wholes / whole, sums[TP] + sums[FN]
    wholes, sizes = (one - one.mean(-1, keepdims=True) for one in (wholes, sizes))
    free = -_mean_product(errors, wholes)
    from_sizes = _mean_product(errors, sizes) * _mean_product(wholes, sizes)
    fixed = free + from_sizes / np.maximum(_mean_product(sizes, sizes), TINY)
    leans = np.stack([free.mean(0), fixed.mean(0)])
    return np.stack([leans.min(0, initial=0), leans.max(0, initial=0)])


def _mean_product(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...d,...d->...", first, second)[..., None] / first.shape[-1])
