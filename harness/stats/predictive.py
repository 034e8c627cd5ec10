"""What a paper would print if it had run our rebuild: a predictive interval at the paper's test size."""

import numpy as np

from harness.metrics import METRICS
from harness.stats.bootstrap import Bootstrap, bootstrap, central_interval
from harness.stats.intervals import DRAWS
from harness.stats.outcomes import Floats, Outcomes
from harness.stats.resampling import generator
from harness.stats.tally import runs_by_seed, tally


def resample_jobs(outcomes: Outcomes, metric: str, draws: int = DRAWS) -> Bootstrap:
    """Papers average their folds' figures, so each fold is a run; they are pooled only if one alone has no value."""
    jobs = tally(outcomes, by_fold=True)
    return bootstrap([tally(outcomes) if jobs.value(metric) is None else jobs], draws)[0]


def predictive_interval(
    outcomes: Outcomes, resampled: Bootstrap, metric: str, *, test_size: float, trainings: float, seeds: int
) -> tuple[float, float]:
    """The 95% range of a mean over `trainings` new models, tested on `test_size` distinct images in all.

    It holds our doubt about the true value, the new models' training noise, and the luck of their test set, which is
    taken to have our class balance and as many images to a group. More `seeds` than we have say what they would give.
    """
    lowest = METRICS[metric].lowest
    jobs = seeds * np.mean([len(seed) for seed in runs_by_seed(outcomes, by_fold=True)])
    # Our mean has the noise of one training over the number of jobs; theirs adds the same over `trainings`.
    truth = _as_shares(resampled.mean(metric, noise_scale=float(1 + jobs / trainings) ** 0.5, seeds=seeds), lowest)
    trials = max(1, round(_trials_an_image(resampled, metric) * test_size))
    printed = lowest + (1 - lowest) * generator(7).binomial(trials, truth) / trials
    return central_interval(float(resampled.tally.seed_values(metric).mean()), printed, lowest, 1.0)


def retraining_interval(resampled: Bootstrap, metric: str, *, trainings: float, seeds: int) -> tuple[float, float]:
    """The 95% range of a mean over `trainings` new models on our very test images: Student's prediction interval."""
    from scipy.special import stdtrit

    lowest, images = METRICS[metric].lowest, resampled.tally.totals[:4, 0, 0].sum()
    # Near 1 a bad seed falls further than a good one can rise. On the arcsine scale the noise is about even.
    angles = np.arcsin(np.sqrt(_as_shares(resampled.tally.seed_values(metric), lowest)))
    # A few seeds can tie by luck, so they count as differing by one image at least.
    one_image = 1 / images / max(np.sin(2 * angles.mean()), images**-0.5)
    spread = max(angles.std(ddof=1), one_image) * (1 / seeds + 1 / trainings) ** 0.5
    ends = angles.mean() + np.array([-1, 1]) * stdtrit(seeds - 1, 0.975) * spread
    low, high = lowest + (1 - lowest) * np.sin(ends.clip(0, np.pi / 2)) ** 2
    return float(low), float(high)


def _as_shares(values: Floats, lowest: float) -> Floats:
    return np.clip((values - lowest) / (1 - lowest), 0, 1)


def _trials_an_image(resampled: Bootstrap, metric: str) -> float:
    """A metric varies between test sets like a share of some number of coin tosses; this is that number, per image.

    Unlike a normal approximation, it knows that a true 0.99 often shows as 1.00 on a small test set.
    """
    alone = Bootstrap(resampled.tally, resampled.sums, run_alone=True)
    shares = _as_shares(alone.runs(metric), METRICS[metric].lowest)
    mean, variance = shares.mean((0, 2)), shares.var((0, 2))
    images = resampled.tally.totals[:4, 0].sum(0)
    return float((mean * (1 - mean) - variance).sum() / max((variance * images).sum(), 1e-30))
