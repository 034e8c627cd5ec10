"""Where this user's copies of the known data sets lie."""

from pathlib import Path

import msgspec

from harness.errors import InputError
from harness.files import write_atomically
from harness.paths import home_dir


class Registration(msgspec.Struct, frozen=True):
    path: str
    difference: str | None  # from the publisher's release, when it was registered
    verified: str | None = None  # identity of the images, if they came from an archive with the publisher's hash
    format: int = 1


def registration(name: str) -> Registration | None:
    file = _folder() / f"{name}.json"
    try:
        entry = msgspec.json.decode(file.read_bytes(), type=Registration)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise InputError(f"{file} is damaged. Run `harness data add {name} PATH` again, or delete it.") from error
    if entry.format != 1:
        raise InputError(f"{file} was written by a newer version. Run `harness data add {name} PATH` again.")
    return entry


def registered() -> dict[str, Path]:
    entries = {file.stem: registration(file.stem) for file in sorted(_folder().glob("[!.]*.json"))}
    return {name: Path(entry.path) for name, entry in entries.items() if entry}


def status(name: str) -> str:
    """One line on whether this data set is here, and whether it was the release when it was registered."""
    entry = registration(name)
    if entry is None:
        return "no"
    if not Path(entry.path).exists():
        return f"no longer at {entry.path}"
    verdict = f"not the whole release: {entry.difference}" if entry.difference else "the whole release"
    return f"{entry.path} ({verdict})"


def register(name: str, entry: Registration) -> None:
    write_atomically(_folder() / f"{name}.json", msgspec.json.encode(entry))


def _folder() -> Path:
    return home_dir() / "registered"  # one file a data set, so two commands at once lose nothing
