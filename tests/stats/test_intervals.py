import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.coverage_population import Cohort, Model, simulate
from harness.scoring.verdicts import Printed, judge
from harness.stats.bootstrap import bootstrap
from harness.stats.curves import calibration, roc_curve
from harness.stats.gate import Change, gate
from harness.stats.intervals import estimate
from harness.stats.paired import difference
from harness.stats.ranking import standings
from harness.stats.tally import tally


def width(found):
    return found.high - found.low


def test_a_perfect_sample_is_not_certain(missing):
    found = estimate(missing(20, 0))
    assert (found["sensitivity"].value, found["sensitivity"].high) == (1, 1)
    assert found["sensitivity"].low == pytest.approx(0.0375 ** (1 / 20), abs=0.005)
    assert all(one.low < 0.95 for one in found.values())


@pytest.mark.parametrize("column", ["groups", "seeds", "folds"])
def test_repeating_the_same_predictions_adds_no_certainty(missing, column):
    once = missing(50, 5)
    repeated = once.select(np.tile(np.arange(100), 4))
    if column != "groups":
        repeated = replace(repeated, **{column: np.repeat(np.arange(4), 100)})
    for name, found in estimate(repeated).items():
        assert width(found) == pytest.approx(width(estimate(once)[name]), rel=0.1)


def test_seeds_that_disagree_widen_the_interval(missing):
    steady, unsteady = (estimate(missing(500, *misses))["sensitivity"] for misses in ((50, 50, 50), (10, 50, 90)))
    assert steady.value == pytest.approx(unsteady.value)
    assert width(unsteady) > 4 * width(steady)


@pytest.mark.parametrize("cohort", [Cohort(30, 40, "uneven", 3, "kfold"), Cohort(2500, 2500)])
def test_line_order_and_group_numbers_change_nothing(cohort):
    rng = np.random.default_rng(0)

    def everything(first, second):
        return (
            estimate(first),
            difference(first, second),
            gate([Change(first, second)]),
            standings([first, second], "auc").difference(0, 1),
            judge(first, Printed(metric="accuracy", value=0.9, decimals=2)),
            calibration(first),
            roc_curve(first),
        )

    models = simulate(rng, cohort, [Model(0.9, 0.9, 0.3, 0.1), Model(0.8, 0.9, 0.3, 0.1)])
    numbers = 7 * rng.permutation(cohort.positives + cohort.negatives)
    shuffled = [replace(one, groups=numbers[one.groups]).select(rng.permutation(len(one.labels))) for one in models]
    assert everything(*shuffled) == everything(*models)


@pytest.mark.parametrize("skill", [0.3, 0.7, 0.9])
def test_auc_interval_matches_reweighting_every_pair(skill):
    rng = np.random.default_rng(0)
    [outcomes] = simulate(rng, Cohort(300, 300, "several"), [Model(skill, skill)])
    weights = rng.exponential(size=(500, 600))[:, outcomes.groups]
    exact = [roc_auc_score(outcomes.labels, outcomes.scores[:, 1], sample_weight=one) for one in weights]
    [resampled] = bootstrap([tally(outcomes)], 2000)
    assert resampled.runs("auc")[0].std() == pytest.approx(np.std(exact), rel=0.1)


def test_a_million_predictions_fit_in_memory_and_keep_rare_errors_exact():
    [outcomes] = simulate(np.random.default_rng(0), Cohort(500_000, 500_000), [Model(0.9, 1 - 1e-12)])
    tracemalloc.start()
    found = estimate(outcomes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**29
    assert width(found["sensitivity"]) == pytest.approx(3.92 * (0.09 / 500_000) ** 0.5, rel=0.08)
    assert width(found["specificity"]) == pytest.approx(3 / 500_000, rel=0.1)
