"""A table that lists images, with their labels and optionally patients and parts; and finding one in a folder."""

import os
import re
import shlex
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.data import columns as values
from harness.data.dataset import MAX_IMAGES, Sample
from harness.data.folder_patients import names_a_patient
from harness.data.hashes import read_contents
from harness.data.labels import find_label, patient_key, same_label
from harness.data.listing import IF_A_CLASS, Listing, check_classes, is_unlabelled, part_named
from harness.data.locate import Locator
from harness.data.tree import is_litter, subfolders
from harness.errors import InputError
from harness.study.schema import Part
from harness.tables.roles import Columns, Roles, is_missing, is_missing_id
from harness.tables.table import Table, header_key
from harness.text import counted, itemised, some

_NAMES = {
    "path": [
        "file file_name file_path image image_path image_name image_file img img_path",
        "image_id image_index img_id id_code isic_id sop_instance_uid id",
    ],
    "label": [
        "labels class class_name class_label target diagnosis finding category y_true",
        "dx finding_labels finding_label findings ground_truth",
    ],
    "patient": values.PATIENT_NAMES,
    "split": ["part set subset partition data_split"],
}
_VOLUME = re.compile(r"(?i).*\.(nii(\.gz)?|nrrd|mh[ad])")
_ROWS_SHOWN = 50


def read_manifest(manifest: Path, columns: Columns = None, positive: str | None = None) -> Listing:
    locator = Locator(manifest.parent)
    roles = _read_roles(manifest, columns, locator)
    table = roles.table
    notes = [roles.note(), *table.notes]
    notes += _leave_out(table, "path", _VOLUME.fullmatch, "of volumes, which are not 2D images")
    labels, parts = _labels(roles, positive, notes), _parts(table)
    patients = ["" if is_missing_id(cell) else cell for cell in _text(table, "patient")]
    has_patients = any(patients)

    cells = table.columns["path"]
    found = [locator.find(cell, part) for cell, part in zip(cells, parts, strict=True)]
    missing = {i: cells[i] or "(empty)" for i, names in enumerate(found) if not names}
    _refuse(table, f"no such file (paths start from {manifest.parent})", missing)
    _refuse(table, "an id that fits several files", {i: some(names) for i, names in enumerate(found) if len(names) > 1})
    paths = [manifest.parent / names[0] for names in found]

    rows, repeats = _without_repeats(table, paths, labels, patients, parts)
    ids = _ids([found[row][0] for row in rows], manifest.parent)
    contents = read_contents([paths[row] for row in rows], manifest)
    samples = [
        Sample(
            name,
            paths[row],
            labels[row],
            content.sha256,
            patients[row] if has_patients else content.patient,
            parts[row],
            {header: cells[row] for header, cells in table.others.items()},
            content.levels,
        )
        for row, name, content in zip(rows, ids, contents, strict=True)
    ]
    if not any(sample.patient for sample in samples):
        folders = [next(filter(names_a_patient, name.split("/")[:-1]), None) for name in ids]
        if roles.is_open("patient") and len(named := sorted(set(filter(None, folders)))) > 1:
            samples = [replace(sample, patient=folder) for sample, folder in zip(samples, folders, strict=True)]
            notes.append(f"Took the folders {some(named)} for patients. If they are not, add --columns patient=")
        elif "patient" in table.columns:
            notes.append("The patient column is empty, so patients count as unknown.")
        elif table.others:
            others = some(table.others, 6)
            notes.append(f"Patients are unknown. If one of {others} names them, add --columns patient=NAME.")
    return Listing(samples, [*notes, *repeats, *check_classes(manifest, samples, least=4)])


def tables_in(folder: Path) -> list[Path]:
    homes = [folder, *(below for below in subfolders(folder) if part_named(below.name))]
    return [
        path
        for home in homes
        for path in sorted(home.iterdir())
        if re.fullmatch(r"(?i)(?!.*submission).*\.([ct]sv|xlsx)", path.name) and not is_litter(path.name)
    ]


