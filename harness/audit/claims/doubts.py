"""A misfit is impossible only if it holds under every plausible reading of the row."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import Any

from msgspec.structs import replace

from harness.audit.claims.bounds import Scope, broken_relation, safe_spans
from harness.audit.claims.claim import AVERAGES, COUNTS, SIZES, Claim, Figure, Finding, Matrix, listed
from harness.audit.claims.formulas import RATIOS, checked, exact_rates
from harness.audit.claims.one_row import cell_conflict, is_averaged, judge_as_given, with_fractions
from harness.audit.claims.rounding import LENIENT, TINY, Allowances, Span, span
from harness.metrics import OVERALL
from harness.text import joined

PREVALENCE = "the prevalence that they assume"
CLASS_COUNT = "the number of classes"
_TEST_SIZE = "the test size, which was inferred"
_UNSET: dict[str, Any] = dict.fromkeys((*SIZES, *COUNTS)) | dict.fromkeys(("class_sizes", "set_sizes", "matrix"), ())


def judge_alone(claim: Claim, allowances: Allowances) -> Finding:
    finding = _judge_as_read(claim, allowances)
    guessed = claim.doubts or claim.sizes_inferred
    if finding.verdict == "impossible" and guessed and all(doubt.about for doubt in claim.doubts):
        regardless = _judge_as_read(_without_guesses(claim), allowances)
        if regardless.verdict == "impossible":
            return regardless
    return resting_on(finding, [claim])


def _without_guesses(claim: Claim) -> Claim:
    guessed = {name for doubt in claim.doubts for name in doubt.about}
    if claim.sizes_inferred:
        guessed.update(SIZES)
    figures = {metric: figure for metric, figure in claim.figures.items() if metric not in guessed}
    sure = replace(claim, figures=figures, **{name: _UNSET[name] for name in guessed & _UNSET.keys()})
    if "classes" in guessed and not sure.counts:
        kind = None if sure.kind == "single" else sure.kind
        sure = replace(sure, classes=None, kind=kind, total=sure.size, positives=None, negatives=None, set_sizes=())
    if "kind" in guessed and not (sure.is_mean or sure.counts or any(f.fraction for f in figures.values())):
        sure = replace(sure, kind="mean", average=sure.reading if sure.reading in AVERAGES else None)
    return sure


def resting_on(finding: Finding, claims: Sequence[Claim]) -> Finding:
    """A misfit, left undecided if these claims hold a guess."""
    facts = [doubt.fact for claim in claims for doubt in claim.doubts]
    inferred = [_TEST_SIZE for claim in claims if claim.sizes_inferred]
    if not (finding.verdict == "impossible" or finding.needs) or not (facts or inferred):
        return finding
    needs = joined(list(dict.fromkeys(facts + inferred)))
    return replace(finding.unless(needs), if_sizes_hold=not (facts or finding.needs))


def _judge_as_read(claim: Claim, allowances: Allowances) -> Finding:
    finding = judge_as_given(claim, allowances)
    if finding.verdict != "impossible" or not allowances:
        return finding
    for others, condition, fact in _other_readings(claim):
        if all(judge_as_given(other, allowances).verdict != "impossible" for other in others):
            return finding.unless(fact, f"The figures may fit {condition}.")
    if padded := _padded(claim, allowances):
        reason = f"{finding.reason} The figures fit if {listed(padded)} had two digits and zeros were added."
        finding = replace(finding, reason=reason)
        # One figure may end in 00 by chance. Several, which cannot hold together as they stand, hardly do.
        if len(padded) > 1 and judge_as_given(replace(claim, figures=padded), allowances).verdict == "impossible":
            return finding.unless("how many of the digits were measured")
    if _may_have_more_classes(claim, allowances):
        return finding.unless(CLASS_COUNT, "That holds for two classes; these may be averages over more.")
    return finding


def _other_readings(claim: Claim) -> Iterator[tuple[list[Claim], str, str]]:
    """The claims that must all fit, the condition in words, and the fact that would decide it."""
    figures = claim.figures

    def having(others: Mapping[str, Figure]) -> list[Claim]:
        return [replace(claim, figures=dict(others))]

    # Tables headed "%" often give MCC or F1 as a fraction all the same.
    small = {m: figure for m, figure in figures.items() if figure.text.endswith("%") and 0 < abs(figure.value) <= 0.01}
    if fractions := {m: Figure(f.text[:-1], float(f.exact * 100), f.decimals - 2) for m, f in small.items()}:
        yield having(figures | fractions), f"if {listed(fractions)} is a fraction, not a percentage", "its unit"
    # Among percentages, a bare number up to 1 may be one of them too.
    bare = {
        m: Figure(f"{f.text}%", float(f.exact / 100), f.decimals + 2)
        for m, f in figures.items()
        if "%" not in f.text and not f.fraction and m not in RATIOS and (f.value == 1 or m in ("fpr", "fnr"))
    }
    if bare and any(figure.text.endswith("%") for figure in figures.values()):
        yield having(figures | bare), f"if {listed(bare)} is meant", "its unit"
    own = {metric: figure for metric, figure in figures.items() if metric not in OVERALL}
    one_of_several = (claim.has_more_classes or (claim.label and not claim.classes)) and not is_averaged(claim)
    if one_of_several and own and own != figures and not cell_conflict(claim, LENIENT):
        overall = listed(figures, [metric for metric in figures if metric in OVERALL])
        yield having(own), f"this class if {overall} is over all classes", "which classes that figure describes"
    if claim.label and "accuracy" in figures and "sensitivity" not in figures:
        renamed = {"sensitivity" if metric == "accuracy" else metric: figure for metric, figure in figures.items()}
        yield having(renamed), "if a class's accuracy is its sensitivity", "how a class's accuracy is defined"
    perfect = any(figure.value in (0, 1) for metric, figure in figures.items() if metric not in RATIOS | {"auc"})
    if figures.keys() & RATIOS and (perfect or 0 in claim.counts.values()):
        rates = {metric: figure for metric, figure in figures.items() if metric not in RATIOS}
        yield having(rates), "if the ratios were corrected for an empty cell", "how an empty cell was treated"
    for pair in _at_another_prevalence(claim):
        yield pair, "if the predictive values are for an assumed prevalence", PREVALENCE


def _padded(claim: Claim, allowances: Allowances) -> dict[str, Figure]:
    """The figures like 98.00% or 0.9800, if the claim fits once they are taken for 0.98."""
    padded = {
        metric: figure
        for metric, figure in checked(claim.figures).items()
        if figure.decimals >= 4 and (figure.exact * 100).denominator == 1 and not figure.fraction
    }
    shortened = replace(claim, figures=claim.figures | {m: replace(figure, decimals=2) for m, figure in padded.items()})
    doubtful = {metric: figure for metric, figure in padded.items() if 0 < abs(figure.value) < 1}
    return doubtful if doubtful and judge_as_given(shortened, allowances).verdict == "possible" else {}


def _may_have_more_classes(claim: Claim, allowances: Allowances) -> bool:
    """Whether nothing in the row rules out macro, weighted or micro averages over some larger number of classes."""
    figures, counted = checked(claim.figures), cell_conflict(claim, allowances) or with_fractions(claim)
    if not isinstance(counted, Claim) or counted.counts or counted.has_sizes:
        return False
    if claim.classes or claim.set_sizes or not is_averaged(claim) or figures.keys() <= {"accuracy"}:
        return False
    spans = safe_spans(figures, allowances, Scope.ANY)
    if not claim.trimmed and broken_relation(figures, spans, Scope.ANY):
        return False
    # Likelihood ratios that are not those of the printed rates are no sign of more classes.
    ratios = {m: figure for m, figure in figures.items() if m in RATIOS | {"sensitivity", "specificity"}}
    if broken_relation(ratios, safe_spans(ratios, allowances, Scope.ONE_MATRIX), Scope.ONE_CLASS):
        return False

    def at_most(first: str, second: str) -> bool:
        return not spans.keys() >= {first, second} or spans[first].low <= spans[second].high

    # Whatever the classes, macro specificity is at least macro sensitivity, and weighted sensitivity is accuracy.
    macro = claim.reading != "weighted" and at_most("sensitivity", "specificity")
    weighted = claim.reading != "macro" and at_most("sensitivity", "accuracy") and at_most("accuracy", "sensitivity")
    return macro or weighted


def _at_another_prevalence(claim: Claim) -> Iterator[list[Claim]]:
    """Clinical papers convert PPV and NPV, and at times accuracy, to a population's prevalence."""
    figures, rates = claim.figures, ("sensitivity", "specificity")
    predictive: list[str] = [metric for metric in ("ppv", "npv") if metric in figures]
    # Beside F1 and without NPV, it is the precision of a machine-learning paper, which nobody converts.
    precision = "f1" in figures and "npv" not in figures
    if not predictive or precision or claim.own_prevalence or any(figures[m].fraction for m in predictive):
        return
    if claim.reading in AVERAGES or claim.has_more_classes:
        return
    given = {metric: replace(figures[metric], fraction=None) for metric in rates if metric in figures}
    if len(claim.counts) == 4:
        values = {metric: float(exact_rates([Matrix(**claim.counts)], "single").plain(metric)) for metric in rates}
        given = {metric: Figure("", round(value, 4), 4) for metric, value in values.items()} | given
    if len(given) < 2:
        return
    others = [metric for metric in ("accuracy", "f1") if metric in figures]
    for moved in [predictive, [*predictive, *others]] if others else [predictive]:
        sample = {metric: figure for metric, figure in figures.items() if metric not in moved}
        population = given | {metric: figures[metric] for metric in moved}
        yield [Claim(id=claim.id, figures=population, kind="single"), replace(claim, figures=sample)]


