"""Seeing what a study's Python imports and reads while it runs."""

# Paths here are arbitrary strings, on which pathlib raises, and links must stay unresolved.
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH113, PTH117, PTH118, PTH122

import ast
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from functools import cache
from importlib import metadata
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

from harness.study.code import Function
from harness.study.inputs import ABSENT, content_hash, file_name, is_installed, state_of

WRITTEN = "written"  # the state of a file that turned out to be an output, such as a log
_PACKAGE = str(Path(__file__).resolve().parent.parent) + os.sep
_COVERED = {"harness", "torch", "torchvision", "timm", "__main__", *sys.stdlib_module_names}  # by a job's key
# What these read is credentials and their own caches.
_BOOKKEEPERS = ("huggingface_hub", "requests", "httpx", "netrc", "ssl", "triton", "torch._inductor", "torch._dynamo")
# These open files in native code, which raises no audit event.
_NATIVE_READERS = {
    "safetensors": "safe_open",
    "safetensors.torch": "safe_open",
    "safetensors.numpy": "safe_open",
    "torch.jit": "load",
    "cv2": "imread",
}
_LISTERS = {"glob", "pathlib", "os"}  # they list folders for their caller

_active: list["Watch"] = []
# A library runs its own imports once in a process, so whichever model asks for it first speaks for the later ones.
_libraries: set[str] = set()
_all_distributions = cache(metadata.packages_distributions)


class Watch:
    def __init__(self, function: Function, arguments: Iterable[object]) -> None:
        self.function, self.folder = function, function.file.parent
        self.before = set(sys.modules)
        self._search_path = sys.path[:]
        self._inputs: dict[str, str] = {}
        self._scanned: set[str] = set()
        self._written: set[str] = set()
        self._missing: set[str] = set()
        self._patterns: dict[str, str] = {}  # name → absolute pattern
        self._modules = 0
        self._inside = threading.local()
        for text in _strings(arguments):
            self._named(text, [self.folder])

    def inputs(self) -> dict[str, str]:
        """All that was used so far. Ask while the function is loaded; it is cheap if nothing new was imported."""
        if self._modules != len(sys.modules):
            self._scan(str(self.function.file))
            for name, file in self.new_modules().items():
                if is_installed(file):
                    _libraries.add(name.partition(".")[0])
                else:
                    self._scan(file)
            self._add_packages(_libraries)
            self._modules = len(sys.modules)
        scratch = {self._name(path) for path in self._written if not os.path.exists(path)}
        scratch |= {name for name, each in self._patterns.items() if any(fnmatch(one, each) for one in self._written)}
        # What has appeared since was fetched by the function itself.
        missing = {self._name(path): ABSENT for path in self._missing if not os.path.lexists(path)}
        return missing | self._inputs | dict.fromkeys(scratch & self._inputs.keys(), WRITTEN)

    def new_modules(self) -> dict[str, str]:
        files = {name: _file_of(name) for name in set(sys.modules) - self.before}
        return {name: file for name, file in files.items() if file and name.partition(".")[0] not in _COVERED}

    def opened(self, target: object, *, writing: bool) -> None:
        if not isinstance(target, str | bytes | os.PathLike) or getattr(self._inside, "busy", False):
            return
        path = os.fsdecode(target)
        if is_installed(path) or not self._is_asked_by_study(sys._getframe(1)):
            return
        self._inside.busy = True
        try:
            if writing:
                self._written.add(os.path.abspath(path))
                for name in {f"cwd:{path}", self._name(os.path.abspath(path))} & self._inputs.keys():
                    self._inputs[name] = WRITTEN
            elif "__pycache__" in path:
                with suppress(ValueError):
                    self._add_file(importlib.util.source_from_cache(path))
            else:
                self._add_file(path)
        finally:
            self._inside.busy = False

    def missed(self, path: object, frame: FrameType) -> None:
        """As in `if weights.exists()`."""
        if isinstance(path, str | Path) and _is_users(frame):
            self._missing.add(str(path))

    def listed(self, pattern: str, frame: FrameType) -> None:
        """As in taking the newest checkpoint of a folder."""
        if not _is_users(frame) or is_installed(pattern):
            return
        kind, _, what = self._name(pattern).partition(":")
        if (name := f"{kind}s:{what}") not in self._inputs:
            self._inputs[name], self._patterns[name] = state_of(name, self.folder), os.path.abspath(pattern)

    def _is_asked_by_study(self, frame: FrameType | None) -> bool:
        while frame := frame and frame.f_back:
            file, name = frame.f_code.co_filename, frame.f_code.co_name
            if file == str(self.function.file) or name in ("build_module", "_call_impl"):
                return True
            if file == __file__ or file.startswith("<"):
                continue
            if file.startswith(_PACKAGE) or not is_installed(file):
                return not file.startswith(_PACKAGE)
            module = frame.f_globals.get("__name__", "")
            if name == "<module>" or any(f"{module}.".startswith(f"{each}.") for each in _BOOKKEEPERS):
                return False
        return False

    def _name(self, path: str) -> str:
        return file_name(Path(os.path.abspath(path)), self.folder) if os.path.isabs(path) else f"cwd:{path}"

    def _add_file(self, path: str) -> None:
        """Hashed as it is opened: it may be edited while training goes on."""
        if path.startswith(_PACKAGE) or path == str(self.function.file) or (name := self._name(path)) in self._inputs:
            return
        # A missing file is an input too, if the code goes on without it.
        if os.path.isfile(path) or not os.path.exists(path):
            self._inputs[name] = content_hash(Path(path))

    def _named(self, text: str, folders: Iterable[Path]) -> None:
        """A string that names a file may go to a native reader."""
        for path in (os.path.expanduser(text), *(os.path.join(folder, text) for folder in folders)):
            if os.path.isfile(path) and not is_installed(path) and os.path.abspath(path) not in self._written:
                self._add_file(path)

    def _scan(self, file: str) -> None:
        """Follow a source's imports, which finds the modules that were loaded before the watch began too."""
        if file in self._scanned:
            return
        self._scanned.add(file)
        self._add_file(file)
        if not (file.endswith(".py") and os.path.isfile(file)):
            return
        nodes = list(ast.walk(ast.parse(Path(file).read_bytes())))
        texts = set(_strings(node.value for node in nodes if isinstance(node, ast.Constant)))
        bases = Path(file).parents[:2]
        folders = [*bases, *(base / text for base in (Path(), *bases) for text in texts if os.path.isdir(base / text))]
        for text in texts:
            if os.path.splitext(text)[1]:
                self._named(text, folders)
        for name in _imported(nodes, file):
            top = name.partition(".")[0]
            if top in _COVERED:
                continue
            if f"import:{top}" not in self._inputs:
                with patch.object(sys, "path", self._search_path):
                    self._inputs[f"import:{top}"] = state_of(f"import:{top}", self.folder)
            if self._inputs[f"import:{top}"] == "installed":
                self._add_packages([top])
            elif (source := _file_of(name)) and not is_installed(source):
                self._scan(source)

    def _add_packages(self, modules: Iterable[str]) -> None:
        for name in {f"package:{each}" for module in modules for each in _distributions(module)} - self._inputs.keys():
            self._inputs[name] = state_of(name, self.folder)


