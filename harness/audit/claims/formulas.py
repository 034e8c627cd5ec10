"""Metrics from per-class rates. The same code runs on exact fractions and on arrays of bounds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from math import isqrt, prod
from typing import Any, NamedTuple

import numpy as np

from harness.audit.claims.claim import AVERAGES, RATE_CELLS, Figure, Matrix, Reading
from harness.audit.claims.rounding import STRICT, TINY, Allowance, Allowances, Span, needed
from harness.metrics import CHECKED, OVERALL

Number = Any  # a Fraction, or an array of floats

ROUNDED: Allowances = frozenset({Allowance.ROUNDED_INPUTS})
_AGAINST_THE_REST: Allowances = frozenset({Allowance.AGAINST_THE_REST})
_OF_AVERAGES: Allowances = frozenset({Allowance.F1_OF_AVERAGES})
# Covers the error of double precision, yet is less than the gap between two different ratios of counts.
_FLOAT_SLACK = 1e-9
_HUGE = 10**30  # stands in for a ratio without a bound
# A mean of ratios is not the ratio of the means, and papers print either. So these are checked for one class only.
RATIOS = frozenset({"lr_positive", "lr_negative", "dor"})


def ratio(part: Number, whole: Number) -> Number:
    """Zero where undefined, which keeps every metric monotone in the counts."""
    return part / (whole + (whole == 0))


def harmonic(first: Number, second: Number) -> Number:
    return ratio(2 * first * second, first + second)


def widest(first: Number, second: Number) -> Number:
    """The bounds that cover both of these."""
    return np.stack([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


@dataclass(frozen=True)
class Rates:
    """Each rate holds one value a class, against the rest; of two classes, the positive one is first."""

    sensitivity: Sequence[Number]
    specificity: Sequence[Number]
    ppv: Sequence[Number]
    npv: Sequence[Number]
    accuracy: Number
    shares: Sequence[Number]
    reading: Reading
    # Which way a tie is rounded: -1 or 1. Bounds have two rows, least and greatest, and round a tie each way.
    tie: Number = 1

    @staticmethod
    def of_counts(classes: Sequence[Sequence[Number]], reading: Reading) -> "Rates":
        """From each class's TP, FP, FN and TN."""
        total = sum(classes[0])
        return Rates(
            sensitivity=[ratio(tp, tp + fn) for tp, _, fn, _ in classes],
            specificity=[ratio(tn, tn + fp) for _, fp, _, tn in classes],
            ppv=[ratio(tp, tp + fp) for tp, fp, _, _ in classes],
            npv=[ratio(tn, tn + fn) for _, _, fn, tn in classes],
            accuracy=ratio(sum(cells[0] for cells in classes), total),
            shares=[ratio(tp + fn, total) for tp, _, fn, _ in classes],
            reading=reading,
        )

    @staticmethod
    def of_two(rates: Sequence[Number], accuracy: Number, share: Number, reading: Reading, tie: Number = 1) -> "Rates":
        """From the positive class's sensitivity, specificity, PPV and NPV."""
        tpr, tnr, ppv, npv = rates
        return Rates((tpr, tnr), (tnr, tpr), (ppv, npv), (npv, ppv), accuracy, (share, 1 - share), reading, tie)

    @staticmethod
    def of_cells(tp: Number, fp: Number, fn: Number, tn: Number, reading: Reading) -> "Rates":
        rates = ratio(tp, tp + fn), ratio(tn, tn + fp), ratio(tp, tp + fp), ratio(tn, tn + fn)
        total = tp + fp + fn + tn
        return Rates.of_two(rates, ratio(tp + tn, total), ratio(tp + fn, total), reading)

    @property
    def exact(self) -> bool:
        return isinstance(self.accuracy, Fraction)

    @property
    def fpr(self) -> list[Number]:
        return [1 - self._opposite(rate) for rate in self.specificity]

    @property
    def fnr(self) -> list[Number]:
        return [1 - self._opposite(rate) for rate in self.sensitivity]

    @property
    def youden(self) -> list[Number]:
        return [tpr + tnr - 1 for tpr, tnr in zip(self.sensitivity, self.specificity, strict=True)]

    def plain(self, metric: str) -> Number:
        return EXACT[metric](self)

    def ways(self, metric: str, figure: Figure, allowances: Allowances) -> Iterator[tuple[Allowances, Number]]:
        """Each way in which authors compute a metric, with the allowances that it takes."""
        yield STRICT, self.plain(metric)
        averaged = self.reading in AVERAGES
        if metric == "f1" and averaged and Allowance.F1_OF_AVERAGES in allowances:
            yield _OF_AVERAGES, harmonic(self.plain("ppv"), self.plain("sensitivity"))
        if metric == "balanced_accuracy" and allowances and len(self.shares) > 2:
            yield _AGAINST_THE_REST, _mean([*self.sensitivity, *self.specificity])
        if metric in ("accuracy", "mcc") and averaged and allowances and len(self.shares) > 2:
            yield _AGAINST_THE_REST, self._average([each.plain(metric) for each in self._each_class()])
        if Allowance.ROUNDED_INPUTS not in allowances or metric in (OVERALL | RATIOS) - {"balanced_accuracy"}:
            return
        for cut in (False, True) if Allowance.TRUNCATION in allowances else (False,):
            granted = ROUNDED | {Allowance.TRUNCATION} if cut else ROUNDED
            if metric == "f1":
                pairs = self._described(self.ppv, self.sensitivity)
                scores = [harmonic(*self._rounded(pair, figure, cut)) for pair in pairs]
                yield granted, self._average(scores)
                if averaged:
                    yield granted, self._average(self._rounded(scores, figure, cut))
                    yield granted, self._average(self._rounded([harmonic(*pair) for pair in pairs], figure, cut))
            elif metric == "balanced_accuracy":
                yield granted, _mean(self._rounded(self.sensitivity, figure, cut))
            elif metric == "youden":
                pairs = self._described(self.sensitivity, self.specificity)
                yield granted, self._average([sum(self._rounded(pair, figure, cut)) - 1 for pair in pairs])
                if averaged:
                    yield granted, self._average(self._rounded(self.youden, figure, cut))
            elif averaged:
                yield granted, self._average(self._rounded(getattr(self, metric), figure, cut))

    def way_ranges(
        self, metric: str, figure: Figure, allowances: Allowances
    ) -> Iterator[tuple[Allowances, Number, Number]]:
        """As `ways`, with the least and the greatest value that ties among the inputs leave."""
        ties_down = replace(self, tie=-1).ways(metric, figure, allowances)
        for (granted, low), (_, high) in zip(ties_down, self.ways(metric, figure, allowances), strict=True):
            yield granted, low, high

    def _opposite(self, value: Number) -> Number:
        """Of bounds, the other end: what falls as a rate rises takes its least value from the rate's greatest."""
        return value if isinstance(self.tie, int) else value[::-1]

    def _each_class(self) -> Iterator["Rates"]:
        for *rates, share in zip(self.sensitivity, self.specificity, self.ppv, self.npv, self.shares, strict=True):
            yield Rates.of_two(rates, share * rates[0] + (1 - share) * rates[1], share, "single")

    def _quotient(self, above: Sequence[str], below: Sequence[str]) -> Number:
        part, whole = (prod(self._rate(name) for name in names) for names in (above, below))
        if self.exact:
            return part / whole if whole else Fraction(_HUGE if part > 0 else 0)
        whole = self._opposite(whole)
        value = np.where(whole > 0, ratio(part, whole), float(_HUGE) * (part > 0))
        # A small divisor magnifies the error of floats, so bounds are widened in proportion.
        return value if isinstance(self.tie, int) else value * (1 + 1e-7 * self.tie)

    def _described(self, *rates: Sequence[Number]) -> list[tuple[Number, ...]]:
        classes = list(zip(*rates, strict=True))
        return {"single": classes[:1], "swapped": classes[1:]}.get(self.reading, classes)

    def _average(self, values: Sequence[Number]) -> Number:
        if len(values) == 1:
            return values[0]
        if self.reading == "macro":
            return _mean(values)
        ends: Number = sum(share * value for share, value in zip(self.shares, values, strict=True))
        if isinstance(self.tie, int):
            return ends
        # Of bounds: either end of the shares' range may give the extreme.
        return widest(ends, sum(share[::-1] * value for share, value in zip(self.shares, values, strict=True)))

    def _rounded(self, values: Sequence[Number], figure: Figure, cut: bool) -> list[Number]:
        scale = figure.unit.denominator
        half, slack = (Fraction(1, 2), TINY) if self.exact else (0.5, _FLOAT_SLACK)
        offset = slack if cut else half + slack * self.tie
        shifted = [value * scale + offset for value in values]
        return [Fraction(value // 1, scale) if self.exact else np.floor(value) / scale for value in shifted]

    def _rate(self, name: str) -> Number:
        return self._average([rate for (rate,) in self._described(getattr(self, name))])

    def _f1(self) -> Number:
        return self._average([harmonic(*pair) for pair in self._described(self.ppv, self.sensitivity)])

    def _kappa(self) -> Number:
        """The gain of accuracy over chance, as a share of that gain and the errors together."""
        informed, errors = self.youden, 1 - self.accuracy
        if isinstance(self.tie, int):
            gain = sum(one * share * (1 - share) for one, share in zip(informed, self.shares, strict=True))
            return ratio(gain, gain + errors)
        # Of bounds, over two classes: it rises with the gain, and either end of the rest may give the extreme.
        spread = np.minimum(self.shares[0] * (1 - self.shares[0][::-1]), 0.25)
        gain = 2 * informed[0] * np.where(informed[0] < 0, spread[::-1], spread)
        undefined = np.where(gain < 0, -1, 0)
        return widest(*(np.where(gain + end > 0, ratio(gain, gain + end), undefined) for end in errors))

    def _mcc(self) -> Number:
        if len(self.shares) > 2:  # Gorodkin's, in exact arithmetic only
            classes = list(zip(self.shares, self.sensitivity, self.fpr, self.youden, strict=True))
            gain = sum(share * (1 - share) * informed for share, _, _, informed in classes)
            predicted = [share * tpr + (1 - share) * fpr for share, tpr, fpr, _ in classes]
            spread = prod(1 - sum(share**2 for share in shares) for shares in (self.shares, predicted))
            return _signed_root(ratio(gain * abs(gain), spread))
        tpr, tnr, ppv, npv = self.sensitivity[0], self.specificity[0], self.ppv[0], self.npv[0]
        if self.exact:
            return _signed_root((tpr + tnr - 1) * abs(ppv + npv - 1))
        # Unlike the usual formula, each factor of this one is monotone, so it turns bounds into bounds.
        return np.sqrt(tpr * tnr * ppv * npv) - np.sqrt((1 - tpr) * (1 - tnr) * (1 - ppv) * (1 - npv))


# The metrics that a matrix settles. Each must turn bounds into bounds, as one that is monotone in every rate does.
EXACT: dict[str, Callable[[Rates], Number]] = {
    "accuracy": lambda rates: rates.accuracy,
    **{name: partial(Rates._rate, name=name) for name in (*RATE_CELLS, "youden")},
    "lr_positive": lambda rates: rates._quotient(["sensitivity"], ["fpr"]),
    "lr_negative": lambda rates: rates._quotient(["fnr"], ["specificity"]),
    "dor": lambda rates: rates._quotient(["sensitivity", "specificity"], ["fpr", "fnr"]),
    "f1": Rates._f1,
    "mcc": Rates._mcc,
    "balanced_accuracy": lambda rates: _mean(rates.sensitivity),
    "kappa": Rates._kappa,
}


class Identity(NamedTuple):
    metric: str
    inputs: tuple[str, ...]
    formula: Callable[..., Fraction]  # monotone in each input
    rule: str


def _over(part: Fraction, whole: Fraction) -> Fraction:
    return part / whole if whole > 0 else Fraction(_HUGE)


_RATES = ("sensitivity", "specificity")
# Authors often work these out from other printed figures.
IDENTITIES = (
    Identity("f1", ("ppv", "sensitivity"), harmonic, "2·PPV·sensitivity/(PPV + sensitivity)"),
    Identity("balanced_accuracy", _RATES, lambda tpr, tnr: (tpr + tnr) / 2, "(sensitivity + specificity)/2"),
    Identity("youden", _RATES, lambda tpr, tnr: tpr + tnr - 1, "sensitivity + specificity − 1"),
    Identity("fpr", ("specificity",), lambda tnr: 1 - tnr, "1 − specificity"),
    Identity("fnr", ("sensitivity",), lambda tpr: 1 - tpr, "1 − sensitivity"),
    Identity("lr_positive", _RATES, lambda tpr, tnr: _over(tpr, 1 - tnr), "sensitivity/(1 − specificity)"),
    Identity("lr_negative", _RATES, lambda tpr, tnr: _over(1 - tpr, tnr), "(1 − sensitivity)/specificity"),
    Identity("dor", _RATES, lambda tpr, tnr: _over(tpr * tnr, (1 - tpr) * (1 - tnr)), "LR+/LR−"),
    Identity("dor", ("lr_positive", "lr_negative"), _over, "LR+/LR−"),
)


def checked(figures: Mapping[str, Figure]) -> dict[str, Figure]:
    return {metric: figure for metric, figure in figures.items() if metric in EXACT}


def denominators(reading: Reading, positives: int | None, negatives: int | None, total: int | None) -> dict[str, int]:
    """For each metric that is a count out of a known size, that size."""
    own = {"single": (positives, negatives), "swapped": (negatives, positives)}.get(reading, (None, None))
    sizes = {"accuracy": total, "sensitivity": own[0], "specificity": own[1]}
    return {metric: size for metric, size in sizes.items() if size}


def _mean(values: Sequence[Number]) -> Number:
    return sum(values) / len(values)


def _signed_root(square: Fraction) -> Fraction:
    """Exact where the root has few decimals, and otherwise far closer than any printed figure's edge can lie."""
    scale = 9 * 10**60
    root = Fraction(isqrt(abs(square.numerator) * scale**2 // square.denominator), scale)
    return root if square >= 0 else -root


def exact_rates(classes: Sequence[Matrix], reading: Reading) -> Rates:
    """Of one two-class matrix, or of each class against the rest."""
    cells = [tuple(map(Fraction, (matrix.tp, matrix.fp, matrix.fn, matrix.tn))) for matrix in classes]
    tp, fp, fn, tn = cells[0]
    return Rates.of_cells(tp, fp, fn, tn, reading) if len(cells) == 1 else Rates.of_counts(cells, reading)


def is_undefined(metric: str, classes: Sequence[Matrix], reading: Reading) -> bool:
    """Whether the metric divides by zero for a class that the reading describes."""
    if len(classes) == 1:
        first = classes[0]
        other = Matrix(first.tn, first.fn, first.fp, first.tp)
        classes = {"single": [first], "swapped": [other]}.get(reading, [first, other])
    counts = np.array([(m.tp, m.fn, m.fp, m.tn) for m in classes], float).T
    formula = CHECKED[metric].formula
    return formula is not None and not formula(*counts)[1].all()


def from_printed(
    metric: str, figures: Mapping[str, Figure], reading: Reading, allowances: Allowances
) -> Allowances | None:
    """What it takes for a figure to follow from other printed ones, whatever the matrix; None if it does not."""
    granted = ROUNDED | _OF_AVERAGES if metric == "f1" and reading in AVERAGES else ROUNDED
    if not granted <= allowances:
        return None
    for identity in IDENTITIES:
        if identity.metric == metric and figures.keys() >= set(identity.inputs):
            value = identity.formula(*(figures[name].exact for name in identity.inputs))
            if (last_digit := needed(figures[metric], Span(value, value), allowances)) is not None:
                return granted | last_digit
    return None


def for_counts(figures: Mapping[str, Figure], reading: Reading, allowances: Allowances) -> Allowances:
    """Where F1's inputs are printed to its own decimals, those are the rounded inputs, and no others are tried."""
    decimals = [figures[metric].decimals for metric in ("f1", "ppv", "sensitivity") if metric in figures]
    printed = len(decimals) == 3 and len(set(decimals)) == 1 and reading not in AVERAGES
    return allowances - ROUNDED if printed else allowances


def fit(
    classes: Sequence[Matrix], figures: Mapping[str, Figure], reading: Reading, allowances: Allowances
) -> Allowances | None:
    """In exact arithmetic: the allowances with which these counts give all the figures, or None if they do not."""
    rates = exact_rates(classes, reading)
    granted = STRICT
    for metric, figure in figures.items():
        options = _options(rates, metric, figure, for_counts(figures, reading, allowances))
        if is_undefined(metric, classes, reading):
            if Allowance.UNDEFINED not in allowances:
                return None
            if metric in ("mcc", "kappa") or (metric not in OVERALL and reading not in AVERAGES):
                options = [STRICT] if figure.value == 0 or (figure.value == 1 and metric != "mcc") else []
            options = [option | {Allowance.UNDEFINED} for option in options]
        if (derived := from_printed(metric, figures, reading, allowances)) is not None:
            options.append(derived)
        if not options:
            return None
        granted |= min(options, key=len)
    return granted


def _options(rates: Rates, metric: str, figure: Figure, allowances: Allowances) -> list[Allowances]:
    options = []
    for granted, low, high in rates.way_ranges(metric, figure, allowances):
        if (last_digit := needed(figure, Span(low, high), allowances)) is not None:
            options.append(granted | last_digit)
            if not granted:
                break
    return options
