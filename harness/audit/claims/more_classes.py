"""Judging averages over more than two classes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from harness.audit.claims.bounds import Scope, broken_relation, safe_spans
from harness.audit.claims.boxes import GaveUpError, Values
from harness.audit.claims.claim import (
    AVERAGES,
    Claim,
    Figure,
    Finding,
    Matrix,
    Reading,
    listed,
    right_of_predicted,
    slashed,
)
from harness.audit.claims.formulas import Rates, exact_rates, fit, ratio
from harness.audit.claims.rounding import READINGS, Allowances, Span, allowance_in_words, in_words, span, strict_first
from harness.audit.claims.search import Question
from harness.audit.claims.two_classes import GAVE_UP
from harness.metrics import metric_title
from harness.text import joined

_STEPS = 9_000_000
_COST_OF_A_CLASS = 3000  # in steps, of a candidate that is checked in exact arithmetic
_BATCH = 10_000
_SLACK = 1e-11


def judge_classes(claim: Claim, figures: Mapping[str, Figure], allowances: Allowances) -> Finding:
    def undecided(reason: str) -> Finding:
        return Finding(id=claim.id, verdict="undecided", reason=reason)

    if conflict := broken_relation(figures, safe_spans(figures, allowances, Scope.ANY), Scope.ANY):
        return Finding(id=claim.id, verdict="impossible", reason=conflict.words, conflict=conflict.metrics)
    if not claim.class_sizes:
        return undecided("These may be averages over more than two classes. `class_sizes` would settle it.")
    readings = [reading for reading in AVERAGES if reading == claim.reading] or AVERAGES
    searched = {metric: figure for metric, figure in figures.items() if metric != "mcc"}
    sizes = slashed(claim.class_sizes)
    try:
        for reading in readings:
            if not (found := _search(claim.class_sizes, searched, reading, allowances)):
                continue
            if "mcc" in figures:
                return undecided("All figures but MCC fit. MCC has several definitions for more than two classes.")
            classes, granted, own_accuracy = found
            words = f"Classes of {sizes} images, with {right_of_predicted(classes)}, give every figure"
            words += f" as {READINGS[reading]}{f', allowing for {joined(in_words(granted))}' if granted else ''}."
            needs = [allowance_in_words(granted, reading, claim.reading), own_accuracy]
            allowance = "; ".join(filter(None, needs)) or None
            return Finding(id=claim.id, verdict="possible", reason=words, allowance=allowance, reading=reading)
    except GaveUpError:
        return undecided(GAVE_UP)
    words = f"No matrix with classes of {sizes} images gives {listed(searched)} as"
    if claim.reading not in AVERAGES:
        return undecided(f"{words} averages. If they describe one class, give its `positives` and `negatives`.")
    reason = f"{words} {READINGS[reading]}.{_without_one(claim.class_sizes, searched, reading, allowances)}"
    return Finding(id=claim.id, verdict="impossible", reason=reason, conflict=tuple(searched))


def _without_one(sizes: Sequence[int], figures: Mapping[str, Figure], reading: Reading, allowances: Allowances) -> str:
    """Names a figure without which the others fit. Accuracy stays, as it keeps the search small."""
    for metric in [metric for metric in reversed(list(figures)) if metric != "accuracy"]:
        with suppress(GaveUpError):
            if found := _search(sizes, {m: f for m, f in figures.items() if m != metric}, reading, allowances):
                value = figures[metric].styled(exact_rates(found[0], reading).plain(metric))
                return f" One that gives all the others has {metric_title(metric)} {value}."
    return ""


def _search(
    sizes: Sequence[int], figures: Mapping[str, Figure], reading: Reading, allowances: Allowances
) -> tuple[list[Matrix], Allowances, str | None] | None:
    """Each class's counts, the allowances they need, and how accuracy was read if not as the share that is right."""
    total, others = sum(sizes), {metric: figure for metric, figure in figures.items() if metric != "accuracy"}
    for allowed in strict_first(allowances):
        low, high = span(figures["accuracy"], allowed) if "accuracy" in figures else (Fraction(0), Fraction(1))
        errors = Span(1 - high, 1 - low).counts(total)
        for classes in _candidates(sizes, errors, others, reading, allowed):
            if (granted := fit(classes, figures, reading, allowed)) is not None:
                return classes, granted, None
    if allowances and "accuracy" in figures and reading == "macro":
        # Against the rest, an error counts for two classes; rounding each class's accuracy adds a unit.
        half, unit = Fraction(len(sizes), 2), figures["accuracy"].unit
        errors = Span((1 - high - unit) * half, (1 - low + unit) * half).counts(total)
        for classes in _candidates(sizes, errors, others, reading, allowances):
            if (granted := fit(classes, others, reading, allowances)) is not None:
                return classes, granted, "accuracy averaged over each class against the rest"
    return None