@contextmanager
def watching(function: Function, arguments: Iterable[object] = ()) -> Iterator[Watch]:
    """The user's modules are forgotten afterwards, so that the next watch sees what they read on import."""
    _install_hook()
    watch = Watch(function, arguments)
    with ExitStack() as stack:
        for module, name in _NATIVE_READERS.items():
            if loaded := sys.modules.get(module):
                stack.enter_context(patch.object(loaded, name, _announced(getattr(loaded, name))))
        for owner, name in ((os.path, "exists"), (os.path, "isfile"), (Path, "exists"), (Path, "is_file")):
            stack.enter_context(patch.object(owner, name, _telling_misses(getattr(owner, name))))
        _active.append(watch)
        try:
            yield watch
        finally:
            _active.remove(watch)
            _forget(watch)


def _forget(watch: Watch) -> None:
    new = {name: file for name, file in watch.new_modules().items() if not is_installed(file)}
    native = {name.partition(".")[0] for name, file in new.items() if not file.endswith(".py")}  # cannot load twice
    for name in new:
        top = name.partition(".")[0]
        if top not in native and top not in watch.before:
            for part in _with_parents(name):
                sys.modules.pop(part, None)


@cache
def _install_hook() -> None:
    """Once, since an audit hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if not _active:
            return
        if event == "open":
            _active[-1].opened(arguments[0], writing=bool(arguments[2] & (os.O_WRONLY | os.O_CREAT)))
        elif event.startswith(("glob", "pathlib", "os.")) and (pattern := _pattern(event, arguments, sys._getframe(1))):
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LISTERS:
                frame = frame.f_back
            _active[-1].listed(pattern, frame)

    sys.addaudithook(hook)


def _pattern(event: str, arguments: tuple[Any, ...], frame: FrameType) -> str | None:
    """What an audit event lists."""
    match event, arguments:
        case "glob.glob/2", (str() as pattern, _, None | str() | Path() as root, None):
            return os.path.join(root or "", pattern)
        case "pathlib.Path.glob", (Path() as folder, pattern):
            return os.path.join(folder, str(pattern))
        case "pathlib.Path.rglob", (Path() as folder, pattern):
            return os.path.join(folder, "**", pattern)
        case "os.listdir" | "os.scandir", (str() | Path() as folder,):
            # A search by pattern has told its pattern already.
            asked = frame.f_code.co_name == "iterdir" or _is_users(frame)
            return os.path.join(folder, "*") if asked else None
    return None


def _is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not (file.startswith(("<", _PACKAGE)) or is_installed(file))


def _telling_misses(exists: Callable[..., bool]) -> Callable[..., bool]:
    """Looking for a file raises no audit event."""

    def ask(path: object, **named: Any) -> bool:
        if not (found := exists(path, **named)) and _active:
            _active[-1].missed(path, sys._getframe(1))
        return found

    return ask


def _announced(reader: Callable[..., Any]) -> Callable[..., Any]:
    def read(*arguments: Any, **named: Any) -> Any:
        if _active:
            _active[-1].opened(arguments[0] if arguments else named.get("filename", named.get("f")), writing=False)
        return reader(*arguments, **named)

    return read


def _file_of(module: str) -> str | None:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return file if isinstance(file, str) and os.path.isabs(file) else None


def _strings(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str) and value.isprintable() and 0 < len(value) < 1000:
            yield value
        elif isinstance(value, list | dict):
            yield from _strings(value.values() if isinstance(value, dict) else value)


def _imported(nodes: Iterable[ast.AST], file: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (part for alias in node.names for part in _with_parents(alias.name))
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            if node.level:
                package = str(Path(file).parents[node.level - 1] / "__init__.py")
                owners = (name for name in list(sys.modules) if _file_of(name) == package)
                if not (owner := next(owners, None)):
                    continue
                module = f"{owner}.{module}".rstrip(".")
            yield from (part for alias in node.names for part in _with_parents(f"{module}.{alias.name}"))


def _with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


@cache
def _distributions(module: str) -> list[str]:
    """The list of all packages takes a second, so the module's own name is tried first."""
    return [module] if state_of(f"package:{module}", Path()) != ABSENT else _all_distributions().get(module, [])
