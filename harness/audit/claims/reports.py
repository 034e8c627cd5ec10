"""Judging the rows of one report together: its classes, their averages and its printed matrix are one matrix.

Without a printed matrix, each class has a few counts that fit its row, and one of each is chosen.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from harness.audit.claims.bounds import Scope, safe_spans
from harness.audit.claims.boxes import GaveUpError, Values
from harness.audit.claims.claim import AVERAGES, Claim, Finding, Matrix, Reading, listed, right_of_predicted
from harness.audit.claims.formulas import RATIOS, Rates, checked, harmonic
from harness.audit.claims.known_matrix import against_matrix, against_printed
from harness.audit.claims.rounding import STRICT, Allowances, Span, span, strict_first
from harness.audit.claims.solver import SLACK, Limit, solve
from harness.metrics import OVERALL, metric_title
from harness.text import some

_MOST_CLASSES = 50
_MOST_PAIRS = 500_000  # of FN and FP, for one class
_SAMPLES = (12, 150)  # counts a class that the solver is given: a few mostly do, and more may be all there are

# A row's finding, and the rows that it was held against.
Joint = tuple[Finding, Sequence[Claim]]
Average = tuple[str, Reading, Span]  # a metric, how it adds up over the classes, and where it lies


def judge_reports(claims: Sequence[Claim], allowances: Allowances) -> dict[int, Joint]:
    """By index, for the rows that this settles."""
    groups: dict[object, dict[int, Claim]] = defaultdict(dict)
    for index, claim in enumerate(claims):
        if not claim.is_mean and (checked(claim.figures) or claim.matrix):
            key = claim.table or claim.where, claim.task, claim.model, claim.variant, claim.test, claim.fold
            groups[key if claim.part == "table" else index][index] = claim
    findings: dict[int, Joint] = {}
    for rows in groups.values():
        printed = {index: row for index, row in rows.items() if row.matrix}
        for index, source in printed.items():
            held = rows if len(printed) == 1 else {index: source}
            findings |= {i: (finding, [source]) for i, finding in against_printed(source, held, allowances).items()}
        if not printed and (report := _Report.of(rows, allowances)):
            with suppress(GaveUpError):
                findings |= report.judge()
    return findings


@dataclass(frozen=True)
class _Options:
    """The FN and FP that one class may have."""

    size: int
    total: int
    fn: Values
    fp: Values

    @staticmethod
    def of(size: int, total: int, spans: Mapping[str, Span], counts: Mapping[str, int]) -> "_Options":
        right = spans["sensitivity"].counts(size) if "sensitivity" in spans else range(size + 1)
        least, most = 0, total - size
        if "ppv" in spans and right and (ppv := spans["ppv"]).low > 0:
            least = max(0, int(right[0] * (1 / ppv.high - 1)))
            most = min(most, int(right[-1] * (1 / ppv.low - 1)))
        if len(right) * (most - least) > _MOST_PAIRS:
            raise GaveUpError
        fn, fp = np.meshgrid(size - np.array(right, dtype=np.float64), np.arange(least, most + 1.0))
        every = _Options(size, total, fn.ravel(), fp.ravel())
        keep = np.ones(len(every.fn), dtype=bool)
        for metric, allowed in spans.items():
            value, (low, high) = every.values(metric), allowed.floats(SLACK)
            may_be_undefined = metric in ("ppv", "npv") and allowed.high >= 1
            keep &= ((value >= low) & (value <= high)) | (every.undefined & may_be_undefined)
        for name, count in counts.items():
            keep &= every.cells[name] == count
        return every.only(keep)

    @property
    def cells(self) -> dict[str, Values]:
        return {"tp": self.size - self.fn, "fp": self.fp, "fn": self.fn, "tn": self.total - self.size - self.fp}

    @property
    def undefined(self) -> NDArray[np.bool_]:
        """Where no image, or every image, is given to this class."""
        return np.isin(self.size - self.fn + self.fp, (0, self.total))

    def values(self, metric: str) -> Values:
        return np.asarray(Rates.of_cells(**self.cells, reading="single").plain(metric))

    def terms(self, metric: str, reading: Reading, classes: int) -> Values:
        """What this class adds to an average."""
        if reading == "single":  # of the whole matrix
            return self.terms("sensitivity", "weighted" if metric == "accuracy" else "macro", classes)
        return self.values(metric) * (self.size / self.total if reading == "weighted" else 1 / classes)

    def only(self, chosen: NDArray[np.bool_] | NDArray[np.int64]) -> "_Options":
        return _Options(self.size, self.total, self.fn[chosen], self.fp[chosen])


def _reach(classes: Sequence[_Options], metric: str, reading: Reading) -> Span:
    """The least and the greatest average that the classes' own rows leave."""
    terms = [each.terms(metric, reading, len(classes)) for each in classes]
    least, most = sum(float(each.min()) for each in terms), sum(float(each.max()) for each in terms)
    return Span(Fraction(least - SLACK), Fraction(most + SLACK))


