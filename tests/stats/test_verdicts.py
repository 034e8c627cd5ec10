from dataclasses import replace
from types import SimpleNamespace

import pytest

from harness.scoring.verdicts import Printed, judge, obstacles, protocol_gap


def printed(value, decimals=3, **details):
    return Printed(metric="sensitivity", value=value, decimals=decimals, **details)


@pytest.mark.parametrize(
    ("figure", "verdict"),
    [
        (printed(0.97), "lower"),
        (printed(0.8), "higher"),
        (printed(0.905), "consistent"),
        (printed(0.97, test_size=40), "consistent"),
        (printed(0.94), "lower"),
        (printed(0.9, decimals=1), "consistent"),
        (printed(1, decimals=0), "consistent"),  # anything from 0.5 is printed so
    ],
)
def test_verdict_table(missing, figure, verdict):
    found = judge(missing(2000, 199, 200, 201), figure)
    assert found.verdict == verdict
    assert found.difference == pytest.approx(0.9 - figure.value)
    assert f"{found.predicted_low:.3f} to {found.predicted_high:.3f}" in found.reason


def test_a_pass_says_how_large_an_excess_would_pass_too(missing):
    ours = missing(100, 15, 15, 15)
    found = judge(ours, printed(0.85))
    assert f"up to {found.unnoticed:.3f}" in found.reason
    edge = [judge(ours, printed(0.85 + found.unnoticed + step)).verdict for step in (-0.001, 0.001)]
    assert edge == ["consistent", "lower"]


def test_a_far_figure_does_not_pass_for_want_of_seeds(missing):
    noisy = missing(200, 42, 54, 65)
    found = judge(noisy, printed(0.9))
    assert (found.verdict, found.predicted_high > 0.9) == ("inconclusive", True)
    assert "about 5 seeds would show a shortfall" in found.reason
    assert judge(missing(200, 42, 42, 54, 65, 65), printed(0.9)).verdict == "lower"
    assert "seeds would narrow it" in judge(missing(200, 30, 54, 77), printed(0.9)).reason
    assert judge(noisy, printed(0.8)).verdict == "consistent"
    # No number of seeds makes the paper's test set larger.
    assert judge(missing(200, 53, 54, 55), printed(0.9, test_size=20)).verdict == "consistent"


def test_where_shared_or_separate_splits_decide_both_results_are_given(missing):
    shared = missing(100, *[20] * 10)
    separate = replace(shared, groups=shared.groups + 200 * shared.seeds)
    figure = printed(0.87, statistic="trimmed_mean", runs=10)
    assert judge(shared, figure).verdict == "consistent"
    found = judge(separate, figure)
    assert found.verdict == "inconclusive"
    assert "shared one split (consistent)" in found.reason
    assert "drew its own (lower)" in found.reason


def test_on_the_papers_own_test_set_only_training_noise_counts(missing):
    ours, figure = missing(100, 18, 19, 20, 21, 22), printed(0.87, statistic="run_mean", runs=3)
    assert [judge(ours, figure, same_test_set=same).verdict for same in (False, True)] == ["consistent", "lower"]


def test_protocols_that_share_images_are_paired(missing):
    first, second = missing(200, 40, 40, 40), missing(200, 52, 52, 52)
    apart = protocol_gap(first, replace(second, groups=second.groups + 400), "sensitivity")
    assert apart.low < 0 < protocol_gap(first, second, "sensitivity").low


def test_a_perfect_figure_is_likely_on_a_small_test_set_only(missing):
    ours = missing(2000, 20, 20, 20)
    assert [judge(ours, printed(1, test_size=size)).verdict for size in (80, 4000)] == ["consistent", "lower"]


def test_two_seeds_or_an_undefined_metric_give_no_verdict(missing):
    assert "3 seeds" in judge(missing(2000, 200, 200), printed(0.99)).reason
    found = judge(missing(20, 0, 0, 20), Printed(metric="ppv", value=0.9, decimals=2))
    assert (found.verdict, found.difference) == ("inconclusive", None)


def test_a_mean_of_runs_is_predicted_more_narrowly_than_one_run(missing):
    ours = missing(2000, 150, 180, 200, 220, 250)
    one, mean = judge(ours, printed(0.9)), judge(ours, printed(0.9, statistic="trimmed_mean", runs=10))
    assert one.predicted_low < mean.predicted_low < mean.predicted_high < one.predicted_high


def test_every_obstacle_is_named(missing):
    faithful = {
        "synthetic": False,
        "paper_data": True,
        "protocol": "paper",
        "profile": "paper",
        "overrides": {"precision": "auto"},
        "weights": "none",
    }
    assert obstacles(SimpleNamespace(**faithful), "none") == []
    run = SimpleNamespace(**faithful | {"paper_data": False, "profile": "quick", "overrides": {"epochs": 2}})
    found = judge(missing(200, 20, 20, 20), printed(0.99), obstacles(run, "imagenet"))
    assert (found.verdict, found.predicted_low) == ("not comparable", None)
    assert all(word in found.reason for word in ("other data", "quick", "epochs", "imagenet"))


def test_gap_between_protocols_on_different_test_sets(missing):
    gap = protocol_gap(missing(200, 6, 8, 10), missing(100, 20, 22, 24), "sensitivity")
    assert gap.value == pytest.approx(0.18)
    assert 0.05 < gap.low < 0.14 < 0.22 < gap.high < 0.32


def test_a_figure_that_only_its_rounding_brings_inside_says_so(missing):
    ours = missing(2000, 199, 200, 201)
    assert "allowing for its rounding" in judge(ours, printed(1, decimals=0)).reason
    assert "rounding" not in judge(ours, printed(0.9)).reason
