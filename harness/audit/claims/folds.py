"""Judging a mean when its test images are known: over the folds of a whole set, or over runs on one test set.

At given class sizes some metrics are linear in TP and TN, and so are their means, which integer programming decides.
The method for folds is that of Kovács and Fazekas (2024), as in mlscorecheck.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import islice, product
from math import ceil
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from harness.audit.claims.bounds import Scope, safe_spans
from harness.audit.claims.boxes import GaveUpError, Values
from harness.audit.claims.claim import AVERAGES, COUNTS, Claim, Figure, Finding, Matrix, Reading, listed, slashed
from harness.audit.claims.formulas import Rates, exact_rates
from harness.audit.claims.rounding import (
    Allowances,
    Span,
    allowance_in_words,
    around,
    needed_for_means,
    span,
    strict_first,
)
from harness.audit.claims.search import Question
from harness.audit.claims.solver import SCALE, Limit, solve
from harness.audit.claims.two_classes import best_fit
from harness.metrics import OVERALL

_LINEAR = frozenset({"accuracy", "sensitivity", "specificity", "balanced_accuracy", "youden", "fpr", "fnr"})
_MOST_SHAPES = 300
_MOST_RUNS = 30  # of a trimmed mean
_LISTED = 10  # folds of a witness
_RARE = 0.01

Shape = tuple[int, int]  # positives and negatives


class Window(NamedTuple):
    """Where a mean must lie. All of a row's windows may move up together, each by the same share of its `drift`."""

    span: Span
    drift: Fraction = Fraction(0)


Windows = Mapping[str, Window]  # by metric
Find = Callable[[Windows, Reading], list[Matrix] | None]


def judge_on_known_sets(claim: Claim, question: Question, readings: Sequence[Reading]) -> Finding | None:
    """None unless the sets are known and the figures that are linear in the counts settle it."""
    positives, negatives, count = question.positives, question.negatives, claim.folds
    if not count or not question.figures.keys() & _LINEAR:
        return None
    others = [each for each in readings if each != question.reading and question.figures.keys() - OVERALL]
    if claim.same_test and positives and negatives and not (claim.trimmed and count > _MOST_RUNS):
        sizes = positives, negatives
        alike: Find = partial(_find_runs, sizes=sizes, runs=count, trimmed=claim.trimmed)
        anyhow = partial(_find_trimmed_runs, sizes=sizes, runs=count) if claim.trimmed else alike
        premise = f"{count} runs on {positives} positives and {negatives} negatives"
        proof = ", whichever best and worst run each metric drops" if claim.trimmed else ""
        return _decide(claim, question, others, alike, anyhow, premise, proof)
    if len(claim.set_sizes) == 2 and not claim.trimmed and min(claim.set_sizes) >= count:
        return _over_folds(claim, question, others, (claim.set_sizes[0], claim.set_sizes[1]), count)
    return None


