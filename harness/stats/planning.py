"""Before training: the gap between two models that a plan's test images can detect."""

from collections.abc import Sequence

import numpy as np

from harness.stats.outcomes import Ints
from harness.text import counted

Part = tuple[Ints, Ints]  # the images' labels and groups

DISAGREEMENT = 0.2  # assumed share of groups that just one of two models gets right
STANDARD_ERRORS = 2.8  # for a two-sided test at 5% to find a gap four times in five
MUCH_BETTER = 0.7  # of the gap, which takes twice the groups
FINE_ENOUGH = 0.03  # below this, training noise is the limit


def what_a_plan_detects(tests: Sequence[Part], everything: Sequence[Part] = ()) -> list[str]:
    """Sentences on the test parts of all seeds and folds. `everything` holds what grouped folds would test."""
    labels, groups = (np.concatenate(column) for column in zip(*tests, strict=True))
    size = effective_size(groups)
    gap, fewest = detectable_gap(size), min(effective_size(groups[labels == one]) for one in np.unique(labels))
    lines = [
        f"{'over all seeds and folds, ' if np.setdiff1d(groups, tests[0][1]).size else ''}"
        f"the test images count as about {counted(round(size), 'independent case')}: expect to detect a gap of "
        f"{gap:.2f} in accuracy between two models, or {detectable_gap(fewest):.2f} within the scarcest class"
    ]
    if everything and gap > FINE_ENOUGH:
        whole = effective_size(np.concatenate([part[1] for part in everything]))
        if detectable_gap(whole) <= MUCH_BETTER * gap:
            lines.append(
                f"grouped folds (--split kfold) would test about {whole:,.0f}, and detect {detectable_gap(whole):.2f}"
            )
    return lines


def effective_size(groups: Ints) -> float:
    """Kish's: so many equal groups would give as steady a mean, if a group's images are right or wrong together."""
    sizes = np.unique(groups, return_counts=True)[1].astype(float)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def detectable_gap(size: float) -> float:
    """For one pair of models, without training noise. They must disagree on at least as many groups as the gap."""
    return min(max(STANDARD_ERRORS * float(np.sqrt(DISAGREEMENT / size)), STANDARD_ERRORS**2 / size), 1.0)
