"""A task's images: opened, pooled, labelled and grouped, with its external test sets."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from harness.audit.groups import group_numbers
from harness.audit.scan import scan
from harness.data.dataset import DataSet
from harness.data.folder_patients import numbered_apart
from harness.data.known import KNOWN
from harness.data.labels import find_label, infer_positive, same_label, usual_spellings
from harness.data.open import NOT_THE_RELEASE, DataMissingError, open_dataset
from harness.data.pixels import Shape
from harness.data.releases import is_resized_release
from harness.data.splits import Ints
from harness.data.windows import windowed_like, with_windows
from harness.errors import InputError
from harness.plan.options import RunOptions
from harness.study.schema import Task
from harness.tables.roles import NoSuchColumnError
from harness.text import some
from harness.train.spec import Examples

Labels = Mapping[str, Sequence[str]]  # class → the labels that count as it
_FEWEST_GREYS = 4


@dataclass(frozen=True)
class External:
    dataset: DataSet
    examples: Examples
    groups_at_home: Ints  # a number shared with `home_groups` means a shared patient or a duplicate
    home_groups: Ints  # one a sample of the task's own data set


@dataclass(frozen=True)
class TaskData:
    dataset: DataSet
    examples: Examples
    classes: tuple[str, ...]
    positive: str | None
    externals: tuple[External, ...]
    paper_data: bool
    other_positive: bool  # --positive differs from the study's own choice
    notes: tuple[str, ...]


def open_task(task: Task, folder: Path, options: RunOptions, shapes: Collection[Shape]) -> TaskData:
    """`shapes` are those that training will need: the search for duplicates decodes the images anyway."""
    declared = (task.data,) if isinstance(task.data, str) else task.data
    # A task that maps labels to its classes has said what they mean, so no finding is picked out of them.
    finding = (options.positive if options.data else None) if task.classes else options.positive or task.positive
    opened = partial(open_dataset, columns=options.columns or task.columns, positive=finding)
    sources = [opened(name) for name in options.data] or [opened(name, folder) for name in declared]
    if len({source.fingerprint for source in sources}) < len(sources):
        raise InputError("One data set is given twice, so its images would count twice. Name it once.")
    dataset = _pooled(sources)
    notes = [f"{source.name}: {note}" for source in sources for note in source.notes]
    if len(sources) > 1:
        notes += dataset.notes
    if resized := _is_resized_papers(task, declared, sources, options, shapes):
        notes = [note for note in notes if NOT_THE_RELEASE not in note]
        notes.append(f"{dataset.name} counts as the paper's data: it is {declared[0]}, resized to the recipe's size.")
    labels = _task_labels(task, dataset, replaced=bool(options.data))
    classes = tuple(labels)
    if len(classes) < 2:
        raise InputError(f"{dataset.name} has the single class {classes[0]!r}; a classifier needs two or more.")
    positive = _positive(labels, task, options)
    in_part = np.array([task.part in (None, sample.part) for sample in dataset.samples])
    if not in_part.any() and not options.data:
        raise InputError(f"The task uses only the {task.part!r} part of {dataset.name}, which has no such part.")
    decoded = () if options.dry_run else shapes
    notes += _check_blanks(dataset, decoded)
    examples = _examples(dataset, labels)
    if in_part.any():
        examples = examples.take(in_part[examples.rows])
    notes += _left_out(dataset, examples)

    others = [_open_external(opened, name) for name in options.external]
    for name in task.external:
        try:
            others.append(_open_external(partial(opened, base=folder), name))
        except DataMissingError as error:
            notes.append(f"The external test is left out. {error}")
    others = [windowed_like(other, dataset) for other in others]
    for other in others:
        notes += _check_blanks(other, decoded)
    externals = [_external(other, dataset, labels, positive) for other in {o.fingerprint: o for o in others}.values()]
    for external in externals:
        notes += [f"{external.dataset.name}: {note}" for note in external.dataset.notes]
        notes += _left_out(external.dataset, external.examples)
        notes += _taken_as_negative(external, labels)

    return TaskData(
        dataset,
        examples,
        classes,
        positive,
        tuple(externals),
        resized or _is_papers(task, declared, sources, options),
        _is_other_positive(positive, labels, task, options),
        tuple(notes),
    )


def _open_external(opened: Callable[..., DataSet], name: str | Path) -> DataSet:
    """Another site's manifest need not have the columns that `--columns` names."""
    try:
        return opened(name)
    except NoSuchColumnError:
        return opened(name, columns=None)


