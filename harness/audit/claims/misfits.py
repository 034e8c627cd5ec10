"""A fair count of a paper's misfits: each result once, however often it is printed."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.audit.claims.claim import Claim, Finding
from harness.audit.claims.rounding import agree
from harness.text import counted


class Misfits(NamedTuple):
    results: int  # distinct ones, whatever their verdict
    impossible: tuple[str, ...]  # ids, like the next two
    if_sizes_hold: tuple[str, ...]  # these misfit only at class sizes that the source does not state
    repeats: tuple[str, ...]  # these print again, or follow from, a misfit that is already counted

    def __str__(self) -> str:
        def verb(ids: Sequence[str], one: str, several: str) -> str:
            return one if len(ids) == 1 else several

        results = counted(self.results, "distinct result")
        parts = [f"{len(self.impossible)} of {results} {verb(self.impossible, 'is', 'are')} impossible"]
        if ids := self.if_sizes_hold:
            parts.append(f"{len(ids)} more {verb(ids, 'does', 'do')} not fit a test size that was inferred")
        if ids := self.repeats:
            parts.append(f"{len(ids)} further {verb(ids, 'row repeats', 'rows repeat')} a misfit")
        return f"{'; '.join(parts)}."


def count_misfits(claims: Sequence[Claim], findings: Sequence[Finding]) -> Misfits:
    """Of one paper or table."""
    originals = _originals(claims)
    misfits = {finding.id: finding for finding in findings if finding.verdict == "impossible" or finding.if_sizes_hold}
    repeats = [name for name, finding in misfits.items() if finding.together_with or originals.get(name) in misfits]
    own = [finding for name, finding in misfits.items() if name not in repeats]
    return Misfits(
        results=len(claims) - len(originals.keys() - {finding.id for finding in own}),
        impossible=tuple(finding.id for finding in own if not finding.if_sizes_hold),
        if_sizes_hold=tuple(finding.id for finding in own if finding.if_sizes_hold),
        repeats=tuple(repeats),
    )


def _originals(claims: Sequence[Claim]) -> dict[str, str]:
    """For each repeat, what it repeats. Prose repeats the row, or the fuller sentence, that has all its figures."""
    originals = {claim.id: claim.repeats for claim in claims if claim.repeats}
    earlier: list[Claim] = []
    for claim in sorted(claims, key=lambda claim: (claim.part != "table", -len(claim.figures))):
        if claim.part != "table" and claim.id not in originals:
            originals |= next(({claim.id: other.id} for other in earlier if _says_again(claim, other)), {})
        if claim.id not in originals:
            earlier.append(claim)
    return originals


def _says_again(claim: Claim, other: Claim) -> bool:
    names = ("task", "test", "model", "variant") if claim.model else ("task", "test")
    if claim.task and any(getattr(claim, name) != getattr(other, name) for name in names):
        return False
    figures = all(m in other.figures and agree(figure, other.figures[m]) for m, figure in claim.figures.items())
    return figures and claim.counts.items() <= other.counts.items() and claim.matrix in ((), other.matrix)
