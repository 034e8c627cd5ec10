"""Decoding and enhancing the images that trainings need, once, before any of them starts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.data.dataset import DataSet
from harness.data.pixels import cached_array, decode
from harness.errors import InputError
from harness.files import digest
from harness.jobs.spec import Pixels, Training, View
from harness.study.code import Function


def with_pixels(trainings: Sequence[Training], datasets: Mapping[str, DataSet]) -> list[Training]:
    views: dict[str, set[View]] = defaultdict(set)
    for training in trainings:
        for fingerprint in training.fingerprints:
            views[fingerprint].add(training.view)
    pixels: dict[tuple[str, View], Pixels] = {}
    for fingerprint, needed in views.items():
        decoded = decode(datasets[fingerprint], [view.shape for view in needed])
        for view in needed:
            plain = decoded[view.shape]
            enhanced = _enhanced(plain, view.enhance, datasets[fingerprint]) if view.enhance else plain
            pixels[fingerprint, view] = Pixels(plain, enhanced) if view.twins else Pixels(enhanced)
    return [replace(t, pixels={f: pixels[f, t.view] for f in t.fingerprints}) for t in trainings]


def _enhanced(plain: Path, enhance: Function, dataset: DataSet) -> Path:
    originals = np.load(plain, mmap_mode="r")

    def fill(target: NDArray[np.uint8]) -> None:
        name = f"{enhance.file.name}:{enhance.name}"
        try:
            with enhance.loaded() as function:
                for row, original in enumerate(originals):
                    result = np.asarray(function(np.array(original)))
                    if result.shape != original.shape or result.dtype != np.uint8:
                        raise ValueError(f"it returned {result.dtype} {result.shape}, not uint8 {original.shape}")
                    target[row] = result
        except Exception as error:
            raise InputError(f"The enhancement {name} failed on {dataset.name}: {error!r}") from error

    return cached_array(digest(plain.name, enhance.source), originals.shape, fill)
