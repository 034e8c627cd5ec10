"""Is there a two-class confusion matrix that gives these figures?

Every metric rises with TP and TN and falls with FP and FN. So two corners of a box of matrices bound all its metrics,
and a box whose bounds miss a figure holds no witness. Floats only rule boxes out, with slack; a witness is exact.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from harness.audit.claims.boxes import Boxes, GaveUpError, Values, descend
from harness.audit.claims.claim import AVERAGES, MAX_TEST_SIZE, RATE_CELLS, Figure, Matrix, Reading
from harness.audit.claims.formulas import Rates, exact_rates, fit, for_counts, from_printed, ratio, widest
from harness.audit.claims.rounding import STRICT, Allowance, Allowances, Span, around, span

_STEPS = 3_000_000
_FEW_STEPS = 150_000  # where a search only chooses words or an example
_SLACK = 1e-11
_PAST_SLACK = _SLACK + 1e-14
_TIE = np.array([[-1.0], [1.0]])
_GRID = 2**26  # cells along each rate where the test size is unknown
_MIRRORED = {"tp": "tn", "tn": "tp", "fp": "fn", "fn": "fp"}
_EXAMPLE_SIZES = [digit * 10**power for power in range(1, 10) for digit in (1, 2, 5)]


class Fit(NamedTuple):
    matrix: Matrix
    reading: Reading
    granted: Allowances


class Question(Struct, frozen=True, dict=True):
    figures: Mapping[str, Figure]
    positives: int | None = None
    negatives: int | None = None
    total: int | None = None
    counts: Mapping[str, int] = {}
    reading: Reading = "single"
    allowances: Allowances = STRICT
    reach: Fraction | None = None  # in place of rounding: so many units of each figure's last digit

    @cached_property
    def spans(self) -> dict[str, Span]:
        """The values left to each metric. One that follows from the printed inputs rules nothing out."""
        if self.reach is not None:
            return {metric: around(figure, self.reach) for metric, figure in self.figures.items()}
        bound = [m for m in self.figures if from_printed(m, self.figures, self.reading, self.allowances) is None]
        return {metric: span(self.figures[metric], self.allowances) for metric in bound}

    @cached_property
    def limits(self) -> dict[str, tuple[float, float]]:
        return {metric: allowed.floats(_SLACK) for metric, allowed in self.spans.items()}

    @cached_property
    def count_allowances(self) -> Allowances:
        return for_counts(self.figures, self.reading, self.allowances)

    @cached_property
    def error_ranges(self) -> tuple[range | None, range | None]:
        """FN and FP, as far as a class's size, its counts and its own rate settle them."""
        own = {"single": ("sensitivity", "specificity"), "swapped": ("specificity", "sensitivity")}
        first, second = own.get(self.reading, ("", ""))
        return self._errors(self.positives, "tp", "fn", first), self._errors(self.negatives, "tn", "fp", second)

    def _errors(self, size: int | None, right: str, wrong: str, metric: str) -> range | None:
        if wrong in self.counts and size is None:
            return range(self.counts[wrong], self.counts[wrong] + 1)
        if size is None:
            return None
        correct = self.spans[metric].counts(size) if metric in self.spans and size else range(size + 1)
        least, most = size - correct.stop + 1, size - correct.start
        for count in (self.counts.get(wrong), size - self.counts[right] if right in self.counts else None):
            if count is not None:
                least, most = max(least, count), min(most, count)
        return range(least, most + 1)

    def check(self, matrix: Matrix) -> Fit | None:
        if any(getattr(matrix, name) != count for name, count in self.counts.items()):
            return None
        granted = fit([matrix], self.figures, self.reading, self.allowances)
        return None if granted is None else Fit(matrix, self.reading, granted)


def find(question: Question, *, quick: bool = False) -> Fit | None:
    """A witness, or None if there provably is none. Raises GaveUpError if it can show neither."""
    steps = _FEW_STEPS if quick else _STEPS
    if question.total is not None:
        return _first_fit(question, _matrices(question, steps)) or _with_undefined_as_one(question)
    if question.positives is None and question.negatives is None and not question.counts:
        return _at_any_size(question, steps)
    if any(errors is not None and not errors for errors in question.error_ranges):
        return None
    without_sizes = Question(question.figures, reading=question.reading, allowances=question.allowances)
    if _at_any_size(without_sizes, steps) is None:
        return None
    known = max(question.positives or 0, question.negatives or 0, *question.counts.values(), 10)
    for largest in (2 * known, 100 * known, MAX_TEST_SIZE):
        if found := _first_fit(question, _matrices(question, _FEW_STEPS, largest)):
            return found
    raise GaveUpError


def nearest(question: Question) -> Matrix | None:
    """The matrix of the given size whose worst miss, in units of the last digit, is least (to within 2%)."""
    best, reach = None, Fraction(2 * 10**6)
    with suppress(GaveUpError):
        while matrix := next(_matrices(replace(question, allowances=STRICT, reach=reach), _FEW_STEPS), None):
            rates = exact_rates([matrix], question.reading)
            misses = [abs(rates.plain(m) - figure.exact) / figure.unit for m, figure in question.figures.items()]
            if (miss := max(misses, default=Fraction(0))) > reach:
                break
            best, reach = matrix, Fraction(float(miss) * 0.98)
            if miss <= 0.5:
                break
    return best


def _first_fit(question: Question, matrices: Iterator[Matrix]) -> Fit | None:
    return next(filter(None, map(question.check, matrices)), None)