def _choose(classes: Sequence[_Options], averages: Sequence[Average]) -> list[Matrix] | None:
    """Counts that form one matrix with these averages, or None if none do. Raises GaveUpError without a proof."""
    if not all(len(each.fn) for each in classes):
        return None
    if not all(_reach(classes, metric, reading).meets(allowed) for metric, reading, allowed in averages):
        return None
    surplus = [each.fp - each.fn for each in classes]
    if sum(each.min() for each in surplus) > 0 or sum(each.max() for each in surplus) < 0:
        return None
    random = np.random.default_rng(0)
    for sample in _SAMPLES:
        drawn = [each.only(random.permutation(len(each.fn))[:sample]) for each in classes]
        complete = all(len(each.fn) <= sample for each in classes)
        with suppress(GaveUpError):
            if (found := _one_of_each(drawn, averages)) or complete:
                return found
    raise GaveUpError


def _one_of_each(classes: Sequence[_Options], averages: Sequence[Average]) -> list[Matrix] | None:
    owner = np.repeat(np.arange(len(classes)), [len(each.fn) for each in classes])
    fn, fp = (np.concatenate([each.cells[name] for each in classes]) for name in ("fn", "fp"))
    # Each error is one class's FN and another's FP. Any counts that allow this do form a matrix.
    limits = [Limit(fn - fp, 0, 0)]
    for index in range(len(classes)):
        limits += [Limit(owner == index, 1, 1), Limit(fn - (fn + fp) * (owner == index), 0, np.inf)]
    for metric, reading, allowed in averages:
        terms = np.concatenate([each.terms(metric, reading, len(classes)) for each in classes])
        limits.append(Limit.within(terms, allowed))
    if len(owner) == len(classes):  # nothing to choose, as in most reports with four decimals
        chosen = np.ones(len(owner)) if all(low <= np.sum(row) <= high for row, low, high in limits) else None
    else:
        chosen = solve(limits, 1)
    if chosen is None:
        return None
    cells = np.concatenate([np.stack(list(each.cells.values()), axis=1) for each in classes])
    return [Matrix(*each) for each in cells[chosen > 0].astype(int).tolist()]


