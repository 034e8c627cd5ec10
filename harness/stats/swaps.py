"""A difference in AUC, taken apart by group so that swapping a group's scores flips the sign of its part, exactly.

An image's part is how many images of the other side it passes on its way from one model's score to the other's,
counted among both models' scores (Bandos, Rockette and Gur). That needs the two on one scale.
"""

import numpy as np

from harness.stats.outcomes import Floats, Ints
from harness.stats.tally import Tally, midranks


def auc_parts(first: Tally, second: Tally) -> Floats:
    """(runs, groups), adding up to the first model's AUC minus the second's."""
    classes, runs, groups = first.table.shape[1:]
    parts = np.zeros((runs, groups))
    for place, (ours, theirs) in enumerate(zip(first.rankings, second.rankings, strict=True)):
        levels, positive = _one_scale(np.stack([ours.scores, theirs.scores]), ours.ranks - theirs.ranks), ours.positive
        passed = np.zeros(len(positive))
        for side, sign in ((positive, 1), (~positive, -1)):
            below = midranks(levels.ravel(), np.tile(~side, 2))[levels[:, side]]
            passed[side] = sign * (below[0] - below[1])
        parts[place // classes] += np.bincount(ours.groups, passed, groups) / (2 * positive.sum() * (~positive).sum())
    return np.asarray(parts / classes)


def _one_scale(scores: Floats, moves: Floats) -> Ints:
    """(2, images) levels that keep each model's order. `moves` is how far each image's rank differs between them.

    The scores serve as they are, unless one model's lie higher or wider throughout, as after a recalibration.
    """
    levels, moves = _levels(scores), np.abs(moves)
    pooled = midranks(levels.ravel())[levels] / 2
    if np.abs(pooled[0] - pooled[1]).mean() <= moves.mean() + 0.5:
        return levels
    # Then ranks serve. But k images that move far shift all others by up to k, so ranks count only those others.
    steady = moves <= np.count_nonzero(np.sort(moves)[::-1] > np.arange(len(moves)))
    ranks = np.stack([midranks(own, steady)[own] for own in levels])
    tied = np.stack([np.bincount(own, steady)[own] > 1 for own in levels])
    return _levels(2 * ranks * levels.size + np.where(tied, 0, levels))


def _levels(values: Floats) -> Ints:
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)
