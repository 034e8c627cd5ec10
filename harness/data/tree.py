"""The image files under a folder, with a note on everything that is passed over."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.cache import cached
from harness.data.dataset import MAX_IMAGES, Sample
from harness.data.hashes import Content, read_contents
from harness.data.images import is_meant_as_image
from harness.data.listing import part_named
from harness.data.masks import Names, find_masks
from harness.errors import InputError
from harness.study.schema import Part
from harness.text import counted, some

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "__pycache__", "$recycle.bin"}
_MASKS = {"masks", "mask", "ground-truths"}


@dataclass(frozen=True)
class ImageFile:
    names: Names
    path: Path
    content: Content

    @property
    def name(self) -> str:
        return "/".join(self.names)

    def sample(self, name: str, label: str, patient: str | None, part: Part | None) -> Sample:
        return Sample(name, self.path, label, self.content.sha256, patient, part, levels=self.content.levels)


def is_litter(name: str) -> bool:
    """What archivers, editors and operating systems leave behind."""
    return name.startswith(".") or name.lower() in _LITTER or name.endswith(":Zone.Identifier")


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_litter(path.name) and path.is_dir())


def portable(name: str) -> str:
    """A file name as text that is the same on every system."""
    return name if name.isascii() else unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def find_images(root: Path) -> tuple[list[ImageFile], list[str]]:
    """The images under `root`, and notes on the rest."""
    passed_over: dict[str, list[str]] = defaultdict(list)
    found, others = dict[Names, Path](), list[str]()
    for names, path in walk(root, passed_over):
        if names in found:
            raise InputError(f"{path} and {found[names]} differ only in how an accent is encoded. Rename one.")
        if is_meant_as_image(path):
            found[names] = path
        else:
            others.append("/".join(names))

    contents = dict(zip(found, read_contents(list(found.values()), root), strict=True))
    for folder, copies in _nested_copies(contents):
        passed_over["a nested copy"].append(f"{'/'.join(folder)}/ ({counted(len(copies), 'image')})")
        for names in copies:
            del found[names]
    state = [(names, contents[names].sha256) for names in found]
    if masks := cached(__name__, list[Names], state, lambda: find_masks(found)):
        passed_over[counted(len(masks), "mask")] = ["/".join(names) for names in masks]
        for names in masks:
            del found[names]
    if others:
        passed_over[f"{counted(len(others), 'file')} in no supported image format"] = others
    notes = [f"Passed over {kind}: {some(names)}." for kind, names in passed_over.items()]
    return [ImageFile(names, path, contents[names]) for names, path in found.items()], notes


def walk(root: Path, passed_over: dict[str, list[str]]) -> Iterator[tuple[Names, Path]]:
    """The files under `root`. What is left out is added to `passed_over`, by its kind."""
    for seen, file in enumerate(_walk(root, (), {root.resolve()}, passed_over), 1):
        if seen > MAX_IMAGES:
            raise InputError(f"{root} holds more than the limit of {MAX_IMAGES:,} files.")
        yield file


def _walk(
    folder: Path, names: Names, parents: set[Path], passed_over: dict[str, list[str]]
) -> Iterator[tuple[Names, Path]]:
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    beside_images = any(entry.name.lower() == "images" for entry in entries)
    if names and not entries:
        passed_over["empty folders"].append("/".join(names))
    for entry in entries:
        below, path = (*names, portable(entry.name)), folder / entry.name
        if is_litter(entry.name):
            passed_over["hidden files and archive litter"].append("/".join(below))
        elif not entry.is_dir():
            yield below, path
        elif beside_images and entry.name.lower() in _MASKS:
            passed_over["masks"].append("/".join(below))
        elif (target := path.resolve()) in parents:
            passed_over["links to a folder above them"].append("/".join(below))
        else:
            yield from _walk(path, below, parents | {target}, passed_over)


def _nested_copies(contents: dict[Names, Content]) -> Iterator[tuple[Names, list[Names]]]:
    """Folders whose every image also lies, with the same name and bytes, in a folder above."""
    below: dict[Names, list[Names]] = defaultdict(list)
    for names in contents:
        for depth in range(1, len(names)):
            below[names[:depth]].append(names)
    copies: set[Names] = set()
    for folder in sorted(below, key=len):
        files, depth = below[folder], len(folder)
        starts_a_part = part_named(folder[-1]) and not any(map(part_named, folder[:-1]))
        if files[0] in copies or starts_a_part:
            continue
        # A class folder is no copy of images that lie loose in the root.
        highest = 0 if len(files[0]) > depth + 1 else 1
        for above in range(highest, depth):
            if all(contents.get(folder[:above] + names[depth:]) == contents[names] for names in files):
                copies.update(files)
                yield folder, files
                break
