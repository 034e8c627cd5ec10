"""Holding a row against a matrix of any size whose counts are known."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import astuple, replace

from harness.audit.claims.claim import AVERAGES, Claim, Finding, Matrix, Reading
from harness.audit.claims.formulas import RATIOS, checked, exact_rates, fit, from_printed, is_undefined
from harness.audit.claims.rounding import STRICT, Allowance, Allowances, allowance_in_words
from harness.metrics import OVERALL, metric_title
from harness.text import joined


class _View(NamedTuple):
    """What a row may describe: one class against the rest, or all of them."""

    classes: Sequence[Matrix]
    reading: Reading


def against_printed(source: Claim, rows: Mapping[int, Claim], allowances: Allowances) -> dict[int, Finding]:
    """Papers put the true classes in rows or in columns, so the way round that fits more rows is taken."""
    if not _is_matrix(source.matrix):
        return {}
    ways = {"The printed matrix": source.matrix}
    if allowances:
        ways["The printed matrix, with the true classes in its columns,"] = tuple(zip(*source.matrix, strict=True))
    trials = []
    for name, cells in ways.items():
        classes, labels = _each_class(cells), source.matrix_labels
        trials.append({index: against_matrix(row, classes, labels, name, allowances) for index, row in rows.items()})
    return min(trials, key=lambda findings: sum(finding.verdict != "possible" for finding in findings.values()))


def against_matrix(
    claim: Claim, classes: Sequence[Matrix], labels: Sequence[str], source: str, allowances: Allowances
) -> Finding:
    """`source` names the matrix, as the subject of a sentence."""
    trials = [(*_misses(claim, view, classes, allowances), view) for view in _views(claim, classes, labels, allowances)]
    misses, granted, view = min(trials, key=lambda trial: (len(trial[0]), len(trial[1])))
    if misses:
        reason = f"{source} gives {joined(list(misses.values()))}."
        return Finding(id=claim.id, verdict="impossible", reason=reason, conflict=tuple(misses))
    by_class = bool(checked(claim.figures).keys() - OVERALL)
    reading = view.reading if by_class else "single"
    stated = (claim.reading or "single") if by_class else reading
    words = f"{source} gives every figure"
    if not claim.figures:
        words = f"{source} has {classes[0].total} images, with {sum(each.tp for each in classes)} right"
    finding = Finding.possible(claim.id, words, allowance_in_words(granted, reading, stated), reading)
    return replace(finding, witness=view.classes[0] if len(view.classes) == 1 or len(classes) == 2 else None)


def _is_matrix(cells: Sequence[Sequence[int]]) -> bool:
    return len(cells) > 1 and all(len(row) == len(cells) and min(row) >= 0 for row in cells) and any(map(any, cells))


def _each_class(cells: Sequence[Sequence[int]]) -> list[Matrix]:
    total, classes = sum(map(sum, cells)), []
    for index, (row, column) in enumerate(zip(cells, zip(*cells, strict=True), strict=True)):
        tp = row[index]
        classes.append(Matrix(tp, sum(column) - tp, sum(row) - tp, total - sum(row) - sum(column) + tp))
    return classes


def _views(claim: Claim, classes: Sequence[Matrix], labels: Sequence[str], allowances: Allowances) -> Iterator[_View]:
    named = [each for each, label in zip(classes, labels, strict=False) if label.casefold() == claim.label.casefold()]
    by_class = claim.label or claim.counts or checked(claim.figures).keys() - OVERALL
    if claim.label or (by_class and claim.reading in (None, "single")):
        own_size = [each for each in classes if claim.label and each.tp + each.fn == claim.positives]
        yield from (_View([each], "single") for each in named or own_size or classes)
    if not claim.label and (claim.reading != "single" or not by_class):
        yield from (_View(classes, reading) for reading in ([claim.reading] if claim.reading else AVERAGES))
    if by_class and not claim.label and claim.reading is None and allowances:  # micro averages
        yield _View([Matrix(*map(sum, zip(*map(astuple, classes), strict=True)))], "single")


def _misses(
    claim: Claim, view: _View, classes: Sequence[Matrix], allowances: Allowances
) -> tuple[dict[str, str], Allowances]:
    figures, misses, granted = checked(claim.figures), {}, STRICT
    own = view.classes[0]
    counts = [("total", claim.total, classes[0].total)]
    if claim.label:
        counts += [("positives", claim.positives, own.tp + own.fn)]
    if len(view.classes) == 1:
        counts += [(name, count, getattr(own, name)) for name, count in claim.counts.items()]
    for name, printed, true in counts:
        if printed not in (None, true):
            misses[name] = f"{name.upper() if name in claim.counts else name} {true} (printed {printed})"
    for metric, figure in figures.items():
        if metric in RATIOS and (len(view.classes) > 1 or not all(astuple(own))):
            continue
        ways = [fit(view.classes, {metric: figure}, view.reading, allowances)]
        ways += [from_printed(metric, figures, view.reading, allowances)]
        if metric in OVERALL and len(view.classes) == 1:
            ways += [fit(classes, {metric: figure}, "single", allowances)]
        if metric == "accuracy" and allowances and (claim.label or claim.reading == "macro"):
            ways += [fit(view.classes, {"sensitivity": figure}, view.reading, allowances)]
        if fitting := [way for way in ways if way is not None]:
            granted |= min(fitting, key=len)
        elif not is_undefined(metric, view.classes, view.reading) or not allowances:
            value = exact_rates(view.classes, view.reading).plain(metric)
            misses[metric] = f"{metric_title(metric)} {figure.styled(value)} (printed {figure.text})"
        else:
            granted |= {Allowance.UNDEFINED}
    return misses, granted
