"""Patient ids from the folders below a class, as in CLASS/PATIENT/slice.png."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile

from harness.data.dataset import Sample
from harness.data.labels import label_key
from harness.data.listing import Listing, part_named
from harness.data.masks import Names
from harness.text import counted, some

Tree = Mapping[Names, Collection[str]]  # a folder → the names of those in it
MANY = 5  # fewer folders than this need more than their number to pass for patients
_LONG_ODDS = 100

_PERSON = r"(patient|pat|pt|p|subject|subj|sub|case|participant)[ _#(-]*\d+"
_NUMBERED = r"([ _-]?\d{1,3}|[ _-][a-z]|(?<=\w{4})[a-d]|[ _-]?(i|ii|iii|iv))?"
_TECHNICAL = (
    r"images?|imgs?|pictures|photos|files|data|slices|scans|frames|patches|tiles|patients|subjects|cases|all|others?"
    r"|png|jpe?g|tiff?|bmp|dcm|dicom|raw|originals?|augmented|aug|(pre)?processed|resized|cropped|misc|unknown"
    r"|ct|mri?|cxr|x[ _-]?rays?|pet|t[12](w|c|ce)?|flair|dwi|adc"
    r"|axial|coronal|sagittal|frontal|lateral|ap|pa|cc|mlo|left|right"
    r"|\d+(\.\d+)? ?(x|px|mm|bit)|x\d{1,3}|\d+x\d+|mag(nification)?[ _-]?\d+x?|(19|20)\d\d"
    r"|(images?|site|source|hospital|cent(er|re)|clinic|scanner|cohort|batch|part|fold|set|subset|dataset|version)"
    + _NUMBERED
)
_CATEGORY = r"(class|label|category|(sub)?type|grade|stage|level|group|birads)" + _NUMBERED + r"|covid[ _-]?19"
_VISIT = (
    r"(series|study|scan|visit|session|ses|exam|se|st)[ _-]?\d+"
    r"|(19|20)\d\d[._-]?[01]\d[._-]?[0-3]\d|\d+(\.\d+){4,}"  # a date, or a DICOM UID
)


def with_folder_patients(listing: Listing) -> Listing:
    """Name the patients of class folders after their subfolders. Ids from DICOM tags or file names come first."""
    paths = [_path_from_class(sample) for sample in listing.samples]
    tree: dict[Names, set[str]] = defaultdict(set)
    for path in set(paths):
        for depth in range(1, len(path)):
            tree[path[:depth]].add(path[depth])
    peers = {name for folder, names in tree.items() if len(folder) == 1 for name in names}
    folders = {found for label in {path[:1] for path in paths} for found in _patient_folders(label, tree, peers)}
    homes = [next((path[:end] for end in range(2, len(path) + 1) if path[:end] in folders), None) for path in paths]

    stated = [sample.patient for sample in listing.samples]
    if len(folders) > 1 and len({patient.casefold() for patient in stated if patient}) == 1:
        stated = [None] * len(stated)  # an anonymiser's placeholder
    stated_in = {home: patient for home, patient in zip(homes, stated, strict=True) if home and patient}
    named, notes = _named(folders - stated_in.keys())
    patient_of = named | stated_in
    samples = [
        replace(sample, patient=patient or patient_of[home], patient_from_folder=home in named) if home else sample
        for sample, patient, home in zip(listing.samples, stated, homes, strict=True)
    ]
    if (apart := numbered_apart(samples, [str(sample.part) for sample in samples])) != samples:
        samples = apart
        notes.append("The folders' numbers restart in each part of the split, so one number in two is two patients.")
    if named:
        notes += _across_parts([sample for sample in samples if sample.patient_from_folder])
    others = {path[-1] for path, sample in zip(paths, samples, strict=True) if len(path) > 1 and not sample.patient}
    if len(others) > 1 or not all(map(is_kind, others)):
        notes.append(
            f"Took the subfolders {some(sorted(others))} for parts of their class, not for patients. "
            "If they are patients, say so in a manifest."
        )
    return Listing(samples, [*listing.notes, *notes])


def _path_from_class(sample: Sample) -> Names:
    """The class and the folders below it, without train, val or test."""
    _, *below = dropwhile(part_named, sample.id.split("/")[:-1])
    return label_key(sample.label), *(name.strip() or name for name in below if not part_named(name))


def _patient_folders(folder: Names, tree: Tree, peers: Collection[str] = ()) -> Iterator[Names]:
    """The highest folders below `folder` that are patients. What lies in them, such as series, stays together."""
    names = tree.get(folder, ())
    inside = {name: tree.get((*folder, name), ()) for name in names}
    ids = are_ids(names, peers if len(names) < MANY else ())
    words = [name for name in names if not is_kind(name)]
    # Many folders with words for names are people, unless they hold the ids themselves, as subtypes do.
    people = len(words) >= MANY and not any(_holds_patients(inside[name]) for name in words)
    for name, below in inside.items():
        if is_kind(name):
            patient = ids and has_number(name)  # patient 2019, among other numbers
        else:
            visited = 0 < len(below) < MANY and all(map(_is_visit, below)) and label_key(name) != folder[0]
            patient = (ids and (has_number(name) or not _holds_patients(below))) or people or visited
        if patient:
            yield *folder, name
        else:
            yield from _patient_folders((*folder, name), tree)


def _holds_patients(names: Collection[str]) -> bool:
    return len(names) >= MANY and are_ids(names) and not all(map(_is_visit, names))


def _named(folders: Collection[Names]) -> tuple[dict[Names, str], list[str]]:
    """One name is one patient wherever it lies, unless each class numbers its folders afresh."""
    if not folders:
        return {}, []
    ids = {folder: _person_in(folder[-1]) for folder in folders}
    by_class: dict[str, set[str]] = defaultdict(set)
    for folder, name in ids.items():
        by_class[folder[0]].add(name.casefold())
    classes_of = Counter(name for names in by_class.values() for name in names)
    shared = {name for name, count in classes_of.items() if count > 1}
    sharing = [names for names in by_class.values() if names & shared]
    notes = [
        f"Took {counted(len(ids), 'subfolder')} for patients, whose images stay together: "
        f"{some(sorted(set(ids.values())))}. If they are not patients, give a manifest."
    ]
    # The very same patient1 to patient9 in each class may well have given tissue of both kinds.
    paired = all(names == shared for names in sharing) and not all(map(str.isdecimal, shared))
    if shared and not paired and all(map(_count_from_one, sharing)):
        notes.append("The folders' numbers restart in each class, so one number in two classes is two patients.")
        return {folder: f"{folder[0]}/{name}" for folder, name in ids.items()}, notes
    if shared:
        notes.append(f"Took folders of one name in several classes for one patient: {some(sorted(shared))}.")
    return ids, notes


def numbered_apart(samples: Sequence[Sample], sources: Sequence[str]) -> list[Sample]:
    """Tell patients apart where each source, or part of a split, numbers its own folders 1, 2, 3.

    Images dealt out at random leave gaps in a source's numbers, or give every source the same numbers.
    """
    numbers: dict[tuple[str, str], set[str]] = defaultdict(set)  # by class, where those restart too, and source
    for sample, source in zip(samples, sources, strict=True):
        if sample.patient:
            label, _, number = sample.patient.rpartition("/")
            if not (number.isdecimal() and sample.patient_from_folder):
                return list(samples)
            numbers[label, source].add(number)
    odds = 1
    for label in {label for label, _ in numbers}:
        *fewer, most = sorted(len(found) for (one, _), found in numbers.items() if one == label)
        odds *= min((math.comb(most, count) for count in fewer), default=1)
    if odds < _LONG_ODDS or not all(found <= {"0", "1"} or _count_from_one(found) for found in numbers.values()):
        return list(samples)
    return [
        replace(sample, patient=f"{source}/{sample.patient}") if sample.patient else sample
        for sample, source in zip(samples, sources, strict=True)
    ]


def _across_parts(samples: Collection[Sample]) -> list[str]:
    parts_of = Counter(patient for patient, _ in {(str(s.patient).casefold(), s.part) for s in samples})
    if crossing := sorted(patient for patient, count in parts_of.items() if count > 1):
        return [
            f"Took folders of one name in several parts of the split for one patient: {some(crossing)}. "
            "If each part numbers its own patients, give a manifest."
        ]
    return []


def names_a_patient(name: str) -> bool:
    """Beyond doubt, as `patient00017` and `sub-01` do."""
    return bool(re.fullmatch(r"(patient|subject|sub|participant)[ _#-]*\d+", name, re.IGNORECASE))


def is_technical(name: str) -> bool:
    """`images`, `axial`, `40X`, `site 2`: how or where images were made."""
    return bool(re.fullmatch(_TECHNICAL, name, re.IGNORECASE))


def is_kind(name: str) -> bool:
    """A technical name, or one such as `grade 2`."""
    return is_technical(name) or bool(re.fullmatch(_CATEGORY, name, re.IGNORECASE))


def _is_visit(name: str) -> bool:
    return bool(re.fullmatch(_VISIT, name, re.IGNORECASE))


def has_number(name: str) -> bool:
    return any(map(str.isdecimal, name))


def _person_in(name: str) -> str:
    """`patient7_left` and `patient7_right` are both `patient7`."""
    match = re.match(rf"{_PERSON}(?=[ _-]+[a-z])", name, re.IGNORECASE)
    return match[0] if match else name


def are_ids(names: Collection[str], peers: Collection[str] = ()) -> bool:
    """Whether most of these sibling folders are named like patient ids. `peers` are folders elsewhere in the tree."""
    if all(map(is_kind, names)) and not (len(names) >= MANY and all(map(str.isdecimal, names))):
        return False
    patterns = Counter(map(_pattern, {*names, *peers}))
    ids = [
        name
        for name in names
        if (re.match(rf"{_PERSON}|(patient|subject)[ _-]?[a-z]+$", name, re.IGNORECASE) and not is_kind(name))
        or sum(map(str.isdecimal, name)) >= MANY
        or (has_number(name) and (patterns[_pattern(name)] > 1 or len(names) >= MANY))
    ]
    return bool(ids) and 2 * len(ids) >= sum(not is_kind(name) for name in names)


def _count_from_one(names: Collection[str]) -> bool:
    """1, 2, 3 or `case 0`, `case 1`, without a gap."""
    numbers = [re.findall(r"\d+", name) for name in names]
    if len(names) < 2 or len(set(map(_pattern, names))) > 1 or len(numbers[0]) != 1:
        return False
    ordered = sorted(int(number) for (number,) in numbers)
    return ordered[0] <= 1 and ordered == list(range(ordered[0], ordered[0] + len(ordered)))


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "#", name.casefold())