def _check_blanks(dataset: DataSet, shapes: Collection[Shape]) -> list[str]:
    """Figures from blank pictures would say nothing about the method."""
    pixels = scan(dataset, shapes)
    # A small bright spot on an even ground leaves a picture nearly blank, but there is something to learn from.
    rows = np.flatnonzero(pixels.files["blank"]).tolist()
    blank = [dataset.samples[row] for row in rows if np.ptp(pixels.pixels.arrays[row]) < _FEWEST_GREYS]
    if not blank:
        return []
    sizes, counts = Counter(sample.label for sample in dataset.samples), Counter(sample.label for sample in blank)
    names = some(sorted(sample.id for sample in blank))
    found = f"{dataset.name}: {len(blank):,} of {sizes.total():,} images are blank: {names}."
    if any(2 * count > sizes[label] and (count > 1 or len(blank) == sizes.total()) for label, count in counts.items()):
        raise InputError(f"{found} That is most of a class. Check their pixel values and any DICOM window.")
    return [found]


def _pooled(sources: Sequence[DataSet]) -> DataSet:
    """Equal patient ids in two sources count as one patient, unless each plainly numbers its own folders."""
    if len(sources) == 1:
        return sources[0]
    names = [source.name for source in sources]
    prefixes = names if len(set(names)) == len(names) else [f"{name}-{i}" for i, name in enumerate(names, 1)]
    samples = [
        replace(s, id=f"{p}/{s.id}") for p, source in zip(prefixes, sources, strict=True) for s in source.samples
    ]
    apart = numbered_apart(samples, [str(i) for i, source in enumerate(sources) for _ in source.samples])
    synthetic = any(source.synthetic for source in sources)
    note = "Each data set numbers its own folders, so one number in two is two patients."
    return DataSet(
        "+".join(names), tuple(with_windows(apart)), synthetic=synthetic, notes=() if apart == samples else (note,)
    )


def _is_resized_papers(
    task: Task, declared: Sequence[str], sources: Sequence[DataSet], options: RunOptions, shapes: Collection[Shape]
) -> bool:
    as_published = task.paper_data and options.profile == "paper" and options.size is None
    if not (as_published and len(declared) == len(sources) == 1 and declared[0] in KNOWN) or sources[0].known:
        return False
    return is_resized_release(sources[0], KNOWN[declared[0]], [size for size, _ in shapes])


def _is_papers(task: Task, declared: Sequence[str], sources: Sequence[DataSet], options: RunOptions) -> bool:
    if not task.paper_data:
        return False
    if options.data or any(name in KNOWN for name in declared):
        expected = [name if name in KNOWN or options.data else None for name in declared]
        return Counter(source.known for source in sources) == Counter(expected)
    return not any(source.synthetic for source in sources)


def _matching(labels: Labels, dataset: DataSet) -> dict[str, list[str]]:
    return {
        name: [label for label in dataset.classes if any(same_label(label, word) for word in (name, *words))]
        for name, words in labels.items()
    }


