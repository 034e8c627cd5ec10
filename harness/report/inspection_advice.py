"""Is a data set fit to test on, and what should be done? From counts alone, so it names no file or patient."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.audit.inspection.summary import DataSummary
from harness.text import counted

_CLEAN = "`harness inspect DATA --manifest clean.csv`"


class Advice(NamedTuple):
    finding: str
    action: str  # commands stand in backticks


def sets_of_copies(count: int) -> str:
    return f"{counted(count, 'set')} of copies"


def answer(summary: DataSummary) -> str:
    if _leaks(summary):
        return "Not as it is split: its own split leaks."
    if summary.leaks is None and summary.groups < summary.images:
        start = "Only if it is split by group: a split by image would leak."
    elif summary.images_without_patient:
        found = "No copies cross its split" if summary.leaks else "It has no copies"
        start = f"Unknown. {found}, but without every patient's id a leak cannot be ruled out."
    else:
        start = "Its split does not leak." if summary.leaks else "Every image is its own group, so no split leaks."
    return f"{start} A model can score on it without the disease." if summary.has_shortcut("border") else start


def advice(summary: DataSummary) -> Iterator[Advice]:
    """Gravest first."""
    copies, leaks = summary.duplicates, summary.leaks
    at_least = "at least " if summary.images_without_patient else ""
    if leaks and _leaks(summary):
        crossing = [sets_of_copies(leaks.duplicates)] if leaks.duplicates else []
        crossing += [f"{at_least}{counted(leaks.patients, 'patient')}"] if leaks.patients else []
        finding = f"The split is crossed by {' and '.join(crossing)}."
        if related := leaks.test_images_with_relative:
            finding += f" Training or validation holds a relative of {at_least}{related:,} of {leaks.test_images:,}"
            finding += " test images."
        yield Advice(finding, f"Train on the manifest from {_CLEAN}, which keeps the test set and drops its relatives.")
    elif leaks is None and summary.groups < summary.images:
        yield Advice(
            f"Its {summary.images:,} images form {counted(summary.groups, 'group')}.",
            f"Keep each group on one side of every split. {_CLEAN} gives each image's group.",
        )
    if copies.conflicting_groups:
        yield Advice(
            f"Labels conflict in {sets_of_copies(copies.conflicting_groups)}.",
            "Correct or remove them. The cleaned manifest marks them in its `conflict` column.",
        )
    if copies.several_patients:
        yield Advice(
            f"Patient ids differ in {sets_of_copies(copies.several_patients)}.",
            "Split by group, since patient ids alone would part them.",
        )
    if summary.images_without_patient:
        yield Advice(
            f"The patient is unknown for {counted(summary.images_without_patient, 'image')}.",
            "Ask the publisher for ids, and add them to a manifest. Pixels do not reveal a patient's other scans.",
        )
    for probe, sees, action in (
        ("border", "The border alone tells", "Report it beside every score, and test on data from another source."),
        ("headers", "File sizes and formats tell", "Check whether the classes came from different sources."),
    ):
        if summary.has_shortcut(probe):
            yield Advice(f"{sees} the classes apart, with AUC {summary.shortcuts[probe].metrics['auc']}.", action)


def _leaks(summary: DataSummary) -> bool:
    return bool(summary.leaks and (summary.leaks.duplicates or summary.leaks.patients))
