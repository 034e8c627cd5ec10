"""One pass over a data set's images that keeps all that the duplicate finder and the probes need."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from harness.audit.probes_border import BORDER_FEATURES, border_features_of
from harness.data.dataset import DataSet
from harness.data.images import read_header
from harness.data.pixels import PIXELS_VERSION, Shape, cached_array, decode
from harness.files import digest

SCAN_VERSION = (2, PIXELS_VERSION)  # raise it when the same file would give another record

_SIDE = 128
_THUMBNAIL_SIDE = 8
_BLANK_RANGE = 8  # grey levels that hold nearly all of a blank image
_BLANK_SHARE = 0.99

_RECORD = np.dtype(
    [
        ("grey", np.uint8, (_SIDE, _SIDE)),
        ("border", np.float32, BORDER_FEATURES),
        ("thumbnail", np.uint8, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)),
        ("width", np.int32),
        ("height", np.int32),
        ("channels", np.int32),
        ("format", "U8"),
        ("blank", np.bool_),
    ],
    align=True,
)


def cached_records(
    name: str, version: object, dataset: DataSet, dtype: np.dtype[Any], fill: Callable[[NDArray[Any]], None]
) -> NDArray[Any]:
    """One read-only record a sample, mapped from the cache. The records may depend on the files' contents alone."""
    key = digest(name, version, [sample.sha256 for sample in dataset.samples])
    path = cached_array(
        key, (len(dataset.samples), dtype.itemsize), lambda raw: fill(np.asarray(raw).view(dtype)[:, 0])
    )
    return np.asarray(np.load(path, mmap_mode="r")).view(dtype)[:, 0]


def scan(dataset: DataSet, shapes: Iterable[Shape] = ()) -> NDArray[Any]:
    """A record array with the fields of `_RECORD`, in the order of `dataset.samples`.

    If the images have to be decoded for it, their pixels are cached in `shapes` too.
    """

    def fill(records: NDArray[Any]) -> None:
        def scan_one(index: int, image: Image.Image) -> None:
            header = read_header(dataset.samples[index].path)
            small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
            grey = small.convert("L")
            records[index] = (
                np.asarray(grey),
                border_features_of(np.asarray(small.convert("RGB"))[None])[0],
                np.asarray(grey.reduce(_SIDE // _THUMBNAIL_SIDE)),
                header.width,
                header.height,
                header.channels,
                header.format,
                _is_blank(grey),
            )

        decode(dataset, shapes, scan_one)

    return cached_records("scan", SCAN_VERSION, dataset, _RECORD, fill)


def scan_from(parts: Iterable[DataSet], whole: DataSet) -> None:
    """Cache the scan of `whole` from the scans of data sets that hold its images, without decoding them again."""

    def fill(records: NDArray[Any]) -> None:
        known = {s.sha256: record for part in parts for s, record in zip(part.samples, scan(part), strict=True)}
        for index, sample in enumerate(whole.samples):
            records[index] = known[sample.sha256]

    cached_records("scan", SCAN_VERSION, whole, _RECORD, fill)


def _is_blank(grey: Image.Image) -> bool:
    below = np.cumsum([0, *grey.histogram()])
    return bool((below[_BLANK_RANGE:] - below[:-_BLANK_RANGE]).max() >= _BLANK_SHARE * below[-1])
