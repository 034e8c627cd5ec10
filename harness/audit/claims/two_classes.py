"""Judging figures that should come from one two-class confusion matrix, and saying why none fits."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

from msgspec.structs import replace

from harness.audit.claims.bounds import Conflict, Scope, broken_relation, safe_spans
from harness.audit.claims.boxes import GaveUpError
from harness.audit.claims.claim import AVERAGES, Finding, Matrix, Reading, listed
from harness.audit.claims.formulas import denominators, exact_rates, fit, is_undefined
from harness.audit.claims.rounding import (
    LENIENT,
    READINGS,
    STRICT,
    Allowance,
    Allowances,
    Span,
    allowance_in_words,
    in_words,
)
from harness.audit.claims.search import Fit, Question, find, nearest
from harness.metrics import OVERALL, metric_title
from harness.text import joined

GAVE_UP = "The search reached its limit with neither a matrix nor a proof that there is none."


def judge_matrix(name: str, question: Question, readings: Sequence[Reading]) -> Finding:
    """`readings` are tried in turn if the question's own does not fit."""
    try:
        found = best_fit(question, readings)
    except GaveUpError:
        hint = " The size of both classes would help." if None in (question.positives, question.negatives) else ""
        return Finding(id=name, verdict="undecided", reason=GAVE_UP + hint)
    if found:
        return Finding(
            id=name,
            verdict="possible",
            reason=_fits(question, found),
            allowance=allowance_in_words(found.granted, found.reading, question.reading),
            witness=found.matrix,
            reading=found.reading,
        )
    conflict = _explain(question)
    reason = [conflict.words]
    if others := [READINGS[reading] for reading in _distinct(question, readings)]:
        reason.append(f"Reading the figures as {joined(others).replace(' and ', ' or ')} does not help.")
    near = nearest(question) if question.total and len(question.counts) < 4 else None
    if near and (missed := _misses(question, near).words):
        reason.append(f"The nearest matrix, {near}, gives {missed}.")
    return Finding(id=name, verdict="impossible", reason=" ".join(reason), conflict=conflict.metrics, nearest=near)


def best_fit(question: Question, readings: Sequence[Reading]) -> Fit | None:
    """The fit that needs least. None is a proof that no reading fits; without a proof, GaveUpError is raised."""
    gave_up, fits = False, []
    for reading in (question.reading, *_distinct(question, readings)):
        try:
            found = _plainest(replace(question, reading=reading), likely=reading == question.reading)
        except GaveUpError:
            gave_up = True
            continue
        if found and (reading == question.reading or not found.granted):
            return found
        if found:
            fits.append(found)
    if gave_up and not fits:
        raise GaveUpError
    return min(fits, key=lambda fit: len(fit.granted), default=None)


def _distinct(question: Question, readings: Sequence[Reading]) -> list[Reading]:
    """The other readings that could fit where the question's own does not."""
    if not question.figures.keys() - OVERALL:
        return []
    symmetric = question.positives == question.negatives and not question.counts
    return [reading for reading in readings if reading != question.reading and not (symmetric and reading == "swapped")]


def _plainest(question: Question, likely: bool) -> Fit | None:
    scope = Scope.ONE_MATRIX if question.reading in AVERAGES else Scope.ONE_CLASS
    if broken_relation(question.figures, safe_spans(question.figures, question.allowances, scope), scope):
        return None
    if likely and question.allowances and (found := _with_only(question, STRICT)):
        return found
    if (found := find(question)) is None:
        return None
    simpler = [] if likely or not found.granted else [STRICT]
    simpler += [frozenset({one}) for one in Allowance if len(found.granted) > 1 and question.allowances == LENIENT]
    return next(filter(None, (_with_only(question, allowances) for allowances in simpler)), found)


def _with_only(question: Question, allowances: Allowances) -> Fit | None:
    try:
        return find(replace(question, allowances=allowances), quick=question.total is None)
    except GaveUpError:
        return None


def _fits(question: Question, found: Fit) -> str:
    matrix = f"The printed counts ({found.matrix}) give" if len(question.counts) == 4 else f"{found.matrix} gives"
    words = f"{matrix} every figure"
    if not question.figures:
        words = f"The counts fit {found.matrix}"
    if found.reading != question.reading:
        words = f"No matrix was found that gives these as the positive class's figures. {words}"
    if found.reading == "swapped":
        words += ", with the other class taken as positive"
    elif found.reading != "single":
        words += f", as {READINGS[found.reading]} over the two classes"
    if found.granted:
        words += f", allowing for {joined(in_words(found.granted))}"
    return f"{words}." if question.total else f"{words}. The test size is not known, so this is only an example."


