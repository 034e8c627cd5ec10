"""Relations between metrics that hold at any test size and can be checked by hand."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from itertools import product
from math import sqrt

from harness.audit.claims.claim import Figure, listed
from harness.audit.claims.formulas import IDENTITIES, RATIOS, for_counts, from_printed, harmonic
from harness.audit.claims.rounding import Allowance, Allowances, Span, span
from harness.metrics import OVERALL, metric_title


class Scope(IntEnum):
    """What the figures describe. A relation that holds in one scope holds in all those before it."""

    ONE_CLASS = 0  # of one two-class matrix
    ONE_MATRIX = 1  # also averages over its two classes
    TWO_CLASSES = 2  # also means over folds
    ANY = 3  # also more classes


@dataclass(frozen=True)
class Conflict:
    metrics: tuple[str, ...]
    words: str


@dataclass(frozen=True)
class _Relation:
    scope: Scope
    metric: str
    at_most: bool
    inputs: tuple[str, ...]
    limit: Callable[..., Fraction]  # monotone in each input
    rule: str


def _root(first: Fraction, second: Fraction) -> Fraction:
    return Fraction(sqrt(max(float(first + second - 1), 0)) + 1e-12)


def _excess(first: Fraction, second: Fraction) -> Fraction:
    return first + second - 1


def _of_pair(pair: tuple[str, str]) -> Iterator[_Relation]:
    first, second = (metric_title(metric) for metric in pair)
    between = f"accuracy lies between {first} and {second}"
    yield _Relation(Scope.ONE_CLASS, "accuracy", True, pair, max, between)
    yield _Relation(Scope.ONE_CLASS, "accuracy", False, pair, min, between)
    yield _Relation(Scope.ONE_CLASS, "mcc", True, pair, _root, f"MCC ≤ √({first} + {second} − 1)")
    yield _Relation(Scope.TWO_CLASSES, "accuracy", False, pair, _excess, f"accuracy ≥ {first} + {second} − 1")


def _of_identities() -> Iterator[_Relation]:
    """The linear ones survive averaging."""
    scopes = {"balanced_accuracy": Scope.TWO_CLASSES} | dict.fromkeys(("youden", "fpr", "fnr"), Scope.ANY)
    for (metric, inputs, formula, rule), at_most in product(IDENTITIES, (True, False)):
        scope = scopes.get(metric, Scope.ONE_CLASS)
        yield _Relation(scope, metric, at_most, inputs, formula, f"{metric_title(metric)} = {rule}")


_ACCURACY, _F1_INPUTS = ("accuracy",), ("ppv", "sensitivity")
_HARMONIC = "2·PPV·sensitivity/(PPV + sensitivity)"
_RELATIONS = (
    _Relation(Scope.ONE_MATRIX, "mcc", True, _ACCURACY, lambda a: a / (2 - a), "MCC ≤ accuracy/(2 − accuracy)"),
    _Relation(
        Scope.ONE_MATRIX, "mcc", False, _ACCURACY, lambda a: (a - 1) / (a + 1), "MCC ≥ (accuracy − 1)/(accuracy + 1)"
    ),
    *_of_identities(),
    *_of_pair(("sensitivity", "specificity")),
    *_of_pair(("ppv", "npv")),
    _Relation(Scope.TWO_CLASSES, "f1", True, _ACCURACY, lambda a: 2 * a / (1 + a), "F1 ≤ 2·accuracy/(1 + accuracy)"),
    _Relation(Scope.TWO_CLASSES, "mcc", True, _ACCURACY, lambda a: a, "MCC ≤ accuracy"),
    _Relation(Scope.ANY, "kappa", True, _ACCURACY, lambda a: a, "kappa ≤ accuracy"),
    _Relation(Scope.ANY, "f1", True, _F1_INPUTS, harmonic, f"F1 ≤ {_HARMONIC}"),
    _Relation(Scope.ANY, "f1", False, _F1_INPUTS, _excess, "F1 ≥ PPV + sensitivity − 1"),
)


def safe_spans(figures: Mapping[str, Figure], allowances: Allowances, scope: Scope) -> dict[str, Span]:
    """Wide enough to hold each true value, however often rounded inputs were averaged or combined on the way."""
    spans = {metric: span(figure, allowances) for metric, figure in figures.items()}
    if Allowance.ROUNDED_INPUTS not in allowances:
        return spans
    averagings = min(scope.value, 2)
    unprinted = Allowance.ROUNDED_INPUTS in for_counts(figures, "macro" if averagings else "single", allowances)
    for metric, (low, high) in spans.items():
        # Overall figures are averaged over folds, but not over classes. F1 moves by up to twice its inputs' error.
        steps = int(scope >= Scope.TWO_CLASSES) if metric in OVERALL else averagings
        steps += {"f1": 2 if unprinted else 0, "youden": 2, "balanced_accuracy": 1}.get(metric, 0)
        spans[metric] = Span(low - steps * figures[metric].unit / 2, high + steps * figures[metric].unit)
    return {m: one for m, one in spans.items() if from_printed(m, figures, "single", allowances) is None}


def broken_relation(figures: Mapping[str, Figure], spans: Mapping[str, Span], scope: Scope) -> Conflict | None:
    """The first relation that no values within `spans` obey."""
    for relation in _RELATIONS:
        metrics = (relation.metric, *relation.inputs)
        if relation.scope < scope or not spans.keys() >= set(metrics):
            continue
        ends = [[max(Fraction(0), end if m in RATIOS else min(end, 1)) for end in spans[m]] for m in relation.inputs]
        limit = (max if relation.at_most else min)(relation.limit(*corner) for corner in product(*ends))
        (low, high), figure = spans[relation.metric], figures[relation.metric]
        if low > limit if relation.at_most else high < limit:
            verb, bound = ("allow", "most") if relation.at_most else ("need", "least")
            given = f"{listed(figures, relation.inputs)} {verb}{'s' if len(ends) == 1 else ''}"
            allowed = f"{metric_title(relation.metric)} of at {bound} {figure.styled(limit)}"
            return Conflict(metrics, f"At any test size, {relation.rule}: {given} {allowed}, not {figure.text}.")
    return None
