"""What a folder or a manifest lists, tidied into a data set's samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.data.dataset import Sample
from harness.data.labels import label_key, patient_key, usual_spellings
from harness.errors import InputError
from harness.study.schema import Part
from harness.text import counted, some

IF_A_CLASS = "If that is a class, give it another name."
_PARTS: dict[Part, str] = {
    "train": "train|training",
    "val": "val|valid|validate|validation|dev",
    "test": "test|testing",
}


@dataclass
class Listing:
    samples: list[Sample] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def part_named(name: str) -> Part | None:
    """The part that a folder's name or a cell means: `Train`, `valid`, `test_set`, `Testing Data`."""
    for part, spellings in _PARTS.items():
        if re.fullmatch(rf"({spellings})([ _-]?(set|data|dataset|images|split))?", name.strip().lower()):
            return part
    return None


def is_unlabelled(name: str) -> bool:
    """Whether a folder's name or a label says that nobody has given these images a class."""
    words = r"unknown|un(labell?ed|sorted|classified)|no ?labels?|todo|inference|(seg |single |to )?pred(ict(ions?)?)?"
    return bool(re.fullmatch(rf"({words})( (set|data|images))?", re.sub(r"[_-]", " ", name.strip().lower())))


def check_classes(source: Path, samples: Sequence[Sample], least: int = 1) -> list[str]:
    """Refuse classes of `least` images or more that look renamed between parts, and note any that training lacks."""
    counts: Counter[tuple[str, str | None]] = Counter((sample.label, sample.part) for sample in samples)
    notes = []
    for part in ("test", "val"):
        trained = {label_key(name): name for name, where in counts if where == "train"}
        tested = {label_key(name): name for name, where in counts if where == part}
        new = [tested[key] for key in sorted(tested.keys() - trained.keys())]
        gone = [trained[key] for key in sorted(trained.keys() - tested.keys())]
        if any(counts[n, part] >= least for n in new) and any(counts[n, "train"] >= least for n in gone):
            raise InputError(
                f"{source}: the classes are named differently in train and {part}. Only train has {some(gone)}; "
                f"only {part} has {some(new)}. Give each class one name."
            )
        if new and trained:
            notes.append(f"No training image has these classes of the {part} part: {some(new)}.")
    return notes


def tidied(listing: Listing) -> Listing:
    """One spelling for each class and patient, and no patient ids where they say nothing."""
    samples, notes = listing.samples, list(listing.notes)
    labels = usual_spellings(sample.label for sample in samples)
    patients = usual_spellings((sample.patient for sample in samples if sample.patient), patient_key)
    for kind, spellings in (("class", labels), ("patient", patients)):
        if merged := [f"{typed!r} as {usual!r}" for typed, usual in sorted(spellings.items()) if typed != usual]:
            notes.append(f"Took other spellings for the same {kind}: {some(merged)}.")

    without_id = sum(not sample.patient for sample in samples)
    if len(set(patients.values())) == 1 and not without_id:
        notes.append("Every image has the same patient id, so patients count as unknown.")
        patients = {}
    elif patients and without_id:
        notes.append(f"The patient is unknown for {counted(without_id, 'image')}; each is split on its own.")

    def respelt(sample: Sample) -> Sample:
        label, patient = labels[sample.label], patients.get(sample.patient or "")
        unchanged = (label, patient) == (sample.label, sample.patient)
        return sample if unchanged else replace(sample, label=label, patient=patient)

    return Listing([respelt(sample) for sample in samples], notes)
