"""One run at a time in an output folder. The system frees the lock of a killed run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from harness.errors import InputError
from harness.jobs.progress import console
from harness.jobs.spec import work_folder


def is_in_use(out: Path) -> bool:
    if not work_folder(out).is_dir():
        return False
    try:
        with _lock(out).acquire(timeout=0):
            return False
    except Timeout:
        return True


@contextmanager
def only_run_in(out: Path) -> Iterator[None]:
    """A second run waits for the first, and then reuses its jobs."""
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, not a folder.")
    work_folder(out).mkdir(parents=True, exist_ok=True)
    if is_in_use(out):
        console.print(f"Another run is using {out}. Waiting for it to end.")
    with _lock(out):
        yield


def _lock(out: Path) -> FileLock:
    return FileLock(work_folder(out) / "lock")
