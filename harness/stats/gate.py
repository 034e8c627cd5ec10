"""The regression gate's test: has any model dropped on any metric by more than chance and the margin allow?"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from harness.metrics import BOARD_METRICS, METRICS
from harness.stats.bootstrap import Bootstrap, bootstrap
from harness.stats.contrasts import (
    ALPHA,
    Contrast,
    contrast,
    critical_value,
    least_tie,
    null_draws,
    room,
    slopes,
    with_lent_noise,
)
from harness.stats.intervals import DRAWS
from harness.stats.outcomes import Floats, Ints, Outcomes
from harness.stats.paired import difference_draws, lower_bound
from harness.stats.tally import FN, FP, TN, TP, Tally, paired_tallies, tally

POWER = 0.8
SIDES = ("sensitivity", "specificity")
AUC_WEIGHT = 0.25  # beside 1 for each of SIDES; it alone sees a change that leaves every decision as it was
DERIVED_WEIGHT = 0.1


@dataclass(frozen=True)
class Change:
    """Two models on the same lines. Without either option, their own seeds show the training noise, if any."""

    base: Outcomes
    new: Outcomes
    lender: Outcomes | None = None  # all the baseline's seeds, where the new model has one
    unmeasured: int = 0  # trainings a side, where they are too few to show their noise and it is to be assumed


class Needed(Struct, frozen=True):
    """What would show a drop as large as the one seen, four times in five."""

    seeds: int  # a side
    test_sets: int  # times as many test patients


class Drop(Struct, frozen=True, kw_only=True):
    """Base minus new for one model and metric, so a positive drop is a loss. None where a side is undefined."""

    base: float | None
    new: float | None
    drop: float | None = None
    low: float | None = None  # the interval that is shown: `at_least` and `at_most`
    high: float | None = None
    at_least: float | None = None  # one-sided lower bound, corrected for all models and metrics
    at_most: float | None = None  # one-sided upper bound; all must pass, so it needs no correction
    p_value: float | None = None  # one-sided and corrected; at most ALPHA just when `at_least` is above 0
    regressed: bool = False  # `at_least` passes the margin
    non_inferior: bool = False  # `at_most` is within the margin
    detectable: float | None = None  # about the smallest true drop that is caught four times in five
    allowance: float = 0.0  # for training noise that was assumed, not measured; part of all the above
    needed: Needed | None = None  # for a drop past the margin that was not shown, if anything within reach would do


class DropTest(Struct, frozen=True):
    found: Contrast
    allowance: float
    p_value: float  # corrected
    critical: float  # the drop at which that is ALPHA
    alone: float  # the same, uncorrected
    caught: float  # about the drop from which the gate fails, on this metric or another
    level: float  # the uncorrected p-value of that

    @property
    def at_least(self) -> float:
        return self.found.statistic - self.allowance - self.critical


def gate(
    changes: Sequence[Change], *, metrics: Sequence[str] = BOARD_METRICS, margin: float = 0.01
) -> list[dict[str, Drop]]:
    """Test the changes as one family. Without a drop past the margin, about 5% of calls at most find one."""
    results = []
    for change, tests in zip(changes, drop_tests(changes, metrics), strict=True):
        base, new = bootstrap([tally(change.base), tally(change.new)], DRAWS)
        results.append({name: _drop(base, new, name, tests.get(name), margin) for name in metrics})
    return results


def drop_tests(changes: Sequence[Change], metrics: Sequence[str] = BOARD_METRICS) -> list[dict[str, DropTest]]:
    """Westfall and Young: each draw's smallest weighted p-value shows the luckiest test of the family."""
    contrasts = [_contrasts(change, metrics) for change in changes]
    weights = [_weights(change, found) for change, found in zip(changes, contrasts, strict=True)]
    draws = _draws_for([weight for own in weights for weight in own.values()])
    smallest, kept = np.full(draws, np.inf), []
    for model, (found, change) in enumerate(zip(contrasts, changes, strict=True)):
        for name, null in zip(found, null_draws(list(found.values()), draws, model) if found else (), strict=True):
            order = np.argsort(null)
            ordered = null[order]
            smallest[order] = np.minimum(smallest[order], (_reaching(ordered, ordered) + 1) / weights[model][name])
            allowance = METRICS[name].retraining / change.unmeasured**0.5 if change.unmeasured else 0.0
            reached = _reaching(ordered, found[name].statistic - allowance)
            kept.append((model, name, allowance, reached, ordered[-int(ALPHA * (draws + 1)) :].copy()))
    smallest.sort()
    tests: list[dict[str, DropTest]] = [{} for _ in changes]
    for model, name, allowance, reached, largest in kept:
        # By the number of draws that reach a drop. A draw counts itself, so the observation is given one more too.
        counts, weight = np.append(np.arange(len(largest)), reached), weights[model][name]
        *corrected, chance = (np.searchsorted(smallest, (counts + 2.5) / weight) + 1) / (draws + 1)
        reaching = max(int(np.searchsorted(corrected, ALPHA, "right")), 1)
        # A fall in a derived metric shows in SIDES too, which gives it about the power of half their weight.
        usual = min(round(reaching / DERIVED_WEIGHT / 2), len(largest)) if weight == DERIVED_WEIGHT else reaching
        bounds = critical_value(largest, reaching), float(largest[0]), critical_value(largest, usual)
        chance = max(float(chance), (int(reached) + 1) / (draws + 1))
        tests[model][name] = DropTest(contrasts[model][name], allowance, chance, *bounds, usual / (draws + 1))
    return tests


