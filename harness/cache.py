"""What can be made again: records, arrays, and folders of files.

Every key covers the source of the module that computes the entry, and of all of ours that it imports. So changed code
never meets an old entry, and there is no version to raise. Each file ends in a checksum; a damaged one is made again.
"""

import atexit
import os
import platform
import re
import shutil
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError
from harness.files import CHECKSUM_BYTES, digest, is_sealed, lock_for, replacing, seal
from harness.paths import cache_dir

T = TypeVar("T")
Bytes = NDArray[np.uint8]

DEFAULT_GIGABYTES = 20
_PACK_BYTES = 2**28
_SIZE = ".size"  # in a folder: its bytes, since counting them takes long
_LIBRARIES = ("imagecodecs", "numpy", "pillow", "pydicom", "scikit-learn")
_IMPORT = re.compile(rb"from harness([\w.]*) import (\([^)]*|.*)")
_STARTED = time.time()
_in_use: set[Path] = set()  # by this process, so never evicted


def cached(module: str, kind: type[T], inputs: object, compute: Callable[[], T]) -> T:
    """`compute()`, unless `module` already did it for the same `inputs`."""
    if (value := load(module, kind, inputs)) is None:
        save(module, inputs, value := compute())
    return value


def load(module: str, kind: type[T], inputs: object) -> T | None:
    path = _folder() / digest(_code(module), inputs)
    with suppress(OSError, msgspec.DecodeError):
        if _use(path):
            return msgspec.msgpack.decode(path.read_bytes()[:-CHECKSUM_BYTES], type=kind)
    return None


def save(module: str, inputs: object, value: object) -> None:
    with suppress(OSError):  # a record that cannot be kept costs only time
        with replacing(_hold(_folder() / digest(_code(module), inputs)), durable=False) as scratch:
            scratch.write_bytes(msgspec.msgpack.encode(value))
            seal(scratch)
        _evict()


@dataclass(frozen=True, eq=False)
class Arrays:
    """Arrays of bytes, one an image. They are mapped, so data larger than memory streams; this survives pickling."""

    packs: Sequence[Path]
    places: NDArray[np.int64]  # (images, 3): the pack, and where in it the array starts and ends

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: int) -> Bytes:
        pack, start, end = self.places[index].tolist()
        return np.asarray(self._maps[pack][start:end])

    def __reduce__(self) -> tuple[object, ...]:
        return Arrays, (self.packs, self.places)

    @cached_property
    def _maps(self) -> list[Bytes]:
        try:
            return [np.asarray(np.memmap(pack, np.uint8, "r")) for pack in self.packs]
        except FileNotFoundError as error:
            raise InputError("The cache was cleared during this run. Raise HARNESS_CACHE_GB, and run again.") from error


class ArrayStore:
    """One kind of array, by the name of its image. New arrays go into new packs, so a known image costs nothing."""

    def __init__(self, module: str, *inputs: object) -> None:
        self.key = digest(_code(module), inputs)
        self._pending: dict[str, bytes] = {}
        self._pending_bytes, self._adding = 0, threading.Lock()

    def find(self, names: Sequence[str]) -> Arrays:
        """A missing image has the pack -1."""
        wanted, packs, places = set(names), list[Path](), dict[str, tuple[int, ...]]()
        for path in sorted(_folder().glob(f"{self.key}-*")):
            if (held := {name: span for name, span in _index(path).items() if name in wanted}) and _use(path):
                places |= {name: (len(packs), *span) for name, span in held.items()}
                wanted -= held.keys()
                packs.append(path)
        return Arrays(packs, np.array([places.get(name, (-1, 0, 0)) for name in names], np.int64))

    def add(self, name: str, array: NDArray[np.generic]) -> None:
        """Any thread may call this, while `filled` runs."""
        with self._adding:
            self._pending[name] = array.tobytes()
            self._pending_bytes += array.nbytes
            if self._pending_bytes >= _PACK_BYTES:
                self.flush()

    def flush(self) -> None:
        """A pack holds the arrays, their index, its length, and the checksum."""
        if not self._pending:
            return
        ends = np.cumsum([0, *map(len, self._pending.values())]).tolist()
        index = msgspec.msgpack.encode({name: ends[i : i + 2] for i, name in enumerate(self._pending)})
        with writing(), replacing(_hold(_folder() / f"{self.key}-{uuid.uuid4().hex}"), durable=False) as scratch:
            with scratch.open("wb") as file:
                file.writelines([*self._pending.values(), index, len(index).to_bytes(8)])
            seal(scratch)
        self._pending, self._pending_bytes = {}, 0
        _evict()