def at_own_prevalence(claims: Sequence[Claim], findings: Mapping[int, Finding]) -> list[int]:
    """The rows that an assumed prevalence would save, in tables whose other models show that none is assumed."""
    tables: dict[object, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in findings:
        claim = claims[index]
        rates = claim.figures.get("sensitivity"), claim.figures.get("specificity")
        telling = all(rates) and (claim.has_sizes or "accuracy" in claim.figures)
        predictive = [m for m in claim.figures.keys() & {"ppv", "npv"} if 0 < claim.figures[m].value < 1]
        if telling and predictive and claim.part == "table":
            tables[claim.table or claim.where, claim.task][rates].append(index)
    rows = []
    for models in tables.values():
        misfits = [group for group in models.values() if all(findings[i].verdict != "possible" for i in group)]
        saved = [index for group in misfits for index in group if PREVALENCE in (findings[index].needs or "")]
        fitting = len(models) - len(misfits)
        # A table assumes one prevalence, not another for each row that misfits.
        ranges = [_prevalences(claims[index]) for index in saved]
        scattered = bool(ranges) and max(low for low, _ in ranges) > min(high for _, high in ranges)
        if fitting >= max(3, 2 * len(misfits)) or (scattered and fitting >= max(2, len(misfits))):
            rows += saved
    return rows


def _prevalences(claim: Claim) -> Span:
    """Those at which its sensitivity and specificity give its PPV."""
    if "ppv" not in claim.figures:
        return Span(Fraction(0), Fraction(1))
    rates = [span(claim.figures[metric], LENIENT) for metric in ("sensitivity", "specificity", "ppv")]
    corners = product(*([min(max(end, TINY), 1 - TINY) for end in rate] for rate in rates))
    odds = [ppv / (1 - ppv) * (1 - specificity) / sensitivity for sensitivity, specificity, ppv in corners]
    return Span(min(odds) / (1 + min(odds)), max(odds) / (1 + max(odds)))
