"""Judging one row, taken exactly as it was read."""

from collections.abc import Mapping
from fractions import Fraction
from typing import get_args

from msgspec.structs import replace

from harness.audit.claims.bounds import Conflict, Scope
from harness.audit.claims.claim import (
    AVERAGES,
    COUNTS,
    MAX_DECIMALS,
    RATE_CELLS,
    Claim,
    Figure,
    Finding,
    Reading,
    listed,
    slashed,
)
from harness.audit.claims.formulas import RATIOS, checked
from harness.audit.claims.means import judge_mean
from harness.audit.claims.more_classes import judge_classes
from harness.audit.claims.rounding import Allowances, Span, needed, span
from harness.audit.claims.search import Question
from harness.audit.claims.two_classes import judge_matrix
from harness.metrics import metric_title
from harness.text import joined


def judge_as_given(claim: Claim, allowances: Allowances) -> Finding:
    counted = cell_conflict(claim, allowances) or with_fractions(claim)
    if isinstance(counted, Conflict):
        return Finding(id=claim.id, verdict="impossible", reason=counted.words, conflict=counted.metrics)
    return _judge_counted(counted, allowances)


def unchecked_ratios(claim: Claim) -> list[str]:
    averaged = _is_stated_average(claim) or (claim.has_more_classes and is_averaged(claim))
    return [metric for metric in claim.figures if metric in RATIOS and averaged]


def is_averaged(claim: Claim) -> bool:
    """Whether the figures are, or may be, averages over the classes."""
    one_class = claim.label or claim.counts or claim.has_sizes
    return claim.reading in AVERAGES or (claim.reading is None and not one_class)


def _judge_counted(claim: Claim, allowances: Allowances) -> Finding:
    figures = {m: figure for m, figure in checked(claim.figures).items() if m not in unchecked_ratios(claim)}
    if len(claim.set_sizes) > 2:
        claim = replace(claim, classes=len(claim.set_sizes))
    if claim.is_mean:  # its counts, if any, are sums or means themselves
        claim = replace(claim, tp=None, fp=None, fn=None, tn=None)
    if not figures and not claim.counts:
        if "auc" in claim.figures:
            return Finding(id=claim.id, verdict="undecided", reason="AUC does not follow from a confusion matrix.")
        return Finding(id=claim.id, verdict="undecided", reason="There is nothing to check.")
    if words := _size_conflict(claim):
        swapped = replace(claim, positives=claim.negatives, negatives=claim.positives)
        if allowances and claim.kind is None and claim.positives and claim.negatives and not _size_conflict(swapped):
            finding = _judge_counted(swapped, allowances)
            if finding.verdict == "possible":
                allowance = "; ".join(filter(None, ["class sizes swapped", finding.allowance]))
                reason = f"{words} With the two class sizes swapped, all agrees. {finding.reason}"
                return replace(finding, allowance=allowance, reason=reason)
        return Finding(id=claim.id, verdict="impossible", reason=words)
    if not figures and len(claim.counts) < 4:
        return Finding(id=claim.id, verdict="undecided", reason="There is no figure to hold these counts against.")
    by_class = bool(figures.keys() - {"accuracy"})
    several = claim.has_more_classes and is_averaged(claim) and by_class
    # A macro average that gives no class sizes may be over any number of classes.
    unknown = claim.reading in AVERAGES and not (claim.classes or claim.has_sizes or claim.set_sizes)
    usual: Reading = "macro" if several else "single"
    reading = claim.reading if by_class and claim.reading else usual
    others = get_args(Reading) if allowances and claim.reading is None and not claim.has_more_classes else ()
    question = Question(figures, *claim.sizes, claim.size, claim.counts, reading, allowances)
    if several and len(figures) == 1 and not (claim.size or claim.set_sizes):
        return Finding(id=claim.id, verdict="possible", reason="One figure alone fits some test set.", reading=reading)
    if claim.is_mean:
        open_ended = unknown or claim.has_more_classes
        return judge_mean(claim, question, others, Scope.ANY if open_ended else Scope.TWO_CLASSES)
    if several:
        return judge_classes(claim, figures, allowances)
    finding = judge_matrix(claim.id, _completed(question), others)
    if finding.verdict == "impossible" and unknown and by_class:
        return judge_classes(claim, figures, allowances)
    if finding.witness and claim.has_more_classes and not by_class and not claim.has_sizes:
        right, size = finding.witness.tp + finding.witness.tn, finding.witness.total
        return replace(finding, witness=None, reason=f"{right} right out of {size} gives {listed(figures)}.")
    return finding