def _weights(change: Change, tested: Collection[str]) -> dict[str, float]:
    """Each metric's share in the risk of a false alarm.

    Of two classes, no count of errors can worsen unless sensitivity or specificity does, so those get the most.
    Where noise is assumed, theirs is the largest, and the others may show a fall first.
    """
    if change.unmeasured or change.base.positive is None or not set(SIDES) <= set(tested):
        return dict.fromkeys(tested, 1.0)
    return {name: 1.0 if name in SIDES else AUC_WEIGHT if name == "auc" else DERIVED_WEIGHT for name in tested}


def _contrasts(change: Change, metrics: Sequence[str]) -> dict[str, Contrast]:
    base, new = paired_tallies([change.base, change.new])
    trained = [base, new] if change.lender is None else [tally(change.lender)]
    defined = (name for name in metrics if all(one.value(name) is not None for one in (base, new, *trained)))
    found = {name: contrast(base, new, name) for name in defined}
    if change.lender is not None:
        found = {name: with_lent_noise(one, trained[0], name) for name, one in found.items()}
    if change.base.positive is not None and all(name in found and found[name].share for name in SIDES):
        found |= zip(SIDES, _pooled_sides([found[name] for name in SIDES], trained), strict=True)
    return found


def _pooled_sides(sides: list[Contrast], trained: list[Tally]) -> list[Contrast]:
    """Sensitivity and specificity show the same noise twice, unless they move in step, as when a threshold shifts.

    Neither counts as steadier than their mean, and in return each gets the other's degrees of freedom.
    """
    values = np.array([[one.seed_values(name) for one in trained] for name in SIDES])
    rooms = np.array([room(side.mean(1), name).sum() for name, side in zip(SIDES, values, strict=True)])
    moves = (values - values.mean(2, keepdims=True)).reshape(2, -1)
    (first, both), (_, second) = moves @ moves.T
    in_step = both**2 / (first * second) if min(first, second) > 1e-20 else 1.0
    in_step = max(1 - (1 - in_step) / (1 - 1 / (moves.shape[1] - len(trained))), 0)  # less what luck alone gives
    pooled = np.mean([one.spread for one in sides] / rooms) * rooms
    return [
        replace(one, spread=max(one.spread, float(least)), freedom=one.freedom * 2 / (1 + in_step))
        for one, least in zip(sides, pooled, strict=True)
    ]


def _draws_for(weights: Sequence[float]) -> int:
    """Enough for some ten draws beyond the strictest test's bound; in a very large family, for at least two."""
    tests = round(sum(weights) / min(weights, default=1))
    return max(4000, min(200 * tests, 32_000), 50 * tests)


