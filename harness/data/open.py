"""From what the user typed to a data set."""

import os
import re
from difflib import get_close_matches
from pathlib import Path

from harness.data import phantom
from harness.data.containers import containers_in, read_containers
from harness.data.dataset import DataSet
from harness.data.images import is_meant_as_image
from harness.data.known import KNOWN, KnownDataSet
from harness.data.layouts import read_by_layout
from harness.data.listing import Listing, tidied
from harness.data.manifest import read_manifest, read_manifests_in, tables_in
from harness.data.registry import registration
from harness.data.releases import difference, lists_like_release
from harness.data.tree import portable
from harness.data.windows import window_notes, with_windows
from harness.errors import InputError
from harness.tables.roles import Columns
from harness.text import some

NOT_THE_RELEASE = "This is not the publisher's whole release"


class DataMissingError(InputError):
    """A known data set of which this user has registered no copy."""

    def __init__(self, name: str, moved_from: str | None = None) -> None:
        state = f"is no longer at {moved_from}" if moved_from else "is not on this machine"
        super().__init__(
            f"The data set {name} {state}. Download it with `harness data get {name}`, "
            f"or register a copy with `harness data add {name} PATH`."
        )
        self.name, self.moved_from = name, moved_from


def open_dataset(
    reference: str | Path, base: Path = Path(), *, columns: Columns = None, positive: str | None = None
) -> DataSet:
    """Open `phantom`, a folder, a manifest, a container, or a known data set by its name. Paths start from `base`.

    `columns` says which column of a manifest is which. `positive` picks one finding where images have several.
    """
    name = str(reference)
    if name == phantom.NAME:
        return phantom.open_phantom()
    path = Path(os.path.abspath(base / os.path.expanduser(name)))  # noqa: PTH100, PTH111 (a link keeps its name)
    if name in KNOWN and not path.exists():
        return _open_registered(KNOWN[name])
    if not name or not path.exists():
        nearest = get_close_matches(name.lower(), [phantom.NAME, *KNOWN], n=1, cutoff=0.75)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else "`harness data list` shows the known ones."
        raise InputError(f"{name!r} is not a folder, a manifest or a known data set. {hint}")
    listing = read_listing(path, columns, positive)
    return _recognised(path, listing) if path.is_dir() or path.suffix == ".npz" else _dataset(path.stem, listing)


def read_listing(path: Path, columns: Columns = None, positive: str | None = None) -> Listing:
    """The samples of a folder, a manifest or a container."""
    if containers := containers_in(path):
        listing = read_containers(containers, path, columns, positive)
    elif path.is_dir():
        listing = _read_folder(path, columns, positive)
    elif path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise InputError(f"{path} is an archive. Unpack it and give the folder.")
    elif is_meant_as_image(path):
        raise InputError(f"{path} is one image. Give the folder that holds the class folders, or a manifest.")
    else:
        listing = read_manifest(path, columns, positive)
    if not listing.samples:
        raise InputError(f"{path} holds no images.")
    samples = with_windows(listing.samples)
    return tidied(Listing(samples, [*listing.notes, *window_notes(samples)]))


def _read_folder(folder: Path, columns: Columns, positive: str | None) -> Listing:
    """By its subfolders where those are classes, and otherwise by the tables in it."""
    try:
        listing = read_by_layout(folder)
    except InputError as error:
        if tabled := read_manifests_in(folder, columns, positive):
            return tabled
        if tables := [table.name for table in tables_in(folder)]:
            raise InputError(f"{error} If {some(tables)} holds the labels, give that file.") from error
        raise
    classes = {sample.label for sample in listing.samples}
    doubtful = len(classes) == 1 or any(re.fullmatch(r"(?i)images?|imgs?", name) for name in classes)
    if (columns or doubtful) and (tabled := read_manifests_in(folder, columns, positive)):
        return tabled
    if doubtful and (tables := [table.name for table in tables_in(folder)]):
        listing.notes.append(f"The folders were taken for classes. If a table has the labels, give it: {some(tables)}.")
    if columns:
        listing.notes.append("--columns was not used: the classes are folders, and no table here has those columns.")
    return listing


def open_copy(known: KnownDataSet, path: Path, verified: str | None = None) -> tuple[DataSet, str | None]:
    """What is offered as a copy of `known`, and why it is not the release (None if it is)."""
    listing = read_listing(path)
    reason = difference(known, listing.samples, path, verified)
    return _judged(known, known.name, listing, reason), reason


def _open_registered(known: KnownDataSet) -> DataSet:
    entry = registration(known.name)
    if entry is None or not Path(entry.path).exists():
        raise DataMissingError(known.name, entry.path if entry else None)
    return open_copy(known, Path(entry.path), entry.verified)[0]


def _recognised(folder: Path, listing: Listing) -> DataSet:
    name = folder.name if folder.is_dir() else folder.stem
    labels = {sample.label for sample in listing.samples}
    for known in KNOWN.values():
        # Class names alone are too common to point to one data set; its number of images does.
        if labels == set(known.counts) and abs(len(listing.samples) / sum(known.counts.values()) - 1) < 0.01:
            entry = registration(known.name)
            reason = difference(known, listing.samples, folder, entry.verified if entry else None)
            return _judged(known, name, listing, reason)
    return _dataset(name, listing)


def _judged(known: KnownDataSet, name: str, listing: Listing, reason: str | None) -> DataSet:
    if reason is None:
        return DataSet(known.name, tuple(listing.samples), known=known.name, notes=tuple(listing.notes))
    note = f"{NOT_THE_RELEASE} of {known.name}, so it does not count as a paper's data"
    if lists_like_release(known, listing.samples):
        note += ", unless its images have the very size that the paper's recipe asks for"
    return _dataset(name, Listing(listing.samples, [*listing.notes, f"{note}: {reason}."]))


def _dataset(name: str, listing: Listing) -> DataSet:
    # Boards show this name, so only a release may bear a known one.
    name = f"{name}-copy" if name.lower() in (phantom.NAME, *KNOWN) else portable(name)
    return DataSet(name, tuple(listing.samples), notes=tuple(listing.notes))
