"""Copies in a data set: the same picture in several files."""

import re

import numpy as np

from harness.audit.scan import scan
from harness.cache import cached
from harness.data.dataset import DataSet
from harness.stats.outcomes import components, lines_by_value

_SOURCE_NAME = re.compile(
    r"(.+)\.rf\.[0-9a-f]{32}\.\w+"  # Roboflow
    r"|.+?_original_(.+)_[0-9a-f-]{36}\.\w+"  # Augmentor
)
_NAMESAKES = 8  # tried for each image, so that a name as common as `image` costs little


def find_duplicates(dataset: DataSet) -> list[list[int]]:
    """Sets of indices into `dataset.samples` that show one picture, each sorted, in order of their first member.

    Blank images are never copies, even byte for byte: they would chain unrelated patients into one group.
    """
    inputs = [sample.pixel_key for sample in dataset.samples], source_names(dataset)
    return cached(__name__, list[list[int]], inputs, lambda: _find(dataset))


def source_names(dataset: DataSet) -> list[str]:
    """For each file, the name of the picture that an augmenting tool says it was made from, or ''."""
    matches = (_SOURCE_NAME.fullmatch(sample.id.rpartition("/")[2]) for sample in dataset.samples)
    return [match[1] or match[2] if match else "" for match in matches]


def _find(dataset: DataSet) -> list[list[int]]:
    # Imported here so that a cached answer does not load OpenCV.
    from harness.audit.duplicates.link import link_copies

    pixels, files = scan(dataset)
    first_with_bytes: dict[str, int] = {}
    filled = np.flatnonzero(~files["blank"]).tolist()
    links = [(first_with_bytes.setdefault(dataset.samples[index].sha256, index), index) for index in filled]
    names, namesakes, with_name = source_names(dataset), list[tuple[int, int]](), dict[str, list[int]]()
    for first, index in links:
        if names[index]:
            earlier = with_name.setdefault(names[index], [])
            namesakes += [(other, first) for other in earlier[-_NAMESAKES:]]
            earlier.append(first)
    if len(first_with_bytes) > 1:
        sizes = np.column_stack([files["width"], files["height"]])
        chosen = {dataset.samples[index].pixel_key: index for index in first_with_bytes.values()}
        links += link_copies(pixels, sizes, chosen, namesakes)
    sets = lines_by_value(components(len(files), links), np.arange(len(files)))
    return [one.tolist() for one in sets if len(one) > 1]
