"""Finding candidates: keypoints vote for the images that hold their nearest neighbours, and RANSAC fits a warp."""

from collections.abc import Iterator, Mapping
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from harness.audit.duplicates.filters import Floats
from harness.audit.duplicates.keypoints import KINDS, MIRRORED, Keypoints, Vectors
from harness.data.images import for_each_image

Rows = NDArray[np.intp]

_NEIGHBOURS = 8
_KD_TREES = 1  # FLANN's number for them
_TREES, _CHECKS = 2, 24
_CELL = 2**20  # vectors in one index: each look-up clears a bit for every one, so the time would be quadratic
_SIDE_SHARE = 0.55
_SAMPLED, _BLOCK = 64, 256  # one vector in so many decides a cut, and so many are looked up at once
_CANDIDATES = 4
_LEAST_VOTE = 0.3
_LEAST_INLIERS = 5
_TOLERANCE = 3.0  # pixels


def candidates(
    keypoints: Mapping[int, Keypoints], queries: list[int], targets: list[int], groups: NDArray[np.integer]
) -> Iterator[tuple[int, int, int]]:
    """(query, target, kind of copy): for each query, the few targets in other groups that are most like it."""
    owners = np.repeat(targets, [len(keypoints[target].kinds) for target in targets])
    if not queries or len(owners) < 2:
        return
    kinds = np.concatenate([keypoints[target].kinds for target in targets])
    held, sought = (np.concatenate([keypoints[index].vectors for index in one]) for one in (targets, queries))
    ends = np.cumsum([len(keypoints[query].kinds) for query in queries])[:-1]
    for query, found, squares in zip(queries, *(np.split(one, ends) for one in _nearest(held, sought)), strict=True):
        # A neighbour counts by how much nearer it is than the last, so a feature that every image has counts little.
        weights = 1 - (squares + 1) / (squares[:, -1:] + 1)
        others = groups[owners[found]] != groups[query]
        ballots = owners[found] * KINDS + (kinds[found] ^ keypoints[query].kinds[:, None])
        choices, chosen = np.unique(ballots[others], return_inverse=True)
        votes = np.bincount(chosen, weights[others] ** 2)
        for best in np.argsort(-votes, kind="stable")[:_CANDIDATES]:
            if votes[best] >= _LEAST_VOTE:
                yield query, *divmod(int(choices[best]), KINDS)


def _nearest(held: Vectors, sought: Vectors) -> tuple[NDArray[np.int32], Floats]:
    """For each sought vector, the rows of some near ones that are held, and their squared distances."""
    count = min(_NEIGHBOURS, len(held))
    found, squares = np.empty((len(sought), count), np.int32), np.empty((len(sought), count), np.float32)

    def look_up(index: cv2.flann.Index, among: Rows, rows: Rows) -> None:
        near, squares[rows] = index.knnSearch(sought[rows].astype(np.float32), count, params={"checks": _CHECKS})
        found[rows] = among[np.asarray(near, np.intp)]

    # Like vectors in a row meet the same branches, which are then in the processor's cache.
    order = np.lexsort(np.packbits(sought[:, :16] > np.median(held[::_SAMPLED, :16], axis=0), axis=1).T[::-1])
    for among, rows in _cells(held, sought, np.arange(len(held)), order):
        cv2.setRNGSeed(0)  # the trees are drawn at random
        index = cv2.flann.Index(held[among].astype(np.float32), {"algorithm": _KD_TREES, "trees": _TREES})
        for_each_image(partial(look_up, index, among), np.split(rows, range(_BLOCK, len(rows), _BLOCK)))
    return found, squares


def _cells(held: Vectors, sought: Vectors, among: Rows, rows: Rows) -> Iterator[tuple[Rows, Rows]]:
    """Held and sought rows, halved until they suit one index. Held ones near a cut go to both sides."""
    if len(rows) and len(among) <= _CELL:
        yield among, rows
    elif len(rows):
        axis = held[among[::_SAMPLED]].var(axis=0).argmax()
        among, side = among[np.argsort(held[among, axis], kind="stable")], int(_SIDE_SHARE * len(among))
        low = sought[rows, axis] < held[among[len(among) // 2], axis]
        yield from _cells(held, sought, np.sort(among[:side]), rows[low])
        yield from _cells(held, sought, np.sort(among[-side:]), rows[~low])


def fit_warp(first: Keypoints, second: Keypoints, kind: int) -> Floats | None:
    """The affine map from the first image's pixels to the second's, if enough keypoints agree on one."""
    a, b = first.vectors.astype(np.float32), second.vectors.astype(np.float32)
    squares = np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T
    nearest, rows = squares.argmin(axis=1), np.arange(len(a))
    rows = rows[(squares.argmin(axis=0)[nearest] == rows) & (first.kinds ^ second.kinds[nearest] == kind)]
    if len(rows) < _LEAST_INLIERS:
        return None
    warp, inliers = cv2.estimateAffine2D(
        first.places[rows], second.places[nearest[rows]], ransacReprojThreshold=_TOLERANCE, maxIters=200
    )
    if warp is None or inliers.sum() < _LEAST_INLIERS or not np.isfinite(warp).all():
        return None
    most, least = np.linalg.svd(warp[:, :2], compute_uv=False)
    plausible = 1 / 3 < least <= most < 3 and (np.linalg.det(warp[:, :2]) < 0) == bool(kind & MIRRORED)
    return np.asarray(warp, np.float32) if plausible else None