def _task_labels(task: Task, dataset: DataSet, *, replaced: bool) -> Labels:
    found = _matching(task.classes, dataset)
    if found and all(found.values()):
        for label, count in Counter(label for labels in found.values() for label in labels).items():
            if count > 1:
                raise InputError(f"The label {label!r} counts as more than one of the task's classes.")
        return task.classes
    if found and not replaced:
        missing = next(name for name, labels in found.items() if not labels)
        raise InputError(f"No label of {dataset.name} ({', '.join(dataset.classes)}) counts as the class {missing!r}.")
    # Pooled sources may spell one class in several ways.
    usual = usual_spellings(sample.label for sample in dataset.samples)
    return {name: [label for label in dataset.classes if usual[label] == name] for name in sorted(set(usual.values()))}


def _positive(labels: Labels, task: Task, options: RunOptions) -> str | None:
    class_of = {word: name for name, words in labels.items() for word in (*words, name)}
    if options.positive:
        return class_of[find_label(options.positive, list(class_of))]
    if task.positive and (not options.data or any(same_label(task.positive, word) for word in class_of)):
        return class_of[find_label(task.positive, list(class_of))]
    if len(labels) > 2:
        return None
    if inferred := infer_positive(list(labels)):
        return inferred
    raise InputError(f"Which class is the positive one: {' or '.join(map(repr, labels))}? Say so with --positive.")


def _is_other_positive(positive: str | None, labels: Labels, task: Task, options: RunOptions) -> bool:
    try:
        return positive != _positive(labels, task, replace(options, positive=None))
    except InputError:
        return False  # the study leaves it open


def _examples(dataset: DataSet, labels: Labels) -> Examples:
    number = {label: i for i, found in enumerate(_matching(labels, dataset).values()) for label in found}
    # An exact label wins over one that only resembles it.
    number |= {label: i for i, words in enumerate(labels.values()) for label in words}
    numbers = np.array([number.get(sample.label, -1) for sample in dataset.samples])
    ids = np.array([sample.id for sample in dataset.samples], dtype=object)
    count = len(ids)
    whole = Examples(dataset.fingerprint, np.arange(count), np.zeros(count, bool), ids, numbers, group_numbers(dataset))
    return whole.take(numbers >= 0)


def _left_out(dataset: DataSet, examples: Examples) -> list[str]:
    used = set(examples.rows.tolist())
    unused = Counter(sample.label for row, sample in enumerate(dataset.samples) if row not in used)
    counts = ", ".join(f"{count} {label}" for label, count in sorted(unused.items()))
    return [f"{dataset.name}: images outside the task's classes or part are left out ({counts})."] if unused else []


def _taken_as_negative(external: External, labels: Labels) -> list[str]:
    dataset, classes, matching = external.dataset, list(labels), _matching(labels, external.dataset)
    rows, numbers = external.examples.rows.tolist(), external.examples.labels.tolist()
    taken = {dataset.samples[row].label: classes[number] for row, number in zip(rows, numbers, strict=True)}
    return [
        f"{dataset.name}: its label {label!r} counts as the negative class, {name!r}."
        for label, name in taken.items()
        if label not in matching[name]
    ]


def _external(other: DataSet, home: DataSet, labels: Labels, positive: str | None) -> External:
    if other.fingerprint == home.fingerprint:
        raise InputError(f"The external test set {other.name} is the task's own data.")
    found = _matching(labels, other)
    if len(labels) == len(other.classes) == 2 and positive and len(found[positive]) == 1:
        labels = {name: [c for c in other.classes if (c in found[positive]) == (name == positive)] for name in labels}
    elif not any(found.values()):
        raise InputError(
            f"The labels of {other.name} ({', '.join(other.classes)}) match none of the classes {', '.join(labels)}."
        )
    together = _pooled([replace(home, name="home"), replace(other, name="other")])
    group_of = dict(zip((sample.id for sample in together.samples), group_numbers(together).tolist(), strict=True))
    examples = _examples(other, labels)
    shown = f"{other.name} (external)" if other.name == home.name else other.name
    return External(
        replace(other, name=shown, notes=other.notes + together.notes),
        examples,
        np.array([group_of[f"other/{name}"] for name in examples.ids]),
        np.array([group_of[f"home/{sample.id}"] for sample in home.samples]),
    )
