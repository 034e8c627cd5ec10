"""Class folders, optionally under or above train, val and test."""

import re
from collections import defaultdict
from pathlib import Path

from harness.data.folder_patients import MANY, are_ids, has_number, is_kind, is_technical, names_a_patient
from harness.data.labels import infer_positive, label_key
from harness.data.listing import IF_A_CLASS, Listing, check_classes, is_unlabelled, part_named
from harness.data.masks import Names
from harness.data.tree import ImageFile, find_images
from harness.errors import InputError
from harness.study.schema import Part
from harness.text import counted, some

_HOW = "Put the images in one folder for each class, or give a manifest with the columns path and label."
_ARCHIVE_PART = re.compile(r"(?i)(.*[ _.-])?(part|images?|imgs|batch|shard|chunk|archive|zip)[ _.-]?\d+")


def read_class_folders(root: Path) -> Listing:
    files, notes = find_images(root)
    if not files:
        raise InputError(" ".join([f"{root} holds no images.", *notes, _HOW]))
    depth = _wrapping_depth(files)
    folders = [_unlabelled_folder(file.names, depth) for file in files]
    if any(folders) and not all(folders):
        unlabelled = [folder for folder in folders if folder]
        where = some(sorted(set(unlabelled)))
        notes.append(f"Passed over {counted(len(unlabelled), 'unlabelled image')} in {where}. {IF_A_CLASS}")
        files = [file for file, folder in zip(files, folders, strict=True) if not folder]
        depth = _wrapping_depth(files)
    split = any(part_named(file.names[depth]) for file in files if len(file.names) > depth + 1)
    # Unpacking train.zip into a folder of its own name leaves train/train.
    doubled = split and all(_repeats_part(file.names[depth:]) for file in files if len(file.names) > depth + 1)
    class_level = depth + (2 if doubled else 1) if split else depth

    if loose := [file for file in files if len(file.names) <= class_level + 1]:
        # A figure beside the class folders is harmless; a part without class folders has lost its labels.
        in_parts = any(len(file.names) > depth + 1 and part_named(file.names[depth]) for file in loose)
        named = some(file.name for file in loose)
        if len(loose) == len(files) or in_parts:
            raise InputError(f"{root}: no class folder for {counted(len(loose), 'image')}: {named}. {_HOW}")
        notes.append(f"Passed over {counted(len(loose), 'image')} in no class folder: {named}.")
        files = [file for file in files if len(file.names) > class_level + 1]
    if split and (strays := sorted({file.names[depth] for file in files if not part_named(file.names[depth])})):
        raise InputError(
            f"{root} holds train, val or test folders beside others with images: {some(strays)}. "
            "Move those away, or give a manifest."
        )

    below_class = [file.names[class_level:] for file in files]
    if misplaced := [file.name for file in files if part_named(file.names[class_level])]:
        raise InputError(f"{root}: a train, val or test folder stands where a class should: {some(misplaced)}. {_HOW}")
    parts: list[Part | None] = [part_named(file.names[depth if split else class_level + 1]) for file in files]
    if any(parts) and not all(parts):
        outside = [file.name for file, part in zip(files, parts, strict=True) if not part]
        raise InputError(f"{root}: some images are under train, val or test and others are not: {some(outside)}.")
    if len(tops := sorted({names[0] for names in below_class})) > 1 and all(map(_ARCHIVE_PART.fullmatch, tops)):
        raise InputError(f"{root}: the folders {some(tops)} are parts of an archive, and no classes. {_HOW}")
    if split or not any(parts):
        _check_subfolders(root, below_class)
    if len(tops) >= MANY and all(map(names_a_patient, tops)):
        raise InputError(f"{root}: the folders {some(tops)} are patients, and no classes. {_HOW}")
    samples = [
        file.sample("/".join(file.names[depth:]), names[0].strip(), file.content.patient, part)
        for file, names, part in zip(files, below_class, parts, strict=True)
    ]
    return Listing(samples, notes + check_classes(root, samples))


def _unlabelled_folder(names: Names, depth: int) -> str:
    """A folder such as `pred` or `test/unknown`, where a part or a class would stand."""
    for end in range(depth + 1, len(names)):
        if is_unlabelled(names[end - 1]):
            return "/".join(names[:end])
        if not part_named(names[end - 1]):
            break
    return ""


def _repeats_part(names: Names) -> bool:
    return len(names) > 2 and names[0].lower() == names[1].lower()


def _wrapping_depth(files: list[ImageFile]) -> int:
    """How many levels hold nothing but one folder, as unpacking an archive leaves them."""
    depth = 0
    while True:
        inside = [file.names[depth:] for file in files if len(file.names) > depth + 1]
        only = {names[0] for names in inside}
        if len(only) != 1 or part_named(min(only)) or all(len(names) == 2 for names in inside):
            return depth
        depth += 1


def _check_subfolders(root: Path, paths: list[Names]) -> None:
    """Refuse a tree in which it is unclear which level names the classes."""
    inner: dict[str, set[str]] = defaultdict(set)
    for names in paths:
        inner[names[0]].update(label_key(name) for name in names[1:-1][:1])
    classes = {label_key(name) for name in inner}
    for name, folders in inner.items():
        if len(folders & classes) > 1 and not name.isdecimal():
            raise InputError(
                f"{root}: the folder {name} looks like a second copy of the tree, but its images differ. "
                "Give the folder that you mean, or move one away."
            )
    shared = set.intersection(*inner.values())
    if len(inner) > 1 and len(shared) > 1 and _may_be_classes(shared, inner):
        raise InputError(
            f"{root}: are the classes {some(sorted(inner))}, or their subfolders {some(sorted(shared))}? "
            "Give the folder that holds the class folders, or a manifest."
        )


def _may_be_classes(shared: set[str], inner: dict[str, set[str]]) -> bool:
    """Whether the subfolders that all top folders share could be the classes, and not patients or kinds of image."""
    if infer_positive(shared):
        return True
    if infer_positive(inner):
        return False
    if all(map(str.isdecimal, shared)) and max(map(len, inner.values())) <= 2 * MANY:
        # Small numbers also code classes, below a patient or a source.
        return all(map(is_technical, inner)) or (are_ids(inner) and len(inner) > len(shared))
    if all(map(is_technical, shared)):
        return all(map(is_technical, inner))
    if all(map(has_number, shared)) and not all(map(is_kind, shared)):
        return False
    return any(len(folders - shared) < MANY for folders in inner.values())
