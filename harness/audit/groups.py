"""Groups of images that must stay together, and those of them that a data set's own split separates."""

from collections.abc import Iterable
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from harness.audit.duplicates import find_duplicates, source_names
from harness.cache import cached
from harness.data.dataset import DataSet
from harness.data.labels import patient_key, usual_spellings
from harness.stats.outcomes import components
from harness.study.schema import PARTS, Part


class Leak(msgspec.Struct, frozen=True):
    """One picture or one patient, found in more than one part of the split."""

    kind: Literal["duplicate", "patient"]
    parts: list[Part]
    ids: list[str]
    patient: str | None = None


def patient_groups(dataset: DataSet) -> dict[str, list[int]]:
    # Pooled sources may spell one id in two ways.
    usual = usual_spellings((sample.patient for sample in dataset.samples if sample.patient), patient_key)
    groups: dict[str, list[int]] = {}
    for index, sample in enumerate(dataset.samples):
        if sample.patient:
            groups.setdefault(usual[sample.patient], []).append(index)
    return groups


def group_numbers(dataset: DataSet) -> NDArray[np.int64]:
    """One number a sample, shared by a patient's images and by duplicates; numbered from 0 in sample order."""

    def join() -> list[int]:
        groups = [*patient_groups(dataset).values(), *find_duplicates(dataset)]
        return list(map(int, components(len(dataset.samples), [(one[0], other) for one in groups for other in one])))

    return np.array(cached(__name__, list[int], (dataset.fingerprint, source_names(dataset)), join), np.int64)


def parts_of(dataset: DataSet, indices: Iterable[int]) -> list[Part]:
    present = {dataset.samples[index].part for index in indices}
    return [part for part in PARTS if part in present]


def ids_of(dataset: DataSet, indices: Iterable[int]) -> list[str]:
    return sorted(dataset.samples[index].id for index in indices)


def find_blank_copies(dataset: DataSet, blank: Iterable[int]) -> list[list[str]]:
    """Blank images with the same bytes in more than one part. They are no duplicates, so they are no leak."""
    by_bytes: dict[str, list[int]] = {}
    for index in blank:
        by_bytes.setdefault(dataset.samples[index].sha256, []).append(index)
    return sorted(ids_of(dataset, group) for group in by_bytes.values() if len(parts_of(dataset, group)) > 1)


def find_leaks(dataset: DataSet) -> list[Leak]:
    """The duplicates, then the patients, that cross the data set's own split."""
    duplicates = [Leak("duplicate", parts_of(dataset, g), ids_of(dataset, g)) for g in find_duplicates(dataset)]
    patients = [
        Leak("patient", parts_of(dataset, group), ids_of(dataset, group), patient)
        for patient, group in patient_groups(dataset).items()
    ]
    crossing = [leak for leak in duplicates + patients if len(leak.parts) > 1]
    return sorted(crossing, key=lambda leak: (leak.kind, leak.ids))