def read_manifests_in(folder: Path, columns: Columns, positive: str | None) -> Listing | None:
    """From a table beside the images, or one for each part. None if no table gives both files and labels."""
    manifests, locators = [], dict[Path, Locator]()
    for table in tables_in(folder):
        with suppress(InputError):
            locator = locators.setdefault(table.parent, Locator(table.parent))
            if locator.names_files(_read_roles(table, columns, locator).table.columns["path"]):
                manifests.append(table)
    if not manifests:
        return None
    names = [path.relative_to(folder).as_posix() for path in manifests]
    parts = [part_named(re.split(r"[/._ -]", name)[0]) for name in names]
    several = len(manifests) > 1
    if several and len(set(parts) - {None}) < len(parts):
        raise InputError(f"{folder} holds several tables of labels: {some(names, 6)}. Give the one that you mean.")
    whole = Listing(notes=[f"The labels are those of {some(names)}."])
    for manifest, name, part in zip(manifests, names, parts, strict=True):
        listing, start = read_manifest(manifest, columns, positive), name.removesuffix(manifest.name)
        whole.samples += [replace(s, id=start + s.id, part=part if several else s.part) for s in listing.samples]
        whole.notes += [note for note in listing.notes if note not in whole.notes]
    if len({sample.id for sample in whole.samples}) < len(whole.samples):
        raise InputError(f"{folder}: {some(names)} list some of the same images. Give the one that you mean.")
    if several:
        whole.notes += check_classes(folder, whole.samples, least=4)
    return whole


def _read_roles(manifest: Path, columns: Columns, locator: Locator) -> Roles:
    """The manifest, with its columns known."""
    roles = Roles.read(manifest, _NAMES, columns)
    table = roles.table
    if len(table) > MAX_IMAGES:
        raise InputError(f"{manifest} lists more than the limit of {MAX_IMAGES:,} images.")
    roles.by_name("split", lambda cells: any(map(part_named, set(cells))))
    if roles.is_open("split") and len(splits := roles.fitting(values.is_split)) == 1:
        roles.take("split", splits[0])
    elif roles.is_open("split") and splits:
        table.notes.append(f"Several columns hold a split, so none is used. Pick one: {roles.option(split=splits[0])}")
    roles.by_name("path", locator.names_files)
    if roles.is_open("path"):
        naming = roles.fitting(locator.names_files)
        # Numbers may be the rows' own, and match the files by chance.
        if len(naming) == 1 and not all(map(str.isdecimal, table.others[naming[0]])):
            if header_key(naming[0]) in ("patient", "patientid") and roles.is_open("patient"):
                roles.take("patient", naming[0])
            roles.take("path", naming[0])
        elif not naming:
            roles.by_name("path")  # its missing files are named later
    roles.by_name("label", values.could_be_labels)
    if roles.is_open("label") and (marked := values.marked_columns(roles)):
        roles.spread["label"] = marked
    roles.by_name("label", lambda cells: not values.has_fractions(cells))
    roles.by_name("patient", lambda cells: not values.is_diagnosis(cells, _text(table, "label")), trusted=False)

    guesses = {}
    if "path" not in table.columns:
        guesses["path"] = next(iter(roles.fitting(locator.names_files)), "NAME")
    if "label" not in table.columns and "label" not in roles.spread:
        guesses["label"] = values.guess_label(roles, spare=guesses.values()) or "NAME"
    if guesses:
        raise roles.lacking(**guesses)
    roles.refuse_misspelt("patient", ["patient", "patientid"])
    roles.refuse_misspelt("split", ["split"])
    return roles


def _leave_out(table: Table, role: str, unusable: Callable[[str], object], why: str) -> list[str]:
    cells = table.columns[role]
    if not (found := {cell for cell in set(cells) if unusable(cell)}):
        return []
    kept = [row for row, cell in enumerate(cells) if cell not in found]
    note = f"Left out {counted(len(table) - len(kept), 'row')} {why}: {some(sorted(found))}."
    table.keep(kept)
    return [note]


