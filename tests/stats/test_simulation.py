"""A few cells of the benchmarks' grids, seeded. Each limit allows for the error of simulation."""

from dataclasses import replace

import pytest

from benchmarks.coverage_decisions import alarm_rates, averaging, rank_rates
from benchmarks.coverage_intervals import difference_coverage, interval_coverage, width_over_wilson
from benchmarks.coverage_population import Cohort, Model
from benchmarks.coverage_verdicts import share, verdict_trials


def at_most_5_percent(repeats):
    return 0.05 + 3 * (0.05 * 0.95 / repeats) ** 0.5


@pytest.mark.parametrize(
    ("cohort", "model"),
    [
        (Cohort(20, 20), Model(0.99, 0.99)),
        (Cohort(20, 200, "several"), Model(0.7, 0.7)),
        (Cohort(50, 50, "uneven"), Model(0.9, 0.9)),
        (Cohort(200, 200, "uneven"), Model(0.995, 0.995)),
    ],
)
def test_intervals_cover(cohort, model):
    coverage, _ = interval_coverage(cohort, model, 400)
    assert coverage.min() >= 1 - at_most_5_percent(400)


def test_intervals_keep_their_floor_under_strong_training_noise():
    """The hardest cell: five seeds rarely show how bad a bad seed can be. Here the promise is 0.92, not 0.95."""
    coverage, _ = interval_coverage(Cohort(100, 100, "one", 5, "holdout"), Model(0.85, 0.85, 0.3, 0.3), 400)
    assert coverage.min() >= 0.92 - 2 * (0.92 * 0.08 / 400) ** 0.5


def test_test_sampling_is_not_counted_twice_across_seeds():
    _, width = interval_coverage(Cohort(100, 100, "one", 5, "holdout"), Model(0.85, 0.85, 0.3), 200)
    assert 1 < width < 1.6


@pytest.mark.parametrize(("positives", "sensitivity"), [(20, 0.7), (20, 0.99), (200, 0.9)])
def test_width_is_near_wilsons(positives, sensitivity):
    assert 0.8 < width_over_wilson(positives, sensitivity) <= 1.15


def test_differences_cover_when_few_images_differ():
    coverage, _ = difference_coverage(Cohort(50, 50), Model(0.99, 0.99), Model(0.97, 0.97), 200)
    assert coverage.min() >= 1 - at_most_5_percent(200)


@pytest.mark.parametrize(("seeds", "own", "noise"), [(1, 0.05, 0.0), (3, 0.3, 0.3)])
def test_the_gate_passes_noise(seeds, own, noise):
    model = averaging(0.9, own, noise)
    assert alarm_rates(Cohort(200, 200, seeds=seeds), model, model, 150).max() <= at_most_5_percent(150)


def test_the_gate_catches_a_real_drop():
    base = Model(0.95, 0.95, 0.3, 0.1)
    assert alarm_rates(Cohort(200, 200, seeds=3), base, replace(base, sensitivity=0.85), 100)[0] >= 0.72


@pytest.mark.parametrize("design", ["one run", "mean of 5 folds"])
def test_false_verdicts_are_rare(design):
    [found] = verdict_trials(design, 5, "one", Model(0.9, 0.9, 0.3, 0.2), "accuracy", 200)
    assert 1 - share(found, "consistent") <= at_most_5_percent(200)


@pytest.mark.parametrize(("seeds", "noise"), [(1, 0.0), (3, 0.2)])
def test_equal_models_are_rarely_told_apart(seeds, noise):
    wrong, _ = rank_rates(Cohort(100, 100, seeds=seeds), [averaging(0.9, 0.3, noise)] * 6, 150)
    assert wrong <= at_most_5_percent(150)


def test_ranks_find_most_gaps_of_a_tenth():
    board = [averaging(0.9 - 0.1 * (row % 2), 0.3, 0.1) for row in range(10)]
    assert rank_rates(Cohort(150, 150, seeds=3), board, 40)[1] >= 0.52


def test_two_noisy_rows_do_not_pass_for_steady():
    board = [averaging(0.9, 0.3, noise) for noise in [0.05] * 8 + [0.4] * 2]
    assert rank_rates(Cohort(150, 150, seeds=3), board, 150)[0] <= 0.1
