"""What an inspection finds, as records that survive JSON."""

from msgspec import Struct

from harness.stats.intervals import Estimate

_CLEARLY_ABOVE_CHANCE = 0.55  # an AUC; the margin is for the noise of refitting, which the interval leaves out


class FileCounts(Struct, frozen=True):
    formats: dict[str, int]  # by content
    channels: dict[str, int]  # grey, grey and alpha, RGB, RGBA
    misnamed: dict[str, int]  # such as "JPEG named .png"
    sizes: int  # how many different ones
    smallest: tuple[int, int]  # width and height
    largest: tuple[int, int]
    blank: int


class DuplicateCounts(Struct, frozen=True):
    """The stored names say "groups" for sets of copies."""

    groups: int  # exact and near together
    images: int  # in those sets
    exact_groups: int  # sets of byte-identical files
    exact_surplus: int  # files beyond the first of each such set
    near_groups: int  # sets that hold files with different bytes
    conflicting_groups: int  # with more than one label
    several_patients: int  # sets filed under more than one patient id


class LeakCounts(Struct, frozen=True):
    """About the data set's own split."""

    duplicates: int  # sets of copies in more than one part
    patients: int | None  # in more than one part; None is unknown, for want of patient ids
    test_images: int
    test_images_with_relative: int | None  # whose group has an image in train or val; None is unknown


class ProbeScore(Struct, frozen=True):
    """One shortcut probe, cross-validated by group."""

    folds: int
    metrics: dict[str, Estimate]


class DataSummary(Struct, frozen=True, kw_only=True):
    """Counts and scores alone, so it can be published: no file name, path or patient id."""

    format: int = 1
    name: str
    fingerprint: str
    synthetic: bool
    images: int
    classes: dict[str, int]
    positive: str | None  # the probes' positive class; None gives macro averages
    parts: dict[str, int]  # images in train, val and test; empty without a split
    patients: int | None  # None without patient ids
    patients_by_class: dict[str, int]
    images_without_patient: int
    patients_with_several_labels: int
    groups: int  # patients and copies joined
    largest_group: int
    files: FileCounts
    duplicates: DuplicateCounts
    leaks: LeakCounts | None  # None without a split
    shortcuts: dict[str, ProbeScore]  # majority, border, thumbnail, headers; empty where too few groups allow none

    def has_shortcut(self, probe: str) -> bool:
        return probe in self.shortcuts and (self.shortcuts[probe].metrics["auc"].low or 0) > _CLEARLY_ABOVE_CHANCE

    @property
    def leak_check(self) -> str | None:
        """What the search for leaks covered, and what it could not; None without a split."""
        if self.leaks is None:
            return None
        if not self.images_without_patient:
            return "Every image was checked for copies and by patient id."
        if self.patients is None:
            return "Only copies were checked. Without patient ids, it is unknown whether patients cross the split."
        return (
            f"Every image was checked for copies, and {self.images - self.images_without_patient:,} of "
            f"{self.images:,} by patient id. It is unknown whether the patients of the rest cross the split."
        )
