"""Linking the images that show one picture."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import compress, islice

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from harness.audit.duplicates.keypoints import INVERTED, KINDS, describe
from harness.audit.duplicates.search import candidates, fit_warp
from harness.audit.duplicates.verify import same_picture
from harness.data.images import for_each_image
from harness.data.pixels import Pixels

_ROUNDS = 3
_BATCH = 256  # pairs


@contextmanager
def _single_threaded() -> Iterator[None]:
    """On arrays this small, the threads of OpenCV and BLAS only spin, and take the cores from ours."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(threads)


@_single_threaded()
def link_copies(
    images: Pixels, sizes: NDArray[np.integer], chosen: dict[str, int], namesakes: list[tuple[int, int]]
) -> list[tuple[int, int]]:
    """Enough pairs to join each set of copies. `sizes` are the originals', and `chosen` has images by pixel key."""
    keypoints = describe(images, sizes, chosen)
    joined = DisjointSet(range(len(images)))
    tried: set[tuple[int, int, int, bool]] = set()
    links: list[tuple[int, int]] = []

    def is_new(first: int, second: int, kind: int, named: bool) -> bool:
        if joined.connected(first, second) or (key := (min(first, second), max(first, second), kind, named)) in tried:
            return False
        tried.add(key)
        return True

    def holds(candidate: tuple[int, int, int, bool]) -> bool:
        first, second, kind, named = candidate
        if (warp := fit_warp(keypoints[first], keypoints[second], kind)) is None:
            return False
        pair = np.array([first, second])
        return same_picture(images.grey(pair), sizes[pair].min(1), warp, inverted=bool(kind & INVERTED), named=named)

    def attempt(offered: Iterable[tuple[int, int, int]], *, named: bool = False) -> None:
        """Pairs are checked side by side and joined in order, so the cores change nothing."""
        new = ((*one, named) for one in offered if is_new(*one, named))
        while batch := list(islice(new, _BATCH)):
            links.extend(one[:2] for one in compress(batch, for_each_image(holds, batch)) if joined.merge(*one[:2]))

    queries = targets = list(keypoints)
    for _ in range(_ROUNDS):
        before = len(links)
        attempt(candidates(keypoints, queries, targets, np.array([joined[index] for index in range(len(images))])))
        # An image's copies can take all its votes, so sets that grew look again, among one image of each set.
        grown = {joined[first] for first, _ in links[before:]}
        queries = [index for index in keypoints if joined[index] in grown]
        targets = [index for index in keypoints if joined[index] == index]
    attempt(((*pair, kind) for pair in namesakes for kind in range(KINDS)), named=True)
    return links
