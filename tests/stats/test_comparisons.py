from dataclasses import replace

import numpy as np
import pytest

from benchmarks.coverage_population import Cohort, Model, simulate
from harness.errors import InputError
from harness.stats import gate as gates
from harness.stats.paired import Difference, McNemar, difference, mcnemar
from harness.stats.planning import effective_size, what_a_plan_detects
from harness.stats.ranking import Rank, standings


def gate(changes, **options):
    return gates.gate([gates.Change(*change) for change in changes], **options)


def test_one_flipped_image_is_no_finding(missing):
    for found in difference(missing(20, 0), missing(20, 1)).values():
        assert found.low < 0 < found.high
        assert found.p_value > 0.4


def test_the_p_value_is_mcnemars_for_independent_images(missing):
    first, second = missing(50, 0), missing(50, 4)
    assert mcnemar(first, second) == McNemar(4, 0, pytest.approx(2 / 2**4), by_group=False)
    found = difference(first, second, draws=20_000)
    assert found["accuracy"].value == pytest.approx(0.04)
    assert [found[name].p_value for name in ("accuracy", "f1", "mcc")] == pytest.approx([2 / 2**4] * 3, abs=0.01)


def test_twenty_flipped_images_of_one_patient_count_once(missing):
    first, second = (replace(missing(100, missed), groups=np.arange(200) // 20) for missed in (0, 20))
    assert mcnemar(first, second) == McNemar(1, 0, 1.0, by_group=True)
    assert difference(first, second)["sensitivity"].p_value == 1
    assert not gate([(first, second)])[0]["sensitivity"].regressed


def test_an_undefined_side_gives_no_difference(missing):
    assert difference(missing(10, 0), missing(10, 10))["ppv"] == Difference(None, None, None, None)
    found = gate([(missing(30, 0), missing(30, 30))])[0]
    assert (found["ppv"].base, found["ppv"].new, found["ppv"].drop) == (1, None, None)
    assert found["sensitivity"].regressed


def test_different_test_sets_are_refused(missing):
    base = missing(10, 0)
    others = missing(11, 0), missing(10, 0, 0), replace(base, labels=1 - base.labels), replace(base, positive=0)
    for other in others:
        with pytest.raises(InputError, match="same images"):
            difference(base, other)


def test_a_misspelt_metric_is_named(missing):
    with pytest.raises(InputError, match="sensitivity"):
        standings([missing(10, 0)], "sensitivty")


def test_ranks_separate_only_what_the_data_can(missing):
    found = standings([missing(100, missed) for missed in (40, 2, 0, 2, 100)], "mcc")
    assert found.ranks == [Rank(4, 4, 4, False), Rank(2, 1, 3, True), Rank(1, 1, 3, True), Rank(2, 1, 3, True), None]
    assert found.difference(2, 0).low == -found.difference(0, 2).high > 0


def test_rows_shown_to_be_worse_stop_costing_the_others(missing):
    near = [missing(200, 0), missing(200, 6)]
    alone, among = (standings(rows, "accuracy").difference(0, 1) for rows in (near, [*near, missing(200, 150)]))
    assert among.p_value == pytest.approx(alone.p_value, abs=0.01)
    assert among.low > 0


def test_boards_of_one_row_or_none(missing):
    assert standings([missing(10, 1)], "auc").ranks == [Rank(1, 1, 1, True)]
    assert standings([], "auc").ranks == []


def test_the_order_of_rows_changes_nothing():
    models = [Model(skill, skill, 0.3, 0.1) for skill in (0.7, 0.8, 0.85, 0.9)]
    rows = simulate(np.random.default_rng(0), Cohort(100, 100, seeds=3), models)
    forward, backward = standings(rows, "auc"), standings(rows[::-1], "auc")
    assert forward.ranks == backward.ranks[::-1]
    assert forward.difference(0, 1) == backward.difference(3, 2)


def test_the_gate_is_one_sided_and_heeds_its_margin(missing):
    good, bad = missing(200, 0), missing(200, 20)
    found = gate([(good, bad)])[0]
    assert found["sensitivity"].regressed
    assert 0.01 < found["sensitivity"].at_least < found["sensitivity"].drop < found["sensitivity"].at_most
    assert found["sensitivity"].p_value < 0.01
    assert not found["specificity"].regressed
    for passing in (gate([(bad, good)]), gate([(good, good)], margin=0), gate([(good, bad)], margin=0.1)):
        assert not any(drop.regressed for drop in passing[0].values())


def test_the_gate_corrects_for_the_number_of_models(missing):
    pair = missing(50, 0), missing(50, 6)
    [alone], [among, *_] = (gate([pair] * count, metrics=["sensitivity"]) for count in (1, 10))
    assert alone["sensitivity"].regressed
    assert not among["sensitivity"].regressed
    assert among["sensitivity"].p_value == pytest.approx(1 - (1 - 1 / 64) ** 10, abs=0.03)


def test_one_bad_seed_is_noise_and_three_are_a_regression(missing):
    base = missing(200, 10, 12, 8)
    assert not gate([(base, missing(200, 10, 90, 8))])[0]["sensitivity"].regressed
    assert gate([(base, missing(200, 60, 66, 55))])[0]["sensitivity"].regressed


def test_a_small_test_set_cannot_rule_a_drop_out(missing):
    small, large = (gate([(missing(size, 1), missing(size, 1))])[0]["sensitivity"] for size in (20, 2000))
    assert (small.non_inferior, large.non_inferior) == (False, True)
    assert small.detectable > 0.2
    assert 0.01 < large.detectable < 0.03


def test_the_detectable_drop_does_not_follow_the_observed_one(missing):
    unchanged, broken = (gate([(missing(200, 0), missing(200, n))], metrics=["sensitivity"]) for n in (0, 100))
    assert broken[0]["sensitivity"].detectable == pytest.approx(unchanged[0]["sensitivity"].detectable, rel=0.5)


@pytest.mark.parametrize(("seeds", "lent"), [(1, False), (1, True), (3, False)])
def test_intervals_and_p_values_agree(seeds, lent):
    """The models are about as far apart as the tests can detect, where two methods would part."""
    rng, shown = np.random.default_rng(seeds), set()
    models = [Model(skill, skill, 0.3, 0.1) for skill in (0.92, 0.84, 0.76)]
    for _ in range(8):
        rows = simulate(rng, Cohort(40, 40, "several", seeds), models)
        for one in (*difference(*rows[:2]).values(), *map(standings(rows, "auc").difference, (0, 1, 2), (1, 2, 0))):
            assert one.low <= one.value <= one.high
            assert (one.p_value <= 0.05) == (one.low > 0 or one.high < 0)
            shown.add(one.p_value <= 0.05)
        lender = simulate(rng, Cohort(40, 40, "several", 5), models[:1])[0] if lent else None
        for drop in gate([(rows[0], rows[2], lender)])[0].values():
            assert drop.low <= drop.drop <= drop.high
            assert (drop.p_value <= 0.05, drop.regressed) == (drop.low > 0, drop.low > 0.01)
    assert shown == {True, False}


def test_an_allowance_is_part_of_the_interval_and_the_p_value(missing):
    fixed, retrained = (gate([(missing(200, 0), missing(200, 40), None, n)])[0]["sensitivity"] for n in (0, 1))
    assert (retrained.low, retrained.high) == pytest.approx((fixed.low - 0.2, fixed.high + 0.2), abs=0.02)
    assert fixed.p_value < 0.001 < 0.05 < retrained.p_value


def test_rows_that_repeat_themselves_borrow_no_noise(missing):
    rows = [missing(200, 0, 0, 0), missing(200, 14, 14, 14), missing(200, 10, 150, 60)]
    assert standings(rows, "sensitivity").difference(0, 1).low > 0


def test_a_plan_counts_groups_and_offers_folds_only_where_they_help():
    assert effective_size(np.array([0, 0, 0, 1])) == 16 / 10
    images = np.arange(1000)
    everything = images // 4 % 2, images // 4
    fifths = [tuple(column[start : start + 200] for column in everything) for start in range(0, 1000, 200)]
    gap, folds = what_a_plan_detects(fifths[:1] * 3, fifths)
    assert "about 50 independent cases" in gap
    assert "0.18 in accuracy" in gap  # 2.8 × √(0.2 / 50)
    assert "about 250, and detect 0.08" in folds
    [gap] = what_a_plan_detects(fifths, fifths)
    assert "about 250 independent cases" in gap
