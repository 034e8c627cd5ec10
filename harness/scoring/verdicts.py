"""Does our rebuild bear out a printed figure, and how much of a score does the paper's protocol add?"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from harness.metrics import METRICS, metric_title
from harness.results.records import Run
from harness.stats.bootstrap import bootstrap, central_interval, training_shifts
from harness.stats.intervals import DRAWS, UNDEFINED, Estimate, estimate_one
from harness.stats.outcomes import MIN_SEEDS, Outcomes
from harness.stats.predictive import predictive_interval, resample_jobs, retraining_interval
from harness.stats.resampling import generator
from harness.stats.tally import runs_by_seed, tally
from harness.study.schema import Statistic, Weights
from harness.text import joined, number

VerdictName = Literal["lower", "higher", "consistent", "inconclusive", "not comparable"]

LARGE_EXCESS = 0.1  # a figure further above ours must not pass merely for want of seeds
MORE_SEEDS = (5, 10, 20)
MUCH_NARROWER = 0.75
_SIDES = {"lower": "above", "higher": "below", "consistent": "inside"}  # where the printed figure lies


class Printed(Struct, frozen=True, kw_only=True):
    """A figure as a paper gives it."""

    metric: str
    value: float  # as a share: 97.5% is 0.975
    decimals: int  # of that share: 3 for 97.5%
    statistic: Statistic | Literal["run_mean"] = "single"  # run_mean: of repeated runs, where fold_mean is of folds
    test_size: int | None = None  # images behind the figure, all folds of a fold mean together; None: as in our runs
    runs: int | None = None  # folds or runs averaged; None: our number of folds, or of seeds for a trimmed mean


class Verdict(Struct, frozen=True, kw_only=True):
    verdict: VerdictName
    reason: str
    ours: Estimate  # the mean over jobs, as papers take it
    difference: float | None = None  # ours minus printed
    predicted_low: float | None = None  # the predictive interval; None if there is no comparison to make
    predicted_high: float | None = None
    unnoticed: float | None = None  # where the figure is inside the range: how far above ours it could lie
    by_rounding: bool = False  # only that brings the figure inside a range


def changed_settings(overrides: Mapping[str, int | str]) -> dict[str, int | str]:
    """Precision is none, since rounding moves a result less than a seed does."""
    return {name: value for name, value in overrides.items() if name != "precision"}


def obstacles(run: Run, paper_weights: Weights, *, undeclared_data: bool = False) -> list[str]:
    """Why a job cannot be held against its paper's figure; empty if it can."""
    overrides = sorted(changed_settings(run.overrides))
    found = {
        "synthetic data": run.synthetic,
        "other data than the paper's": not (run.paper_data or run.synthetic or undeclared_data),
        "data that its study does not declare to be the paper's (paper_data = true)": undeclared_data,
        f"the {run.protocol} protocol": run.protocol != "paper",
        f"the {run.profile} profile": run.profile != "paper",
        f"an override ({', '.join(overrides)})": bool(overrides),
        f"other initial weights ({run.weights}, not {paper_weights})": run.weights != paper_weights,
    }
    return [reason for reason, applies in found.items() if applies]


def judge(
    outcomes: Outcomes,
    printed: Printed,
    obstacles: Sequence[str] = (),
    *,
    rebuild: bool = True,
    same_test_set: bool = False,
    draws: int = DRAWS,
) -> Verdict:
    """Hold all seeds and folds against one printed figure. Any obstacle makes them not comparable.

    `rebuild` is false for predictions that are not known to be those of a study's rebuild. `same_test_set` says
    that every run, ours and the paper's, tested the very same images.
    """
    subject, our = ("our rebuild", "our") if rebuild else ("these predictions", "their")
    resampled = resample_jobs(outcomes, printed.metric, draws)
    ours = estimate_one(resampled, printed.metric)
    difference = None if ours.value is None else ours.value - printed.value
    if obstacles:
        reason = f"This run used {joined(obstacles)}."
        return Verdict(verdict="not comparable", reason=reason, ours=ours, difference=difference)
    if ours.value is None:
        reason = f"{our.capitalize()} {printed.metric} is undefined in some run."
        return Verdict(verdict="inconclusive", reason=reason, ours=ours)
    if not outcomes.includes_training_noise:
        reason = f"A verdict needs {MIN_SEEDS} seeds, to allow for training noise; this has {outcomes.n_seeds}."
        return Verdict(verdict="inconclusive", reason=reason, ours=ours, difference=difference)

    test_size, trainings = _design(outcomes, printed)
    size = f"{our} size (the paper's is not known)" if printed.test_size is None else f"{printed.test_size:,} images"
    sizes = [test_size, *([test_size * trainings] if _may_have_split_anew(outcomes, printed) else [])]

    def reruns(seeds: int) -> list[tuple[float, float]]:
        if same_test_set:
            return [retraining_interval(resampled, printed.metric, trainings=trainings, seeds=seeds)]
        return [
            predictive_interval(outcomes, resampled, printed.metric, test_size=one, trainings=trainings, seeds=seeds)
            for one in sizes
        ]

    ranges = reruns(outcomes.n_seeds)
    names = [_placed(printed, *one) for one in ranges]
    low, high = ranges[0]
    figure = f"The printed {metric_title(printed.metric)} of {printed.value:.{printed.decimals}f}"
    placed = zip(names, ranges, strict=True)
    by_rounding = any(name == "consistent" and not bottom <= printed.value <= top for name, (bottom, top) in placed)
    if by_rounding:
        figure += ", allowing for its rounding,"
    spans = [
        f"{_SIDES[name]} the {number(ends[0])} to {number(ends[1])}" for name, ends in zip(names, ranges, strict=True)
    ]
    where = "the same test images" if same_test_set else f"a test set of {size}"
    reason = f"{figure} lies {spans[0]} that {subject} ({number(ours.value)}) would give on {where}"
    verdict, unnoticed = names[0], None
    if len(set(names)) > 1:
        verdict = "inconclusive"
        reason += (
            f" if the paper's runs shared one split ({names[0]}), but {spans[1]} if each drew its own ({names[1]}). "
            "The paper does not say which"
        )
    elif len(names) > 1:
        reason += f" if the paper's runs shared one split, and {spans[1]} if each drew its own"
    if verdict == "consistent":
        unnoticed = min(min(top for _, top in ranges) + _rounding(printed), 1) - ours.value
        far = printed.value - _rounding(printed) - ours.value > LARGE_EXCESS
        if far and (remedy := _with_more_seeds(printed, outcomes.n_seeds, reruns)):
            verdict = "inconclusive"
            reason += f", but {outcomes.n_seeds} seeds leave that too wide to decide. If they are typical, {remedy}"
        else:
            reason += f"; an excess of up to {number(unnoticed)} over {our} score would go unnoticed"
    return Verdict(
        verdict=verdict,
        reason=f"{reason}.",
        ours=ours,
        difference=difference,
        predicted_low=low,
        predicted_high=high,
        unnoticed=unnoticed,
        by_rounding=by_rounding,
    )


