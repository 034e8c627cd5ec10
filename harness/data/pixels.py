"""A data set's images, decoded once into arrays that every job maps from the cache."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from harness.data.cache import is_sealed, lock_for, new_array
from harness.data.dataset import DataSet
from harness.data.images import read_image
from harness.data.parallel import for_each_image
from harness.files import digest
from harness.paths import cache_dir

PIXELS_VERSION = 1  # raise it when the same file would give other pixels
_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}

Shape = tuple[int, str]  # side in pixels, and interpolation


def decode(
    dataset: DataSet, shapes: Iterable[Shape], visit: Callable[[int, Image.Image], None] | None = None
) -> dict[Shape, Path]:
    """For each shape a `.npy` file of uint8 (images, side, side, 3), in the order of `dataset.samples`.

    `visit` is shown each image in the same pass, with its index.
    """
    contents = digest(PIXELS_VERSION, [sample.sha256 for sample in dataset.samples])
    # Sorted, so that two processes take their locks in the same order.
    paths = {shape: _array_path(contents, shape) for shape in sorted(set(shapes))}
    suspect = {shape: path for shape, path in paths.items() if not is_sealed(path)}
    with ExitStack() as stack:
        arrays = {}
        for (side, interpolation), path in suspect.items():
            stack.enter_context(lock_for(path))
            if not is_sealed(path):
                arrays[side, interpolation] = stack.enter_context(
                    new_array(path, (len(dataset.samples), side, side, 3))
                )

        def decode_one(index: int) -> None:
            image = read_image(dataset.samples[index].path)
            for (side, interpolation), array in arrays.items():
                array[index] = np.asarray(image.resize((side, side), _FILTERS[interpolation]).convert("RGB"))
            if visit:
                visit(index, image)

        if arrays or visit:
            for_each_image(decode_one, range(len(dataset.samples)))
    return paths


def cached_array(key: str, shape: tuple[int, ...], fill: Callable[[NDArray[np.uint8]], None]) -> Path:
    """A `.npy` file of uint8, which `fill` writes unless a whole one is cached under this key and shape."""
    path = _array_path(key, shape)
    if not is_sealed(path):
        with lock_for(path):
            if not is_sealed(path):
                with new_array(path, shape) as array:
                    fill(array)
    return path


def _array_path(*key: object) -> Path:
    return cache_dir() / "pixels" / f"{digest(*key)}.npy"
