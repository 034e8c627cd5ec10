"""An inspection as text for the terminal."""

from collections.abc import Iterator, Sequence

from harness.audit.inspection import Inspection
from harness.audit.inspection.summary import DataSummary
from harness.audit.probes import PROBES
from harness.report.inspection_advice import advice, answer
from harness.text import counted, described, printable, some

_SHOWN = 10


def describe(inspection: Inspection) -> str:
    summary = inspection.summary
    sections = {
        f"{summary.name}{' (synthetic)' if summary.synthetic else ''}": _overview(inspection),
        "Copies": _duplicates(inspection),
        "Leaks": _leaks(inspection),
        "Shortcuts": _shortcuts(summary),
        "Is it fit to test on?": _answer(summary),
    }
    blocks = [[title, *(f"  {line}" for line in lines)] for title, lines in sections.items()]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _answer(summary: DataSummary) -> Iterator[str]:
    yield answer(summary)
    for finding, action in advice(summary):
        yield from (f"- {finding}", f"  {action}")


def _listed(items: Sequence[str]) -> Iterator[str]:
    yield from (f"  {item}" for item in items[:_SHOWN])
    if len(items) > _SHOWN:
        yield f"  ... and {len(items) - _SHOWN:,} more; --json lists all"


def _overview(inspection: Inspection) -> Iterator[str]:
    summary, files = inspection.summary, inspection.summary.files
    yield f"Images    {summary.images:,}: {described(summary.classes, ', ')}"
    yield f"Split     {described(summary.parts, ', ') or 'none given'}"
    if summary.patients is None:
        yield "Patients  unknown, without ids"
    else:
        yield f"Patients  {summary.patients:,}: {described(summary.patients_by_class, ', ')}"
        if summary.images_without_patient:
            yield f"          unknown for {counted(summary.images_without_patient, 'image')}"
        if summary.patients_with_several_labels:
            yield f"          {summary.patients_with_several_labels:,} with more than one label"
    yield f"Groups    {summary.groups:,}; the largest has {counted(summary.largest_group, 'image')}"
    misnamed = f" ({described(files.misnamed, ', ')})" if files.misnamed else ""
    yield f"Formats   {described(files.formats, ', ')}{misnamed}"
    yield f"Channels  {described(files.channels, ', ')}"
    smallest, largest = (f"{width} × {height}" for width, height in (files.smallest, files.largest))
    sizes = f"all {smallest}" if files.sizes == 1 else f"{files.sizes:,}, from {smallest} to {largest}"
    yield f"Sizes     {sizes}"
    if inspection.blank:
        yield f"Blank     {files.blank:,}, never counted as copies: {some(inspection.blank)}"
    yield from (f"Note      {note}" for note in inspection.notes)


def _duplicates(inspection: Inspection) -> Iterator[str]:
    counts = inspection.summary.duplicates
    if not counts.groups:
        yield f"None found, exact or near{', blank images aside' if inspection.blank else ''}."
        return
    yield f"{counted(counts.images, 'image')} in {counted(counts.groups, 'set')}:"
    yield from _listed([some(ids, 4) for ids in inspection.duplicates])
    surplus = counted(counts.exact_surplus, "surplus file")
    yield f"Exact (same bytes): {counted(counts.exact_groups, 'set')}, {surplus}"
    yield f"Near (same picture, other bytes): {counted(counts.near_groups, 'set')}"
    if counts.several_patients:
        yield f"Under more than one patient id: {counted(counts.several_patients, 'set')}"
    yield f"With conflicting labels: {counted(counts.conflicting_groups, 'set')}"
    labelled = [zip(conflict.ids, conflict.labels, strict=True) for conflict in inspection.conflicts]
    yield from _listed([some([f"{name} ({label})" for name, label in group], 4) for group in labelled])


def _leaks(inspection: Inspection) -> Iterator[str]:
    summary, counts = inspection.summary, inspection.summary.leaks
    lines: dict[str, list[str]] = {"duplicate": [], "patient": []}
    for leak in inspection.leaks:
        what = f"{leak.patient}, {counted(len(leak.ids), 'image')}" if leak.patient else some(leak.ids, 4)
        lines[leak.kind].append(f"{' + '.join(leak.parts)}: {what}")
    if counts is None:
        yield "The data has no split of its own to check."
    else:
        yield f"Sets of copies that cross the split: {counts.duplicates:,}"
        yield from _listed(lines["duplicate"])
    if inspection.blank_across_split:
        yield "Blank images with the same bytes cross the split. They count as no leak, but are better removed:"
        yield from _listed([some(ids, 4) for ids in inspection.blank_across_split])
    at_least = "at least " if summary.images_without_patient else ""
    if inspection.patient_leakage == "unknown":
        yield f"Patient leakage: unknown, as ids are missing for {counted(summary.images_without_patient, 'image')}"
    elif counts:
        yield f"Patients that cross the split: {at_least}{counts.patients or 'none'}"
        yield from _listed(lines["patient"])
    if counts and counts.test_images_with_relative:
        related, tested = counts.test_images_with_relative, counts.test_images
        share = f" ({related / tested:.1%})" if 1000 * related >= tested else ""
        yield f"Test images with a relative in train or val: {at_least}{related:,} of {tested:,}{share}"
    if summary.leak_check:
        yield summary.leak_check


def _shortcuts(summary: DataSummary) -> Iterator[str]:
    if not summary.shortcuts:
        yield "Not measured: the probes need two or more classes, each with two or more groups."
        return
    border = summary.shortcuts["border"]
    averaged = "" if len(summary.classes) == 2 else "; AUC is a macro average"
    against = f"; AUC is of {summary.positive} against the rest" if averaged and summary.positive else averaged
    yield f"{border.folds}-fold cross-validation by group, with 95% intervals{against}"
    yield f"{'Probe':<11}{'Sees':<24}{'Accuracy':<22}AUC"
    for name, probe in summary.shortcuts.items():
        accuracy, auc = (str(probe.metrics[metric]) for metric in ("accuracy", "auc"))
        yield f"{name:<11}{PROBES[name].sees:<24}{accuracy:<22}{auc}"
    if summary.images_without_patient:
        yield "Without patient ids a probe may recognise patients across folds, which raises its scores."
