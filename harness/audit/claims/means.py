"""Judging means over folds or runs, which need not be the figures of any one matrix."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import sqrt

import numpy as np
from msgspec.structs import replace

from harness.audit.claims.bounds import Conflict, Scope, broken_relation, safe_spans
from harness.audit.claims.boxes import GaveUpError
from harness.audit.claims.claim import Claim, Finding, Reading, listed, slashed
from harness.audit.claims.folds import judge_on_known_sets
from harness.audit.claims.formulas import Rates
from harness.audit.claims.rounding import (
    STRICT,
    Allowances,
    Span,
    allowance_in_words,
    needed_for_means,
    span,
    weighted_mean,
)
from harness.audit.claims.search import Question, nearest
from harness.audit.claims.two_classes import best_fit, size_in_words
from harness.metrics import CHECKED

_RATES = ("sensitivity", "specificity")
_ROUNDS = 40
_PROPOSALS = 96
_EXAMPLE_FOLDS = 5
_EXAMPLE_SIZE = 1000


def judge_mean(claim: Claim, question: Question, readings: Sequence[Reading], scope: Scope) -> Finding:
    """`question` is about one fold; `scope` says whether there may be more than two classes."""
    spans = safe_spans(question.figures, question.allowances, scope)
    if claim.trimmed and claim.folds:
        # Each metric may drop other runs. Its full mean differs from the trimmed one by at most this.
        kept = Fraction(claim.folds - 1, claim.folds)
        floors = {metric: Fraction(CHECKED[metric].lowest, claim.folds) for metric in spans}
        spans = {m: Span(kept * low + floors[m], kept * high + 1 - kept) for m, (low, high) in spans.items()}
    conflict = broken_relation(question.figures, spans, scope)
    one_class = scope < Scope.ANY and question.reading == "single"
    if not conflict and one_class and not (claim.trimmed or claim.set_sizes):
        conflict = _accuracy_conflict(claim, question, spans, readings)
    if conflict:
        reason = f"{conflict.words} This holds for a mean too."
        return Finding(id=claim.id, verdict="impossible", reason=reason, conflict=conflict.metrics)
    if scope < Scope.ANY and (finding := judge_on_known_sets(claim, question, readings)):
        return finding
    if claim.has_more_classes and question.reading != "single":
        reason = "A mean of averages over more than two classes can be confirmed only from its folds' rows."
        return Finding(id=claim.id, verdict="undecided", reason=reason)
    if claim.set_sizes and not question.total:  # an example must have the whole set's images
        if len(claim.set_sizes) > 2 and question.figures.keys() != {"accuracy"}:
            return Finding(id=claim.id, verdict="undecided", reason="Folds of more than two classes are not searched.")
        positives, negatives = claim.set_sizes[0], sum(claim.set_sizes[1:])
        whole = replace(question, positives=positives, negatives=negatives, total=positives + negatives)
        return _example(claim, whole, readings, pooling=(True,))
    return _example(claim, question, readings, pooling=(False,) if claim.same_test else (False, True))


def _example(claim: Claim, question: Question, readings: Sequence[Reading], pooling: Sequence[bool]) -> Finding:
    """Look for folds that have these means. Finding none proves nothing. Pooled, the size is that of all folds."""
    # Whatever the kept runs are, the two that are dropped can be one better and one worse than all of them.
    folds = (claim.folds or _EXAMPLE_FOLDS) - (2 if claim.trimmed else 0)
    if question.figures.keys() == {"accuracy"} and False in pooling:
        size = question.total or question.figures["accuracy"].unit.denominator
        for count in [folds] if claim.folds else [folds, *range(2, 11)]:
            if right := span(question.figures["accuracy"], STRICT).counts(count * size):
                words = f"{count} test sets of {size} images, with {right[len(right) // 2]} right in all"
                return Finding.possible(claim.id, f"{words}, have this mean", None, question.reading)
    try:
        found = best_fit(question, readings)
        size_words = f" with {words}" if (words := size_in_words(question)) else ""
        preface = "" if found else f"No single matrix{size_words} gives these figures, and a mean need not. "
    except GaveUpError:
        found, preface = None, ""
    if not found or found.reading != question.reading or found.granted:
        may_pool = question.total and claim.folds and not claim.trimmed
        for pooled in pooling if may_pool else (False,):
            if climbed := _climb(question, folds, pooled):
                (positives, negatives, fn, fp), granted = climbed
                sizes = f"{'about ' if pooled else ''}{positives[0]} positives and {negatives[0]} negatives"
                words = f"{folds} test sets of {sizes}, with FN {slashed(fn)} and FP {slashed(fp)}, have these means"
                also = "a test size that is the total over the folds" if pooled and not claim.set_sizes else ""
                allowance = allowance_in_words(granted, question.reading, question.reading, also)
                return Finding.possible(claim.id, preface + words, allowance, question.reading)
    if found:
        allowance = allowance_in_words(found.granted, found.reading, question.reading)
        words = f"Folds or runs that each gave {found.matrix} would have these means"
        if False not in pooling:
            words = f"The folds' counts added up, {found.matrix}, give every figure"
        return Finding.possible(claim.id, words, allowance, found.reading)
    reason = _on_equal_folds(claim, question) or "No folds with these means were found, but they are not ruled out."
    return Finding(id=claim.id, verdict="undecided", reason=preface + reason)


def _on_equal_folds(claim: Claim, question: Question) -> str | None:
    """Where every test set has the stated size, mean accuracy follows from mean sensitivity and specificity."""
    positives, negatives, spans = question.positives, question.negatives, question.spans
    if question.reading != "single" or not (positives and negatives and spans.keys() >= {"accuracy", *_RATES}):
        return None
    implied = weighted_mean([spans["sensitivity"], spans["specificity"]], [positives, negatives])
    if implied.meets(spans["accuracy"]):
        return None
    figure = question.figures["accuracy"]
    way_out = "each metric dropped other runs" if claim.trimmed else "the folds' class sizes differ"
    return (
        f"Over test sets of that size, mean {listed(question.figures, _RATES)} give a mean accuracy of "
        f"{figure.styled(implied.low)} to {figure.styled(implied.high)}, not {figure.text}. "
        f"That is no proof if {way_out}."
    )


def _accuracy_conflict(
    claim: Claim, question: Question, spans: Mapping[str, Span], readings: Sequence[Reading]
) -> Conflict | None:
    """A fold's error rate is its share of positives times 1 − sensitivity, plus the like for negatives."""
    if not (question.positives and question.negatives and question.total and spans.keys() >= {"accuracy", *_RATES}):
        return None
    accuracy, sensitivity, specificity = spans["accuracy"], spans["sensitivity"], spans["specificity"]
    # Folds need not be stratified. Grant half the smaller share, or five standard errors of the smallest fold.
    share = question.positives / question.total
    error = sqrt(share * (1 - share) * (claim.folds or 10) / question.total)
    reach = max(min(share, 1 - share) / 2, 5 * error)
    low, high = max(0.0, share - reach), min(1.0, share + reach)
    ends = [(low, high), (1 - high, 1 - low)] if "swapped" in readings else [(low, high)]
    most = max(
        1 - a * max(0, 1 - float(sensitivity.high)) - (1 - b) * max(0, 1 - float(specificity.high)) for a, b in ends
    )
    least = min(1 - b * (1 - sensitivity.low) - (1 - a) * (1 - specificity.low) for a, b in ends)
    as_averages = {"macro": sensitivity.meets(specificity), "weighted": sensitivity.meets(accuracy)}
    within = least - 1e-9 <= accuracy.high and accuracy.low <= most + 1e-9
    if within or any(as_averages.get(reading) for reading in readings):
        return None
    figure = question.figures["accuracy"]
    words = (
        f"Even if positives make up anywhere from {low:.0%} to {high:.0%} of a fold, "
        f"{listed(question.figures, _RATES)} allow accuracy of {figure.styled(max(least, 0))} to "
        f"{figure.styled(most)}, not {figure.text}."
    )
    return Conflict(("accuracy", *_RATES), words)


