"""Fetching a known data set from its publisher, and unpacking archives into the user's data folder."""

import hashlib
import logging
import shutil
import stat
import sys
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path, PureWindowsPath

from harness.data.dataset import MAX_ARCHIVE_MEMBERS, MAX_UNPACKED_BYTES
from harness.data.known import Download, KnownDataSet
from harness.errors import InputError
from harness.files import digest, lock_for
from harness.paths import home_dir

Say = Callable[[str], None]


def fetch(known: KnownDataSet, say: Say) -> Path:
    """A folder with the publisher's files, unpacked. What an earlier call finished is not fetched again."""
    try:
        if not (known.kaggle or known.downloads):
            raise ValueError("no direct address is known.")
        return _from_kaggle(known.kaggle) if known.kaggle else _from_addresses(known.downloads, say)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot download {known.name}: {error}\n"
            f"Fetch it from {known.page} and register it with `harness data add {known.name} PATH`."
        ) from error


def unpack_once(archive: Path) -> tuple[Path, str]:
    """A folder with the archive's files, and the archive's hash."""
    with archive.open("rb") as file:
        sha256 = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    return _filled_once(_folder_of(sha256), partial(unpack, archive)), sha256


def _folder_of(source: object) -> Path:
    """Named by the source, so that two data sets in one archive share one download."""
    return home_dir() / "data" / digest(source)


def _filled_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`fill` is given an empty folder, which becomes `folder` only if it ends well."""
    scratch = folder.with_suffix(".part")
    with lock_for(folder):
        if not folder.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                fill(scratch)
                scratch.rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder


def _from_addresses(downloads: tuple[Download, ...], say: Say) -> Path:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    folder = _folder_of([(download.url, download.hash) for download in downloads])
    fetched = folder.with_suffix(".downloads")  # outlives a failure, so that the next try goes on from there

    def fill(scratch: Path) -> None:
        for download in downloads:
            file, target = fetched / download.name, scratch / download.name
            say(f"Downloading {download.name}")
            pooch.retrieve(download.url, download.hash, file.name, file.parent, progressbar=sys.stderr.isatty())
            target.parent.mkdir(parents=True, exist_ok=True)
            if file.suffix == ".zip":
                say(f"Unpacking {file.name}")
                unpack(file, target.parent)
            else:
                shutil.copyfile(file, target)
        shutil.rmtree(fetched)

    return _filled_once(folder, fill)


def _from_kaggle(handle: str) -> Path:
    try:
        import kagglehub
        from kagglehub.exceptions import BackendError, DataCorruptionError, UnauthenticatedError
    except ImportError as error:
        raise InputError("This data set is on Kaggle. Install its client first: pip install kagglehub") from error

    with lock_for(_folder_of(handle)):
        try:
            return Path(kagglehub.dataset_download(handle))
        except (BackendError, DataCorruptionError, UnauthenticatedError) as error:
            raise OSError(str(error)) from error


def unpack(archive: Path, folder: Path) -> None:
    """No member may lead outside `folder` or fill the disk. Every one is checked before the first is written."""
    try:
        with zipfile.ZipFile(archive) as packed:
            members = [member for member in packed.infolist() if not member.is_dir()]
            targets = [_target(archive, member, folder) for member in members]
            _check_size(archive, members, folder)
            for member, target in zip(members, targets, strict=True):
                target.parent.mkdir(parents=True, exist_ok=True)
                # zipfile stops at a member's declared size, so an archive cannot outgrow what was checked.
                with packed.open(member) as source, target.open("wb") as file:
                    shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"Cannot unpack {archive}: {error}.") from error


def _target(archive: Path, member: zipfile.ZipInfo, folder: Path) -> Path:
    name = PureWindowsPath(member.filename)  # which splits at both kinds of slash, and knows drives
    if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
        raise InputError(f"{archive} holds {member.filename!r}, a link or a path that leads outside its folder.")
    return folder.joinpath(*name.parts)


def _check_size(archive: Path, members: list[zipfile.ZipInfo], folder: Path) -> None:
    size = sum(member.file_size for member in members)
    if size > MAX_UNPACKED_BYTES or len(members) > MAX_ARCHIVE_MEMBERS:
        raise InputError(
            f"{archive} unpacks to {size:,} bytes in {len(members):,} files. "
            f"The limits are {MAX_UNPACKED_BYTES:,} bytes and {MAX_ARCHIVE_MEMBERS:,} files."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(f"{archive} unpacks to {size / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free.")