def _with_undefined_as_one(question: Question) -> Fit | None:
    """The bounds take an undefined rate for 0, but some libraries print 1. So try each 1 with its cells empty."""
    if Allowance.UNDEFINED not in question.allowances or question.reading in AVERAGES:
        return None
    for metric in ("sensitivity", "specificity", "ppv", "npv", "f1"):
        if metric not in question.figures or question.figures[metric].value != 1:
            continue
        cells = ("tp", "fp", "fn") if metric == "f1" else RATE_CELLS[metric]
        empty = dict.fromkeys(cells if question.reading == "single" else (_MIRRORED[cell] for cell in cells), 0)
        others = {other: figure for other, figure in question.figures.items() if other != metric}
        found = find(replace(question, figures=others, counts={**question.counts, **empty}))
        if found and (found := question.check(found.matrix)):
            return found
    return None


def _matrices(question: Question, steps: int, largest: int = 0) -> Iterator[Matrix]:
    """Whole matrices that the bounds cannot rule out. Without a total, a class has up to `largest` images."""
    total, counts = question.total, question.counts
    any_count = range((total or largest) + 1)
    errors = any_count if total else range(2 * largest + 1)
    if total and "accuracy" in question.spans:
        correct = question.spans["accuracy"].counts(total)
        errors = range(total - correct.stop + 1, total - correct.start + 1)
    if not errors:
        return
    ranges = [
        any_count if question.positives is None else range(question.positives, question.positives + 1),
        *(any_count if each is None else each for each in question.error_ranges),
    ]
    ranges[1:] = [range(each.start, min(each.stop, errors.stop)) for each in ranges[1:]]
    if not total:
        ranges.append(any_count if question.negatives is None else range(question.negatives, question.negatives + 1))

    def assess(boxes: Boxes) -> Values:
        positives, fn, fp = boxes[:, 0], boxes[::-1, 1], boxes[::-1, 2]  # row 0 is the worst corner, row 1 the best
        negatives = total - positives[::-1] if total else boxes[:, 3]
        tp, tn, wrong = positives - fn, negatives - fp, fn + fp
        open_boxes = (tp[1] >= 0) & (tn[1] >= 0) & (wrong[0] >= errors.start) & (wrong[1] < errors.stop)
        for name, cell in (("tp", tp), ("tn", tn)):
            if name in counts:
                open_boxes &= (cell[0] <= counts[name]) & (counts[name] <= cell[1])
        rates = Rates.of_cells(np.maximum(tp, 0), fp, fn, np.maximum(tn, 0), question.reading)
        share = ratio(positives, positives + negatives[::-1])
        accuracy = 1 - wrong / total if total else rates.accuracy
        rates = dataclasses.replace(rates, accuracy=accuracy, shares=(share, 1 - share), tie=_TIE)
        return _scores(question, rates, open_boxes)

    for positives, fn, fp, *rest in descend(ranges, assess, steps):
        negatives = total - positives if total else rest[0]
        if positives + negatives:
            yield Matrix(positives - fn, fp, fn, negatives - fp)


def _at_any_size(question: Question, steps: int) -> Fit | None:
    """Search real shares of positives, sensitivities and specificities; scale what survives up to whole counts."""

    def assess(boxes: Boxes) -> Values:
        share, tpr, tnr = ((boxes + np.array([0, 1])[:, None, None]) / _GRID).transpose(1, 0, 2)
        other = 1 - share[::-1]
        ppv = ratio(share * tpr, share * tpr + (1 - share) * (1 - tnr))
        npv = ratio(other * tnr, other * tnr + (1 - other) * (1 - tpr))
        accuracy = widest(*(end * tpr + (1 - end) * tnr for end in share))
        rates = Rates.of_two((tpr, tnr, ppv, npv), accuracy, share, question.reading, _TIE)
        return _scores(question, rates, np.ones(share.shape[1], dtype=bool))

    with suppress(GaveUpError):
        if (point := next(descend([range(_GRID)] * 3, assess, steps), None)) is None:
            return None
        share, tpr, tnr = ((cell + 0.5) / _GRID for cell in point)
        if found := _first_fit(question, (_scaled(share, tpr, tnr, size) for size in _EXAMPLE_SIZES)):
            return found
    # Near an empty row or column of the matrix, these bounds stay wide however small the box. Whole counts do not.
    for total in (200, 10_000, 1_000_000):
        with suppress(GaveUpError):
            if found := _first_fit(question, _matrices(replace(question, total=total), _FEW_STEPS)):
                return found
    raise GaveUpError


def _scaled(share: float, tpr: float, tnr: float, size: int) -> Matrix:
    positives = min(max(round(share * size), 1), size - 1)
    tp, tn = round(tpr * positives), round(tnr * (size - positives))
    return Matrix(tp, size - positives - tn, positives - tp, tn)


def _scores(question: Question, rates: Rates, open_boxes: NDArray[np.bool_]) -> Values:
    """Infinity for a box that misses a figure; else its worst miss, in units of the last digit."""
    worst = np.zeros(len(open_boxes))
    for metric, (low, high) in question.limits.items():
        figure = question.figures[metric]
        (_, plain), *others = rates.ways(metric, figure, question.count_allowances)
        reached = (plain[0] <= high) & (plain[1] >= low)
        for granted, value in others:
            # Whole regions of matrices round to the same inputs, and these can sit right on truncation's open end.
            open_end = Allowance.TRUNCATION in question.allowances and Allowance.ROUNDED_INPUTS in granted
            reached |= (value[0] <= (high - _PAST_SLACK if open_end else high)) & (value[1] >= low)
        open_boxes &= reached
        if not open_boxes.any():
            break
        miss = np.maximum(plain[1] - figure.value, figure.value - plain[0]) * figure.unit.denominator
        worst = np.maximum(worst, miss)
    # Other things being equal, an example with classes of like size is the easier to believe.
    imbalance = np.abs(rates.shares[0] - 0.5).max(axis=0)
    return np.where(open_boxes, np.maximum(worst, 0.1) + 0.01 * imbalance, np.inf)