def filled(
    stores: Sequence[ArrayStore], names: Sequence[str], fill: Callable[[dict[int, list[ArrayStore]]], object]
) -> list[Arrays]:
    """Each store's arrays. `fill` is told which images each store lacks, and adds them; a second process waits."""
    found = [store.find(names) for store in stores]
    if not (lacking := [s for s, arrays in zip(stores, found, strict=True) if (arrays.places[:, 0] < 0).any()]):
        return found
    first = {name: index for index, name in reversed(list(enumerate(names)))}
    with ExitStack() as locks:
        missing: dict[int, list[ArrayStore]] = {}
        for store in sorted(lacking, key=lambda store: store.key):  # two processes take their locks in one order
            with writing():
                locks.enter_context(lock_for(cache_dir() / "locks" / store.key))
            for index in {first[names[i]] for i in np.flatnonzero(store.find(names).places[:, 0] < 0).tolist()}:
                missing.setdefault(index, []).append(store)
        fill(dict(sorted(missing.items())))
        for store in lacking:
            store.flush()
    return [store.find(names) if store in lacking else arrays for store, arrays in zip(stores, found, strict=True)]


@contextmanager
def folder_for(module: str, inputs: object) -> Iterator[Path]:
    """A folder to check and fill, one process at a time. It is evicted whole."""
    path = _hold(_folder() / f"{digest(_code(module), inputs)}.files")
    with writing(), lock_for(cache_dir() / "locks" / path.name):
        path.mkdir(parents=True, exist_ok=True)
        try:
            yield path
        finally:
            (path / _SIZE).write_text(str(sum(file.stat().st_size for file in path.rglob("*"))))
            os.utime(path)
    _evict()


@contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Make room, or set HARNESS_CACHE to another folder."
        raise InputError(f"Cannot write the cache in {cache_dir()}: {error.strerror}. {advice}") from error


def _folder() -> Path:
    return cache_dir() / "entries"


def _use(path: Path) -> bool:
    """Whether the entry is whole. If so it becomes the newest, and otherwise it goes."""
    whole = is_sealed(path)
    with suppress(OSError):
        os.utime(_hold(path)) if whole else path.unlink()
    return whole


def _hold(path: Path) -> Path:
    """Spare an entry while this process lives. Its workers and other commands learn that from its list."""
    if path not in _in_use:
        _in_use.add(path)
        with suppress(OSError), _own_list(_lists(), os.getpid()).open("a") as file:
            print(path.name, file=file)
    return path


def _lists() -> Path:
    return cache_dir() / "locks" / f"held-{platform.node()}"


@cache
def _own_list(folder: Path, process: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / str(process)).write_text("")
    atexit.register(path.unlink, missing_ok=True)
    return path


def _held_by_others() -> Iterator[Path]:
    import psutil

    for process in {*psutil.pids()} - {os.getpid()}:
        with suppress(OSError):
            yield from (_folder() / name for name in (_lists() / str(process)).read_text().split())


def _index(pack: Path) -> dict[str, tuple[int, int]]:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        content = np.memmap(pack, np.uint8, "r")[:-CHECKSUM_BYTES]
        size = int.from_bytes(content[-8:].tobytes())
        return msgspec.msgpack.decode(content[-8 - size : -8].tobytes(), type=dict[str, tuple[int, int]])
    return {}


def _evict() -> None:
    """Delete what was used longest ago, until the cache is within its limit."""
    try:
        room = float(os.environ.get("HARNESS_CACHE_GB") or DEFAULT_GIGABYTES) * 1e9
    except ValueError:
        raise InputError("HARNESS_CACHE_GB must be a number of gigabytes.") from None
    with suppress(OSError):  # another process may be evicting too
        entries = [(Path(entry), entry.stat()) for entry in os.scandir(_folder()) if entry.name[0] != "."]
        sizes = {path: _folder_size(path) if path.suffix == ".files" else status.st_size for path, status in entries}
        if sum(sizes.values()) <= room:
            return
        held = {*_in_use, *_held_by_others()}
        for path, _ in sorted(entries, key=lambda entry: (entry[0] not in held, -entry[1].st_mtime)):
            if (room := room - sizes[path]) < 0 and path not in held:
                with suppress(PermissionError):  # Windows keeps a file that another process has mapped
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _folder_size(path: Path) -> int:
    with suppress(OSError, ValueError):
        return int((path / _SIZE).read_text())
    return 0  # it is being filled


@cache
def _code(module: str) -> str:
    checksums, waiting = {}, [module.removeprefix("harness")]
    while waiting:
        if (name := waiting.pop()) not in checksums:
            checksums[name], imported = _source(name)
            waiting += imported
    return digest(checksums, _libraries())


@cache
def _source(name: str) -> tuple[int, Iterable[str]]:
    """A module's checksum, and what it imports. An imported name that is no module has no source."""
    stem = Path(f"{Path(__file__).parent}{name.replace('.', '/')}")
    files = [path for path in (Path(f"{stem}.py"), stem / "__init__.py") if path.is_file()]
    source = b"".join(path.read_bytes() for path in files)
    if any(_STARTED < path.stat().st_mtime <= time.time() for path in files):
        source += str(_STARTED).encode()  # upgraded during this command, which may still run the earlier code
    imports = [(base.decode(), re.findall(r"\b[a-z]\w+", names.decode())) for base, names in _IMPORT.findall(source)]
    return zlib.crc32(source), [one for base, names in imports for one in (base, *(f"{base}.{n}" for n in names))]


@cache
def _libraries() -> list[str]:
    return list(map(version, _LIBRARIES))