def _candidates(
    sizes: Sequence[int], errors: range, figures: Mapping[str, Figure], reading: Reading, allowances: Allowances
) -> Iterator[list[Matrix]]:
    """All metrics depend only on each class's FN and FP, so these are enumerated in place of whole matrices."""
    total, steps, column = sum(sizes), _STEPS, np.array(sizes)[:, None]
    question = Question(figures, reading=reading, allowances=allowances)
    loose = safe_spans(figures, allowances, Scope.ONE_MATRIX)
    weights = column[:, 0] / total if reading == "weighted" else np.full(len(sizes), 1 / len(sizes))
    for wrong in errors:
        if (steps := steps - comb(wrong + len(sizes) - 1, wrong) * len(sizes)) < 0:
            raise GaveUpError
        splits = _splits(wrong, len(sizes))
        missed = splits[:, (splits <= column).all(axis=0)]
        missed = missed[:, _within(weights @ (1 - missed / column), loose.get("sensitivity"))]
        per_batch = max(1, _BATCH // splits.shape[1])
        for start in range(0, missed.shape[1], per_batch):
            some = missed[:, start : start + per_batch]
            fn, fp = np.repeat(some, splits.shape[1], axis=1), np.tile(splits, some.shape[1])
            # No image is both missed by a class and wrongly given to it; any such FN and FP do form a matrix.
            keep = (fn + fp <= wrong).all(axis=0)
            keep &= _within(weights @ ratio(column - fn, column - fn + fp), loose.get("ppv"))
            fn, fp = fn[:, keep], fp[:, keep]
            cells = np.stack([column - fn, fp, fn, total - column - fp], axis=1)  # class, cell, candidate
            cells = cells[:, :, _may_fit(cells, question)]
            for candidate in cells.transpose(2, 0, 1).astype(int).tolist():
                yield [Matrix(*each) for each in candidate]
                if (steps := steps - _COST_OF_A_CLASS * len(sizes)) < 0:
                    raise GaveUpError
            if (steps := steps - len(keep) * len(sizes)) < 0:
                raise GaveUpError


def _may_fit(cells: Values, question: Question) -> NDArray[np.bool_]:
    rates = Rates.of_counts([list(each) for each in cells], question.reading)
    keep = np.ones(cells.shape[2], dtype=bool)
    for metric, (low, high) in question.limits.items():
        if keep.any():
            ways = rates.way_ranges(metric, question.figures[metric], question.allowances)
            keep &= np.logical_or.reduce([(least <= high) & (most >= low) for _, least, most in ways])
    return keep


def _within(values: Values, allowed: Span | None) -> NDArray[np.bool_]:
    low, high = allowed.floats(_SLACK) if allowed else (-np.inf, np.inf)
    return (values >= low) & (values <= high)


@lru_cache(maxsize=32)
def _splits(count: int, parts: int) -> Values:
    """Every way to share `count` among `parts`, one a column."""
    shares, left = np.empty((0, 1), dtype=np.int64), np.array([count])
    for _ in range(parts - 1):
        parent = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parent)) - np.searchsorted(parent, parent)
        shares, left = np.vstack([shares[:, parent], taken]), left[parent] - taken
    return np.vstack([shares, left]).astype(np.float64)
