"""The `harness data` commands: download a known data set, or register a copy."""

from collections import Counter
from pathlib import Path

import msgspec

from harness.data.download import Say, fetch, unpack_once
from harness.data.known import KnownDataSet, find_known
from harness.data.labels import same_label
from harness.data.layouts import find_layout
from harness.data.open import open_copy, read_listing
from harness.data.registry import Registration, register
from harness.data.releases import identity
from harness.errors import InputError
from harness.files import write_atomically
from harness.text import some


class Added(msgspec.Struct, frozen=True):
    name: str
    path: str
    counts: dict[str, int]
    patients: int
    fingerprint: str
    difference: str | None  # why this copy is not the publisher's whole release; None if it is
    notes: tuple[str, ...]


def get_data(name: str, say: Say = lambda line: None) -> Added:
    """Download, verify, unpack and register a known data set."""
    known = find_known(name)
    say(f"{known.title}\nCite: {known.citation}\nTerms: {known.terms}")
    if known.download_bytes:
        say(f"The download takes {known.download_bytes / 1e9:.1f} GB.")
    folder = fetch(known, say)
    hashed = bool(known.downloads) and all(download.hash for download in known.downloads)
    return _add(known, folder, hashed=hashed)


def add_data(name: str, path: Path | str) -> Added:
    """Register a folder, a zip file or a manifest as this user's copy of a known data set."""
    known, path = find_known(name), Path(path).expanduser().resolve()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() or path.suffix.lower() != ".zip":
        return _add(known, path, hashed=False)
    folder, sha256 = unpack_once(path)
    return _add(known, folder, hashed=[download.hash for download in known.downloads] == [sha256])


def _add(known: KnownDataSet, given: Path, *, hashed: bool) -> Added:
    """`hashed`: the folder came out of an archive with the publisher's hash."""
    path = given
    if given.is_dir():
        inside = given / known.file if known.file else find_layout(known, given)
        path = inside if inside and inside.exists() else given
    verified = _identity_as_unpacked(known, given, path) if hashed else None
    dataset, difference = open_copy(known, path, verified)
    if not any(same_label(label, expected) for label in dataset.classes for expected in known.counts):
        raise InputError(
            f"{given} has the classes {some(dataset.classes, 6)}, so it is no copy of {known.name}. "
            f"The publisher's layout: {known.layout}."
        )
    register(known.name, Registration(str(path), difference, verified))
    counts = dict(sorted(Counter(sample.label for sample in dataset.samples).items()))
    patients = len({sample.patient for sample in dataset.samples} - {None})
    return Added(known.name, str(path), counts, patients, dataset.fingerprint, difference, dataset.notes)


def _identity_as_unpacked(known: KnownDataSet, unpacked: Path, path: Path) -> str:
    """Taken only once, so that getting a data set again does not vouch for files that were edited since."""
    receipt = unpacked / f".{known.name}.verified"
    if not receipt.exists():
        write_atomically(receipt, identity(read_listing(path).samples))
    return receipt.read_text(errors="replace")
