"""The mean of a metric over several tasks on the same patients, such as the findings of chest X-rays."""

from collections.abc import Iterable, Sequence

import numpy as np

from harness.metrics import METRICS
from harness.stats.bootstrap import bootstrap, central_interval
from harness.stats.intervals import DRAWS, UNDEFINED, Estimate
from harness.stats.outcomes import Outcomes
from harness.stats.tally import tally


def estimate_mean(tasks: Sequence[Outcomes], metrics: Iterable[str]) -> dict[str, Estimate]:
    """A group has one weight in all tasks. A mean is undefined where any task's metric is, so none is left out."""
    resampled = bootstrap([tally(task) for task in tasks], DRAWS)
    means = {}
    for metric in metrics:
        values = [value for one in resampled if (value := one.tally.value(metric)) is not None]
        if len(values) < len(tasks):
            means[metric] = UNDEFINED
        else:
            mean, drawn = float(np.mean(values)), np.mean([one.mean(metric) for one in resampled], axis=0)
            means[metric] = Estimate(mean, *central_interval(mean, drawn, METRICS[metric].lowest, 1.0))
    return means
