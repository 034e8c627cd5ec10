"""The test size that a table does not state, from the steps in which its figures move."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from msgspec.structs import replace

from harness.audit.claims.claim import Claim, Figure, Finding
from harness.audit.claims.rounding import LENIENT, span
from harness.metrics import metric_title

_OUT_OF = {"accuracy": "images", "sensitivity": "positives", "specificity": "negatives"}
_LARGEST = 20_000
_MOST_FIGURES = 30
_FEWEST = 3  # different figures
_MOST = 0.75  # of the figures must fit
_CHANCE = 0.001  # that so many would fit this size, or a smaller one, by luck


def with_shared_sizes(claims: Sequence[Claim], findings: Sequence[Finding]) -> list[Finding]:
    """Show the size on each row that fits it. A row that does not becomes undecided, and never impossible."""
    tables = defaultdict(list)
    for index, claim in enumerate(claims):
        sized = claim.size or claim.counts or any(claim.sizes) or any(f.fraction for f in claim.figures.values())
        if claim.part == "table" and not (sized or claim.is_mean or claim.label or claim.matrix):
            tables[claim.table or claim.where, claim.task, claim.test].append(index)
    shown = list(findings)
    for rows in tables.values():
        for metric in _OUT_OF:
            # An average over classes is no count out of anything.
            counts = [i for i in rows if metric == "accuracy" or _is_one_class(claims[i], findings[i])]
            figures = {index: claims[index].figures[metric] for index in counts if metric in claims[index].figures}
            if size := _likely_size(figures):
                _show(size, metric, figures, shown)
    return shown


def _is_one_class(claim: Claim, finding: Finding) -> bool:
    unlike = claim.figures.get("sensitivity") not in (claim.figures.get("accuracy"), claim.figures.get("specificity"))
    return finding.reading == "single" and unlike and "specificity" in claim.figures


def _show(size: int, metric: str, figures: Mapping[int, Figure], findings: list[Finding]) -> None:
    fitting = {index for index, figure in figures.items() if span(figure, LENIENT).counts(size)}
    words = f"In {len(fitting)} of this table's {len(figures)} rows, {metric_title(metric)} is a count out of {size}"
    for index, figure in figures.items():
        finding = findings[index]
        if index in fitting:
            note = f"{words}, so the test set seems to have {size} {_OUT_OF[metric]}, or a multiple."
            shared = size if metric == "accuracy" else finding.shared_size
            findings[index] = replace(finding, shared_size=shared, notes=(*finding.notes, note))
        elif finding.verdict == "possible":
            odd = Finding(id=finding.id, verdict="impossible", reason=f"{words}, but {figure.text} is not.")
            odd = replace(odd, conflict=(metric,), notes=finding.notes, if_sizes_hold=True)
            findings[index] = odd.unless("this row's test size")


def _likely_size(figures: Mapping[int, Figure]) -> int | None:
    """The size that most figures fit, the smallest of equals, unless luck could explain that."""
    spans = list(dict.fromkeys(span(figure, LENIENT) for figure in figures.values() if 0 < figure.value < 1))
    if len(spans := spans[:_MOST_FIGURES]) < _FEWEST:
        return None
    low, high = np.array(spans, dtype=np.float64).T[:, :, None]
    sizes = np.arange(1, min(_LARGEST, ceil(1 / (high - low).min())) + 1)
    fits = (np.ceil(low * sizes) <= (high - 1e-12) * sizes).sum(axis=0)
    # Were the figures arbitrary, `exactly[k]` would be the chance that k of them fit each size.
    exactly = np.zeros((len(spans) + 1, len(sizes)))
    exactly[0] = 1
    for chance in np.minimum((high - low) * sizes, 1):
        exactly = exactly * (1 - chance) + np.roll(exactly, 1, axis=0) * chance
    by_luck = exactly[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)[fits, sizes - 1]
    likely = (by_luck < _CHANCE) & (fits >= max(_FEWEST, _MOST * len(spans)))
    return int(sizes[np.argmax(fits * likely)]) if likely.any() else None