def _explain(question: Question) -> Conflict:
    """Of a question that has been shown to have no witness."""
    scope = Scope.ONE_CLASS if question.reading == "single" else Scope.ONE_MATRIX
    relation = broken_relation(question.figures, question.spans, scope)
    if len(question.counts) == 4:
        matrix = Matrix(**question.counts)
        missed = _misses(question, matrix)
        words = f"The printed counts ({matrix}) give {missed.words}."
        return Conflict(missed.metrics, f"{words} {relation.words}" if relation else words)
    return relation or _no_count(question) or _outside_corners(question) or _smallest_conflict(question)


def size_in_words(question: Question) -> str:
    parts = [f"{size} {name}" for name in ("positives", "negatives") if (size := getattr(question, name)) is not None]
    if not parts and question.total:
        parts = [f"{question.total} images"]
    return joined(parts + [f"{name.upper()} {count}" for name, count in question.counts.items()])


def _misses(question: Question, matrix: Matrix) -> Conflict:
    """What a matrix gives in place of each figure that it does not fit."""
    rates, wrong = exact_rates([matrix], question.reading), {}
    for metric in question.spans:
        figure = question.figures[metric]
        if fit([matrix], {metric: figure}, question.reading, question.count_allowances) is None:
            undefined = is_undefined(metric, [matrix], question.reading)
            value = "undefined" if undefined else figure.styled(rates.plain(metric))
            wrong[metric] = f"{metric_title(metric)} {value} (printed {figure.text})"
    return Conflict(tuple(wrong), joined(list(wrong.values())))


def _no_count(question: Question) -> Conflict | None:
    for metric, size in denominators(question.reading, question.positives, question.negatives, question.total).items():
        if metric in question.spans and not question.spans[metric].counts(size):
            figure = question.figures[metric]
            below = int(figure.exact * size)
            steps = [f"{count}/{size} = {figure.styled(Fraction(count, size))}" for count in (below, below + 1)]
            words = f"No count out of {size} gives {metric_title(metric)} {figure.text}: {joined(steps)}."
            return Conflict((metric,), words)
    return None


def _outside_corners(question: Question) -> Conflict | None:
    """Sensitivity and specificity leave few values to TP and TN, and these bound every other metric."""
    positives, negatives, (fn, fp) = question.positives, question.negatives, question.error_ranges
    given = tuple(metric for metric in ("sensitivity", "specificity") if metric in question.spans)
    if question.reading != "single" or not (positives and negatives and fn and fp and given):
        return None
    corners = [Matrix(positives - fn[end], fp[end], fn[end], negatives - fp[end]) for end in (-1, 0)]
    rates = [exact_rates([corner], "single") for corner in corners]
    outside = {}
    for metric, allowed in question.spans.items():
        figure, reached = question.figures[metric], Span(*sorted(each.plain(metric) for each in rates))
        if not allowed.meets(reached):
            outside[metric] = f"{metric_title(metric)} {_between(*map(figure.styled, reached))} (printed {figure.text})"
    if not outside:
        return None
    cells = f"TP {_between(corners[0].tp, corners[1].tp)} and TN {_between(corners[0].tn, corners[1].tn)}"
    premise = f"{listed(question.figures, given)} {'mean' if given[1:] else 'means'} {cells}"
    words = f"With {size_in_words(question)}, {premise}, which give {joined(list(outside.values()))}."
    return Conflict((*given, *outside), words)


def _between(low: object, high: object) -> str:
    return f"{low}" if low == high else f"{low} to {high}"


def _smallest_conflict(question: Question) -> Conflict:
    """Drop each figure in turn that the others conflict without."""
    kept = {metric: question.figures[metric] for metric in question.spans}
    for metric in reversed(list(kept)):
        fewer = {other: figure for other, figure in kept.items() if other != metric}
        with suppress(GaveUpError):
            if fewer and find(replace(question, figures=fewer), quick=True) is None:
                kept = fewer
    size = f"with {words}" if (words := size_in_words(question)) else "of any size"
    return Conflict(tuple(kept), f"No matrix {size} gives {listed(kept)}{' together' if len(kept) > 1 else ''}.")