def _labels(roles: Roles, positive: str | None, notes: list[str]) -> list[str]:
    """Each row's class. Of several findings an image, `positive` makes one task."""
    table = roles.table
    findings = values.spread_findings(roles, positive) if "label" in roles.spread else None
    if findings and (classes := values.one_each(findings)):
        table.columns["label"] = classes
    if "label" in table.columns:
        notes += [f"{note} {IF_A_CLASS}" for note in _leave_out(table, "label", is_unlabelled, "without a known label")]
        labels = _text(table, "label")
        _refuse(table, "no label", {i: repr(label) for i, label in enumerate(labels) if is_missing(label)})
        findings = values.listed_findings(labels, positive)
    if not findings:
        return labels
    if positive is None:
        names = sorted(filter(values.is_finding, findings), key=lambda name: -sum(findings[name]))
        raise InputError(
            f"{table.source}: an image can have several findings, or none, so they are not classes: {some(names, 20)}. "
            f"Make a task of one, as in --positive {shlex.quote(names[0] if names else 'NAME')}"
        )
    name = find_label(positive, findings)
    notes.append(f"The task is the finding {name!r} against all images without it.")
    return values.against_the_rest(name, findings[name])


def _text(table: Table, column: str) -> list[str]:
    """With accents encoded in one way; blanks if there is no such column."""
    return [unicodedata.normalize("NFC", cell) for cell in table.columns.get(column, [""] * len(table))]


def _refuse(table: Table, fault: str, rows: dict[int, str]) -> None:
    if rows:
        lines = [f"row {table.row_numbers[index]}: {text}" for index, text in rows.items()]
        if len(lines) > _ROWS_SHOWN:
            lines[_ROWS_SHOWN:] = [f"and {len(lines) - _ROWS_SHOWN:,} more"]
        raise InputError(itemised(f"{table.source}, {counted(len(rows), 'row')} with {fault}", lines))


def _parts(table: Table) -> list[Part | None]:
    cells = _text(table, "split")
    named = {cell: part_named(cell) for cell in set(cells)}
    if not all(map(is_missing, named)):
        odd = {row: repr(cell) for row, cell in enumerate(cells) if not named[cell]}
        _refuse(table, "a split other than train, val or test", odd)
    return [named[cell] for cell in cells]


def _without_repeats(
    table: Table, paths: Sequence[Path], labels: Sequence[str], patients: Sequence[str], parts: Sequence[Part | None]
) -> tuple[list[int], list[str]]:
    """The first row of each file. Rows that disagree about one file are refused."""
    first_rows, repeats, conflicts = dict[Path, int](), [], {}
    real_folders = {folder: folder.resolve() for folder in {path.parent for path in paths}}
    for row, path in enumerate(paths):
        first = first_rows.setdefault(real_folders[path.parent] / path.name, row)
        if first == row:
            continue
        name, earlier = table.columns["path"][row], table.row_numbers[first]
        if not same_label(labels[row], labels[first]):
            conflicts[row] = f"{name} is {labels[row]!r} here and {labels[first]!r} in row {earlier}"
        elif patient_key(patients[row]) != patient_key(patients[first]):
            conflicts[row] = f"{name} is of patient {patients[row]!r} here and {patients[first]!r} in row {earlier}"
        elif parts[row] != parts[first]:
            conflicts[row] = f"{name} is in {parts[row]} here and in {parts[first]} in row {earlier}"
        else:
            repeats.append(f"{name} (rows {earlier} and {table.row_numbers[row]})")
    _refuse(table, "a path that an earlier row describes differently", conflicts)
    return list(first_rows.values()), [f"Listed twice, counted once: {some(repeats, 10)}."] if repeats else []


def _ids(names: list[str], folder: Path) -> list[str]:
    """Paths in the data set. Absolute ones lose their start, so that results do not name the user's folders."""
    absolute = [name for name in names if Path(name).is_absolute()]
    start = Path(os.path.commonpath([folder, *absolute]))
    if absolute and start != folder and len(absolute) == len(names):
        start = Path(os.path.commonpath([Path(name).parent for name in absolute]))
    relative = {name: Path(name).relative_to(start).as_posix() for name in absolute}
    ids = [unicodedata.normalize("NFC", relative.get(name, name)) for name in names]
    return ids if len(set(ids)) == len(ids) else names
