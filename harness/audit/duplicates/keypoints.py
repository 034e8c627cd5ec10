"""Describing images by SIFT keypoints (Lowe, 2004), which survive rotation, shifts, crops and changes of size.

Mirroring or inverting an image only reorders a SIFT descriptor. Each is stored in a standard one of its four orders,
so one search finds all four kinds of copy, and the orders of two matched keypoints tell which kind it is.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from harness.audit.duplicates.filters import Bytes, Floats, levelled, resized
from harness.cache import ArrayStore, filled
from harness.data.images import for_each_image
from harness.data.pixels import Pixels

Vectors = NDArray[np.int8]

MIRRORED, INVERTED = 1, 2  # the bits of a kind
KINDS = 4
_SIDE = 96
_KEYPOINTS = 64
_DIMENSIONS = 32
_EXAMPLES = 100  # images that the descriptors' axes are fitted to
_OBLONG = 1.2  # the ratio of sides from which an image is described twice
_POINT = np.dtype([("place", "f4", 2), ("descriptor", "u1", 128)])

_CELLS = np.arange(128).reshape(4, 4, 8)  # row, column and direction
_MIRROR = _CELLS[::-1, :, -np.arange(8)]
_ORDERS = np.reshape([_CELLS, _MIRROR, _CELLS[::-1, ::-1], _MIRROR[::-1, ::-1]], (KINDS, -1))  # by kind


class Keypoints(NamedTuple):
    """Of one image."""

    places: Floats  # x and y, in the scan's pixels
    vectors: Vectors
    kinds: Bytes  # which order is the standard one


def describe(images: Pixels, sizes: NDArray[np.integer], chosen: dict[str, int]) -> dict[int, Keypoints]:
    """`sizes` holds each original's width and height. SIFT is the dearest step, so it is cached by pixel key."""
    store, names, indices = ArrayStore(__name__, images.side, cv2.__version__), list(chosen), list(chosen.values())

    def detect(row: int) -> None:
        [image], (width, height) = images.grey(np.array([indices[row]])), sizes[indices[row]]
        store.add(names[row], _detect(image, width / height))

    def detected(row: int) -> tuple[Floats, Floats]:
        points = stored[row].view(_POINT)
        found = points["descriptor"].astype(np.float32)
        return points["place"].copy(), np.sqrt(found / (found.sum(axis=1, keepdims=True) + 1))  # RootSIFT

    def keypoints(places: Floats, descriptors: Floats) -> Keypoints:
        kinds = (descriptors @ compass.T).argmax(axis=1)
        standard = np.take_along_axis(descriptors, _ORDERS[kinds], axis=1)
        return Keypoints(places, (standard @ axes * 127).round().astype(np.int8), kinds.astype(np.uint8))

    [stored] = filled([store], names, lambda missing: for_each_image(detect, list(missing)))
    examples = range(0, len(names), max(1, len(names) // _EXAMPLES))
    compass, axes = _fit_axes(np.concatenate([detected(row)[1] for row in examples]))
    return {index: keypoints(*detected(row)) for row, index in enumerate(indices)}


def _detect(image: Bytes, aspect: float) -> NDArray[np.void]:
    sift, found = cv2.SIFT.create(_KEYPOINTS), [np.empty(0, _POINT)]
    # A stretched copy agrees with its original when both are square, and a rotated one when both keep their shape.
    for stretch in (1, min(2, max(0.5, aspect**0.5))) if max(aspect, 1 / aspect) > _OBLONG else (1,):
        size = (round(_SIDE * stretch), round(_SIDE / stretch))
        view = levelled(resized(image, size), np.ones(size[::-1], np.float32), 0.5, 4.0)
        points, descriptors = sift.detectAndCompute((128 + 48 * view).clip(0, 255).astype(np.uint8), None)
        if points:
            centres = np.array([point.pt for point in points]) + 0.25  # OpenCV's are a quarter of a pixel off
            found.append(np.rec.fromarrays([centres * len(image) / size - 0.5, descriptors], _POINT))
    return np.concatenate(found)


def _fit_axes(descriptors: Floats) -> tuple[Floats, Floats]:
    """A direction for each order, the best matched of which is a descriptor's standard; and the principal axes."""

    def principal(rows: Floats) -> Floats:
        rows = rows - rows.sum(axis=0) / max(1, len(rows))
        return np.asarray(np.linalg.eigh(rows.T @ rows)[1][:, ::-1], np.float32)

    plain, mirrored, inverted, both = (descriptors[:, order] for order in _ORDERS)
    direction = (
        principal(plain - mirrored + inverted - both)[:, 0] + principal(plain + mirrored - inverted - both)[:, 0]
    )
    compass = direction[_ORDERS]
    standard = np.take_along_axis(descriptors, _ORDERS[(descriptors @ compass.T).argmax(axis=1)], axis=1)
    return compass, principal(standard)[:, :_DIMENSIONS]