def _completed(question: Question) -> Question:
    """Three counts and the total leave one value to the fourth."""
    if len(question.counts) != 3 or not question.total:
        return question
    rest = question.total - sum(question.counts.values())
    return replace(question, counts={name: question.counts.get(name, rest) for name in COUNTS})


def _size_conflict(claim: Claim) -> str | None:
    positives, negatives = claim.sizes
    counts = {name.upper(): count for name, count in claim.counts.items()}
    given = {name: size for name in ("positives", "negatives") if (size := getattr(claim, name)) is not None}
    sums: list[tuple[Mapping[str, int], bool, int | None, str]] = [
        (given, len(given) == 2, claim.size, "images"),
        (counts, len(counts) == 4, claim.size, "images"),
    ]
    for cells, size, name in ((("TP", "FN"), positives, "positives"), (("TN", "FP"), negatives, "negatives")):
        parts = {cell: counts[cell] for cell in cells if cell in counts}
        sums.append((parts, len(parts) == 2, size, name))
    for terms, complete, size, name in sums:
        added = sum(terms.values())
        if terms and size is not None and (added > size or (complete and added != size)):
            words = joined([f"{term} {count}" for term, count in terms.items()])
            verb = "accounts" if len(terms) == 1 else "account"
            return f"The row's {words} {verb} for {added} {name}, but the test set has {size}."
    return None


def cell_conflict(claim: Claim, allowances: Allowances) -> Conflict | None:
    """A figure must agree with the interval and the fraction in its own cell."""
    wrong = {}
    for metric, figure in claim.figures.items():
        name = f"{metric_title(metric, capital=True)} {figure.text}"
        if figure.interval:
            low, high = sorted(figure.interval, key=lambda end: end.value)
            if not span(figure, allowances).meets(Span(span(low, allowances).low, span(high, allowances).high)):
                wrong[metric] = f"{name} lies outside its own interval, {low.text} to {high.text}."
        # Beside an average, a fraction may give the pooled counts.
        if figure.fraction and figure.fraction[1] and not _is_stated_average(claim):
            value = Fraction(*figure.fraction)
            if value > 1 or needed(figure, Span(value, value), allowances) is None:
                wrong[metric] = f"{name} is printed with {slashed(figure.fraction)}, which is {figure.styled(value)}."
    return Conflict(tuple(wrong), " ".join(wrong.values())) if wrong else None


def with_fractions(claim: Claim) -> Claim | Conflict:
    """The claim with the counts that its fractions give, unless these disagree."""
    printed = {m: figure.fraction for m, figure in claim.figures.items() if figure.fraction and figure.fraction[1]}
    if not printed or _is_stated_average(claim):
        return claim
    given = claim.counts | ({"total": claim.total} if claim.total else {})
    sources: dict[str, str] = {}
    figures = dict(claim.figures)
    for metric, (part, whole) in printed.items():
        counts = dict(zip(RATE_CELLS.get(metric, ()), (part, whole - part), strict=False))
        if metric == "accuracy":
            counts = {"total": whole}
            figures[metric] = Figure(f"{part}/{whole}", round(part / whole, MAX_DECIMALS), MAX_DECIMALS)
        for name, count in counts.items():
            if given.setdefault(name, count) != count:
                metrics = (sources[name], metric) if name in sources else (metric,)
                fractions = joined([slashed(printed[each]) for each in metrics])
                cell = "The total" if name == "total" else name.upper()
                words = f"{cell} is both {given[name]} and {count}, by {listed(claim.figures, metrics)} ({fractions})."
                return Conflict(metrics, words)
            sources.setdefault(name, metric)
    return replace(claim, figures=figures, **given)


def _is_stated_average(claim: Claim) -> bool:
    return claim.is_mean or claim.reading in AVERAGES
