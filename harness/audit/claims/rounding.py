"""Which true values a printed figure may stand for, and what must be allowed for that."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from math import ceil, floor
from operator import mul
from typing import NamedTuple

from harness.audit.claims.claim import Figure, Reading


class Allowance(Enum):
    """An honest way to print a figure other than rounding it once. They may be mixed within a row."""

    TRUNCATION = "truncation"
    TWICE = "rounding twice"
    ROUNDED_INPUTS = "figures computed from rounded inputs"
    F1_OF_AVERAGES = "F1 of the averaged PPV and sensitivity"
    AGAINST_THE_REST = "an overall figure averaged over each class against the rest"
    UNDEFINED = "an undefined value printed as 0 or 1"


Allowances = frozenset[Allowance]
STRICT: Allowances = frozenset()
LENIENT: Allowances = frozenset(Allowance)

READINGS: dict[Reading, str] = {
    "single": "the positive class's figures",
    "swapped": "swapped classes",
    "macro": "macro averages",
    "weighted": "weighted averages",
}

_HALF = Fraction(1, 2)
_TWICE = Fraction(5, 9)  # 0.4445 becomes 0.445, 0.45, 0.5 and 1
# Stands in for an open end: far below the gap between any metric of a test set within the limit and such an end.
TINY = Fraction(1, 10**80)


class Span(NamedTuple):
    low: Fraction
    high: Fraction

    def meets(self, other: "Span") -> bool:
        return self.low <= other.high and other.low <= self.high

    def floats(self, slack: float) -> tuple[float, float]:
        """The ends, moved outwards by more than the error of what they are held against."""
        return float(self.low) - slack, float(self.high) + slack

    def counts(self, size: int) -> range:
        """The counts out of `size` whose share lies inside."""
        return range(max(0, ceil(self.low * size)), min(size, floor(self.high * size)) + 1)


def around(figure: Figure, units: Fraction | int) -> Span:
    value, reach = figure.exact, figure.unit * units
    return Span(value - reach, value + reach)


@lru_cache(maxsize=4096)
def span(figure: Figure, allowances: Allowances) -> Span:
    low, high = around(figure, _TWICE if Allowance.TWICE in allowances else _HALF)
    if Allowance.TRUNCATION in allowances:
        cut = around(figure, 1 - TINY)
        low, high = cut.low if figure.value <= 0 else low, cut.high
    return Span(low, high)


def agree(first: Figure, second: Figure) -> bool:
    """Whether two figures may print one value."""
    if first.decimals == second.decimals:
        return first.value == second.value
    return span(first, LENIENT).meets(span(second, LENIENT))


def weighted_mean(spans: Iterable[Span], weights: Sequence[int]) -> Span:
    low, high = (sum(map(mul, ends, weights), Fraction(0)) / sum(weights) for ends in zip(*spans, strict=True))
    return Span(low, high)


def strict_first(allowances: Allowances) -> list[Allowances]:
    return [STRICT, allowances] if allowances else [STRICT]


def needed(figure: Figure, value: Span, allowances: Allowances) -> Allowances | None:
    """What it takes to print some number in `value` as `figure`, or None if nothing allowed does."""
    ways = [STRICT, *(frozenset({one}) for one in (Allowance.TRUNCATION, Allowance.TWICE) if one in allowances)]
    return next((way for way in ways if span(figure, way).meets(value)), None)


def needed_for_means(
    figures: Mapping[str, Figure], values: Callable[[str], Sequence[Fraction]], allowances: Allowances
) -> Allowances | None:
    """What it takes for each figure to be the mean of its metric's values, or None."""
    granted = STRICT
    for metric, figure in figures.items():
        mean = statistics.mean(values(metric))
        if (last_digit := needed(figure, Span(mean, mean), allowances)) is None:
            return None
        granted |= last_digit
    return granted


def in_words(granted: Allowances) -> list[str]:
    return [allowance.value for allowance in Allowance if allowance in granted]


def allowance_in_words(granted: Allowances, reading: Reading, stated: Reading | None, also: str = "") -> str | None:
    """All that a fit needs beyond plain rounding of the stated reading."""
    other_reading = READINGS[reading] if reading != stated else ""
    return "; ".join(filter(None, [also, other_reading, *in_words(granted)])) or None