def _drop(base: Bootstrap, new: Bootstrap, metric: str, test: DropTest | None, margin: float) -> Drop:
    if test is None:  # where the new value is defined, the baseline's is not, if only for a seed that lends its noise
        value = new.tally.value(metric)
        return Drop(base=base.tally.value(metric) if value is None else None, new=value)
    found, span = test.found, 1 - METRICS[metric].lowest
    values = base.tally.seed_values(metric) - new.tally.seed_values(metric)
    low, high = np.quantile(difference_draws(values, base.seeds(metric), new.seeds(metric)), [ALPHA, 1 - ALPHA])
    at_least = max(lower_bound(test.at_least, float(low) - test.allowance), -span)
    at_most = min(max(float(high), found.value + test.alone) + test.allowance, span)
    undecided = found.value > margin >= at_least and not test.allowance
    return Drop(
        base=base.tally.value(metric),
        new=new.tally.value(metric),
        drop=found.value,
        low=at_least,
        high=at_most,
        at_least=at_least,
        at_most=at_most,
        p_value=test.p_value,
        regressed=at_least > margin,
        non_inferior=at_most <= margin,
        detectable=min(_detectable(test, base.tally, metric, margin) + test.allowance, span),
        allowance=test.allowance,
        needed=_needed(found, test.level, margin) if undecided else None,
    )


def _needed(found: Contrast, level: float, margin: float) -> Needed | None:
    """The plan that is enough by Student's t, with the fewest test patients and then the fewest seeds."""
    from scipy.special import stdtrit

    # A lent spread is that of one model, and a difference has two.
    spread, expected = (2 if found.share > 1 else 1) * np.array([found.spread, found.expected_spread])
    had = found.seeds if 0 < found.share < 1 else 1
    common = max(found.sampling_variance - expected / had, 0)
    for times, seeds in product((1, 2, 4, 10), (3, 5, 10, 20) if found.share else (found.seeds,)):
        variance = common / times + (expected / times + max(spread - expected, 0)) / seeds
        errors = stdtrit(2 * seeds - 2 if found.share else np.inf, [1 - level, POWER]).sum()
        if (
            seeds >= had
            and (times > 1 or (found.share and seeds > had))
            and errors * variance**0.5 < found.value - margin
        ):
            return Needed(seeds, times)
    return None


def _reaching(ordered: Floats, values: Floats | float) -> Ints:
    return np.asarray(len(ordered) - np.searchsorted(ordered, least_tie(values)))


def _group_step(model: Tally, metric: str) -> float:
    """How far the metric falls when one effective group goes wrong, in the class where that matters most."""
    shares, totals = model.group_shares(), model.totals
    if metric == "auc":
        return float(shares.max() / 2 / totals.shape[1])
    slope = slopes(metric, totals)
    per_class = (slope[[TP, TN]] - slope[[FN, FP]]) * (totals[[TP, TN]] + totals[[FN, FP]])
    return float((per_class * shares).mean(-1).max())


def _detectable(test: DropTest, base: Tally, metric: str, margin: float) -> float:
    """Solve for the drop that clears the margin and the bound with POWER.

    A drop brings noise of its own: the groups that go wrong, and seeds that vary more further from 1. That of the
    observed drop is taken out first, so that it does not count twice.
    """
    found, critical = test.found, test.caught
    strictness, sureness = (NormalDist().inv_cdf(share) for share in (1 - test.level, POWER))
    step, span, errors = _group_step(base, metric), 1 - METRICS[metric].lowest, 1 - base.seed_values(metric).mean()
    sampling = max(found.sampling_variance - abs(found.value) * step, 0)
    training = max(found.spread - found.expected_spread, 0) * found.share
    for_training = max(critical**2 - strictness**2 * found.sampling_variance, 0) if found.spread else 0.0

    def unsteadiness(drop: float) -> float:
        return float(sum(min(wrong, span / 2) + step for wrong in (errors, errors + drop)))

    drop = margin + step
    for _ in range(30):
        growth, from_groups = unsteadiness(drop) / unsteadiness(found.value), sampling + drop * step
        bound_squared = strictness**2 * from_groups + growth * for_training
        # A bound taken from a few seeds is itself a matter of luck.
        variance = from_groups + growth * (training + for_training / (2 * found.freedom))
        drop = margin + bound_squared**0.5 + sureness * variance**0.5
    return min(float(drop), span)
