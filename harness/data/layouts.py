"""The publishers' layouts: finding one in a folder, and reading those that are more than class folders."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.data.folder_patients import with_folder_patients
from harness.data.folders import read_class_folders
from harness.data.known import KNOWN, KnownDataSet
from harness.data.labels import same_label
from harness.data.listing import Listing
from harness.data.tree import find_images, subfolders
from harness.errors import InputError
from harness.files import decode
from harness.study.schema import PARTS, Part
from harness.tables.roles import Roles
from harness.text import counted, some

_SEARCH_DEPTH = 4
_COVID_CT_TABLES = {"COVID": "COVID-CT-MetaInfo.xlsx", "NonCOVID": "NonCOVID-CT-MetaInfo.csv"}
_COVID_CT_IMAGES = "Images-processed"
_KERMANY_PATIENT = re.compile(r"person\d+_(?:bacteria|virus)(?=_\d)|(?:NORMAL2-)?IM-\d{4}(?=-\d{4})")
_QATA_PATIENT = re.compile(r"sub-S\d+")


def _has_layout(known: KnownDataSet, folder: Path) -> bool:
    homes = (folder, folder / _COVID_CT_IMAGES)
    return any(all((home / name).is_dir() for name in known.folders) for home in homes)


def find_layout(known: KnownDataSet, folder: Path) -> Path | None:
    """The data set's own folder: `folder`, or the nearest one in it with the publisher's layout."""
    siblings = KNOWN.values() if known.subfolder else ()
    others = [other.subfolder for other in siblings if other.subfolder and other.name != known.name]
    for level in _levels(folder):
        found = [f for f in level if _has_layout(known, f) and not any(same_label(f.name, name) for name in others)]
        if len(found) > 1:
            raise InputError(f"{folder} holds several copies of {known.name}: {some(map(str, found))}. Give one.")
        if found:
            return found[0]
    if any(same_label(folder.name, name) for name in others):
        raise InputError(f"{folder} is not {known.name}, which lies in {known.layout}.")
    return None


def read_by_layout(folder: Path) -> Listing:
    """The images of any folder, by the rules of the layout that it has."""
    for level in _levels(folder):
        if len(level) != 1:
            break
        if _has_layout(KNOWN["covid-ct"], level[0]):
            return _read_covid_ct(level[0])
        if _has_layout(KNOWN["qata-cov19"], level[0]):
            return _read_qata(level[0])
    return with_folder_patients(_with_kermany_patients(read_class_folders(folder)))


def _levels(folder: Path) -> Iterator[list[Path]]:
    level = [folder]
    for _ in range(_SEARCH_DEPTH):
        yield level
        level = [below for above in level for below in subfolders(above)]
    yield level


def _with_kermany_patients(listing: Listing) -> Listing:
    matches = [_KERMANY_PATIENT.match(sample.path.name) for sample in listing.samples]
    # IM-0001-0001 alone proves nothing: a common viewer exports every study under that name.
    if not any(match and not match[0].startswith("IM") for match in matches):
        return listing
    samples = [replace(s, patient=m[0]) if m else s for s, m in zip(listing.samples, matches, strict=True)]
    return Listing(samples, [*listing.notes, "Patient ids were read from Kermany's file names."])


def _read_qata(root: Path) -> Listing:
    listing = Listing(notes=[KNOWN["qata-cov19"].flaws[0]])
    parts: tuple[Part, ...] = ("train", "test")
    for folder, part in zip(KNOWN["qata-cov19"].folders, parts, strict=True):
        files, notes = find_images(root / folder)
        listing.notes += notes
        for file in files:
            if len(file.names) > 1:
                raise InputError(f"{root / folder} has subfolders, unlike QaTa-COV19. List the images in a manifest.")
            patient = _QATA_PATIENT.match(file.names[0])
            name = f"{folder}/{file.names[0]}"
            listing.samples.append(file.sample(name, "COVID", patient and patient[0], part))
    return listing


def _read_covid_ct(root: Path) -> Listing:
    if root.name == _COVID_CT_IMAGES:
        root = root.parent
    images = root if (root / "CT_COVID").is_dir() else root / _COVID_CT_IMAGES
    listing = Listing()
    for label, table in _COVID_CT_TABLES.items():
        files, notes = find_images(images / f"CT_{label}")
        listing.notes += notes
        patients, parts = _covid_ct_patients(root / table), _covid_ct_parts(root, label)
        if not patients:
            listing.notes.append(f"{table} is missing, so those patients are unknown.")
        if absent := sorted(parts.keys() - {file.names[-1] for file in files}):
            listing.notes.append(f"The split lists name {counted(len(absent), 'absent image')}: {some(absent)}.")
        if bare := sum(file.names[-1] not in patients and file.path.stem in patients for file in files):
            listing.notes.append(f"{table} gives {counted(bare, 'image name')} without an extension; all were matched.")
        for file in files:
            name = file.names[-1]
            patient = patients.get(name) or patients.get(file.path.stem)
            path = "/".join((f"CT_{label}", *file.names))
            listing.samples.append(file.sample(path, label, patient, parts.get(name)))
    if unlisted := [sample.id for sample in listing.samples if not sample.part]:
        listing.notes.append(f"The data's own split is not used: no list in Data-split names {some(unlisted)}.")
        listing.samples = [replace(sample, part=None) for sample in listing.samples]
    return listing


def _covid_ct_patients(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    roles = Roles.read(path, {"file_name": ["image_name"], "patient_id": []})
    for role in roles.names:
        roles.by_name(role)
        if roles.is_open(role):
            raise InputError(f"{path} has no {role!r} column, unlike the publisher's table.")
    return dict(zip(roles.table.columns["file_name"], roles.table.columns["patient_id"], strict=True))


def _covid_ct_parts(root: Path, label: str) -> dict[str, Part]:
    parts: dict[str, Part] = {}
    for part in PARTS:
        path = root / "Data-split" / label / f"{part}CT_{label}.txt"
        listed = decode(path.read_bytes(), str(path))[0] if path.is_file() else ""
        for name in listed.split():
            if parts.setdefault(name, part) != part:
                raise InputError(f"{path} lists {name}, which is also in the {parts[name]} list.")
    return parts
