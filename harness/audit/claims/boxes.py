"""Branch and bound over boxes of whole numbers, a batch of boxes at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
# Least and greatest corner, by variable, by box. Floats hold these whole numbers exactly.
Boxes = Values
# For each box: infinity if it surely holds no solution, and otherwise less for a more promising one.
Assess = Callable[[Boxes], Values]

_CHILDREN = 256  # few boxes are cut finer, since a batch of this size costs no more than one box
_DIVE = 4
_DIVES = 40
_BATCH = 1024
_COST_OF_A_POINT = 1000  # in boxes: its caller checks it in exact arithmetic


class GaveUpError(Exception):
    """The search ran out of steps, so it proves nothing."""


def descend(ranges: Sequence[range], assess: Assess, steps: int) -> Iterator[list[int]]:
    """Every point of `ranges` that `assess` cannot rule out, promising ones first."""
    if not all(ranges):
        return
    last = np.array([[each[-1]] for each in ranges], dtype=np.float64)
    # A box's widths are powers of two, kept as their exponents, so that children tile their parent exactly.
    start = np.array([[each[0]] for each in ranges], dtype=np.float64)
    stack = [(start, tuple((len(each) - 1).bit_length() for each in ranges))]
    dives = _DIVES
    while stack:
        corners, bits = stack.pop()
        offsets, bits = _children(bits, max(1, _CHILDREN // corners.shape[1]).bit_length() - 1)
        corners = (corners[:, :, None] + offsets[:, None, :]).reshape(len(bits), -1)
        corners = corners[:, (corners <= last).all(axis=0)]
        far = np.minimum(corners + np.exp2(bits)[:, None] - 1, last)
        scores = assess(np.stack([corners, far]))
        steps -= max(len(scores), _CHILDREN)
        open_boxes = np.flatnonzero(scores < np.inf)
        corners = corners[:, open_boxes[np.argsort(scores[open_boxes], kind="stable")]]
        if any(bits):
            # A short dive finds a solution in a wide region at once; proofs go on in full batches.
            dive = _DIVE if dives > 0 else _BATCH
            batches = np.split(corners, range(dive, len(open_boxes), _BATCH), axis=1)
            stack.extend((batch, bits) for batch in reversed(batches) if batch.size)
            dives -= 1
        else:
            for point in corners.T:
                if steps < 0:
                    raise GaveUpError
                yield [int(value) for value in point]
                steps -= _COST_OF_A_POINT
        if steps < 0 and stack:
            raise GaveUpError


@cache
def _children(bits: tuple[int, ...], cuts: int) -> tuple[Values, tuple[int, ...]]:
    """Offsets and widths of a box's children: every side is halved, in turns, `cuts` times in all or at least once."""
    smaller = [max(0, side - 1) for side in bits]
    while any(smaller) and sum(bits) - sum(smaller) + np.count_nonzero(smaller) <= cuts:
        smaller = [max(0, side - 1) for side in smaller]
    axes = [np.arange(0, 2**side, 2**child, dtype=np.float64) for side, child in zip(bits, smaller, strict=True)]
    return np.stack([axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")]), tuple(smaller)