def protocol_gap(paper: Outcomes, leak_free: Outcomes, metric: str, *, draws: int = DRAWS) -> Estimate:
    """The first score minus the second, from test sets that may overlap in any way.

    A group with the same number in both keeps one weight, which pairs them as far as they share images. The two were
    trained apart, so their training noise is independent.
    """
    tallies = [tally(paper), tally(leak_free)]
    with_leaks, without = (one.value(metric) for one in tallies)
    if with_leaks is None or without is None:
        return UNDEFINED
    drawn = [one.seeds(metric) for one in bootstrap(tallies, draws)]
    noise = [training_shifts(one.seed_values(metric), part) for one, part in zip(tallies, drawn, strict=True)]
    gaps = drawn[0].mean(1) - drawn[1][::-1].mean(1) + noise[0] - noise[1][generator(8).permutation(draws)]
    span = 1 - METRICS[metric].lowest
    return Estimate(with_leaks - without, *central_interval(with_leaks - without, gaps, -span, span))


def _rounding(printed: Printed) -> float:
    return 0.5 * 10.0**-printed.decimals + 1e-12


def _placed(printed: Printed, low: float, high: float) -> VerdictName:
    if printed.value - _rounding(printed) > high:
        return "lower"
    return "higher" if printed.value + _rounding(printed) < low else "consistent"


def _with_more_seeds(printed: Printed, had: int, reruns: Callable[[int], list[tuple[float, float]]]) -> str | None:
    """What they would change; None if the range is about as narrow as it can get."""
    [(low, high), *_], more = reruns(had), {seeds: reruns(seeds) for seeds in MORE_SEEDS if seeds > had}
    for seeds, ranges in more.items():
        if any(_placed(printed, *one) == "lower" for one in ranges):
            return f"about {seeds} seeds would show a shortfall"
    for seeds, [(bottom, top), *_] in more.items():
        if top - bottom < MUCH_NARROWER * (high - low):
            return f"{seeds} seeds would narrow it to {number(bottom)} to {number(top)}"
    return None


def _may_have_split_anew(outcomes: Outcomes, printed: Printed) -> bool:
    """A mean of repeated runs, where ours each draw a split: papers seldom say whether theirs did."""
    tested = {np.sort(outcomes.groups[seed[0]]).tobytes() for seed in runs_by_seed(outcomes)}
    return printed.statistic in ("run_mean", "trimmed_mean") and len(tested) > 1


def _design(outcomes: Outcomes, printed: Printed) -> tuple[float, float]:
    """The test images behind the printed figure (of one run, if runs are repeated), and its independent trainings."""
    jobs, runs = (runs_by_seed(outcomes, by_fold=by_fold) for by_fold in (True, False))
    if printed.statistic == "fold_mean":
        images = float(np.mean([len(lines) for seed in runs for lines in seed]))
        return printed.test_size or images, printed.runs or len(jobs[0])
    images = float(np.mean([len(lines) for seed in jobs for lines in seed]))
    if printed.statistic == "single":
        return printed.test_size or images, 1
    dropped = 2 if printed.statistic == "trimmed_mean" else 0
    return printed.test_size or images, max((printed.runs or outcomes.n_seeds) - dropped, 1)