def _over_folds(
    claim: Claim, question: Question, others: Sequence[Reading], sizes: Shape, folds: int
) -> Finding | None:
    anyhow = partial(_find_any_folds, sizes=sizes, folds=folds)
    positives, negatives = (sorted({size // folds, ceil(size / folds)}) for size in sizes)
    even = partial(_find_folds, sizes=sizes, folds=folds, shapes=list(product(positives, negatives)))
    premise = f"{folds} folds of {sizes[0]} positives and {sizes[1]} negatives in all"
    proof = ", however the classes fall into folds of like size. Nor do the folds' counts added up"
    finding = _decide(claim, question, others, even, anyhow, premise, proof)
    if finding and finding.verdict == "possible":
        return finding
    try:
        pooled = best_fit(replace(question, positives=sizes[0], negatives=sizes[1], total=sum(sizes)), others)
    except GaveUpError:
        return None
    if pooled:
        allowance = allowance_in_words(pooled.granted, pooled.reading, question.reading, "counts pooled over the folds")
        reason = f"The folds' counts added up, {pooled.matrix}, give every figure."
        return Finding(id=claim.id, verdict="possible", reason=reason, allowance=allowance, reading=pooled.reading)
    if finding and folds * (1 - 1 / folds) ** min(sizes) > _RARE:
        return finding.unless("whether every fold held both classes")
    return finding


def _decide(
    claim: Claim, question: Question, others: Sequence[Reading], usual: Find, anyhow: Find, premise: str, proof: str
) -> Finding | None:
    """`usual` looks for a witness in the likely places; `anyhow` covers all, so that its failure is a proof."""
    figures = {metric: figure for metric, figure in question.figures.items() if metric in _LINEAR}
    plain = [{m: Window(span(f, way)) for m, f in figures.items()} for way in strict_first(question.allowances)]
    for reading in (question.reading, *others):
        for windows in plain:
            with suppress(GaveUpError):
                if found := usual(windows, reading):
                    return _confirmed(claim, question, found, reading, premise)
        try:
            if found := anyhow(_windows(figures, question.allowances, reading), reading):
                return _confirmed(claim, question, anyhow(plain[0], reading) or found, reading, premise)
        except GaveUpError:
            return None
    reason = f"No {premise} have a mean {listed(figures)}{proof}."
    return Finding(id=claim.id, verdict="impossible", reason=reason, conflict=tuple(figures))


def _windows(figures: Mapping[str, Figure], allowances: Allowances, reading: Reading) -> dict[str, Window]:
    """Wide enough for every allowance.

    Rounding each fold's figure and then their mean moves it by up to a unit. Truncating lowers it by up to one more,
    but authors treat all of a row's metrics alike.
    """
    windows = {metric: Window(ends) for metric, ends in safe_spans(figures, allowances, Scope.TWO_CLASSES).items()}
    if allowances and reading not in AVERAGES:
        for metric in figures.keys() & {"accuracy", "sensitivity", "specificity"}:
            windows[metric] = Window(around(figures[metric], 1), drift=figures[metric].unit)
    return windows


def _confirmed(
    claim: Claim, question: Question, folds: Sequence[Matrix], reading: Reading, premise: str
) -> Finding | None:
    """The solver's folds, checked in exact arithmetic."""
    rates = [exact_rates([fold], reading) for fold in folds]

    def kept(metric: str) -> list[Fraction]:
        values = sorted(each.plain(metric) for each in rates)
        return values[1:-1] if claim.trimmed else values

    if (granted := needed_for_means(question.figures, kept, question.allowances)) is None:
        return None
    untested = not claim.same_test and sum(fold.total for fold in folds) < sum(claim.set_sizes)
    also = "left-over images that no fold tested" if untested else ""
    if len(folds) <= _LISTED:
        cells = (f"{name.upper()} {slashed(getattr(fold, name) for fold in folds)}" for name in COUNTS)
        premise += f", with {', '.join(cells)},"
    allowance = allowance_in_words(granted, reading, question.reading, also)
    return Finding.possible(claim.id, f"{premise} can have these means", allowance, reading)


def _fold_sizes(size: int, folds: int) -> range:
    """What is left over may be shared out, or all go to one fold."""
    return range(size // folds, size // folds + size % folds + 1)


def _find_any_folds(windows: Windows, reading: Reading, sizes: Shape, folds: int) -> list[Matrix] | None:
    """As `_find_folds`, whether each class or the whole set was dealt out, and even if the rest was dropped."""
    (positives, negatives), total = sizes, sum(sizes)
    by_class = list(product(_fold_sizes(positives, folds), _fold_sizes(negatives, folds)))
    if found := _find_folds(windows, reading, sizes, folds, by_class, (positives % folds, negatives % folds)):
        return found
    # Accuracy depends only on the folds' sizes, which often settles it at once.
    whole, spare = [(size, 0) for size in _fold_sizes(total, folds)], total % folds
    accuracy = {metric: windows[metric] for metric in windows.keys() & {"accuracy"}}
    if not _find_folds(accuracy, "single", (total, 0), folds, whole, (spare, 0)):
        return None
    mixed = (
        (some, size - some)
        for size, _ in whole
        for some in range(max(1, size - negatives + folds - 1), min(size - 1, positives - folds + 1) + 1)
    )
    return _find_folds(windows, reading, sizes, folds, list(islice(mixed, _MOST_SHAPES + 1)), (spare, spare))


def _find_folds(
    windows: Windows,
    reading: Reading,
    sizes: Shape,
    folds: int,
    shapes: Sequence[Shape],
    spare: Shape = (0, 0),
) -> list[Matrix] | None:
    """Folds of these shapes whose means lie in `windows`. Up to `spare` images may go untested.

    The unknowns are, for each shape, how many folds have it, and their FN and FP in all.
    """
    if not 0 < len(shapes) <= _MOST_SHAPES:
        raise GaveUpError
    positives, negatives = np.array(shapes, dtype=np.float64).T
    zero, one = np.zeros(len(shapes)), np.eye(len(shapes))
    limits = [Limit(np.concatenate([zero + 1, zero, zero]), folds, folds)]
    for column, size, untested in zip((positives, negatives), sizes, spare, strict=True):
        limits.append(Limit(np.concatenate([column, zero, zero]), size - untested, size))
    for rows in ([-one * positives, one, 0 * one], [-one * negatives, 0 * one, one]):
        limits += [Limit(row, -np.inf, 0) for row in np.hstack(rows)]
    means = [(np.concatenate(_terms(m, reading, positives, negatives)) / folds, one) for m, one in windows.items()]
    most = np.repeat([folds, *sizes], len(shapes)).astype(np.float64)
    if (found := _solve(limits, means, most, np.ones(len(most)))) is None:
        return None
    return [
        _matrix(shape, (fn + turn) // count, (fp + turn) // count)
        for shape, (count, fn, fp) in zip(shapes, found.reshape(3, -1).T.astype(int).tolist(), strict=True)
        for turn in range(count)
    ]


def _find_runs(windows: Windows, reading: Reading, sizes: Shape, runs: int, trimmed: bool) -> list[Matrix] | None:
    """Runs on one test set. If they are trimmed, every metric drops the same two: one all right and one all wrong."""
    dropped = [_matrix(sizes, 0, 0), _matrix(sizes, *sizes)] if trimmed else []
    kept = runs - len(dropped)
    found = _find_folds(windows, reading, (sizes[0] * kept, sizes[1] * kept), kept, [sizes])
    return found and found + dropped


def _find_trimmed_runs(windows: Windows, reading: Reading, sizes: Shape, runs: int) -> list[Matrix] | None:
    """Runs on one test set whose means lie in `windows`, when each metric drops its own best and worst run.

    The unknowns are each run's FN and FP; then, for each metric and end, which run is dropped and its value. At first
    the counts need not be whole, which makes a proof far shorter. Where no whole ones are found, they are rounded.
    """
    width, ends = runs + 1, 2 * len(windows)
    unknowns = np.eye(2 * runs + ends * width)
    most, whole = np.ones(len(unknowns)), np.ones(len(unknowns))
    most[: 2 * runs], whole[: 2 * runs] = np.repeat(sizes, runs), 0
    limits, means = [], []
    # The first metric's two runs are fixed. With accuracy there, which ties the others together, proofs are short.
    for index, (metric, allowed) in enumerate(sorted(windows.items())):
        perfect, per_fn, per_fp = (float(term[0]) for term in _terms(metric, reading, *np.array([sizes], float).T))
        worst = perfect + per_fn * sizes[0] + per_fp * sizes[1]
        # Each run's distance from a perfect score, from 0 to 1.
        losses = (per_fn * unknowns[:runs] + per_fp * unknowns[runs : 2 * runs]) / (worst - perfect)
        kept = losses.sum(axis=0)
        for end, sign in enumerate((1, -1), 2 * index):
            start = 2 * runs + end * width
            chosen, dropped = unknowns[start : start + runs], unknowns[start + runs]
            whole[start + runs] = 0
            most[start + end + 1 : start + runs] = 0  # runs are interchangeable, so the first few will do
            most[start] = 0 if end == 1 else 1
            limits.append(Limit(chosen.sum(axis=0), 1, 1))
            for loss, choice in zip(losses, chosen, strict=True):
                gap = sign * (dropped - loss)
                limits += [Limit(SCALE * gap, 0, np.inf), Limit(SCALE * (gap + choice), -np.inf, SCALE)]
            kept = kept - dropped
        shifted = Window(Span(*(end - Fraction(perfect) for end in allowed.span)), allowed.drift)
        means.append((kept * (worst - perfect) / (runs - 2), shifted))
    if (found := _solve(limits, means, most, whole)) is None:
        return None
    whole[: 2 * runs] = 1
    with suppress(GaveUpError):
        if (counted := _solve(limits, means, most, whole)) is not None:
            found = counted
    return [_matrix(sizes, fn, fp) for fn, fp in found[: 2 * runs].reshape(2, -1).T.astype(int).tolist()]


def _terms(metric: str, reading: Reading, positives: Values, negatives: Values) -> list[Values]:
    """The metric without errors, and what one FN and one FP add to it."""
    perfect, with_fn, with_fp = (
        Rates.of_cells(positives - fn, fp, fn, negatives - fp, reading).plain(metric)
        for fn, fp in ((0, 0), (1, 0), (0, 1))
    )
    return [perfect, with_fn - perfect, with_fp - perfect]


def _solve(
    limits: Sequence[Limit], means: Sequence[tuple[Values, Window]], most: Values, whole: Values
) -> Values | None:
    """Adds the share of the drift as one more unknown."""
    limits = [Limit(np.append(weights, 0), low, high) for weights, low, high in limits]
    limits += [Limit.within(np.append(weights, -float(drift)), allowed) for weights, (allowed, drift) in means]
    found = solve(limits, np.append(most, 1), np.append(whole, 0))
    return None if found is None else found[:-1]


def _matrix(shape: Shape, fn: int, fp: int) -> Matrix:
    return Matrix(shape[0] - fn, fp, fn, shape[1] - fp)
