"""Two models on the same test images: their difference, and McNemar's test.

Lines need not be in the same order, but groups must have the same numbers in both.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from harness.metrics import BOARD_METRICS, METRICS
from harness.stats.bootstrap import bootstrap, central_interval, training_shifts
from harness.stats.contrasts import Contrast, contrast, critical_value, null_draws, p_value
from harness.stats.intervals import DRAWS
from harness.stats.outcomes import Floats, Outcomes
from harness.stats.tally import TN, TP, paired_tallies


class Difference(Struct, frozen=True):
    """First minus second, with a 95% interval that leaves out 0 just when the two-sided p-value is at most 0.05.

    All None where a metric is undefined.
    """

    value: float | None
    low: float | None
    high: float | None
    p_value: float | None

    def __neg__(self) -> "Difference":
        value, low, high = (None if one is None else 0 - one for one in (self.value, self.high, self.low))
        return Difference(value, low, high, self.p_value)


class McNemar(Struct, frozen=True):
    first_better: int  # groups in which the first model has more predictions right
    second_better: int
    p_value: float  # exact and two-sided; it does not allow for training noise
    by_group: bool  # False if every group is one prediction, which gives the textbook test


def difference(
    first: Outcomes, second: Outcomes, *, metrics: Sequence[str] = BOARD_METRICS, draws: int = DRAWS
) -> dict[str, Difference]:
    """First minus second for each metric. The p-values are not corrected for the number of metrics."""
    ours, theirs = bootstrap(paired_tallies([first, second]), draws)
    differences = {}
    for metric in metrics:
        if ours.tally.value(metric) is None or theirs.tally.value(metric) is None:
            differences[metric] = Difference(None, None, None, None)
            continue
        found = contrast(ours.tally, theirs.tally, metric)
        values = ours.tally.seed_values(metric) - theirs.tally.seed_values(metric)
        drawn = difference_draws(values, ours.seeds(metric), theirs.seeds(metric))
        differences[metric] = tested_difference(found, np.abs(null_draws([found], draws)[0]), drawn, metric)
    return differences


def mcnemar(first: Outcomes, second: Outcomes) -> McNemar:
    """McNemar's exact test of accuracy. A group counts once, for the model that gets more of it right."""
    from scipy.special import bdtr

    ours, theirs = paired_tallies([first, second])
    cells = [TP] if first.positive is None else [TP, TN]
    lead = (ours.table[cells] - theirs.table[cells]).sum((0, 1, 2))
    better, worse = int((lead > 0).sum()), int((lead < 0).sum())
    chance = min(2 * float(bdtr(min(better, worse), better + worse, 0.5)), 1.0)
    return McNemar(better, worse, chance, by_group=len(lead) < len(first.labels))


def difference_draws(values: Floats, first: Floats, second: Floats) -> Floats:
    """(2, draws) from each seed's difference and the models' (2, seeds, draws) bootstraps.

    An imaginary group that both models got right would cancel, and one flipped image would look certain. So it is
    right for one model and wrong for the other, both ways round.
    """
    drawn = first - second[::-1]
    return np.asarray(drawn.mean(1) + training_shifts(values, drawn))


def tested_difference(found: Contrast, null: Floats, drawn: Floats, metric: str) -> Difference:
    """The p-value against the sizes of the `null` draws, and the interval that agrees with it."""
    critical, span = critical_value(null), 1 - METRICS[metric].lowest
    low, high = central_interval(found.value, drawn, -span, span)
    low, high = lower_bound(found.statistic - critical, low), 0 - lower_bound(-found.statistic - critical, -high)
    return Difference(found.value, max(low, -span), min(high, span), p_value(null, abs(found.statistic)))


def lower_bound(tested: float, resampled: float) -> float:
    """The test's own bound where it shows a difference. Elsewhere the bootstrap's may widen it.

    Sign flips alone would give no width to models that differ on no image.
    """
    return tested if tested > 0 else min(tested, resampled)
