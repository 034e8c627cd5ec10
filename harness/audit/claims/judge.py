"""Can these printed figures be true? One finding a claim."""

from collections.abc import Sequence
from fractions import Fraction
from math import sqrt

from msgspec.structs import replace

from harness.audit.claims.across import fold_rows, table_notes
from harness.audit.claims.bounds import Conflict
from harness.audit.claims.claim import Claim, Finding, Interval, listed
from harness.audit.claims.doubts import at_own_prevalence, judge_alone, resting_on
from harness.audit.claims.formulas import ROUNDED, checked, denominators
from harness.audit.claims.one_row import cell_conflict, unchecked_ratios, with_fractions
from harness.audit.claims.reports import Joint, judge_reports
from harness.audit.claims.rounding import LENIENT, STRICT, Allowances, in_words, needed_for_means, span
from harness.audit.claims.shared_size import with_shared_sizes
from harness.text import joined

_Z = 1.959963984540054


def check_claims(claims: Sequence[Claim], strict: bool = False) -> list[Finding]:
    """Judge the claims of one paper or table, in their order.

    With `strict`, each figure must be its true value rounded once, and no reading but the stated one is tried.
    """
    allowances, folds = STRICT if strict else LENIENT, fold_rows(claims)
    counted = [one if isinstance(one := with_fractions(claim), Claim) else claim for claim in claims]
    joint = judge_reports(counted, allowances)
    findings = {i: _judge(claim, joint.get(i), allowances) for i, claim in enumerate(claims) if i not in folds}
    for index in at_own_prevalence(claims, findings):
        findings[index] = judge_alone(replace(claims[index], own_prevalence=True), allowances)
    for index, rows in folds.items():
        findings[index] = _judge_by_folds(claims[index], [(claims[row], findings[row]) for row in rows], allowances)
    noted = []
    for index, (claim, notes) in enumerate(zip(counted, table_notes(claims), strict=True)):
        finding = findings[index]
        notes = [*_auc_note(claim, finding), *_ratios_note(claim), *notes]
        noted.append(replace(finding, intervals=_intervals(claim, finding), notes=tuple(notes)))
    return with_shared_sizes(claims, noted)


def _judge(claim: Claim, joint: Joint | None, allowances: Allowances) -> Finding:
    """`joint` is what the rest of its report shows."""
    if joint is None or isinstance(cell_conflict(claim, allowances) or with_fractions(claim), Conflict):
        return judge_alone(claim, allowances)
    finding, others = joint
    if finding.verdict == "possible":
        return finding
    finding, alone = resting_on(finding, [claim, *others]), judge_alone(claim, allowances)
    # A row that is impossible by itself needs no other, and another reading that may save it may do so here too.
    if alone.verdict == "impossible":
        return finding if finding.verdict == "impossible" else alone
    return alone if alone.needs else finding


def _judge_by_folds(claim: Claim, rows: Sequence[tuple[Claim, Finding]], allowances: Allowances) -> Finding:
    """A mean whose folds are printed too."""
    figures = checked(claim.figures)
    granted = needed_for_means(figures, lambda metric: [row.figures[metric].exact for row, _ in rows], allowances)
    doubts = [f"{finding.id} is {finding.verdict}" for _, finding in rows if finding.verdict != "possible"]
    if granted is None or doubts or not figures or cell_conflict(claim, allowances):
        alone = judge_alone(claim, allowances)
        return replace(alone, reason=f"{alone.reason} Of its folds' rows, {joined(doubts)}.") if doubts else alone
    readings = [finding.reading for _, finding in rows if finding.reading != "single"]
    return Finding(
        id=claim.id,
        verdict="possible",
        reason=f"These are the means of the {len(rows)} folds' rows, each of which is possible.",
        allowance="; ".join(in_words(granted | ROUNDED)) if granted else None,
        reading=claim.reading or (readings[0] if readings else "single"),
    )


def _intervals(claim: Claim, finding: Finding) -> dict[str, Interval]:
    """Wilson intervals: how little the claim's own test set proves, even if its images are independent."""
    if claim.is_mean:
        return {}
    sizes = denominators(finding.reading or claim.reading or "single", *claim.sizes, claim.size)
    return {m: _wilson(claim.figures[m].value, size) for m, size in sizes.items() if m in claim.figures and size > 0}


def _wilson(share: float, size: int) -> Interval:
    centre, scale = share + _Z**2 / (2 * size), 1 + _Z**2 / size
    reach = _Z * sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
    return Interval(max(0.0, min(share, (centre - reach) / scale)), min(1.0, max(share, (centre + reach) / scale)))


def _auc_note(claim: Claim, finding: Finding) -> list[str]:
    """A ROC curve passes through its operating point, which bounds the area under it."""
    metrics = ("sensitivity", "specificity", "auc")
    if claim.is_mean or finding.reading not in ("single", "swapped") or not claim.figures.keys() >= set(metrics):
        return []
    sensitivity, specificity, auc = (span(claim.figures[metric], LENIENT) for metric in metrics)
    zero = Fraction(0)
    least = max(sensitivity.low, zero) * max(specificity.low, zero)
    most = 1 - max(1 - sensitivity.high, zero) * max(1 - specificity.high, zero)
    if auc.high >= least and auc.low <= most:
        return []
    figure = claim.figures["auc"]
    return [
        f"A ROC curve through {listed(claim.figures, metrics[:2])} has an AUC of {figure.styled(least)} to "
        f"{figure.styled(most)}, so AUC {figure.text} is not from the same scores."
    ]


def _ratios_note(claim: Claim) -> list[str]:
    ratios = unchecked_ratios(claim)
    return [f"Not checked, as ratios are averaged in several ways: {listed(claim.figures, ratios)}."] if ratios else []