def _climb(question: Question, folds: int, pooled: bool) -> tuple[list[list[int]], Allowances] | None:
    """Move errors between folds, from the nearest single matrix on. Gives positives, negatives, FN and FP by fold."""
    total = question.total or _EXAMPLE_SIZE + (question.positives or 0) + (question.negatives or 0)
    start = nearest(replace(question, total=total))
    if start is None or folds > 100:
        return None
    counts = np.array([[start.tp + start.fn], [start.tn + start.fp], [start.fn], [start.fp]], dtype=np.float64)
    turns = np.stack([np.arange(folds), np.arange(folds)[::-1]] * 2)
    cells = (counts + turns) // folds if pooled else np.repeat(counts, folds, axis=1)
    sizes, errors = cells[:2, None], cells[2:]
    if not sizes.all():
        return None
    random = np.random.default_rng(0)
    figures = question.figures.values()
    targets = np.array([[figure.value] for figure in figures])
    scales = np.array([[figure.unit.denominator] for figure in figures])
    for _ in range(_ROUNDS):
        strides = (sizes / 8 + 1) ** random.random((1, _PROPOSALS, 1))
        moved = random.random((2, _PROPOSALS, folds)) < 1.5 / folds
        moves = np.rint(random.normal(size=moved.shape) * strides) * moved
        moves[:, 0] = 0
        # Half of the moves only shift errors between folds, which leaves the linear means as they are.
        moves[:, ::2] -= np.roll(moves[:, ::2], random.integers(1, max(folds, 2)), axis=2)
        fn, fp = proposals = np.clip(errors[:, None] + moves, 0, sizes)
        rates = Rates.of_cells(sizes[0] - fn, fp, fn, sizes[1] - fp, question.reading)
        values = np.stack([rates.plain(metric) for metric in question.figures])
        means = values.mean(axis=2)
        distances = (np.maximum(np.abs(means - targets) * scales - 0.45, 0) ** 2).sum(axis=0)
        distances[((fp + sizes[0] == fn) | (fn + sizes[1] == fp)).any(axis=1)] = np.inf  # PPV or NPV undefined
        best = int(distances.argmin())
        errors = proposals[:, best]
        if distances[best] == 0:
            break
    reached = dict(zip(question.figures, means[:, best], strict=True))
    granted = needed_for_means(question.figures, lambda metric: [Fraction(reached[metric])], question.allowances)
    if granted is None or distances[best] == np.inf:
        return None
    return np.vstack([cells[:2], errors]).astype(int).tolist(), granted