@dataclass(frozen=True)
class _Report:
    classes: Mapping[int, Claim]
    summaries: Mapping[int, Claim]  # the averages, and accuracy
    sizes: Sequence[int]
    allowances: Allowances

    @staticmethod
    def of(rows: Mapping[int, Claim], allowances: Allowances) -> "_Report | None":
        """None unless there is one row for every class, and its size is known."""
        classes = {index: row for index, row in rows.items() if row.label}
        sizes = [_class_size(row) for row in classes.values()]
        if not 1 < len({row.label for row in classes.values()}) == len(classes) <= _MOST_CLASSES or not all(sizes):
            return None
        total, count = sum(sizes), len(sizes)
        if not all(row.size == total or (row.size is None and row.classes == count) for row in classes.values()):
            return None
        summaries = {
            index: row
            for index, row in rows.items()
            if not row.label and row.size in (None, total) and (_averaged(row) or row.figures.keys() <= OVERALL)
        }
        # Two rows of one kind are not about one model.
        distinct = len({_averaged(row) for row in summaries.values()}) == len(summaries)
        return _Report(classes, summaries if distinct else {}, sizes, allowances)

    def judge(self) -> dict[int, Joint]:
        rows = {**self.classes, **self.summaries}
        for allowances in strict_first(self.allowances):
            with suppress(GaveUpError):
                options = self._options(allowances, loose=False)
                averages = [each for row in self.summaries.values() for each in _averages(row, allowances)]
                if found := _choose(options, averages):
                    return self._confirmed(rows, found)
        options = self._options(self.allowances, loose=True)
        if not all(len(each.fn) for each in options):
            return {}  # that row says so itself
        if not (found := _choose(options, [])):
            return self._no_matrix()
        findings: dict[int, Joint] = {}
        kept: dict[int, Claim] = {}
        for index, row in self.summaries.items():
            averages = [each for one in (*kept.values(), row) for each in self._sure_averages(one, options)]
            with suppress(GaveUpError):
                if better := _choose(options, averages):
                    found, kept[index] = better, row
                else:
                    findings[index] = self._misfit(row, options, kept), [*self.classes.values(), *kept.values()]
        return self._confirmed(rows, found) | findings

    def _options(self, allowances: Allowances, *, loose: bool) -> list[_Options]:
        options = []
        for size, row in zip(self.sizes, self.classes.values(), strict=True):
            # A class's accuracy may be its own, its sensitivity or that of all classes.
            figures = {m: figure for m, figure in checked(row.figures).items() if m not in OVERALL | RATIOS}
            spans = {metric: span(figure, allowances) for metric, figure in figures.items()}
            spans = safe_spans(figures, allowances, Scope.ONE_CLASS) if loose else spans
            options.append(_Options.of(size, sum(self.sizes), spans, row.counts))
        return options

    def _sure_averages(self, row: Claim, options: Sequence[_Options]) -> Iterator[Average]:
        """Widened for every allowance, and without the figures that another definition may explain."""
        loose = safe_spans(checked(row.figures), self.allowances, Scope.ONE_MATRIX)
        undefined = any(each.undefined.any() for each in options)
        reach, several = partial(_reach, options), len(options) > 2
        for metric, reading, _ in _averages(row, STRICT):
            others = []
            if metric == "accuracy":
                others = [reach(metric, average) for average in AVERAGES if several]
                if row.reading == "macro":
                    others.append(reach("sensitivity", "macro"))
            elif metric == "f1":
                others = [Span(*map(harmonic, reach("ppv", reading), reach("sensitivity", reading)))]
            elif metric == "balanced_accuracy" and several:
                others = [Span(*((1 + end) / 2 for end in reach("youden", "macro")))]
            if metric not in loose or (undefined and metric in ("ppv", "npv", "f1")):
                continue
            wide = Span(loose[metric].low - row.figures[metric].unit, loose[metric].high + row.figures[metric].unit)
            if not (self.allowances and any(other.meets(wide) for other in others)):
                yield metric, reading, wide if metric == "accuracy" and row.reading == "macro" else loose[metric]

    def _confirmed(self, rows: Mapping[int, Claim], classes: Sequence[Matrix]) -> dict[int, Joint]:
        labels = [row.label for row in self.classes.values()]
        source = f"One matrix fits the report's {len(classes)} classes, with {right_of_predicted(classes)}. It"
        findings = {index: against_matrix(row, classes, labels, source, self.allowances) for index, row in rows.items()}
        return {index: (finding, ()) for index, finding in findings.items() if finding.verdict == "possible"}

    def _no_matrix(self) -> dict[int, Joint]:
        rows = list(self.classes.values())
        reason = (
            f"The rows of {some((row.label for row in rows), 8)} each fit alone, but no one matrix gives them all: "
            "every image that one class misses must be wrongly given to another."
        )
        findings: dict[int, Joint] = {}
        for index, row in self.classes.items():
            conflict = tuple(metric for metric in checked(row.figures) if metric not in OVERALL)
            first = None if row is rows[0] else rows[0].id
            finding = Finding(id=row.id, verdict="impossible", reason=reason, conflict=conflict, together_with=first)
            if not any("accuracy" in summary.figures for summary in self.summaries.values()):
                finding = finding.unless("whether one model gave each image exactly one class")
            findings[index] = finding, rows
        return findings

    def _misfit(self, row: Claim, options: Sequence[_Options], kept: Mapping[int, Claim]) -> Finding:
        outside: dict[str, str] = {}
        averages = list(self._sure_averages(row, options))
        for metric, reading, allowed in averages:
            figure, reached = row.figures[metric], _reach(options, metric, reading)
            if not reached.meets(allowed):
                ends = " to ".join(dict.fromkeys(figure.styled(max(float(end), 0)) for end in reached))
                outside[metric] = f"{metric_title(metric)} {ends} (printed {figure.text})"
        reason = f"The rows of the {len(options)} classes give {', '.join(outside.values())}."
        conflict = tuple(outside) or tuple(metric for metric, _, _ in averages)
        if not outside:
            others = "".join(f", {other.id}" for other in kept.values())
            reason = f"No matrix gives the {len(options)} classes' rows{others} and {listed(row.figures, conflict)}."
        return Finding(id=row.id, verdict="impossible", reason=reason, conflict=conflict)


def _class_size(row: Claim) -> int:
    equal = row.class_sizes[0] if len(set(row.class_sizes)) == 1 else 0
    return row.sizes[0] or equal


def _averaged(row: Claim) -> Reading | None:
    return row.reading if row.reading in AVERAGES else None


def _averages(row: Claim, allowances: Allowances) -> Iterator[Average]:
    """The figures that add up over the classes. The others are held against the matrix that these lead to."""
    figures = checked(row.figures)
    for metric in [metric for metric in figures if metric not in RATIOS | {"mcc", "kappa"}]:
        reading = "single" if metric in OVERALL else _averaged(row)
        yield metric, reading or "single", span(figures[metric], allowances)
